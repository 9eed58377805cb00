"""A small chain written out over all its labelled graphs: equation 3.5, term by term."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import log10

import numpy as np
from scipy import sparse

from nechain.models.chain.definition import Definition
from nechain.models.chain.moves import ADD_EDGE, ADD_NODE, MOVE_NAMES, REMOVE_EDGE, REMOVE_NODE
from nechain.support import progress
from nechain.support.arrays import Bytes, Floats
from nechain.support.errors import ModelError, TooLargeError
from nechain.theory.long_run.ergodicity import known_sizes
from nechain.theory.numerics import entropy_terms, sum_by
from nechain.theory.small import space as spaces
from nechain.theory.small.codes import Graphs, Shape
from nechain.theory.small.outcomes import SIZE_CHANGES, check_listable, has_simple_graphs, outcomes
from nechain.theory.small.space import Matrix, StateSpace, row_numbers

# The most labelled graphs that are listed. Undirected, these are n_max = 7, 6 and 5.
MOST_GRAPHS, MOST_GRAPHS_FOR_HEAVY_WORK, _MOST_FOR_PYTHON_LAWS = 2_200_000, 40_000, 2_000
_GRAPHS_PER_CALL = 1 << 14
_ADVICE = 'an entropy rate can be had with method="simulation"'


@dataclass(frozen=True)
class Listing:
    """Row g of `moves` has an entry for each event, even where two lead to the same graph."""

    chain: Definition
    graphs: Graphs
    moves: Matrix
    kinds: Bytes  # by entry

    @cached_property
    def step_chances(self) -> Floats:
        """By graph and kind of move."""
        keys = row_numbers(self.moves) * len(MOVE_NAMES) + self.kinds
        totals = sum_by(keys, self.moves.data, self.moves.shape[0] * len(MOVE_NAMES))
        return totals.reshape(-1, len(MOVE_NAMES))

    @cached_property
    def space(self) -> StateSpace:
        """The chain of relabelled graphs, with its stationary law."""
        transitions, sizes = self.moves.copy(), known_sizes(self.chain)
        transitions.sum_duplicates()
        reached = spaces.reached(transitions)
        if sizes is None or len(reached) == 1:
            _check_ergodic(transitions, self.graphs)
            law = spaces.law_by_elimination(transitions[reached][:, reached])
            law = sum_by(np.flatnonzero(reached), law, len(reached))
        else:
            law = spaces.law_given_sizes(transitions, self.graphs.sizes, sizes.distribution())
        return StateSpace(self.graphs, transitions, law * reached)

    def rate_parts(self, *, relabelled: bool) -> dict[str, float]:
        """The entropy of the kind of step, and of each kind's details."""
        law, transitions = self.space.stationary, self.space.transitions
        by_kind = law @ entropy_terms(self.step_chances)
        terms = law[row_numbers(self.moves)] * entropy_terms(self.moves.data)
        details = sum_by(self.kinds.astype(np.int64), terms, len(MOVE_NAMES)) - by_kind
        parts = {"step": by_kind.sum(), "links": details[ADD_NODE], "removal": details[REMOVE_NODE]}
        if self.chain.has_edge_steps:
            parts["edges"] = details[ADD_EDGE] + details[REMOVE_EDGE]
        if relabelled:
            merged = law[row_numbers(transitions)] @ entropy_terms(transitions.data)
            parts["relabelling"] = merged - terms.sum()
        return parts


def can_list(chain: Definition) -> bool:
    """Whether `listing` would work, and within seconds."""
    most = MOST_GRAPHS_FOR_HEAVY_WORK
    if not (chain.is_markov and has_simple_graphs(chain)):
        return False
    if chain.n_max is not None:
        return known_sizes(chain) is not None and chain.n_max <= _largest_size(chain, most)
    try:
        listing(chain, most)
    except TooLargeError:
        return False
    return True


