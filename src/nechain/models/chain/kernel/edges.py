"""The two edge steps, on slots.

An edge can come about from either of its ends. Scoring sums the routes to it, and the coder names
the likelier.

A new edge's target: one weighted pick among the nodes that its source may still join.

The plain form hides each of the source's partners in turn. Drawing and scoring have quick forms.

The weight of a hub's partners, kept up to date so that scoring its new edge needs no scan.

Each of the busiest sources owns one of the seating's groups, whose members are its partners. The
sums are adjusted, not recomputed, so they are not portable and only scoring may use them.
"""

import math

from nechain.engine import graph as graphs
from nechain.engine.channel import DRAW, SCORE, Channel, observes
from nechain.engine.decisions import cost, flag, one_of
from nechain.engine.jit import inline, routine
from nechain.engine.sum_tree import weight_of
from nechain.models.chain.kernel import birth_order as seats
from nechain.models.chain.kernel import choice, neighbours
from nechain.models.chain.kernel.attachment import refuse
from nechain.models.chain.kernel.neighbours import list_excluded
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.state import (
    BY_EDGE_WEIGHT,
    BY_NOTHING,
    LOST_EDGE,
    SOURCE,
    TARGET,
    Rules,
)
from nechain.support.arrays import Codes, Record

# With fewer partners, a scan is as quick.
LEAST_PARTNERS = 128


@inline
def is_hub(settings: Record, network: Network, source: int) -> bool:
    """Whether a source has too many partners to set them aside one by one."""
    return not settings.multigraph and bool(network.nodes[source].partners >= LEAST_PARTNERS)


@routine
def group_of(settings: Record, network: Network, hub: int, most_churn: float) -> int:
    """The group of a hub's partners, or -1 if busier hubs own them all.

    It is summed afresh if its sums have changed by more than `most_churn`, in blended weight.
    """
    nodes, seating, owners = network.nodes, network.seating, network.group_owners
    group = nodes[hub].group - 1
    if group >= 0:
        if choice.blended(network.picker.blend, seating.group_churn, group) <= most_churn:
            return int(group)
    elif seating.totals.groups < seats.MOST_GROUPS:
        group = seating.totals.groups
        seating.totals.groups += 1
    else:
        group = 0
        for other in range(seats.MOST_GROUPS):
            if nodes[owners[other]].partners < nodes[owners[group]].partners:
                group = other
        # The margin keeps two hubs from taking a group back and forth.
        if 2 * nodes[owners[group]].partners > nodes[hub].partners:
            return -1
        nodes[owners[group]].group = 0
        for partner in network.links[1 : list_excluded(settings, network, owners[group])]:
            seats.regroup(seating, partner, group, -1)
    owners[group], nodes[hub].group = hub, group + 1
    for column in range(len(seating.trees)):
        seating.group_weights[column, group] = seating.group_churn[column, group] = 0.0
    for partner in network.links[1 : list_excluded(settings, network, hub)]:
        seats.regroup(seating, partner, group, 1)
    return int(group)


# Subtracting the excluded weight is accurate enough while it leaves this share of the whole.
_SAFE_REMAINDER = 1e-4
_MOST_DRAWS = 32


@inline
def choose_target(
    channel: Channel, rules: Rules, network: Network, size: int, source: int, observed: int
) -> int:
    """The target's slot. The source must have room for one more edge."""
    state, settings, role = channel.state, rules.settings, rules.roles[TARGET]
    seating, picker = network.seating, network.picker
    if state.mode == SCORE and role.picks_by == BY_NOTHING:
        taken = 0 if settings.multigraph else network.nodes[source].partners
        one_of(channel, size - 1 - taken, observed)
        return observed
    choice.use_mixture(picker, seating.trees, rules.shares[TARGET], role.closure_share)
    if role.closure_share > 0.0 and (state.mode != DRAW or flag(channel, role.closure_share, True)):
        target = _close_triangle(channel, settings, role, network, source)
        if target >= 0:
            return target
    # Only the plain form gives moments. The two routes to an undirected edge have none, and at a
    # hub they are not worth the scan.
    gives_moments = state.with_moments and settings.directed
    if state.mode == SCORE and (not gives_moments or is_hub(settings, network, source)):
        weight = _open_weight(settings, network, source)
        if weight > 0.0:
            bits = cost(_chance(network, seating.seat_of[observed], weight))
            state.bits += bits
            state.expected += bits
            return observed
    choice.hide(picker, seating.trees, seating.seat_of[source])
    target = _drawn_until_open(channel, settings, network, source) if state.mode == DRAW else -1
    if target < 0:
        for partner in network.links[1 : list_excluded(settings, network, source)]:
            choice.hide(picker, seating.trees, seating.seat_of[partner])
        seat = choice.one_seat(channel, picker, seating.trees, seating.seat_of[observed])
        target = seating.items[seat]
    choice.reveal(picker, seating.trees)
    return int(target)


