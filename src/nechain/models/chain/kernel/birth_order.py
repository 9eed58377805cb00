"""Nodes or edges seated in order of birth, with a sum tree for each column of weights.

The order of birth is the canonical order in which a set is decided. Seats are never reused; when
they run out, Python closes the gaps. A *group* is a set of items whose summed weights are kept too.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import portable_math
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.sum_tree import leaf_at, resum, set_weight, weight_of
from nechain.support.arrays import Codes, Floats, Ints, Record, Records, grown, record

# Column 0 is always ONES. The seating keeps the first three kinds; its owner sets the others.
ONES, DECAY, AGE_BINS, DEGREE, LOOPLESS, GIVEN = range(6)
TOTAL_DEGREE, IN_DEGREE, OUT_DEGREE = range(3)

COLUMN = np.dtype(
    [
        ("kind", np.int64),
        ("length", np.int64),  # of its table
        ("degree", np.int64),
        ("needs_an_edge", np.bool_),
        # Past its table, a degree's weight is (degree + offset) ** exponent, or the last entry.
        ("is_power", np.bool_),
        ("exponent", np.float64),
        ("offset", np.float64),
        # A decaying weight is 2 ** (rate * (birth - epoch)).
        ("rate", np.float64),
        ("epoch", np.int64),
    ],
    align=True,
)
_TOTALS = np.dtype([("used", np.int64), ("groups", np.int64)])
# An item's groups are the bits of one word.
MOST_GROUPS = 63
_LEAST_CAPACITY = 1024
_WEIGHT_RANGE = 2.0**400


class Columns(NamedTuple):
    """What each column of weights means."""

    specs: Records
    tables: Floats  # by column: the weight of each degree, or of each bin of ages
    bin_ages: Ints  # by column: the age at which each bin begins


class Seating(NamedTuple):
    """A vacant seat holds item -1 and weighs nothing."""

    totals: Record
    columns: Columns
    trees: Floats
    items: Codes
    births: Ints
    seat_of: Codes
    cursors: Ints  # by column and bin: the first seat too young for it
    memberships: Ints  # by item: a bit for each of its groups
    group_weights: Floats  # by column and group
    group_churn: Floats  # the same: the sizes of all changes to the sum, which bound its rounding


def empty_seating(columns: Columns) -> Seating:
    """A seating without items, or room for any."""
    own = columns._replace(specs=columns.specs.copy())
    none, trees = np.zeros(0, np.int32), np.zeros((len(own.specs), 0))
    cursors, words = np.zeros_like(own.bin_ages), np.zeros(0, np.int64)
    sums, churn = np.zeros((2, len(own.specs), MOST_GROUPS))
    return Seating(record(_TOTALS), own, trees, none, words, none, cursors, words, sums, churn)


def with_items(seating: Seating, items: int) -> Seating:
    """The seating, ready for items numbered below `items`."""
    memberships = grown(seating.memberships, items)
    return seating._replace(seat_of=grown(seating.seat_of, items), memberships=memberships)


def with_seats(seating: Seating, needed: int) -> Seating:
    """The seating if it can take so many items; else a roomier one, without vacant seats."""
    if has_seats(seating, needed):
        return seating
    taken = np.flatnonzero(seating.items[: seating.totals.used] >= 0)
    count = seating.totals.used = len(taken)
    capacity = max(1 << (count * 3 // 2 + 2 * needed).bit_length(), _LEAST_CAPACITY)
    trees = np.zeros((len(seating.trees), 2 * capacity))
    trees[:, capacity : capacity + count] = seating.trees[:, len(seating.items) + taken]
    resum(trees)
    items, births = np.zeros(capacity, np.int32), np.zeros(capacity, np.int64)
    items[:count], births[:count] = seating.items[taken], seating.births[taken]
    seating.seat_of[items[:count]] = np.arange(count)
    cursors = np.searchsorted(taken, seating.cursors).astype(np.int64)
    return seating._replace(trees=trees, items=items, births=births, cursors=cursors)


@kernel
def has_seats(seating: Seating, count: int) -> bool:
    """Whether so many items can be seated. One seat always stays free, as an upper bound."""
    return len(seating.trees) == 0 or bool(seating.totals.used + count < len(seating.items))


@routine
def seat(seating: Seating, item: int, clock: int) -> None:
    """Seat a new item."""
    place = seating.totals.used
    seating.totals.used += 1
    seating.items[place], seating.births[place], seating.seat_of[item] = item, clock, place
    for column in range(len(seating.trees)):
        spec = seating.columns.specs[column]
        if spec.kind <= AGE_BINS:
            weight = seating.columns.tables[column, 0]
            if spec.kind == DECAY:
                weight = portable_math.exp2(spec.rate * (clock - spec.epoch))
            set_weight(seating.trees[column], place, weight)
    _keep_decay_in_range(seating)


@routine
def unseat(seating: Seating, item: int) -> None:
    """Vacate an item's seat."""
    place = seating.seat_of[item]
    for column in range(len(seating.trees)):
        reweigh(seating, column, place, 0.0)
    seating.items[place] = -1
    _keep_decay_in_range(seating)


