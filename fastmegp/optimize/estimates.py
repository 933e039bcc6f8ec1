"""What the finished trials say about the objective: predictions, and the point to recommend."""

import numpy as np
from scipy.special import stdtrit

from .history import History
from .results import Prediction, Recommendation
from .surrogate.model import Surrogate, varies

_BLOCK = 4096  # points predicted at once


def predict(history: History, queries: np.ndarray, coverage: float, warp: bool) -> Prediction:
    """Estimate the noiseless objective at rows of the unit cube."""
    points, losses, sign = history.points[history.done], history.losses[history.done], history.sign
    if not len(losses):
        raise ValueError("there is nothing to predict from: no trial has succeeded yet")
    if not varies(losses):
        return Prediction(*(np.full(len(queries), end) for end in (sign * losses[0], -np.inf, np.inf)))
    mean, std = np.empty((2, len(queries)))
    model = Surrogate(points, losses, history.space.categorical, warp=warp)
    for start in range(0, len(queries), _BLOCK):
        block = slice(start, start + _BLOCK)
        mean[block], std[block] = model.process.predict(queries[block])
    # The variance is itself estimated, hence Student's t.
    margin = sign * stdtrit(len(losses) - 1, (1 + coverage) / 2) * std
    return Prediction(*(sign * model.restore(mean + shift) for shift in (0, -margin, margin)))


def recommend(history: History, coverage: float, warp: bool) -> Recommendation | None:
    """Return the evaluated point with the best estimate, or None if there is none."""
    space, done = history.space, np.flatnonzero(history.done)
    if not len(done):
        return None
    rows = np.array([row for row in done if space.contains(history.records[row].coordinates)] or done)
    rows = rows[np.sort(np.unique(history.points[rows], axis=0, return_index=True)[1])]
    value, low, high = predict(history, history.points[rows], coverage, warp)
    best = (history.sign * value).argmin()
    record = history.records[rows[best]]
    interval = float(low[best]), float(high[best])
    return Recommendation(record.id, space.point(record.coordinates), float(value[best]), interval)
