"""The kernel that fills a choice table: what the candidates of some picks looked like.

The ages and degrees of the nodes present, kept so that they can be tallied without a scan.

A *tally* holds, for each feature and knot, the number and the sum of the values from that knot up
to the next. Nodes sit in order of birth, and seats are never reused.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import graph as graphs
from nechain.engine.graph import Graph
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.subsets import sort_front
from nechain.engine.sum_tree import leaf_at, set_weight
from nechain.models.chain.transitions import (
    ADD_EDGE,
    ADD_NODE,
    REMOVE_EDGE,
    REMOVE_NODE,
    Transitions,
)
from nechain.support.arrays import Bytes, Codes, Flags, Floats, Ints, Record, Records, record

# LAG is how long after the oldest a candidate was born. A weight that favours the old is as smooth
# in it as one that favours the young is in AGE. An undirected history lacks the last two.
AGE, LAG, TOTAL_DEGREE, IN_DEGREE, OUT_DEGREE = range(5)
COUNT, SUM = range(2)
VACANT = -1

_TOTALS = np.dtype([(name, np.int64) for name in ("clock", "seats", "born", "block_length")])


class Census(NamedTuple):
    """The births are those of nodes, in their seats, or else those of edges."""

    totals: Record
    knots: Ints
    knot_below: Bytes  # by value of a feature
    births: Codes
    birth_trees: Floats  # sum trees over the living: their COUNT, and the SUM of their births
    degrees: Codes  # by seat and feature, from TOTAL_DEGREE on
    blocks: Ints  # by feature, from TOTAL_DEGREE on, and block of seats: its tally


def empty_census(knots: Ints, features: int, seats: int, births: int) -> Census:
    """A census with room for so many seats and births in all."""
    # A tally adds whole blocks and scans the rest; this length balances the two.
    block_length, degrees = 4 * int(seats**0.5) + 1, features - TOTAL_DEGREE
    return Census(
        record(_TOTALS, block_length=block_length),
        knots,
        np.repeat(np.arange(len(knots) - 1, dtype=np.uint8), np.diff(knots)),
        np.zeros(births, np.int32),
        np.zeros((2, 2 << births.bit_length())),
        np.zeros((seats, degrees), np.int32),
        np.zeros((degrees, seats // block_length + 1, 2 * len(knots)), np.int64),
    )


@routine
def add_birth(census: Census) -> int:
    """Note a birth now, and return its number."""
    birth = int(census.totals.born)
    census.totals.born += 1
    census.births[birth] = census.totals.clock
    set_weight(census.birth_trees[COUNT], birth, 1.0)
    set_weight(census.birth_trees[SUM], birth, float(census.totals.clock))
    return birth


@routine
def drop_birth(census: Census, birth: int) -> None:
    """Note a death."""
    for tree in range(len(census.birth_trees)):
        set_weight(census.birth_trees[tree], birth, 0.0)


@inline
def set_degree(census: Census, seat: int, feature: int, old: int, new: int) -> None:
    """Change one of a seat's degrees. Either may be VACANT."""
    row = census.blocks[feature - TOTAL_DEGREE, seat // census.totals.block_length]
    census.degrees[seat, feature - TOTAL_DEGREE] = new
    count_value(census, row, old, -1)
    count_value(census, row, new, 1)


@inline
def count_value(census: Census, row: Ints, value: int, times: int) -> None:
    """Count a value in one feature's row of a tally, which has two entries for each knot."""
    if value != VACANT:
        entry = 2 * int(census.knot_below[np.uint64(value)])
        row[np.uint64(entry + COUNT)] += times
        row[np.uint64(entry + SUM)] += times * value


@inline
def oldest_birth(census: Census) -> int:
    """When the oldest of the living was born. There must be one."""
    return int(census.births[leaf_at(census.birth_trees[COUNT], 0.0)[0]])


@routine
def tally_degrees(census: Census, tally: Ints, stop: int) -> None:
    """Add the degrees of the nodes before a seat to a tally."""
    length = census.totals.block_length
    blocks = stop // length + (stop == census.totals.seats)
    for degree in range(len(census.blocks)):
        row = tally[TOTAL_DEGREE + degree]
        for block in range(blocks):
            part = census.blocks[degree, block]
            for entry in range(len(row)):
                row[entry] += part[entry]
        for seat in range(blocks * length, stop):
            count_value(census, row, census.degrees[seat, degree], 1)


@routine
def tally_ages(census: Census, tally: Ints, stop: int) -> None:
    """Add the AGE and LAG of the living among the first `stop` births to a tally."""
    clock, knots = census.totals.clock, census.knots
    living, births = _born_before(census, clock + 1, stop)
    first = oldest_birth(census) if living else 0
    for feature in range(AGE, LAG + 1):
        done, done_total, knot = 0, 0, 0
        while done < living:
            # The number and the sum of all values below the next knot.
            bound = first + knots[knot + 1] if feature == LAG else clock + 1 - knots[knot + 1]
            count, total = _born_before(census, bound, stop)
            if feature == LAG:
                total -= count * first
            else:
                count, total = living - count, (living - count) * clock - (births - total)
            tally[feature, 2 * knot + COUNT] += count - done
            tally[feature, 2 * knot + SUM] += total - done_total
            done, done_total, knot = count, total, knot + 1


@inline
def _born_before(census: Census, time: int, stop: int) -> tuple[int, int]:
    """Of the first `stop` births: the COUNT and SUM of the living that came before a time."""
    trees = census.birth_trees
    node, start, width, count, total = 1, 0, trees.shape[1] >> 1, 0.0, 0.0
    while width > 1:
        node, width = 2 * node, width >> 1
        if start + width <= stop and census.births[start + width - 1] < time:
            count, total = count + trees[COUNT, node], total + trees[SUM, node]
            node, start = node + 1, start + width
    return int(count), int(total)


@routine
def spread_over_knots(census: Census, tally: Ints, amounts: Floats) -> None:
    """Share each value between the knots around it. A smooth weight's sum is then a dot product."""
    knots = census.knots
    for feature in range(len(tally)):
        for knot in range(len(knots) - 1):
            count, total = tally[feature, 2 * knot + COUNT], tally[feature, 2 * knot + SUM]
            if count:
                above = (total - count * knots[knot]) / (knots[knot + 1] - knots[knot])
                amounts[feature, knot] += count - above
                amounts[feature, knot + 1] += above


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
def survey(world: World, sheet: Sheet, transitions: Transitions, wanted: Flags, tick: int) -> None:
    """Make the moves, and first describe the picks of those that are wanted."""
    totals, graph, census, seat_of = world.totals, world.graph, world.census, world.seat_of
    link = 0
    for move in range(len(transitions.kind)):
        kind, first, second = (
            transitions.kind[move],
            int(transitions.first[move]),
            int(transitions.second[move]),
        )
        if kind == ADD_NODE:
            if wanted[move]:
                _describe_links(world, sheet, transitions.links, link, second)
            seat = seat_of[first] = census.totals.seats
            census.totals.seats += 1
            _set_presence(world, seat, True)
            for code in transitions.links[link : link + second]:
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
        set_degree(world.census, seat, TOTAL_DEGREE + degree, old, new)
    if not world.totals.ages_edges:
        if is_present:
            add_birth(world.census)
        else:
            drop_birth(world.census, seat)


@routine
def _join(world: World, source: int, target: int) -> None:
    edge = graphs.add_edge(world.graph, source, target)
    if world.totals.ages_edges:
        world.birth_of[edge] = add_birth(world.census)
    _count_ends(world, edge, 1)


@routine
def _part(world: World, edge: int) -> None:
    _count_ends(world, edge, -1)
    graphs.remove_edge(world.graph, edge)
    if world.totals.ages_edges:
        drop_birth(world.census, world.birth_of[edge])
        world.birth_of[edge] = world.birth_of[world.graph.totals.edge_count]


@inline
def _count_ends(world: World, edge: int, change: int) -> None:
    for side in range(2):
        seat = world.graph.end_nodes[2 * edge + side]
        for feature in (TOTAL_DEGREE, IN_DEGREE if side else OUT_DEGREE):
            if feature == TOTAL_DEGREE or world.totals.directed:
                old = world.census.degrees[seat, feature - TOTAL_DEGREE]
                set_degree(world.census, seat, feature, old, old + change)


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
    tally_degrees(census, running, stop)
    tally_ages(census, running, census.totals.born if world.totals.ages_edges else stop)
    return _keep(world, sheet)


@inline
def _keep(world: World, sheet: Sheet) -> int:
    """Put the running tally on the sheet, and return its number."""
    spread_over_knots(world.census, world.running, sheet.tallies[world.totals.tally])
    world.totals.tally += 1
    return int(world.totals.tally - 1)


@routine
def _note_pick(
    world: World, sheet: Sheet, seat: int, birth: int, present: int, allowed: int
) -> int:
    pick, oldest = int(world.totals.pick), oldest_birth(world.census)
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
    oldest, barred = oldest_birth(census), world.chosen
    count = graphs.list_with_partners(
        world.graph, source, totals.directed, totals.multigraph, barred
    )
    for seat in barred[: count if totals.scans_left > 0 else 0]:
        world.marks[seat].barred = totals.mark
    for feature in range(len(running)):
        row = running[feature]
        for seat in barred[:count]:
            count_value(census, row, _feature(census, seat, seat, oldest, feature), times)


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
