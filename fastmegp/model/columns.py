"""A model's inputs, and the recipes for the derived columns that its leaves read.

Models read an *encoded table*: float64, one column per input, NaN for a gap, and for a category the
index of its level. With L stored levels, any other level, new or too rare to store, has the code L + 1.
"""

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


def level_codes(values: np.ndarray, levels: int) -> np.ndarray:
    """A category's column of the encoded table as integers, with `levels` for a gap and one more for "other"."""
    return np.where(np.isnan(values), levels, values).astype(np.intp)