@inline
def reweigh(seating: Seating, column: int, place: int, weight: float) -> None:
    """Change one weight of a seated item."""
    tree = seating.trees[column]
    if seating.totals.groups:
        change, groups = weight - weight_of(tree, place), seating.memberships[seating.items[place]]
        for group in range(seating.totals.groups if groups else 0):
            _add_to_group(seating, column, group, change * (groups >> group & 1))
    set_weight(tree, place, weight)


@routine
def regroup(seating: Seating, item: int, group: int, change: int) -> None:
    """Put an item in a group (1), or take it out (-1)."""
    seating.memberships[item] = seating.memberships[item] & ~(1 << group) | (change > 0) << group
    for column in range(len(seating.trees)):
        weight = weight_of(seating.trees[column], seating.seat_of[item])
        _add_to_group(seating, column, group, change * weight)


@inline
def _add_to_group(seating: Seating, column: int, group: int, change: float) -> None:
    seating.group_weights[column, group] += change
    seating.group_churn[column, group] += abs(change)


@routine
def grow_older(seating: Seating, clock: int) -> None:
    """Move each item whose age has reached a new bin into it."""
    specs, tables, bin_ages = seating.columns
    for column in range(len(specs)):
        for age_bin in range(1, specs[column].length if specs[column].kind == AGE_BINS else 0):
            place, latest = seating.cursors[column, age_bin], clock - bin_ages[column, age_bin]
            while place < seating.totals.used and seating.births[place] <= latest:
                if seating.items[place] >= 0:
                    reweigh(seating, column, place, tables[column, age_bin])
                place += 1
            seating.cursors[column, age_bin] = place


@routine
def _keep_decay_in_range(seating: Seating) -> None:
    """Only ratios matter, so move the epoch to the heaviest item before weights leave a double."""
    counts = seating.trees[0]
    for column in range(len(seating.trees)):
        spec, tree = seating.columns.specs[column], seating.trees[column]
        if spec.kind != DECAY or tree[1] == 0.0 or 1.0 / _WEIGHT_RANGE < tree[1] < _WEIGHT_RANGE:
            continue
        last, old_epoch = counts[1] - 1.0, spec.epoch
        spec.epoch = seating.births[leaf_at(counts, last if spec.rate > 0 else 0.0)[0]]
        for rank in range(int(counts[1])):
            place = leaf_at(counts, last - rank if spec.rate > 0 else float(rank))[0]
            weight = portable_math.exp2(spec.rate * (seating.births[place] - spec.epoch))
            if weight == weight_of(tree, place) < 1.0:
                break  # It stays at the least weight that exp2 gives, and so do all lighter ones.
            set_weight(tree, place, weight)
        factor = portable_math.exp2(spec.rate * (old_epoch - spec.epoch))
        for group in range(seating.totals.groups):
            seating.group_weights[column, group] *= factor
            churn = seating.group_churn[column, group]
            seating.group_churn[column, group] = churn * factor if factor < 1.0 else np.inf
