"""A finite Markov chain whose states are small graphs, and its sparse algebra."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
lazy from scipy.sparse import csgraph, linalg

from nechain.support.arrays import Flags, Floats, Ints
from nechain.support.errors import ModelError
from nechain.theory.enumeration.graph_codes import Graphs
from nechain.theory.numerics import information_content, sum_by

# SciPy's types cannot follow the products of sparse and dense arrays.
type Matrix = Any


@dataclass(frozen=True)
class StateSpace:
    """The states, the probability of going from each to each, and the stationary law."""

    graphs: Graphs
    transitions: Matrix
    stationary: Floats


def matrix_of(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Matrix:
    """A sparse matrix in which entries at the same place are summed."""
    matrix = sparse.coo_array((values, (rows, columns)), shape=shape).tocsr()
    matrix.eliminate_zeros()
    return matrix


def row_numbers(matrix: Matrix) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def stationary_given_sizes(transitions: Matrix, sizes: Ints, size_law: Floats) -> Floats:
    """The stationary law of a chain with one closed class, whose sizes have the law given.

    The unknowns are probabilities given the size. They are all of one scale, however rare a size
    is, and their known sums take the slow movement between sizes out of the problem.
    """
    weights = size_law[sizes - 1]
    jumps, leaving = _jumps(transitions)
    backward = sparse.diags_array(1 / weights / leaving) @ jumps.T @ sparse.diags_array(weights)
    level = 1.0 / np.bincount(sizes)[sizes]

    def balance(shares: Floats) -> Floats:
        totals: Floats = level * sum_by(sizes, shares)[sizes]
        return np.asarray(shares - backward @ shares + totals)

    shares = np.maximum(_solve(balance, level), 0.0)
    law: Floats = weights * shares / sum_by(sizes, shares)[sizes]
    return law


def stationary_by_elimination(transitions: Matrix) -> Floats:
    """The stationary law of a chain of a few thousand states with one closed class."""
    equations = transitions.T.toarray() - np.eye(transitions.shape[0])
    equations[0] = 1.0
    law: Floats = np.maximum(np.linalg.solve(equations, np.eye(len(equations))[0]), 0.0)
    return law


def reached(transitions: Matrix) -> Flags:
    """Which states the chain can reach from the first."""
    found = np.zeros(transitions.shape[0], np.bool_)
    found[csgraph.breadth_first_order(transitions, 0, return_predecessors=False)] = True
    return found


def asymptotic_variance(space: StateSpace, outcomes: Matrix) -> float:
    """The limit of Var(bits of n steps) / n, where each stored entry of `outcomes` is one outcome.

    With u the solution of Poisson's equation, bits + u(next) - u(state) - rate is a martingale
    difference, and the limit is its mean square.
    """
    law, rows = space.stationary, row_numbers(outcomes)
    bits = information_content(outcomes.data)
    entropies = sum_by(rows, outcomes.data * bits, len(law))
    excess = entropies - law @ entropies
    jumps, leaving = _jumps(space.transitions)
    potential = _solve(lambda u: u - jumps @ u / leaving + law @ u, excess / leaving)
    surprises = bits + potential[outcomes.indices] - potential[rows] - law @ entropies
    return float(law[rows] @ (outcomes.data * surprises**2))


def _jumps(transitions: Matrix) -> tuple[Matrix, Floats]:
    """The off-diagonal transitions and their row sums; 1 - P(same) would lose precision.

    A state that is never left gets the sum 1, which keeps its equation regular.
    """
    jumps = transitions - sparse.diags_array(transitions.diagonal())
    leaving = jumps.sum(axis=1)
    return jumps, np.where(leaving > 0, leaving, 1.0)


def _solve(apply: Callable[[Floats], Floats], wanted: Floats) -> Floats:
    operator = linalg.LinearOperator((len(wanted), len(wanted)), apply, dtype=np.float64)
    solution, _ = linalg.lgmres(operator, wanted, rtol=1e-13, maxiter=100)
    if np.linalg.norm(apply(solution) - wanted) > 1e-9 * np.linalg.norm(wanted):
        raise ModelError("the chain mixes too slowly for its equations to be solved accurately")
    return np.asarray(solution, np.float64)
