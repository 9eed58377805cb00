"""One tick after another, under any channel: its time, its nodes, its pairs, its new pairs.

How many additions and removals a step is expected to hold, before any of it is seen.

Marking the items that a given step changes, so that each question can be answered at once.
"""

import numpy as np

from nechain.engine.channel import DRAW, READ, WRITE, Channel, is_exhausted, observes
from nechain.engine.jit import inline, kernel, routine
from nechain.history.events import ADD_EDGE, ADD_NODE, CONTACT
from nechain.models.adaptive.parts.pairs import ABSENT, find_pair
from nechain.models.adaptive.ticks.candidates import outranks
from nechain.models.adaptive.ticks.changes import (
    EMPTY,
    LEAP,
    NEGATIVE,
    ODD,
    add_row,
    change_presence,
    counted_flag,
    credit,
    tick_number,
)
from nechain.models.adaptive.ticks.graph import new_node
from nechain.models.adaptive.ticks.pools import pool_of, wake, watch
from nechain.models.adaptive.ticks.selection import ask_watched, pick_from_pool
from nechain.models.adaptive.ticks.state import (
    BEGIN,
    BYTES_PER_ITEM,
    END,
    FIRST_ITEM,
    FORECASTERS,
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
    World,
)
from nechain.support.arrays import Record, Records

# Each forecaster is a moving average, which gives the latest count this share.
_SHARES = np.array([1, 1 / 4, 1 / 16, 1 / 128])
_STEPS_JUDGED = 64


@inline
def foresee_counts(state: Record, step: Record) -> None:
    """Blend the forecasters, by how little each has missed lately."""
    for sign in range(2):
        weighted, weights = 0.0, 0.0
        for forecaster in range(FORECASTERS):
            miss = state.misses[sign, forecaster] + 1e-3
            weight = 1.0 / (miss * miss * miss * miss)
            weighted += weight * state.averages[sign, forecaster]
            weights += weight
        step.foreseen[sign] = state.foreseen[sign] = weighted / weights


@inline
def review_forecast(state: Record) -> None:
    """Take in the step's counts. The first step builds the graph, so the second replaces it."""
    is_under_way = state.step > 2
    for sign in range(2):
        count, state.counts[sign] = state.counts[sign], 0.0
        if is_under_way:
            # A mass change must not make the next one seem usual.
            count = min(count, 3.0 * state.foreseen[sign] + 8.0)
        for forecaster in range(FORECASTERS):
            average, missed = state.averages[sign, forecaster], state.misses[sign, forecaster]
            miss = np.sqrt(count) - np.sqrt(average)
            if is_under_way:
                state.misses[sign, forecaster] += (miss * miss - missed) / _STEPS_JUDGED
            share = max(_SHARES[forecaster], 1.0 / max(state.step - 1, 1))
            state.averages[sign, forecaster] = max(average + share * (count - average), 1e-6)


@inline
def holds_contact(rows: Records, first: int, stop: int) -> bool:
    """Whether a given step has a contact. In net form, contacts come last."""
    return bool(stop > first and rows[stop - 1].event == CONTACT)


@routine
def mark_given(world: World, kind: int, first: int, stop: int) -> None:
    """Mark the items of one kind that some rows change, once the kinds before it are decided."""
    state, nodes = world.state, world.nodes
    for link in range(first, stop):
        row = world.rows[link]
        later, earlier = (
            int(max(row.source, row.target)),
            int(min(row.source, row.target)),
        )
        if kind == PRESENCE:
            state.newcomers = max(state.newcomers, later + 1 - state.node_count)
            if row.event < ADD_EDGE and later >= state.node_count:
                nodes[later].rows = link
            elif row.event < ADD_EDGE:
                _want(world, int(nodes[later].presence), link)
            elif row.event == CONTACT and state.stateful:
                for number in (later, earlier):
                    if number < state.node_count and not nodes[number].present:
                        _want(world, int(nodes[number].presence), 0)
        elif row.event < ADD_EDGE or row.placed:
            continue
        elif kind == PAIR:
            index = find_pair(world.pairs, later, earlier)
            if index != ABSENT and (world.items[index].up or world.items[index].watched):
                row.placed = True
                _want(world, index, link)
        else:
            senior = later if outranks(state, nodes, later, earlier) else earlier
            _want(world, int(nodes[senior].presence) + 1, link)


@inline
def _want(world: World, index: int, link: int) -> None:
    """Add a row, if there is one, to an item's chain. An item in a pool joins that pool's queue."""
    state, item = world.state, world.items[index]
    if link:
        world.rows[link].next, item.rows = item.rows, link
    if not item.wanted and not item.watched:
        pool = pool_of(item)
        world.queues[pool, state.queued[pool]] = index if item.kind == PAIR else item.ends[0]
        state.queued[pool] += 1
    item.wanted = True


_LARGEST_STAMP = 2**63 - 1
_LONGEST_SILENCE = 1 << 24
_WORK_PER_CALL = 1 << 20


@kernel
def run_steps(channel: Channel, world: World, steps: Records, first: int) -> int:
    """Go on from step `first`, and return where to go on from after a pause or for more room.

    When observing, each step gives its stamp and the end of its rows; otherwise they are filled in.
    """
    state, done = world.state, first
    state.work = 0
    while done < len(steps) and state.work < _WORK_PER_CALL and _has_room(channel, world):
        _step(channel, world, steps[done])
        done += 1
        channel.state.failed |= is_exhausted(channel)
        if channel.state.failed:
            break
    return done


