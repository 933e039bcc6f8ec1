"""Finding the table among a file's rows: its header, and the rows that are data."""

import re
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .cells import GAPS, NUMERIC_GAPS, quantity, text
from .names import loose
from .output import listing
from .rows import Row, find_header, read_rows

MAX_CELLS = 20_000_000
_SAMPLED = 20  # subtotals whose sums are checked
_TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|summe|gesamt)( ?:| \(.*\))?", re.IGNORECASE)
_SUBTOTAL = re.compile(r"(?:totals?|summe|gesamt|sum(?<![a-z]sum))\b")  # "North Total", but not "gypsum"
_AVERAGE = re.compile(r"(mean|average|avg|median|sd|std|stdev)\.?( ?:| \(.*\))?", re.IGNORECASE)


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
    path, keys = args.table, {loose(name) for name in wanted}
    rows, delimiter = read_rows(args, keys)
    start = find_header(rows, keys)[1]
    found = keys.intersection(loose(str(cell)) for cell in rows[start][1])
    header, body, notes = [text(cell) for cell in rows[start][1]], rows[start + 1 :], []
    width, named = len(header), max((i + 1 for i, name in enumerate(header) if name), default=0)
    if len(body) * width > MAX_CELLS:
        raise ValueError(f"{path} has more than the limit of {MAX_CELLS:,} cells; split it, or use Python")

    def passed(row: Row, what: str) -> None:
        notes.append(f"Row {row[0]} is {what}, not data: {listing([text(c) for c in row[1] if text(c)], 4)}")

    if body and _is_units(body):
        passed(body.pop(0), "a row of units")
    subtotals = [body.pop(i) for i in reversed(_subtotals(body))]
    for row in reversed(subtotals):
        passed(row, "a summary")
    while len(body) > 1 and (what := _footer(body, named)):
        passed(body.pop(), what)
    kept = []
    for number, cells in body:
        if cells == rows[start][1] or len(cells) < named and cells[0].startswith("#"):
            continue  # the header again, as in files that were joined, or a comment
        if len(cells) != width:
            if found and (len(cells) < named and not args.pad or any(map(text, cells[width:]))):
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


def _subtotals(body: list[Row]) -> list[int]:
    """Return the places of the rows that speak of a total, if half of them or more do add up the rows beside them."""
    lines = ("\n".join(map(str, cells)).lower() for _, cells in body)
    places = [i for i, line in enumerate(lines) if _SUBTOTAL.search(line)]
    ends = [-1, *places, len(body)]
    sides = zip(ends, places[:_SAMPLED], ends[2:], strict=False)
    proven = [_adds_up(body[i], body[top + 1 : i]) or _adds_up(body[i], body[i + 1 : end]) for top, i, end in sides]
    return places if 2 * sum(proven) >= len(proven) else []


def _adds_up(total: Row, parts: list[Row]) -> bool:
    """Whether most of a row's numbers, other than zeros, are the sums of their columns over two `parts` or more."""
    sums = []
    for i, cell in enumerate(total[1] if len(parts) > 1 else []):
        if (whole := quantity(cell)) and any(whole[:2]):
            found = (quantity(cells[i]) for _, cells in parts if i < len(cells))
            values = np.array([whole[:2], *(number[:2] for number in found if number)], float)  # under either mark
            sums.append(np.isclose(values[1:].sum(axis=0), values[0], rtol=2e-3, atol=0).any())
    return 2 * sum(sums) > len(sums)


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
