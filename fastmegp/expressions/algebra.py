"""Simplifying expressions.

The normal form is a sum of weighted terms, each a product of powers. A product of sums is not
multiplied out. Signs are read from the training rows, so `sqrt(abs(x))` becomes `sqrt(x)` where x
was never negative: the result equals the original on those rows, and has no guard beyond them.
"""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from .expression import Expression, Variable, evaluate, leaves_of, number
from .operators import OPERATORS

Term = tuple[tuple[Expression, float], ...]  # (base, exponent) pairs in order; () is the constant 1
Sum = dict[Term, float]


def written(parts: Sum) -> Expression:
    """Return a sum as an expression: its terms in their order and then its constant, but a positive part first."""
    pairs = sorted(parts.items(), key=lambda pair: not pair[0])
    if not pairs:
        return number(0)
    if len(pairs) == 2 and pairs[0][1] < 0 < pairs[1][1]:
        pairs.reverse()
    result = product(*pairs[0])
    for term, weight in pairs[1:]:
        result = "+" if weight > 0 else "-", result, product(term, abs(weight))
    return result


def product(term: Term, weight: float = 1.0) -> Expression:
    """Return a weighted term as a fraction, with its square roots gathered under one sign."""
    if len(term) == 1 and term[0][1] == weight == 1:
        return term[0][0]
    above, below = ([_raised(b, abs(p)) for b, p in term if p * side > 0 and abs(p) != 0.5] for side in (1, -1))
    roots = [(base, 2 * power) for base, power in term if abs(power) == 0.5]
    if roots:
        side = max(power for _, power in roots)
        (above if side > 0 else below).append(("sqrt", product(tuple((b, p * side) for b, p in roots))))
    if abs(weight) != 1 or not above:
        above.insert(0, number(weight))
    elif weight < 0:
        above[0] = "neg", above[0]
    return ("/", _multiplied(above), _multiplied(below)) if below else _multiplied(above)


def _raised(base: Expression, power: float) -> Expression:
    return base if power == 1 else ("^", base, number(power))


def _multiplied(factors: list[Expression]) -> Expression:
    return reduce(lambda left, right: ("*", left, right), factors)


def _scaled(parts: Sum, factor: float) -> Sum:
    return {term: weight * factor for term, weight in parts.items() if weight * factor}


def _added(left: Sum, right: Sum) -> Sum:
    result = dict(left)
    for term, weight in right.items():
        result[term] = result.get(term, 0.0) + weight
        if abs(result[term]) <= 1e-14 * abs(weight):
            del result[term]
    return result


def _is_constant(parts: Sum) -> bool:
    return not any(parts)


def _alone(base: Expression, weight: float = 1.0) -> Sum:
    return {((base, 1.0),): weight}


def _term(powers: dict[Expression, float]) -> Term:
    return tuple(sorted((pair for pair in powers.items() if pair[1]), key=lambda pair: (pair[0][0] != "input", pair)))


def _joined(left: Term, right: Term) -> Term:
    powers = dict(left)
    for base, power in right:
        powers[base] = powers.get(base, 0.0) + power
    return _term(powers)


def _ordered(parts: Sum) -> Sum:
    return dict(sorted(parts.items()))


