"""Hyperparameter search for scikit-learn estimators."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.model_selection._search import BaseSearchCV

from ..._runtime import checks
from ..dimensions import Categorical, Dimension, Integer, Real
from ..history import MAX_TRIALS
from ..optimizer import MAX_BATCH, Optimizer, Seed
from ..space import Space
from ..strategy import Strategy

_TAIL = 1e-3  # the share of a distribution left out at an end that it never draws
_MAX_LISTED = 10_000  # the widest discrete distribution that is searched for holes
_GRID = "dict"  # the dimension that chooses among a list of dicts

Grid = Mapping[str, Any]
Axis = tuple[Dimension, Callable[[Any], Any]]  # what to search, and the map from its values to the parameter's


def _ordered(values: Iterable[Any]) -> Axis:
    ranked = sorted(values)
    return Integer(0, len(ranked) - 1), ranked.__getitem__


def _distribution(spec: Any) -> Axis:
    """Return an axis that gives only values that a SciPy distribution draws."""
    if not hasattr(spec, "pmf"):
        return Real(_TAIL, 1 - _TAIL), lambda quantile: float(spec.ppf(quantile))
    if (chances := getattr(getattr(spec, "dist", spec), "pk", None)) is not None:  # rv_discrete(values=...)
        drawn = np.unique(spec.ppf((chances.cumsum() - chances / 2)[chances > 0])).tolist()
        return _ordered(map(int, drawn) if all(value % 1 == 0 for value in drawn) else drawn)
    low, high = map(int, np.where(np.isfinite(spec.support()), spec.support(), spec.ppf([_TAIL, 1 - _TAIL])))
    if high - low < _MAX_LISTED and not (possible := spec.pmf(np.arange(low, high + 1)) > 0).all():
        return _ordered((low + np.flatnonzero(possible)).tolist())
    return Integer(low, high), int


def _axis(name: str, spec: Any) -> Axis:
    if isinstance(spec, Dimension):
        return spec, lambda value: value
    if hasattr(spec, "ppf"):
        return _distribution(spec)
    if isinstance(spec, str) or not isinstance(spec, Iterable):
        raise ValueError(f"{name!r} needs a dimension, a list or a SciPy distribution, got {spec!r:.80}")
    values = list(spec)
    numeric = all(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in values)
    if numeric and isinstance(spec, tuple) and len(values) == 2:
        raise ValueError(f"{name!r}: write Real{spec} or Integer{spec} for a range, or a list for two choices")
    if numeric and len(values) > 2:  # numbers have an order that the model can use
        return _ordered(values)
    return Categorical(values), lambda value: value


class _Grids:
    """One dict of parameters, or several alternatives, as one space."""

    def __init__(self, grids: Sequence[Grid]) -> None:
        self._grids = [{name: _axis(name, spec) for name, spec in grid.items()} for grid in grids]
        self._several = len(grids) > 1
        if self._several:
            self.space: dict[str, Dimension] = {_GRID: Categorical(range(len(grids)))}
            for index, axes in enumerate(self._grids):
                for name, (axis, _) in axes.items():
                    if axis.when:
                        raise ValueError(f"{name!r}: when= needs a single dict; in a list, give each case its own dict")
                    self.space[f"{index}: {name}"] = replace(axis, when=f"{_GRID} == {index}")
            self.size = sum(math.prod(axis.size for axis, _ in axes.values()) for axes in self._grids)
            return
        self.space = {name: axis for name, (axis, _) in self._grids[0].items()}
        space, specs = Space(self.space), list(grids[0].items())
        self.size = space.size
        for name, spec in (specs[index] for when in space.conditions.values() for index in when.axes):
            if not isinstance(spec, Dimension) and not isinstance(self.space[name], Categorical):
                raise ValueError(f"when= tests {name!r}, so give that as Real, Integer, Ordinal or Categorical")

    def parameters(self, point: dict[str, Any]) -> dict[str, Any]:
        """Return the estimator's parameters at a point of the space."""
        index = point[_GRID] if self._several else 0
        prefix, axes = f"{index}: " * self._several, self._grids[index]
        return {name: value(point[prefix + name]) for name, (_, value) in axes.items() if prefix + name in point}


class _FrozenSplits:
    """Draws a splitter's folds once, so that every candidate sees the same ones."""

    def __init__(self, cv: Any, classifier: bool) -> None:
        self._cv, self._classifier = cv, classifier
        self._splits: list[Any] = []

    def split(self, X: Any, y: Any = None, **params: Any) -> list[Any]:
        if not self._splits:
            self._splits = list(check_cv(self._cv, y, classifier=self._classifier).split(X, y, **params))
        return self._splits


