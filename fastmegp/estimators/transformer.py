"""The feature constructor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._runtime import checks
from .._runtime.threads import thread_count
from ..ensemble import components
from ..ensemble.fitting import Fit
from ..model.model import Model
from ..objectives import Objective
from ..objectives.classes import MAX_CLASSES, Indicators
from .megp import BaseMEGP


class MEGPTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseMEGP):
    __doc__ = f"""The most useful distinct evolved expressions, as standardised features.

    Besides the parameters below it takes `n_components` (default 10). Fewer come out only if the
    search finds no more that are linearly independent; `n_components_` says how many. A numeric
    target is fitted as a number, and any other as class labels.
    {BaseMEGP.__doc__}"""

    _kind = "transformer"
    _uses_bumps = False  # Its features are trees.
    n_components: int

    def __init__(
        self,
        n_components: int = 10,
        *,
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
        checks.whole("n_components", self.n_components, 1, components.CANDIDATES)
        if not isinstance(y[0], str):
            return super()._read_target(y)
        labels, codes = np.unique(y.astype(str), return_inverse=True)
        if len(labels) > MAX_CLASSES:
            raise ValueError(f"y is text with {len(labels)} labels, and the limit is {MAX_CLASSES}")
        return codes, Indicators(len(labels))

    def _kept(self, model: Model, fit: Fit) -> Model:
        return components.choose(fit, int(self.n_components))

    def _output_names(self) -> dict[str, Any]:
        return {"features": list(self.get_feature_names_out())}

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> np.ndarray:
        """Fit, and return the features of the training rows.

        Unlike `fit(X, y).transform(X)`, a row's category effects come from the other folds, so that
        the next step of a pipeline cannot read its target in them.
        """
        fit, _ = self._fit(X, y, sample_weight, groups, time)
        crossed = fit.design.view(self.model_).predict(fit.design.table, thread_count(self.n_jobs))
        features, fitted = self._outputs(X), np.flatnonzero(fit.specimens >= 0)
        features[fitted] = crossed[fit.specimens[fitted]]
        return features

    @property
    def n_components_(self) -> int:
        """How many features `transform` gives."""
        return len(self.model_.intercept)

    _n_features_out = n_components_

    def transform(self, X: Any) -> np.ndarray:
        """Return (rows, n_components_) features, the most useful first."""
        return self._outputs(X)
