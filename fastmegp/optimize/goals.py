"""What a campaign measures, and what it wants of each output."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._runtime import checks

MAX_OBJECTIVES = 6
MAX_OUTPUTS = 50
Readings = tuple[float, ...]  # one for each output, NaN where it is missing
Value = float | Mapping[str, float | None] | None  # what a caller tells
Aim = str | float  # "min", "max" or a target
Limit = tuple[float | None, float | None]


def _aim(name: str, aim: Any) -> Aim:
    if not isinstance(aim, str):
        return checks.finite(f"the target of {name!r}", aim)
    if aim not in ("min", "max"):
        raise ValueError(f'the objective {name!r} must be "min", "max" or a number to hit, not {aim!r:.80}')
    return aim


def _limit(name: str, limit: Any) -> tuple[float, float]:
    if not isinstance(limit, tuple | list) or len(limit) != 2:
        raise ValueError(f"the limit on {name!r} must be a pair (low, high), with None for no end, not {limit!r:.80}")
    low, high = (
        missing if end is None else checks.bounded(f"the limit on {name!r}", end)
        for end, missing in zip(limit, (-math.inf, math.inf), strict=True)
    )
    if low == high:
        raise ValueError(f"the limit on {name!r} leaves no room; widen it, or make {low} its target in objectives")
    if low > high or math.isinf(low) and math.isinf(high):
        raise ValueError(f"the limit on {name!r} needs at least one end, and low below high, not {limit!r:.80}")
    return low, high


@dataclass(frozen=True)
class Goals:
    """The outputs, with the objectives first. A campaign of plain numbers has one objective and no `names`."""

    names: tuple[str, ...]
    aims: tuple[Aim, ...]  # one for each objective
    ranges: tuple[tuple[float, float], ...]  # one for each output, infinite where it has no limit

    @classmethod
    def of(cls, objectives: Any = None, limits: Any = None, maximize: bool = False) -> "Goals":
        """Check the caller's arguments."""
        maximize, limits = checks.flag("maximize", maximize), {} if limits is None else limits
        if not isinstance(limits, Mapping):
            raise ValueError(f'limits must be a dict like {{"impurity": (None, 0.5)}}, got {limits!r:.80}')
        if objectives is None:
            if limits:
                raise ValueError('limits need named outputs, so name the objective too: objectives={"cost": "min"}')
            return cls((), ("max" if maximize else "min",), ((-math.inf, math.inf),))
        if maximize:
            raise ValueError('with objectives, leave maximize out and give each its direction: {"yield": "max"}')
        if not isinstance(objectives, Mapping) or not 1 <= len(objectives) <= MAX_OBJECTIVES:
            raise ValueError(f'objectives must be a dict of 1 to {MAX_OBJECTIVES} outputs, like {{"yield": "max"}}')
        names = tuple({**objectives, **limits})
        if len(names) > MAX_OUTPUTS or not all(isinstance(name, str) for name in names):
            raise ValueError(f"there may be at most {MAX_OUTPUTS} outputs, named by strings, got {names!r:.200}")
        ranges = [_limit(name, limits[name]) if name in limits else (-math.inf, math.inf) for name in names]
        return cls(names, tuple(_aim(name, aim) for name, aim in objectives.items()), tuple(ranges))

    @property
    def n_outputs(self) -> int:
        return len(self.ranges)

    @property
    def limited(self) -> list[int]:
        """The outputs that have a limit."""
        return [output for output, ends in enumerate(self.ranges) if ends != (-math.inf, math.inf)]

    @property
    def simple(self) -> bool:
        """Whether there is just one output to make high or low."""
        return self.n_outputs == 1 and isinstance(self.aims[0], str) and not self.limited

    @property
    def unread(self) -> Readings:
        """The readings of a trial that has none."""
        return (math.nan,) * self.n_outputs

    @property
    def objectives(self) -> dict[str, Aim] | None:
        """The caller's argument."""
        return dict(zip(self.names, self.aims, strict=False)) or None

    @property
    def limits(self) -> dict[str, Limit]:
        """The caller's argument."""
        return {
            name: (None if math.isinf(low) else low, None if math.isinf(high) else high)
            for output, (name, (low, high)) in enumerate(zip(self.names, self.ranges, strict=False))
            if output in self.limited
        }

    def sign(self, output: int) -> float:
        """Return −1 if an output is wanted high, and otherwise 1."""
        high = self.aims[output] == "max" if output < len(self.aims) else self.ranges[output][1] == math.inf
        return -1.0 if high else 1.0

    def read(self, value: Any) -> Readings:
        """Return the readings in what a caller tells. Anything that is None or not finite is missing."""
        if self.names and hasattr(value, "keys"):
            if unknown := [key for key in value.keys() if key not in self.names]:  # noqa: SIM118  It may be a Series.
                raise ValueError(f"the outputs are {list(self.names)}, so {unknown!r:.200} cannot be told")
            return tuple(_reading(repr(name), value.get(name)) for name in self.names)
        if self.n_outputs == 1:
            return (_reading("value", value),)
        if value is None or isinstance(value, float | np.floating) and not math.isfinite(value):
            return self.unread
        raise ValueError(f"the value must be a dict with the keys {list(self.names)}, not {value!r:.80}")

    def named(self, readings: Any) -> dict[str, Any]:
        """Return something for each output by name, or nothing if they have no names."""
        return dict(zip(self.names, readings, strict=False))

    def losses(self, readings: np.ndarray) -> np.ndarray:
        """Return a column for each objective, in which lower is better."""
        return np.column_stack(
            [
                self.sign(output) * readings[:, output] if isinstance(aim, str) else np.abs(readings[:, output] - aim)
                for output, aim in enumerate(self.aims)
            ]
        )

    def broken(self, readings: np.ndarray) -> np.ndarray:
        """Say which rows have a reading beyond a limit."""
        low, high = np.transpose(self.ranges)
        return ((readings < low) | (readings > high)).any(axis=1)

    def met(self, readings: np.ndarray) -> np.ndarray:
        """Say which rows meet every limit. A missing reading does not."""
        return ~(self.broken(readings) | np.isnan(readings[:, self.limited]).any(axis=1))


def _reading(name: str, value: Any) -> float:
    reading = math.nan if value is None else checks.number(name, value)
    return reading if math.isfinite(reading) else math.nan