def listing(chain: Definition, most: int = MOST_GRAPHS) -> Listing:
    """List an ergodic chain of at most so many graphs, or refuse at once."""
    check_listable(chain)
    known_sizes(chain)
    largest = _largest_size(chain, most)
    # Only by listing can one learn how large a function of the graph lets it grow.
    if not chain.calls_python and (chain.n_max is None or chain.n_max > largest):
        raise too_many_graphs(chain, largest)
    return _listed(chain, chain.n_max or largest, largest)


def too_many_graphs(chain: Definition, largest: int, advice: str = _ADVICE) -> TooLargeError:
    """The error for a chain that an exact method cannot hold."""
    size = f"this chain grows past {largest} nodes"
    if chain.n_max is not None:
        size = f"n_max = {chain.n_max:,} has {_count_in_words(chain)} labelled graphs"
    return TooLargeError(f"{size}, and this exact method stops at n_max = {largest}; {advice}")


def _count_in_words(chain: Definition) -> str:
    n_max = chain.n_max or 0
    bits = Shape(n_max, chain.directed).bits
    if bits > 40:
        return f"about 10^{bits * log10(2):,.0f}"
    return f"{Shape(n_max + 1, chain.directed).first_number:,}"


def _largest_size(chain: Definition, most: int) -> int:
    if chain.has_edge_steps:
        most = min(most, MOST_GRAPHS_FOR_HEAVY_WORK)
    if chain.calls_python:
        most = _MOST_FOR_PYTHON_LAWS
    return max(n for n in range(1, 12) if Shape(n + 1, chain.directed).first_number <= most)


@lru_cache(maxsize=1)
def _listed(chain: Definition, n_max: int, largest: int) -> Listing:
    if n_max > largest:
        raise too_many_graphs(chain, largest)
    levels, pieces = [], []
    with progress.task("Listing graphs", Shape(n_max + 1, chain.directed).first_number) as advance:
        for size in range(1, n_max + 1):
            shape = Shape(size, chain.directed)
            levels.append(np.arange(1 << shape.bits))
            for codes in np.array_split(levels[-1], 1 + len(levels[-1]) // _GRAPHS_PER_CALL):
                pieces.append(_entries(chain, shape, codes))
                advance(len(codes))
            if chain.n_max is None and ADD_NODE not in pieces[-1][0]:
                break
    kinds, chances, targets, counts = (np.concatenate(part) for part in zip(*pieces, strict=True))
    if targets.max() >= len(counts):
        raise too_many_graphs(chain, largest)
    starts = np.r_[0, np.cumsum(counts)].astype(np.int32)
    moves = sparse.csr_array((chances, targets, starts), shape=(len(counts), len(counts)))
    return Listing(chain, Graphs.by_size(levels, directed=chain.directed), moves, kinds)


def _entries(chain: Definition, shape: Shape, codes: np.ndarray) -> tuple[np.ndarray, ...]:
    kinds, chances, after = outcomes(chain, shape, codes)
    if shape.size == 1 and chances[kinds == REMOVE_NODE].any():
        raise ModelError("exact theory needs a chain whose last node cannot leave")
    if np.abs(chances.sum(axis=1) - 1).max() > 1e-9:
        raise ModelError('a law of this chain is not scored exactly; use method="simulation"')
    sizes = shape.size + SIZE_CHANGES
    firsts = np.array([Shape(size, shape.directed).first_number for size in sizes.tolist()])
    possible = chances > 0
    targets = (firsts[kinds] + after)[possible].astype(np.int32)
    return kinds[possible], chances[possible], targets, possible.sum(axis=1)


def _check_ergodic(transitions: Matrix, graphs: Graphs) -> None:
    reached = spaces.reached(transitions)
    for stranded in np.flatnonzero(reached & ~spaces.reached(transitions.T.tocsr()))[:1]:
        raise ModelError(
            f"the chain is not ergodic: a graph of {graphs.sizes[stranded]} nodes can never "
            "shrink back to one node"
        )
    if not transitions.diagonal()[reached].any():
        raise ModelError("the chain may not be ergodic: no graph can stay the same")
