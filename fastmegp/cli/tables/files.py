"""From a file to its rows of cells."""

import csv
import gzip
import io
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

MAX_BYTES = 200 * 2**20  # once unpacked
MAX_CELLS = 20_000_000


@dataclass
class Sheet:
    """A text file or a worksheet. Rows count from 1, and a cell's place is (row, position in the row)."""

    rows: dict[int, list[Any]]
    delimiter: str | None = None  # None for a worksheet
    hidden: bool = False
    hidden_rows: set[int] = field(default_factory=set)
    formats: dict[tuple[int, int], str] = field(default_factory=dict)
    uncomputed: dict[tuple[int, int], str] = field(default_factory=dict)  # formulas with no value, such as "B7"


def check_size(path: Path, size: int = 0, cells: int = 0) -> None:
    """Refuse a file that is beyond the limits."""
    if size > MAX_BYTES or cells > MAX_CELLS:
        limit = f"{MAX_BYTES // 2**20} MB" if size > MAX_BYTES else f"{MAX_CELLS:,} cells"
        raise ValueError(f"{path} holds more than the limit of {limit}; split it, or use Python")


def read_bytes(path: Path) -> bytes:
    """Return a file's content, unpacked."""
    check_size(path, path.stat().st_size)
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None
    check_size(path, len(content))
    return content


def text_lines(path: Path, content: bytes, encoding: str) -> list[str]:
    """Return the lines of a text file, with their ends."""
    advice = "name its encoding, as in --encoding cp1252 for Excel's CSV or --encoding utf-16 for its Unicode text"
    try:
        text = content.decode(encoding)
    except (LookupError, UnicodeError):
        raise ValueError(f"{path} is not {encoding} text; {advice}") from None
    if "\0" in text:
        raise ValueError(f"{path} holds NUL bytes, so is not {encoding} text; {advice}")
    return io.StringIO(text.removeprefix("\ufeff").removesuffix("\x1a"), newline="").readlines()


def split(path: Path, lines: Sequence[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's number and cells. The csv module, unlike pandas, tells a short row from one that ends empty."""
    reader, start, edges = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0, delimiter + "\r\n"
    try:
        for number, cells in enumerate(reader, 1):
            if len(spanned := lines[start : reader.line_num]) > 1:
                next(csv.reader(spanned, delimiter=delimiter, skipinitialspace=True, strict=True))
                # Two ditto marks make one valid cell of everything between them.
                if any(delimiter in cell and cell[0] in edges and cell[-1] in edges for cell in cells):
                    raise csv.Error
            start = reader.line_num
            yield number, cells
    except csv.Error:
        raise ValueError(
            f"{path}, line {start + 1}: a cell is too long, or runs on over the rows below; "
            "look for a stray quotation mark"
        ) from None


def worksheets(path: Path, content: bytes) -> dict[str, Sheet]:
    """Return a workbook's sheets by title."""
    book = _workbook(path, content, values=False)
    # `_cells` holds only the cells that exist, whereas `iter_rows` would make millions up to one stray format.
    computed = any(cell.data_type == "f" for page in book.worksheets for cell in page._cells.values())
    results = _workbook(path, content, values=True) if computed else book
    return {page.title: _worksheet(path, page, results[page.title]) for page in book.worksheets}


def _workbook(path: Path, content: bytes, values: bool) -> Any:
    from openpyxl import load_workbook

    try:
        size = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist())
        with warnings.catch_warnings(action="ignore"):  # about styles and validation rules
            book = size <= MAX_BYTES and load_workbook(io.BytesIO(content), data_only=values, keep_links=False)
    except Exception as error:  # A damaged workbook can raise nearly anything.
        raise ValueError(f"{path} is not a readable xlsx workbook ({error}); save it as xlsx or CSV") from None
    check_size(path, size)
    return book


def _worksheet(path: Path, page: Any, results: Any) -> Sheet:
    hidden_rows = {number for number, row in page.row_dimensions.items() if row.hidden}
    sheet = Sheet({}, hidden=page.sheet_state != "visible", hidden_rows=hidden_rows)
    filled = {}
    for (row, column), cell in page._cells.items():
        result = results.cell(row, column)
        if result.value is not None:
            filled[row, column - 1] = result
        elif cell.data_type == "f" and result.data_type == "n":  # A result of "" has the type of text.
            sheet.uncomputed[row, column - 1] = cell.coordinate
    for block in page.merged_cells.ranges:
        if (first := filled.get((block.min_row, block.min_col - 1))) is not None:
            # Text is merged sideways to make a title, which must not look like a header.
            end = block.min_col if isinstance(first.value, str) else block.max_col
            filled |= dict.fromkeys(
                product(range(block.min_row, block.max_row + 1), range(block.min_col - 1, end)), first
            )
    width = 1 + max((position for _, position in filled), default=0)
    check_size(path, cells=width * len({row for row, _ in filled}))
    rows = defaultdict[int, list[Any]](lambda: [""] * width)
    for (row, position), cell in filled.items():
        rows[row][position] = cell.value
        if cell.number_format != "General":
            sheet.formats[row, position] = cell.number_format
    sheet.rows = {row: rows[row] for row in sorted({*rows, *(row for row, _ in sheet.uncomputed)})}
    return sheet