@inline
def _close_triangle(
    channel: Channel, settings: Record, role: Record, network: Network, source: int
) -> int:
    """Draw a node two steps away, if there is one. Other channels just list them, and get -1."""
    draws, only_outward = channel.state.mode == DRAW, role.closure_follows_direction
    count = neighbours.list_go_betweens(settings, network, source, only_outward)
    if draws:
        target = neighbours.draw_two_steps_away(
            channel.state, network, count, only_outward, _MOST_DRAWS
        )
        if target >= 0:
            return target
    neighbours.list_two_steps_away(network, count, only_outward)
    picker = network.picker
    if draws and picker.totals.near:
        return int(network.seating.items[picker.near[one_of(channel, picker.totals.near, 0)]])
    return -1


@inline
def _open_weight(settings: Record, network: Network, source: int) -> float:
    """The weight of the nodes that the source may join, or 0 if too little is left to tell."""
    seating, picker, group = network.seating, network.picker, -1
    trees, blend = seating.trees, picker.blend
    total = choice.blended(blend, trees, 1)
    if is_hub(settings, network, source):
        # A hub may hold nearly all the weight itself, so its own is not subtracted.
        choice.hide(picker, trees, seating.seat_of[source])
        others = choice.blended(blend, trees, 1)
        choice.reveal(picker, trees)
        group = group_of(settings, network, source, others / _SAFE_REMAINDER)
    if group >= 0:
        total, weight = others, others - choice.blended(blend, seating.group_weights, group)
    else:
        weight = total
        for slot in network.links[: list_excluded(settings, network, source)]:
            weight -= choice.blended(blend, trees, len(seating.items) + seating.seat_of[slot])
    return weight if weight > _SAFE_REMAINDER * total else 0.0


@inline
def _chance(network: Network, seat: int, open_weight: float) -> float:
    seating, picker = network.seating, network.picker
    unit = choice.near_weight(picker, open_weight, picker.totals.near)
    own = choice.blended(picker.blend, seating.trees, len(seating.items) + seat)
    own += unit * (choice.near_before(picker, seat + 1) - choice.near_before(picker, seat))
    return float(own / (open_weight + unit * picker.totals.near))


@inline
def _drawn_until_open(channel: Channel, settings: Record, network: Network, source: int) -> int:
    """Draw again after each partner, a few times; or else -1."""
    graph, seating, picker = network.graph, network.seating, network.picker
    for _ in range(_MOST_DRAWS):
        target = seating.items[choice.one_seat(channel, picker, seating.trees, 0)]
        if settings.multigraph or graphs.find_edge(graph, source, target, settings.directed) < 0:
            return int(target)
    return -1


# In bits. Costs are not portable, so a tie between routes must not be left to their rounding.
_CLEAR_SAVING = 0.01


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
    if observes(channel) and not settings.directed:
        mode, earlier, expected, variance = state.mode, state.bits, state.expected, state.variance
        state.mode, state.bits = SCORE, 0.0
        _choose_ends(channel, rules, network, members, size, source, target)
        forth, state.bits = state.bits, 0.0
        _choose_ends(channel, rules, network, members, size, target, source)
        back = state.bits
        least, most = min(forth, back), max(forth, back)
        bits = least - math.log2(1.0 + 2.0 ** (least - most)) if most < math.inf else least
        state.mode, state.bits, state.expected = mode, earlier + bits, expected + bits
        state.variance = variance
        if mode == SCORE:
            return source, target
        if back < forth - _CLEAR_SAVING:
            source, target = target, source
    return _choose_ends(channel, rules, network, members, size, source, target)


