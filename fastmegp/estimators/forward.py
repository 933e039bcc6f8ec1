"""Scoring formulas by their forecasts, where the rows follow one another in time."""

from dataclasses import replace

import numpy as np

from ..data.dataset import Dataset
from ..data.folds import forward_folds
from ..expressions.expression import leaves_of
from ..model.entry import Entry, jacobian
from ..model.formula import values_on

_FOLDS, _ROWS = 5, 5000
_AS_GOOD = 1.1  # A shorter formula is chosen if its forecasts' squared error is within this factor of the least.


def rescored(entries: list[Entry], chosen: int, data: Dataset) -> tuple[list[Entry], int]:
    """Return the formulas with the scores and widths of their forecasts, and which to print: `chosen`, or a shorter."""
    data = data.select(np.random.default_rng(0).permutation(len(data.rows))[:_ROWS])
    folds = forward_folds(np.asarray(data.time), np.arange(len(data.rows)), _FOLDS)
    with np.errstate(all="ignore"):
        entries = [_forecast(entry, data, folds) for entry in entries]
    losses = np.nan_to_num([1 - entry.cv_score for entry in entries[: chosen + 1]], nan=np.inf)
    return entries, int(np.argmax(losses <= _AS_GOOD * losses.min() + 1e-12))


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
    missed, fitted, total = (np.sum(x[later] ** 2) for x in (errors, residuals, spread))
    wider = float(np.sqrt(max(missed / (fitted + 1e-300), 1.0)))
    uncertainty = replace(entry.uncertainty, noise=entry.uncertainty.noise * wider)
    return replace(entry, cv_score=float(1 - missed / total), uncertainty=uncertainty)
