"""Trees and derived columns as expressions, with their guards, for an export."""

from collections.abc import Callable, Sequence

import numpy as np

from ..expressions.expression import GAP, OTHER, Expression, clip, is_indicator, number, substitute, total
from ..trees.layout import column_of, constants, opcode
from ..trees.operators import COLUMN, INSTRUCTIONS
from .columns import MAX_SCALED, Column, Lookup, Ranked, Scaled


def expand(tree: np.ndarray, operand: Callable[[Expression, int], Expression]) -> Expression:
    """Return a tree over the leaves ("column", j). `operand` may replace what an opcode is about to be given."""
    stack: list[Expression] = []
    for node in tree.tolist():
        if (code := opcode(node)) == COLUMN:
            stack.append(("column", column_of(node)))
            continue
        entry = INSTRUCTIONS[code]
        first = len(stack) - entry.arity
        parts = [*map(number, constants(node)), *(operand(expression, code) for expression in stack[first:])]
        given = dict(zip((("p",), ("q",), ("a",), ("b",)), parts, strict=False))
        stack[first:] = [substitute(entry.guarded, given)]
    return stack[0]


def largest(parts: Sequence[Expression]) -> Expression:
    """Return the maximum of many parts, nested no deeper than it must be."""
    half = len(parts) // 2
    return ("max", largest(parts[:half]), largest(parts[half:])) if half else parts[0]


def _line(x: Expression, start: float, width: float) -> Expression:
    return "*", ("-", x, number(start)), number(1 / width)


def polyline(x: Expression, knots: Sequence[float], values: Sequence[float]) -> Expression:
    """Return the line through (`knots`, `values`) at `x`. It is flat beyond its ends."""
    pieces = zip(knots, np.diff(knots), np.diff(values), strict=False)
    return total([number(values[0]), *[("*", clip(_line(x, at, dx), 0, 1), number(dy)) for at, dx, dy in pieces]])


def from_column(column: Column) -> Expression:
    """Return a derived column's recipe as an expression."""
    match column:
        case Scaled(index, shift, scale):
            return clip(_line(("input", index), shift, scale), -MAX_SCALED, MAX_SCALED)
        case Ranked(index, knots, values):
            return polyline(("input", index), knots, values)
        case Lookup(index, (*stored, gap, other)):
            pairs = [*enumerate(stored), (GAP, gap), (OTHER, other)]
            if not is_indicator(nonzero := tuple(pair for pair in pairs if pair[1]), 0.0):
                return "lookup", index, tuple(pair for pair in pairs if pair[1] != other), other
            return "lookup", index, nonzero, 0.0
    return "gap", column.input
