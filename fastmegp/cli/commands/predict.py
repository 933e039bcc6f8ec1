"""`fastmegp predict`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from .. import arguments
from ..output import check_outputs, compile_notice, counted, note, notes_once, plain_remarks


def declare(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("model", type=Path, help="a saved model")
    arguments.add_table(parser)
    arguments.add_output(parser, "a .csv, .tsv, .gz or .xlsx file (default: standard output)")
    parser.add_argument(
        "--coverage", type=arguments.between(float, 0.001, 0.999), default=0.9, help="of the intervals (default: 0.9)"
    )
    parser.add_argument("--explain", action="store_true", help="add the main reasons for each prediction")
    parser.add_argument(
        "--reasons", type=arguments.between(int, 1, 100), metavar="N", help="how many --explain gives (default: 3)"
    )
    arguments.add_one_target(parser)
    arguments.add_limits(parser, "use", optional=True)


def run(args: Namespace) -> None:
    """Write the table again, with the predictions after its own columns."""
    import pandas as pd

    from .. import prediction
    from ..several import load
    from ..tables import ReadOptions, check_table_name, write_table

    check_outputs([args.output], [args.model, args.table], args.force)
    check_table_name(args.output)
    parts, added = load(args.model, args.target), dict[str, Any]()
    formulas = [arguments.picked_formula(model, args, needed=bool(record.template)) for model, record in parts]
    if formulas[0] is not None and hasattr(parts[0][0], "classes_"):
        raise ValueError("a classifier predicts with the whole model; `fastmegp export` writes its log-odds formula")
    table, columns = prediction.read(args.table, ReadOptions.of(args), parts)
    reasons = args.reasons or (3 if args.explain else 0)
    with notes_once(), compile_notice("some seconds"), plain_remarks():
        for (model, record), formula in zip(parts, formulas, strict=True):
            inputs = [entry for entry in model.inputs_ if not entry.part]
            X = pd.DataFrame({entry.name: prediction.values(columns[entry.name], entry, record) for entry in inputs})
            for line in table.notes():
                note(line)
            extras = prediction.Extras(args.coverage, reasons, prefix=f"{record.target}_" * (len(parts) > 1))
            added |= prediction.new_columns(model, formula, X, record, table, extras)
    numeric = {columns[entry.name].name for entry in inputs if entry.levels is None and not entry.is_date}
    write_table(args.output, table, added, numeric)
    if args.output:
        note(f"Wrote {counted(len(X), 'row')} to {args.output}")
