"""What the ensemble asks of an objective."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..model.model import Model
from .losses import Loss


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """Predictions of some training rows, each made without its fold: a number's mean, or classes' scores."""

    predicted: np.ndarray  # (rows, outputs)
    targets: np.ndarray  # (rows, outputs)
    weights: np.ndarray  # They add up to the number of specimens, so a repeated row adds no evidence.
    folds: np.ndarray | None  # None if the fit held nothing out, and so saw these rows


class Objective(Protocol):
    """An objective says what is fitted and by which loss, and turns the result into the model."""

    @property
    def measured(self) -> bool:
        """Whether the target is one measured number, and so can hold a slip."""

    def targets(self, y: np.ndarray) -> np.ndarray:
        """Return the (rows, outputs) that the heads fit."""

    def losses(self, targets: np.ndarray) -> list[Loss]:
        """Return the loss, or squared error and a loss with a log link for held-out rows to choose between."""

    def finish(self, model: Model, held_out: Predictions) -> tuple[Model, float]:
        """Return the finished model, and the score of its own rule on held-out rows, or NaN."""
