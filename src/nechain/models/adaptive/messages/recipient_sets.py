"""Co-recipient sets: earlier sets of targets, such as a paper's references or a mail's recipients.

This is item-to-item collaborative filtering. Once a node is chosen, the other members of its latest
sets gain *support*, and so do the members of the set that it sent itself. A set that holds several
chosen nodes counts for more. Supported nodes wait in a bucket queue, by level of support, for a
flag that says whether they are chosen too.

The log holds each set's header, then for each member its number and its previous set. A set's id is
its place in the log. A full log is emptied.
"""

import numpy as np

from nechain.engine.fast_math import log2
from nechain.engine.jit import inline, routine
from nechain.models.adaptive.messages.state import NONE, QUEUE_LENGTH, QUEUE_LEVELS, MessageModel
from nechain.support.arrays import Codes, Record, Records

SIZE, OWNER, USED_IN, HITS, MISSES, _HEADER = range(6)
FIRST_SET = _HEADER  # Set 0 is empty, and stands for none.
_LARGEST_SET = 256
LONGEST_ENTRY = _HEADER + 2 * _LARGEST_SET
LOG_LENGTH = 1 << 22
_WORD = (1 << 31) - 1


@routine
def open_set(model: MessageModel, owner: int, size: int) -> int:
    """Start a set for `add_member`, or return 0 if one of this size is not worth keeping."""
    state, log = model.state, model.log
    if not (state.sets_consulted > 0 and 1 < size <= _LARGEST_SET):
        return 0
    if state.log_used + LONGEST_ENTRY > LOG_LENGTH:
        state.log_used = FIRST_SET
        for number in range(state.node_count):
            model.nodes[number].latest_set = model.nodes[number].own_set = 0
    set_id = int(state.log_used)
    state.log_used += _HEADER + 2 * size
    log[set_id + SIZE], log[set_id + OWNER], log[set_id + USED_IN] = 0, owner, NONE
    model.nodes[owner].own_set = set_id
    return set_id


@inline
def add_member(log: Codes, nodes: Records, set_id: int, number: int) -> None:
    """Add a node to the set just opened."""
    entry = set_id + _HEADER + 2 * log[set_id + SIZE]
    log[entry], log[entry + 1] = number, nodes[number].latest_set
    log[set_id + SIZE] += 1
    nodes[number].latest_set = set_id


@inline
def clear_queue(state: Record) -> None:
    """Empty the queue, for a new selection. Entry 0 ends each level's list."""
    for level in range(state.top_level + 1):
        state.queue_heads[level] = 0
    state.queue_used, state.top_level = 1, 0


@routine
def spread_support(model: MessageModel, chosen: int) -> None:
    """Support the nodes that have shared a set with one that was just chosen."""
    state, nodes, log = model.state, model.nodes, model.log
    set_id, freshness = int(nodes[chosen].own_set), 1.0
    following = int(nodes[chosen].latest_set)
    # Turn 0 is for the set that it sent. The others follow its linked list of received sets.
    for turn in range(state.sets_consulted + 1):
        size = int(log[set_id + SIZE])
        if log[set_id + USED_IN] != state.selection & _WORD:
            log[set_id + USED_IN] = state.selection & _WORD
            log[set_id + HITS] = log[set_id + MISSES] = 0
        log[set_id + HITS] += 1
        hits = log[set_id + HITS]
        share = np.float32(freshness * hits * hits / (size + 4.0))
        gain = np.float32(freshness * (2 * hits - 1) / (size + 4.0) * (1.0 if turn else 2.0))
        for entry in range(set_id + _HEADER, set_id + _HEADER + 2 * size, 2):
            number = int(log[entry])
            if number == chosen and turn:
                following = int(log[entry + 1])
            node = nodes[number]
            _support(state, node, number, gain)
            node.shared += np.float32(turn > 0)
            node.cited += np.float32(turn == 0)
            if share >= node.best_share:
                node.best_share, node.best_set = share, set_id
        if turn and size:
            _support(state, nodes[log[set_id + OWNER]], int(log[set_id + OWNER]), gain)
        if following == 0:
            break
        set_id, freshness = following, 4.0 / (turn + 4.0)


@inline
def reset_support(state: Record, node: Record) -> None:
    """Clear the support that a node had from an earlier selection."""
    if node.supported_in != state.selection:
        node.supported_in, node.level, node.best_set = state.selection, 0, 0
        node.support = node.shared = node.cited = node.best_share = 0.0


@inline
def _support(state: Record, node: Record, number: int, gain: np.float32) -> None:
    reset_support(state, node)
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
    """Take from the queue the best supported node that could still be chosen, or NONE."""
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
