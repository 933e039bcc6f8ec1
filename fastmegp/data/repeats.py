"""Telling repeats of one specimen, which must share a fold, from rows that merely have the same levels."""

import numpy as np

_COARSE = 20  # A numeric column with no more distinct values than this holds levels, not measurements.
_FEW = 5  # values, as a factor has in a designed experiment
_OFTEN = 10  # rows for each distinct one
_VERY_OFTEN = 30  # more than anybody repeats a measurement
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

    Parameters
    ----------
    table : (rows, inputs), encoded
    numeric : (inputs,) whether each input is a number rather than a category
    targets : (rows, outputs)
    """
    prints, rows = _fingerprints(table), len(table)
    if np.diff(np.sort(prints)).all():
        return None
    _, first, pattern, sizes = np.unique(prints, return_index=True, return_inverse=True, return_counts=True)
    level = sizes[pattern] > max(_OFTEN, rows / 20)  # such as an idle state, among measurements
    if level.all() or _are_levels(table, numeric, targets, first, pattern):
        return _pasted(np.column_stack([pattern, targets]), len(sizes))
    return np.where(level, len(sizes) + np.arange(rows), pattern)


def _are_levels(
    table: np.ndarray, numeric: np.ndarray, targets: np.ndarray, first: np.ndarray, pattern: np.ndarray
) -> bool:
    """Whether new rows would have these inputs too. `pattern` numbers the distinct rows; `first` has one of each."""
    rows, sizes = len(table), np.bincount(pattern)
    counts = [np.unique(column, return_counts=True)[1] for column in table.T]
    values = np.array([len(count) for count in counts])

    def matching(sizes: np.ndarray) -> float:
        return float(sizes @ (sizes - 1) / (rows * (rows - 1)))

    # Columns that rise or fall together, such as a dose and its logarithm, count as one, which always matches itself.
    steps = np.diff(table[first[np.argsort(table[first, values.argmax()])]], axis=0)
    alone = not ((steps > 0).any(axis=0) & (steps < 0).any(axis=0)).any() and values.max() == len(sizes)
    if not alone and np.prod([matching(count) for count in counts]) > matching(sizes) / 2:
        return True
    copies = bool((targets == targets[first][pattern]).all())
    measured = bool((numeric & (values > _COARSE)).any())
    if measured and not alone:
        return not copies and rows >= _VERY_OFTEN * len(sizes)
    # A few specimens have few values, but each has its own in several columns.
    if not measured and (alone or np.count_nonzero(numeric & (values > max(_FEW, len(sizes) / 2))) < 2):
        copies = copies and len(np.unique(targets[first])) > _FEW  # Classes agree without being copied.
        if values.max() == len(sizes) or (len(sizes) <= _COARSE and not copies):
            return True  # one factor with its attributes, or the runs of a small design
    return not copies and (rows >= _OFTEN * len(sizes) or not _agree(targets, pattern, sizes))


def _pasted(rows: np.ndarray, patterns: int) -> np.ndarray | None:
    """Number the rows of one copy, if a table of levels with scattered targets was pasted several times."""
    _, index, sizes = np.unique(_fingerprints(rows), return_inverse=True, return_counts=True)
    if (copies := np.gcd.reduce(sizes)) == 1 or len(sizes) <= max(_COARSE, patterns):
        return None
    return np.argsort(np.argsort(index, kind="stable")) // copies


def _agree(targets: np.ndarray, pattern: np.ndarray, sizes: np.ndarray) -> bool:
    centred = targets - targets.mean(axis=0)
    centred /= abs(centred).max() or 1.0
    total = np.sum(centred**2)
    within = total - sum(np.sum(np.bincount(pattern, column) ** 2 / sizes) for column in centred.T)
    return bool(within / (len(targets) - len(sizes)) <= _AGREEING * total / len(targets))
