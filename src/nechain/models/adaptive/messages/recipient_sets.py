"""Baskets: earlier sets of targets, such as a paper's references or a mail's recipients.

Once a node is picked, the other members of its latest baskets gain support, and so do the members
of the basket that it sent itself. A basket that holds several picks counts for more. Supported
nodes wait in a queue, by level of support, to be asked about.

The log holds each basket's header, then for each member its number and its previous basket. A full
log is emptied.
"""

import numpy as np

from nechain.engine.fast_math import log2
from nechain.engine.jit import inline, routine
from nechain.models.adaptive.messages.state import NONE, QUEUE_LENGTH, QUEUE_LEVELS, Memory
from nechain.support.arrays import Codes, Record, Records

SIZE, OWNER, MET_IN, HITS, MISSES, _HEADER = range(6)
FIRST_BASKET = _HEADER  # Basket 0 is empty, and stands for none.
_LARGEST_BASKET = 256
LONGEST_ENTRY = _HEADER + 2 * _LARGEST_BASKET
LOG_LENGTH = 1 << 22
_WORD = (1 << 31) - 1


@routine
def open_basket(memory: Memory, owner: int, size: int) -> int:
    """Start a basket for `add_member`, or return 0 if one of this size is not worth keeping."""
    state, log = memory.state, memory.log
    if not (state.baskets > 0 and 1 < size <= _LARGEST_BASKET):
        return 0
    if state.log_used + LONGEST_ENTRY > LOG_LENGTH:
        state.log_used = FIRST_BASKET
        for number in range(state.node_count):
            memory.nodes[number].latest_basket = memory.nodes[number].own_basket = 0
    basket = int(state.log_used)
    state.log_used += _HEADER + 2 * size
    log[basket + SIZE], log[basket + OWNER], log[basket + MET_IN] = 0, owner, NONE
    memory.nodes[owner].own_basket = basket
    return basket


@inline
def add_member(log: Codes, nodes: Records, basket: int, number: int) -> None:
    """Add a node to the basket just opened."""
    entry = basket + _HEADER + 2 * log[basket + SIZE]
    log[entry], log[entry + 1] = number, nodes[number].latest_basket
    log[basket + SIZE] += 1
    nodes[number].latest_basket = basket


@inline
def clear_queue(state: Record) -> None:
    """Empty the queue, for a new selection. Entry 0 ends each level's list."""
    for level in range(state.top_level + 1):
        state.queue_heads[level] = 0
    state.queue_used, state.top_level = 1, 0


@routine
def spread_support(memory: Memory, picked: int) -> None:
    """Support the nodes that have gone with one that was just picked."""
    state, nodes, log = memory.state, memory.nodes, memory.log
    basket, freshness = int(nodes[picked].own_basket), 1.0
    following = int(nodes[picked].latest_basket)
    # Turn 0 is for the basket that it sent. Each later one tells where the one before it is.
    for turn in range(state.baskets + 1):
        size = int(log[basket + SIZE])
        if log[basket + MET_IN] != state.selection & _WORD:
            log[basket + MET_IN] = state.selection & _WORD
            log[basket + HITS] = log[basket + MISSES] = 0
        log[basket + HITS] += 1
        hits = log[basket + HITS]
        share = np.float32(freshness * hits * hits / (size + 4.0))
        gain = np.float32(freshness * (2 * hits - 1) / (size + 4.0) * (1.0 if turn else 2.0))
        for entry in range(basket + _HEADER, basket + _HEADER + 2 * size, 2):
            number = int(log[entry])
            if number == picked and turn:
                following = int(log[entry + 1])
            node = nodes[number]
            _support(state, node, number, gain)
            node.shared += np.float32(turn > 0)
            node.cited += np.float32(turn == 0)
            if share >= node.best_share:
                node.best_share, node.best_basket = share, basket
        if turn and size:
            _support(state, nodes[log[basket + OWNER]], int(log[basket + OWNER]), gain)
        if following == 0:
            break
        basket, freshness = following, 4.0 / (turn + 4.0)


@inline
def meet(state: Record, node: Record) -> None:
    """Forget what an earlier selection knew of a node."""
    if node.met_in != state.selection:
        node.met_in, node.level, node.best_basket = state.selection, 0, 0
        node.support = node.shared = node.cited = node.best_share = 0.0


@inline
def _support(state: Record, node: Record, number: int, gain: np.float32) -> None:
    meet(state, node)
    node.support += gain
    level = min(int(np.float64(log2(node.support)) * 2.0 + 16.0), QUEUE_LEVELS - 1)
    if level > node.level and number < state.cursor and state.queue_used < QUEUE_LENGTH:
        node.level, entry = level, state.queue_used
        state.queued[entry], state.queue_next[entry] = number, state.queue_heads[level]
        state.queue_heads[level] = entry
        state.queue_used += 1
        state.top_level = max(state.top_level, level)


@inline
def best_supported(state: Record, nodes: Records) -> int:
    """Take from the queue the best supported node that could still be picked, or NONE."""
    while state.top_level > 0:
        entry = state.queue_heads[state.top_level]
        if entry == 0:
            state.top_level -= 1
            continue
        state.queue_heads[state.top_level] = state.queue_next[entry]
        number = int(state.queued[entry])
        if number < state.cursor and nodes[number].settled_in != state.selection:
            return number
    return NONE
