"""The partners of a node that begins pairs, in falling order of their numbers.

Of a pair's two nodes, the one that begins it is the *senior*: see `outranks`.
"""

import numpy as np

from nechain.engine.channel import READ, Channel
from nechain.engine.jit import inline, routine
from nechain.engine.subsets import sort_front
from nechain.models.adaptive.choices import choose_row, learnt_flag
from nechain.models.adaptive.network import row_start
from nechain.models.adaptive.pairs import ABSENT, find_pair
from nechain.models.adaptive.ticks.changes import change_pair, credit
from nechain.models.adaptive.ticks.features import describe
from nechain.models.adaptive.ticks.graph import after, before, far_node, latest_end, new_pair
from nechain.models.adaptive.ticks.memory import CHOSEN, note_change
from nechain.models.adaptive.ticks.pools import pick, wake
from nechain.models.adaptive.ticks.world import (
    MORE,
    OTHER_NODE,
    PARTNER,
    PARTNER_QUEUE,
    PARTNER_TREE,
    RING,
    UNSEEN_PAIR,
    World,
)
from nechain.support.arrays import Record, Records

# In a sweep, so many of a tick's choices get the long list of candidates.
WIDE_CHOICES = 256
# How a candidate was found, as the network is told.
_FORMER, _NEARBY, _RECENT, _ITSELF = 0, 2, 8, 64


@inline
def outranks(state: Record, nodes: Records, one: int, other: int) -> bool:
    """Whether `one` would begin a pair with `other`.

    Among sampled contacts, the node that was in contact more recently does. Otherwise, and to break
    ties, the later node does.
    """
    if state.stateful or nodes[one].standing == nodes[other].standing:
        return one >= other
    return bool(nodes[one].standing > nodes[other].standing)


@routine
def begin_pairs(channel: Channel, world: World, number: int, who: float) -> None:
    """Decide a node's partners, one or more, and what happens with each. `who` is in bits."""
    state, node = world.state, world.nodes[number]
    start = world.items[node.presence + 1]
    left = _list_given_partners(world, start, number)
    limit, chosen, who = number + 1 if state.stateful else state.node_count, 0, who / max(left, 1)
    while state.budget > 0:
        spent = channel.state.bits
        left -= 1
        observed = int(world.queues[PARTNER_QUEUE, left]) if left >= 0 else 0
        limit = _choose_partner(channel, world, number, limit, observed)
        if limit == 0:
            break
        chosen += 1
        index = _join(channel, world, number, limit)
        network = world.networks[MORE]
        describe(state, world.cells, network.rows, MORE, start, node, world.nodes[limit], chosen)
        has_more = learnt_flag(channel, network, world.cells, left > 0)
        state.whom_bits += channel.state.bits - spent
        credit(world.rows, int(world.items[index].rows), who, channel.state.bits - spent)
        world.items[index].rows = 0
        if not has_more:
            break
    note_change(start, state.tick)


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
    index = find_pair(world.pairs, first, second)
    if index == ABSENT:
        index = new_pair(world, first, second)
    item = world.items[index]
    if item.up or item.asked == state.step:
        # The pair has had its turn. No writer chooses it, though a draw may.
        channel.state.failed |= channel.state.mode == READ
        state.budget -= 1
        return UNSEEN_PAIR
    item.asked = state.step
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
def _choose_partner(channel: Channel, world: World, number: int, limit: int, observed: int) -> int:
    """A candidate, or else any node by its weight. 0 if there is none below the limit."""
    state, network = world.state, world.networks[PARTNER]
    count = list_candidates(world, number, limit)
    row = 0
    for candidate in range(1, count):
        if state.candidates[candidate] == observed:
            row = candidate
    if count > 1:
        row = choose_row(channel, network, world.cells, count, row)
    state.work += count
    if row > 0:
        return int(state.candidates[row])
    tree = world.trees[state.tree_starts[PARTNER_TREE] :]
    return pick(channel, tree, limit, 1, observed)


@routine
def list_candidates(world: World, number: int, limit: int) -> int:
    """Describe a node's likely partners to the network, after a first row for "none of these"."""
    state, items, node = world.state, world.items, world.nodes[number]
    network = world.networks[PARTNER]
    state.offers += 1
    other = items[OTHER_NODE]
    describe(state, world.cells, network.rows, PARTNER, other, node, world.nodes[0], limit)
    count = 1
    if state.loops:
        count = _offer(world, number, number, limit, count, _ITSELF)
    end, enough = int(node.ring), count + state.former_candidates
    for _ in range(min(node.known - node.degree, 2 * state.former_candidates)):
        end = before(items, end)
        if count < enough:
            count = _offer(world, number, far_node(items, end), limit, count, _FORMER)
    end = latest_end(items, node)
    for _ in range(min(node.known, state.fan)):
        friend = world.nodes[far_node(items, end)]
        far_end = latest_end(items, friend)
        for _ in range(min(friend.known, state.fan + 1)):
            count = _offer(world, number, far_node(items, far_end), limit, count, _NEARBY)
            far_end = after(items, far_end) if friend.degree > 0 else before(items, far_end)
        end = after(items, end) if node.degree > 0 else before(items, end)
    length = state.recent_candidates
    if state.sweeping and state.wide_choices < WIDE_CHOICES:
        length = state.sweep_candidates
        state.wide_choices += 1
    enough = count + length
    for back in range(1, min(4 * length, state.recent_count) + 1):
        if count < enough:
            recent = int(state.recent[(state.recent_count - back) % RING])
            count = _offer(world, number, recent, limit, count, _RECENT)
    return int(count)


@routine
def _offer(world: World, number: int, other: int, limit: int, count: int, hint: int) -> int:
    """Add a candidate if it could be the partner, and return the count of rows."""
    state, candidate = world.state, world.nodes[other]
    if other >= limit or candidate.offered == state.offers or not candidate.present:
        return count
    candidate.offered = state.offers
    if not outranks(state, world.nodes, number, other):
        return count
    item = world.items[max(find_pair(world.pairs, max(number, other), min(number, other)), 0)]
    if item.up or item.asked == state.step:
        return count
    cell = row_start(world.networks[PARTNER], count)
    describe(state, world.cells, cell, PARTNER, item, world.nodes[number], candidate, hint)
    state.candidates[count] = other
    return count + 1
