"""A campaign's trials, as the optimiser keeps them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .space import Coordinates, Space

MAX_TRIALS = 100_000
MAX_ID = 2**53
STATUSES = PENDING, DONE, FAILED = "pending", "done", "failed"


class Record(NamedTuple):
    """One trial. Its value means something only when its status is `DONE`."""

    id: int
    coordinates: Coordinates
    status: str
    value: float = math.nan


@dataclass(frozen=True, eq=False)
class History:
    """The trials in order, with a row for each in every array.

    A change returns a new history. So a refused call leaves no trace, and a reader needs no lock.
    """

    space: Space
    maximize: bool
    records: tuple[Record, ...]
    points: np.ndarray  # in the unit cube
    next_id: int

    @classmethod
    def of(cls, space: Space, maximize: bool, records: Iterable[Record] = (), next_id: int = 1) -> "History":
        """Return the history that holds these records."""
        records = tuple(records)
        points = np.reshape([space.encode(record.coordinates) for record in records], (-1, space.n_dims))
        return cls(space, maximize, records, points, next_id)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def sign(self) -> float:
        """The factor that turns a value into a loss, and back."""
        return -1.0 if self.maximize else 1.0

    @cached_property
    def losses(self) -> np.ndarray:
        """The values, signed so that lower is better."""
        return self.sign * np.array([record.value for record in self.records], dtype=float)

    @cached_property
    def done(self) -> np.ndarray:
        """Which trials have a reading."""
        return self._having(DONE)

    @cached_property
    def pending(self) -> np.ndarray:
        """Which trials await a reading."""
        return self._having(PENDING)

    @property
    def failed(self) -> np.ndarray:
        """Which trials gave no reading."""
        return ~(self.done | self.pending)

    def _having(self, status: str) -> np.ndarray:
        return np.array([record.status == status for record in self.records], dtype=bool)

    def row(self, trial_id: int) -> int:
        """Return the row of the trial with this id."""
        for row, record in enumerate(self.records):
            if record.id == trial_id:
                return row
        raise ValueError(f"there is no trial {trial_id}")

    def added(self, coordinates: Coordinates, status: str, value: float = math.nan) -> "History":
        """Return the history with a new trial at its end."""
        if len(self) >= MAX_TRIALS or self.next_id >= MAX_ID:
            raise ValueError(f"a campaign holds at most {MAX_TRIALS:,} trials")
        records = (*self.records, Record(self.next_id, coordinates, status, value))
        points = np.concatenate([self.points, self.space.encode(coordinates)[None]])
        return replace(self, records=records, points=points, next_id=self.next_id + 1)

    def changed(self, row: int, coordinates: Coordinates, status: str, value: float) -> "History":
        """Return the history with one trial rewritten under its old id."""
        records, points = list(self.records), self.points.copy()
        records[row] = Record(records[row].id, coordinates, status, value)
        points[row] = self.space.encode(coordinates)
        return replace(self, records=tuple(records), points=points)

    def without(self, row: int) -> "History":
        """Return the history less one trial."""
        records = self.records[:row] + self.records[row + 1 :]
        return replace(self, records=records, points=np.delete(self.points, row, axis=0))
