"""A history as NetworkX graphs, and the difference between two of its times."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, repeat
from typing import Any

import numpy as np
import polars as pl
lazy import networkx as nx

from nechain.history.base import BaseHistory
from nechain.history.edge_data import gathered, simple_edges, table_with_data
from nechain.history.events import ADD_EDGE, ADD_NODE, REMOVE_NODE
from nechain.history.spans import Spans, chained, merged
from nechain.history.times import FOREVER, TimeLike, parse_time, shifted, steps_until
from nechain.support.wording import counted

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


def edge_spans(history: BaseHistory) -> Spans:
    """The span of each edge of the graphs at a history's times, with contacts as edges."""
    if not history.has_contacts:
        return history.lifespans.edges._replace(data_row=None)
    edges = history.lifespans.all_edges(history.times, history.contact_lifetime)
    edges = edges._replace(data_row=None)
    return edges if history.multigraph else merged(edges.oriented(history.directed))


def at(history: BaseHistory, time: TimeLike) -> nx.Graph[Any]:
    """The graph after the events up to and at a time, with its node and edge data."""
    nodes, edges = _state(history, time)
    graph, data = _empty_graph(history), history.edge_data
    if not history.multigraph:
        edges, data = simple_edges(edges, data, directed=True, by_type=False)
    labels, pairs = _labelled(history, nodes, edges)
    if history.node_data is None:
        graph.add_nodes_from(labels)
    else:
        graph.add_nodes_from(zip(labels, _as_dicts(history.node_data[nodes.source]), strict=True))
    if data is None or edges.data_row is None:
        graph.add_edges_from(pairs)
    else:
        values = _as_dicts(gathered(data, edges.data_row))
        graph.add_edges_from((*pair, value) for pair, value in zip(pairs, values, strict=True))
    return graph


def diff(history: BaseHistory, first: TimeLike, second: TimeLike) -> Diff:
    """What turns the graph at one time into the graph at another."""
    old_nodes, old_edges = _labelled_state(history, first)
    new_nodes, new_edges = _labelled_state(history, second)
    return Diff(
        added_nodes=_surplus(new_nodes, old_nodes),
        removed_nodes=_surplus(old_nodes, new_nodes),
        added_edges=_surplus(new_edges, old_edges),
        removed_edges=_surplus(old_edges, new_edges),
    )


def evolving(history: BaseHistory) -> Iterator[nx.Graph[Any]]:
    """One graph, changed in place and yielded after each step, with its `time` attribute set."""
    table, data = history.table, history.edge_data
    if history.has_contacts:
        edges = history.lifespans.all_edges(history.times, history.contact_lifetime)
        if not history.multigraph:
            edges, data = simple_edges(edges.oriented(history.directed), data, True, by_type=False)
        table, data = table_with_data(history.lifespans.nodes, edges, table.step_count, None, data)
    graph, labels, times = _empty_graph(history), history.labels.to_list(), iter(history.times)
    attributes = (
        [{}] * len(labels) if history.node_data is None else [*_as_dicts(history.node_data)]
    )
    edge_values = repeat({}) if data is None else _as_dicts(data)
    for piece in table.pieces(_ROWS_AS_LISTS):
        rows = zip(*(column.tolist() for column in piece[1:]), edge_values, strict=False)
        for size in np.diff(piece.offsets).tolist():
            for event, source, target, values in islice(rows, size):
                if event == ADD_EDGE:
                    graph.add_edge(labels[source], labels[target], **values)
                elif event == ADD_NODE:
                    graph.add_nodes_from([(labels[source], attributes[source])])
                elif event == REMOVE_NODE:
                    graph.remove_node(labels[source])
                elif data is not None and history.multigraph:
                    _remove_parallel_edge(graph, labels[source], labels[target], values)
                else:
                    graph.remove_edge(labels[source], labels[target])
            graph.graph["time"] = history.format_time(next(times))
            yield graph


def _remove_parallel_edge(graph: Any, source: Any, target: Any, values: dict[str, Any]) -> None:
    """Remove the latest of a pair's edges that has these data."""
    keys = [key for key, held in graph[source][target].items() if held == values]
    graph.remove_edge(source, target, keys[-1])


def _as_dicts(data: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """Each row as NetworkX data, which leave out what is missing."""
    for row in data.iter_rows(named=True):
        yield {name: value for name, value in row.items() if value is not None}


def _empty_graph(history: BaseHistory) -> nx.Graph[Any]:
    if history.multigraph:
        return nx.MultiDiGraph() if history.directed else nx.MultiGraph()
    return nx.DiGraph() if history.directed else nx.Graph()


def _state(history: BaseHistory, time: TimeLike) -> tuple[Spans, Spans]:
    """The nodes at a time, and the edges and live contacts, in which a pair may repeat."""
    step = steps_until(history.times, time) - 1
    nodes, edges, contacts = (spans.covering(step) for spans in history.lifespans)
    if history.contact_lifetime != FOREVER:
        expiries = shifted(history.times[contacts.start], history.contact_lifetime)
        contacts = contacts.take(expiries > parse_time(time, history.times, last=True))
    return nodes, chained(edges, contacts).oriented(history.directed).as_one_step()


def _labelled_state(
    history: BaseHistory, time: TimeLike
) -> tuple[list[Any], list[tuple[Any, Any]]]:
    nodes, edges = _state(history, time)
    return _labelled(history, nodes, edges if history.multigraph else merged(edges))


def _labelled(
    history: BaseHistory, nodes: Spans, edges: Spans
) -> tuple[list[Any], list[tuple[Any, Any]]]:
    sources, targets = (
        history.labels.gather(end).to_list() for end in (edges.source, edges.target)
    )
    return history.labels.gather(nodes.source).to_list(), list(zip(sources, targets, strict=True))


def _surplus(more: list[Any], fewer: list[Any]) -> list[Any]:
    return list((Counter(more) - Counter(fewer)).elements())
