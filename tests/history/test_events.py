import datetime as dt
import pickle
import subprocess
import sys
from itertools import pairwise

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nechain import History, InputError
from nechain.history.building.live import LiveHistory
from nechain.history.events import EVENT_NAMES, joined
from tests.history import reference
from tests.history.reference import any_rows, contents, frame_of, graph_at, history_of

NET_ORDER = ["remove_edge", "remove_node", "add_node", "add_edge", "contact"]


def contacts(source, target, time, **options):
    frame = pl.DataFrame({"time": time, "source": source, "target": target})
    return History.from_frame(frame, kind="contacts", **{"directed": True, **options})


@given(any_rows, st.booleans(), st.booleans(), st.sampled_from([1, 3, np.inf]))
def test_graphs_match_a_plain_replay(rows, directed, multigraph, lifetime):
    history = history_of(rows, directed, multigraph).with_lifetime(lifetime)
    reference.assert_consistent(history)
    expected = {
        t: contents(graph_at(rows, t, directed, multigraph, lifetime)) for t in range(-1, 15)
    }
    assert {time: contents(history.at(time)) for time in expected} == expected
    assert [contents(graph) for graph in history] == [expected[time] for time in history.times]
    changes = history.as_changes()
    assert not changes.has_contacts
    reference.assert_consistent(changes)
    assert all(contents(changes.at(time)) == expected[time] for time in range(history.end + 1))


@given(any_rows, st.booleans(), st.booleans())
def test_contradictions_are_dropped_or_refused_by_their_row(rows, directed, multigraph):
    history = history_of(rows, directed, multigraph)
    graph = reference.empty_graph(directed, multigraph)
    numbered = reference.in_order([(*row, index) for index, row in enumerate(rows)])
    agreeing = [row for row in numbered if reference.apply(graph, *row[1:4])]
    assert bool(history.notes) == (len(agreeing) < len(rows))
    written = history.to_frame().filter(pl.col("event") != "tick").rows()
    assert [row for row in written if row[1] != "add_node"] == [
        row[:4] for row in agreeing if row[1] not in ("add_node", "tick")
    ]
    if refused := [row for row in numbered if row not in agreeing]:
        with pytest.raises(InputError, match=f"^row {refused[0][4] + 1}: "):
            history_of(rows, directed, multigraph, strict=True)
    again = History.from_frame(
        history.to_frame(), kind="events", directed=directed, multigraph=multigraph, strict=True
    )
    assert again == history


@given(any_rows, st.booleans(), st.booleans())
def test_net_form_holds_just_the_difference(rows, directed, multigraph):
    net = history_of(rows, directed, multigraph).net()
    graphs = [graph_at(rows, time, directed, multigraph) for time in (-1, *net.times)]
    edges = net.table.target >= 0
    assert directed or (net.table.source[edges] <= net.table.target[edges]).all()
    for step, (before, after) in zip(reference.steps_of(net), pairwise(graphs), strict=True):
        assert step == sorted(step, key=lambda row: NET_ORDER.index(row[0]))
        old, new = contents(before.subgraph(after))[1], contents(after)[1]
        counts = [sum(row[0] == event for row in step) for event in NET_ORDER]
        met = {node for row in step if row[0] == "contact" for node in row[1:]}
        assert counts[:2] == [(old - new).total(), len(set(before) - set(after))]
        assert len(set(after) - set(before) - met) <= counts[2] <= len(set(after) - set(before))
        assert counts[3] == (new - old).total()
        assert all(reference.apply(before, *row) for row in step)
        assert contents(before) == contents(after)
    assert net.net() is net


