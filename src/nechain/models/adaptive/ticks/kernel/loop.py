"""One tick after another, under any channel: its time, its nodes, its pairs, its new pairs."""

from nechain.engine.channel import DRAW, READ, WRITE, Channel, is_exhausted, observes
from nechain.engine.jit import inline, kernel, routine
from nechain.history.table import ADD_NODE
from nechain.models.adaptive.ticks.kernel.changes import add_row, change_presence, credit
from nechain.models.adaptive.ticks.kernel.counts import (
    EMPTY,
    LEAP,
    NEGATIVE,
    ODD,
    counted_flag,
    tick_number,
)
from nechain.models.adaptive.ticks.kernel.foresight import foresee_counts, review_forecast
from nechain.models.adaptive.ticks.kernel.given import holds_contact, mark_given
from nechain.models.adaptive.ticks.kernel.graph import new_node
from nechain.models.adaptive.ticks.kernel.pools import wake, watch
from nechain.models.adaptive.ticks.kernel.questions import ask_watched, pick_from_pool
from nechain.models.adaptive.ticks.kernel.world import (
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
    World,
)
from nechain.support.arrays import Record, Records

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
