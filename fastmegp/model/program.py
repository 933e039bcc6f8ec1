"""Trees compiled to one float64 register program, in which each shared subtree is computed once."""

from collections.abc import Sequence

import numpy as np

from .._runtime.jit import kernel
from .._runtime.threads import spread
from ..trees.layout import column_of, constants, joined, opcode
from ..trees.machine import apply
from ..trees.operators import ARITY, COLUMN
from ..trees.simd import DOUBLE_LANES, aligned, fill, load, maximum, minimum, padded, store
from .columns import MAX_SCALED, Column, Input, Lookup, Missing, Ranked, Scaled

_BLOCK = 256
_TERM = 255  # the opcode that clamps a register and hands it to the output
_KINDS = (Scaled, Ranked, Lookup, Missing)
_SCALED, _RANKED, _LOOKUP, _MISSING = range(4)
_NODE, _RESULT, _LEFT, _RIGHT = range(4)  # the columns of the code
_KIND, _INPUT, _START, _STOP = range(4)  # those of the recipes, whose numbers are `data[start:stop]`
_WORK_PER_THREAD = 2_000_000  # instructions times rows; less is not worth starting a thread for
_WORK_PER_CALL = 200_000_000  # Ctrl-C waits for the kernel, so each call is kept short.


class Program:
    """Evaluates `trees` on encoded tables, clamping each to its row of `bounds`; NaN becomes the lower."""

    def __init__(
        self, inputs: Sequence[Input], columns: Sequence[Column], trees: Sequence[np.ndarray], bounds: np.ndarray
    ) -> None:
        nodes = joined(trees)
        code = np.empty((len(nodes) + len(trees), 4), np.int64)
        slots = np.full(4 << len(nodes).bit_length(), -1, np.int64)
        lengths = np.array([len(tree) for tree in trees], np.int64)
        steps, self._size = _assemble(nodes, lengths, slots, np.empty((2, len(code)), np.int64), code)
        self._code = code[:steps].copy()
        self._bounds = np.array(bounds, np.float64, order="C").reshape(-1, 2)

        recipes, data = [], list[float]()
        for column in columns:
            start = len(data)
            data.append(inputs[column.input].fill)
            match column:
                case Scaled(_, shift, scale):
                    data += shift, 1 / scale
                case Ranked(_, knots, values):
                    data.append(values[0])
                    for i in range(len(knots) - 1):
                        data += knots[i], 1 / (knots[i + 1] - knots[i]), values[i + 1] - values[i]
                case Lookup(_, values):
                    data += values
            recipes.append((_KINDS.index(type(column)), column.input, start, len(data)))
        self._recipes, self._data = np.array(recipes, np.int64).reshape(-1, 4), np.array(data, np.float64)

    def terms(self, table: np.ndarray, threads: int = 1) -> np.ndarray:
        """Return each clamped tree's values: (trees, rows)."""
        return self._run(table, np.empty((0, 0)), len(self._bounds), threads)

    def weighted(self, table: np.ndarray, weights: np.ndarray, threads: int = 1) -> np.ndarray:
        """Return the sums of the clamped trees under `weights` (trees, outputs): (outputs, rows)."""
        return self._run(table, np.array(weights, np.float64, order="C"), weights.shape[1], threads)

    def _run(self, table: np.ndarray, weights: np.ndarray, outputs: int, threads: int) -> np.ndarray:
        rows, width = table.shape
        # A flat read-only view gives one signature to tables of either order, with no copy.
        by_column = table.flags.f_contiguous
        flat = np.asarray(table, np.float64).ravel("F" if by_column else "C")
        flat.flags.writeable = False
        out, work = np.zeros((outputs, padded(rows))), rows * len(self._code)
        threads = max(1, min(threads, work // _WORK_PER_THREAD))
        calls = threads * (1 + work // (threads * _WORK_PER_CALL))
        length = padded(max(1, -(-rows // calls)), _BLOCK)
        steps = (1, rows) if by_column else (width, 1)
        program = self._code, self._recipes, self._data, self._bounds

        def run(first: int) -> None:
            arena = aligned((self._size,), np.float64)
            _execute(flat, first, min(first + length, rows), *steps, *program, weights, arena, out)

        spread(run, range(0, rows, length), threads)
        return out[:, :rows]


@kernel
def _assemble(
    nodes: np.ndarray, lengths: np.ndarray, slots: np.ndarray, scratch: np.ndarray, code: np.ndarray
) -> tuple[int, int]:
    """Fill `code` with rows of (node, result, left, right) arena offsets; return their count and the arena's size.

    `slots` is an empty hash table, by which a step that is already in the program is found.
    """
    stack, last_use = scratch[0], scratch[1]
    steps = start = 0
    for term in range(len(lengths)):
        top = 0
        for i in range(start, start + lengths[term] + 1):
            node = nodes[i] if i < start + lengths[term] else _TERM | term << 8
            arity = 1 if opcode(node) == _TERM else ARITY[opcode(node)]
            top -= arity
            left, right = (stack[top], stack[top + arity - 1]) if arity else (-1, -1)
            slot = (node ^ node >> 29) * 0x9E3779B1 + left * 0x85EBCA77 + right * 0xC2B2AE3D
            slot = (slot ^ slot >> 23) % len(slots)
            step = slots[slot]
            while step >= 0 and not (
                code[step, _NODE] == node and code[step, _LEFT] == left and code[step, _RIGHT] == right
            ):
                slot = (slot + 1) % len(slots)
                step = slots[slot]
            if step < 0:
                step = slots[slot] = steps
                code[step, _NODE], code[step, _LEFT], code[step, _RIGHT] = node, left, right
                if arity:
                    last_use[left] = last_use[right] = step
                steps += 1
            stack[top] = step
            top += 1
        start += lengths[term]

    # Operands so far name steps. Give each value a block of the arena, free again after its last use.
    size, free = _BLOCK, 0
    for step in range(steps):
        left, right = code[step, _LEFT], code[step, _RIGHT]
        for side in range(2):
            operand = right if side else left
            code[step, _LEFT + side] = code[operand, _RESULT] if operand >= 0 else 0
            if operand >= 0 and last_use[operand] == step and not (side and left == right):
                stack[free] = code[operand, _RESULT]
                free += 1
        if opcode(code[step, _NODE]) == _TERM:
            code[step, _RESULT] = 0
        elif free:
            free -= 1
            code[step, _RESULT] = stack[free]
        else:
            code[step, _RESULT] = size
            size += _BLOCK
    return steps, size


@kernel(inner=True, strict=True)
def _derive(table: np.ndarray, at: int, step: int, rows: int, kind: int, data: np.ndarray, out: np.ndarray) -> None:
    """Write `rows` values of a derived column. `data` holds the fill value and then the recipe's numbers."""
    for i in range(rows):
        x = table[at + i * step]
        if kind == _LOOKUP:
            out[i] = data[1 + int(x) if 0 <= x < len(data) - 1 else len(data) - 1 - (x != x)]
        elif kind == _MISSING:
            out[i] = x != x
        else:
            out[i] = x if x == x else data[0]
    for i in range(0, rows if kind <= _RANKED else 0, DOUBLE_LANES):
        raw = load(out, i)
        if kind == _SCALED:
            value = minimum(maximum((raw - data[1]) * data[2], -MAX_SCALED), MAX_SCALED)
        else:
            value = fill(raw, data[1])
            for j in range(2, len(data), 3):
                value += minimum(maximum((raw - data[j]) * data[j + 1], 0.0), 1.0) * data[j + 2]
        store(out, i, value)


@kernel(strict=True)
def _execute(
    table: np.ndarray,
    first: int,
    stop: int,
    row_step: int,
    column_step: int,
    code: np.ndarray,
    recipes: np.ndarray,
    data: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    arena: np.ndarray,
    out: np.ndarray,
) -> None:
    for start in range(first, stop, _BLOCK):
        count = min(_BLOCK, stop - start)
        for step in range(len(code)):
            node, place, a, b = code[step, _NODE], code[step, _RESULT], code[step, _LEFT], code[step, _RIGHT]
            index = column_of(node)
            if opcode(node) == COLUMN:
                at = start * row_step + recipes[index, _INPUT] * column_step
                numbers = data[recipes[index, _START] : recipes[index, _STOP]]
                _derive(table, at, row_step, count, recipes[index, _KIND], numbers, arena[place:])
            elif opcode(node) != _TERM:
                p, q = constants(node)
                apply(opcode(node), arena, place, a, b, count, p, q)
            else:
                low, high = bounds[index, 0], bounds[index, 1]
                summed = weights.shape[1]
                for output in range(max(summed, 1)):
                    row, weight = (output, weights[index, output]) if summed else (index, 1.0)
                    for i in range(0, count, DOUBLE_LANES):
                        value = minimum(maximum(load(arena, a + i), low), high)
                        store(out, (row, start + i), load(out, (row, start + i)) + value * weight)
