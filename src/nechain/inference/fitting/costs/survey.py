"""The kernel that fills a choice table: what the candidates of some picks looked like."""

from typing import NamedTuple

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine.graph import Graph
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.subsets import sort_front
from nechain.inference.fitting.costs import census as censuses
from nechain.inference.fitting.costs.census import (
    AGE,
    IN_DEGREE,
    OUT_DEGREE,
    TOTAL_DEGREE,
    VACANT,
    Census,
)
from nechain.models.chain.moves import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE, Moves
from nechain.support.arrays import Codes, Flags, Floats, Ints, Record, Records

TRIADIC, COPYING = range(2)
# The sets that a pick is measured against: all present, those it could fall on, and of these the
# ones older than the one that it fell on.
PRESENT, ALLOWED, OLDER = range(3)

TOTALS = np.dtype(
    # Triangles are counted only while `scans_left`, a number of neighbours, stays above 0.
    [(name, np.int64) for name in ("tally", "pick", "mark", "scans_left")]
    + [(name, np.bool_) for name in ("directed", "multigraph", "inward", "ages_edges")],
    align=True,
)
# The last mark under which a node was excluded from a pick, and walked through.
MARKS = np.dtype([("barred", np.int32), ("walked", np.int32)])

# Turning to a node costs as much as scanning so many of its neighbours.
_SCANS_A_VISIT = 8


class World(NamedTuple):
    """The graph's nodes are numbered by their seats in the census."""

    totals: Record
    graph: Graph
    census: Census
    marks: Records
    seat_of: Codes  # by code
    birth_of: Codes  # by edge, if the census has the ages of edges
    chosen: Codes  # working space for a list of seats
    running: Ints  # the tally being made


class Sheet(NamedTuple):
    """All but the tallies are by pick."""

    tallies: Floats  # by tally, feature and knot: the candidates, spread over the knots
    sets: Ints  # the tally of PRESENT, ALLOWED and OLDER
    features: Ints  # of the candidate picked
    # By kind of closure: the triangles closed by the one picked, and by ALLOWED and OLDER.
    closing: Ints
    left: Ints  # the picks of its set that are left, itself included


@kernel
def survey(world: World, sheet: Sheet, moves: Moves, wanted: Flags, tick: int) -> None:
    """Make the moves, and first describe the picks of those that are wanted."""
    totals, graph, census, seat_of = world.totals, world.graph, world.census, world.seat_of
    link = 0
    for move in range(len(moves.kind)):
        kind, first, second = moves.kind[move], int(moves.first[move]), int(moves.second[move])
        if kind == ADD_NODE:
            if wanted[move]:
                _describe_links(world, sheet, moves.links, link, second)
            seat = seat_of[first] = census.totals.seats
            census.totals.seats += 1
            _set_presence(world, seat, True)
            for code in moves.links[link : link + second]:
                other = seat_of[max(code, ~code)]
                _join(world, seat if code >= 0 else other, other if code >= 0 else seat)
            link += second
        elif kind == REMOVE_NODE:
            seat = seat_of[first]
            if wanted[move]:
                present = _tally(world, sheet, census.totals.seats)
                _note_pick(world, sheet, seat, seat, present, present)
            while graph.nodes[seat].degree > 0:
                _part(world, graphs.last_edge_of(graph, seat))
            graphs.release_block(graph, seat)
            _set_presence(world, seat, False)
        elif kind == ADD_EDGE:
            source, target = seat_of[first], seat_of[second]
            if wanted[move]:
                present = _tally(world, sheet, census.totals.seats)
                _describe_route(world, sheet, source, target, present)
                if not totals.directed:
                    _describe_route(world, sheet, target, source, present)
            _join(world, source, target)
        elif kind == REMOVE_EDGE:
            edge = graphs.find_edge(graph, seat_of[first], seat_of[second], totals.directed)
            if wanted[move]:
                _describe_lost_edge(world, sheet, edge)
            _part(world, edge)
        census.totals.clock += tick


