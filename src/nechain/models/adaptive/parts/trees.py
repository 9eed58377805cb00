"""What the adaptive models do with sum trees, beyond `engine.sum_tree`."""

import numpy as np

from nechain.engine.jit import inline
from nechain.engine.sum_tree import resum
from nechain.support.arrays import Floats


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


@inline
def leaf_at(tree: Floats, point: float) -> tuple[int, float]:
    """The leaf whose weight covers a point, and the weight before that leaf."""
    branch, below = 1, 0.0
    while branch < len(tree) >> 1:
        # A product, because a branch here could not be predicted.
        is_right = point >= below + tree[2 * branch]
        below += tree[2 * branch] * is_right
        branch = 2 * branch + is_right
    return branch - (len(tree) >> 1), below
