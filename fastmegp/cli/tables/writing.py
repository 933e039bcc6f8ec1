"""Writing a table back with new columns, so that a spreadsheet opens it and runs none of its text."""

import csv
import gzip
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._runtime.files import write_bytes, write_text
from . import cells
from .columns import Columns

_WORKBOOK_LIMITS = (1_048_576, 16_384)


def check_name(path: Path | None) -> None:
    """Refuse an extension that promises a format which is not written."""
    if path and path.suffix.lower() not in ("", ".csv", ".tsv", ".txt", ".gz", ".xlsx"):
        raise ValueError(f"cannot write {path}: its name must end in .csv, .tsv, .txt, .gz or .xlsx")


def write(path: Path | None, table: Columns, added: dict[str, np.ndarray]) -> None:
    """Write the table and the added columns to a file, or to standard output, in the input's dialect."""
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] if path else []
    if path and suffixes[-1:] == [".xlsx"]:
        write_bytes(path, _workbook(table, added))
        return
    comma = table.mark == "comma" or table.mark is None and table.sheet.delimiter == ";"
    delimiter = table.sheet.delimiter or (";" if comma else ",")
    if ".tsv" in suffixes:
        delimiter = "\t"
    elif ".csv" in suffixes and delimiter not in ",;":
        delimiter = ";" if comma else ","
    buffer = io.StringIO()
    rows = _rows(table.sheet.header, table.sheet.cells, added)
    csv.writer(buffer, delimiter=delimiter, lineterminator="\n").writerows([_csv(c, comma) for c in r] for r in rows)
    content = buffer.getvalue()
    if path is None:
        sys.stdout.write(content)
    elif suffixes[-1:] == [".gz"]:
        write_bytes(path, gzip.compress(content.encode(), 6))
    else:  # Without the byte-order mark, Excel would misread anything but ASCII.
        write_text(path, content if content.isascii() else "\ufeff" + content)


def _rows(header: list[str], body: np.ndarray, added: dict[str, np.ndarray]) -> Iterator[list[Any]]:
    yield [*header, *added]
    for own, *new in zip(body, *(values.tolist() for values in added.values()), strict=True):
        yield [*own, *new]


def _csv(cell: Any, comma: bool) -> str:
    if isinstance(cell, float):
        return repr(cell).replace(".", "," if comma else ".")
    if type(cell) is str and cells.PLAIN.fullmatch(cell):
        return cell
    text = cell.replace("\r\n", "\n").replace("\r", "\n") if isinstance(cell, str) else cells.text(cell)
    # An apostrophe keeps a spreadsheet from running text as a formula. Numbers and dashes are safe as they are.
    if text.lstrip().startswith(("=", "+", "-", "@")) and text.strip("-+ ") and cells.quantity(text) is None:
        return f"'{text}"
    return text


def _workbook(table: Columns, added: dict[str, np.ndarray]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    body = table.sheet.cells.copy()
    if len(body) >= _WORKBOOK_LIMITS[0] or body.shape[1] + len(added) > _WORKBOOK_LIMITS[1]:
        raise ValueError("a workbook holds at most {:,} rows and {:,} columns; write a .csv".format(*_WORKBOOK_LIMITS))
    for i, name in enumerate(table.sheet.names):
        column = table[name]
        # Codes such as 007, and those longer than a spreadsheet's 15 digits, would lose characters as numbers.
        coded = any(re.fullmatch(r"0\d+|\d{16,}", str(cell).strip()) for cell in column.cells)
        if table.sheet.delimiter and column.is_numeric and not (coded or any(column.units)):
            try:
                values = column.numbers()
            except ValueError:  # The model does not read this column, and it stays text.
                continue
            body[~np.isnan(values), i] = values[~np.isnan(values)]
    book = Workbook(write_only=True)
    page = book.create_sheet("predictions")

    def literal(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(page, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        cell.data_type = "s"  # even if it starts with =
        return cell if value else None

    for row in _rows(table.sheet.header, body, added):
        page.append([literal(value) for value in row])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
