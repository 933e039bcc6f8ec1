"""From a sheet to what a fit needs: which columns are inputs, of what kind, and what the target asks for."""

import re
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.table import MAX_INPUTS
from ..estimators.classifier import MAX_CLASSES
from ..model.labels import label
from .output import counted, listing, word
from .tables import sheet
from .tables.columns import Column, Columns

MIN_ROWS = 5
_FEW_VALUES = 10
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|idx|index|key|#|no\.?|nr\.?|row ?_?(names?|num|number)?|unnamed: \d+|\.\.\.1)"
    r"|.*[a-z]I[dD]"
)
_DATE = re.compile(r"(.*[ _](?<!to[ _]))?(date|datetime|timestamp)", re.IGNORECASE)
_TIME = re.compile(r"(t|time|second|minute|hour|day|week|month|year|age|step|cycle)s?([\W_].*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    """The rows that have a target."""

    target: str
    classify: bool
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    left_out: dict[str, str]  # why, by column
    units: dict[str, str]  # of the columns that were numbers written as text; "" for none
    notes: list[str]


def read(args: Namespace) -> Dataset:
    """Read the table that `fit` was given."""
    table = Columns(sheet.read(args, [args.target]), args.decimal, args.missing)
    if len(table.sheet.names) > MAX_INPUTS:
        raise ValueError(f"{args.table} has {len(table.sheet.names):,} columns, and the limit is {MAX_INPUTS:,}")
    target, roles = table.name(args.target), _roles(table, args)
    y, classify = _target(table[target], args)
    kept, notes = ~pd.isna(y), list(table.sheet.notes)
    if not kept.all():
        rows = listing([str(row) for row in table.sheet.rows[~kept]], 5)
        notes.append(f"Dropped {counted(int((~kept).sum()), 'row')} without a target: {rows}")
    if kept.sum() < MIN_ROWS:
        raise ValueError(f"{args.table} has {counted(kept.sum(), 'row')} with a target, and a fit needs {MIN_ROWS}")
    if classify and not 2 <= (classes := len(set(y[kept]))) <= min(MAX_CLASSES, kept.sum() // 2):
        raise ValueError(
            f"the target {target!r} has {counted(classes, 'label')} in {kept.sum():,} rows, but classification "
            f"needs from 2 to {MAX_CLASSES} labels, and two rows to a label on average"
        )

    inputs, left_out, extras, faults = {}, {}, {}, {}
    for name in table.sheet.names:
        role = roles.get(name)
        try:
            if role in ("weights", "groups"):
                extras[role], left_out[name] = _complete(table[name], role, kept), f"the rows' {role}"
            elif role == "drop":
                left_out[name] = "dropped"
            elif name != target:
                found = _input(table[name], role, args.ignore_case)
                if isinstance(found, str):
                    left_out[name] = found
                else:
                    inputs[name] = found[kept]
        except ValueError as error:
            faults[name] = str(error)
    for message in faults.values():
        raise ValueError(message + (f" (next to settle: {listing(list(faults)[1:], 5)})" if len(faults) > 1 else ""))
    if not inputs:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:3])
        raise ValueError(f"{args.table} has no column to predict {target!r} from" + (reasons and f" ({reasons})"))
    units = {
        name: unit for name, x in (inputs | {target: y}).items() if x.dtype != object for unit in table[name].units
    }
    X = pd.DataFrame({name: pd.Categorical(x) if x.dtype == object else x for name, x in inputs.items()})
    return Dataset(target, classify, X, y[kept], extras.get("weights"), extras.get("groups"), left_out, units, notes)


def _roles(table: Columns, args: Namespace) -> dict[str, str]:
    """Return the option that names each column, for those that one does."""
    roles = {table.name(args.target): "target"}
    for role in ("drop", "numeric", "categorical", "groups", "weights"):
        typed = getattr(args, role) or []
        for name in map(table.name, [typed] if isinstance(typed, str) else typed):
            if roles.setdefault(name, role) != role:
                raise ValueError(f"column {name!r} is given to both --{roles[name]} and --{role}")
    return roles


def _target(column: Column, args: Namespace) -> tuple[np.ndarray, bool]:
    """Return the target, with gaps, and whether it is classes."""
    if not column.is_numeric and column.is_dates and args.task is None:
        raise ValueError(f"the target {column.name!r} holds dates; turn them into numbers first")
    if args.task == "classification" and (column.words or any(column.units)) or not column.is_numeric:
        if args.task == "regression":
            raise ValueError(f"the target {column.name!r} does not hold numbers, so --task regression cannot fit it")
        return _labels(column, args.ignore_case, None if args.task else "--task classification"), True
    values = column.numbers(", or --task classification if these are labels")
    present = values[~np.isnan(values)]
    distinct = np.unique(present)
    coded = bool((distinct % 1 == 0).all()) and len(distinct) <= _FEW_VALUES and len(present) >= 3 * len(distinct)
    if args.task is None and coded and len(distinct) > 2:
        raise ValueError(
            f"the target {column.name!r} takes only the values {listing([label(x) for x in distinct], 10)}; "
            "use --task classification if they are labels, or --task regression if they are amounts"
        )
    if args.task == "classification" or args.task is None and coded and len(distinct) == 2:
        return np.array([None if np.isnan(value) else label(value) for value in values], dtype=object), True
    return values, False


def _labels(column: Column, ignore_case: bool, keep: str | None) -> np.ndarray:
    """Return labels. Unless `keep`, the option that would keep them apart, is None, case alone must not differ."""
    labels = column.labels()
    commonest: dict[str, str] = {}
    for text, _ in Counter(labels[~pd.isna(labels)]).most_common():
        other = commonest.setdefault(text.casefold(), text)
        if other != text and keep and not ignore_case:
            raise ValueError(
                f"{column.table.sheet.path}, column {column.name!r} holds both {other!r} and {text!r}; "
                f"use --ignore-case if they are the same, or {keep} if not"
            )
    return column.labels(list(commonest.values())) if ignore_case else labels


def _input(column: Column, role: str | None, ignore_case: bool) -> np.ndarray | str:
    """Return an input's numbers or labels, or the reason for leaving it out."""
    name = word(column.name)
    if role is not None:
        return column.numbers() if role == "numeric" else _labels(column, ignore_case, None)
    if column.is_empty:
        return "empty"
    if len(column.cells) == 1:
        return "the same in every row"
    # A date that has lost its format is a count of days since 1900, or more.
    serial = _DATE.fullmatch(column.name) and np.fmin.reduce(np.fmin(column.point, column.comma)) > 1e4
    if serial or (column.words or any(column.units)) and column.is_dates:
        return "dates or times; to use them, add a column of numbers such as days elapsed"
    source = column.table.sheet
    named_so = _IDENTIFIER.fullmatch(column.name) or column.name == source.names[0] and not source.header[0]
    if not column.is_numeric or named_so and column.is_whole:
        flag = "--numeric" if column.is_numeric else "--categorical"
        if column.is_unique:
            return f"identifiers or free text; {flag} {name} uses it"
        if named_so and len(column.cells) > max(_FEW_VALUES, len(column.codes) / 10):
            return f"identifiers that repeat; --groups {name} holds their rows out together, {flag} {name} uses it"
        return _labels(column, ignore_case, f"--categorical {name}")
    values = column.numbers(f", or else --categorical {name} or --drop {name}")
    # A row counter gives the target away in a sorted table, but time often counts the rows too.
    counts_rows = len(values) >= 10 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    if counts_rows and len(source.names) > 2 and not _TIME.fullmatch(column.name):
        raise ValueError(
            f"{source.path}, column {column.name!r} counts the rows; "
            f"use --drop {name} if it is an identifier, or --numeric {name} if it is a measurement"
        )
    return values


def _complete(column: Column, role: str, kept: np.ndarray) -> np.ndarray:
    """Return the weights or the groups, which every fitted row needs."""
    values = column.numbers() if role == "weights" else column.labels()
    bad = ~(values >= 0) if role == "weights" else pd.isna(values)
    for row in column.table.sheet.rows[bad & kept][:1]:
        need = "a weight of 0 or more" if role == "weights" else "a group"
        raise ValueError(f"--{role} {word(column.name)}: row {row} needs {need}; fill it in or use --skip-rows {row}")
    if len(set(values[kept])) < 2 and role == "groups":
        raise ValueError(f"--groups {word(column.name)}: every row is in one group, so none can be held out")
    return values[kept]
