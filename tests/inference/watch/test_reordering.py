from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nechain as nc
from nechain.inference.watch.reordering import ReorderBuffer
from tests.inference.anomalies import streams


def reordered(times, cuts=(), lateness=None):
    """The rows as they come out, and the numbers of the late ones. Each cut is a restart."""
    frame = pl.DataFrame({"time": times}).with_row_index("row")
    buffer, out, late = ReorderBuffer(lateness, 16, keeps_late=True), [], []
    for first, stop in pairwise([0, *sorted(cuts), len(frame), None]):
        runs, moved = buffer.add(frame[first:stop], closing=stop is None)
        out += [row for run in runs for row in run.rows()]
        late += moved["row"].to_list() if len(moved) else []
        parts, buffer = buffer.parts(), ReorderBuffer(lateness, 16, keeps_late=True)
        buffer.restore(parts)
    return out, sorted(late)


@st.composite
def messy_times(draw):
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    times = 10**9 + np.cumsum(random.lognormal(2, draw(st.floats(0, 3)), 400).astype(np.int64))
    times -= (random.random(400) < draw(st.floats(0, 1))) * random.integers(0, 900, 400)
    for _ in range(draw(st.integers(0, 3))):
        first, length = random.integers(400), random.choice([1, 2, 5, 50])
        times[first : first + length] += random.choice([-(10**9), 10**6, 10**12])
    return times


@given(messy_times(), st.lists(st.integers(0, 400), max_size=5))
def test_each_row_comes_out_once_however_the_rows_are_cut(times, cuts):
    out, late = reordered(times)
    assert sorted(row for row, _ in out) == list(range(len(times)))
    assert {row for row, time in out if time != times[row]} <= set(late)
    assert reordered(times, cuts) == (out, late)


@given(st.integers(0, 10**6), st.floats(0, 6))
def test_rows_in_order_keep_their_times_whatever_their_gaps(seed, spread):
    gaps = np.random.default_rng(seed).lognormal(0, spread, 2000) * (
        np.arange(2000) // 700 * 999 + 1
    )
    times = np.cumsum(gaps.astype(np.int64))
    assert reordered(times) == (list(enumerate(times)), [])


@given(st.integers(0, 10**6), st.sampled_from([3, 100, 5000]))
def test_rows_within_the_given_lateness_are_sorted(seed, lateness):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.integers(0, 9, 1500))
    times = times[np.argsort(times + random.uniform(0, lateness, len(times)))]
    assert reordered(times, lateness=lateness) == (sorted(enumerate(times), key=lambda r: r[1]), [])


@pytest.mark.parametrize("seed", range(3))
def test_a_learnt_lateness_keeps_nearly_all_connections_on_time(seed):
    random = np.random.default_rng(seed)
    starts = np.cumsum(random.exponential(1, 50_000))
    times = starts[np.argsort(starts + random.lognormal(1, 1.5, len(starts)))]
    assert len(reordered(times)[1]) < 0.002 * len(times)


@pytest.mark.parametrize("place", [0, 100, 500])
@pytest.mark.parametrize("count", [1, 2, 20, 100])
def test_wild_times_do_not_blind_the_watch(place, count, tmp_path):
    frame = streams.messages(1, 1500)
    wild = frame[:count].with_columns(pl.col("time") + 10**9)
    watch = nc.Watch()
    before = watch.feed(pl.concat([frame[:place], wild]))
    watch.save(tmp_path / "state")
    watch = nc.Watch.load(tmp_path / "state")
    scores = [before.scores, watch.feed(frame[place:]).scores, watch.finish().scores]
    scores = pl.concat(part for part in scores if len(part))
    assert scores["events"].sum() == len(frame) + count
    assert scores["time"][-500:].equals(frame["time"].unique()[-500:])
    assert count == 100 or scores["time"].max() == frame["time"].max()


def test_a_late_row_joins_the_next_step_when_its_own_is_closed():
    watch, frame = nc.Watch(), streams.messages(1, 400).unique("time", maintain_order=True)
    watch.feed(frame[:-1], whole=True)
    assert watch.feed(frame[:1], whole=True).late["time"].to_list() == [frame["time"][0]]
    assert watch.feed(frame[-1:], whole=True).scores["time", "events"].rows() == [(frame[-1, 0], 2)]


def test_a_late_snapshot_is_given_back_and_changes_nothing():
    frame, watch = streams.snapshots(1, 30), nc.Watch(kind="snapshots", directed=False)
    watch.feed(frame.filter(pl.col("time") < 29), whole=True)
    assert len(watch.feed(frame.filter(time=3), whole=True).late) == len(frame.filter(time=3))
    expected = nc.Watch(kind="snapshots", directed=False).feed(frame, whole=True).scores[-1:]
    assert watch.feed(frame.filter(time=29), whole=True).scores.equals(expected)


@pytest.mark.parametrize("fraction", [0, 0.123456])
@pytest.mark.parametrize("count", [2, 40])
def test_a_stream_that_ends_in_the_far_future(fraction, count):
    frame = streams.messages(1, 400).with_columns(pl.col("time") + fraction)
    watch = nc.Watch()
    watch.feed(frame)
    watch.feed(frame[:count].with_columns(time=1e300))
    # A few such rows are wild. Many are believed, though the model's grid cannot hold their time.
    scores = watch.finish().scores
    assert scores["time"][-1] == (frame["time"][-1] if count == 2 else 1e300)
    assert scores["events"].sum() == (4 if count == 2 else 40)
