"""Arguments that several commands share. Nothing heavy is imported here."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def add_command(commands: Any, name: str, text: str) -> argparse.ArgumentParser:
    return commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")


def between(kind: type, low: float, high: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:,} to {high:,}, not {text.strip()}")
        return value

    number.__name__ = "whole number" if kind is int else "number"
    return number


COUNT = between(int, 1, 100_000)
SEED = between(int, 0, 2**32 - 1)
LIST: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


def _rows(text: str) -> range:
    found = re.fullmatch(r"(\d{1,7})(?:-(\d{1,7}))?", text.strip())
    if not (found and (rows := range(int(found[1]), int(found[2] or found[1]) + 1))):
        raise argparse.ArgumentTypeError(f"must be a row's number or a range such as 40-43, not {text.strip()}")
    return rows


class _Rows(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, set(getattr(namespace, self.dest)).union(*values))


def add_output(parser: argparse.ArgumentParser, text: str, flags: Sequence[str] = ("-o", "--output")) -> None:
    parser.add_argument(*flags, type=Path, metavar="FILE", help=text)
    parser.add_argument("--force", action="store_true", help="replace files that already exist")


def add_table(parser: argparse.ArgumentParser) -> argparse.Action:
    table = parser.add_argument("table", type=Path, help="a CSV or TSV file, gzipped or not, or an xlsx workbook")
    add_reading(parser)
    return table


def add_one_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-t", "--target", metavar="COLUMN", help="only this one of a model's several targets")


def add_reading(parser: argparse.ArgumentParser) -> Any:
    """Add the options that settle what a table leaves in doubt, and return their group."""
    group = parser.add_argument_group("reading the table (an error says when one of these is needed)")
    add = group.add_argument
    add("--sheet", metavar="NAME", help="the workbook's sheet")
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--delimiter", metavar="CHAR", help="what separates the cells: one character, tab or space")
    add("--decimal", choices=["point", "comma"], help="the decimal mark")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="of the day, month and year in dates such as 03/04/2020")
    add("--missing", **LIST, metavar="TEXT", help="more cell values that mean a gap, such as ND or -999")
    add("--not-missing", **LIST, metavar="TEXT", help="values that only look like gaps, such as a label NA")
    rows: dict[str, Any] = LIST | {"type": _rows, "action": _Rows, "metavar": "ROW"}
    add("--skip-rows", **rows, help="rows to ignore, such as 2 40-43, counting from 1 at the file's top")
    add("--keep-rows", **rows, help="rows that are data, though they look like totals or notes")
    add("--pad", action="store_true", help="read the cells that short rows lack as gaps")
    return group


def add_limits(parser: argparse.ArgumentParser, verb: str, optional: bool = False) -> None:
    """Add the options that pick a formula. If it is `optional`, the command uses the whole model without them."""
    add = parser.add_argument_group("which formula").add_argument
    if optional:
        add("--formula", action="store_true", help=f"{verb} the formula that the search chose, not the whole model")
    add("--terms", type=COUNT, metavar="N", help=f"{verb} the best formula of at most N terms")
    add("--size", type=COUNT, metavar="N", help=f"{verb} the best formula of at most N nodes")


def picked_formula(model: Any, args: argparse.Namespace, needed: bool = False) -> Any:
    """Return the formula that `add_limits`' options pick, or None if they ask for none and none is `needed`."""
    if not (needed or args.terms or args.size or getattr(args, "formula", False)):
        return None
    if len(getattr(model, "classes_", ())) > 2:
        raise ValueError("a model of more than two classes has no formula that stands for it; use the whole model")
    return model.formula(args.terms, args.size)


def assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.rpartition("=")
    if not (name and sign):
        raise argparse.ArgumentTypeError(f"must be a name, an equals sign and a value, not {text.strip()}")
    return name, value
