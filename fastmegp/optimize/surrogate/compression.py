"""Bringing losses that span many orders of magnitude onto a scale that a process can follow.

Beside a penalty of 1e6, or the far side of an exponential, the differences among good readings round to nothing:
for the model, and for the test of progress too. Ordinary losses pass through unchanged.
"""

from typing import NamedTuple

import numpy as np

from . import likelihood
from .model import MAX_FITTED, subset

CLIFF = 100.0  # the least gap under a plateau of penalties, in spreads of the losses below it
PLATEAU = 10.0  # the greatest ratio among the heights of one plateau
STEEP = 1e3  # the least ratio of the worst loss to a good early one, both measured from the best early one
NEEDLE = 1e6  # the least ratio between the quartiles of early losses that approach zero from below
NEAR = 0.05  # the half-width of the best point's surroundings, in the unit cube
N_EARLY = 12  # readings that stand for the whole space; later ones crowd round the best


class Unchanged:
    """Leaves losses as they are."""

    def __call__(self, losses: np.ndarray) -> np.ndarray:
        return losses

    restore = __call__


class Logarithm(NamedTuple):
    """The logarithm of the distance from an origin that lies below every loss (side 1) or above (side −1)."""

    origin: float
    side: float

    def __call__(self, losses: np.ndarray) -> np.ndarray:
        return self.side * np.log(self.side * (losses - self.origin))

    def restore(self, compressed: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return self.origin + self.side * np.exp(self.side * compressed)


class Lowered(NamedTuple):
    """Moves a plateau of penalties down to just above the other losses, which stay as they are."""

    knots: np.ndarray  # the highest ordinary loss, the lowest penalty and the highest
    images: np.ndarray

    def __call__(self, losses: np.ndarray) -> np.ndarray:
        return np.where(losses <= self.knots[0], losses, np.interp(losses, self.knots, self.images))

    def restore(self, compressed: np.ndarray) -> np.ndarray:
        within = np.interp(compressed, self.images, self.knots) + np.maximum(compressed - self.images[-1], 0)
        return np.where(compressed <= self.images[0], compressed, within)


Compression = Unchanged | Logarithm | Lowered


def _plateau(levels: np.ndarray) -> Lowered | None:
    """Look for a cliff in sorted, distinct losses, with three or more of them below it."""
    heights = levels - levels[0]
    foot = int(np.searchsorted(heights, heights[-1] / PLATEAU))
    if foot < 3 or heights[foot] / CLIFF < heights[foot - 1]:
        return None
    top, spread = levels[foot - 1], heights[foot - 1]
    rises = np.array([0, spread / 4, spread / 4 + min(spread / 4, levels[-1] - levels[foot])])
    return Lowered(levels[[foot - 1, foot, -1]], top + rises)


def _is_steep(losses: np.ndarray) -> bool:
    early = np.unique(losses[:N_EARLY])
    return len(early) > 3 and (losses.max() - early[0]) / STEEP > early[max(len(early) // 4, 2)] - early[0]


def _is_needle(losses: np.ndarray) -> bool:
    early = np.sort(losses[:N_EARLY])
    return early[len(early) // 4] / NEEDLE < early[3 * len(early) // 4]


def _below(best: float, offset: float) -> Logarithm:
    return Logarithm(min(best - offset, np.nextafter(best, -np.inf)), 1.0)


def for_search(losses: np.ndarray) -> Compression:
    """Return the increasing map that suits a search among these losses, which are in the order of their trials."""
    levels = np.unique(losses)
    if len(levels) < 4 or max(-levels[0], levels[-1]) > np.finfo(float).max / 4:
        return Unchanged()
    plateau = _plateau(levels)
    if _is_steep(losses[losses <= plateau.knots[0]] if plateau else losses):
        # The origin trails the best loss by the gap to the best few, so it closes in as the search does.
        lead = levels[min(len(levels) // 4, 5)] - levels[0]
        return _below(levels[0], min(lead, levels[0]) if levels[0] > 0 else lead)
    if levels[-1] < 0 and _is_needle(losses):
        return Logarithm(0.0, -1.0)
    return plateau or Unchanged()


def for_estimates(points: np.ndarray, losses: np.ndarray, categorical: np.ndarray) -> Compression:
    """Return the search's map, but with the most likely origin: one that closes in leaves a cusp at the best."""
    compression = for_search(losses)
    if not isinstance(compression, Logarithm) or compression.side < 0:
        return compression
    # An origin just under the best loss is ever more likely at the points round it. So they set the least offset,
    # and only the others judge.
    best, rows = losses.min(), subset(points, losses, categorical, MAX_FITTED)
    near = np.abs(points - points[losses.argmin()]).max(axis=1) <= NEAR
    rows = rows[~near[rows]] if np.sum(~near[rows]) > 3 else rows
    offsets = np.append(abs(best), np.quantile(losses[rows], [0, 0.1, 0.25, 0.5], method="lower") - best)
    offsets = np.unique(np.maximum(offsets, np.quantile(losses[near], 0.75, method="lower") - best))
    options = [_below(best, offset) for offset in offsets if offset > 0] or [compression]

    def misfit(option: Logarithm) -> float:
        logs = option(losses[rows])[None]
        return likelihood.most_probable(likelihood.Objective(points[rows], logs, -logs.sum(1), categorical))[1].loss

    return min(options, key=misfit)
