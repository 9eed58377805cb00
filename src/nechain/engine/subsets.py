"""Decisions whose outcome is a subset of exchangeable members.

Each takes the first `size` of `members`, with `places` giving each member's index (needed only to
write). The observed set is the first `count` of `chosen`, in any order. On return `chosen` holds
the set, in the same order for a writer and its reader.
"""

import math

import numpy as np

from nechain.engine.channel import DRAW, SCORE, WRITE, Channel
from nechain.engine.decisions import add_flag_moments, flag
from nechain.engine.jit import inline, routine
from nechain.engine.portable_math import whole_power
from nechain.engine.random import exponential, uniform
from nechain.support.arrays import Codes, Record

# Above this probability, a flag for each member is quicker than skipping to the next one chosen.
_DENSE = 0.2
_WORD = 63

ODDS_FIELDS = [(name, np.float64) for name in ("probability", "skip_scale", "in_bits", "out_bits")]


def set_odds(odds: Record, probability: float) -> None:
    """Fill in a record's ODDS_FIELDS for a probability in (0, 1)."""
    log_miss = math.log1p(-probability)
    odds.probability, odds.skip_scale = probability, -1.0 / log_miss
    odds.in_bits, odds.out_bits = -math.log2(probability), -log_miss / math.log(2.0)


@inline
def bernoulli_subset(
    channel: Channel,
    odds: Record,
    members: Codes,
    places: Codes,
    size: int,
    chosen: Codes,
    count: int,
) -> int:
    """Each member independently, with ``odds.probability``. Returns how many were chosen.

    A sparse subset is drawn by geometric skips, in time proportional to its own size.
    """
    state, probability = channel.state, odds.probability
    if state.mode == SCORE:
        state.bits += count * odds.in_bits + (size - count) * odds.out_bits
        if state.with_moments:
            add_flag_moments(state, probability, float(size))
        return count
    if state.mode != DRAW and probability > _DENSE:
        return _code_dense_subset(channel, probability, members, places, size, chosen, count)
    if state.mode != DRAW:
        return _code_sparse_subset(channel, probability, members, places, size, chosen, count)
    count = 0
    if probability > _DENSE:
        for place in range(size):
            chosen[np.uint64(count)] = members[np.uint64(place)]
            count += uniform(state) < probability
        return count
    place, skip_scale = -1, odds.skip_scale
    while True:
        place += 1 + int(min(exponential(state) * skip_scale, 4e9))
        if place >= size:
            return count
        chosen[np.uint64(count)] = members[np.uint64(place)]
        count += 1


@routine
def _code_dense_subset(
    channel: Channel,
    probability: float,
    members: Codes,
    places: Codes,
    size: int,
    chosen: Codes,
    count: int,
) -> int:
    """A flag for each member. The flags are packed into words, which avoids branches."""
    count = count if channel.state.mode == WRITE else 0
    for index in range(count):
        chosen[index] = places[chosen[index]]
    if size > _WORD:
        sort_front(chosen, count)
    done = 0
    for start in range(0, size, _WORD):
        given, taken, index = 0, 0, done
        while index < count and chosen[index] < start + _WORD:
            given |= 1 << int(chosen[index] - start)
            index += 1
        for bit in range(min(size - start, _WORD)):
            taken |= int(flag(channel, probability, (given >> bit) & 1 == 1)) << bit
        bit = 0
        while taken >> bit:
            chosen[np.uint64(done)] = members[np.uint64(start + bit)]
            done += (taken >> bit) & 1
            bit += 1
    return done


@routine
def _code_sparse_subset(
    channel: Channel,
    probability: float,
    members: Codes,
    places: Codes,
    size: int,
    chosen: Codes,
    count: int,
) -> int:
    """Whether any member is left to choose, and if so the first, by bisection."""
    if channel.state.mode == WRITE:
        _to_sorted_places(chosen, count, places)
    done, place, miss = 0, 0, 1.0 - probability
    while place < size:
        observed = chosen[done] if done < count else size
        if flag(channel, whole_power(miss, size - place), observed == size):
            break
        end = size
        while end - place > 1:
            middle = (place + end) >> 1
            early = 1.0 - whole_power(miss, middle - place)
            anywhere = max(1.0 - whole_power(miss, end - place), 1e-300)
            if flag(channel, early / anywhere, observed < middle):
                end = middle
            else:
                place = middle
        chosen[done] = members[place]
        done += 1
        place += 1
    return done


@routine
def uniform_subset(
    channel: Channel, members: Codes, places: Codes, size: int, chosen: Codes, count: int
) -> None:
    """Exactly `count` members, every such set being equally likely."""
    state = channel.state
    if state.mode == SCORE:
        ways = math.lgamma(size + 1.0) - math.lgamma(count + 1.0) - math.lgamma(size - count + 1.0)
        state.bits += ways / math.log(2.0)
        state.expected += ways / math.log(2.0)
    elif state.mode == DRAW:
        # A partial Fisher-Yates shuffle of the members, whose swaps are then undone.
        for place in range(count):
            other = chosen[place] = place + int(uniform(state) * (size - place))
            members[place], members[other] = members[other], members[place]
        for place in range(count - 1, -1, -1):
            other = chosen[place]
            chosen[place] = members[place]
            members[place], members[other] = members[other], members[place]
    else:
        if state.mode == WRITE:
            _to_sorted_places(chosen, count, places)
        for left in range(count, 0, -1):
            size = _last_place(channel, size, left, chosen[left - 1])
            chosen[left - 1] = members[size]


@inline
def _last_place(channel: Channel, size: int, count: int, observed: int) -> int:
    """The largest of `count` distinct places below `size`, by bisection."""
    start, end = count - 1, size
    while end - start > 1:
        middle = (start + end) >> 1
        all_before_middle, all_before_start = 1.0, 1.0
        for taken in range(count):
            all_before_middle *= (middle - taken) / (end - taken)
            all_before_start *= (start - taken) / (end - taken)
        late = (1.0 - all_before_middle) / (1.0 - all_before_start)
        if flag(channel, late, observed >= middle):
            start = middle
        else:
            end = middle
    return start


@inline
def _to_sorted_places(chosen: Codes, count: int, places: Codes) -> None:
    for index in range(count):
        chosen[index] = places[chosen[index]]
    sort_front(chosen, count)


@routine
def sort_front(values: Codes, count: int) -> None:
    """Shell-sort the first `count` values; Numba's own sort allocates."""
    stride = count
    while stride > 1:
        stride = max(stride * 5 // 11, 1)
        for index in range(stride, count):
            value, hole = values[index], index
            while hole >= stride and values[hole - stride] > value:
                values[hole] = values[hole - stride]
                hole -= stride
            values[hole] = value
