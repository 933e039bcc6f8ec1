"""What a fit's folds predicted for the rows that they held out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import is_classifier

from ..ensemble.fitting import Fit
from ..objectives import Classes, Predictions
from ..objectives.losses import LogLoss


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """Rows are counted among those that were given to the fit."""

    rows: np.ndarray
    predicted: np.ndarray  # a number for each, or (rows, classes) probabilities
    weights: np.ndarray  # They add up to the number of specimens, and undo any sampling.
    sampled: bool  # whether the search saw only some of the rows, with more than their share of the rare ones
    folds: np.ndarray
    fitted: np.ndarray  # every row that was not set aside
    times: np.ndarray | None  # of every row, if the predictions are forecasts

    @classmethod
    def of(cls, model: Any, fit: Fit, found: Predictions) -> "HeldOut | None":
        """Return None if the table had no two parts to hold out."""
        if found.folds is None:
            return None
        predicted = found.predicted[:, 0]
        if is_classifier(model):
            predicted = softmax(Classes(len(model.classes_), LogLoss()).held_out_logits(found), axis=1)
        return cls(
            rows=np.flatnonzero(np.isin(fit.specimens, fit.held_out_rows)),
            predicted=predicted,
            weights=found.weights,
            sampled=len(fit.sample) < len(fit.data.rows),
            folds=found.folds,
            fitted=np.flatnonzero(fit.specimens >= 0),
            times=None if fit.data.time is None else fit.data.time[fit.specimens],
        )

    def evened(self, count: int) -> np.ndarray:
        """Return `count` places among `rows`, each as often as its weight says."""
        return np.cumsum(self.weights).searchsorted((np.arange(count) + 0.5) / count * self.weights.sum())

    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return for each fold the rows that it could learn from, and a mask of its own among `rows`."""
        masks = [self.folds == fold for fold in np.unique(self.folds)]
        if (times := self.times) is None:
            return [(self.rows[~own], own) for own in masks]
        return [(self.fitted[times[self.fitted] < times[self.rows[own]].min()], own) for own in masks]
