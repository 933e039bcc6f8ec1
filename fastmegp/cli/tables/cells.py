"""What one cell holds: a gap, a number as people write it, a date or a word."""

import re
from collections.abc import Collection
from datetime import datetime, time
from typing import Any, NamedTuple

import numpy as np

from ...model.labels import label
from ..names import NARROW, tidy

_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!")
GAPS = frozenset(["", "na", "n/a", "n.a.", "nan", "null", "<na>", "\\n", *_ERRORS])
# Among numbers these are gaps too. Among labels they may be labels.
NUMERIC_GAPS = frozenset(["none", "missing", "-", "--", "---", "–", "—", "?", "."])

_CURRENCY = "$€£¥₹₩₽"
_QUANTITY = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>(?:[A-Z]{{0,2}}[{_CURRENCY}])?) ?(?P<inner>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ ]{0,400}[0-9])?\.?)(?P<power>[eE][-+]?[0-9]{1,4})?"
    rf" ?(?P<after>(?:(?:[%‰°{_CURRENCY}]|[^\W\d_¹²³⁰-⁹¼-¾⅐-⅞])(?:[^\W\d_]|[/·]){{0,7}})?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{other}][0-9]{{2}})*[{other}'’ ][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    )
    for mark, other in (".,", ",.")
}
_NOT_DIGIT = re.compile("[^0-9]")
PLAIN = re.compile(r"[-+]?[0-9]{1,400}(?:\.[0-9]{1,400})?(?:[eE][-+]?[0-9]{1,4})?")  # as programs write numbers
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.]) ?\d\d?\2 ?(?:\d{4}|\d\d)"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[- ]{_MONTH}(?:,?[- ]\d{{2,4}})?|{_MONTH}[- ]\d{{1,4}}(?:st|nd|rd|th)?(?:,? \d{{4}})?"
    r"|(?:19|20)\d\d[-/ ]?[qw]\d\d?|(?:19|20)\d\d[-/]\d\d|\d\d?/(?:19|20)\d\d)(?:,?[ t]\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?)",
    re.IGNORECASE,
)


class Quantity(NamedTuple):
    """A number under each decimal mark, None under one that cannot read it, and the unit written with it."""

    point: float | None
    comma: float | None
    unit: str | None  # None for a workbook's own number, whose format is not seen


def text(cell: Any) -> str:
    """Return a cell as tidy text. A workbook's cells may be numbers, Booleans or dates."""
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    return tidy(str(cell))


def is_gap(text: str, missing: Collection[str]) -> bool:
    """Say whether text is a gap even among labels. `missing` holds the user's words for one, in lower case."""
    return text not in ("Na", "Nan") and (text.lower() in GAPS or text.lower() in missing)  # sodium, and a name


def spelling(text: str) -> str:
    """Return what is left of a label when letter case, width, a final full stop and number format do not count."""
    found = quantity(text)
    if found and not found.unit and len(text) < 16:
        return label(found.comma if found.point is None else found.point)
    return tidy(text).translate(NARROW).casefold().removesuffix(".")


def quantity(cell: Any) -> Quantity | None:
    """Read a cell such as 1234.5, 1.234,5, 1 234, −3e-2, (7.50), $12, 45% or 3 kg. Per cent gives a fraction."""
    if not isinstance(cell, str):
        return Quantity(float(cell), float(cell), None) if type(cell) in (int, float) else None
    written = tidy(cell).translate(NARROW).replace("−", "-").replace("–", "-")
    if written.startswith("(") and written.endswith(")"):
        written = "-" + written[1:-1]
    elif written.endswith("-") and "." in written.replace(",", "."):  # as ledgers write it; 3- may be a grade
        written = "-" + written[:-1]
    found = _QUANTITY.fullmatch(written)
    if not found or found["inner"] and found["sign"]:
        return None
    point, comma = (_value(found, mark) for mark in ".,")
    return None if point is None and comma is None else Quantity(point, comma, found["before"] + found["after"])


def plain_quantities(cells: np.ndarray) -> np.ndarray:
    """Return `quantity`'s two values for the `PLAIN` cells: (2, cells), with NaN for None and for other cells."""
    values = np.full((2, len(cells)), np.nan)
    found = np.flatnonzero([type(cell) is str and PLAIN.fullmatch(cell) is not None for cell in cells])
    values[:, found] = cells[found].astype(float)
    pointed = found[np.flatnonzero(["." in cell for cell in cells[found]])]
    values[1, pointed] = [
        float(cell.replace(".", "")) if cell[-4:-3] == "." and _THOUSANDS.fullmatch(cell) else np.nan
        for cell in cells[pointed]
    ]
    return values


def _value(found: re.Match[str], mark: str) -> float | None:
    if not _DIGITS[mark].fullmatch(found["digits"]):
        return None
    whole, _, fraction = found["digits"].partition(mark)
    if found["power"] and not (whole or "0").isdigit():  # Nobody groups the thousands of a mantissa.
        return None
    power = int((found["power"] or "e0")[1:]) - 2 * (found["after"] == "%")
    return float(f"{found['sign']}{found['inner']}{_NOT_DIGIT.sub('', whole)}.{fraction}e{power}")


def is_date(cell: Any) -> bool:
    """Say whether a cell is a date or a time of day."""
    return hasattr(cell, "isoformat") or bool(_DATE.fullmatch(text(cell)))
