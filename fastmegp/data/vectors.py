"""Reading the columns that come beside a table: targets, weights and groups."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d

from .table import check_magnitudes


def vector(name: str, values: Any, rows: int) -> np.ndarray:
    """Return one value per row, refusing gaps by position."""
    try:
        result = column_or_1d(np.asarray(values), warn=name == "y")
    except ValueError as error:
        raise ValueError(f"{name} must be one column of values: {error}") from None
    if len(result) != rows:
        raise ValueError(f"{name} has {len(result)} values, which is inconsistent with the {rows} rows of X")
    for row in np.flatnonzero(gaps(result) | np.ravel(np.ma.getmask(values)))[:1]:
        raise ValueError(f"{name} has a gap (NaN) in row {row} (counting from 0); drop that row or fill it")
    return result


def width(values: Any) -> int:
    """Return the number of columns in a table of values, or 1 for anything else."""
    shape = values.shape if hasattr(values, "shape") else np.asarray(values).shape
    return shape[1] if len(shape) == 2 and not issparse(values) else 1


def gaps(values: np.ndarray) -> np.ndarray:
    """Mark a column's values that are NaN, None or masked."""
    cells = np.asarray(values)
    found = np.fromiter(map(_is_gap, cells), bool) if cells.dtype == object else cells != cells
    return found | np.ma.getmask(values)


def _is_gap(value: Any) -> bool:
    # pandas' NA has no truth value, so the comparison is read as text.
    return type(value) is not str and (value is None or str(value == value) != "True")


def numbers(y: np.ndarray) -> np.ndarray:
    """Return a target as floats."""
    if y.dtype.kind in "mM":
        raise ValueError(f"y has type {y.dtype}; turn it into numbers first, such as days")
    try:
        values = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y must hold numbers ({error}); for labels use MEGPClassifier") from None
    check_magnitudes(values[:, None], ["y"])
    return values


def weights(values: Any, rows: int) -> np.ndarray:
    """Return `sample_weight` with a largest value of 1."""
    if values is None:
        return np.ones(rows)
    result = vector("sample_weight", values, rows)
    result = check_array(result, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if result.min() < 0 or result.max() == 0:
        raise ValueError("sample_weight must have no negative weight, and must not be all zero")
    return result / result.max()


def groups(values: Any, rows: int) -> np.ndarray | None:
    """Number the labels in `groups` from 0."""
    return None if values is None else np.unique(vector("groups", values, rows).astype(str), return_inverse=True)[1]
