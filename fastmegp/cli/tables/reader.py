"""Finding the table in a file. The header is the row with the expected names, which also tells delimiter and sheet."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..names import loose, without_unit
from ..output import counted, listing, row_ranges
from . import files
from .cells import text
from .files import Sheet
from .layout import Layout
from .options import ReadOptions
from .table import Table

_HEAD = 100  # The header is among this many first rows.


class _Header(NamedTuple):
    matches: int  # two for each expected name, and one if a unit follows it
    row: int


def read_table(
    path: Path, expected: Iterable[str], options: ReadOptions | None = None, levels: Collection[str] = ()
) -> Table:
    """Read the table whose header holds some of the `expected` names.

    A label such as "Total" that is among the known `levels` marks data, not a summary.
    """
    options, keys, content = options or ReadOptions(), set(map(loose, expected)), files.read_bytes(path)
    if not content:
        sheet = Sheet({})
    elif content.startswith(b"PK\x03\x04"):
        sheet = _choose_sheet(path, files.worksheets(path, content), keys, options)
    elif path.suffix.lower() in (".xls", ".xlsx", ".parquet"):
        raise ValueError(f"{path} is not a workbook that can be read; save it as xlsx or CSV, without a password")
    else:
        lines = files.text_lines(path, content, options.encoding)
        delimiter = _choose_delimiter(path, lines, keys, options)
        sheet = Sheet(dict(files.split(path, lines, delimiter)), delimiter)
    if not (rows := _filled(sheet, options)):
        raise ValueError(f"{path} is empty")
    found = _find_header(rows, keys)
    table, ragged = _under_header(path, sheet, rows, found.row, options)
    if len(table.rows) and found.matches:  # Otherwise the caller says which names are lacking.
        table = Layout(table, ragged, levels).data()
        _check_shape(table, ragged)
    if not len(table.rows):
        raise ValueError(f"{path} has no rows of data under a header")
    return table


def _filled(sheet: Sheet, options: ReadOptions) -> dict[int, list[Any]]:
    skipped, computed = set(options.skip_rows), {row for row, _ in sheet.uncomputed}
    rows = ((number, cells) for number, cells in sheet.rows.items() if number not in skipped)
    return {number: cells for number, cells in rows if number in computed or any(str(cell).strip() for cell in cells)}


def _find_header(rows: dict[int, list[Any]], keys: set[str]) -> _Header:
    def merit(number: int) -> tuple[int, int]:
        names = [loose(str(cell)) for cell in rows[number]]
        bare = [loose(without_unit(cell)) for cell in rows[number] if isinstance(cell, str)]
        # An unnamed index column must not make the first row of data look fuller than the header.
        return len(keys.intersection(names)) + len(keys.intersection(names + bare)), sum(map(bool, names)) + (
            not names[0]
        )

    best = max(islice(rows, _HEAD), key=merit, default=0)
    return _Header(best and merit(best)[0], best)


def _choose_delimiter(path: Path, lines: list[str], keys: set[str], options: ReadOptions) -> str:
    if (given := options.delimiter) is not None:
        delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, given)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise ValueError(f"--delimiter must be one character, tab or space, not {given!r}")
        return delimiter

    def merit(delimiter: str) -> tuple[int, float, int]:
        head = Sheet({})
        with suppress(ValueError):  # The rows before a stray quotation mark are enough to judge by.
            head.rows.update(islice(files.split(path, lines, delimiter), 2 * _HEAD))
        if not (rows := _filled(head, options)):
            return 0, 0, 0
        header = _find_header(rows, keys)
        width = len(rows[header.row])
        even = np.mean([len(cells) == width for number, cells in rows.items() if number >= header.row])
        return header.matches, even * (header.matches > 0 or width > 1), width

    return max(",;\t|", key=merit)


def _choose_sheet(path: Path, sheets: dict[str, Sheet], keys: set[str], options: ReadOptions) -> Sheet:
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise ValueError(f"{path} has no sheet {options.sheet!r}; its sheets are {listing(list(sheets))}")
        return sheets[options.sheet]
    matches = {title: _find_header(_filled(sheet, options), keys).matches for title, sheet in sheets.items()}
    best = [title for title in sheets if matches[title] == max(matches.values()) and sheets[title].rows]
    shown = [title for title in best if not sheets[title].hidden]
    if any(matches.values()) and len(shown) != 1:
        where = f"the sheets {listing(shown)}" if shown else f"no sheet but the hidden {listing(best)}"
        raise ValueError(f"{path} has these columns on {where}; choose one with --sheet")
    return sheets[shown[0]] if shown else Sheet({})


def _under_header(
    path: Path, sheet: Sheet, rows: dict[int, list[Any]], top: int, options: ReadOptions
) -> tuple[Table, dict[int, int]]:
    """Return all that is below row `top`, and the length of each row that does not fit the header, by its number."""
    header = [text(cell) for cell in rows[top]]
    width, named = len(header), max((i + 1 for i, name in enumerate(header) if name), default=0)
    body = {number: cells for number, cells in rows.items() if number > top and cells != rows[top]}
    files.check_size(path, cells=len(body) * width)
    ragged = {}
    for number, cells in body.items():
        if len(cells) != width:
            if len(cells) < named or any(map(text, cells[width:])):
                ragged[number] = len(cells)
            body[number] = (cells + [""] * width)[:width]
    grid = np.array(list(body.values()), dtype=object).reshape(-1, width)
    used = [i for i, name in enumerate(header) if name or any(map(text, grid[:, i]))]
    table = Table(
        path=path,
        options=options,
        sheet=replace(sheet, rows={}),
        header=[header[i] for i in used],
        positions=used,
        rows=np.array(list(body), dtype=int),
        cells=grid[:, used],
    )
    return table, ragged


def _check_shape(table: Table, ragged: dict[int, int]) -> None:
    """Refuse names that repeat, and rows of data that do not fit the header."""
    for name, count in Counter(table.names).items():
        if count > 1:
            raise ValueError(f"{table.path} has {count} columns named {name!r}; give each a name of its own")
    width = table.positions[-1] + 1
    if bad := [n for n in table.rows.tolist() if n in ragged and (ragged[n] > width or not table.options.pad)]:
        fix = "--pad if it ends in gaps" if ragged[bad[0]] < width else "quotes round a cell that holds one"
        others = f" ({counted(len(bad), 'row')} do not fit)" if bad[1:] else ""
        raise ValueError(
            f"{table.path}, row {bad[0]}: {table.sheet.delimiter!r} splits it into {counted(ragged[bad[0]], 'cell')}, "
            f"but the header has {width}{others}; use {fix}, --skip-rows {row_ranges(bad)} if not data, "
            "or another --delimiter"
        )
