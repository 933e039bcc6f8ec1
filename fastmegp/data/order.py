"""Whether the rows follow one another in time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import narwhals as nw
import numpy as np

from ..model.columns import Input, given
from . import dates, vectors
from .dataset import Dataset

Key = TypeVar("Key")

_FEWEST_TIMES = 12  # before a date column is taken for the time unasked
LEAST_TIMES = 4
_IN_ORDER = 0.8  # of the steps. A table of several series steps back at the start of each.
_LAG = 8
SERIES = (
    "the rows look like a series in time, each near the one before, so a score on shuffled rows may say nothing about "
    "later ones. To forecast, pass time= a column's name or each row's time (the command's --time); "
    "if they are no series, pass time=False (--no-time)"
)
_SERIES_ROWS, _SERIES_INPUTS = (50, 5000), 200


def in_time(data: Dataset, time: Any, X: Any) -> Dataset:
    """Return the data with each row's time, if `time` gives it or a column of dates orders the rows."""
    dated = [i for i, entry in enumerate(data.inputs) if entry.is_date]
    data = replace(data, time_input=dated[0]) if len(dated) == 1 else data
    if time is False or (time is None and data.groups is not None):
        return data
    if data.groups is not None:
        raise ValueError("groups and time each say which rows to hold out, so give only one of them")
    if time is None:
        column = most_ordered({i: data.table[:, i] for i in dated})
        values = _index_dates(X) if column is None else data.table[:, column]
        if values is None:
            return data
    elif isinstance(time, str | int) and time is not True:
        column = _named(time, given(data.inputs))
        values = data.table[:, column]
    else:
        values = _times(time, len(data.table))
        numeric = (i for i, entry in enumerate(given(data.inputs)) if entry.levels is None)
        column = next((i for i in numeric if np.array_equal(data.table[:, i], values)), None)
    if (count := len(np.unique(values[(values == values) & (data.weights > 0)]))) < LEAST_TIMES:
        if time is None:
            return data
        raise ValueError(f"time has {count} distinct value(s), and looking forward needs at least {LEAST_TIMES}")
    # A row without a time is never forecast.
    return replace(data, time=np.where(np.isnan(values), np.nanmin(values), values), time_input=column)


def most_ordered(columns: Mapping[Key, np.ndarray]) -> Key | None:
    """Return the column of dates that best orders the rows, forwards or backwards, if any does."""
    shares = {key: _share_in_order(values) for key, values in columns.items()}
    return max((key for key in shares if shares[key] >= _IN_ORDER), key=shares.__getitem__, default=None)


def _share_in_order(values: np.ndarray) -> float:
    values = values[values == values]
    if len(np.unique(values)) < _FEWEST_TIMES:
        return 0.0
    steps = np.diff(values)
    rising = np.mean(steps[steps != 0] > 0)
    return float(max(rising, 1 - rising))


def _index_dates(X: Any) -> np.ndarray | None:
    """Return the dates of a pandas frame's index, if they order its rows."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    index = nw.maybe_get_index(frame) if isinstance(frame, nw.DataFrame) else None
    if not hasattr(index, "day_of_week") or index.hasnans:  # type: ignore[union-attr]
        return None
    values = _times(index, len(frame))
    return values if _share_in_order(values) >= _IN_ORDER else None


def _named(time: str | int, inputs: Sequence[Input]) -> int:
    names = [entry.name for entry in inputs]
    if str(time) in names:
        column = names.index(str(time))
    elif isinstance(time, int) and 0 <= time < len(names):
        column = time
    else:
        raise ValueError(f"time names {time!r}, which is not a column of X")
    if inputs[column].levels is not None:
        raise ValueError(f"time names {time!r}, which is a category; convert it to dates or numbers")
    return column


def _times(time: Any, rows: int) -> np.ndarray:
    values = vectors.vector("time", time, rows)
    series = nw.from_native(time, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and series.dtype == nw.Datetime:
        return dates.of_series(series, None)[0]
    if values.dtype.kind == "M":
        return dates.of_array(values)
    try:
        if values.dtype.kind in "iufm" or not isinstance(values[0], str) and not dates.are_dates(values[:1].tolist()):
            return np.asarray_chkfinite(values.astype(np.float64))
        return dates.of_cells("time", values.tolist(), None)[0]
    except (TypeError, ValueError):
        raise ValueError("time must be a column's name, False, or a date or a finite number for each row") from None


def looks_like_series(data: Dataset) -> bool:
    """Whether the target follows the row before, and some input wanders from row to row as a random walk does.

    A sweep does not wander: its inputs are smooth, or scatter about a smooth line.
    """
    if len(data.rows) < _SERIES_ROWS[0] or data.groups is not None:
        return False
    y = data.targets[: _SERIES_ROWS[1], 0]
    y = y / (abs(y).max() or 1.0)
    steps = np.diff(y)
    if np.mean(steps**2) >= 0.6 * y.var() or _turns(steps) < 0.05:
        return False
    for i in [i for i, entry in enumerate(given(data.inputs)) if entry.levels is None][:_SERIES_INPUTS]:
        x = data.table[: _SERIES_ROWS[1], i]
        if len(x := x[x == x]) >= _SERIES_ROWS[0] and _wanders(x):
            return True
    return False


def _wanders(x: np.ndarray) -> bool:
    steps, strides = np.diff(x), x[_LAG:] - x[:-_LAG]
    near, far = (np.median(abs(moves - np.median(moves))) for moves in (steps, strides))
    return bool(near > 0 and _turns(steps) > 0.2 and far > 2 * near)


def _turns(steps: np.ndarray) -> float:
    """Return the share of the moves that reverse the one before."""
    return float(np.diff(steps[steps != 0] > 0).sum() / (np.count_nonzero(steps) or 1))
