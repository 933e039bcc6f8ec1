"""Writing a table back with new columns, so that a spreadsheet opens it and runs none of its text."""

import csv
import gzip
import io
import math
import sys
from collections.abc import Collection, Iterator
from importlib import import_module
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ..._runtime.files import write_bytes, write_text
from . import cells
from .files import Sheet
from .options import ReadOptions
from .table import Column, Table

_WORKBOOK_LIMITS = (1_048_576, 16_384)


def check_table_name(path: Path | None) -> None:
    """Refuse an extension that promises a format which is not written, or whose library is absent."""
    if path and path.suffix.lower() not in ("", ".csv", ".tsv", ".txt", ".gz", ".xlsx"):
        raise ValueError(f"cannot write {path}: its name must end in .csv, .tsv, .txt, .gz or .xlsx")
    if path and path.suffix.lower() == ".xlsx":
        import_module("openpyxl")


def write_rows(path: Path, header: list[str], rows: list[list[Any]], title: str, decimal: str | None) -> None:
    """Write a table of our own, in which "" is an empty cell. `title` names a workbook's sheet."""
    table = Table(
        path=path,
        options=ReadOptions(decimal=decimal or "point"),
        sheet=Sheet({}),
        header=header,
        positions=list(range(len(header))),
        rows=np.arange(len(rows)) + 2,
        cells=np.array(rows, dtype=object).reshape(-1, len(header)),
    )
    write_table(path, table, {}, title=title)


def write_table(
    path: Path | None,
    table: Table,
    added: dict[str, np.ndarray],
    numeric: Collection[str] = (),
    title: str = "predictions",
) -> None:
    """Write the table and the added columns to a file, or to standard output, in the input's dialect.

    A workbook stores the `numeric` columns of a text file as numbers. All other cells look as they did.
    """
    table.check_computed(table.names)
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] if path else []
    if path and suffixes[-1:] == [".xlsx"]:
        write_bytes(path, _workbook(table, added, numeric, title))
        return
    mark = table.mark or table.usual_mark
    comma = mark == "comma" or mark is None and table.sheet.delimiter == ";"
    delimiter = table.sheet.delimiter or (";" if comma else ",")
    if ".tsv" in suffixes:
        delimiter = "\t"
    elif ".csv" in suffixes and delimiter not in ",;":
        delimiter = ";" if comma else ","
    buffer = io.StringIO()
    rows = _rows(table.header, table.cells, added)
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
    if isinstance(cell, bool):
        return str(cell).upper()
    if type(cell) is str and cells.PLAIN.fullmatch(cell):
        return cell
    text = cell.replace("\r\n", "\n").replace("\r", "\n") if isinstance(cell, str) else cells.text(cell)
    # An apostrophe keeps a spreadsheet from running text as a formula. Numbers and dashes are safe as they are.
    if text.lstrip().startswith(("=", "+", "-", "@")) and text.strip("-+ ") and cells.quantity(text) is None:
        return f"'{text}"
    return text


def _stored(column: Column, numeric: bool) -> np.ndarray:
    """Return a text file's column for a workbook: as numbers if it was read so, or if they would look the same."""
    stored = np.array(column.cells, object)[column.codes]
    if not (numeric or column.is_numeric) or any(column.units) or numeric and column.words:
        return stored
    values = column.numbers() if numeric else column.likely_numbers()
    found = ~np.isnan(values)
    # A spreadsheet shows longer numbers with an exponent.
    shown = (f"{x:.15g}" if x == 0 or 1e-4 <= abs(x) < 1e11 else "" for x in values[found])
    if numeric or all(text == cell.replace(",", ".") for text, cell in zip(shown, stored[found], strict=True)):
        stored[found] = values[found]
    return stored


def _workbook(table: Table, added: dict[str, np.ndarray], numeric: Collection[str], title: str) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    body = table.cells
    if len(body) >= _WORKBOOK_LIMITS[0] or body.shape[1] + len(added) > _WORKBOOK_LIMITS[1]:
        raise ValueError("a workbook holds at most {:,} rows and {:,} columns; write a .csv".format(*_WORKBOOK_LIMITS))
    if table.sheet.delimiter:
        body = np.column_stack([_stored(column, column.name in numeric) for column in table.columns])
    book = Workbook(write_only=True)
    page = book.create_sheet(title)
    page.freeze_panes = "A2"
    for place, column in enumerate(zip(*islice(_rows(table.header, body, added), 100), strict=True), 1):
        longest = max(len(cell) for cell in column if isinstance(cell, str))
        page.column_dimensions[get_column_letter(place)].width = min(max(longest + 2, 11), 40)

    def literal(value: Any, form: str | None) -> Any:
        if isinstance(value, float) and math.isinf(value):  # A workbook has no such number.
            value = repr(value)
        if value == "" or not (form or isinstance(value, str)):
            return None if value == "" else value
        cell = WriteOnlyCell(page, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value) if isinstance(value, str) else value)
        cell.number_format = form or "General"
        if isinstance(value, str):
            cell.data_type = "s"  # even if it starts with =
        return cell

    for number, row in zip([0, *table.rows.tolist()], _rows(table.header, body, added), strict=True):
        forms = [table.sheet.formats.get((number, position)) for position in table.positions]
        page.append([literal(value, form) for value, form in zip_longest(row, forms)])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
