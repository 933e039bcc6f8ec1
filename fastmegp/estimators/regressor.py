"""The regressor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._runtime import checks
from .._runtime.schema import Field
from .._runtime.threads import thread_count
from ..data.dataset import Dataset
from ..ensemble.fitting import Fit
from ..ensemble.intervals import Forecast, calibrate
from ..ensemble.options import Options
from ..expressions.expression import leaves_of
from ..model import export, front, interval_document
from ..model.columns import Input
from ..model.formula import Formula
from ..model.intervals import Intervals, checked, compute, outside
from ..objectives import Objective, Predictions, Regression, regression
from ..objectives.squared_error import r2
from . import formulas, several
from .explaining import ExplainMixin
from .megp import BaseMEGP


class MEGPRegressor(ExplainMixin, formulas.FormulasMixin, RegressorMixin, BaseMEGP):
    __doc__ = f"""Regression by an average of evolved expressions.

    Besides the parameters below it takes `loss`: "squared_error", "huber", "poisson" or "gamma", the last two with a
    log link. The default, "auto", chooses from the target and held-out rows, and `loss_` names the one that was used.
    Predictions are means in the target's units, and are never negative if the target never was.

    Given several targets, it fits a regressor to each, and `estimators_` holds them by name. Results then have an axis
    of targets after that of rows. `cv_scores_`, `loss_` and `outliers_` are dicts by target, and `cv_score_` and
    `feature_importances_` are means.
    {BaseMEGP.__doc__}"""

    _kind = "regressor"
    loss: str
    variation: str

    def __init__(
        self,
        *,
        loss: str = "auto",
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        with self._fitting():
            several.forget(self)
            if targets := several.columns(y):
                several.fit(self, X, targets, sample_weight, groups, time)
            else:
                self._fit(X, y, sample_weight, groups, time)
        return self

    fit.__doc__ = BaseMEGP.fit.__doc__

    @property
    def inputs_(self) -> tuple[Input, ...]:
        """Each column's name, and its levels or what fills its gaps; of several targets, as the first has them."""
        return next(iter(several.parts_of(self).values()), self).model_.inputs

    def _read_target(self, y: np.ndarray) -> tuple[np.ndarray, Objective]:
        loss, (y, published) = checks.option("loss", self.loss, regression.NAMES), super()._read_target(y)
        rows, need = regression.unsuited(loss, y)
        if len(rows):
            more = f", and {len(rows) - 1:,} more do not suit it" if len(rows) > 1 else ""
            raise ValueError(f"loss={loss!r} needs targets {need}, but y = {y[rows[0]].min():g} in row {rows[0]}{more}")
        return y, published if self.variation == "blind" and loss == "auto" else Regression(loss)

    def _finish(self, data: Dataset, fit: Fit, held_out: Predictions, options: Options) -> None:
        self.loss_ = fit.loss.name
        rows = formulas.Rows.of(data, fit)
        forecast = Forecast.of(fit.data, fit.held_out_rows, held_out.folds)
        self.intervals_ = calibrate(
            rows.specimens,
            fit.held_out_rows,
            held_out,
            self.feature_importances_,
            forecast,
            fit.model.link.kind == "log",
        )
        # With nothing held out, the score on the training rows has to stand in.
        score = r2(replace(held_out, folds=np.zeros(0))) if held_out.folds is None else self.cv_score_
        teacher = formulas.teacher_of(fit.model, score, self.feature_importances_)
        self.front_ = formulas.of_ensemble(rows, teacher, options)

    def _saved(self) -> dict[str, Any]:
        if several.parts_of(self):
            return several.saved(self)
        own = {"loss": self.loss_, "intervals": interval_document.write(self.intervals_)}
        return super()._saved() | own | front.write(self.front_)

    def _restore(self, content: Field) -> None:
        if "targets" in content.of(dict):
            several.restore(self, content["targets"])
            return
        super()._restore(content)
        content["model"]["intercept"].items(1, 1)
        self.intervals_ = interval_document.read(content["intervals"], self.inputs_)
        self.loss_ = content["loss"].option(regression.LOSSES)
        self.front_ = front.read(content, self.inputs_)

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row of `X`, or (rows, targets) for several."""
        if several.parts_of(self):
            return several.side_by_side(self, lambda part: part.predict(X))
        return self._outputs(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on these rows. For several targets it is their mean, each on the rows that have it."""
        if several.parts_of(self):
            return several.score(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def formulas(self, target: str | int | None = None) -> Any:
        """Return the front of size against accuracy, smallest first: each formula scores better than the last.

        Of several targets, return that of the `target` with this name or position, or else a dict of them all.
        """
        if target is not None or several.parts_of(self):
            return several.by_target(self, target, MEGPRegressor.formulas)
        return super().formulas()

    def formula(
        self, max_terms: int | None = None, max_size: int | None = None, target: str | int | None = None
    ) -> Formula | Any:
        """Return the formula that the search chose to print or, given limits, the best of `formulas` within them.

        Parameters
        ----------
        max_terms : int, optional
            The most parts in the outermost sum, besides the intercept.
        max_size : int, optional
            The most nodes.
        target : str or int, optional
            The name or position of one of several targets. Without it they give a dict of formulas by name.
        """
        if target is not None or several.parts_of(self):
            return several.by_target(self, target, lambda part: part.formula(max_terms, max_size))
        return super().formula(max_terms, max_size)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return (rows, 2) lower and upper ends that hold the target for about `coverage` of new rows.

        They are as wide and as lopsided as the out-of-fold errors of such rows, and widen outside the training range.
        They are infinite beyond it by its own width, and if the training rows were too few to support `coverage`.
        For several targets the shape is (rows, targets, 2).
        """
        if several.parts_of(self):
            return several.side_by_side(self, lambda part: part.predict_interval(X, coverage))
        coverage, table = checked(coverage), self._encode(X)
        predicted = self.model_.predict(table, thread_count(self.n_jobs))[:, 0]
        return np.column_stack(compute(self._intervals(), predicted, leaves_of(table, self.inputs_), coverage))

    def outside_range(self, X: Any, by_input: bool = False) -> np.ndarray:
        """Return whether each row is outside the training range of an input that matters; if `by_input`, each cell."""
        if several.parts_of(self):
            return several.side_by_side(self, lambda part: part.outside_range(X, by_input))
        return outside(self._intervals().ranges, self._encode(X), self.inputs_, by_input)

    def export(
        self,
        language: str,
        coverage: float | None = None,
        *,
        dialect: str = "sqlite",
        table: str = "data",
        key: str | list[str] | None = None,
    ) -> str:
        """Return source text that computes the whole model, column encoding included, with no dependencies.

        Parameters
        ----------
        language : {"python", "c", "sql"}
            C is C99.
        coverage : float, optional
            If given, the text also computes `predict_interval` at this coverage, and `outside_range`.
        dialect : {"sqlite", "duckdb", "postgresql"}
            The database that SQL is for.
        table : str
            The table or view that SQL reads, such as "sales.orders".
        key : str or list of str, optional
            The columns that SQL returns with each row, in place of `row_id`.
        """
        database = export.Database(dialect, table, key)
        if parts := several.parts_of(self):
            models = {name: (part.model_, part._interval(coverage)) for name, part in parts.items()}
            return export.of_targets(models, language, database)
        check_is_fitted(self, "model_")
        return export.of_model(self.model_, language, interval=self._interval(coverage), database=database)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _interval(self, coverage: float | None) -> tuple[Intervals, float] | None:
        return None if coverage is None else (self._intervals(), checked(coverage))

    def _intervals(self) -> Intervals:
        check_is_fitted(self, "model_")
        if self.intervals_ is None:
            raise ValueError("intervals need held-out rows: fit with n_folds of 2 or more")
        return self.intervals_
