"""Birch's bounds on the entropy rate H of a function Y of a Markov chain X.

    H(Y_n | Y_n-1, ..., Y_1, X_1) <= H <= H(Y_n | Y_n-1, ..., Y_1)

Both hold if the length of a context depends on its symbols, so only the contexts in which the
bounds differ most are extended.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from nechain.support.arrays import Flags, Floats, Ints
from nechain.support.errors import TooLargeError
from nechain.theory.enumeration.state_space import Matrix, matrix_of, row_numbers
from nechain.theory.estimate import Estimate
from nechain.theory.numerics import entropy_terms, sum_by
from nechain.theory.properties.exact_hmm import ExactHMM

_CLOSE_ENOUGH = 1e-9
_ROUNDING = 1e-13
_DEEPEST = 2000
# In products of two probabilities, which bound both time and memory.
_WORK_PER_LEVEL, _WORK_IN_ALL, _WORK_AT_FIXED_DEPTH = 3e6, 3e7, 3e7


class _Level(NamedTuple):
    """Row r of `probabilities` is P(a context and a next symbol | each oldest state)."""

    probabilities: Matrix
    contexts: Ints  # by row


def birch_bounds(hidden: ExactHMM, *, symbols: int | None = None) -> Estimate:
    """Proven bounds, from sequences of so many `symbols`, or as tight as a second or so allows."""
    backward = hidden.transitions.T.tocsr()
    level = _Level(hidden.next_symbol.T.tocsr(), np.zeros(len(hidden.alphabet), np.int64))
    settled, spent = np.zeros(2), 0.0
    for length in range(2, _DEEPEST):
        level = _split_by_oldest_symbol(level, hidden)
        entropies = _entropies(level, hidden.stationary)
        lower, upper = settled + entropies.sum(axis=1)
        gaps = entropies[1] - entropies[0]
        products = np.diff(backward.indptr)[level.probabilities.indices]
        work = sum_by(level.contexts[row_numbers(level.probabilities)], products, len(gaps))
        if symbols is None:
            going = _most_rewarding(gaps, work)
            spent += work[going].sum()
            is_stuck = gaps[going].sum() < 0.1 * (upper - lower) or spent > _WORK_IN_ALL
            if upper - lower < _CLOSE_ENOUGH or is_stuck:
                break
        elif length >= symbols:
            break
        else:
            going = np.ones(len(gaps), bool)
            _check_affordable(work.sum(), symbols, length)
        settled += entropies[:, ~going].sum(axis=1)
        rows = np.flatnonzero(going[level.contexts])
        level = _Level(level.probabilities[rows] @ backward, level.contexts[rows])
    lower, upper = max(float(lower) - _ROUNDING, 0.0), float(upper) + _ROUNDING
    return Estimate((lower + upper) / 2, lower, upper, "birch")


def _split_by_oldest_symbol(level: _Level, hidden: ExactHMM) -> _Level:
    """Add the oldest state's symbol to each context. States are sorted by it, so rows split."""
    probabilities = level.probabilities
    probabilities.sort_indices()
    rows, oldest = row_numbers(probabilities), hidden.symbols[probabilities.indices]
    firsts = np.flatnonzero(np.r_[True, (rows[1:] != rows[:-1]) | (oldest[1:] != oldest[:-1])])
    longer = level.contexts[rows[firsts]] * len(hidden.alphabet) + oldest[firsts]
    parted = sparse.csr_array(
        (probabilities.data, probabilities.indices, np.r_[firsts, probabilities.nnz]),
        shape=(len(firsts), probabilities.shape[1]),
    )
    return _Level(parted, np.unique(longer, return_inverse=True)[1])


def _entropies(level: _Level, stationary: Floats) -> Floats:
    """Each context's share of the lower bound (row 0) and of the upper bound (row 1)."""
    probabilities, contexts = level
    rows = np.arange(len(contexts))
    gather = matrix_of(np.ones(len(rows)), contexts, rows, (int(contexts.max()) + 1, len(rows)))
    alone = gather @ probabilities
    lower = gather @ _entropy_by_row(probabilities, stationary) - _entropy_by_row(alone, stationary)
    upper = gather @ entropy_terms(probabilities @ stationary) - entropy_terms(alone @ stationary)
    return np.array([lower, upper])


def _entropy_by_row(probabilities: Matrix, stationary: Floats) -> Floats:
    terms = entropy_terms(probabilities.data) * stationary[probabilities.indices]
    return sum_by(row_numbers(probabilities), terms, probabilities.shape[0])


def _most_rewarding(gaps: Floats, work: Floats) -> Flags:
    order = np.argsort(-gaps / work)
    chosen = np.zeros(len(gaps), bool)
    chosen[order] = np.cumsum(work[order]) <= _WORK_PER_LEVEL
    return chosen & (gaps > 1e-3 * _CLOSE_ENOUGH / len(gaps))


def _check_affordable(work: float, wanted: int, reached: int) -> None:
    if work > _WORK_AT_FIXED_DEPTH:
        raise TooLargeError(
            f"Birch's bounds from {wanted} symbols are too large (the step past {reached} takes "
            f'{work:,.0f} products); leave the number out, or use method="filter"'
        )
