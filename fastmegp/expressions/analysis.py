"""What the operators' rules say of a whole expression: its derivatives, range and monotonicity.

Each function takes `leaf`, which gives the values or the interval of any leaf but a number.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .expression import Expression
from .operators import OPERATORS

# The sign, which derivatives use, is monotonic.
_TURNS: dict[np.ufunc, Any] = {np.sign: None} | {entry.value: entry.turns for entry in OPERATORS.values()}


@dataclass(frozen=True)
class Interval(NDArrayOperatorsMixin):
    """The numbers from `low` to `high`. An operator's ufunc gives the interval of its results, poles included."""

    low: float
    high: float

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any) -> "Interval":
        values = _extremes(function, *operands)  # Zero times infinity is left out: the other corners bound it.
        values = [value for value in values if value == value] or [-math.inf, math.inf]
        return Interval(min(values), max(values))


def _interval(value: Interval | float) -> Interval:
    return value if isinstance(value, Interval) else Interval(value, value)


def _extremes(function: np.ufunc, *operands: Interval | float) -> list[float]:
    """Return the function at every point where it may be least, greatest or without a value."""
    intervals = list(map(_interval, operands))
    with np.errstate(all="ignore"):
        turns = _TURNS[function](*intervals) if _TURNS[function] else [()] * len(intervals)
        # An end at zero is signed so that it lies on the interval's own side of a pole.
        points = [
            [x.low or 0.0, x.high or -0.0, *(point for point in inner if x.low < point < x.high)]
            for x, inner in zip(intervals, turns, strict=True)
        ]
        return function(*np.array(list(itertools.product(*points)), np.float64).T).tolist()


def _bounded(function: np.ufunc, *operands: Interval | float) -> Interval:
    values = _extremes(function, *operands)
    if not all(map(math.isfinite, values)):
        raise ArithmeticError
    return Interval(min(values), max(values))


def gradient(
    expression: Expression, variables: Sequence[Expression], leaf: Callable[[Expression], Any]
) -> tuple[Any, list[Any]]:
    """Return the value and its derivative in each of the leaves `variables`, from one pass forward and one back.

    They are arrays or numbers that broadcast against the leaves. A derivative with no finite value counts as
    zero, which is right for the usual causes: `x**b` or `sqrt(b*x)` where x is zero, and overflow in a divisor.
    """
    slopes: dict[Expression, Any] = dict.fromkeys(variables, 0.0)

    def forward(node: Expression) -> tuple[Any, Callable[[Any], None] | None]:
        """Return the value and, if it depends on a variable, the function that passes its derivative down."""
        if (operator := OPERATORS.get(node[0])) is None:

            def gather(outer: Any) -> None:
                slopes[node] = slopes[node] + np.where(np.isfinite(outer), outer, 0.0)

            return np.float64(node[1]) if node[0] == "number" else leaf(node), gather if node in slopes else None
        operands, below = zip(*map(forward, node[1:]), strict=True)
        value = operator.value(*operands)

        def backward(outer: Any) -> None:
            for slope, down in zip(operator.slopes(*operands, value), below, strict=True):
                if down:
                    down(outer * slope)

        return value, backward if any(below) else None

    with np.errstate(all="ignore"):
        value, backward = forward(expression)
        if backward:
            backward(1.0)
    return value, [slopes[variable] for variable in variables]


def _range(expression: Expression, leaf: Callable[[Expression], Interval]) -> Interval:
    if operator := OPERATORS.get(expression[0]):
        return _bounded(operator.value, *[_range(operand, leaf) for operand in expression[1:]])
    return _interval(expression[1]) if expression[0] == "number" else leaf(expression)


def bounds(expression: Expression, leaf: Callable[[Expression], Interval]) -> Interval | None:
    """Return an interval that holds every value, or None unless each part is proved finite on the leaves' intervals.

    It may be too wide where a leaf occurs twice.
    """
    try:
        return _range(expression, leaf)
    except ArithmeticError:
        return None


def _sign(interval: Interval) -> int | None:
    return None if interval.low < 0 < interval.high else int(interval.high > 0) - int(interval.low < 0)


class _Change(NamedTuple):
    """The bounds on an expression y as a variable x changes."""

    value: Interval
    slope: Interval | None  # None where x does not occur
    elasticity: Interval | None  # of log|y| in log(x); None unless x is never negative and y keeps its sign


def _elasticity(symbol: str, operands: Sequence[_Change]) -> Interval | None:
    """Elasticities show that `x / (k + x)` rises, where the two terms of its derivative all but cancel."""
    known = [operand.elasticity for operand in operands if operand.elasticity is not None]
    if len(known) < len(operands):
        return None
    a, b = known[0], known[-1]
    match symbol:
        case "*" | "/":
            return a + b if symbol == "*" else a - b
        case "neg" | "sqrt":
            return a if symbol == "neg" else a / 2
        case "^" if operands[1].slope is None:
            return a * operands[1].value
        case "+" | "-":  # Parts of one sign have a weighted mean of their elasticities.
            left, right = (_sign(operand.value) or 0 for operand in operands)
            if left * right == (1 if symbol == "+" else -1):
                return Interval(min(a.low, b.low), max(a.high, b.high))
    return None


def _change(expression: Expression, variable: Expression, leaf: Callable[[Expression], Interval]) -> _Change:
    if (operator := OPERATORS.get(expression[0])) is None:
        value = _range(expression, leaf)
        if expression != variable:
            return _Change(value, None, _interval(0.0))
        return _Change(value, _interval(1.0), _interval(1.0) if value.low >= 0 else None)
    operands = [_change(operand, variable, leaf) for operand in expression[1:]]
    values = [operand.value for operand in operands]
    value = _bounded(operator.value, *values)
    if all(operand.slope is None for operand in operands):
        return _Change(value, None, _interval(0.0))
    pairs = zip(operator.slopes(*values, value), operands, strict=True)
    slope = reduce(np.add, [outer * operand.slope for outer, operand in pairs if operand.slope is not None])
    elasticity = _elasticity(operator.symbol, operands) if _sign(value) else None
    if elasticity is not None and _sign(slope) is None and (sign := _sign(elasticity)) is not None:
        side = sign * (_sign(value) or 0)
        slope = Interval(slope.low if side < 0 else 0.0, slope.high if side > 0 else 0.0)
    return _Change(value, slope, elasticity)


def trend(expression: Expression, variable: Expression, leaf: Callable[[Expression], Interval]) -> int | None:
    """Return 1 if the value never falls as `variable` rises, -1 if it never rises, 0 if both, and None if unproved."""
    try:
        slope = _change(expression, variable, leaf).slope
    except ArithmeticError:
        return None
    return 0 if slope is None else _sign(slope)
