"""Choosing the derived columns that leaves may read, from the inputs alone."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ..model.columns import Column, Input, Lookup, Missing, Ranked, Scaled, level_codes

_KNOTS = 17
_INDICATORS = 24  # commonest levels of a category that get a column each
_SKEWED = 0.95  # An input that correlates less than this with its ranks also gets a ranked column.


@dataclass(frozen=True)
class Features:
    """Derived columns, and which of them make up each view of the inputs.

    `centred` has every input: numbers standardised, categories as indicators, and flags for gaps.
    `natural` is the same with numbers scaled but not shifted, which keeps the form of ratios, roots
    and logarithms. `ranked` has skewed numbers' ranks.
    """

    inputs: tuple[Input, ...]
    columns: tuple[Column, ...]
    views: dict[str, list[int]]


def derive(table: np.ndarray, inputs: tuple[Input, ...], wanted: set[str]) -> Features:
    """Choose columns for the `wanted` views of an encoded table, and what fills each input's gaps."""
    rows = len(table)
    ordered = np.sort(table.T)  # gaps last
    present = rows - np.isnan(ordered).sum(axis=1)
    fills = np.nan_to_num(ordered[np.arange(len(inputs)), np.maximum(present - 1, 0) // 2])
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

    def add(column: Column, *names: str) -> None:
        for name in wanted.intersection(names):
            views[name].append(numbers.setdefault(column, len(numbers)))

    for i, (entry, mean, spread) in enumerate(zip(inputs, means.tolist(), spreads.tolist(), strict=True)):
        if entry.levels is not None:
            for column in _indicators(i, table[:, i], len(entry.levels)):
                add(column, "centred", "natural")
            continue
        if 0 < present[i] < rows:
            add(Missing(i), "centred", "natural")
        if not varies[i]:
            continue
        centred = Scaled(i, mean if abs(mean) > 1e-6 * spread else 0.0, spread)
        add(centred, "centred")
        # Far from zero, float32 could not tell the unshifted values apart.
        shifted = centred.shift and abs(mean) < 100 * spread
        add(Scaled(i, 0.0, float(np.hypot(mean, spread))) if shifted else centred, "natural")
        if skewed[i] and "ranked" in wanted and (ranked := _ranked(i, ordered[i])):
            add(ranked, "ranked")
    if not numbers:  # Nothing varies, but leaves need something to read.
        add(Missing(0), "centred", "natural")
    filled = (e if e.levels is not None else replace(e, fill=x) for e, x in zip(inputs, fills.tolist(), strict=True))
    return Features(tuple(filled), tuple(numbers), views)


def _ranked(index: int, ordered: np.ndarray) -> Ranked | None:
    knots = np.unique(ordered[np.arange(_KNOTS) * (len(ordered) - 1) // (_KNOTS - 1)])
    knots = knots[np.diff(knots, prepend=-np.inf) > 1e-290]
    middles = (ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")) / (2 * len(ordered))
    values = (middles - 0.5) * 12**0.5
    return Ranked(index, tuple(knots.tolist()), tuple(values.tolist())) if len(knots) > 2 else None


def _indicators(index: int, values: np.ndarray, levels: int) -> list[Lookup]:
    counts = np.bincount(level_codes(values, levels), minlength=levels + 2)
    seen = np.count_nonzero(counts)
    if seen < 2:
        return []
    chosen = np.argsort(-counts[:-1], kind="stable")[: min(np.count_nonzero(counts[:-1]), _INDICATORS)]
    return [Lookup(index, tuple((np.arange(levels + 2) == level).astype(float).tolist())) for level in chosen]
