"""The chain's main loop: decide a move through the channel, then make it.

Numba compiles it apart for each of `network` and `urn` being None, and drops the branches that need
them. So the Erdős-Rényi chain neither compiles nor runs any code for graphs or weights.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine.channel import DRAW, SCORE, WRITE, Channel, observes
from nechain.engine.decisions import by_weight, flag, one_of
from nechain.engine.jit import inline, kernel
from nechain.engine.random import uniform
from nechain.models.chain.kernel import choice, edges
from nechain.models.chain.kernel import network as networks
from nechain.models.chain.kernel.attachment import choose_links, refuse
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.roster import Roster
from nechain.models.chain.kernel.rules import BY_NOTHING, COSTS, INWARD, LEAVER, THRESHOLDS, Rules
from nechain.models.chain.kernel.seating import grow_older
from nechain.models.chain.moves import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE, SAME, Moves
from nechain.support.arrays import Bytes, Codes, Floats, Record

PART_NAMES = ("step", "node", "links", "expected", "variance")
_STEP, _NODE, _LINKS, _EXPECTED, _VARIANCE = range(5)

# What to do with a move: put it to the channel, apply it to the graph, or both.
DECIDE, MAKE = 1, 2

CURSOR = np.dtype(
    [
        ("move", np.int64),
        ("link", np.int64),
        ("stop", np.int64),
        ("tick", np.int64),  # how far a move advances the clock: 0 while building a start graph
    ],
    align=True,
)


class Job(NamedTuple):
    """Moves to observe or to fill in. `bits` and `parts` are by move, or else empty."""

    cursor: Record
    moves: Moves
    chances: Floats  # working space for the kinds of move
    uses: Bytes  # by move; the last entry holds for all later ones
    bits: Floats
    parts: Floats


@kernel
def run_moves(
    channel: Channel,
    rules: Rules,
    roster: Roster,
    network: Network | None,
    urn: Codes | None,
    job: Job,
) -> None:
    """Go on from the cursor to its stop, or until something needs more room."""
    state, cursor, moves, given = channel.state, job.cursor, job.moves, observes(channel)
    move, link = cursor.move, cursor.link
    while move < cursor.stop and _has_room(channel, roster, network, urn, moves, move, link):
        row = np.uint64(move)
        kind, first, second = SAME, 0, 0
        if given:
            kind, first, second = moves.kind[row], moves.first[row], moves.second[row]
        state.bits = 0.0
        use = job.uses[np.uint64(min(move, len(job.uses) - 1))]
        decides, makes = use & DECIDE > 0, use & MAKE > 0
        if decides:
            kind = _choose_kind(channel, rules, roster, network, job.chances, kind)
            decides = state.bits < np.inf
        step_bits = node_bits = state.bits
        if kind == ADD_NODE:
            first = _choose_newcomer(channel, rules, roster, decides, makes, first)
            node_bits = state.bits
            links = moves.links[link:]
            second = _add_node(
                channel, rules, roster, network, urn, decides, makes, first, links, second
            )
            link += second
        elif kind == REMOVE_NODE:
            first = _remove_node(channel, rules, roster, network, decides, makes, first)
            node_bits = state.bits
        elif network is not None and kind != SAME:
            first, second = _change_edge(
                channel, rules, roster, network, decides, makes, kind, first, second
            )
        if not given:
            moves.kind[row], moves.first[row], moves.second[row] = kind, first, second
        elif len(job.bits):
            job.bits[row] = state.bits
            if len(job.parts):
                _record_parts(state, job.parts[row], step_bits, node_bits)
        roster.totals.clock += cursor.tick * makes
        if network is not None:
            grow_older(network.seating, roster.totals.clock)
            grow_older(network.edge_seating, roster.totals.clock)
        move += 1
    cursor.move, cursor.link = move, link


@kernel
def bytes_for_move(size: int, links: int) -> int:
    """More than any one move can write."""
    return 16 * size + 1024 * (links + 4)


@inline
def _has_room(
    channel: Channel,
    roster: Roster,
    network: Network | None,
    urn: Codes | None,
    moves: Moves,
    move: int,
    link: int,
) -> bool:
    state, totals = channel.state, roster.totals
    if totals.present >= len(roster.members) or totals.departed >= len(roster.departed):
        return False
    if state.mode == WRITE:
        links = moves.second[move] if moves.kind[move] == ADD_NODE else 0
        if state.failed or state.position + bytes_for_move(totals.present, links) > len(
            channel.tape
        ):
            return False
    elif state.mode != SCORE and link + 2 * totals.present > len(moves.links):
        return False
    if urn is not None:
        return bool(totals.urn + 2 * totals.present <= len(urn))
    if network is not None:
        return networks.has_room(network, totals.present)
    return True


@inline
def _choose_kind(
    channel: Channel,
    rules: Rules,
    roster: Roster,
    network: Network | None,
    chances: Floats,
    observed: int,
) -> int:
    state, size = channel.state, roster.totals.present
    steps = rules.steps[np.uint64(min(size, len(rules.steps) - 1))]
    if network is None:
        if state.mode == DRAW:
            point = uniform(state)
            return int(point >= steps[THRESHOLDS]) + int(point >= steps[THRESHOLDS + ADD_NODE])
        if state.mode == SCORE and not state.with_moments:
            state.bits = steps[COSTS + observed]
            return int(observed)
    for kind in range(len(chances)):
        chances[kind] = steps[kind]
    if network is not None:
        # An edge step that the graph does not allow leaves it the same.
        pair_is_open, loop_is_open = edges.open_places(rules.settings, network, size)
        if not (pair_is_open or loop_is_open):
            chances[SAME], chances[ADD_EDGE] = chances[SAME] + chances[ADD_EDGE], 0.0
        if network.graph.totals.edge_count == 0:
            chances[SAME], chances[REMOVE_EDGE] = chances[SAME] + chances[REMOVE_EDGE], 0.0
    kind = by_weight(channel, chances, len(chances), observed)
    if chances[kind] == 0.0:
        refuse(channel)
    return kind


@inline
def _choose_newcomer(
    channel: Channel, rules: Rules, roster: Roster, decides: bool, makes: bool, code: int
) -> int:
    """The code of a new node, or of one that comes back."""
    totals, given = roster.totals, observes(channel)
    if totals.keeps_departed and totals.departed > 0:
        place = roster.departed_places[code] - 1 if given else 0
        returns = place >= 0
        if decides:
            returns = flag(channel, rules.settings.returning, returns)
            if returns:
                place = one_of(channel, totals.departed, place)
        if returns:
            code = roster.departed[place]
            if makes:
                totals.departed -= 1
                last = roster.departed[place] = roster.departed[totals.departed]
                if given:
                    roster.departed_places[last], roster.departed_places[code] = place + 1, 0
            return int(code)
    if not given:
        code = totals.next_code
        totals.next_code += makes
    return code


@inline
def _add_node(
    channel: Channel,
    rules: Rules,
    roster: Roster,
    network: Network | None,
    urn: Codes | None,
    decides: bool,
    makes: bool,
    code: int,
    links: Codes,
    count: int,
) -> int:
    """Decide a new node's links and bring it in. Returns how many links it has."""
    totals, given, chosen, sent = roster.totals, observes(channel), links, count
    if given and rules.settings.directed:
        while sent > 0 and links[sent - 1] < 0:
            sent -= 1
    if network is not None:
        chosen = network.links
        for link in range(count):
            chosen[link] = network.slot_of[links[link] if link < sent else ~links[link]]
    elif channel.state.mode == WRITE:
        chosen = roster.links
        for link in range(count):
            chosen[link] = links[link] if link < sent else ~links[link]
    if decides:
        observed, received, count = sent, count - sent, 0
        for side in range(1 + rules.settings.directed):
            if side == INWARD:
                sent, observed = count, received
            count += choose_links(
                channel, rules, side, roster, network, urn, chosen[count:], observed
            )
        sent = sent if rules.settings.directed else count
    if not given:
        if network is not None:
            for link in range(count):
                links[link] = network.nodes[chosen[link]].code
        for link in range(sent, count):
            links[link] = ~links[link]
    if not makes:
        return count
    member = code
    if network is not None:
        member = roster.members[totals.present]
        roster.places[member] = totals.present
        if given:
            network.slot_of[code] = member
        networks.add_node(network, member, code, totals.clock)
        for link in range(count):
            other = chosen[link]
            source, target = (member, other) if link < sent else (other, member)
            networks.add_edge(network, source, target, totals.clock)
    elif given:
        roster.places[np.uint64(code)] = totals.present
    if urn is not None:
        for link in range(count):
            urn[totals.urn], urn[totals.urn + 1] = (
                code,
                links[link] if link < sent else ~links[link],
            )
            totals.urn += 2
    roster.members[np.uint64(totals.present)] = member
    totals.present += 1
    return count


