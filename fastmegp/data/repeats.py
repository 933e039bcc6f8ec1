"""Telling repeats of one specimen, which must share a fold, from rows that merely have the same levels."""

import numpy as np

_COARSE = 20  # A numeric column with no more distinct values than this holds levels, not measurements.
_OFTEN = 10  # rows for each distinct one
_AGREEING = 0.1  # the share of the target's variance within repeats that still counts as copies of one value
_BLOCK_CELLS = 1_000_000


def _fingerprints(table: np.ndarray) -> np.ndarray:
    """Hash each row to 64 bits."""
    multipliers = np.random.default_rng(0).integers(2**63, size=table.shape[1], dtype=np.uint64) * 2 + 1
    parts = []
    for block in np.array_split(table, 1 + table.size // _BLOCK_CELLS):
        bits = np.where(np.isnan(block), np.inf, block + 0.0).view(np.uint64)  # one gap, and one zero
        bits = (bits ^ bits >> np.uint64(32)) * multipliers
        parts.append(np.sum((bits ^ bits >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15), axis=1))
    return np.concatenate(parts)


def specimens(table: np.ndarray, numeric: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
    """Number the rows so that repeats of one specimen share a number, or return None if there are none.

    Rows with equal inputs are repeats unless new rows would match them too: when the columns have so few values that
    rows match by chance, or when the table is made of levels and they recur often or with other targets.

    Parameters
    ----------
    table : (rows, inputs), encoded
    numeric : (inputs,) whether each input is a number rather than a category
    targets : (rows, outputs)
    """
    prints = _fingerprints(table)
    if np.diff(np.sort(prints)).all():
        return None
    _, pattern, sizes = np.unique(prints, return_inverse=True, return_counts=True)
    rows, counts = len(table), [np.unique(column, return_counts=True)[1] for column in table.T]
    measured = any(len(count) > _COARSE for count, number in zip(counts, numeric, strict=True) if number)

    def matching(sizes: np.ndarray) -> float:
        return float(sizes @ (sizes - 1) / (rows * (rows - 1)))

    alone = measured and sum(len(count) > 1 for count in counts) == 1  # One column always matches itself by chance.
    if not alone and np.prod([matching(count) for count in counts]) > matching(sizes) / 2:
        return None
    if not measured and (rows >= _OFTEN * len(sizes) or not _agree(targets, pattern, sizes)):
        return None
    level = sizes[pattern] > max(_OFTEN, rows / 20)  # such as an idle state, among measurements
    return None if level.all() else np.where(level, len(sizes) + np.arange(rows), pattern)


def _agree(targets: np.ndarray, pattern: np.ndarray, sizes: np.ndarray) -> bool:
    centred = targets - targets.mean(axis=0)
    centred /= abs(centred).max() or 1.0
    total = np.sum(centred**2)
    within = total - sum(np.sum(np.bincount(pattern, column) ** 2 / sizes) for column in centred.T)
    return bool(within / (len(targets) - len(sizes)) <= _AGREEING * total / len(targets))
