import datetime as dt

import networkx as nx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nechain import InputError
from nechain.history.building import snapshots
from nechain.history.building.snapshots import SnapshotBuilder, from_snapshots
from nechain.history.building.spells import from_spells
from tests.history.reference import assert_consistent, contents, empty_graph, steps_of

nodes = st.sampled_from("abcd")
intervals = st.tuples(st.integers(0, 8), st.integers(1, 4) | st.none()).map(
    lambda given: (given[0], given[1] and given[0] + given[1])
)
pairs = st.lists(st.tuples(nodes, nodes), max_size=8)


def table(rows, *labels, times=("start", "end")):
    schema = dict.fromkeys(labels, pl.String) | dict.fromkeys(times, pl.Int64)
    return pl.DataFrame(rows, schema, orient="row")


def edge_spells(*rows):
    return table(rows, "source", "target")


@given(
    st.lists(st.tuples(nodes, nodes, intervals), min_size=1, max_size=15),
    st.lists(st.tuples(nodes, intervals), max_size=6),
    st.booleans(),
    st.booleans(),
)
def test_spells_give_the_graph_at_every_time(edges, stays, directed, multigraph):
    history = from_spells(
        edge_spells(*[(source, target, *spell) for source, target, spell in edges]),
        table([(node, *spell) for node, spell in stays], "node"),
        directed=directed,
        multigraph=multigraph,
    )
    assert_consistent(history)
    declared, was_clipped = {node for node, _ in stays}, False
    for time in range(14):
        graph = empty_graph(directed, multigraph)
        graph.add_nodes_from(node for node, (start, end) in stays if start <= time < (end or 99))
        started = {node for *pair, (start, _) in edges if start <= time for node in pair}
        graph.add_nodes_from(started - declared)
        up = [pair for *pair, (start, end) in edges if start <= time < (end or 99)]
        graph.add_edges_from([pair for pair in up if set(pair) <= set(graph)])
        was_clipped |= any(not set(pair) <= set(graph) for pair in up)
        assert contents(history.at(time)) == contents(graph)
    assert bool(history.notes) == was_clipped


def test_spells_keep_orientation_open_starts_and_contacts():
    spells = edge_spells(("z", "a", None, 3), ("a", "z", 2, 4), ("c", "b", 2, 2))
    assert steps_of(from_spells(spells, directed=False)) == [
        [
            ("add_node", "a", None),
            ("add_node", "z", None),
            ("add_edge", "z", "a"),
            ("contact", "c", "b"),
        ],
        [],
        [("remove_edge", "z", "a")],
    ]


def test_a_contact_outside_its_nodes_spells_is_kept():
    stays = table([("a", 0, 2), ("b", 0, 9)], "node")
    history = from_spells(edge_spells(("a", "b", 5, 5)), stays, directed=True)
    assert_consistent(history)
    assert history.track("nodes").tolist() == [2, 1, 2, 0]


def test_a_backward_spell_is_refused():
    with pytest.raises(InputError, match="row 2: the spell ends before it starts"):
        from_spells(edge_spells(("a", "b", 1, 2), ("a", "b", 4, 3)), directed=True)


@given(
    st.dictionaries(st.integers(0, 20), st.tuples(pairs, st.lists(nodes, max_size=2)), min_size=1),
    st.booleans(),
    st.booleans(),
)
def test_snapshots_come_back_from_any_order(given, directed, multigraph):
    builder, rows = SnapshotBuilder(directed=directed, multigraph=multigraph), []
    for time, (edges, alone) in given.items():
        builder.add(
            time, table(edges, "source", "target", times=()), pl.Series(alone, dtype=pl.String)
        )
        rows += [(*pair, time) for pair in [*edges, *((node, None) for node in [None, *alone])]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(snapshots, "_ROWS_PER_MERGE", 7)
        frame = table(rows[::-1], "source", "target", times=["time"])
        assert from_snapshots(frame, directed=directed, multigraph=multigraph) == builder.build()
    history = builder.build()
    assert_consistent(history)
    assert history == history.net()
    assert history.times.tolist() == sorted(given)
    for time, (edges, alone) in given.items():
        graph = empty_graph(directed, multigraph)
        graph.add_nodes_from(alone)
        graph.add_edges_from(edges)
        assert contents(history.at(time)) == contents(graph)


def test_pairs_listed_both_ways_mean_undirected():
    both_ways = pl.DataFrame({"source": [1, 2, 2], "target": [2, 1, 2]})
    builder = SnapshotBuilder()
    builder.add(dt.date(2024, 1, 1), both_ways)
    builder.add(dt.date(2024, 1, 5), both_ways)
    history = builder.build()
    assert not history.directed
    assert nx.utils.edges_equal(history.at("2024-01-03").edges, [(1, 2), (2, 2)])
    assert history.to_frame().row(-1) == (dt.date(2024, 1, 5), "tick", None, None)
    builder.add(dt.date(2024, 1, 6), both_ways.head(1))
    assert builder.build().directed


def test_times_and_direction_may_come_last():
    builder = SnapshotBuilder()
    for position, target in enumerate("bc"):
        builder.add(position, pl.DataFrame({"source": ["a"], "target": [target]}))
    history = builder.build(times=pl.Series([20, 10]), directed=False)
    assert [set(graph) for graph in history] == [{"a", "c"}, {"a", "b"}]
    assert (history.times.tolist(), history.directed) == ([10, 20], False)
