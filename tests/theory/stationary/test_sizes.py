from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nechain.support.errors import ModelError
from nechain.theory.stationary.sizes import SizeChain, design_sizes
from tests.theory.brute_force import random_chain

seeds = st.integers(0, 2**32)


def dense(sizes):
    return np.diag(sizes.stay) + np.diag(sizes.add[:-1], 1) + np.diag(sizes.remove[1:], -1)


@given(seeds, st.integers(2, 12))
def test_law_and_relaxation_time_agree_with_eigenvectors(seed, n_max):
    sizes = SizeChain(*random_chain(seed, n_max)[:2])
    values, vectors = np.linalg.eig(dense(sizes).T)
    leading = vectors[:, np.argmax(values)]
    assert sizes.distribution() == pytest.approx(leading / leading.sum(), abs=1e-9)
    assert sizes.relaxation_time() == pytest.approx(1 / (1 - np.sort(abs(values))[-2]), rel=1e-6)


@given(seeds, st.integers(2, 12))
def test_potential_solves_poissons_equation(seed, n_max):
    sizes = SizeChain(*random_chain(seed, n_max)[:2])
    reward = np.random.default_rng(seed).normal(size=n_max)
    potential = np.r_[0, np.cumsum(sizes.potential_steps(reward))]
    excess = reward - sizes.distribution() @ reward
    assert potential - dense(sizes) @ potential == pytest.approx(excess, abs=1e-6)


def test_a_million_sizes_neither_overflow_nor_lose_digits():
    below = np.arange(1_000_000) < 500_000
    add, remove = np.where(below, 0.45, 0.35), np.where(below, 0.35, 0.45)
    add[-1] = remove[0] = 0
    sizes = SizeChain(add, remove)
    ratio = Fraction(35, 45)
    assert sizes.distribution()[500_000] == pytest.approx(float((1 - ratio) / 2), rel=1e-12)
    assert sizes.log_distribution()[0] == pytest.approx(499_999 * np.log(7 / 9) - np.log(9))


def test_relaxation_time_keeps_its_digits_between_two_distant_modes():
    depth = 60
    law = 10.0 ** -np.r_[np.arange(depth), np.arange(depth)[::-1]]
    sizes = design_sizes(law)
    # Each well is left at the rate 2 / (the resistance of the path between them).
    resistance = (1 / (sizes.distribution() * sizes.add)[:-1]).sum()
    assert sizes.relaxation_time() == pytest.approx(resistance / 4, rel=1e-9)


@given(st.lists(st.floats(1e-12, 1e3), min_size=1, max_size=30))
def test_a_designed_schedule_has_the_wanted_law(weights):
    assert design_sizes(weights).distribution() == pytest.approx(np.array(weights) / sum(weights))


@pytest.mark.parametrize("weights", [[], [0.5, 0, 0.5], [1, np.nan], [[1, 2]], [1, -1]])
def test_an_impossible_law_is_refused(weights):
    with pytest.raises(ModelError, match="positive numbers"):
        design_sizes(weights)
