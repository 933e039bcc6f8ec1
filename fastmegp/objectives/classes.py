"""Class labels: the heads fit log-odds, and a softmax layer calibrates them on held-out rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..data.folds import training_means
from ..model.model import Model
from .base import Predictions
from .losses import LogLoss, Loss
from .squared_error import SquaredError

MAX_CLASSES = 200
_MIXING_PENALTIES = {"squared_error": 0.3, "log_loss": 0.1}
_BOLDNESS = 2.5


class _Scores(NamedTuple):
    """What the softmax layer reads and should give, and the affine map to the first from the heads' outputs."""

    scores: np.ndarray
    indicators: np.ndarray
    matrix: np.ndarray
    offset: np.ndarray


@dataclass(frozen=True)
class Indicators(SquaredError):
    """A target coded from 0 to `count - 1`, as columns of 0 and 1 that are scored by R²."""

    count: int
    measured = False

    def targets(self, y: np.ndarray) -> np.ndarray:
        indicators = (y[:, None] == np.arange(self.count)).astype(np.float64)
        return indicators[:, 1:] if self.count == 2 else indicators


@dataclass(frozen=True)
class Classes(Indicators):
    """The same target, scored by accuracy. The finished model gives one logit for each class."""

    loss: Loss  # The published algorithm fits the indicators by least squares.

    def losses(self, targets: np.ndarray) -> list[Loss]:
        return [LogLoss.suiting(targets) if isinstance(self.loss, LogLoss) else self.loss]

    def _scores(self, held_out: Predictions) -> _Scores:
        scores, targets, weights, folds = held_out.predicted, held_out.targets, held_out.weights, held_out.folds
        matrix, offset = np.eye(self.count), np.zeros(self.count)
        if self.count == 2:
            matrix, offset = np.array([[-1.0, 1.0]]), np.array([1.0, 0.0])
        if folds is not None:
            # A fold rich in one class leaves its runs poor in it, and calibration would learn that backwards.
            overall = self.loss.of_mean(np.average(targets, axis=0, weights=weights)[None])
            scores = scores + overall - self.loss.of_mean(training_means(targets, weights, folds))
        indicators = targets @ matrix + offset
        if isinstance(self.loss, LogLoss):  # The layer expects scores on the scale of the indicators.
            matrix = matrix / 8 if self.count == 2 else (matrix - 1 / self.count) / 4
        return _Scores(scores @ matrix + offset, indicators, matrix, offset)

    def held_out_logits(self, held_out: Predictions) -> np.ndarray:
        """Return each row's logits from a layer that was fitted without its fold."""
        scores, indicators, _, _ = self._scores(held_out)
        present, folds = np.unique(np.asarray(held_out.folds), return_inverse=True)
        weights = held_out.weights * (folds != np.arange(len(present))[:, None])
        mixings, biases = _calibrate(scores, indicators, weights, _MIXING_PENALTIES[self.loss.name])
        return (scores @ mixings + biases[:, None])[folds, np.arange(len(folds))]

    def finish(self, model: Model, held_out: Predictions) -> tuple[Model, float]:
        (scores, indicators, matrix, offset), weights, accuracy = self._scores(held_out), held_out.weights, np.nan
        (mixing,), (bias,) = _calibrate(scores, indicators, weights[None], _MIXING_PENALTIES[self.loss.name])
        if held_out.folds is not None:
            chosen = self.held_out_logits(held_out).argmax(axis=1)
            accuracy = float(np.average(chosen == indicators.argmax(axis=1), weights=weights))
            # Held-out scores come from one fold's runs. The model averages them all, and so can be a little bolder.
            bolder, centre = (
                1 + _BOLDNESS / np.sqrt(weights.sum() * self.count / 2 + 100),
                weights @ scores / weights.sum(),
            )
            mixing, bias = bolder * mixing, bias - (bolder - 1) * centre @ mixing
        return model.rescaled(matrix @ mixing, offset @ mixing + bias), accuracy


def _calibrate(
    scores: np.ndarray, indicators: np.ndarray, weights: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit logits `scores @ matrix + bias`, with the matrix drawn toward a multiple of the identity.

    `weights` is (layers, rows). The layers are independent, and are fitted in one call only to share its overhead.
    """
    (layers, _), count, totals = weights.shape, scores.shape[1], weights.sum(axis=1)
    doubt = 1 / (totals.mean() + count)  # One row's worth, as in Platt scaling, keeps separable classes finite.
    centre = weights.sum(axis=0) @ scores / totals.sum()
    # With the classes first, sums over them run along whole rows of memory.
    wanted, scores = (np.ascontiguousarray(x.T) for x in (indicators * (1 - doubt) + doubt / count, scores - centre))
    design = np.vstack([scores, np.ones(scores.shape[1])])
    pulls = (wanted * weights[:, None]) @ design.T

    def unpack(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (layers, classes, classes + 1) maps from `design` to logits, and their penalised parts."""
        x = x.reshape(layers, -1)
        free = x[:, 1:].reshape(layers, count, count + 1)
        return free + x[:, :1, None] * np.eye(count, count + 1), free * (np.arange(count + 1) < count)

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        maps, mixing = unpack(x)
        odds = maps @ design
        odds -= (top := odds.max(axis=1, keepdims=True))
        sums = np.exp(odds, out=odds).sum(axis=1, keepdims=True)
        value = np.vdot(weights, np.log(sums) + top) - np.vdot(pulls, maps) + penalty * np.vdot(mixing, mixing)
        odds *= weights[:, None] / sums
        slopes = odds @ design.T - pulls
        gradient = np.column_stack(
            [np.trace(slopes, axis1=1, axis2=2), (slopes + 2 * penalty * mixing).reshape(layers, -1)]
        )
        return value / totals.mean(), gradient.ravel() / totals.mean()

    start = np.tile([4.0] + [0.0] * (count * (count + 1)), layers)
    row = [(None, None) if count > 2 else (0, 0)] * count + [(None, None)]
    bounds = ([(0, None)] + row * count) * layers
    maps, _ = unpack(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60}).x)
    matrices = maps[:, :, :count].transpose(0, 2, 1)
    return matrices, maps[:, :, count] - centre @ matrices
