"""The ages and degrees of the nodes present, kept so that they can be tallied without a scan.

A *tally* holds, for each feature and knot, the number and the sum of the values from that knot up
to the next. Nodes sit in order of birth, and seats are never reused.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.engine.sum_tree import leaf_at, set_weight
from nechain.support.arrays import Bytes, Codes, Floats, Ints, Record, record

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
