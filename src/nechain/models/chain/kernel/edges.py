"""The two edge steps, on slots.

An edge can come about from either of its ends. Scoring sums the routes to it, and the coder names
the likelier.
"""

import math

from nechain.engine import graph as graphs
from nechain.engine.channel import SCORE, Channel, observes
from nechain.engine.decisions import cost, flag, one_of
from nechain.engine.jit import inline, routine
from nechain.engine.sum_tree import weight_of
from nechain.models.chain.kernel import choice
from nechain.models.chain.kernel.attachment import refuse
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.rules import BY_EDGE_WEIGHT, BY_NOTHING, LOST_EDGE, SOURCE, Rules
from nechain.models.chain.kernel.targets import choose_target
from nechain.support.arrays import Codes, Record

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
