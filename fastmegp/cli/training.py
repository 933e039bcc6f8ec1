"""From a table to what a fit needs: which columns are inputs, of what kind, and what the target asks for."""

import re
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data import order
from ..data.dates import of_cells
from ..data.table import MAX_INPUTS
from ..model.labels import BOOLEANS, label
from ..objectives.classes import MAX_CLASSES
from .output import counted, listing, row_ranges, word
from .tables import Column, ReadOptions, Table, cells, dates, read_table

MIN_ROWS = 5
_FEW_VALUES = 10
_OTHER_TARGET = "another target"
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|idx|index|key|#|no\.?|nr\.?|row ?_?(names?|num|number)?|unnamed: \d+|\.\.\.1)"
    r"|.*[a-z]I[dD]"
)
_SPECIMEN = re.compile(
    r"(sample|specimen|run|trial|test|subject|patient|case|record|obs|observation|serial|batch|lot|item|number)"
    r"([\W_]*(no|nr|num|number|code))?\W*",
    re.IGNORECASE,
)
_TIME = re.compile(r"(?i)(t|time|second|minute|hour|day|week|month|quarter|.*year|period|age|step|cycle)s?([\W_].*)?")


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """The rows of a table that have a target."""

    table: Table
    rows: np.ndarray  # their numbers in the file
    target: str
    classify: bool
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    exposure: np.ndarray | None
    groups: np.ndarray | None
    left_out: dict[str, str]  # why, by column
    units: dict[str, str]  # of the columns that were numbers written as text; "" for none
    date_orders: dict[str, str]  # by column, where one was needed
    time: str | None  # the input that orders the rows

    def notes(self) -> list[str]:
        """Say which rows were passed over."""
        lacking = np.setdiff1d(self.table.rows, self.rows)
        which = f"{word(self.target)}, for that target alone" if _OTHER_TARGET in self.left_out.values() else "a target"
        dropped = f"Dropped {counted(len(lacking), 'row')} without {which}: {row_ranges(lacking, 5)}"
        return self.table.notes() + [dropped] * bool(len(lacking))


def read(args: Namespace) -> list[TrainingData]:
    """Read the table that `fit` was given, and return the rows of each target."""
    table = read_table(args.table, args.target, ReadOptions.of(args))
    if len(table.names) > MAX_INPUTS:
        raise ValueError(f"{args.table} has {len(table.names):,} columns, and the limit is {MAX_INPUTS:,}")
    roles = _roles(table, args)
    return [_of_target(table, name, roles, args) for name, role in roles.items() if role == "target"]


