"""Reading a sheet's columns as numbers or labels, and refusing to guess where the file leaves doubt."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pandas as pd

from ...data.table import MAX_MAGNITUDE
from ...model.labels import label
from ..names import find, tidy
from ..output import listing, word
from . import cells
from .sheet import Sheet

MAX_LABEL_UNITS = 12  # "1st", "2nd" and "3rd" are labels; more distinct cells than this are measurements.


class Columns:
    """A sheet's columns, each parsed when first asked for."""

    def __init__(self, sheet: Sheet, decimal: str | None, missing: Iterable[str]) -> None:
        self.sheet, self.decimal = sheet, decimal
        self.missing = {tidy(text).lower() for text in missing}
        self._parsed: dict[str, Column] = {}

    def __getitem__(self, name: str) -> "Column":
        if name not in self._parsed:
            self._parsed[name] = Column(self, name)
        return self._parsed[name]

    def name(self, typed: str) -> str:
        """Return the name of the column that the user means."""
        names = self.sheet.names
        if (name := find(typed, names)) is not None:
            return name
        close = get_close_matches(typed.lower(), [name.lower() for name in names], 1, 0.7)
        hint = f"did you mean {find(close[0], names) or close[0]!r}? " if close else ""
        hint += "" if len(names) > 1 else "if one character separates the cells, name it with --delimiter; "
        raise ValueError(f"{self.sheet.path} has no column {typed!r}; {hint}its header reads {listing(names, 12)}")

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, "point" or "comma", if the option or the columns of numbers settle it."""
        marks = {mark for name in self.sheet.names if self[name].is_numeric for mark in self[name].marks}
        return self.decimal or (marks.pop() if len(marks) == 1 else None)


class Column:
    """One column. Each distinct cell is parsed once."""

    def __init__(self, table: Columns, name: str) -> None:
        self.table, self.name = table, name
        self.codes, distinct = pd.factorize(table.sheet.cells[:, table.sheet.names.index(name)])
        self.cells = distinct.tolist()
        self.counts = np.bincount(self.codes)
        self.words: dict[int, str] = {}
        self.gaps: set[int] = set()
        self.units: dict[str, int] = {}  # each that is written beside a number ("" for none), with one such cell
        gaps = cells.GAPS | table.missing
        numeric = list(filter(None, map(cells.quantity, table.missing)))
        sentinels = {q.point for q in numeric if q.point == q.comma}
        # Each cell's value under either decimal mark; NaN where it has none.
        self.point, self.comma = values = cells.plain_quantities(distinct)
        values[:, np.isin(values, np.array([q[:2] for q in numeric], float)).any(axis=0)] = np.nan  # perhaps gaps
        plain = ~np.isnan(self.point)
        self._bare_rows = self._rows(plain)
        self.units |= {"": int(plain.argmax())} if plain.any() else {}
        for i in np.flatnonzero(~plain).tolist():
            found = cells.quantity(self.cells[i])
            text = cells.text(self.cells[i]) if table.missing or not found else None  # A number needs no tidying.
            if text is not None and text.lower() in gaps or found and not sentinels.isdisjoint(found[:2]):
                self.gaps.add(i)
            elif found:
                values[:, i] = found[:2]
                self._bare_rows += 0 if found.unit else self.counts[i]
                if found.unit is not None:
                    self.units[found.unit] = min(i, self.units.get(found.unit, i))
            elif text and text.lower() not in cells.NUMERIC_GAPS:
                self.words[i] = text
        self._numbers = np.flatnonzero(~(np.isnan(self.point) & np.isnan(self.comma)))

    def _rows(self, distinct: np.ndarray | list[int]) -> int:
        return int(self.counts[distinct].sum())

    def _at(self, index: int) -> str:
        return f"{cells.text(self.cells[index])[:40]!r} in row {self._row(index)}"

    def _row(self, index: int) -> int:
        return int(self.table.sheet.rows[np.argmax(self.codes == index)])

    def _fault(self, text: str) -> ValueError:
        return ValueError(f"{self.table.sheet.path}, column {self.name!r}: {text}")

    @property
    def is_empty(self) -> bool:
        """Whether every cell is a gap."""
        return len(self.gaps) == len(self.cells)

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

    def numbers(self, otherwise: str = "") -> np.ndarray:
        """Return the column as floats, with NaN for gaps. `otherwise` ends the advice about a stray word."""
        for i, text in self.words.items():
            more = f" (and {listing(list(self.words.values())[1:], 3)})" if len(self.words) > 1 else ""
            raise self._fault(
                f"{self._at(i)}{more} is not a number; "
                f"use --missing {word(text)} if it marks a gap, --skip-rows {self._row(i)} if the row is not data"
                + otherwise
            )
        if len(self.units) > 1:
            first, second = sorted(self.units.values())[:2]
            raise self._fault(f"{self._at(first)} and {self._at(second)} differ in unit; use one unit{otherwise}")
        values = self.point if self._mark() == "point" else self.comma
        for i in np.flatnonzero(abs(values) > MAX_MAGNITUDE)[:1]:
            raise self._fault(f"{self._at(i)} is beyond the limit of ±{MAX_MAGNITUDE:g}")
        return values[self.codes]

    def _mark(self) -> str:
        table, marks = self.table, self.marks
        if len(marks) > 1:
            raise self._fault(f"{self._at(marks['point'])} and {self._at(marks['comma'])} differ in decimal mark")
        for mark, i in marks.items():
            if table.decimal not in (None, mark):
                raise self._fault(f"{self._at(i)} is not a number under --decimal {table.decimal}")
            return mark
        differing = self._numbers[(self.point != self.comma)[self._numbers]]
        if not len(differing):
            return "point"
        doubtful = differing[0]
        if table.decimal:
            return table.decimal
        # Unless semicolons separate the cells, 1.234 is what any program writes for a little over one.
        if table.sheet.delimiter != ";" and "." in self.cells[doubtful]:
            if table.mark != "comma":
                return "point"
        elif table.mark:
            return table.mark
        point, comma = self.point[doubtful], self.comma[doubtful]
        raise self._fault(
            f"{self._at(doubtful)} is {point:.15g} with --decimal point and {comma:.15g} with --decimal comma; "
            "say which"
        )

    def labels(self, levels: Sequence[str] = ()) -> np.ndarray:
        """Return the column as text, with None for gaps. Known `levels` are matched in any case or number format."""
        known, spellings = set(levels), Counter(map(_spelling, levels))
        respelt = {_spelling(level): level for level in levels if spellings[_spelling(level)] == 1}
        texts: list[str | None] = []
        for i, cell in enumerate(self.cells):
            text = cells.text(cell)
            if text not in known and re.fullmatch(r"-?[0-9]+[.,]0", text):  # The library and spreadsheets call 2.0 "2".
                text = text[:-2]
            texts.append(text if text in known else None if i in self.gaps else respelt.get(_spelling(text), text))
        return np.array(texts, dtype=object)[self.codes]


def _spelling(text: str) -> str:
    """Spreadsheets turn true into TRUE, and both 3.0 and 03 into 3."""
    found = cells.quantity(text)
    if found and not found.unit and len(text) < 16:
        return label(found.comma if found.point is None else found.point)
    return tidy(text).casefold()
