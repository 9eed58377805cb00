"""The kernels' own random numbers, against SciPy's distributions."""

import numba
import numpy as np
from scipy import stats

from nechain.engine.channel import drawing
from nechain.engine.random import exponential


@numba.njit
def fill(state, draws):
    for place in range(len(draws)):
        draws[place] = exponential(state)


def test_exponential_draws_are_right_in_the_body_and_in_the_tail():
    draws = np.empty(4_000_000)
    fill(drawing(1).state, draws)
    edges = np.concatenate([stats.expon.ppf(np.arange(1000) / 1000), [7.5, 8, 9, 10, 11, np.inf]])
    expected = len(draws) * -np.diff(stats.expon.sf(edges))
    counts = np.histogram(draws, edges)[0]
    assert stats.chisquare(counts, expected).pvalue > 1e-5
    assert (abs(counts - expected) < 6 * np.sqrt(expected)).all()
