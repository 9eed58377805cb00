"""The law of a stream of messages, as decisions put to a channel.

A step is its gap in time, its number of sources, the set of them, and for each source the number
of its targets, the set of them, and how many copies each contact has.
"""

import math

from nechain.engine.channel import DRAW, SCORE, WRITE, Channel, is_exhausted, observes
from nechain.engine.decisions import flag
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.simd import WIDTH
from nechain.models.adaptive.messages.batch import Batch, look_ahead, want_rows
from nechain.models.adaptive.messages.candidates import describe_copies, focus_on, show_context
from nechain.models.adaptive.messages.recipient_sets import (
    LOG_LENGTH,
    LONGEST_ENTRY,
    add_member,
    open_basket,
)
from nechain.models.adaptive.messages.recording import (
    LONGEST_FELT_GAP,
    find_half,
    note_gap,
    pass_time,
    record_contact,
    touch,
)
from nechain.models.adaptive.messages.selection import select
from nechain.models.adaptive.messages.state import (
    COPIES,
    GAP,
    MOST_ROWS,
    NONE,
    SIZE,
    SOURCE,
    TARGET,
    Memory,
)
from nechain.models.adaptive.parts.numbers import faded, learnt_number
from nechain.support.arrays import Record, Records

WHEN, WHO, WHOM = range(3)
_LOW_BITS = (1 << 63) - 1
_PICKS_A_CALL = 1 << 14
# The most that can be written, at seven bytes a decision.
BYTES_A_SELECTION, BYTES_A_PICK = 7 * (MOST_ROWS + 128), 7 * 128


@kernel
def advance(channel: Channel, memory: Memory, batch: Batch) -> None:
    """Go on through the steps. Returns early for more room, on failure, or to let Python in."""
    state, progress, work = memory.state, batch.progress, 0
    progress.needs_room = 0
    while progress.step < len(batch.steps) and work < _PICKS_A_CALL:
        if channel.state.failed or not _can_write(channel, 0):
            return
        role = TARGET if progress.sources_done < progress.sources else SOURCE
        source = int(batch.picks[progress.sources_done].number if role else state.last_source)
        bits = channel.state.bits
        if progress.pending == 0:
            if memory.networks[GAP].context_inputs > WIDTH:
                focus_on(state, memory.nodes[source], memory.pairs)
            if role == SOURCE:
                _begin_step(channel, memory, batch)
                bits = channel.state.bits
            progress.pending = _selection_size(channel, memory, batch, role, source)
        if progress.pending > progress.events_left or is_exhausted(channel):
            channel.state.failed = True
        elif progress.pending > 0 and not _has_room(channel, memory, batch, progress.pending):
            progress.needs_room = progress.pending
        elif progress.pending > 0:
            _run_selection(channel, memory, batch, role, source)
        batch.steps[progress.step].bits[WHO + role] += channel.state.bits - bits
        if progress.needs_room:
            return
        work += progress.pending + 1
        progress.pending = 0
        if progress.sources_done == progress.sources:
            _end_step(channel, state, batch)


@inline
def _has_room(channel: Channel, memory: Memory, batch: Batch, size: int) -> bool:
    """Whether a selection of this size is sure to fit."""
    state, progress = memory.state, batch.progress
    nodes, pairs = state.node_count + size + 1, state.pair_count + size
    return bool(
        nodes <= min(len(memory.nodes), memory.pools.shape[1] >> 1)
        and pairs <= min(len(memory.pairs), len(memory.pair_table) >> 2)
        and min(state.log_used + LONGEST_ENTRY, LOG_LENGTH) <= len(memory.log)
        and progress.sources + size <= len(batch.picks)
        and (observes(channel) or progress.row + size <= len(batch.rows))
        and _can_write(channel, size)
    )


@inline
def _can_write(channel: Channel, size: int) -> bool:
    spare = len(channel.tape) - channel.state.position
    return bool(channel.state.mode != WRITE or spare >= BYTES_A_SELECTION + BYTES_A_PICK * size)


@inline
def _begin_step(channel: Channel, memory: Memory, batch: Batch) -> None:
    state, step = memory.state, batch.steps[batch.progress.step]
    if observes(channel):
        look_ahead(memory, batch, int(step.end))
    step.foreseen, bits = state.mean_contacts, channel.state.bits
    if state.steps > 0:
        is_huge = channel.state.mode != DRAW and flag(channel, 2.0**-30, step.gap < 0)
        show_context(state, memory.networks[GAP], memory.cells)
        if channel.state.mode != DRAW:
            state.largest_numbers[GAP] = faded(state.largest_numbers[GAP], state.steps)
        gap = _number(channel, memory, GAP, int(step.gap & _LOW_BITS))
        step.gap = gap | ~_LOW_BITS if is_huge else gap
        gap = min(gap, LONGEST_FELT_GAP) + 1
        note_gap(state, memory.networks, gap)
        pass_time(state, gap)
    step.bits[WHEN] = channel.state.bits - bits


