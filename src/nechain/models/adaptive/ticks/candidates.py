"""The nodes that a network scores as possible partners, each in a row of inputs.

Of a pair's two nodes, the one that begins it is the *senior*: see `outranks`.
"""

from nechain.engine.jit import inline, routine
from nechain.models.adaptive.parts.network import row_start
from nechain.models.adaptive.parts.pairs import find_pair
from nechain.models.adaptive.ticks.features import describe
from nechain.models.adaptive.ticks.graph import before, far_node, latest_end, older_end
from nechain.models.adaptive.ticks.state import (
    COMPANIONS,
    OTHER_NODE,
    PAIRINGS,
    PARTNER,
    RING,
    STRANGER,
    World,
)
from nechain.models.adaptive.ticks.traces import CHANGES
from nechain.support.arrays import Record, Records

# In a sweep, so many of a tick's choices get the long lists.
WIDE_CHOICES = 256
# Where there are too many nodes for a census, it takes those with so many partners.
_WELL_KNOWN = 4
# States begin many more new pairs than samples do, so outside a sweep their census is smaller.
_FEW_NODES = 64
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


@inline
def pairing(companion: int, other: int) -> int:
    """Where to count the times that a partner of `companion` went on to choose `other`."""
    return (40503 * companion + other) & (PAIRINGS - 1)


@routine
def list_candidates(world: World, number: int, limit: int) -> int:
    """Describe a node's likely partners below a limit, after a first row for "none of these"."""
    state, items, node = world.state, world.items, world.nodes[number]
    state.offers += 1
    end = latest_end(items, node)
    for place in range(COMPANIONS):
        state.companions[place] = far_node(items, end) if place < node.known else 0
        end = older_end(items, node, end)
    count = _open_list(world, PARTNER, number, limit)
    if state.loops:
        count = _offer(world, PARTNER, number, number, limit, count, _ITSELF)
    end, enough = int(node.ring), count + state.former_candidates
    for _ in range(min(node.known - node.degree, 2 * state.former_candidates)):
        end = before(items, end)
        if count < enough:
            count = _offer(world, PARTNER, number, far_node(items, end), limit, count, _FORMER)
    end = latest_end(items, node)
    for _ in range(min(node.known, state.fan)):
        friend = world.nodes[far_node(items, end)]
        far_end = latest_end(items, friend)
        for _ in range(min(friend.known, state.fan + 1)):
            count = _offer(world, PARTNER, number, far_node(items, far_end), limit, count, _NEARBY)
            far_end = older_end(items, friend, far_end)
        end = older_end(items, node, end)
    length = state.sweep_candidates if _is_wide(state) else state.recent_candidates
    enough = count + length
    for back in range(1, min(4 * length, state.recent_count) + 1):
        if count < enough:
            recent = int(state.recent[(state.recent_count - back) % RING])
            count = _offer(world, PARTNER, number, recent, limit, count, _RECENT)
    return count


@routine
def list_strangers(world: World, number: int, limit: int) -> int:
    """The census: likewise, the nodes that were not candidates, if there is time for them."""
    state = world.state
    least_known = 0 if limit <= state.census else _WELL_KNOWN
    is_affordable = _is_wide(state) or limit <= (_FEW_NODES if state.stateful else state.census)
    if state.census == 0 or not is_affordable:
        return 1
    count = _open_list(world, STRANGER, number, limit)
    for other in range(1, limit):
        if count <= state.census and world.nodes[other].known >= least_known:
            count = _offer(world, STRANGER, number, other, limit, count, _FORMER)
    return count


@inline
def _is_wide(state: Record) -> bool:
    return bool(state.sweeping and state.choices < WIDE_CHOICES)


@inline
def _open_list(world: World, question: int, number: int, limit: int) -> int:
    state, nodes, item = world.state, world.nodes, world.items[OTHER_NODE]
    state.hints[0], state.hints[1], state.hints[2] = limit, 0, 0
    cell = world.networks[question].rows
    describe(state, world.cells, cell, question, item, nodes[number], nodes[0])
    return 1


@routine
def _offer(
    world: World, question: int, number: int, other: int, limit: int, count: int, how: int
) -> int:
    """Add a candidate if it could be the partner, and return the count of rows."""
    state, candidate = world.state, world.nodes[other]
    if other >= limit or candidate.offered == state.offers or not candidate.present:
        return count
    candidate.offered = state.offers
    if not outranks(state, world.nodes, number, other):
        return count
    item = world.items[_pair_or_blank(world, number, other)]
    if item.up or item.asked == state.step:
        return count
    # How well it knows the node's latest partners, and how often it has been chosen after them.
    state.hints[0], state.hints[1], state.hints[2] = how, 0, 0
    for place in range(COMPANIONS if state.surroundings else 0):
        companion = int(state.companions[place])
        state.hints[1] += world.items[_pair_or_blank(world, companion, other)].memory[CHANGES]
        state.hints[2] += state.pairings[pairing(companion, other)]
    cell = row_start(world.networks[question], count)
    describe(state, world.cells, cell, question, item, world.nodes[number], candidate)
    state.candidates[count] = other
    return count + 1


@inline
def _pair_or_blank(world: World, one: int, other: int) -> int:
    return max(find_pair(world.pairs, max(one, other), min(one, other)), 0)
