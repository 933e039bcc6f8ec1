"""Choosing a few of many trees by forward selection."""

import numpy as np


def forward(values: np.ndarray, targets: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Pick up to `count` rows of `values` (trees, rows), each the one that most helps a linear fit of `targets`.

    A tree that is constant, or a combination of those already picked, is never picked.
    """
    roots = np.sqrt(weights / weights.sum())
    rest = (values - (values @ roots**2)[:, None]) * roots
    lengths = np.linalg.norm(rest, axis=1)
    rest /= np.where(lengths > 1e-9 * abs(values).max(axis=1, initial=0), lengths, np.inf)[:, None]
    left, matches = np.sum(rest**2, axis=1), rest @ (targets * roots[:, None])
    basis = np.empty((0, len(roots)))
    chosen: list[int] = []
    while len(chosen) < count and (left > 1e-6).any():
        # The constant plays a ridge penalty's part: a near copy does not win on a sliver of noise.
        chosen.append(int(np.argmax(np.where(left > 1e-6, np.sum(matches**2, axis=1) / (left + 1e-2), -1))))
        direction = rest[chosen[-1]] - basis @ rest[chosen[-1]] @ basis
        length = np.linalg.norm(direction)
        basis = np.vstack([basis, direction / length])
        overlaps = rest @ basis[-1]
        matches -= np.outer(overlaps, matches[chosen[-1]] / length)
        left -= overlaps**2
    return chosen
