"""The two edge steps, on slots.

A new edge has a source, and then a target: one weighted choice among the nodes that the source may
still join. The plain way to make that choice hides each of the source's partners in turn. Drawing
uses rejection sampling instead, and at a hub scoring and coding use the sums that `hubs` keeps.

An edge can be reached from either of its ends. Scoring sums both routes, and the coder names the
likelier one.
"""

import math

from nechain.engine import graph as graphs
from nechain.engine.channel import DRAW, SCORE, Channel, observes
from nechain.engine.decisions import cost, flag, one_of
from nechain.engine.jit import inline, routine
from nechain.engine.sum_tree import weight_of
from nechain.models.chain.kernel import choice, hubs, neighbours
from nechain.models.chain.kernel.attachment import refuse
from nechain.models.chain.kernel.neighbours import list_excluded
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.state import (
    BY_EDGE_WEIGHT,
    LOST_EDGE,
    SOURCE,
    TARGET,
    UNIFORMLY,
    Rules,
)
from nechain.support.arrays import Codes, Record

# Subtracting the excluded weight is accurate enough while it leaves this share of the whole.
_SAFE_REMAINDER = 1e-4
_MOST_DRAWS = 32
# In bits. Costs are not portable, so a tie between routes must not be left to their rounding.
_CLEAR_SAVING = 0.01


@inline
def choose_target(
    channel: Channel, rules: Rules, network: Network, size: int, source: int, observed: int
) -> int:
    """The target's slot. The source must have room for one more edge."""
    state, settings, role = channel.state, rules.settings, rules.roles[TARGET]
    index, chooser = network.node_index, network.chooser
    if state.mode == SCORE and role.chosen_by == UNIFORMLY:
        taken = 0 if settings.multigraph else network.nodes[source].partners
        one_of(channel, size - 1 - taken, observed)
        return observed
    choice.use_mixture(chooser, index.trees, rules.shares[TARGET], role.closure_share)
    if role.closure_share > 0.0 and (state.mode != DRAW or flag(channel, role.closure_share, True)):
        target = _close_triangle(channel, settings, role, network, source)
        if target >= 0:
            return target
    # Only the plain form gives moments. The two routes to an undirected edge have none, and at a
    # hub they are not worth the scan.
    gives_moments = state.with_moments and settings.directed
    if state.mode == SCORE and (not gives_moments or hubs.is_hub(settings, network, source)):
        weight = _open_weight(settings, network, source)
        if weight > 0.0:
            bits = cost(_probability(network, index.leaf_of[observed], weight))
            state.bits += bits
            state.expected += bits
            return observed
    choice.hide(chooser, index.trees, index.leaf_of[source])
    target = _drawn_until_open(channel, settings, network, source) if state.mode == DRAW else -1
    if state.mode != DRAW and state.mode != SCORE and hubs.is_hub(settings, network, source):
        group = hubs.group_of(settings, network, source, math.inf)
        if group >= 0 and hubs.update_masked_sums(network, group):
            target = index.items[hubs.open_leaf(channel, network, group, index.leaf_of[observed])]
    if target < 0:
        for partner in network.links[1 : list_excluded(settings, network, source)]:
            choice.hide(chooser, index.trees, index.leaf_of[partner])
        leaf = choice.one_leaf(channel, chooser, index.trees, index.leaf_of[observed])
        target = index.items[leaf]
    choice.reveal(chooser, index.trees)
    return int(target)


@inline
def _close_triangle(
    channel: Channel, settings: Record, role: Record, network: Network, source: int
) -> int:
    """Draw a node two steps away, if there is one. Other channels just list them, and get -1."""
    draws, only_outward = channel.state.mode == DRAW, role.closure_follows_direction
    count = neighbours.list_intermediaries(settings, network, source, only_outward)
    if draws:
        target = neighbours.draw_two_steps_away(
            channel.state, network, count, only_outward, _MOST_DRAWS
        )
        if target >= 0:
            return target
    neighbours.list_two_steps_away(network, count, only_outward)
    chooser = network.chooser
    if draws and chooser.totals.closing:
        return int(
            network.node_index.items[chooser.closing[one_of(channel, chooser.totals.closing, 0)]]
        )
    return -1


@inline
def _open_weight(settings: Record, network: Network, source: int) -> float:
    """The weight of the nodes that the source may join, or 0 if too little is left to tell."""
    index, chooser = network.node_index, network.chooser
    trees, blend = index.trees, chooser.blend
    if hubs.is_hub(settings, network, source):
        # A hub may hold nearly all the weight itself, so its own is not subtracted.
        choice.hide(chooser, trees, index.leaf_of[source])
        others, weight = choice.blended(blend, trees, 1), 0.0
        group = hubs.group_of(settings, network, source, others / _SAFE_REMAINDER)
        if group >= 0:
            weight = others - choice.blended(blend, index.group_weights, group)
            if not weight > _SAFE_REMAINDER * others:
                is_known = hubs.update_masked_sums(network, group)
                weight = choice.blended(blend, network.masked_sums[group], 1) if is_known else 0.0
        choice.reveal(chooser, trees)
        if group >= 0:
            return weight
    weight = total = choice.blended(blend, trees, 1)
    for slot in network.links[: list_excluded(settings, network, source)]:
        weight -= choice.blended(blend, trees, len(index.items) + index.leaf_of[slot])
    return weight if weight > _SAFE_REMAINDER * total else 0.0


