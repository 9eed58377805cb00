"""A context model of a property's values. Its cross-entropy is an upper bound on their rate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.support.arrays import Floats, Ints

_ORDER, _BINS = 3, 24
_SMOOTHINGS = (*(2.0 ** np.arange(-1, 14)), 1e12)


def held_out_bits(runs: NDArray[Any]) -> Floats:
    """Train on the first half of the runs (rows); return the mean bits of each in the last quarter.

    The model counts changes, or values if they are not whole numbers, in ever longer contexts. Each
    context is smoothed towards the shorter one by a Dirichlet prior: p = (count + w p_shorter) /
    (total + w). The third quarter of the runs chooses w.
    """
    now, *past = (runs[:, _ORDER - lag : runs.shape[1] - lag] for lag in range(_ORDER + 1))
    if np.all(runs % 1 == 0):
        outcomes = now - past[0]
        probabilities = _integer_code(outcomes)
    else:
        outcomes, probabilities = now, np.full(now.shape, 2.0**-64)
    edges = np.quantile(runs[: len(runs) // 2], np.linspace(0, 1, _BINS + 1)[1:-1])
    outcomes, contexts = _numbered(outcomes), np.zeros(now.shape, np.int64)
    tuning = slice(len(runs) // 2, 3 * len(runs) // 4)
    for feature in (contexts, np.searchsorted(edges, past[0]), *past):
        contexts = _combined(contexts, _numbered(feature))
        seen, tried = _training_counts(_combined(contexts, outcomes)), _training_counts(contexts)
        best = _best_smoothing(seen[tuning], tried[tuning], probabilities[tuning])
        probabilities = (seen + best * probabilities) / (tried + best)
    bits: Floats = -np.log2(probabilities[tuning.stop :]).mean(axis=1)
    return bits


def _best_smoothing(seen: Ints, tried: Ints, prior: Floats) -> float:
    fits = [np.log((seen + weight * prior) / (tried + weight)).sum() for weight in _SMOOTHINGS]
    return float(_SMOOTHINGS[np.argmax(fits)])


def _integer_code(changes: NDArray[Any]) -> Floats:
    """A distribution over all integers: 1/2 for zero, and 1 / (4 k (k + 1)) for each of ±k."""
    size = np.abs(changes).astype(np.float64)
    return np.where(size == 0, 0.5, 0.25 / np.maximum(size * (size + 1), 1))


def _numbered(values: NDArray[Any]) -> Ints:
    return np.unique(values, return_inverse=True)[1].reshape(values.shape)


def _combined(first: Ints, second: Ints) -> Ints:
    return _numbered(first * (second.max() + 1) + second)


def _training_counts(keys: Ints) -> Ints:
    return np.bincount(keys[: len(keys) // 2].ravel(), minlength=keys.max() + 1)[keys]
