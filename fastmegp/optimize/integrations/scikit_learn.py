"""Hyperparameter search for scikit-learn estimators."""

import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV

from ..._runtime import checks
from ..dimensions import Categorical, Dimension, Integer, Real
from ..history import MAX_TRIALS
from ..optimizer import MAX_BATCH, Optimizer, Seed
from ..strategy import Strategy

_TAIL = 1e-3  # the share of an unbounded distribution left out at each open end


def _axis(name: str, spec: Any) -> tuple[Any, Callable[[Any], Any]]:
    """Return the dimension to search for one entry of a space, and the map from its values to the parameter's."""
    if isinstance(spec, Dimension):
        return spec, lambda value: value
    if hasattr(spec, "ppf"):  # a SciPy distribution
        low, high = np.where(np.isfinite(spec.support()), (0.0, 1.0), (_TAIL, 1 - _TAIL))
        if not hasattr(spec, "pmf"):
            return Real(low, high), lambda quantile: float(spec.ppf(quantile))
        low, high = int(max(spec.ppf(low), spec.support()[0])), int(spec.ppf(high))
        return Integer(low, high) if low < high else Categorical([low]), int
    if isinstance(spec, str) or not isinstance(spec, Iterable):
        raise ValueError(f"{name!r} needs a dimension, a list or a SciPy distribution, got {spec!r:.80}")
    values = list(spec)
    numeric = all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in values)
    if numeric and isinstance(spec, tuple) and len(values) == 2:
        raise ValueError(f"{name!r}: write Real{spec} or Integer{spec} for a range, or a list for two choices")
    if numeric and len(values) > 2:  # numbers have an order that the model can use
        return Integer(0, len(values) - 1), sorted(values).__getitem__
    return Categorical(values), lambda value: value


class _FrozenSplits:
    """Draws a splitter's folds once, so that every candidate sees the same ones."""

    def __init__(self, cv: Any, classifier: bool) -> None:
        self._cv, self._classifier = cv, classifier
        self._splits: list[Any] = []

    def split(self, X: Any, y: Any = None, **params: Any) -> list[Any]:
        if not self._splits:
            self._splits = list(check_cv(self._cv, y, classifier=self._classifier).split(X, y, **params))
        return self._splits


class CGGPUCBSearchCV(BaseSearchCV):
    """Cross-validated search by clustering-guided Bayesian optimisation; a drop-in for `RandomizedSearchCV`.

    Parameters
    ----------
    estimator : estimator
        The estimator or pipeline to tune.
    space : dict
        From parameter names to `Real`, `Integer`, `Categorical`, lists of values or SciPy distributions.
    n_iter : int, default=30
        The number of candidates, or fewer if the space has fewer. The first eight fill the space.
    batch_size : int, default=1
        Candidates evaluated side by side after the first eight. Raise it when workers outnumber folds.
    strategy : Strategy or str, optional
        As for `Optimizer`.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, random_state, error_score, return_train_score
        As for `RandomizedSearchCV`. With several scorers, the search follows the one that `refit`
        names, or else the first. `n_jobs` never changes the result.

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_, scorer_, n_splits_, refit_time_
        As for `RandomizedSearchCV`; rows are in the order of evaluation.
    optimizer_ : Optimizer
        The finished search, with a trial per row. It sees a list of numbers as ranks, and a
        continuous distribution as quantiles.
    """

    def __init__(
        self,
        estimator: Any,
        space: Mapping[str, Any],
        *,
        n_iter: int = 30,
        batch_size: int = 1,
        strategy: Strategy | str | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Seed = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.space = space
        self.n_iter = n_iter
        self.batch_size = batch_size
        self.strategy = strategy
        self.random_state = random_state

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        n_iter = checks.whole("n_iter", self.n_iter, 1, MAX_TRIALS)
        batch_size = checks.whole("batch_size", self.batch_size, 1, MAX_BATCH)
        if not isinstance(self.space, Mapping):
            raise ValueError(f"space must be one dict from parameter names to dimensions, got {self.space!r:.80}")
        axes = {name: _axis(name, spec) for name, spec in self.space.items()}
        space = {name: axis for name, (axis, _) in axes.items()}
        optimizer = Optimizer(space, maximize=True, strategy=self.strategy, random_state=self.random_state)
        n_iter = int(min(n_iter, optimizer._space.size))
        # Folds given as a list or generator are fixed already.
        fixed = isinstance(self.cv, Iterable) and not hasattr(self.cv, "split")
        folds = None if fixed else _FrozenSplits(self.cv, is_classifier(self.estimator))

        candidates: list[dict[str, Any]] = []
        refused: list[int] = []
        results: dict[str, Any] = {}
        while (start := len(candidates)) < n_iter:
            points = optimizer.ask(
                min(max(batch_size, optimizer.strategy.n_initial - start), n_iter - start, MAX_BATCH)
            )
            candidates += [{name: axes[name][1](value) for name, value in point.items()} for point in points]
            try:
                results = evaluate_candidates(candidates[start:], cv=folds)
                scores = results[self._guide(results)][-len(points) :]
            except ValueError as error:
                # scikit-learn raises, and records nothing, when every fit of one call fails.
                nothing_worked = len(candidates) == n_iter and not results
                if self.error_score == "raise" or "fits failed" not in str(error) or nothing_worked:
                    raise
                details = str(error).partition("failures:")[2]
                warnings.warn(f"Every fit failed for {candidates[start:]}:{details}", FitFailedWarning, stacklevel=2)
                refused += range(start, len(candidates))
                scores = np.full(len(points), np.nan)
            for point, score in zip(points, scores, strict=True):
                optimizer.tell(point, score)
        fits = self._fits
        del self._fits
        if refused:  # `fit` publishes this very dict
            results.update(super()._format_results(candidates, self.n_splits_, self._with_failures(fits, refused)))
        self.optimizer_ = optimizer

    def _guide(self, results: dict[str, Any]) -> str:
        """Return the column of `cv_results_` that the search maximises."""
        columns = [key for key in results if key.startswith("mean_test_")]
        return f"mean_test_{self.refit}" if f"mean_test_{self.refit}" in columns else columns[0]

    def _format_results(self, candidate_params: Any, n_splits: int, out: Any, more_results: Any = None) -> Any:
        self._fits, self.n_splits_ = out, n_splits  # scikit-learn 1.6 sets the second only after the search
        return super()._format_results(candidate_params, n_splits, out, more_results)

    def _with_failures(self, fits: list[dict[str, Any]], rows: list[int]) -> list[dict[str, Any]]:
        """Return the per-fold outcomes with `error_score` filled in at the given candidate rows."""
        like = fits[0]["test_scores"]
        scores = dict.fromkeys(like, self.error_score) if isinstance(like, dict) else self.error_score
        failure = fits[0] | {"fit_time": 0.0, "score_time": 0.0, "test_scores": scores, "train_scores": scores}
        failure = {key: failure[key] for key in fits[0]}
        fits = list(fits)
        for row in rows:
            fits[row * self.n_splits_ : row * self.n_splits_] = [failure] * self.n_splits_
        return fits
