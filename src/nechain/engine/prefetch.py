"""A hint that an array's entry will soon be needed, so that waits for memory overlap."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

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
