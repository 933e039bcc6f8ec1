"""Checks on the scalars that users pass in. Each returns the value as Python's own type, or raises ValueError."""

import inspect
import math
import numbers
import traceback
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np


class DataWarning(UserWarning):
    """A remark about the data that the user should read."""


_SUBJECT = ContextVar("subject", default="")


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Start each remark and each ValueError with what it is about, such as one of several targets."""
    token = _SUBJECT.set(f"{subject}: ")
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{subject}: {error}") from None
    finally:
        _SUBJECT.reset(token)


def remark(message: str, category: type[DataWarning] = DataWarning) -> None:
    """Issue a DataWarning that points at the user's own line."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    level = next((i for i, name in enumerate(modules, 1) if not name.startswith(("fastmegp.", "sklearn."))), 1)
    warnings.warn(_SUBJECT.get() + message, category, stacklevel=level)


def _refusal(name: str, wanted: str, value: Any) -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {value!r:.80}")


def _span(low: float, high: float) -> str:
    start, end = (f"{x:,}" if isinstance(x, int) else f"{x:g}" for x in (low, high))
    if high == math.inf:
        return "" if low == -math.inf else f" of at least {start}"
    return f" of at most {end}" if low == -math.inf else f" from {start} to {end}"


def number(name: str, value: Any) -> float:
    """Return `value` as a float, which may be NaN or infinite. Text and sequences are refused."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    try:
        if hasattr(value, "__float__") and not isinstance(value, str | bytes | np.complexfloating):
            return float(value)
    except (TypeError, OverflowError):
        pass
    raise _refusal(name, "a number", value)


def bounded(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float from `low` to `high`, which may be infinite. NaN and Booleans are refused."""
    if isinstance(value, bool | np.bool_) or not low <= (result := number(name, value)) <= high:
        raise _refusal(name, "a number" + _span(low, high), value)
    return result


def finite(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a finite float from `low` to `high`."""
    if not math.isfinite(result := number(name, value)):
        raise _refusal(name, "finite", result)
    return bounded(name, result, low, high)


def whole(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> int:
    """Return `value` as an int from `low` to `high`. A whole float such as 3.0 passes, so use the result."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise _refusal(name, "a whole number" + _span(low, high), value)
    return int(value)


def flag(name: str, value: Any) -> bool:
    """Return `value` as a bool."""
    if not isinstance(value, bool | np.bool_):
        raise _refusal(name, "True or False", value)
    return bool(value)


def option(name: str, value: Any, options: Collection[str]) -> str:
    """Return `value`, which is one of `options`."""
    if not isinstance(value, str) or value not in options:
        raise _refusal(name, f"one of {', '.join(map(repr, options))}", value)
    return value
