"""The kernel that fills a choice table: what the candidates of some picks looked like.

A *tally* spreads a set of candidates over the knots of each feature, so that the sum of any smooth
weight over the set is one dot product.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine.graph import Graph
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.subsets import sort_front
from nechain.models.chain.moves import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE, Moves
from nechain.support.arrays import Codes, Flags, Floats, Ints, Record, Records

# An undirected history has only the first two.
AGE, TOTAL_DEGREE, IN_DEGREE, OUT_DEGREE = range(4)
TRIADIC, COPYING = range(2)
# The sets that a pick is measured against: all present, those it could fall on, and of these the
# ones older than the one that it fell on.
PRESENT, ALLOWED, OLDER = range(3)

TOTALS = np.dtype(
    [(name, np.int64) for name in ("clock", "seated", "present", "tally", "pick", "mark")]
    + [(name, np.bool_) for name in ("directed", "multigraph", "inward")],
    align=True,
)
NODE = np.dtype([(name, np.int64) for name in ("birth", "seat", "in_degree", "barred", "walked")])


class World(NamedTuple):
    """The graph, by node code. `seated` is in order of birth, with -1 for a node that has left."""

    totals: Record
    graph: Graph
    nodes: Records
    seated: Codes
    edge_births: Ints
    places: Floats  # by value of a feature: its place among the knots
    running: Floats  # by feature and knot: the tally being made
    chosen: Codes


class Sheet(NamedTuple):
    """All but the tallies are by pick."""

    tallies: Floats  # by tally, feature and knot
    sets: Ints  # the tally of PRESENT, ALLOWED and OLDER
    features: Ints  # of the candidate picked
    # By kind of closure: the triangles closed by the one picked, and by ALLOWED and OLDER.
    closing: Ints
    left: Ints  # the picks of its set that are left, itself included


@kernel
def survey(world: World, sheet: Sheet, moves: Moves, wanted: Flags, tick: int) -> None:
    """Make the moves, and first describe the picks of those that are wanted."""
    totals, graph = world.totals, world.graph
    link = 0
    for move in range(len(moves.kind)):
        kind, first, second = moves.kind[move], int(moves.first[move]), int(moves.second[move])
        if kind == ADD_NODE:
            if wanted[move]:
                _describe_links(world, sheet, moves.links, link, second)
            _seat(world, first)
            for place in range(link, link + second):
                other = int(moves.links[place])
                _join(world, first if other >= 0 else ~other, other if other >= 0 else first)
            link += second
        elif kind == REMOVE_NODE:
            if wanted[move]:
                present = _tally_present(world, sheet, 0)
                _note_pick(world, sheet, first, present, present)
            while graph.nodes[first].degree > 0:
                _part(world, graphs.last_edge_of(graph, first))
            graphs.release_block(graph, first)
            world.seated[world.nodes[first].seat] = -1
            totals.present -= 1
        elif kind == ADD_EDGE:
            if wanted[move]:
                present = _tally_present(world, sheet, 0)
                _describe_route(world, sheet, first, second, present)
                if not totals.directed:
                    _describe_route(world, sheet, second, first, present)
            _join(world, first, second)
        elif kind == REMOVE_EDGE:
            edge = graphs.find_edge(graph, first, second, totals.directed)
            if wanted[move]:
                _describe_lost_edge(world, sheet, edge)
            _part(world, edge)
        totals.clock += tick


@routine
def _seat(world: World, node: int) -> None:
    totals = world.totals
    if totals.seated > totals.present + totals.present // 8 + 8:
        seated, totals.seated = totals.seated, 0
        for seat in range(seated):
            if world.seated[seat] >= 0:
                world.nodes[world.seated[seat]].seat = totals.seated
                world.seated[totals.seated] = world.seated[seat]
                totals.seated += 1
    world.nodes[node].birth, world.nodes[node].seat = totals.clock, totals.seated
    world.seated[totals.seated] = node
    totals.seated += 1
    totals.present += 1


@routine
def _join(world: World, source: int, target: int) -> None:
    world.edge_births[graphs.add_edge(world.graph, source, target)] = world.totals.clock
    world.nodes[target].in_degree += 1


@routine
def _part(world: World, edge: int) -> None:
    world.nodes[world.graph.end_nodes[2 * edge + 1]].in_degree -= 1
    graphs.remove_edge(world.graph, edge)
    world.edge_births[edge] = world.edge_births[world.graph.totals.edge_count]


@inline
def _feature(world: World, node: int, feature: int) -> int:
    entry, degree = world.nodes[node], world.graph.nodes[node].degree
    if feature <= TOTAL_DEGREE:
        return int(world.totals.clock - entry.birth if feature == AGE else degree)
    return int(entry.in_degree if feature == IN_DEGREE else degree - entry.in_degree)


@inline
def _spread(world: World, feature: int, value: int, amount: float) -> None:
    place = world.places[np.uint64(value)]
    knot = np.uint64(place)
    above = (place - float(knot)) * amount
    world.running[feature, knot] += amount - above
    world.running[feature, knot + np.uint64(1)] += above


@routine
def _tally_seats(world: World, start: int, stop: int, least_degree: int, amount: float) -> None:
    for feature in range(len(world.running)):
        for seat in range(start, stop):
            node = world.seated[np.uint64(seat)]
            if node >= 0 and world.graph.nodes[node].degree >= least_degree:
                _spread(world, feature, _feature(world, node, feature), amount)


@routine
def _keep(world: World, sheet: Sheet, onto: int) -> int:
    """Store the running tally, added onto an earlier one unless that is -1, and clear it."""
    tally = int(world.totals.tally)
    world.totals.tally += 1
    for feature in range(len(world.running)):
        for knot in range(world.running.shape[1]):
            earlier = sheet.tallies[onto, feature, knot] if onto >= 0 else 0.0
            amount = world.running[feature, knot] + earlier
            sheet.tallies[tally, feature, knot] = amount if amount > 1e-7 else 0.0
            world.running[feature, knot] = 0.0
    return tally


@inline
def _tally_present(world: World, sheet: Sheet, least_degree: int) -> int:
    _tally_seats(world, 0, world.totals.seated, least_degree, 1.0)
    return _keep(world, sheet, -1)


@routine
def _note_pick(world: World, sheet: Sheet, node: int, present: int, allowed: int) -> int:
    pick = int(world.totals.pick)
    world.totals.pick += 1
    sheet.sets[pick, PRESENT], sheet.sets[pick, ALLOWED], sheet.left[pick] = present, allowed, 1
    for feature in range(len(world.running)):
        sheet.features[pick, feature] = _feature(world, node, feature)
    return pick


@routine
def _count_closing(
    world: World, sheet: Sheet, pick: int, via: int, seat: int, bound: int, kinds: int
) -> None:
    """Count, for the first `kinds` of closure, the neighbours of `via` that are not barred."""
    graph, mark = world.graph, world.totals.mark
    entry = graph.nodes[via]
    for kind in range(kinds):
        own, allowed, older = 0, 0, 0
        for position in range(entry.start, entry.start + entry.degree):
            near = world.nodes[np.uint64(graph.neighbours[np.uint64(position)])]
            counts = (near.barred != mark) & (graph.near_ends[np.uint64(position)] & kind == 0)
            own += counts & (near.seat == seat)
            allowed += counts & (near.seat < bound)
            older += counts & (near.seat < seat)
        sheet.closing[pick, kind, PRESENT] += own
        sheet.closing[pick, kind, ALLOWED] += allowed
        sheet.closing[pick, kind, OLDER] += older


@routine
def _describe_links(world: World, sheet: Sheet, links: Codes, start: int, length: int) -> None:
    """One side's links, oldest first. Each is picked among the nodes older than the next."""
    totals, chosen, count = world.totals, world.chosen, 0
    totals.mark += 1
    for place in range(start, start + length):
        if (links[place] < 0) == totals.inward:
            chosen[count] = world.nodes[max(links[place], ~links[place])].seat
            count += 1
    sort_front(chosen, count)
    present = totals.tally + count
    _tally_seats(world, 0, chosen[0] if count else totals.seated, 0, 1.0)
    older = _keep(world, sheet, -1)
    for index in range(count):
        seat, bound = chosen[index], chosen[index + 1] if index + 1 < count else totals.seated
        _tally_seats(world, seat, bound, 0, 1.0)
        allowed = _keep(world, sheet, older)
        pick = _note_pick(world, sheet, world.seated[seat], present, allowed)
        sheet.sets[pick, OLDER], sheet.left[pick], older = older, index + 1, allowed
        for newer in range(index + 1, count):
            via = world.seated[chosen[newer]]
            _count_closing(world, sheet, pick, via, seat, bound, 1 + totals.directed)


