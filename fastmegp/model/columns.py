"""A model's inputs, and the recipes for the derived columns that its leaves read.

Models read an *encoded table*: float64, one column per input, NaN for a gap, and for a category the
index of its level. With L stored levels, any other level, new or too rare to store, has the code L + 1.
A date is a number of days. The parts of dates, such as their months, are further inputs after the user's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MAX_SCALED = 1e6  # Scaled columns are clipped to this many of their scales either side of the shift.
FINGERPRINTS = 1024  # the values that `labels.fingerprint` can take
MANY_LEVELS = 30  # A category with more may name people, and is too long to write out in a formula.


@dataclass(frozen=True)
class Input:
    """One column of the user's table: numeric if `levels` is None, else a category with those labels."""

    name: str
    levels: tuple[str, ...] | None = None
    fill: float = 0.0  # what stands in for a numeric gap: the training median
    n_rare: int = 0  # levels that training had, but in too few rows to store
    fingerprints: tuple[int, ...] | None = ()  # of those; None from format 1, where they and new levels are gaps
    is_date: bool = False
    zone: str | None = None  # whose clock a date is read on, such as "Europe/Oslo" or "+0100"
    source: int | None = None  # If this is no column but a part of a date, that date's input,
    part: str | None = None  # and one of `calendar.PARTS`.
    start: int | None = None  # For the part "since", the other date, from which it counts the days.


@dataclass(frozen=True)
class Scaled:
    """`(x - shift) / scale`, clipped to `MAX_SCALED` either way."""

    input: int
    shift: float
    scale: float


@dataclass(frozen=True)
class Ranked:
    """The line through (`knots`, `values`), flat beyond its ends. Knots rise strictly."""

    input: int
    knots: tuple[float, ...]
    values: tuple[float, ...]


@dataclass(frozen=True)
class Lookup:
    """One value per level of a category, then one for a gap, and a last one for any other level."""

    input: int
    values: tuple[float, ...]


@dataclass(frozen=True)
class Missing:
    """1 where a numeric input has a gap, else 0."""

    input: int


Column = Scaled | Ranked | Lookup | Missing


def given(inputs: Sequence[Input]) -> tuple[Input, ...]:
    """Return the inputs that are columns of the user's table. They come first."""
    return tuple(entry for entry in inputs if entry.source is None)


def owners(inputs: Sequence[Input]) -> list[int]:
    """Return the column of the user's table that each input comes from."""
    return [i if entry.source is None else entry.source for i, entry in enumerate(inputs)]


def with_sources(inputs: Sequence[Input], used: Sequence[int]) -> list[int]:
    """Return the `used` inputs, and the dates that their parts are worked out from."""
    return sorted({j for i in used for j in (i, inputs[i].source, inputs[i].start) if j is not None})


def level_codes(values: np.ndarray, levels: int) -> np.ndarray:
    """A category's column of the encoded table as integers, with `levels` for a gap and one more for "other"."""
    return np.where(np.isnan(values), levels, values).astype(np.intp)
