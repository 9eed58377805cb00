"""Random numbers inside kernels: Steele, Lea and Flood's SplitMix64, whose state is one word."""

import math

import numpy as np

from nechain.engine.jit import inline, routine
from nechain.support.arrays import Floats, Record

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
# Marsaglia and Tsang's ziggurat covers exp(-x) with layers of equal area; the lowest has the tail.
_LAYERS, _TAIL_START = 256, 7.69711747013105


def _layer_widths() -> Floats:
    area = (_TAIL_START + 1.0) * math.exp(-_TAIL_START)
    widths = [_TAIL_START + 1.0, _TAIL_START]
    while len(widths) < _LAYERS:
        widths.append(-math.log(math.exp(-widths[-1]) + area / widths[-1]))
    return np.array([*widths, 0.0])


_WIDTHS = _layer_widths()


@inline
def scramble(word: np.uint64) -> np.uint64:
    """A one-to-one hash of 64 bits."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def uniform(state: Record) -> float:
    """A draw from [0, 1), which advances ``state.random``."""
    return _fraction(_next_word(state))


@inline
def exponential(state: Record) -> float:
    """An exponential draw of mean 1, which nearly always takes one word and no logarithm."""
    while True:
        word = _next_word(state)
        layer = word & np.uint64(_LAYERS - 1)
        value = float(_fraction(word) * _WIDTHS[layer])
        if value < _WIDTHS[layer + np.uint64(1)]:
            return value
        value = _wedge_or_tail(state, int(layer), value)
        if value >= 0.0:
            return value


@routine
def _wedge_or_tail(state: Record, layer: int, value: float) -> float:
    """The rejection step for a draw outside its layer's inner rectangle. -1 means draw again."""
    if layer == 0:
        return _TAIL_START - math.log(1.0 - uniform(state))
    bottom, top = math.exp(-_WIDTHS[layer]), math.exp(-_WIDTHS[layer + 1])
    return value if bottom + uniform(state) * (top - bottom) < math.exp(-value) else -1.0


@inline
def _next_word(state: Record) -> np.uint64:
    state.random += _GAMMA
    return scramble(state.random)


@inline
def _fraction(word: np.uint64) -> float:
    return float(np.int64(word >> np.uint64(11))) * 2.0**-53
