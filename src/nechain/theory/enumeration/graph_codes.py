"""Small labelled graphs as whole numbers.

Nodes are 0, 1, 2... in order of birth, and the pair i < j is bit j (j - 1) / 2 + i of the code. So
a new node only adds high bits. In a directed graph each pair has two bits: j to i, then i to j.
Graphs are numbered by size, and within a size by code.
"""

from typing import Any, NamedTuple

import numpy as np
lazy import networkx as nx

from nechain.support.arrays import Bytes, Ints


class GraphCoding(NamedTuple):
    """The bit layout of the graphs of one size, and operations on arrays of their codes."""

    size: int
    directed: bool = False

    @property
    def bits_per_pair(self) -> int:
        """1, or 2 if edges have a direction."""
        return 1 + self.directed

    @property
    def bits(self) -> int:
        """The length of a code; also the first bit of the next node's links."""
        return self.bits_per_pair * self.size * (self.size - 1) // 2

    @property
    def first_number(self) -> int:
        """How many graphs are smaller."""
        return sum(1 << GraphCoding(size, self.directed).bits for size in range(1, self.size))

    def ends(self) -> tuple[Ints, Ints]:
        """The source and the target of each bit."""
        younger, older = np.tril_indices(self.size, -1)
        if not self.directed:
            return younger, older
        return np.column_stack([younger, older]).ravel(), np.column_stack([older, younger]).ravel()

    def flags(self, codes: Ints) -> Bytes:
        """By graph and bit: 1 for an edge."""
        octets = codes.astype("<i8").view(np.uint8).reshape(-1, 8)
        return np.unpackbits(octets, axis=1, bitorder="little")[:, : self.bits]

    def adjacency(self, codes: Ints) -> Bytes:
        """The adjacency matrix of each graph."""
        matrices = np.zeros((len(codes), self.size, self.size), np.uint8)
        matrices[:, *self.ends()] = self.flags(codes)
        return matrices if self.directed else matrices | matrices.transpose(0, 2, 1)

    def encode(self, matrices: Bytes) -> Ints:
        """The code of each adjacency matrix."""
        codes: Ints = matrices[:, *self.ends()] @ (1 << np.arange(self.bits))
        return codes

    def after_addition(self, codes: Ints) -> Ints:
        """By graph and set of links: the code once a new node has joined."""
        return codes[:, None] | (np.arange(1 << self.bits_per_pair * self.size) << self.bits)

    def after_removal(self, codes: Ints) -> Ints:
        """By graph and node: the code once it has left and the younger nodes have moved down."""
        width = self.bits_per_pair
        starts = [GraphCoding(node, self.directed).bits for node in range(self.size)]
        remaining = np.empty((self.size, len(codes)), np.int64)
        for gone in range(self.size):
            remaining[gone] = codes & ((1 << starts[gone]) - 1)
            for node in range(gone + 1, self.size):
                links = (codes >> starts[node]) & ((1 << width * node) - 1)
                to_older, to_younger = (
                    links & ((1 << width * gone) - 1),
                    links >> width * (gone + 1),
                )
                remaining[gone] |= (to_older | to_younger << width * gone) << starts[node - 1]
        return remaining.T

    def after_toggle(self, codes: Ints) -> Ints:
        """By graph and bit: the code once that edge has come or gone."""
        return codes[:, None] ^ (1 << np.arange(self.bits))


class Graphs(NamedTuple):
    """A list of small graphs."""

    sizes: Ints
    codes: Ints
    directed: bool = False

    @classmethod
    def by_size(cls, codes: list[Ints], *, directed: bool = False) -> Graphs:
        """The graphs whose codes are listed for one node, two nodes and so on."""
        sizes = np.repeat(np.arange(1, len(codes) + 1), [len(of_size) for of_size in codes])
        return cls(sizes, np.concatenate(codes), directed)

    def take(self, places: Ints) -> Graphs:
        """Some of the graphs."""
        return Graphs(self.sizes[places], self.codes[places], self.directed)

    def edges(self) -> tuple[Ints, Ints, Ints]:
        """Of every edge, in the order of the graphs: its graph, its source and its target."""
        largest = GraphCoding(int(self.sizes.max(initial=1)), self.directed)
        owners, bits = np.nonzero(largest.flags(self.codes))
        sources, targets = (ends[bits] for ends in largest.ends())
        return (owners, sources, targets) if self.directed else (owners, targets, sources)

    def shuffled(self, generator: np.random.Generator) -> Graphs:
        """The same graphs, each with its nodes in a random order."""
        codes = self.codes.copy()
        for size in np.unique(self.sizes).tolist():
            coding, chosen = GraphCoding(size, self.directed), np.flatnonzero(self.sizes == size)
            order = generator.permuted(np.tile(np.arange(size), (len(chosen), 1)), axis=1)
            each = np.arange(len(chosen))[:, None, None]
            matrices = coding.adjacency(codes[chosen])[each, order[:, :, None], order[:, None, :]]
            codes[chosen] = coding.encode(matrices)
        return self._replace(codes=codes)


def code_of(graph: nx.Graph[Any], order: list[Any]) -> int:
    """The code of a NetworkX graph whose nodes were born in this order."""
    matrix = np.array([[graph.has_edge(one, other) for other in order] for one in order], np.uint8)
    return int(GraphCoding(len(order), graph.is_directed()).encode(matrix[None])[0])
