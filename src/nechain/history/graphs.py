"""A history as NetworkX graphs, and the difference between two of its times."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
lazy import networkx as nx

from nechain.history.events import ADD_EDGE, ADD_NODE, NO_NODE, REMOVE_NODE
from nechain.history.spans import Spans, chained, merged, table_of
from nechain.history.times import FOREVER, TimeLike, parse_time, shifted, steps_until
from nechain.support.wording import counted
lazy from nechain.history.history import History

_ROWS_AS_LISTS = 1 << 16


@dataclass(frozen=True, repr=False)
class Diff:
    """The nodes and edges that came and went, by label. Edges that left with a node are listed."""

    added_nodes: list[Any]
    removed_nodes: list[Any]
    added_edges: list[tuple[Any, Any]]
    removed_edges: list[tuple[Any, Any]]

    def to_frame(self) -> pl.DataFrame:
        """The changes as event, source and target, in an order in which they can be applied."""
        rows = [
            *(("remove_edge", *edge) for edge in self.removed_edges),
            *(("remove_node", node, None) for node in self.removed_nodes),
            *(("add_node", node, None) for node in self.added_nodes),
            *(("add_edge", *edge) for edge in self.added_edges),
        ]
        label = pl.Int64 if rows and isinstance(rows[0][1], int) else pl.String
        schema = {"event": pl.String, "source": label, "target": label}
        return pl.DataFrame(rows, schema, orient="row")

    def __repr__(self) -> str:
        nodes, edges = (
            counted(len(self.added_nodes), "node"),
            counted(len(self.added_edges), "edge"),
        )
        came = f"{nodes} and {edges} came"
        nodes = counted(len(self.removed_nodes), "node")
        return f"<Diff: {came}; {nodes} and {counted(len(self.removed_edges), 'edge')} went>"

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()


def edge_spans(history: History) -> Spans:
    """The span of each edge of the graphs at a history's times, with contacts as edges."""
    if not history.has_contacts:
        return history.lifespans.edges
    edges = history.lifespans.all_edges(history.times, history.contact_lifetime)
    return edges if history.multigraph else merged(edges.oriented(history.directed))


def at(history: History, time: TimeLike) -> nx.Graph[Any]:
    """The graph after the events up to and at a time."""
    nodes, edges = _labelled_state(history, time)
    graph = _empty_graph(history)
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph


def diff(history: History, first: TimeLike, second: TimeLike) -> Diff:
    """What turns the graph at one time into the graph at another."""
    old_nodes, old_edges = _labelled_state(history, first)
    new_nodes, new_edges = _labelled_state(history, second)
    return Diff(
        added_nodes=_surplus(new_nodes, old_nodes),
        removed_nodes=_surplus(old_nodes, new_nodes),
        added_edges=_surplus(new_edges, old_edges),
        removed_edges=_surplus(old_edges, new_edges),
    )


def evolving(history: History) -> Iterator[nx.Graph[Any]]:
    """One graph, changed in place and yielded after each step, with its `time` attribute set."""
    table = history.table
    if history.has_contacts:
        table = table_of(history.lifespans.nodes, edge_spans(history), table.step_count)
    graph, labels, times = _empty_graph(history), history.labels.to_list(), iter(history.times)
    for piece in table.pieces(_ROWS_AS_LISTS):
        rows = zip(piece.event.tolist(), piece.source.tolist(), piece.target.tolist(), strict=True)
        for size in np.diff(piece.offsets).tolist():
            for event, source, target in islice(rows, size):
                if target != NO_NODE:
                    change = graph.add_edge if event == ADD_EDGE else graph.remove_edge
                    change(labels[source], labels[target])
                elif event == ADD_NODE:
                    graph.add_node(labels[source])
                elif event == REMOVE_NODE:
                    graph.remove_node(labels[source])
            graph.graph["time"] = history.format_time(next(times))
            yield graph


def _empty_graph(history: History) -> nx.Graph[Any]:

    if history.multigraph:
        return nx.MultiDiGraph() if history.directed else nx.MultiGraph()
    return nx.DiGraph() if history.directed else nx.Graph()


def _labelled_state(history: History, time: TimeLike) -> tuple[list[Any], list[tuple[Any, Any]]]:
    step = steps_until(history.times, time) - 1
    nodes, edges, contacts = (spans.covering(step) for spans in history.lifespans)
    if history.contact_lifetime != FOREVER:
        expiries = shifted(history.times[contacts.start], history.contact_lifetime)
        contacts = contacts.take(expiries > parse_time(time, history.times, last=True))
    edges = chained(edges, contacts).oriented(history.directed)
    if not history.multigraph:
        edges = merged(edges)
    sources, targets = (
        history.labels.gather(end).to_list() for end in (edges.source, edges.target)
    )
    return history.labels.gather(nodes.source).to_list(), list(zip(sources, targets, strict=True))


def _surplus(more: list[Any], fewer: list[Any]) -> list[Any]:
    return list((Counter(more) - Counter(fewer)).elements())
