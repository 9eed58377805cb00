"""Sixteen float32 numbers as one value, for kernels that must be both fast and portable.

Compiled, a `Lanes` is a vector register (or several, on a narrower processor). With the compiler
off, it is a NumPy array. Each function has both meanings side by side, and they agree to the bit:
all are IEEE or integer operations, lane by lane, and `total` adds in a fixed order.

`+ - * /` work between two Lanes; `spread` makes Lanes of a number.

A hint that an array's entry will soon be needed, so that waits for memory overlap.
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
type Lanes = NDArray[np.floating[Any]]
type Cells = NDArray[np.float32]

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def aligned_cells(length: int) -> Cells:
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


def _lanewise[Function: Callable[..., Any]](
    arity: int, build: Callable[..., Any]
) -> Callable[[Function], Function]:
    return _compiled_as(
        _LANES, (_LANES,) * arity, lambda context, builder, _, values: build(builder, *values)
    )


for _operator, _instruction in [
    (operator.add, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
]:
    _lanewise(2, _instruction)(cast("Any", _operator))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(WIDTH - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [start]), _FLOATS.as_pointer())


def _build_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=4)


@_compiled_as(_LANES, (types.Array, types.Integer), _build_load)
def load(cells: Cells, start: int) -> Lanes:
    """The sixteen cells from `start`."""
    return cells[start : start + WIDTH].copy()


def _build_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


@_compiled_as(types.none, (types.Array, types.Integer, _LANES), _build_store)
def store(cells: Cells, start: int, lanes: Lanes) -> None:
    """Overwrite the sixteen cells from `start`."""
    cells[start : start + WIDTH] = lanes


def _shuffled(builder: Any, lanes: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(lanes, lanes, _INTEGERS(order))


def _repeated(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _build_spread(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _repeated(builder, context.cast(builder, values[0], signature.args[0], types.float32))


@_compiled_as(_LANES, (types.Number,), _build_spread)
def spread(number: float | np.float32) -> Lanes:
    """A number, rounded to float32, in every lane."""
    return np.full(WIDTH, np.float32(number))


def _build_spread_cell(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, array.nitems)
    return _repeated(builder, builder.load(builder.gep(array.data, [index])))


@_compiled_as(_LANES, (types.Array, types.Integer), _build_spread_cell)
def spread_cell(cells: Cells, index: int) -> Lanes:
    """One cell in every lane. Unlike `cells[index]`, it spends nothing on negative indices."""
    return np.full(WIDTH, cells[index])


def _build_total(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = values[0]
    for half in (8, 4, 2, 1):
        lanes = builder.fadd(lanes, _shuffled(builder, lanes, [i ^ half for i in range(WIDTH)]))
    return builder.extract_element(lanes, ir.IntType(32)(0))


@_compiled_as(types.float32, (_LANES,), _build_total)
def total(lanes: Lanes) -> np.float32:
    """The sum of the lanes, by adding the upper half to the lower four times."""
    for half in (8, 4, 2, 1):
        lanes = lanes[:half] + lanes[half:]
    return np.float32(lanes[0])


@_lanewise(1, lambda builder, lanes: _shuffled(builder, lanes, [i ^ 8 for i in range(WIDTH)]))
def swap_halves(lanes: Lanes) -> Lanes:
    """The upper eight lanes, then the lower eight."""
    return np.roll(lanes, WIDTH // 2)


@_lanewise(2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
def larger(first: Lanes, second: Lanes) -> Lanes:
    """The larger in each lane; the second if either is NaN."""
    return np.where(first > second, first, second)


@_lanewise(2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
def smaller(first: Lanes, second: Lanes) -> Lanes:
    """The smaller in each lane; the second if either is NaN."""
    return np.where(first < second, first, second)


def _build_where_positive(builder: Any, test: Any, lanes: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, _FLOATS(None)), lanes, _FLOATS(None))


@_lanewise(2, _build_where_positive)
def where_positive(test: Lanes, lanes: Lanes) -> Lanes:
    """The lanes where the test is above zero, and zero elsewhere."""
    return np.where(test > 0, lanes, np.float32(0))


@_lanewise(1, lambda builder, lanes: builder.sitofp(builder.bitcast(lanes, _INTEGERS), _FLOATS))
def bit_pattern(lanes: Lanes) -> Lanes:
    """Each lane's bits, read as an integer and rounded to float32."""
    return lanes.view(np.int32).astype(np.float32)


@_lanewise(1, lambda builder, lanes: builder.bitcast(builder.fptosi(lanes, _INTEGERS), _FLOATS))
def from_bit_pattern(lanes: Lanes) -> Lanes:
    """The numbers with these bits. Each lane is truncated, and must lie in [0, 2**31)."""
    return lanes.astype(np.int32).view(np.float32)


def _build_first(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_element(values[0], ir.IntType(32)(0))


@_compiled_as(types.float32, (_LANES,), _build_first)
def first_lane(lanes: Lanes) -> np.float32:
    """The number in the first lane."""
    return np.float32(lanes[0])


_FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA = 1, 3, 1
_LINE_BYTES = 64


def prefetch(array: NDArray[Any], index: int | np.uint64) -> None:
    """Start to fetch an entry of a flat array. It changes no result, and any index is safe."""


@type_callable(prefetch)  # type: ignore[untyped-decorator]
def _type(context: Any) -> Any:
    return lambda array, index: types.none


@lower_builtin(prefetch, types.Array, types.Integer)  # type: ignore[untyped-decorator]
def _build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    address = builder.bitcast(builder.gep(array.data, [values[1]]), cgutils.voidptr_t)
    options = [cgutils.int32_t(each) for each in (_FOR_WRITING, _INTO_EVERY_CACHE, _AS_DATA)]
    kind = ir.FunctionType(ir.VoidType(), [address.type, *(each.type for each in options)])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for offset in range(0, context.get_abi_sizeof(array.data.type.pointee), _LINE_BYTES):
        builder.call(hint, [builder.gep(address, [cgutils.int32_t(offset)]), *options])
    return context.get_dummy_value()
