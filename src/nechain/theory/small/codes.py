"""Small labelled graphs as whole numbers.

Nodes are 0, 1, 2... in order of birth, and the pair i < j is bit j (j - 1) / 2 + i of the code. So
a new node only adds high bits. Graphs are numbered by size, and within a size by code.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nechain.support.arrays import Bytes, Ints


class Graphs(NamedTuple):
    """A list of small graphs."""

    sizes: Ints
    codes: Ints


def pair_count(size: int) -> int:
    """The number of pairs among so many nodes; also the first bit of the next node's links."""
    return size * (size - 1) // 2


def graph_count(n_max: int) -> int:
    """The number of labelled graphs with 1 to n_max nodes."""
    return sum(1 << pair_count(size) for size in range(1, n_max + 1))


def all_graphs(n_max: int) -> Graphs:
    """Every labelled graph with 1 to n_max nodes, in the order of their numbers."""
    return by_size([np.arange(1 << pair_count(size)) for size in range(1, n_max + 1)])


def by_size(codes: list[Ints]) -> Graphs:
    """The graphs whose codes are listed for one node, two nodes and so on."""
    sizes = np.repeat(np.arange(1, len(codes) + 1), [len(listed) for listed in codes])
    return Graphs(sizes, np.concatenate(codes))


def pairs(size: int) -> tuple[Ints, Ints]:
    """The older and the younger node of each bit."""
    younger, older = np.tril_indices(size, -1)
    return older, younger


def encode(edges: Iterable[tuple[int, int]]) -> int:
    """The code of the graph with these edges."""
    return sum({1 << (pair_count(max(edge)) + min(edge)) for edge in edges})


def edge_flags(codes: Ints, size: int) -> Bytes:
    """By graph and pair: 1 for an edge."""
    return ((codes[:, None] >> np.arange(pair_count(size))) & 1).astype(np.uint8)


def adjacency(codes: Ints, size: int) -> Bytes:
    """The adjacency matrix of each graph."""
    older, younger = pairs(size)
    matrices = np.zeros((len(codes), size, size), np.uint8)
    matrices[:, older, younger] = matrices[:, younger, older] = edge_flags(codes, size)
    return matrices


def after_addition(codes: Ints, size: int) -> Ints:
    """By graph and set of neighbours (bit i for node i): the code once a new node has joined."""
    return codes[:, None] | (np.arange(1 << size) << pair_count(size))


def after_removal(codes: Ints, size: int) -> Ints:
    """By graph and node: the code once that node has left and the younger ones have moved down."""
    remaining = np.empty((size, len(codes)), np.int64)
    for gone in range(size):
        remaining[gone] = codes & ((1 << pair_count(gone)) - 1)
        for node in range(gone + 1, size):
            links = (codes >> pair_count(node)) & ((1 << node) - 1)
            closed_up = (links & ((1 << gone) - 1)) | (links >> (gone + 1) << gone)
            remaining[gone] |= closed_up << pair_count(node - 1)
    return remaining.T


def after_toggle(codes: Ints, size: int) -> Ints:
    """By graph and pair: the code once that edge has come or gone."""
    return codes[:, None] ^ (1 << np.arange(pair_count(size)))


def shuffled(graphs: Graphs, generator: np.random.Generator) -> Graphs:
    """The same graphs, each with its nodes in a random order."""
    codes = graphs.codes.copy()
    for size in np.unique(graphs.sizes).tolist():
        chosen = np.flatnonzero(graphs.sizes == size)
        order = generator.permuted(np.tile(np.arange(size), (len(chosen), 1)), axis=1)
        older, younger = pairs(size)
        each = np.arange(len(chosen))[:, None]
        flags = adjacency(codes[chosen], size)[each, order[:, older], order[:, younger]]
        codes[chosen] = flags @ (1 << np.arange(pair_count(size)))
    return Graphs(graphs.sizes, codes)
