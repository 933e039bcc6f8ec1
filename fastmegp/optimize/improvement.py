"""Expected improvement of the hypervolume, times the chance that every limit is met.

With one objective that is the ordinary expected improvement. Each output has its own process, and they are taken to be
independent, so the expectation over a box is a product over the objectives and needs no sampling.
"""

import math

import numpy as np
from scipy.special import log_ndtr

from .._runtime.jit import kernel
from . import pareto
from .candidates import Box
from .history import History
from .polish import Bound
from .search import Region
from .strategy import Strategy
from .surrogate.model import Surrogate, varies

MAX_BOXES = 1_000
# Most steps fill the front in, with the reference point close behind it. Every fourth sets it far back, which rewards
# a longer front. In each pair, the first is the margin as a share of the front's extent, and the second is how much
# of the spread of all trials is added to that extent, so that a front of one point can still grow.
NEAR, FAR, FAR_EVERY = (0.1, 0.2), (1.0, 1.0), 4
DOUBT = 0.4  # the share of σ that counts with several objectives; in full, it sends most trials to the corners
_TINY = 1e-300


@kernel(inner=True, strict=True)
def _shortfall(gap: float, std: float) -> float:
    """Return E[max(gap + noise, 0)] for normal noise."""
    z = gap / std
    if not z > -37:
        return 0.0
    if z > 6:
        return gap
    return std * (z * math.erfc(-z / math.sqrt(2)) / 2 + math.exp(-z * z / 2) / math.sqrt(2 * math.pi))


@kernel
def expected_volume(
    mean: np.ndarray, std: np.ndarray, folded: np.ndarray, edges: np.ndarray, boxes: np.ndarray, volume: np.ndarray
) -> None:
    """Set the expected volume of the boxes that each row of normal losses dominates.

    Where an objective is `folded`, its loss is the absolute value of the normal. See `pareto.open_boxes`.
    """
    below = np.empty(edges.shape)  # E[max(edge − loss, 0)]
    for i in range(len(mean)):
        for j in range(len(edges)):
            center, spread = mean[i, j], std[i, j]
            below[j, 0] = 0.0
            for k in range(1, edges.shape[1]):
                if folded[j]:
                    far = abs(center)
                    both = _shortfall(edges[j, k] - far, spread) + _shortfall(-edges[j, k] - far, spread)
                    below[j, k] = both - 2 * _shortfall(-far, spread)
                else:
                    below[j, k] = _shortfall(edges[j, k] - center, spread)
        total = 0.0
        for box in range(len(boxes)):
            product = 1.0
            for j in range(len(edges)):
                product *= below[j, boxes[box, 1, j]] - below[j, boxes[box, 0, j]]
            total += product
        volume[i] = total


