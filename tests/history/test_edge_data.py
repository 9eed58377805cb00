"""Weights and types, against a plain list of the edges that are there at each time."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc

TIMES = range(7)
ENDS = {"source": pl.String, "target": pl.String}
DATA = {"weight": pl.Float64, "edge_type": pl.String}
nodes = st.sampled_from("abc")
weights = st.sampled_from([0.5, 1.0, 3.0])
type_sets = st.sampled_from([[None], ["x", "y"], ["x", None]])


@st.composite
def spells(draw):
    spell = st.tuples(
        nodes,
        nodes,
        st.integers(0, 4),
        st.integers(1, 3),
        weights,
        st.sampled_from(draw(type_sets)),
    )
    drawn = draw(st.lists(spell, min_size=1, max_size=8))
    return [(u, v, start, start + length, *data) for u, v, start, length, *data in drawn]


def of_spells(rows, **options):
    schema = ENDS | {"start": pl.Int64, "end": pl.Int64} | DATA
    return nc.from_spells(pl.DataFrame(rows, schema, orient="row"), **options)


def of_events(rows, kind="events", **options):
    schema = {"time": pl.Int64, "event": pl.String} | ENDS | DATA
    frame = pl.DataFrame(rows, schema, orient="row")
    return nc.History.from_frame(frame, kind=kind, **({"directed": True} | options))


def expected(rows, time, directed, multigraph):
    edges = [
        (*((u, v) if directed else sorted((u, v))), edge_type, weight)
        for u, v, start, end, weight, edge_type in rows
        if start <= time < end
    ]
    if multigraph:
        return Counter(edges)
    totals = Counter()
    for *key, weight in edges:
        totals[*key] += weight
    return Counter((*key, total) for key, total in totals.items())


def edges_of(graph):
    return Counter(
        (*((u, v) if graph.is_directed() else sorted((u, v))), d.get("edge_type"), d.get("weight"))
        for u, v, d in graph.edges(data=True)
    )


@settings(max_examples=20)
@given(spells(), st.booleans(), st.booleans())
def test_spells_keep_their_data_through_shaping(rows, directed, multigraph):
    history = of_spells(rows, directed=directed, multigraph=multigraph)

    def check(shaped, rows, times, multigraph=multigraph):
        for time in times:
            assert edges_of(shaped.at(time)) == expected(rows, time, directed, multigraph)

    check(history, rows, TIMES)
    assert [edges_of(graph) for graph in history] == [
        edges_of(history.at(t)) for t in history.times
    ]
    shape = {"directed": directed, "multigraph": history.multigraph}
    assert nc.History.from_frame(history.to_frame(), kind="spells", **shape) == history
    if history.end >= 2:
        check(history.between(2), rows, TIMES[2:])
    check(history.exclude((2, 3)), rows, history.times[(history.times < 2) | (history.times > 3)])
    check(history.subset(["a", "b"]), [r for r in rows if "c" not in r[:2]], TIMES)
    coarse = history.resample(2)
    for time in coarse.times:
        assert edges_of(coarse.at(time)) == edges_of(history.at(time + 1))
    if history.multigraph == multigraph:
        renamed = [(u.replace("c", "a"), v.replace("c", "a"), *rest) for u, v, *rest in rows]
        check(history.rename({"c": "a"}), renamed, TIMES)
        plain = of_spells([(*row[:4], None, None) for row in rows], **shape)
        assert history.topology() == plain != history
        assert history.net().topology() == plain.net()
    net = history.net()
    assert [len(graph.edges) for graph in net] == history.track("edges").tolist()


@settings(max_examples=30)
@given(spells(), st.booleans())
def test_snapshots_keep_the_data_of_each_time(spell_rows, multigraph):
    rows = [(t, u, v, *data) for u, v, start, end, *data in spell_rows for t in range(start, end)]
    frame = pl.DataFrame(rows, {"time": pl.Int64} | ENDS | DATA, orient="row")
    history = nc.from_snapshots(frame, directed=True, multigraph=multigraph)
    for time, graph in zip(history.times, history, strict=True):
        assert edges_of(graph) == expected(spell_rows, time, True, multigraph)
    if history.multigraph == multigraph:
        plain = nc.from_snapshots(frame.drop(*DATA), directed=True, multigraph=multigraph)
        assert history.topology() == plain


def test_a_pair_listed_both_ways_is_one_edge_unless_its_weights_differ():
    both_ways = {"time": [1, 1], "source": ["a", "b"], "target": ["b", "a"]}
    equal = nc.from_snapshots(pl.DataFrame(both_ways | {"weight": [2, 2]}))
    assert (equal.directed, list(equal.at(1).edges(data="weight"))) == (False, [("a", "b", 2)])
    assert nc.from_snapshots(pl.DataFrame(both_ways | {"weight": [2, 3]})).directed


def test_data_follow_their_rows_through_sorting_and_contradictions():
    history = of_events(
        [
            (3, "remove_edge", "a", "b", None, None),
            (2, "tick", None, None, None, None),
            (1, "contact", "b", "c", 7, "call"),
            (1, "add_edge", "a", "b", 2, "friend"),
            (1, "add_edge", "a", "b", 9, "friend"),
        ]
    )
    assert history.to_frame().select("event", *DATA).rows() == [
        ("add_node", None, None),
        ("add_node", None, None),
        ("add_edge", 2, "friend"),
        ("contact", 7, "call"),
        ("tick", None, None),
        ("remove_edge", 2, "friend"),
    ]
    np.testing.assert_array_equal(history.edge_weights, [np.nan, np.nan, 2, 7, 2])
    assert history.edge_types.to_list() == [None, None, "friend", "call", "friend"]
    assert history.net().to_frame().equals(history.to_frame())
    assert history.topology().edge_weights is history.topology().edge_types is None


def test_two_types_at_once_make_a_multigraph_and_a_removal_names_its_type():
    history = of_events(
        [
            (1, "add_edge", "a", "b", None, "friend"),
            (2, "add_edge", "a", "b", None, "boss"),
            (3, "remove_edge", "a", "b", None, "rival"),
            (4, "remove_edge", "a", "b", None, "friend"),
        ]
    )
    assert history.multigraph
    assert history.track("edges").tolist() == [1, 2, 2, 1]
    assert list(history.at(4).edges(data="edge_type")) == [("a", "b", "boss")]
    assert "1 removal of an edge that was not" in history.notes[1]


def test_live_contacts_add_their_weights_and_show_the_latest_type():
    rows = [(1, "contact", "a", "b", 1, "x"), (2, "contact", "a", "b", 2, "y")]
    history = of_events([*rows, (3, "contact", "b", "c", 4, "x")], "contacts").with_lifetime(2)
    for graphs in (map(history.at, (1, 2, 3)), history, history.as_changes()):
        seen = [tuple(graph.edges["a", "b"].values()) for graph in graphs]
        assert seen == [(1, "x"), (3, "y"), (2, "y")]
    assert history.exclude((2, 2)).edge_weights.tolist() == [1, 4]
    assert history.subset(["b", "c"]).edge_weights.tolist() == [4]
    assert history.resample(2).rename({"c": "a"})[2:].edge_weights.tolist() == [2, 4]


@pytest.mark.parametrize("weight", ["heavy", float("inf")])
def test_a_weight_must_be_a_finite_number(weight):
    frame = pl.DataFrame({"time": [1], "source": ["a"], "target": ["b"], "weight": [weight]})
    with pytest.raises(nc.InputError, match=r"row 1: the weight .* is not a finite number"):
        nc.History.from_frame(frame, kind="contacts", directed=True)
