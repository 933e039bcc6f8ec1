"""The regressor."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .base import BaseMEGP
from .fitting import Fit
from .intervals import COVERAGES, error_quantiles
from .parameters import check_number


class MEGPRegressor(RegressorMixin, BaseMEGP):
    __doc__ = f"Regression by an average of evolved expressions.\n{BaseMEGP.__doc__}"

    def _finish(self, found: Fit, encoded: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self.cv_score_ = found.r2
        self.error_quantiles_ = error_quantiles(found, y)

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row of `X`."""
        return self._outputs(X)[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return (rows, 2) lower and upper ends that hold the target for about `coverage` of new rows.

        The width is a quantile of the out-of-fold errors, and is the same for every row.
        """
        check_number("coverage", coverage, Real, 0.001, 0.999)
        predicted = self.predict(X)
        if self.error_quantiles_ is None:
            raise ValueError("intervals need held-out rows: fit with n_folds of 2 or more")
        return predicted[:, None] + np.interp(coverage, COVERAGES, self.error_quantiles_) * np.array([-1, 1])
