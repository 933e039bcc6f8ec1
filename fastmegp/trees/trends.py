"""Proving, inside the search, that a tree never falls or never rises as the constrained inputs go their stated ways.

A sign is two bits, for whether a quantity can be positive and whether it can be negative. A tree's trend is the sign
of its change, for any values of the columns at all.
"""

from functools import cache
from itertools import product

import numpy as np

from .._runtime.jit import kernel
from ..expressions.analysis import Interval, bounds, trend
from ..expressions.expression import number, substitute
from .layout import column_of, constants, opcode
from .operators import ARITY, COLUMN, INSTRUCTIONS

ZERO, PLUS, MINUS, EITHER = range(4)
VALUE, LEFT, RIGHT = range(3)  # in a rule: the signs of the result, and of its slopes in the two operands
_FAR = 1e3
_RANGES = {ZERO: Interval(0, 0), PLUS: Interval(0, _FAR), MINUS: Interval(-_FAR, 0), EITHER: Interval(-_FAR, _FAR)}
_CONSTANTS = (-2, -1), (-1, -2), (-1, 1), (1, -1), (1, 2), (2, 1)  # p and q, in each order about each other and 0


def sign_of(direction: int | None) -> int:
    """Return the sign for 1, -1, 0 or None, which is not known."""
    return {1: PLUS, -1: MINUS, 0: ZERO, None: EITHER}[direction]


@kernel(inline=True)
def _case(p: float, q: float) -> int:
    return 4 * (p >= 0) + 2 * (q >= 0) + (q > p)


@cache
def rules() -> np.ndarray:
    """Return each primitive's rule, by opcode, case of its constants and operands' signs, as its operators imply."""
    table = np.full((len(INSTRUCTIONS), 8, 4, 4, 3), EITHER, np.int8)
    for code, entry in enumerate(INSTRUCTIONS):
        for p, q in _CONSTANTS[: None if entry.n_constants else 1] if code != COLUMN else ():
            formula = substitute(entry.guarded, {("p",): number(p), ("q",): number(q)})
            for signs in product(*[_RANGES] * entry.arity):
                leaf = dict(zip((("a",), ("b",)), map(_RANGES.__getitem__, signs), strict=False)).__getitem__
                span = bounds(formula, leaf)
                value = EITHER if span is None else PLUS * (span.high > 0) + MINUS * (span.low < 0)
                slopes = (sign_of(trend(formula, operand, leaf)) for operand in (("a",), ("b",)))
                table[(code, _case(p, q) if entry.n_constants else slice(None), *signs)] = value, *slopes
    return table


@kernel(inline=True)
def _times(a: int, b: int) -> int:
    return (b if a & PLUS else ZERO) | ((b >> 1 | b << 1) & EITHER if a & MINUS else ZERO)


@kernel(allocates=False)
def trend_of(nodes: np.ndarray, length: int, columns: np.ndarray, rules: np.ndarray, stack: np.ndarray) -> int:
    """Return a tree's trend, given each column's. `stack` is scratch space for two numbers at each depth."""
    top = 0
    for i in range(length):
        code = opcode(nodes[i])
        if code == COLUMN:
            value, change = EITHER, columns[column_of(nodes[i])]
        else:
            top -= 2 * ARITY[code]
            right = top + 2 * (ARITY[code] == 2)
            p, q = constants(nodes[i])
            rule = rules[code, _case(p, q), stack[top] & EITHER, stack[right] & EITHER]
            value, change = rule[VALUE], _times(rule[LEFT], stack[top + 1]) | _times(rule[RIGHT], stack[right + 1])
        stack[top], stack[top + 1] = value, change
        top += 2
    return stack[1]
