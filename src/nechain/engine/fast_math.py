"""Fast approximate logarithms and powers in float32, with the same bits on every processor.

This is Mitchell's approximation: log2(2**e * (1 + m)) is about e + m, which is the float's bits
read as an integer, scaled and shifted. It is exact at powers of two and within 0.09 between them.
That is enough for a feature, or for a weight whose exponent is learnt.
"""

import numpy as np

from nechain.engine.jit import inline
from nechain.engine.simd import (
    Vector,
    bit_pattern,
    broadcast,
    first_lane,
    from_bit_pattern,
    maximum,
    minimum,
)

_OCTAVE = 2.0**23
_BIAS = 127.0
# Products of two powers stay clear of the subnormal numbers, which are slow.
LARGEST_EXPONENT = 40.0


@inline
def log2_vector(values: Vector) -> Vector:
    """The approximate binary logarithms of positive numbers."""
    return bit_pattern(values) * broadcast(1.0 / _OCTAVE) - broadcast(_BIAS)


@inline
def exp2_vector(exponents: Vector) -> Vector:
    """The inverse of `log2_vector`, with exponents clipped to +-LARGEST_EXPONENT."""
    clipped = minimum(maximum(exponents, broadcast(-LARGEST_EXPONENT)), broadcast(LARGEST_EXPONENT))
    return from_bit_pattern((clipped + broadcast(_BIAS)) * broadcast(_OCTAVE))


@inline
def rsqrt(values: Vector) -> Vector:
    """Approximate reciprocal square roots, 2 ** (-log2(x) / 2), of positive numbers."""
    return from_bit_pattern(broadcast(1.5 * _BIAS * _OCTAVE) - bit_pattern(values) * broadcast(0.5))


@inline
def log2(value: float | np.float32) -> np.float32:
    """The approximate binary logarithm of a positive number."""
    return first_lane(log2_vector(broadcast(value)))


@inline
def exp2(exponent: float | np.float32) -> np.float32:
    """The inverse of `log2`, with the exponent clipped to +-LARGEST_EXPONENT."""
    return first_lane(exp2_vector(broadcast(exponent)))


@inline
def logistic(log_odds: float | np.float32) -> float:
    """The logistic function in base 2, approximately 1 / (1 + 2**-x). It is never 0 or 1."""
    odds = np.float64(exp2(log_odds))
    return float(odds / (odds + 1.0))
