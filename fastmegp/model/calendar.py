"""Dates as numbers, and the parts of the calendar that a model may read beside them.

A date is encoded as the days since 1970-01-01 on the local clock, so that 09:00 is 09:00 in summer and in winter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .columns import Input

YEAR = 365.2425
NUDGE = 1e-7  # of an hour. Rounding may leave a date that is on the hour just short of it.
LABELS = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}


@dataclass(frozen=True)
class Wave:
    """The sine or cosine of `speed` times the days."""

    cycle: str
    harmonic: int
    function: str

    @property
    def speed(self) -> float:
        return 2 * np.pi * self.harmonic / (YEAR if self.cycle == "year" else 1.0)


WAVES = {
    f"{cycle}_{function}{harmonic if harmonic > 1 else ''}": Wave(cycle, harmonic, function)
    for cycle in ("year", "day")
    for harmonic in range(1, 5)
    for function in ("sin", "cos")
}
PARTS = (*LABELS, "day", "since", *WAVES)


def values(part: str, days: np.ndarray) -> np.ndarray:
    """Return a part of each date, or NaN for a gap. A part with `LABELS` is an index into them."""
    if wave := WAVES.get(part):
        return getattr(np, wave.function)(wave.speed * days)
    hours = np.floor(np.nan_to_num(days) * 24 + NUDGE).astype(np.int64)
    if part in ("hour", "weekday"):
        found = hours % 24 if part == "hour" else (hours // 24 + 3) % 7
    else:
        dates = (hours // 24).astype("datetime64[D]")
        months = dates.astype("datetime64[M]")
        found = months.astype(np.int64) % 12 if part == "month" else (dates - months).astype(np.int64) + 1
    return np.where(np.isnan(days), np.nan, found)


def codes(entry: Input) -> list[int]:
    """Return the code in the encoded table of each of a part's `LABELS`."""
    levels = entry.levels or ()
    return [levels.index(text) if text in levels else len(levels) + 1 for text in LABELS[entry.part or ""]]


def fill_parts(table: np.ndarray, inputs: Sequence[Input]) -> None:
    """Work out the parts' columns of an encoded table from its dates, in place."""
    for i, entry in enumerate(inputs):
        if entry.start is not None:
            table[:, i] = table[:, entry.source] - table[:, entry.start]
        elif entry.part:
            found = values(entry.part, table[:, entry.source])
            if entry.levels is not None:
                found = np.array([*codes(entry), np.nan])[np.nan_to_num(found, nan=-1).astype(np.intp)]
            table[:, i] = found


def written(days: float) -> str:
    """Return an encoded date in the form 2024-03-01, with its time of day if it has one."""
    return str(np.datetime64(round(days * 86400), "s")).replace("T", " ").removesuffix(" 00:00:00")
