"""Columns beside the edges that follow a node, such as the class of each pupil in a contact.

Their roles are `source:NAME` and `target:NAME`, where NAME is the node attribute that they hold.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from math import log2
from typing import Any, NamedTuple

import polars as pl

from nechain.formats.columns.cells import can_be_text, sample_rows
from nechain.formats.columns.roles import ENDS, attribute_of, end_words, is_unnamed, words
from nechain.history.node_attributes import NODE, plain, with_numbers

_GLANCE_ROWS, _SAMPLE_ROWS = 200, 2000
# The evidence, in bits, that a column follows a node. Names that come as a pair need less.
_CLEAR_BITS, _BITS_WITH_NAMES = 24, 2
_NEARLY_ALL = 0.9


class Found(NamedTuple):
    """Each fixed attribute as rows of node and value; and a node in which each other one varies."""

    fixed: list[pl.DataFrame]
    varying: dict[str, str]


class _Follower(NamedTuple):
    """A column that gives each node at one end a single value, in a sample of rows."""

    name: str
    value_of: dict[Any, Any]
    # Each node with each of its partners. A pair that recurs is no further evidence.
    meetings: set[tuple[Any, Any]]


def attribute_roles(frame: pl.DataFrame, source: str, target: str) -> dict[str, str]:
    """The roles of the columns that follow a node. `frame` has the two ends and the free columns.

    A column must agree with itself more often than chance allows, so a tiny table has none.
    """
    if not (can_be_text(frame[source]) and can_be_text(frame[target])):
        return {}
    frame = sample_rows(frame, _SAMPLE_ROWS)
    free = [
        cells.name
        for cells in frame.drop(source, target)
        if can_be_text(cells) and cells.drop_nulls().n_unique() > 1
    ]
    sides = [_followers(frame, free, *ends) for ends in ((source, target), (target, source))]
    found: list[tuple[str | None, dict[str, str]]] = []
    for first in tuple(sides[0]):
        for second in sides[1]:
            if _are_one_attribute(first, second):
                columns = {"source": first.name, "target": second.name}
                found.append((_shared_name(first.name, second.name), columns))
                sides = [[c for c in side if c.name not in columns.values()] for side in sides]
                break
    for end, side in zip(ENDS, sides, strict=True):
        for column in side:
            is_taken = any(column.name in columns.values() for _, columns in found)
            if not is_taken and not is_unnamed(column.name) and _evidence(column) >= _CLEAR_BITS:
                found.append((column.name, {end: column.name}))
    roles: dict[str, str] = {}
    taken = {NODE}
    for wanted, columns in found:
        name = _unused_name(wanted or "category", taken)
        taken.add(name)
        roles |= {f"{end}:{name}": column for end, column in columns.items()}
    return roles


def attributes_in(events: pl.DataFrame, *, is_text: bool) -> Found:
    """The attributes in the columns of some events that are named for their roles."""
    parts: dict[str, list[pl.DataFrame]] = {}
    for role in events.columns:
        if name := attribute_of(role):
            nodes, values = events[[role.partition(":")[0], role]].unique()
            parts.setdefault(name, []).append(
                pl.DataFrame({NODE: nodes.cast(pl.String), name: plain(values)})
            )
    joined = (pl.concat(each, how="vertical_relaxed") for each in parts.values())
    return by_constancy(joined, is_text=is_text)


def by_constancy(attributes: Iterable[pl.DataFrame], *, is_text: bool) -> Found:
    """Tell the attributes that are fixed from those that vary. Each is rows of node and value."""
    found = Found([], {})
    for rows in attributes:
        nodes, values = rows
        pairs = pl.DataFrame([nodes, with_numbers(values) if is_text else values])
        pairs = pairs.drop_nulls().unique()
        if len(repeated := pairs[NODE].filter(pairs[NODE].is_duplicated())):
            found.varying[values.name] = str(repeated.min())
        elif len(pairs):
            found.fixed.append(pairs)
    return found


def _followers(frame: pl.DataFrame, free: list[str], end: str, other: str) -> list[_Follower]:
    for rows in (_GLANCE_ROWS, _SAMPLE_ROWS):
        if not free:
            return []
        nodes = frame[end].head(rows).to_list()
        mapped = {name: _value_of_each(nodes, frame[name].head(rows).to_list()) for name in free}
        free = [name for name in free if mapped[name] is not None]
    followers = []
    partners = frame[other].head(rows).to_list() if free else []
    for name in free:
        value_of = mapped[name] or {}
        is_unique_by_row = len(set(value_of.values())) > _NEARLY_ALL * len(nodes)
        if value_of and not is_unique_by_row:
            meetings = {pair for pair in zip(nodes, partners, strict=True) if pair[0] in value_of}
            followers.append(_Follower(name, value_of, meetings))
    return followers


def _value_of_each(nodes: Sequence[Any], values: Sequence[Any]) -> dict[Any, Any] | None:
    """The value of each node that has one, or None if a node has two."""
    value_of: dict[Any, Any] = {}
    for node, value in zip(nodes, values, strict=True):
        # NaN, which differs from itself, is a missing value.
        is_given = node is not None and value is not None and value == value
        if is_given and value_of.setdefault(node, value) != value:
            return None
    return value_of


def _are_one_attribute(first: _Follower, second: _Follower) -> bool:
    if first.name == second.name:
        return False
    if any(second.value_of.get(node, value) != value for node, value in first.value_of.items()):
        return False
    both = _Follower("", first.value_of | second.value_of, first.meetings | second.meetings)
    if _shared_name(first.name, second.name) is not None:
        return _evidence(both) >= _BITS_WITH_NAMES
    # Without names to pair them, the columns must agree on nodes that stand at both ends.
    shared = {first.value_of[node] for node in first.value_of.keys() & second.value_of.keys()}
    return len(shared) > 1 and _evidence(both) >= _CLEAR_BITS


def _evidence(column: _Follower) -> float:
    """The bits by which chance is unlikely to have given each node one value.

    If values were drawn independently, with their observed shares p, each further meeting of a node
    would repeat its value v with probability p(v). This is the sum of -log2 p(v) over those.
    """
    meetings = Counter(node for node, _ in column.meetings)
    shares = Counter(column.value_of[node] for node, _ in column.meetings)
    return sum(
        (times - 1) * log2(len(column.meetings) / shares[column.value_of[node]])
        for node, times in meetings.items()
    )


def _shared_name(first: str, second: str) -> str | None:
    """What two names such as sender_dept and recipient_dept, or Ci and Cj, have in common."""
    if is_unnamed(first) or is_unnamed(second):
        return None
    for one, other in end_words():
        own = words(first)
        if one in own and tuple(other if word == one else word for word in own) == words(second):
            return "_".join(word for word in own if word != one) or None
    is_indexed = first[:-1] == second[:-1] and (first[-1], second[-1]) == ("i", "j")
    return first[:-1] or None if is_indexed else None


def _unused_name(name: str, taken: Iterable[str]) -> str:
    numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(each for each in numbered if each not in taken)
