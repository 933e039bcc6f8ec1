"""Prediction intervals from out-of-fold errors."""

import numpy as np

from ..objectives import Predictions

# The coverages at which the absolute errors are tabulated.
COVERAGES = np.concatenate([np.arange(100) / 100, [0.995, 0.998, 0.999, 1]])


def error_quantiles(held_out: Predictions) -> np.ndarray | None:
    """Return the half-width of the interval at each of `COVERAGES`, or None if no rows were held out."""
    if held_out.folds is None:
        return None
    errors, index = np.unique(abs(held_out.predicted - held_out.targets)[:, 0], return_inverse=True)
    ranks = np.cumsum(np.bincount(index, held_out.weights))
    # A new specimen's error is as likely to fall in any gap between these, or beyond them all.
    return np.interp(COVERAGES, ranks / (ranks[-1] + 1), errors)
