"""The short list of likely sources or targets, and the probability that a network gives each.

After the listed nodes come two escapes: a new node, and, unless all are listed, the pool.

Whether a given node is one of several picked at once, and how often a contact is repeated.
"""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.fast_math import log2, log2_vector
from nechain.engine.jit import inline, routine
from nechain.engine.simd import WIDTH, Buffer, Vector, broadcast, load, prefetch, store, swap_halves
from nechain.models.adaptive.messages import recipient_sets
from nechain.models.adaptive.messages import state as layout
from nechain.models.adaptive.messages.recording import (
    DAY_WAVE,
    LATE_DAY_WAVE,
    SOURCE_COUNT,
    find_half,
)
from nechain.models.adaptive.messages.settings import MOST_LISTED
from nechain.models.adaptive.messages.state import CHOICE, MEMBER, NONE, RELATED, TARGET, Memory
from nechain.models.adaptive.messages.traces import as_features, trace_now
from nechain.models.adaptive.parts.network import attend, learnt_flag, row_start, weigh_rows
from nechain.models.adaptive.parts.pairs import prefetch_pair
from nechain.support.arrays import Record, Records

_REGULAR = 8  # The contacts that make a partner a regular one.
_MOST_OTHER_SOURCES = 32
_MARK = np.float32(3)  # The input for yes, large so that it is soon noticed.


@inline
def node_features(state: Record, node: Record) -> Vector:
    """What a network sees of a node."""
    return as_features(state.node_rule, trace_now(state.node_rule, node, state))


@inline
def node_age(state: Record, node: Record) -> np.float32:
    """How long ago a node was introduced, as a network sees it."""
    return log2(state.contacts - node.born + 1) * np.float32(0.25) - np.float32(3)


@inline
def _pair_features(state: Record, pairs: Records, half: int) -> Vector:
    features = as_features(state.pair_rule, trace_now(state.pair_rule, pairs[half >> 1], state))
    return swap_halves(features) if half & 1 else features


@routine
def focus_on(state: Record, node: Record, pairs: Records) -> None:
    """Put a node, and its latest pair, in the context of the decisions that follow."""
    store(state.context, WIDTH, node_features(state, node))
    store(state.context, 2 * WIDTH, _pair_features(state, pairs, node.latest_half))


@inline
def show_context(state: Record, network: Record, cells: Buffer) -> None:
    """Give a network as much as it takes of the pulse and the node in focus."""
    store(state.context, 0, load(state.pulse, 0))
    for cell in range(0, network.context_inputs, WIDTH):
        store(cells, network.context + cell, load(state.context, cell))


@routine
def weigh_candidates(memory: Memory, role: int, source: int, size: int) -> int:
    """Begin a selection of `size` nodes: list candidates, and return the number of rows.

    Their probabilities are then the choice network's scores.
    """
    state, cells, network = memory.state, memory.cells, memory.networks[CHOICE + role]
    state.selection += 1
    _list_candidates(memory, role, source, size)
    _describe_candidates(memory, network, source)
    rows = int(state.listed + 1 + (state.listed < state.node_count))
    for row in range(state.listed, rows):
        start = row_start(network, row)
        for cell in range(0, network.row_length, WIDTH):
            store(cells, start + cell, broadcast(0.0))
        cells[start + layout.IS_NEW + row - state.listed] = _MARK
    show_context(state, network, cells)
    if network.context_inputs:
        cells[network.context + SOURCE_COUNT + role] = np.float64(log2(size)) * 0.5
    attend(network, cells)
    weigh_rows(network, cells, rows)
    return rows


@inline
def _list_candidates(memory: Memory, role: int, source: int, size: int) -> None:
    state, nodes, selection = memory.state, memory.nodes, memory.state.selection
    count, more = 0, state.growth * (size - 1)
    if role == TARGET:
        half, most = int(nodes[source].latest_half), min(state.partners_listed + more, MOST_LISTED)
        for depth in range(min(most + state.regulars, MOST_LISTED)):
            if half < 2:
                break
            pair = memory.pairs[half >> 1]
            number = pair.ends[1 - (half & 1)]
            state.candidates[count], state.halves[count] = number, half
            half = int(pair.older[half & 1])
            prefetch(memory.pairs, half >> 1)
            prefetch(nodes, number)
            if depth < most or pair.meetings >= _REGULAR:
                nodes[number].listed_in = selection
                count += 1
        # The step's sources have just moved to the front of the recent nodes.
        more = state.growth * min(state.step_sources - 1, _MOST_OTHER_SOURCES)
    partners, number = count, state.most_recent
    for _ in range(min(state.recent_listed[role] + more, MOST_LISTED, state.node_count)):
        node = nodes[number]
        state.candidates[count], state.halves[count] = number, node.latest_half
        count += node.listed_in != selection
        if role == TARGET:
            prefetch_pair(memory.pair_table, min(source, number), max(source, number))
        node.listed_in, number = selection, node.older
    state.listed, state.unlisted = count, number
    if role == TARGET:
        for row in range(partners, count):
            state.halves[row] = find_half(memory.pair_table, source, state.candidates[row])


