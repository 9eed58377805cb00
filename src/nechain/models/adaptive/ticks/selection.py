"""Which items of a kind change: picks from each pool, then a flag for each watched item.

The partners of a node that begins pairs, in falling order of their numbers.
"""

import numpy as np

from nechain.engine.channel import DRAW, READ, Channel
from nechain.engine.decisions import flag
from nechain.engine.jit import inline, routine
from nechain.engine.subsets import sort_front
from nechain.engine.sum_tree import weight_below
from nechain.models.adaptive.parts.pairs import ABSENT, find_pair
from nechain.models.adaptive.ticks.candidates import list_candidates, list_strangers, pairing
from nechain.models.adaptive.ticks.changes import change_pair, change_presence, credit, tick_number
from nechain.models.adaptive.ticks.features import describe, tally
from nechain.models.adaptive.ticks.graph import far_node, latest_end, new_pair
from nechain.models.adaptive.ticks.learning import assess, choose, heed
from nechain.models.adaptive.ticks.pools import pick, pool_of, reweigh, wake, watch
from nechain.models.adaptive.ticks.state import (
    BEGIN,
    COMPANIONS,
    CONTINUE,
    END,
    EXPECTED,
    MORE,
    PAIR,
    PARTNER,
    PARTNER_QUEUE,
    PARTNER_TREE,
    PRESENCE,
    QUESTIONS,
    RESTORE,
    RESUME,
    RING,
    START,
    STRANGER,
    UNSEEN_PAIR,
    World,
)
from nechain.models.adaptive.ticks.traces import (
    CHOSEN,
    GAINS_EXPECTED,
    LOSSES_EXPECTED,
    note_change,
    note_loss,
    refresh_node,
)
from nechain.support.arrays import Record

_STARTS_AVERAGED, _MANY_PARTNERS = 32, 3.0


@routine
def begin_pairs(channel: Channel, world: World, number: int, who: float) -> None:
    """Decide a node's partners, one or more, and what happens with each. `who` is in bits."""
    state, node = world.state, world.nodes[number]
    start = world.items[node.presence + 1]
    left = _list_given_partners(world, start, number)
    limit, chosen, who = number + 1 if state.stateful else state.node_count, 0, who / max(left, 1)
    tree = world.trees[state.tree_starts[PARTNER_TREE] : state.tree_starts[PARTNER_TREE + 1]]
    is_lone = int(node.known == 0)
    usual = state.usual_partners[is_lone]
    density = usual / max(weight_below(tree, limit), 1.0) if usual >= _MANY_PARTNERS else 0.0
    while state.budget > 0:
        spent = channel.state.bits
        left -= 1
        observed = int(world.queues[PARTNER_QUEUE, left]) if left >= 0 else 0
        partner = _choose_listed(channel, world, number, limit, observed)
        if partner == 0:
            # The next partner is the highest of those still to come.
            to_come = int(density * weight_below(tree, limit)) if density > 0.0 else 1
            partner = pick(channel, tree, limit, max(to_come, 1), observed)
        limit = partner
        if limit == 0:
            break
        chosen += 1
        index = _join(channel, world, number, limit)
        network = world.networks[MORE]
        state.hints[0], state.hints[1], state.hints[2] = chosen, limit, 0
        describe(state, world.cells, network.rows, MORE, start, node, world.nodes[limit])
        chance = assess(network, world.cells)
        has_more = flag(channel, chance, left > 0)
        heed(state, network, world.cells, 0, chance, has_more)
        state.whom_bits += channel.state.bits - spent
        credit(world.rows, int(world.items[index].rows), who, channel.state.bits - spent)
        world.items[index].rows = 0
        if not has_more:
            break
    note_change(start, state.tick)
    state.usual_partners[is_lone] += (chosen - usual) / _STARTS_AVERAGED


@inline
def _list_given_partners(world: World, start: Record, number: int) -> int:
    """Move the rows that a node begins to its partners, and list those in rising order."""
    count, link, start.rows = 0, int(start.rows), 0
    while link:
        row = world.rows[link]
        other = row.target if row.source == number else row.source
        if world.nodes[other].rows == 0:
            world.queues[PARTNER_QUEUE, count] = other
            count += 1
        link, row.next, world.nodes[other].rows = int(row.next), world.nodes[other].rows, link
    sort_front(world.queues[PARTNER_QUEUE], count)
    return count


@inline
def _join(channel: Channel, world: World, number: int, other: int) -> int:
    """Change the pair of two nodes, and return its item."""
    state, first, second = world.state, max(number, other), min(number, other)
    if channel.state.mode == DRAW and first == second and not state.loops:
        state.budget -= 1
        return UNSEEN_PAIR
    index = find_pair(world.pairs, first, second)
    if index == ABSENT:
        index = new_pair(world, first, second)
        for place in range(COMPANIONS):
            companion = int(state.companions[place])
            state.pairings[pairing(companion, other)] += np.float32(1)
            state.pairings[pairing(other, companion)] += np.float32(1)
    item = world.items[index]
    if item.up or item.asked == state.step:
        # The pair has had its turn. No writer chooses it, though a draw may.
        channel.state.failed |= channel.state.mode == READ
        state.budget -= 1
        return UNSEEN_PAIR
    item.asked, item.assessed, item.chance = state.step, 0, 0
    item.rows, world.nodes[other].rows = world.nodes[other].rows, 0
    change_pair(channel, world, index)
    wake(world, index)
    for node in (number, other):
        world.nodes[node].memory[CHOSEN] += np.float32(1)
        if node == other or not state.stateful:
            state.recent[state.recent_count % RING] = node
            state.recent_count += 1
    return index


@inline
def _choose_listed(channel: Channel, world: World, number: int, limit: int, observed: int) -> int:
    """A candidate or a stranger below the limit, or 0 for none of them."""
    state, row = world.state, 0
    for question in range(PARTNER, STRANGER + 1):
        if question == PARTNER:
            count = list_candidates(world, number, limit)
        else:
            count = list_strangers(world, number, limit)
        for candidate in range(1, count):
            if state.candidates[candidate] == observed:
                row = candidate
        state.work += count
        network = world.networks[question]
        row = choose(channel, state, network, world.cells, count, row) if count > 1 else 0
        if row > 0:
            break
    state.choices += 1
    return int(state.candidates[row]) if row > 0 else 0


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
