"""The Erdős-Rényi chain lumped by isomorphism class.

At n_max = 8 it has 13,598 states, where the labelled graphs number 270 million.
"""

from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nechain.support.arrays import Floats, Ints
from nechain.theory.enumeration.graph_codes import GraphCoding, Graphs
from nechain.theory.enumeration.state_space import StateSpace, matrix_of
from nechain.theory.numerics import sum_by
from nechain.theory.stationary.sizes import SizeChain

LARGEST_LUMPED = 8
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class IsomorphismClasses(NamedTuple):
    """The isomorphism classes of graphs of one size."""

    codes: Ints  # one member of each
    members: Floats  # how many labelled graphs each has
    # By class of one node fewer, and set of neighbours of a new node: the class that results.
    extensions: Ints


@cache
def classes(size: int) -> IsomorphismClasses:
    """The classes of a size, each found as a smaller graph with one more node."""
    if size == 1:
        return IsomorphismClasses(np.zeros(1, np.int64), np.ones(1), np.zeros((0, 1), np.int64))
    smaller = classes(size - 1)
    candidates = GraphCoding(size - 1).after_addition(smaller.codes)
    pieces = np.array_split(candidates.ravel(), 1 + candidates.size // 2048)
    signatures = np.concatenate([_signatures(piece, size) for piece in pieces])
    _, first, found = np.unique(signatures, return_index=True, return_inverse=True)
    members = sum_by(found, np.repeat(smaller.members, candidates.shape[1]))
    return IsomorphismClasses(candidates.ravel()[first], members, found.reshape(candidates.shape))


def lumped_space(sizes: SizeChain, q: float) -> StateSpace:
    """The chain of isomorphism classes, which is Markov because no law looks at labels."""
    levels = [classes(size) for size in range(1, len(sizes.add) + 1)]
    graphs = Graphs.by_size([level.codes for level in levels])
    starts = np.cumsum([0, *(len(level.codes) for level in levels)])
    states = np.arange(starts[-1])
    entries = [(sizes.stay[graphs.sizes - 1], states, states)]
    for size, (old, new) in enumerate(pairwise(levels), start=1):
        parents, neighbours = np.indices(new.extensions.shape).reshape(2, -1)
        children = new.extensions.ravel()
        joining = sizes.add[size - 1] * _probability_of_links(neighbours, size, q)
        # Of a class's members, the share whose newest node extends this parent in this way. By
        # symmetry, a node chosen uniformly does so as often.
        leaving = sizes.remove[size] * old.members[parents] / new.members[children]
        below, above = starts[size - 1] + parents, starts[size] + children
        entries += [(joining, below, above), (leaving, above, below)]
    probabilities, rows, columns = (np.concatenate(part) for part in zip(*entries, strict=True))
    given_size = [
        level.members * _probability_of_links(level.codes, GraphCoding(size).bits, q)
        for size, level in enumerate(levels, start=1)
    ]
    law = sizes.distribution()[graphs.sizes - 1] * np.concatenate(given_size)
    return StateSpace(graphs, matrix_of(probabilities, rows, columns, (len(law), len(law))), law)


def _probability_of_links(masks: Ints, pairs: int, q: float) -> Floats:
    links = np.bitwise_count(masks).astype(np.int64)
    return np.asarray(q**links * (1 - q) ** (pairs - links), np.float64)


def _signatures(codes: Ints, size: int) -> NDArray[np.uint64]:
    """A graph hash by Weisfeiler-Leman colour refinement over links and common neighbours.

    Up to LARGEST_LUMPED nodes it takes as many values as there are classes, so it tells them apart.
    """
    links = GraphCoding(size).adjacency(codes).astype(np.float32)
    relations = (2 * links @ links + links + 2 * size * np.eye(size, dtype=np.float32)).astype(int)
    weights = _hashed(np.arange(1, 4 * size + 1, dtype=np.uint64))[relations]
    colours: NDArray[Any] = _hashed(weights.sum(axis=2))
    for _ in range(2):
        colours = _hashed(np.einsum("gij,gj->gi", weights, colours))
    signatures: NDArray[np.uint64] = colours.sum(axis=1)
    return signatures


def _hashed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for _ in range(2):
        words = words * _HASH_MULTIPLIER
        words ^= words >> np.uint64(29)
    return words
