"""Wild cells, such as typing slips, and numbers that stand for gaps.

A value is wild when it lies far beyond all the others, by the standard of the column's own tail. The logarithms of a
tail's successive distances from the median fall in steps whose size Hill's estimator measures, so a long tail
excuses a long step and a short tail does not.
"""

import re
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from .dataset import Dataset
from .features import medians

_TAIL = 30  # distances that measure the tail
_FEWEST = 8  # of them
_FALSE_ALARMS = 1e-3  # the chance that a power-law tail takes so long a step by itself
_LEAST_STEP = np.log(4.0)
_MATERIAL = 0.1  # Wild values matter when they add this share to the sum of the others' squares.
_ACCIDENTS = 0.1  # If more of the rows than this have a wild input, such values are part of the data.
_LONE = 2  # So few rows cannot teach a model what explains them.
_BLOCK_CELLS = 4_000_000


@dataclass(frozen=True)
class Outlier:
    """A wild cell, whose row the fit set aside.

    Attributes
    ----------
    row : int
        The position in the table that was given to `fit`, counting from 0.
    column : str or None
        The input's name, or None for the target.
    value : float
    """

    row: int
    column: str | None
    value: float

    def __str__(self) -> str:
        return f"{'y' if self.column is None else repr(self.column)} = {self.value:g} in row {self.row}"


