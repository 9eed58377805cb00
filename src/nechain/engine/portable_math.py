"""Powers and logarithms that give the same bits on every processor.

The C library's differ between machines in the last place, which would derail a decoder. These use
only IEEE addition, multiplication and division, in a fixed order. They are good to about 1e-15.
"""

import math

from nechain.engine.jit import inline, kernel

LN2 = 0.6931471805599453


@kernel
def exp2(exponent: float) -> float:
    """Two to a power, which is clipped to [-1000, 1000]."""
    clipped = min(max(exponent, -1000.0), 1000.0)
    whole = math.floor(clipped + 0.5)
    rest = (clipped - whole) * LN2
    series = 1.0
    for term in range(13, 0, -1):
        series = 1.0 + series * rest * (1.0 / term)
    return math.ldexp(series, whole)


@kernel
def log2(value: float) -> float:
    """The binary logarithm of a positive number."""
    mantissa, exponent = math.frexp(value)
    if mantissa < 0.7071067811865476:
        mantissa *= 2.0
        exponent -= 1
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for term in range(21, 0, -2):
        series = series * ratio * ratio + 1.0 / term
    return exponent + series * ratio * (2.0 / LN2)


@inline
def whole_power(base: float, exponent: int) -> float:
    """A power by repeated squaring. It never falls as a positive base rises."""
    result = 1.0
    while exponent > 0:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result
