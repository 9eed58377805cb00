"""Which items of a kind change: picks from each pool, then a flag for each watched item."""

import numpy as np

from nechain.engine.channel import READ, Channel
from nechain.engine.decisions import flag
from nechain.engine.jit import inline, routine
from nechain.engine.subsets import sort_front
from nechain.models.adaptive.ticks.kernel.changes import change_pair, change_presence, credit
from nechain.models.adaptive.ticks.kernel.counts import tick_number
from nechain.models.adaptive.ticks.kernel.features import describe, tally
from nechain.models.adaptive.ticks.kernel.graph import far_node, latest_end
from nechain.models.adaptive.ticks.kernel.learning import assess, heed
from nechain.models.adaptive.ticks.kernel.memory import (
    GAINS_EXPECTED,
    LOSSES_EXPECTED,
    note_change,
    note_loss,
    refresh_node,
)
from nechain.models.adaptive.ticks.kernel.partners import begin_pairs
from nechain.models.adaptive.ticks.kernel.pools import pick, pool_of, reweigh, watch
from nechain.models.adaptive.ticks.kernel.world import (
    BEGIN,
    CONTINUE,
    END,
    EXPECTED,
    PAIR,
    PRESENCE,
    QUESTIONS,
    RESTORE,
    RESUME,
    START,
    World,
)
from nechain.support.arrays import Record

# Outside a sweep, each list keeps at most so many unchanged items for each change of a usual tick.
_PLACES_PER_CHANGE, _SPARE_CHANGES = 64, 4


@routine
def pick_from_pool(channel: Channel, world: World, pool: int) -> None:
    """Decide which of a pool's items change, and watch them so that they get their turn."""
    state = world.state
    tree = world.trees[state.tree_starts[pool] : state.tree_starts[pool + 1]]
    count, state.queued[pool] = state.queued[pool], 0
    if tree[1] <= 0.0:
        return
    sort_front(world.queues[pool], count)
    network, given = world.networks[QUESTIONS + pool], count
    least = int(state.owes_contact and state.watched_count[START] == 0)
    count = least + tick_number(channel, state, network, world.cells, pool, tree[1], count - least)
    channel.state.failed |= channel.state.mode == READ and count > state.budget
    limit = state.item_count if pool == END else state.node_count
    for left in range(min(count, state.budget), 0, -1):
        spent = channel.state.bits
        observed = int(world.queues[pool, left - 1]) if given else 0
        limit = pick(channel, tree, limit, left, observed)
        if limit == 0:
            break
        index = limit if pool == END else int(world.nodes[limit].presence) + (pool == BEGIN)
        world.items[index].picked, world.items[index].debt = True, channel.state.bits - spent
        watch(world, index)


@routine
def ask_watched(channel: Channel, world: World, kind: int) -> None:
    """Give each watched item its turn. Those that change go to the front; the stale are dropped."""
    state, items = world.state, world.items
    index, state.watched[kind] = state.watched[kind], 0
    first_kept, last_kept, remaining = 0, 0, state.watched_count[kind]
    horizon = state.pair_horizon if kind == PAIR else state.node_horizon
    places = _PLACES_PER_CHANGE * (state.typical_changes + _SPARE_CHANGES)
    while index:
        item = items[np.uint64(index)]
        following, chance, spent = int(item.next_watched), 0.0, channel.state.bits
        changes, item.picked = item.picked, False
        remaining -= 1
        if state.budget > 0 and _can_change(world, item):
            item.asked = state.step
            changes |= kind == START and _must_begin(state, world.nodes[item.ends[0]], remaining)
            if not changes:
                changes, chance = _ask(channel, world, item, remaining)
            if changes:
                _change(channel, world, index, spent - np.float64(item.debt))
                item.woken, item.assessed, chance = state.tick, 0, 1.0
        item.wanted, item.debt = False, 0
        is_stale = state.tick - item.woken >= horizon or chance < state.least_chance
        is_stale |= places <= 0 and not changes
        if is_stale and not state.sweeping:
            item.watched = False
            state.watched_count[kind] -= 1
            if item.up or kind != PAIR:
                reweigh(world, index)
        elif changes:
            item.next_watched, state.watched[kind] = state.watched[kind], index
        else:
            items[last_kept].next_watched, item.next_watched = index, 0
            first_kept, last_kept, places = first_kept or index, index, places - 1
        state.work += 1
        index = following
    _append(state, world, kind, first_kept)


