"""Explicit SIMD vectors for kernels.

Left to vectorise short loops itself, LLVM spends as long on overlap checks and leftover rows as on
the work. Kernels instead pad their rows to a multiple of `LANES` and step through whole vectors,
which support `+ - * /` with each other and with a scalar on the right.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from .._runtime.jit import CHECKING_BOUNDS, HAS_AVX512, intrinsic
from . import lanes
from .lanes import Lanes

# A vector is several registers wide, which hides the latency of a multiply-add.
LANES = 64 if HAS_AVX512 else 32  # float32 values in a vector
DOUBLE_LANES = LANES // 2
SHORT_LANES = 8  # for the short float64 rows of small matrices


def padded(count: int, multiple: int = LANES) -> int:
    """Round `count` up to whole vectors."""
    return -(-count // multiple) * multiple


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Return zeros that start on a cache line. Pages that are never touched cost no memory."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or (LANES if dtype == types.float32 else DOUBLE_LANES)
        super().__init__(f"Vector({dtype}, {self.count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def as_lanes(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Lanes:
    """Wrap a vector, or spread a scalar over one."""
    if isinstance(kind, Vector):
        return Lanes(builder, value)
    return Lanes.splat(builder, context.cast(builder, value, kind, vector.dtype), context.get_value_type(vector))


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any, vector: Vector) -> Any:
    """Point at the vector that starts at `index`, checking both its ends when Numba checks bounds."""
    view = context.make_array(kind)(context, builder, array)
    indices = cgutils.unpack_tuple(builder, index) if kind.ndim > 1 else [index]
    indices = [builder.sext(i, cgutils.intp_t) if i.type.width < 64 else i for i in indices]
    if CHECKING_BOUNDS:
        last = builder.add(indices[-1], cgutils.intp_t(vector.count - 1))
        shape = cgutils.unpack_tuple(builder, view.shape)
        for i, size in zip([*indices, last], [*shape, shape[-1]], strict=True):
            with builder.if_then(builder.icmp_unsigned(">=", i, size), likely=False):
                context.call_conv.return_user_exc(builder, IndexError, ("vector is out of bounds",))
    pointer = cgutils.get_item_pointer(context, builder, kind, view, indices)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


def _loader(count: int | None) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        vector = Vector(array.dtype, count)

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            return builder.load(address(context, builder, array, args[0], args[1], vector), align=4)

        return vector(array, index), emit

    return load


load = _loader(None)
load_short = _loader(SHORT_LANES)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, array, args[0], args[1], vector), align=4)

    return types.void(array, index, vector), emit


@intrinsic
def fill(_: Any, like: Any, scalar: Any) -> Any:
    """Return `scalar` in every lane of a vector that suits `like`, an array or another vector."""
    vector = like if isinstance(like, Vector) else Vector(like.dtype)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return as_lanes(context, builder, args[1], scalar, vector).value

    return vector(like, scalar), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes as a float64."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return context.cast(builder, Lanes(builder, args[0]).total(), vector.dtype, types.float64)

    return types.float64(vector), emit


def _binary(function: Callable[[Lanes, Lanes], Lanes], *names: Any) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, other = signature.args
        return function(Lanes(builder, args[0]), as_lanes(context, builder, args[1], other, vector)).value

    for name in names:
        type_callable(name)(lambda _: lambda a, b: a if isinstance(a, Vector) else None)
        lower_builtin(name, Vector, Vector)(emit)
        lower_builtin(name, Vector, types.Number)(emit)


def _unary(function: Callable[[Lanes], Lanes]) -> Any:
    @intrinsic
    def apply(_: Any, vector: Any) -> Any:
        return vector(vector), lambda context, builder, signature, args: function(Lanes(builder, args[0])).value

    return apply


exp, sqrt = _unary(lanes.exp), _unary(lanes.sqrt)
maximum: Any = lanes.maximum
minimum: Any = lanes.minimum
_binary(maximum, maximum)
_binary(minimum, minimum)
_binary(operator.add, operator.add, operator.iadd)
_binary(operator.sub, operator.sub, operator.isub)
_binary(operator.mul, operator.mul)
_binary(operator.truediv, operator.truediv)