@routine
def _choose_ends(
    channel: Channel,
    rules: Rules,
    network: Network,
    members: Codes,
    size: int,
    source: int,
    target: int,
) -> tuple[int, int]:
    source = _choose_source(channel, rules, network, members, size, source)
    return source, choose_target(channel, rules, network, size, source, target)


@inline
def _choose_source(
    channel: Channel, rules: Rules, network: Network, members: Codes, size: int, observed: int
) -> int:
    seating, picker = network.seating, network.picker
    choice.use_mixture(picker, seating.trees, rules.shares[SOURCE], 0.0)
    if network.totals.most_partners >= size - 1 and not rules.settings.multigraph:
        _hide_full_nodes(network, members[size - 1], size)
    seat = choice.one_seat(channel, picker, seating.trees, seating.seat_of[observed])
    choice.reveal(picker, seating.trees)
    return int(seating.items[seat])


@inline
def _hide_full_nodes(network: Network, any_node: int, size: int) -> None:
    """A node that has joined all the others is this one, or has an edge to it."""
    graph, seating, entry = network.graph, network.seating, network.graph.nodes[any_node]
    if network.nodes[any_node].partners == size - 1:
        choice.hide(network.picker, seating.trees, seating.seat_of[any_node])
    for position in range(entry.start, entry.start + entry.degree):
        other = graph.neighbours[position]
        points_here = not network.totals.directed or graph.near_ends[position] & 1
        if points_here and other != any_node and network.nodes[other].partners == size - 1:
            choice.hide(network.picker, seating.trees, seating.seat_of[other])


@routine
def choose_lost_edge(
    channel: Channel, rules: Rules, network: Network, source: int, target: int
) -> int:
    """The number of an edge to remove. There must be one."""
    state, role, directed = channel.state, rules.roles[LOST_EDGE], rules.settings.directed
    graph, picker = network.graph, network.picker
    edge = graphs.find_edge(graph, source, target, directed) if observes(channel) else 0
    earlier, expected = state.bits, state.expected
    if role.picks_by == BY_NOTHING:
        edge = one_of(channel, graph.totals.edge_count, edge)
    elif role.picks_by == BY_EDGE_WEIGHT:
        seating = network.edge_seating
        choice.use_column(picker, seating.trees, role.column)
        seat = choice.one_seat(channel, picker, seating.trees, seating.seat_of[edge])
        edge = int(seating.items[seat])
    elif state.mode == SCORE:
        chance = _chance_from(network, role, 2 * edge) + _chance_from(network, role, 2 * edge + 1)
        state.bits += cost(chance)
        state.expected += cost(chance)
    else:
        seating, end = network.seating, 2 * edge
        end += _chance_from(network, role, end + 1) > _chance_from(network, role, end)
        choice.use_column(picker, seating.trees, role.column)
        observed = seating.seat_of[graph.end_nodes[end]]
        seat = choice.one_seat(channel, picker, seating.trees, observed)
        entry = graph.nodes[seating.items[seat]]
        place = one_of(channel, entry.degree, graph.end_places[end])
        edge = int(graph.near_ends[entry.start + place] >> 1)
    if state.mode == SCORE and rules.settings.multigraph:
        state.bits -= math.log2(_copies(network, source, target, directed))
        state.expected = expected + state.bits - earlier
    return edge


@inline
def _chance_from(network: Network, role: Record, end: int) -> float:
    """The chance of picking an edge by way of the node at this end."""
    tree, slot = network.seating.trees[role.column], network.graph.end_nodes[end]
    weight = weight_of(tree, network.seating.seat_of[slot])
    return float(weight / (tree[1] * network.graph.nodes[slot].degree))


@inline
def _copies(network: Network, source: int, target: int, directed: bool) -> int:
    """How many parallel edges run from source to target. O(the smaller degree)."""
    graph, copies = network.graph, 0
    side = 0 if graph.nodes[source].degree <= graph.nodes[target].degree else 1
    entry, far = graph.nodes[target if side else source], source if side else target
    for position in range(entry.start, entry.start + entry.degree):
        if graph.neighbours[position] == far:
            copies += graph.near_ends[position] & 1 == side or not (directed or source == target)
    return copies
