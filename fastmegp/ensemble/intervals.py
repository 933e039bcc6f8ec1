"""Prediction intervals from out-of-fold errors: a scale for each row, conformal quantiles, and the inputs' ranges."""

from dataclasses import dataclass, replace

import numpy as np

from ..data import conformal
from ..data.dataset import Dataset
from ..model.columns import Lookup, Missing, Ranked, level_codes
from ..model.entry import student
from ..model.intervals import Intervals, Limits, Range, Term
from ..objectives import Predictions
from . import spread

_MATTERS = 0.01  # An input matters if its effect has this share of the predictions' variance, or of the errors'.
_FAMILIAR = 20  # With this many held-out gaps or new levels in an input, their errors speak for themselves.
_LIMIT_ROWS, _LIMIT_SHARE = 10, 0.02  # An extreme target is a limit if this many rows, and this share, have it.
_MAX_UNKNOWNS = 32
_LEAST_DRAWS = 6
_HORIZON_POWERS = np.array([0.5, 0.75, 1.0])  # from a random walk's growth to a wrong slope's


@dataclass(frozen=True)
class Forecast:
    """How far ahead the held-out rows were predicted."""

    input: int | None  # the input that is the time, if there is one
    horizons: np.ndarray  # each row's time, less the last that its fold was fitted to

    @classmethod
    def of(cls, data: Dataset, rows: np.ndarray, folds: np.ndarray | None) -> "Forecast | None":
        """Describe the held-out `rows` of `data`, if they were forecast."""
        if data.time is None or folds is None:
            return None
        time = data.time[rows]
        lasts = [data.time[data.time < time[folds == fold].min()].max() for fold in range(folds.max() + 1)]
        return cls(data.time_input, time - np.take(lasts, folds))


@dataclass(frozen=True)
class _Effect:
    """How much an input moves the predictions."""

    input: int
    swing: float  # see `Range`
    variance: float  # over that of the errors


def _effects(held_out: Predictions, importances: np.ndarray) -> list[_Effect]:
    """Return the effects of the inputs that matter, largest first."""
    predicted, targets = held_out.predicted[:, 0], held_out.targets[:, 0]
    unit = float(min(np.ptp(predicted), np.ptp(targets)))
    # A wild prediction must not count as signal.
    signal = min(np.var(predicted / (unit or 1.0)), np.var(targets / (unit or 1.0)))
    ratio = float(signal / max(np.mean(((targets - predicted) / (unit or 1.0)) ** 2), 1e-30))
    ranked = sorted(enumerate(importances.tolist()), key=lambda pair: -pair[1])
    least = max(_MATTERS / max(ratio, 1.0), 1e-6)
    return [_Effect(i, unit * share**0.5, share * ratio) for i, share in ranked if share > least]


def _unknowns(data: Dataset, rows: np.ndarray, effects: list[_Effect]) -> tuple[Term, ...]:
    """A gap or a new level takes an input's average, so the input's whole effect joins the error."""
    terms = []
    for effect in effects[:_MAX_UNKNOWNS]:
        x, levels = data.table[rows, effect.input], data.inputs[effect.input].levels
        if levels is None:
            terms += [Term(Missing(effect.input), effect.variance)] * bool(np.isnan(x).sum() < _FAMILIAR)
        elif (rare := np.bincount(level_codes(x, len(levels)), minlength=len(levels) + 2)[-2:] < _FAMILIAR).any():
            terms.append(Term(Lookup(effect.input, (0.0,) * len(levels) + tuple(map(float, rare))), effect.variance))
    return tuple(terms)


