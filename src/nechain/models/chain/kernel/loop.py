"""The chain's main loop: decide a move through the channel, then make it.

Numba compiles it apart for each of `network` and `urn` being None, and drops the branches that need
them. So the Erdős-Rényi chain neither compiles nor runs any code for graphs or weights.

On a large graph a move mostly waits for memory. Given moves show which nodes come next.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine.channel import DRAW, SCORE, WRITE, Channel, observes
from nechain.engine.decisions import by_weight
from nechain.engine.jit import inline, kernel
from nechain.engine.random import uniform
from nechain.engine.simd import prefetch
from nechain.engine.sum_tree import prefetch_above
from nechain.models.chain.kernel import edges, nodes
from nechain.models.chain.kernel import network as networks
from nechain.models.chain.kernel.attachment import refuse
from nechain.models.chain.kernel.birth_order import grow_older
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.state import CHANCES, COSTS, THRESHOLDS, Roster, Rules
from nechain.models.chain.transitions import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    SAME,
    Transitions,
)
from nechain.support.arrays import Bytes, Codes, Floats, Record

# A smaller graph stays in the processor's caches.
_LEAST_SLOTS = 1 << 15
# Each stage reads what the one before it fetched, so many moves or links earlier.
_STAGES, _STAGE_LENGTH = 3, 4


@inline
def look_ahead(network: Network, transitions: Transitions, move: int, link: int) -> None:
    """Start to fetch what the next few moves and links will touch."""
    if len(network.nodes) < _LEAST_SLOTS or move + _STAGES * _STAGE_LENGTH >= len(transitions.kind):
        return
    for stage in range(_STAGES):
        ahead = (_STAGES - stage) * _STAGE_LENGTH
        if transitions.kind[move + ahead] >= REMOVE_NODE:
            _fetch(network, transitions.first[move + ahead], stage)
        if transitions.kind[move + ahead] >= ADD_EDGE:
            _fetch(network, transitions.second[move + ahead], stage)
        if link + ahead < len(transitions.links):
            code = transitions.links[link + ahead]
            _fetch(network, max(code, ~code), stage)


@inline
def _fetch(network: Network, code: int, stage: int) -> None:
    graph, seating = network.graph, network.seating
    if stage == 0:
        prefetch(network.slot_of, code)
        return
    slot = np.uint64(network.slot_of[np.uint64(code)])
    if stage == 1:
        prefetch(network.nodes, slot)
        prefetch(graph.nodes, slot)
        prefetch(seating.seat_of, slot)
        prefetch(seating.memberships, slot)
        return
    entry, seat = graph.nodes[slot], seating.seat_of[slot]
    prefetch(graph.neighbours, entry.start + entry.degree)
    prefetch(graph.near_ends, entry.start + entry.degree)
    prefetch(seating.items, seat)
    for column in range(len(seating.trees)):
        prefetch_above(seating.trees[column], seat)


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
    transitions: Transitions
    chances: Floats  # working space for the kinds of move
    uses: Bytes  # by move; the last entry holds for all later ones
    bits: Floats
    parts: Floats


@kernel
def run_transitions(
    channel: Channel,
    rules: Rules,
    roster: Roster,
    network: Network | None,
    urn: Codes | None,
    job: Job,
) -> None:
    """Go on from the cursor to its stop, or until something needs more room."""
    state, cursor, transitions, given = (
        channel.state,
        job.cursor,
        job.transitions,
        observes(channel),
    )
    move, link = cursor.move, cursor.link
    while move < cursor.stop and _has_room(channel, roster, network, urn, transitions, move, link):
        row = np.uint64(move)
        kind, first, second = SAME, 0, 0
        if given:
            kind, first, second = (
                transitions.kind[row],
                transitions.first[row],
                transitions.second[row],
            )
            if network is not None:
                look_ahead(network, transitions, move, link)
        state.bits = 0.0
        use = job.uses[np.uint64(min(move, len(job.uses) - 1))]
        decides, makes = use & DECIDE > 0, use & MAKE > 0
        if decides:
            kind = _choose_kind(channel, rules, roster, network, job.chances, kind)
            decides = state.bits < np.inf
        step_bits = node_bits = state.bits
        if kind == ADD_NODE:
            first = nodes.choose_newcomer(channel, rules, roster, decides, makes, first)
            node_bits = state.bits
            links = transitions.links[link:]
            second = nodes.add_node(
                channel, rules, roster, network, urn, decides, makes, first, links, second
            )
            link += second
        elif kind == REMOVE_NODE:
            first = nodes.remove_node(channel, rules, roster, network, decides, makes, first)
            node_bits = state.bits
        elif network is not None and kind != SAME:
            first, second = _change_edge(
                channel, rules, roster, network, decides, makes, kind, first, second
            )
        if not given:
            transitions.kind[row], transitions.first[row], transitions.second[row] = (
                kind,
                first,
                second,
            )
        elif len(job.bits):
            job.bits[row] = state.bits
            if len(job.parts):
                _record_parts(state, job.parts[row], step_bits, node_bits)
        roster.totals.clock += cursor.tick * makes
        if network is not None:
            grow_older(network.seating, roster.totals.clock)
            if len(network.edge_seating.trees):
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
    transitions: Transitions,
    move: int,
    link: int,
) -> bool:
    state, totals = channel.state, roster.totals
    if totals.present >= len(roster.members) or totals.departed >= len(roster.departed):
        return False
    if state.mode == WRITE:
        links = transitions.second[move] if transitions.kind[move] == ADD_NODE else 0
        if state.failed or state.position + bytes_for_move(totals.present, links) > len(
            channel.tape
        ):
            return False
    elif state.mode != SCORE and link + 2 * totals.present > len(transitions.links):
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
        chances[kind] = steps[CHANCES + kind]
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
