"""From users' arrays and data frames to the encoded table that models read."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from enum import Enum
from itertools import repeat
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils.validation import validate_data

from ..model.columns import Input, level_codes

MAX_ROWS = 100_000_000
MAX_INPUTS = 20_000
MAX_CELLS = 2_000_000_000  # 16 GB once encoded
MAX_LEVELS = 10_000  # A category keeps its commonest levels; the rest count as gaps.
MAX_MAGNITUDE = 1e150  # Squares of larger numbers overflow.
_FEW_CODES = 20  # Text with no more distinct numbers than this does as well as a category.


def read(estimator: Any, X: Any, inputs: Sequence[Input] | None = None) -> tuple[np.ndarray, tuple[Input, ...]]:
    """Return the encoded table and its inputs. Without `inputs`, learn them and the estimator's column names."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    fitting = inputs is None
    if hasattr(X, "collect") and not hasattr(X, "shape"):
        raise ValueError("X is a lazy frame; collect() it first")
    _check_size(X)  # before anything is converted
    if isinstance(frame, nw.DataFrame):
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
        if 0 in frame.shape:
            raise ValueError(f"X has shape {frame.shape}, but needs at least one row and one column")
        table, inputs = _read_frame(frame, inputs)
    else:
        categories = [entry.name for entry in inputs or () if entry.levels is not None]
        if categories:
            raise ValueError(f"X must be a data frame, because column {categories[0]!r} is a category")
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        table = validate_data(estimator, X, reset=fitting, dtype=np.float64, ensure_all_finite=False)
        _check_size(table)  # A list has no shape until now.
        inputs = inputs or [Input(f"x{i}") for i in range(table.shape[1])]
    check_magnitudes(table, [f"X column {entry.name!r}" for entry in inputs] if _out_of_range(table) else [])
    return table, tuple(inputs)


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


def label(value: Any) -> str:
    """The text by which a level is matched: 3, 3.0 and "3" are one level."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value)


def _read_frame(frame: nw.DataFrame, known: Sequence[Input] | None) -> tuple[np.ndarray, Sequence[Input]]:
    schema = frame.schema
    if all(dtype.is_numeric() for dtype in schema.values()) and all(entry.levels is None for entry in known or ()):
        return np.asarray(frame.to_numpy(), np.float64), known or [Input(str(name)) for name in schema]
    table, inputs = np.empty(frame.shape, order="F"), []
    for i, (name, dtype) in enumerate(schema.items()):
        series, entry = frame.get_column(name), known[i] if known else None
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
        entry = entry or _learn(str(name), counts, declared=dtype in (nw.Categorical, nw.Enum))
        codes = _codes(entry, counts)
        table[:, i] = np.nan
        table[present, i] = np.fromiter(map(codes.get, values, repeat(np.nan)), np.float64)
        inputs.append(entry)
    return table, inputs


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal | np.bool_)


def _learn(name: str, counts: Counter, declared: bool) -> Input:
    if counts and not declared and all(map(_is_number, counts)):
        return Input(name)
    if not declared:
        _check_is_category(name, counts)
    labels: Counter[str] = Counter()
    for value, count in counts.items():
        labels[label(value)] += count
    return _category(name, labels.items())


def _category(name: str, counts: Iterable[tuple[str, int]]) -> Input:
    # A level seen once teaches nothing, and keeping it would copy row identifiers into the model.
    common = sorted((-count, text) for text, count in counts if count > 1)[:MAX_LEVELS]
    return Input(name, tuple(text for _, text in common))


def recount(table: np.ndarray, inputs: Sequence[Input]) -> tuple[Input, ...]:
    """Return the inputs as these rows alone would have given them, and recode `table` in place to match."""
    result = list(inputs)
    for i, entry in enumerate(inputs):
        if entry.levels:
            codes = level_codes(table[:, i], len(entry.levels))
            result[i] = _category(entry.name, zip(entry.levels, np.bincount(codes).tolist(), strict=False))
            table[:, i] = np.array([*_codes(result[i], entry.levels).values(), np.nan])[codes]
    return tuple(result)


def _as_number(value: Any) -> float | None:
    try:
        return float({"True": 1, "False": 0}.get(value, value))
    except (TypeError, ValueError):
        return None


def _check_is_category(name: str, counts: Counter) -> None:
    """Refuse what would be lost or misread as labels: dates and the like, and numbers held as text."""
    for value in counts:
        if not (isinstance(value, str | Enum) or _is_number(value)):
            raise ValueError(f"X column {name!r} holds {value!r}; turn its values into numbers or text first")
    words = [value for value in counts if _as_number(value) is None]
    numbers, rows = len(counts) - len(words), counts.total()
    lost = sum(count == 1 for count in counts.values())
    if numbers > _FEW_CODES and sum(counts[word] for word in words) < 0.2 * rows and (words or lost > 0.2 * rows):
        cause = f"numbers but also {words[0]!r}" if words else "numbers as text"
        raise ValueError(f"X column {name!r} holds {cause}; convert it to numbers, declare it a category, or drop it")


def _codes(entry: Input, values: Collection) -> dict[Any, float]:
    if entry.levels is not None:
        index = {text: float(code) for code, text in enumerate(entry.levels)}
        codes = {value: index.get(label(value), np.nan) for value in values}
        # A round trip through a file turns the levels "01" and "True" into the number 1.
        if unmatched := [value for value, code in codes.items() if code != code and _is_number(value)]:
            numbers = [_as_number(text) for text in entry.levels]
            repeats = Counter(numbers)
            by_number = {number: float(code) for code, number in enumerate(numbers) if repeats[number] == 1}
            codes |= {value: by_number.get(float(value), np.nan) for value in unmatched}
        return codes
    for value in values:
        if not _is_number(value):
            raise ValueError(f"X column {entry.name!r} held numbers in fitting, but now holds {value!r}")
    return {value: float(value) for value in values}
