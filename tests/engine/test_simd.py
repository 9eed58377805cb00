import numpy as np
import pytest

from nechain.engine import fast_math, simd
from nechain.engine.jit import kernel


def every_operation(buffer):
    first, second = simd.load(buffer, 0), simd.load(buffer, 16)
    mixed = simd.maximum(first * second, first / second) - simd.minimum(first, second)
    mixed = simd.swap_halves(mixed) + simd.where_positive(first, simd.load_broadcast(buffer, 3))
    simd.store(buffer, 0, simd.from_bit_pattern(simd.bit_pattern(mixed * mixed)))
    buffer[16] = simd.horizontal_sum(mixed * simd.broadcast(0.1)) + simd.first_lane(mixed)


def test_vectors_mean_the_same_compiled_or_not():
    compiled = kernel(every_operation)
    for buffer in np.random.default_rng(1).normal(size=(50, 32)).astype(np.float32):
        twin = buffer.copy()
        every_operation(buffer)
        compiled(twin)
        assert buffer.tobytes() == twin.tobytes()


@kernel
def approximations(value):
    root = simd.first_lane(fast_math.rsqrt(simd.broadcast(value)))
    return fast_math.log2(value), fast_math.exp2(fast_math.log2(value)), root


@pytest.mark.parametrize("value", [1e-9, 0.3, 1.0, 1.44, 77.0, 3e11])
def test_fast_math_functions_are_near_the_true_ones(value):
    logarithm, again, root = approximations(value)
    assert logarithm == pytest.approx(np.log2(value), abs=0.09)
    assert again == pytest.approx(value, rel=1e-4)
    assert root == pytest.approx(value**-0.5, rel=0.1)
