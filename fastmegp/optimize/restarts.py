"""Finding the neighbourhoods where a search has stalled, from its trials alone."""

import numpy as np

from .space import Space

HALF_WIDTH = 0.1  # a neighbourhood's half-width in the unit cube
PROGRESS = 1e-3  # the least gain that counts, as a share of the gap from the best value to the upper quartile
MAX_STALLED = 50


def neighbourhood(space: Space) -> np.ndarray:
    """Return a neighbourhood's half-width along each axis; it never holds two categories."""
    return np.where(space.categorical, 0.0, HALF_WIDTH)


def least_gain(values: np.ndarray) -> float:
    """Return the smallest improvement that counts as progress."""
    ordered = np.sort(values)
    return float(PROGRESS * ordered[3 * len(values) // 4] - PROGRESS * ordered[0])


def find_stalled(space: Space, points: np.ndarray, values: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Return the best row of each stalled neighbourhood, and the rows outside them all, best first.

    The rows are in the order of their trials. A neighbourhood has stalled when several trials in
    it have followed the first that came close to its best value.
    """
    remaining = values.argsort(kind="stable")
    gain = least_gain(values)
    patience = 6 + 3 * space.n_dims
    stalled: list[int] = []
    while len(remaining) and len(stalled) < MAX_STALLED:
        head = remaining[0]
        near = (np.abs(points - points[head]) <= neighbourhood(space)).all(axis=1)
        since = values[near]
        if len(since) - (since <= float(values[head]) + gain).argmax() <= patience:
            break
        stalled.append(head)
        remaining = remaining[~near[remaining]]
    return stalled, remaining
