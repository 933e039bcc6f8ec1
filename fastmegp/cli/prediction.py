"""From a table to a model's inputs, and from its outputs to new columns."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..estimators.explaining import of_formula
from ..model.calendar import YEAR
from ..model.columns import Input, given
from . import exposure, reasons
from .names import loose, match
from .output import counted, listing, note
from .record import Record
from .tables import Column, ReadOptions, Table, dates, read_table


class Extras(NamedTuple):
    """What goes beside the predictions."""

    coverage: float  # of the intervals
    reasons: int  # how many to give
    prefix: str  # of the columns that do not have the target's name anyway


def read(path: Path, options: ReadOptions, parts: list[tuple[Any, Record]]) -> tuple[Table, dict[str, Column]]:
    """Read a table as the fit read its own, and return it with each input's column."""
    names, record = [entry.name for entry in given(parts[0][0].inputs_)], parts[0][1]
    levels = [entry.levels or () for model, _ in parts for entry in model.inputs_]
    missing = {*record.missing} - {*options.not_missing} | {*options.missing}
    options = replace(options, missing=missing, not_missing={*record.not_missing, *options.not_missing} - missing)
    table = read_table(path, names, options, set().union(*levels))
    # A colleague's semicolons cast doubt on a decimal point that was learnt from another kind of file.
    if not (record.decimal == "point" and table.sheet.delimiter == ";" != record.delimiter):
        table.usual_mark = record.decimal
    # The other columns of the fit are matched too, so that a target T is never taken for an input t.
    found = match([*names, record.target, *record.left_out], table.names)
    if lacking := [name for name in names if name not in found]:
        raise ValueError(
            f"{path} lacks the model's {counted(len(lacking), 'input')} {listing(lacking)}; "
            f"its header reads {listing(table.names, 12)}"
        )
    return table, {name: table[found[name]] for name in names}


def values(column: Column, entry: Input, record: Record) -> Any:
    """Return a column as the model's input `entry` takes it."""
    if entry.levels is not None:
        labels = pd.Series(column.labels(entry.levels), dtype=object)
        if gaps := int(labels.isna().sum()):
            note(f"Column {column.name!r} has {counted(gaps, 'gap')}")
        return labels
    if entry.is_date:
        found = dates.read(column, record.date_orders.get(entry.name), 1970 + int(entry.fill / YEAR)).values
        if gaps := int(found.isna().sum()):
            note(f"Column {column.name!r} has {counted(gaps, 'gap')}, filled with the middle of the fitted dates")
        return found
    numbers, fitted = column.measurements(), record.units.get(entry.name)
    # A bare number is taken to be in the fitted unit, but 12 could mean either 12% or 1200%.
    for unit in column.units:
        if fitted is not None and unit != fitted and (unit and fitted or "%" in (unit, fitted)):
            raise ValueError(
                f"column {column.name!r} is written with {unit or 'no unit'}, but was fitted with "
                f"{fitted or 'no unit'}; write it the same way"
            )
    if gaps := int(np.isnan(numbers).sum()):
        note(f"Column {column.name!r} has {counted(gaps, 'gap')}, filled with the fitted median, {entry.fill:g}")
    return numbers


def new_columns(
    model: Any, formula: Any, X: pd.DataFrame, record: Record, table: Table, extras: Extras
) -> dict[str, np.ndarray]:
    """Return the predictions of the formula, or else of the model, under names that the table does not have yet."""
    marks = f"{extras.prefix}outside_range"
    rows = X if hasattr(model, "feature_names_in_") else X.to_numpy()
    added = _predictions(formula or model, rows, list(X.columns), record, extras.coverage, marks)
    if record.exposure:
        added = _with_exposure(added, record, extras.coverage, table)
    if extras.reasons:
        explanation = of_formula(formula, rows) if formula else model.explain(rows)
        added |= {extras.prefix + name: x for name, x in reasons.columns(explanation, X, extras.reasons).items()}
    taken = {loose(name) for name in table.names}
    suffixes = (f"_{n}" if n > 1 else "" for n in range(1, len(taken) + 2))
    suffix = next(s for s in suffixes if taken.isdisjoint(loose(name + s) for name in added))
    return {name + suffix: column for name, column in added.items()}


def _with_exposure(
    added: dict[str, np.ndarray], record: Record, coverage: float, table: Table
) -> dict[str, np.ndarray]:
    """Turn a model's rates into counts, if the table has the exposures."""
    stem, name = f"{record.target}_", match([record.exposure or ""], table.names).get(record.exposure or "")
    rates, marks = added[f"{stem}predicted"], {key: x for key, x in added.items() if key.endswith("outside_range")}
    if name is None:
        note(f"The table has no column {record.exposure!r}, so only the rate for each unit of it is predicted")
    counts = {} if name is None else exposure.counts(rates, table[name], record.overdispersion, coverage)
    return {stem + key: column for key, column in (counts | {"rate": rates}).items()} | marks


def _predictions(
    model: Any, X: Any, names: list[str], record: Record, coverage: float, marks: str
) -> dict[str, np.ndarray]:
    stem = f"{record.target}_" if record.target else ""
    added = {f"{stem}predicted": model.predict(X)}
    if hasattr(model, "classes_"):
        return added | {f"probability_{c}": p for c, p in zip(model.classes_, model.predict_proba(X).T, strict=True)}
    if lacking := int(np.isnan(added[f"{stem}predicted"]).sum()):
        note(f"The formula has no value on {counted(lacking, 'row')}, whose predictions are left empty")
    if getattr(model, "intervals_", True) is not None and getattr(model, "has_intervals", True):
        ends, cells = model.predict_interval(X, coverage), model.outside_range(X, by_input=True)
        added[f"{stem}low"], added[f"{stem}high"] = ends.T
        added[marks] = _marks(cells, names, np.isinf(ends).any(axis=1), marks)
    return added


def _marks(cells: np.ndarray, names: list[str], unbounded: np.ndarray, column: str) -> np.ndarray:
    """Return for each row the names of its inputs that are outside the training range, and remark on them."""
    labels, marks, outside = np.array(names, object), np.full(len(cells), "", object), cells.any(axis=1)
    marks[outside] = [", ".join(labels[row]) for row in cells[outside]]
    if outside.any():
        far = int(np.count_nonzero(unbounded & outside))
        note(
            f"Outside the training range of {listing(labels[cells.any(axis=0)].tolist())}: "
            f"{counted(int(outside.sum()), 'row')}, marked in {column}"
            + (f". For {counted(far, 'row')}, the interval is unbounded" if far else "")
        )
    if (unbounded & ~outside).any():
        note("The training rows are too few for this coverage, so the intervals are unbounded; lower --coverage")
    return marks
