import json
import zipfile
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import nechain as nc
from nechain.inference.anomalies import monitor
from nechain.inference.watch import state_file
from tests.inference.anomalies import streams


def case(kind):
    """Rows with something planted, and their history."""
    if kind == "events":
        frame, _ = streams.with_mass_removal(seed=3)
        return frame, streams.events(frame)
    if kind == "snapshots":
        frame = streams.collapsed(streams.snapshots(3), 40)
        return frame, nc.from_snapshots(frame, directed=False)
    frame = streams.with_rows(
        streams.messages(3, 900), time=streams.START + 40_000, source="spy", target=range(60)
    )
    return frame, streams.contacts(frame)


def watched(kind, frame, cuts=(), state=None):
    watch, updates = nc.Watch(kind=kind, directed=kind == "contacts"), []
    for first, stop in pairwise([0, *cuts, len(frame)]):
        updates.append(watch.feed(frame[first:stop]))
        if state is not None:
            watch.save(state)
            watch = nc.Watch.load(state)
    updates.append(watch.finish())
    scores = pl.concat(update.scores for update in updates if len(update.scores))
    return watch, scores, [alert for update in updates for alert in update.alerts]


@pytest.mark.parametrize(
    ("kind", "planted"), [("contacts", streams.START + 40_000), ("events", 600), ("snapshots", 40)]
)
def test_scores_are_those_of_a_batch_run_across_restarts(kind, planted, tmp_path):
    frame, history = case(kind)
    cuts = [1, 7, *range(len(frame) // 5, len(frame), len(frame) // 5)]
    watch, scores, alerts = watched(kind, frame, cuts, tmp_path / "state")
    assert_frame_equal(scores, nc.surprise(history, watch.model).steps(), check_exact=True)
    assert alerts[0].end == planted
    assert alerts == watched(kind, frame)[2]


@settings(max_examples=4)
@given(st.lists(st.integers(0, 3000), max_size=6))
def test_cuts_change_nothing_even_as_old_steps_are_forgotten(cuts):
    frame = case("events")[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(monitor, "_REMEMBERED_STEPS", 128)
        patch.setattr(monitor, "_BLOCK", 16)
        patch.setattr(monitor, "_REMEMBERED_ROWS", 100)
        _, scores, alerts = watched("events", frame, sorted(cuts))
        _, whole_scores, whole_alerts = watched("events", frame)
    assert scores.equals(whole_scores)
    assert alerts == whole_alerts != []


def test_an_open_step_alerts_once():
    frame = case("events")[0]
    watch = nc.Watch(kind="events", directed=False)
    assert not watch.feed(frame.filter(pl.col("time") <= 600)).alerts
    assert [alert.end for alert in watch.peek()] == [600]
    assert not watch.peek()
    assert not watch.feed(frame.filter(pl.col("time") == 601), whole=True).alerts


def test_a_stuck_feed_alerts_while_it_lasts_and_only_once():
    frame = streams.snapshots(4, 40)
    watch = nc.Watch(kind="snapshots", directed=False)
    watch.feed(frame, whole=True)
    repeats = pl.concat(frame.filter(time=39).with_columns(time=time) for time in range(40, 90))
    (alert,) = watch.feed(repeats, whole=True).alerts
    assert alert.start == 40 < alert.end < 50


def test_a_finer_time_does_not_stop_the_watch():
    frame = streams.messages(1, 400).with_columns(pl.col("time") * 10)
    watch = nc.Watch()
    watch.feed(frame)
    later = frame[-1:].with_columns(pl.col("time") + 0.5)
    assert watch.feed(later, whole=True).scores["time"][-1] == later["time"][0]
    assert watch.notes == ("rounded 1 time finer than the first ones",)


def test_refused_rows_change_nothing():
    watch, frame = nc.Watch(), streams.messages(1, 20)
    with pytest.raises(nc.InputError, match='kind="events"'):
        watch.feed(frame.with_columns(event=pl.lit("remove_edge")))
    with pytest.raises(nc.InputError, match="source"):
        watch.feed(frame.with_columns(source=None))
    assert watch.finish().scores.is_empty()


def test_damaged_and_newer_states_are_refused(tmp_path):
    path, watch = tmp_path / "state", nc.Watch()
    watch.feed(streams.messages(1, 300))
    watch.save(path)
    saved = path.read_bytes()
    middle = len(saved) // 2
    for damaged in (b"", saved[:-30], saved[:middle] + bytes(99) + saved[middle + 99 :]):
        path.write_bytes(damaged)
        with pytest.raises(nc.InputError, match="damaged"):
            nc.Watch.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        header = {"format": "nechain watch state", "version": state_file.VERSION + 1}
        archive.writestr("header.json", json.dumps(header))
    with pytest.raises(nc.NewerVersionError):
        nc.Watch.load(path)


def fed(watch, frame, size, state=None):
    """The scores, and the watch at the end."""
    scores = []
    for rows in frame.iter_slices(size):
        scores.append(watch.feed(rows).scores)
        if state is not None:
            watch.save(state)
            watch = nc.Watch.load(state)
    return pl.concat(part for part in [*scores, watch.finish().scores] if len(part)), watch


@pytest.mark.parametrize("kind", ["events", "snapshots"])
@pytest.mark.parametrize(
    "shaping",
    [
        nc.Shaping(rename=(r"\d$", "x")),
        nc.Shaping(nodes=range(40), every=2),
        nc.Shaping(start=5, end=55, exclude=["20..30"]),
    ],
    ids=["rename", "nodes", "range"],
)
def test_a_shaped_stream_has_the_steps_of_the_shaped_history(kind, shaping, tmp_path):
    frame, history = case(kind)
    watch = nc.Watch(kind=kind, directed=False, shaping=shaping)
    scores, watch = fed(watch, frame, len(frame) // 4, tmp_path / "state")
    expected = nc.surprise(shaping.apply(history), watch.model).steps()
    assert_frame_equal(scores["time", "events"], expected["time", "events"])
    assert scores["bits"].sum() == pytest.approx(expected["bits"].sum(), rel=0.02)


@pytest.mark.parametrize("kind", ["contacts", "events"])
def test_a_full_model_forgets_alike_however_the_rows_are_cut(kind, tmp_path):
    steps = pl.int_range(3000, eager=True)
    frame = pl.DataFrame({"time": steps, "source": steps % 5, "target": steps + 5})
    if kind == "events":
        leaving = frame.select("time", source=pl.col("target") - 9, event=pl.lit("remove_node"))
        both = [frame.with_columns(event=pl.lit("add_edge")), leaving[9:]]
        frame = pl.concat(both, how="diagonal").sort("time", maintain_order=True)
    scores, watch = fed(nc.Watch(kind=kind, capacity=1000), frame, len(frame))
    assert watch.status["model_size"] < 1300
    assert "forgot" in watch.notes[0]
    assert scores["events"].equals(fed(nc.Watch(kind=kind), frame, len(frame))[0]["events"])
    assert fed(nc.Watch(kind=kind, capacity=1000), frame, 777, tmp_path / "state")[0].equals(scores)


def test_an_outage_alerts_while_it_lasts_and_ends_when_rows_return():
    frame, watch, hours = streams.messages(1, 3000), nc.Watch(), 3 * 3600
    watch.feed(frame[:2900])
    assert not watch.peek(quiet_seconds=60)
    (alert,) = watch.peek(quiet_seconds=hours)
    assert (alert.start, alert.reasons[0]) == (frame["time"][2899], "silence")
    assert not watch.peek(quiet_seconds=hours + 60)
    update = watch.feed(frame[2900:].with_columns(pl.col("time") + hours), whole=True)
    assert alert.id not in [each.id for each in update.alerts]
    assert alert.id in [each.id for each in update.ended]
