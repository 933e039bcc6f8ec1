"""The columns of a user's table, as a campaign's settings and outputs."""

import re
from argparse import Namespace
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ...optimize import Categorical
from ...optimize.dimensions import Dimension
from ..names import NARROW, match, without_unit
from ..output import listing, note
from ..tables import Column, ReadOptions, cells, read_table
from . import entries, percent

_LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # A per cent sign in these parts of a number format does not scale.
_MAX_SHOWN = 10  # A cell that shows over 1000% was probably typed as a percentage and formatted afterwards.


class Sheet:
    """A table whose header holds some of the `wanted` names, perhaps with a unit in brackets after each."""

    def __init__(self, path: Path, wanted: Collection[str], axes: Iterable[Dimension], args: Namespace) -> None:
        renamed = {entries.known(typed, wanted, "name"): header for typed, header in map(entries.pair, args.column)}
        levels = [str(choice) for axis in axes if isinstance(axis, Categorical) for choice in axis.choices]
        self.table = table = read_table(
            path, [renamed.get(name, name) for name in wanted], ReadOptions.of(args), levels
        )
        self.path, self.rows, self._percent = path, table.rows.tolist(), args.percent
        self._remarks: dict[str, str] = {}
        self.headers = {name: table.name(header) for name, header in renamed.items()}
        for spelling in (str, lambda header: without_unit(header).removeprefix("'")):
            spelt = [spelling(header) for header in self.unused]
            found = match([name for name in wanted if name not in self.headers], spelt)
            unused = self.unused
            self.headers |= {name: unused[spelt.index(key)] for name, key in found.items() if spelt.count(key) == 1}
        if len(set(self.headers.values())) < len(self.headers):
            raise ValueError("--column gives one column to two names")

    @property
    def unused(self) -> list[str]:
        """The headers that stand for no name."""
        return [header for header in self.table.names if header not in self.headers.values()]

    def require(self, names: Iterable[str], advice: str = "") -> None:
        """Refuse a table that lacks any of these columns."""
        if lacking := [name for name in names if name not in self.headers]:
            raise ValueError(
                f"{self.path} has no column for {listing(lacking)}; its header reads {listing(self.table.names, 12)}. "
                f'If one has another name, say so with --column "{lacking[0]}=HEADER"{advice}'
            )

    def report(self) -> None:
        """Say what was passed over."""
        unused = [f"Columns not read: {listing(self.unused, 12)}"] if self.unused else []
        for remark in [*self.table.notes(), *self._remarks.values(), *unused]:
            note(remark)

    def at(self, index: int, name: str | None = None) -> str:
        """Name a row, or one of its cells."""
        column = f", column {self.headers[name]!r}" if name in self.headers else ""
        return f"{self.path}, row {self.rows[index]}{column}"

    def _cells(self, name: str) -> list[Any]:
        """Return a column's cells, with those that a workbook shows as percentages written as it shows them."""
        table, header = self.table, self.headers[name]
        table.check_computed([header])
        place = table.names.index(header)
        found = table.cells[:, place].tolist()
        for index, (row, cell) in enumerate(zip(self.rows, found, strict=True)):
            form = table.sheet.formats.get((row, table.positions[place]), "")
            if type(cell) in (int, float) and "%" in _LITERAL.sub("", form):
                if abs(cell) > _MAX_SHOWN and not self._percent:
                    raise ValueError(
                        f"{self.at(index, name)}: it holds {cell:.15g} but shows {100 * cell:.15g}%; "
                        "correct it, or use --percent whole for what it shows and --percent fraction for what it holds"
                    )
                found[index] = _Shown(percent.shifted(cell, 2))
        return found

    def _column(self, name: str, values: list[Any]) -> Column:
        return Column(self.table, self.headers[name], np.array(values, dtype=object))

    def failures(self, name: str) -> list[bool]:
        """Say which cells hold the word failed."""
        return [cells.text(cell).lower() in entries.FAILURES for cell in self._cells(name)]

    def numbers(self, name: str, largest: float = 0, measured: bool = False) -> list[float | None]:
        """Return a column's numbers, with None for gaps. `largest` is the size of those that they will join."""
        found = self._cells(name)
        if measured:
            found = ["" if failed else cell for cell, failed in zip(found, self.failures(name), strict=True)]
        bare = list(map(_without_percent, found))
        signed = np.array([plain is not cell for plain, cell in zip(bare, found, strict=True)])
        column = self._column(name, bare)
        self._check_unit(name, column)
        values = column.measurements(", or write failed if the run gave nothing") if measured else column.numbers()
        if self._percent == "fraction":
            values[signed] = [percent.shifted(value, -2) for value in values[signed]]
        elif self._percent is None:
            beside = np.fmax.reduce(np.abs(values[~signed]), initial=0)
            for index in np.flatnonzero(signed).tolist():
                if percent.in_doubt(value := values[index], largest) or percent.in_doubt(value, beside):
                    raise ValueError(
                        f"{self.at(index, name)}: {value:.15g}% is in doubt, since other values are at most 1; use "
                        f"--percent fraction to read it as {value / 100:.15g}, or --percent whole for {value:.15g}"
                    )
        return [None if np.isnan(value) else value for value in values.tolist()]

    def _check_unit(self, name: str, column: Column) -> None:
        """A campaign keeps no units, so say which is dropped. On one cell alone it may be a slip, as in 7O for 70."""
        for unit in filter(None, column.units):
            found = (cells.quantity(column.cells[code]) for code in column.codes)
            rows = [index for index, quantity in enumerate(found) if quantity and quantity.unit == unit]
            if len(rows) == 1:
                cell = column.cells[column.codes[rows[0]]]
                raise ValueError(f"{self.at(rows[0], name)}: {cell!r} is not a plain number; write it without {unit!r}")
            self._remarks[name] = f"Read {name} as numbers of {unit}"

    def labels(self, name: str, levels: Collection[str] = ()) -> list[str | None]:
        """Return a column as text, with None for gaps."""
        found = [f"{cell:.15g}%" if isinstance(cell, _Shown) else cell for cell in self._cells(name)]
        # A text file that we wrote has an apostrophe before a label such as -OMe.
        found = [cell[1:] if str(cell)[:1] == "'" and cell[1:] in levels else cell for cell in found]
        return self._column(name, found).labels(list(levels)).tolist()

    def settings(self, axes: dict[str, Dimension], needed: Iterable[int]) -> dict[int, dict[str, Any]]:
        """Return the settings that are filled in on the `needed` rows, by each row's index."""
        rows: dict[int, dict[str, Any]] = {index: {} for index in needed}
        for name, axis in axes.items():
            if name not in self.headers:
                continue
            if isinstance(axis, Categorical):
                column: list[Any] = self.labels(name, dict.fromkeys(map(str, axis.choices)))
            else:
                column = self.numbers(name, max(abs(axis.low), abs(axis.high)))
            meanings: dict[Any, Any] = {}
            for index, values in rows.items():
                if (cell := column[index]) is None or axis.when and cell in ("-", "–", "—") and not _has(axis, cell):
                    if not axis.when:
                        fix = "" if isinstance(axis, Categorical) else " (0 if none was used)"
                        raise ValueError(f"{self.at(index, name)}: it is empty; fill it in{fix}{self.skip(index)}")
                elif isinstance(axis, Categorical):
                    if cell not in meanings:
                        meanings[cell] = self._choice(index, name, axis, cell)
                    values[name] = meanings[cell]
                else:
                    values[name] = cell
        return rows

    def skip(self, index: int) -> str:
        """End an error with the way to leave its row out."""
        return f", or use --skip-rows {self.rows[index]}"

    def _choice(self, index: int, name: str, axis: Categorical, label: str) -> Any:
        try:
            return entries.choice(name, axis, label)
        except ValueError as error:
            fix = f"correct it, add the label with campaign change --choice{self.skip(index)}"
            raise ValueError(f"{self.at(index, name)}: {error}; {fix}") from None


class _Shown(float):
    """The number that a workbook shows before a per cent sign."""


def _has(axis: Dimension, label: str) -> bool:
    return isinstance(axis, Categorical) and label in axis.choices


def _without_percent(cell: Any) -> Any:
    """Return a percentage without its sign, and any other cell itself."""
    if isinstance(cell, _Shown):
        return float(cell)
    found = cells.quantity(cell)
    return cell.translate(NARROW).replace("%", "") if found and found.unit == "%" else cell
