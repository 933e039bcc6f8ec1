"""What every estimator shares: reading raw tables, remarking on their cells, and saving."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._runtime.checks import DataWarning, remark
from .._runtime.files import StrPath
from .._runtime.schema import Field
from .._runtime.threads import single_blas_thread
from ..data import order, table, vectors
from ..data.dataset import Dataset
from ..data.outliers import Outlier
from ..data.remarks import remarks
from ..objectives import Objective, SquaredError
from . import persistence


class CellWarning(DataWarning):
    """A remark about cells that are wild, or that look like markers of gaps."""


class TableEstimator(BaseEstimator):
    """A subclass names its `_kind` for model files, has `inputs_` once it is fitted, and defines the hooks below."""

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments. scikit-learn reads their names from each class's own signature."""
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array or data frame of shape (rows, inputs)
            Numbers in any units, with gaps if need be. Frames may also hold text, categories, Booleans and dates.
        y : array of shape (rows,)
            `MEGPRegressor` also takes an array or a frame of shape (rows, targets), which may have gaps.
        sample_weight : array of shape (rows,), optional
            Only their ratios matter. A row of weight 0 is left out.
        groups : array of shape (rows,), optional
            Rows with one label, such as one patient or batch, stay in one fold. Repeats of one row do so anyway.
        time : str, array of shape (rows,) or False, optional
            The column of dates or numbers that orders the rows, or each row's time. Later rows are then forecast from
            earlier ones. By default it is a column of dates that is in order, if any. False says there is none.
        """
        self._fit(X, y, sample_weight, groups, time)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any = None) -> Any:
        raise NotImplementedError

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Surround a fit, so that one that is refused or interrupted leaves the earlier model whole."""
        before = vars(self).copy()
        try:
            with single_blas_thread():
                yield
        except BaseException:
            self.__dict__ = before
            raise

    def _read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any, min_level_rows: int | None
    ) -> tuple[Dataset, Objective]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if (count := vectors.width(y)) > 1:
            raise ValueError(
                f"y must be one column, but has {count}: {type(self).__name__} fits one target, "
                "so fit one for each. Only MEGPRegressor takes several"
            )
        encoded, inputs = table.read(self, X, min_level_rows=min_level_rows)
        y, objective = self._read_target(vectors.vector("y", y, len(encoded)))
        data = Dataset(
            table=encoded,
            inputs=inputs,
            targets=objective.targets(y),
            weights=self._weigh(y, vectors.weights(sample_weight, len(y))),
            groups=vectors.groups(groups, len(y)),
            rows=np.arange(len(y)),
            min_level_rows=min_level_rows,
        )
        data = order.in_time(data, time, X) if len(y) > 1 else data
        data = data if data.weights.all() else data.take(np.flatnonzero(data.weights))
        if time is None and data.time is None and objective.measured and order.looks_like_series(data):
            remark(order.SERIES)
        if len(data.rows) < 2:
            raise ValueError(f"fitting needs at least 2 rows whose weight is not zero, but got {len(data.rows)} sample")
        return data, objective

    def save(self, path: StrPath) -> None:
        """Write the fitted estimator to a JSON file that `fastmegp.load` reads.

        The file holds no code and no training rows. It is replaced whole or not at all.
        """
        check_is_fitted(self, "cv_score_")
        persistence.write(self, path)

    def _read_target(self, y: np.ndarray) -> tuple[np.ndarray, Objective]:
        """Return the target as numbers, and how to fit it."""
        return vectors.numbers(y), SquaredError()

    def _weigh(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weights

    def _report_cells(self, data: Dataset, wild: list[Outlier], measured_target: bool) -> None:
        self.outliers_ = sorted(wild, key=lambda cell: cell.row)
        for message in remarks(data, self.outliers_, measured_target):
            remark(message, CellWarning)

    def _saved(self) -> dict[str, Any]:
        """Return what this kind of estimator adds to a model file."""
        raise NotImplementedError

    def _restore(self, content: Field) -> None:
        """Read back what `_saved` wrote."""
        raise NotImplementedError

    def _encode(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "cv_score_")
        return table.read(self, X, self.inputs_)[0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags
