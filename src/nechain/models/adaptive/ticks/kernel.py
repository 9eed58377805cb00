"""The compiled loop over ticks, under any channel.

A tick is coded as its time, the nodes that come and go, the known pairs that change, and the new
pairs. When its rows are given, the items that they change are marked first, so that each observed
outcome can be looked up in O(1).
"""

from nechain.engine.channel import DRAW, READ, WRITE, Channel, is_exhausted, observes
from nechain.engine.jit import inline, kernel, routine
from nechain.history.events import ADD_EDGE, ADD_NODE, CONTACT
from nechain.models.adaptive.parts.pairs import ABSENT, find_pair
from nechain.models.adaptive.ticks.candidates import initiates
from nechain.models.adaptive.ticks.changes import (
    EMPTY,
    LEAP,
    NEGATIVE,
    ODD,
    add_row,
    change_presence,
    counted_flag,
    share_bits,
    tick_number,
)
from nechain.models.adaptive.ticks.count_forecast import forecast_counts, update_forecasters
from nechain.models.adaptive.ticks.graph import new_node
from nechain.models.adaptive.ticks.pools import pool_of, wake, watch
from nechain.models.adaptive.ticks.selection import ask_watched, choose_from_pool
from nechain.models.adaptive.ticks.state import (
    BEGIN,
    BYTES_PER_ITEM,
    END,
    FIRST_ITEM,
    LEAVE,
    NEWCOMERS,
    ODD_GAP,
    PAIR,
    PRESENCE,
    QUESTIONS,
    RETURN,
    SILENT_QUEUE,
    START,
    WHOLE_GAP,
    TickModel,
)
from nechain.support.arrays import Record, Records

_LARGEST_STAMP = 2**63 - 1
_LONGEST_SILENCE = 1 << 24
_WORK_PER_CALL = 1 << 20


@inline
def _holds_contact(rows: Records, first: int, stop: int) -> bool:
    """Whether a given step has a contact. In net form, contacts come last."""
    return bool(stop > first and rows[stop - 1].event == CONTACT)


@routine
def _mark_given(model: TickModel, kind: int, first: int, stop: int) -> None:
    """Mark the items of one kind that some rows change, once the kinds before it are decided."""
    state, nodes = model.state, model.nodes
    for link in range(first, stop):
        row = model.rows[link]
        later, earlier = (
            int(max(row.source, row.target)),
            int(min(row.source, row.target)),
        )
        if kind == PRESENCE:
            state.newcomers = max(state.newcomers, later + 1 - state.node_count)
            if row.event < ADD_EDGE and later >= state.node_count:
                nodes[later].rows = link
            elif row.event < ADD_EDGE:
                _want(model, int(nodes[later].presence), link)
            elif row.event == CONTACT and state.stateful:
                for number in (later, earlier):
                    if number < state.node_count and not nodes[number].present:
                        _want(model, int(nodes[number].presence), 0)
        elif row.event < ADD_EDGE or row.placed:
            continue
        elif kind == PAIR:
            index = find_pair(model.pairs, later, earlier)
            if index != ABSENT and (model.items[index].up or model.items[index].watched):
                row.placed = True
                _want(model, index, link)
        else:
            initiator = later if initiates(state, nodes, later, earlier) else earlier
            _want(model, int(nodes[initiator].presence) + 1, link)


@inline
def _want(model: TickModel, index: int, link: int) -> None:
    """Add a row, if there is one, to an item's chain. An item in a pool joins that pool's queue."""
    state, item = model.state, model.items[index]
    if link:
        model.rows[link].next, item.rows = item.rows, link
    if not item.wanted and not item.watched:
        pool = pool_of(item)
        model.queues[pool, state.queued[pool]] = index if item.kind == PAIR else item.ends[0]
        state.queued[pool] += 1
    item.wanted = True


@kernel
def run_steps(channel: Channel, model: TickModel, steps: Records, first: int) -> int:
    """Go on from step `first`, and return where to go on from after a pause or for more room.

    When observing, each step gives its stamp and the end of its rows; otherwise they are filled in.
    """
    state, done = model.state, first
    state.work = 0
    while done < len(steps) and state.work < _WORK_PER_CALL and _has_room(channel, model):
        _step(channel, model, steps[done])
        done += 1
        channel.state.failed |= is_exhausted(channel)
        if channel.state.failed:
            break
    return done


@inline
def _has_room(channel: Channel, model: TickModel) -> bool:
    """Whether a step can spend its whole budget, each unit making a node, a pair or a row."""
    state = model.state
    nodes, items = state.node_count + state.room, state.item_count + 2 * state.room
    return bool(
        nodes < min(len(model.nodes), state.node_leaves)
        and items < min(len(model.items), state.item_leaves)
        and 4 * (state.item_count - 2 * state.node_count + state.room) <= len(model.pairs)
        and (observes(channel) or state.row_count + state.room <= len(model.rows))
        and (
            channel.state.mode != WRITE
            or channel.state.position + BYTES_PER_ITEM * items <= len(channel.tape)
        )
    )


@inline
def _step(channel: Channel, model: TickModel, step: Record) -> None:
    state, totals = model.state, channel.state
    totals.bits = totals.expected = totals.variance = 0.0
    forecast_counts(state, step)
    step.stamp = _advance_clock(channel, model, step.stamp)
    step.when, first_row = totals.bits, state.row_count
    _open_tick(channel, model, step.stamp)
    # A step of samples is there because of a contact, but for the odd one that is empty.
    state.owes_contact = not state.stateful and not counted_flag(
        channel, state, EMPTY, not _holds_contact(model.rows, first_row, step.end)
    )
    for kind in range(3):
        spent = totals.bits
        if observes(channel):
            _mark_given(model, kind, first_row, step.end)
        if state.stateful or kind == START:
            pool = LEAVE if kind == PRESENCE else END if kind == PAIR else BEGIN
            for offset in range(2 if kind == PRESENCE else 1):
                choose_from_pool(channel, model, RETURN if offset else pool)
        ask_watched(channel, model, kind)
        if kind == PRESENCE:
            _add_new_nodes(channel, model)
        if kind == PAIR:
            state.whom_bits = totals.bits - spent
    _close_tick(channel, model)
    totals.failed |= observes(channel) and state.row_count != step.end
    totals.failed |= totals.mode == READ and state.budget <= 0
    step.end, step.whom = state.row_count, state.whom_bits
    step.who, step.expected = totals.bits - step.when - step.whom, totals.expected
    step.variance = totals.variance


@routine
def _advance_clock(channel: Channel, model: TickModel, observed: int) -> int:
    """Decide the step's stamp: a gap in whole intervals, any other gap, or an absolute stamp."""
    state, last = model.state, model.state.stamp
    # A leap is for the first step, and for a gap too long for 63 bits.
    longest = _LARGEST_STAMP - max(last, 0)
    is_leap = state.step == 0
    if not is_leap and last < 0 and channel.state.mode != DRAW:
        is_leap = counted_flag(channel, state, LEAP, observed > _LARGEST_STAMP + last)
    if is_leap:
        is_negative = counted_flag(channel, state, NEGATIVE, observed < 0)
        number, unit, given = ODD_GAP, 0, ~observed if observed < 0 else observed
    else:
        is_negative, gap = False, observed - last if observes(channel) else 1
        is_odd = state.interval > 1 and counted_flag(channel, state, ODD, gap % state.interval != 0)
        number, unit = ODD_GAP if is_odd else WHOLE_GAP, 1 if is_odd else state.interval
        given = gap // unit - 1
    network = model.networks[QUESTIONS + number]
    outcome = tick_number(channel, state, network, model.cells, number, 0.0, given)
    if is_leap:
        stamp, state.elapsed = ~outcome if is_negative else outcome, 1
    else:
        gap = min(outcome, longest // unit - 1) * unit + unit
        stamp, state.elapsed = last + gap, min(max(gap // state.interval, 1), _LONGEST_SILENCE)
    channel.state.failed |= state.step > 0 and stamp <= last
    state.stamp = stamp
    return int(stamp)


@routine
def _open_tick(channel: Channel, model: TickModel, stamp: int) -> None:
    state = model.state
    state.step += 1
    state.tick += state.elapsed
    state.budget, state.newcomers, state.choices = state.room, 0, 0
    state.momentum = 0.0
    for index in range(FIRST_ITEM):
        model.items[index].updated = state.tick
    model.nodes[0].updated = state.tick
    for question in range(QUESTIONS):
        for column in range(2):
            state.outcome_counts[question, column] = 0
    if stamp > state.learn_until and not state.frozen:
        state.frozen = True
        for network in range(len(model.networks)):
            model.networks[network].frozen = True
    # Asking about everything is worth it, and affordable, only where ticks are large.
    typical = state.typical_changes
    affordable = typical * min(float(state.sweep_ratio), 4.0 * typical)
    state.sweeping = state.stateful and state.item_count <= affordable
    if state.sweeping:
        for index in range(state.item_count - 1, FIRST_ITEM - 1, -1):
            if not model.items[index].watched:
                watch(model, index)


@inline
def _add_new_nodes(channel: Channel, model: TickModel) -> None:
    state, network = model.state, model.networks[QUESTIONS + NEWCOMERS]
    count = tick_number(channel, state, network, model.cells, NEWCOMERS, 0.0, state.newcomers)
    for _ in range(min(count, state.budget)):
        spent, index = channel.state.bits, new_node(model)
        item, node = model.items[index], model.nodes[state.node_count - 1]
        item.rows, node.rows = node.rows, 0
        if state.stateful:
            wake(model, index)
        change_presence(channel, model, index, True)
        share_bits(model.rows, int(item.rows), channel.state.bits - spent, 0.0)
        item.rows = 0


@routine
def _close_tick(channel: Channel, model: TickModel) -> None:
    state = model.state
    for place in range(state.silent_count):
        number = int(model.queues[SILENT_QUEUE, place])
        node = model.nodes[number]
        # Only a draw, or damage, leaves a node that no contact has brought, or that needs a row.
        if not node.has_contact or node.degree > 0:
            add_row(channel, model, ADD_NODE, number, 0)
        node.silent = False
    state.silent_count = 0
    for back in range(1, min(state.recent_count - state.recent_before, len(state.recent)) + 1):
        number = int(state.recent[(state.recent_count - back) % len(state.recent)])
        model.nodes[number].last_active = state.tick
    state.recent_before = state.recent_count
    # One huge step, such as the first, must not make sweeps look affordable.
    typical = state.typical_changes
    state.typical_changes += (min(float(state.changes), 4 * typical + 64) - typical) / min(
        state.step, 16
    )
    if channel.state.mode != DRAW and state.step > 1:
        state.largest_step = max(state.largest_step, state.room - state.budget)
    state.usual_choices += (state.choices - state.usual_choices) / min(max(state.step - 1, 1), 64)
    state.last_changes, state.changes = state.changes, 0
    update_forecasters(state)
