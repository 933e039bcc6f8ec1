"""Fitting, pruning and rounding the constants of a sum of terms."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...model.algebra import Algebra, Sum, Term, product
from ...model.expression import Expression, evaluate, size, substitute, walk
from . import subsets
from .subsets import FLOOR

_ITERATIONS = 12
_SIGNIFICANT = 3.5  # standard errors by which a constant must differ from a simpler value to be kept
_PRECISE = 0.02  # Below this error, relative to the target's variance, simpler constants are preferred.


def _numbers(expression: Expression) -> list[float]:
    found: list[float] = []
    substitute(expression, lambda leaf: found.append(leaf[1]) or leaf if leaf[0] == "number" else leaf)  # type: ignore[func-returns-value]
    return found


def _with(expression: Expression, numbers: Iterable[float | np.ndarray]) -> Expression:
    supply = iter(numbers)
    return substitute(expression, lambda leaf: ("number", next(supply)) if leaf[0] == "number" else leaf)


def rounded(value: float, tolerance: float) -> float:
    """Return the number with the fewest significant digits within `tolerance` of `value`."""
    if not value or not tolerance > 0:
        return value
    first = math.floor(math.log10(abs(value)))
    for digits in range(15):
        if abs((short := round(value, digits - first)) - value) <= tolerance:
            return short
    return value


@dataclass(frozen=True)
class Fitter:
    """Least squares on one set of rows. A row of weight 0 only has to lie where the terms have a value."""

    algebra: Algebra
    target: np.ndarray
    weights: np.ndarray  # summing to 1

    @cached_property
    def rows(self) -> int:
        return int(np.count_nonzero(self.weights))

    @cached_property
    def variance(self) -> float:
        return float(self.weights @ (self.target - self.weights @ self.target) ** 2)

    @cached_property
    def _known(self) -> dict[Term, np.ndarray]:
        return {}

    def evaluate(self, expression: Expression) -> np.ndarray:
        return evaluate(expression, self.algebra.table, self.algebra.inputs)

    def values(self, terms: Sequence[Term]) -> np.ndarray:
        for term in terms:
            if term not in self._known:
                self._known[term] = self.evaluate(product(term))
        return np.reshape([self._known[term] for term in terms], (len(terms), len(self.target)))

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

    def best(self, terms: Sequence[Term], most: int = subsets.MAX_TERMS) -> tuple[list[list[Term]], np.ndarray]:
        """Return the best subset of each size, and its predictions."""
        sizes = np.array([size(product(term)) for term in terms])
        found = subsets.best(self.values(terms), sizes, self.target, self.weights, most)
        return [[terms[i] for i in members] for members in found.members], found.fits

    def _solve(self, values: np.ndarray, ridge: float = 1e-14) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit the target with an intercept. Return the slopes, their variances per unit of error, and the residual."""
        centred = values - (values @ self.weights)[:, None]
        gram = centred * self.weights @ centred.T
        scales = 1 / np.sqrt(gram.diagonal() + 1e-300)
        inverse = np.linalg.inv(gram * scales * scales[:, None] + ridge * np.eye(len(gram)))
        target = self.target - self.weights @ self.target
        slopes = inverse @ (centred @ (self.weights * target) * scales) * scales
        return slopes, inverse.diagonal() * scales**2 / self.rows, target - slopes @ centred

    def _error(self, residual: np.ndarray) -> float:
        return max(float(self.weights @ residual**2), 1e-26 * self.variance)

    def error(self, terms: Sequence[Term]) -> float:
        """Return the mean squared error of the terms' best weighted sum."""
        return self._error(self._solve(self.values(terms))[2])

    def score(self, terms: Sequence[Term]) -> float:
        """Weigh error against size, as the Bayesian information criterion does. Lower is better."""
        parts = [product(term) for term in terms]
        free = len(parts) + sum(len(_numbers(part)) for part in parts)
        price = math.log(self.rows) * free + 2 * sum(map(size, parts))
        return self.rows * math.log(max(self.error(terms), FLOOR**2 * self.variance)) + price

    def _slopes(self, part: Expression) -> np.ndarray:
        """Return a term's derivatives in each of its numbers: (numbers, rows)."""
        numbers = np.array(_numbers(part))
        if not len(numbers):
            return np.empty((0, len(self.target)))
        steps = 1e-7 * abs(numbers) + 1e-100
        moved = numbers[:, None] + np.eye(len(numbers), len(numbers) + 1) * steps[:, None]
        values = self.evaluate(_with(part, moved[:, :, None]))
        return np.nan_to_num((values[:-1] - values[-1]) / steps[:, None], posinf=0, neginf=0)

    def _tune(self, parts: list[Expression]) -> tuple[list[Expression], np.ndarray]:
        """Fit the numbers inside terms by damped Gauss-Newton steps. Also return their standard errors."""
        owners = [j for j, part in enumerate(parts) for _ in _numbers(part)]
        values, damping = np.array([self.evaluate(part) for part in parts]), 1e-10
        weights, _, residual = self._solve(values)
        for _ in range(_ITERATIONS):
            numbers = np.concatenate([_numbers(part) for part in parts])
            design = np.vstack([values, *map(self._slopes, parts)])
            slopes, variances, _ = self._solve(design, damping)
            error = self._error(residual)
            errors = np.sqrt(abs(variances[len(parts) :]) * error) / abs(weights[owners])
            for share in (1, 0.4, 0.1, 0.02):
                supply = iter((numbers + share * slopes[len(parts) :] / weights[owners]).tolist())
                moved = [_with(part, supply) for part in parts]
                trial = np.array([self.evaluate(part) for part in moved])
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
            options = [(abs(x - to) / errors[i], i, to) for i, x in enumerate(numbers) if x != 1 for to in (0, 1)]
            for _, i, to in sorted(option for option in options if option[0] < _SIGNIFICANT)[:3]:
                supply = iter([*numbers[:i].tolist(), float(to), *numbers[i + 1 :].tolist()])
                simpler = self.terms([_with(part, supply) for part in parts])
                if simpler and _bulk(simpler) < _bulk(trial):
                    trial = simpler
                    break
            else:
                break
        return trial if self.score(trial) < self.score(best) else best

    def tolerance(self, error: float) -> float:
        """How far rounding one constant may move the predictions, as a root mean square."""
        share = 2 / math.sqrt(max(self.rows, 200)) if error < _PRECISE * self.variance else 0.015
        return max(share * math.sqrt(error), 1e-13 * math.sqrt(self.variance), 4e-16 * float(abs(self.target).max()))

    def shorten(self, term: Term, weight: float, tolerance: float) -> Term:
        """Round the numbers inside a term. What a change of its weight would make up for does not count."""
        part = product(term)
        if not any(node[0] in ("number", "lookup") for node in walk(part)):
            return term
        allowed = tolerance / abs(weight) if weight else 0.0
        values = np.vstack([self.values([term]), self._slopes(part)])
        values -= (values @ self.weights)[:, None]
        gram = values * self.weights @ values.T
        effects = np.sqrt(abs(gram.diagonal()[1:] - gram[0, 1:] ** 2 / gram[0, 0])) + 1e-300
        for share in (1, 0.03, 1e-3):
            limits = (share * allowed / effects).tolist()
            numbers = (rounded(x, min(limit, 0.05 * abs(x))) for x, limit in zip(_numbers(part), limits, strict=True))
            short = self.terms([substitute(_with(part, numbers), lambda leaf: _short_lookup(leaf, 0.005 * share))])  # noqa: B023
            if len(short) == 1:
                new = self.values(short)[0]
                new = new - self.weights @ new
                rest = values[0] - new * (self.weights @ (new * values[0]) / (self.weights @ new**2))
                if self.weights @ rest**2 <= 4 * len(values) * allowed**2:
                    return short[0]
        return term

    def weigh(self, terms: Sequence[Term]) -> Sum:
        """Return the terms' least-squares weights, the strongest term first."""
        values = self.values(terms)
        error = self.error(terms) / self.variance
        slopes = self._solve(values, subsets.shrinkage(error, self.rows) + 1e-16)[0]
        return {terms[j]: float(slopes[j]) for j in np.argsort(-abs(slopes) * values.std(axis=1), kind="stable")}

    def finish(self, weights: Sum) -> Sum:
        """Round the weights, and add an intercept unless a precise fit does as well without."""
        values, slopes = self.values(list(weights)), np.array(list(weights.values()))
        residual = self.target - slopes @ values
        error = self._error(residual - self.weights @ residual)
        tolerance, centre = self.tolerance(error), values @ self.weights
        if error < _PRECISE * self.variance:
            roots, scales = np.sqrt(self.weights), abs(values).max(axis=1)
            direct = np.linalg.lstsq((values * roots).T / scales, self.target * roots, rcond=None)[0] / scales
            if self._error(self.target - direct @ values) < error * (1 + _SIGNIFICANT**2 / max(self.rows, 200)):
                slopes, centre = direct, None
        spreads = np.sqrt((values if centre is None else values - centre[:, None]) ** 2 @ self.weights)
        short = [
            rounded(x, min(tolerance / s, 0.05 * abs(x)))
            for x, s in zip(slopes.tolist(), spreads.tolist(), strict=True)
        ]
        result = dict(zip(weights, short, strict=True))
        if centre is not None:
            intercept = float(self.weights @ (self.target - short @ values))
            result[()] = rounded(intercept, tolerance) if abs(intercept) > tolerance else 0.0
        return {term: weight for term, weight in result.items() if weight}


def _bulk(terms: Sequence[Term]) -> tuple[int, int]:
    parts = [product(term) for term in terms]
    return sum(x != 1 for part in parts for x in _numbers(part)), sum(map(size, parts))


def _short_lookup(leaf: Expression, tolerance: float) -> Expression:
    """Round a category's values, which have a spread of about 1."""
    if leaf[0] != "lookup":
        return leaf
    return *leaf[:2], tuple((level, rounded(x, tolerance)) for level, x in leaf[2]), rounded(leaf[3], tolerance)
