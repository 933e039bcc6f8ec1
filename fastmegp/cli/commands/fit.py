"""`fastmegp fit`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import arguments
from ..output import check_outputs, compile_notice, note, notes_once, plain_remarks

if TYPE_CHECKING:
    from ..held_out import HeldOut
    from ..record import Record
    from ..training import TrainingData

_ENSEMBLE_SHARE = 0.7  # of a regression's time limit; the search for formulas has the rest
_ENSEMBLE_EFFORT = 0.01, 100.0  # The search for formulas takes a wider range.


def declare(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    arguments.add_table(parser).required = False  # See `run`.
    parser.add_argument(
        "-t", "--target", **arguments.LIST, required=True, metavar="COLUMN", help="the column to predict, or several"
    )
    arguments.add_output(parser, "save the model as JSON")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write one self-contained HTML page")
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
    add("--time", metavar="COLUMN", help="forecast later rows from earlier ones (default: a column of dates in order)")
    add("--no-time", action="store_true", help="the rows are no series, though they look like one")
    add("--rising", **arguments.LIST, metavar="COLUMN", help="the prediction must never fall as one of these rises")
    add("--falling", **arguments.LIST, metavar="COLUMN", help="the prediction must never rise as one of these rises")
    add("--weights", metavar="COLUMN", help="each row's weight")
    add("--exposure", metavar="COLUMN", help="the time or size over which each row's target was counted")
    add(
        "--loss",
        choices=["auto", "squared_error", "huber", "poisson", "gamma"],
        default="auto",
        help="for a numeric target (default: chosen from the target and held-out rows)",
    )
    add = parser.add_argument_group("the formula").add_argument
    add("--template", metavar="TEXT", help='your own equation, such as "Vm*conc/(K + conc)"; f(a, b) is searched for')
    pairs: dict[str, Any] = arguments.LIST | {"type": arguments.assignment}
    add("--initial", **pairs, metavar="NAME=NUMBER", help="starting values for some of the template's constants")
    add("--units", **pairs, metavar="COLUMN=UNIT", help="of inputs and the target, such as: speed=m/s energy=J")
    add(
        "--effort",
        type=arguments.between(float, 0.001, 1000),
        default=1.0,
        metavar="N",
        help="scales the work on the formula and on the model (default: 1)",
    )
    arguments.add_limits(parser, "print")
    add = parser.add_argument_group("search").add_argument
    add("--max-time", type=arguments.between(float, 0.001, 10**7), metavar="SECONDS", help="stop with the best so far")
    add("--generations", type=arguments.COUNT, metavar="N", help="by default, chosen from the table's shape")
    add("--functions", **arguments.LIST, metavar="NAME", help="what formulas may use, such as: add sub mul div sqrt")
    add("--jobs", type=arguments.COUNT, metavar="N", help="threads (default: every core)")
    add("--seed", type=arguments.SEED, default=0, metavar="N", help="the same seed gives the same model (default: 0)")


def run(args: Namespace) -> None:
    """Fit a table, print the summary, and write the model and the report if they are asked for."""
    from ... import DataWarning
    from ..._runtime.checks import about
    from ..._runtime.files import write_text
    from ...data.order import SERIES
    from ...estimators.base import CellWarning
    from .. import exposure, monotonic, several, summary, training

    if args.table is None:  # In `fit --target yield data.csv`, the list of targets has taken it.
        if len(args.target) < 2:
            raise ValueError("name the table to fit, as in: fastmegp fit data.csv --target yield")
        args.table = Path(args.target.pop())
    check_outputs([args.output, args.report], [args.table], args.force)
    report = args.report and import_module("..report", __package__)  # A missing matplotlib is found before the fit.
    jobs = [exposure.prepared(data, args.loss) for data in training.read(args)]
    targets, parts, held_out = [data for data, _ in jobs], [], []
    directions = [monotonic.constraints(args, data) for data in targets]
    for line in dict.fromkeys(line for data in targets for line in data.notes()):
        note(line)
    with compile_notice("about half a minute"), notes_once():
        for (data, loss), ways in zip(jobs, directions, strict=True):
            # The summary names outliers by the file's rows, and the reader has asked about numbers that may mark gaps.
            with plain_remarks(CellWarning) as remarks, about(f"target {data.target!r}") if jobs[1:] else nullcontext():
                model, held = _fitted(args, data, loss, ways, [other.target for other in targets])
            series = any(SERIES in str(remark.message) for remark in remarks)
            parts.append((model, _recorded(args, data, model, held, series)))
            held_out.append(held)
    if args.output:
        several.joined(parts, args.max_time).save(args.output)
    chapters = summary.chapters(parts, args.terms, args.size)
    print(summary.as_text(chapters) + "\n", flush=True)
    note(f"Wrote {args.output}" if args.output else "The model was not saved; --output model.json keeps it.")
    if report:
        drawn = [
            report.Subject(model, None if data.classify else model.formula(args.terms, args.size), data, held)
            for (model, _), data, held in zip(parts, targets, held_out, strict=True)
        ]
        with plain_remarks(DataWarning):
            write_text(args.report, report.page(chapters, drawn))
        note(f"Wrote {args.report}")


def _recorded(args: Namespace, data: "TrainingData", model: Any, held: "HeldOut | None", series: bool) -> "Record":
    """Return how the table became the model and how well that did, and store it in the model."""
    from .. import doubts, effects, exposure
    from ..assessment import assess
    from ..record import Record

    outliers: dict[str, list[int]] = {}
    for cell in sorted(model.outliers_, key=lambda cell: cell.row):
        outliers.setdefault(cell.column or data.target, []).append(int(data.rows[cell.row]))
    found = assess(data, model, held, args.seed, args.jobs) if held else None
    doubted = doubts.of_scores(data, model, held, found) if held and found else ()
    record = Record(
        target=data.target,
        rows=len(data.y),
        assessment=found,
        doubts=[*doubts.of_table(data, model, series), *doubted],
        effects=effects.in_words(data, model, held.fitted, found.rarest) if held and found else {},
        ranges=_ranges(data, model, held) if held and data.classify else {},
        gaps={name: int(count) for name, count in data.X.isna().sum().items() if count},
        units=data.units,
        outliers=outliers,
        left_out=data.left_out,
        missing=args.missing,
        not_missing=args.not_missing,
        decimal=data.table.mark,
        delimiter=data.table.sheet.delimiter,
        date_orders=data.date_orders,
        time=data.time,
        exposure=args.exposure and data.table.name(args.exposure),
        overdispersion=exposure.overdispersion(data, model),
        template=args.template,
    )
    record.attach(model)
    return record


def _ranges(data: "TrainingData", model: Any, held: "HeldOut") -> dict[str, list[float]]:
    """Return the ends of each number or date that a classifier's formulas read. A regressor's formulas keep theirs."""
    from ...expressions.expression import inputs_read
    from ..training import as_numbers

    read = inputs_read(*(entry.expression for front in model.fronts_ for entry in front.entries))
    names = [entry.name for entry in (model.inputs_[i] for i in read) if entry.levels is None and not entry.part]
    columns = {name: as_numbers(data.X[name].iloc[held.fitted].dropna()) for name in names}
    return {name: [float(x.min()), float(x.max())] for name, x in columns.items() if len(x)}


def _fitted(
    args: Namespace, data: "TrainingData", loss: str, ways: dict[str, int] | None, targets: list[str]
) -> tuple[Any, "HeldOut | None"]:
    """Return the ensemble, with the formulas of a full search if it is a regressor, and what its folds predicted."""
    from ... import MEGPClassifier, MEGPRegressor, SymbolicRegressor
    from ...estimators import formulas, parameters
    from ..held_out import HeldOut

    names = [name for text in args.functions for name in text.replace(",", " ").split()]
    seconds = args.max_time and args.max_time / len(targets)
    shared = {"min_level_rows": args.min_level_rows, "max_time": seconds, "n_jobs": args.jobs, "monotonic_cst": ways}
    shared |= {"random_state": args.seed, "verbose": sys.stderr.isatty(), "drop_outliers": not args.keep_outliers}
    rows = data.X, data.y, data.weights, data.groups, data.time or (False if args.no_time else None)
    effort = min(max(args.effort, _ENSEMBLE_EFFORT[0]), _ENSEMBLE_EFFORT[1])
    if data.classify:
        if args.template is not None or args.units:
            raise ValueError(f"--template and --units are for formulas, but the target {data.target!r} holds classes")
        classifier = MEGPClassifier(effort=effort, generations=args.generations, functions=names or None, **shared)
        return classifier, HeldOut.of(classifier, *classifier._fit(*rows))
    if names:
        parameters.functions(names, tuple(dict.fromkeys(formulas.FUNCTIONS + parameters.FUNCTIONS)))
    units = {data.table.name(name): unit for name, unit in args.units}
    target_unit = {name: units.pop(name, None) for name in targets}[data.target]
    law = SymbolicRegressor(
        template=args.template,
        initial={name: _starting_value(name, text) for name, text in args.initial} or None,
        functions=sorted(formulas.spelt_out(names)),
        units=units or None,
        target_unit=target_unit,
        effort=args.effort,
        **shared,
    )
    shared["max_time"] = seconds and _ENSEMBLE_SHARE * seconds
    known = [name for name in names if name in parameters.FUNCTIONS]
    model = MEGPRegressor(loss=loss, effort=effort, generations=args.generations, functions=known or None, **shared)
    return model, HeldOut.of(model, *law._fit_ensemble(model, *rows))


def _starting_value(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"--initial {name} must be a number with a decimal point, not {text!r}") from None