class Algebra:
    """Simplifies expressions that hold on the rows of an encoded table."""

    def __init__(self, table: np.ndarray, inputs: Sequence[Variable]) -> None:
        self._leaves = leaves_of(table, inputs)
        self._sums: dict[Expression, Sum] = {}
        self._ranges: dict[Expression, tuple[float, float]] = {}

    def simplify(self, expression: Expression) -> Sum:
        """Return the normal form. Raises ArithmeticError if a constant part has no value."""
        if expression[0] == "number":
            return {(): expression[1]} if expression[1] else {}
        if expression[0] not in OPERATORS:
            return _alone(expression)
        if (known := self._sums.get(expression)) is None:
            known = self._sums[expression] = self._operation(expression)
        return known

    def _operation(self, expression: Expression) -> Sum:
        kind = expression[0]
        a, *rest = map(self.simplify, expression[1:])
        if _is_constant(a) and all(map(_is_constant, rest)):
            value = float(OPERATORS[kind].value(*(part.get((), 0.0) for part in (a, *rest))))
            if not math.isfinite(value):
                raise ArithmeticError(f"{kind} of a constant has no value")
            return self.simplify(number(value))
        match kind:
            case "+" | "-":
                return _added(a, _scaled(rest[0], 1.0 if kind == "+" else -1.0))
            case "neg":
                return _scaled(a, -1.0)
            case "*" | "/":
                return self._times(a, rest[0] if kind == "*" else self._power(rest[0], -1.0))
            case "^" | "sqrt" if all(map(_is_constant, rest)):
                return self._power(a, rest[0].get((), 0.0) if rest else 0.5)
            case "max" | "min":
                return self._extreme(kind, a, rest[0])
            case "abs" | "log":
                return self._of_product(kind, _ordered(a))
            case "exp":
                return self._exponential(_ordered(a))
        if kind == "cos" or OPERATORS[kind].odd:
            return self._symmetric(kind, _ordered(a))
        return _alone((kind, *(written(_ordered(part)) for part in (a, *rest))))

    def sign(self, expression: Expression) -> int:
        """Return 1 if no row is negative, -1 if none is positive, and otherwise 0."""
        low, high = self._range(expression)
        return 1 if low >= 0 else -1 if high <= 0 else 0

    def evaluate(self, expression: Expression) -> np.ndarray:
        """Return the values on the rows."""
        return evaluate(expression, self._leaves)

    def _range(self, expression: Expression) -> tuple[float, float]:
        if expression not in self._ranges:
            values = np.asarray(self.evaluate(expression))
            self._ranges[expression] = float(values.min()), float(values.max())
        return self._ranges[expression]

    def _factored(self, parts: Sum, divisor: bool = False) -> tuple[Term, float]:
        """Return a sum as one weighted term, scaled inside as in `x - 3` or `1 - 2*x**2`."""
        if len(parts) < 2:
            return next(iter(parts.items()), ((), 0.0))
        # Take out common factors and, in a divisor, the common denominator.
        powers = [dict(term) for term in parts]
        least = {base: min(each.get(base, 0.0) for each in powers) for term in parts for base, _ in term}
        common = {base: power for base, power in least.items() if power > 0 or (divisor and power < 0)}
        if common:
            rests = (_term({b: each.get(b, 0.0) - common.get(b, 0.0) for b in least}) for each in powers)
            term, weight = self._factored(dict(zip(rests, parts.values(), strict=True)))
            return _joined(term, tuple(common.items())), weight
        parts = _ordered(parts)
        first = next(term for term in parts if term)
        plain = len(first) == 1 and first[0][1] == 1
        unit = first if plain or () not in parts else ()
        extent = {term: abs(weight) * max(map(abs, self._range(product(term)))) for term, weight in parts.items()}
        if extent[unit] < 0.02 * max(extent.values()):  # A slight part keeps a weight, so that it can be dropped.
            unit = max(extent, key=extent.__getitem__)
        pivot = parts[unit]
        base = written({term: weight / pivot for term, weight in parts.items()})
        if self.sign(base) < 0:
            pivot = -pivot
            base = written({term: weight / pivot for term, weight in parts.items()})
        return ((base, 1.0),), pivot

    def _gathered(self, term: Term, weight: float) -> Sum:
        """Return a weighted term, multiplied out if it is only a sum."""
        if len(term) == 1 and term[0][1] == 1 and term[0][0][0] in ("+", "-", "*", "/", "^", "neg"):
            return _scaled(self.simplify(term[0][0]), weight)
        return _scaled({term: 1.0}, weight)

    def _times(self, a: Sum, b: Sum) -> Sum:
        if _is_constant(a) or _is_constant(b):
            return _scaled(b, a.get((), 0.0)) if _is_constant(a) else _scaled(a, b.get((), 0.0))
        (left, u), (right, v) = self._factored(a), self._factored(b)
        return self._gathered(_joined(left, right), u * v)

    def _power(self, a: Sum, exponent: float) -> Sum:
        term, weight = self._factored(a, divisor=exponent == -1)
        if exponent.is_integer():
            return self._gathered(_term({base: power * exponent for base, power in term}), weight**exponent)
        powers = {base: power * exponent for base, power in term if self.sign(base) > 0}
        if rest := tuple(pair for pair in term if pair[0] not in powers):
            inside = product(rest, math.copysign(1, weight))
            powers[inside] = powers.get(inside, 0.0) + exponent
        return self._gathered(_term(powers), abs(weight) ** exponent)

    def _extreme(self, kind: str, a: Sum, b: Sum) -> Sum:
        """Write max(3*x + 1, 7) as 3*max(x, 2) + 1, so that thresholds are in the input's units."""
        if side := self.sign(written(_added(a, _scaled(b, -1.0)))):
            return a if (side > 0) == (kind == "max") else b
        a, b = (b, a) if _is_constant(a) else (a, b)
        shift = self.simplify(number(a.get((), 0.0)))
        a, b = (_ordered(_added(part, _scaled(shift, -1.0))) for part in (a, b))
        scale = next(iter(a.values()))
        kind = kind if scale > 0 else "min" if kind == "max" else "max"
        operands = (written({term: weight / scale for term, weight in part.items()}) for part in (a, b))
        return _added(_alone((kind, *operands), scale), shift)

    def _of_product(self, kind: str, a: Sum) -> Sum:
        """Take the weight out of an absolute value or a logarithm."""
        if kind == "abs" and (sign := self.sign(written(a))):
            return _scaled(a, sign)
        term, weight = self._factored(a)
        if kind == "abs":
            return _alone((kind, product(term)), abs(weight))
        inside = product(term, math.copysign(1, weight))
        return _added(_alone((kind, inside)), self.simplify(number(math.log(abs(weight)))))

    def _exponential(self, a: Sum) -> Sum:
        """Turn a constant in the exponent into a weight, and logarithms into powers."""
        shift = a.pop((), 0.0)
        moved = shift if abs(shift) < 100 else 0.0  # A larger factor could overflow.
        result: Sum = {(): math.exp(moved)}
        for term in [term for term in a if len(term) == 1 and term[0][0][0] == "log" and term[0][1] == 1]:
            result = self._times(result, self._power(self.simplify(term[0][0][1]), a.pop(term)))
        rest = _added(a, self.simplify(number(shift - moved)))
        return self._times(result, _alone(("exp", written(rest)))) if rest else result

    def _symmetric(self, kind: str, a: Sum) -> Sum:
        """Make the first weight inside a cosine or an odd function positive."""
        shift = a.pop((), 0.0)
        side = math.copysign(1, next(iter(a.values())))
        factor = 1.0 if kind == "cos" else side
        shift *= side
        if kind in ("sin", "cos"):  # Take off quarter turns, which leaves the smallest phase.
            turns = round(shift / (math.pi / 2))
            shift -= turns * math.pi / 2
            turns += kind == "cos"
            kind, factor = "cos" if turns % 2 else "sin", factor * (-1 if turns % 4 > 1 else 1)
        return _alone((kind, written(_added(_scaled(a, side), self.simplify(number(shift))))), factor)
