"""The regressor."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._runtime.schema import Field
from .._runtime.threads import thread_count
from ..data.dataset import Dataset
from ..ensemble.fitting import Fit
from ..ensemble.intervals import Forecast, calibrate
from ..ensemble.options import Options
from ..expressions.expression import leaves_of
from ..model import export, front, interval_document
from ..model.intervals import Intervals, checked, compute, outside
from ..objectives import Predictions
from ..objectives.squared_error import r2
from . import formulas
from .megp import BaseMEGP


class MEGPRegressor(formulas.FormulasMixin, RegressorMixin, BaseMEGP):
    __doc__ = f"Regression by an average of evolved expressions.\n{BaseMEGP.__doc__}"

    _kind = "regressor"

    def _finish(self, data: Dataset, fit: Fit, held_out: Predictions, options: Options) -> None:
        rows = formulas.Rows.of(data, fit)
        forecast = Forecast.of(fit.data, fit.held_out_rows, held_out.folds)
        self.intervals_ = calibrate(rows.specimens, fit.held_out_rows, held_out, self.feature_importances_, forecast)
        # With nothing held out, the score on the training rows has to stand in.
        score = r2(replace(held_out, folds=np.zeros(0))) if held_out.folds is None else self.cv_score_
        teacher = formulas.teacher_of(fit.model, score, self.feature_importances_)
        self.front_ = formulas.of_ensemble(rows, teacher, options)

    def _saved(self) -> dict[str, Any]:
        return super()._saved() | {"intervals": interval_document.write(self.intervals_)} | front.write(self.front_)

    def _restore(self, content: Field) -> None:
        super()._restore(content)
        content["model"]["intercept"].items(1, 1)
        self.intervals_ = interval_document.read(content["intervals"], self.inputs_)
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
