"""Tables that define a campaign: the candidates to choose from, and the descriptors of a setting's choices."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ...optimize import Categorical, Ordinal, Real
from ...optimize.dimensions import MAX_CHOICES, Dimension
from ...optimize.space import MAX_LISTED
from ..names import find
from ..output import counted, listing, note
from . import entries
from .sheet import Sheet

_MAX_LEVELS = 20  # A column with more distinct numbers than this is a range.


class Candidates:
    """The table that `--candidates` names."""

    def __init__(self, declared: dict[str, Dimension], outputs: list[str], args: Namespace) -> None:
        self._declared, self._inferred = declared, getattr(args, "settings_from", [])
        self._sheet = sheet = Sheet(args.candidates, [*declared, *self._inferred, *outputs], declared.values(), args)
        if len(sheet.rows) > MAX_LISTED:
            raise ValueError(f"{sheet.path} has more than the limit of {MAX_LISTED:,} candidates")
        if not (declared or self._inferred):
            self._inferred = sheet.unused
            sheet.headers |= {header: header for header in self._inferred}
            for name in self._inferred:
                column = sheet.table[name]
                if len(self._inferred) > 1 and column.is_unique and (not column.is_numeric or column.is_whole):
                    raise column.fault("it seems to name the rows; list the columns to search with --settings NAME...")
        sheet.require([*declared, *self._inferred])
        for name in outputs:
            sheet.headers.pop(name, None)

    def space(self) -> dict[str, Dimension]:
        """Return the declared settings, and those whose values the table alone gives."""
        return self._declared | {name: self._axis(name) for name in self._inferred if name not in self._declared}

    def _axis(self, name: str) -> Dimension:
        sheet = self._sheet
        column = sheet.table[sheet.headers[name]]
        if not column.is_numeric:
            labels = list(dict.fromkeys(filter(None, sheet.labels(name))))
            if not 1 <= len(labels) <= MAX_CHOICES:
                raise column.fault(f"a setting needs 1 to {MAX_CHOICES:,} labels; choose columns with --settings")
            return Categorical(labels)
        levels = sorted({value for value in sheet.numbers(name) if value is not None})
        return Ordinal(entries.whole_if_all(levels)) if len(levels) <= _MAX_LEVELS else Real(levels[0], levels[-1])

    def points(self, space: dict[str, Dimension]) -> list[dict[str, Any]]:
        """Return the settings of each distinct row."""
        sheet = self._sheet
        points = list({repr(x): x for x in sheet.settings(space, range(len(sheet.rows))).values()}.values())
        sheet.report()
        ranges = {name: axis for name, axis in space.items() if not isinstance(axis, Categorical)}
        outside = sum(any(not a.low <= x.get(name, a.low) <= a.high for name, a in ranges.items()) for x in points)
        if outside:
            note(f"Outside the ranges, and so never suggested: {counted(outside, 'candidate')}")
        return points


def described(name: str, axis: Dimension, path: str, args: Namespace) -> Categorical:
    """Return a setting with descriptors: the numeric columns of a table that has a row for each of its labels."""
    if not isinstance(axis, Categorical):
        raise ValueError(f"--descriptors is for a setting made with --choice, which {name} is not")
    renamed = [spec for spec in args.column if find(entries.pair(spec)[0], [name])]
    sheet = Sheet(Path(path), [name], [axis], Namespace(**vars(args) | {"column": renamed}))
    sheet.require([name])
    labels = list(map(str, axis.choices))
    found = [label and (find(label, labels) or label) for label in sheet.labels(name, labels)]
    if wrong := [label for label in labels if found.count(label) != 1]:
        raise ValueError(f"{path} needs exactly one row for each choice of {name}, but not so for {listing(wrong)}")
    numeric = [header for header in sheet.unused if sheet.table[header].is_numeric]
    if not numeric:
        raise ValueError(f"{path} has no column of numbers to describe the choices of {name}")
    sheet.headers |= {header: header for header in numeric}
    columns, rows = {header: sheet.numbers(header) for header in numeric}, list(map(found.index, labels))
    for header, row in ((header, row) for header in numeric for row in rows if columns[header][row] is None):
        raise ValueError(f"{sheet.at(row, header)}: it is empty; fill it in, or delete the column")
    sheet.report()
    note(f"Descriptors of {name}: {listing(numeric)}")
    descriptors = [[column[row] for column in columns.values()] for row in rows]
    return Categorical(axis.choices, descriptors=descriptors, when=axis.when)
