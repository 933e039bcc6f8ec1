"""Reading a file's rows: its encoding, and its delimiter or sheet.

The header is the row that holds the names the command is looking for, which also tells the delimiter or sheet.
"""

import codecs
import csv
import gzip
import io
import warnings
import zipfile
import zlib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..names import loose
from ..output import listing

MAX_BYTES = 200 * 2**20  # once unpacked
_HEAD = 100  # The header is among this many first rows.

Row = tuple[int, list[Any]]  # its number, counting from 1 at the top of the file, and its cells


def read_rows(args: Namespace, keys: set[str]) -> tuple[list[Row], str | None]:
    """Return the filled rows of `args.table`, and its delimiter or None. `keys` are loose names to expect."""
    path, skipped = args.table, set(args.skip_rows)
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
    return rows, delimiter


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


def find_header(rows: Sequence[Row], keys: set[str]) -> tuple[int, int]:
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
        found, index = find_header(rows, keys)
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
    merits = {title: (find_header(rows, keys)[0], bool(rows)) for title, rows in sheets.items()}
    best = [title for title, merit in merits.items() if merit == max(merits.values())]
    if len(best) > 1 and merits[best[0]][0]:
        raise ValueError(f"{path} has these columns on the sheets {listing(best)}; choose one with --sheet")
    return sheets[best[0]]


def _native(cell: Any) -> Any:
    """An error cell arrives as NaN. A Boolean becomes text, or it would count as equal to 0 or 1."""
    return "#N/A" if cell != cell else str(cell).upper() if isinstance(cell, bool) else cell
