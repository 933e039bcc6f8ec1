"""How each language reads a date and works out its parts, by the rules in `calendar`. SQL's are in `sql.cells`."""

from collections.abc import Callable, Sequence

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
_SHEET_PARTS = {"month": "MONTH(%s)", "weekday": "WEEKDAY(%s,2)", "hour": "HOUR(%s)+1", "day": "DAY(%s)"}
_SERIAL_1970 = 25569


def wave(entry: Input, days: str, spell: Callable[[float], str] = repr) -> str | None:
    """Return the part, if it is a sine or a cosine. All the languages spell these alike."""
    its = WAVES.get(entry.part or "")
    return f"{its.function}({spell(its.speed)}*{days})" if its else None


def python_lines(inputs: Sequence[Input], used: Sequence[int]) -> list[str]:
    """Return the statements that turn the dates among the cells `x` into days, and add their parts."""
    lines = [f"x[{i}] = _days(x[{i}], {inputs[i].zone!a})" for i in used if inputs[i].is_date]
    for i in (i for i in used if inputs[i].part):
        part, days = inputs[i].part or "", f"x[{inputs[i].source}]"
        if (start := inputs[i].start) is not None:
            lines.append(f"x[{i}] = None if None in ({days}, x[{start}]) else {days} - x[{start}]")
            continue
        value = wave(inputs[i], days) or f"_calendar({days}).{_PYTHON_PARTS[part]}"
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
        value = wave(inputs[i], days) or f"fastmegp_calendar({days}, {list(_PYTHON_PARTS).index(part)})"
        if part in LABELS:
            lines.append(f"static const double codes{i}[] = {{{', '.join(map(str, codes(inputs[i])))}}};")
            value = f"codes{i}[{value}]"
        lines.append(f"row[{i}] = isnan({days}) ? NAN : {value};")
    copy = [f"double row[{len(inputs)}] = {{0}};", f"memcpy(row, x, {len(given(inputs))} * sizeof *x);"]
    return lines and [*copy, *lines, "x = row;"]


def sheet_value(cell: str, entry: Input) -> str:
    """Return a date cell's days, or a part of it. One with labels counts them from 1."""
    days = f"({cell}-{_SERIAL_1970})"
    if not entry.part:
        return days
    return (wave(entry, days) or _SHEET_PARTS[entry.part] % cell).upper()
