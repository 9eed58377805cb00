"""The chain's main loop: decide a transition through the channel, then make it.

Numba compiles it apart for each of `network` and `urn` being None, and drops the branches that need
them. So the Erdős-Rényi chain neither compiles nor runs any code for graphs or weights.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine.channel import DRAW, SCORE, WRITE, Channel, observes
from nechain.engine.decisions import by_weight
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.portable_math import exp2, log2
from nechain.engine.random import uniform
from nechain.models.chain.kernel import edges, nodes
from nechain.models.chain.kernel import network as networks
from nechain.models.chain.kernel.attachment import refuse
from nechain.models.chain.kernel.birth_order import grow_older
from nechain.models.chain.kernel.network import Network
from nechain.models.chain.kernel.prefetching import look_ahead
from nechain.models.chain.kernel.state import COSTS, PROBABILITIES, THRESHOLDS, NodeSet, Rules
from nechain.models.chain.transitions import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    SAME,
    Transitions,
)
from nechain.support.arrays import Bytes, Codes, Floats, Record

PART_NAMES = ("step", "node", "links", "expected", "variance")
_STEP, _NODE, _LINKS, _EXPECTED, _VARIANCE = range(5)

# What to do with a transition: put it to the channel, apply it to the graph, or both.
DECIDE, MAKE = 1, 2

CURSOR = np.dtype(
    [
        ("transition", np.int64),
        ("link", np.int64),
        ("stop", np.int64),
        (
            "tick",
            np.int64,
        ),  # how far a transition advances the clock: 0 while building a start graph
    ],
    align=True,
)


class Job(NamedTuple):
    """Transitions to observe or to fill in. `bits` and `parts` are by transition, or else empty."""

    cursor: Record
    transitions: Transitions
    probabilities: Floats  # working space for the kinds of transition
    uses: Bytes  # by transition; the last entry holds for all later ones
    bits: Floats
    parts: Floats


@kernel
def run_transitions(
    channel: Channel,
    rules: Rules,
    node_set: NodeSet,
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
    transition, link = cursor.transition, cursor.link
    while transition < cursor.stop and _has_room(
        channel, node_set, network, urn, transitions, transition, link
    ):
        row = np.uint64(transition)
        kind, first, second = SAME, 0, 0
        if given:
            kind, first, second = (
                transitions.kind[row],
                transitions.first[row],
                transitions.second[row],
            )
            if network is not None:
                look_ahead(network, transitions, transition, link)
        state.bits = 0.0
        use = job.uses[np.uint64(min(transition, len(job.uses) - 1))]
        decides, makes = use & DECIDE > 0, use & MAKE > 0
        if decides:
            kind = _choose_kind(channel, rules, node_set, network, job.probabilities, kind)
            decides = state.bits < np.inf
        step_bits = node_bits = state.bits
        if kind == ADD_NODE:
            first = nodes.choose_newcomer(channel, rules, node_set, decides, makes, first)
            node_bits = state.bits
            links = transitions.links[link:]
            second = nodes.add_node(
                channel, rules, node_set, network, urn, decides, makes, first, links, second
            )
            link += second
        elif kind == REMOVE_NODE:
            first = nodes.remove_node(channel, rules, node_set, network, decides, makes, first)
            node_bits = state.bits
        elif network is not None and kind != SAME:
            first, second = _change_edge(
                channel, rules, node_set, network, decides, makes, kind, first, second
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
        node_set.totals.clock += cursor.tick * makes
        if network is not None:
            grow_older(network.node_index, node_set.totals.clock)
            if len(network.edge_index.trees):
                grow_older(network.edge_index, node_set.totals.clock)
        transition += 1
    cursor.transition, cursor.link = transition, link


@kernel
def bytes_for_transition(size: int, links: int) -> int:
    """More than any one transition can write."""
    return 16 * size + 1024 * (links + 4)


@inline
def _has_room(
    channel: Channel,
    node_set: NodeSet,
    network: Network | None,
    urn: Codes | None,
    transitions: Transitions,
    transition: int,
    link: int,
) -> bool:
    state, totals = channel.state, node_set.totals
    if totals.present >= len(node_set.members) or totals.departed >= len(node_set.departed):
        return False
    if state.mode == WRITE:
        links = transitions.second[transition] if transitions.kind[transition] == ADD_NODE else 0
        if state.failed or state.position + bytes_for_transition(totals.present, links) > len(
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
    node_set: NodeSet,
    network: Network | None,
    probabilities: Floats,
    observed: int,
) -> int:
    state, size = channel.state, node_set.totals.present
    steps = rules.steps[np.uint64(min(size, len(rules.steps) - 1))]
    if network is None:
        if state.mode == DRAW:
            point = uniform(state)
            return int(point >= steps[THRESHOLDS]) + int(point >= steps[THRESHOLDS + ADD_NODE])
        if state.mode == SCORE and not state.with_moments:
            state.bits = steps[COSTS + observed]
            return int(observed)
    for kind in range(len(probabilities)):
        probabilities[kind] = steps[PROBABILITIES + kind]
    if network is not None:
        # An edge step that the graph does not allow leaves it the same.
        pair_is_open, loop_is_open = edges.open_places(rules.settings, network, size)
        if rules.settings.edge_exponent > 0.0:
            _weigh_by_edges(
                rules.settings, network, size, pair_is_open or loop_is_open, probabilities
            )
        if not (pair_is_open or loop_is_open):
            probabilities[SAME], probabilities[ADD_EDGE] = (
                probabilities[SAME] + probabilities[ADD_EDGE],
                0.0,
            )
        if network.graph.totals.edge_count == 0:
            probabilities[SAME], probabilities[REMOVE_EDGE] = (
                probabilities[SAME] + probabilities[REMOVE_EDGE],
                0.0,
            )
    kind = by_weight(channel, probabilities, len(probabilities), observed)
    if probabilities[kind] == 0.0:
        refuse(channel)
    return kind


@routine
def _weigh_by_edges(
    settings: Record, network: Network, size: int, can_add: bool, probabilities: Floats
) -> None:
    """Share out the steps that keep the size by the number of edges, as `Schedule` describes."""
    count, exponent = network.graph.totals.edge_count, settings.edge_exponent
    same, add, remove = probabilities[SAME], probabilities[ADD_EDGE], probabilities[REMOVE_EDGE]
    total = same + add + remove
    if not can_add:
        add = 0.0
    elif not settings.multigraph:
        places = size * (size - 1) // (1 if settings.directed else 2) + size * (settings.loops > 0)
        add *= exp2(exponent * log2(max(places - count, 1) / places))
    remove *= exp2(exponent * log2(count / settings.edge_scale)) if count else 0.0
    weight = same + add + remove
    scale = total / weight if weight > 0.0 else 0.0
    probabilities[SAME] = same * scale if weight > 0.0 else total
    probabilities[ADD_EDGE], probabilities[REMOVE_EDGE] = add * scale, remove * scale


@inline
def _change_edge(
    channel: Channel,
    rules: Rules,
    node_set: NodeSet,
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
            size = node_set.totals.present
            source, target = edges.choose_new_edge(
                channel, rules, network, node_set.members, size, source, target
            )
        if makes:
            networks.add_edge(network, source, target, node_set.totals.clock)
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
