"""What one call gives the kernel and gets back, and how given rows are sorted into selections.

With many nodes the model mostly waits for memory. Given rows show what it will need next.

A list of partners can only be followed one link at a time. So each coming row has a scout, which
goes one link further down its source's list at every step.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.engine.simd import prefetch
from nechain.engine.sum_tree import prefetch_above
from nechain.models.adaptive.messages.candidates import is_later
from nechain.models.adaptive.messages.state import NONE, SOURCE, TARGET, Memory
from nechain.support.arrays import Ints, Record, Records

# How far the kernel has come. It stops between selections, when it needs more room.
PROGRESS = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("step", "row", "events_left", "sources", "sources_done", "pending", "needs_room"),
            *("wanted_count", "step_contacts"),
        )
    ]
)
STEP = np.dtype(
    [
        ("gap", np.int64),  # The stamps since the last step, less one, modulo 2**64.
        ("end", np.int64),
        ("bits", np.float64, (3,)),
        ("expected", np.float64),
        ("variance", np.float64),
        ("foreseen", np.float64),
    ]
)
# A row that is read or drawn stands for `copies` rows. Given rows are chained, by role, to the
# others with the same node in the same selection.
ROW = np.dtype(
    [
        ("ends", np.int32, (2,)),
        ("next", np.int32, (2,)),
        ("bits", np.float32, (2,)),
        ("copies", np.int64),
        ("scout", np.int64),  # see `lookahead`
    ]
)
# By the caller's code: the node's number plus one, and by role its chain of rows and their count.
GUEST = np.dtype([("number", np.int32), ("first", np.int32, (2,)), ("rows", np.int32, (2,))])
PICK = np.dtype([("number", np.int64), ("bits", np.float64)])
_NEW_KEYS = 1 << 32


class Batch(NamedTuple):
    """Steps and rows, which are either given or to be filled in."""

    progress: Record
    steps: Records
    rows: Records
    guests: Records
    picks: Records  # the step's sources, then the present source's targets
    wanted: Ints  # a heap of what is still to be picked, the first to be coded on top


@routine
def want_rows(
    batch: Batch, state: Record, nodes: Records, role: int, first_row: int, stop_row: int
) -> int:
    """Prepare the next selection from given rows, and return its size.

    For sources, these are a run of rows; for targets, a source's chain.
    """
    batch.progress.wanted_count = 0
    index = first_row
    while index != stop_row:
        row = batch.rows[index]
        if role == SOURCE and not state.directed:
            _orient(batch.guests, nodes, row)
        code = int(row.ends[role])
        guest = batch.guests[code]
        if guest.rows[role] == 0:
            guest.first[role] = NONE
            # New nodes come first, by rising code, then known ones by falling number.
            _push(batch, int(guest.number) - 1 if guest.number else 2 * _NEW_KEYS - code)
            if guest.number:
                nodes[guest.number - 1].wanted_in = state.selection + 1
        row.next[role], guest.first[role] = guest.first[role], index
        guest.rows[role] += 1
        index = row.next[SOURCE] if role == TARGET else index + 1
    return int(batch.progress.wanted_count)


@inline
def _orient(guests: Records, nodes: Records, row: Record) -> None:
    """Make the source of an undirected contact its new, or else more recently active, end."""
    source, target = row.ends[SOURCE], row.ends[TARGET]
    first, second = guests[source].number - 1, guests[target].number - 1
    if first == NONE or second == NONE:
        is_reversed = second == NONE and (first != NONE or target < source)
    else:
        is_reversed = is_later(nodes, second, first)
    if is_reversed:
        row.ends[SOURCE], row.ends[TARGET] = target, source


@inline
def wants_new(batch: Batch) -> bool:
    """Whether a new node is still to be picked."""
    return bool(batch.progress.wanted_count > 0 and batch.wanted[0] >= _NEW_KEYS)


@inline
def new_code(key: int) -> int:
    """The caller's code of the new node that `pop_wanted` gave."""
    return 2 * _NEW_KEYS - key


@inline
def _push(batch: Batch, key: int) -> None:
    heap, hole = batch.wanted, batch.progress.wanted_count
    batch.progress.wanted_count += 1
    while hole > 0 and heap[(hole - 1) >> 1] < key:
        heap[hole] = heap[(hole - 1) >> 1]
        hole = (hole - 1) >> 1
    heap[hole] = key


@routine
def pop_wanted(progress: Record, heap: Ints) -> int:
    """Take the top of the heap: a known node's number, or a key for `new_code`."""
    progress.wanted_count -= 1
    top, count, hole = heap[0], progress.wanted_count, 0
    while 2 * hole + 1 < count:
        child = 2 * hole + 1
        child += child + 1 < count and heap[child + 1] > heap[child]
        if heap[child] <= heap[count]:
            break
        heap[hole], hole = heap[child], child
    heap[hole] = heap[count]
    return int(top)


# Fewer pairs stay in the processor's caches.
_LEAST_PAIRS = 1 << 17
_SCOUTS = 20


@routine
def look_ahead(memory: Memory, batch: Batch, row: int) -> None:
    """Start to fetch for the rows from this one on. Each stage reads what the last one fetched."""
    rows, guests, nodes = batch.rows, batch.guests, memory.nodes
    if memory.state.pair_count < _LEAST_PAIRS or row + _SCOUTS + 2 >= len(rows):
        return
    for side in range(2):
        prefetch(guests, rows[row + _SCOUTS + 2].ends[side])
        prefetch(nodes, guests[rows[row + _SCOUTS + 1].ends[side]].number - 1)
        number = guests[rows[row + _SCOUTS].ends[side]].number - 1
        if number != NONE:
            prefetch(memory.pairs, nodes[number].latest_half >> 1)
            prefetch(nodes, nodes[number].newer)
            prefetch(nodes, nodes[number].older)
            prefetch_above(memory.pools[side], number)
            if side == SOURCE:
                rows[row + _SCOUTS].scout = nodes[number].latest_half
    for ahead in range(row, row + _SCOUTS):
        rows[ahead].scout = _next_half(memory, rows[ahead].scout)


@inline
def _next_half(memory: Memory, half: int) -> int:
    if half < 2:
        return half
    pair, side = memory.pairs[half >> 1], half & 1
    prefetch(memory.nodes, pair.ends[1 - side])
    prefetch(memory.pairs, pair.older[side] >> 1)
    return int(pair.older[side])
