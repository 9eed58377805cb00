"""Fixed-size summaries of a node's neighbourhood, so that a hub costs no more than a leaf.

A *neighbour sketch* is a set of recent partners, as a one-word Bloom filter with one hash. The bits
that two sketches share estimate the common neighbours.

A *node embedding* is a unit vector that moves towards those of the node's partners, as in random
indexing. Nodes of one gathering or community come to point the same way. There is one embedding for
each of three time scales.
"""

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.engine.simd import WIDTH, broadcast, horizontal_sum, load, store
from nechain.support.arrays import Record

# Partners share a bit if their numbers differ by a multiple of this.
_SET_BITS = 63
_MOST_RECENT_PARTNERS = 6

SCALES = 3
_LASTING = SCALES - 1
# By scale: how far an embedding moves towards a partner's, and the size of the noise added.
_RATES, _NOISE_SCALES = np.array([0.7, 0.2, 0.05]), np.array([0.7, 0.15, 2.0])
_PRIME = 4093
# Pseudorandom signs (a Legendre sequence): whether each number is a square modulo the prime.
_SIGNS = np.full(_PRIME, -0.25, np.float32)
_SIGNS[np.arange(_PRIME) ** 2 % _PRIME] = 0.25
_SIGNS = np.resize(_SIGNS, _PRIME + WIDTH)


@inline
def note_partner(node: Record, partner: int, tick: int) -> None:
    """Add a partner to a node's sketches: of its last two active ticks, and of its last few."""
    if node.sketched_at != tick:
        node.sketched_at, node.partners_now, node.partners_before = tick, 0, node.partners_now
    member = 1 << (partner % _SET_BITS)
    node.partners_now |= member
    if node.recent_partners & member == 0:
        if popcount(node.recent_partners) >= _MOST_RECENT_PARTNERS:
            node.recent_partners, node.older_partners = 0, node.recent_partners
        node.recent_partners |= member


@inline
def popcount(members: int) -> int:
    """The number of bits that are set."""
    size = 0
    while members:
        members &= members - 1
        size += 1
    return size


@routine
def update_embeddings(first: Record, second: Record, is_onset: bool, tick: int) -> None:
    """Move two nodes' embeddings towards each other; the slower ones only as a run begins."""
    meeting = 17 * int(first.presence) + 191 * int(second.presence) + 37 * tick
    for scale in range(SCALES if is_onset else 1):
        own, other = load(first.embedding, scale * WIDTH), load(second.embedding, scale * WIDTH)
        for node in (first, second):
            # The noise is seeded by this contact, or at the slowest scale by the node itself.
            pull, seed = _RATES[scale], meeting
            if scale == _LASTING:
                pull, seed = max(pull, 1.0 / (1 + node.known)), 17 * int(node.presence)
            noise = broadcast(_NOISE_SCALES[scale]) * load(_SIGNS, seed % _PRIME)
            turned = own + broadcast(pull) * (other - own + noise)
            length = np.sqrt(horizontal_sum(turned * turned) + np.float32(1e-9))
            store(node.embedding, scale * WIDTH, turned / broadcast(length))
            own, other = other, own


@inline
def distance(first: Record, second: Record, scale: int) -> np.float32:
    """4 (1 - cosine similarity): from 0 for equal embeddings to 8 for opposite ones."""
    cosine = horizontal_sum(
        load(first.embedding, scale * WIDTH) * load(second.embedding, scale * WIDTH)
    )
    return np.float32(abs(np.float32(4) - np.float32(4) * cosine))
