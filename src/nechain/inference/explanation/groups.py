"""Groups of nodes, and their number, from a degree-corrected stochastic block model.

With e_rs the weight between groups r and s and e_r that at group r, the profile log-likelihood is
sum_rs e_rs log(e_rs / (e_r e_s)) / 2. A regularised spectral embedding gives too many groups to
start from. They are merged a pair at a time, with nodes reassigned in between, and the partition
with the shortest description length is kept. It may have one group, which is to say none.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2, vq
from scipy.special import xlogy

from nechain.support.arrays import Codes, Flags, Floats, Ints

NO_GROUP = -1
_MOST_GROUPS, _LEAST_NODES_A_GROUP = 32, 4
_POWER_ITERATIONS, _MOST_NODES_CLUSTERED = 24, 5000
_SWEEPS, _FINAL_SWEEPS = 2, 20
_LEAST_DISPERSION = 0.1


def find_groups(sources: Codes, targets: Codes, is_target: Flags, seed: int) -> Ints:
    """Each node's group, numbered from the largest, or NO_GROUP for a node with no interaction.

    If the interactions show no groups, no node has one.
    """
    rng, groups = np.random.default_rng(seed), np.full(len(is_target), NO_GROUP)
    nodes, ends = np.unique(np.append(sources, targets), return_inverse=True)
    if len(nodes) < 2 * _LEAST_NODES_A_GROUP:
        return groups
    counts = sparse.csr_array((np.ones(len(sources)), ends.reshape(2, -1)), (len(nodes),) * 2)
    # Contacts come in bursts, so a pair's hundredth says much less about groups than its first.
    graph = (counts + counts.T).log1p() / np.log(2)
    sides = is_target[nodes].astype(np.int64)

    found = _renumbered(2 * _spectral_clusters(graph, rng) + sides)
    found = _reassigned(graph, found, sides, _SWEEPS, rng)
    dispersion, partitions = _dispersion(graph, found), []
    while True:
        found = _reassigned(graph, found, sides, _SWEEPS, rng)
        blocks = _block_weights(graph, found)
        partitions.append((_description_length(found, blocks, graph.nnz // 2, dispersion), found))
        if len(blocks) <= sides.max() + 1:
            break
        found = _with_cheapest_merge(found, blocks, sides)
    best = min(partitions, key=lambda partition: partition[0])[1]
    best = _reassigned(graph, best, sides, _FINAL_SWEEPS, rng)
    if best.max() > sides.max():
        groups[nodes] = np.argsort(np.argsort(-np.bincount(best), kind="stable"))[best]
    return groups


def _spectral_clusters(graph: sparse.csr_array, rng: np.random.Generator) -> Ints:
    """K-means on the leading eigenvectors of the regularised, normalised adjacency matrix."""
    size = graph.shape[0]
    count = min(_MOST_GROUPS, size // _LEAST_NODES_A_GROUP)
    strengths = graph.sum(axis=1)
    scaling = sparse.diags_array(1 / np.sqrt(strengths + strengths.mean()))
    matrix = (scaling @ graph @ scaling).astype(np.float32)
    # Subspace iteration takes a fixed time, where Lanczos would labour over a bulk of noise.
    basis = rng.standard_normal((size, count), np.float32)
    for _ in range(_POWER_ITERATIONS // 2):
        basis = matrix @ (matrix @ basis)
        values, vectors = np.linalg.eigh((basis.T @ basis).astype(np.float64))
        values = np.maximum(values, 1e-6 * values[-1])
        basis = basis @ (vectors / np.sqrt(values)).astype(np.float32)
    points = basis * values**0.5
    points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-30)
    sample = np.unique(points[rng.permutation(size)[:_MOST_NODES_CLUSTERED]].round(5), axis=0)
    with warnings.catch_warnings(action="ignore"):  # An empty cluster does no harm here.
        centres = kmeans2(sample, min(count, len(sample)), minit="++", rng=rng)[0]
    return np.asarray(vq(points, centres)[0], np.int64)


def _renumbered(groups: Ints) -> Ints:
    numbers: Ints = (np.bincount(groups) > 0).cumsum() - 1
    return numbers[groups]


def _weights_to_groups(graph: sparse.csr_array, groups: Ints) -> sparse.csr_array:
    """Each node's weight to each group, with its entries not yet summed."""
    shape = (len(groups), int(groups.max()) + 1)
    return sparse.csr_array((graph.data, groups[graph.indices], graph.indptr), shape)


