"""A table as its file has it, and its columns as numbers or labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from ...data.outliers import gap_marker
from ...data.table import MAX_MAGNITUDE
from ...model.labels import BOOLEANS, label
from ..names import find, tidy
from ..output import counted, listing, row_ranges, word
from . import cells
from .files import Sheet
from .options import ReadOptions

MAX_LABEL_UNITS = 12  # "1st", "2nd" and "3rd" are labels; more distinct cells than this are measurements.


@dataclass(kw_only=True)
class Table:
    """The rows of data under a header. `table[name]` is a column."""

    path: Path
    options: ReadOptions
    sheet: Sheet  # what the file says beside its cells
    header: list[str]  # as written; a name may be empty
    positions: list[int]  # each column's place in the file's rows
    rows: np.ndarray  # each row's number in the file
    cells: np.ndarray  # (rows, columns) objects
    skipped: dict[str, list[int]] = field(default_factory=dict)  # the rows that are not data, by what they are
    usual_mark: str | None = None  # the decimal mark to go by if no cell tells

    @cached_property
    def names(self) -> list[str]:
        """The columns' names, none of them empty."""
        return [name or f"column {i + 1}" for name, i in zip(self.header, self.positions, strict=True)]

    @cached_property
    def columns(self) -> list["Column"]:
        return [Column(self, name, values) for name, values in zip(self.names, self.cells.T, strict=True)]

    def __getitem__(self, name: str) -> "Column":
        self.check_computed([name])
        return self.columns[self.names.index(name)]

    def check_computed(self, names: Iterable[str]) -> None:
        """Refuse columns that hold formulas whose values the workbook does not store."""
        if self.sheet.uncomputed:
            positions, rows = {self.positions[self.names.index(name)] for name in names}, set(self.rows.tolist())
            if bad := [cell for (row, i), cell in self.sheet.uncomputed.items() if i in positions and row in rows]:
                raise ValueError(
                    f"{self.path} stores no value for the formula in {listing(bad, 3)}; "
                    "open it in a spreadsheet and save it again"
                )

    def name(self, typed: str) -> str:
        """Return the name of the column that the user means."""
        if (name := find(typed, self.names)) is not None:
            return name
        close = get_close_matches(typed.lower(), [name.lower() for name in self.names], 1, 0.7)
        hint = f"did you mean {find(close[0], self.names) or close[0]!r}? " if close else ""
        hint += "" if len(self.names) > 1 else "if one character separates the cells, name it with --delimiter; "
        raise ValueError(f"{self.path} has no column {typed!r}; {hint}its header reads {listing(self.names, 12)}")

    def notes(self) -> list[str]:
        """Say which rows were passed over or are hidden. Their text may be private, so it is not quoted."""
        notes = [
            f"Not data, but {kind}: row{'s' * (len(rows) > 1)} {row_ranges(rows)}"
            for kind, rows in self.skipped.items()
        ]
        if hidden := sorted(self.sheet.hidden_rows.intersection(self.rows.tolist())):
            notes.append(f"Read {counted(len(hidden), 'hidden row')}; --skip-rows {row_ranges(hidden)} leaves them out")
        return notes

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, "point" or "comma", if the option or the columns of numbers settle it."""
        marks = {mark for column in self.columns if column.is_numeric for mark in column.marks}
        return self.options.decimal or (marks.pop() if len(marks) == 1 else None)


class Column:
    """One column. Each distinct cell is parsed once, and `codes` gives each row's."""

    def __init__(self, table: Table, name: str, values: np.ndarray) -> None:
        self.table, self.name = table, name
        if table.sheet.delimiter is None:  # A workbook's Booleans would count as equal to 0 and 1.
            values = np.array([str(cell).upper() if isinstance(cell, bool) else cell for cell in values], object)
        self.codes, distinct = pd.factorize(values)
        self.cells, self.counts = distinct.tolist(), np.bincount(self.codes)
        self.words: dict[int, str] = {}
        self.gaps: set[int] = set()
        # Each cell's value under either decimal mark; NaN where it has none.
        self.point, self.comma = numbers = cells.plain_quantities(distinct)
        self.units: dict[str, int] = {}  # each that is written beside a number ("" for none), with one such cell
        missing = {tidy(text).lower() for text in table.options.missing}
        present, markers = set(map(tidy, table.options.not_missing)), list(filter(None, map(cells.quantity, missing)))
        numbers[:, np.isin(numbers, np.array([q[:2] for q in markers], float)).any(axis=0)] = np.nan  # perhaps gaps
        marked, plain = {q.point for q in markers if q.point == q.comma}, ~np.isnan(self.point)
        self._bare_rows = self._rows(plain)
        self.units |= {"": int(plain.argmax())} if plain.any() else {}
        for i in np.flatnonzero(~plain).tolist():
            text, found = cells.text(self.cells[i]), cells.quantity(self.cells[i])
            if text not in present and cells.is_gap(text, missing) or found and not marked.isdisjoint(found[:2]):
                self.gaps.add(i)
            elif found:
                numbers[:, i] = found[:2]
                self._bare_rows += 0 if found.unit else self.counts[i]
                if found.unit is not None:
                    self.units[found.unit] = min(i, self.units.get(found.unit, i))
            elif not (text.lower() in cells.NUMERIC_GAPS or cells.is_gap(text.lower(), missing)):
                self.words[i] = text
        self._numbers = np.flatnonzero(~np.isnan(numbers).all(axis=0))

    def _rows(self, distinct: np.ndarray | list[int]) -> int:
        return int(self.counts[distinct].sum())

    def at(self, index: int) -> str:
        """Quote a distinct cell, with the first row that holds it."""
        return f"{cells.text(self.cells[index])[:40]!r} in row {self.table.rows[np.argmax(self.codes == index)]}"

    def fault(self, text: str) -> ValueError:
        """Return an error that names the file and the column."""
        return ValueError(f"{self.table.path}, column {self.name!r}: {text}")

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is meant as numbers, though it may hold stray words."""
        distinct, rows = len(self._numbers), self._rows(self._numbers)
        if len(self.units) > 1 and distinct <= MAX_LABEL_UNITS and 2 * self._bare_rows < rows:
            return False
        return distinct > 0 and (distinct > len(self.words) or rows >= self._rows(list(self.words)))

    @property
    def is_whole(self) -> bool:
        """Whether its numbers are all whole."""
        values = np.where(np.isnan(self.point), self.comma, self.point)[self._numbers]
        return bool((values == np.floor(values)).all())

    @property
    def is_dates(self) -> bool:
        """Whether most cells are dates or times."""
        dates = [i for i in range(len(self.cells)) if i not in self.gaps][:200]
        return 2 * sum(cells.is_date(self.cells[i]) for i in dates) > len(dates)

    @property
    def is_unique(self) -> bool:
        """Whether over four in five of the filled rows hold a value that no other row has."""
        counts = np.delete(self.counts, list(self.gaps))
        return bool(np.count_nonzero(counts == 1) > 0.8 * counts.sum())

    @cached_property
    def marks(self) -> dict[str, int]:
        """Each decimal mark that some cell needs, with one such cell."""
        others = {"point": self.comma, "comma": self.point}
        return {mark: i for mark, other in others.items() for i in self._numbers[np.isnan(other[self._numbers])][:1]}

    def likely_numbers(self) -> np.ndarray:
        """Return the numbers under the likelier decimal mark, with NaN for all else, and without asking anything."""
        mark = next(iter(self.marks), self.table.mark or self.table.sheet.delimiter == ";" and "comma")
        return (self.comma if mark == "comma" else self.point)[self.codes]

    def numbers(self, otherwise: str = "") -> np.ndarray:
        """Return the column as floats, with NaN for gaps. `otherwise` ends the advice about a stray word."""
        if self.words and not len(self._numbers) and all(text.lower() in BOOLEANS for text in self.words.values()):
            truths = [BOOLEANS.get(self.words.get(i, "").lower(), np.nan) for i in range(len(self.cells))]
            return np.array(truths)[self.codes]
        for i, text in self.words.items():
            more = f" (and {listing(list(self.words.values())[1:], 3)})" if len(self.words) > 1 else ""
            rows = row_ranges(self.table.rows[np.isin(self.codes, list(self.words))])
            raise self.fault(
                f"{self.at(i)}{more} is not a number; "
                f"use --missing {word(text)} if it marks a gap, --skip-rows {rows} if not data{otherwise}"
            )
        if len(self.units) > 1:
            first, second = sorted(self.units.values())[:2]
            raise self.fault(f"{self.at(first)} and {self.at(second)} differ in unit; use one unit{otherwise}")
        values = self.point if self._mark() == "point" else self.comma
        for i in np.flatnonzero(abs(values) > MAX_MAGNITUDE)[:1]:
            raise self.fault(f"{self.at(i)} is beyond the limit of ±{MAX_MAGNITUDE:g}")
        return values[self.codes]

    def measurements(self, otherwise: str = "") -> np.ndarray:
        """Return `numbers`, unless one such as -9999 may stand for gaps and the user has not said."""
        values = self.numbers(otherwise)
        real = [x for found in filter(None, map(cells.quantity, self.table.options.not_missing)) for x in found[:2]]
        if (marker := gap_marker(values[~np.isin(values, np.array(real, float))])) is not None:
            text = label(marker).replace(".", "," if self._mark() == "comma" else ".")
            raise self.fault(
                f"{text} is in {counted(int((values == marker).sum()), 'row')}, far from the other values; "
                f"use --missing {text} if it marks gaps, or --not-missing {text} if it is a measurement"
            )
        return values

    def _mark(self) -> str:
        table, marks = self.table, self.marks
        if len(marks) > 1:
            raise self.fault(f"{self.at(marks['point'])} and {self.at(marks['comma'])} differ in decimal mark")
        for needed, i in marks.items():
            if table.options.decimal not in (None, needed):
                raise self.fault(f"{self.at(i)} is not a number under --decimal {table.options.decimal}")
            return needed
        for i in self._numbers[(self.point != self.comma)[self._numbers]][:1]:
            mark = table.options.decimal or table.mark or table.usual_mark
            # Between commas, 1.234 is what any program writes for a little over one.
            if table.sheet.delimiter == "," and "." in self.cells[i] and not table.options.decimal:
                mark = "point" if mark != "comma" else mark if len(table.names) == 1 else None
            if mark:
                return mark
            raise self.fault(
                f"{self.at(i)} is {self.point[i]:.15g} with --decimal point and {self.comma[i]:.15g} with "
                "--decimal comma; say which"
            )
        return "point"

    def labels(self, levels: Sequence[str] = ()) -> np.ndarray:
        """Return the column as text, with None for gaps. Known `levels` are matched as `cells.spelling` sees them."""
        known, spellings = set(levels), Counter(map(cells.spelling, levels))
        respelt = {key: level for level in levels if spellings[key := cells.spelling(level)] == 1}
        texts: list[str | None] = []
        for i, text in enumerate(map(cells.text, self.cells)):
            if text not in known and re.fullmatch(r"-?[0-9]+[.,]0", text):  # The library and spreadsheets call 2.0 "2".
                text = text[:-2]
            texts.append(text if text in known else None if i in self.gaps else respelt.get(cells.spelling(text), text))
        return np.array(texts, dtype=object)[self.codes]