@inline
def _has_room(channel: Channel, world: World) -> bool:
    """Whether a step can spend its whole budget, each unit making a node, a pair or a row."""
    state = world.state
    nodes, items = state.node_count + state.room, state.item_count + 2 * state.room
    return bool(
        nodes < min(len(world.nodes), state.node_leaves)
        and items < min(len(world.items), state.item_leaves)
        and 4 * (state.item_count - 2 * state.node_count + state.room) <= len(world.pairs)
        and (observes(channel) or state.row_count + state.room <= len(world.rows))
        and (
            channel.state.mode != WRITE
            or channel.state.position + BYTES_PER_ITEM * items <= len(channel.tape)
        )
    )


@inline
def _step(channel: Channel, world: World, step: Record) -> None:
    state, tally = world.state, channel.state
    tally.bits = tally.expected = tally.variance = 0.0
    foresee_counts(state, step)
    step.stamp = _advance_clock(channel, world, step.stamp)
    step.when, first_row = tally.bits, state.row_count
    _open_tick(channel, world, step.stamp)
    # A step of samples is there because of a contact, but for the odd one that is empty.
    state.owes_contact = not state.stateful and not counted_flag(
        channel, state, EMPTY, not holds_contact(world.rows, first_row, step.end)
    )
    for kind in range(3):
        spent = tally.bits
        if observes(channel):
            mark_given(world, kind, first_row, step.end)
        if state.stateful or kind == START:
            pool = LEAVE if kind == PRESENCE else END if kind == PAIR else BEGIN
            for offset in range(2 if kind == PRESENCE else 1):
                pick_from_pool(channel, world, RETURN if offset else pool)
        ask_watched(channel, world, kind)
        if kind == PRESENCE:
            _welcome_newcomers(channel, world)
        if kind == PAIR:
            state.whom_bits = tally.bits - spent
    _close_tick(channel, world)
    tally.failed |= observes(channel) and state.row_count != step.end
    tally.failed |= tally.mode == READ and state.budget <= 0
    step.end, step.whom = state.row_count, state.whom_bits
    step.who, step.expected = tally.bits - step.when - step.whom, tally.expected
    step.variance = tally.variance


@routine
def _advance_clock(channel: Channel, world: World, observed: int) -> int:
    """Decide the step's stamp: a gap in whole intervals, any other gap, or a leap to anywhere."""
    state, last = world.state, world.state.stamp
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
    network = world.networks[QUESTIONS + number]
    outcome = tick_number(channel, state, network, world.cells, number, 0.0, given)
    if is_leap:
        stamp, state.elapsed = ~outcome if is_negative else outcome, 1
    else:
        gap = min(outcome, longest // unit - 1) * unit + unit
        stamp, state.elapsed = last + gap, min(max(gap // state.interval, 1), _LONGEST_SILENCE)
    channel.state.failed |= state.step > 0 and stamp <= last
    state.stamp = stamp
    return int(stamp)


@routine
def _open_tick(channel: Channel, world: World, stamp: int) -> None:
    state = world.state
    state.step += 1
    state.tick += state.elapsed
    state.budget, state.newcomers, state.choices = state.room, 0, 0
    state.momentum = 0.0
    for index in range(FIRST_ITEM):
        world.items[index].updated = state.tick
    world.nodes[0].updated = state.tick
    for question in range(QUESTIONS):
        for column in range(2):
            state.tallies[question, column] = 0
    if stamp > state.learn_until and not state.frozen:
        state.frozen = True
        for network in range(len(world.networks)):
            world.networks[network].frozen = True
    # Asking about everything is worth it, and affordable, only where ticks are large.
    typical = state.typical_changes
    affordable = typical * min(float(state.sweep_ratio), 4.0 * typical)
    state.sweeping = state.stateful and state.item_count <= affordable
    if state.sweeping:
        for index in range(state.item_count - 1, FIRST_ITEM - 1, -1):
            if not world.items[index].watched:
                watch(world, index)


@inline
def _welcome_newcomers(channel: Channel, world: World) -> None:
    state, network = world.state, world.networks[QUESTIONS + NEWCOMERS]
    count = tick_number(channel, state, network, world.cells, NEWCOMERS, 0.0, state.newcomers)
    for _ in range(min(count, state.budget)):
        spent, index = channel.state.bits, new_node(world)
        item, node = world.items[index], world.nodes[state.node_count - 1]
        item.rows, node.rows = node.rows, 0
        if state.stateful:
            wake(world, index)
        change_presence(channel, world, index, True)
        credit(world.rows, int(item.rows), channel.state.bits - spent, 0.0)
        item.rows = 0


@routine
def _close_tick(channel: Channel, world: World) -> None:
    state = world.state
    for place in range(state.silent_count):
        number = int(world.queues[SILENT_QUEUE, place])
        node = world.nodes[number]
        # Only a draw, or damage, leaves a node that no contact has brought, or that needs a row.
        if not node.heard or node.degree > 0:
            add_row(channel, world, ADD_NODE, number, 0)
        node.silent = False
    state.silent_count = 0
    for back in range(1, min(state.recent_count - state.recent_before, len(state.recent)) + 1):
        number = int(state.recent[(state.recent_count - back) % len(state.recent)])
        world.nodes[number].standing = state.tick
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
    review_forecast(state)
