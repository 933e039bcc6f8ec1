"""What the operators' rules say of a whole expression: its derivative, range, monotonicity and units.

Each function takes `leaf`, which gives the values, interval or units of a leaf. Only `dimension` asks it of numbers.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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


def _forward(
    expression: Expression, leaf: Callable[[Expression], Any], variable: Expression | None, apply: Callable[..., Any]
) -> tuple[Any, Any]:
    """Return the value and, by the chain rule, its derivative: None where `variable` does not occur."""
    if (operator := OPERATORS.get(expression[0])) is None:
        value = np.float64(expression[1]) if expression[0] == "number" else leaf(expression)
        return value, 1.0 if expression == variable else None
    operands, inner = zip(*(_forward(operand, leaf, variable, apply) for operand in expression[1:]), strict=True)
    value = apply(operator.value, *operands)
    if all(slope is None for slope in inner):
        return value, None
    with np.errstate(all="ignore"):
        pairs = zip(operator.slopes(*operands, value), inner, strict=True)
        return value, sum(outer * slope for outer, slope in pairs if slope is not None)


def derivative(expression: Expression, variable: Expression, leaf: Callable[[Expression], np.ndarray]) -> Any:
    """Return the derivative in the leaf `variable`, as an array or a number that broadcasts against the leaves."""
    slope = _forward(expression, leaf, variable, lambda function, *operands: function(*operands))[1]
    return 0.0 if slope is None else slope


def bounds(expression: Expression, leaf: Callable[[Expression], Interval]) -> Interval | None:
    """Return an interval that holds every value, or None unless each part is proved finite on the leaves' intervals.

    It may be too wide where a leaf occurs twice.
    """
    try:
        return _interval(_forward(expression, leaf, None, _bounded)[0])
    except ArithmeticError:
        return None


def trend(expression: Expression, variable: Expression, leaf: Callable[[Expression], Interval]) -> int | None:
    """Return 1 if the value never falls as `variable` rises, -1 if it never rises, 0 if both, and None if unproved."""
    try:
        slope = _forward(expression, leaf, variable, _bounded)[1]
    except ArithmeticError:
        return None
    slope = _interval(0.0 if slope is None else slope)
    return None if slope.low < 0 < slope.high else int(slope.high > 0) - int(slope.low < 0)


def dimension(expression: Expression, leaf: Callable[[Expression], np.ndarray]) -> np.ndarray | None:
    """Return the result's exponents of the base units, given each leaf's, or None if the units are inconsistent."""
    if (operator := OPERATORS.get(expression[0])) is None:
        return leaf(expression)
    operands = [dimension(operand, leaf) for operand in expression[1:]]
    if any(operand is None for operand in operands):
        return None
    if operator.symbol == "^" and expression[2][0] == "number":
        operands.append(expression[2][1])
    result, *zeros = operator.units(*operands)
    return result if np.allclose(zeros, 0, atol=1e-9) else None
