"""From users' arrays and data frames to the encoded table that models read."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import Enum
from itertools import compress, repeat
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils.validation import validate_data

from .._runtime import checks
from ..expressions.expression import GAP, OTHER
from ..model import calendar, labels
from ..model.columns import FINGERPRINTS, MANY_LEVELS, Input, given, level_codes
from . import dates

MAX_ROWS = 100_000_000
MAX_INPUTS = 20_000
MAX_CELLS = 2_000_000_000  # 16 GB once encoded
MAX_LEVELS = 10_000  # A category stores its commonest levels; the rest count as rare.
MAX_MAGNITUDE = 1e150  # Squares of larger numbers overflow.
_FEW_CODES = 20  # Text with no more distinct numbers than this does as well as a category.


def read(
    estimator: Any, X: Any, inputs: Sequence[Input] | None = None, min_level_rows: int | None = None
) -> tuple[np.ndarray, tuple[Input, ...]]:
    """Return the encoded table and its inputs. Without `inputs`, learn them and the estimator's column names."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    fitting, known, inputs = inputs is None, inputs, inputs and given(inputs)
    if hasattr(X, "collect") and not hasattr(X, "shape"):
        raise ValueError("X is a lazy frame; collect() it first")
    _check_size(X)  # before anything is converted
    if isinstance(frame, nw.DataFrame):
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
        if 0 in frame.shape:
            raise ValueError(f"X has shape {frame.shape}, but needs at least one row and one column")
        if inputs is not None:
            _check_names(list(map(str, frame.columns)), inputs, hasattr(estimator, "feature_names_in_"))
        table, inputs = _read_frame(frame, inputs, min_level_rows)
    elif isinstance(X, np.ndarray) and X.dtype.kind == "M":
        table = validate_data(estimator, dates.of_array(X), reset=fitting, ensure_all_finite=False)
        inputs = inputs or [Input(f"x{i}", is_date=True) for i in range(table.shape[1])]
        for entry in (entry for entry in inputs if not entry.is_date):
            raise ValueError(f"X holds dates, but column {entry.name!r} did not in fitting")
    else:
        for entry in (entry for entry in inputs or () if entry.levels is not None or entry.is_date):
            kind = "holds dates" if entry.is_date else "is a category"
            raise ValueError(f"X must be a data frame, because column {entry.name!r} {kind}")
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        table = validate_data(estimator, X, reset=fitting, dtype=np.float64, ensure_all_finite=False)
        _check_size(table)  # A list has no shape until now.
        inputs = inputs or [Input(f"x{i}") for i in range(table.shape[1])]
    check_magnitudes(table, [f"X column {entry.name!r}" for entry in inputs] if _out_of_range(table) else [])
    parts = tuple(dates.parts(table, inputs) if known is None else known[len(inputs) :])
    if parts:
        table = np.hstack([table, np.empty((len(table), len(parts)))])
        calendar.fill_parts(table, (*inputs, *parts))
        parts = recount(table[:, len(inputs) :], parts) if fitting else parts
    return table, (*inputs, *parts)


def _check_names(names: list[str], inputs: Sequence[Input], checked: bool) -> None:
    """Compare column names that are not all text, such as 0 and 1, which scikit-learn passes over."""
    known = [entry.name for entry in inputs]
    from_array = known == [f"x{i}" for i in range(len(known))]
    if names != known and (sorted(names) == sorted(known) or not (checked or from_array)):
        found, wanted = next(pair for pair in zip(names, known, strict=True) if pair[0] != pair[1])
        raise ValueError(
            f"X has the column {found} where fitting had {wanted}; "
            "the columns must have the same names, in the same order, as they had in fitting"
        )


def _check_size(X: Any) -> None:
    match getattr(X, "shape", None):
        case (int(rows), int(columns)):
            sizes = (columns, "columns", MAX_INPUTS), (rows, "rows", MAX_ROWS), (rows * columns, "cells", MAX_CELLS)
            for count, unit, limit in sizes:
                if count > limit:
                    raise ValueError(f"X has {count:,} {unit}, and the limit is {limit:,}")


