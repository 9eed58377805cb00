"""The one weighted decision: the newest of k distinct leaves, chosen under a mixture of weights.

A set of k leaves is decided newest first. With r choices left, the probability that all of them lie
before leaf j is proportional to

    (W(j) (1 - (r - 1) / (2 c(j)))) ** r,    or 0 if c(j) < r,

where W(j) is the weight and c(j) the number of the items before j. W(j) ** r is what independent
choices would give, and the other factor allows for their being distinct. This is the cumulative
distribution of the newest choice. It sums to 1 over sets whatever the weights, and a single choice
is exactly proportional to its weight.
"""

import math
from typing import NamedTuple

import numpy as np

from nechain.engine.channel import DRAW, SCORE, Channel
from nechain.engine.decisions import cost, flag
from nechain.engine.jit import inline, routine
from nechain.engine.random import uniform
from nechain.engine.sum_tree import set_weight, weight_below, weight_of
from nechain.support.arrays import Codes, Floats, Record, grown, record

_TOTALS = np.dtype(
    [
        ("closing", np.int64),
        ("hidden", np.int64),
        ("closure_share", np.float64),
        # A bisection in progress: its tree node and level, and what lies before and under it.
        ("node", np.int64),
        ("level", np.int64),
        ("weight_before", np.float64),
        ("count_before", np.float64),
        ("closing_start", np.int64),
        ("closing_end", np.int64),
        ("closing_unit", np.float64),
    ]
)
# Every indexed item keeps this weight, so that no choice is left with nothing to choose.
_LEAST_WEIGHT = 1e-250
_MOST_LEVELS = 40
# A law that draws links one by one is scored over all their orders, up to this many links.
MOST_SUMMED_LINKS = 12


class Chooser(NamedTuple):
    """The mixture in force, and working space."""

    totals: Record
    blend: Floats  # by column: its share over its total
    closing: Codes  # leaves that close a triangle, once for each that they close
    hidden: Codes  # leaves that are ruled out for now
    hidden_weights: Floats
    partial: Floats  # by level: the weight and count before the bound, in the block that holds it
    scratch: Floats  # two rows, each with an entry for every subset of a few links

    def with_room(self, leaves: int, closing: int) -> Chooser:
        """The chooser, able to hide and to list so many leaves."""
        return self._replace(
            closing=grown(self.closing, closing, 0),
            hidden=grown(self.hidden, leaves, 0),
            hidden_weights=grown(self.hidden_weights, leaves, 0),
        )


def empty_chooser(columns: int) -> Chooser:
    """A chooser for so many columns of weights."""
    none, partial = np.zeros(0, np.int32), np.zeros((_MOST_LEVELS, 2))
    blend, hidden_weights = np.zeros(columns), np.zeros((0, columns))
    scratch = np.zeros((2, 1 << MOST_SUMMED_LINKS))
    return Chooser(record(_TOTALS), blend, none, none, hidden_weights, partial, scratch)


@routine
def use_mixture(chooser: Chooser, trees: Floats, shares: Floats, closure_share: float) -> None:
    """Put a mixture in force. Each column gets its share of the weight, as the leaves stand now."""
    for column in range(len(trees)):
        chooser.blend[column] = shares[column] / trees[column, 1] if shares[column] > 0.0 else 0.0
    chooser.blend[0] += _LEAST_WEIGHT
    chooser.totals.closing, chooser.totals.closure_share = 0, closure_share


@routine
def use_column(chooser: Chooser, trees: Floats, only: int) -> None:
    """Put one column in force, exactly as it is."""
    for column in range(len(trees)):
        chooser.blend[column] = 1.0 if column == only else 0.0
    chooser.totals.closing = 0


@routine
def hide(chooser: Chooser, trees: Floats, leaf: int) -> None:
    """Rule out a leaf until `reveal`."""
    row = chooser.totals.hidden
    chooser.totals.hidden += 1
    chooser.hidden[row] = leaf
    for column in range(len(trees)):
        chooser.hidden_weights[row, column] = weight_of(trees[column], leaf)
        set_weight(trees[column], leaf, 0.0)


@routine
def reveal(chooser: Chooser, trees: Floats) -> None:
    """Restore the hidden leaves."""
    for row in range(chooser.totals.hidden - 1, -1, -1):
        for column in range(len(trees)):
            set_weight(trees[column], chooser.hidden[row], chooser.hidden_weights[row, column])
    chooser.totals.hidden = 0


