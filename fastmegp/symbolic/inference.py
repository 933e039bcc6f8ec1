"""From a fitted candidate to what users see: rounded constants, their errors, a held-out score and intervals."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..data import conformal
from ..expressions.expression import Expression, evaluate, inputs_read, leaves_of, walk
from ..model.columns import Missing
from ..model.entry import Constant, Entry, Uncertainty, fitted_lookups, jacobian, student
from ..model.intervals import Leaves, Term
from . import proofs
from .linearised import ALONE, HeldOut, Linearised
from .problem import MAX_ROWS, Candidate, Problem
from .rounding import rounded, with_numbers

PRECISION = 4e-15  # Errors below this share of the target are the arithmetic's.
RELATIVE_EVIDENCE = 3.0  # the gain in log likelihood for which intervals grow with the value
_SIGN_ROWS = 10  # A target stops at zero if none of at least so many rows is negative.


@dataclass(frozen=True)
class Rows:
    """The rows that are read, which are the first."""

    leaves: Leaves
    y: np.ndarray
    weights: np.ndarray  # with a mean of 1
    groups: np.ndarray | None  # numbered without holes; None unless there are several, and some have several rows

    @classmethod
    def of(cls, problem: Problem) -> "Rows":
        y, weights, groups = problem.y[:MAX_ROWS], problem.weights[:MAX_ROWS], None
        if problem.groups is not None:
            labels, codes = np.unique(problem.groups[:MAX_ROWS], return_inverse=True)
            groups = codes if 1 < len(labels) < len(y) else None
        return cls(leaves_of(problem.table[:MAX_ROWS], problem.inputs), y, weights / weights.mean(), groups)

    def predict(self, expression: Expression) -> np.ndarray:
        return evaluate(expression, self.leaves) + np.zeros(len(self.y))

    @property
    def independent(self) -> int:
        return len(self.y) if self.groups is None else int(self.groups.max()) + 1

    @property
    def effective(self) -> float:
        """Kish's number of equally weighted, independent rows that would say as much."""
        weights = self.weights if self.groups is None else np.bincount(self.groups, self.weights)
        return float(weights.sum() ** 2 / (weights @ weights))


def magnitude(prediction: np.ndarray) -> np.ndarray:
    """Return what relative errors are shares of. Where the prediction is zero, that is the least of the others."""
    size = np.abs(prediction)
    return np.where(size > 0, size, size.min(where=size > 0, initial=size.max() or 1.0))


def log_likelihood(errors: np.ndarray, scale: np.ndarray) -> float:
    """Return the log likelihood of normal errors in proportion to `scale`, less a term that depends on their number."""
    return float(-len(errors) / 2 * np.log(np.mean(np.square(errors / scale)) + 1e-300) - np.log(scale).sum())


def describe(problem: Problem, candidate: Candidate) -> Entry:
    """Round a candidate's constants, and work out their errors, its held-out score and its prediction intervals."""
    with np.errstate(all="ignore"):
        return _describe(problem, candidate, Rows.of(problem))


def _describe(problem: Problem, candidate: Candidate, rows: Rows) -> Entry:
    count, named = len(rows.y), len(candidate.values)
    fitted, slopes = jacobian(candidate.shape, candidate.values, rows.leaves)
    fitted, slopes = fitted + np.zeros(count), np.broadcast_to(slopes, (count, slopes.shape[-1]))
    root = np.sqrt(rows.weights) / (magnitude(fitted) if candidate.relative else np.abs(rows.y).max() or 1.0)
    linear = Linearised.of(slopes * root[:, None], named)
    residuals = (rows.y - fitted) * root
    step = linear.basis.T @ residuals
    held_out = linear.held_out(residuals - linear.basis @ step, rows.groups)

    spare = count - linear.basis.shape[1]
    variance = float(residuals @ residuals) / max(spare, 1)
    expression = _printed(problem, candidate, rows, root, linear, step, variance)
    printed = rows.predict(expression)
    errors = _held_out_errors(rows, expression, printed, held_out, root, math.sqrt(variance))

    freedom = spare if rows.groups is None else min(spare, rows.independent - 1)
    covariance_root = linear.inverse @ held_out.spread
    deviations = np.hypot.reduce(covariance_root[:named], axis=1, initial=0.0)
    deviations = np.maximum(deviations, linear.errors[:named] * _least_noise(rows, root))
    deviations = np.where(linear.determined[:named] & (freedom > 0), deviations, math.inf).tolist()
    reach = student(freedom, 0.95)
    constants = tuple(
        Constant(name, float(value), error, float(value - reach * error), float(value + reach * error))
        for (name, value), error in zip(candidate.values.items(), deviations, strict=True)
    )
    covariance_root = np.hstack([covariance_root, _unseen_levels(candidate, linear.lengths)])
    numeric = [i for i in inputs_read(expression) if problem.inputs[i].levels is None and not problem.inputs[i].part]
    gaps = tuple(_gap(rows, expression, printed, i, problem.inputs[i].fill) for i in numeric)
    doubt = np.square(slopes @ covariance_root).sum(axis=1)
    doubt += sum(np.square(rows.predict(term.expression())) for term in gaps)
    uncertainty = _uncertainty(rows, candidate.relative, printed, errors, doubt, held_out, freedom, covariance_root)
    uncertainty = replace(uncertainty, ranges=conformal.ranges(problem.table, [(i, 0.0) for i in numeric]), gaps=gaps)
    score = _score(rows, errors, candidate.choices) if spare else math.nan
    return Entry(expression, _count_terms(expression), score, candidate.shape, constants, uncertainty)


