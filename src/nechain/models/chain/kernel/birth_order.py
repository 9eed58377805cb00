"""The birth-order index: nodes or edges in order of birth, with a sum tree for each kind of weight.

Each item has a leaf in every tree, and each kind of weight is a column. The order of the leaves is
the canonical order in which a set is decided. Leaves are never reused; when they run out, Python
closes the gaps. A group is a set of items whose summed weights are kept too: see `hubs`.
"""

from typing import NamedTuple

import numpy as np

from nechain.engine import portable_math
from nechain.engine.jit import inline, kernel, routine
from nechain.engine.sum_tree import leaf_at, resum, set_weight, weight_of
from nechain.support.arrays import Codes, Floats, Ints, Record, Records, grown, record

# Column 0 is always ONES. The index keeps the first three kinds; its owner sets the others.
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
_TOTALS = np.dtype([("used", np.int64), ("groups", np.int64), ("changes", np.int64)])
# An item's groups are the bits of one word.
MOST_GROUPS = 63
# A block is 2 ** BLOCK_LEVELS neighbouring leaves.
BLOCK_LEVELS = 5
_LEAST_CAPACITY = 1024
_WEIGHT_RANGE = 2.0**400


class Columns(NamedTuple):
    """What each column of weights means."""

    specs: Records
    tables: Floats  # by column: the weight of each degree, or of each bin of ages
    bin_ages: Ints  # by column: the age at which each bin begins


class BirthIndex(NamedTuple):
    """A vacant leaf holds item -1 and weighs nothing."""

    totals: Record
    columns: Columns
    trees: Floats
    items: Codes
    births: Ints
    leaf_of: Codes
    cursors: Ints  # by column and bin: the first leaf too young for it
    memberships: Ints  # by item: a bit for each of its groups
    group_weights: Floats  # by column and group
    group_churn: Floats  # the same: the sizes of all changes to the sum, which bound its rounding
    # By tree node, down to blocks: a bit for each group whose masked sum there is up to date.
    fresh: Ints


def empty_index(columns: Columns) -> BirthIndex:
    """An index without items, or room for any."""
    own = columns._replace(specs=columns.specs.copy())
    none, trees = np.zeros(0, np.int32), np.zeros((len(own.specs), 0))
    cursors, words = np.zeros_like(own.bin_ages), np.zeros(0, np.int64)
    sums, churn = np.zeros((2, len(own.specs), MOST_GROUPS))
    return BirthIndex(
        record(_TOTALS), own, trees, none, words, none, cursors, words, sums, churn, words
    )


def with_items(index: BirthIndex, items: int) -> BirthIndex:
    """The index, ready for items numbered below `items`."""
    memberships = grown(index.memberships, items)
    return index._replace(leaf_of=grown(index.leaf_of, items), memberships=memberships)


