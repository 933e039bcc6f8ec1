"""What the finished trials say about the outputs: predictions, the best trials, and the point to recommend."""

import numpy as np

from . import pareto
from .candidates import is_near
from .history import History
from .results import Estimate, Prediction, Recommendation
from .surrogate.averaging import Average
from .surrogate.compression import for_estimates
from .surrogate.model import varies

_BLOCK = 4096  # points predicted at once
_EARLY = 16  # readings after which a recommendation's allowance for the model's faults starts to fade


class Estimator:
    """Estimates one noiseless output, which has at least one reading, at rows of the unit cube."""

    def __init__(self, history: History, output: int, warp: bool) -> None:
        self._space, self._sign = history.space, history.goals.sign(output)
        read = ~np.isnan(history.readings[:, output])
        self._losses = losses = self._sign * history.readings[read, output]
        if not len(losses):
            lack = f"there is no reading of {history.goals.names[output]!r}" if history.done.any() else None
            raise ValueError(f"there is nothing to predict from: {lack or 'no trial has succeeded yet'}")
        if varies(losses):
            points, categorical = self._space.features(history.points[read]), self._space.categorical_features
            self._compression = for_estimates(points, losses, categorical)
            self._model = Average(points, self._compression(losses), categorical, warp)

    def _quantiles(self, queries: np.ndarray, levels: list[float]) -> np.ndarray:
        """Return a row for each quantile of the loss, in the output's own sign."""
        ends = np.empty((len(levels), len(queries)))
        if not varies(self._losses):
            ends.T[:] = [self._losses[0] if level == 0.5 else np.copysign(np.inf, level - 0.5) for level in levels]
            return self._sign * ends
        for start in range(0, len(queries), _BLOCK):
            block = np.s_[start : start + _BLOCK]
            ends[:, block] = self._model.quantiles(self._space.features(queries[block]), levels)
        return self._sign * self._compression.restore(ends)

    def median(self, queries: np.ndarray) -> np.ndarray:
        return self._quantiles(queries, [0.5])[0]

    def predict(self, queries: np.ndarray, coverage: float) -> Prediction:
        tail = min((1 + coverage) / 2, 1 - 1e-12)
        value, better, worse = self._quantiles(queries, [0.5, 1 - tail, tail])
        return Prediction(value, worse, better) if self._sign < 0 else Prediction(value, better, worse)


def _complete(history: History) -> np.ndarray:
    """Return the feasible trials that have a reading of every objective.

    A front is a menu to choose from, so with several objectives they are those within the bounds, if any are.
    """
    complete = history.feasible & ~np.isnan(history.losses).any(axis=1)
    within = complete & history.allowed
    return np.flatnonzero(within if history.losses.shape[1] > 1 and within.any() else complete)


def front(history: History) -> np.ndarray:
    """Return the rows on the Pareto front of the readings."""
    rows = _complete(history)
    return rows[pareto.front(history.losses[rows])]


def best(history: History) -> int | None:
    """Return the row with the best reading, or with the best compromise among several."""
    rows = _complete(history)
    return int(rows[pareto.compromise(history.losses[rows])]) if len(rows) else None


def _runs(history: History, point: np.ndarray, rows: np.ndarray) -> int:
    """Count the given trials that lie at a point, to within rounding."""
    return int(is_near(history.points[rows], point[None], history.space.rounding).sum())


def _mostly_fails(history: History, rows: np.ndarray) -> np.ndarray:
    """Say which of these trials lie at a point that more often failed, or broke a limit, than worked."""
    points, rounding = history.points[rows], history.space.rounding
    fails = is_near(points, history.points[history.failed], rounding)
    fails[fails] = [_runs(history, x, history.failed) > _runs(history, x, history.done) for x in points[fails]]
    # A search closes in on a limit from both sides, so only true replicates count against a point.
    broke = history.goals.broken(history.readings)
    for row in np.flatnonzero(is_near(points, history.points[broke], 0 * rounding)):
        here = (history.points == points[row]).all(axis=1)
        fails[row] |= (here & broke).sum() > (here & history.feasible).sum()
    return fails


def _contenders(history: History) -> np.ndarray:
    """Return the first trial at each point that has proved to work, the best readings first."""
    rows = _complete(history)
    rows = rows[np.sort(np.unique(history.points[rows], axis=0, return_index=True)[1])]
    rows = rows[~_mostly_fails(history, rows)]
    rows = rows[history.allowed[rows]] if history.allowed[rows].any() else rows
    return rows[history.losses[rows, 0].argsort(kind="stable")]


def recommend(history: History, coverage: float, warp: bool) -> Recommendation | None:
    """Return the evaluated point with the best estimates among those that mostly work, or None if there is none."""
    goals, rows = history.goals, _contenders(history)
    if not len(rows):
        return None
    estimators = [Estimator(history, output, warp) for output in range(goals.n_outputs)]
    medians = np.column_stack([estimator.median(history.points[rows]) for estimator in estimators])
    if (believed := goals.met(medians)).any():  # A reading may be within a limit by luck.
        rows, medians = rows[believed], medians[believed]
    row = rows[pareto.compromise(np.nan_to_num(goals.losses(medians)))]
    record, point = history.records[row], history.points[row]
    # The best of many estimates is where the model's own faults gather, so its tails are cut: by half at first.
    tails = (1 - coverage) * max(0.5, history.done.sum() / (history.done.sum() + _EARLY))
    found = [Estimate(*np.ravel(estimator.predict(point[None], 1 - tails)).tolist()) for estimator in estimators]
    doubtful = [
        name
        for name, (low, high), estimate in zip(goals.names, goals.ranges, found, strict=False)
        if estimate.low < low or estimate.high > high
    ]
    return Recommendation(
        record.id,
        history.space.point(record.coordinates),
        found[0].value,
        (found[0].low, found[0].high),
        n_done=_runs(history, point, history.done),
        n_failed=_runs(history, point, history.failed),
        outputs=goals.named(found),
        doubtful=tuple(doubtful),
    )
