"""The one weighted decision: the newest of so many seats, picked under a mixture of weights.

A set of k seats is decided newest first. If each of the r picks that are left fell on a seat in
proportion to its weight, all would lie before seat j with probability (weight before j) ** r. To
allow for picks being distinct, that weight is scaled by 1 - (r - 1) / (2 c), where c seats are
taken before j, and by zero if c < r. Differences of this rising function are the decision's law.
It sums to 1 over sets whatever the weights, and one pick is exactly proportional to its weight.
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

_TOTALS = np.dtype([("near", np.int64), ("hidden", np.int64), ("closure_share", np.float64)])
# Every seated item keeps this weight, so that no choice is left with nothing to pick.
_LEAST_WEIGHT = 1e-250
_MOST_LEVELS = 40
# A law that draws links one by one is scored over all their orders, up to this many links.
MOST_SUMMED_LINKS = 12


class Picker(NamedTuple):
    """The mixture in force, and working space."""

    totals: Record
    blend: Floats  # by column: its share over its total
    near: Codes  # seats that close a triangle, once for each that they close
    hidden: Codes  # seats that are ruled out for now
    hidden_weights: Floats
    partial: Floats  # by level: the weight and count before the bound, in the block that holds it
    subsets: Floats  # by subset of a few links: its probability, and its weight

    def with_room(self, seats: int, near: int) -> Picker:
        """The picker, able to hide and to list so many seats."""
        return self._replace(
            near=grown(self.near, near, 0),
            hidden=grown(self.hidden, seats, 0),
            hidden_weights=grown(self.hidden_weights, seats, 0),
        )


def empty_picker(columns: int) -> Picker:
    """A picker for so many columns of weights."""
    none, partial = np.zeros(0, np.int32), np.zeros((_MOST_LEVELS, 2))
    blend, hidden_weights = np.zeros(columns), np.zeros((0, columns))
    subsets = np.zeros((2, 1 << MOST_SUMMED_LINKS))
    return Picker(record(_TOTALS), blend, none, none, hidden_weights, partial, subsets)


@routine
def use_mixture(picker: Picker, trees: Floats, shares: Floats, closure_share: float) -> None:
    """Put a mixture in force. Each column gets its share of the weight, as the seats stand now."""
    for column in range(len(trees)):
        picker.blend[column] = shares[column] / trees[column, 1] if shares[column] > 0.0 else 0.0
    picker.blend[0] += _LEAST_WEIGHT
    picker.totals.near, picker.totals.closure_share = 0, closure_share


@routine
def use_column(picker: Picker, trees: Floats, only: int) -> None:
    """Put one column in force, exactly as it is."""
    for column in range(len(trees)):
        picker.blend[column] = 1.0 if column == only else 0.0
    picker.totals.near = 0


@routine
def hide(picker: Picker, trees: Floats, seat: int) -> None:
    """Rule out a seat until `reveal`."""
    row = picker.totals.hidden
    picker.totals.hidden += 1
    picker.hidden[row] = seat
    for column in range(len(trees)):
        picker.hidden_weights[row, column] = weight_of(trees[column], seat)
        set_weight(trees[column], seat, 0.0)


@routine
def reveal(picker: Picker, trees: Floats) -> None:
    """Restore the hidden seats."""
    for row in range(picker.totals.hidden - 1, -1, -1):
        for column in range(len(trees)):
            set_weight(trees[column], picker.hidden[row], picker.hidden_weights[row, column])
    picker.totals.hidden = 0


@inline
def blended(blend: Floats, sums: Floats, place: int) -> float:
    """The mixture's weight at one place of some sums by column, such as a node of the trees."""
    weight = 0.0
    for column in range(len(sums)):
        weight += blend[column] * sums[column, place]
    return weight


@inline
def near_before(picker: Picker, seat: int) -> int:
    """How many entries of the near list lie before a seat."""
    count, near, bound = np.int32(0), picker.near, np.int32(seat)
    for entry in range(picker.totals.near):
        count = np.int32(count + (near[np.uint64(entry)] < bound))
    return int(count)


@inline
def near_weight(picker: Picker, other_weight: float, entries: int) -> float:
    """The weight of one entry of the near list, such that together they have closure's share."""
    share = picker.totals.closure_share
    return other_weight * share / ((1.0 - share) * entries) if entries else 0.0


