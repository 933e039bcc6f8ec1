"""`fastmegp fit`."""

import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path

from ... import MEGPClassifier, MEGPRegressor
from ..._runtime.files import write_text
from .. import arguments, dataset, summary
from ..baseline import linear_score
from ..output import check_outputs, compile_notice, note
from ..record import Record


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
    check_outputs([args.output, args.report], [args.table], args.force)
    report = args.report and import_module("..report", __package__)  # A missing matplotlib is found before the fit.
    data = dataset.read(args)
    for line in data.notes:
        note(line)
    model = (MEGPClassifier if data.classify else MEGPRegressor)(
        generations=args.generations,
        functions=[name for text in args.functions for name in text.replace(",", " ").split()] or None,
        max_time=args.max_time,
        n_jobs=args.jobs,
        random_state=args.seed,
        verbose=sys.stderr.isatty(),
    )
    with compile_notice():
        model.fit(data.X, data.y, data.weights, data.groups)
    record = Record(
        target=data.target,
        rows=len(data.y),
        baseline=linear_score(data, args.seed, args.jobs),
        gaps={name: int(count) for name, count in data.X.isna().sum().items() if count},
        units=data.units,
        left_out=data.left_out,
        missing=args.missing,
    )
    record.attach(model)
    if args.output:
        model.save(args.output)
    title, sections = summary.headline(model, record), summary.sections(model, record, args.terms)
    print(summary.as_text(title, sections) + "\n", flush=True)
    note(f"Wrote {args.output}" if args.output else "The model was not saved; --output model.json keeps it.")
    if report:
        write_text(args.report, report.page(title, sections, model, data, args.table.name))
        note(f"Wrote {args.report}")
