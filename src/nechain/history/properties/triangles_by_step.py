"""Triangles, edges and active nodes where contacts last one step, so that each is a static graph.

This is the forward algorithm for triangle counting: each pair is listed at its end of lower degree,
which bounds the work on m pairs by O(m ** 1.5).

On 2 million contacts in 200 windows, it takes about 3 times less CPU time than the general counter
in `triangles`, and 4 to 5 times less if all three counts are wanted.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, kernel
from nechain.history.events import EventTable
from nechain.support.arrays import Codes, Records, records

_NODE = np.dtype([(name, np.int32) for name in ("degree", "start", "end", "mark")])
COUNTS = np.dtype([(name, np.int64) for name in ("active_nodes", "edges", "triangles")])
_ROWS_PER_CALL = 1 << 19


class _Scratch(NamedTuple):
    nodes: Records
    active: Codes
    # Twice the node at the far end, plus one if a directed pair starts there.
    listed: Codes


def count(table: EventTable, node_count: int, directed: bool) -> Records:
    """The COUNTS of each step's simple graph."""
    most_rows = int(np.diff(table.offsets).max(initial=0))
    active, listed = np.zeros(2 * most_rows + 1, np.int32), np.zeros(most_rows, np.int32)
    scratch, counts = (
        _Scratch(records(node_count, _NODE), active, listed),
        records(table.step_count, COUNTS),
    )
    first = 0
    for piece in table.pieces(_ROWS_PER_CALL):
        _count(piece, directed, scratch, counts[first:])
        first += piece.step_count
    return counts


@kernel
def _count(table: EventTable, directed: bool, scratch: _Scratch, counts: Records) -> None:
    nodes = scratch.nodes
    for step in range(len(table.offsets) - 1):
        first, stop, active = table.offsets[step], table.offsets[step + 1], 0
        for row in range(first, stop):
            for node in (table.source[row], table.target[row]):
                scratch.active[active] = node
                active += nodes[node].degree == 0
                nodes[node].degree += 1
        for row in range(first, stop):
            nodes[_lesser(nodes, table.source[row], table.target[row])].end += 1
        used = 0
        for index in range(active):
            entry = nodes[scratch.active[index]]
            entry.start, entry.end, used = used, used, used + entry.end
        for row in range(first, stop):
            source, target = table.source[row], table.target[row]
            near = _lesser(nodes, source, target)
            scratch.listed[nodes[near].end] = 2 * (source + target - near) + (
                directed & (near != source)
            )
            nodes[near].end += 1
        counts[step].active_nodes = active
        for index in range(active):
            counts[step].edges += _drop_repeats(scratch, scratch.active[index])
        for index in range(active):
            counts[step].triangles += _triangles_at(scratch, scratch.active[index])
        for index in range(active):
            entry = nodes[scratch.active[index]]
            entry.degree = entry.end = 0


@inline
def _lesser(nodes: Records, one: int, other: int) -> int:
    is_lesser = nodes[one].degree + (one > other) <= nodes[other].degree
    return one if is_lesser else other


@inline
def _drop_repeats(scratch: _Scratch, node: int) -> int:
    """Leave each other neighbour in a node's list once. Returns the number of distinct edges."""
    entry, listed = scratch.nodes[node], scratch.listed
    if entry.start == entry.end:
        return 0
    edges, end = 0, entry.start
    for place in range(entry.start, entry.end):
        far, way = listed[place] >> 1, 1 << (listed[place] & 1)
        seen = scratch.nodes[far].mark
        listed[end] = far
        end += (seen == 0) & (far != node)
        edges += seen & way == 0
        scratch.nodes[far].mark = seen | way
    entry.end, entry.mark = end, 0
    _mark_listed(scratch, node, 0)
    return edges


@inline
def _triangles_at(scratch: _Scratch, node: int) -> int:
    nodes, listed, found = scratch.nodes, scratch.listed, 0
    if nodes[node].end - nodes[node].start < 2:
        return 0
    _mark_listed(scratch, node, 1)
    for place in range(nodes[node].start, nodes[node].end):
        for further in range(nodes[listed[place]].start, nodes[listed[place]].end):
            found += nodes[listed[further]].mark
    _mark_listed(scratch, node, 0)
    return found


@inline
def _mark_listed(scratch: _Scratch, node: int, mark: int) -> None:
    for place in range(scratch.nodes[node].start, scratch.nodes[node].end):
        scratch.nodes[scratch.listed[place]].mark = mark
