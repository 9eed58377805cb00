"""Sums by group, and logarithms of probabilities with the convention that 0 log 0 = 0."""

import numpy as np
from numpy.typing import ArrayLike

from nechain.support.arrays import Floats, Ints


def cost(probability: ArrayLike) -> Floats:
    """-log2 p, or 0 for an outcome that never happens and so is never paid for."""
    chance = np.asarray(probability, np.float64)
    bits: Floats = -np.log2(np.where(chance > 0, chance, 1.0))
    return bits


def entropy_terms(probability: ArrayLike) -> Floats:
    """-p log2 p."""
    return np.asarray(probability, np.float64) * cost(probability)


def sum_by(groups: Ints, values: Floats, length: int = 0) -> Floats:
    """The sum of the values in each group, for at least `length` groups."""
    return np.asarray(np.bincount(groups, values, length), np.float64)
