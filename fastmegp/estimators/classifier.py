"""The classifier."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from .._runtime import checks
from .._runtime.schema import Field
from ..data.dataset import Dataset
from ..data.folds import priority_sample
from ..ensemble.fitting import Fit
from ..ensemble.options import Options
from ..model import document, front
from ..model.formula import Formula
from ..objectives import Classes, Objective, Predictions
from ..objectives.classes import MAX_CLASSES
from ..objectives.losses import LogLoss, Loss
from ..symbolic.problem import MAX_ROWS
from . import formulas, log_odds
from .explaining import ExplainMixin
from .megp import BaseMEGP


class MEGPClassifier(ExplainMixin, ClassifierMixin, BaseMEGP):
    __doc__ = f"""Classification by an average of evolved expressions.

    The heads fit log-odds by log loss. A softmax layer, fitted to their out-of-fold outputs and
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
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        effort: float = 1.0,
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

    def _finish(self, data: Dataset, fit: Fit, held_out: Predictions, options: Options) -> None:
        rng = np.random.default_rng(options.seed)  # The trees' own sample may be smaller than a formula can use.
        sample, weights = priority_sample(fit.design.targets, fit.design.weights, MAX_ROWS, rng)
        rows = replace(fit.data.select(sample), weights=weights)
        self.fronts_ = log_odds.fronts(rows, self.model_, self.feature_importances_, options)

    def formulas(self) -> list[Formula] | dict[Any, list[Formula]]:
        """Return the formulas for the log-odds of `classes_[1]`, smallest first: each scores better than the last.

        For more than two classes, return them by label, each class against the rest.
        """
        return self._by_label(self._formulas())

    def formula(self, max_terms: int | None = None, max_size: int | None = None) -> Formula | dict[Any, Formula]:
        """Return a short formula for the log-odds of `classes_[1]`, or by label for each of more than two classes.

        Its `cv_score` is the share of the training deviance that it explains, less an allowance for its constants.

        Parameters
        ----------
        max_terms : int, optional
            The most parts in the outermost sum, besides the intercept.
        max_size : int, optional
            The most nodes.
        """
        pairs = zip(self._formulas(), self.fronts_, strict=True)
        return self._by_label([formulas.pick(found, its.chosen, max_terms, max_size) for found, its in pairs])

    def _formulas(self) -> list[list[Formula]]:
        check_is_fitted(self, "fronts_")
        if len(self.classes_) > log_odds.MAX_CLASSES:
            raise ValueError(f"a classifier of over {log_odds.MAX_CLASSES} classes has no formula")
        if not self.fronts_:
            raise ValueError("this classifier was saved without formulas; fit it again to get them")
        encode = copy(self)._encode  # A later fit must not change how these formulas read a table.
        return [[Formula(entry, self.inputs_, encode) for entry in its.entries] for its in self.fronts_]

    def _by_label(self, found: list[Any]) -> Any:
        return found[0] if len(found) == 1 else dict(zip(self.classes_.tolist(), found, strict=True))

    def _output_names(self) -> dict[str, Any]:
        return {"classes": document.plain_labels(self.classes_)}

    def _saved(self) -> dict[str, Any]:
        own = {"classes": document.write_classes(self.classes_), "log_odds": list(map(front.write, self.fronts_))}
        return super()._saved() | own

    def _restore(self, content: Field) -> None:
        super()._restore(content)
        self.classes_ = document.read_classes(content["classes"], len(self.model_.intercept))
        self.fronts_ = tuple(front.read(item, self.inputs_) for item in content["log_odds"].items())
        wanted = 1 if len(self.classes_) == 2 else len(self.classes_)
        content["log_odds"].require(len(self.fronts_) in (0, wanted), f"empty, or a list of {wanted} fronts")

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return (rows, classes) probabilities, in the order of `classes_`."""
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest label for each row of `X`."""
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]
