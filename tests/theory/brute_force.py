"""A slow, obvious twin of the theory: dense matrices over graphs held as sets of edges."""

from collections import defaultdict
from itertools import combinations, product
from math import log2

import networkx as nx
import numpy as np

# Add, remove and q of four chains whose exact values are known.
KNOWN = {
    "A": ([0.5, 0.3, 0], [0, 0.3, 0.4], 0.8),
    "B": ([0.6, 0.4, 0.3, 0.2, 0], [0, 0.2, 0.3, 0.4, 0.5], 0.7),
    "C": ([0.5, 0], [0, 0.5], 0.5),
    "D": ([0.3, 0.5, 0.4, 0], [0, 0.1, 0.2, 0.3], 0.2),
}


def random_chain(seed, n_max):
    generator = np.random.default_rng(seed)
    add, remove, _ = (0.04 + 0.88 * generator.dirichlet(np.ones(3), n_max)).T
    add[-1] = remove[0] = 0
    return add, remove, generator.uniform(0.05, 0.95)


def subsets(items):
    items = list(items)
    return [frozenset(chosen) for k in range(len(items) + 1) for chosen in combinations(items, k)]


def without(graph, gone):
    size, edges = graph
    kept = (edge for edge in edges if gone not in edge)
    return size - 1, frozenset(tuple(node - (node > gone) for node in edge) for edge in kept)


def degree(graph, node):
    return sum(node in edge for edge in graph[1])


def triangles(graph):
    triples = combinations(range(graph[0]), 3)
    return sum(graph[1] >= set(combinations(triple, 2)) for triple in triples)


def as_networkx(graph):
    made = nx.empty_graph(graph[0])
    made.add_edges_from(graph[1])
    return made


def entropy(probabilities):
    return -sum(probability * log2(probability) for probability in probabilities if probability > 0)


class BruteForce:
    """Erdős-Rényi attachment, removal by `leaving(degree)`, and uniform edge steps."""

    def __init__(self, add, remove, q, *, leaving=lambda degree: 1, add_edge=0, remove_edge=0):
        self.add, self.remove, self.q, self.leaving = add, remove, q, leaving
        self.add_edge, self.remove_edge = add_edge, remove_edge
        sizes = range(1, len(add) + 1)
        self.graphs = [(n, edges) for n in sizes for edges in subsets(combinations(range(n), 2))]
        self.number = {graph: place for place, graph in enumerate(self.graphs)}
        self.sizes = np.array([size for size, _ in self.graphs])
        self.matrix = np.zeros((len(self.graphs), len(self.graphs)))
        for graph in self.graphs:
            for probability, after in self.outcomes(graph):
                self.matrix[self.number[graph], self.number[after]] += probability
        equations = self.matrix.T - np.eye(len(self.graphs))
        equations[-1] = 1
        self.law = np.linalg.solve(equations, np.eye(len(self.graphs))[-1])

    def outcomes(self, graph):
        size, edges = graph
        outcomes = []
        for links in subsets(range(size)):
            probability = (
                self.add[size - 1] * self.q ** len(links) * (1 - self.q) ** (size - len(links))
            )
            outcomes.append((probability, (size + 1, edges | {(node, size) for node in links})))
        weights = [self.leaving(degree(graph, node)) for node in range(size)]
        for node, weight in enumerate(weights):
            outcomes.append((self.remove[size - 1] * weight / sum(weights), without(graph, node)))
        room = [size - 1 - degree(graph, node) for node in range(size)]
        for pair in combinations(range(size), 2):
            if pair in edges:
                outcomes.append((self.remove_edge / len(edges), (size, edges - {pair})))
            else:
                share = sum(1 / room[end] for end in pair) / np.count_nonzero(room)
                outcomes.append((self.add_edge * share, (size, edges | {pair})))
        outcomes.append((1 - sum(probability for probability, _ in outcomes), graph))
        return [move for move in outcomes if move[0] > 0]

    def size_law(self):
        return np.bincount(self.sizes, self.law)[1:]

    def events_rate(self):
        return self.law @ [
            entropy(probability for probability, _ in self.outcomes(g)) for g in self.graphs
        ]

    def graphs_rate(self):
        return self.law @ [entropy(row) for row in self.matrix]

    def events_variance(self):
        """The growth of the variance of the bits, by carrying its first two moments forward."""
        first, second = np.zeros((2, *self.matrix.shape))
        rate = self.events_rate()
        for graph in self.graphs:
            for probability, after in self.outcomes(graph):
                place = self.number[graph], self.number[after]
                first[place] += probability * (-log2(probability) - rate)
                second[place] += probability * (-log2(probability) - rate) ** 2
        carried = np.zeros(len(self.law))
        for _ in range(3000):
            carried = carried @ self.matrix + self.law @ first
        return (self.law @ second + 2 * carried @ first).sum()

    def joint(self, function, values, start=None):
        """By last graph: the probability of that graph and the values, from a stationary start."""
        shown = np.array([function(graph) for graph in self.graphs])
        weights = (self.law if start is None else start) * (shown == values[0])
        for value in values[1:]:
            weights = weights @ self.matrix * (shown == value)
        return weights

    def birch(self, function, symbols):
        kinds = sorted({function(graph) for graph in self.graphs})
        shown = np.array([function(graph) for graph in self.graphs])

        def block_entropies(length):
            tables = []
            for values in product(kinds, repeat=length):
                ahead = 1.0 * (shown == values[-1])
                for value in reversed(values[:-1]):
                    ahead = (shown == value) * (self.matrix @ ahead)
                tables.append(self.law * ahead)
            return np.array([entropy(np.ravel(tables)), entropy(np.sum(tables, axis=1))])

        return block_entropies(symbols) - block_entropies(symbols - 1)

    def path_chances(self, graph, steps):
        """The probability of every sequence of events, the likeliest first."""
        paths = defaultdict(list, {graph: [1.0]})
        for _ in range(steps):
            earlier, paths = paths, defaultdict(list)
            for state, probabilities in earlier.items():
                for probability, after in self.outcomes(state):
                    paths[after] += [probability * before for before in probabilities]
        return sorted(
            (probability for probabilities in paths.values() for probability in probabilities),
            reverse=True,
        )
