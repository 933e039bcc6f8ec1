"""The classifier."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from .._runtime import checks
from .._runtime.schema import Field
from ..model import document
from ..objectives import Classes, Objective
from ..objectives.classes import MAX_CLASSES
from ..objectives.losses import LogLoss, Loss
from .megp import BaseMEGP


class MEGPClassifier(ClassifierMixin, BaseMEGP):
    __doc__ = f"""Classification by an average of evolved expressions.

    The ridge heads fit class indicators. A softmax layer, fitted to their out-of-fold outputs and
    folded into the weights, makes `model_` give one logit per class of `classes_`. Besides the
    parameters below it takes `class_weight`: "balanced", or a dict from labels to weights.
    {BaseMEGP.__doc__}"""

    _kind = "classifier"
    class_weight: Any
    variation: str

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
        drop_outliers: bool = True,
        min_level_rows: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _read_target(self, y: np.ndarray) -> tuple[np.ndarray, Objective]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if not 2 <= len(self.classes_) <= MAX_CLASSES:
            raise ValueError(f"y has {len(self.classes_)} class(es), but needs from 2 to {MAX_CLASSES}")
        return codes, Classes(len(self.classes_), LogLoss() if self.variation == "greedy" else Loss())

    def _weigh(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.class_weight == "balanced":
            return weights / np.maximum(np.bincount(y, weights), 1e-300)[y]
        given, labels = self.class_weight or {}, self.classes_.tolist()
        # As in scikit-learn, a label may be absent from these rows if every label present has a weight.
        if not isinstance(given, dict) or not (set(given) <= set(labels) or set(labels) <= set(given)):
            raise ValueError(f"class_weight must be 'balanced' or a dict with keys from {labels}, not {given!r}")
        for weight in given.values():
            checks.bounded("each class_weight", weight, 0, 1e100)
        return weights * np.array([given.get(label, 1.0) for label in labels])[y]

    def _output_names(self) -> dict[str, Any]:
        return {"classes": document.plain_labels(self.classes_)}

    def _saved(self) -> dict[str, Any]:
        return super()._saved() | {"classes": document.write_classes(self.classes_)}

    def _restore(self, content: Field) -> None:
        super()._restore(content)
        self.classes_ = document.read_classes(content["classes"], len(self.model_.intercept))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (rows, classes) probabilities, in the order of `classes_`."""
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest label for each row of `X`."""
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]
