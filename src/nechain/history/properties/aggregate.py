"""Clustering and modularity of one static graph, given as distinct undirected pairs."""

import numpy as np
from scipy import sparse

from nechain.engine.jit import kernel
from nechain.support.arrays import Codes, Floats, Ints

_MOST_SWEEPS = 32


def local_clustering(first: Codes, second: Codes, node_count: int) -> Floats:
    """Each node's triangles over its pairs of neighbours, or 0. It takes O(m^1.5) time."""
    degrees = np.bincount(np.append(first, second), minlength=node_count)
    # With each edge pointing to its end of higher degree, no node has many edges out.
    ranks = np.argsort(np.argsort(degrees, kind="stable"))
    is_upward = ranks[first] < ranks[second]
    tails, heads = np.where(is_upward, first, second), np.where(is_upward, second, first)
    offsets = np.append(0, np.bincount(tails, minlength=node_count).cumsum())
    triangles = np.zeros(node_count, np.int64)
    _count_triangles(offsets, heads[np.argsort(tails)], np.full(node_count, -1), triangles)
    clustering: Floats = 2 * triangles / np.maximum(degrees * (degrees - 1), 1)
    return clustering


def louvain_modularity(
    first: Codes, second: Codes, weights: Floats, node_count: int, rng: np.random.Generator
) -> float:
    """The modularity of the partition that the Louvain method finds.

    Q is the sum over communities of w / W - (s / 2W)^2, for a community with weight w inside it
    and strength s, in a graph of weight W.
    """
    graph = sparse.csr_array((weights, (first, second)), (node_count, node_count))
    graph = sparse.csr_array(graph + graph.T)
    while True:
        size, strengths = graph.shape[0], np.asarray(graph.sum(axis=1), np.float64)
        communities, totals = np.arange(size), strengths.copy()
        arrays = (graph.indptr.astype(np.int64), graph.indices.astype(np.int64), graph.data)
        order, links = rng.permutation(size), np.zeros(size)
        for _ in range(_MOST_SWEEPS):
            if not _move_nodes(*arrays, order, strengths, communities, totals, links):
                break
        kept, communities = np.unique(communities, return_inverse=True)
        if len(kept) == size:
            total = strengths.sum()
            return float(graph.diagonal().sum() / total - ((strengths / total) ** 2).sum())
        members = sparse.csr_array((np.ones(size), (np.arange(size), communities)))
        graph = sparse.csr_array(members.T @ graph @ members)


@kernel
def _count_triangles(offsets: Ints, heads: Codes, marks: Ints, triangles: Ints) -> None:
    for node in range(len(marks)):
        for head in heads[offsets[node] : offsets[node + 1]]:
            marks[head] = node
        for head in heads[offsets[node] : offsets[node + 1]]:
            for third in heads[offsets[head] : offsets[head + 1]]:
                if marks[third] == node:
                    triangles[node] += 1
                    triangles[head] += 1
                    triangles[third] += 1


@kernel
def _move_nodes(
    offsets: Ints,
    neighbours: Ints,
    weights: Floats,
    order: Ints,
    strengths: Floats,
    communities: Ints,
    totals: Floats,
    links: Floats,
) -> int:
    """Move each node to the neighbouring community that gains most. Returns how many moved."""
    total, moved = 0.0, 0
    for strength in strengths:
        total += strength
    for node in order:
        own, share = communities[node], strengths[node] / total
        totals[own] -= strengths[node]
        for place in range(offsets[node], offsets[node + 1]):
            if neighbours[place] != node:
                links[communities[neighbours[place]]] += weights[place]
        best, best_gain = own, links[own] - share * totals[own] + 1e-12 * total
        for neighbour in neighbours[offsets[node] : offsets[node + 1]]:
            other = communities[neighbour]
            if links[other] - share * totals[other] > best_gain:
                best, best_gain = other, links[other] - share * totals[other]
        for neighbour in neighbours[offsets[node] : offsets[node + 1]]:
            links[communities[neighbour]] = 0.0
        communities[node] = best
        totals[best] += strengths[node]
        moved += best != own
    return moved
