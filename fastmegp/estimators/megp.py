"""What the three MEGP estimators share: their parameters, and the ensemble that they fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._runtime.schema import Field, nullable
from .._runtime.threads import thread_count
from ..data.dataset import Dataset
from ..ensemble import fitting, plan
from ..ensemble.fitting import Fit
from ..ensemble.importance import importances
from ..ensemble.options import Options
from ..model import document, export
from ..model.columns import Input, owners
from ..model.model import Model
from ..objectives import Predictions
from . import parameters
from .base import TableEstimator


class BaseMEGP(TableEstimator):
    """
    Parameters left as None are chosen from the shape of the table.

    Parameters
    ----------
    effort : float, default=1.0
        Scales the work: 0.1 for a quick look, and 10 for about the best that it can do.
    monotonic_cst : dict or list, optional
        For the regressor, and the classifier's second of two classes. By name, or for each column: 1 if the
        prediction must never fall as it rises, -1 if it must never rise, or 0. It holds for any values of the inputs.
    population_size : int, optional
        Offspring in each generation.
    generations : int, optional
        The most generations after the initial one. The held-out folds choose which of them count.
    n_trees : int, optional
        The most trees in an individual.
    max_depth, init_depth : int, optional
        Depth limits for all trees and for random ones. A leaf has depth 0.
    crossover_rate, mutation_rate : float, optional
        Under blind variation, the chance of each. Under greedy variation, their relative odds.
    grid_size : int, optional
        Cells along each side of the MAP-Elites grid.
    functions : list of str, optional
        From add, sub, mul, aq, max, min, div, sin, cos, abs, neg, square, sqrt, log, exp, tanh,
        affine and ramp. Repeat a name to make it likelier.
    variation : {"greedy", "blind"}, default="greedy"
        "blind" is the paper's: one random change per offspring, and Table 1 for parameters left as
        None. "greedy" tries several changes per offspring and keeps those that help.
    descriptor : str or transformer, default="kpca-cosine"
        What maps residuals to the grid: "kpca-cosine", "pca", "kpca-rbf", "kpca-poly", "tsne",
        "tsne-cosine", "isomap", "spectral", or a scikit-learn transformer with two components.
        Only the default is compiled.
    reference_alpha : float or None, default=0.1
        How near the target the mirrored reference points lie. None turns them off. The
        default descriptor sees only angles, so for it every number is the same.
    ridge_alpha : float, optional
        Ridge penalty on standardised trees. It is at least 1e-5 times the rows searched.
    parsimony : float, optional
        Fitness is leave-one-out loss times exp(parsimony * nodes / rows).
    n_folds : int, default=5
        Each fold is held out of one set of runs, and the model averages them all. With 1 nothing is
        held out, so there is no `cv_score_` and there are no intervals.
    drop_outliers : bool, default=True
        Set aside rows with a value far from all the others, such as a typing slip, and name them in a warning.
    min_level_rows : int, optional
        A category's level with fewer rows is not stored, and gets the average effect. By default that is 2, or 5 in
        a column of over 30 levels, which keeps people's names and their targets out of the model.
    max_time : float, optional
        Seconds after which the fit stops with the best it has. Compilation is not counted.
    n_jobs : int, optional
        Threads; by default all cores, or a worker process's share. It never changes the result.
    random_state : int, RandomState or Generator, optional
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    cv_score_ : float
        R², or accuracy for classes, on rows that the scoring runs never saw; NaN with one fold.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each input's share of the change in the output when it is shuffled.
    history_ : dict of ndarray
        By generation, averaged over the folds: best_loss, mean_loss, ensemble_loss (leave-one-out,
        as shares of the target's variance), validation_loss (NaN between checkpoints), diversity
        (the elites' mean negative cosine), elites and mean_size.
    grid_ : ndarray of shape (grid_size, grid_size)
        The loss of each cell's elite in the first fold's archive; NaN for an empty cell.
    stop_reason_ : {"generations", "converged", "max_time"}
    outliers_ : list of Outlier
        The `row`, `column` and `value` of each wild cell whose row was set aside. It is not saved.
    model_ : Model
        The merged trees, their clamps and their weights.
    metadata_ : dict, optional
        Yours to set: JSON values that `save` keeps with the model.
    """

    model_: Model
    _uses_bumps = True

    def __init__(
        self,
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

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return the published algorithm: one run with Table 1's settings. Keywords override them."""
        settings: dict[str, Any] = {**plan.TABLE_1, "variation": "blind", "n_folds": 1, **overrides}
        return cls(**settings)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any = None) -> tuple[Fit, Predictions]:
        with self._fitting():
            options = replace(parameters.check(self.get_params(deep=False)), bumps=self._uses_bumps)
            data, objective = self._read(X, y, sample_weight, groups, time, options.min_level_rows)
            if data.groups is not None and options.n_folds > 1 and not np.ptp(data.groups):
                raise ValueError("groups has one label, so no rows can be held out; pass n_folds=1 or more groups")
            data = parameters.constrained(data, getattr(self, "monotonic_cst", None))
            fit, held_out = fitting.fit(data, objective, options)
            self._report_cells(data, fit.outliers, objective.measured)
            model, self.cv_score_ = objective.finish(fit.model, held_out)
            self.model_ = self._kept(model, fit)
            self.history_, self.grid_ = fit.search.lead.history, fit.search.grid
            self.stop_reason_ = fit.stop_reason
            self.feature_importances_ = np.bincount(
                owners(self.inputs_), importances(self.model_, fit.search.problem.data)
            )
            self._finish(data, fit, held_out, options)
        return fit, held_out

    @property
    def inputs_(self) -> tuple[Input, ...]:
        """Each column's name, and its levels or what fills its gaps. The parts of any dates come last."""
        return self.model_.inputs

    def export(
        self, language: str, *, dialect: str = "sqlite", table: str = "data", key: str | list[str] | None = None
    ) -> str:
        """Return source text that computes the whole model, column encoding included, with no dependencies.

        Parameters
        ----------
        language : {"python", "c", "sql"}
            C is C99.
        dialect : {"sqlite", "duckdb", "postgresql"}
            The database that SQL is for.
        table : str
            The table or view that SQL reads, such as "sales.orders".
        key : str or list of str, optional
            The columns that SQL returns with each row, in place of `row_id`.
        """
        database = export.Database(dialect, table, key)
        check_is_fitted(self, "model_")
        return export.of_model(self.model_, language, database=database, **self._output_names())

    def _output_names(self) -> dict[str, Any]:
        """Return the `classes` or `features` that an export names, unless its output is one prediction."""
        return {}

    def _kept(self, model: Model, fit: Fit) -> Model:
        """Return what the estimator keeps of the ensemble."""
        return model

    def _finish(self, data: Dataset, fit: Fit, held_out: Predictions, options: Options) -> None:
        """Set the attributes that are particular to the estimator."""

    def _saved(self) -> dict[str, Any]:
        return {
            "history": {name: nullable(values) for name, values in self.history_.items()},
            "grid": nullable(self.grid_),
            "model": document.write_model(self.model_),
        }

    def _restore(self, content: Field) -> None:
        self.model_ = document.read_model(content["model"])
        history, generations = content["history"], content["history"]["generation"].items()
        self.history_ = {name: np.array(history[name].numbers(len(generations), True)) for name in history.value}
        self.history_["generation"] = np.array([item.of(int) for item in generations], np.int64)
        grid = content["grid"].items(1)
        self.grid_ = np.array([row.numbers(len(grid), nullable=True) for row in grid])

    def _outputs(self, X: Any) -> np.ndarray:
        encoded = self._encode(X)
        return self.model_.predict(encoded, thread_count(self.n_jobs))
