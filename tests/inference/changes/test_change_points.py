"""`find_changes` on planted changes, and on histories that have none."""

import json

import numpy as np
import polars as pl
import pytest

import nechain as nc
from benchmarks.planted_changes import CHANGED, MONDAY, bursty, communities, in_turn
from benchmarks.planted_events import answered, noise
from benchmarks.suites.changes import RESHUFFLED, STEADY


@pytest.mark.parametrize("kind", RESHUFFLED)
def test_a_reshuffle_is_placed_within_a_snapshot(kind):
    [change] = nc.find_changes(RESHUFFLED[kind](1))
    assert abs(change.time - 30) <= 1
    assert change.lower <= change.time <= change.upper
    assert change.mechanisms == ("groups",)


@pytest.mark.parametrize("mechanism", CHANGED)
def test_a_change_of_mechanism_is_found_and_named(mechanism):
    right = 0
    for history, [time] in map(CHANGED[mechanism], range(4)):
        found = nc.find_changes(history)
        is_placed = [each.time for each in found] == pytest.approx([time], abs=0.06 * history.end)
        right += is_placed and mechanism in found[0].mechanisms
    assert right >= 2


def test_several_changes_are_found_in_order():
    assert [each.time for each in nc.find_changes(communities(1, (15, 30, 45)))] == [15, 30, 45]
    history, times = in_turn(noise(1), answered(2), bursty(3))
    found = [each.time for each in nc.find_changes(history)]
    assert found == pytest.approx(times, abs=0.02 * history.end)


def test_steady_histories_show_no_change():
    alarms = [
        name for name, make in STEADY.items() for seed in (1, 2) if nc.find_changes(make(seed))
    ]
    assert len(alarms) <= 1


def test_fit_finds_the_reshuffle_too():
    assert nc.fit(communities(1), changes="auto", quick=True).changes == [30]


def test_a_dated_result_shows_itself():
    frame = communities(1, as_contacts=True).to_frame()
    time = pl.from_epoch((MONDAY + 86_400 * pl.col("time")).cast(pl.Int64)).alias("time")
    history = nc.History.from_frame(frame.with_columns(time), kind="contacts", directed=False)
    found = nc.find_changes(history)
    assert abs(found[0].time - np.datetime64("2023-12-20")) < np.timedelta64(1, "D")
    assert "4 groups are reshuffled" in repr(found)
    assert "<table" in found._repr_html_()
    assert json.loads(json.dumps(found.to_dict()))["changes"][0]["time"].startswith("2023-12")
    assert found.to_frame()["time"].dtype == pl.Datetime
    assert len(nc.plot_changes(history, found).patches) == 1


@pytest.mark.parametrize("events", [1, 50])
def test_a_short_history_says_so(events):
    history = noise(1, events=events)
    found = nc.find_changes(history)
    assert (found, len(found.to_frame())) == ([], 0)
    assert "too few" in repr(found)
    assert "too few" in nc.plot_changes(history).texts[0].get_text()