@routine
def _set_presence(world: World, seat: int, is_present: bool) -> None:
    old, new = (VACANT, 0) if is_present else (0, VACANT)
    for degree in range(world.census.degrees.shape[1]):
        censuses.set_degree(world.census, seat, TOTAL_DEGREE + degree, old, new)
    if not world.totals.ages_edges:
        if is_present:
            censuses.add_birth(world.census)
        else:
            censuses.drop_birth(world.census, seat)


@routine
def _join(world: World, source: int, target: int) -> None:
    edge = graphs.add_edge(world.graph, source, target)
    if world.totals.ages_edges:
        world.birth_of[edge] = censuses.add_birth(world.census)
    _count_ends(world, edge, 1)


@routine
def _part(world: World, edge: int) -> None:
    _count_ends(world, edge, -1)
    graphs.remove_edge(world.graph, edge)
    if world.totals.ages_edges:
        censuses.drop_birth(world.census, world.birth_of[edge])
        world.birth_of[edge] = world.birth_of[world.graph.totals.edge_count]


@inline
def _count_ends(world: World, edge: int, change: int) -> None:
    for side in range(2):
        seat = world.graph.end_nodes[2 * edge + side]
        for feature in (TOTAL_DEGREE, IN_DEGREE if side else OUT_DEGREE):
            if feature == TOTAL_DEGREE or world.totals.directed:
                old = world.census.degrees[seat, feature - TOTAL_DEGREE]
                censuses.set_degree(world.census, seat, feature, old, old + change)


@inline
def _feature(census: Census, seat: int, birth: int, oldest: int, feature: int) -> int:
    if feature >= TOTAL_DEGREE:
        return int(census.degrees[seat, feature - TOTAL_DEGREE])
    time = census.births[birth]
    return int(census.totals.clock - time if feature == AGE else time - oldest)


@routine
def _tally(world: World, sheet: Sheet, stop: int) -> int:
    """Tally the nodes before a seat, and keep that. Ages of edges are all tallied."""
    census, running = world.census, world.running
    for feature in range(len(running)):
        for entry in range(running.shape[1]):
            running[feature, entry] = 0
    censuses.tally_degrees(census, running, stop)
    censuses.tally_ages(census, running, census.totals.born if world.totals.ages_edges else stop)
    return _keep(world, sheet)


@inline
def _keep(world: World, sheet: Sheet) -> int:
    """Put the running tally on the sheet, and return its number."""
    censuses.spread_over_knots(world.census, world.running, sheet.tallies[world.totals.tally])
    world.totals.tally += 1
    return int(world.totals.tally - 1)


@routine
def _note_pick(
    world: World, sheet: Sheet, seat: int, birth: int, present: int, allowed: int
) -> int:
    pick, oldest = int(world.totals.pick), censuses.oldest_birth(world.census)
    world.totals.pick += 1
    sheet.sets[pick, PRESENT], sheet.sets[pick, ALLOWED], sheet.left[pick] = present, allowed, 1
    for feature in range(sheet.features.shape[1]):
        sheet.features[pick, feature] = _feature(world.census, seat, birth, oldest, feature)
    return pick


@routine
def _count_closing(
    world: World, sheet: Sheet, pick: int, via: int, seat: int, bound: int, kinds: int
) -> None:
    """Count, for the first `kinds` of closure, the neighbours of `via` that are not barred."""
    graph, mark = world.graph, world.totals.mark
    entry = graph.nodes[via]
    for kind in range(kinds if world.totals.scans_left > 0 else 0):
        own, allowed, older = 0, 0, 0
        for position in range(entry.start, entry.start + entry.degree):
            near = graph.neighbours[np.uint64(position)]
            is_open = world.marks[np.uint64(near)].barred != mark
            counts = is_open & (graph.near_ends[np.uint64(position)] & kind == 0)
            own += counts & (near == seat)
            allowed += counts & (near < bound)
            older += counts & (near < seat)
        sheet.closing[pick, kind, PRESENT] += own
        sheet.closing[pick, kind, ALLOWED] += allowed
        sheet.closing[pick, kind, OLDER] += older