@inline
def blended(blend: Floats, sums: Floats, place: int) -> float:
    """The mixture's weight at one place of some sums by column, such as a node of the trees."""
    weight = 0.0
    for column in range(len(sums)):
        weight += blend[column] * sums[column, place]
    return weight


@inline
def closing_before(chooser: Chooser, leaf: int) -> int:
    """How many entries of the closing list lie before a leaf."""
    count, closing, bound = np.int32(0), chooser.closing, np.int32(leaf)
    for entry in range(chooser.totals.closing):
        count = np.int32(count + (closing[np.uint64(entry)] < bound))
    return int(count)


@inline
def closing_weight(chooser: Chooser, other_weight: float, entries: int) -> float:
    """The weight of one entry of the closing list, such that together they have closure's share."""
    share = chooser.totals.closure_share
    return other_weight * share / ((1.0 - share) * entries) if entries else 0.0


@routine
def newest_leaf(
    channel: Channel, chooser: Chooser, trees: Floats, bound: int, choices: int, observed: int
) -> int:
    """The newest of `choices` leaves before `bound`. At least that many must have weight."""
    state = channel.state
    if state.mode == SCORE and not state.with_moments:
        state.bits += _bits_of_newest(chooser, trees, bound, choices, observed)
        return observed
    if state.mode == DRAW:
        return _drawn_newest(state, chooser, trees, bound, choices)
    start_bisection(chooser, trees, trees, bound)
    return bisect(channel, chooser, trees, trees.shape[1] >> 1, bound, choices, observed)


@inline
def start_bisection(chooser: Chooser, trees: Floats, top: Floats, bound: int) -> None:
    """Sum what lies before `bound` at each level. `top` replaces the trees' upper levels."""
    totals, partial, blend = chooser.totals, chooser.partial, chooser.blend
    edge, level = (trees.shape[1] >> 1) + bound, 0
    while edge >> level > 1:
        node = edge >> level
        sums = top if node < top.shape[1] else trees
        partial[level + 1, 0] = partial[level, 0] + blended(blend, sums, node ^ 1) * (node & 1)
        partial[level + 1, 1] = partial[level, 1] + sums[0, node ^ 1] * (node & 1)
        level += 1
    totals.node, totals.level, totals.weight_before, totals.count_before = 1, level, 0.0, 0.0
    totals.closing_start, totals.closing_end = 0, closing_before(chooser, bound)
    totals.closing_unit = closing_weight(chooser, partial[level, 0], totals.closing_end)


@inline
def bisect(
    channel: Channel,
    chooser: Chooser,
    trees: Floats,
    capacity: int,
    bound: int,
    choices: int,
    observed: int,
) -> int:
    """Descend by a flag a level, as deep as `trees` go. Returns the place on that level."""
    totals, partial, blend = chooser.totals, chooser.partial, chooser.blend
    edge, node, level, unit = capacity + bound, totals.node, totals.level, totals.closing_unit
    weight_before, count_before = totals.weight_before, totals.count_before
    closing_start, closing_end = totals.closing_start, totals.closing_end
    while 2 * node < trees.shape[1]:
        level -= 1
        node *= 2
        if node == edge >> level:
            continue
        middle = ((node + 1) << level) - capacity
        closing_middle = (
            closing_before(chooser, middle) if closing_end > closing_start else closing_start
        )
        old = blended(blend, trees, node) + unit * (closing_middle - closing_start)
        new, new_count = partial[level, 0], partial[level, 1]
        if node + 1 != edge >> level:
            new, new_count = blended(blend, trees, node + 1), trees[0, node + 1]
        new += unit * (closing_end - closing_middle)
        old_count = trees[0, node]
        if old == 0.0 or new == 0.0 or count_before + old_count < choices:
            is_new = new > 0.0
        else:
            weight, count = weight_before + old + new, count_before + old_count + new_count
            in_new = _any_among(new / weight, count - new_count, count, choices)
            in_either = _any_among((old + new) / weight, count_before, count, choices)
            is_new = flag(channel, in_new / max(in_either, 1e-300), observed >= middle)
        if is_new:
            node += 1
            weight_before, count_before = weight_before + old, count_before + old_count
            closing_start = closing_middle
        else:
            closing_end = closing_middle
    totals.node, totals.level = node, level
    totals.weight_before, totals.count_before = weight_before, count_before
    totals.closing_start, totals.closing_end = closing_start, closing_end
    return int(node - (trees.shape[1] >> 1))


