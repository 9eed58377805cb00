"""A new edge's target: one weighted pick among the nodes that its source may still join.

The plain form hides each of the source's partners in turn. Drawing and scoring have quick forms.
"""

from nechain.engine import graph as graphs
from nechain.engine.channel import DRAW, SCORE, Channel
from nechain.engine.decisions import cost, flag, one_of
from nechain.engine.jit import inline
from nechain.models.chain.kernel import choice, hubs, neighbours
from nechain.models.chain.kernel.neighbours import list_excluded
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.rules import BY_NOTHING, TARGET, Rules
from nechain.support.arrays import Record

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
    if state.mode == SCORE and (not gives_moments or hubs.is_hub(settings, network, source)):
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
    if hubs.is_hub(settings, network, source):
        # A hub may hold nearly all the weight itself, so its own is not subtracted.
        choice.hide(picker, trees, seating.seat_of[source])
        others = choice.blended(blend, trees, 1)
        choice.reveal(picker, trees)
        group = hubs.group_of(settings, network, source, others / _SAFE_REMAINDER)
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
