"""Rows under the header that are not data: units, comments, summaries and footnotes.

A row goes only if what it says and its numbers or its place agree. With half of that evidence, the user is asked.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..output import listing, row_ranges
from . import cells
from .table import Table

_TOTAL = r"totals?|sum(?<![a-z]sum)|summe|gesamt|ergebnis"  # not "gypsum"
_AVERAGE = r"mean|average|avg|mittelwert"
_MENTION = re.compile(rf"(?:{_TOTAL}|(?P<average>{_AVERAGE}))(?![a-z])")  # in lower case
# A summary's label, with its statistic and how many of the three clues that a summary needs the label itself is.
_LABELS: dict[str, tuple[Callable[..., Any], int]] = {
    rf"(grand |sub-? ?)?({_TOTAL})": (np.nansum, 2),
    _AVERAGE: (np.nanmean, 1),
    "median": (np.nanmedian, 1),
    "sd|std|stdev": (partial(np.nanstd, ddof=1), 0),
    "min|minimum": (np.nanmin, 0),
    "max|maximum": (np.nanmax, 0),
}
_NOTE = re.compile(r"[*†‡`]|.*(: | = )|(\S+ ){3}")
_FORMS = 12  # of suspect rows: the commonest are checked,
_SAMPLED = 7  # each by this many of its rows.
_FOOTER_ROWS = 200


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

    def find_non_data(self) -> dict[int, str]:
        """Say what each row that is not data is, by its number in the file."""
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
        return dict(sorted(self.kinds.items()))

    def _texts(self, row: int) -> list[str]:
        return [cells.text(cell) for cell in self.table.cells[row]]

    def _is_vouched_for(self, row: int) -> bool:
        words = filter(_MENTION.search, map(str.lower, self.levels.intersection(self._texts(row))))
        return self.table.rows[row] in self.kept or any(words)

    def _drop(self, row: int, kind: str) -> None:
        if not self._is_vouched_for(row):
            self.is_data[row], self.kinds[int(self.table.rows[row])] = False, kind

    def _find_comments(self) -> None:
        first = self.table.columns[0]
        marked = np.isin(first.codes, [i for i, word in first.words.items() if word.startswith("#")])
        codes = (marked & self.has_number & ~self.ragged).any()  # The column holds codes such as #1002.
        for row in _where(marked & (self.blank[:, -1] | self.ragged)):
            alone = self.blank[row, 1:].all() or self.ragged[row] and not self.has_number[row]
            prose = re.match(r"#+ \D", self._texts(row)[0])
            if prose and (alone or self.ragged[row]) or alone and not codes and marked.mean() < 0.5:
                self._drop(row, "a comment")

    def _find_units(self) -> None:
        """A row of units has no numbers, and over columns of numbers it has words that differ or are bracketed."""
        row, words = int(self.is_data.argmax()), set()
        for column, text in zip(self.table.columns, self._texts(row), strict=True):
            code, number = column.codes[row], cells.quantity(text)
            if code in column.gaps:
                continue
            named = not column.is_numeric and re.search(r"\d", text)
            if number and not number.unit or named or text.startswith(("<", ">")) or column.counts[code] > 1:
                return
            words |= {text} if column.is_numeric and code in column.words else set()
        if len(words) > 1 or any(word[0] + word[-1] in ("()", "[]") for word in words):
            self._drop(row, "a row of units")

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
        parts = np.split(data, np.searchsorted(data, rows[: _SAMPLED + 1]))
        blocks, average = [parts[0], *(part[1:] for part in parts[1:])], bool(mention and mention["average"])
        for side in (blocks[:-1], blocks[1:]):
            pairs = [(row, block) for row, block in zip(rows[:_SAMPLED], side, strict=False) if len(block) > 1]
            count = _means if average else _sums if mention else _bare_sums
            agreeing = np.array([count(self.values[row], self.values[block]) for row, block in pairs])
            if 2 * np.count_nonzero(agreeing) <= len(pairs):
                continue
            # Chance can give a mean or two, or the sum of a few rows.
            strong = agreeing.sum() >= 3 if average else agreeing @ [len(block) for _, block in pairs] >= 5
            unlabelled = (self.blank[rows[0]] & ~self.numeric & (self.blank[data].sum(axis=0) == len(rows))).any()
            if strong and (mention or unlabelled and agreeing.sum() > 1):
                for row in rows:
                    self._drop(row, "a summary")
                return
            self.doubtful[rows] |= strong or bool(mention) and not average

    def _find_footer(self) -> None:
        """Go through the last rows that lack numbers or are labelled as summaries."""
        data, footer = np.flatnonzero(self.is_data), []
        for row in data[:0:-1][:_FOOTER_ROWS]:
            i, label = next(((i, text) for i, text in enumerate(self._texts(row)) if text), (0, ""))
            named = [rule for word, rule in _LABELS.items() if re.fullmatch(rf"(?i:{word})\.?( ?:| \(.*\))?", label)]
            wordy = not self.has_number[row] and (self.numeric.any() or self.blank[row].any())
            codes = self.table.columns[i].codes
            if not (named or wordy) or named and np.count_nonzero(codes[data] == codes[row]) > 1:
                break
            footer.append((row, i, label, named))
        above = data[: len(data) - len(footer)]
        steps = np.diff(self.table.rows, prepend=0)
        usual_step, usually_filled = (
            np.median(steps[above[1:]]) if above[1:].size else 1,
            ~self.blank[above].any(axis=0),
        )
        apart = 0  # 1 below a blank row, and 2 below a summary
        for row, i, label, named in reversed(footer):
            apart = 2 if self.kinds.get(self.table.rows[row - 1]) == "a summary" else apart or steps[row] > usual_step
            if named:
                statistic, clues = named[0]
                agreeing = _close(self.values[row], statistic(self.values[above], 0), self.values[above])
                clues += int(agreeing.sum() + apart + (self.blank[row] & usually_filled).any() + 3 * self.numeric[i])
                self.doubtful[row] |= clues == 2
                if clues >= 3:
                    self._drop(row, "a summary")
            elif self._is_note(row, i, label, bool(apart)):
                self._drop(row, "a footnote")

    def _is_note(self, row: int, i: int, label: str, apart: bool) -> bool:
        """Whether a last row without numbers is a note, rather than a specimen whose numbers are all missing."""
        column, short = self.table.columns[i], self.ragged[row] or self.blank[row, i + 1 :].all()
        if column.codes[row] not in column.words or column.counts[column.codes[row]] > 1 or label in self.levels:
            return False
        if apart or len(self.numeric) == 1:
            return apart
        return bool(short and (_NOTE.match(label) or self.numeric[i] and " " in label))


def _where(mask: np.ndarray) -> list[int]:
    return np.flatnonzero(mask).tolist()


def _close(row: np.ndarray, expected: np.ndarray, block: np.ndarray) -> np.ndarray:
    spread = np.nanstd(block, axis=0)
    return (abs(expected - row) <= 0.05 * spread + 1e-9 * abs(row)) & (spread > 0)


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
