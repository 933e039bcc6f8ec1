"""A campaign's trials, as the optimiser keeps them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .goals import Goals, Readings
from .space import SLACK, Coordinates, Space

MAX_TRIALS = 100_000
MAX_ID = 2**53
STATUSES = PENDING, DONE, FAILED = "pending", "done", "failed"


class Record(NamedTuple):
    """One trial. It is `DONE` if it has any reading; the others are NaN."""

    id: int
    coordinates: Coordinates
    status: str
    readings: Readings


def status_of(readings: Readings) -> str:
    """Return the status of a finished trial."""
    return FAILED if np.isnan(readings).all() else DONE


@dataclass(frozen=True, eq=False)
class History:
    """The trials in order, with a row for each in every array.

    A change returns a new history. So a refused call leaves no trace, and a reader needs no lock.
    """

    space: Space
    goals: Goals
    records: tuple[Record, ...]
    points: np.ndarray  # in the unit cube
    statuses: np.ndarray
    readings: np.ndarray  # a column for each output, NaN where it is missing
    next_id: int

    @classmethod
    def of(cls, space: Space, goals: Goals, records: Iterable[Record] = (), next_id: int = 1) -> "History":
        """Return the history that holds these records."""
        records = tuple(records)
        points = np.reshape([space.encode(record.coordinates) for record in records], (-1, space.n_dims))
        statuses = np.array([record.status for record in records], dtype=str)
        readings = np.reshape([record.readings for record in records], (-1, goals.n_outputs))
        return cls(space, goals, records, points, statuses, readings, next_id)

    def __len__(self) -> int:
        return len(self.records)

    @cached_property
    def losses(self) -> np.ndarray:
        """A column for each objective, in which lower is better."""
        return self.goals.losses(self.readings)

    @cached_property
    def feasible(self) -> np.ndarray:
        """Which trials are known to meet the limits, and meet the constraints too."""
        return self.done & self.goals.met(self.readings) & self.space.meets(self.points, SLACK)

    @cached_property
    def allowed(self) -> np.ndarray:
        """Which trials lie within the bounds and constraints."""
        return self.space.within(self.points) & self.space.meets(self.points, SLACK)

    @cached_property
    def done(self) -> np.ndarray:
        """Which trials have a reading."""
        return self.statuses == DONE

    @cached_property
    def pending(self) -> np.ndarray:
        """Which trials await a reading."""
        return self.statuses == PENDING

    @cached_property
    def failed(self) -> np.ndarray:
        """Which trials gave no reading."""
        return self.statuses == FAILED

    def row(self, trial_id: int) -> int:
        """Return the row of the trial with this id."""
        for row, record in enumerate(self.records):
            if record.id == trial_id:
                return row
        raise ValueError(f"there is no trial {trial_id}")

    def added(self, trials: Iterable[tuple[Coordinates, str, Readings]]) -> "History":
        """Return the history with new trials at its end."""
        records = [Record(trial_id, *trial) for trial_id, trial in enumerate(trials, self.next_id)]
        if len(self) + len(records) > MAX_TRIALS or self.next_id + len(records) > MAX_ID:
            raise ValueError(f"a campaign holds at most {MAX_TRIALS:,} trials")
        return self._spliced(len(self), records, self.next_id + len(records))

    def awaiting(self, coordinates: Coordinates) -> "History":
        """Return the history with a pending trial at its end."""
        return self.added([(coordinates, PENDING, self.goals.unread)])

    def changed(self, row: int, coordinates: Coordinates, status: str, readings: Readings) -> "History":
        """Return the history with one trial rewritten under its old id."""
        return self._spliced(row, [Record(self.records[row].id, coordinates, status, readings)], self.next_id)

    def without(self, row: int) -> "History":
        """Return the history less one trial."""
        return self._spliced(row, [], self.next_id)

    def _spliced(self, row: int, records: list[Record], next_id: int) -> "History":
        """Put the records in place of one row, encoding only them."""
        new = History.of(self.space, self.goals, records)
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(self, name)[:row], getattr(new, name), getattr(self, name)[row + 1 :]])
            for name in ("points", "statuses", "readings")
        }
        return replace(
            self, records=self.records[:row] + new.records + self.records[row + 1 :], next_id=next_id, **arrays
        )
