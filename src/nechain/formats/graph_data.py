"""A graph as GraphML, GML, GEXF and NetworkX describe it, and its attributes as frames."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from nechain.formats.columns.cells import as_numbers, heavy_enough
from nechain.formats.options import ReadOptions, first_given
from nechain.history.edge_data import EDGE_TYPE, WEIGHT
from nechain.history.history import History
from nechain.history.node_attributes import NODE
from nechain.support.errors import InputError
from nechain.support.wording import counted, quoted

type Values = dict[str, Any]

ID = "id"
WEIGHT_NAMES = ("weight", "Weight", "value")
_TYPE_NAMES = (EDGE_TYPE, "kind", "type")
_LABEL_KEYS = ("label", "name")
_SCALARS = (str, int, float, dt.date, np.number, np.bool_)
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_PARSERS = (
    dict.fromkeys(("int", "integer", "long", "short", "byte", "biginteger"), int)
    | dict.fromkeys(("float", "double", "bigdecimal"), float)
    | {"boolean": lambda text: _TRUTHS[text.strip().lower()]}
)


@dataclass
class AttributedGraph:
    """Nodes by id, and edges, with the values of their attributes."""

    format: str
    # Whether its edges are directed by default.
    directed: bool = False
    nodes: dict[str, Values] = field(default_factory=dict)
    edges: list[tuple[str, str, Values]] = field(default_factory=list)
    # Whether each edge is directed, or None if it is mutual. Empty if the format has no say.
    directions: list[bool | None] = field(default_factory=list)
    # The names of what a history has no place for, such as drawings and the graph's own attributes.
    other_data: set[str] = field(default_factory=set)
    # The names of node values that can serve as a key, but are no attributes.
    key_only: set[str] = field(default_factory=set)
    # The attribute that identifies a node from file to file, if the format settles that.
    key: str | None = None

    def default_key(self) -> str:
        """Labels, unless they repeat while the ids are more than positions, which shift."""
        if self.key is not None:
            return self.key
        numbers, digits = [node.removeprefix("n") for node in self.nodes], len(str(len(self.nodes)))
        is_positional = all(number.isdecimal() and len(number) <= digits for number in numbers)
        for key in _LABEL_KEYS:
            labels = [str(values.get(key, "")) for values in self.nodes.values()]
            distinct = len(set(labels))
            is_mostly_distinct = is_positional and 2 * distinct > len(labels)
            if all(labels) and (distinct == len(labels) or is_mostly_distinct):
                return key
        return ID

    def labels(self, key: str | None, name: str) -> dict[str, str]:
        """The label of each id: the id itself, or the node's value of one attribute."""
        ends = [end for source, target, _ in self.edges for end in (source, target)]
        if key is None or key == ID:
            labels = {node: node for node in (*self.nodes, *ends)}
        else:
            labels = {
                node: str(first_given(values.get(key), "")) for node, values in self.nodes.items()
            }
        if unkeyed := [node for node in (*labels, *ends) if not labels.get(node)]:
            raise InputError(
                f"{name}: the node {quoted(unkeyed[0])} has no {key}; "
                "--node-key says which attribute identifies a node"
            )
        return labels

    def direction(self, options: ReadOptions, name: str) -> tuple[bool, list[int]]:
        """Whether the graph is read as directed; and the edges that then run both ways.

        Those are the mutual edges, and the undirected ones that stand among directed ones.
        """
        stated = {way for way in self.directions if way is not None}
        fallback = self.directed or bool(self.directions)
        directed = first_given(options.direction(name, stated), fallback)
        two_way = (None, False) if True in stated else (None,)
        edges = [edge for edge, way in enumerate(self.directions) if way in two_way]
        return directed, [e for e in edges if directed and self.edges[e][0] != self.edges[e][1]]

    def edge_frame(self, labels: Mapping[str, str]) -> tuple[pl.DataFrame, set[str]]:
        """The edges as source and target, with any weight and edge_type; and the other names."""
        pairs = [(labels[source], labels[target]) for source, target, _ in self.edges]
        frame = pl.DataFrame(pairs, {"source": pl.String, "target": pl.String}, orient="row")
        names = {name for _, _, values in self.edges for name in values}
        if name := next((name for name in WEIGHT_NAMES if name in names), None):
            cells = _as_text(self._edge_values(name)).replace("", None)
            if (weights := as_numbers(cells)).null_count() == cells.null_count():
                frame, names = frame.with_columns(weights.alias(WEIGHT)), names - {name}
        if name := next((name for name in _TYPE_NAMES if name in names), None):
            types = _as_text(self._edge_values(name))
            frame, names = frame.with_columns(types.alias(EDGE_TYPE)), names - {name}
        return frame, names

    def heavy_edges(self, least: float, name: str) -> pl.Series:
        """Which edges weigh at least so much."""
        weights = [first_given(*map(values.get, WEIGHT_NAMES)) for _, _, values in self.edges]
        return heavy_enough(weights, least, name)

    def node_values(self, labels: Mapping[str, str], key: str | None) -> list[tuple[str, Values]]:
        """The label and the attributes of each node that has any."""
        skipped = self.key_only | {key if key != ID else None}
        return [
            (labels[node], {name: value for name, value in values.items() if name not in skipped})
            for node, values in self.nodes.items()
            if not values.keys() <= skipped
        ]

    def _edge_values(self, name: str) -> list[Any]:
        return [values.get(name) for _, _, values in self.edges]


