"""Rows under the header that are not data: units, comments, summaries and footnotes.

A row goes only if what it says and its numbers or its place agree. With half of that evidence, the user is asked.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..output import listing, row_ranges
from . import cells
from .table import Table

_TOTAL = r"totals?|sum(?<![a-z]sum)|summe|gesamt|ergebnis"  # not "gypsum"
_AVERAGE = r"mean|average|avg|mittelwert"
_MENTION = re.compile(rf"(?:{_TOTAL}|(?P<average>{_AVERAGE}))(?![a-z])")  # in lower case
_NOTE = re.compile(r"[*†‡`]|.*(: | = )")
_FORMS = 12  # of suspect rows: the commonest are checked,
_SAMPLED = 7  # each by this many of its rows.
_FOOTER_ROWS = 200
_CLUES = 3  # that make a last row a summary


class _Summary(NamedTuple):
    label: str  # a pattern
    statistic: Callable[..., Any]
    clues: int  # that the label alone is worth: Total is seldom a name, but SD may be a state


_SUMMARIES = (
    _Summary(rf"(grand |sub-? ?)?({_TOTAL})", np.nansum, 2),
    _Summary(_AVERAGE, np.nanmean, 1),
    _Summary("median", np.nanmedian, 1),
    _Summary("sd|std|stdev", partial(np.nanstd, ddof=1), 0),
    _Summary("min|minimum", np.nanmin, 0),
    _Summary("max|maximum", np.nanmax, 0),
    _Summary("count|n", lambda block, axis: np.isfinite(block).sum(axis), 0),
    _Summary(rf".*\b({_TOTAL})\b.*", np.nansum, 1),  # only in a row with numbers, since a footnote may say so too
)


class Layout:
    """Sorts a table's rows into data and the rest. Rows are known by their index in the table."""

    def __init__(self, table: Table, ragged: Collection[int], levels: Collection[str]) -> None:
        self.table, self.levels, self.kept = table, set(levels), set(table.options.keep_rows)
        self.ragged, self.blank = np.isin(table.rows, list(ragged)), table.cells == ""
        self.numeric = np.array([column.is_numeric for column in table.columns])
        self.values = np.full(table.cells.shape, np.nan)
        for i in np.flatnonzero(self.numeric):
            self.values[:, i] = table.columns[i].likely_numbers()
        self.has_number = ~np.isnan(self.values).all(axis=1)
        self.is_data = np.ones(len(table.rows), bool)
        self.doubtful = np.zeros(len(table.rows), bool)
        self.kinds: dict[int, str] = {}

    def data(self) -> Table:
        """Return the table with its rows of data alone."""
        with warnings.catch_warnings(action="ignore"):  # about columns without numbers
            self._find_comments()
            self._find_units()
            for rows, mention in self._suspects():
                self._check_summaries(rows, mention)
            self._find_footer()
            self._check_summaries(_where(self.is_data)[-1:], None)
        if asked := [i for i in _where(self.doubtful & self.is_data) if not self._is_vouched_for(i)]:
            numbers, shown = row_ranges(self.table.rows[asked]), listing([x for x in self._texts(asked[0]) if x], 4)
            raise ValueError(
                f"{self.table.path}, row {self.table.rows[asked[0]]} ({shown}) could be a summary of other rows; "
                f"use --skip-rows {numbers} if so, or --keep-rows {numbers} if it is data"
            )
        table, skipped = self.table, defaultdict[str, list[int]](list)
        for row, kind in sorted(self.kinds.items()):
            skipped[kind].append(int(table.rows[row]))
        if not skipped:  # Its columns are parsed already.
            return table
        return replace(table, rows=table.rows[self.is_data], cells=table.cells[self.is_data], skipped=skipped)

    def _texts(self, row: int) -> list[str]:
        return [cells.text(cell) for cell in self.table.cells[row]]

    def _is_vouched_for(self, row: int) -> bool:
        words = filter(_MENTION.search, map(str.lower, self.levels.intersection(self._texts(row))))
        return self.table.rows[row] in self.kept or any(words)

    def _drop(self, row: int, kind: str) -> None:
        if not self._is_vouched_for(row):
            self.is_data[row], self.kinds[row] = False, kind

    def _find_comments(self) -> None:
        first = self.table.columns[0]
        marked = np.isin(first.codes, [i for i, word in first.words.items() if word.startswith("#")])
        codes = (marked & self.has_number & ~self.ragged).any()  # The column holds codes such as #1002.
        for row in _where(marked):
            alone = not self.has_number[row] and (self.ragged[row] or self.blank[row, -1] or self.numeric[0])
            prose = re.match(r"#+ \D", self._texts(row)[0])
            if prose and (alone or self.ragged[row]) or alone and not codes and marked.mean() < 0.5:
                self._drop(row, "a comment")

    def _find_units(self) -> None:
        """A row of units has no numbers, and over columns of numbers it has words that differ or are bracketed."""
        row, words = int(self.is_data.argmax()), set()
        for column, text in zip(self.table.columns, self._texts(row), strict=True):
            code, number = column.codes[row], cells.quantity(text)
            if code in column.gaps or text in cells.NUMERIC_GAPS:
                continue
            named = not column.is_numeric and re.search(r"\d", text)
            if number and not number.unit or named or text.startswith(("<", ">")) or column.counts[code] > 1:
                return
            words |= {text} if column.is_numeric and code in column.words else set()
        dashes = self.blank[row].any() and self._texts(row) == np.where(self.numeric, "-", "").tolist()
        if dashes or len(words) > 1 or any(word[0] + word[-1] in ("()", "[]") for word in words):
            self._drop(row, "units")

    def _suspects(self) -> Iterator[tuple[list[int], re.Match[str] | None]]:
        """Group the rows that may be summaries by their form: the word they use, where it stands, and their gaps."""
        mentions: dict[int, tuple[int, re.Match[str]]] = {}
        for i, column in enumerate(self.table.columns):
            found = {code: match for code, word in column.words.items() if (match := _MENTION.search(word.lower()))}
            for row in _where(np.isin(column.codes, list(found))) if found else ():
                mentions.setdefault(row, (i, found[column.codes[row]]))
        worded, gapped = defaultdict[tuple, list[int]](list), defaultdict[bytes, list[int]](list)
        for row, (i, match) in sorted(mentions.items()):
            form = match.start() == 0, match.end() == len(match.string), match.string.startswith("grand")
            worded[match[0], i, form, self.blank[row].tobytes()].append(row)
            self.doubtful[row] = bool(re.search("sub-? ?total|grand total|zwischensumme", match.string))
        for row in _where(self.blank.any(axis=1) & self.is_data):
            if row not in mentions:
                gapped[self.blank[row].tobytes()].append(row)
        for groups in (worded.values(), gapped.values()):  # Inner totals must go before outer ones add up.
            for rows in sorted(groups, key=len, reverse=True)[:_FORMS]:
                yield rows, mentions[rows[0]][1] if rows[0] in mentions else None

    def _check_summaries(self, rows: list[int], mention: re.Match[str] | None) -> None:
        """See whether most of these rows sum up the rows above them, or most of them the rows below."""
        data, rows = np.flatnonzero(self.is_data), [row for row in rows if self.is_data[row]]
        parts, average = np.split(data, np.searchsorted(data, rows)), bool(mention and mention["average"])
        blocks, count = [parts[0], *(part[1:] for part in parts[1:])], _means if average else _sums
        for side in (blocks[:-1], blocks[1:]):
            pairs = [(self.values[row], self.values[part]) for row, part in zip(rows[:_SAMPLED], side, strict=False)]
            # That a row equals the one row of its block proves nothing either way.
            pairs = [(row, block) for row, block in pairs if len(block) > 1 or not _fits(row, block, average)]
            agreeing = np.array([len(b) > 1 and (count if mention else _bare_sums)(row, b) for row, b in pairs], int)
            if 2 * np.count_nonzero(agreeing) <= len(pairs):
                continue
            # Chance can give a mean or two, or the sum of a few rows.
            strong = agreeing.sum() >= 3 if average else agreeing @ [len(block) for _, block in pairs] >= 5
            self.doubtful[rows] |= strong or bool(mention) and not average
            if strong and self._stand_out(rows, data, mention is not None, agreeing.sum()):
                for row, block in zip(rows, side, strict=True):
                    if _fits(self.values[row], self.values[block], average):
                        self._drop(row, "a summary")
                return

    def _stand_out(self, rows: list[int], data: np.ndarray, worded: bool, sums: int) -> bool:
        """Whether rows have a label that no others have, or lack one where all others have it and hold several sums."""
        others = np.setdiff1d(data, rows)
        for column, text in zip(self.table.columns, self._texts(rows[0]), strict=True):
            telling = _MENTION.search(text.lower()) if worded else sums > 1 and not text and not column.is_numeric
            if telling and column.codes[rows[0]] not in column.codes[others]:
                return True
        return False

    def _find_footer(self) -> None:
        """Go through the last rows that lack numbers or are labelled as summaries."""
        data, footer, grid = np.flatnonzero(self.is_data), list[int](), self.table.cells
        for row in data[:0:-1][:_FOOTER_ROWS].tolist():
            wordy = not self.has_number[row] and (self.numeric.any() or self.blank[row].any())
            if not (wordy or self._statistic(row)):
                break
            footer.insert(0, row)
        above, steps = data[: len(data) - len(footer)], np.diff(self.table.rows, prepend=0)
        usual_step = np.median(steps[above[1:]]) if len(above) > 1 else 1
        prose = any(" " in text for row in footer for text in self._texts(row))
        apart = 0  # 1 below a blank row, and 2 below a summary
        for row in footer:
            apart = 2 if self.kinds.get(row - 1) == "a summary" else apart or int(steps[row] > usual_step)
            words = {i: c.words[c.codes[row]] for i, c in enumerate(self.table.columns) if c.codes[row] in c.words}
            first, rule = min(words, default=0), self._statistic(row)
            # A label that other rows have too makes the row a specimen, even if its numbers are all missing.
            others, labels = (data[data != row], [first]) if rule else (above, list(words))
            if not words or words[first] in self.levels or (grid[others[:, None], labels] == grid[row, labels]).any():
                continue
            if rule:
                agreeing = _close(self.values[row], rule.statistic(self.values[above], 0), self.values[above]).sum()
                evidence = agreeing + apart + _CLUES * self.numeric[first] + (not self.has_number[row])
                clues = rule.clues + evidence + (self.blank[row] & ~self.blank[above].any(axis=0)).any()
                self.doubtful[row] |= clues >= _CLUES - 1
                if clues >= _CLUES and evidence:
                    self._drop(row, "a summary")
            elif self._is_note(row, first, words[first], above, bool(apart), prose):
                self._drop(row, "a footnote")

    def _is_note(self, row: int, first: int, label: str, above: np.ndarray, apart: bool, prose: bool) -> bool:
        """Whether a last row without numbers is set apart as text, or is worded as no label above it is."""
        alone = self.blank[row, first + 1 :].all()
        spaces = max((cells.text(cell).count(" ") for cell in self.table.cells[above[-100:], 0]), default=0)
        worded = first == 0 and (_NOTE.match(label) or label.count(" ") > spaces + (not self.numeric[0]))
        return bool(apart and (prose or alone and label.isalpha()) or worded and (alone or self.ragged[row]))

    def _statistic(self, row: int) -> _Summary | None:
        label = next(filter(None, self._texts(row)), "").lower()
        rules = _SUMMARIES if self.has_number[row] else _SUMMARIES[:-1]
        return next((rule for rule in rules if re.fullmatch(rf"(?:{rule.label})\.?( ?:| \(.*\))?", label)), None)


