"""The feature constructor."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._runtime.threads import thread_count
from ..ensemble.fitting import Fit
from ..model.model import Model
from ..model.program import Program
from ..model.selection import forward
from ..trees.layout import column_node
from .base import BaseMEGP
from .classifier import MAX_CLASSES
from .parameters import check_number

_CANDIDATES = 1000
_ROWS = 5000


class MEGPTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseMEGP):
    __doc__ = f"""The most useful distinct evolved expressions, as standardised features.

    Besides the parameters below it takes `n_components` (default 10). Fewer come out only if the
    search finds no more that are linearly independent; `n_components_` says how many. A numeric
    target is fitted as a number, and any other as class labels.
    {BaseMEGP.__doc__}"""

    n_components: int

    def __init__(
        self,
        n_components: int = 10,
        *,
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
        check_number("n_components", self.n_components, Integral, 1, _CANDIDATES)
        if not isinstance(y[0], str):
            return super()._read_target(y)
        labels, codes = np.unique(y.astype(str), return_inverse=True)
        if len(labels) > MAX_CLASSES:
            raise ValueError(f"y is text with {len(labels)} labels, and the limit is {MAX_CLASSES}")
        return codes

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return y[:, None] if y.dtype.kind == "f" else np.eye(y.max() + 1)[y]

    def _finish(self, found: Fit, encoded: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self.cv_score_ = found.r2
        # The latest elites' trees first, then the bare columns in case those are few.
        model, rows = found.model, found.sample[:_ROWS]
        stages = [stage for track in found.tracks for stage in enumerate(track.archives[::-1])]
        archives = [archive for _, folds in sorted(stages, key=lambda stage: stage[0]) for archive in folds]
        spare = [pair for archive in archives for pair in zip(archive.trees, archive.bounds, strict=True)]
        spare += [(np.array([column_node(i)]), (x.min(), x.max())) for i, x in enumerate(found.problem.columns[:200])]
        pairs = list({tree.tobytes(): (tree, bounds) for tree, bounds in spare[::-1]}.values())[::-1][:_CANDIDATES]
        trees, bounds = tuple(tree for tree, _ in pairs), np.array([bounds for _, bounds in pairs], np.float64)
        everything, weights = found.rows, found.problem.weights[:_ROWS]
        table = everything.table[rows]
        values = Program(everything.inputs, everything.columns, trees, bounds).terms(table)
        # The ensemble's predictions are the target with most of its noise taken out.
        chosen = forward(values, everything.view(model).predict(table), weights, self.n_components) or [0]
        means, deviations = values[chosen].mean(axis=1), values[chosen].std(axis=1)
        scales = 1 / np.where(deviations > 0, deviations, 1)
        features = Model(model.inputs, found.rows.recipes, trees, bounds, np.zeros((len(trees), 0)), np.zeros(0))
        self.model_ = replace(features.subset(np.array(chosen)), weights=np.diag(scales), intercept=-means * scales)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> np.ndarray:
        """Fit, and return the features of the training rows.

        Unlike `fit(X, y).transform(X)`, a row's category effects come from the other folds, so that
        the next step of a pipeline cannot read its target in them.
        """
        found, kept = self._fit(X, y, sample_weight, groups)
        features = np.empty((len(kept), self.n_components_)) if kept.all() else self._outputs(X)
        features[kept] = found.rows.view(self.model_).predict(found.rows.table, thread_count(self.n_jobs))
        return features

    @property
    def n_components_(self) -> int:
        """How many features `transform` gives."""
        return len(self.model_.intercept)

    _n_features_out = n_components_

    def transform(self, X: Any) -> np.ndarray:
        """Return (rows, n_components_) features, the most useful first."""
        return self._outputs(X)