@inline
def _append(state: Record, world: World, kind: int, index: int) -> None:
    last = state.watched[kind]
    if last == 0:
        state.watched[kind] = index
        return
    while world.items[last].next_watched:
        last = int(world.items[last].next_watched)
    world.items[last].next_watched = index


@inline
def _can_change(world: World, item: Record) -> bool:
    """Whether an item could change: pairs and starts need their nodes."""
    if item.kind == PRESENCE:
        return bool(world.state.stateful)
    return bool(world.nodes[item.ends[0]].present and world.nodes[item.ends[1]].present)


@inline
def _must_begin(state: Record, node: Record, remaining: int) -> bool:
    if state.owes_contact and remaining == 0:
        return True
    # Newcomers take their turns latest first, so all who outrank this one have had theirs.
    return bool(node.silent and not node.heard and not state.stateful)


@inline
def _ask(channel: Channel, world: World, item: Record, remaining: int) -> tuple[bool, float]:
    """Whether an item changes, and the chance that it would."""
    state, nodes, cells = world.state, world.nodes, world.cells
    question, changes, chance = _question(state, item), False, float(np.float64(item.chance))
    network = world.networks[question]
    is_quiet = (
        chance < state.quiet_chance
        and state.tick - item.assessed < state.quiet_ticks
        and max(nodes[item.ends[0]].stirred, nodes[item.ends[1]].stirred) < item.assessed
        and not state.sweeping
    )
    if is_quiet:
        changes = flag(channel, chance, item.wanted)
        # The network is run after all if there is something to learn.
        if not changes and (state.frozen or network.overlooked + chance < state.negligible):
            network.overlooked += np.float32(chance * (not state.frozen))
            state.tallies[question, EXPECTED] += np.float32(chance)
            return False, chance
    first, second = _nodes_concerned(world, item)
    hints = state.hints
    hints[0], hints[1], hints[2] = remaining, state.last_changes, state.typical_changes
    describe(state, cells, network.rows, question, item, nodes[first], nodes[second])
    chance = assess(network, cells)
    if not is_quiet:
        changes = flag(channel, chance, item.wanted)
    item.chance, item.assessed = chance, state.tick
    heed(state, network, cells, 0, chance, changes)
    tally(state, question, chance, changes)
    if item.kind != START and state.ends:
        breaks_off = question == CONTINUE and not changes and not state.stateful
        _note_expectation(state, nodes[first], item.up, chance, breaks_off)
        if second:
            _note_expectation(state, nodes[second], item.up, chance, breaks_off)
    if item.cut and not changes:
        item.cut = False
        note_change(item, state.tick)
    return changes, chance


@inline
def _question(state: Record, item: Record) -> int:
    if item.kind != PAIR or item.up:
        return pool_of(item)
    return RESTORE if item.cut else CONTINUE if item.updated == state.tick - 1 else RESUME


@inline
def _nodes_concerned(world: World, item: Record) -> tuple[int, int]:
    """A node and its latest partner; or a pair's ends, in an order that a network can learn."""
    first, second = int(item.ends[0]), int(item.ends[1])
    one, other = world.nodes[first], world.nodes[second]
    if item.kind != PAIR:
        second = far_node(world.items, latest_end(world.items, one))
    elif one.known > other.known if world.state.stateful else one.met < other.met:
        first, second = second, first
    return first, second


@routine
def _note_expectation(
    state: Record, node: Record, is_up: bool, chance: float, is_lost: bool
) -> None:
    refresh_node(node, state.tick)
    node.memory[LOSSES_EXPECTED if is_up else GAINS_EXPECTED] += np.float32(chance)
    if is_lost:
        note_loss(node, state.tick)


@inline
def _change(channel: Channel, world: World, index: int, spent: float) -> None:
    item = world.items[index]
    if item.kind == START:
        begin_pairs(channel, world, int(item.ends[0]), channel.state.bits - spent)
        return
    if item.kind == PRESENCE:
        change_presence(channel, world, index, False)
    else:
        change_pair(channel, world, index)
        for side in range(2):
            world.nodes[item.ends[side]].standing = world.state.tick
    bits, is_pair = channel.state.bits - spent, item.kind == PAIR
    credit(world.rows, int(item.rows), bits * (not is_pair), bits * is_pair)
    item.rows = 0
