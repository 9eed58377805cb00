"""Whole numbers, such as gaps in time and counts, predicted from a network's context.

A number is binarised as in an Elias gamma code, into a few flags: whether it is zero; its length in
bits; its leading bits; and whether it equals the last number with those leading bits. Each flag has
its own output *head*, a logistic regression on the hidden units with an AdaGrad step size. The
remaining bits are uniform.
"""

import numpy as np

from nechain.engine.channel import Channel
from nechain.engine.decisions import flag, one_of, raw_bits
from nechain.engine.fast_math import logistic
from nechain.engine.jit import inline, routine
from nechain.engine.simd import (
    WIDTH,
    Buffer,
    broadcast,
    horizontal_sum,
    load,
    maximum,
    store,
    where_positive,
)
from nechain.models.adaptive.parts.network import finish_example, forward_context
from nechain.support.arrays import Ints, Record

_LENGTHS = 64
_PREFIXES = 4  # The two bits after the leading one are predicted.
BUCKETS = _LENGTHS * _PREFIXES
_MOST_BITS_AT_ONCE = 32
# Lengths are searched in groups of eight, the shortest group first.
_GROUP = 8
_ZERO_HEAD, _GROUP_HEADS, _LENGTH_HEADS = 0, 1, _GROUP + 1
_REPEAT_HEADS = _LENGTH_HEADS + _LENGTHS
_BIT_HEADS = _REPEAT_HEADS + _LENGTHS
NUMBER_HEADS = _BIT_HEADS + BUCKETS
# After a head's weights come its bias and the sum of its squared errors.
_BIAS, _SQUARES = 0, 1
_BIAS_RATE, _WEIGHT_RATE, _LARGEST_SQUARES = 1.0, 0.1, 2000.0


@routine
def learnt_number(
    channel: Channel, network: Record, cells: Buffer, latest: Ints, observed: int
) -> int:
    """A number from 0 to 2**63 - 1. Zero is the quickest to code.

    Fill the context first. The network needs NUMBER_HEADS heads, and `latest` is its own BUCKETS
    integers, zero at first, in which it remembers recent numbers.
    """
    forward_context(network, cells)
    outcome = 0
    if _head_flag(channel, network, cells, _ZERO_HEAD, observed != 0):
        shift = _leading_place(channel, network, cells, observed)
        outcome = _with_leading_place(channel, network, cells, latest, shift, observed)
    if network.pooled_error >= network.negligible and not network.frozen:
        network.pooled_error = 0
        finish_example(network, cells)
    else:
        for unit in range(0, network.hidden, WIDTH):
            store(cells, network.deltas + unit, broadcast(0.0))
    return outcome


@inline
def decayed_maximum(largest: int, steps: int) -> int:
    """The longest gap seen, one step later. It decays as the history grows.

    Floats with no short decimal form count time in their bits, so their early gaps are vast.
    """
    return largest - largest // max(steps - 1, 1)


@inline
def _leading_place(channel: Channel, network: Record, cells: Buffer, observed: int) -> int:
    """The place of a positive number's leading one, from 0 to 62."""
    place = 0
    while observed >> place > 1:
        place += 1
    group = 0
    while group < _GROUP - 1 and _head_flag(
        channel, network, cells, _GROUP_HEADS + group, place // _GROUP > group
    ):
        group += 1
    path = 1
    for bit in range(2, -1, -1):
        is_last = group == _GROUP - 1 and path == _GROUP - 1  # Place 63 would be the sign.
        head = _LENGTH_HEADS + group * _GROUP + path
        path *= 2
        if not is_last and _head_flag(channel, network, cells, head, (place >> bit) & 1 == 1):
            path += 1
    return group * _GROUP + path - _GROUP


@inline
def _with_leading_place(
    channel: Channel, network: Record, cells: Buffer, latest: Ints, place: int, observed: int
) -> int:
    """A number whose leading one is at the given place."""
    prefix, rest = 1, place
    while rest > 0 and prefix < _PREFIXES:
        rest -= 1
        head = _BIT_HEADS + place * _PREFIXES + prefix
        prefix *= 2
        if _head_flag(channel, network, cells, head, (observed >> rest) & 1 == 1):
            prefix += 1
    if rest == 0:
        return prefix
    # The last number with this beginning is offered again, once it has come twice in a row.
    bucket = place * _PREFIXES + prefix - _PREFIXES
    last, tail = latest[bucket] >> 1, observed & ((1 << rest) - 1)
    is_offered = latest[bucket] & 1 == 1
    if is_offered and _head_flag(channel, network, cells, _REPEAT_HEADS + place, tail == last):
        tail = last
    elif is_offered and rest <= _MOST_BITS_AT_ONCE:
        tail = one_of(channel, (1 << rest) - 1, tail - (tail > last))
        tail += tail >= last
    else:
        tail = raw_bits(channel, rest, tail)
    latest[bucket] = 2 * tail + (tail == last)
    return int((prefix << rest) | tail)


@routine
def _head_flag(channel: Channel, network: Record, cells: Buffer, head: int, observed: bool) -> bool:
    hidden = network.hidden
    weights = network.head_weights + head * (hidden + WIDTH)
    terms = broadcast(0.0)
    for unit in range(0, hidden, WIDTH):
        active = maximum(load(cells, network.context_sums + unit), broadcast(0.0))
        terms = terms + active * load(cells, weights + unit)
    probability = logistic(horizontal_sum(terms) + cells[weights + hidden + _BIAS])
    outcome = flag(channel, probability, observed)
    if network.frozen:
        return outcome
    error = np.float32(probability - outcome)
    network.pooled_error += abs(error)
    squares = min(cells[weights + hidden + _SQUARES] + error * error, np.float32(_LARGEST_SQUARES))
    cells[weights + hidden + _SQUARES] = squares
    step = error / np.sqrt(squares + np.float32(0.1))
    cells[weights + hidden + _BIAS] -= np.float32(_BIAS_RATE) * step
    for unit in range(0, hidden, WIDTH):
        context_sums, old = load(cells, network.context_sums + unit), load(cells, weights + unit)
        deltas = where_positive(context_sums, broadcast(error) * old)
        store(cells, network.deltas + unit, load(cells, network.deltas + unit) + deltas)
        change = broadcast(step * np.float32(_WEIGHT_RATE)) * context_sums
        store(cells, weights + unit, old - where_positive(context_sums, change))
    return outcome
