"""A sum tree (segment tree): changing weights, prefix sums and sampling, each in O(log n).

A tree is a float64 array twice as long as its capacity, a power of two. Leaf i is at
``capacity + i``, node k holds the sum of nodes 2k and 2k + 1, and node 1 the total. Sums are
recomputed from the children, never adjusted, so they do not drift and are portable.
"""

import numpy as np

from nechain.engine.jit import inline
from nechain.engine.simd import prefetch
from nechain.support.arrays import Floats

_LONGEST_IN_CACHE, _COLD_LEVELS = 1 << 16, 6


@inline
def weight_of(tree: Floats, leaf: int) -> float:
    """One leaf's weight."""
    return float(tree[(len(tree) >> 1) + leaf])


@inline
def set_weight(tree: Floats, leaf: int, weight: float) -> None:
    """Change one leaf's weight."""
    node = (len(tree) >> 1) + leaf
    tree[node] = weight
    while node > 1:
        weight += tree[node ^ 1]
        node >>= 1
        tree[node] = weight


@inline
def weight_below(tree: Floats, leaf: int) -> float:
    """The sum of the weights of the leaves before this one."""
    node, total = (len(tree) >> 1) + leaf, 0.0
    while node > 1:
        # Multiplying avoids a branch that the processor could not predict.
        total += tree[node ^ 1] * (node & 1)
        node >>= 1
    return total


@inline
def leaf_at(tree: Floats, point: float) -> tuple[int, float]:
    """The leaf whose weight covers a point, and the weight before that leaf."""
    branch, below = 1, 0.0
    while branch < len(tree) >> 1:
        prefetch_below(tree, branch)
        # Multiplying avoids a branch that the processor could not predict.
        is_right = point >= below + tree[2 * branch]
        below += tree[2 * branch] * is_right
        branch = 2 * branch + is_right
    return branch - (len(tree) >> 1), below


@inline
def prefetch_below(tree: Floats, branch: int) -> None:
    """Start to fetch the sixteen sums that lie four levels down, for a descent."""
    if len(tree) > _LONGEST_IN_CACHE:
        for line in range(3):
            prefetch(tree, 16 * branch + 8 * line)


@inline
def prefetch_above(tree: Floats, leaf: int) -> None:
    """Start to fetch a leaf and the sums just above it. The upper levels are always in use."""
    if len(tree) > _LONGEST_IN_CACHE:
        for level in range(_COLD_LEVELS):
            prefetch(tree, ((len(tree) >> 1) + leaf) >> level)


def resum(trees: Floats) -> None:
    """Recompute every sum from the leaves, in one tree or in each row."""
    width = trees.shape[-1] // 4
    while width:
        children = trees[..., 2 * width : 4 * width]
        trees[..., width : 2 * width] = children[..., ::2] + children[..., 1::2]
        width //= 2


def widened(trees: Floats, leaves: int) -> Floats:
    """Trees, one in each row, with room for so many leaves."""
    capacity = trees.shape[1] // 2
    if leaves <= capacity:
        return trees
    wider = 1 << (leaves - 1).bit_length()
    larger = np.zeros((len(trees), 2 * wider))
    if trees.any():
        larger[:, wider : wider + capacity] = trees[:, capacity:]
        resum(larger)
    return larger
