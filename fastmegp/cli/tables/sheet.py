"""Finding the table among a file's rows: its header, and the rows that are data."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..names import loose
from ..output import listing
from .asides import asides, names_a_summary
from .cells import text
from .rows import find_header, read_rows

MAX_CELLS = 20_000_000
_NOTES = 10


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


def read(args: Namespace, wanted: Sequence[str], levels: Iterable[str] = ()) -> Sheet:
    """Read `args.table` under the reading options, expecting some of the `wanted` names in its header.

    A label such as "Total" that is among the `levels` marks data, not a summary.
    """
    path, keys = args.table, {loose(name) for name in wanted}
    rows, delimiter = read_rows(args, keys)
    start = find_header(rows, keys)[1]
    found = keys.intersection(loose(str(cell)) for cell in rows[start][1])
    header, body, notes = [text(cell) for cell in rows[start][1]], rows[start + 1 :], []
    width, named = len(header), max((i + 1 for i, name in enumerate(header) if name), default=0)
    if len(body) * width > MAX_CELLS:
        raise ValueError(f"{path} has more than the limit of {MAX_CELLS:,} cells; split it, or use Python")
    labels = set(filter(names_a_summary, levels))
    known = {number for number, cells in body if not labels.isdisjoint(map(text, cells))} if labels else set()
    passed = asides(body, named, known | set(args.keep_rows))
    kept = []
    for number, cells in body:
        if number in passed:
            shown = listing([text(cell) for cell in cells if text(cell)], 4)
            notes.append(f"Row {number} is {passed[number]}, not data: {shown}")
            continue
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
    if len(notes) > _NOTES:
        notes[_NOTES - 1 :] = [f"{len(notes) - _NOTES + 1:,} more rows are not data either"]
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
