"""The law of a stream of messages, as decisions put to a channel.

A step is its gap in time, its number of sources, the set of them, and for each source the number
of its targets, the set of them, and how many copies each contact has.
"""

import math

from nechain.engine.channel import DRAW, SCORE, WRITE, Channel, is_exhausted, observes
from nechain.engine.decisions import flag
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.simd import WIDTH
from nechain.models.adaptive.messages.batch import MessageBatch, look_ahead, want_rows
from nechain.models.adaptive.messages.candidates import describe_copies, focus_on, show_context
from nechain.models.adaptive.messages.recipient_sets import (
    LOG_LENGTH,
    LONGEST_ENTRY,
    add_member,
    open_set,
)
from nechain.models.adaptive.messages.recording import (
    LONGEST_GAP,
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
    MessageModel,
)
from nechain.models.adaptive.parts.numbers import decayed_maximum, learnt_number
from nechain.support.arrays import Record, Records

WHEN, WHO, WHOM = range(3)
_LOW_BITS = (1 << 63) - 1
_CHOICES_PER_CALL = 1 << 14
# The most that can be written, at seven bytes a decision.
BYTES_PER_SELECTION, BYTES_PER_CHOICE = 7 * (MOST_ROWS + 128), 7 * 128


@kernel
def advance(channel: Channel, model: MessageModel, batch: MessageBatch) -> None:
    """Run the steps. It returns early for more room, on failure, and so that Ctrl-C works."""
    state, progress, work = model.state, batch.progress, 0
    progress.needs_room = 0
    while progress.step < len(batch.steps) and work < _CHOICES_PER_CALL:
        if channel.state.failed or not _can_write(channel, 0):
            return
        role = TARGET if progress.sources_done < progress.sources else SOURCE
        source = int(batch.choices[progress.sources_done].number if role else state.last_source)
        bits = channel.state.bits
        if progress.pending == 0:
            if model.networks[GAP].context_inputs > WIDTH:
                focus_on(state, model.nodes[source], model.pairs)
            if role == SOURCE:
                _begin_step(channel, model, batch)
                bits = channel.state.bits
            progress.pending = _selection_size(channel, model, batch, role, source)
        if progress.pending > progress.events_left or is_exhausted(channel):
            channel.state.failed = True
        elif progress.pending > 0 and not _has_room(channel, model, batch, progress.pending):
            progress.needs_room = progress.pending
        elif progress.pending > 0:
            _run_selection(channel, model, batch, role, source)
        batch.steps[progress.step].bits[WHO + role] += channel.state.bits - bits
        if progress.needs_room:
            return
        work += progress.pending + 1
        progress.pending = 0
        if progress.sources_done == progress.sources:
            _end_step(channel, state, batch)


@inline
def _has_room(channel: Channel, model: MessageModel, batch: MessageBatch, size: int) -> bool:
    """Whether a selection of this size is sure to fit."""
    state, progress = model.state, batch.progress
    nodes, pairs = state.node_count + size + 1, state.pair_count + size
    return bool(
        nodes <= min(len(model.nodes), model.pools.shape[1] >> 1)
        and pairs <= min(len(model.pairs), len(model.pair_table) >> 2)
        and min(state.log_used + LONGEST_ENTRY, LOG_LENGTH) <= len(model.log)
        and progress.sources + size <= len(batch.choices)
        and (observes(channel) or progress.row + size <= len(batch.rows))
        and _can_write(channel, size)
    )


@inline
def _can_write(channel: Channel, size: int) -> bool:
    spare = len(channel.tape) - channel.state.position
    return bool(
        channel.state.mode != WRITE or spare >= BYTES_PER_SELECTION + BYTES_PER_CHOICE * size
    )


@inline
def _begin_step(channel: Channel, model: MessageModel, batch: MessageBatch) -> None:
    state, step = model.state, batch.steps[batch.progress.step]
    if observes(channel):
        look_ahead(model, batch, int(step.end))
    step.forecast, bits = state.mean_contacts, channel.state.bits
    if state.steps > 0:
        is_huge = channel.state.mode != DRAW and flag(channel, 2.0**-30, step.gap < 0)
        show_context(state, model.networks[GAP], model.cells)
        if channel.state.mode != DRAW:
            state.largest_numbers[GAP] = decayed_maximum(state.largest_numbers[GAP], state.steps)
        gap = _number(channel, model, GAP, int(step.gap & _LOW_BITS))
        step.gap = gap | ~_LOW_BITS if is_huge else gap
        gap = min(gap, LONGEST_GAP) + 1
        note_gap(state, model.networks, gap)
        pass_time(state, gap)
    step.bits[WHEN] = channel.state.bits - bits