def with_leaves(index: BirthIndex, needed: int) -> BirthIndex:
    """The index if it can take so many items; else a roomier one, without vacant leaves."""
    if has_leaves(index, needed):
        return index
    taken = np.flatnonzero(index.items[: index.totals.used] >= 0)
    count = index.totals.used = len(taken)
    capacity = max(1 << (count * 3 // 2 + 2 * needed).bit_length(), _LEAST_CAPACITY)
    trees = np.zeros((len(index.trees), 2 * capacity))
    trees[:, capacity : capacity + count] = index.trees[:, len(index.items) + taken]
    resum(trees)
    items, births = np.zeros(capacity, np.int32), np.zeros(capacity, np.int64)
    items[:count], births[:count] = index.items[taken], index.births[taken]
    index.leaf_of[items[:count]] = np.arange(count)
    cursors = np.searchsorted(taken, index.cursors).astype(np.int64)
    fresh = np.zeros(2 * capacity >> BLOCK_LEVELS, np.int64)
    return index._replace(trees=trees, items=items, births=births, cursors=cursors, fresh=fresh)


@kernel
def has_leaves(index: BirthIndex, count: int) -> bool:
    """Whether so many items can be indexed. One leaf always stays free, as an upper bound."""
    return len(index.trees) == 0 or bool(index.totals.used + count < len(index.items))


@routine
def insert(index: BirthIndex, item: int, clock: int) -> None:
    """Give a new item the next leaf."""
    place = index.totals.used
    index.totals.used += 1
    index.items[place], index.births[place], index.leaf_of[item] = item, clock, place
    for column in range(len(index.trees)):
        spec = index.columns.specs[column]
        if spec.kind <= AGE_BINS:
            weight = index.columns.tables[column, 0]
            if spec.kind == DECAY:
                weight = portable_math.exp2(spec.rate * (clock - spec.epoch))
            set_weight(index.trees[column], place, weight)
    _mark_stale(index, place)
    _keep_decay_in_range(index)


@routine
def remove(index: BirthIndex, item: int) -> None:
    """Vacate an item's leaf."""
    place = index.leaf_of[item]
    for column in range(len(index.trees)):
        reweigh(index, column, place, 0.0)
    index.items[place] = -1
    _keep_decay_in_range(index)


@inline
def reweigh(index: BirthIndex, column: int, place: int, weight: float) -> None:
    """Change one weight of an indexed item."""
    tree = index.trees[column]
    if index.totals.groups:
        change, groups = weight - weight_of(tree, place), index.memberships[index.items[place]]
        for group in range(index.totals.groups if groups else 0):
            _add_to_group(index, column, group, change * (groups >> group & 1))
        _mark_stale(index, place)
    set_weight(tree, place, weight)


@routine
def regroup(index: BirthIndex, item: int, group: int, change: int) -> None:
    """Put an item in a group (1), or take it out (-1)."""
    index.memberships[item] = index.memberships[item] & ~(1 << group) | (change > 0) << group
    for column in range(len(index.trees)):
        weight = weight_of(index.trees[column], index.leaf_of[item])
        _add_to_group(index, column, group, change * weight)
    _mark_stale(index, index.leaf_of[item])


@inline
def _mark_stale(index: BirthIndex, leaf: int) -> None:
    """Record that the masked sums above a leaf are out of date, in every group."""
    index.totals.changes += 1
    node = (len(index.items) + leaf) >> BLOCK_LEVELS if index.totals.groups else 0
    while node and index.fresh[node]:
        index.fresh[node] = 0
        node >>= 1


@inline
def _add_to_group(index: BirthIndex, column: int, group: int, change: float) -> None:
    index.group_weights[column, group] += change
    index.group_churn[column, group] += abs(change)


@routine
def grow_older(index: BirthIndex, clock: int) -> None:
    """Move each item whose age has reached a new bin into it."""
    specs, tables, bin_ages = index.columns
    for column in range(len(specs)):
        for age_bin in range(1, specs[column].length if specs[column].kind == AGE_BINS else 0):
            place, latest = index.cursors[column, age_bin], clock - bin_ages[column, age_bin]
            while place < index.totals.used and index.births[place] <= latest:
                if index.items[place] >= 0:
                    reweigh(index, column, place, tables[column, age_bin])
                place += 1
            index.cursors[column, age_bin] = place


@routine
def _keep_decay_in_range(index: BirthIndex) -> None:
    """Only ratios matter, so move the epoch to the heaviest item before weights leave a double."""
    counts = index.trees[0]
    for column in range(len(index.trees)):
        spec, tree = index.columns.specs[column], index.trees[column]
        if spec.kind != DECAY or tree[1] == 0.0 or 1.0 / _WEIGHT_RANGE < tree[1] < _WEIGHT_RANGE:
            continue
        last, old_epoch = counts[1] - 1.0, spec.epoch
        spec.epoch = index.births[leaf_at(counts, last if spec.rate > 0 else 0.0)[0]]
        for rank in range(int(counts[1])):
            place = leaf_at(counts, last - rank if spec.rate > 0 else float(rank))[0]
            weight = portable_math.exp2(spec.rate * (index.births[place] - spec.epoch))
            if weight == weight_of(tree, place) < 1.0:
                break  # It stays at the least weight that exp2 gives, and so do all lighter ones.
            set_weight(tree, place, weight)
            _mark_stale(index, place)
        factor = portable_math.exp2(spec.rate * (old_epoch - spec.epoch))
        for group in range(index.totals.groups):
            index.group_weights[column, group] *= factor
            churn = index.group_churn[column, group]
            index.group_churn[column, group] = churn * factor if factor < 1.0 else np.inf