@inline
def _remove_node(
    channel: Channel,
    rules: Rules,
    roster: Roster,
    network: Network | None,
    decides: bool,
    makes: bool,
    code: int,
) -> int:
    """Decide which node leaves and take it out. Returns its code."""
    totals, given, member = roster.totals, observes(channel), code
    if network is not None:
        member = network.slot_of[code] if given else 0
    place = roster.places[np.uint64(member)] if given else 0
    if decides and rules.roles[LEAVER].picks_by == BY_NOTHING:
        place = one_of(channel, totals.present, place)
    elif network is not None and decides:
        seating, picker = network.seating, network.picker
        choice.use_mixture(picker, seating.trees, rules.shares[LEAVER], 0.0)
        seat = choice.one_seat(channel, picker, seating.trees, seating.seat_of[member])
        place = roster.places[seating.items[seat]]
    code = member = roster.members[np.uint64(place)]
    if network is not None:
        code = network.nodes[member].code
    if not makes:
        return int(code)
    totals.present -= 1
    last = roster.members[np.uint64(place)] = roster.members[np.uint64(totals.present)]
    if network is not None:
        roster.members[totals.present], roster.places[last] = member, place
        networks.remove_node(network, member)
    elif given:
        roster.places[np.uint64(last)] = place
    if totals.keeps_departed:
        roster.departed[totals.departed] = code
        totals.departed += 1
        if given:
            roster.departed_places[code] = totals.departed
    return int(code)


