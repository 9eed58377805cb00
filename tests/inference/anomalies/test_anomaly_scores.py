import math
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import nechain as nc
from nechain.inference.anomalies import rates
from nechain.inference.anomalies.rates import RateTracker, keyed
from tests.inference.anomalies import streams
from tests.inference.anomalies.streams import START, contacts, messages, with_rows

KEYS = ["time", "source", "target"]
ROWS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 5), st.integers(0, 5)), min_size=1)


def scores(rows, directed=True):
    frame = pl.DataFrame(rows, KEYS, orient="row")
    history = nc.History.from_frame(frame, kind="contacts", directed=directed)
    return nc.score_anomalies(history).sort(KEYS)


def area_under_curve(values, is_planted):
    ranks, planted = values.rank().to_numpy(), int(is_planted.sum())
    wins = ranks[is_planted.to_numpy()].sum() - planted * (planted + 1) / 2
    return wins / planted / (len(values) - planted)


@settings(max_examples=40)
@given(ROWS, st.booleans(), st.randoms(), st.integers(0, 30))
def test_a_score_depends_on_no_later_step_and_on_no_order_unit_or_name(rows, directed, random, now):
    whole = scores(rows, directed)
    assert whole.select(KEYS).rows() == sorted(set(rows))
    assert whole["anomaly"].is_finite().all()
    assert scores(random.sample(rows, len(rows)), directed).equals(whole)
    rescaled = [(START + 7000 * time, source + 10, target + 10) for time, source, target in rows]
    np.testing.assert_allclose(scores(rescaled, directed)["anomaly"], whole["anomaly"], rtol=1e-6)
    if earlier := [row for row in rows if row[0] <= now]:
        assert scores(earlier, directed).equals(whole.filter(pl.col("time") <= now))


def test_the_first_scores_by_hand():
    first, second = scores([(0, "a", "b"), *[(5, "a", "b")] * 3])["anomaly"]
    # Half of all pairs are taken to be new, and a new node to have a share of 1/8.
    assert first == pytest.approx(7)
    shares = np.mean([1 / 2, *(1 / (1 + math.exp(1 / scale)) for scale in (6, 72, 864))])
    bits = -math.log2(0.75 * shares / 3 + (0.8 * shares + 1 / 16) ** 2 * 2 / 3)
    bits += (7 - bits) * math.exp(-1 / 6)
    excess = 3 * sum(math.log2(3 + math.exp(-1 / scale)) for scale in (0.5, 6, 72))
    assert second == pytest.approx(bits + 0.75 * excess)


@pytest.mark.parametrize("kind", ["strangers", "flood", "scan"])
def test_both_the_rare_and_the_frequent_rank_high(kind):
    random, usual = np.random.default_rng(1), messages(1, 6000)
    source, target, times = "3", "4", START + 300_000 + np.arange(100) / 2
    if kind == "strangers":
        source = random.integers(0, 60, 100)
        target = (source + random.integers(20, 60, 100)) % 60
        times = START + random.integers(200_000, 350_000, 100) + 0.25
    elif kind == "scan":
        target = np.arange(100)
    frame = usual.cast({"time": float}).with_columns(is_planted=False)
    frame = with_rows(frame, time=times, source=source, target=target, is_planted=True)
    scored = frame.join(nc.score_anomalies(contacts(frame.select(KEYS))), KEYS)
    scored = scored.filter(pl.col("time") > START + 150_000)
    assert area_under_curve(scored["anomaly"], scored["is_planted"]) > 0.9


def test_changes_are_scored_and_a_mass_removal_ranks_first():
    frame, gone = streams.with_mass_removal(seed=1)
    history = streams.events(frame)
    scored = nc.score_anomalies(history)
    rows = history.to_frame().filter(pl.col("event") != "tick").select(KEYS)
    assert scored.select(KEYS).equals(rows.unique(maintain_order=True))
    leading = scored.filter(pl.col("target").is_null(), pl.col("time") > 100).top_k(
        20, by="anomaly"
    )
    assert len(leading.filter(pl.col("source").is_in(gone), time=600)) >= 15


def test_memory_is_bounded_among_endless_new_labels_and_cuts_change_nothing(monkeypatch):
    monkeypatch.setattr(rates, "MOST_ENTITIES", 500)
    frame = messages(2, 4000).with_columns(
        source=pl.when(pl.int_range(4000) % 2 == 0)
        .then(pl.lit("hub"))
        .otherwise(pl.int_range(4000)),
        target=pl.when(pl.int_range(4000) % 4 == 0)
        .then(pl.lit("old"))
        .otherwise(-pl.int_range(4000)),
    )
    history, saved, parts = contacts(frame), None, []
    table = keyed(history.table, history.labels).table
    for first in range(0, len(history.times), 300):
        tracker, stop = RateTracker(directed=True), min(first + 300, len(history.times))
        if saved is not None:
            tracker.restore(saved)
        parts.append(tracker.feed(history.times[first:stop], table.between(first, stop)).anomaly)
        saved = tracker.state()
        assert len(saved["entities"]) < 520
    whole = RateTracker(directed=True).feed(history.times, table)
    assert np.array_equal(np.concatenate(parts), whole.anomaly)
    # What is in steady use is not forgotten.
    assert whole.pairs["is_new_pair"][whole.pair_of_row][frame["target"] == "old"].sum() == 1


def test_the_command_has_the_column(cli, tmp_path):
    frame = messages(3, 400).unique("time", maintain_order=True)
    frame.write_csv(tmp_path / "in.csv")
    expected = nc.score_anomalies(contacts(frame))["anomaly"]
    for unit in ("event", "step"):
        printed = pl.read_csv(cli("score", tmp_path / "in.csv", "--by", unit).out.encode())
        np.testing.assert_allclose(printed["anomaly"], expected)


def test_plain_python_gives_the_same_scores(tmp_path):
    frame = messages(4, 900)
    frame.write_parquet(tmp_path / "in.parquet")
    code = (
        "import sys, nechain as nc, polars as pl\n"
        "rows = pl.read_parquet(sys.argv[1])\n"
        "history = nc.History.from_frame(rows, kind='contacts', directed=True)\n"
        "nc.score_anomalies(history).write_parquet(sys.argv[2])"
    )
    command = [sys.executable, "-c", code, tmp_path / "in.parquet", tmp_path / "out.parquet"]
    subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)
    plain = pl.read_parquet(tmp_path / "out.parquet")
    assert_frame_equal(plain, nc.score_anomalies(contacts(frame)), rel_tol=1e-4)


def test_labelled_attacks_rank_above_other_traffic(data):
    rows = pl.read_parquet(data / "darpa.parquet")
    scored = rows.join(nc.score_anomalies(contacts(rows.select(KEYS))), KEYS)
    for kept, least in (
        (scored, 0.985),
        (scored.filter(pl.col("attack").ne_missing("neptune")), 0.936),
    ):
        assert area_under_curve(kept["anomaly"], kept["attack"].is_not_null()) > least