def _out_of_range(values: np.ndarray) -> bool:
    return bool(np.fmax.reduce(values, None) > MAX_MAGNITUDE or np.fmin.reduce(values, None) < -MAX_MAGNITUDE)


def check_magnitudes(table: np.ndarray, names: Sequence[str]) -> None:
    """Refuse infinite and overflowing values in the named columns, saying where they are."""
    for name, values in zip(names, table.T, strict=False):
        for row in np.flatnonzero(abs(values) > MAX_MAGNITUDE)[:1]:
            raise ValueError(
                f"{name} holds {values[row]} in row {row} (counting from 0); "
                f"infinity and numbers beyond ±{MAX_MAGNITUDE:g} are not allowed"
            )


def _read_frame(
    frame: nw.DataFrame, known: Sequence[Input] | None, min_level_rows: int | None
) -> tuple[np.ndarray, Sequence[Input]]:
    schema = frame.schema
    plain = all(entry.levels is None and not entry.is_date for entry in known or ())
    if plain and all(dtype.is_numeric() for dtype in schema.values()):
        return np.asarray(frame.to_numpy(), np.float64), known or [Input(str(name)) for name in schema]
    table, inputs = np.empty(frame.shape, order="F"), []
    for i, (name, dtype) in enumerate(schema.items()):
        series, entry = frame.get_column(name), known[i] if known else None
        if dated := _read_dates(series, entry):
            table[:, i] = dated[0]
            inputs.append(dated[1])
            continue
        if dtype.is_numeric() and (entry is None or entry.levels is None):
            table[:, i] = (series.cast(nw.Float64) if dtype in (nw.Int128, nw.UInt128) else series).to_numpy()
            inputs.append(entry or Input(str(name)))
            continue
        if dtype.is_temporal() or dtype.is_nested():
            raise ValueError(f"X column {name!r} has type {dtype}; turn it into numbers or text first")
        present = ~series.is_null().to_numpy().astype(bool)
        values = series.drop_nulls().to_list()
        try:
            counts = Counter(values)
        except TypeError:
            raise ValueError(f"X column {name!r} holds values that are neither numbers nor text") from None
        counts = Counter({value: count for value, count in counts.items() if value == value})  # polars keeps NaN
        entry = entry or _learn(str(name), counts, dtype in (nw.Categorical, nw.Enum), min_level_rows)
        codes = dict(zip(counts, _codes(entry, counts), strict=True))
        if known and entry.levels and len(entry.levels) + 1 in codes.values():
            _remark_on_new_levels(entry, counts)
        table[:, i] = np.nan
        table[present, i] = np.fromiter(map(codes.get, values, repeat(np.nan)), np.float64)
        inputs.append(entry)
    return table, inputs


def _read_dates(series: nw.Series, known: Input | None) -> tuple[np.ndarray, Input] | None:
    """Return a column's days and its input, or None if it does not hold dates."""
    if series.dtype in (nw.Date, nw.Datetime):
        if known and not known.is_date:
            raise ValueError(f"X column {known.name!r} holds dates, but did not in fitting")
        return dates.of_series(series, known)
    if known is None and series.dtype in (nw.String, nw.Object, nw.Unknown):
        present = series.drop_nulls()
        if dates.are_dates(present.head(1).to_list(), few=0) and dates.are_dates(present.to_list()):
            return dates.of_cells(str(series.name), series.to_list(), None)
    return dates.of_cells(known.name, series.to_list(), known) if known and known.is_date else None