def _of_target(table: Table, target: str, roles: dict[str, str], args: Namespace) -> TrainingData:
    y, classify = _target(table[target], args)
    if classify and Counter(roles.values())["target"] > 1:
        fix = ", or use --task regression if they are amounts" * (table[target].is_numeric and args.task is None)
        raise ValueError(f"several targets must all be numbers, but {target!r} holds classes; fit it on its own{fix}")
    kept = ~pd.isna(y)
    if kept.sum() < MIN_ROWS:
        rows = counted(kept.sum(), "row")
        raise ValueError(f"{args.table} has {rows} with a target, and a fit needs {MIN_ROWS} (column {target!r})")
    if classify and not 2 <= (classes := len(set(y[kept]))) <= min(MAX_CLASSES, kept.sum() // 2):
        raise ValueError(
            f"the target {target!r} has {counted(classes, 'label')} in {kept.sum():,} rows, but classification "
            f"needs from 2 to {MAX_CLASSES} labels, and two rows to a label on average"
        )

    inputs, left_out, extras, faults, orders = {}, {}, {}, {}, {}
    for name in table.names:
        role = roles.get(name)
        try:
            if role in ("weights", "groups", "exposure"):
                extras[role], left_out[name] = _complete(table[name], role, kept), f"the rows' {role}"
            elif role in ("drop", "target") and name != target:
                left_out[name] = "dropped" if role == "drop" else _OTHER_TARGET
            elif name != target:
                found = _input(table[name], role, args.ignore_case)
                if isinstance(found, str):
                    left_out[name] = found
                elif isinstance(found, dates.Dates):
                    inputs[name], orders[name] = found.values[kept].reset_index(drop=True), found.order
                else:
                    inputs[name] = found[kept]
        except ValueError as error:
            faults[name] = str(error)
    for message in faults.values():
        raise ValueError(message + (f" (next to settle: {listing(list(faults)[1:], 5)})" if len(faults) > 1 else ""))
    if not inputs:
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:3])
        raise ValueError(f"{args.table} has no column to predict {target!r} from" + (reasons and f" ({reasons})"))
    units = {name: unit for name, x in (inputs | {target: y}).items() if x.dtype == float for unit in table[name].units}
    labelled = {name: pd.Categorical(x) for name, x in inputs.items() if x.dtype == object and name not in orders}
    X = pd.DataFrame(inputs | labelled)
    return TrainingData(
        table=table,
        rows=table.rows[kept],
        target=target,
        classify=classify,
        X=X,
        y=y[kept],
        weights=extras.get("weights"),
        exposure=extras.get("exposure"),
        groups=extras.get("groups"),
        left_out=left_out,
        units=units,
        date_orders={name: found for name, found in orders.items() if found},
        time=table.name(args.time) if args.time else None if args.no_time or args.groups else _time(X[list(orders)]),
    )


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return an input's numbers, its levels' codes, or its dates' days."""
    if column.dtype == "category":
        return column.cat.codes.to_numpy(float)
    return column.to_numpy() if column.dtype == float else of_cells("", column.tolist(), None)[0]


def _time(dated: pd.DataFrame) -> str | None:
    return order.most_ordered({name: as_numbers(column) for name, column in dated.items()})


def _roles(table: Table, args: Namespace) -> dict[str, str]:
    """Return the option that names each column, for those that one does."""
    if args.time and (args.no_time or args.groups):
        raise ValueError("--time says which rows to hold out, so it cannot go with --groups or --no-time")
    roles = dict.fromkeys(map(table.name, args.target), "target")
    for role in ("drop", "numeric", "categorical", "groups", "weights", "exposure", "time"):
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
        _check_gap_words(column)
        return _labels(column, args.ignore_case, None if args.task else "--task classification"), True
    values = column.measurements(", or --task classification if these are labels")
    present = values[~np.isnan(values)]
    distinct = np.unique(present)
    amounts = args.task is None and (args.exposure or args.loss != "auto")
    coded = (
        not amounts
        and bool((distinct % 1 == 0).all())
        and len(distinct) <= _FEW_VALUES
        and len(present) >= 3 * len(distinct)
    )
    if args.task is None and coded and len(distinct) > 2:
        raise ValueError(
            f"the target {column.name!r} takes only the values {listing([label(x) for x in distinct], 10)}; "
            "use --task classification if they are labels, or --task regression if they are amounts"
        )
    if args.task == "classification" or args.task is None and coded and len(distinct) == 2:
        return np.array([None if np.isnan(value) else label(value) for value in values], dtype=object), True
    return values, False


def _check_gap_words(column: Column) -> None:
    """Ask about a word such as NA, which would cost a class if it were a label."""
    answered = {text.lower() for text in column.table.options.missing}
    if {text.lower() for text in column.words.values()} <= {*BOOLEANS, "yes", "no"}:
        return
    for text in sorted(cells.text(column.cells[i]) for i in column.gaps):
        if text.lower() in {"na", "null"} - answered:
            raise column.fault(
                f"{text!r} could be a gap or a class; use --missing {text} if it marks gaps, "
                f"or --not-missing {text} if it is a class"
            )


