"""The regressor."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._runtime import checks
from .._runtime.schema import Field
from ..data.dataset import Dataset
from ..ensemble.fitting import Fit
from ..ensemble.intervals import COVERAGES, error_quantiles
from ..ensemble.options import Options
from ..model import document, front
from ..objectives import Predictions
from ..objectives.squared_error import r2
from . import formulas
from .megp import BaseMEGP


class MEGPRegressor(formulas.FormulasMixin, RegressorMixin, BaseMEGP):
    __doc__ = f"Regression by an average of evolved expressions.\n{BaseMEGP.__doc__}"

    _kind = "regressor"

    def _finish(self, data: Dataset, fit: Fit, held_out: Predictions, options: Options) -> None:
        self.error_quantiles_ = error_quantiles(held_out)
        rows = formulas.Rows.of(data, fit)
        # With nothing held out, the score on the training rows has to stand in.
        score = r2(replace(held_out, folds=np.zeros(0))) if held_out.folds is None else self.cv_score_
        teacher = formulas.teacher_of(fit.model, score, self.feature_importances_)
        self.front_ = formulas.of_ensemble(rows, teacher, options)

    def _saved(self) -> dict[str, Any]:
        intervals = document.write_intervals(COVERAGES, self.error_quantiles_)
        return super()._saved() | {"intervals": intervals} | front.write(self.front_)

    def _restore(self, content: Field) -> None:
        super()._restore(content)
        content["model"]["intercept"].items(1, 1)
        self.error_quantiles_ = document.read_intervals(content["intervals"], COVERAGES)
        self.front_ = front.read(content, self.inputs_)

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row of `X`."""
        return self._outputs(X)[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return (rows, 2) lower and upper ends that hold the target for about `coverage` of new rows.

        The width is a quantile of the out-of-fold errors, and is the same for every row.
        """
        coverage = checks.bounded("coverage", coverage, 0.001, 0.999)
        predicted = self.predict(X)
        if self.error_quantiles_ is None:
            raise ValueError("intervals need held-out rows: fit with n_folds of 2 or more")
        return predicted[:, None] + np.interp(coverage, COVERAGES, self.error_quantiles_) * np.array([-1, 1])
