"""Dates as people and programs write them.

Libraries guess at 03/04/2020 one cell at a time. Here one order must read the whole column, or the user is asked.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import pandas as pd

from ..output import row_ranges, word
from . import cells
from .table import Column

ORDERS = ("dmy", "mdy", "ymd")
_NAME = re.compile(r"(.*[ _](?<!to[ _]))?(date|datetime|timestamp)", re.IGNORECASE)
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_CLOCK = re.compile(
    r"(?:,? (?:at )?|(?<=\d)t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\.?)? ?(?:(?P<utc>z|utc|gmt)|[a-z]{2,3}t)? ?(?P<offset>[+-]\d\d(?::?\d\d)?)?$"
)
_Y, _YY, _N, _WORD = r"(?P<y>\d{4})", r"(?P<y>\d{4}|\d\d)", r"(?P<m>\d\d?)", r"(?P<name>[a-z]{3,9})\.?"
_D, _S = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?:[-/.,] ?| )"
_PLAIN = [
    re.compile(pattern)
    for pattern in (
        rf"{_Y}{_S}(?:{_N}|{_WORD})(?:{_S}{_D}\.?)?",
        rf"(?:{_D}{_S}(?:of )?)?{_WORD}{_S}{_Y}",
        rf"{_D}{_S}?{_WORD}{_S}?{_YY}",
        rf"{_WORD}{_S}{_D}{_S}{_YY}",
        rf"{_WORD}-{_YY}",  # a spreadsheet's Mar-24
        rf"{_N}[-/]{_Y}",
        rf"{_Y}m{_N}",
        rf"{_Y}(?P<m>\d\d)(?P<d>\d\d)",
        rf"{_Y}年{_N}月(?:{_D}日)?",
        rf"{_Y}[-/ ]?(?:q(?P<quarter>[1-4])|w(?P<week>\d\d?))",
        rf"q(?P<quarter>[1-4])[-/ ]{_Y}",
    )
]
_THREE = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
# Numbers under a date's name: the least and the greatest, what they count from, and in what.
_SERIALS = (
    (1e4, 1e5, datetime(1899, 12, 30), timedelta(days=1)),
    (1e8, 1e10, datetime(1970, 1, 1), timedelta(seconds=1)),
    (1e11, 1e13, datetime(1970, 1, 1), timedelta(milliseconds=1)),
)


@dataclass(frozen=True)
class Dates:
    """A column's dates, and the order of day, month and year that its cells needed, if they needed one."""

    values: pd.Series
    order: str | None


def parse(cell: Any, order: str, around: int) -> datetime | None:
    """Return a cell's date, or None. A year of two digits is the nearest to `around`."""
    if isinstance(cell, date):
        return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    text = _WEEKDAY.sub("", cells.text(cell).lower())
    if clock := _CLOCK.search(text):
        text = text[: clock.start()]
    with suppress(ValueError, OverflowError):
        if (day := _day(text, order, around)) is not None:
            return _at(day, clock) if clock else day
    return None


def _day(text: str, order: str, around: int) -> datetime | None:
    if three := _THREE.fullmatch(text):
        found: dict[str, Any] = dict(zip(order, three.group(1, 3, 4), strict=True))
    elif plain := next(filter(None, (pattern.fullmatch(text) for pattern in _PLAIN)), None):
        found = plain.groupdict()
    else:
        return None
    year = int(found["y"]) if len(found["y"]) == 4 else around - 50 + (int(found["y"]) - around + 50) % 100
    if found.get("week"):
        return datetime.fromisocalendar(year, int(found["week"]), 1)
    month = 3 * int(found["quarter"]) - 2 if found.get("quarter") else int(found.get("m") or 0)
    if found.get("name"):
        month = 1 + [name.startswith(found["name"]) for name in _MONTHS].index(True)
    return datetime(year, month, int(found.get("d") or 1)) if len(found["y"]) > 1 else None


