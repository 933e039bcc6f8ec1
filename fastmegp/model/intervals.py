"""Prediction intervals as plain data. Their ends are expressions, which `predict_interval` and every export share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._runtime import checks
from ..expressions.expression import Expression, evaluate, number, total
from .columns import Column, Input, given
from .conversion import from_column, largest, polyline

Leaves = Callable[[Expression], np.ndarray]
TINY = number(1e-300)  # No width is zero, so that any can be made infinite by a factor.
UNBOUNDED = number(math.inf)


class Steps(list[Expression]):
    """Expressions to compute in order. Each may read the earlier ones."""

    def add(self, expression: Expression) -> Expression:
        """Return the leaf that stands for `expression` from here on."""
        self.append(expression)
        return "step", len(self) - 1


class Ends(NamedTuple):
    """A row's interval, and how far its furthest input is outside the training range, in widths of that range."""

    low: Expression
    high: Expression
    distance: Expression


@dataclass(frozen=True)
class Limits:
    """The target's extremes, where so many rows lie exactly on one that it is a limit, as for a yield of 100."""

    least: float | None = None
    most: float | None = None


class Bounded(Protocol):
    """A model's `Intervals`, or a formula's `Entry`."""

    def ends(self, prediction: Expression, coverage: float, steps: Steps) -> Ends:
        """Return the interval round a leaf, and add to `steps` what it reads."""


@dataclass(frozen=True)
class Range:
    """The training range of a numeric input that matters."""

    input: int
    low: float
    high: float
    swing: float = 0.0  # how far the target may move while the input moves by the range's width

    def distance(self) -> Expression:
        """How far a row is outside, in widths of the range."""
        x = ("input", self.input)
        beyond = ("max", ("-", number(self.low), x), ("-", x, number(self.high)))
        return "/", ("max", beyond, number(0)), number(self.high - self.low)


@dataclass(frozen=True)
class Quantiles:
    """How many of its scales a row's interval reaches to each side, for each coverage and at each knot."""

    coverages: tuple[float, ...]  # rising
    knots: tuple[float, ...]  # rising predictions
    below: tuple[tuple[float, ...], ...]  # by knot, and then by coverage
    above: tuple[tuple[float, ...], ...]

    def at(self, coverage: float) -> np.ndarray:
        """Return the multiples below and above: (2, knots)."""
        sides = self.below, self.above
        return np.array([[np.interp(coverage, self.coverages, row) for row in side] for side in sides])


@dataclass(frozen=True)
class Term:
    """A multiple of a derived column."""

    column: Column
    weight: float = 1.0

    def expression(self) -> Expression:
        return "*", number(self.weight), from_column(self.column)


@dataclass(frozen=True, kw_only=True)
class Spread:
    """A row's scale of error.

    It is `(prediction + shift)**power * exp(polyline of the prediction + terms) * sqrt(1 + unknowns)`.
    """

    power: float
    shift: float
    knots: tuple[float, ...]
    values: tuple[float, ...]
    terms: tuple[Term, ...]
    unknowns: tuple[Term, ...] = ()  # gaps and new levels, of which training had too few to learn from

    def scale(self, prediction: Expression) -> Expression:
        terms, unknowns = ([term.expression() for term in part] for part in (self.terms, self.unknowns))
        scale = "exp", total([polyline(prediction, self.knots, self.values), *terms])
        size = "^", ("+", ("max", prediction, number(0)), number(self.shift)), number(self.power)
        return "*", ("*", size, scale), ("sqrt", total([number(1), *unknowns]))


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """How far new rows may lie from an ensemble's predictions."""

    quantiles: Quantiles
    spread: Spread
    ranges: tuple[Range, ...]
    nonnegative: bool
    limits: Limits
    max_coverage: float  # the most that the held-out rows support

    def ends(self, prediction: Expression, coverage: float, steps: Steps) -> Ends:
        below, above, limits = UNBOUNDED, UNBOUNDED, None
        if coverage <= self.max_coverage + 1e-12:
            scale, knots = steps.add(self.spread.scale(prediction)), self.quantiles.knots
            below, above = (("*", scale, polyline(prediction, knots, side)) for side in self.quantiles.at(coverage))
            limits = self.limits
        ends = widened(prediction, below, above, self.ranges, steps, limits)
        return floored(ends, number(0)) if self.nonnegative else ends


def checked(coverage: Any) -> float:
    return checks.bounded("coverage", coverage, 0.001, 0.999)


def furthest(ranges: Sequence[Range]) -> Expression:
    return largest([limits.distance() for limits in ranges] or [number(0)])


def widened(
    prediction: Expression,
    below: Expression,
    above: Expression,
    ranges: Sequence[Range],
    steps: Steps,
    limits: Limits | None = None,
) -> Ends:
    """Return the ends at these distances from the prediction, for a row that is inside the `ranges`.

    At d widths outside, each distance grows by d times the input's swing, and is then divided by 1 - d.
    The `limits` give way by as much as an interval of no width would grow.
    """
    distance = steps.add(furthest(ranges))
    # A power, since Python and SQLite refuse to divide by zero.
    factor = steps.add(("^", ("max", ("-", number(1), distance), number(0)), number(-1)))
    drifts = [("*", number(each.swing), each.distance()) for each in ranges if each.swing]
    drift = steps.add(largest([TINY, *drifts]))
    below, above = (("*", ("+", side, drift), factor) for side in (below, above))
    low: Expression = ("-", prediction, below)
    high: Expression = ("+", prediction, above)
    if limits and limits.least is not None:
        low = "max", low, ("-", ("min", prediction, number(limits.least)), ("*", drift, factor))
    if limits and limits.most is not None:
        high = "min", high, ("+", ("max", prediction, number(limits.most)), ("*", drift, factor))
    return Ends(low, high, distance)


def floored(ends: Ends, floor: Expression) -> Ends:
    return ends._replace(low=("max", ends.low, floor), high=("max", ends.high, floor))


def compute(bounded: Bounded, predicted: Any, leaves: Leaves, coverage: float) -> tuple[Any, Any]:
    """Return the lower and upper ends for these predictions, of the rows that `leaves` reads."""
    steps, values = Steps([UNBOUNDED]), [predicted]
    ends = bounded.ends(("step", 0), coverage, steps)

    def leaf(node: Expression) -> Any:
        return values[node[1]] if node[0] == "step" else leaves(node)

    with np.errstate(all="ignore"):
        for step in steps[1:]:
            values.append(evaluate(step, leaf))
        return evaluate(ends.low, leaf), evaluate(ends.high, leaf)


def outside(ranges: Sequence[Range], table: np.ndarray, inputs: tuple[Input, ...], by_input: bool) -> np.ndarray:
    """Return whether each row of an encoded table, or each of its cells, is outside the ranges."""
    cells = np.zeros((len(table), len(given(inputs))), bool)
    for limits in ranges:
        cells[:, limits.input] = (table[:, limits.input] < limits.low) | (table[:, limits.input] > limits.high)
    return cells if by_input else np.asarray(cells.any(axis=1))