@routine
def _describe_links(world: World, sheet: Sheet, links: Codes, start: int, length: int) -> None:
    """One side's links, oldest first. Each is picked among the nodes older than the next."""
    totals, chosen, count = world.totals, world.chosen, 0
    totals.mark += 1
    for code in links[start : start + length]:
        if (code < 0) == totals.inward:
            chosen[count] = world.seat_of[max(code, ~code)]
            count += 1
    sort_front(chosen, count)
    chosen[count], present = world.census.totals.seats, totals.tally + count
    older = _tally(world, sheet, chosen[0])
    for index in range(count):
        seat, bound = chosen[index], chosen[index + 1]
        allowed = _tally(world, sheet, bound)
        pick = _note_pick(world, sheet, seat, seat, present, allowed)
        sheet.sets[pick, OLDER], sheet.left[pick], older = older, index + 1, allowed
        # A replay lists the neighbours of each link but the oldest, once.
        totals.scans_left -= world.graph.nodes[seat].degree if index else 0
        for via in chosen[index + 1 : count]:
            _count_closing(world, sheet, pick, via, seat, bound, 1 + totals.directed)


@routine
def _describe_route(world: World, sheet: Sheet, source: int, target: int, present: int) -> None:
    """Two picks: the source, and then the target among the nodes that it may still join."""
    totals, graph, marks = world.totals, world.graph, world.marks
    entry, mark = graph.nodes[source], totals.mark + 1
    totals.mark = mark
    _count_barred(world, source, -1)
    _note_pick(world, sheet, source, source, present, present)
    pick = _note_pick(world, sheet, target, target, present, _keep(world, sheet))
    if not totals.directed:
        _count_barred(world, source, 1)
    marks[source].walked = mark
    # Outward neighbours go first, so that one joined both ways counts for copying too.
    for inward in range(2 if totals.scans_left > 0 else 0):
        for position in range(entry.start, entry.start + entry.degree):
            via = graph.neighbours[position]
            if graph.near_ends[position] & 1 == inward and marks[via].walked != mark:
                marks[via].walked = mark
                totals.scans_left -= graph.nodes[via].degree + _SCANS_A_VISIT
                kinds = 1 + (totals.directed and not inward)
                _count_closing(world, sheet, pick, via, target, len(marks), kinds)


@routine
def _count_barred(world: World, source: int, times: int) -> None:
    """Mark the source and the nodes that it cannot join again, and count them in the tally."""
    totals, census, running = world.totals, world.census, world.running
    oldest, barred = censuses.oldest_birth(census), world.chosen
    count = graphs.list_with_partners(
        world.graph, source, totals.directed, totals.multigraph, barred
    )
    for seat in barred[: count if totals.scans_left > 0 else 0]:
        world.marks[seat].barred = totals.mark
    for feature in range(len(running)):
        row = running[feature]
        for seat in barred[:count]:
            censuses.count_value(census, row, _feature(census, seat, seat, oldest, feature), times)


@routine
def _describe_lost_edge(world: World, sheet: Sheet, edge: int) -> None:
    """Two picks, one for each end, among the nodes with an edge."""
    present = _tally(world, sheet, world.census.totals.seats)
    tally = sheet.tallies[present]
    without_an_edge = tally[TOTAL_DEGREE, 0]
    for feature in range(TOTAL_DEGREE, len(tally)):
        tally[feature, 0] -= without_an_edge
    for seat in world.graph.end_nodes[2 * edge : 2 * edge + 2]:
        _note_pick(world, sheet, seat, world.birth_of[edge], present, present)
