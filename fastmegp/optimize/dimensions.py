"""The axes of a search space, and how each maps to the unit interval."""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import KW_ONLY, dataclass
from decimal import Context, Decimal
from functools import cached_property
from typing import Any

import numpy as np

from .._runtime import checks

MAX_LEVELS = 10**12
MAX_CHOICES = 1_000
MAX_OVERSHOOT = 100  # how many range widths outside the bounds a told value may lie
_LARGEST_INTEGER = 2**53
_DECIMAL = Context(prec=60)  # the caller's decimal context must not change a step


def _decimal(value: float) -> Decimal:
    return Decimal(repr(value))


@dataclass(frozen=True)
class _Range:
    """An ordered axis. With a step, each level owns the stretch of [0, 1] that rounds to it."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        for name in ("low", "high") if self.step is None else ("low", "high", "step"):
            object.__setattr__(self, name, self._cast(name, getattr(self, name)))
        object.__setattr__(self, "log", checks.flag("log", self.log))
        width = self.high - self.low
        if not 0 <= width < 1e300:
            raise ValueError(f"low must be below high, by less than 1e300, or equal to it: {self}")
        if self.log and self.low <= 0:
            raise ValueError(f"a log scale needs low above zero: {self}")
        if self.step is not None and not (
            self.step > 0 and width / self.step < MAX_LEVELS and (self.size > 1 or not width)
        ):
            raise ValueError(f"step must be positive and give 2 to {MAX_LEVELS:,} levels: {self}")
        resolution = (self.step or width / 1e6) / max(abs(self.low), abs(self.high)) if width else 1.0
        if isinstance(self.low, float) and resolution < 3e-16:
            raise ValueError(f"the range or step is too fine for floating point; search an offset: {self}")

    def _cast(self, name: str, value: Any) -> float:
        return checks.finite(name, value)

    @cached_property
    def size(self) -> float:
        """The number of values, which is infinite without a step."""
        if self.low == self.high:
            return 1
        if self.step is None:
            return math.inf
        steps = _DECIMAL.divide(_DECIMAL.subtract(_decimal(self.high), _decimal(self.low)), _decimal(self.step))
        return math.floor(float(steps) + 1e-9) + 1

    @cached_property
    def _spacing(self) -> float:
        """The gap between levels, or 0 if there are none. A fixed value has no range, so its size stands in."""
        return abs(self.low) or 1.0 if self.low == self.high else self.step or 0.0

    @cached_property
    def _frame(self) -> tuple[float, float]:
        """The origin and width of the unit interval, on the axis's own scale."""
        start, stop = self.low, self.high
        if spacing := self._spacing:
            start = max(start - spacing / 2, start / 2) if self.log else start - spacing / 2
            stop = self.low + (self.size - 0.5) * spacing
        if self.log:
            start, stop = math.log(start), math.log(stop)
        return start, stop - start

    def _scale(self, values: Any) -> Any:
        origin, width = self._frame
        return ((np.log(values) if self.log else values) - origin) / width

    def _unscale(self, units: Any) -> Any:
        origin, width = self._frame
        return np.exp(origin + width * units) if self.log else origin + width * units

    def _index(self, units: Any) -> Any:
        return np.minimum(np.maximum(np.rint((self._unscale(units) - self.low) / self._spacing), 0), self.size - 1)

    def _check(self, name: str, value: Any) -> float:
        value = self._cast(name, value)
        if self.log and value <= 0:
            raise ValueError(f"{name} is on a log scale and must be above zero, got {value}")
        if abs(self._scale(value) - 0.5) > MAX_OVERSHOOT + 0.5:
            raise ValueError(f"{name} = {value} is over {MAX_OVERSHOOT} range widths outside {self}")
        return value

    def _encode(self, value: float) -> float:
        return float(self._scale(value))

    def _level(self, index: int) -> float:
        # Decimal arithmetic makes the third step of 0.1 read 0.3.
        exact = _DECIMAL.fma(index, _decimal(self._spacing), _decimal(self.low))
        return min(type(self.low)(exact), self.high)

    def _decode(self, unit: float) -> float:
        if self._spacing:
            return self._level(int(self._index(unit)))
        if not 0 < unit < 1:
            return self.low if unit <= 0 else self.high
        return min(max(float(self._unscale(unit)), self.low), self.high)

    def _snap(self, units: np.ndarray) -> np.ndarray:
        return self._scale(self.low + self._index(units) * self._spacing)


