"""Portable SIMD: sixteen float32 numbers as one value, and a prefetch hint.

Compiled, a `Vector` is a vector register (or several, on a narrower processor). With the compiler
off, it is a NumPy array. Each function has both meanings side by side, and they agree to the bit:
all are IEEE or integer operations, lane by lane, and `horizontal_sum` adds in a fixed order.

`+ - * /` work between two vectors, and `broadcast` makes a vector of a number.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

WIDTH = 16
CACHE_LINE_BYTES = 64
type Vector = NDArray[np.floating[Any]]
type Buffer = NDArray[np.float32]

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
# The arguments of llvm.prefetch.
_FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA = 1, 3, 1


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("Float32x16")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def aligned_zeros(length: int) -> Buffer:
    """Zeros that start on a cache line, so that no load straddles two."""
    padded = np.zeros(length + WIDTH, np.float32)
    start = -padded.ctypes.data // padded.itemsize % WIDTH
    return padded[start : start + length]


def _compiled_as[Function: Callable[..., Any]](
    result: Any, parameters: tuple[Any, ...], build: Callable[..., Any]
) -> Callable[[Function], Function]:
    """Give a function its compiled meaning: `build` emits the instructions in place of a call."""

    def register(function: Function) -> Function:
        def accepts(*given: Any) -> bool:
            return len(given) == len(parameters) and all(
                kind == wanted or (isinstance(wanted, type) and isinstance(kind, wanted))
                for kind, wanted in zip(given, parameters, strict=True)
            )

        def typer(first: Any, second: Any = None, third: Any = None) -> Any:
            given = [kind for kind in (first, second, third) if kind is not None]
            return result(*given) if accepts(*given) else None

        type_callable(function)(lambda context: typer)
        lower_builtin(function, *parameters)(build)
        return function

    return register


def _elementwise[Function: Callable[..., Any]](
    arity: int, build: Callable[..., Any]
) -> Callable[[Function], Function]:
    return _compiled_as(
        _VECTOR, (_VECTOR,) * arity, lambda context, builder, _, values: build(builder, *values)
    )


for _operator, _instruction in [
    (operator.add, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
]:
    _elementwise(2, _instruction)(cast("Any", _operator))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(WIDTH - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [start]), _FLOATS.as_pointer())


def _build_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=4)


@_compiled_as(_VECTOR, (types.Array, types.Integer), _build_load)
def load(buffer: Buffer, start: int) -> Vector:
    """The sixteen numbers from `start`."""
    return buffer[start : start + WIDTH].copy()


def _build_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


@_compiled_as(types.none, (types.Array, types.Integer, _VECTOR), _build_store)
def store(buffer: Buffer, start: int, vector: Vector) -> None:
    """Overwrite the sixteen numbers from `start`."""
    buffer[start : start + WIDTH] = vector


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _INTEGERS(order))


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _build_broadcast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _repeated(builder, context.cast(builder, values[0], signature.args[0], types.float32))


@_compiled_as(_VECTOR, (types.Number,), _build_broadcast)
def broadcast(number: float | np.float32) -> Vector:
    """A number, rounded to float32, in every lane."""
    return np.full(WIDTH, np.float32(number))


def _build_load_broadcast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, array.nitems)
    return _repeated(builder, builder.load(builder.gep(array.data, [index])))


@_compiled_as(_VECTOR, (types.Array, types.Integer), _build_load_broadcast)
def load_broadcast(buffer: Buffer, index: int) -> Vector:
    """`buffer[index]` in every lane. The index must not be negative, which saves a check."""
    return np.full(WIDTH, buffer[index])


def _build_horizontal_sum(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = values[0]
    for half in (8, 4, 2, 1):
        vector = builder.fadd(vector, _shuffled(builder, vector, [i ^ half for i in range(WIDTH)]))
    return builder.extract_element(vector, ir.IntType(32)(0))


@_compiled_as(types.float32, (_VECTOR,), _build_horizontal_sum)
def horizontal_sum(vector: Vector) -> np.float32:
    """The sum of the lanes, by adding the upper half to the lower four times."""
    for half in (8, 4, 2, 1):
        vector = vector[:half] + vector[half:]
    return np.float32(vector[0])


@_elementwise(1, lambda builder, vector: _shuffled(builder, vector, [i ^ 8 for i in range(WIDTH)]))
def swap_halves(vector: Vector) -> Vector:
    """The upper eight lanes, then the lower eight."""
    return np.roll(vector, WIDTH // 2)


@_elementwise(2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
def maximum(first: Vector, second: Vector) -> Vector:
    """The larger in each lane; the second if either is NaN."""
    return np.where(first > second, first, second)


@_elementwise(2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
def minimum(first: Vector, second: Vector) -> Vector:
    """The smaller in each lane; the second if either is NaN."""
    return np.where(first < second, first, second)


def _build_where_positive(builder: Any, test: Any, vector: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, _FLOATS(None)), vector, _FLOATS(None))


@_elementwise(2, _build_where_positive)
def where_positive(test: Vector, vector: Vector) -> Vector:
    """The lanes where the test is above zero, and zero elsewhere."""
    return np.where(test > 0, vector, np.float32(0))


@_elementwise(
    1, lambda builder, vector: builder.sitofp(builder.bitcast(vector, _INTEGERS), _FLOATS)
)
def bit_pattern(vector: Vector) -> Vector:
    """Each lane's bits, read as an integer and rounded to float32."""
    return vector.view(np.int32).astype(np.float32)


@_elementwise(
    1, lambda builder, vector: builder.bitcast(builder.fptosi(vector, _INTEGERS), _FLOATS)
)
def from_bit_pattern(vector: Vector) -> Vector:
    """The numbers with these bits. Each lane is truncated, and must lie in [0, 2**31)."""
    return vector.astype(np.int32).view(np.float32)


def _build_first(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_element(values[0], ir.IntType(32)(0))


@_compiled_as(types.float32, (_VECTOR,), _build_first)
def first_lane(vector: Vector) -> np.float32:
    """The number in the first lane."""
    return np.float32(vector[0])


def prefetch(array: NDArray[Any], index: int | np.uint64) -> None:
    """Start to fetch an entry of a flat array, so that waits for memory overlap.

    It changes no result, and any index is safe.
    """


@type_callable(prefetch)  # type: ignore[untyped-decorator]
def _type_prefetch(context: Any) -> Any:
    return lambda array, index: types.none


@lower_builtin(prefetch, types.Array, types.Integer)  # type: ignore[untyped-decorator]
def _build_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    address = builder.bitcast(builder.gep(array.data, [values[1]]), cgutils.voidptr_t)
    options = [cgutils.int32_t(each) for each in (_FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA)]
    kind = ir.FunctionType(ir.VoidType(), [address.type, *(each.type for each in options)])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for offset in range(0, context.get_abi_sizeof(array.data.type.pointee), CACHE_LINE_BYTES):
        builder.call(hint, [builder.gep(address, [cgutils.int32_t(offset)]), *options])
    return context.get_dummy_value()