@inline
def _drawn_newest(state: Record, chooser: Chooser, trees: Floats, bound: int, choices: int) -> int:
    """The same law by inverse transform sampling of the cumulative distribution."""
    capacity, blend, entries = trees.shape[1] >> 1, chooser.blend, closing_before(chooser, bound)
    total = _blended_below(blend, trees, bound)
    unit = closing_weight(chooser, total, entries)
    whole = total + unit * entries
    if choices > 1:
        whole *= _distinctness(weight_below(trees[0], bound), choices)
    while True:
        goal = whole * (uniform(state) if choices == 1 else uniform(state) ** (1.0 / choices))
        node, width, before, count_before = 1, capacity, 0.0, 0.0
        while width > 1:
            node, width = 2 * node, width >> 1
            weight, count = before + blended(blend, trees, node), count_before + trees[0, node]
            reach = weight
            if entries:
                reach += unit * closing_before(chooser, (node + 1) * width - capacity)
            if choices > 1:
                reach *= _distinctness(count, choices)
            # Products, because a branch here could not be predicted.
            is_later = reach <= goal
            node += is_later
            before, count_before = (
                max(before, weight * is_later),
                max(count_before, count * is_later),
            )
        # Rounding can end the descent just past the last leaf that has weight.
        if node - capacity < bound and blended(blend, trees, node) > 0.0:
            return int(node - capacity)


@inline
def _blended_below(blend: Floats, trees: Floats, leaf: int) -> float:
    if leaf == past_all(trees):
        return blended(blend, trees, 1)
    weight = 0.0
    for column in range(len(trees)):
        if blend[column] > 0.0:
            weight += blend[column] * weight_below(trees[column], leaf)
    return weight


@inline
def _bits_of_newest(chooser: Chooser, trees: Floats, bound: int, choices: int, leaf: int) -> float:
    """The same law in closed form, which is all that scoring needs."""
    own = blended(chooser.blend, trees, (trees.shape[1] >> 1) + leaf)
    total = _blended_below(chooser.blend, trees, bound)
    before = _blended_below(chooser.blend, trees, leaf) if choices > 1 else 0.0
    if chooser.totals.closing:
        entries, earlier = closing_before(chooser, bound), closing_before(chooser, leaf)
        unit = closing_weight(chooser, total, entries)
        total, before = total + unit * entries, before + unit * earlier
        own += unit * (closing_before(chooser, leaf + 1) - earlier)
    count = taken = 0.0
    if choices > 1:
        count, taken = weight_below(trees[0], leaf) + 1.0, weight_below(trees[0], bound)
    return bits_among(own, before, total, count, taken, choices)


@inline
def bits_among(
    own: float, before: float, total: float, count: float, taken: float, choices: int
) -> float:
    """The cost of the newest choice being the `count`-th of `taken` leaves, given their weights."""
    if choices == 1:
        return cost(own / total)
    reach = (before + own) / total * _distinctness(count, choices) / _distinctness(taken, choices)
    exactly = _any_among(own / (before + own), count - 1.0, count, choices)
    return -choices * math.log2(reach) + cost(exactly)


@inline
def _distinctness(count: float, choices: int) -> float:
    return 1.0 - (choices - 1) / (2.0 * count) if count >= choices else 0.0


@inline
def _any_among(share: float, count_before: float, count: float, choices: int) -> float:
    """The probability that a choice falls on the newest leaves, which hold this share of weight.

    It is 1 - (1 - x) ** choices, built up without a subtraction that would lose a tiny x.
    """
    if choices == 1:
        return share
    if count_before < choices:
        return 1.0
    spare = choices - 1.0
    crowding = spare * (count - count_before) / (count_before * (2.0 * count - spare))
    once, result = share + crowding * (1.0 - share), 0.0
    while choices > 0:
        if choices & 1:
            result += once * (1.0 - result)
        once += once * (1.0 - once)
        choices >>= 1
    return result


@inline
def past_all(trees: Floats) -> int:
    """The last leaf, which is always free, as a bound that leaves out no one."""
    return int(trees.shape[1] >> 1) - 1


@inline
def one_leaf(channel: Channel, chooser: Chooser, trees: Floats, observed: int) -> int:
    """One leaf, in proportion to its weight."""
    return newest_leaf(channel, chooser, trees, past_all(trees), 1, observed)
