"""Counters that kernels on several threads share. Each is a one-element int64 array.

Whatever a thread wrote before it changed a counter is visible to one that then sees the change.
"""

from typing import Any

from numba import types

from .jit import intrinsic


def _update(operation: str) -> Any:
    @intrinsic
    def update(_: Any, counter: Any, value: Any) -> Any:
        """Change the counter, and return what it held."""

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            address = context.make_array(counter)(context, builder, args[0]).data
            return builder.atomic_rmw(operation, address, args[1], "acq_rel")

        return types.int64(counter, types.int64), emit

    return update


subtract = _update("sub")
exchange = _update("xchg")


@intrinsic
def read(_: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load_atomic(context.make_array(counter)(context, builder, args[0]).data, "acquire", 8)

    return types.int64(counter), emit
