"""`fastmegp export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..._runtime.files import write_text
from ...model.export import LANGUAGES
from ...model.export.sql.dialects import DIALECTS
from .. import arguments
from ..output import check_outputs, listing, note, printable
from ..several import joined, load

_BY_EXTENSION = {".py": "python", ".c": "c", ".h": "c", ".sql": "sql", ".tex": "latex"}
_FORMULA_ONLY = ("spreadsheet", "latex", "text")


def declare(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("model", type=Path, help="a saved model")
    parser.add_argument(
        "--to",
        choices=[*LANGUAGES, "latex", "text"],
        help="by default, told by the output's extension; spreadsheet, latex and text are for formulas",
    )
    parser.add_argument(
        "--coverage", type=arguments.between(float, 0.001, 0.999), help="also export intervals of this coverage"
    )
    parser.add_argument("--dialect", choices=list(DIALECTS), help="the database that the SQL is for (default: sqlite)")
    parser.add_argument("--table", help="the table that the SQL reads, such as sales.orders (default: data)")
    parser.add_argument(
        "--key", action="append", help="a column that the SQL returns with each row, for joining; may be repeated"
    )
    arguments.add_one_target(parser)
    arguments.add_limits(parser, "export", optional=True)
    arguments.add_output(parser, "where to write (default: standard output)")


def run(args: Namespace) -> None:
    """Write the whole model, or a formula, in another language."""
    language = args.to or _BY_EXTENSION.get(args.output.suffix.lower() if args.output else "")
    database = {name: given for name in ("dialect", "table", "key") if (given := getattr(args, name)) is not None}
    language = language or ("sql" if database else None)
    if database and language != "sql":
        raise ValueError(f"--dialect, --table and --key are for SQL, not for {language}")
    if language is None:
        raise ValueError(f"name a language with --to, or an --output that ends in {', '.join(_BY_EXTENSION)}")
    check_outputs([args.output], [args.model], args.force)
    parts = load(args.model, args.target)
    model, record = parts[0]
    if args.coverage and (language not in LANGUAGES or hasattr(model, "classes_")):
        raise ValueError(f"--coverage is for a regressor, exported to {', '.join(LANGUAGES)}")
    options = database | ({"coverage": args.coverage} if args.coverage else {})
    needed = language in _FORMULA_ONLY or bool(record.template)
    formulas = {its.target: arguments.picked_formula(part, args, needed) for part, its in parts}
    if (formula := formulas[record.target]) is None:
        source = joined(parts).export(language, **options)
    elif len(parts) == 1:
        source = _spelt(formula, language, options)
    elif language == "text":
        source = "\n".join(f"{printable(name)} = {its}" for name, its in formulas.items())
    else:
        raise ValueError(f"each target has a formula of its own; choose with --target from {listing(list(formulas))}")
    names = [entry.name for entry in model.inputs_ if not entry.part]
    if formula is not None and hasattr(model, "classes_"):
        note(f"The formula gives the log-odds of {model.classes_[1]}; its probability is 1/(1 + exp(-log-odds))")
    if record.exposure:
        note(f"It gives the rate for each unit of {record.exposure}; multiply by {record.exposure} for a count")
    if language == "spreadsheet":
        note(f"From A2 rightwards, the formula expects: {listing(names, 50)}")
    if language == "spreadsheet" and args.coverage:
        note("Paste it in the very next column. It fills the prediction, low, high, outside range, and working cells")
    if shares := list({name: unit for _, its in parts for name, unit in its.units.items() if unit == "%"}):
        note(f"These were read from per cent, so 12% is 0.12: {listing(shares)}")
    if args.output is None:
        print(source.rstrip("\n"))
    else:
        write_text(args.output, source.rstrip("\n") + "\n")
        note(f"Wrote {args.output}")


def _spelt(formula: Any, language: str, options: dict[str, Any]) -> str:
    spell = {"latex": formula.latex, "text": formula.__str__}.get(language)
    return spell() if spell else formula.export(language, **options)
