"""A fitted formula as plain data: what is printed, its constants, and what its prediction intervals need."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..expressions.analysis import gradient
from ..expressions.expression import Expression, evaluate, is_indicator, walk

Leaves = Callable[[Expression], np.ndarray]
ENOUGH_BEYOND = 5  # With this many held-out errors beyond a quantile, it needs no help from Student's distribution.
MAX_REACH = 10  # No interval claims to miss less often than once in this many times the rows that it has seen.


@dataclass(frozen=True)
class Constant:
    """A fitted constant of a formula.

    Attributes
    ----------
    name : str
        Its name in the formula's shape.
    value : float
        Its least-squares value, unrounded.
    standard_error : float
        Infinite where the rows cannot tell it apart from the other constants.
    low, high : float
        The ends of its 95% confidence interval.
    unit : str or None
        Its unit, if units were given and they determine it. It is "" for a pure number.
    """

    name: str
    value: float
    standard_error: float
    low: float
    high: float
    unit: str | None = None


@dataclass(frozen=True)
class Uncertainty:
    """How far new rows may lie from a formula. An error's scale combines `noise` with the constants' covariance."""

    noise: float  # the standard deviation of a row about the law
    relative: bool  # whether `noise` is a share of the prediction
    logarithmic: bool  # whether such errors are as likely to halve the prediction as to double it
    nonnegative: bool  # whether the target stops at zero
    rows: int  # independent rows: the groups, if there are any
    degrees_of_freedom: int
    covariance_root: tuple[tuple[float, ...], ...]  # R, with a row for each column of `jacobian`; the covariance is RR'
    shares: tuple[float, ...]  # rising: the chance that a new error, in its scale, is within each of `quantiles`
    quantiles: tuple[float, ...]

    def multiple(self, coverage: float) -> float:
        """Return how many of its scales an error stays within, with the chance `coverage`."""
        if self.degrees_of_freedom < 1 or (1 - coverage) * MAX_REACH * (self.rows + 1) < 1:
            return math.inf
        held_out = float(np.interp(coverage, self.shares, self.quantiles))
        if (1 - coverage) * (self.rows + 1) >= ENOUGH_BEYOND:
            return held_out
        # Beyond the largest error seen, the tail grows from it as Student's does.
        normal, seen = (student(self.degrees_of_freedom, share) for share in (coverage, self.shares[-1]))
        return max(normal, held_out * max(1.0, normal / seen) if self.rows >= 4 * ENOUGH_BEYOND else held_out)


@dataclass(frozen=True)
class Entry:
    """One point of a stored size/accuracy front. Files of format 1 hold only its first three fields."""

    expression: Expression  # as printed, with rounded numbers
    n_terms: int
    cv_score: float
    shape: Expression | None = None  # with the leaf ("constant", name) for each of `constants`
    constants: tuple[Constant, ...] = ()
    uncertainty: Uncertainty | None = None

    def interval(self, leaves: Leaves, coverage: float) -> tuple[Any, Any]:
        """Return the ends of each row's prediction interval, which broadcast against the leaves.

        They are infinite where the training rows cannot support `coverage`, and NaN where the formula has no value.
        """
        if self.shape is None or (known := self.uncertainty) is None:
            raise ValueError("this formula was saved without its errors; fit the model again to get intervals")
        _, slopes = jacobian(self.shape, {constant.name: constant.value for constant in self.constants}, leaves)
        with np.errstate(all="ignore"):
            value = evaluate(self.expression, leaves)
            value = np.where(np.isfinite(value), value, np.nan)
            variance = np.square(known.noise * (value if known.relative else 1.0))
            if slopes.size:
                variance = variance + np.square(slopes @ np.array(known.covariance_root)).sum(axis=-1)
            if (multiple := known.multiple(coverage)) == math.inf:
                return value - math.inf, value + math.inf
            width, ends = multiple * np.sqrt(variance), (value, value)
            if known.logarithmic:  # Near a zero of the formula, the constants' errors are no share of its value.
                share = np.fmin(width / np.abs(value), 2 * multiple * known.noise)
                ends = value * np.exp(-np.sign(value) * share), value * np.exp(np.sign(value) * share)
                width = np.maximum(width - share * np.abs(value), 0.0)
            return np.maximum(ends[0] - width, np.where(known.nonnegative & (value >= 0), 0, -np.inf)), ends[1] + width


def student(degrees_of_freedom: int, coverage: float) -> float:
    """Return the half width of the central interval of Student's distribution."""
    from scipy.special import stdtrit  # Loading a model and predicting do without SciPy.

    return float(stdtrit(degrees_of_freedom, (1 + coverage) / 2)) if degrees_of_freedom > 0 else math.inf


def fitted_lookups(shape: Expression) -> list[Expression]:
    """Return the lookups whose values were fitted, each once. A test for one level has nothing to fit."""
    return list(dict.fromkeys(node for node in walk(shape) if node[0] == "lookup" and not is_indicator(*node[2:])))


def jacobian(shape: Expression, values: Mapping[str, float], leaves: Leaves) -> tuple[Any, np.ndarray]:
    """Return the shape's value, and its derivatives along a last axis.

    They are in each of `values` and then, for each fitted lookup, in the value of each pair and in the default.
    """
    constants = {("constant", name): np.float64(value) for name, value in values.items()}
    lookups = fitted_lookups(shape)
    value, slopes = gradient(
        shape, [*constants, *lookups], lambda leaf: constants[leaf] if leaf[0] == "constant" else leaves(leaf)
    )
    columns = slopes[: len(constants)]
    for (_, index, pairs, _), slope in zip(lookups, slopes[len(constants) :], strict=True):
        places = leaves(("lookup", index, tuple((pair[0], i) for i, pair in enumerate(pairs)), len(pairs)))
        columns += [slope * (places == i) for i in range(len(pairs) + 1)]
    matrix = np.empty((len(columns), *np.shape(value)))
    for i, column in enumerate(columns):
        matrix[i] = column
    return value, np.moveaxis(matrix, 0, -1)
