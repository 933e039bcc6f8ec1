"""Fitting, pruning and rounding the constants of a sum of terms."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ...expressions.algebra import Algebra, Sum, Term, product
from ...expressions.expression import Expression, size, walk
from ...expressions.operators import OPERATORS
from . import subsets
from .subsets import FLOOR, Lesson

_ITERATIONS = 12
_SIGNIFICANT = 3.5  # standard errors by which a constant must differ from a simpler value to be kept
_PRECISE = 0.02  # Below this error, relative to the target's variance, simpler constants are preferred.


def _operands(expression: Expression) -> Sequence[Expression]:
    """Return the operands that may hold free numbers. A whole exponent is fixed, and so is a half."""
    if expression[0] == "^" and (2 * expression[2][1]).is_integer():
        return expression[1:2]
    return expression[1:] if expression[0] in OPERATORS else ()


def _numbers(expression: Expression) -> list[float]:
    if expression[0] == "number":
        return [expression[1]]
    return [x for operand in _operands(expression) for x in _numbers(operand)]


def _with(expression: Expression, numbers: Iterable[float | np.ndarray]) -> Expression:
    """Replace the free numbers, in the order of `_numbers`."""
    supply = iter(numbers)
    if expression[0] == "number":
        return "number", next(supply)
    operands = [_with(operand, supply) for operand in _operands(expression)]
    return expression[0], *operands, *expression[1 + len(operands) :]


def rounded(value: float, tolerance: float) -> float:
    """Return the number with the fewest significant digits within `tolerance` of `value`."""
    if not value or not tolerance > 0:
        return value
    first = math.floor(math.log10(abs(value)))
    for digits in range(15):
        if abs((short := round(value, digits - first)) - value) <= tolerance:
            return short
    return value


class Fitter:
    """Least squares on one lesson."""

    def __init__(self, algebra: Algebra, lesson: Lesson) -> None:
        self.algebra, self.lesson = algebra, lesson
        self.target, self.weights, self.rows = lesson.target, lesson.weights, lesson.rows
        self.mean = float(self.weights @ self.target)
        self.variance = float(self.weights @ (self.target - self.mean) ** 2)
        self.noise = lesson.noise * self.variance
        self._known: dict[Term, np.ndarray] = {}
        self._prices: dict[Term, float] = {}
        self._fits: dict[tuple[Term, ...], tuple[np.ndarray, float]] = {}

    def values(self, terms: Sequence[Term]) -> np.ndarray:
        for term in terms:
            if term not in self._known:
                self._known[term] = self.algebra.evaluate(product(term))
        return np.array([self._known[term] for term in terms]).reshape(len(terms), len(self.target))

    def terms(self, expressions: Iterable[Expression]) -> list[Term]:
        """Return the distinct terms of some expressions, less those without a value on every row."""
        found: dict[Term, float] = {}
        for expression in expressions:
            try:
                found |= self.algebra.simplify(expression)
            except ArithmeticError:
                continue
        return [term for term in found if term and self._is_sound(term)]

    def _is_sound(self, term: Term) -> bool:
        values = self.values([term])
        if not 1e-100 < abs(values).max() < 1e150 or values.min() == values.max():
            return False
        return all(self.algebra.sign(node[2]) for node in walk(product(term)) if node[0] == "/")

    def best(
        self, terms: Sequence[Term], most: int = subsets.MAX_TERMS, strict: bool = True
    ) -> tuple[list[list[Term]], np.ndarray]:
        """Return the best subset of each size, and its predictions. If `strict`, terms pay their full `price`."""
        sizes = np.array([self.price(t) / subsets.NODE_PRICE if strict else size(product(t)) for t in terms])
        values = self.values(terms)  # Shifted, an input that is far from zero is not mistaken for a constant.
        found = subsets.best(values - values[:, :1], sizes, self.lesson, most)
        return [[terms[i] for i in members] for members in found.members], found.fits

    def _solve(self, values: np.ndarray, ridge: float = 1e-14) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit the target with an intercept. Return the slopes, their variances per unit of error, and the residual."""
        centred = values - (values @ self.weights)[:, None]
        gram = centred * self.weights @ centred.T
        scales = 1 / np.sqrt(gram.diagonal() + 1e-300)
        inverse = np.linalg.inv(gram * scales * scales[:, None] + ridge * np.eye(len(gram)))
        target = self.target - self.mean
        slopes = inverse @ (centred @ (self.weights * target) * scales) * scales
        return slopes, inverse.diagonal() * scales**2 / self.rows, target - slopes @ centred

    def _error(self, residual: np.ndarray) -> float:
        return max(float(self.weights @ residual**2), 1e-26 * self.variance)

    def error(self, terms: Sequence[Term]) -> float:
        """Return the mean squared error of the terms' best weighted sum."""
        return self._fit(terms)[1]

    def _fit(self, terms: Sequence[Term]) -> tuple[np.ndarray, float]:
        if (known := self._fits.get(key := tuple(terms))) is None:
            slopes, _, residual = self._solve(self.values(terms))
            known = self._fits[key] = slopes, self._error(residual)
        return known

    def slopes(self, terms: Sequence[Term]) -> Sum:
        """Return the terms' least-squares weights."""
        return dict(zip(terms, self._fit(terms)[0].tolist(), strict=True))

    def price(self, term: Term) -> float:
        """What a term costs in `score`: the Bayesian information criterion's charge, and more for each node."""
        if term not in self._prices:
            part = product(term)
            self._prices[term] = math.log(self.rows) * (1 + len(_numbers(part))) + 2 * size(part)
        return self._prices[term]

    def score(self, terms: Sequence[Term]) -> float:
        """Weigh error against size. Lower is better."""
        return self.rows * math.log(max(self.error(terms), FLOOR**2 * self.variance, 1e-300)) + sum(
            map(self.price, terms)
        )

    def _derivatives(self, part: Expression) -> np.ndarray:
        """Return a term's derivatives in each of its numbers: (numbers, rows)."""
        numbers = np.array(_numbers(part))
        if not len(numbers):
            return np.empty((0, len(self.target)))
        steps = 1e-7 * abs(numbers) + 1e-100
        moved = numbers[:, None] + np.eye(len(numbers), len(numbers) + 1) * steps[:, None]
        values = self.algebra.evaluate(_with(part, moved[:, :, None]))
        return np.nan_to_num((values[:-1] - values[-1]) / steps[:, None], posinf=0, neginf=0)

    def _tune(self, parts: list[Expression]) -> tuple[list[Expression], np.ndarray]:
        """Fit the numbers inside terms by damped Gauss-Newton steps. Also return their standard errors."""
        owners = [j for j, part in enumerate(parts) for _ in _numbers(part)]
        values, damping = np.array([self.algebra.evaluate(part) for part in parts]), 1e-10
        weights, _, residual = self._solve(values)
        for _ in range(_ITERATIONS):
            numbers = np.concatenate([_numbers(part) for part in parts])
            design = np.vstack([values, *map(self._derivatives, parts)])
            slopes, variances, _ = self._solve(design, damping)
            error = self._error(residual)
            errors = np.sqrt(abs(variances[len(parts) :]) * error) / abs(weights[owners])
            for share in (1, 0.4, 0.1, 0.02):
                supply = iter((numbers + share * slopes[len(parts) :] / weights[owners]).tolist())
                moved = [_with(part, supply) for part in parts]
                trial = np.array([self.algebra.evaluate(part) for part in moved])
                if abs(trial).max() < 1e150 and self._error((fit := self._solve(trial))[2]) < error:
                    parts, values, (weights, _, residual) = moved, trial, fit
                    break
            if self._error(residual) > error * (1 - 0.2 / self.rows):
                break
        return parts, errors

    def refine(self, terms: Sequence[Term]) -> list[Term]:
        """Refit the numbers inside the terms, and drop those that the rows cannot tell from 0 or 1."""
        best, trial = list(terms), list(terms)
        while any(_numbers(product(term)) for term in trial):
            parts, errors = self._tune([product(term) for term in trial])
            if (tuned := self.terms(parts)) and self.score(tuned) < self.score(best):
                best = tuned
            numbers = np.concatenate([_numbers(part) for part in parts])
            # Try the constant that is nearest to a value at which it would vanish, and failing that the next.
            exponents = {node[2][1] for part in parts for node in walk(part) if node[0] == "^"}
            simple = [
                (i, to) for i, x in enumerate(numbers) for to in ([round(2 * x) / 2] if x in exponents else [0, 1])
            ]
            options = [(abs(numbers[i] - to) / errors[i], i, to) for i, to in simple if numbers[i] != 1]
            for _, i, to in sorted(option for option in options if option[0] < _SIGNIFICANT)[:3]:
                supply = iter([*numbers[:i].tolist(), float(to), *numbers[i + 1 :].tolist()])
                simpler = self.terms([_with(part, supply) for part in parts])
                if simpler and _bulk(simpler) < _bulk(trial):
                    trial = simpler
                    break
            else:
                break
        return trial if self.score(trial) < self.score(best) else best

    def is_precise(self, error: float) -> bool:
        return error + self.noise < _PRECISE * self.variance

    def tolerance(self, error: float) -> float:
        """How far rounding one constant may move the predictions, as a root mean square."""
        share = 2 / math.sqrt(max(self.rows, 200)) if self.is_precise(error) else 0.015
        return max(share * math.sqrt(error + self.noise), 1e-13 * math.sqrt(self.variance), 4e-16 * abs(self.mean))

    def shorten(self, term: Term, weight: float, error: float) -> Term:
        """Round the numbers inside a term. What a change of its weight would make up for does not count."""
        count = sum(node[0] in ("number", "lookup") for base, _ in term for node in walk(base))
        count += sum(2 * power % 1 > 0 for _, power in term)
        if not count:
            return term
        allowed = math.sqrt(2 * count) * self.tolerance(error)
        old = self.values([term])[0]
        old = old - self.weights @ old
        for digits in (2, 3, 4, 5, 6, 8, 10, 13)[not self.is_precise(error) :]:
            short = tuple((_short(base, digits), _digits(power, digits)) for base, power in term)
            new = self.values([short])[0]
            new = new - self.weights @ new
            rest = old - new * (self.weights @ (new * old) / (self.weights @ new**2))
            if abs(weight) * np.sqrt(self.weights @ rest**2) <= allowed:
                # A factor that has become 1 is no longer written.
                tidy = self.terms([product(short)]) if {-1, 1} & set(_numbers(product(short))) else [short]
                if len(tidy) == 1:
                    return tidy[0]
        return term

    def intercept(self, weights: Sum) -> float:
        return self.mean - float(np.array(list(weights.values())) @ self.values(list(weights)) @ self.weights)

    def finish(self, terms: Sequence[Term]) -> Sum:
        """Return rounded weights, the strongest first, and an intercept unless a precise fit does as well without."""
        values = self.values(terms)
        slopes, error = self._fit(terms)
        tolerance, centre = self.tolerance(error), values @ self.weights
        if self.is_precise(error):
            roots, scales = np.sqrt(self.weights), abs(values).max(axis=1)
            direct = np.linalg.lstsq((values * roots).T / scales, self.target * roots, rcond=None)[0] / scales
            if self._error(self.target - direct @ values) < error * (1 + _SIGNIFICANT**2 / max(self.rows, 200)):
                slopes, centre = direct, None
        spreads = np.sqrt((values if centre is None else values - centre[:, None]) ** 2 @ self.weights)
        short = [
            rounded(x, min(tolerance / s, 0.05 * abs(x)))
            for x, s in zip(slopes.tolist(), spreads.tolist(), strict=True)
        ]
        result = {terms[j]: short[j] for j in np.argsort(-abs(slopes) * spreads, kind="stable").tolist()}
        if centre is not None:
            intercept = self.intercept(result)
            result[()] = rounded(intercept, tolerance) if abs(intercept) > tolerance else 0.0
        return {term: weight for term, weight in result.items() if weight}


def _bulk(terms: Sequence[Term]) -> tuple[int, int]:
    parts = [product(term) for term in terms]
    return sum(x != 1 for part in parts for x in _numbers(part)), sum(map(size, parts))


def _digits(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _short(expression: Expression, digits: int) -> Expression:
    """Round every number, and a category's values, to so many significant digits."""
    kind = expression[0]
    if kind in OPERATORS:
        return kind, *[_short(operand, digits) for operand in expression[1:]]
    if kind == "lookup":
        pairs = tuple((level, _digits(value, digits)) for level, value in expression[2])
        return kind, expression[1], pairs, _digits(expression[3], digits)
    return (kind, _digits(expression[1], digits)) if kind == "number" else expression
