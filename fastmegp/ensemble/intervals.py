"""Prediction intervals from out-of-fold errors."""

import numpy as np

from .fitting import Fit

# The coverages at which the absolute errors are tabulated.
COVERAGES = np.concatenate([np.arange(100) / 100, [0.995, 0.998, 0.999, 1]])


def error_quantiles(found: Fit, y: np.ndarray) -> np.ndarray | None:
    """Return the half-width of the interval at each of `COVERAGES`, or None if no rows were held out."""
    if found.out_of_fold is None:
        return None
    errors = abs(found.out_of_fold[:, 0] - y[found.sample])
    order = np.argsort(errors)
    ranks = np.cumsum(found.problem.weights[order])
    # A new row's error is as likely to fall in any gap between these, or beyond them all.
    return np.interp(COVERAGES, ranks / (ranks[-1] + ranks[-1] / len(ranks)), errors[order])