@inline
def _end_step(channel: Channel, state: Record, batch: MessageBatch) -> None:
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
def _selection_size(
    channel: Channel, model: MessageModel, batch: MessageBatch, role: int, source: int
) -> int:
    """How many sources a step has, or how many targets a source. Just one is quickest to code."""
    state, size = model.state, 0
    if observes(channel):
        first, stop = int(batch.progress.row), int(batch.steps[batch.progress.step].end)
        if role == TARGET:
            first, stop = int(batch.by_code[model.nodes[source].code].first[SOURCE]), NONE
        size = want_rows(batch, state, model.nodes, role, first, stop)
    show_context(state, model.networks[SIZE + role], model.cells)
    # For sources, 0 and 1 change places.
    number = _number(channel, model, SIZE + role, size - 1 if role else size ^ (size < 2))
    return min(number, _LOW_BITS - 1) + 1 if role else number ^ (number < 2)


@routine
def _number(channel: Channel, model: MessageModel, which: int, observed: int) -> int:
    state, network = model.state, model.networks[which]
    number = learnt_number(channel, network, model.cells, state.latest_numbers[which], observed)
    if channel.state.mode == DRAW:
        # The heads for unseen magnitudes are untrained, and one draw could exhaust memory.
        return number if number <= state.largest_numbers[which] else 0
    state.largest_numbers[which] = max(state.largest_numbers[which], number)
    return number


@inline
def _run_selection(
    channel: Channel, model: MessageModel, batch: MessageBatch, role: int, source: int
) -> None:
    state, nodes, progress = model.state, model.nodes, batch.progress
    known, bits = int(state.node_count), channel.state.bits
    choices = batch.choices[progress.sources : progress.sources + progress.pending]
    choices = choices[: select(channel, model, batch, role, source, choices)]
    if role == SOURCE:
        progress.sources = state.step_sources = len(choices)
        for index in range(len(choices)):
            touch(state, nodes, int(choices[index].number))
            nodes[choices[index].number].waiting = 1.0
    else:
        _record_targets(channel, model, batch, source, choices)
        nodes[source].waiting = 0.0
        progress.sources_done += 1
    if channel.state.mode == SCORE:
        _share_bits(channel, batch, nodes, role, known, choices, bits)
    if observes(channel):
        for index in range(len(choices)):
            batch.by_code[nodes[choices[index].number].code].rows[role] = 0


@inline
def _record_targets(
    channel: Channel, model: MessageModel, batch: MessageBatch, source: int, choices: Records
) -> None:
    state, nodes, progress = model.state, model.nodes, batch.progress
    set_id = open_set(model, source, len(choices))
    for index in range(len(choices)):
        target = int(choices[index].number)
        half, code = find_half(model.pair_table, source, target), nodes[target].code
        before = int(model.pairs[half >> 1].copies[half & 1])
        describe_copies(state, model.networks[COPIES], model.cells, before)
        repeats = int(batch.by_code[code].rows[TARGET]) - 1 if observes(channel) else 0
        repeats = _number(channel, model, COPIES, repeats)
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
        record_contact(model, source, target, half, repeats + 1)
        if set_id:
            add_member(model.log, nodes, set_id, target)


@routine
def _share_bits(
    channel: Channel,
    batch: MessageBatch,
    nodes: Records,
    role: int,
    known: int,
    choices: Records,
    bits_before: float,
) -> None:
    """Give each row its own choice's bits, and an equal share of the selection's others."""
    shared = channel.state.bits - bits_before
    for index in range(len(choices)):
        shared -= choices[index].bits
    for index in range(len(choices)):
        choice = choices[index]
        # Naming a new node costs as much as naming any one of the nodes seen.
        naming = math.log2(choice.number + 1) if choice.number >= known else 0.0
        channel.state.bits += naming
        channel.state.expected += naming
        entry = batch.by_code[nodes[choice.number].code]
        row, bits = entry.first[role], choice.bits + naming + shared / len(choices)
        while row != NONE:
            batch.rows[row].bits[role] = bits / entry.rows[role]
            row = batch.rows[row].next[role]