def _keep_rows(results: dict[str, Any], rows: list[int]) -> None:
    """Select and order the rows of `cv_results_`, in place: `fit` publishes this very dict."""
    for key, column in results.items():
        results[key] = [column[row] for row in rows] if isinstance(column, list) else column[rows]
        if key.startswith("rank_"):
            results[key] = rankdata(results[key], method="min").astype(column.dtype)


class CGGPUCBSearchCV(BaseSearchCV):
    """Cross-validated search by clustering-guided Bayesian optimisation; a drop-in for `RandomizedSearchCV`.

    Parameters
    ----------
    estimator : estimator
        The estimator or pipeline to tune.
    space : dict or list of dicts
        From parameter names to dimensions, lists of values or SciPy distributions. Of a list, each candidate
        follows one dict.
    param_distributions : dict or list of dicts
        `RandomizedSearchCV`'s name for `space`. Give one of the two.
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
        The finished search, with a trial per row. It sees a list of numbers, or a discrete distribution
        with gaps, as ranks, and a continuous distribution as quantiles. With a list of dicts, its
        dimension ``"dict"`` is the index of one, and the others have names like ``"0: C"``.
    """

    def __init__(
        self,
        estimator: Any,
        space: Grid | Sequence[Grid] | None = None,
        *,
        param_distributions: Grid | Sequence[Grid] | None = None,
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
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.batch_size = batch_size
        self.strategy = strategy
        self.random_state = random_state

    def _grids(self) -> _Grids:
        if (self.space is None) == (self.param_distributions is None):
            raise ValueError("give either space or param_distributions, which are two names for one argument")
        space = self.param_distributions if self.space is None else self.space
        grids = [space] if isinstance(space, Mapping) else space
        if not (isinstance(grids, list | tuple) and grids and all(isinstance(grid, Mapping) for grid in grids)):
            raise ValueError(
                f"space must be a dict from parameter names to dimensions, or a list of them: {space!r:.80}"
            )
        return _Grids(grids)

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        """Fill in the hook that scikit-learn documents for searches of one's own."""
        n_iter = checks.whole("n_iter", self.n_iter, 1, MAX_TRIALS)
        batch_size = checks.whole("batch_size", self.batch_size, 1, MAX_BATCH)
        grids = self._grids()
        optimizer = Optimizer(grids.space, maximize=True, strategy=self.strategy, random_state=self.random_state)
        n_iter = int(min(n_iter, grids.size))
        # Folds given as a list or generator are fixed already.
        fixed = isinstance(self.cv, Iterable) and not hasattr(self.cv, "split")
        folds = None if fixed else _FrozenSplits(self.cv, is_classifier(self.estimator))

        candidates: list[dict[str, Any]] = []
        recorded: list[int] = []  # which candidate each row of the results is
        results: dict[str, Any] = {}
        while (start := len(candidates)) < n_iter:
            points = optimizer.ask(
                min(max(batch_size, optimizer.strategy.n_initial - start), n_iter - start, MAX_BATCH)
            )
            candidates += map(grids.parameters, points)
            try:
                results = evaluate_candidates(candidates[start:], cv=folds)
                scores = results[self._guide(results)][-len(points) :]
                recorded += range(start, len(candidates))
            except ValueError:
                # scikit-learn raises, and records nothing, when every fit of one call fails.
                if self.error_score == "raise" or len(candidates) == n_iter and not recorded:
                    raise
                scores = np.full(len(points), np.nan)
            for point, score in zip(points, scores, strict=True):
                optimizer.tell(point, score)
        if failed := sorted(set(range(n_iter)) - set(recorded)):
            # Beside one that fits, they get their rows and their warning. Any other kind of error is raised again.
            best = recorded[np.nan_to_num(results[self._guide(results)], nan=-np.inf).argmax()]
            results = evaluate_candidates([candidates[index] for index in (*failed, best)], cv=folds)
            _keep_rows(results, np.argsort(recorded + failed).tolist())
        self.optimizer_ = optimizer

    def _guide(self, results: dict[str, Any]) -> str:
        """Return the column of `cv_results_` that the search maximises."""
        columns = [key for key in results if key.startswith("mean_test_")]
        return f"mean_test_{self.refit}" if f"mean_test_{self.refit}" in columns else columns[0]
