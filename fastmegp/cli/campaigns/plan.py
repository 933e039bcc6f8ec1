"""A campaign's settings and outputs by name. One made in Python may have no names of its own."""

import math
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ...optimize import Categorical, Optimizer, Real, Trial
from ..names import loose

READING = "reading"  # what an output without a name is called
TRIAL = "campaign trial"  # heads our numbers in a sheet. People's own sheets often have a column called "trial".


def text(value: Any) -> str:
    """Return a number or a choice as it is printed."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def check_distinct(names: list[str]) -> None:
    """Refuse names that could not head the columns of one sheet."""
    for name, count in Counter(names).items():
        if count > 1 or name != TRIAL and loose(name) == loose(TRIAL):
            raise ValueError(f"{name!r} would head two columns of a sheet; give each setting and output its own name")


class Plan:
    """What an optimiser varies and measures. Its trials may change; after `Optimizer.revise`, make a new plan."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self._has_names = isinstance(optimizer.space, dict)
        self.settings = self.named(optimizer.space)
        self.aims = optimizer.objectives or {READING: "max" if optimizer.maximize else "min"}
        self.limits = optimizer.limits
        self.outputs = list(self.aims | self.limits)

    @cached_property
    def n_candidates(self) -> int:
        return len(self.optimizer.candidates or ())

    def named(self, values: Any) -> dict[str, Any]:
        """Return a point or the space by name."""
        return dict(values) if self._has_names else {f"x{i}": value for i, value in enumerate(values)}

    def point(self, values: dict[str, Any]) -> Any:
        """Return named values as the optimiser takes them."""
        return values if self._has_names else [values[name] for name in self.settings]

    def checked(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return the values as a trial would hold them, without the settings that are switched off."""
        space = self.optimizer._space
        return self.named(space.point(space.check(self.point(values))))

    def broken(self, values: dict[str, Any]) -> list[str]:
        """Return the constraints that the values break by more than weighing would."""
        space = self.optimizer._space
        return space.broken(space.check(self.point(values))) if space.constraints else []

    def stray(self, name: str, value: Any) -> str | None:
        """Say so if a value lies outside its setting's range."""
        axis = self.settings[name]
        if isinstance(axis, Categorical) or axis.low <= value <= axis.high:
            return None
        return f"{name}={text(value)} is outside its range of {text(axis.low)} to {text(axis.high)}"

    def shown(self, name: str, value: Any) -> Any:
        """Cut a stepless value to about a millionth of its range, or on a log scale of itself."""
        axis = self.settings[name]
        if not isinstance(axis, Real) or axis.size < math.inf or self.n_candidates:
            return value
        scale = min(axis.high - axis.low, value if axis.log else math.inf)
        return round(float(value), 5 - math.floor(math.log10(scale)))

    def readings(self, trial: Trial) -> dict[str, float]:
        """Return the readings that a trial has."""
        outputs = trial.outputs or {READING: trial.value}
        return {name: value for name, value in outputs.items() if not math.isnan(value)}

    def value(self, readings: Mapping[str, float | None]) -> Any:
        """Return a trial's readings as the optimiser takes them. With none, the trial has failed."""
        values = {name: readings.get(name) for name in self.outputs}
        return values if self.optimizer.objectives else values[READING]

    def exceeded(self, trial: Trial) -> list[str]:
        """Return the outputs whose readings are beyond their limits."""
        return [
            name
            for name, (low, high) in self.limits.items()
            if low is not None and trial.outputs[name] < low or high is not None and trial.outputs[name] > high
        ]

    def trial(self, trial_id: int) -> Trial:
        for trial in self.optimizer.trials:
            if trial.id == trial_id:
                return trial
        raise ValueError(f"there is no trial {trial_id}; campaign status lists them")
