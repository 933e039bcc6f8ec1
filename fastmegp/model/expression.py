"""Expressions in ordinary mathematics, as nested tuples: what formulas hold and exports spell out.

An expression is `(operation, operand, ...)` for an operation of `OPERATIONS`, or one of these leaves:

    ("number", value)
    ("input", i)                      a numeric input, with a gap filled
    ("gap", i)                        1 where a numeric input has a gap, else 0
    ("lookup", i, pairs, default)     a category's (level, value) pairs, and the value of the rest

A pair's level is an index into the input's levels, or `GAP`, or `OTHER` for one that is not stored.
The exponent of `^` is a number. Nothing is guarded: a guard is an operation like any other.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from ..trees.layout import constants
from ..trees.operators import OPERATORS
from .columns import MANY_LEVELS, Input, Lookup, level_codes

Expression = tuple[Any, ...]
Pairs = Sequence[tuple[int, float]]
GAP, OTHER = -2, -1  # They also index a table of the levels' values that ends with these two.

OPERATIONS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "neg": np.negative,
    "abs": np.absolute,
    "max": np.maximum,
    "min": np.minimum,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}


def number(value: float) -> Expression:
    return "number", float(value)


def lookup(column: Lookup, brief: bool = False) -> Expression:
    """Return a category's column, listing only the levels whose value differs from the default.

    If `brief`, an indicator of one among many levels counts a new level with all those that it does not name.
    """
    *stored, gap, other = column.values
    pairs = [*enumerate(stored), (GAP, gap), (OTHER, other)]
    nonzero = tuple(pair for pair in pairs if pair[1])
    if is_indicator(nonzero, 0.0):
        return "lookup", column.input, shown(nonzero, 0.0) if brief and len(stored) > MANY_LEVELS else nonzero, 0.0
    return "lookup", column.input, tuple(pair for pair in pairs if pair[1] != other), other


def _learned(pairs: Pairs) -> Pairs:
    """Leave out the value for a new level, and for a gap that shares it."""
    other = dict(pairs).get(OTHER)
    return tuple(pair for pair in pairs if pair not in ((OTHER, other), (GAP, other)))


def is_indicator(pairs: Pairs, default: float) -> bool:
    """Whether a lookup is 1 for one level and 0 for the rest that training had. A new level takes its average."""
    return default == 0 and [value for _, value in _learned(pairs)] == [1]


def shown(pairs: Pairs, default: float) -> Pairs:
    """Return the pairs that a printed formula lists."""
    return _learned(pairs) if is_indicator(pairs, default) else pairs


def by_level(pairs: Pairs, default: float, entry: Input) -> list[float]:
    """Return a lookup's value for each code of the encoded table."""
    values = [default] * (len(entry.levels or ()) + 2)
    for level, value in pairs:
        values[level] = value
    return values


def clip(value: Expression, low: float, high: float) -> Expression:
    return "min", ("max", value, number(low)), number(high)


def total(parts: Sequence[Expression]) -> Expression:
    return reduce(lambda left, right: ("+", left, right), parts)


def walk(expression: Expression) -> Iterator[Expression]:
    """Yield every node, each before its operands."""
    yield expression
    if expression[0] in OPERATIONS:
        for operand in expression[1:]:
            yield from walk(operand)


def size(expression: Expression) -> int:
    """Count the nodes. A lookup counts one more for each level that it shows."""
    return sum(1 + len(shown(*node[2:])) if node[0] == "lookup" else 1 for node in walk(expression))


def substitute(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Replace each leaf, other than an exponent, with `change(leaf)`, from left to right."""
    if expression[0] == "^":
        return "^", substitute(expression[1], change), expression[2]
    if expression[0] in OPERATIONS:
        return expression[0], *[substitute(operand, change) for operand in expression[1:]]
    return change(expression)


@cache
def template(code: int) -> Expression:
    """Return a tree operator's spelling, guards included, with the leaves ("a",), ("b",), ("p",) and ("q",)."""

    def read(node: Any) -> Expression:
        match node:
            case ast.BinOp(left, sign, right):
                return _SIGNS[type(sign)], read(left), read(right)
            case ast.UnaryOp(_, ast.Constant()) | ast.Constant():
                return number(ast.literal_eval(node))
            case ast.UnaryOp(_, operand):
                return "neg", read(operand)
            case ast.Call(ast.Name(name), operands):
                return name, *map(read, operands)
        return (node.id,)

    return read(ast.parse(OPERATORS[code].spelling, mode="eval").body)


def applied(spelling: Expression, node: int, operands: Sequence[Expression]) -> Expression:
    """Fill in a template with a tree node's constants and its operands."""
    given = dict(zip("pqab", [*map(number, constants(node)), *operands], strict=False))
    return substitute(spelling, lambda leaf: given.get(leaf[0], leaf))


def evaluate(expression: Expression, table: np.ndarray, inputs: Sequence[Input]) -> Any:
    """Return the values on an encoded table. Numbers may be arrays that broadcast against its rows."""
    kind = expression[0]
    if kind in OPERATIONS:
        return OPERATIONS[kind](*[evaluate(operand, table, inputs) for operand in expression[1:]])
    if kind == "number":
        return expression[1]
    values, entry = table[:, expression[1]], inputs[expression[1]]
    gaps = np.isnan(values)
    if kind == "gap":
        return gaps.astype(np.float64)
    if kind == "input":
        return np.where(gaps, entry.fill, values)
    return np.array(by_level(expression[2], expression[3], entry))[level_codes(values, len(entry.levels or ()))]