def _labels(column: Column, ignore_case: bool, keep: str | None) -> np.ndarray:
    """Return labels. Unless `keep`, the option that would keep them apart, is None, case alone must not differ."""
    labels = column.labels()
    commonest: dict[str, str] = {}
    merged = {}
    for text, _ in Counter(labels[~pd.isna(labels)]).most_common():
        other = commonest.setdefault(text if cells.quantity(text) else cells.spelling(text), text)
        merged[text] = other if ignore_case or text.lower() in BOOLEANS else text
        if merged[text] != other and keep:
            raise column.fault(
                f"it holds both {other!r} and {text!r}; use --ignore-case if they are the same, or {keep} if not"
            )
    return np.array([merged.get(text) for text in labels], dtype=object)


def _input(column: Column, role: str | None, ignore_case: bool) -> np.ndarray | dates.Dates | str:
    """Return an input's numbers, labels or dates, or the reason for leaving it out."""
    name = word(column.name)
    if role == "time":
        return (
            dates.read(column)
            if dates.holds_dates(column)
            else column.measurements(", or give --time a column of dates or numbers")
        )
    if role is not None:
        return column.measurements() if role == "numeric" else _labels(column, ignore_case, None)
    if len(column.gaps) == len(column.cells):
        return "empty"
    if len(column.cells) == 1:
        return "the same in every row"
    if dates.holds_dates(column):
        return dates.read(column)
    if (column.words or any(column.units)) and column.is_dates:
        return "times of day, or dates without a year; to use them, write whole dates such as 2024-03-01 14:30"
    source = column.table
    named_so = _IDENTIFIER.fullmatch(column.name) or column.name == source.names[0] and not source.header[0]
    if not column.is_numeric or named_so and column.is_whole:
        flag = "--numeric" if column.is_numeric else "--categorical"
        if column.is_unique:
            return f"identifiers or free text; {flag} {name} uses it"
        if named_so and len(column.cells) > max(_FEW_VALUES, len(column.codes) / 10):
            return f"identifiers that repeat; --groups {name} holds their rows out together, {flag} {name} uses it"
        return _labels(column, ignore_case, f"--categorical {name}")
    values = column.measurements(f", or else --categorical {name} or --drop {name}")
    if _counts_rows(column, values):
        option = "--drop" if column.is_unique else "--groups"
        raise column.fault(
            f"it counts the rows; use {option} {name} if it is an identifier, or --numeric {name} if not"
        )
    return values


def _counts_rows(column: Column, values: np.ndarray) -> bool:
    """Whether a column may number the specimens, and so give the target away in a table that was sorted by it."""
    values = values[~np.isnan(values)]
    distinct, steps = np.unique(values), np.diff(values)
    if len(distinct) < 10 or not column.is_whole or _TIME.fullmatch(column.name):  # Time often counts the rows too.
        return False
    ordered, ones = (steps >= 0).all() or (steps <= 0).all(), np.mean(np.diff(distinct) == 1)
    serial = len(distinct) == len(values) and ones >= (0.7 if ordered else 1)
    if _SPECIMEN.fullmatch(column.name):
        return bool(serial or ordered)
    return bool(serial and len(column.table.names) > 2)  # A sole input is a sweep.


def _complete(column: Column, role: str, kept: np.ndarray) -> np.ndarray:
    """Return the weights, the exposures or the groups, which every fitted row needs."""
    values = column.labels() if role == "groups" else column.numbers()
    bad = pd.isna(values) if role == "groups" else ~(values >= 0 if role == "weights" else values > 0)
    for row in column.table.rows[bad & kept][:1]:
        need = {"weights": "a weight of 0 or more", "exposure": "an exposure above 0", "groups": "a group"}[role]
        raise ValueError(f"--{role} {word(column.name)}: row {row} needs {need}; fill it in or use --skip-rows {row}")
    if len(set(values[kept])) < 2 and role == "groups":
        raise ValueError(f"--groups {word(column.name)}: every row is in one group, so none can be held out")
    return values[kept]
