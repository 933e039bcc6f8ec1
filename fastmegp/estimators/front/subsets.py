"""The best few of many candidate terms, for each number of terms."""

from dataclasses import dataclass

import numpy as np

from ...evolution.state import TERM_COST
from . import kernels

MAX_TERMS = 8
FLOOR = 1e-11  # Errors below this share of the target's variance are rounding.
NODE_PRICE = 0.7  # A node must lower the logarithm of the error by this much over the rows,
TAIL_PRICE = 1.0  # and so must each factor e in a term's kurtosis: a few rows should not decide a term.
RIDGE = 1.0


@dataclass(frozen=True)
class Subsets:
    members: list[np.ndarray]  # indices of the candidates: one, then two, and so on
    fits: np.ndarray  # (subsets, rows) least-squares predictions, for every row whatever its weight


def shrinkage(error: float, rows: int) -> float:
    """The ridge penalty on standardised terms. It vanishes with the error, so that exact laws stay exact."""
    return RIDGE * max(error, 0.0) / rows


def best(
    values: np.ndarray, sizes: np.ndarray, target: np.ndarray, weights: np.ndarray, most: int = MAX_TERMS
) -> Subsets:
    """Choose among `values` (candidates, rows), learning only from the rows whose weight is not 0."""
    count, rows = len(values), np.count_nonzero(weights)
    weights = weights / weights.sum()
    mean = weights @ target
    both = np.vstack([values, target], dtype=np.float64)
    weighted, tails = np.empty_like(both), np.empty(count + 1)
    kernels.standardise(both, weights, weighted, tails)
    gram = weighted @ weighted.T
    costs = NODE_PRICE * (sizes + TERM_COST) + TAIL_PRICE * np.log(np.maximum(tails[:-1] / 3, 1))
    most = max(1, min(most, rows // 3))
    subsets, scores = np.zeros((most + 1, most), np.int64), np.full(most, np.inf)
    kernels.choose(gram, np.exp(costs / rows), FLOOR, subsets, scores, np.empty((most + 2, count + 1)))
    found = np.count_nonzero(scores < np.inf)
    subsets, used = subsets[:found], np.tri(found, most)
    # All sizes are solved at once, the smaller padded with members of no effect.
    systems = gram[subsets[:, :, None], subsets[:, None, :]] * used[:, :, None] * used[:, None, :]
    errors = np.exp(scores[:found] - np.sum(costs[subsets] * used, axis=1) / rows)
    systems += np.eye(most) * (1 - used + np.array([shrinkage(e, rows) for e in errors])[:, None])[:, None]
    slopes = np.linalg.solve(systems, (gram[subsets, -1] * used)[:, :, None])[:, :, 0]
    spread = np.zeros((found, count + 1))
    np.add.at(spread, (np.arange(found)[:, None], subsets), slopes * np.sqrt(weights @ (target - mean) ** 2))
    return Subsets([subset[: k + 1] for k, subset in enumerate(subsets)], mean + spread @ both)