def kept_levels(counts: np.ndarray, min_level_rows: int | None = None, n_rare: int = 0) -> np.ndarray:
    """Return which levels have enough rows to be stored, given each one's rows and how many more levels there are.

    A level seen once teaches nothing. Among many levels, one with a few rows is likely to be a person,
    whose name and target the model would give away.
    """
    counts = np.asarray(counts)
    return counts >= (min_level_rows or (5 if np.count_nonzero(counts) + n_rare > MANY_LEVELS else 2))


def _learn(name: str, counts: Counter, declared: bool, min_level_rows: int | None) -> Input:
    if counts and not declared and all(map(labels.is_number, counts)):
        return Input(name)
    if not declared:
        _check_is_category(name, counts)
    rows: Counter[str] = Counter()
    for value, count in counts.items():
        rows[labels.label(value)] += count
    return _category(Input(name), rows, min_level_rows)


def _category(entry: Input, rows: dict[str, int], min_level_rows: int | None) -> Input:
    """Store the levels that have enough rows, the commonest first, and add the rest to the rare ones."""
    kept = compress(rows, kept_levels(np.fromiter(rows.values(), np.int64), min_level_rows, entry.n_rare))
    levels = tuple(kept if entry.part else sorted(kept, key=lambda text: (-rows[text], text))[:MAX_LEVELS])
    rare, marks = rows.keys() - levels, set(entry.fingerprints or ())
    for text in rare:
        marks.add(labels.fingerprint(text))
        if len(marks) == FINGERPRINTS:
            break
    return replace(entry, levels=levels, n_rare=entry.n_rare + len(rare), fingerprints=tuple(sorted(marks)))


def recount(table: np.ndarray, inputs: Sequence[Input], min_level_rows: int | None = None) -> tuple[Input, ...]:
    """Return the inputs with only the levels that these rows support, and recode `table` in place to match."""
    result = list(inputs)
    for i, entry in enumerate(inputs):
        if entry.levels:
            codes = level_codes(table[:, i], len(entry.levels))
            rows = {text: count for text, count in zip(entry.levels, np.bincount(codes), strict=False) if count}
            result[i] = new = _category(entry, rows, min_level_rows)
            table[:, i] = np.array([*_codes(new, entry.levels), np.nan, len(new.levels or ()) + 1])[codes]
    return tuple(result)


def _check_is_category(name: str, counts: Counter) -> None:
    """Refuse what would be lost or misread as labels: other objects, and numbers held as text."""
    for value in counts:
        if not (isinstance(value, str | Enum) or labels.is_number(value)):
            raise ValueError(f"X column {name!r} holds {value!r}; turn its values into numbers or text first")
    words = [value for value in counts if labels.as_number(value) is None]
    numbers, rows = len(counts) - len(words), counts.total()
    lost = sum(count == 1 for count in counts.values())
    if numbers > _FEW_CODES and sum(counts[word] for word in words) < 0.2 * rows and (words or lost > 0.2 * rows):
        cause = f"numbers but also {words[0]!r}" if words else "numbers as text"
        raise ValueError(f"X column {name!r} holds {cause}; convert it to numbers, declare it a category, or drop it")


def _codes(entry: Input, values: Collection) -> list[float]:
    if entry.levels is not None:
        special = {GAP: np.nan, OTHER: len(entry.levels) + 1}
        return [special.get(i, i) for i in labels.match(entry.levels, values)]
    numbers = []
    for value in values:
        if (number := value if labels.is_number(value) else labels.as_number(value)) is None:
            raise ValueError(f"X column {entry.name!r} held numbers in fitting, but now holds {value!r}")
        numbers.append(float(number))
    return numbers


def _remark_on_new_levels(entry: Input, values: Collection) -> None:
    if new := labels.new_levels(entry, values):
        names = ", ".join(f"{text!r:.60}" for text in new[:5]) + (f" and {len(new) - 5:,} more" if new[5:] else "")
        fate = "training never had, and that get an average effect"
        if entry.fingerprints is None:
            fate = "this model of format 1 does not know, and that count as gaps"
        checks.remark(f"X column {entry.name!r} has levels that {fate}: {names}")
