"""The search space that an Optuna study's trials reveal. An objective declares its parameters only as it runs."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from ..dimensions import Categorical, Dimension, Integer, Real
from ..space import MAX_DIMENSIONS

RECENT = 10  # trials that tell whether a parameter is still in use, and whether its range keeps moving
_POSITION = Real(0, 1)


def _dimension(distribution: BaseDistribution) -> Dimension:
    """Return a distribution as a dimension. A category's choices are their indices, as in Optuna's storage."""
    if isinstance(distribution, CategoricalDistribution):
        return Categorical(range(len(distribution.choices)))
    if isinstance(distribution, IntDistribution):
        return Integer(distribution.low, distribution.high, log=distribution.log, step=distribution.step)
    if isinstance(distribution, FloatDistribution):
        return Real(distribution.low, distribution.high, log=distribution.log, step=distribution.step)
    raise ValueError(f"{distribution} is not a known kind of distribution")


class Parameter:
    """One parameter as the model sees it.

    If its range is `moving`, as in ``suggest_float("y", 0, x)``, the model sees its position within each trial's range.
    """

    def __init__(self, key: str, distribution: BaseDistribution, moving: bool) -> None:
        self.key, self.distribution, self.moving = key, distribution, moving
        self.dimension = _POSITION if moving else _dimension(distribution)

    def coordinate(self, value: Any, distribution: BaseDistribution) -> float:
        """Return what the model sees of a value that was drawn from this distribution, or raise ValueError."""
        if self.moving:
            return _POSITION._check(self.key, _dimension(distribution)._encode(value))
        if isinstance(self.dimension, Categorical):
            return int(self.distribution.to_internal_repr(value))
        return self.dimension._check(self.key, value)

    def value(self, coordinate: float) -> Any:
        return self.distribution.to_external_repr(coordinate)


def at_position(distribution: BaseDistribution, position: float) -> Any:
    """Return the value that lies this far along a distribution's range."""
    return distribution.to_external_repr(_dimension(distribution)._decode(position))


def parameters(trials: Sequence[FrozenTrial], given: Mapping[str, BaseDistribution]) -> dict[str, Parameter]:
    """Return the parameters that the model can search, each with its `given` distribution or else its latest."""
    seen = defaultdict[str, list[BaseDistribution]](list)
    for trial in trials:
        for name, distribution in trial.distributions.items():
            seen[name].append(distribution)
    found: dict[str, Parameter] = {}
    for name in sorted({*seen, *given}):
        recent = seen[name][-RECENT:]
        moving = name not in given and sum(before != after for before, after in pairwise(recent)) > 1
        distribution = given.get(name) or recent[-1]
        if (moving or not distribution.single()) and len(found) < MAX_DIMENSIONS:
            with suppress(ValueError):  # One beyond our limits is sampled at random.
                found[name] = Parameter(f"p{len(found)}", distribution, moving)
    return found


def point(found: Mapping[str, Parameter], trial: FrozenTrial) -> dict[str, float]:
    """Return a trial's coordinates, by key. A value far outside the present range is left out."""
    coordinates = {}
    for name, value in trial.params.items():
        if parameter := found.get(name):
            with suppress(ValueError):
                coordinates[parameter.key] = parameter.coordinate(value, trial.distributions[name])
    return coordinates


def _condition(key: str, dimensions: Mapping[str, Dimension], points: Sequence[dict[str, float]]) -> str | None:
    """Return the simplest test of one other parameter that tells which points have this one."""
    tests = []
    for parent, dimension in dimensions.items():
        on = {point.get(parent, math.nan) for point in points if key in point}
        off = {point[parent] for point in points if key not in point and parent in point}
        if not off or on & off or any(map(math.isnan, on)):
            continue
        if isinstance(dimension, Categorical):
            tests.append((len(on | off), f"{parent} in {sorted(on)}"))
        elif min(on) > max(off):
            tests.append((len(on | off), f"{parent} > {min(on) / 2 + max(off) / 2!r}"))
        elif max(on) < min(off):
            tests.append((len(on | off), f"{parent} < {max(on) / 2 + min(off) / 2!r}"))
    return min(tests)[1] if tests else None


def space(
    found: Mapping[str, Parameter], trials: Sequence[FrozenTrial], points: Sequence[dict[str, float]]
) -> dict[str, Dimension]:
    """Return the dimensions by key, with the conditions that explain why some trials lack some of them.

    Only complete trials are evidence, since the others may have stopped before they reached a parameter.
    """
    dimensions = {parameter.key: parameter.dimension for parameter in found.values()}
    complete = [point for point, trial in zip(points, trials, strict=True) if trial.state == TrialState.COMPLETE]
    presence = {key: [key in point for point in complete] for key in dimensions}
    for key, present in presence.items():
        if any(present) and not all(present) and (when := _condition(key, dimensions, complete)):
            dimensions[key] = replace(dimensions[key], when=when)
    # A parameter that the objective has stopped asking for would only distract the search.
    tested = {dimension.when.split()[0] for dimension in dimensions.values() if dimension.when}
    return {
        key: dimension
        for key, dimension in dimensions.items()
        if dimension.when or key in tested or any(presence[key][-RECENT:]) or not any(presence[key])
    }