@inline
def _end_step(channel: Channel, state: Record, batch: Batch) -> None:
    progress, step = batch.progress, batch.steps[batch.progress.step]
    if observes(channel):
        progress.row = step.end
    step.end = progress.row
    step.expected, step.variance = channel.state.expected, channel.state.variance
    channel.state.bits = channel.state.expected = channel.state.variance = 0.0
    state.steps += 1
    rate = max(1.0 / state.steps, 1 / 16)
    state.mean_contacts += rate * (progress.step_contacts - state.mean_contacts)
    progress.step += 1
    progress.sources = progress.sources_done = progress.step_contacts = state.step_copies = 0


@inline
def _selection_size(channel: Channel, memory: Memory, batch: Batch, role: int, source: int) -> int:
    """How many sources a step has, or how many targets a source. Just one is quickest to code."""
    state, size = memory.state, 0
    if observes(channel):
        first, stop = int(batch.progress.row), int(batch.steps[batch.progress.step].end)
        if role == TARGET:
            first, stop = int(batch.guests[memory.nodes[source].code].first[SOURCE]), NONE
        size = want_rows(batch, state, memory.nodes, role, first, stop)
    show_context(state, memory.networks[SIZE + role], memory.cells)
    # For sources, 0 and 1 change places.
    number = _number(channel, memory, SIZE + role, size - 1 if role else size ^ (size < 2))
    return min(number, _LOW_BITS - 1) + 1 if role else number ^ (number < 2)


@routine
def _number(channel: Channel, memory: Memory, which: int, observed: int) -> int:
    state, network = memory.state, memory.networks[which]
    number = learnt_number(channel, network, memory.cells, state.latest_numbers[which], observed)
    if channel.state.mode == DRAW:
        # Far beyond all experience, the heads are untrained, and one draw could fill the memory.
        return number if number <= state.largest_numbers[which] else 0
    state.largest_numbers[which] = max(state.largest_numbers[which], number)
    return number


@inline
def _run_selection(channel: Channel, memory: Memory, batch: Batch, role: int, source: int) -> None:
    state, nodes, progress = memory.state, memory.nodes, batch.progress
    known, bits = int(state.node_count), channel.state.bits
    picks = batch.picks[progress.sources : progress.sources + progress.pending]
    picks = picks[: select(channel, memory, batch, role, source, picks)]
    if role == SOURCE:
        progress.sources = state.step_sources = len(picks)
        for index in range(len(picks)):
            touch(state, nodes, int(picks[index].number))
            nodes[picks[index].number].waiting = 1.0
    else:
        _record_targets(channel, memory, batch, source, picks)
        nodes[source].waiting = 0.0
        progress.sources_done += 1
    if channel.state.mode == SCORE:
        _share_bits(channel, batch, nodes, role, known, picks, bits)
    if observes(channel):
        for index in range(len(picks)):
            batch.guests[nodes[picks[index].number].code].rows[role] = 0


@inline
def _record_targets(
    channel: Channel, memory: Memory, batch: Batch, source: int, picks: Records
) -> None:
    state, nodes, progress = memory.state, memory.nodes, batch.progress
    basket = open_basket(memory, source, len(picks))
    for index in range(len(picks)):
        target = int(picks[index].number)
        half, code = find_half(memory.pair_table, source, target), nodes[target].code
        before = int(memory.pairs[half >> 1].copies[half & 1])
        describe_copies(state, memory.networks[COPIES], memory.cells, before)
        repeats = int(batch.guests[code].rows[TARGET]) - 1 if observes(channel) else 0
        repeats = _number(channel, memory, COPIES, repeats)
        if repeats >= progress.events_left:
            channel.state.failed = True
            return
        progress.events_left -= repeats + 1
        progress.step_contacts += repeats + 1
        state.step_copies = repeats + 1
        if not observes(channel):
            row = batch.rows[progress.row]
            row.ends[SOURCE], row.ends[TARGET], row.copies = nodes[source].code, code, repeats + 1
            progress.row += 1
        record_contact(memory, source, target, half, repeats + 1)
        if basket:
            add_member(memory.log, nodes, basket, target)


@routine
def _share_bits(
    channel: Channel,
    batch: Batch,
    nodes: Records,
    role: int,
    known: int,
    picks: Records,
    bits_before: float,
) -> None:
    """Give each row its pick's own cost, and an equal share of the rest of the selection's."""
    shared = channel.state.bits - bits_before
    for index in range(len(picks)):
        shared -= picks[index].bits
    for index in range(len(picks)):
        pick = picks[index]
        # Naming a new node costs as much as naming any one of the nodes seen.
        naming = math.log2(pick.number + 1) if pick.number >= known else 0.0
        channel.state.bits += naming
        channel.state.expected += naming
        guest = batch.guests[nodes[pick.number].code]
        row, bits = guest.first[role], pick.bits + naming + shared / len(picks)
        while row != NONE:
            batch.rows[row].bits[role] = bits / guest.rows[role]
            row = batch.rows[row].next[role]
