import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm

import nechain as nc
from tests.theory.brute_force import KNOWN, BruteForce, random_chain

A = nc.ErdosRenyiChain(*KNOWN["A"])
TIMED = nc.ErdosRenyiChain(*KNOWN["A"], rate=[1, 2, 4])


def test_known_values():
    at = [0.6098118478, 0.3055955619, 0.0845925903]
    assert TIMED.size_distribution_at(1.5) == pytest.approx(at, abs=6e-11)
    stationary = [0.4660194175, 0.3883495146, 0.1456310680]
    assert TIMED.size_distribution() == pytest.approx(stationary, abs=6e-11)
    assert TIMED.size_distribution_at(1e30) == pytest.approx(stationary, abs=6e-11)
    assert TIMED.size_distribution(per="step") == pytest.approx(A.size_distribution())


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.floats(0, 30))
def test_laws_agree_with_the_generator_over_all_graphs(seed, time):
    rates = np.random.default_rng(seed).uniform(0.1, 5, 4)
    chain, brute = (
        nc.ErdosRenyiChain(*random_chain(seed, 4), rate=rates),
        BruteForce(*random_chain(seed, 4)),
    )
    generator = rates[brute.sizes - 1, None] * (brute.matrix - np.eye(len(brute.law)))
    expected = np.bincount(brute.sizes, expm(generator * time)[0])[1:]
    assert chain.size_distribution_at(time) == pytest.approx(expected, abs=1e-10)
    forever = expm(generator * 1e5)[0]
    assert np.sort(chain.graph_distribution().probabilities) == pytest.approx(
        np.sort(forever), abs=1e-8
    )


def test_the_law_at_a_time_over_many_sizes():
    add, remove, q = random_chain(1, 500)
    generator = 3 * (np.diag(add[:-1], 1) + np.diag(remove[1:], -1) - np.diag(add + remove))
    law = nc.ErdosRenyiChain(add, remove, q, rate=3).size_distribution_at(40, start=250)
    assert law == pytest.approx(expm(generator * 40)[249], abs=1e-12)


def test_a_long_run_shows_the_rates_and_the_bits_per_unit_of_time():
    history = TIMED.simulate(200_000, seed=1)
    for changes_only in (False, True):
        fitted = TIMED.fit_rates(history, changes_only=changes_only)
        assert ((fitted["rate"] - np.array([1, 2, 4])).abs() < 4.5 * fitted["error"]).all()
        assert (fitted["upper"] - fitted["lower"]).to_numpy() == pytest.approx(
            3.92 * fitted["error"], rel=0.01
        )
    score, spans = TIMED.score(history), np.diff(history.times).reshape(50, -1).sum(axis=1)
    for resolution, bits in ((None, score.bits), (1e-4, score.bits + score.when - np.log2(1e-4))):
        batches = bits.reshape(50, -1).sum(axis=1) / spans
        rate = TIMED.entropy_rate(per="time", resolution=resolution)
        assert abs(batches.mean() - rate.value) < 5 * batches.std() / np.sqrt(50)
        assert sum(rate.parts.values()) == pytest.approx(rate.value)


def test_holding_times_shift_the_size_distribution():
    result = A.with_holding_times([1, 2, 4], tick=0.5)
    same = result.chain.schedule.same
    assert 0.5 / (1 - same) == pytest.approx([1, 2, 4])
    expected = A.size_distribution() * (1 - A.schedule.same) / (1 - same)
    assert result.chain.size_distribution() == pytest.approx(expected / expected.sum())
    assert result.shift == pytest.approx(abs(result.after - A.size_distribution()).sum() / 2)
    assert result.chain.q == A.q


@pytest.mark.parametrize("n_max", [3, 20, 400])
def test_compensation_keeps_the_distribution_and_meets_times_that_allow_it(n_max):
    law = np.random.default_rng(n_max).uniform(1, 2, n_max)
    chain = nc.ErdosRenyiChain(nc.design_schedule(law))
    traffic = np.random.default_rng(0).uniform(0.1, 0.3, n_max - 1)
    possible = law / (np.r_[traffic, 0] + np.r_[0, traffic])
    result = chain.with_holding_times(possible, compensate=True)
    assert result.holding_times == pytest.approx(possible, rel=0.01)
    for wanted in (possible, 10):
        kept = chain.with_holding_times(wanted, compensate=True).chain
        assert kept.size_distribution() == pytest.approx(law / law.sum())


@pytest.mark.parametrize("times", [[1, 2, 4], [2, 2], np.nan])
def test_impossible_holding_times(times):
    with pytest.raises(nc.ModelError, match="holding time"):
        A.with_holding_times(times)
