"""The regressor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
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
from ..model.intervals import Intervals, checked, compute, outside
from ..objectives import Objective, Predictions, Regression, regression
from ..objectives.squared_error import r2
from . import formulas
from .megp import BaseMEGP


class MEGPRegressor(formulas.FormulasMixin, RegressorMixin, BaseMEGP):
    __doc__ = f"""Regression by an average of evolved expressions.

    Besides the parameters below it takes `loss`: "squared_error", "huber", "poisson" or "gamma", the last two with a
    log link. The default, "auto", chooses from the target and held-out rows, and `loss_` names the one that was used.
    Predictions are means in the target's units, and are never negative if the target never was.
    {BaseMEGP.__doc__}"""

    _kind = "regressor"
    loss: str
    variation: str

    def __init__(
        self,
        *,
        loss: str = "auto",
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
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
        own = {"loss": self.loss_, "intervals": interval_document.write(self.intervals_)}
        return super()._saved() | own | front.write(self.front_)

    def _restore(self, content: Field) -> None:
        super()._restore(content)
        content["model"]["intercept"].items(1, 1)
        self.intervals_ = interval_document.read(content["intervals"], self.inputs_)
        self.loss_ = content["loss"].option(regression.LOSSES)
        self.front_ = front.read(content, self.inputs_)

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row of `X`."""
        return self._outputs(X)[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return (rows, 2) lower and upper ends that hold the target for about `coverage` of new rows.

        They are as wide and as lopsided as the out-of-fold errors of such rows, and widen outside the training range.
        They are infinite beyond it by its own width, and if the training rows were too few to support `coverage`.
        """
        coverage, table = checked(coverage), self._encode(X)
        predicted = self.model_.predict(table, thread_count(self.n_jobs))[:, 0]
        return np.column_stack(compute(self._intervals(), predicted, leaves_of(table, self.inputs_), coverage))

    def outside_range(self, X: Any, by_input: bool = False) -> np.ndarray:
        """Return whether each row is outside the training range of an input that matters; if `by_input`, each cell."""
        return outside(self._intervals().ranges, self._encode(X), self.inputs_, by_input)

    def export(self, language: str, coverage: float | None = None) -> str:
        """Return source text that computes the whole model, column encoding included, with no dependencies.

        Parameters
        ----------
        language : {"python", "c", "sql"}
            C is C99 and SQL is SQLite's.
        coverage : float, optional
            If given, the text also computes `predict_interval` at this coverage, and `outside_range`.
        """
        if coverage is None:
            return super().export(language)
        interval = self._intervals(), checked(coverage)
        return export.of_model(self.model_, language, interval=interval)

    def _intervals(self) -> Intervals:
        check_is_fitted(self, "model_")
        if self.intervals_ is None:
            raise ValueError("intervals need held-out rows: fit with n_folds of 2 or more")
        return self.intervals_
