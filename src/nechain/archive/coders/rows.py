"""Rows as a multiset: sorting them, and coding one multiset as its difference from another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nechain.archive.coders.numbers import pack_numbers, unpack_numbers
from nechain.archive.coders.structs import Part
from nechain.archive.container import Count, damaged
from nechain.history.events import CONTACT, NO_NODE, EventTable, run_starts, stable_order
from nechain.models.process import NET_ORDER
from nechain.support.arrays import Bytes, Codes, Flags, Ints

TICK = CONTACT + 1
ROW_ORDER = (*NET_ORDER, TICK)
_RANKS = np.argsort(ROW_ORDER).astype(np.uint8)
_FIELDS = 4


class CodedRows(NamedTuple):
    """Events in any order, each with its step."""

    step: Ints
    event: Bytes
    source: Codes
    target: Codes

    @classmethod
    def of(cls, table: EventTable) -> CodedRows:
        """The rows of a table."""
        return cls(table.row_steps(), table.event, table.source, table.target)

    @classmethod
    def alike(cls, step: Ints, event: int, source: Codes, target: Codes) -> CodedRows:
        """Rows that share their event."""
        return cls(step, np.full(len(step), event, np.uint8), source, target)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.step)

    def take(self, index: Ints | Flags | slice) -> CodedRows:
        """Some of the rows."""
        return CodedRows._make(column[index] for column in self)

    def followed_by(self, other: CodedRows) -> CodedRows:
        """These rows, then others."""
        return CodedRows._make(np.append(self[field], other[field]) for field in range(_FIELDS))

    def flipped(self, flips: Flags) -> CodedRows:
        """The rows with some sources and targets exchanged."""
        source, target = self.source, self.target
        return self._replace(
            source=np.where(flips, target, source), target=np.where(flips, source, target)
        )

    def backward(self) -> Flags:
        """Whether each row is a pair with its higher code first."""
        backward: Flags = (self.target < self.source) & (self.target != NO_NODE)
        return backward

    def canonical_order(self) -> Ints:
        """The order by step, then event as in net form, then source and target."""
        return sort_order([self.step, _RANKS[self.event], self.source, self.target])

    def canonical(self, directed: bool) -> CodedRows:
        """The one arrangement of this multiset: sorted, with undirected pairs lower code first."""
        rows = self if directed else self.flipped(self.backward())
        return rows.take(rows.canonical_order())

    def table(self, step_count: int) -> EventTable:
        """Rows in order of step, as a table."""
        offsets = np.append(0, np.bincount(self.step, minlength=step_count).cumsum())
        return EventTable(offsets, self.event, self.source, self.target)


class RowDifference(Part, frozen=True):
    """A flag on each predicted row that is not there, and the rows that were not predicted."""

    dropped: bytes = b""
    extra_count: Count = 0
    extras: bytes = b""


def sort_order(keys: Sequence[NDArray[Any]]) -> Ints:
    """The stable order by several integer keys, of which the first counts most."""
    count = len(keys[0])
    room = 63 - count.bit_length()
    order = None
    word, used = np.zeros(count, np.int64), 0
    # Keys are packed into as few words as `stable_order` sorts quickly, least important first.
    for key in reversed(keys):
        least = int(key.min(initial=0))
        bits = (int(key.max(initial=0)) - least).bit_length()
        if used and used + bits > room:
            order = _refined(order, word)
            word, used = np.zeros(count, np.int64), 0
        word |= np.subtract(key, least, dtype=np.int64) << used
        used += bits
    return _refined(order, word)


def group_starts(keys: Sequence[NDArray[Any]], order: Ints) -> Flags:
    """Along a sorting order, whether each row has other keys than the row before it."""
    starts: Flags = np.logical_or.reduce([run_starts(key[order]) for key in keys])
    return starts


def unmatched(predicted: CodedRows, actual: CodedRows) -> tuple[Flags, Flags]:
    """Flags for the two multiset differences: predicted less actual, and actual less predicted."""
    if all(np.array_equal(predicted[field], actual[field]) for field in range(_FIELDS)):
        return np.zeros(predicted.size, np.bool_), np.zeros(actual.size, np.bool_)
    both = predicted.followed_by(actual)
    order = both.canonical_order()
    starts = group_starts(both, order)
    group = np.empty(both.size, np.int64)
    group[order] = starts.cumsum() - 1
    first, second = group[: predicted.size], group[predicted.size :]
    return _beyond(first, second, both.size), _beyond(second, first, both.size)


def pack_difference(predicted: CodedRows, dropped: Flags, extras: CodedRows) -> RowDifference:
    """Code what `unmatched` found."""
    gaps = np.diff(extras.step, prepend=0)
    numbers = np.concatenate([gaps, extras.event, extras.source + 1, extras.target + 1])
    return RowDifference(
        pack_numbers(dropped.astype(np.int64), predicted.event),
        extras.size,
        pack_numbers(numbers, _field_contexts(extras.size)),
    )


def unpack_difference(
    packed: RowDifference, predicted: CodedRows, step_count: int, node_count: int
) -> tuple[CodedRows, CodedRows]:
    """The actual rows, canonical, and the extra ones among them."""
    count = packed.extra_count
    numbers = unpack_numbers(packed.extras, _FIELDS * count, _field_contexts(count))
    gaps, event, source, target = numbers.reshape(_FIELDS, count)
    step = np.minimum(gaps, step_count).cumsum()
    if count and (
        step[-1] >= step_count
        or event.max() > TICK
        or np.maximum(source, target).max() > node_count
    ):
        raise damaged("a row is out of range")
    codes = (np.subtract(column, 1).astype(np.int32) for column in (source, target))
    extras = CodedRows(step, event.astype(np.uint8), *codes)
    if packed.dropped:
        flags = unpack_numbers(packed.dropped, predicted.size, predicted.event)
        predicted = predicted.take(flags == 0)
    return predicted.followed_by(extras).canonical(True) if count else predicted, extras


def _refined(order: Ints | None, word: Ints) -> Ints:
    return stable_order(word) if order is None else order[stable_order(word[order])]


def _beyond(groups: Ints, other_groups: Ints, group_count: int) -> Flags:
    """For sorted group ids, whether each is a copy beyond the count of it in the other list."""
    rows = np.arange(len(groups))
    copy = rows - np.maximum.accumulate(np.where(run_starts(groups), rows, 0))
    beyond: Flags = copy >= np.bincount(other_groups, minlength=group_count)[groups]
    return beyond


def _field_contexts(count: int) -> Bytes:
    return np.repeat(np.arange(_FIELDS, dtype=np.uint8), count)
