import datetime as dt

import networkx as nx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nechain import History, InputError, TooLargeError
from nechain.history.shaping import Shaping
from tests.history.reference import (
    CHANGES,
    any_rows,
    assert_consistent,
    contents,
    history_of,
    rows_of,
)

changes = rows_of(CHANGES)
ranges = st.tuples(st.integers(0, 11), st.integers(0, 11)).map(sorted)


def contact_rows(history):
    return history.to_frame().filter(event="contact").drop("event").rows()


def contacts_at(times):
    frame = pl.DataFrame({"time": times}).with_columns(source=pl.lit("a"), target=pl.lit("b"))
    return History.from_frame(frame, kind="contacts", directed=True)


@given(changes, ranges, st.booleans(), st.sampled_from(["events", "snapshots"]))
def test_a_slice_opens_with_the_state(rows, bounds, multigraph, kind):
    history, (start, stop) = history_of(rows, multigraph=multigraph, kind=kind), bounds
    part = history[start:stop]
    assert_consistent(part)
    inside = {time for time in history.times.tolist() if start <= time < stop}
    restated = kind == "events" and history.start < start <= history.end and start < stop
    assert set(part.times.tolist()) == inside | ({start} if restated else set())
    assert all(contents(part.at(time)) == contents(history.at(time)) for time in part.times)
    assert history.between(start, stop) == history[start : stop + 1]


@given(changes, ranges, st.booleans())
def test_the_change_across_a_hole_lands_on_the_next_step(rows, bounds, multigraph):
    history = history_of(rows, multigraph=multigraph)
    kept = history.exclude("{}..{}".format(*bounds))
    assert kept.times.tolist() == [t for t in history.times if not bounds[0] <= t <= bounds[1]]
    assert all(contents(kept.at(time)) == contents(history.at(time)) for time in kept.times)


@given(changes, st.integers(1, 5), st.booleans())
def test_a_window_holds_the_state_at_its_end(rows, width, multigraph):
    history = history_of(rows, multigraph=multigraph)
    coarse = history.resample(width)
    assert coarse.times.tolist() == list(
        range(history.start // width * width, history.end + 1, width)
    )
    assert coarse == coarse.net()
    for time in coarse.times:
        assert contents(coarse.at(time)) == contents(history.at(time + width - 1))


@given(any_rows, ranges, st.booleans(), st.booleans())
def test_shaping_keeps_the_right_contacts_and_a_sound_table(rows, bounds, directed, multigraph):
    history = history_of(rows, directed, multigraph)
    given, (start, end) = contact_rows(history), bounds
    shaped = [
        (history.between(start, end), [row for row in given if start <= row[0] <= end]),
        (history.exclude((start, end)), [row for row in given if not start <= row[0] <= end]),
        (history.resample(3), [(time // 3 * 3, *pair) for time, *pair in given]),
        (history.subset(["a", "b"]), [row for row in given if set(row[1:]) <= {"a", "b"}]),
        (history.rename("[a-e]", "x"), [(row[0], "x", "x") for row in given]),
    ]
    for made, expected in shaped:
        assert_consistent(made)
        if directed or not multigraph:
            assert contact_rows(made) == expected


@given(changes, st.booleans(), st.booleans())
def test_subsets_and_merged_nodes_match_networkx(rows, directed, multigraph):
    history = history_of(rows, directed, multigraph)
    names = {"a": "x", "b": "x", "c": "d"}
    graphs = zip(history, history.subset(["a", "c", "d"]), history.rename(names), strict=True)
    for whole, part, renamed in graphs:
        assert contents(part) == contents(whole.subgraph("acd"))
        assert contents(renamed) == contents(nx.relabel_nodes(whole, names))


def test_windows_of_contacts_are_graphs_and_may_be_empty():
    times = [dt.datetime(2024, 3, day, 9) for day in (6, 6, 8, 12)]
    daily = contacts_at(times).resample("1d")
    assert daily.track("edges").tolist() == [1, 0, 1, 0, 0, 0, 1]
    assert (daily.events, daily.at("2024-03-08").size(), daily.at("2024-03-09").size()) == (4, 1, 0)
    mondays = [dt.datetime(2024, 3, 4), dt.datetime(2024, 3, 11)]
    assert contacts_at(times).resample("1w").times.tolist() == mondays
    assert contacts_at([0.3, 0.39, 0.6]).resample(0.1).times.tolist() == [0.3, 0.4, 0.5, 0.6]


def test_a_window_without_a_snapshot_is_a_gap():
    rows = [(0, "add_node", "a", None), (11, "add_node", "b", None)]
    assert history_of(rows, kind="snapshots").resample(5).times.tolist() == [0, 10]


def test_a_part_of_sampled_contacts_keeps_their_interval():
    assert contacts_at(range(0, 400, 20))[40:80].contact_lifetime == 20


def test_the_steps_after_holes_are_remembered_through_further_shaping():
    history = contacts_at(range(20)).exclude("..1", "4..6", "18..").exclude("11..12")
    assert history.resumptions == history.rename("a", "c").resumptions == (7, 13)
    assert history[8:].resumptions == (13,)
    assert history.exclude("7").resumptions == (8, 13)
    assert history.resample(5).resumptions == (5, 10)


def test_day_numbers_are_not_taken_for_seconds():
    with pytest.raises(InputError, match="give the duration as a plain number"):
        Shaping(every="7d").apply(contacts_at([1, 400]))


def test_options_apply_together():
    rows = [(60 * minute, "contact", f"web-{minute}", "db-0") for minute in range(12)]
    rows.append((130, "contact", "web-1", "cache-0"))
    shaping = Shaping(
        start="60", end=600, exclude=["240..479"], every="2m", rename=r"-\d+$", nodes=["web", "db"]
    )
    shaped = shaping.apply(history_of(rows, kind="contacts"))
    assert shaped.to_frame()["time"].to_list() == [0, 120, 120, 480, 480, 600]
    assert set(shaped.labels) == {"web", "db"}
    assert shaped.notes == ("took the times to be seconds",)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"start": 9, "end": 2}, InputError, "ends before it starts"),
        ({"start": 10**12}, InputError, "hold nothing of a history from 1 to 1000000000"),
        ({"exclude": ".."}, InputError, "write it as FROM..TO"),
        ({"every": 1}, TooLargeError, "1,000,000,000 windows"),
        ({"every": "forever"}, InputError, "cannot last for ever"),
        ({"lifetime": "0"}, InputError, "must be positive"),
        ({"nodes": ["q"]}, InputError, "no event is among the chosen nodes"),
        ({"rename": "("}, InputError, "cannot rename by"),
        ({"rename": "a"}, InputError, "leaves the node 'a' without a label"),
    ],
)
def test_bad_options_name_their_cause(options, error, message):
    with pytest.raises(error, match=message):
        Shaping(**options).apply(contacts_at([1, 10**9]))


@pytest.mark.parametrize(
    ("exclude", "times"),
    [
        ((2, 4), [1, 5]),
        (("2", "4"), [1, 5]),
        ((4, None), [1, 2, 3]),
        (["2", "4"], [1, 3, 5]),
        (("1..2", "4"), [3, 5]),
        (((1, 2), (4, 4)), [3, 5]),
    ],
)
def test_a_pair_of_times_is_one_stretch(exclude, times):
    history = history_of([(time, "contact", 0, 1) for time in range(1, 6)])
    assert Shaping(exclude=exclude).apply(history).times.tolist() == times
