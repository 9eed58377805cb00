"""On a large graph a move mostly waits for memory. Given moves show which nodes come next."""

import numpy as np

from nechain.engine.jit import inline
from nechain.engine.prefetch import prefetch
from nechain.engine.sum_tree import prefetch_above
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.moves import ADD_EDGE, REMOVE_NODE, Moves

# A smaller graph stays in the processor's caches.
_LEAST_SLOTS = 1 << 15
# Each stage reads what the one before it fetched, so many moves or links earlier.
_STAGES, _STAGE_LENGTH = 3, 4


@inline
def look_ahead(network: Network, moves: Moves, move: int, link: int) -> None:
    """Start to fetch what the next few moves and links will touch."""
    if len(network.nodes) < _LEAST_SLOTS or move + _STAGES * _STAGE_LENGTH >= len(moves.kind):
        return
    for stage in range(_STAGES):
        ahead = (_STAGES - stage) * _STAGE_LENGTH
        if moves.kind[move + ahead] >= REMOVE_NODE:
            _fetch(network, moves.first[move + ahead], stage)
        if moves.kind[move + ahead] >= ADD_EDGE:
            _fetch(network, moves.second[move + ahead], stage)
        if link + ahead < len(moves.links):
            code = moves.links[link + ahead]
            _fetch(network, max(code, ~code), stage)


@inline
def _fetch(network: Network, code: int, stage: int) -> None:
    graph, seating = network.graph, network.seating
    if stage == 0:
        prefetch(network.slot_of, code)
        return
    slot = np.uint64(network.slot_of[np.uint64(code)])
    if stage == 1:
        prefetch(network.nodes, slot)
        prefetch(graph.nodes, slot)
        prefetch(seating.seat_of, slot)
        prefetch(seating.memberships, slot)
        return
    entry, seat = graph.nodes[slot], seating.seat_of[slot]
    prefetch(graph.neighbours, entry.start + entry.degree)
    prefetch(graph.near_ends, entry.start + entry.degree)
    prefetch(seating.items, seat)
    for column in range(len(seating.trees)):
        prefetch_above(seating.trees[column], seat)
