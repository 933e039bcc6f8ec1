"""The axes of a search space, and how each maps to the unit interval."""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import KW_ONLY, dataclass, fields
from decimal import Context, Decimal
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from .._runtime import checks

MAX_LEVELS = 10**12
MAX_CHOICES = 1_000
MAX_DESCRIPTORS = 10_000
MAX_COMPONENTS = 4  # the model sees this many descriptors, or else their principal components
MAX_OVERSHOOT = 100  # how many range widths outside the bounds a told value may lie
_LARGEST_INTEGER = 2**53
_DECIMAL = Context(prec=60)  # the caller's decimal context must not change a step


def _decimal(value: float) -> Decimal:
    return Decimal(repr(value))


def _listed(name: str, items: Any, most: int) -> tuple[Any, ...]:
    if isinstance(items, str | bytes | Set | Mapping) or not isinstance(items, Iterable):
        raise ValueError(f"{name} must be a list or tuple, got {items!r:.80}")
    listed = tuple(islice(items, most + 1))
    if not 1 <= len(listed) <= most:
        raise ValueError(f"there must be 1 to {most:,} {name}")
    return listed


class _Axis:
    """What every kind of dimension shares."""

    def __repr__(self: Any) -> str:
        settings = {field.name: getattr(self, field.name) for field in fields(self)}
        shown = (f"{name}={value!r}" for name, value in settings.items() if value is not None or name == "step")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _levels(self: Any) -> np.ndarray:
        """Return the place of every level in the unit interval."""
        return (np.arange(self.size) + 0.5) / self.size


@dataclass(frozen=True, repr=False)
class _Range(_Axis):
    """An ordered axis. With a step, each level owns the stretch of [0, 1] that rounds to it."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None
    when: str | None = None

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

    def _stretch(self, values: np.ndarray) -> np.ndarray | float:
        """Return how fast the value changes along the unit interval."""
        return self._frame[1] * values if self.log else self._frame[1]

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

    def _levels(self) -> np.ndarray:
        return self._scale(self.low + np.arange(self.size) * self._spacing)

    def _decode(self, unit: float) -> float:
        if self._spacing:
            return self._level(int(self._index(unit)))
        if not 0 < unit < 1:
            return self.low if unit <= 0 else self.high
        return min(max(float(self._unscale(unit)), self.low), self.high)

    def _snap(self, units: np.ndarray) -> np.ndarray:
        return self._scale(self.low + self._index(units) * self._spacing)


@dataclass(frozen=True, repr=False)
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
    when : str, optional
        A condition on other dimensions, such as ``"kernel == 'rbf'"``. Points that fail it lack this dimension.
    """


