"""The command line's grammar. Nothing heavy is imported here."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .output import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fastmegp: error: {printable(message)} (see {self.prog} --help)\n")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Return the arguments, or exit with help or a one-line error."""
    parser = _Parser(prog="fastmegp", description="Evolve models and formulas from tables, and plan experiments.")
    parser.add_argument("--version", action="version", version=f"fastmegp {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _command(commands, "demo", "fit a real data set and print the held-out score")
    _fit(_command(commands, "fit", "fit a model to a table"))
    _predict(_command(commands, "predict", "add a model's predictions to a table"))
    _show(_command(commands, "show", "describe a saved model"))
    _export(_command(commands, "export", "write a model or a formula as source code"))
    _campaign(_command(commands, "campaign", "choose experiments by Bayesian optimisation"))
    # argparse takes -1e-3 for an option, but not with a space before it.
    return parser.parse_args([f" {word}" if re.match(r"-[.,]?\d", word) else word for word in argv or ["--help"]])


def _command(commands: Any, name: str, text: str) -> argparse.ArgumentParser:
    return commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")


def _between(kind: type, low: float, high: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:,} to {high:,}, not {text.strip()}")
        return value

    number.__name__ = "whole number" if kind is int else "number"
    return number


_COUNT = _between(int, 1, 100_000)
_SEED = _between(int, 0, 2**32 - 1)
_LIST: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


def _output(parser: argparse.ArgumentParser, text: str, flags: Sequence[str] = ("-o", "--output")) -> None:
    parser.add_argument(*flags, type=Path, metavar="FILE", help=text)
    parser.add_argument("--force", action="store_true", help="replace files that already exist")


def _table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", type=Path, help="a CSV or TSV file, gzipped or not, or an xlsx workbook")
    add = parser.add_argument_group("reading the table (an error says when one of these is needed)").add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--delimiter", metavar="CHAR", help="what separates the cells: one character, tab or space")
    add("--decimal", choices=["point", "comma"], help="the decimal mark")
    add("--missing", **_LIST, metavar="TEXT", help="more cell values that mean a gap, such as ND or -999")
    add("--skip-rows", **_LIST, type=int, metavar="ROW", help="rows to ignore, counting from 1 at the file's top")
    add(
        "--keep-rows",
        **_LIST,
        type=int,
        metavar="ROW",
        help="rows that are data, though they look like totals or notes",
    )
    add("--pad", action="store_true", help="read the cells that short rows lack as gaps")


def _terms(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--terms", type=_COUNT, default=5, metavar="N", help="most terms in the formula (default: 5)")


def _fit(parser: argparse.ArgumentParser) -> None:
    _table(parser)
    parser.add_argument("-t", "--target", required=True, metavar="COLUMN", help="the column to predict")
    _output(parser, "save the model as JSON")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write one self-contained HTML page")
    _terms(parser)
    add = parser.add_argument_group("columns").add_argument
    add("--task", choices=["regression", "classification"], help="by default, chosen from the target")
    add("--drop", **_LIST, metavar="COLUMN", help="leave these out")
    add("--numeric", **_LIST, metavar="COLUMN", help="use these as numbers, though they look like identifiers")
    add("--categorical", **_LIST, metavar="COLUMN", help="use these as categories, exactly as they are spelt")
    add("--ignore-case", action="store_true", help="merge labels that differ only in letter case")
    add("--groups", metavar="COLUMN", help="rows that share this column's value are held out together")
    add("--weights", metavar="COLUMN", help="each row's weight")
    add = parser.add_argument_group("search").add_argument
    add("--max-time", type=_between(float, 0.001, 10**7), metavar="SECONDS", help="stop with the best so far")
    add("--generations", type=_COUNT, metavar="N", help="by default, chosen from the table's shape")
    add("--functions", **_LIST, metavar="NAME", help="what formulas may use, such as: add sub mul div sqrt")
    add("--jobs", type=_COUNT, metavar="N", help="threads (default: every core)")
    add("--seed", type=_SEED, default=0, metavar="N", help="the same seed gives the same model (default: 0)")


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a saved model")
    _table(parser)
    _output(parser, "a .csv, .tsv, .gz or .xlsx file (default: standard output)")
    parser.add_argument(
        "--coverage", type=_between(float, 0.001, 0.999), default=0.9, help="of the intervals (default: 0.9)"
    )


def _show(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a saved model")
    _terms(parser)


def _export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="a saved model")
    parser.add_argument(
        "--to",
        choices=["python", "c", "sql", "spreadsheet", "latex", "text"],
        help="by default, told by the output's extension; the last three are for formulas",
    )
    parser.add_argument("--terms", type=_COUNT, metavar="N", help="export a formula of at most N terms, not the model")
    _output(parser, "where to write (default: standard output)")


def _campaign(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    new = _command(actions, "new", "start a campaign file")
    ask = _command(actions, "ask", "suggest the next trial, and record it as pending")
    tell = _command(actions, "tell", "record a trial's reading")
    amend = _command(actions, "amend", "correct or remove a trial")
    status = _command(actions, "status", "list the trials, the best reading and the recommendation")
    for action in (new, ask, tell, amend, status):
        action.add_argument("file", type=Path, help="the campaign, as JSON")

    for kind, form, text in (
        ("real", "NAME=LOW:HIGH[:STEP][:log]", "a number, such as T=20:80:0.5 or rate=1e-4:1:log"),
        ("integer", "NAME=LOW:HIGH[:STEP][:log]", "a whole number, such as passes=1:6"),
        ("choice", "NAME=A,B,...", "one of several labels, such as solvent=water,ethanol"),
    ):
        tagged = lambda spec, kind=kind: (kind, spec)  # noqa: E731
        new.add_argument(f"--{kind}", dest="settings", type=tagged, action="append", metavar=form, help=text)
    goal = new.add_mutually_exclusive_group(required=True)
    goal.add_argument("--maximize", "--maximise", action="store_true", help="seek the highest reading")
    goal.add_argument("--minimize", "--minimise", action="store_true", help="seek the lowest reading")
    new.add_argument("--seed", type=_SEED, metavar="N", help="makes the suggestions repeatable")

    ask.add_argument("-n", "--count", type=_between(int, 1, 1000), default=1, help="trials to run side by side")
    tell.add_argument("value", help="the reading, or the word failed")
    tell.add_argument("--trial", type=int, metavar="ID", help="needed when several trials are pending")
    amend.add_argument("trial", type=int, help="the trial's number")
    amend.add_argument("--value", help="the right reading, or the word failed")
    amend.add_argument("--remove", action="store_true", help="forget the trial")
    for action in (tell, amend):
        action.add_argument("--at", **_LIST, metavar="NAME=VALUE", help="the settings that were really used")
    _output(status, "draw the progress in a .png, .svg or .pdf file", ["--plot"])
    for action in (ask, status):
        action.add_argument("--json", action="store_true", help="print JSON, for scripts")
