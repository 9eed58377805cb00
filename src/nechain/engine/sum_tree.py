"""Weights that change, with their sums, in O(log n) an operation.

A tree is a float64 array twice as long as its capacity, a power of two. Leaf i is at
``capacity + i``, node k holds the sum of nodes 2k and 2k + 1, and node 1 the total. Sums are
recomputed from the children, never adjusted, so they do not drift and are portable.
"""

from nechain.engine.jit import inline
from nechain.support.arrays import Floats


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
        # A product, because a branch here could not be predicted.
        total += tree[node ^ 1] * (node & 1)
        node >>= 1
    return total


@inline
def leaf_at(tree: Floats, below: float) -> int:
    """The leaf with weight that has so much weight before it. Exact for whole weights."""
    node, capacity = 1, len(tree) >> 1
    while node < capacity:
        node *= 2
        if tree[node] <= below:
            below -= tree[node]
            node += 1
    return node - capacity


def resum(trees: Floats) -> None:
    """Recompute every sum from the leaves, in one tree or in each row."""
    width = trees.shape[-1] // 4
    while width:
        children = trees[..., 2 * width : 4 * width]
        trees[..., width : 2 * width] = children[..., ::2] + children[..., 1::2]
        width //= 2
