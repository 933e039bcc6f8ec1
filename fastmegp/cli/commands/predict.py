"""`fastmegp predict`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ...model.columns import Input
from .. import arguments
from ..names import loose, match
from ..output import check_outputs, compile_notice, counted, listing, note
from ..record import Record, load
from ..tables import sheet, writing
from ..tables.columns import Column, Columns


def declare(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("model", type=Path, help="a saved model")
    arguments.add_table(parser)
    arguments.add_output(parser, "a .csv, .tsv, .gz or .xlsx file (default: standard output)")
    parser.add_argument(
        "--coverage", type=arguments.between(float, 0.001, 0.999), default=0.9, help="of the intervals (default: 0.9)"
    )


def run(args: Namespace) -> None:
    """Write the table again, with the predictions after its own columns."""
    check_outputs([args.output], [args.model, args.table], args.force)
    writing.check_name(args.output)
    model, record = load(args.model)
    names = [entry.name for entry in model.model_.inputs]
    source = sheet.read(args, names, (level for entry in model.model_.inputs for level in entry.levels or ()))
    table = Columns(source, args.decimal, args.missing + record.missing)
    # The other columns of the fit are matched too, so that a target T is never taken for an input t.
    found = match([*names, record.target, *record.left_out], source.names)
    if lacking := [name for name in names if name not in found]:
        raise ValueError(
            f"{args.table} lacks the model's {counted(len(lacking), 'input')} {listing(lacking)}; "
            f"its header reads {listing(source.names, 12)}"
        )
    for line in source.notes:
        note(line)
    X = pd.DataFrame({entry.name: _values(table[found[entry.name]], entry, record) for entry in model.model_.inputs})
    with compile_notice("some seconds"):
        added = _predictions(model, X if hasattr(model, "feature_names_in_") else X.to_numpy(), record, args.coverage)
    taken = {loose(name) for name in source.names}
    suffixes = (f"_{n}" if n > 1 else "" for n in range(1, len(taken) + 2))
    suffix = next(s for s in suffixes if taken.isdisjoint(loose(name + s) for name in added))
    writing.write(args.output, table, {name + suffix: values for name, values in added.items()})
    if args.output:
        note(f"Wrote {counted(len(X), 'row')} to {args.output}")


def _values(column: Column, entry: Input, record: Record) -> Any:
    if entry.levels is not None:
        labels = column.labels(entry.levels)
        if new := sorted(set(labels) - {None, *entry.levels}):
            note(f"Column {column.name!r} has labels that the model lacks, which count as gaps: {listing(new, 5)}")
        return pd.Series(labels, dtype=object)
    values, fitted = column.numbers(), record.units.get(entry.name)
    # A bare number is taken to be in the fitted unit, but 12 could mean either 12% or 1200%.
    for unit in column.units:
        if fitted is not None and unit != fitted and (unit and fitted or "%" in (unit, fitted)):
            raise ValueError(
                f"column {column.name!r} is written with {unit or 'no unit'}, but was fitted with "
                f"{fitted or 'no unit'}; write it the same way"
            )
    if gaps := int(np.isnan(values).sum()):
        note(f"Column {column.name!r} has {counted(gaps, 'gap')}, filled with the fitted median, {entry.fill:g}")
    return values


def _predictions(model: Any, X: Any, record: Record, coverage: float) -> dict[str, np.ndarray]:
    stem = f"{record.target}_" if record.target else ""
    added = {f"{stem}predicted": model.predict(X)}
    if is_classifier(model):
        return added | {f"probability_{c}": p for c, p in zip(model.classes_, model.predict_proba(X).T, strict=True)}
    if model.error_quantiles_ is not None:
        added[f"{stem}low"], added[f"{stem}high"] = model.predict_interval(X, coverage).T
    return added
