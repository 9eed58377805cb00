"""Random numbers inside kernels: Steele, Lea and Flood's SplitMix64, whose state is one word."""

import numpy as np

from nechain.engine.jit import inline
from nechain.support.arrays import Record

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


@inline
def scramble(word: np.uint64) -> np.uint64:
    """A one-to-one hash of 64 bits."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def uniform(state: Record) -> float:
    """A draw from [0, 1), which advances ``state.random``."""
    state.random += _STRIDE
    return float(np.int64(scramble(state.random) >> np.uint64(11))) * 2.0**-53
