"""The candidates for a source or a target, their features, and their probabilities.

A network scores a short list of likely nodes and two escapes: a new node, and the pool of unlisted
nodes. Other networks decide whether a node belongs to a set of several, and how often a contact is
repeated.
"""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.fast_math import log2, log2_vector
from nechain.engine.jit import inline, routine
from nechain.engine.simd import WIDTH, Buffer, Vector, broadcast, load, prefetch, store, swap_halves
from nechain.models.adaptive.messages import recipient_sets
from nechain.models.adaptive.messages.recording import (
    DAY_WAVE,
    LATE_DAY_WAVE,
    SOURCE_COUNT,
    find_half,
)
from nechain.models.adaptive.messages.settings import MOST_LISTED
from nechain.models.adaptive.messages.state import (
    CHOICE,
    IS_LATER,
    IS_NEW,
    IS_POOL,
    IS_SELF,
    IS_WAITING,
    MEMBER,
    NODE_AGE,
    NONE,
    PAIR_INPUTS,
    RANK,
    RELATED,
    TARGET,
    TIMELINESS,
    MessageModel,
)
from nechain.models.adaptive.messages.traces import as_features, trace_now
from nechain.models.adaptive.parts.network import (
    forward_context,
    learnt_flag,
    row_start,
    softmax_rows,
)
from nechain.models.adaptive.parts.pairs import prefetch_pair
from nechain.support.arrays import Record, Records

_REGULAR = 8  # The contacts that make a partner a regular one.
_MOST_OTHER_SOURCES = 32
_YES = np.float32(3)  # The input for yes, large so that its weight is learnt quickly.

# The inputs of `is_member`, after the node's trace. Each is a quarter of a logarithm.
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


@inline
def node_features(state: Record, node: Record) -> Vector:
    """A node's trace, as inputs to a network."""
    return as_features(state.node_rule, trace_now(state.node_rule, node, state))


@inline
def node_age(state: Record, node: Record) -> np.float32:
    """The logarithm of the contacts since a node was introduced, scaled as an input."""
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
    """Give a network as much as it takes of the features of the stream and of the node in focus."""
    store(state.context, 0, load(state.stream_features, 0))
    for cell in range(0, network.context_inputs, WIDTH):
        store(cells, network.context + cell, load(state.context, cell))


@routine
def weigh_candidates(model: MessageModel, role: int, source: int, size: int) -> int:
    """Begin a selection of `size` nodes: list candidates, and return the number of rows.

    Their probabilities are then the choice network's scores.
    """
    state, cells, network = model.state, model.cells, model.networks[CHOICE + role]
    state.selection += 1
    _list_candidates(model, role, source, size)
    _describe_candidates(model, network, source)
    rows = int(state.listed + 1 + (state.listed < state.node_count))
    for row in range(state.listed, rows):
        start = row_start(network, row)
        for cell in range(0, network.row_length, WIDTH):
            store(cells, start + cell, broadcast(0.0))
        cells[start + IS_NEW + row - state.listed] = _YES
    show_context(state, network, cells)
    if network.context_inputs:
        cells[network.context + SOURCE_COUNT + role] = np.float64(log2(size)) * 0.5
    forward_context(network, cells)
    softmax_rows(network, cells, rows)
    return rows


@inline
def _list_candidates(model: MessageModel, role: int, source: int, size: int) -> None:
    state, nodes, selection = model.state, model.nodes, model.state.selection
    count, more = 0, state.growth * (size - 1)
    if role == TARGET:
        half, most = int(nodes[source].latest_half), min(state.partners_listed + more, MOST_LISTED)
        for depth in range(min(most + state.regulars, MOST_LISTED)):
            if half < 2:
                break
            pair = model.pairs[half >> 1]
            number = pair.ends[1 - (half & 1)]
            state.candidates[count], state.halves[count] = number, half
            half = int(pair.older[half & 1])
            prefetch(model.pairs, half >> 1)
            prefetch(nodes, number)
            if depth < most or pair.contact_count >= _REGULAR:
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
            prefetch_pair(model.pair_table, min(source, number), max(source, number))
        node.listed_in, number = selection, node.older
    state.listed, state.unlisted = count, number
    if role == TARGET:
        for row in range(partners, count):
            state.halves[row] = find_half(model.pair_table, source, state.candidates[row])


@inline
def _describe_candidates(model: MessageModel, network: Record, source: int) -> None:
    state, nodes, cells = model.state, model.nodes, model.cells
    wave, late_wave = state.stream_features[DAY_WAVE], state.stream_features[LATE_DAY_WAVE]
    start, length, is_directed = network.rows, network.row_length, state.directed
    for row in range(state.listed):
        number = state.candidates[row]
        node, inputs = nodes[number], cells[start + row * length :]
        own, paired = (
            node_features(state, node),
            _pair_features(state, model.pairs, state.halves[row]),
        )
        store(inputs, 0, own)
        store(inputs, PAIR_INPUTS, paired)
        inputs[IS_NEW] = inputs[IS_POOL] = 0.0
        inputs[RANK] = log2(row + 1) * np.float32(0.5) - np.float32(1.5)
        inputs[NODE_AGE] = node_age(state, node)
        inputs[TIMELINESS] = node.day_phase * wave + node.late_day_phase * late_wave
        inputs[IS_SELF] = _YES * np.float32(number == source)
        inputs[IS_WAITING] = _YES * node.waiting
        if not is_directed:
            inputs[IS_LATER] = _YES * np.float32(is_later(nodes, number, source))
        node.row = row


@inline
def is_later(nodes: Records, first: int, second: int) -> bool:
    """Whether the first node's last contact came after the second's; ties go by number."""
    return bool(2 * nodes[first].contacts + (first > second) > 2 * nodes[second].contacts)


@routine
def is_member(
    channel: Channel, model: MessageModel, number: int, odds: float, observed: bool
) -> bool:
    """Whether a known node, or for NONE one more new node, is chosen. `odds` is a prior guess."""
    state, cells, log = model.state, model.cells, model.log
    node = model.nodes[state.node_count if number == NONE else number]
    is_related = number != NONE and node.listed_in != state.selection
    network = model.networks[RELATED if is_related else MEMBER + state.role]
    recipient_sets.reset_support(state, node)
    row, best = cells[network.rows : network.rows + MEMBER_INPUTS], node.best_set
    chosen = state.set_size - state.remaining
    row[_ODDS], row[_REMAINING], row[_PICKED] = odds, state.remaining, chosen + 1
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
    forward_context(network, cells)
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
        cells[start + 2], cells[start + 3] = state.set_size > 1, before == 0
