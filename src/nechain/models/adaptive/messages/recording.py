"""Remembering what happens: the clocks, new nodes, and contacts."""

import numpy as np

from nechain.engine.fast_math import log2
from nechain.engine.jit import inline, routine
from nechain.engine.simd import WIDTH, Buffer, load, store, swap_halves
from nechain.engine.sum_tree import set_weight
from nechain.models.adaptive.messages.state import DAY_PARTS, NONE, RING, SOURCE, TARGET, Memory
from nechain.models.adaptive.messages.traces import (
    FIRST_REPLY,
    INITIAL,
    OPENING,
    REPLY,
    SEQUEL,
    after_contact,
    trace_now,
)
from nechain.models.adaptive.parts.pairs import find_pair, put_pair
from nechain.support.arrays import Ints, Record, Records

LONGEST_FELT_GAP = 1 << 62
_HABIT_RATE = np.float32(0.15)
# The pulse is what every network knows of the stream as a whole.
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
    """Move the clocks on by so many stamps, and the pulse with them."""
    pulse, seconds = state.pulse, np.float64(gap) * state.seconds_per_stamp
    state.seconds += seconds
    length = _felt_length(seconds)
    pulse[EARLIER_GAP], pulse[LAST_GAP] = pulse[LAST_GAP], length
    _follow(pulse, RECENT_GAPS, length, 1 / 6)
    _follow(pulse, USUAL_GAPS, length, 1 / 48)
    pulse[KNOWN_NODES] = (np.float64(log2(state.node_count + 1)) - 8.0) * 0.3
    if state.week > 0:
        state.in_week = (state.in_week + gap % state.week) % state.week
        weeks = state.in_week / state.week
        pulse[GAPS_AT_THIS_HOUR] = state.day_profile[_day_part(state)]
        pulse[DAY_WAVE], pulse[LATE_DAY_WAVE] = _wave(7.0 * weeks), _wave(7.0 * weeks + 0.25)
        pulse[WEEK_WAVE], pulse[LATE_WEEK_WAVE] = _wave(weeks), _wave(weeks + 0.25)


@routine
def note_gap(state: Record, networks: Records, gap: int) -> None:
    """Before a gap passes: learn how long gaps are at this hour, and stop learning if due."""
    if state.stops_learning:
        state.stamps_to_learn = max(state.stamps_to_learn - gap, -1)
        for index in range(len(networks)):
            networks[index].frozen = state.stamps_to_learn < 0
    if state.week > 0:
        length = _felt_length(np.float64(gap) * state.seconds_per_stamp)
        _follow(state.day_profile, _day_part(state), length, 1 / 64)


@inline
def _felt_length(seconds: float) -> float:
    return (float(log2(seconds + 1.0)) - 6.0) * 0.3


@inline
def _day_part(state: Record) -> int:
    return int(state.in_week / state.week * (7 * DAY_PARTS)) % DAY_PARTS


@inline
def _wave(turns: float) -> float:
    return abs(6.0 * (turns - int(turns)) - 3.0) - 1.5


@inline
def _follow(means: Records, index: int, value: float, rate: float) -> None:
    mean = np.float64(means[index])
    # The small term keeps a mean of zeros clear of the subnormal numbers.
    means[index] = mean + rate * (value - mean) + 1e-12


@inline
def note_selection(state: Record, role: int, size: int, new: int, unlisted: int) -> None:
    """Tell the pulse how many nodes were picked, and how many of them were new or unlisted."""
    state.pulse[SOURCE_COUNT + role] = np.float64(log2(size)) * 0.5
    _follow(state.pulse, NEW_SOURCES + role, 4.0 * new / size, 1 / 16)
    _follow(state.pulse, POOL_SOURCES + role, 4.0 * unlisted / size, 1 / 16)


@routine
def introduce(memory: Memory, code: int) -> int:
    """Number a new node, which the caller knows by this code."""
    state, nodes = memory.state, memory.nodes
    number = int(state.node_count)
    state.node_count += 1
    state.next_code = max(state.next_code, code + 1)
    node = nodes[number]
    node.code, node.born, node.newer, node.older = code, state.contacts, NONE, NONE
    store(nodes[number + 1].lanes, 0, load(state.node_rule, INITIAL))
    set_weight(memory.pools[SOURCE], number, 1.0)
    set_weight(memory.pools[TARGET], number, 1.0)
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
    """The pair of two nodes as `near` sees it, which is 0 or 1 if they have never met."""
    pair = max(find_pair(pair_table, min(near, far), max(near, far)), 0)
    return 2 * pair + (near > far)


@routine
def record_contact(memory: Memory, source: int, target: int, half: int, copies: int) -> None:
    """Remember a contact, made `copies` times at once. `half` is from `find_half`."""
    state, nodes, pairs = memory.state, memory.nodes, memory.pairs
    state.contacts += 1
    if half < 2:
        half += 2 * state.pair_count
        pair = pairs[state.pair_count]
        put_pair(memory.pair_table, min(source, target), max(source, target), state.pair_count)
        state.pair_count += 1
        pair.ends[0], pair.ends[1] = min(source, target), max(source, target)
        store(pair.lanes, 0, load(state.pair_rule, INITIAL))
    pair, side = pairs[half >> 1], half & 1
    kind = SEQUEL if pair.last_side == side else REPLY
    if pair.copies[side] == 0:
        kind = FIRST_REPLY if pair.copies[1 - side] else OPENING
    pair.meetings = min(pair.meetings + 1, 1 << 30)
    pair.last_side, pair.copies[side] = side, min(copies, 1 << 30)
    sender, receiver = nodes[source], nodes[target]
    _note_contact(state, state.pair_rule, pair, kind, side == 1)
    _note_contact(state, state.node_rule, sender, kind, False)
    _note_contact(state, state.node_rule, receiver, kind, True)
    sender.habit += _HABIT_RATE * (state.pulse[DAY_WAVE] - sender.habit)
    sender.late_habit += _HABIT_RATE * (state.pulse[LATE_DAY_WAVE] - sender.late_habit)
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
    store(holder.lanes, 0, swap_halves(trace) if is_upper else trace)
    holder.seconds, holder.contacts = state.seconds, state.contacts


@routine
def _put_first(pairs: Records, node: Record, half: int) -> None:
    """Move a half to the front of its node's list of partners. Half 0 ends the list."""
    if node.latest_half == half:
        return
    pair, side = pairs[half >> 1], half & 1
    newer, older = pair.newer[side], pair.older[side]
    pairs[newer >> 1].older[newer & 1] = older
    pairs[older >> 1].newer[older & 1] = newer
    pair.newer[side], pair.older[side] = 0, node.latest_half
    pairs[node.latest_half >> 1].newer[node.latest_half & 1] = half
    node.latest_half = half
