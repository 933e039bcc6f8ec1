"""Expressions in ordinary mathematics, as nested tuples: what formulas hold and exports spell out.

An expression is `(symbol, operand, ...)` for a symbol of `OPERATORS`, or a leaf. These leaves read a table:

    ("number", value)
    ("input", i)                      a numeric input, with a gap filled
    ("gap", i)                        1 where a numeric input has a gap, else 0
    ("lookup", i, pairs, default)     a category's (level, value) pairs, and the value of the rest

A pair's level is an index into the input's levels, or `GAP`, or `OTHER` for one that is not stored.
A formula's shape also has the leaf ("constant", name) for each fitted constant.
Nothing is guarded: a guard is an operation like any other.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import Any, Protocol

import numpy as np

from .operators import OPERATORS

Expression = tuple[Any, ...]
Pairs = Sequence[tuple[int, float]]
GAP, OTHER = -2, -1  # They also index a table of the levels' values that ends with these two.


class Variable(Protocol):
    """What expressions need to know of an input: a number has no `levels`, and `fill` stands in for its gaps.

    A date counts days since 1970. A `part` of one, such as its month, has that date as its `source`.
    """

    @property
    def name(self) -> str: ...
    @property
    def levels(self) -> Sequence[str] | None: ...
    @property
    def fill(self) -> float: ...
    @property
    def is_date(self) -> bool: ...
    @property
    def source(self) -> int | None: ...
    @property
    def part(self) -> str | None: ...
    @property
    def start(self) -> int | None: ...


def number(value: float) -> Expression:
    return "number", float(value)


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


def by_level(pairs: Pairs, default: float, entry: Variable) -> list[float]:
    """Return a lookup's value for each code of the encoded table."""
    values = [default] * (len(entry.levels or ()) + 2)
    for level, value in pairs:
        values[level] = value
    return values


def clip(value: Expression, low: float, high: float) -> Expression:
    return "min", ("max", value, number(low)), number(high)


def total(parts: Sequence[Expression]) -> Expression:
    return reduce(lambda left, right: ("+", left, right), parts)


def per_level(name: str, index: int, levels: Sequence[str]) -> Expression:
    """Return a constant for each level of a category, such as `K[red]`. A gap or a new level takes their mean."""
    rest = (GAP, 1 / len(levels)), (OTHER, 1 / len(levels))
    tests = [("lookup", index, ((i, 1.0), *rest), 0.0) for i in range(len(levels))]
    return total([("*", ("constant", f"{name}[{level}]"), test) for level, test in zip(levels, tests, strict=True)])


def as_per_level(expression: Expression) -> tuple[int, list[str]] | None:
    """If `per_level` made this very expression, return its category and the names of its constants."""
    names: list[str] = []
    while True:
        match expression[2] if expression[0] == "+" else expression:
            case ("*", ("constant", str(name)), ("lookup", index, ((level, 1), (_, share), _), 0)) if "[" in name:
                names.insert(0, name)
            case _:
                return None
        if expression[0] != "+":
            return (index, names) if level == 0 and round(1 / share) == len(names) else None
        expression = expression[1]


def walk(expression: Expression) -> Iterator[Expression]:
    """Yield every node, each before its operands."""
    yield expression
    if expression[0] in OPERATORS:
        for operand in expression[1:]:
            yield from walk(operand)


def inputs_read(*expressions: Expression) -> list[int]:
    """Return the indices of the inputs that any of the expressions reads."""
    return sorted({node[1] for part in expressions for node in walk(part) if node[0] in ("input", "gap", "lookup")})


def size(expression: Expression) -> int:
    """Count the nodes. A lookup counts one more for each level that it shows."""
    return sum(1 + len(shown(*node[2:])) if node[0] == "lookup" else 1 for node in walk(expression))


def substitute(expression: Expression, leaves: Mapping[Expression, Expression]) -> Expression:
    """Replace some of the leaves."""
    if expression[0] in OPERATORS:
        return expression[0], *[substitute(operand, leaves) for operand in expression[1:]]
    return leaves.get(expression, expression)


def evaluate(expression: Expression, leaf: Callable[[Expression], Any]) -> Any:
    """Return the values, given those of each leaf but the numbers, which may be arrays that broadcast."""
    if operator := OPERATORS.get(expression[0]):
        return operator.value(*[evaluate(operand, leaf) for operand in expression[1:]])
    return expression[1] if expression[0] == "number" else leaf(expression)


def leaves_of(table: np.ndarray, inputs: Sequence[Variable]) -> Callable[[Expression], np.ndarray]:
    """Return the function that gives a leaf's values on an encoded table, and remembers them."""

    @cache
    def values(leaf: Expression) -> np.ndarray:
        column, entry = table[:, leaf[1]], inputs[leaf[1]]
        gaps = np.isnan(column)
        if leaf[0] == "lookup":
            return np.array(by_level(leaf[2], leaf[3], entry))[np.where(gaps, GAP, column).astype(np.intp)]
        return gaps.astype(np.float64) if leaf[0] == "gap" else np.where(gaps, entry.fill, column)

    return values