def isolated(distances: np.ndarray, most: int) -> np.ndarray:
    """Return the positions of the at most `most` distances that stand apart from the tail of the rest."""
    count = min(most + _TAIL + 1, int(np.count_nonzero(distances)) * 2 // 3)
    if count <= _FEWEST:
        return np.empty(0, np.intp)
    repeats = np.unique(distances, return_counts=True)[1]
    if len(repeats) > _TAIL and (copies := np.gcd.reduce(repeats)) > 1:  # A pasted table is judged by one copy.
        order = np.argsort(-distances, kind="stable")
        return order[: copies * len(isolated(distances[order[::copies]], most))]
    order = np.argpartition(-distances, count)[:count]
    order = order[np.argsort(-distances[order], kind="stable")]
    logs = np.log(distances[order])
    for wild in np.flatnonzero(-np.diff(logs)[: min(most, count - _FEWEST)] > _LEAST_STEP)[::-1] + 1:
        tail = logs[wild : wild + 1 + min(_TAIL, max(_FEWEST, len(distances) // 6))]
        steps, relative = len(tail) - 1, np.minimum(distances / distances[order[wild]], 1e100)
        allowed = np.sum(tail - tail[-1]) * (_FALSE_ALARMS ** (-1 / steps) - 1)
        # Among whole numbers, a step from 1 to 5 may be one from 1.5 to 4.5.
        coarse = np.log(2.0) if tail[0] - tail[steps // 2] < 1e-9 else 0.0
        material = np.sum(relative[order[:wild]] ** 2) > _MATERIAL * np.sum(relative[relative <= 1] ** 2)
        if logs[wild - 1] - logs[wild] > max(allowed, _LEAST_STEP + coarse) and material:
            return order[:wild]
    return np.empty(0, np.intp)


def _distances(columns: np.ndarray) -> np.ndarray:
    """Return each value's distance from its column's median, and 0 for a gap. `columns` is (columns, rows)."""
    centres = medians(np.sort(columns[:, :: 1 + columns.shape[1] // 2048]))
    return np.fmax(abs(columns - centres[:, None]), 0)


def _most(rows: int) -> int:
    return max(3, rows // 50)


def _wild_inputs(data: Dataset) -> list[tuple[int, int]]:
    """Return the (row, input) of each wild cell."""
    numeric = np.flatnonzero([entry.levels is None and not entry.part for entry in data.inputs])
    rows, cells = len(data.table), []
    for block in np.array_split(numeric, 1 + len(numeric) * rows // _BLOCK_CELLS):
        distances = _distances(data.table.T[block])
        # Most columns are cleared at once: too many of their values are near the farthest.
        near = np.count_nonzero(distances > distances.max(axis=1, keepdims=True) / 4, axis=1)
        for i in np.flatnonzero((near > 0) & (near <= _most(rows))):
            if len(wild := isolated(distances[i], _most(rows))) and not _mark_a_class(data.targets, wild):
                cells += [(int(row), int(block[i])) for row in wild]
    return cells


def _mark_a_class(targets: np.ndarray, rows: np.ndarray) -> bool:
    """Whether more of `rows` are of one class than chance allows, as when huge amounts are the frauds."""
    if not np.isin(targets, (0, 1)).all():
        return False
    counts, shares = targets[rows].sum(axis=0).astype(np.int64), targets.mean(axis=0)
    chances = bdtrc(np.append(counts, len(rows) - counts) - 1, len(rows), np.append(shares, 1 - shares))
    return bool(chances.min() < _FALSE_ALARMS)


def _set_apart(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Which of `rows` have an input far outside the other rows' range, which may explain their targets."""
    others = np.ones((len(data.table), 1), bool)
    others[rows] = False
    low = np.fmin.reduce(data.table, where=others, initial=np.inf)
    high = np.fmax.reduce(data.table, where=others, initial=-np.inf)
    numeric = np.array([entry.levels is None for entry in data.inputs]) & (low <= high)
    values, low, high = data.table[rows][:, numeric], low[numeric], high[numeric]
    return ((values < 2 * low - high) | (values > 2 * high - low)).any(axis=1)


def _targets(data: Dataset, rows: np.ndarray) -> list[Outlier]:
    rows = rows[~_set_apart(data, rows)] if len(rows) else rows
    return [Outlier(int(data.rows[row]), None, float(data.targets[row, 0])) for row in rows]


def before_fitting(data: Dataset, measured_target: bool) -> list[Outlier]:
    """Return wild inputs in rows whose target is ordinary, and lone wild targets in rows whose inputs are."""
    cells, found = _wild_inputs(data), list[Outlier]()
    if measured_target:
        distances = _distances(data.targets.T)[0]
        found = _targets(data, isolated(distances, _LONE))
        if cells:  # A row that is extreme in both is a large specimen, not a slip.
            usual = np.delete(distances, [row for row, _ in cells]).max(initial=0)
            cells = [(row, i) for row, i in cells if distances[row] <= 1.5 * usual]
    if len({row for row, _ in cells}) <= max(_LONE, _ACCIDENTS * len(data.table)):
        found += [Outlier(int(data.rows[row]), data.inputs[i].name, float(data.table[row, i])) for row, i in cells]
    return found


def in_doubt(data: Dataset, wild: list[Outlier]) -> bool:
    """Whether more targets than those of the `wild` rows stand apart, so that `after_fitting` may find some."""
    far = isolated(_distances(data.targets.T)[0], _most(len(data.rows)))
    return not np.isin(data.rows[far], [cell.row for cell in wild]).all()


def after_fitting(data: Dataset, rows: np.ndarray, predicted: np.ndarray) -> list[Outlier]:
    """Return wild targets among `rows`: far outside the others' range, and not foreseen by held-out predictions."""
    y = data.targets[rows, 0]
    distances, errors, most = _distances(y[None])[0], abs(y - predicted), max(3, len(rows) // 200)
    suspects = np.union1d(isolated(distances, most), isolated(errors, most))
    # If hardly any other target differs from the median, these are the rare events that are to be predicted.
    if not len(suspects) or np.count_nonzero(np.delete(distances, suspects)) < _FEWEST:
        return []
    rest = np.delete(y, suspects)
    beyond = np.maximum(y[suspects] - rest.max(), rest.min() - y[suspects]) > np.ptp(rest) / 4
    unexplained = errors[suspects] > 0.75 * distances[suspects]
    # If the model foresaw some of them, they are a rare event with a cause.
    foreseen = np.count_nonzero(beyond & ~unexplained) > len(suspects) / 4
    return [] if foreseen else _targets(data, rows[suspects[beyond & unexplained]])


def gap_marker(values: np.ndarray) -> float | None:
    """Return a number such as -9999 that is repeated far from a column's other values, and so may mark gaps."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    for marker in (float(low), float(high)):
        nines = bool(re.fullmatch(r"-?99+(\.0|\.9+)", str(marker)))
        if not (nines or (marker < -1 and marker.is_integer())) or np.count_nonzero(values == marker) < 3:
            continue
        rest = np.unique(values[(values != marker) & (values == values)])
        if len(rest) < (2 if nines else 8):
            continue
        gap = abs(rest - marker).min()
        # The one negative value among amounts need not be as far away.
        sole = marker < 0 <= rest[0] and gap > 5 * (rest[min(len(rest) - 1, 4)] - rest[0])
        if sole or gap > rest[-1] - rest[0]:
            return marker
    return None
