"""What the finished trials say about the objective: predictions, and the point to recommend."""

import numpy as np

from .candidates import is_near
from .history import History
from .results import Prediction, Recommendation
from .surrogate.averaging import Average
from .surrogate.compression import for_estimates
from .surrogate.model import varies

_BLOCK = 4096  # points predicted at once
_EARLY = 16  # readings after which a recommendation's allowance for the model's faults starts to fade


def predict(history: History, queries: np.ndarray, coverage: float, warp: bool) -> Prediction:
    """Estimate the noiseless objective at rows of the unit cube."""
    points, losses, sign = history.points[history.done], history.losses[history.done], history.sign
    if not len(losses):
        raise ValueError("there is nothing to predict from: no trial has succeeded yet")
    if not varies(losses):
        return Prediction(*(np.full(len(queries), end) for end in (sign * losses[0], -np.inf, np.inf)))
    compression = for_estimates(points, losses, history.space.categorical)
    model = Average(points, compression(losses), history.space.categorical, warp)
    ends = np.empty((3, len(queries)))
    for start in range(0, len(queries), _BLOCK):
        ends[:, start : start + _BLOCK] = model.interval(queries[start : start + _BLOCK], coverage)
    value, better, worse = sign * compression.restore(ends)
    return Prediction(value, worse, better) if history.maximize else Prediction(value, better, worse)


def _runs(history: History, point: np.ndarray, rows: np.ndarray) -> int:
    """Count the given trials that lie at a point, to within rounding."""
    return int(is_near(history.points[rows], point[None], history.space.rounding).sum())


def _mostly_fails(history: History, rows: np.ndarray) -> np.ndarray:
    """Say which of these trials lie at a point with more failures than readings."""
    points = history.points[rows]
    fails = is_near(points, history.points[history.failed], history.space.rounding)
    fails[fails] = [_runs(history, x, history.failed) > _runs(history, x, history.done) for x in points[fails]]
    return fails


def recommend(history: History, coverage: float, warp: bool) -> Recommendation | None:
    """Return the evaluated point with the best estimate among those that mostly work, or None if there is none."""
    space, rows = history.space, np.flatnonzero(history.done)
    rows = rows[np.sort(np.unique(history.points[rows], axis=0, return_index=True)[1])]
    rows = rows[~_mostly_fails(history, rows)]
    if not len(rows):
        return None
    rows = np.array([row for row in rows if space.contains(history.records[row].coordinates)] or rows)
    rows = rows[history.losses[rows].argsort(kind="stable")]  # a tie goes to the better reading
    # The best of many estimates is where the model's own faults gather, so its tails are cut: by half at first.
    tails = (1 - coverage) * max(0.5, history.done.sum() / (history.done.sum() + _EARLY))
    value, low, high = predict(history, history.points[rows], 1 - tails, warp)
    best = (history.sign * value).argmin()
    record, point = history.records[rows[best]], history.points[rows[best]]
    return Recommendation(
        record.id,
        space.point(record.coordinates),
        float(value[best]),
        (float(low[best]), float(high[best])),
        n_done=_runs(history, point, history.done),
        n_failed=_runs(history, point, history.failed),
    )
