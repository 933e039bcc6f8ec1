"""A campaign's trials, as the optimiser keeps them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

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
    statuses: np.ndarray
    values: np.ndarray
    next_id: int

    @classmethod
    def of(cls, space: Space, maximize: bool, records: Iterable[Record] = (), next_id: int = 1) -> "History":
        """Return the history that holds these records."""
        records = tuple(records)
        points = np.reshape([space.encode(record.coordinates) for record in records], (-1, space.n_dims))
        statuses = np.array([record.status for record in records], dtype=str)
        return cls(space, maximize, records, points, statuses, np.array([record.value for record in records]), next_id)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def sign(self) -> float:
        """The factor that turns a value into a loss, and back."""
        return -1.0 if self.maximize else 1.0

    @cached_property
    def losses(self) -> np.ndarray:
        """The values, signed so that lower is better."""
        return self.sign * self.values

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

    def added(self, coordinates: Coordinates, status: str, value: float = math.nan) -> "History":
        """Return the history with a new trial at its end."""
        if len(self) >= MAX_TRIALS or self.next_id >= MAX_ID:
            raise ValueError(f"a campaign holds at most {MAX_TRIALS:,} trials")
        record = Record(self.next_id, coordinates, status, value)
        return self._spliced(len(self), [record], self.next_id + 1)

    def changed(self, row: int, coordinates: Coordinates, status: str, value: float) -> "History":
        """Return the history with one trial rewritten under its old id."""
        return self._spliced(row, [Record(self.records[row].id, coordinates, status, value)], self.next_id)

    def without(self, row: int) -> "History":
        """Return the history less one trial."""
        return self._spliced(row, [], self.next_id)

    def _spliced(self, row: int, records: list[Record], next_id: int) -> "History":
        """Put the records in place of one row, encoding only them."""
        new = History.of(self.space, self.maximize, records)
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(self, name)[:row], getattr(new, name), getattr(self, name)[row + 1 :]])
            for name in ("points", "statuses", "values")
        }
        return replace(
            self, records=self.records[:row] + new.records + self.records[row + 1 :], next_id=next_id, **arrays
        )
