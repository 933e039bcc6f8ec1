"""A number, fitted by the loss that the user names or by one that suits it."""

from dataclasses import dataclass

import numpy as np

from .losses import Floored, Gamma, Huber, Loss, Poisson
from .squared_error import SquaredError

LOSSES = {loss.name: loss for loss in (Floored(), Huber(), Poisson(), Gamma())}
NAMES = ("auto", *LOSSES)
_LEAST_RATIO = 2.0  # Over a narrower range of targets, the logarithm is nearly a straight line.
_LARGE_COUNT = 100


@dataclass(frozen=True)
class Regression(SquaredError):
    """A measured target, whose predictions are never negative if it never was."""

    loss: str = "auto"

    def losses(self, targets: np.ndarray) -> list[Loss]:
        if self.loss != "auto":
            return [LOSSES[self.loss if targets.any() else "squared_error"]]
        if targets.shape[1] > 1 or targets.min() < 0 or targets.max() <= _LEAST_RATIO * targets.min():
            return [LOSSES["squared_error"]]
        counts = not targets.all() or (np.median(targets) <= _LARGE_COUNT and not (targets % 1).any())
        return [LOSSES["squared_error"], LOSSES["poisson" if counts else "gamma"]]


def unsuited(loss: str, y: np.ndarray) -> tuple[np.ndarray, str]:
    """Return the rows whose target the loss cannot take, and what it needs."""
    if loss == "gamma":
        return np.nonzero(y <= 0)[0], "above 0"
    return np.nonzero((y < 0) & (loss == "poisson"))[0], "of 0 or more"