@dataclass(frozen=True)
class Real(_Range):
    """A real number from `low` to `high`, both included.

    Parameters
    ----------
    low, high : float
        The bounds. Equal bounds hold the dimension fixed.
    log : bool, default=False
        Search on a logarithmic scale; `low` must be above zero.
    step : float, optional
        Suggest only ``low``, ``low + step``, ``low + 2 * step`` and so on.
    """


@dataclass(frozen=True)
class Integer(_Range):
    """A whole number from `low` to `high`, both included.

    Parameters
    ----------
    low, high : int
        The bounds. Equal bounds hold the dimension fixed.
    log : bool, default=False
        Search on a logarithmic scale; `low` must be above zero.
    step : int, default=1
        The gap between suggested values.
    """

    _: KW_ONLY
    step: int = 1

    def __post_init__(self) -> None:
        self._cast("step", self.step)
        super().__post_init__()

    def _cast(self, name: str, value: Any) -> int:
        return checks.whole(name, value, -_LARGEST_INTEGER // 4, _LARGEST_INTEGER // 4)


def _same(first: Any, second: Any) -> bool:
    """Compare choices of any type. True is not 1, and arrays are compared whole."""
    if isinstance(first, bool | np.bool_) != isinstance(second, bool | np.bool_):
        return False
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return first is second or np.array_equal(first, second)
    try:
        return first is second or bool(first == second)
    except (TypeError, ValueError):  # no single truth value, as for two data frames
        return False


@dataclass(frozen=True, init=False)
class Categorical:
    """One of several unordered choices.

    Parameters
    ----------
    choices : sequence
        Up to 1,000 distinct objects of any type. They come back as given, never copied.
    """

    choices: tuple[Any, ...]

    def __init__(self, choices: Iterable[Any]) -> None:
        if isinstance(choices, str | bytes | Set | Mapping) or not isinstance(choices, Iterable):
            raise ValueError(f"choices must be a list or tuple, got {choices!r:.80}")
        listed = tuple(choice for _, choice in zip(range(MAX_CHOICES + 1), choices, strict=False))
        object.__setattr__(self, "choices", listed)
        if not 1 <= len(listed) <= MAX_CHOICES:
            raise ValueError(f"a Categorical takes 1 to {MAX_CHOICES:,} choices")
        for index, choice in enumerate(listed):
            if self._find("a choice", choice) != index:
                raise ValueError(f"the choice {choice!r:.80} is listed twice")

    @property
    def size(self) -> int:
        """The number of choices."""
        return len(self.choices)

    def _find(self, name: str, value: Any) -> int:
        # 1 and 1.0 are different choices (a count and a fraction, to scikit-learn), so type comes first.
        for index, choice in enumerate(self.choices):
            if type(choice) is type(value) and _same(choice, value):
                return index
        for index, choice in enumerate(self.choices):
            if _same(choice, value):
                return index
        raise ValueError(f"{name} must be one of {list(self.choices)!r:.200}, got {value!r:.80}")

    def _check(self, name: str, value: Any) -> Any:
        return self.choices[self._find(name, value)]

    def _encode(self, value: Any) -> float:
        return (self._find("a choice", value) + 0.5) / self.size

    def _level(self, index: int) -> Any:
        return self.choices[index]

    def _decode(self, unit: float) -> Any:
        return self.choices[min(int(unit * self.size), self.size - 1)]

    def _snap(self, units: np.ndarray) -> np.ndarray:
        return (np.minimum(np.floor(units * self.size), self.size - 1) + 0.5) / self.size


Dimension = Real | Integer | Categorical