def calibrate(
    data: Dataset,
    rows: np.ndarray,
    held_out: Predictions,
    importances: np.ndarray,
    forecast: Forecast | None = None,
    log_link: bool = False,
) -> Intervals | None:
    """Return the intervals that the `held_out` readings of these `rows` of `data` support. Its inputs have fills."""
    if held_out.folds is None:
        return None
    specimens = len(np.unique(rows))
    # The rows of a group share some of their error, and so say less than as many others would.
    independent = specimens if data.groups is None else np.sqrt(specimens * len(np.unique(data.groups[rows])))
    predicted, targets = held_out.predicted[:, 0], held_out.targets[:, 0]
    weights = np.maximum(held_out.weights * (independent / held_out.weights.sum()), 1e-100)
    nonnegative = bool(min(targets.min(), data.targets.min()) >= 0)
    errors, time = targets - predicted, None if forecast is None else forecast.input
    effects, ahead = _effects(held_out, importances), list[Term]()
    swings = {effect.input: effect.swing for effect in effects if data.inputs[effect.input].levels is None}
    ranges = conformal.ranges(data.table, (swings if time is None else swings | {time: 0.0}).items())
    if forecast and (span := next((limits for limits in ranges if limits.input == time), None)):
        column, growth = _with_horizon(span, forecast.horizons, errors, weights)
        ahead, errors = [Term(column)], errors / growth
    candidates = [i for i in range(len(data.inputs)) if i != time]
    order = np.argsort(np.random.default_rng(0).permutation(len(data.rows))[rows], kind="stable")
    model, scales = spread.fit(
        data.table[rows[order]],
        data.inputs,
        candidates,
        predicted[order],
        errors[order],
        weights[order],
        (1.0 if log_link else 0.5) * nonnegative,  # Without that link, a count's scatter is the best first guess.
    )
    model = replace(model, terms=(*model.terms, *ahead), unknowns=_unknowns(data, np.unique(rows), effects))
    zeros = nonnegative & (targets[order] == 0)
    doubt = _few_draws(np.asarray(data.time)[rows[order]], errors[order] / scales) if forecast else 1.0
    # A forecast's errors lean to one side for long stretches, and then to the other.
    table = conformal.quantiles(
        doubt * errors[order] / scales, predicted[order], weights[order], independent, zeros, forecast is not None
    )
    return Intervals(
        quantiles=table,
        spread=model,
        ranges=ranges,
        nonnegative=nonnegative,
        limits=Limits() if forecast else _limits(targets, rows),
        max_coverage=specimens / (specimens + 1),
    )


def _limits(targets: np.ndarray, rows: np.ndarray) -> Limits:
    enough = max(_LIMIT_ROWS, _LIMIT_SHARE * len(np.unique(rows)))
    extremes = float(targets.min()), float(targets.max())
    return Limits(*(end if len(np.unique(rows[targets == end])) >= enough else None for end in extremes))


def _few_draws(time: np.ndarray, errors: np.ndarray) -> float:
    """Return Student's widening for errors that persist from one time to the next, and so are only a few draws."""
    index = np.unique(time, return_inverse=True)[1]
    means = np.bincount(index, errors / (abs(errors).max() or 1.0))
    kept = max(float(means[1:] @ means[:-1] / (means @ means + 1e-300)), 0.0)
    return student(max(round(len(errors) * (1 - kept) / (1 + kept)), _LEAST_DRAWS), 0.9) / student(10**6, 0.9)


def _with_horizon(
    span: Range, horizons: np.ndarray, errors: np.ndarray, weights: np.ndarray
) -> tuple[Ranked, np.ndarray]:
    """Fit a scale of `(1 + horizon / unit)**power`. Return its logarithm as a column of the time, and its values."""
    units = (float(horizons.mean()) or span.high - span.low) * np.array([0.02, 0.1, 0.3, 1, 3])
    nearest = np.quantile(horizons, 0.05)  # No row is taken to be easier than the nearest that were tested.
    choices = [(unit, power) for unit in units for power in _HORIZON_POWERS]
    logs = np.array([power * np.log1p(horizons / unit) for unit, power in choices])
    # Laplace's likelihood, with each choice's best multiple.
    losses = np.log((abs(errors) * np.exp(-logs)) @ weights + 1e-300) + logs @ weights / weights.sum()
    unit, power = choices[best := int(np.argmin(losses))]
    knots = conformal.knots_at(
        span.high + (span.high - span.low) * np.append(0, np.geomspace(1e-3, 1, 11)), np.arange(12) / 12
    )
    values = power * np.log1p(np.maximum(knots - span.high, nearest) / unit)
    return Ranked(span.input, tuple(knots.tolist()), tuple(values.tolist())), np.exp(logs[best])
