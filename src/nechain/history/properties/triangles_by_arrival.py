"""Triangles where edges only come with a new node and leave with a node, as in the paper's chain.

Every triangle is then closed by its newest node, and lasts until the first of its nodes leaves.
So a node needs only its list of older neighbours, which never changes, and a removal costs nothing.

On simulated Erdős-Rényi chains of 1 to 2 million events, this takes 3 to 5 times less CPU time than
the general counter in `triangles`, including the spans which that one needs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nechain.engine.jit import inline, kernel
from nechain.history.events import ADD_EDGE, ADD_NODE, REMOVE_NODE, EventTable, stable_order
from nechain.support.arrays import Bytes, Codes, Ints, Record, Records, record, records

_TOTALS = np.dtype([(name, np.int64) for name in ("listed", "newest", "owner", "touched")])
# `left` counts the steps from the node's removal to the end, so that zero means that it stays.
_NODE = np.dtype([(name, np.int32) for name in ("start", "length", "left", "linked_to")])
_TAGS = 1 << 14
_GLANCE = 16
_LONGEST_SCAN = 1024
_ROWS_PER_CALL = 1 << 19


class _Lists(NamedTuple):
    totals: Record
    nodes: Records
    older: Codes
    # The low bits of `older`; and, by tag, whether the arriving node links to one. Both are small
    # enough to stay in the cache, and rule out most lists at a glance.
    tags: NDArray[np.uint16]
    tagged: Bytes
    # By the steps left until the end: how many triangles start, less how many end.
    change: Ints


def count_triangles(table: EventTable) -> Ints | None:
    """The triangles after each step of a simple undirected history, or None if it is another sort.

    Nodes must arrive in order of code, and no node may bring far more links than later ones do.
    """
    if table.step_count == 0 or table.event.max(initial=0) > ADD_EDGE:
        return None
    start, rest = table.between(0, 1), table.between(1, table.step_count)
    if (start.event == REMOVE_NODE).any():
        return None
    lists = _Lists(
        record(_TOTALS, newest=-1),
        records(int(table.source.max(initial=0)) + 1, _NODE),
        np.zeros(len(table.event), np.int32),
        np.zeros(len(table.event) + _GLANCE, np.uint16),
        np.zeros(_TAGS, np.uint8),
        np.zeros(table.step_count + 1, np.int64),
    )
    _note_removals(table, lists.nodes)
    left = table.step_count
    for piece in [_as_arrivals(start), *rest.pieces(_ROWS_PER_CALL)]:
        if not _follow_arrivals(lists, piece, left):
            return None
        left -= piece.step_count
    return lists.change[:0:-1].cumsum()


def _as_arrivals(start: EventTable) -> EventTable:
    """The first step, as if its nodes had come one by one."""
    order = stable_order(np.maximum(start.source, start.target).astype(np.int64))
    return EventTable(start.offsets, start.event[order], start.source[order], start.target[order])


@kernel
def _note_removals(table: EventTable, nodes: Records) -> None:
    step_count = len(table.offsets) - 1
    for step in range(step_count):
        for row in range(table.offsets[step], table.offsets[step + 1]):
            if table.event[row] == REMOVE_NODE:
                nodes[table.source[row]].left = step_count - step


@kernel
def _follow_arrivals(lists: _Lists, table: EventTable, left: int) -> bool:
    totals = lists.totals
    for step in range(len(table.offsets) - 1):
        row, stop = table.offsets[step], table.offsets[step + 1]
        while row < stop:
            owner = max(table.source[row], table.target[row])
            if table.event[row] != ADD_EDGE:
                if table.event[row] == ADD_NODE:
                    if owner <= totals.newest:
                        return False
                    totals.newest = owner
                row += 1
                continue
            if owner <= totals.owner:
                return False
            totals.owner, first = owner, totals.listed
            end = first
            while row < stop and table.event[row] == ADD_EDGE:
                source, target = table.source[row], table.target[row]
                if max(source, target) != owner:
                    break
                lists.older[end] = min(source, target)
                lists.tags[end] = min(source, target) & _TAGS - 1
                end += source != target
                row += 1
            lists.nodes[owner].start, lists.nodes[owner].length = first, end - first
            totals.listed = end
            if end - first > 1 and not _close_triangles(lists, owner, left - step):
                return False
    return True


@inline
def _close_triangles(lists: _Lists, owner: int, left: int) -> bool:
    nodes, older, tags = lists.nodes, lists.older, lists.tags
    first, stop = nodes[owner].start, nodes[owner].start + nodes[owner].length
    touched = 0
    for place in range(first, stop):
        entry = nodes[older[place]]
        entry.linked_to, lists.tagged[tags[place]] = owner, 1
        # Reading both ends of every list now lets the cache misses overlap.
        touched += tags[entry.start] + tags[entry.start + _GLANCE - 1]
    lists.totals.touched = touched
    closed = 0
    for place in range(first, stop):
        middle = nodes[older[place]]
        if middle.length <= _GLANCE and not _any_tagged(lists, middle.start):
            continue
        if middle.length > _LONGEST_SCAN + 8 * (stop - first):
            return False
        pair_left = max(nodes[owner].left, middle.left)
        for position in range(middle.start, middle.start + middle.length):
            if lists.tagged[tags[position]] and nodes[older[position]].linked_to == owner:
                closed += 1
                lists.change[max(pair_left, nodes[older[position]].left)] -= 1
    for place in range(first, stop):
        lists.tagged[tags[place]] = 0
    lists.change[left] += closed
    return True


@inline
def _any_tagged(lists: _Lists, start: int) -> bool:
    """A fixed number of entries, even past the list's end, leaves no branch to mispredict."""
    found = np.uint8(0)
    for offset in range(_GLANCE):
        found |= lists.tagged[lists.tags[np.uint64(start) + np.uint64(offset)]]
    return bool(found)
