"""The two edge steps, on slots.

An edge can come about from either of its ends. Scoring sums the routes to it; the coder names one.
"""

import math

from nechain.engine import graph as graphs
from nechain.engine.channel import SCORE, Channel, observes
from nechain.engine.decisions import cost, flag, one_of
from nechain.engine.jit import inline, routine
from nechain.engine.sum_tree import weight_of
from nechain.models.chain.kernel import choice
from nechain.models.chain.kernel.attachment import refuse
from nechain.models.chain.kernel.closure import list_neighbours
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.rules import (
    BY_EDGE_WEIGHT,
    BY_NOTHING,
    LOST_EDGE,
    SOURCE,
    TARGET,
    Rules,
)
from nechain.support.arrays import Codes, Record

# Subtracting the excluded weight is accurate enough while it leaves this share of the whole.
_SAFE_REMAINDER = 1e-4


@inline
def open_places(settings: Record, network: Network, size: int) -> tuple[bool, bool]:
    """Whether an edge between two nodes, and whether a loop, can be added."""
    loops, pairs = network.totals.loops, size * (size - 1) // (1 if settings.directed else 2)
    joined = 0 if settings.multigraph else network.graph.totals.edge_count - loops
    looped = 0 if settings.multigraph else loops
    return settings.loops < 1.0 and joined < pairs, settings.loops > 0.0 and looped < size


@routine
def choose_new_edge(
    channel: Channel,
    rules: Rules,
    network: Network,
    members: Codes,
    size: int,
    source: int,
    target: int,
) -> tuple[int, int]:
    """The ends of an edge to add. `open_places` must allow one."""
    state, settings, seating = channel.state, rules.settings, network.seating
    pair_is_open, is_loop = open_places(settings, network, size)
    if pair_is_open and is_loop:
        is_loop = flag(channel, settings.loops, source == target)
    if observes(channel) and is_loop != (source == target):
        refuse(channel)
        return source, target
    if is_loop:
        choice.use_column(network.picker, seating.trees, settings.loopless_column)
        seat = choice.one_seat(channel, network.picker, seating.trees, seating.seat_of[source])
        return seating.items[seat], seating.items[seat]
    earlier, expected, variance = state.bits, state.expected, state.variance
    routes, chance_bits = 2 if state.mode == SCORE and not settings.directed else 1, math.inf
    for route in range(routes):
        if route:
            source, target = target, source
        state.bits = 0.0
        source = _choose_source(channel, rules, network, members, size, source)
        target = _choose_target(channel, rules, network, size, source, target)
        least, most = min(chance_bits, state.bits), max(chance_bits, state.bits)
        chance_bits = least - math.log2(1.0 + 2.0 ** (least - most)) if most < math.inf else least
    state.bits = earlier + chance_bits
    if routes == 1:
        return source, target
    state.expected, state.variance = expected + chance_bits, variance
    return target, source


@inline
def _choose_source(
    channel: Channel, rules: Rules, network: Network, members: Codes, size: int, observed: int
) -> int:
    seating, picker, totals = network.seating, network.picker, network.totals
    choice.use_mixture(picker, seating.trees, rules.shares[SOURCE], 0.0)
    if totals.most_partners >= size - 1 and not rules.settings.multigraph:
        totals.most_partners = 0
        for place in range(size):
            partners = network.nodes[members[place]].partners
            totals.most_partners = max(totals.most_partners, partners)
            if partners == size - 1:
                choice.hide(picker, seating.trees, seating.seat_of[members[place]])
    seat = choice.one_seat(channel, picker, seating.trees, seating.seat_of[observed])
    choice.reveal(picker, seating.trees)
    return int(seating.items[seat])