def log_chance(mean: np.ndarray, std: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return the log of the chance that a normal lies between the ends, accurately far outside them."""
    if math.isinf(low) or math.isinf(high):
        return log_ndtr((high - mean if math.isinf(low) else mean - low) / std)
    far, half = np.abs(mean - (low + high) / 2), (high - low) / 2
    upper, lower = log_ndtr((half - far) / std), log_ndtr((-half - far) / std)
    return upper + np.log(np.maximum(-np.expm1(lower - upper), _TINY))


class Improvement:
    """The acquisition for some rows of a history, in a box's coordinates.

    An output whose readings are all equal has no process, and no say.
    """

    def __init__(self, history: History, box: Box, rows: np.ndarray, strategy: Strategy) -> None:
        self.goals, self._box = history.goals, box
        goals = history.goals
        rows = np.concatenate([rows, np.flatnonzero(history.pending)])
        features, readings = box.inside(history.points[rows]), history.readings[rows]
        self.models: dict[int, Surrogate] = {}
        for output, column in enumerate(readings.T):
            if varies(column[read := ~np.isnan(column)]):
                self.models[output] = Surrogate(
                    features[read],
                    goals.sign(output) * column[read],
                    history.space.categorical_features,
                    pending=features[~read],
                    warp=strategy.warp,
                    two_sided=True,
                    pessimistic=strategy.pessimistic and output < len(goals.aims),
                )
        self.objectives = [output for output in range(len(goals.aims)) if output in self.models]
        self.limits = {
            output: np.sort(self.models[output].transform(goals.sign(output) * np.array(goals.ranges[output])))
            for output in goals.limited
            if output in self.models
        }
        self._folded = np.array([not isinstance(goals.aims[output], str) for output in self.objectives], dtype=bool)
        allowed = history.allowed[rows]
        self._reference = NEAR if len(history) % FAR_EVERY else FAR
        self._boxes = self._open_boxes(features[allowed], readings[allowed]) if self.objectives else None

    @property
    def region(self) -> Region:
        """The box with this acquisition, and the shortest length scale of any output along each axis."""
        return Region(self._box, self, np.min([model.process.prior.lengths for model in self.models.values()], axis=0))

    @property
    def nugget(self) -> float:
        """The greatest share of noise in any output."""
        return max(model.process.prior.nugget for model in self.models.values())

    def bounds(self, start: np.ndarray, improved: int, margin: float) -> list[Bound]:
        """Return what keeps a point `margin` σ within the limits, and its other objectives as good as at the start."""
        features, bounds = self._box.inside(start[None]), []
        for output, model in self.models.items():
            (mean,), (std,) = model.process.predict(features)
            low, high = self.limits.get(output, (-math.inf, math.inf))
            ends = [(low + margin * std, -1), (high - margin * std, 1)]
            if output in self.objectives and output != improved:
                if isinstance(aim := self.goals.aims[output], str):
                    ends.append((mean, 1))
                else:
                    target = float(model.transform(np.array(aim)))
                    ends += [(target + side * abs(mean - target), side) for side in (-1, 1)]
            bounds += [Bound(model.process, end, side) for end, side in ends if math.isfinite(end)]
        return bounds

    def _open_boxes(self, features: np.ndarray, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Divide up what is left to gain, or return None while no trial meets the limits.

        The trials stand at the model's estimates, so a lucky reading is discounted, and one that is pending or
        missing is taken to come out as expected. That is what spreads a batch along the front.
        """
        if not len(features):
            return None
        beliefs = {output: self.models[output].process.predict(features) for output in self.objectives}
        feasible = np.ones(len(features), dtype=bool)
        for output, (low, high) in self.limits.items():
            model = self.models[output]
            values = model.transform(self.goals.sign(output) * readings[:, output])
            if (unread := np.isnan(values)).any():
                values[unread] = model.process.predict(features[unread])[0]
            feasible &= (low <= values) & (values <= high)
        if not feasible.any():
            return None
        losses = self._losses(beliefs)[0]
        losses = np.where(self._folded, np.abs(losses), losses)
        front = losses[feasible][pareto.front(losses[feasible])]
        margin, share = self._reference
        extent = np.ptp(front, axis=0) + share * np.ptp(np.sort(losses, axis=0)[: len(losses) * 3 // 4 + 1], axis=0)
        return pareto.open_boxes(front, front.max(axis=0) + margin * np.where(extent, extent, 1), MAX_BOXES)

    def _losses(self, beliefs: dict[int, tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and deviation of each objective's loss, before a target's is folded."""
        columns = []
        for output, folded in zip(self.objectives, self._folded, strict=True):
            model, (mean, std) = self.models[output], beliefs[output]
            if folded:
                mean = mean - model.transform(np.array(self.goals.aims[output]))
            elif len(self.objectives) > 1:
                # Volumes are measured in the outputs' own units, and it is the better tail that matters.
                mean, better = model.restore(np.array([mean, mean - std])) / model.unit
                std = DOUBT * (mean - better)
            columns.append((mean, np.maximum(std, 1e-100)))
        mean, std = np.ascontiguousarray(np.transpose(columns, (1, 2, 0)))
        return mean, std

    def __call__(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return μ and σ of the first output that has a process, and the log of the acquisition."""
        beliefs = {output: model.process.predict(features) for output, model in self.models.items()}
        merit = np.zeros(len(features))
        if self._boxes is not None:
            expected_volume(*self._losses(beliefs), self._folded, *self._boxes, merit)
            merit = np.log(np.maximum(merit, _TINY))
        for output, (low, high) in self.limits.items():
            mean, std = beliefs[output]
            merit += log_chance(mean, np.maximum(std, 1e-100), low, high)
        return *next(iter(beliefs.values())), np.nan_to_num(merit, nan=-np.inf)
