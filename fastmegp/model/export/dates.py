"""How each language reads a date and works out its parts, by the rules in `calendar`."""

from collections.abc import Sequence

from ...expressions.expression import GAP, OTHER
from ..calendar import LABELS, NUDGE, WAVES, codes
from ..columns import Input, given

PYTHON = f'''

def _days(cell, zone):
    """The days since 1970 on the local clock, or None for a gap."""
    from datetime import datetime, timedelta, timezone
    from zoneinfo import ZoneInfo

    if _is_gap(cell) or str(cell) == "":
        return None
    text = str(getattr(cell, "start_time", cell))
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00") if text[4:5] == "-" else "")
    except ValueError:
        raise TypeError(f"{{cell!r}} is not a date, such as '2024-03-01'") from None
    if zone and moment.tzinfo:
        clock = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else None
        moment = moment.astimezone(clock or (timezone.utc if zone == "UTC" else ZoneInfo(zone)))
    return (moment.replace(tzinfo=None) - datetime(1970, 1, 1)) / timedelta(days=1)


def _calendar(days):
    from datetime import datetime, timedelta

    return datetime(1970, 1, 1) + timedelta(hours=(days * 24 + {NUDGE!r}) // 1)
'''
C = f"""/* A date as a model reads it. January is month 1. */
double fastmegp_date(int year, int month, int day, int hour, int minute, double second) {{
    const long y = year - (month < 3), m = (month + 9) % 12;
    const long days = 365 * y + y / 4 - y / 100 + y / 400 + (153 * m + 2) / 5 + day - 719469;
    return (days * 86400.0 + hour * 3600.0 + minute * 60.0 + second) / 86400;
}}

/* Part 0 is the month, 1 the weekday and 2 the hour, each counted from 0. Part 3 is the day of the month. */
int fastmegp_calendar(double days, int part) {{
    const double hours = floor(days * 24 + {NUDGE!r}), whole = floor(hours / 24);
    const long z = (long)fmin(fmax(whole, -719468), 1e7) + 719468, era = z % 146097;
    const long y = (era - era / 1460 + era / 36524 - era / 146096) / 365;
    const long d = era - 365 * y - y / 4 + y / 100, m = (5 * d + 2) / 153;
    if (part == 2) return (int)fmin(fmax(hours - 24 * whole, 0), 23);
    return (int)(part == 0 ? (m + 2) % 12 : part == 1 ? (z + 2) % 7 : d - (153 * m + 2) / 5 + 1);
}}
"""
_PYTHON_PARTS = {"month": "month - 1", "weekday": "weekday()", "hour": "hour", "day": "day"}
_SQL_PARTS = {"month": "%m", "weekday": "%w", "hour": "%H", "day": "%d"}
_SHEET_PARTS = {"month": "MONTH(%s)", "weekday": "WEEKDAY(%s,2)", "hour": "HOUR(%s)+1", "day": "DAY(%s)"}
_JULIAN_1970, _SERIAL_1970 = 2440587.5, 25569


def _wave(entry: Input, days: str) -> str | None:
    wave = WAVES.get(entry.part or "")
    return f"{wave.function}({wave.speed!r}*{days})" if wave else None


def python_lines(inputs: Sequence[Input], used: Sequence[int]) -> list[str]:
    """Return the statements that turn the dates among the cells `x` into days, and add their parts."""
    lines = [f"x[{i}] = _days(x[{i}], {inputs[i].zone!a})" for i in used if inputs[i].is_date]
    for i in (i for i in used if inputs[i].part):
        part, days = inputs[i].part or "", f"x[{inputs[i].source}]"
        if (start := inputs[i].start) is not None:
            lines.append(f"x[{i}] = None if None in ({days}, x[{start}]) else {days} - x[{start}]")
            continue
        value = _wave(inputs[i], days) or f"_calendar({days}).{_PYTHON_PARTS[part]}"
        value = f"{LABELS[part]}[{value}]" if part in LABELS else value
        lines.append(f"x[{i}] = None if {days} is None else {value}")
    return lines and ["x = {i: x[i] for i in _USED}", *lines]


def c_lines(inputs: Sequence[Input], used: Sequence[int]) -> list[str]:
    """Return the statements that point `x` at a copy of the row with the parts of its dates."""
    lines = []
    for i in (i for i in used if inputs[i].part):
        part, days = inputs[i].part or "", f"x[{inputs[i].source}]"
        if (start := inputs[i].start) is not None:
            lines.append(f"row[{i}] = {days} - x[{start}];")
            continue
        value = _wave(inputs[i], days) or f"fastmegp_calendar({days}, {list(_PYTHON_PARTS).index(part)})"
        if part in LABELS:
            lines.append(f"static const double codes{i}[] = {{{', '.join(map(str, codes(inputs[i])))}}};")
            value = f"codes{i}[{value}]"
        lines.append(f"row[{i}] = isnan({days}) ? NAN : {value};")
    copy = [f"double row[{len(inputs)}] = {{0}};", f"memcpy(row, x, {len(given(inputs))} * sizeof *x);"]
    return lines and [*copy, *lines, "x = row;"]


def sql_days(x: str, entry: Input) -> str:
    """Read text such as 2024-03-01 14:30, or else give NULL. SQLite knows offsets, but no zone by its name."""
    bare = f"iif({x} GLOB '*:*[+-]??:??', substr({x}, 1, length({x}) - 6), rtrim({x}, 'Z'))"
    zone = "+0000" if entry.zone == "UTC" else entry.zone or ""
    if not zone:
        julian = f"julianday({bare})"
    elif zone[0] in "+-":
        minutes = int(zone[0] + "1") * (60 * int(zone[1:3]) + int(zone[3:5]))
        julian = f"julianday({x}, iif({x} = {bare}, '0 minutes', '{minutes} minutes'))"
    else:
        julian = f"iif({x} = {bare}, julianday({x}), NULL)"
    return f"iif({x} GLOB '????-??-??*', round(({julian} - {_JULIAN_1970}) * 86400000) / 86400000, NULL)"


def sql_part(entry: Input) -> str:
    """Return a part's value, or its level's index, from the days that the stage before has read."""
    days, part = f"x{entry.source}", entry.part or ""
    if entry.start is not None:
        return f"{days} - x{entry.start}"
    if wave := _wave(entry, days):
        return wave
    value = f"CAST(strftime('{_SQL_PARTS[part]}', {days} + {_JULIAN_1970}) AS INTEGER)"
    if entry.levels is None:
        return value
    numbers = [
        (LABELS[part].index(text) + (part != "hour")) % (7 if part == "weekday" else 24) for text in entry.levels
    ]
    cases = "".join(f" WHEN {number} THEN {i}" for i, number in enumerate(numbers))
    return f"CASE coalesce({value}, -1) WHEN -1 THEN {GAP}{cases} ELSE {OTHER} END"


def sheet_value(cell: str, entry: Input) -> str:
    """Return a date cell's days, or a part of it. One with labels counts them from 1."""
    days = f"({cell}-{_SERIAL_1970})"
    if not entry.part:
        return days
    return (_wave(entry, days) or _SHEET_PARTS[entry.part] % cell).upper()
