"""The regressor."""

import time
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._runtime import checks
from .._runtime.schema import Field
from ..ensemble.fitting import Fit
from ..ensemble.intervals import COVERAGES, error_quantiles
from ..ensemble.options import Options
from ..model import document
from ..model.formula import Entry, Formula
from ..objectives import Predictions
from . import front
from .base import BaseMEGP


class MEGPRegressor(RegressorMixin, BaseMEGP):
    __doc__ = f"Regression by an average of evolved expressions.\n{BaseMEGP.__doc__}"

    _kind = "regressor"
    front_: tuple[Entry, ...]

    def _finish(self, found: Fit, held_out: Predictions, options: Options) -> None:
        self.error_quantiles_ = error_quantiles(held_out)
        started = time.perf_counter()
        self.front_ = front.build(found, self.cv_score_, options)
        self.front_time_ = time.perf_counter() - started

    def _saved(self) -> dict[str, Any]:
        intervals = document.write_intervals(COVERAGES, self.error_quantiles_)
        return {"intervals": intervals, "front": document.write_front(self.front_)}

    def _restore(self, content: Field) -> None:
        content["model"]["intercept"].items(1, 1)
        self.error_quantiles_ = document.read_intervals(content["intervals"], COVERAGES)
        self.front_ = document.read_front(content["front"], self.model_.inputs)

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

    def formulas(self) -> list[Formula]:
        """Return the size/accuracy front, fewest terms first: each formula scores better than the last.

        The first is a constant. The last has at most eight terms (five under blind variation), and
        fewer if more did not help.
        """
        check_is_fitted(self, "model_")
        encode = copy(self)._encode  # A later fit must not change how these formulas read a table.
        return [Formula(entry, self.model_.inputs, encode) for entry in self.front_]

    def formula(self, max_terms: int = 5) -> Formula:
        """Return the best formula of `formulas` with at most `max_terms` terms besides its intercept."""
        checks.whole("max_terms", max_terms, 1)
        return [formula for formula in self.formulas() if formula.n_terms <= max_terms][-1]