@routine
def newest_seat(
    channel: Channel, picker: Picker, trees: Floats, bound: int, picks: int, observed: int
) -> int:
    """The newest of `picks` seats before `bound`. At least that many must have weight."""
    state = channel.state
    if state.mode == SCORE and not state.with_moments:
        state.bits += _bits_of_newest(picker, trees, bound, picks, observed)
        return observed
    if state.mode == DRAW:
        return _drawn_newest(state, picker, trees, bound, picks)
    capacity, partial, blend = trees.shape[1] >> 1, picker.partial, picker.blend
    edge, level = capacity + bound, 0
    while edge >> level > 1:
        node = edge >> level
        partial[level + 1, 0] = partial[level, 0] + blended(blend, trees, node ^ 1) * (node & 1)
        partial[level + 1, 1] = partial[level, 1] + trees[0, node ^ 1] * (node & 1)
        level += 1
    near_end, near_start = near_before(picker, bound), 0
    unit = near_weight(picker, partial[level, 0], near_end)
    node, weight_before, count_before = 1, 0.0, 0.0
    while level > 0:
        level -= 1
        node *= 2
        if node == edge >> level:
            continue
        middle = ((node + 1) << level) - capacity
        near_middle = near_before(picker, middle) if near_end > near_start else near_start
        old = blended(blend, trees, node) + unit * (near_middle - near_start)
        new, new_count = partial[level, 0], partial[level, 1]
        if node + 1 != edge >> level:
            new, new_count = blended(blend, trees, node + 1), trees[0, node + 1]
        new += unit * (near_end - near_middle)
        old_count = trees[0, node]
        if old == 0.0 or new == 0.0 or count_before + old_count < picks:
            is_new = new > 0.0
        else:
            weight, count = weight_before + old + new, count_before + old_count + new_count
            in_new = _any_among(new / weight, count - new_count, count, picks)
            in_either = _any_among((old + new) / weight, count_before, count, picks)
            is_new = flag(channel, in_new / max(in_either, 1e-300), observed >= middle)
        if is_new:
            node += 1
            weight_before, count_before = weight_before + old, count_before + old_count
            near_start = near_middle
        else:
            near_end = near_middle
    return int(node - capacity)


@inline
def _drawn_newest(state: Record, picker: Picker, trees: Floats, bound: int, picks: int) -> int:
    """The same law by inversion: the first seat at which the rising function passes a draw."""
    capacity, blend, entries = trees.shape[1] >> 1, picker.blend, near_before(picker, bound)
    total = _blended_below(blend, trees, bound)
    unit = near_weight(picker, total, entries)
    whole = total + unit * entries
    if picks > 1:
        whole *= _distinctness(weight_below(trees[0], bound), picks)
    while True:
        goal = whole * (uniform(state) if picks == 1 else uniform(state) ** (1.0 / picks))
        node, width, before, count_before = 1, capacity, 0.0, 0.0
        while width > 1:
            node, width = 2 * node, width >> 1
            weight, count = before + blended(blend, trees, node), count_before + trees[0, node]
            reach = weight
            if entries:
                reach += unit * near_before(picker, (node + 1) * width - capacity)
            if picks > 1:
                reach *= _distinctness(count, picks)
            # Products, because a branch here could not be predicted.
            is_later = reach <= goal
            node += is_later
            before, count_before = (
                max(before, weight * is_later),
                max(count_before, count * is_later),
            )
        # Rounding can end the descent just past the last seat that has weight.
        if node - capacity < bound and blended(blend, trees, node) > 0.0:
            return int(node - capacity)


@inline
def _blended_below(blend: Floats, trees: Floats, seat: int) -> float:
    if seat == past_all(trees):
        return blended(blend, trees, 1)
    weight = 0.0
    for column in range(len(trees)):
        if blend[column] > 0.0:
            weight += blend[column] * weight_below(trees[column], seat)
    return weight


@inline
def _bits_of_newest(picker: Picker, trees: Floats, bound: int, picks: int, seat: int) -> float:
    """The same law in closed form, which is all that scoring needs."""
    own = blended(picker.blend, trees, (trees.shape[1] >> 1) + seat)
    total = _blended_below(picker.blend, trees, bound)
    before = _blended_below(picker.blend, trees, seat) if picks > 1 else 0.0
    if picker.totals.near:
        entries, earlier = near_before(picker, bound), near_before(picker, seat)
        unit = near_weight(picker, total, entries)
        total, before = total + unit * entries, before + unit * earlier
        own += unit * (near_before(picker, seat + 1) - earlier)
    count = taken = 0.0
    if picks > 1:
        count, taken = weight_below(trees[0], seat) + 1.0, weight_below(trees[0], bound)
    return bits_among(own, before, total, count, taken, picks)


@inline
def bits_among(
    own: float, before: float, total: float, count: float, taken: float, picks: int
) -> float:
    """The cost of the newest pick being the `count`-th of `taken` seats, given their weights."""
    if picks == 1:
        return cost(own / total)
    reach = (before + own) / total * _distinctness(count, picks) / _distinctness(taken, picks)
    exactly = _any_among(own / (before + own), count - 1.0, count, picks)
    return -picks * math.log2(reach) + cost(exactly)


@inline
def _distinctness(count: float, picks: int) -> float:
    return 1.0 - (picks - 1) / (2.0 * count) if count >= picks else 0.0


@inline
def _any_among(share: float, count_before: float, count: float, picks: int) -> float:
    """The chance that some pick falls on the newest seats, which hold this share of the weight.

    It is 1 - (1 - x) ** picks, built up without a subtraction that would lose a tiny x.
    """
    if picks == 1:
        return share
    if count_before < picks:
        return 1.0
    spare = picks - 1.0
    crowding = spare * (count - count_before) / (count_before * (2.0 * count - spare))
    once, result = share + crowding * (1.0 - share), 0.0
    while picks > 0:
        if picks & 1:
            result += once * (1.0 - result)
        once += once * (1.0 - once)
        picks >>= 1
    return result


@inline
def past_all(trees: Floats) -> int:
    """The last seat, which is always free, as a bound that leaves out no one."""
    return int(trees.shape[1] >> 1) - 1


@inline
def one_seat(channel: Channel, picker: Picker, trees: Floats, observed: int) -> int:
    """One seat, in proportion to its weight."""
    return newest_seat(channel, picker, trees, past_all(trees), 1, observed)