class NodeAttributes:
    """Gathers the values of nodes. An attribute is left out if it changes, or is not a scalar."""

    def __init__(self) -> None:
        self._columns: dict[str, dict[str, Any]] = {}
        self.unused: set[str] = set()

    def add(self, nodes: Collection[tuple[str, Values]]) -> None:
        """Take the values of some nodes, by label."""
        for label, values in nodes:
            for name, value in values.items():
                if not isinstance(value, _SCALARS) or not isinstance(name, str) or name == NODE:
                    self.unused |= set() if value is None else {str(name)}
                # NaN, which differs from itself, is a missing value.
                elif value != "" and value == value:
                    known = self._columns.setdefault(name, {}).setdefault(label, value)
                    if known != value:
                        self.unused.add(name)

    def attached(self, history: History) -> History:
        """The history with these attributes."""
        if self._columns.keys() <= self.unused or history.nodes == 0:
            return history
        nodes = history.labels.cast(pl.String).alias(NODE)
        labels = nodes.to_list()
        columns = [
            _as_column(name, [values.get(label) for label in labels])
            for name, values in self._columns.items()
            if name not in self.unused
        ]
        return history.with_node_attributes(pl.DataFrame([nodes, *columns]))


def typed(text: str, type_name: str) -> Any:
    """A value of the type that GraphML or GEXF declares for it. Other text stays as it is."""
    try:
        return _PARSERS.get(type_name.lower(), str)(text)
    except ValueError, KeyError:
        return text


def light_edges_note(count: int, least: float | None) -> tuple[str, ...]:
    """The note on what --min-weight dropped, if it dropped anything."""
    return (f"left out {counted(count, 'edge')} of weight below {least:g}",) if count else ()


def _as_text(values: Sequence[Any]) -> pl.Series:
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _as_column(name: str, values: list[Any]) -> pl.Series:
    """Values of one type keep it, whole numbers among decimals are decimals, and a mix is text."""
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    types = {type(value) for value in values if value is not None}
    is_huge = int in types and any(type(v) is int and abs(v) >= 2**63 for v in values)
    if types == {int, float} and not is_huge:
        return pl.Series(name, values, pl.Float64)
    return (
        pl.Series(name, values) if len(types) == 1 and not is_huge else _as_text(values).alias(name)
    )
