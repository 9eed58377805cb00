"""The kernel's input and output: steps and rows, grouped into selections and prefetched."""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.engine.simd import prefetch
from nechain.engine.sum_tree import prefetch_above
from nechain.models.adaptive.messages.candidates import is_later
from nechain.models.adaptive.messages.state import NONE, SOURCE, TARGET, MessageModel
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
        ("forecast", np.float64),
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
        ("prefetched_half", np.int64),  # see `look_ahead`
    ]
)
# By the caller's code: the node's number plus one, and by role its chain of rows and their count.
CODE_ENTRY = np.dtype([("number", np.int32), ("first", np.int32, (2,)), ("rows", np.int32, (2,))])
CHOSEN_NODE = np.dtype([("number", np.int64), ("bits", np.float64)])
_NEW_KEYS = 1 << 32

# With fewer pairs, all stay in the processor's caches and nothing is prefetched.
_LEAST_PAIRS = 1 << 17
_PREFETCHED_ROWS = 20


class MessageBatch(NamedTuple):
    """Steps and rows, which are either given or to be filled in."""

    progress: Record
    steps: Records
    rows: Records
    by_code: Records
    choices: Records  # the step's sources, then the present source's targets
    wanted: Ints  # a heap of what is still to be chosen, the first to be coded on top


@routine
def want_rows(
    batch: MessageBatch, state: Record, nodes: Records, role: int, first_row: int, stop_row: int
) -> int:
    """Queue the nodes that some given rows make the next selection choose, and return their count.

    For sources, the rows are consecutive; for targets, they are one source's linked list.
    """
    batch.progress.wanted_count = 0
    index = first_row
    while index != stop_row:
        row = batch.rows[index]
        if role == SOURCE and not state.directed:
            _orient(batch.by_code, nodes, row)
        code = int(row.ends[role])
        entry = batch.by_code[code]
        if entry.rows[role] == 0:
            entry.first[role] = NONE
            # New nodes come first, by rising code, then known ones by falling number.
            _push(batch, int(entry.number) - 1 if entry.number else 2 * _NEW_KEYS - code)
            if entry.number:
                nodes[entry.number - 1].wanted_in = state.selection + 1
        row.next[role], entry.first[role] = entry.first[role], index
        entry.rows[role] += 1
        index = row.next[SOURCE] if role == TARGET else index + 1
    return int(batch.progress.wanted_count)


@inline
def _orient(by_code: Records, nodes: Records, row: Record) -> None:
    """Make the source of an undirected contact its new, or else more recently active, end."""
    source, target = row.ends[SOURCE], row.ends[TARGET]
    first, second = by_code[source].number - 1, by_code[target].number - 1
    if first == NONE or second == NONE:
        is_reversed = second == NONE and (first != NONE or target < source)
    else:
        is_reversed = is_later(nodes, second, first)
    if is_reversed:
        row.ends[SOURCE], row.ends[TARGET] = target, source


@inline
def wants_new(batch: MessageBatch) -> bool:
    """Whether a new node is still to be chosen."""
    return bool(batch.progress.wanted_count > 0 and batch.wanted[0] >= _NEW_KEYS)


@inline
def new_code(key: int) -> int:
    """The caller's code of the new node that `pop_wanted` gave."""
    return 2 * _NEW_KEYS - key


@inline
def _push(batch: MessageBatch, key: int) -> None:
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


@routine
def look_ahead(model: MessageModel, batch: MessageBatch, row: int) -> None:
    """Prefetch what the coming rows will need. With many nodes, the model mostly waits for memory.

    Each stage reads what the stage before it fetched. A linked list of partners can only be
    followed one link at a time, so each coming row keeps a cursor that moves one link at every
    step.
    """
    rows, by_code, nodes = batch.rows, batch.by_code, model.nodes
    if model.state.pair_count < _LEAST_PAIRS or row + _PREFETCHED_ROWS + 2 >= len(rows):
        return
    for side in range(2):
        prefetch(by_code, rows[row + _PREFETCHED_ROWS + 2].ends[side])
        prefetch(nodes, by_code[rows[row + _PREFETCHED_ROWS + 1].ends[side]].number - 1)
        number = by_code[rows[row + _PREFETCHED_ROWS].ends[side]].number - 1
        if number != NONE:
            prefetch(model.pairs, nodes[number].latest_half >> 1)
            prefetch(nodes, nodes[number].newer)
            prefetch(nodes, nodes[number].older)
            prefetch_above(model.pools[side], number)
            if side == SOURCE:
                rows[row + _PREFETCHED_ROWS].prefetched_half = nodes[number].latest_half
    for ahead in range(row, row + _PREFETCHED_ROWS):
        rows[ahead].prefetched_half = _next_half(model, rows[ahead].prefetched_half)


@inline
def _next_half(model: MessageModel, half: int) -> int:
    if half < 2:
        return half
    pair, side = model.pairs[half >> 1], half & 1
    prefetch(model.nodes, pair.ends[1 - side])
    prefetch(model.pairs, pair.older[side] >> 1)
    return int(pair.older[side])
