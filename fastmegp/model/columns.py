"""A model's inputs, and the recipes for the derived columns that its leaves read.

Models read an *encoded table*: float64, one column per input, NaN for a gap, and for a category the
index of its level. A level not seen in fitting is a gap.
"""

from dataclasses import dataclass

import numpy as np

MAX_SCALED = 1e6  # Scaled columns are clipped to this many of their scales either side of the shift.


@dataclass(frozen=True)
class Input:
    """One column of the user's table: numeric if `levels` is None, else a category with those labels."""

    name: str
    levels: tuple[str, ...] | None = None
    fill: float = 0.0  # what stands in for a numeric gap: the training median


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
    """One value per level of a category, and a last one for a gap."""

    input: int
    values: tuple[float, ...]


@dataclass(frozen=True)
class Missing:
    """1 where a numeric input has a gap, else 0."""

    input: int


Column = Scaled | Ranked | Lookup | Missing


def level_codes(values: np.ndarray, levels: int) -> np.ndarray:
    """A category's column of the encoded table as integers, with `levels` for a gap."""
    return np.where(np.isnan(values), levels, values).astype(np.intp)
