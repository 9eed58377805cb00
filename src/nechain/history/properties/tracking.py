"""The named properties of a history's graphs, at every step.

To add one, write a function of a `GraphSequence` and list it in `PROPERTIES`. The kernels are
imported lazily, so that plain counts do not load the compiler.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.history.base import BaseHistory
from nechain.history.events import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    stable_order,
)
from nechain.history.graphs import edge_spans, evolving
from nechain.history.spans import Spans, edge_changes, merged
from nechain.history.times import FOREVER, shifted
from nechain.support import progress
from nechain.support.arrays import Floats, Ints, Records
from nechain.support.errors import InputError
lazy from nechain.history.properties import (
    components,
    degrees,
    triangles,
    triangles_by_arrival,
    triangles_by_step,
)

type Property = str | Callable[[Any], Any]

# Below this many contacts, NumPy finishes sooner than the compiler loads.
_WORTH_A_KERNEL = 200_000


class GraphSequence:
    """A history's graphs at its times, as spans. Each part is built once, if it is needed."""

    def __init__(self, history: BaseHistory) -> None:
        self.history = history
        self.step_count = history.table.step_count

    @cached_property
    def edges(self) -> Spans:
        """Every edge, with loops and parallel edges."""
        return edge_spans(self.history)

    @cached_property
    def changes(self) -> EventTable:
        """A table with a row for each edge that comes or goes. It may have nodes' rows too."""
        if self._has_row_for_every_change:
            return self.history.table
        return edge_changes(self.edges, self.step_count)

    @cached_property
    def links(self) -> Spans:
        """The edges without direction, loops or repeats, in order of start."""
        links = self.edges.take(self.edges.source != self.edges.target)
        if self.history.directed or self.history.multigraph:
            links = merged(links.oriented(False))
        in_order = (links.start[1:] >= links.start[:-1]).all()
        return links if in_order else links.take(stable_order(links.start))

    @cached_property
    def window_counts(self) -> Records | None:
        """The counts of `triangles_by_step`, if there are many contacts and each lasts one step."""
        history = self.history
        if history.events < _WORTH_A_KERNEL or history.multigraph:
            return None
        if not history.table.only_contacts() or history.contact_lifetime == FOREVER:
            return None
        if (shifted(history.times[:-1], history.contact_lifetime) > history.times[1:]).any():
            return None

        return triangles_by_step.count(history.table, history.nodes, history.directed)

    @cached_property
    def active_counts(self) -> Ints:
        """The number of nodes with an edge after each step."""
        if self.window_counts is not None:
            return np.array(self.window_counts["active_nodes"])
        return merged(self.edges.ends()).counts(self.step_count)

    @cached_property
    def node_counts(self) -> Ints:
        """The number of nodes after each step."""
        if self.history.has_contacts:
            return self.history.lifespans.nodes.counts(self.step_count)
        return self._balance(ADD_NODE, REMOVE_NODE)

    @cached_property
    def edge_counts(self) -> Ints:
        """The number of edges after each step."""
        if self.window_counts is not None:
            return np.array(self.window_counts["edges"])
        if self._has_row_for_every_change:
            return self._balance(ADD_EDGE, REMOVE_EDGE)
        return self.edges.counts(self.step_count)

    @cached_property
    def triangle_counts(self) -> Ints:
        """The number of triangles of links after each step."""
        if self.window_counts is not None:
            return np.array(self.window_counts["triangles"])

        history, counts = self.history, None
        if not history.directed and not history.multigraph:
            counts = triangles_by_arrival.count_triangles(history.table)
        return triangles.count(self.links, self.step_count) if counts is None else counts

    @cached_property
    def _has_row_for_every_change(self) -> bool:
        """Contacts expire without a row, and so do the edges of a node that leaves."""
        return not self.history.has_contacts and not (self.history.table.event == REMOVE_NODE).any()

    def _balance(self, addition: int, removal: int) -> Ints:
        table = self.history.table
        running = np.zeros(len(table.event) + 1, np.int32)
        np.subtract(table.event == addition, table.event == removal, running[1:], dtype=np.int32)
        return running.cumsum(out=running)[table.offsets[1:]].astype(np.int64)


def _density(graphs: GraphSequence) -> Floats:
    pairs = graphs.node_counts * (graphs.node_counts - 1)
    return _ratio(graphs.edge_counts * (1 if graphs.history.directed else 2), pairs)


def _clustering(graphs: GraphSequence) -> Floats:
    total = triangles.sum_clustering(graphs.links, graphs.step_count)
    return _ratio(total, graphs.node_counts)


def _transitivity(graphs: GraphSequence) -> Floats:
    changes = edge_changes(graphs.links, graphs.step_count)
    wedges = degrees.follow(changes, graphs.history.nodes).wedges
    return _ratio(3 * graphs.triangle_counts, wedges)


def _max_degree(graphs: GraphSequence) -> Ints:
    return degrees.follow(graphs.changes, graphs.history.nodes).highest


def _components(graphs: GraphSequence) -> Ints:
    return graphs.node_counts - components.count_edges(graphs.links, graphs.step_count)


PROPERTIES: Mapping[str, Callable[[GraphSequence], NDArray[Any]]] = {
    "nodes": lambda graphs: graphs.node_counts,
    "edges": lambda graphs: graphs.edge_counts,
    "density": _density,
    "triangles": lambda graphs: graphs.triangle_counts,
    "clustering": _clustering,
    "transitivity": _transitivity,
    "max_degree": _max_degree,
    "isolated_nodes": lambda graphs: graphs.node_counts - graphs.active_counts,
    "active_nodes": lambda graphs: graphs.active_counts,
    "components": _components,
}
_OTHER_NAMES = {
    "maximum_degree": "max_degree",
    "isolated": "isolated_nodes",
    "isolates": "isolated_nodes",
    "average_clustering": "clustering",
}


def property_name(name: str) -> str:
    """A property's name in PROPERTIES, however its words were joined."""
    plain = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    plain = _OTHER_NAMES.get(plain, plain)
    if plain not in PROPERTIES:
        raise InputError(f"there is no property {name!r}; choose from {', '.join(PROPERTIES)}")
    return plain


def track(history: BaseHistory, properties: Mapping[str, Property]) -> dict[str, NDArray[Any]]:
    """The values of each property after each step. Work that they share is done once."""
    functions = {key: value for key, value in properties.items() if callable(value)}
    names = {key: property_name(value) for key, value in properties.items() if not callable(value)}
    graphs = GraphSequence(history)
    values = {key: PROPERTIES[name](graphs) for key, name in names.items()}
    if functions:
        values |= _call_on_graphs(history, functions)
    return {key: values[key] for key in properties}


def _call_on_graphs(
    history: BaseHistory, functions: Mapping[str, Callable[[Any], Any]]
) -> dict[str, NDArray[Any]]:
    results: dict[str, list[Any]] = {key: [] for key in functions}
    with progress.task("Tracking", len(history.times)) as advance:
        for graph in evolving(history):
            view = graph.copy(as_view=True)
            for key, function in functions.items():
                results[key].append(function(view))
            advance(1)
    return {key: _one_per_step(values) for key, values in results.items()}


def _one_per_step(values: list[Any]) -> NDArray[Any]:
    if all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _ratio(numerator: NDArray[Any], denominator: Ints) -> Floats:
    ratio: Floats = np.zeros(len(numerator))
    np.divide(numerator, denominator, out=ratio, where=denominator > 0)
    return ratio
