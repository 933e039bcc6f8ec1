"""Checks on the scalars that callers and campaign files supply."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np


def number(name: str, value: Any) -> float:
    """Return `value` as a float, which may be NaN or infinite. Text and sequences are refused."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    try:
        if hasattr(value, "__float__") and not isinstance(value, str | bytes | np.complexfloating):
            return float(value)
    except (TypeError, OverflowError):
        pass
    raise ValueError(f"{name} must be a number, got {value!r:.80}")


def finite(name: str, value: Any, low: float = -math.inf) -> float:
    """Return `value` as a finite float of at least `low`."""
    result = number(name, value)
    if not math.isfinite(result):
        raise ValueError(f"{name} must be finite, got {result}")
    if result < low:
        raise ValueError(f"{name} must be at least {low:g}, got {result:g}")
    return result


def whole(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an int from `low` to `high`."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, got {value!r:.80}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    """Return `value` as a bool."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r:.80}")
    return bool(value)


def option(name: str, value: Any, options: Collection[str]) -> str:
    """Return `value`, which is one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r:.80}")
    return value
