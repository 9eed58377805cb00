"""Software prefetching. On a large graph a transition mostly waits for memory.

When the transitions are given, they show which nodes come next.
"""

import numpy as np

from nechain.engine.jit import inline
from nechain.engine.simd import prefetch
from nechain.engine.sum_tree import prefetch_above
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.transitions import ADD_EDGE, REMOVE_NODE, Transitions

# A smaller graph stays in the processor's caches.
_LEAST_SLOTS = 1 << 15
# Each stage reads what the one before it fetched, so many transitions or links earlier.
_STAGES, _STAGE_LENGTH = 3, 4


@inline
def look_ahead(network: Network, transitions: Transitions, transition: int, link: int) -> None:
    """Start to fetch what the next few transitions and links will touch."""
    if len(network.nodes) < _LEAST_SLOTS or transition + _STAGES * _STAGE_LENGTH >= len(
        transitions.kind
    ):
        return
    for stage in range(_STAGES):
        ahead = (_STAGES - stage) * _STAGE_LENGTH
        if transitions.kind[transition + ahead] >= REMOVE_NODE:
            _fetch(network, transitions.first[transition + ahead], stage)
        if transitions.kind[transition + ahead] >= ADD_EDGE:
            _fetch(network, transitions.second[transition + ahead], stage)
        if link + ahead < len(transitions.links):
            code = transitions.links[link + ahead]
            _fetch(network, max(code, ~code), stage)


@inline
def _fetch(network: Network, code: int, stage: int) -> None:
    graph, index = network.graph, network.node_index
    if stage == 0:
        prefetch(network.slot_of, code)
        return
    slot = np.uint64(network.slot_of[np.uint64(code)])
    if stage == 1:
        prefetch(network.nodes, slot)
        prefetch(graph.nodes, slot)
        prefetch(index.leaf_of, slot)
        prefetch(index.memberships, slot)
        return
    entry, leaf = graph.nodes[slot], index.leaf_of[slot]
    prefetch(graph.neighbours, entry.start + entry.degree)
    prefetch(graph.near_ends, entry.start + entry.degree)
    prefetch(index.items, leaf)
    for column in range(len(index.trees)):
        prefetch_above(index.trees[column], leaf)
