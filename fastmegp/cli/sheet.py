"""Finding the table in a file: its delimiter or sheet, its header, and the rows that are data.

The header is the row that holds the names the command is looking for, which also tells the delimiter.
"""

import codecs
import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .cells import GAPS, NUMERIC_GAPS, quantity, text
from .names import loose
from .output import listing

MAX_BYTES = 200 * 2**20  # once unpacked
MAX_CELLS = 20_000_000
_HEAD = 100  # The header is among this many first rows.
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt)( ?:| \(.*\))?", re.IGNORECASE)
_AVERAGE = re.compile(r"(mean|average|avg|median|sd|std|stdev)\.?( ?:| \(.*\))?", re.IGNORECASE)

Row = tuple[int, list[Any]]  # its number, counting from 1 at the top of the file, and its cells


@dataclass(frozen=True)
class Sheet:
    """A table whose cells are as the file has them."""

    path: Path
    header: list[str]  # as written; a name may be empty
    names: list[str]  # distinct and never empty
    cells: np.ndarray  # (rows, columns) objects
    rows: np.ndarray  # each row's number in the file
    delimiter: str | None  # None for a workbook
    notes: list[str]  # what was passed over


def read(args: Namespace, wanted: Sequence[str]) -> Sheet:
    """Read `args.table` under the reading options, expecting some of the `wanted` names in its header."""
    path, keys, skipped = args.table, {loose(name) for name in wanted}, set(args.skip_rows)
    content = _content(path)
    if content.startswith(b"PK\x03\x04"):
        delimiter, rows = None, _worksheet(path, content, args.sheet, keys, skipped)
    elif path.suffix.lower() in (".xls", ".xlsx", ".parquet"):
        raise ValueError(f"{path} is not a workbook that can be read; save it as xlsx or CSV, without a password")
    else:
        source = _decode(path, content, args.encoding)
        delimiter = _delimiter(source, args.delimiter, keys, skipped)
        try:
            rows = list(_filled(_split(source, delimiter, strict=True), skipped))
        except csv.Error as error:
            raise ValueError(f"{path}, {error}; look for a stray quotation mark") from None
    if not rows:
        raise ValueError(f"{path} is empty")
    return _table(path, rows, keys, delimiter, args.pad)


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{path} holds more than the limit of {MAX_BYTES // 2**20} MB; split it, or use Python")


def _content(path: Path) -> bytes:
    _check_size(path, path.stat().st_size)
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None
    _check_size(path, len(content))
    return content


def _decode(path: Path, content: bytes, encoding: str) -> str:
    try:
        source = codecs.decode(content, encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not known; try utf-8, cp1252 or utf-16") from None
    except UnicodeError:
        source = None
    if source is None or "\0" in source:
        raise ValueError(
            f"{path} {'holds NUL bytes, so ' if source else ''}is not {encoding} text; "
            "name its encoding, as in --encoding cp1252 for Excel's CSV "
            "or --encoding utf-16 for its Unicode text"
        )
    return source.removeprefix("\ufeff").removesuffix("\x1a")


def _split(source: str, delimiter: str, strict: bool) -> Iterator[Row]:
    # The csv module, unlike pandas, tells a short row from one that ends in empty cells.
    lines = io.StringIO(source, newline="").readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for number, cells in enumerate(reader, 1):
            if strict and reader.line_num > start + 1:
                _check_quotes(lines[start : reader.line_num], delimiter, len(cells))
            start = reader.line_num
            yield number, cells
    except csv.Error:
        if strict:
            raise csv.Error(f"line {start + 1}: a cell is too long, or runs on over the rows below") from None


def _check_quotes(lines: list[str], delimiter: str, width: int) -> None:
    """Refuse a row of several lines that a stray quotation mark has made out of separate rows."""
    next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    if all(line.count(delimiter) == width - 1 for line in lines):
        raise csv.Error


def _filled(rows: Any, skipped: set[int]) -> Iterator[Row]:
    return (row for row in rows if row[0] not in skipped and any(str(cell).strip() for cell in row[1]))


def _header(rows: Sequence[Row], keys: set[str]) -> tuple[int, int]:
    """Return how many of the wanted names the likeliest header holds, and its index."""
    scores = []
    for index, (_, cells) in enumerate(rows[:_HEAD]):
        names = [loose(str(cell)) for cell in cells]
        found, filled = len(keys.intersection(names)), sum(map(bool, names))
        # An unnamed index column must not make the first row of data look fuller than the header.
        scores.append((found, filled + (not names[0]), -index))
    found, _, index = max(scores, default=(0, 0, 0))
    return found, -index


def _delimiter(source: str, given: str | None, keys: set[str], skipped: set[int]) -> str:
    if given is not None:
        delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise ValueError(f"--delimiter must be one character, tab or space, not {given!r}")
        return delimiter

    def merit(delimiter: str) -> tuple[int, float, int]:
        rows = list(islice(_filled(_split(source[: 2**22], delimiter, strict=False), skipped), 2 * _HEAD))
        if not rows:
            return 0, 0, 0
        found, index = _header(rows, keys)
        width = len(rows[index][1])
        even = np.mean([len(cells) == width for _, cells in rows[index:]])
        return found, even * (bool(found) or width > 1), width

    return max(",;\t|", key=merit)


def _worksheet(path: Path, content: bytes, name: str | None, keys: set[str], skipped: set[int]) -> list[Row]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size <= MAX_BYTES:
            with warnings.catch_warnings(action="ignore"):  # about styles and validation rules
                frames = pd.read_excel(
                    io.BytesIO(content), sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
                )
    except ImportError:
        raise ModuleNotFoundError(name="openpyxl") from None
    except Exception as error:  # A damaged workbook can raise nearly anything.
        raise ValueError(f"{path} is not a readable xlsx workbook ({error}); save it as xlsx or CSV") from None
    _check_size(path, size)
    sheets = {}
    for title, frame in frames.items():
        rows = ([_native(cell) for cell in cells] for cells in frame.to_numpy().tolist())
        sheets[title] = list(_filled(enumerate(rows, 1), skipped))
    if name is not None:
        if name not in sheets:
            raise ValueError(f"{path} has no sheet {name!r}; its sheets are {listing(list(sheets))}")
        return sheets[name]
    merits = {title: (_header(rows, keys)[0], bool(rows)) for title, rows in sheets.items()}
    best = [title for title, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1 and merits[best[0]][0]:
        raise ValueError(f"{path} has these columns on the sheets {listing(best)}; choose one with --sheet")
    return sheets[best[0]]


def _native(cell: Any) -> Any:
    """An error cell arrives as NaN. A Boolean becomes text, or it would count as equal to 0 or 1."""
    return "#N/A" if cell != cell else str(cell).upper() if isinstance(cell, bool) else cell


def _table(path: Path, rows: list[Row], keys: set[str], delimiter: str | None, pad: bool) -> Sheet:
    start = _header(rows, keys)[1]
    found = keys.intersection(loose(str(cell)) for cell in rows[start][1])
    header, body, notes = [text(cell) for cell in rows[start][1]], rows[start + 1 :], []
    width, named = len(header), max((i + 1 for i, name in enumerate(header) if name), default=0)
    if len(body) * width > MAX_CELLS:
        raise ValueError(f"{path} has more than the limit of {MAX_CELLS:,} cells; split it, or use Python")

    def passed(row: Row, what: str) -> None:
        notes.append(f"Row {row[0]} is {what}, not data: {listing([text(c) for c in row[1] if text(c)], 4)}")

    if body and _is_units(body):
        passed(body.pop(0), "a row of units")
    while len(body) > 1 and (what := _footer(body, named)):
        passed(body.pop(), what)
    kept = []
    for number, cells in body:
        if cells == rows[start][1] or len(cells) < named and cells[0].startswith("#"):
            continue  # the header again, as in files that were joined, or a comment
        if len(cells) != width:
            if found and (len(cells) < named and not pad or any(map(text, cells[width:]))):
                fix = "--pad if it ends in gaps" if len(cells) < named else "quotes round a cell that holds one"
                raise ValueError(
                    f"{path}, row {number}: {delimiter!r} splits it into {len(cells)} cells, but the header has "
                    f"{named}; use {fix}, --skip-rows {number}, or another --delimiter"
                )
            cells = (cells + [""] * width)[:width]
        kept.append((number, cells))
    if not kept:
        raise ValueError(f"{path} has no rows of data under a header")
    table = np.array([cells for _, cells in kept], dtype=object)
    used = [i for i, name in enumerate(header) if name or any(map(text, table[:, i]))]
    names = [header[i] or f"column {i + 1}" for i in used]
    for name, count in Counter(names).items():
        if count > 1 and found:
            raise ValueError(f"{path} has {count} columns named {name!r}; give each a name of its own")
    numbers = np.array([number for number, _ in kept])
    return Sheet(path, [header[i] for i in used], names, table[:, used], numbers, delimiter, notes)


def _is_units(body: list[Row]) -> bool:
    """Whether the first row has no numbers, and has different words over columns of numbers."""
    first, below = body[0][1], [cells for _, cells in body[1:20]]
    if any((found := quantity(cell)) and not found.unit for cell in first):
        return False
    words = []
    for i, cell in enumerate(first):
        numbers = sum(quantity(cells[i]) is not None for cells in below if i < len(cells))
        if 2 * numbers > len(below) and quantity(cell) is None and text(cell).lower() not in GAPS | NUMERIC_GAPS:
            words.append(text(cell))
    return len(set(words)) > 1 or any(word[0] + word[-1] in ("()", "[]") for word in words)


def _footer(body: list[Row], width: int) -> str | None:
    """Say what the last row is, if it is not data."""
    number, cells = body[-1]
    filled = [(i, text(cell)) for i, cell in enumerate(cells) if text(cell)]
    if not filled:
        return "blank"
    place, label = filled[0]
    above = [text(row[place]) for _, row in body[-1000:-1] if place < len(row)]
    if label in above:
        return None
    apart = number > body[-2][0] + 1
    # "Average" may well be a label, unless it is set apart, lacks cells, or ends a column of identifiers.
    odd = apart or len(filled) < width or 5 < len(above) == len(set(above))
    if _TOTAL.fullmatch(label) or _AVERAGE.fullmatch(label) and odd:
        return "a summary"
    remark = apart or " " in label or label.startswith("#")
    if width > 1 and len(filled) == 1 and place == 0 and remark and quantity(label) is None:
        return "a footnote"
    return None
