import numpy as np
import polars as pl
import pytest

from nechain.inference.watch import replays
from nechain.inference.watch.replays import ReplayFilter


def stream(seed, labels, count=3000):
    """Rows out of order, which often repeat if there are few labels."""
    random = np.random.default_rng(seed)
    times = np.arange(count) // 7 - random.integers(0, 3, count)
    return pl.DataFrame({"time": times, "source": random.integers(0, labels, count)})


def counted(inputs, size=97):
    """What gets through, with a restart after every batch."""
    replay, out, last_over = ReplayFilter(), [], pl.DataFrame()
    for rows in inputs:
        replay.expect()
        for batch in [*rows.iter_slices(size), pl.DataFrame()]:
            if len(new := replay.new_rows(batch, last_over, is_last=batch.is_empty())):
                out.append(new)
                last_over = pl.concat(out).select(pl.col("time").max() - 4)
            parts, replay = replay.parts(), ReplayFilter()
            replay.restore(parts)
            replay._forget_at = 0
    return pl.concat(out)


@pytest.mark.parametrize("remembered", [300, 10**5])
@pytest.mark.parametrize("labels", [3, 10**6])
@pytest.mark.parametrize("first", [0, 5, 1000, 1990, 2000])
def test_an_input_may_begin_anywhere_in_the_one_before(monkeypatch, remembered, labels, first):
    monkeypatch.setattr(replays, "_REMEMBERED_ROWS", remembered)
    rows = stream(first, labels)
    assert counted([rows[:2000], rows[first:]]).equals(rows)
    assert counted([rows[:2000], rows[:700], rows[first:2500], rows]).equals(rows)


def test_new_rows_that_equal_the_last_ones_count():
    flood = pl.DataFrame({"time": [1, 2] + [3] * 200 + [4], "source": 7})
    assert counted([flood[:100], flood[100:]]).equals(flood)
    assert counted([flood[:100], flood]).equals(flood)


def test_a_replay_in_another_order():
    rows = stream(1, 10**6)
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1).sort("time", maintain_order=True)
    assert counted([rows[:2000], shuffled]).sort(pl.all()).equals(rows.sort(pl.all()))


def test_a_very_late_row_at_the_start_of_an_input_counts(monkeypatch):
    monkeypatch.setattr(replays, "_REMEMBERED_ROWS", 300)
    rows = stream(1, 10**6)
    rest = pl.concat([pl.DataFrame({"time": [0], "source": [-1]}), rows[2000:]])
    assert counted([rows[:2000], rest]).equals(pl.concat([rows[:2000], rest]))
