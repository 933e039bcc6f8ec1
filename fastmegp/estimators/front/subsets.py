"""The best few of many candidate terms, for each number of terms."""

from dataclasses import dataclass

import numpy as np

from ...evolution.state import TERM_COST
from . import kernels

MAX_TERMS = 8
FLOOR = 1e-11  # Errors below this share of the target's variance are rounding.
NODE_PRICE = 0.7  # A node must lower the logarithm of the error by this much over the rows,
TAIL_PRICE = 1.0  # and so must each factor e in a term's kurtosis: a few rows should not decide a term.


@dataclass(frozen=True)
class Lesson:
    """What a formula is fitted to."""

    target: np.ndarray
    weights: np.ndarray  # They sum to 1. A row of weight 0 is only predicted.
    rows: int  # how many measured rows lie behind it
    noise: float = 0.0  # the share of the variance that the target has been cleaned of, which still counts as error


@dataclass(frozen=True)
class Subsets:
    members: list[np.ndarray]  # indices of the candidates: one, then two, and so on
    fits: np.ndarray  # (subsets, rows) least-squares predictions, for every row whatever its weight


def best(values: np.ndarray, sizes: np.ndarray, lesson: Lesson, most: int = MAX_TERMS) -> Subsets:
    """Choose among `values` (candidates, rows)."""
    count, target, weights, rows = len(values), lesson.target, lesson.weights, lesson.rows
    mean = weights @ target
    both = np.concatenate([values[:, : len(target)], (target - mean)[None]])
    weighted, tails = np.empty_like(both), np.empty(count + 1)
    kernels.standardise(both, weights, weighted, tails)
    gram = weighted @ weighted.T
    costs = NODE_PRICE * (sizes + TERM_COST) + TAIL_PRICE * np.log(np.maximum(tails[:-1] / 3, 1))
    most = max(1, min(most, rows // 3))
    subsets, scores = np.zeros((most + 1, most), np.int64), np.full(most, np.inf)
    kernels.choose(gram, np.exp(costs / rows), FLOOR + lesson.noise, subsets, scores, np.empty((most + 2, count + 1)))
    found = int(np.count_nonzero(scores < np.inf))
    subsets, used = subsets[:found], np.tri(found, most)
    # All sizes are solved at once, the smaller padded with members of no effect.
    systems = gram[subsets[:, :, None], subsets[:, None, :]] * used[:, :, None] * used[:, None, :]
    systems += np.eye(most) * (1 + 1e-13 - used)[:, None]
    slopes = np.linalg.solve(systems, (gram[subsets, -1] * used)[:, :, None])[:, :, 0]
    slopes *= np.sqrt(weights @ (target - mean) ** 2)
    return Subsets(
        [subset[: k + 1] for k, subset in enumerate(subsets)], mean + (slopes[:, None] @ both[subsets])[:, 0]
    )
