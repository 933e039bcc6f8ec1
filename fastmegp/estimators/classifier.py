"""The classifier."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from ..ensemble.blend import training_means
from ..ensemble.fitting import Fit
from .base import BaseMEGP
from .parameters import check_number

MAX_CLASSES = 200
_MIXING_PENALTY = 0.3


class MEGPClassifier(ClassifierMixin, BaseMEGP):
    __doc__ = f"""Classification by an average of evolved expressions.

    The ridge heads fit class indicators. A softmax layer, fitted to their out-of-fold outputs and
    folded into the weights, makes `model_` give one logit per class of `classes_`. Besides the
    parameters below it takes `class_weight`: "balanced", or a dict from labels to weights.
    {BaseMEGP.__doc__}"""

    class_weight: Any

    def __init__(
        self,
        *,
        class_weight: Any = None,
        population_size: int | None = None,
        generations: int | None = None,
        n_trees: int | None = None,
        max_depth: int | None = None,
        init_depth: int | None = None,
        crossover_rate: float | None = None,
        mutation_rate: float | None = None,
        grid_size: int | None = None,
        functions: Sequence[str] | None = None,
        variation: str = "greedy",
        descriptor: Any = "kpca-cosine",
        reference_alpha: float | None = 0.1,
        ridge_alpha: float | None = None,
        parsimony: float | None = None,
        n_folds: int = 5,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _read_target(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if not 2 <= len(self.classes_) <= MAX_CLASSES:
            raise ValueError(f"y has {len(self.classes_)} class(es), but needs from 2 to {MAX_CLASSES}")
        return codes

    def _weigh(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.class_weight == "balanced":
            return weights / np.maximum(np.bincount(y, weights), 1e-300)[y]
        given, labels = self.class_weight or {}, self.classes_.tolist()
        # As in scikit-learn, a label may be absent from these rows if every label present has a weight.
        if not isinstance(given, dict) or not (set(given) <= set(labels) or set(labels) <= set(given)):
            raise ValueError(f"class_weight must be 'balanced' or a dict with keys from {labels}, not {given!r}")
        for weight in given.values():
            check_number("each class_weight", weight, Real, 0, 1e100)
        return weights * np.array([given.get(label, 1.0) for label in labels])[y]

    def _targets(self, y: np.ndarray) -> np.ndarray:
        indicators = (y[:, None] == np.arange(len(self.classes_))).astype(np.float64)
        return indicators[:, 1:] if len(self.classes_) == 2 else indicators

    def _finish(self, found: Fit, encoded: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        y, weights, count = y[found.sample], found.problem.weights, len(self.classes_)
        scores = found.model.predict(encoded[found.sample]) if found.out_of_fold is None else found.out_of_fold
        matrix, offset = (np.array([[-1.0, 1.0]]), np.array([1.0, 0.0])) if count == 2 else (np.eye(count), 0.0)
        self.cv_score_ = np.nan
        if found.out_of_fold is not None:
            self.cv_score_ = float(np.average((scores @ matrix + offset).argmax(axis=1) == y, weights=weights))
            # A fold rich in one class leaves its runs poor in it, and calibration would learn that backwards.
            targets = self._targets(y)
            scores = scores + weights @ targets / weights.sum() - training_means(targets, weights, found.problem.folds)
        mixing, bias = _calibrate(scores @ matrix + offset, y, weights)
        self.model_ = found.model.rescaled(matrix @ mixing, (offset + np.zeros(count)) @ mixing + bias)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (rows, classes) probabilities, in the order of `classes_`."""
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest label for each row of `X`."""
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]


def _calibrate(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit logits `scores @ matrix + bias`, with the matrix drawn toward a multiple of the identity."""
    rows, count = scores.shape
    doubt = 1 / (rows + count)  # One row's worth, as in Platt scaling, keeps separable classes finite.
    wanted = np.eye(count)[y] * (1 - doubt) + doubt / count
    centre = weights @ scores / weights.sum()
    scores = scores - centre

    def unpack(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mixing = x[1 + count :].reshape(count, count)
        return mixing + x[0] * np.eye(count), x[1 : 1 + count], mixing

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        matrix, bias, mixing = unpack(x)
        logs = log_softmax(scores @ matrix + bias, axis=1)
        slopes = (np.exp(logs) - wanted) * weights[:, None]
        outer = scores.T @ slopes
        value = _MIXING_PENALTY * np.sum(mixing**2) - weights @ np.sum(wanted * logs, axis=1)
        gradient = [[np.trace(outer)], slopes.sum(axis=0), (outer + 2 * _MIXING_PENALTY * mixing).ravel()]
        return value / rows, np.concatenate(gradient) / rows

    start = np.zeros(1 + count + count**2)
    start[0] = 4.0
    bounds = [(0, None)] + [(None, None)] * count + [(None, None) if count > 2 else (0, 0)] * count**2
    result = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60})
    matrix, bias, _ = unpack(result.x)
    return matrix, bias - centre @ matrix
