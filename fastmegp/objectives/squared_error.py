"""A number, fitted as it is and scored by R²."""

import numpy as np

from ..model.model import Model
from .base import Predictions
from .losses import Loss


class SquaredError:
    """The identity link, for one column of measurements."""

    measured = True

    def targets(self, y: np.ndarray) -> np.ndarray:
        return y[:, None]

    def losses(self, targets: np.ndarray) -> list[Loss]:
        return [Loss()]

    def finish(self, model: Model, held_out: Predictions) -> tuple[Model, float]:
        return model, r2(held_out)


def r2(held_out: Predictions) -> float:
    """Return the share of the targets' total variance that is explained, or NaN if nothing was held out."""
    if held_out.folds is None:
        return np.nan
    centred = held_out.targets - held_out.targets[0]
    centred -= np.average(centred, axis=0, weights=held_out.weights)
    if not (unit := abs(centred).max()):  # Dividing by it keeps the squares from underflowing.
        return 1.0
    errors = held_out.predicted - held_out.targets
    error, variance = (np.sum(held_out.weights @ (x / unit) ** 2) for x in (errors, centred))
    return float(1 - error / variance)
