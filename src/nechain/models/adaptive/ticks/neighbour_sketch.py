"""Whose company a node keeps, in a few words, so that a hub costs no more than a leaf.

Its *sets* of recent partners count common neighbours. Its *bearings* are unit vectors that drift
towards those of its partners, so nodes of one gathering, or one community, come to point alike.
"""

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.engine.simd import WIDTH, broadcast, horizontal_sum, load, store
from nechain.support.arrays import Record

# Partners share a bit if their numbers differ by a multiple of this.
_SET_BITS = 63
_CROWDED = 6

SCALES = 3
_LASTING = SCALES - 1
# By scale: how far a bearing moves towards a partner's, and how much of a mark comes with it.
_PULLS, _MARKS = np.array([0.7, 0.2, 0.05]), np.array([0.7, 0.15, 2.0])
_MARK_COUNT = 4093
# Signs with no pattern to speak of: whether each number is a square modulo the prime.
_SIGNS = np.full(_MARK_COUNT, -0.25, np.float32)
_SIGNS[np.arange(_MARK_COUNT) ** 2 % _MARK_COUNT] = 0.25
_SIGNS = np.resize(_SIGNS, _MARK_COUNT + WIDTH)


@inline
def note_company(node: Record, partner: int, tick: int) -> None:
    """Add a partner to a node's sets: of its last two busy ticks, and of its last few partners."""
    if node.met != tick:
        node.met, node.company, node.earlier_company = tick, 0, node.company
    member = 1 << (partner % _SET_BITS)
    node.company |= member
    if node.lately & member == 0:
        if set_size(node.lately) >= _CROWDED:
            node.lately, node.formerly = 0, node.lately
        node.lately |= member


@inline
def set_size(members: int) -> int:
    """The number of bits that are set."""
    size = 0
    while members:
        members &= members - 1
        size += 1
    return size


@routine
def draw_together(first: Record, second: Record, is_onset: bool, tick: int) -> None:
    """Turn two nodes' bearings towards each other; the slower ones only as a run begins."""
    meeting = 17 * int(first.presence) + 191 * int(second.presence) + 37 * tick
    for scale in range(SCALES if is_onset else 1):
        own, other = load(first.bearings, scale * WIDTH), load(second.bearings, scale * WIDTH)
        for node in (first, second):
            # The quick bearings take a mark of this meeting, and the lasting one the node's own.
            pull, seed = _PULLS[scale], meeting
            if scale == _LASTING:
                pull, seed = max(pull, 1.0 / (1 + node.known)), 17 * int(node.presence)
            mark = broadcast(_MARKS[scale]) * load(_SIGNS, seed % _MARK_COUNT)
            turned = own + broadcast(pull) * (other - own + mark)
            length = np.sqrt(horizontal_sum(turned * turned) + np.float32(1e-9))
            store(node.bearings, scale * WIDTH, turned / broadcast(length))
            own, other = other, own


@inline
def distance(first: Record, second: Record, scale: int) -> np.float32:
    """From 0 for the same bearing to 8 for the opposite."""
    cosine = horizontal_sum(
        load(first.bearings, scale * WIDTH) * load(second.bearings, scale * WIDTH)
    )
    return np.float32(abs(np.float32(4) - np.float32(4) * cosine))
