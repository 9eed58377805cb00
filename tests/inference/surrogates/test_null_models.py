"""Each null model keeps what its definition says, and changes the rest."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import nechain as nc
from benchmarks import planted_events as planted

METHODS = ["shuffled_times", "shuffled_timelines", "shuffled_gaps", "rewired"]


def timelines(history):
    found = defaultdict(list)
    for time, source, target in history.to_frame().select("time", "source", "target").rows():
        found[(source, target) if history.directed else frozenset((source, target))].append(time)
    return found


@pytest.fixture(params=[False, True], ids=["undirected", "directed"])
def history(request):
    rng = np.random.default_rng(1)
    times, ends = rng.integers(300, size=1200), rng.integers(25, size=(2, 1200)) ** 2 // 20
    frame = (
        planted.contacts(times, *ends)
        .to_frame()
        .filter(request.param | (pl.col("source") < pl.col("target")))
    )
    frame = frame.unique(maintain_order=True)
    return nc.History.from_frame(frame, kind="contacts", directed=request.param)


def test_shuffled_times_keep_the_times_and_the_weights_of_pairs(history):
    made = nc.surrogate(history, method="shuffled_times", seed=1)
    old, new = timelines(history), timelines(made)
    assert made.to_frame()["time"].equals(history.to_frame()["time"])
    assert {pair: len({*times}) for pair, times in new.items()} == {
        pair: len(times) for pair, times in old.items()
    }
    assert sum(old[pair] == new[pair] for pair in old) < 5


def test_shuffled_timelines_keep_the_graph_and_the_timelines(history):
    old = timelines(history)
    new = timelines(nc.surrogate(history, method="shuffled_timelines", seed=1))
    assert old.keys() == new.keys()
    assert sorted(old.values()) == sorted(new.values())
    assert sum(old[pair] == new[pair] for pair in old) < 8


def test_shuffled_gaps_keep_each_pairs_first_time_and_gaps(history):
    old, new = timelines(history), timelines(nc.surrogate(history, method="shuffled_gaps", seed=1))
    for pair, times in old.items():
        assert new[pair][0] == times[0]
        assert sorted(np.diff(new[pair])) == sorted(np.diff(times))
    assert all(old[pair] != new[pair] for pair in old if len(old[pair]) > 9)


def test_rewiring_keeps_the_degrees_and_the_timelines(history):
    old, new = timelines(history), timelines(nc.surrogate(history, method="rewired", seed=1))

    def degrees(pairs):
        return Counter(
            end for pair in pairs for end in (enumerate(pair) if history.directed else pair)
        )

    assert degrees(old) == degrees(new)
    assert sorted(old.values()) == sorted(new.values())
    assert len(old.keys() - new.keys()) > 0.1 * len(old)


def test_rewiring_keeps_a_bipartite_graph_bipartite():
    rng = np.random.default_rng(1)
    ends = rng.integers(20, size=(2, 150)) + np.array([[0], [100]])
    history = planted.contacts(np.arange(150), *ends, directed=False)
    frame = nc.surrogate(history, method="rewired", seed=1).to_frame()
    assert frame["source"].max() < 100 <= frame["target"].min()


@pytest.mark.parametrize("method", METHODS)
def test_ties_keep_their_durations_weights_and_types(method):
    rng = np.random.default_rng(2)
    starts = 10 * rng.permutation(300)
    ends = starts + rng.integers(1, 9, 300)
    spells = pl.DataFrame(
        {"source": rng.integers(12, size=300), "target": rng.integers(12, 20, size=300)}
    ).with_columns(start=starts, end=ends, weight=(ends - starts) / 2, edge_type=pl.lit("call"))
    history = nc.from_spells(spells, directed=True)
    made = nc.surrogate(history, method=method, seed=1)
    assert (made.kind, made.data_names) == ("spells", ["weight", "edge_type"])
    rows = made.to_frame().drop_nulls("target").sort("source", "target", "time").rows(named=True)
    ties = [(a, b) for a, b in pairwise(rows) if a["event"] == "add_edge"]
    assert len(ties) == 300
    durations = [end["time"] - start["time"] for start, end in ties]
    doubled_weights = [2 * start["weight"] for start, _ in ties]
    assert sorted(durations) == sorted(doubled_weights) == sorted(ends - starts)
    # Shuffled times leave a weight with its pair, and move the spell.
    assert (durations == doubled_weights) == (method != "shuffled_times")


@pytest.mark.parametrize("method", METHODS)
def test_snapshots_stay_at_their_times(method):
    frame = planted.switching(1, steps=30).to_frame().with_columns(pl.col("time") ** 2)
    history = nc.History.from_frame(frame, kind="snapshots", directed=False)
    assert np.array_equal(nc.surrogate(history, method=method, seed=1).times, history.times)


def test_a_shuffle_takes_no_option_of_the_model(history):
    with pytest.raises(nc.InputError, match="only shuffles"):
        nc.surrogate(history, method="rewired", nodes=100)
    with pytest.raises(nc.InputError, match="choose from model, shuffled_times"):
        nc.surrogate(history, method="shuffle")
