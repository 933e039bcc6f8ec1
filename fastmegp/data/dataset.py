"""The rows that a fit learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..model.columns import Input, given
from .repeats import specimens
from .table import recount

_LEAST_WEIGHT = 1e-20  # of the largest. Lighter rows could have scaled targets whose squares overflow float32.


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """An encoded table with its targets. Every weight is positive."""

    table: np.ndarray  # (rows, inputs)
    inputs: tuple[Input, ...]
    targets: np.ndarray  # (rows, outputs)
    weights: np.ndarray
    groups: np.ndarray | None  # numbers from 0; rows with one number share a fold
    rows: np.ndarray  # each row's position in the user's table
    min_level_rows: int | None = None  # see `table.kept_levels`
    time: np.ndarray | None = None  # each row's, if later rows are to be forecast from earlier ones
    time_input: int | None = None  # the input that carries the trend: the time, or else a table's only date
    monotonic: Mapping[int, int] = field(default_factory=dict)  # by input: 1 for never falling, -1 for never rising

    def select(self, rows: np.ndarray) -> "Dataset":
        """Return these rows, encoded as they are here."""
        return replace(
            self,
            table=self.table[rows],
            targets=self.targets[rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            rows=self.rows[rows],
            time=None if self.time is None else self.time[rows],
        )

    def take(self, rows: np.ndarray) -> "Dataset":
        """Return the data set that these rows alone would have made, with only their levels."""
        part = self.select(rows)
        return replace(part, inputs=recount(part.table, self.inputs, self.min_level_rows))

    def without(self, rows: list[int]) -> "Dataset":
        """Return the data set less the rows at these positions in the user's table."""
        return self.take(np.flatnonzero(~np.isin(self.rows, rows))) if rows else self

    def standardised(self) -> tuple["Dataset", np.ndarray, float]:
        """Return the data with weights of mean 1 and targets of total variance 1, and the targets' centre and scale."""
        weights = np.maximum(self.weights, _LEAST_WEIGHT * self.weights.max())
        weights, rows = weights / weights.mean(), len(weights)
        centre = self.targets[0] + weights @ (self.targets - self.targets[0]) / rows
        unit = float(abs(self.targets - centre).max()) or 1.0  # keeps the squares from underflowing
        scale = unit * np.sqrt(np.sum(weights @ ((self.targets - centre) / unit) ** 2) / rows) or 1.0
        return replace(self, targets=(self.targets - centre) / scale, weights=weights), centre, float(scale)

    def merge_repeats(self) -> tuple["Dataset", np.ndarray]:
        """Return one row for each specimen, with its mean target and total weight, and the row that each row became.

        Least squares gives the same fit either way, but leaving one row out now leaves out a whole specimen.
        """
        columns = given(self.inputs)
        numeric = np.array([entry.levels is None for entry in columns])
        labels = specimens(self.table[:, : len(columns)], numeric, self.targets)
        if labels is None:
            return self, np.arange(len(self.table))
        if self.groups is not None:  # The user has said which rows belong together.
            labels = labels * (self.groups.max() + 1) + self.groups
        if self.time is not None:  # Readings at different times are no repeats.
            labels = labels * len(labels) + np.unique(self.time, return_inverse=True)[1]
        _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
        merged, index = self.take(np.sort(first)), np.argsort(np.argsort(first))[inverse]
        weights = np.bincount(index, self.weights)
        shifts = [np.bincount(index, self.weights * x) / weights for x in (self.targets - merged.targets[index]).T]
        return replace(merged, targets=merged.targets + np.transpose(shifts), weights=weights / weights.max()), index