def _least_noise(rows: Rows, root: np.ndarray) -> float:
    """Return the weighted noise that the arithmetic leaves, even where the errors happen to be zero."""
    return PRECISION / 10 * float(np.linalg.norm(rows.y * root))


def _printed(
    problem: Problem,
    candidate: Candidate,
    rows: Rows,
    root: np.ndarray,
    linear: Linearised,
    step: np.ndarray,
    variance: float,
) -> Expression:
    """Return the formula with rounded constants. Rounding keeps its sign on the rows, and what was proved of it."""
    exact = with_numbers(candidate.shape, candidate.values)
    if not (named := len(candidate.values)):
        return exact
    ranges, positive = proofs.ranges_of(problem.table, problem.inputs), rows.predict(exact).min() >= 0

    def written(values: np.ndarray) -> Expression:
        return with_numbers(candidate.shape, dict(zip(candidate.values, values.tolist(), strict=True)))

    def proved(expression: Expression) -> bool:
        trends = (proofs.monotonic(expression, *pair, ranges) for pair in problem.monotonic.items())
        return proofs.finite(expression, ranges) and all(trends)

    def loss(values: np.ndarray, proving: bool = False) -> float:
        prediction = rows.predict(expression := written(values))
        if (positive and prediction.min() < 0) or (proving and not proved(expression)):
            return math.inf
        return float(np.square((rows.y - prediction) * root).sum())

    values, inverse = np.array(list(candidate.values.values()), np.float64), linear.inverse[:named]
    errors = linear.errors[:named] * max(math.sqrt(variance), _least_noise(rows, root))
    target = float(np.linalg.norm(rows.y * root))
    facts = {
        "optimum": values + inverse @ step,
        "errors": np.where(linear.determined[:named], errors, math.inf),
        "lengths": linear.lengths[:named],
        "variance": variance + 10 * (PRECISION * target) ** 2,
        "target": target,
    }
    expression = written(rounded(values, loss, **facts))
    if proved(expression) or not proved(exact):
        return expression
    return written(rounded(values, lambda values: loss(values, proving=True), **facts))


def _held_out_errors(
    rows: Rows, expression: Expression, printed: np.ndarray, held_out: HeldOut, root: np.ndarray, noise: float
) -> np.ndarray:
    """Return the printed formula's error on each row, had that row or its group been left out of the fit."""
    errors = rows.y - printed + held_out.change / root
    if (alone := held_out.room <= ALONE).any():
        # Nothing else says what the constant is, so a lookup falls back on its average, and a formula on the mean.
        # Only rows that are all but free of noise can do better, by reaching beyond themselves.
        averages = {leaf: np.average(rows.leaves(leaf), weights=rows.weights) for leaf in fitted_lookups(expression)}
        if averages:
            blind = np.abs(rows.y - evaluate(expression, lambda leaf: averages.get(leaf, rows.leaves(leaf))))
        else:
            reach = noise / root / np.sqrt(np.maximum(held_out.room, 1e-16))
            blind = np.minimum(np.abs(rows.y - np.average(rows.y, weights=rows.weights)), reach)
        errors = np.where(alone, np.fmax(blind, np.abs(rows.y - printed)), errors)
    return errors


