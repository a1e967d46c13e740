"""LLVM's portable vector type for Numba, whose vectoriser does not keep a tile of sums in registers.

Arrays are flat, and nothing checks an index's range.
"""

import contextlib
import math
from collections.abc import Iterable, Iterator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, register_model

intrinsic: Any = extending.intrinsic  # Its stubs do not know that callers leave out the first argument.

LANES = 16
INT32 = ir.IntType(32)
FLOATS, INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(INT32, LANES)
ROUNDER = 1.5 * 2**23  # Added to a float32, it leaves the nearest integer in the lowest bits.


class Lanes(types.Type):
    """16 float32 values in vector registers."""


VECTOR = Lanes("Lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def address(context: Any, builder: Any, signature: Any, arguments: Any, at: int = 0) -> Any:
    """Of the element `arguments[at + 1]` in `arguments[at]`, a contiguous array or a pointer."""
    kind, start = signature.args[at], arguments[at]
    if isinstance(kind, types.Array):
        start = context.make_array(kind)(context, builder, start).data
    return builder.gep(start, [context.cast(builder, arguments[at + 1], signature.args[at + 1], types.intp)])


@contextlib.contextmanager
def loop(builder: Any, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """Runs at least once, and is not unrolled: that would cost a short loop more than it saves."""
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(stop.type)
    index.add_incoming(start, before)
    yield index
    following = builder.add(index, stop.type(step), flags=["nsw"])
    index.add_incoming(following, builder.block)
    branch = builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
    module = builder.module
    hints = ir.values.MDValue(module, [], name=str(len(module.metadata)))
    hints.operands = (hints, module.add_metadata(["llvm.loop.unroll.disable"]))
    branch.set_metadata("llvm.loop", hints)
    builder.position_at_end(after)


def read(builder: Any, pointer: Any, kind: Any = FLOATS) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=4)


def write(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=4)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(get_or_insert_function(builder.module, kind, name), arguments)


def pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """A vector of these `lanes` of two others, which are numbered through."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(lanes))


def repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, INT32(0))
    return pick(builder, first, first, [0] * LANES)


def fused(builder: Any, first: Any, second: Any, total: Any) -> Any:
    """first * second + total."""
    return call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, first, second, total)


def larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@intrinsic
def pointer(_: Any, number: Any, element: Any) -> Any:
    """To the address `number`, where values of the NumPy type `element` lie."""
    kind = types.CPointer(element.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(types.int64, element), emit


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return read(builder, address(context, builder, signature, arguments))

    return VECTOR(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any, relu: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        least = builder.select(arguments[3], FLOATS(0.0), FLOATS(-math.inf))
        write(builder, address(context, builder, signature, arguments), larger(builder, least, arguments[2]))

    return types.void(array, index, lanes, relu), emit


def copier(size: int) -> Any:
    """An intrinsic that copies `size` bytes from `source[source_index]` on, in one piece."""

    def copy(_: Any, target: Any, target_index: Any, source: Any, source_index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            to, origin = (address(context, builder, signature, arguments, at) for at in (0, 2))
            write(builder, to, read(builder, origin, ir.VectorType(INT32, size // 4)))

        return types.void(target, target_index, source, source_index), emit

    return intrinsic(copy)


copy_four = copier(16)  # float32 values


@intrinsic
def add(_: Any, first: Any, second: Any) -> Any:
    return VECTOR(first, second), lambda context, builder, signature, arguments: builder.fadd(*arguments)


@intrinsic
def multiply_add(_: Any, array: Any, index: Any, factors: Any, total: Any) -> Any:
    """array[index] * factors + total."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(address(context, builder, signature, arguments))
        return fused(builder, repeated(builder, value), *arguments[2:])

    return VECTOR(array, index, factors, total), emit