def _block_weights(graph: sparse.csr_array, groups: Ints) -> Floats:
    count = int(groups.max()) + 1
    cells = np.repeat(groups * count, np.diff(graph.indptr)) + groups[graph.indices]
    return np.bincount(cells, graph.data, count * count).reshape(count, count).astype(np.float64)


def _side_of_groups(groups: Ints, sides: Ints) -> Ints:
    side = np.zeros(groups.max() + 1, np.int64)
    side[groups] = sides
    return side


def _reassigned(
    graph: sparse.csr_array, groups: Ints, sides: Ints, sweeps: int, rng: np.random.Generator
) -> Ints:
    """Move nodes to their likeliest groups: only some at a time, or two might swap for ever."""
    for _ in range(sweeps):
        blocks = _block_weights(graph, groups) + 0.5
        strengths = blocks.sum(axis=1)
        fit = _weights_to_groups(graph, groups) @ np.log(blocks / np.outer(strengths, strengths))
        fit += np.log(np.bincount(groups))
        fit[sides[:, None] != _side_of_groups(groups, sides)] = -np.inf
        best = fit.argmax(axis=1)
        if (best == groups).all():
            break
        groups = _renumbered(np.where(rng.random(len(groups)) < 0.75, best, groups))
    return groups


def _dispersion(graph: sparse.csr_array, groups: Ints) -> float:
    """The weights' variance over their mean: if above a Poisson count's 1, they say less."""
    blocks = _block_weights(graph, groups)
    squares = np.bincount(groups, graph.sum(axis=1) ** 2) / blocks.sum(axis=1) ** 2
    variance = (graph.data**2).sum() - squares @ blocks**2 @ squares
    return max(float(variance / blocks.sum()), _LEAST_DISPERSION)


def _description_length(groups: Ints, blocks: Floats, pairs: int, dispersion: float) -> float:
    """In nats: the graph by its quasi-likelihood, log(pairs) a block, and each node's group."""
    strengths, sizes = blocks.sum(axis=1), np.bincount(groups)
    likelihood = xlogy(blocks, blocks).sum() / 2 - xlogy(strengths, strengths).sum()
    parameters = len(blocks) * (len(blocks) + 1) / 2
    labels = -xlogy(sizes, sizes / len(groups)).sum()
    return float(-likelihood / dispersion + parameters * np.log(pairs) + labels)


def _with_cheapest_merge(groups: Ints, blocks: Floats, sides: Ints) -> Ints:
    """Merge the two groups of one side that cost the least likelihood."""

    def gain(first: Floats, second: Floats) -> Floats:
        return xlogy(first + second, first + second) - xlogy(first, first) - xlogy(second, second)

    strengths, inside = blocks.sum(axis=1), np.diag(blocks)
    # Merging r and s pools their rows and their columns, and then the two halves of their block.
    with_own = gain(inside[:, None], blocks)
    own_halves = inside[:, None] + blocks
    change = gain(blocks[:, None], blocks[None, :]).sum(axis=2) - (with_own + with_own.T) / 2
    change += gain(own_halves, own_halves.T) / 2 - gain(strengths[:, None], strengths[None, :])
    side = _side_of_groups(groups, sides)
    change[(side[:, None] != side) | np.eye(len(blocks), dtype=bool)] = -np.inf
    kept, merged = np.unravel_index(change.argmax(), change.shape)
    return _renumbered(np.where(groups == merged, kept, groups))
