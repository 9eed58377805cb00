"""A small chain written out over all its labelled graphs: equation 3.5, term by term.

Every move that a small graph can make, with its probability under the chain's own laws.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import log10
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nechain.models.chain.definition import Definition
from nechain.models.chain.scoring import candidate_bits
from nechain.models.chain.transitions import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    SAME,
    TRANSITION_NAMES,
    Transitions,
)
from nechain.support import progress
from nechain.support.arrays import Bytes, Floats, Ints
from nechain.support.errors import ModelError, TooLargeError
from nechain.theory.enumeration import state_space as spaces
from nechain.theory.enumeration.graph_codes import Graphs, Shape
from nechain.theory.enumeration.state_space import Matrix, StateSpace, row_numbers
from nechain.theory.numerics import entropy_terms, sum_by
from nechain.theory.stationary.ergodicity import known_sizes

# By kind of move.
SIZE_CHANGES = np.array([0, 1, -1, 0, 0])
# Some moves of every graph: their kind, first and second, and by graph and move the next code.
type _Block = tuple[Any, Any, Any, Ints]


class Outcomes(NamedTuple):
    """By graph and move: same; each removal; each set of links; each edge's coming or going."""

    kinds: Bytes
    chances: Floats
    codes: Ints  # of the graph that follows


def check_listable(chain: Definition) -> None:
    """Refuse a chain whose states are not just simple graphs."""
    if not chain.is_markov:
        raise ModelError(
            "exact theory needs laws without memory, but this chain looks at ages or brings nodes "
            'back; its entropy rate can be had with method="simulation"'
        )
    if not has_simple_graphs(chain):
        raise ModelError(
            "exact theory lists graphs without loops or parallel edges; this chain's entropy rate "
            'can be had with method="simulation"'
        )


def has_simple_graphs(chain: Definition) -> bool:
    """Whether the chain never makes a loop or a parallel edge."""
    return not chain.multigraph and chain.new_edge.loops == 0


def outcomes(chain: Definition, shape: Shape, codes: Ints) -> Outcomes:
    """Build each graph in the engine, cost every move from it, and clear it away again."""
    size, nodes = shape.size, np.arange(shape.size)
    starts = np.array([Shape(node, shape.directed).bits for node in range(size + 1)])
    own_links = (codes[:, None] >> starts[:-1]) & ((1 << np.diff(starts)) - 1)
    trials: list[_Block] = [
        (SAME, 0, 0, codes[:, None]),
        (REMOVE_NODE, nodes, 0, shape.after_removal(codes)),
    ]
    if size != chain.n_max:
        joined = shape.after_addition(codes)
        trials.append((ADD_NODE, size, np.arange(joined.shape[1]), joined))
    if chain.has_edge_steps:
        kinds = np.where(shape.flags(codes), REMOVE_EDGE, ADD_EDGE)
        trials.append((kinds, *shape.ends(), shape.after_toggle(codes)))
    blocks: list[_Block] = [
        (ADD_NODE, nodes, own_links, own_links),
        *trials,
        (REMOVE_NODE, nodes, 0, own_links),
    ]
    kind, first, second, after = (
        np.hstack([np.broadcast_to(block[field], block[-1].shape) for block in blocks])
        for field in range(4)
    )
    made = np.ones(kind.shape, np.bool_)
    made[:, size:-size] = False
    moves = _as_moves(kind.ravel(), first.ravel(), second.ravel(), shape)
    bits = candidate_bits(chain, moves, made.ravel()).reshape(kind.shape)
    tried = np.s_[:, size:-size]
    return Outcomes(kind[tried].astype(np.uint8), np.exp2(-bits[tried]), after[tried])


def _as_moves(kind: Ints, first: Ints, second: Ints, shape: Shape) -> Transitions:
    """`second` holds a new node's links as a mask, which is spelt out: sent, then received."""
    width, arrivals = shape.bits_per_pair, kind == ADD_NODE
    masks, others = second[arrivals], np.arange(shape.size, dtype=np.int32)
    bits = np.concatenate([width * others + side for side in range(width)])
    is_linked = (masks[:, None].astype(np.int32) >> bits & 1).astype(np.bool_)
    links = np.broadcast_to(np.r_[others, ~others][: len(bits)], is_linked.shape)[is_linked]
    second = np.where(arrivals, np.bitwise_count(second), second)
    return Transitions(
        kind.astype(np.uint8), first.astype(np.int32), second.astype(np.int32), links
    )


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
        keys = row_numbers(self.moves) * len(TRANSITION_NAMES) + self.kinds
        totals = sum_by(keys, self.moves.data, self.moves.shape[0] * len(TRANSITION_NAMES))
        return totals.reshape(-1, len(TRANSITION_NAMES))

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
        details = sum_by(self.kinds.astype(np.int64), terms, len(TRANSITION_NAMES)) - by_kind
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
