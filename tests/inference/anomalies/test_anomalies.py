import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nechain as nc
from nechain.inference.anomalies.null_distribution import HIGH, NullDistribution
from nechain.inference.anomalies.rates import gaps_between
from nechain.inference.anomalies.signals import Signal, Statistic
from tests.inference.anomalies import streams
from tests.inference.anomalies.streams import (
    CHAIN,
    START,
    contacts,
    events,
    messages,
    snapshots,
    with_rows,
)

COUNTS = Signal(Statistic.ADDITIONS, Statistic.STEPS, ("many_additions",))


def test_a_mass_removal_is_named_with_its_nodes():
    frame, gone = streams.with_mass_removal(seed=1)
    first = nc.find_atypical(events(frame))[0]
    assert first.start <= 600 <= first.end
    assert (first.reasons[0], first.direction) == ("many_removals", "high")
    assert first.kinds["remove_node"] >= 40
    assert len(set(first.nodes) & set(gone)) >= 7


def test_a_collapse_among_few_snapshots():
    history = nc.from_snapshots(streams.collapsed(snapshots(1, 30), 20), directed=False)
    found = nc.find_atypical(history)
    assert [(stretch.start, stretch.end) for stretch in found] == [(20, 20)]
    assert found.to_frame()["p_value"][0] == found[0]["p_value"] < 0.01


def test_a_burst_of_strangers():
    random, begins = np.random.default_rng(1), START + 100_000
    source, target = random.integers(0, 60, (2, 200))
    times = begins + random.integers(0, 400, 200)
    frame = with_rows(messages(2), time=times, source=source, target=target)
    first = nc.find_atypical(contacts(frame))[0]
    assert abs(first.start - begins) < 400
    assert abs(first.end - begins - 400) < 400
    assert first.excess_bits > 0


def test_a_bot_is_too_predictable():
    times = START + 100_000 + 10 * np.arange(200)
    frame = with_rows(messages(3), time=times, source="bot", target="7")
    first = nc.find_atypical(contacts(frame))[0]
    assert times[0] - 600 <= first.start < first.end <= times[-1] + 600
    assert "predictable" in first.reasons
    assert "bot" in first.nodes[:2]


@pytest.mark.parametrize("length", [6, 100])
def test_a_stuck_feed_however_long(length):
    frame = snapshots(4)
    repeats = [frame.filter(time=30).with_columns(time=31 + copy) for copy in range(length)]
    later = frame.with_columns(pl.col("time") + length * (pl.col("time") > 30))
    first = nc.find_atypical(nc.from_snapshots(pl.concat([later, *repeats]), directed=False))[0]
    assert (first.start, first.direction, first.reasons[0]) == (31, "low", "stuck")
    assert first.end - 30 in (length, length + 1)


def test_a_silence_begins_at_the_last_event_before_it():
    frame = messages(5)
    before = frame["time"][1500]
    frame = frame.with_columns(pl.col("time") + 10**6 * (pl.col("time") > before))
    first = nc.find_atypical(contacts(frame))[0]
    assert first.start <= before < before + 10**6 < first.end
    assert "silence" in first.reasons


def test_a_hole_that_the_user_made_is_no_anomaly():
    history = nc.from_snapshots(snapshots(6, 150), directed=False).exclude("50..110")
    assert not [
        stretch for stretch in nc.find_atypical(history) if stretch.start <= 111 <= stretch.end
    ]


def test_plain_histories_are_seldom_flagged():
    growth = nc.Chain(nc.Schedule.constant(), nc.laws.BarabasiAlbert(2))
    histories = [
        history
        for seed in range(8)
        for history in (
            CHAIN.simulate(600, seed=seed),
            growth.simulate(600, seed=seed),
            contacts(messages(seed, 1000)),
            nc.from_snapshots(snapshots(seed, 40), directed=False),
        )
    ]
    # At a rate of 0.01, more than 3 of 32 has a chance of 0.0003.
    assert sum(bool(nc.find_atypical(history)) for history in histories) <= 3


@pytest.mark.parametrize("spread", [0.0, 0.3, 0.8])
def test_a_norm_holds_beyond_the_windows_that_it_saw(spread):
    random = np.random.default_rng(7)
    counts = random.poisson(20 * random.lognormal(0, spread, (200, 2000))).astype(float)
    beyond = 0
    for row in counts:
        null = NullDistribution.of(COUNTS, row[:1000], np.ones(1000), cluster_size=1.0, overlap=1)
        distances = null.residual.deviations(row[1000:], np.ones(1000)) - null.centre
        beyond += np.count_nonzero(distances > null.distance(1e-3, HIGH))
    # 200 are expected. A norm is meant to err on the side of caution.
    assert 200 / 6 < beyond < 200 * 2


@given(st.lists(st.integers(0, 500), min_size=8, max_size=200), st.floats(1e-12, 0.1))
def test_distance_and_evidence_are_inverses(counts, probability):
    null = NullDistribution.of(
        COUNTS, np.array(counts, float), np.ones(len(counts)), cluster_size=1.0, overlap=1
    )
    if (distance := null.distance(probability, HIGH)) < 1e100:
        assert null.significance(distance, HIGH) == pytest.approx(-math.log(probability), rel=1e-6)


@pytest.mark.parametrize("steps", [0, 1, 9])
def test_short_histories(steps):
    assert nc.find_atypical(CHAIN.simulate(steps, seed=1)).to_frame().is_empty()


def test_a_gap_of_centuries_in_nanoseconds_does_not_overflow():
    times = np.append(
        np.datetime64("1678-01-01", "ns"),
        np.datetime64("2020", "ns") + np.arange(40).astype("timedelta64[ns]"),
    )
    score = nc.surprise(contacts(pl.DataFrame({"time": times, "source": "a", "target": "b"})))
    assert score.atypical().false_alarm_rate == 0.01
    gaps = 1e9 * gaps_between(times, None)
    days = (np.datetime64("2020-01-01") - np.datetime64("1678-01-01")).astype(int)
    assert gaps[1] == pytest.approx(days * 86_400e9)
    assert gaps[2:] == pytest.approx(1)
