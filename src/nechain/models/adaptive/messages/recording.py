"""Updating the state as time passes, as nodes are introduced, and as contacts happen."""

import numpy as np

from nechain.engine.fast_math import log2
from nechain.engine.jit import inline, routine
from nechain.engine.simd import WIDTH, Buffer, load, store, swap_halves
from nechain.engine.sum_tree import set_weight
from nechain.models.adaptive.messages.state import (
    DAY_PARTS,
    NONE,
    RING,
    SOURCE,
    TARGET,
    MessageModel,
)
from nechain.models.adaptive.messages.traces import (
    FIRST_REPLY,
    INITIAL,
    OPENING,
    REPEAT,
    REPLY,
    after_contact,
    trace_now,
)
from nechain.models.adaptive.parts.pairs import find_pair, put_pair
from nechain.support.arrays import Ints, Record, Records

LONGEST_GAP = 1 << 62
_PHASE_RATE = np.float32(0.15)
# The features of the stream as a whole, which are the context of the networks.
(
    LAST_GAP,
    EARLIER_GAP,
    RECENT_GAPS,
    USUAL_GAPS,
    GAPS_AT_THIS_HOUR,
    DAY_WAVE,
    LATE_DAY_WAVE,
    WEEK_WAVE,
    LATE_WEEK_WAVE,
    SOURCE_COUNT,
    TARGET_COUNT,
    NEW_SOURCES,
    NEW_TARGETS,
    POOL_SOURCES,
    POOL_TARGETS,
    KNOWN_NODES,
) = range(WIDTH)


@routine
def pass_time(state: Record, gap: int) -> None:
    """Move the clocks on by so many stamps, and update the features of the stream."""
    stream_features, seconds = state.stream_features, np.float64(gap) * state.seconds_per_stamp
    state.seconds += seconds
    length = _log_gap(seconds)
    stream_features[EARLIER_GAP], stream_features[LAST_GAP] = stream_features[LAST_GAP], length
    _update_average(stream_features, RECENT_GAPS, length, 1 / 6)
    _update_average(stream_features, USUAL_GAPS, length, 1 / 48)
    stream_features[KNOWN_NODES] = (np.float64(log2(state.node_count + 1)) - 8.0) * 0.3
    if state.week > 0:
        state.in_week = (state.in_week + gap % state.week) % state.week
        weeks = state.in_week / state.week
        stream_features[GAPS_AT_THIS_HOUR] = state.day_profile[_day_part(state)]
        stream_features[DAY_WAVE], stream_features[LATE_DAY_WAVE] = (
            _wave(7.0 * weeks),
            _wave(7.0 * weeks + 0.25),
        )
        stream_features[WEEK_WAVE], stream_features[LATE_WEEK_WAVE] = (
            _wave(weeks),
            _wave(weeks + 0.25),
        )


@routine
def note_gap(state: Record, networks: Records, gap: int) -> None:
    """Before a gap passes: learn how long gaps are at this hour, and stop learning if due."""
    if state.stops_learning:
        state.stamps_to_learn = max(state.stamps_to_learn - gap, -1)
        for index in range(len(networks)):
            networks[index].frozen = state.stamps_to_learn < 0
    if state.week > 0:
        length = _log_gap(np.float64(gap) * state.seconds_per_stamp)
        _update_average(state.day_profile, _day_part(state), length, 1 / 64)


@inline
def _log_gap(seconds: float) -> float:
    return (float(log2(seconds + 1.0)) - 6.0) * 0.3


@inline
def _day_part(state: Record) -> int:
    return int(state.in_week / state.week * (7 * DAY_PARTS)) % DAY_PARTS


@inline
def _wave(turns: float) -> float:
    """A triangle wave of period 1, which stands in for a cosine."""
    return abs(6.0 * (turns - int(turns)) - 3.0) - 1.5


@inline
def _update_average(means: Records, index: int, value: float, rate: float) -> None:
    mean = np.float64(means[index])
    # The small term keeps a mean of zeros clear of the subnormal numbers.
    means[index] = mean + rate * (value - mean) + 1e-12


@inline
def note_selection(state: Record, role: int, size: int, new: int, unlisted: int) -> None:
    """Record the size of a selection, and its shares of new and of unlisted nodes."""
    state.stream_features[SOURCE_COUNT + role] = np.float64(log2(size)) * 0.5
    _update_average(state.stream_features, NEW_SOURCES + role, 4.0 * new / size, 1 / 16)
    _update_average(state.stream_features, POOL_SOURCES + role, 4.0 * unlisted / size, 1 / 16)


