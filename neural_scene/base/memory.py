"""Working with the processor's caches."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function

_intrinsic: Any = extending.intrinsic  # Its stubs do not know that callers leave out the first argument.
_CACHE_LINE = 64


def aligned_empty(size: int, dtype: Any) -> np.ndarray:
    """A flat array that starts on a cache line."""
    length = size * np.dtype(dtype).itemsize
    spare = np.empty(length + _CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE
    return spare[start : start + length].view(dtype)


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to load an element of a contiguous array. An index out of range does no harm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start, number = context.make_array(array)(context, builder, arguments[0]).data, ir.IntType(32)
        element = builder.gep(start, [context.cast(builder, arguments[1], index, types.intp)])
        address = builder.bitcast(element, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        call = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, number(0), number(3), number(1)])  # to read, into every level, data

    return types.void(array, index), emit
