"""Formulas for rows that follow one another in time: the textbook's, and scores that come from forecasts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..data.dataset import Dataset
from ..data.folds import forward_folds
from ..expressions.expression import Expression, leaves_of, size, total
from ..model.columns import level_codes
from ..model.entry import Entry, jacobian
from ..model.formula import values_on
from ..symbolic.problem import Candidate, Problem

_FOLDS, _ROWS = 5, 5000
# A shape that was searched for has seen the rows that it forecasts, and a trend that bends may end anywhere.
_UNSEARCHED, _BENT = 1.5, 3.0  # the factors by which such formulas must do better
_SEASONAL = 0.1  # of the noise's variance, beyond twice what chance gives: less is not worth a table of seasons
_AS_GOOD = 1.1  # A shorter formula is chosen if its forecasts' squared error is within this factor of the least.


def seasonal(problem: Problem, time: int | None) -> Iterator[Candidate]:
    """Yield a straight trend plus a value for each season, and the exponential of one, if the search could."""
    inputs, y = problem.inputs, problem.y
    seasons = [i for i, entry in enumerate(inputs) if entry.source == time and entry.levels]
    if time is None or problem.dimensions is not None or problem.monotonic or not {"add", "mul"} <= problem.functions:
        return
    for relative in (False, True)[: 1 + bool(y.min() > 0 and "exp" in problem.functions)]:
        yield _seasonal(problem, time, seasons, relative)


def _seasonal(problem: Problem, time: int, seasons: list[int], relative: bool) -> Candidate:
    """Fit the target or its logarithm by least squares, without the `seasons` that explain little."""
    days, root = leaves_of(problem.table, problem.inputs)(("input", time)), np.sqrt(problem.weights)
    counts = [len(problem.inputs[i].levels or ()) for i in seasons]
    flags = [level_codes(problem.table[:, i], n)[:, None] == np.arange(n) for i, n in zip(seasons, counts, strict=True)]
    design = np.column_stack([(days - days.mean()) / np.ptp(days), *(x - x.mean(axis=0) for x in flags)])
    target = np.log(problem.y) if relative else problem.y
    mean = np.average(target, weights=problem.weights)
    fitted = np.linalg.lstsq(design * root[:, None], (target - mean) * root, rcond=1e-9)[0]
    noise = np.std(target - design @ fitted) + 1e-9 * np.ptp(target) + 1e-300
    terms: list[Expression] = [("*", ("constant", "c1"), ("input", time))]
    for i, x, effects in zip(seasons, flags, np.split(fitted[1:], np.cumsum(counts)), strict=False):
        if np.var(x @ effects / noise) < _SEASONAL + 2 * len(effects) / len(days):
            return _seasonal(problem, time, [other for other in seasons if other != i], relative)
        effects = np.round(effects - x.mean(axis=0) @ effects, 2 - int(np.floor(np.log10(noise)))) + 0.0
        terms.append(("lookup", i, tuple(enumerate(effects.tolist())), 0.0))
    values = {"c1": float(fitted[0] / np.ptp(days)), "c2": float(mean - fitted[0] * days.mean() / np.ptp(days))}
    shape = total([*terms, ("constant", "c2")])
    return Candidate(shape=("exp", shape) if relative else shape, values=values, relative=relative)


def rescored(entries: list[Entry], chosen: int, more: list[Entry], data: Dataset) -> tuple[list[Entry], int]:
    """Return all the formulas by size, with the scores and widths of their forecasts, and which to print.

    That is `chosen`, a shorter one, or one of `more`.
    """
    data = data.select(np.random.default_rng(0).permutation(len(data.rows))[:_ROWS])
    folds = forward_folds(np.asarray(data.time), np.arange(len(data.rows)), _FOLDS)
    with np.errstate(all="ignore"):
        entries = [_forecast(entry, data, folds) for entry in more + entries]
        bent = [1.0 if _is_steady(entry.expression, data) else _BENT for entry in entries]
    losses = np.nan_to_num([1 - entry.cv_score for entry in entries], nan=np.inf)
    losses[len(more) + chosen + 1 :] = np.inf
    losses[: len(more)] /= _UNSEARCHED
    losses *= bent
    order = np.argsort([size(entry.expression) for entry in entries], kind="stable")
    losses = losses[order]
    return [entries[i] for i in order], int(np.argmax(losses <= _AS_GOOD * losses.min() + 1e-12))


def _is_steady(expression: Expression, data: Dataset) -> bool:
    """Whether a formula's trend is straight or exponential, over the rows' time and as long again."""
    if data.time_input is None:
        return True
    table, span = data.table[:100], np.ptp(np.asarray(data.time)) * (np.arange(len(data.inputs)) == data.time_input)
    values = np.array([values_on(expression, table + share * span, data.inputs) for share in (0, 0.5, 1)])
    scales = values, np.log(abs(values))
    return any((abs(np.diff(x, 2, axis=0)) <= 0.05 * abs(x[2] - x[0]) + 1e-12 * abs(x[0])).all() for x in scales)


def _forecast(entry: Entry, data: Dataset, folds: np.ndarray) -> Entry:
    """Refit the constants to the rows before each block, by one Gauss-Newton step, and predict the block."""
    y, root, later = data.targets[:, 0], np.sqrt(data.weights), folds > 0
    if entry.shape is None or entry.uncertainty is None or not np.ptp(y[later]):
        return entry
    values = {constant.name: constant.value for constant in entry.constants}
    slopes = jacobian(entry.shape, values, leaves_of(data.table, data.inputs))[1]
    slopes = np.nan_to_num(np.broadcast_to(slopes, (len(y), slopes.shape[-1]))) * root[:, None]
    slopes /= np.maximum(abs(slopes).max(axis=0), 1e-300)
    unit = root / np.ptp(y)
    residuals = np.nan_to_num(y - values_on(entry.expression, data.table, data.inputs)) * unit
    errors = residuals.copy()
    for fold in range(1, folds.max() + 1):
        step = np.linalg.lstsq(slopes[folds < fold], residuals[folds < fold], rcond=None)[0]
        errors[folds == fold] -= slopes[folds == fold] @ step
    spread = (y - np.average(y[later], weights=data.weights[later])) * unit
    missed, fitted, variance = (np.sum(x[later] ** 2) for x in (errors, residuals, spread))
    wider = float(np.sqrt(max(missed / (fitted + 1e-300), 1.0)))
    uncertainty = replace(entry.uncertainty, noise=entry.uncertainty.noise * wider)
    return replace(entry, cv_score=float(1 - missed / variance), uncertainty=uncertainty)
