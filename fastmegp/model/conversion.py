"""Trees and derived columns as expressions: with their guards for an export, or without them for a formula."""

from collections.abc import Callable, Sequence

import numpy as np

from ..expressions.expression import GAP, OTHER, Expression, clip, is_indicator, number, shown, substitute, total
from ..trees.layout import column_of, constants, opcode
from ..trees.operators import COLUMN, INSTRUCTIONS
from .columns import MANY_LEVELS, MAX_SCALED, Column, Lookup, Ranked, Scaled


def expand(
    tree: np.ndarray,
    leaf: Callable[[int], Expression],
    guarded: bool,
    operand: Callable[[Expression, int], Expression] = lambda expression, code: expression,
) -> Expression:
    """Return a tree with `leaf(j)` for column j. `operand` may replace what an opcode is about to be given."""
    stack: list[Expression] = []
    for node in tree.tolist():
        if (code := opcode(node)) == COLUMN:
            stack.append(leaf(column_of(node)))
            continue
        entry = INSTRUCTIONS[code]
        first = len(stack) - entry.arity
        parts = [*map(number, constants(node)), *(operand(expression, code) for expression in stack[first:])]
        given = dict(zip((("p",), ("q",), ("a",), ("b",)), parts, strict=False))
        stack[first:] = [substitute(entry.guarded if guarded else entry.formula, given)]
    return stack[0]


def from_tree(tree: np.ndarray, columns: Sequence[Column]) -> Expression:
    """Return a tree in the inputs' own units, without its guards."""
    return expand(tree, lambda j: from_column(columns[j], guarded=False), guarded=False)


def from_column(column: Column, guarded: bool) -> Expression:
    """Return a derived column's recipe. With its guards it takes the very steps that the model takes."""

    def line(start: float, width: float) -> Expression:
        shifted = "-", ("input", column.input), number(start)
        return ("*", shifted, number(1 / width)) if guarded else ("/", shifted, number(width))

    match column:
        case Scaled(_, shift, scale):
            return clip(line(shift, scale), -MAX_SCALED, MAX_SCALED) if guarded else line(shift, scale)
        case Ranked(_, knots, values):
            pieces = zip(knots, np.diff(knots), np.diff(values), strict=False)
            return total([number(values[0]), *[("*", clip(line(x, dx), 0, 1), number(dy)) for x, dx, dy in pieces]])
        case Lookup(index, (*stored, gap, other)):
            pairs = [*enumerate(stored), (GAP, gap), (OTHER, other)]
            if not is_indicator(nonzero := tuple(pair for pair in pairs if pair[1]), 0.0):
                return "lookup", index, tuple(pair for pair in pairs if pair[1] != other), other
            # A formula cannot list many levels to tell a new one from them, so it counts with those not named.
            return "lookup", index, nonzero if guarded or len(stored) <= MANY_LEVELS else shown(nonzero, 0.0), 0.0
    return "gap", column.input
