"""A fitted formula as plain data: what is printed, its constants, and what its prediction intervals need."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from ..expressions.analysis import gradient
from ..expressions.expression import Expression, evaluate, is_indicator, number, substitute, total, walk
from .conversion import polyline
from .intervals import TINY, UNBOUNDED, Ends, Leaves, Quantiles, Range, Steps, Term, compute, floored, furthest, widened

_NUDGE = 1e-5  # of a constant's standard error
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
    quantiles: Quantiles  # of the held-out errors, each in its scale
    ranges: tuple[Range, ...] = ()  # of the inputs that the formula reads
    gaps: tuple[Term, ...] = ()  # how far the value may be out where an input's gap was filled
    trusted: bool = False  # whether the shape is the user's own, and so is taken to hold outside the ranges

    def multiples(self, coverage: float) -> np.ndarray:
        """Return how many of its scales an interval reaches below and above, at each of the quantiles' knots."""
        held_out = self.quantiles.at(coverage)
        if self.degrees_of_freedom < 1 or (1 - coverage) * MAX_REACH * (self.rows + 1) < 1:
            return held_out + math.inf
        if (1 - coverage) * (self.rows + 1) >= ENOUGH_BEYOND:
            return held_out
        # Beyond the largest error seen, the tail grows from it as Student's does.
        normal, seen = (student(self.degrees_of_freedom, share) for share in (coverage, self.rows / (self.rows + 1)))
        return np.maximum(normal, held_out * (max(1.0, normal / seen) if self.rows >= 4 * ENOUGH_BEYOND else 1.0))


@dataclass(frozen=True)
class Entry:
    """One point of a stored size/accuracy front. Files of format 1 hold only its first three fields."""

    expression: Expression  # as printed, with rounded numbers
    n_terms: int
    cv_score: float
    shape: Expression | None = None  # with the leaf ("constant", name) for each of `constants`
    constants: tuple[Constant, ...] = ()
    uncertainty: Uncertainty | None = None

    @property
    def known(self) -> Uncertainty:
        if self.uncertainty is None:
            raise ValueError(
                "this formula has no intervals: it is of log-odds, or was saved without its errors; "
                "for a regressor, fit the model again to get intervals"
            )
        return self.uncertainty

    def interval(self, leaves: Leaves, coverage: float) -> tuple[Any, Any]:
        """Return the ends of each row's prediction interval, which broadcast against the leaves.

        They are infinite where the training rows cannot support `coverage`, and NaN where the formula has no value.
        """
        with np.errstate(all="ignore"):
            value = evaluate(self.expression, leaves)
        return compute(self, np.where(np.isfinite(value), value, np.nan), leaves, coverage)

    def ends(self, prediction: Expression, coverage: float, steps: Steps) -> Ends:
        known, multiples = self.known, self.known.multiples(coverage)
        sides = [UNBOUNDED, UNBOUNDED]
        if np.isfinite([*multiples.flat, known.noise, *np.ravel(known.covariance_root)]).all():
            noise = ("*", number(known.noise), prediction) if known.relative else number(known.noise)
            variances = [
                ("^", part, number(2)) for part in (noise, *self._doubts(steps), *map(Term.expression, known.gaps))
            ]
            scale = steps.add(("sqrt", total(variances)))
            reaches = [steps.add(polyline(prediction, known.quantiles.knots, side.tolist())) for side in multiples]
            sides = [("*", reach, scale) for reach in reaches]
            if known.logarithmic:
                sides = [
                    _as_ratio(prediction, *side, known.noise, steps)
                    for side in zip(sides, reaches, (-1, 1), strict=True)
                ]
        ends = widened(prediction, sides[0], sides[1], () if known.trusted else known.ranges, steps)
        ends = ends._replace(distance=steps.add(furthest(known.ranges))) if known.trusted else ends
        # A law that goes below zero outside the training range may be right. The floor is then minus infinity.
        below_zero = "*", ("*", ("min", prediction, number(0)), ends.distance), number(1e300)
        return floored(ends, steps.add(("*", below_zero, number(1e300)))) if known.nonnegative else ends

    def _doubts(self, steps: Steps) -> list[Expression]:
        """Return the change in the value along each column of the covariance's root, by finite differences."""
        assert self.shape is not None
        shape, lookups = self.shape, fitted_lookups(self.shape)

        def moved(changes: Iterator[float]) -> Expression:
            leaves = {("constant", each.name): number(each.value + next(changes)) for each in self.constants}
            for lookup in lookups:
                _, index, pairs, default = lookup
                pairs = tuple((level, value + next(changes)) for level, value in pairs)
                leaves[lookup] = "lookup", index, pairs, default + next(changes)
            return steps.add(substitute(shape, leaves))

        columns = [column for column in (_NUDGE * np.transpose(self.known.covariance_root)).tolist() if any(column)]
        start = moved(repeat(0.0)) if columns else number(0)
        return [("/", ("-", moved(iter(column)), start), number(_NUDGE)) for column in columns]


def _as_ratio(
    value: Expression, width: Expression, reach: Expression, sign: int, noise: float, steps: Steps
) -> Expression:
    """Return how far an end lies on the side `sign`, if `width` is on the log scale.

    Near a zero of the formula the constants' errors are no share of its value, so the share has a limit.
    """
    size = "max", ("abs", value), TINY
    share = steps.add(("min", ("*", width, ("^", size, number(-1))), ("*", reach, number(2 * noise))))
    changes = [("*", value, ("-", ("exp", ("*", share, number(way))), number(1))) for way in (-1, 1)]
    change = ("max", *changes) if sign > 0 else ("neg", ("min", *changes))
    return "+", change, ("max", ("-", width, ("*", share, size)), number(0))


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
