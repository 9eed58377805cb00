"""The partners of a node that begins pairs, in falling order of their numbers."""

import numpy as np

from nechain.engine.channel import DRAW, READ, Channel
from nechain.engine.decisions import flag
from nechain.engine.jit import inline, routine
from nechain.engine.subsets import sort_front
from nechain.engine.sum_tree import weight_below
from nechain.models.adaptive.parts.pairs import ABSENT, find_pair
from nechain.models.adaptive.ticks.kernel.candidates import list_candidates, list_strangers, pairing
from nechain.models.adaptive.ticks.kernel.changes import change_pair, credit
from nechain.models.adaptive.ticks.kernel.features import describe
from nechain.models.adaptive.ticks.kernel.graph import new_pair
from nechain.models.adaptive.ticks.kernel.learning import assess, choose, heed
from nechain.models.adaptive.ticks.kernel.memory import CHOSEN, note_change
from nechain.models.adaptive.ticks.kernel.pools import pick, wake
from nechain.models.adaptive.ticks.kernel.world import (
    COMPANIONS,
    MORE,
    PARTNER,
    PARTNER_QUEUE,
    PARTNER_TREE,
    RING,
    STRANGER,
    UNSEEN_PAIR,
    World,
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
