"""Reading columns of dates, and choosing the parts of the calendar that their rows can show."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, timedelta, tzinfo
from itertools import combinations
from typing import Any
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np

from ..model import calendar
from ..model.columns import Input

ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)
_FEW_TEXTS = 20  # So few dates that are written as text are labels, as of batches.
_PAIRED = 5  # date columns, between each two of which the days are counted
_SAMPLE = 100_000


def are_dates(cells: Collection, few: int = _FEW_TEXTS) -> bool:
    """Whether cells are all dates, or all spell one as 2024-03-01 does and more than a `few` are distinct."""
    if all(isinstance(cell, str) and (not cell or ISO.fullmatch(cell)) for cell in cells):
        return len(set(cells)) > few
    return all(isinstance(cell, date | np.datetime64) or hasattr(cell, "start_time") for cell in cells)


def of_array(values: np.ndarray) -> np.ndarray:
    """Return NumPy's dates as days."""
    return (values.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def of_series(series: nw.Series, known: Input | None) -> tuple[np.ndarray, Input]:
    """Encode a column whose type is Date or Datetime."""
    zone = getattr(series.dtype, "time_zone", None)
    if series.dtype == nw.Date or (zone and not _is_named(zone)):  # An offset may be beyond a frame's own methods.
        return of_cells(str(series.name), series.to_list(), known)
    if zone and known and known.zone and known.zone != zone:
        if not _is_named(known.zone):
            return of_cells(known.name, series.to_list(), known)
        series = series.dt.convert_time_zone(known.zone)
    local = series.dt.replace_time_zone(None) if zone else series
    return of_array(local.to_numpy()), known or Input(str(series.name), is_date=True, zone=zone)


def of_cells(name: str, cells: Sequence, known: Input | None) -> tuple[np.ndarray, Input]:
    """Encode Python's dates, or their text. Cells of several time zones are each read on their own clock."""
    moments = [_moment(name, cell) for cell in cells]
    if known is None:
        zones = {_zone_name(moment) for moment in moments if moment}
        known = Input(name, is_date=True, zone=zones.pop() if len(zones) == 1 else None)
    zone = _zone(known.zone) if known.zone else None
    return np.array([_days(moment, zone) if moment else np.nan for moment in moments]), known


def _days(moment: datetime, zone: tzinfo | None) -> float:
    # Databases write 9999-12-31 for "never", which a change of clock would take off the calendar.
    if zone and moment.tzinfo and MINYEAR < moment.year < MAXYEAR:
        moment = moment.astimezone(zone)
    return (moment.replace(tzinfo=None) - _EPOCH) / _DAY


def _moment(name: str, cell: Any) -> datetime | None:
    if cell is None or str(cell == cell) != "True" or (isinstance(cell, str) and not cell):
        return None
    value = cell.astype("datetime64[us]").item() if isinstance(cell, np.datetime64) else cell
    value = getattr(value, "start_time", value)  # of a period
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    try:
        return datetime.fromisoformat(value if isinstance(value, str) and ISO.fullmatch(value) else "")
    except ValueError:
        raise ValueError(f"X column {name!r} holds dates, but {cell!r:.60} is not one, such as '2024-03-01'") from None


def _zone_name(moment: datetime) -> str | None:
    if moment.tzinfo is None:
        return None
    return str(moment.tzinfo) if _is_named(str(moment.tzinfo)) else moment.strftime("%z").replace("+0000", "UTC")


def _is_named(zone: str) -> bool:
    return bool(re.fullmatch(r"UTC|[A-Z][A-Za-z]+(/[\w+-]+)+", zone))


def _zone(name: str) -> tzinfo | None:
    """Return the zone of a name such as Europe/Oslo, or an offset such as +0100."""
    if name == "UTC":
        return UTC
    return ZoneInfo(name) if _is_named(name) else datetime.strptime(name, "%z").tzinfo


def parts(table: np.ndarray, inputs: Sequence[Input]) -> Iterator[Input]:
    """Yield the cycles that each date's rows go round often and finely enough to show, and the days between dates."""
    for i, entry in enumerate(inputs):
        if entry.is_date:
            days = np.unique(table[:, i][~np.isnan(table[:, i])])
            days = np.random.default_rng(0).choice(days, _SAMPLE) if len(days) > _SAMPLE else days
            for part in _shown(days) if len(days) > 2 else ():
                yield Input(f"{part}({entry.name})", calendar.LABELS.get(part), source=i, part=part)
    for pair in combinations([i for i, entry in enumerate(inputs) if entry.is_date][:_PAIRED], 2):
        start, end = pair if np.nansum(table[:, pair[1]] - table[:, pair[0]]) >= 0 else pair[::-1]
        yield Input(f"({inputs[end].name} - {inputs[start].name})", source=end, part="since", start=start)


def _shown(days: np.ndarray) -> Iterator[str]:
    span = np.ptp(days)
    whole = np.unique(np.floor(days + calendar.NUDGE / 24))
    step = np.median(np.diff(whole)) if len(whole) > 1 else 0.0
    months, weekdays, hours = (len(np.unique(calendar.values(part, days))) for part in calendar.LABELS)
    if span > 1.5 * calendar.YEAR and months > 1 and step < 200:
        yield "month"
        yield from _waves("year", 4 if step < 20 else int(months > 6))
    if span >= 14 and weekdays > 1 and (step < 7 or len(np.unique(calendar.values("day", days))) > 20 and step < 27):
        yield "weekday"
    if span > 120 and step < 7:
        yield "day"
    # A column of midnights in another time zone also has two hours.
    if span >= 2 and hours > (1 if len(days) > 1.5 * len(whole) else 2):
        yield "hour"
        yield from _waves("day", min((hours - 1) // 4, 3))


def _waves(cycle: str, harmonics: int) -> list[str]:
    return [name for name, wave in calendar.WAVES.items() if wave.cycle == cycle and wave.harmonic <= harmonics]
