"""The primitive decisions, each with its meaning under every channel.

Probabilities that reach the coder must come from portable arithmetic (see `portable_math`).
"""

import math

import numpy as np
from numpy.typing import NDArray

from nechain.engine.channel import DRAW, READ, SCORE, WRITE, Channel
from nechain.engine.jit import inline, routine
from nechain.engine.random import uniform
from nechain.engine.range_coder import read_interval, write_interval
from nechain.support.arrays import Record


@inline
def flag(channel: Channel, probability: float, observed: bool) -> bool:
    """A Bernoulli decision: yes with the given probability, or else no."""
    state = channel.state
    if state.mode == DRAW:
        return uniform(state) < probability
    if state.mode == SCORE:
        _score_flag(state, np.float64(probability), observed)
        return observed
    width = state.width
    # Both outcomes keep some room, so rounding can never make one impossible to write.
    split = min(max(int(np.float64(probability) * float(width)), 1), width - 1)
    outcome = bool(state.low < split) if state.mode == READ else observed
    # Multiplying avoids a branch that the processor could not predict.
    is_no = 1 - int(outcome)
    narrow(channel, split * is_no, split + (width - split) * is_no)
    return outcome


@routine
def _score_flag(state: Record, probability: float, observed: bool) -> None:
    state.bits += cost(probability if observed else 1.0 - probability)
    if state.with_moments:
        add_flag_moments(state, probability, 1.0)


@routine
def add_flag_moments(state: Record, probability: float, repeats: float) -> None:
    """Add the mean and the variance of the cost of so many independent flags."""
    if 0.0 < probability < 1.0:
        yes, no = cost(probability), cost(1.0 - probability)
        state.expected += repeats * (probability * yes + (1.0 - probability) * no)
        state.variance += repeats * probability * (1.0 - probability) * (yes - no) * (yes - no)


@inline
def one_of(channel: Channel, count: int, observed: int) -> int:
    """One of `count` equally likely outcomes, from 0. `count` is between 1 and 2**32."""
    state = channel.state
    if state.mode == DRAW:
        return int(uniform(state) * count)
    if state.mode == SCORE:
        bits = math.log2(count)
        state.bits += bits
        state.expected += bits
        return observed
    unit = state.width // count
    outcome = min(state.low // unit, count - 1) if state.mode == READ else observed
    narrow(channel, outcome * unit, state.width if outcome == count - 1 else (outcome + 1) * unit)
    return int(outcome)


@routine
def by_weight(channel: Channel, weights: NDArray[np.floating], count: int, observed: int) -> int:
    """A categorical decision: one of the first `count` outcomes, by its weight. O(count).

    Some weight must be positive. An outcome of weight zero is never drawn or read.
    """
    state = channel.state
    total, last = 0.0, 0
    for index in range(count):
        total += np.float64(weights[index])
        if weights[index] > 0:
            last = index
    if state.mode == SCORE:
        state.bits += cost(np.float64(weights[observed]) / total)
        if state.with_moments:
            _add_weight_moments(state, weights, count, total)
        return observed
    if state.mode == WRITE and not weights[observed] > 0:
        state.failed = True
        return observed
    # Each possible outcome gets one unit of the interval, and a share of the rest.
    width = 1 << 52 if state.mode == DRAW else state.width
    point = int(uniform(state) * width) if state.mode == DRAW else state.low
    scale = float(width - count - 1) / total
    below, start, end, outcome = 0.0, 0, 0, 0
    for outcome in range(last + 1):
        if weights[outcome] > 0:
            below += np.float64(weights[outcome])
            start, end = end, width if outcome == last else int(below * scale) + outcome + 1
            if outcome == observed if state.mode == WRITE else point < end:
                break
    if state.mode != DRAW:
        narrow(channel, start, end)
    return outcome


@routine
def _add_weight_moments(
    state: Record, weights: NDArray[np.floating], count: int, total: float
) -> None:
    mean, square = 0.0, 0.0
    for index in range(count):
        probability = np.float64(weights[index]) / total
        if probability > 0.0:
            bits = cost(probability)
            mean += probability * bits
            square += probability * bits * bits
    state.expected += mean
    state.variance += max(square - mean * mean, 0.0)


@routine
def raw_bits(channel: Channel, count: int, observed: int) -> int:
    """A number of `count` bits, at most 63, all values being equally likely."""
    outcome = 0
    while count > 0:
        piece = min(count, 16)
        count -= piece
        part = one_of(channel, 1 << piece, (observed >> count) & ((1 << piece) - 1))
        outcome = (outcome << piece) | part
    return outcome


@inline
def narrow(channel: Channel, start: int, end: int) -> None:
    """Write or read the part [start, end) of the coder's interval."""
    if channel.state.mode == WRITE:
        write_interval(channel.state, channel.tape, start, end)
    else:
        read_interval(channel.state, channel.tape, start, end)


@inline
def cost(probability: float) -> float:
    """-log2 p, for reporting only: it is not portable."""
    return -math.log2(probability) if probability > 0.0 else math.inf