@inline
def _describe_candidates(memory: Memory, network: Record, source: int) -> None:
    state, nodes, cells = memory.state, memory.nodes, memory.cells
    wave, late_wave = state.pulse[DAY_WAVE], state.pulse[LATE_DAY_WAVE]
    start, length, is_directed = network.rows, network.row_length, state.directed
    for row in range(state.listed):
        number = state.candidates[row]
        node, inputs = nodes[number], cells[start + row * length :]
        own, paired = (
            node_features(state, node),
            _pair_features(state, memory.pairs, state.halves[row]),
        )
        store(inputs, 0, own)
        store(inputs, layout.PAIR_INPUTS, paired)
        inputs[layout.IS_NEW] = inputs[layout.IS_POOL] = 0.0
        inputs[layout.RANK] = log2(row + 1) * np.float32(0.5) - np.float32(1.5)
        inputs[layout.NODE_AGE] = node_age(state, node)
        inputs[layout.TIMELINESS] = node.habit * wave + node.late_habit * late_wave
        inputs[layout.IS_SELF] = _MARK * np.float32(number == source)
        inputs[layout.IS_WAITING] = _MARK * node.waiting
        if not is_directed:
            inputs[layout.IS_LATER] = _MARK * np.float32(is_later(nodes, number, source))
        node.row = row


@inline
def is_later(nodes: Records, first: int, second: int) -> bool:
    """Whether the first node's last contact came after the second's; ties go by number."""
    return bool(2 * nodes[first].contacts + (first > second) > 2 * nodes[second].contacts)


# After a node's trace come these, each as a quarter of its logarithm.
(
    _ODDS,
    _REMAINING,
    _PICKED,
    _MISSES,
    _SUPPORT,
    _SHARED,
    _CITED,
    _BEST_SHARE,
    _BEST_HITS,
    _BEST_MISSES,
    _BEST_SIZE,
    _BEST_AGE,
    _BEST_IS_OWN,
    _IS_NEW,
    _DEPTH,
    _AGE,
    MEMBER_INPUTS,
) = range(WIDTH, 2 * WIDTH + 1)
FIRST_WEIGHTS = {_ODDS: 4.0, _SUPPORT: 2.0}
COPIES_INPUTS = 4


@routine
def is_member(channel: Channel, memory: Memory, number: int, odds: float, observed: bool) -> bool:
    """Whether a known node is picked, or, for NONE, one more new node. `odds` is a first guess."""
    state, cells, log = memory.state, memory.cells, memory.log
    node = memory.nodes[state.node_count if number == NONE else number]
    is_related = number != NONE and node.listed_in != state.selection
    network = memory.networks[RELATED if is_related else MEMBER + state.role]
    recipient_sets.meet(state, node)
    row, best = cells[network.rows : network.rows + MEMBER_INPUTS], node.best_basket
    picked = state.pick_count - state.remaining
    row[_ODDS], row[_REMAINING], row[_PICKED] = odds, state.remaining, picked + 1
    row[_MISSES], row[_IS_NEW] = state.misses + 1, 256.0 if number == NONE else 1.0
    row[_SUPPORT] = 1.0 + 64.0 * np.float64(node.support)
    row[_SHARED] = 1.0 + 4.0 * np.float64(node.shared)
    row[_CITED] = 1.0 + 8.0 * np.float64(node.cited)
    row[_BEST_SHARE] = 1.0 + 64.0 * np.float64(node.best_share)
    row[_BEST_HITS] = 1 + 4 * log[best + recipient_sets.HITS] * (best > 0)
    row[_BEST_MISSES] = 1 + 4 * log[best + recipient_sets.MISSES] * (best > 0)
    row[_BEST_SIZE] = 1 + log[best + recipient_sets.SIZE]
    row[_BEST_AGE] = (state.log_used - best) / 4096.0 if best else 1.0
    row[_BEST_IS_OWN] = 64.0 if best and log[best + recipient_sets.OWNER] == state.source else 1.0
    row[_DEPTH] = (abs(state.cursor - number) + 1.0) / (state.node_count + 1.0) * 4.0
    row[_AGE] = 1.0
    store(row, WIDTH, log2_vector(load(row, WIDTH)) * broadcast(0.25))
    row[_AGE] = node_age(state, node)
    store(row, 0, node_features(state, node))
    attend(network, cells)
    outcome = learnt_flag(channel, network, cells, observed)
    state.misses = 0 if outcome else state.misses + 1
    if best and not outcome:
        log[best + recipient_sets.MISSES] += 1
    return outcome


@inline
def describe_copies(state: Record, network: Record, cells: Records, before: int) -> None:
    """Fill the context for a contact's copies, given how many its pair had last time."""
    if network.context_inputs:
        start = network.context
        cells[start], cells[start + 1] = min(before, 4), min(state.step_copies, 4)
        cells[start + 2], cells[start + 3] = state.pick_count > 1, before == 0
