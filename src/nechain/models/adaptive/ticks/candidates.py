"""The nodes that a network scores as possible partners, each in a row of inputs.

One of a pair's two nodes is its *initiator*, and chooses the other: see `initiates`.
"""

from nechain.engine.jit import inline, routine
from nechain.models.adaptive.parts.network import row_start
from nechain.models.adaptive.parts.pairs import find_pair
from nechain.models.adaptive.ticks.features import describe
from nechain.models.adaptive.ticks.graph import before, far_node, latest_end, older_end
from nechain.models.adaptive.ticks.state import (
    COOCCURRENCE_SLOTS,
    LATEST_PARTNERS,
    OTHER_NODE,
    PARTNER,
    RING,
    SCANNED_PARTNER,
    TickModel,
)
from nechain.models.adaptive.ticks.traces import CHANGES
from nechain.support.arrays import Record, Records

# In a sweep, so many of a tick's choices get the long lists.
WIDE_CHOICES = 256
# Where there are too many nodes to scan, only those with so many partners are scored.
_WELL_KNOWN = 4
# States begin many more new pairs than samples do, so outside a sweep they scan fewer nodes.
_FEW_NODES = 64
# How a candidate was found, as the network is told.
_FORMER, _NEARBY, _RECENT, _ITSELF = 0, 2, 8, 64


@inline
def initiates(state: Record, nodes: Records, one: int, other: int) -> bool:
    """Whether `one` would begin a pair with `other`.

    Among sampled contacts, the node that was in contact more recently does. Otherwise, and to break
    ties, the later node does.
    """
    if state.stateful or nodes[one].last_active == nodes[other].last_active:
        return one >= other
    return bool(nodes[one].last_active > nodes[other].last_active)


@inline
def cooccurrence_slot(latest_partner: int, other: int) -> int:
    """The hashed counter of how often `other` was chosen by a node with this latest partner."""
    return (40503 * latest_partner + other) & (COOCCURRENCE_SLOTS - 1)


@routine
def list_candidates(model: TickModel, number: int, limit: int) -> int:
    """Describe a node's likely partners below a limit, after a first row for "none of these"."""
    state, items, node = model.state, model.items, model.nodes[number]
    state.offers += 1
    end = latest_end(items, node)
    for place in range(LATEST_PARTNERS):
        state.latest_partners[place] = far_node(items, end) if place < node.known else 0
        end = older_end(items, node, end)
    count = _open_list(model, PARTNER, number, limit)
    if state.loops:
        count = _offer(model, PARTNER, number, number, limit, count, _ITSELF)
    end, enough = int(node.ring), count + state.former_candidates
    for _ in range(min(node.known - node.degree, 2 * state.former_candidates)):
        end = before(items, end)
        if count < enough:
            count = _offer(model, PARTNER, number, far_node(items, end), limit, count, _FORMER)
    end = latest_end(items, node)
    for _ in range(min(node.known, state.fan)):
        friend = model.nodes[far_node(items, end)]
        far_end = latest_end(items, friend)
        for _ in range(min(friend.known, state.fan + 1)):
            count = _offer(model, PARTNER, number, far_node(items, far_end), limit, count, _NEARBY)
            far_end = older_end(items, friend, far_end)
        end = older_end(items, node, end)
    length = state.sweep_candidates if _is_wide(state) else state.recent_candidates
    enough = count + length
    for back in range(1, min(4 * length, state.recent_count) + 1):
        if count < enough:
            recent = int(state.recent[(state.recent_count - back) % RING])
            count = _offer(model, PARTNER, number, recent, limit, count, _RECENT)
    return count


@routine
def scan_other_nodes(model: TickModel, number: int, limit: int) -> int:
    """Likewise describe the nodes that were not candidates, if that is affordable."""
    state = model.state
    least_known = 0 if limit <= state.scan_limit else _WELL_KNOWN
    is_affordable = _is_wide(state) or limit <= (_FEW_NODES if state.stateful else state.scan_limit)
    if state.scan_limit == 0 or not is_affordable:
        return 1
    count = _open_list(model, SCANNED_PARTNER, number, limit)
    for other in range(1, limit):
        if count <= state.scan_limit and model.nodes[other].known >= least_known:
            count = _offer(model, SCANNED_PARTNER, number, other, limit, count, _FORMER)
    return count


@inline
def _is_wide(state: Record) -> bool:
    return bool(state.sweeping and state.choices < WIDE_CHOICES)


@inline
def _open_list(model: TickModel, question: int, number: int, limit: int) -> int:
    state, nodes, item = model.state, model.nodes, model.items[OTHER_NODE]
    state.hints[0], state.hints[1], state.hints[2] = limit, 0, 0
    cell = model.networks[question].rows
    describe(state, model.cells, cell, question, item, nodes[number], nodes[0])
    return 1


@routine
def _offer(
    model: TickModel, question: int, number: int, other: int, limit: int, count: int, how: int
) -> int:
    """Add a candidate if it could be the partner, and return the count of rows."""
    state, candidate = model.state, model.nodes[other]
    if other >= limit or candidate.offered == state.offers or not candidate.present:
        return count
    candidate.offered = state.offers
    if not initiates(state, model.nodes, number, other):
        return count
    item = model.items[_pair_or_blank(model, number, other)]
    if item.up or item.asked == state.step:
        return count
    # How well it knows the node's latest partners, and how often it has been chosen after them.
    state.hints[0], state.hints[1], state.hints[2] = how, 0, 0
    for place in range(LATEST_PARTNERS if state.surroundings else 0):
        latest_partner = int(state.latest_partners[place])
        state.hints[1] += model.items[_pair_or_blank(model, latest_partner, other)].traces[CHANGES]
        state.hints[2] += state.cooccurrences[cooccurrence_slot(latest_partner, other)]
    cell = row_start(model.networks[question], count)
    describe(state, model.cells, cell, question, item, model.nodes[number], candidate)
    state.candidates[count] = other
    return count + 1


@inline
def _pair_or_blank(model: TickModel, one: int, other: int) -> int:
    return max(find_pair(model.pairs, max(one, other), min(one, other)), 0)