@given(any_rows, st.booleans(), st.booleans(), st.integers(1, 5), st.booleans())
def test_batches_give_the_same_steps(rows, directed, multigraph, width, forget):
    whole = history_of(rows, directed, multigraph)
    live = LiveHistory(directed=directed, multigraph=multigraph, forget=forget)
    parts = [[row for row in rows if row[0] // width == part] for part in range(12)]
    batches = [live.feed(frame_of(part)) for part in parts]
    labels = pl.concat([batch.new_labels for batch in batches])

    def labelled(table):
        pairs = zip(table.source.tolist(), table.target.tolist(), strict=True)
        ends = [
            (labels[source], labels[target] if target >= 0 else None) for source, target in pairs
        ]
        times = whole.times[table.row_steps()].tolist()
        given = zip(times, table.event, ends, strict=True)
        ticks = [(time, "tick", None, None) for time in whole.times.tolist()]
        rows = [(time, EVENT_NAMES[event], *pair) for time, event, pair in given]
        return history_of(rows + ticks, directed, multigraph)

    assert labelled(joined([batch.net for batch in batches])) == whole.net()
    assert labelled(joined([batch.table for batch in batches])) == whole
    assert live.notes == whole.notes
    last = graph_at(rows, 99, directed, multigraph)
    assert contents(labelled(live.restated()).at(99)) == contents(last)
    assert set(live.codes()) == (set(last) if forget else set(whole.labels))
    assert all(labels[code] == label for label, code in live.codes().items())


def test_a_stream_must_be_in_order():
    live = LiveHistory(directed=True)
    live.feed(frame_of([(5, "add_node", "a", None)]))
    with pytest.raises(InputError, match="row 2: the time 4"):
        live.feed(frame_of([(6, "add_node", "b", None), (4, "add_node", "c", None)]))


def test_state_survives_growing_across_many_pieces():
    random = np.random.default_rng(1)
    size = 200_000
    events = random.choice(4, size, p=[0.01, 0.005, 0.6, 0.385])
    source, target = random.integers(0, 400, (2, size))
    frame = pl.DataFrame(
        {"time": np.arange(size) // 7, "source": source, "target": target}
    ).with_columns(event=pl.Series(EVENT_NAMES).gather(events))
    graph = nx.Graph()
    for row in frame.select("event", "source", "target").rows():
        reference.apply(graph, *row)
    history = History.from_frame(frame, kind="events", directed=False)
    assert contents(history.at(size)) == contents(history.net().at(size)) == contents(graph)


def test_strict_names_the_row_of_the_file():
    frame = frame_of([(2, "add_edge", "b", "a"), (1, "add_edge", "a", "b")])
    assert "1 add of an edge that was there" in history_of(frame.rows()).notes[0]
    with pytest.raises(
        InputError, match=r"row 17: adds an edge that is already there \('b', 'a'\)"
    ):
        History.from_frame(
            frame.with_columns(row=pl.Series([17, 18])), kind="events", directed=False, strict=True
        )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ((1, "add_edge", "a", None), "row 1: the target is empty"),
        ((1, "add_node", None, None), "row 1: the source is empty"),
        ((None, "add_node", "a", None), "row 1: the time is empty"),
        ((1, "explode", "a", None), "row 1: 'explode' is not one of"),
    ],
)
def test_a_bad_row_is_named(row, message):
    with pytest.raises(InputError, match=message):
        history_of([row])


def test_labels_and_times_are_kept_as_given():
    times = [1700000000123456790, 1700000000123456789, 1700000000123456790]
    history = contacts(["007", "07", "1e3"], ["7", "7", "1000"], times)
    assert (history.nodes, history.events, len(history.times)) == (5, 3, 2)
    assert history.to_frame()["source"].to_list() == ["07", "007", "1e3"]
    assert history.end == times[0]
    large = contacts([9007199254740993], [9007199254740992], [1.5])
    assert large.to_frame().row(0) == (1.5, "contact", 9007199254740993, 9007199254740992)


def test_equality_reads_labels_as_text_and_ignores_order_within_a_step():
    history = contacts([1, 2], [2, 3], [5, 5], directed=False)
    assert history == contacts(["3", "1"], ["2", "2"], [5.0, 5.0], directed=False)
    assert history != contacts([1, 2], [2, 3], [5, 5])
    assert history != contacts([1, 2], [2, 3], [5, 6], directed=False)
    assert history != contacts([1, 2], [2, 4], [5, 5], directed=False)
    assert contacts([1], [2], [5]) != contacts([2], [1], [5])
    assert contacts([1], [2], [2**60 + 1]) != contacts([1], [2], [float(2**60)])
    assert pickle.loads(pickle.dumps(history)) == history


def test_a_date_takes_in_its_whole_day_and_zones_are_held_as_utc():
    east = dt.timezone(dt.timedelta(hours=2))
    times = [dt.datetime(2024, 3, day, 12, tzinfo=east) for day in (1, 2)]
    history = contacts(["a", "b"], ["b", "c"], times)
    assert history.format_time(history.start) == "2024-03-01T10:00:00Z"
    assert history.to_frame()["time"].to_list() == times
    moments = ["2024-02", "2024-03-01T09:59Z", times[0], "2024-03-01", dt.date(2024, 3, 2)]
    assert [history.at(moment).size() for moment in moments] == [0, 0, 1, 1, 2]


def test_diff_lists_what_came_and_went():
    rows = [(1, "add_edge", "a", "b"), (2, "remove_node", "a", None), (3, "add_edge", "b", "c")]
    diff = history_of(rows, directed=True).diff(1, 3)
    assert diff.to_frame().rows() == [
        ("remove_edge", "a", "b"),
        ("remove_node", "a", None),
        ("add_node", "c", None),
        ("add_edge", "b", "c"),
    ]
    assert repr(diff) == "<Diff: 1 node and 1 edge came; 1 node and 1 edge went>"


def test_sampling_is_told_from_coarse_stamps():
    random = np.random.default_rng(2)
    source, target, start = random.integers(0, 50, (3, 300))
    times = (np.repeat(start * 7, 3) + np.tile([0, 1, 2], 300)) * 20 + 13
    assert contacts(source.repeat(3), target.repeat(3), times).sampling_interval == 20
    assert contacts(source.repeat(3), target.repeat(3), times / 100).sampling_interval == 0.2
    rated = contacts(source, target, start * 86400)
    assert (rated.sampling_interval, rated.contact_lifetime) == (None, np.inf)


def test_views_escape_labels():
    history = contacts(["<b>"], ["x"], [1]).noted("<i>")
    assert repr(history) == "<History: directed contacts, 2 nodes, 1 event at 1 time from 1 to 1>"
    page = history._repr_html_()
    assert "&lt;b&gt;" in page
    assert "<i>" not in page


def test_an_empty_history_works():
    history = history_of([])
    assert (history.events, history.nodes, history.start, list(history)) == (0, 0, None, [])
    assert history.net() == history
    assert history.track_frame().height == history.to_frame().height == len(history.at(0)) == 0


def test_contacts_need_no_compiler():
    script = """
import sys, polars as pl, nechain as nc
frame = pl.DataFrame({"time": [2, 1], "source": ["a", "b"], "target": ["b", "c"]})
nc.History.from_frame(frame, kind="contacts", directed=False).net().track("edges")
assert not {"numba", "networkx"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