@routine
def introduce(model: MessageModel, code: int) -> int:
    """Number a new node, which the caller knows by this code."""
    state, nodes = model.state, model.nodes
    number = int(state.node_count)
    state.node_count += 1
    state.next_code = max(state.next_code, code + 1)
    node = nodes[number]
    node.code, node.born, node.newer, node.older = code, state.contacts, NONE, NONE
    store(nodes[number + 1].traces, 0, load(state.node_rule, INITIAL))
    set_weight(model.pools[SOURCE], number, 1.0)
    set_weight(model.pools[TARGET], number, 1.0)
    touch(state, nodes, number)
    return number


@routine
def touch(state: Record, nodes: Records, number: int) -> None:
    """Move a node to the front of the list of recent ones."""
    node = nodes[number]
    state.touches += 1
    node.touched = state.touches
    state.touch_ring[state.touches % RING] = number
    if state.most_recent == number:
        return
    if node.newer != NONE:
        nodes[node.newer].older = node.older
    if node.older != NONE:
        nodes[node.older].newer = node.newer
    node.newer, node.older = NONE, state.most_recent
    if state.most_recent != NONE:
        nodes[state.most_recent].newer = number
    state.most_recent = number


@inline
def find_half(pair_table: Ints, near: int, far: int) -> int:
    """The half-edge from `near` to `far`, which is 0 or 1 if they have never been in contact."""
    pair = max(find_pair(pair_table, min(near, far), max(near, far)), 0)
    return 2 * pair + (near > far)


@routine
def record_contact(model: MessageModel, source: int, target: int, half: int, copies: int) -> None:
    """Remember a contact, made `copies` times at once. `half` is from `find_half`."""
    state, nodes, pairs = model.state, model.nodes, model.pairs
    state.contacts += 1
    if half < 2:
        half += 2 * state.pair_count
        pair = pairs[state.pair_count]
        put_pair(model.pair_table, min(source, target), max(source, target), state.pair_count)
        state.pair_count += 1
        pair.ends[0], pair.ends[1] = min(source, target), max(source, target)
        store(pair.traces, 0, load(state.pair_rule, INITIAL))
    pair, side = pairs[half >> 1], half & 1
    kind = REPEAT if pair.last_side == side else REPLY
    if pair.copies[side] == 0:
        kind = FIRST_REPLY if pair.copies[1 - side] else OPENING
    pair.contact_count = min(pair.contact_count + 1, 1 << 30)
    pair.last_side, pair.copies[side] = side, min(copies, 1 << 30)
    sender, receiver = nodes[source], nodes[target]
    _note_contact(state, state.pair_rule, pair, kind, side == 1)
    _note_contact(state, state.node_rule, sender, kind, False)
    _note_contact(state, state.node_rule, receiver, kind, True)
    sender.day_phase += _PHASE_RATE * (state.stream_features[DAY_WAVE] - sender.day_phase)
    sender.late_day_phase += _PHASE_RATE * (
        state.stream_features[LATE_DAY_WAVE] - sender.late_day_phase
    )
    _put_first(pairs, sender, half)
    if source != target:
        _put_first(pairs, receiver, half ^ 1)
    touch(state, nodes, target)
    touch(state, nodes, source)
    state.last_source = source


@inline
def _note_contact(state: Record, rule: Buffer, holder: Record, kind: int, is_upper: bool) -> None:
    trace, idle = trace_now(rule, holder, state), state.seconds - holder.seconds
    trace = after_contact(rule, swap_halves(trace) if is_upper else trace, kind, idle)
    store(holder.traces, 0, swap_halves(trace) if is_upper else trace)
    holder.seconds, holder.contacts = state.seconds, state.contacts


@routine
def _put_first(pairs: Records, node: Record, half: int) -> None:
    """Move a half-edge to the front of its node's list of partners. Half-edge 0 ends the list."""
    if node.latest_half == half:
        return
    pair, side = pairs[half >> 1], half & 1
    newer, older = pair.newer[side], pair.older[side]
    pairs[newer >> 1].older[newer & 1] = older
    pairs[older >> 1].newer[older & 1] = newer
    pair.newer[side], pair.older[side] = 0, node.latest_half
    pairs[node.latest_half >> 1].newer[node.latest_half & 1] = half
    node.latest_half = half
