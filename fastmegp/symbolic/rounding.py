"""Printing constants with the fewest digits that the rows support."""

import math
from collections.abc import Callable, Collection, Mapping

import numpy as np

from ..expressions.expression import Expression, as_per_level, number, walk
from ..expressions.operators import OPERATORS

MAX_DIGITS = 17  # which give any float64 back
ROUNDING_COST = 0.1  # Rounding may add this many rows' worth of noise to the loss: a third of a standard error.
ROUND_NUMBER = 500  # A number whose last digit is worth this many standard errors is rarely near by chance.
NEGLIGIBLE = 1e-5  # A constant that may be zero, and moves the fit by a smaller share of the target, is zero.


def unused_names(taken: Collection[str], count: int) -> list[str]:
    """Return names for more constants: the first of c1, c2 and so on that are free."""
    return [name for i in range(len(taken) + count) if (name := f"c{i + 1}") not in taken][:count]


def with_numbers(shape: Expression, values: Mapping[str, float]) -> Expression:
    """Put numbers in for the constants, and tidy up. Those for a category's levels become one lookup."""
    if found := as_per_level(shape):
        own = [values[name] + 0.0 for name in found[1]]
        digits = max(2, *(_fewest_digits(value, value, 0.0) for value in own))
        return "lookup", found[0], tuple(enumerate(own)), _to_digits(sum(own) / len(own), digits)
    if shape[0] not in OPERATORS:
        return number(values[shape[1]] + 0.0) if shape[0] == "constant" else shape
    return _tidied((shape[0], *(with_numbers(operand, values) for operand in shape[1:])))


def tidied(expression: Expression) -> Expression:
    """Write as people do: `a - 3*x` for `a + -3*x`, `x` for `1*x + 0`, and 1 for `exp(0)`."""
    return _tidied((expression[0], *map(tidied, expression[1:]))) if expression[0] in OPERATORS else expression


def _tidied(node: Expression) -> Expression:
    """Tidy an operation whose operands are tidy."""
    match node:
        case ("*" | "/" | "neg", ("number", 0), *_) | ("*", _, ("number", 0)):
            return number(0)
        case ("exp" | "cos", ("number", 0)) | ("^", _, ("number", 0)):
            return number(1)
        case ("+", ("number", 0), rest) | ("*", ("number", 1), rest):
            return rest
        case ("+" | "-", rest, ("number", 0)) | ("*" | "/" | "^", rest, ("number", 1)):
            return rest
        case ("neg", rest) | ("-", ("number", 0), rest) | ("*", ("number", -1), rest):
            return without_minus(rest) or (number(-rest[1]) if rest[0] == "number" else ("neg", rest))
        case ("+" | "-" as kind, left, right) if positive := without_minus(right):
            return "-" if kind == "+" else "+", left, positive
    return node


def without_minus(expression: Expression) -> Expression | None:
    """Return the negative of an expression that is written with a minus in front, and otherwise None."""
    match expression:
        case ("number", value) if value < 0:
            return number(-value)
        case ("neg", operand):
            return operand
        case ("*" | "/" as kind, left, right) if positive := without_minus(left):
            return kind, positive, right
    return None


def _to_digits(value: float, digits: int) -> float:
    return float(f"{value:.{digits - 1}e}")


def as_printed(value: float, expression: Expression) -> float:
    """Return the rounding of a constant's value that a printed formula holds."""
    numbers = {1.0, *(abs(node[1]) for node in walk(expression) if node[0] == "number")}
    roundings = (_to_digits(value, digits) for digits in range(MAX_DIGITS, 0, -1))
    return next((each for each in roundings if abs(each) in numbers), value)


def _fewest_digits(value: float, centre: float, reach: float) -> int:
    within = (digits for digits in range(1, MAX_DIGITS) if abs(_to_digits(value, digits) - centre) <= reach)
    return next(within, MAX_DIGITS)


def rounded(
    values: np.ndarray,
    loss: Callable[[np.ndarray], float],
    *,
    optimum: np.ndarray,
    errors: np.ndarray,
    lengths: np.ndarray,
    variance: float,
    target: float,
) -> np.ndarray:
    """Return the values with few digits, and a `loss` that is hardly above their own.

    `optimum` is where one more Gauss-Newton step would take them, `errors` are their standard errors, `lengths`
    those of the Jacobian's columns and `target` that of the weighted target, and `variance` is a row's share of the
    loss. Each result is a rounding of its value, so that the printed formula agrees with the table of constants.
    """
    least = loss(values)
    short, errors = values.copy(), errors + np.abs(optimum - values)
    for i, (value, error) in enumerate(zip(values.tolist(), errors.tolist(), strict=True)):
        digits = _fewest_digits(value, value, 3.5 * error)
        if abs(value) <= 3.5 * error < math.inf and abs(value) * lengths[i] < NEGLIGIBLE * target:
            short[i] = 0.0
        elif value and 10.0 ** (math.floor(math.log10(abs(value))) + 1 - digits) > ROUND_NUMBER * error:
            short[i] = _to_digits(value, digits)
    # The law's own constants, such as 212.7 behind rows stored in float32, fit a little worse than the fitted ones.
    if (count := int((short != values).sum())) and (own := loss(short)) <= least + (6 + 3 * count) * variance:
        values, least = short, max(least, own)

    reach = math.sqrt(ROUNDING_COST) * errors + 1e-14 * np.abs(values)
    counts = [_fewest_digits(value, value, each) for value, each in zip(values.tolist(), reach.tolist(), strict=True)]
    result = np.array([_to_digits(value, digits) for value, digits in zip(values.tolist(), counts, strict=True)])
    while (result != values).any() and not loss(result) <= least + ROUNDING_COST * variance:
        # Correlated constants need more digits than their errors suggest. The one that moves the fit most gets one.
        worst = int(np.argmax(np.where(result != values, np.abs(result - values) * lengths, -1.0)))
        before = result[worst]
        while result[worst] == before:
            counts[worst] += 1
            result[worst] = _to_digits(values[worst], counts[worst])
    return result
