"""Quick logarithms and powers in float32, with the same bits on every processor.

A float's bits, read as an integer, are a piecewise linear logarithm: exact at powers of two and
within 0.09 between them. That is enough for a feature, or for a weight whose exponent is learnt.
"""

import numpy as np

from nechain.engine.jit import inline
from nechain.engine.simd import (
    Lanes,
    bit_pattern,
    first_lane,
    from_bit_pattern,
    larger,
    smaller,
    spread,
)

_OCTAVE = 2.0**23
_BIAS = 127.0
# Products of two powers stay clear of the subnormal numbers, which are slow.
LARGEST_EXPONENT = 40.0


@inline
def log2_lanes(values: Lanes) -> Lanes:
    """Roughly the binary logarithms of positive numbers."""
    return bit_pattern(values) * spread(1.0 / _OCTAVE) - spread(_BIAS)


@inline
def exp2_lanes(exponents: Lanes) -> Lanes:
    """The inverse of `log2_lanes`, with exponents clipped to +-LARGEST_EXPONENT."""
    clipped = smaller(larger(exponents, spread(-LARGEST_EXPONENT)), spread(LARGEST_EXPONENT))
    return from_bit_pattern((clipped + spread(_BIAS)) * spread(_OCTAVE))


@inline
def inverse_root(values: Lanes) -> Lanes:
    """Roughly one over the square roots of positive numbers."""
    return from_bit_pattern(spread(1.5 * _BIAS * _OCTAVE) - bit_pattern(values) * spread(0.5))


@inline
def log2(value: float | np.float32) -> np.float32:
    """Roughly the binary logarithm of a positive number."""
    return first_lane(log2_lanes(spread(value)))


@inline
def exp2(exponent: float | np.float32) -> np.float32:
    """The inverse of `log2`, with the exponent clipped to +-LARGEST_EXPONENT."""
    return first_lane(exp2_lanes(spread(exponent)))


@inline
def logistic(log_odds: float | np.float32) -> float:
    """The probability with roughly these binary log odds. It is never 0 or 1."""
    odds = np.float64(exp2(log_odds))
    return float(odds / (odds + 1.0))