def _at(day: datetime, clock: re.Match[str]) -> datetime:
    hour = int(clock["hour"]) % 12 + 12 * (clock["half"] == "p") if clock["half"] else int(clock["hour"])
    minute, second = int(clock["minute"]), float((clock["second"] or "0").replace(",", "."))
    if minute > 59 or second > 60 or 60 * hour + minute > 1440:
        raise ValueError
    moment = day + timedelta(hours=hour, minutes=minute, seconds=second)
    offset = clock["offset"] or clock["utc"] and "+00"
    return (
        moment.replace(tzinfo=datetime.strptime(offset.replace(":", "").ljust(5, "0"), "%z").tzinfo)
        if offset
        else moment
    )


def _filled(column: Column) -> list[int]:
    gaps = column.gaps
    return [i for i, x in enumerate(column.cells) if i not in gaps and cells.text(x).lower() not in cells.NUMERIC_GAPS]


def holds_dates(column: Column) -> bool:
    """Whether most cells are dates. A bare number is one only under a name that says so."""
    some = _filled(column)[:200]
    if not (column.words or any(column.units)):
        found = [_serial(column, i) or parse(column.cells[i], "ymd", 2000) for i in some]
        return bool(_NAME.fullmatch(column.name) and some and all(found))
    return 2 * sum(any(parse(column.cells[i], order, 2000) for order in ORDERS) for i in some) > len(some)


def _serial(column: Column, index: int) -> datetime | None:
    """Read a date that has lost its format: a spreadsheet's count of days, or Unix time."""
    number = np.fmin(column.point[index], column.comma[index])
    for low, high, start, unit in _SERIALS:
        if low < number < high and not any(column.units):
            return start + timedelta(seconds=round(number * unit.total_seconds(), 3 * (unit.days == 0)))
    return None


def read(column: Column, usual: str | None = None, around: int | None = None) -> Dates:
    """Return a column's dates. `usual` is the order to go by if no cell tells, and `around` a year near them."""
    asked, filled = column.table.options.date_order, _filled(column)
    around = around or date.today().year - 40
    serials = bool(_NAME.fullmatch(column.name) or column.table.sheet.delimiter is None)
    first = {
        i: parse(column.cells[i], asked or "dmy", around) or (_serial(column, i) if serials else None) for i in filled
    }
    doubtful = [i for i in filled if _THREE.match(_WEEKDAY.sub("", cells.text(column.cells[i]).lower()))]
    readings = {
        order: first | {i: parse(column.cells[i], order, around) for i in doubtful}
        for order in ([asked] if asked else ORDERS if doubtful else ["dmy"])
    }
    order = _settle(column, readings, usual)
    distinct = np.array([readings[order].get(i) for i in range(len(column.cells))], object)
    settled = asked or len(readings) > 1 and any(readings["dmy"][i] != readings["mdy"][i] for i in doubtful)
    return Dates(pd.Series(distinct[column.codes].tolist()), order if settled else None)


def _settle(column: Column, readings: dict[str, dict[int, Any]], usual: str | None) -> str:
    """Return the one order that reads every cell."""
    unread = {order: [i for i, found in reading.items() if found is None] for order, reading in readings.items()}
    valid = [order for order in readings if not unread[order]]
    if not valid:
        order = min(unread, key=lambda order: len(unread[order]))
        bad, rows = unread[order][0], row_ranges(column.table.rows[np.isin(column.codes, unread[order])])
        if any(parse(column.cells[bad], other, 2000) for other in ORDERS):
            raise column.fault(f"{column.at(bad)} is not a date in the order {order}; write every date the same way")
        raise column.fault(
            f"{column.at(bad)} is not a date; use --missing {word(cells.text(column.cells[bad]))} if it marks a gap, "
            f"or --skip-rows {rows} if not data"
        )
    if usual in valid:
        return usual
    # Nearly any 25/03/20 could put its year first, but not if that scatters the dates more widely.
    spans = {order: np.ptp([found.toordinal() for found in readings[order].values()] or [0]) for order in valid}
    first, *others = (order for order in valid if order != "ymd" or spans[order] == min(spans.values()))
    for i, found in readings[first].items():
        if any(readings[order][i] != found for order in others):
            meanings = [f"{readings[x][i]:%d %B %Y} with --date-order {x}".lstrip("0") for x in (first, *others)]
            raise column.fault(f"{column.at(i)} is {' and '.join(meanings)}; say which")
    return first