@inline
def _choose_target(
    channel: Channel, rules: Rules, network: Network, size: int, source: int, observed: int
) -> int:
    state, role, seating, picker = (
        channel.state,
        rules.roles[TARGET],
        network.seating,
        network.picker,
    )
    trees, seat = seating.trees, seating.seat_of[observed]
    if state.mode == SCORE and role.picks_by == BY_NOTHING:
        taken = 0 if rules.settings.multigraph else network.nodes[source].partners
        one_of(channel, size - 1 - taken, observed)
        return observed
    choice.use_mixture(picker, trees, rules.shares[TARGET], role.closure_share)
    count = _list_excluded(rules.settings, network, source)
    if role.closure_share > 0.0:
        _list_two_steps_away(network, source, count, role.closure_follows_direction)
    if state.mode == SCORE and not state.with_moments:
        left = total = choice.block_weight(picker.blend, trees, 1)
        for excluded in network.links[:count]:
            left -= choice.block_weight(
                picker.blend, trees, len(seating.items) + seating.seat_of[excluded]
            )
        if left > _SAFE_REMAINDER * total:
            entries = picker.totals.near
            unit = choice.near_weight(picker, left, entries)
            own = choice.block_weight(picker.blend, trees, len(seating.items) + seat)
            own += unit * (choice.near_before(picker, seat + 1) - choice.near_before(picker, seat))
            state.bits += cost(own / (left + unit * entries))
            return observed
    for excluded in network.links[:count]:
        choice.hide(picker, trees, seating.seat_of[excluded])
    seat = choice.one_seat(channel, picker, trees, seat)
    choice.reveal(picker, trees)
    return int(seating.items[seat])


@inline
def _list_excluded(settings: Record, network: Network, source: int) -> int:
    """Put the source, and the nodes that it cannot join again, in ``network.links``."""
    graph, entry, count = network.graph, network.graph.nodes[source], 1
    network.links[0] = source
    for position in range(entry.start, entry.start + (0 if settings.multigraph else entry.degree)):
        inward = settings.directed and graph.near_ends[position] & 1
        if not inward and graph.neighbours[position] != source:
            network.links[count] = graph.neighbours[position]
            count += 1
    return count


@inline
def _list_two_steps_away(network: Network, source: int, excluded: int, only_outward: bool) -> None:
    graph, nodes, entry = network.graph, network.nodes, network.graph.nodes[source]
    # A mark's lower values say that a node has been walked through; its upper, that it is excluded.
    mark = network.totals.mark = network.totals.mark + 4
    for slot in network.links[:excluded]:
        nodes[slot].mark = mark + 2
    for position in range(entry.start, entry.start + entry.degree):
        via = graph.neighbours[position]
        walked = nodes[via].mark >= mark and nodes[via].mark & 1
        if not (walked or via == source or (only_outward and graph.near_ends[position] & 1)):
            nodes[via].mark = max(nodes[via].mark, mark) + 1
            list_neighbours(network, via, only_outward, len(network.seating.items), mark + 2)


@routine
def choose_lost_edge(
    channel: Channel, rules: Rules, network: Network, source: int, target: int
) -> int:
    """The number of an edge to remove. There must be one."""
    state, role, graph, picker = (
        channel.state,
        rules.roles[LOST_EDGE],
        network.graph,
        network.picker,
    )
    edge = (
        graphs.find_edge(graph, source, target, rules.settings.directed) if observes(channel) else 0
    )
    earlier, expected = state.bits, state.expected
    if role.picks_by == BY_NOTHING:
        edge = one_of(channel, graph.totals.edge_count, edge)
    elif role.picks_by == BY_EDGE_WEIGHT:
        seating = network.edge_seating
        choice.use_column(picker, seating.trees, role.column)
        seat = choice.one_seat(channel, picker, seating.trees, seating.seat_of[edge])
        edge = int(seating.items[seat])
    elif state.mode == SCORE:
        tree, chance = network.seating.trees[role.column], 0.0
        for slot in (source, target):
            weight = weight_of(tree, network.seating.seat_of[slot])
            chance += weight / (tree[1] * graph.nodes[slot].degree)
        state.bits += cost(chance)
        state.expected += cost(chance)
    else:
        seating = network.seating
        choice.use_column(picker, seating.trees, role.column)
        observed = seating.seat_of[graph.end_nodes[2 * edge]]
        entry = graph.nodes[
            seating.items[choice.one_seat(channel, picker, seating.trees, observed)]
        ]
        place = one_of(channel, entry.degree, graph.end_places[2 * edge])
        edge = int(graph.near_ends[entry.start + place] >> 1)
    if state.mode == SCORE and rules.settings.multigraph:
        state.bits -= math.log2(_copies(network, source, target, rules.settings.directed))
        state.expected = expected + state.bits - earlier
    return edge


@inline
def _copies(network: Network, source: int, target: int, directed: bool) -> int:
    """How many parallel edges run from source to target."""
    graph, entry, copies = network.graph, network.graph.nodes[source], 0
    for position in range(entry.start, entry.start + entry.degree):
        if graph.neighbours[position] == target:
            copies += not ((directed or source == target) and graph.near_ends[position] & 1)
    return copies
