"""Changes to a history that take more than one trial into account. Each returns a new one, or raises ValueError."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .candidates import check_possible
from .goals import Goals, Readings
from .history import History, Record, status_of
from .space import Coordinates, Space

KEEP: Any = object()  # the default of an argument for which None means something
Result = tuple[Coordinates, Readings]


def checked(history: History, results: Any, partial: bool = False) -> list[Result]:
    """Check a caller's pairs of a point and a value."""
    if isinstance(results, Mapping) or not isinstance(results, Iterable):
        raise ValueError(f"the results must be pairs of a point and a value, got {results!r:.80}")
    found = []
    for number, pair in enumerate(results, 1):
        try:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise ValueError(f"expected a pair of a point and a value, got {pair!r:.80}")
            found.append((history.space.check(pair[0], partial), history.goals.read(pair[1])))
        except ValueError as error:
            raise ValueError(f"result {number}: {error}") from None
    return found


def _awaited(history: History, coordinates: Coordinates) -> int | None:
    """Return the row of the pending trial at a point, to within rounding."""
    if not len(waiting := np.flatnonzero(history.pending)):
        return None
    gaps = (np.abs(history.points[waiting] - history.space.encode(coordinates)) / history.space.rounding).max(axis=1)
    return int(waiting[gaps.argmin()]) if gaps.min() <= 1 else None


def told(history: History, results: list[Result]) -> tuple[History, list[int]]:
    """Let each result finish the pending trial at its point, or else make a new one. Return their rows too."""
    rows, new = [], []
    for coordinates, readings in results:
        if (row := _awaited(history, coordinates)) is None:
            new.append((coordinates, status_of(readings), readings))
            rows.append(len(history) + len(new) - 1)
        else:
            history = history.changed(row, coordinates, status_of(readings), readings)
            rows.append(row)
    return history.added(new) if new else history, rows


def _revised_space(old: Space, spec: Any, constraints: Any, candidates: Any) -> Space:
    if spec is None:
        spec = old.spec
    elif old.names:
        if not isinstance(spec, Mapping) or not set(spec) <= set(old.names):
            raise ValueError(f"the space must be a dict with some of the keys {old.names}, got {spec!r:.200}")
        spec = dict(old.spec) | dict(spec)  # type: ignore[arg-type]
    elif not isinstance(spec, list | tuple | np.ndarray) or len(spec) != old.n_dims:
        raise ValueError(f"the space must be a list of {old.n_dims} dimensions, got {spec!r:.200}")
    if candidates is KEEP:
        candidates = None if old.table is None else [old.point(coordinates) for coordinates in old.table]
    space = Space(spec, old.constraints if constraints is KEEP else constraints, candidates)
    check_possible(space)
    return space


def _revised_goals(old: Goals, objectives: Any, limits: Any) -> Goals:
    if objectives is KEEP and limits is KEEP:
        return old
    objectives, limits = old.objectives if objectives is KEEP else objectives, old.limits if limits is KEEP else limits
    return Goals.of(objectives, limits, objectives is None and old.aims[0] == "max")


def _moved(record: Record, old: History, space: Space, goals: Goals) -> Record:
    """Express a trial in a new space and new outputs, without losing any of it."""
    x = old.space.point(record.coordinates)
    coordinates = space.check(x)
    if space.names and (lost := set(x) - set(space.point(coordinates))):
        raise ValueError(f"it would lose its value of {min(lost)!r}")
    # Plain numbers become the readings of the first objective.
    readings = dict(zip(old.goals.names or goals.names[:1] or [None], record.readings, strict=True))
    names = goals.names or (None,)
    if dropped := [name for name, reading in readings.items() if name not in names and not np.isnan(reading)]:
        raise ValueError(f"it would lose its reading of {dropped[0]!r}; keep that output, with a wide limit if need be")
    return record._replace(coordinates=coordinates, readings=tuple(readings.get(name, np.nan) for name in names))


def revised(old: History, spec: Any, constraints: Any, objectives: Any, limits: Any, candidates: Any) -> History:
    """Return the same trials under new settings, as `Optimizer.revise` takes them."""
    space = _revised_space(old.space, spec, constraints, candidates)
    goals, records = _revised_goals(old.goals, objectives, limits), []
    for record in old.records:
        try:
            records.append(_moved(record, old, space, goals))
        except ValueError as error:
            raise ValueError(f"trial {record.id} does not fit the new settings: {error}") from None
    return History.of(space, goals, records, old.next_id)