@dataclass(frozen=True, repr=False)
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
    when : str, optional
        A condition on other dimensions, such as ``"kernel == 'rbf'"``. Points that fail it lack this dimension.
    """

    _: KW_ONLY
    step: int = 1

    def __post_init__(self) -> None:
        self._cast("step", self.step)
        super().__post_init__()

    def _cast(self, name: str, value: Any) -> int:
        return checks.whole(name, value, -_LARGEST_INTEGER // 4, _LARGEST_INTEGER // 4)


@dataclass(frozen=True, init=False, repr=False)
class Ordinal(_Axis):
    """One of a few numbers, which need not be evenly spaced.

    The model takes neighbouring levels to be equally far apart, so ``[1, 10, 100]`` needs no log scale.

    Parameters
    ----------
    levels : sequence of numbers
        Up to 1,000 distinct numbers, in any order. Ints come back as ints.
    when : str, optional
        A condition on other dimensions, such as ``"kernel == 'rbf'"``. Points that fail it lack this dimension.
    """

    levels: tuple[float, ...]
    when: str | None

    def __init__(self, levels: Iterable[float], *, when: str | None = None) -> None:
        numbers = sorted(self._cast("a level", level) for level in _listed("levels", levels, MAX_CHOICES))
        if len(set(numbers)) < len(numbers) or not numbers[-1] - numbers[0] < 1e300:
            raise ValueError(f"the levels must differ from one another, by less than 1e300: {numbers!r:.200}")
        object.__setattr__(self, "levels", tuple(numbers))
        object.__setattr__(self, "when", when)

    @property
    def size(self) -> int:
        """The number of levels."""
        return len(self.levels)

    @property
    def low(self) -> float:
        """The lowest level."""
        return self.levels[0]

    @property
    def high(self) -> float:
        """The highest level."""
        return self.levels[-1]

    @cached_property
    def _knots(self) -> tuple[np.ndarray, np.ndarray]:
        """The levels and their places in the unit interval, with a far knot at each end for told values."""
        reach = self.high - self.low or abs(self.low) or 1.0
        values = np.array([self.low - MAX_OVERSHOOT * reach, *self.levels, self.high + MAX_OVERSHOOT * reach], float)
        return values, np.array([-MAX_OVERSHOOT, *(np.arange(self.size) + 0.5) / self.size, 1 + MAX_OVERSHOOT])

    def _cast(self, name: str, value: Any) -> float:
        number = checks.finite(name, value)
        return int(value) if isinstance(value, int | np.integer) and number == value else number

    def _scale(self, values: Any) -> Any:
        return np.interp(values, *self._knots)

    def _unscale(self, units: Any) -> Any:
        return np.interp(units, *self._knots[::-1])

    def _stretch(self, values: np.ndarray) -> float:
        return self.high - self.low

    def _check(self, name: str, value: Any) -> float:
        value = self._cast(name, value)
        if not self._knots[0][0] <= value <= self._knots[0][-1]:
            raise ValueError(f"{name} = {value} is over {MAX_OVERSHOOT} range widths outside {self}")
        level = self._decode(self._encode(value))
        return level if math.isclose(level, value, rel_tol=1e-12) else value

    def _encode(self, value: float) -> float:
        return float(self._scale(value))

    def _decode(self, unit: float) -> float:
        return self.levels[_bin(unit, self.size)]

    def _snap(self, units: np.ndarray) -> np.ndarray:
        return (_bin(units, self.size) + 0.5) / self.size


def _bin(units: Any, size: int) -> Any:
    """Return which of `size` equal parts of the unit interval holds each value."""
    return np.minimum(np.maximum(units * size, 0), size - 1).astype(np.intp)


def same(first: Any, second: Any) -> bool:
    """Compare choices of any type. True is not 1, and arrays are compared whole."""
    if isinstance(first, bool | np.bool_) != isinstance(second, bool | np.bool_):
        return False
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return first is second or np.array_equal(first, second)
    try:
        return first is second or bool(first == second)
    except (TypeError, ValueError):  # no single truth value, as for two data frames
        return False


@dataclass(frozen=True, init=False, repr=False)
class Categorical(_Axis):
    """One of several unordered choices.

    Parameters
    ----------
    choices : sequence
        Up to 1,000 distinct objects of any type. They come back as given, never copied.
    descriptors : dict, sequence or DataFrame, optional
        Numbers that describe each choice, such as a solvent's polarity and boiling point, so that a result
        also says something about similar choices. Give a dict from choices to numbers or lists of numbers, a
        pandas frame indexed by choice, or one row for each choice in order. Their units do not matter.
    when : str, optional
        A condition on other dimensions, such as ``"kernel == 'rbf'"``. Points that fail it lack this dimension.
    """

    choices: tuple[Any, ...]
    descriptors: tuple[tuple[float, ...], ...] | None
    when: str | None

    def __init__(self, choices: Iterable[Any], *, descriptors: Any = None, when: str | None = None) -> None:
        object.__setattr__(self, "choices", _listed("choices", choices, MAX_CHOICES))
        for index, choice in enumerate(self.choices):
            if self._find("a choice", choice) != index:
                raise ValueError(f"the choice {choice!r:.80} is listed twice")
        object.__setattr__(self, "descriptors", None if descriptors is None else self._read(descriptors))
        object.__setattr__(self, "when", when)

    def _read(self, descriptors: Any) -> tuple[tuple[float, ...], ...]:
        """Return a row of numbers for each choice, in order."""
        if hasattr(descriptors, "loc"):
            descriptors = dict(zip(descriptors.index, descriptors.to_numpy(), strict=True))
        if isinstance(descriptors, Mapping):
            if lacking := [choice for choice in self.choices if choice not in descriptors]:
                raise ValueError(f"the descriptors have no entry for the choices {lacking!r:.200}")
            descriptors = [descriptors[choice] for choice in self.choices]
        rows = [
            _listed("descriptors", row if np.iterable(row) else [row], MAX_DESCRIPTORS)
            for row in _listed("rows of descriptors", descriptors, MAX_CHOICES)
        ]
        if len(rows) != self.size or len(set(map(len, rows))) > 1:
            raise ValueError(f"each of the {self.size} choices needs the same number of descriptors")
        return tuple(
            tuple(checks.finite(f"a descriptor of {choice!r:.80}", value, -1e300, 1e300) for value in row)
            for choice, row in zip(self.choices, rows, strict=True)
        )

    @cached_property
    def _features(self) -> np.ndarray:
        """What the model sees of the descriptors: a row for each choice, and columns that span at most 1."""
        table = np.array(self.descriptors or [()] * self.size)
        table = table[:, np.ptp(table, axis=0) > 0]
        table = (table - table.min(axis=0)) / np.ptp(table, axis=0)
        if table.shape[1] <= MAX_COMPONENTS:
            return table
        left, sizes, _ = np.linalg.svd((table - table.mean(axis=0)) / table.std(axis=0), full_matrices=False)
        components = (left * sizes)[:, : min(MAX_COMPONENTS, self.size - 1)]
        return components / np.ptp(components, axis=0).max()

    @property
    def size(self) -> int:
        """The number of choices."""
        return len(self.choices)

    def _find(self, name: str, value: Any) -> int:
        # 1 and 1.0 are different choices (a count and a fraction, to scikit-learn), so type comes first.
        for index, choice in enumerate(self.choices):
            if type(choice) is type(value) and same(choice, value):
                return index
        for index, choice in enumerate(self.choices):
            if same(choice, value):
                return index
        raise ValueError(f"{name} must be one of {list(self.choices)!r:.200}, got {value!r:.80}")

    def _check(self, name: str, value: Any) -> Any:
        return self.choices[self._find(name, value)]

    def _encode(self, value: Any) -> float:
        return (self._find("a choice", value) + 0.5) / self.size

    def _index(self, units: Any) -> Any:
        return _bin(units, self.size)

    def _decode(self, unit: float) -> Any:
        return self.choices[self._index(unit)]

    def _snap(self, units: np.ndarray) -> np.ndarray:
        return (self._index(units) + 0.5) / self.size


Dimension = Real | Integer | Ordinal | Categorical
