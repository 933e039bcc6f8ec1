"""Ridge heads whose weights keep the signs that monotonic trees need."""

import numpy as np

from ..trees.trends import MINUS, PLUS

_ROUNDS = 12  # in which a tree that was dropped may come back


def solve(systems: np.ndarray, matches: np.ndarray, trends: np.ndarray) -> np.ndarray:
    """Return the weights (heads, slots, targets) that solve `systems` (heads, slots, slots) for `matches`.

    A slot whose entry of `trends` (heads, slots) is PLUS gets no negative weight, and one with MINUS no positive
    one. This is block principal pivoting, which nearly always ends at the constrained optimum.
    """
    signs, identity = (trends == PLUS) * 1.0 - (trends == MINUS), np.eye(trends.shape[1])
    free, weights = np.ones(trends.shape, bool), np.linalg.solve(systems, matches)
    for turn in range(_ROUNDS + trends.shape[1] if signs.any() else 0):
        slopes = (matches - systems @ weights)[:, :, 0] * signs
        wrong = np.where(free, weights[:, :, 0] * signs < 0, (slopes > 1e-12) & (turn < _ROUNDS))
        if not len(heads := np.flatnonzero(wrong.any(axis=1))):
            break
        free ^= wrong
        kept = np.where(free[heads, :, None] & free[heads, None, :], systems[heads], identity)
        weights[heads] = np.linalg.solve(kept, matches[heads] * free[heads, :, None])
    return weights
