"""Enumeration of a small chain: the transition matrix over all its labelled graphs.

The probabilities come from the chain's own scoring kernel. The entropy rate is then equation 3.5, H
= -sum_g pi(g) sum_h P(g, h) log2 P(g, h).
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import log10
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from nechain.models.chain.definition import ChainDefinition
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
from nechain.theory.enumeration import state_space
from nechain.theory.enumeration.graph_codes import GraphCoding, Graphs
from nechain.theory.enumeration.state_space import Matrix, StateSpace, row_numbers
from nechain.theory.numerics import entropy_terms, sum_by
from nechain.theory.stationary.ergodicity import known_sizes

# By kind of transition.
SIZE_CHANGES = np.array([0, 1, -1, 0, 0])
# Some transitions of every graph: their kind, first and second, and the codes that follow.
type _Block = tuple[Any, Any, Any, Ints]
# The most labelled graphs that are listed. Undirected, these are n_max = 7, 6 and 5.
_MOST_GRAPHS, MOST_GRAPHS_FOR_HEAVY_WORK, _MOST_FOR_PYTHON_LAWS = 2_200_000, 40_000, 2_000
_GRAPHS_PER_CALL = 1 << 14
_ADVICE = 'an entropy rate can be had with method="simulation"'


class Outcomes(NamedTuple):
    """By graph and transition. The order is: same, removals, additions by link set, edge steps."""

    kinds: Bytes
    probabilities: Floats
    codes: Ints  # of the graph that follows


def check_enumerable(chain: ChainDefinition) -> None:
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


def has_simple_graphs(chain: ChainDefinition) -> bool:
    """Whether the chain never makes a loop or a parallel edge."""
    return not chain.multigraph and chain.new_edge.loops == 0


def outcomes(chain: ChainDefinition, coding: GraphCoding, codes: Ints) -> Outcomes:
    """Every transition from each graph: the kernel builds the graph, scores them, and clears it."""
    size, nodes = coding.size, np.arange(coding.size)
    starts = np.array([GraphCoding(node, coding.directed).bits for node in range(size + 1)])
    own_links = (codes[:, None] >> starts[:-1]) & ((1 << np.diff(starts)) - 1)
    trials: list[_Block] = [
        (SAME, 0, 0, codes[:, None]),
        (REMOVE_NODE, nodes, 0, coding.after_removal(codes)),
    ]
    if size != chain.n_max:
        joined = coding.after_addition(codes)
        trials.append((ADD_NODE, size, np.arange(joined.shape[1]), joined))
    if chain.has_edge_steps:
        kinds = np.where(coding.flags(codes), REMOVE_EDGE, ADD_EDGE)
        trials.append((kinds, *coding.ends(), coding.after_toggle(codes)))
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
    candidates = _as_transitions(kind.ravel(), first.ravel(), second.ravel(), coding)
    bits = candidate_bits(chain, candidates, made.ravel()).reshape(kind.shape)
    tried = np.s_[:, size:-size]
    return Outcomes(kind[tried].astype(np.uint8), np.exp2(-bits[tried]), after[tried])


def _as_transitions(kind: Ints, first: Ints, second: Ints, coding: GraphCoding) -> Transitions:
    """Expand each new node's links from a bit mask in `second`: outgoing, then incoming."""
    width, arrivals = coding.bits_per_pair, kind == ADD_NODE
    masks, others = second[arrivals], np.arange(coding.size, dtype=np.int32)
    bits = np.concatenate([width * others + side for side in range(width)])
    is_linked = (masks[:, None].astype(np.int32) >> bits & 1).astype(np.bool_)
    links = np.broadcast_to(np.r_[others, ~others][: len(bits)], is_linked.shape)[is_linked]
    second = np.where(arrivals, np.bitwise_count(second), second)
    return Transitions(
        kind.astype(np.uint8), first.astype(np.int32), second.astype(np.int32), links
    )


@dataclass(frozen=True)
class Enumeration:
    """Row g of `events` has an entry for each event, even where two lead to the same graph."""

    chain: ChainDefinition
    graphs: Graphs
    events: Matrix
    kinds: Bytes  # by entry

    @cached_property
    def step_probabilities(self) -> Floats:
        """By graph and kind of transition."""
        keys = row_numbers(self.events) * len(TRANSITION_NAMES) + self.kinds
        totals = sum_by(keys, self.events.data, self.events.shape[0] * len(TRANSITION_NAMES))
        return totals.reshape(-1, len(TRANSITION_NAMES))

    @cached_property
    def space(self) -> StateSpace:
        """The chain of relabelled graphs, with its stationary law."""
        transitions, sizes = self.events.copy(), known_sizes(self.chain)
        transitions.sum_duplicates()
        reached = state_space.reached(transitions)
        if sizes is None or len(reached) == 1:
            _check_ergodic(transitions, self.graphs)
            law = state_space.stationary_by_elimination(transitions[reached][:, reached])
            law = sum_by(np.flatnonzero(reached), law, len(reached))
        else:
            law = state_space.stationary_given_sizes(
                transitions, self.graphs.sizes, sizes.distribution()
            )
        return StateSpace(self.graphs, transitions, law * reached)

    def rate_parts(self, *, relabelled: bool) -> dict[str, float]:
        """The entropy of the kind of step, and of each kind's details."""
        law, transitions = self.space.stationary, self.space.transitions
        by_kind = law @ entropy_terms(self.step_probabilities)
        terms = law[row_numbers(self.events)] * entropy_terms(self.events.data)
        details = sum_by(self.kinds.astype(np.int64), terms, len(TRANSITION_NAMES)) - by_kind
        parts = {"step": by_kind.sum(), "links": details[ADD_NODE], "removal": details[REMOVE_NODE]}
        if self.chain.has_edge_steps:
            parts["edges"] = details[ADD_EDGE] + details[REMOVE_EDGE]
        if relabelled:
            merged = law[row_numbers(transitions)] @ entropy_terms(transitions.data)
            parts["relabelling"] = merged - terms.sum()
        return parts


