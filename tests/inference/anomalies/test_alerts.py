"""Alerts for single nodes and pairs, rhythm, and what the baselines learn, through the watch."""

import json
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import nechain as nc
from benchmarks.incidents import DAY, HOUR, INCIDENTS, START, planted, service_calls, with_calls
from nechain.inference.anomalies.monitor import Monitor
from tests.inference.anomalies import streams
from tests.inference.anomalies.streams import contacts

# Mid-morning on the fourth day.
ONSET = START + 3 * DAY + 10 * HOUR


@cache
def calls():
    return service_calls(1, days=6, calls=24_000)


def watched(frame):
    return nc.Watch().feed(frame, whole=True)


def flooded(frame, start, rows=600, pair=("s1", "s2")):
    return with_calls(frame, start + np.arange(rows) // 5, *pair)


def fed(monitor, frame):
    tables = nc.surprise(contacts(frame))
    return monitor.feed(tables.history, tables.surprise)


@pytest.mark.parametrize("name", INCIDENTS)
def test_an_incident_is_reported_and_ends(name):
    incident = planted(calls(), name, ONSET)
    update = watched(incident.calls)
    assert any(map(incident.is_reported_by, update.alerts))
    assert all(alert.end >= ONSET for alert in update.alerts)
    assert len(update.alerts) <= 4
    starts = {alert.id: alert.start for alert in update.alerts}
    assert len(starts) == len(update.alerts)
    assert {end.id: end.start for end in update.ended} == starts
    assert {end.type for end in update.ended} == {"end"}
    # Only the beacon goes on for so long that it becomes the norm.
    assert any(end.accepted for end in update.ended) == (name == "beacon")


@pytest.mark.parametrize("name", INCIDENTS[1:])
def test_batch_finds_the_incidents_too(name):
    incident = planted(calls(), name, ONSET)
    first = nc.find_atypical(contacts(incident.calls))[0]
    assert abs(first.start - ONSET) < HOUR
    assert incident.reasons & set(first.reasons)


def test_a_first_node_is_new_only_in_a_network_that_has_settled():
    (alert,) = watched(planted(calls(), "first call", ONSET).calls).alerts
    assert (alert.type, alert.start, alert.end, alert.nodes[0]) == ("new", ONSET, ONSET, "stranger")
    assert alert.leading_pairs[0]["target"] == "stranger"
    visitors = np.arange(START, ONSET, 2 * HOUR)
    open_network = with_calls(calls(), visitors, "s1", pl.Series(visitors).cast(pl.String))
    alerts = watched(planted(open_network, "first call", ONSET).calls).alerts
    assert not [alert for alert in alerts if "stranger" in alert.nodes]


def test_the_leading_pair_has_its_observed_and_expected_counts():
    source, target = calls().group_by("source", "target").len().top_k(1, by="len").row(0)[:2]
    frame = with_calls(calls(), ONSET + 2 * np.arange(1800), source, target)
    end = next(end for end in watched(frame).ended if "busy_pair" in end.reasons)
    is_pair = (pl.col("source") == source) & (pl.col("target") == target)
    inside = is_pair & pl.col("time").is_between(end.start, end.end)
    leader = end.leading_pairs[0]
    assert (leader["source"], leader["target"]) == (source, target)
    assert leader["observed"] == len(frame.filter(inside)) > 1700
    usual = len(calls().filter(inside))
    assert leader["expected"] == pytest.approx(usual, abs=4 * np.sqrt(usual) + 0.2 * usual)


def test_an_empty_hour_is_only_a_silence_and_is_reported_while_it_lasts():
    frame = planted(calls(), "outage", ONSET).calls
    (alert,) = watched(frame).alerts
    assert (alert.description, alert.direction) == ("a silence", "low")
    monitor = Monitor(0.01, directed=True)
    fed(monitor, frame.filter(pl.col("time") < ONSET))
    assert not monitor.wait(ONSET + 10)
    (early,) = monitor.wait(ONSET + HOUR - 1)
    assert (early.id, early.start, early.events) == (alert.id, alert.start, 0)
    assert early.leading_pairs[0]["observed"] == 0 < early.leading_pairs[0]["expected"]
    assert not monitor.wait(ONSET + HOUR)


def test_parallel_connections_are_no_stuck_feed():
    frame = calls().with_columns(pl.col("time") * 1000)
    frame = with_calls(frame, 1000 * ONSET + 1 + np.arange(6), "s1", "s2")
    assert not [alert for alert in watched(frame).alerts if "stuck" in alert.reasons]


@pytest.mark.parametrize("after_hours", [0.0, 0.03])
def test_nights_and_weekends_are_no_silences_but_an_empty_working_hour_is(after_hours):
    frame = service_calls(2, days=16, calls=16_000, after_hours=after_hours)
    noon = START + 9 * DAY + 12 * HOUR
    frame = planted(frame, "outage", noon).calls
    for alerts in (watched(frame).alerts, nc.find_atypical(contacts(frame))):
        lulls = [alert for alert in alerts if {"silence", "surprising_times"} & set(alert.reasons)]
        assert [alert.start < noon < alert.end < noon + 2 * HOUR for alert in lulls] == [True]


def test_floods_do_not_hide_one_another():
    frame, starts = calls(), START + DAY + 11_000 * np.arange(36)
    for number, start in enumerate(starts):
        frame = flooded(frame, start, rows=300 if number in (0, 35) else 1500)
    for alerts in (watched(frame).alerts, nc.find_atypical(contacts(frame))):
        for start in starts:
            assert any(start <= alert.end < start + HOUR for alert in alerts)


def test_a_nightly_job_is_routine_after_two_nights_unless_it_swells():
    frame = calls()
    for day in range(1, 6):
        frame = flooded(frame, START + day * DAY + 2 * HOUR, rows=300 if day < 5 else 6000)
    floods = [alert for alert in watched(frame).alerts if alert.type == "atypical"]
    assert {(alert.end - START) // DAY for alert in floods} == {1, 2, 5}


def test_a_lasting_change_is_reported_once_and_becomes_the_norm():
    start = START + 2 * DAY
    times = start + np.random.default_rng(3).integers(4 * DAY, size=20_000)
    source, target = calls().row(0)[1:]
    update = watched(with_calls(calls(), times, source, target))
    assert 1 <= len(update.alerts) <= 2
    assert all(start <= alert.end < start + HOUR for alert in update.alerts)
    (end,) = [end for end in update.ended if end.accepted]
    assert end.end < start + DAY


def test_a_frozen_baseline_judges_earlier_times_and_accepts_nothing():
    monitor = Monitor(0.01, directed=True)
    fed(monitor, calls())
    monitor.freeze()
    baselines = monitor.state()["detectors/rates/entities"]["baseline"]
    start = START + DAY
    times = start + np.random.default_rng(3).integers(4 * DAY, size=20_000)
    judged = fed(monitor, with_calls(calls(), times, *calls().row(0)[1:]))
    (alert,) = [alert for alert in judged.alerts if alert.reasons[0].startswith("busy")]
    assert start <= alert.end < start + HOUR
    (end,) = [end for end in judged.ended if end.id == alert.id]
    assert end.end > start + 4 * DAY - HOUR
    assert np.array_equal(monitor.state()["detectors/rates/entities"]["baseline"], baselines)


def test_restarts_change_no_alert(tmp_path):
    frame = flooded(calls(), ONSET)
    for number, name in enumerate(INCIDENTS):
        frame = planted(frame, name, ONSET + (number + 1) * 7 * HOUR).calls
    whole, watch, updates = watched(frame), nc.Watch(), []
    inside = [frame["time"].search_sorted(alert.end) + 2 for alert in whole.alerts]
    for first, stop in pairwise(sorted({0, 5000, *inside, len(frame)})):
        updates.append(watch.feed(frame[first:stop], whole=stop == len(frame)))
        watch.save(tmp_path / "state")
        watch = nc.Watch.load(tmp_path / "state")
    assert len(whole.alerts) > 5
    assert [alert for update in updates for alert in update.alerts] == whole.alerts
    assert [end for update in updates for end in update.ended] == whole.ended


def test_clean_streams_seldom_raise_an_alarm():
    plain = [service_calls(seed, days=3, calls=6000) for seed in range(6)]
    plain += [streams.messages(seed) for seed in range(6)]
    alarms = [any(alert.type == "atypical" for alert in watched(frame).alerts) for frame in plain]
    # At a rate of 0.01, more than 2 of 12 has a probability of 0.0002.
    assert sum(alarms) <= 2


def test_the_command_prints_new_and_end_lines_and_scores(cli, tmp_path):
    frame = planted(calls(), "first call", ONSET).calls.filter(pl.col("time") < ONSET + 3 * HOUR)
    frame.write_csv(tmp_path / "calls.csv")
    lines = [*map(json.loads, cli("watch", tmp_path / "calls.csv", "--scores").out.splitlines())]
    new, end = (line for line in lines if line["type"] != "score")
    assert (new["type"], new["start"], end["type"], end["id"]) == ("new", ONSET, "end", new["id"])
    later = [line for line in lines if line["type"] == "score" and line["time"] > START + DAY]
    assert max(later, key=lambda line: line["anomaly"])["time"] == ONSET


def test_a_meeting_that_ends_is_no_quiet_node():
    random = np.random.default_rng(5)
    rows = [
        (START + 20 * tick, 2 * pair, 2 * pair + 1)
        for tick in range(1500)
        for pair in range(10)
        if random.random() < 0.8 and (pair or tick < 1300)
    ]
    frame = pl.DataFrame(rows, ["time", "source", "target"], orient="row")
    for directed in (True, False):
        history = nc.History.from_frame(frame, kind="contacts", directed=directed)
        raised = nc.Watch(directed=directed).feed(frame, whole=True).alerts
        for alerts in (raised, nc.find_atypical(history)):
            assert any("quiet_node" in alert.reasons for alert in alerts) == directed


def test_a_sharp_flood_inside_a_long_silence_of_one_node_keeps_its_own_stretch():
    frame = planted(calls(), "quiet service", ONSET).calls
    frame = with_calls(frame, [ONSET + 4 * HOUR] * 2000, "visitor", "s2")
    flood, quiet, *_ = nc.find_atypical(contacts(frame))
    assert flood.start <= ONSET + 4 * HOUR == flood.end < flood.start + HOUR
    assert quiet.reasons[0] == "quiet_node"
    assert quiet.end < flood.start
