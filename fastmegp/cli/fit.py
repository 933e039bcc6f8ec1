"""`fastmegp fit`."""

import sys
from argparse import Namespace
from importlib import import_module

from .. import MEGPClassifier, MEGPRegressor
from .._runtime.files import write_text
from . import dataset, summary
from .baseline import linear_score
from .output import check_outputs, compile_notice, note
from .record import Record


def run(args: Namespace) -> None:
    """Fit a table, print the summary, and write the model and the report if they are asked for."""
    check_outputs([args.output, args.report], [args.table], args.force)
    report = args.report and import_module(".report", __package__)  # A missing matplotlib is found before the fit.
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
