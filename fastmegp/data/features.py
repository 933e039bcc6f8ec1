"""Choosing the derived columns that leaves may read, from the inputs alone."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ..model.columns import Column, Input, Lookup, Missing, Ranked, Scaled, level_codes
from ..model.program import Program
from ..trees.layout import column_node
from .dataset import Dataset
from .table import kept_levels

_KNOTS = 17
_INDICATORS = 24  # commonest levels of a category that get a column each
_SKEWED = 0.95  # An input that correlates less than this with its ranks also gets a ranked column.


@dataclass(frozen=True)
class Features:
    """Derived columns, and which of them make up each view of the inputs.

    `centred` has every input: numbers standardised, categories as indicators, and flags for gaps.
    `ranked` has skewed numbers' ranks.
    """

    inputs: tuple[Input, ...]
    columns: tuple[Column, ...]
    views: dict[str, list[int]]

    def values(self, table: np.ndarray) -> np.ndarray:
        """Return every derived column on an encoded table: (columns, rows)."""
        leaves = list(column_node(np.arange(len(self.columns)))[:, None])
        return Program(self.inputs, self.columns, leaves, np.tile([-np.inf, np.inf], (len(leaves), 1))).terms(table)


def with_fills(table: np.ndarray, inputs: tuple[Input, ...]) -> tuple[Input, ...]:
    """Return the inputs with the table's medians to fill their gaps."""
    return _filled(inputs, medians(np.sort(table.T)))


def medians(ordered: np.ndarray) -> np.ndarray:
    """Return the lower median of each sorted row's values, or 0 if it has only gaps."""
    middle = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0) // 2  # Gaps sort last.
    return np.nan_to_num(ordered[np.arange(len(ordered)), middle])


def _filled(inputs: tuple[Input, ...], fills: np.ndarray) -> tuple[Input, ...]:
    pairs = zip(inputs, fills.tolist(), strict=True)
    return tuple(entry if entry.levels is not None else replace(entry, fill=fill) for entry, fill in pairs)


def derive(data: Dataset, training: np.ndarray, wanted: set[str]) -> Features:
    """Learn from the `training` rows the columns of the `wanted` views, and what fills each input's gaps."""
    table, inputs = data.table[training], data.inputs
    rows = len(table)
    ordered = np.sort(table.T)  # gaps last
    present = rows - np.isnan(ordered).sum(axis=1)
    fills = medians(ordered)
    if present.min() < rows:
        ordered = np.sort(np.where(np.isnan(ordered), fills[:, None], ordered))
    # Dividing by the range first keeps the squares of tiny numbers from underflowing.
    ranges = ordered[:, -1] - ordered[:, 0]
    varies = ranges > np.maximum(1e-14 * abs(fills), 1e-290)
    unit = (ordered - fills[:, None]) / np.where(varies, ranges, 1)[:, None]
    means, spreads = fills + unit.mean(axis=1) * ranges, unit.std(axis=1)
    ranks = np.linspace(-1, 1, rows)
    skewed = unit @ ranks < _SKEWED * spreads * ranks.std() * rows
    spreads *= ranges

    numbers: dict[Column, int] = {}
    views: dict[str, list[int]] = defaultdict(list)

    def add(column: Column, view: str) -> None:
        if view in wanted:
            views[view].append(numbers.setdefault(column, len(numbers)))

    for i, (entry, mean, spread) in enumerate(zip(inputs, means.tolist(), spreads.tolist(), strict=True)):
        if entry.levels is not None:
            for column in _indicators(data, i, training):
                add(column, "centred")
            continue
        if 0 < present[i] < rows:
            add(Missing(i), "centred")
        if not varies[i]:
            continue
        if i == data.time_input:  # A tree must not guess at the future, so for it time stops at the last row.
            add(Ranked(i, (float(ordered[i, 0]), float(ordered[i, -1])), (-(3**0.5), 3**0.5)), "centred")
            continue
        add(Scaled(i, mean if abs(mean) > 1e-6 * spread else 0.0, spread), "centred")
        if skewed[i] and not entry.part and "ranked" in wanted and (ranked := _ranked(i, ordered[i])):
            add(ranked, "ranked")
    if not numbers:  # Nothing varies, but leaves need something to read.
        add(Missing(0), "centred")
    return Features(_filled(inputs, fills), tuple(numbers), views)


def _ranked(index: int, ordered: np.ndarray) -> Ranked | None:
    knots = ordered[np.arange(_KNOTS) * (len(ordered) - 1) // (_KNOTS - 1)]
    knots = knots[np.concatenate([[True], knots[1:] - knots[:-1] > 1e-290])]
    middles = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / (2 * len(ordered))
    values = (middles - 0.5) * 12**0.5
    return Ranked(index, tuple(knots.tolist()), tuple(values.tolist())) if len(knots) > 2 else None


def count_levels(data: Dataset, index: int, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a category's `training` rows by `level_codes`, and which codes have enough to be learned.

    A fold has fewer rows of each level than the model will, so it asks for fewer in proportion.
    """
    entry = data.inputs[index]
    levels = len(entry.levels or ())
    counts = np.bincount(level_codes(data.table[training, index], levels), minlength=levels + 2)
    kept = kept_levels(np.round(counts[:levels] / training.mean()), data.min_level_rows, entry.n_rare)
    return counts, np.append(kept, [counts[levels] > 0, False])


def _indicators(data: Dataset, index: int, training: np.ndarray) -> list[Lookup]:
    """A level that is not known takes each indicator's mean, and with it about the average effect."""
    counts, known = count_levels(data, index, training)
    usable = known & (counts < counts.sum())
    chosen = np.argsort(-counts * usable, kind="stable")[: min(np.count_nonzero(usable), _INDICATORS)]
    tables = np.where(known, chosen[:, None] == np.arange(len(counts)), counts[chosen, None] / counts.sum())
    return [Lookup(index, tuple(table)) for table in tables.tolist()]
