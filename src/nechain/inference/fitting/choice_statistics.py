"""The kernel that fills a choice table: the ages and degrees of the candidates of some choices.

A `FeatureIndex` keeps the ages and degrees of the nodes present, so that they can be counted
without a scan. A histogram holds, for each feature and knot, the number and the sum of the values
from that knot up to the next. A node's rank is its place in order of birth, and is never reused.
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

_TOTALS = np.dtype([(name, np.int64) for name in ("clock", "ranks", "born", "block_length")])
TRIADIC, COPYING = range(2)
# The sets that a choice is measured against: all present, those it could fall on, and of these the
# ones older than the one that it fell on.
PRESENT, ALLOWED, OLDER = range(3)
TOTALS = np.dtype(
    # Triangles are counted only while `scans_left`, a number of neighbours, stays above 0.
    [(name, np.int64) for name in ("histogram", "choice", "mark", "scans_left")]
    + [(name, np.bool_) for name in ("directed", "multigraph", "inward", "ages_edges")],
    align=True,
)
# The last mark under which a node was excluded from a choice, and walked through.
MARKS = np.dtype([("barred", np.int32), ("walked", np.int32)])
# Turning to a node costs as much as scanning so many of its neighbours.
_SCANS_PER_VISIT = 8


class FeatureIndex(NamedTuple):
    """The births are those of nodes, in their ranks, or else those of edges."""

    totals: Record
    knots: Ints
    knot_below: Bytes  # by value of a feature
    births: Codes
    birth_trees: Floats  # sum trees over the living: their COUNT, and the SUM of their births
    degrees: Codes  # by rank and feature, from TOTAL_DEGREE on
    blocks: Ints  # by feature, from TOTAL_DEGREE on, and block of ranks: its histogram


def empty_feature_index(knots: Ints, features: int, ranks: int, births: int) -> FeatureIndex:
    """A feature index with room for so many ranks and births in all."""
    # A histogram adds whole blocks and scans the rest; this length balances the two.
    block_length, degrees = 4 * int(ranks**0.5) + 1, features - TOTAL_DEGREE
    return FeatureIndex(
        record(_TOTALS, block_length=block_length),
        knots,
        np.repeat(np.arange(len(knots) - 1, dtype=np.uint8), np.diff(knots)),
        np.zeros(births, np.int32),
        np.zeros((2, 2 << births.bit_length())),
        np.zeros((ranks, degrees), np.int32),
        np.zeros((degrees, ranks // block_length + 1, 2 * len(knots)), np.int64),
    )


@routine
def add_birth(index: FeatureIndex) -> int:
    """Note a birth now, and return its number."""
    birth = int(index.totals.born)
    index.totals.born += 1
    index.births[birth] = index.totals.clock
    set_weight(index.birth_trees[COUNT], birth, 1.0)
    set_weight(index.birth_trees[SUM], birth, float(index.totals.clock))
    return birth


@routine
def drop_birth(index: FeatureIndex, birth: int) -> None:
    """Note a death."""
    for tree in range(len(index.birth_trees)):
        set_weight(index.birth_trees[tree], birth, 0.0)


@inline
def set_degree(index: FeatureIndex, rank: int, feature: int, old: int, new: int) -> None:
    """Change one of a rank's degrees. Either may be VACANT."""
    row = index.blocks[feature - TOTAL_DEGREE, rank // index.totals.block_length]
    index.degrees[rank, feature - TOTAL_DEGREE] = new
    count_value(index, row, old, -1)
    count_value(index, row, new, 1)


@inline
def count_value(index: FeatureIndex, row: Ints, value: int, times: int) -> None:
    """Count a value in one feature's row of a histogram, which has two entries for each knot."""
    if value != VACANT:
        entry = 2 * int(index.knot_below[np.uint64(value)])
        row[np.uint64(entry + COUNT)] += times
        row[np.uint64(entry + SUM)] += times * value


@inline
def oldest_birth(index: FeatureIndex) -> int:
    """When the oldest of the living was born. There must be one."""
    return int(index.births[leaf_at(index.birth_trees[COUNT], 0.0)[0]])


@routine
def count_degrees(index: FeatureIndex, histogram: Ints, stop: int) -> None:
    """Add the degrees of the nodes before a rank to a histogram."""
    length = index.totals.block_length
    blocks = stop // length + (stop == index.totals.ranks)
    for degree in range(len(index.blocks)):
        row = histogram[TOTAL_DEGREE + degree]
        for block in range(blocks):
            part = index.blocks[degree, block]
            for entry in range(len(row)):
                row[entry] += part[entry]
        for rank in range(blocks * length, stop):
            count_value(index, row, index.degrees[rank, degree], 1)


@routine
def count_ages(index: FeatureIndex, histogram: Ints, stop: int) -> None:
    """Add the AGE and LAG of the living among the first `stop` births to a histogram."""
    clock, knots = index.totals.clock, index.knots
    living, births = _born_before(index, clock + 1, stop)
    first = oldest_birth(index) if living else 0
    for feature in range(AGE, LAG + 1):
        done, done_total, knot = 0, 0, 0
        while done < living:
            # The number and the sum of all values below the next knot.
            bound = first + knots[knot + 1] if feature == LAG else clock + 1 - knots[knot + 1]
            count, total = _born_before(index, bound, stop)
            if feature == LAG:
                total -= count * first
            else:
                count, total = living - count, (living - count) * clock - (births - total)
            histogram[feature, 2 * knot + COUNT] += count - done
            histogram[feature, 2 * knot + SUM] += total - done_total
            done, done_total, knot = count, total, knot + 1


@inline
def _born_before(index: FeatureIndex, time: int, stop: int) -> tuple[int, int]:
    """Of the first `stop` births: the COUNT and SUM of the living that came before a time."""
    trees = index.birth_trees
    node, start, width, count, total = 1, 0, trees.shape[1] >> 1, 0.0, 0.0
    while width > 1:
        node, width = 2 * node, width >> 1
        if start + width <= stop and index.births[start + width - 1] < time:
            count, total = count + trees[COUNT, node], total + trees[SUM, node]
            node, start = node + 1, start + width
    return int(count), int(total)


@routine
def spread_over_knots(index: FeatureIndex, histogram: Ints, amounts: Floats) -> None:
    """Share each value between the knots around it. A smooth weight's sum is then a dot product."""
    knots = index.knots
    for feature in range(len(histogram)):
        for knot in range(len(knots) - 1):
            count, total = histogram[feature, 2 * knot + COUNT], histogram[feature, 2 * knot + SUM]
            if count:
                above = (total - count * knots[knot]) / (knots[knot + 1] - knots[knot])
                amounts[feature, knot] += count - above
                amounts[feature, knot + 1] += above


class ReplayState(NamedTuple):
    """The graph's nodes are numbered by their ranks in the feature index."""

    totals: Record
    graph: Graph
    feature_index: FeatureIndex
    marks: Records
    rank_of: Codes  # by code
    birth_of: Codes  # by edge, if the feature index has the ages of edges
    chosen: Codes  # working space for a list of ranks
    running: Ints  # the histogram being made


class ChoiceStatistics(NamedTuple):
    """All but the histograms are by choice."""

    histograms: Floats  # by histogram, feature and knot: the candidates, spread over the knots
    sets: Ints  # the histogram of PRESENT, ALLOWED and OLDER
    features: Ints  # of the candidate chosen
    # By kind of closure: the triangles closed by the one chosen, and by ALLOWED and OLDER.
    closing: Ints
    left: Ints  # the choices of its set that are left, itself included


@kernel
def collect(
    state: ReplayState,
    statistics: ChoiceStatistics,
    transitions: Transitions,
    wanted: Flags,
    tick: int,
) -> None:
    """Make the transitions, and first describe the choices of those that are wanted."""
    totals, graph, index, rank_of = state.totals, state.graph, state.feature_index, state.rank_of
    link = 0
    for transition in range(len(transitions.kind)):
        kind, first, second = (
            transitions.kind[transition],
            int(transitions.first[transition]),
            int(transitions.second[transition]),
        )
        if kind == ADD_NODE:
            if wanted[transition]:
                _describe_links(state, statistics, transitions.links, link, second)
            rank = rank_of[first] = index.totals.ranks
            index.totals.ranks += 1
            _set_presence(state, rank, True)
            for code in transitions.links[link : link + second]:
                other = rank_of[max(code, ~code)]
                _add_edge(state, rank if code >= 0 else other, other if code >= 0 else rank)
            link += second
        elif kind == REMOVE_NODE:
            rank = rank_of[first]
            if wanted[transition]:
                present = _histogram(state, statistics, index.totals.ranks)
                _record_choice(state, statistics, rank, rank, present, present)
            while graph.nodes[rank].degree > 0:
                _remove_edge(state, graphs.last_edge_of(graph, rank))
            graphs.release_block(graph, rank)
            _set_presence(state, rank, False)
        elif kind == ADD_EDGE:
            source, target = rank_of[first], rank_of[second]
            if wanted[transition]:
                present = _histogram(state, statistics, index.totals.ranks)
                _describe_route(state, statistics, source, target, present)
                if not totals.directed:
                    _describe_route(state, statistics, target, source, present)
            _add_edge(state, source, target)
        elif kind == REMOVE_EDGE:
            edge = graphs.find_edge(graph, rank_of[first], rank_of[second], totals.directed)
            if wanted[transition]:
                _describe_lost_edge(state, statistics, edge)
            _remove_edge(state, edge)
        index.totals.clock += tick


@routine
def _set_presence(state: ReplayState, rank: int, is_present: bool) -> None:
    old, new = (VACANT, 0) if is_present else (0, VACANT)
    for degree in range(state.feature_index.degrees.shape[1]):
        set_degree(state.feature_index, rank, TOTAL_DEGREE + degree, old, new)
    if not state.totals.ages_edges:
        if is_present:
            add_birth(state.feature_index)
        else:
            drop_birth(state.feature_index, rank)


@routine
def _add_edge(state: ReplayState, source: int, target: int) -> None:
    edge = graphs.add_edge(state.graph, source, target)
    if state.totals.ages_edges:
        state.birth_of[edge] = add_birth(state.feature_index)
    _count_ends(state, edge, 1)


@routine
def _remove_edge(state: ReplayState, edge: int) -> None:
    _count_ends(state, edge, -1)
    graphs.remove_edge(state.graph, edge)
    if state.totals.ages_edges:
        drop_birth(state.feature_index, state.birth_of[edge])
        state.birth_of[edge] = state.birth_of[state.graph.totals.edge_count]


@inline
def _count_ends(state: ReplayState, edge: int, change: int) -> None:
    for side in range(2):
        rank = state.graph.end_nodes[2 * edge + side]
        for feature in (TOTAL_DEGREE, IN_DEGREE if side else OUT_DEGREE):
            if feature == TOTAL_DEGREE or state.totals.directed:
                old = state.feature_index.degrees[rank, feature - TOTAL_DEGREE]
                set_degree(state.feature_index, rank, feature, old, old + change)


@inline
def _feature(index: FeatureIndex, rank: int, birth: int, oldest: int, feature: int) -> int:
    if feature >= TOTAL_DEGREE:
        return int(index.degrees[rank, feature - TOTAL_DEGREE])
    time = index.births[birth]
    return int(index.totals.clock - time if feature == AGE else time - oldest)


@routine
def _histogram(state: ReplayState, statistics: ChoiceStatistics, stop: int) -> int:
    """Store the histogram of the nodes before a rank. The ages of edges are all counted."""
    index, running = state.feature_index, state.running
    for feature in range(len(running)):
        for entry in range(running.shape[1]):
            running[feature, entry] = 0
    count_degrees(index, running, stop)
    count_ages(index, running, index.totals.born if state.totals.ages_edges else stop)
    return _keep(state, statistics)


@inline
def _keep(state: ReplayState, statistics: ChoiceStatistics) -> int:
    """Store the running histogram, and return its number."""
    spread_over_knots(
        state.feature_index, state.running, statistics.histograms[state.totals.histogram]
    )
    state.totals.histogram += 1
    return int(state.totals.histogram - 1)


@routine
def _record_choice(
    state: ReplayState,
    statistics: ChoiceStatistics,
    rank: int,
    birth: int,
    present: int,
    allowed: int,
) -> int:
    choice, oldest = int(state.totals.choice), oldest_birth(state.feature_index)
    state.totals.choice += 1
    statistics.sets[choice, PRESENT], statistics.sets[choice, ALLOWED], statistics.left[choice] = (
        present,
        allowed,
        1,
    )
    for feature in range(statistics.features.shape[1]):
        statistics.features[choice, feature] = _feature(
            state.feature_index, rank, birth, oldest, feature
        )
    return choice


@routine
def _count_closing(
    state: ReplayState,
    statistics: ChoiceStatistics,
    choice: int,
    via: int,
    rank: int,
    bound: int,
    kinds: int,
) -> None:
    """Count, for the first `kinds` of closure, the neighbours of `via` that are not barred."""
    graph, mark = state.graph, state.totals.mark
    entry = graph.nodes[via]
    for kind in range(kinds if state.totals.scans_left > 0 else 0):
        own, allowed, older = 0, 0, 0
        for position in range(entry.start, entry.start + entry.degree):
            near = graph.neighbours[np.uint64(position)]
            is_open = state.marks[np.uint64(near)].barred != mark
            counts = is_open & (graph.near_ends[np.uint64(position)] & kind == 0)
            own += counts & (near == rank)
            allowed += counts & (near < bound)
            older += counts & (near < rank)
        statistics.closing[choice, kind, PRESENT] += own
        statistics.closing[choice, kind, ALLOWED] += allowed
        statistics.closing[choice, kind, OLDER] += older


@routine
def _describe_links(
    state: ReplayState, statistics: ChoiceStatistics, links: Codes, start: int, length: int
) -> None:
    """One side's links, oldest first. Each is chosen among the nodes older than the next."""
    totals, chosen, count = state.totals, state.chosen, 0
    totals.mark += 1
    for code in links[start : start + length]:
        if (code < 0) == totals.inward:
            chosen[count] = state.rank_of[max(code, ~code)]
            count += 1
    sort_front(chosen, count)
    chosen[count], present = state.feature_index.totals.ranks, totals.histogram + count
    older = _histogram(state, statistics, chosen[0])
    for index in range(count):
        rank, bound = chosen[index], chosen[index + 1]
        allowed = _histogram(state, statistics, bound)
        choice = _record_choice(state, statistics, rank, rank, present, allowed)
        statistics.sets[choice, OLDER], statistics.left[choice], older = older, index + 1, allowed
        # A replay lists the neighbours of each link but the oldest, once.
        totals.scans_left -= state.graph.nodes[rank].degree if index else 0
        for via in chosen[index + 1 : count]:
            _count_closing(state, statistics, choice, via, rank, bound, 1 + totals.directed)


@routine
def _describe_route(
    state: ReplayState, statistics: ChoiceStatistics, source: int, target: int, present: int
) -> None:
    """Two choices: the source, and then the target among the nodes that it may still join."""
    totals, graph, marks = state.totals, state.graph, state.marks
    entry, mark = graph.nodes[source], totals.mark + 1
    totals.mark = mark
    _count_barred(state, source, -1)
    _record_choice(state, statistics, source, source, present, present)
    choice = _record_choice(state, statistics, target, target, present, _keep(state, statistics))
    if not totals.directed:
        _count_barred(state, source, 1)
    marks[source].walked = mark
    # Outward neighbours go first, so that one joined both ways counts for copying too.
    for inward in range(2 if totals.scans_left > 0 else 0):
        for position in range(entry.start, entry.start + entry.degree):
            via = graph.neighbours[position]
            if graph.near_ends[position] & 1 == inward and marks[via].walked != mark:
                marks[via].walked = mark
                totals.scans_left -= graph.nodes[via].degree + _SCANS_PER_VISIT
                kinds = 1 + (totals.directed and not inward)
                _count_closing(state, statistics, choice, via, target, len(marks), kinds)


@routine
def _count_barred(state: ReplayState, source: int, times: int) -> None:
    """Mark the source and the nodes that it cannot join again, and count them in the histogram."""
    totals, index, running = state.totals, state.feature_index, state.running
    oldest, barred = oldest_birth(index), state.chosen
    count = graphs.list_with_partners(
        state.graph, source, totals.directed, totals.multigraph, barred
    )
    for rank in barred[: count if totals.scans_left > 0 else 0]:
        state.marks[rank].barred = totals.mark
    for feature in range(len(running)):
        row = running[feature]
        for rank in barred[:count]:
            count_value(index, row, _feature(index, rank, rank, oldest, feature), times)


@routine
def _describe_lost_edge(state: ReplayState, statistics: ChoiceStatistics, edge: int) -> None:
    """Two choices, one for each end, among the nodes with an edge."""
    present = _histogram(state, statistics, state.feature_index.totals.ranks)
    histogram = statistics.histograms[present]
    without_an_edge = histogram[TOTAL_DEGREE, 0]
    for feature in range(TOTAL_DEGREE, len(histogram)):
        histogram[feature, 0] -= without_an_edge
    for rank in state.graph.end_nodes[2 * edge : 2 * edge + 2]:
        _record_choice(state, statistics, rank, state.birth_of[edge], present, present)
