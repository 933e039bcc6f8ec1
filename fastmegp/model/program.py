"""Trees compiled to one float64 register program, in which each shared subtree is computed once."""

from collections.abc import Sequence

import numpy as np

from .._runtime.jit import kernel
from .._runtime.threads import spread
from ..trees.layout import column_of, compacted, constants, joined, opcode
from ..trees.machine import apply
from ..trees.operators import ARITY, COLUMN
from ..trees.simd import DOUBLE_LANES, aligned, fill, load, maximum, minimum, padded, store
from .columns import MAX_SCALED, Column, Input, Lookup, Missing, Ranked, Scaled

_BLOCK = 512
_READ = 254  # the opcode that copies an input from the table and fills its gaps
_TERM = 255  # the opcode that clamps a register and hands it to the output
_KINDS = (Scaled, Ranked, Lookup, Missing)
_SCALED, _RANKED, _LOOKUP, _MISSING = range(4)
_NODE, _RESULT, _LEFT, _RIGHT = range(4)  # the columns of the code
_KIND, _INPUT, _SOURCE, _START, _STOP = range(5)  # those of the recipes, whose numbers are `data[start:stop]`
_WORK_PER_THREAD = 2_000_000  # instructions times rows; less is not worth starting a thread for
_WORK_PER_CALL = 200_000_000  # Ctrl-C waits for the kernel, so each call is kept short.


class Program:
    """Evaluates `trees` on encoded tables, clamping each to its row of `bounds`; NaN becomes the lower."""

    def __init__(
        self, inputs: Sequence[Input], columns: Sequence[Column], trees: Sequence[np.ndarray], bounds: np.ndarray
    ) -> None:
        (nodes, used), starts = compacted(joined(trees)), np.cumsum([0, *map(len, trees)], dtype=np.int64)
        self._recipes, self._data = _recipes(inputs, [columns[i] for i in used])
        self._bounds = np.array(bounds, np.float64, order="C").reshape(-1, 2)
        is_column = opcode(nodes) == COLUMN
        # Each fold's trees read columns of their own. Taken together, they find those still in the fastest cache.
        first_columns = np.minimum.reduceat(np.where(is_column, column_of(nodes), len(columns)), starts[:-1])
        order = np.argsort(first_columns, kind="stable").astype(np.int64)
        # A column becomes a step on its input, which is then read from the table once for all the folds.
        leaves = np.flatnonzero(is_column)
        nodes = np.insert(nodes, leaves, _READ | self._recipes[column_of(nodes[leaves]), _SOURCE] << 8)
        starts += leaves.searchsorted(starts)
        code = np.empty((len(nodes) + len(trees), 4), np.int64)
        slots = np.full(2 << len(code).bit_length(), -1, np.int64)
        steps, self._size = _assemble(nodes, starts, order, slots, np.empty((2, len(code)), np.int64), code)
        self._code = code[:steps].copy()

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
        out, work = aligned((outputs, padded(rows)), np.float64), rows * len(self._code)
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


def _recipes(inputs: Sequence[Input], columns: Sequence[Column]) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns' recipes and their numbers. A source is the first column that reads an input the same way."""
    recipes, data, sources = [], list[float](), dict[tuple[int, float], int]()
    for number, column in enumerate(columns):
        start, stand_in = len(data), inputs[column.input].fill
        match column:
            case Scaled(_, shift, scale):
                data += stand_in, shift, 1 / scale
            case Ranked(_, knots, values):
                data += stand_in, knots[0], values[0]
                for i in range(len(knots) - 1):
                    data += knots[i + 1], (values[i + 1] - values[i]) / (knots[i + 1] - knots[i])
            case Lookup(_, values):
                data += len(values) - 2, *values
            case Missing():
                data.append(np.nan)
        source = sources.setdefault((column.input, data[start]), number)
        recipes.append((_KINDS.index(type(column)), column.input, source, start, len(data)))
    return np.array(recipes, np.int64).reshape(-1, 5), np.array(data, np.float64)


@kernel
def _assemble(
    nodes: np.ndarray, starts: np.ndarray, order: np.ndarray, slots: np.ndarray, scratch: np.ndarray, code: np.ndarray
) -> tuple[int, int]:
    """Fill `code` with rows of (node, result, left, right) arena offsets; return their count and the arena's size.

    Tree i is `nodes[starts[i]:starts[i + 1]]`, and the trees are taken in the given `order`.
    `slots` is an empty hash table, by which a step that is already in the program is found.
    """
    stack, last_use = scratch[0], scratch[1]
    steps = 0
    for term in order:
        top = 0
        for i in range(starts[term], starts[term + 1] + 1):
            node = nodes[i] if i < starts[term + 1] else _TERM | term << 8
            arity = 0 if opcode(node) == _READ else 1 if opcode(node) in (_TERM, COLUMN) else ARITY[opcode(node)]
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
def _derive(values: np.ndarray, rows: int, kind: int, data: np.ndarray, out: np.ndarray) -> None:
    """Write a derived column from its input's `values`. `data` holds the fill value and then the recipe's numbers."""
    if kind == _LOOKUP:
        for i in range(rows):
            out[i] = data[1 + int(values[i]) if 0 <= values[i] < len(data) - 1 else len(data) - 1]
    elif kind == _MISSING:
        for i in range(rows):
            out[i] = values[i] != values[i]
    for i in range(0, rows if kind <= _RANKED else 0, DOUBLE_LANES):
        raw = load(values, i)
        if kind == _SCALED:
            value = minimum(maximum((raw - data[1]) * data[2], -MAX_SCALED), MAX_SCALED)
        else:
            raw, before, value = maximum(raw, data[1]), fill(raw, data[1]), fill(raw, data[2])
            for j in range(3, len(data), 2):  # Walk from knot to knot, as far as the input goes.
                after = minimum(raw, data[j])
                value += (after - before) * data[j + 1]
                before = after
        store(out, i, value)


@kernel(strict=True, allocates=False)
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
            if opcode(node) == _READ:
                at, stand_in = start * row_step + recipes[index, _INPUT] * column_step, data[recipes[index, _START]]
                for i in range(count):
                    x = table[at + i * row_step]
                    arena[place + i] = x if x == x else stand_in
            elif opcode(node) == COLUMN:
                numbers = data[recipes[index, _START] : recipes[index, _STOP]]
                _derive(arena[a:], count, recipes[index, _KIND], numbers, arena[place:])
            elif opcode(node) != _TERM:
                p, q = constants(node)
                apply(opcode(node), arena, place, a, b, count, p, q)
            else:
                low, high = bounds[index, 0], bounds[index, 1]
                summed = weights.shape[1]
                for output in range(max(summed, 1)):
                    row, weight = (output, weights[index, output]) if summed else (index, 1.0)
                    sums = out[row, start:]
                    for i in range(0, count, DOUBLE_LANES):
                        value = minimum(maximum(load(arena, a + i), low), high)
                        store(sums, i, load(sums, i) + value * weight)
