"""Sums by group, and logarithms of probabilities with the convention that 0 log 0 = 0."""

import numpy as np
from numpy.typing import ArrayLike

from nechain.support.arrays import Floats, Ints


def information_content(probability: ArrayLike) -> Floats:
    """-log2 p, or 0 where p is 0, since such an outcome adds nothing to an expectation."""
    p = np.asarray(probability, np.float64)
    bits: Floats = -np.log2(np.where(p > 0, p, 1.0))
    return bits


def entropy_terms(probability: ArrayLike) -> Floats:
    """-p log2 p."""
    return np.asarray(probability, np.float64) * information_content(probability)


def sum_by(groups: Ints, values: Floats, length: int = 0) -> Floats:
    """The sum of the values in each group, for at least `length` groups."""
    return np.asarray(np.bincount(groups, values, length), np.float64)