def can_enumerate(chain: ChainDefinition) -> bool:
    """Whether `enumerate_chain` would work, and within seconds."""
    most = MOST_GRAPHS_FOR_HEAVY_WORK
    if not (chain.is_markov and has_simple_graphs(chain)):
        return False
    if chain.n_max is not None:
        return known_sizes(chain) is not None and chain.n_max <= _largest_size(chain, most)
    try:
        enumerate_chain(chain, most)
    except TooLargeError:
        return False
    return True


def enumerate_chain(chain: ChainDefinition, most: int = _MOST_GRAPHS) -> Enumeration:
    """Enumerate an ergodic chain of at most so many graphs, or refuse at once."""
    check_enumerable(chain)
    known_sizes(chain)
    largest = _largest_size(chain, most)
    # Only by listing can one learn how large a function of the graph lets it grow.
    if not chain.calls_python and (chain.n_max is None or chain.n_max > largest):
        raise too_many_graphs(chain, largest)
    return _enumerated(chain, chain.n_max or largest, largest)


def too_many_graphs(chain: ChainDefinition, largest: int, advice: str = _ADVICE) -> TooLargeError:
    """The error for a chain that an exact method cannot hold."""
    size = f"this chain grows past {largest} nodes"
    if chain.n_max is not None:
        size = f"n_max = {chain.n_max:,} has {_count_in_words(chain)} labelled graphs"
    return TooLargeError(f"{size}, and this exact method stops at n_max = {largest}; {advice}")


def _count_in_words(chain: ChainDefinition) -> str:
    n_max = chain.n_max or 0
    bits = GraphCoding(n_max, chain.directed).bits
    if bits > 40:
        return f"about 10^{bits * log10(2):,.0f}"
    return f"{GraphCoding(n_max + 1, chain.directed).first_number:,}"


def _largest_size(chain: ChainDefinition, most: int) -> int:
    if chain.has_edge_steps:
        most = min(most, MOST_GRAPHS_FOR_HEAVY_WORK)
    if chain.calls_python:
        most = _MOST_FOR_PYTHON_LAWS
    return max(n for n in range(1, 12) if GraphCoding(n + 1, chain.directed).first_number <= most)


@lru_cache(maxsize=1)
def _enumerated(chain: ChainDefinition, n_max: int, largest: int) -> Enumeration:
    if n_max > largest:
        raise too_many_graphs(chain, largest)
    levels, pieces = [], []
    with progress.task(
        "Listing graphs", GraphCoding(n_max + 1, chain.directed).first_number
    ) as advance:
        for size in range(1, n_max + 1):
            coding = GraphCoding(size, chain.directed)
            levels.append(np.arange(1 << coding.bits))
            for codes in np.array_split(levels[-1], 1 + len(levels[-1]) // _GRAPHS_PER_CALL):
                pieces.append(_entries(chain, coding, codes))
                advance(len(codes))
            if chain.n_max is None and ADD_NODE not in pieces[-1][0]:
                break
    kinds, probabilities, targets, counts = (
        np.concatenate(part) for part in zip(*pieces, strict=True)
    )
    if targets.max() >= len(counts):
        raise too_many_graphs(chain, largest)
    starts = np.r_[0, np.cumsum(counts)].astype(np.int32)
    events = sparse.csr_array((probabilities, targets, starts), shape=(len(counts), len(counts)))
    return Enumeration(chain, Graphs.by_size(levels, directed=chain.directed), events, kinds)


def _entries(
    chain: ChainDefinition, coding: GraphCoding, codes: np.ndarray
) -> tuple[np.ndarray, ...]:
    kinds, probabilities, after = outcomes(chain, coding, codes)
    if coding.size == 1 and probabilities[kinds == REMOVE_NODE].any():
        raise ModelError("exact theory needs a chain whose last node cannot leave")
    if np.abs(probabilities.sum(axis=1) - 1).max() > 1e-9:
        raise ModelError('a law of this chain is not scored exactly; use method="simulation"')
    sizes = coding.size + SIZE_CHANGES
    firsts = np.array([GraphCoding(size, coding.directed).first_number for size in sizes.tolist()])
    possible = probabilities > 0
    targets = (firsts[kinds] + after)[possible].astype(np.int32)
    return kinds[possible], probabilities[possible], targets, possible.sum(axis=1)


def _check_ergodic(transitions: Matrix, graphs: Graphs) -> None:
    reached = state_space.reached(transitions)
    for stranded in np.flatnonzero(reached & ~state_space.reached(transitions.T.tocsr()))[:1]:
        raise ModelError(
            f"the chain is not ergodic: a graph of {graphs.sizes[stranded]} nodes can never "
            "shrink back to one node"
        )
    if not transitions.diagonal()[reached].any():
        raise ModelError("the chain may not be ergodic: no graph can stay the same")
