"""A small model of how large the held-out errors are: additive on the log scale, in the prediction and a few inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from ..data.conformal import hats, knots_at
from ..model.columns import MANY_LEVELS, Column, Input, Lookup, Missing, Ranked, level_codes
from ..model.intervals import Spread, Term

_PREDICTION_KNOTS = np.array([0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1])
_INPUT_KNOTS = np.linspace(0, 1, 5)
_POWER = 0.5  # The model is of this power of an error's size, which one large error cannot drag far,
_FLOOR, _CAP = 0.02, 5.0  # after adding this share of the mean size, and up to this many times what was expected.
_PRIOR = 0.2  # the prior deviation of each coefficient
_SHIFT = 0.05  # of the mean prediction, so that a prediction of zero has a scale too
_MAX_TERMS, _FALSE_ALARMS = 8, 0.05
_SCREENED_ROWS, _SCREENED_CELLS = 4000, 200_000
_STEPS = 4


@dataclass(frozen=True)
class _Part:
    """One part of the sum. Its value at each knot or level is `basis @ coefficients`."""

    column: Column  # without its values
    basis: np.ndarray
    design: np.ndarray  # the basis at each row

    def fitted(self, coefficients: np.ndarray) -> Term:
        values = (self.basis @ coefficients).tolist()
        if isinstance(self.column, Ranked | Lookup):
            return Term(replace(self.column, values=tuple(values)))
        return Term(self.column, values[0])


def _curve(index: int, x: np.ndarray, shares: np.ndarray, shift: float | None = None) -> _Part:
    """A polyline whose prior is a random walk, plus trends in the ranks of `x` and in `log(x + shift)`."""
    ordered = np.sort(x)
    knots = knots_at(ordered, shares)
    ranks = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / (2 * len(x))
    walk = np.tri(len(knots), len(knots) - 1, -1) * 2 * np.sqrt(np.diff(ranks))
    logs = [] if shift is None else [np.log1p(np.maximum(knots, 0) / shift)]
    basis = _PRIOR * np.column_stack([walk, ranks * 12**0.5, *logs])
    return _Part(Ranked(index, tuple(knots.tolist()), ()), basis, hats(x, knots) @ basis)


def _part(column: Column, table: np.ndarray, inputs: Sequence[Input]) -> _Part:
    x, entry = table[:, column.input], inputs[column.input]
    if isinstance(column, Ranked):
        return _curve(column.input, np.where(np.isnan(x), entry.fill, x), _INPUT_KNOTS)
    if isinstance(column, Missing):
        return _Part(column, np.full((1, 1), 2 * _PRIOR), 2 * _PRIOR * np.isnan(x)[:, None])
    count = len(entry.levels or ())
    codes = level_codes(x, count)
    commonest = np.argsort(-np.bincount(codes, minlength=count + 2), kind="stable")[:MANY_LEVELS]
    basis = _PRIOR * (np.arange(count + 2)[:, None] == commonest)
    return _Part(column, basis, basis[codes])


def _telling(
    table: np.ndarray, inputs: Sequence[Input], candidates: list[int], excess: np.ndarray, worth: float
) -> list[Column]:
    """Return the columns, without values, whose levels or fifths differ most in `excess`, by a chi-squared test."""
    rows = slice(min(_SCREENED_ROWS, _SCREENED_CELLS // len(inputs)))
    values, excess = np.ascontiguousarray(table[rows].T), excess[rows] - excess[rows].mean()
    bins: dict[Column, np.ndarray] = {}
    for i in candidates:
        x, entry = values[i], inputs[i]
        if entry.levels is not None:
            bins[Lookup(i, ())] = level_codes(x, len(entry.levels))
            continue
        if (gaps := np.isnan(x)).any():
            bins[Missing(i)], x = gaps.astype(np.intp), np.where(gaps, entry.fill, x)
        bins[Ranked(i, (), ())] = np.sort(x)[np.arange(5) * len(x) // 5].searchsorted(x)
    sums, freedom = np.zeros((2, len(bins)))
    for k, codes in enumerate(bins.values()):
        counts = np.bincount(codes)
        sums[k], freedom[k] = (
            np.bincount(codes, excess) ** 2 @ (1 / np.maximum(counts, 1)),
            np.count_nonzero(counts) - 1,
        )
    evidence = worth * sums / (excess.var() + 1e-12) / chdtri(np.maximum(freedom, 1), _FALSE_ALARMS / (len(bins) or 1))
    return [list(bins)[k] for k in np.argsort(-evidence, kind="stable")[:_MAX_TERMS] if evidence[k] > 1]


@dataclass(frozen=True)
class _Solution:
    coefficients: list[np.ndarray]  # by term
    fitted: np.ndarray  # each row's log scale
    left_out: np.ndarray  # the same, had the row been left out
    excess: np.ndarray  # each error's size over what was expected, less 1


def _solve(terms: list[_Part], sizes: np.ndarray, weights: np.ndarray, worth: float, start: np.ndarray) -> _Solution:
    """Fit a gamma regression with a ridge penalty. Under a log link its working weights never change."""

    def excess(logs: np.ndarray) -> np.ndarray:
        ratios = sizes * np.exp(-logs)
        return np.minimum(ratios * (weights.sum() / (weights @ ratios)), _CAP) - 1

    design, logs = np.hstack([term.design for term in terms]), start * _POWER
    centred = design - weights @ design / weights.sum()
    penalty = max(weights @ excess(logs) ** 2 / weights.sum(), 0.1) / _POWER**2
    gains = centred @ np.linalg.inv((centred.T * weights) @ centred + penalty * np.eye(design.shape[1]))
    for _ in range(_STEPS):
        coefficients = (weights * (logs + excess(logs))) @ gains
        logs = design @ coefficients
    leverage = np.minimum(np.einsum("rc,rc->r", gains, centred) * weights / worth, 0.5)
    left_out = logs + np.log(np.maximum(1 - leverage / (1 - leverage) * excess(logs), 0.3))
    by_term = np.split(coefficients / _POWER, np.cumsum([term.basis.shape[1] for term in terms])[:-1])
    return _Solution(by_term, logs / _POWER, left_out / _POWER, excess(logs))


def fit(
    table: np.ndarray,
    inputs: Sequence[Input],
    candidates: list[int],
    predicted: np.ndarray,
    errors: np.ndarray,
    weights: np.ndarray,
    power: float,
) -> tuple[Spread, np.ndarray]:
    """Return the model, and each row's scale had that row been left out.

    It may read the `candidates` among the inputs. The `weights` add up to the number of independent rows. Until the
    errors say otherwise, the scale is in proportion to this `power` of the prediction.
    """
    worth, positive = float(weights.mean()), np.maximum(predicted, 0)
    shift = _SHIFT * float(positive.mean()) or 1.0
    sizes, base = abs(errors), (positive + shift) ** power
    unit = float(weights @ (sizes / base) / weights.sum()) or 1e-300
    sizes = (sizes / unit / base + _FLOOR) ** _POWER
    terms = [_curve(0, predicted, _PREDICTION_KNOTS, shift if power else None)]
    found = _solve(terms, sizes, weights, worth, np.zeros(len(sizes)))
    more = (_part(column, table, inputs) for column in _telling(table, inputs, candidates, found.excess, worth))
    terms += [term for term in more if term.design.std(axis=0).max() > 1e-9]
    if len(terms) > 1:
        found = _solve(terms, sizes, weights, worth, found.fitted)
    first, *others = map(_Part.fitted, terms, found.coefficients)
    assert isinstance(curve := first.column, Ranked)
    values = tuple((np.log(unit) + curve.values).tolist())
    spread = Spread(power=power, shift=shift, knots=curve.knots, values=values, terms=tuple(others))
    return spread, unit * base * np.exp(found.left_out)