@routine
def _describe_route(world: World, sheet: Sheet, source: int, target: int, present: int) -> None:
    """Two picks: the source, and then the target among the nodes that it may still join."""
    totals, graph, nodes = world.totals, world.graph, world.nodes
    entry, mark = graph.nodes[source], totals.mark + 1
    totals.mark = nodes[source].barred = mark
    _tally_seats(world, nodes[source].seat, nodes[source].seat + 1, 0, -1.0)
    for position in range(entry.start, entry.start + (0 if totals.multigraph else entry.degree)):
        near = nodes[graph.neighbours[position]]
        if near.barred != mark and not (totals.directed and graph.near_ends[position] & 1):
            near.barred = mark
            _tally_seats(world, near.seat, near.seat + 1, 0, -1.0)
    _note_pick(world, sheet, source, present, present)
    pick = _note_pick(world, sheet, target, present, _keep(world, sheet, present))
    nodes[source].walked = mark
    # Outward neighbours go first, so that one joined both ways counts for copying too.
    for inward in range(2):
        for position in range(entry.start, entry.start + entry.degree):
            via = graph.neighbours[position]
            if graph.near_ends[position] & 1 == inward and nodes[via].walked != mark:
                nodes[via].walked = mark
                kinds = 1 + (totals.directed and not inward)
                _count_closing(world, sheet, pick, via, nodes[target].seat, totals.seated, kinds)


@routine
def _describe_lost_edge(world: World, sheet: Sheet, edge: int) -> None:
    """Two picks, one for each end, among the nodes with an edge. The ages are those of edges."""
    clock = world.totals.clock
    _tally_seats(world, 0, world.totals.seated, 1, 1.0)
    for knot in range(world.running.shape[1]):
        world.running[AGE, knot] = 0.0
    for other in range(world.graph.totals.edge_count):
        _spread(world, AGE, clock - world.edge_births[np.uint64(other)], 1.0)
    present = _keep(world, sheet, -1)
    for end in range(2 * edge, 2 * edge + 2):
        pick = _note_pick(world, sheet, world.graph.end_nodes[end], present, present)
        sheet.features[pick, AGE] = clock - world.edge_births[edge]