def _where(mask: np.ndarray) -> list[int]:
    return np.flatnonzero(mask).tolist()


def _close(row: np.ndarray, expected: np.ndarray, block: np.ndarray) -> np.ndarray:
    spread = np.nanstd(block, axis=0)
    return (abs(expected - row) <= 0.05 * spread + 1e-9 * abs(row)) & (spread > 0)


def _fits(row: np.ndarray, block: np.ndarray, average: bool) -> bool:
    """Whether any of a row's numbers is its column's mean, or sum, in the block."""
    expected, slack = (np.nanmean(block, 0), 0.05 * np.nanstd(block, 0)) if average else (np.nansum(block, 0), 0)
    return len(block) > 0 and bool((abs(expected - row) <= slack + 2e-3 * abs(row)).any())


def _means(row: np.ndarray, block: np.ndarray) -> int:
    """Count a row's numbers whose columns vary in the block, if all of those are their columns' means."""
    agreeing = _close(row, np.nanmean(block, axis=0), block)
    return int(agreeing.sum()) * np.array_equal(agreeing, ~np.isnan(row) & (np.nanstd(block, axis=0) > 0))


def _sums(row: np.ndarray, block: np.ndarray) -> int:
    """Count a row's numbers that lie outside their column's range in the block, if all of those are its sum."""
    outside = (row < np.nanmin(block, axis=0)) | (row > np.nanmax(block, axis=0))
    return int(outside.sum()) * np.allclose(np.nansum(block[:, outside], axis=0), row[outside], rtol=2e-3, atol=0)


def _bare_sums(row: np.ndarray, block: np.ndarray) -> int:
    """As `_sums`, for a row with no word for it: most must be sums, and not merely the next of a doubling series."""
    row = np.where(np.isclose(row, 2 * np.nanmax(block, axis=0), rtol=0.01, atol=0), np.nan, row)
    count = _sums(row, block)
    return count if 2 * count > np.count_nonzero(~np.isnan(row)) else 0