def _score(rows: Rows, errors: np.ndarray, choices: float) -> float:
    unit = np.abs(rows.y).max() or 1.0
    missed = rows.weights @ np.square(errors / unit) * np.exp(2 * choices / rows.effective)
    spread = rows.weights @ np.square((rows.y - np.average(rows.y, weights=rows.weights)) / unit)
    floor = len(errors) * PRECISION**2
    return float(1 - missed / spread) if spread > floor else float(missed <= floor)


def _unseen_levels(candidate: Candidate, lengths: np.ndarray) -> np.ndarray:
    """Return a column of the covariance's root for each lookup: a level with no rows varies as the others do."""
    lookups, start = fitted_lookups(candidate.shape), len(candidate.values)
    columns = np.zeros((len(lengths), len(lookups)))
    for i, (_, _, pairs, default) in enumerate(lookups):
        values, own = np.array([*(value for _, value in pairs), default]), slice(start, start + len(pairs) + 1)
        if (seen := lengths[own] > 0).sum() > 1:
            columns[own, i] = np.where(seen, 0.0, values[seen].std(ddof=1))
        start = own.stop
    return columns


def _gap(rows: Rows, expression: Expression, printed: np.ndarray, index: int, fill: float) -> Term:
    """Return the root mean square of the change in the formula's value when an input is replaced by its fill."""
    filled = evaluate(expression, lambda leaf: np.float64(fill) if leaf == ("input", index) else rows.leaves(leaf))
    changes = np.nan_to_num(filled - printed, posinf=0, neginf=0)
    unit = float(np.abs(changes).max()) or 1.0
    return Term(Missing(index), unit * float(np.linalg.norm(changes / unit)) / math.sqrt(len(changes)))


def _uncertainty(
    rows: Rows,
    relative: bool,
    printed: np.ndarray,
    errors: np.ndarray,
    doubt: np.ndarray,
    held_out: HeldOut,
    freedom: int,
    covariance_root: np.ndarray,
) -> Uncertainty:
    """Summarise the held-out errors. `doubt` is the variance that the constants give each row's prediction.

    A new row has no weight, so the errors are unweighted. Weights such as 1/y² show in errors that grow with the value.
    """
    shared = held_out.room > ALONE  # A row that fixes a constant by itself says nothing of the noise.
    kept = shared if shared.any() else ~shared
    errors, doubt, size, count = errors[kept], doubt[kept], magnitude(printed)[kept], int(kept.sum())
    room = held_out.room[kept] if rows.groups is None and shared.any() else np.ones(count)
    own = errors * np.sqrt(room)  # without the part that comes from refitting the constants
    if not relative and (printed.min() > 0 or printed.max() < 0):
        relative = log_likelihood(own, size) > log_likelihood(own, np.full(count, size.max())) + RELATIVE_EVIDENCE
    scale, y = size if relative else 1.0, rows.y[kept]
    logs = np.log(y / (y - errors))  # Errors of a factor of two are far from symmetric.
    logarithmic = relative and log_likelihood(logs * y, np.abs(y)) > log_likelihood(errors, np.abs(y - errors))
    if logarithmic := bool(logarithmic and np.isfinite(logs).all()):
        errors, own = logs * printed[kept], logs * size * np.sqrt(room)
    noise = float(np.hypot.reduce(own * np.sqrt(room) / scale) / math.sqrt(room.sum()))
    scores = np.nan_to_num(errors / np.sqrt(np.square(noise * scale) + doubt / room), posinf=0, neginf=0)
    nonnegative = bool(rows.y.min() >= 0 and count >= _SIGN_ROWS)
    independent = math.sqrt(count * min(count, rows.independent))
    return Uncertainty(
        noise=noise,
        relative=bool(relative),
        logarithmic=logarithmic,
        nonnegative=nonnegative,
        rows=rows.independent,
        degrees_of_freedom=freedom,
        covariance_root=tuple(map(tuple, covariance_root.tolist())),
        quantiles=conformal.quantiles(scores, printed[kept], np.ones(count), independent, nonnegative & (y == 0)),
    )


def _count_terms(expression: Expression) -> int:
    """Count the parts of the outermost sum that read an input."""
    if expression[0] in ("+", "-"):
        return _count_terms(expression[1]) + _count_terms(expression[2])
    return int(any(node[0] in ("input", "gap", "lookup") for node in walk(expression)))
