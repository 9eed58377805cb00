"""With many nodes the model mostly waits for memory. Given rows show what it will need next.

A list of partners can only be followed one link at a time. So each coming row has a scout, which
goes one link further down its source's list at every step.
"""

from nechain.engine.jit import inline, routine
from nechain.engine.prefetch import prefetch
from nechain.engine.sum_tree import prefetch_above
from nechain.models.adaptive.messages.kernel.batch import Batch
from nechain.models.adaptive.messages.kernel.layout import NONE, SOURCE, Memory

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
