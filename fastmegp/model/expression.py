"""Expressions in ordinary mathematics, as nested tuples: what formulas hold and exports spell out.

An expression is `(operation, operand, ...)` for an operation of `OPERATIONS`, or one of these leaves:

    ("number", value)
    ("input", i)                      a numeric input, with a gap filled
    ("gap", i)                        1 where a numeric input has a gap, else 0
    ("lookup", i, pairs, default)     a category's (level, value) pairs, and the value of any other level

The exponent of `^` is a number. Nothing is guarded: a guard is an operation like any other.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from ..trees.layout import constants
from ..trees.operators import OPERATORS
from .columns import Input, Lookup, level_codes

Expression = tuple[Any, ...]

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


def lookup(column: Lookup) -> Expression:
    """Return a category's column, listing only the levels whose value differs from a gap's."""
    *values, default = column.values
    return "lookup", column.input, tuple(pair for pair in enumerate(values) if pair[1] != default), default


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
    """Count the nodes. A lookup counts one more for each level that it lists."""
    return sum(1 + len(node[2]) if node[0] == "lookup" else 1 for node in walk(expression))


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
    by_level = np.full(len(entry.levels or ()) + 1, expression[3])
    for level, value in expression[2]:
        by_level[level] = value
    return by_level[level_codes(values, len(by_level) - 1)]