@inline
def _probability(network: Network, leaf: int, open_weight: float) -> float:
    index, chooser = network.node_index, network.chooser
    unit = choice.closing_weight(chooser, open_weight, chooser.totals.closing)
    own = choice.blended(chooser.blend, index.trees, len(index.items) + leaf)
    own += unit * (choice.closing_before(chooser, leaf + 1) - choice.closing_before(chooser, leaf))
    return float(own / (open_weight + unit * chooser.totals.closing))


@inline
def _drawn_until_open(channel: Channel, settings: Record, network: Network, source: int) -> int:
    """Draw again after each partner, a few times; or else -1."""
    graph, index, chooser = network.graph, network.node_index, network.chooser
    for _ in range(_MOST_DRAWS):
        target = index.items[choice.one_leaf(channel, chooser, index.trees, 0)]
        if settings.multigraph or graphs.find_edge(graph, source, target, settings.directed) < 0:
            return int(target)
    return -1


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
    state, settings, index = channel.state, rules.settings, network.node_index
    pair_is_open, is_loop = open_places(settings, network, size)
    if pair_is_open and is_loop:
        is_loop = flag(channel, settings.loops, source == target)
    if observes(channel) and is_loop != (source == target):
        refuse(channel)
        return source, target
    if is_loop:
        choice.use_column(network.chooser, index.trees, settings.loopless_column)
        leaf = choice.one_leaf(channel, network.chooser, index.trees, index.leaf_of[source])
        return index.items[leaf], index.items[leaf]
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
    index, chooser = network.node_index, network.chooser
    choice.use_mixture(chooser, index.trees, rules.shares[SOURCE], 0.0)
    if network.totals.most_partners >= size - 1 and not rules.settings.multigraph:
        one, other, degrees = members[0], members[size - 1], network.graph.nodes
        _hide_full_nodes(
            network, one if degrees[one].degree < degrees[other].degree else other, size
        )
    leaf = choice.one_leaf(channel, chooser, index.trees, index.leaf_of[observed])
    choice.reveal(chooser, index.trees)
    return int(index.items[leaf])


@inline
def _hide_full_nodes(network: Network, any_node: int, size: int) -> None:
    """Hide the nodes that have joined all others. Each is `any_node` or a neighbour of it."""
    graph, index, entry = network.graph, network.node_index, network.graph.nodes[any_node]
    if network.nodes[any_node].partners == size - 1:
        choice.hide(network.chooser, index.trees, index.leaf_of[any_node])
    for position in range(entry.start, entry.start + entry.degree):
        other = graph.neighbours[position]
        points_here = not network.totals.directed or graph.near_ends[position] & 1
        if points_here and other != any_node and network.nodes[other].partners == size - 1:
            choice.hide(network.chooser, index.trees, index.leaf_of[other])


@routine
def choose_lost_edge(
    channel: Channel, rules: Rules, network: Network, source: int, target: int
) -> int:
    """The number of an edge to remove. There must be one."""
    state, role, directed = channel.state, rules.roles[LOST_EDGE], rules.settings.directed
    graph, chooser = network.graph, network.chooser
    edge = graphs.find_edge(graph, source, target, directed) if observes(channel) else 0
    earlier, expected = state.bits, state.expected
    if role.chosen_by == UNIFORMLY:
        edge = one_of(channel, graph.totals.edge_count, edge)
    elif role.chosen_by == BY_EDGE_WEIGHT:
        index = network.edge_index
        choice.use_column(chooser, index.trees, role.column)
        leaf = choice.one_leaf(channel, chooser, index.trees, index.leaf_of[edge])
        edge = int(index.items[leaf])
    elif state.mode == SCORE:
        probability = _probability_from(network, role, 2 * edge) + _probability_from(
            network, role, 2 * edge + 1
        )
        state.bits += cost(probability)
        state.expected += cost(probability)
    else:
        index, end = network.node_index, 2 * edge
        end += _probability_from(network, role, end + 1) > _probability_from(network, role, end)
        choice.use_column(chooser, index.trees, role.column)
        observed = index.leaf_of[graph.end_nodes[end]]
        leaf = choice.one_leaf(channel, chooser, index.trees, observed)
        entry = graph.nodes[index.items[leaf]]
        place = one_of(channel, entry.degree, graph.end_places[end])
        edge = int(graph.near_ends[entry.start + place] >> 1)
    if state.mode == SCORE and rules.settings.multigraph:
        state.bits -= math.log2(_copies(network, source, target, directed))
        state.expected = expected + state.bits - earlier
    return edge


@inline
def _probability_from(network: Network, role: Record, end: int) -> float:
    """The probability of picking an edge by way of the node at this end."""
    tree, slot = network.node_index.trees[role.column], network.graph.end_nodes[end]
    weight = weight_of(tree, network.node_index.leaf_of[slot])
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