@inline
def _change_edge(
    channel: Channel,
    rules: Rules,
    roster: Roster,
    network: Network,
    decides: bool,
    makes: bool,
    kind: int,
    first: int,
    second: int,
) -> tuple[int, int]:
    """Decide an edge step and make it. Returns the codes of the edge's ends."""
    graph, source, target = network.graph, 0, 0
    if observes(channel):
        source, target = network.slot_of[first], network.slot_of[second]
    if kind == ADD_EDGE:
        if decides:
            size = roster.totals.present
            source, target = edges.choose_new_edge(
                channel, rules, network, roster.members, size, source, target
            )
        if makes:
            networks.add_edge(network, source, target, roster.totals.clock)
    else:
        if decides:
            edge = edges.choose_lost_edge(channel, rules, network, source, target)
        else:
            edge = graphs.find_edge(graph, source, target, rules.settings.directed)
        source, target = graph.end_nodes[2 * edge], graph.end_nodes[2 * edge + 1]
        if makes:
            networks.remove_edge(network, edge)
    return network.nodes[source].code, network.nodes[target].code


@inline
def _record_parts(state: Record, parts: Floats, step_bits: float, node_bits: float) -> None:
    parts[_STEP] = step_bits
    parts[_NODE] = node_bits - step_bits if step_bits < np.inf else 0.0
    parts[_LINKS] = state.bits - node_bits if node_bits < np.inf else 0.0
    parts[_EXPECTED], parts[_VARIANCE] = state.expected, state.variance
    state.expected = state.variance = 0.0
