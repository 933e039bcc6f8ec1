"""Conformal quantiles of held-out errors, for each side and along the prediction, and the inputs' training ranges."""

from collections.abc import Iterable

import numpy as np

from ..model.intervals import Quantiles, Range

COVERAGES = np.array([0, 0.2, 0.35, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995, 0.998, 0.999])
_KNOT_ROWS, _MAX_KNOTS = 100, 7
# With so many rows beyond an interval, its two sides, or a knot's own rows, count as much as the pool behind them.
_SIDE_MISSES, _KNOT_MISSES = 10.0, 5.0
# Where no row can fall below the interval, this share of the misses is allowed above it. Giving it half would cover
# more than was asked for, and giving it all would make the upper end a poor guide.
_LONE_SHARE = 0.85
_PAST_ZERO = 1.25  # An end just above zero would miss every zero, so it aims further.


def hats(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the (rows, knots) weights by which a polyline interpolates between its values."""
    places = np.arange(len(knots))
    return np.maximum(1 - abs(np.interp(x, knots, places)[:, None] - places), 0)


def knots_at(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the quantiles of sorted values, without those that only rounding tells from the one before."""
    knots = ordered[np.minimum(shares * len(ordered) + 1e-9, len(ordered) - 1).astype(np.intp)]
    return knots[np.diff(knots, prepend=-np.inf) > 1e-9 * abs(knots) + 1e-290]


def _effective(weights: np.ndarray, worth: float) -> float:
    """Kish's number of equal rows that would say as much, if each row is `worth` that share of an independent one."""
    return float(worth * weights.sum() ** 2 / (weights @ weights))


def _quantile(ordered: np.ndarray, weights: np.ndarray, worth: float, shares: np.ndarray) -> np.ndarray:
    """A new value is as likely to fall in any gap between the `ordered` ones, or beyond them all."""
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf)) if worth < 1 else np.arange(len(ordered))
    ranks = np.cumsum(np.add.reduceat(weights, starts))  # The copies of a row count as one.
    return np.interp(shares, ranks / ranks[-1] / (1 + 1 / _effective(weights, worth)), ordered[starts])


def _sides(ordered: np.ndarray, weights: np.ndarray, worth: float, upper: float = 0.5) -> np.ndarray:
    """Return how far to reach below and above, (2, coverages), if the `upper` share of the misses are above."""
    below = _quantile(-ordered[::-1], weights[::-1], worth, 1 - (1 - COVERAGES) / 2)
    return np.array([below, _quantile(ordered, weights, worth, 1 - (1 - COVERAGES) * upper)])


def quantiles(
    scores: np.ndarray, predicted: np.ndarray, weights: np.ndarray, rows: float, zeros: np.ndarray, pooled: bool = False
) -> Quantiles:
    """Tabulate held-out errors. Few rows give one symmetric interval, and more let it lean and vary.

    Parameters
    ----------
    scores : each target less its prediction, in the row's scale
    rows : how many of the rows are independent
    zeros : which targets are zero, if none can be less
    pooled : whether to keep to one symmetric interval, however many the rows
    """
    worth, misses = min(rows / len(scores), 1.0), 1 - COVERAGES
    order, by_size = np.argsort(scores), np.argsort(abs(scores))
    symmetric = _quantile(abs(scores)[by_size], weights[by_size], worth, COVERAGES)
    scores, predicted, weights, zeros = scores[order], predicted[order], weights[order], zeros[order]
    count = 0.0 if pooled else _effective(weights, worth)
    whole = symmetric + (_sides(scores, weights, worth) - symmetric) * count * misses / (count * misses + _SIDE_MISSES)
    knots = knots_at(
        np.sort(predicted), np.linspace(0.02, 0.98, int(np.clip(round(count) // _KNOT_ROWS, 1, _MAX_KNOTS)))
    )
    table = np.tile(whole, (len(knots), 1, 1))
    for sides, near in zip(table, hats(predicted, knots).T * weights, strict=True):
        own, at_zero, near = scores[near > 0], zeros[near > 0], near[near > 0]
        local, missed = _sides(own, near, worth), _effective(near, worth) * misses
        sides += (local - whole) * missed / (missed + _KNOT_MISSES) * (len(knots) > 1)
        if not pooled and (closed := near @ at_zero / near.sum() > misses).any():
            sides[0, closed] = np.maximum(sides[0, closed], _PAST_ZERO * np.quantile(-own[at_zero], 0.98))
            narrowing = _sides(own, near, worth, _LONE_SHARE)[1] - local[1]
            sides[1] += closed * narrowing * missed / (missed + _KNOT_MISSES)
    # An interval holds its prediction, and every interval of less coverage.
    below, above = np.maximum.accumulate(np.maximum(table, 0), axis=2).round(6).transpose(1, 0, 2).tolist()
    return Quantiles(tuple(COVERAGES.tolist()), tuple(knots.tolist()), *(tuple(map(tuple, x)) for x in (below, above)))


def ranges(table: np.ndarray, swings: Iterable[tuple[int, float]]) -> tuple[Range, ...]:
    """Return the range of each of these numeric inputs that varies, with its swing."""
    found = (Range(i, float(np.fmin.reduce(table[:, i])), float(np.fmax.reduce(table[:, i])), s) for i, s in swings)
    return tuple(limits for limits in found if limits.low < limits.high)
