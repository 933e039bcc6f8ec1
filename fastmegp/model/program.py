"""Trees compiled to one float64 register program, in which each shared subtree is computed once."""

from collections.abc import Sequence

import numpy as np
from numba import prange

from .._jit import kernel
from ..trees.layout import column_of, constants, opcode
from ..trees.machine import apply
from ..trees.operators import ARITY, COLUMN
from ..trees.simd import DOUBLE_LANES, aligned, fill, load, maximum, minimum, padded, store
from .columns import MAX_SCALED, Column, Input, Lookup, Missing, Ranked, Scaled

_BLOCK = 256
_TERM = 255  # the opcode that clamps a register and hands it to the output
_KINDS = (Scaled, Ranked, Lookup, Missing)
_SCALED, _RANKED, _LOOKUP, _MISSING = range(4)
_WORK_PER_THREAD = 500_000  # instructions times rows; less is not worth waking a thread for
_ARITY = ARITY.tolist()


class Program:
    """Evaluates `trees` on encoded tables, clamping each to its row of `bounds`; NaN becomes the lower."""

    def __init__(
        self, inputs: Sequence[Input], columns: Sequence[Column], trees: Sequence[np.ndarray], bounds: np.ndarray
    ) -> None:
        # Number each distinct (node, left value, right value); a term is (_TERM, its value, its value).
        steps: list[tuple[int, int, int]] = []
        numbers: dict[tuple[int, int, int], int] = {}
        for term, tree in enumerate(trees):
            stack: list[int] = []
            for node in tree.tolist():
                arity = _ARITY[node & 0xFF]
                right = stack.pop() if arity else -1
                step = (node, stack.pop() if arity == 2 else right, right)
                stack.append(numbers.setdefault(step, len(steps)))
                if stack[-1] == len(steps):
                    steps.append(step)
            steps.append((_TERM | term << 8, stack[0], stack[0]))

        last_use = {value: i for i, (_, left, right) in enumerate(steps) for value in (left, right)}
        places = [0] * (len(steps) + 1)  # The last entry serves the operand -1.
        free: list[int] = []
        code, self._size = [], _BLOCK
        for i, (node, left, right) in enumerate(steps):
            if left >= 0 and last_use[left] == i:
                free.append(places[left])
            if right != left and last_use[right] == i:
                free.append(places[right])
            if node & 0xFF != _TERM:
                if not free:
                    free.append(self._size)
                    self._size += _BLOCK
                places[i] = free.pop()
            code.append((node, places[i], places[left], places[right]))
        self._code = np.array(code, np.int64).reshape(-1, 4)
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
        workers = max(1, min(threads, rows // _BLOCK, rows * len(self._code) // _WORK_PER_THREAD))
        arenas, out = aligned((workers, self._size), np.float64), np.zeros((outputs, padded(rows)))
        steps = (1, rows) if by_column else (width, 1)
        program = self._code, self._recipes, self._data, self._bounds
        _execute(workers, flat, rows, *steps, *program, weights, arenas, out)
        return out[:, :rows]


@kernel(inner=True, strict=True)
def _derive(table: np.ndarray, at: int, step: int, rows: int, kind: int, data: np.ndarray, out: np.ndarray) -> None:
    """Write `rows` values of a derived column. `data` holds the fill value and then the recipe's numbers."""
    for i in range(rows):
        x = table[at + i * step]
        if kind == _LOOKUP:
            out[i] = data[1 + int(x) if 0 <= x < len(data) - 2 else len(data) - 1]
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


@kernel(threaded=True, strict=True)
def _execute(
    workers: int,
    table: np.ndarray,
    rows: int,
    row_step: int,
    column_step: int,
    code: np.ndarray,
    recipes: np.ndarray,
    data: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    arenas: np.ndarray,
    out: np.ndarray,
) -> None:
    for worker in prange(workers):
        arena = arenas[worker]
        for start in range(np.int64(worker) * _BLOCK, rows, workers * _BLOCK):
            count = min(_BLOCK, rows - start)
            for step in range(len(code)):
                node, place, a, b = code[step, 0], code[step, 1], code[step, 2], code[step, 3]
                index = column_of(node)
                if opcode(node) == COLUMN:
                    at = start * row_step + recipes[index, 1] * column_step
                    numbers = data[recipes[index, 2] : recipes[index, 3]]
                    _derive(table, at, row_step, count, recipes[index, 0], numbers, arena[place:])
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
