"""`fastmegp fit`."""

import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from .. import arguments
from ..output import check_outputs, compile_notice, note, plain_remarks

# The summary names outliers by the file's rows, and the reader has asked about numbers that may mark gaps.
_SETTLED = "(?s).*(drop_outliers=|if it marks gaps)"


def declare(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    arguments.add_table(parser)
    parser.add_argument("-t", "--target", required=True, metavar="COLUMN", help="the column to predict")
    arguments.add_output(parser, "save the model as JSON")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write one self-contained HTML page")
    arguments.add_terms(parser)
    add = parser.add_argument_group("columns").add_argument
    add("--task", choices=["regression", "classification"], help="by default, chosen from the target")
    add("--drop", **arguments.LIST, metavar="COLUMN", help="leave these out")
    add("--numeric", **arguments.LIST, metavar="COLUMN", help="use these as numbers, though they look like identifiers")
    add("--categorical", **arguments.LIST, metavar="COLUMN", help="use these as categories, exactly as they are spelt")
    add("--ignore-case", action="store_true", help="merge labels that differ only in letter case")
    add(
        "--min-level-rows",
        type=arguments.COUNT,
        metavar="N",
        help="store a label only if N rows have it (default: 5 in a column of over 30 labels, which may be names)",
    )
    add("--keep-outliers", action="store_true", help="fit rows with a value far from all the others too")
    add("--groups", metavar="COLUMN", help="rows that share this column's value are held out together")
    add("--weights", metavar="COLUMN", help="each row's weight")
    add = parser.add_argument_group("search").add_argument
    add("--max-time", type=arguments.between(float, 0.001, 10**7), metavar="SECONDS", help="stop with the best so far")
    add("--generations", type=arguments.COUNT, metavar="N", help="by default, chosen from the table's shape")
    add("--functions", **arguments.LIST, metavar="NAME", help="what formulas may use, such as: add sub mul div sqrt")
    add("--jobs", type=arguments.COUNT, metavar="N", help="threads (default: every core)")
    add("--seed", type=arguments.SEED, default=0, metavar="N", help="the same seed gives the same model (default: 0)")


def run(args: Namespace) -> None:
    """Fit a table, print the summary, and write the model and the report if they are asked for."""
    from ... import MEGPClassifier, MEGPRegressor
    from ..._runtime.files import write_text
    from .. import summary, training
    from ..baseline import linear_score, scored_rows
    from ..record import Record

    check_outputs([args.output, args.report], [args.table], args.force)
    report = args.report and import_module("..report", __package__)  # A missing matplotlib is found before the fit.
    data = training.read(args)
    for line in data.notes():
        note(line)
    model = (MEGPClassifier if data.classify else MEGPRegressor)(
        generations=args.generations,
        functions=[name for text in args.functions for name in text.replace(",", " ").split()] or None,
        min_level_rows=args.min_level_rows,
        drop_outliers=not args.keep_outliers,
        max_time=args.max_time,
        n_jobs=args.jobs,
        random_state=args.seed,
        verbose=sys.stderr.isatty(),
    )
    with compile_notice(), plain_remarks(ignore=_SETTLED):
        model.fit(data.X, data.y, data.weights, data.groups)
    outliers: dict[str, list[int]] = {}
    for cell in sorted(model.outliers_, key=lambda cell: cell.row):
        outliers.setdefault(cell.column or data.target, []).append(int(data.rows[cell.row]))
    record = Record(
        target=data.target,
        rows=len(data.y),
        baseline=linear_score(data, scored_rows(data, model), args.seed, args.jobs),
        gaps={name: int(count) for name, count in data.X.isna().sum().items() if count},
        units=data.units,
        outliers=outliers,
        left_out=data.left_out,
        missing=args.missing,
        not_missing=args.not_missing,
        decimal=data.table.mark,
        delimiter=data.table.sheet.delimiter,
    )
    record.attach(model)
    if args.output:
        model.save(args.output)
    title, sections = summary.headline(model, record), summary.sections(model, record, args.terms)
    print(summary.as_text(title, sections) + "\n", flush=True)
    note(f"Wrote {args.output}" if args.output else "The model was not saved; --output model.json keeps it.")
    if report:
        with plain_remarks(ignore=""):  # Its second fit would repeat those of the first.
            write_text(args.report, report.page(title, sections, model, data))
        note(f"Wrote {args.report}")
