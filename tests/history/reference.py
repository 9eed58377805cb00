"""A slow and obvious twin of History, and random inputs for both."""

from collections import Counter
from itertools import groupby

import networkx as nx
import polars as pl
from hypothesis import strategies as st

from nechain import History

CHANGES = ["add_node", "remove_node", "add_edge", "add_edge", "add_edge", "remove_edge", "tick"]
SCHEMA = {"time": pl.Int64, "event": pl.String, "source": pl.String, "target": pl.String}


def _row(time, event, source, target):
    has_target = event in ("add_edge", "remove_edge", "contact")
    return time, event, None if event == "tick" else source, target if has_target else None


def rows_of(events):
    """Rows in any order of time, many of which contradict the state."""
    nodes = st.sampled_from("abcde")
    row = st.builds(_row, st.integers(0, 11), st.sampled_from(events), nodes, nodes)
    return st.integers(1, 60).flatmap(lambda size: st.lists(row, min_size=size, max_size=size))


any_rows = rows_of(CHANGES) | rows_of([*CHANGES, "contact"]) | rows_of(["contact"])


def frame_of(rows):
    return pl.DataFrame(rows, SCHEMA, orient="row")


def history_of(rows, directed=False, multigraph=False, kind="events", strict=False):
    return History.from_frame(
        frame_of(rows), kind=kind, directed=directed, multigraph=multigraph, strict=strict
    )


def empty_graph(directed, multigraph):
    return [[nx.Graph, nx.DiGraph], [nx.MultiGraph, nx.MultiDiGraph]][multigraph][directed]()


def apply(graph, event, source, target):
    """Apply a row, and say whether it agreed with the state."""
    if event == "add_node" and source not in graph:
        graph.add_node(source)
    elif event == "remove_node" and source in graph:
        graph.remove_node(source)
    elif event == "add_edge" and (graph.is_multigraph() or not graph.has_edge(source, target)):
        graph.add_edge(source, target)
    elif event == "remove_edge" and graph.has_edge(source, target):
        graph.remove_edge(source, target)
    elif event == "contact":
        graph.add_nodes_from([source, target])
    else:
        return event == "tick"
    return True


def in_order(rows):
    return sorted(rows, key=lambda row: (row[0], row[1] == "contact"))


def graph_at(rows, time, directed=False, multigraph=False, lifetime=0):
    """The graph at a time, with each contact an edge until it expires or a node of it leaves."""
    graph, contacts = empty_graph(directed, multigraph), []
    for when, event, source, target in in_order(rows):
        if when <= time:
            apply(graph, event, source, target)
            if event == "contact" and when + lifetime > time:
                contacts.append((source, target))
            if event == "remove_node":
                contacts = [pair for pair in contacts if source not in pair]
    graph.add_edges_from(contacts)
    return graph


def contents(graph):
    """A graph in a form that compares equal."""
    edges = map(tuple if graph.is_directed() else frozenset, graph.edges())
    return set(graph), Counter(edges)


def steps_of(history):
    """The rows of each step, as lists of (event, source, target)."""
    steps = groupby(history.to_frame().rows(), lambda row: row[0])
    return [[row[1:] for row in rows if row[1] != "tick"] for _, rows in steps]


def assert_consistent(history):
    """No row contradicts the state or lacks a node, and every label is used."""
    graph, seen = empty_graph(history.directed, history.multigraph), set()
    steps = steps_of(history)
    assert len(steps) == len(history.times)
    for rows in steps:
        assert rows == sorted(rows, key=lambda row: row[0] == "contact")
        for event, source, target in rows:
            assert event != "add_edge" or (source in graph and target in graph)
            assert apply(graph, event, source, target)
            seen.update(graph)
    assert seen == set(history.labels)
