"""The stack machine: one opcode at a time over a block of rows that stays in cache.

Columns, stack and result all live in one flat `arena` and are named by their offsets, so a column
leaf is never copied.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from .._runtime.jit import intrinsic, kernel
from .lanes import Lanes
from .layout import MAX_DEPTH, column_of, constants, opcode
from .operators import ARITY, COLUMN, INSTRUCTIONS
from .simd import Vector, address, as_lanes

BLOCK = 1024
STACK_SLOTS = MAX_DEPTH + 1
STACK_SIZE = STACK_SLOTS * BLOCK


@intrinsic
def apply(_: Any, code: Any, arena: Any, out: Any, a: Any, b: Any, count: Any, p: Any, q: Any) -> Any:
    """Set `arena[out:][:count]` to operator `code` of the operands at offsets `a` and `b`."""
    vector = Vector(arena.dtype)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        chosen, array, *offsets, rows, first, second = args
        fixed = [as_lanes(context, builder, value, types.float64, vector) for value in (first, second)]
        done = builder.append_basic_block("done")
        switch = builder.switch(chosen, done)
        for case, entry in enumerate(INSTRUCTIONS):
            block = builder.append_basic_block(entry.name)
            switch.add_case(chosen.type(case), block)
            builder.position_at_end(block)
            with cgutils.for_range_slice(builder, rows.type(0), rows, rows.type(vector.count)) as (i, _):
                target, *sources = (address(context, builder, arena, array, builder.add(o, i), vector) for o in offsets)
                left, right = (Lanes(builder, builder.load(source, align=4)) for source in sources)
                builder.store(entry.compute(left, right, *fixed).value, target, align=4)
            builder.branch(done)
        builder.position_at_end(done)

    whole = types.int64
    return types.void(whole, arena, whole, whole, whole, whole, types.float64, types.float64), emit


@kernel(inner=True, strict=True)
def evaluate(
    nodes: np.ndarray, length: int, arena: np.ndarray, stride: int, rows: int, stack: int, operands: np.ndarray
) -> int:
    """Run a tree over `rows` rows, a multiple of the vector width, and return the offset of its values.

    Column c starts at `c * stride`. From `stack` on, `STACK_SIZE + rows` values are overwritten.
    `operands` is scratch space for `STACK_SLOTS` offsets.
    """
    if length == 1 and opcode(nodes[0]) == COLUMN:
        return column_of(nodes[0]) * stride
    result = stack + STACK_SIZE
    for start in range(0, rows, BLOCK):
        count = min(BLOCK, rows - start)
        top = 0
        for i in range(length):
            node = nodes[i]
            code = opcode(node)
            if code == COLUMN:
                operands[top] = column_of(node) * stride + start
            else:
                arity = ARITY[code]
                top -= arity
                out = result + start if i == length - 1 else stack + top * BLOCK
                a = operands[top] if arity else out
                b = operands[top + 1] if arity == 2 else a
                p, q = constants(node)
                apply(code, arena, out, a, b, count, p, q)
                operands[top] = out
            top += 1
    return result
