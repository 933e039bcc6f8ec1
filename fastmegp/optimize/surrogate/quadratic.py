"""A quadratic through the best trials.

A length scale for each axis cannot follow a narrow valley that runs across the axes. The quadratic's curvature gives
the valley's directions and widths, and its lowest point is often worth a trial.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

MAX_DIMENSIONS = 12
ROWS_PER_TERM = 1.7  # it is fitted to at most this many of the best trials for each coefficient
SPARE_ROWS = 4  # and needs at least this many more trials than coefficients
MAX_CONDITION = 1e6  # of the curvatures
MAX_STEP = 0.3  # in the unit cube
_RIDGE = 1e-8


class Quadratic(NamedTuple):
    """A bowl about a centre. A direction in which the fit curves down is given as much curvature upwards."""

    basis: np.ndarray  # orthonormal columns
    curvatures: np.ndarray  # along each column
    step: np.ndarray  # from the centre towards the lowest point
    explained: float  # the share of weighted variance, adjusted for the number of coefficients

    @property
    def stretch(self) -> np.ndarray:
        """What makes the bowl round when distances along the basis are multiplied by it. Its product is 1."""
        logs = np.log(self.curvatures) / 2
        return np.exp(logs - logs.mean())


def _n_terms(n_dims: int) -> int:
    return (n_dims + 1) * (n_dims + 2) // 2


def _least_squares(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the gradient and Hessian at 0, and the share explained. Errors count relative to 1 + y."""
    n_rows, n_dims = x.shape
    pairs, weights = np.nonzero(np.tri(n_dims)), 1 / (1 + y)
    design = np.column_stack([np.ones(n_rows), x, x[:, pairs[0]] * x[:, pairs[1]]]) * weights[:, None]
    sizes, target = np.linalg.norm(design, axis=0) + 1e-100, y * weights
    design /= sizes
    solution = lapack.dposv(design.T @ design + _RIDGE * np.eye(len(sizes)), design.T @ target)[1]
    errors, spread = target - design @ solution, target - weights * (weights @ target) / (weights @ weights)
    solution /= sizes
    hessian = np.zeros((n_dims, n_dims))
    hessian[pairs] = solution[n_dims + 1 :]
    unexplained = (errors @ errors / (n_rows - len(sizes))) / (spread @ spread / (n_rows - 1))
    return solution[1 : n_dims + 1], hessian + hessian.T, float(1 - unexplained)


def fit(offsets: np.ndarray, losses: np.ndarray) -> Quadratic | None:
    """Fit trials given by their offsets from a centre. Return None if they cannot settle a quadratic."""
    n_dims = offsets.shape[1]
    if n_dims > MAX_DIMENSIONS:
        return None
    rows = losses.argsort(kind="stable")[: int(ROWS_PER_TERM * _n_terms(n_dims)) + SPARE_ROWS]
    x, excess = offsets[rows], losses[rows] / 2 - losses[rows[0]] / 2
    # Under an equality, or along a fixed axis, the trials span fewer directions than there are axes.
    spreads, directions = np.linalg.eigh(x.T @ x)
    spanned = spreads > 1e-12 * spreads[-1]
    span, unit = directions[:, spanned], excess[len(rows) * 3 // 10]
    if not spanned.any() or len(rows) < _n_terms(span.shape[1]) + SPARE_ROWS or not unit > 1e-100 * excess[-1]:
        return None
    gradient, hessian, explained = _least_squares(x @ span, excess / unit)
    curvatures, basis = np.linalg.eigh(hessian)
    if not (steepest := np.abs(curvatures).max()) > 0:
        return None
    curvatures = np.maximum(np.abs(curvatures), steepest / MAX_CONDITION)
    step = -span @ basis @ (gradient @ basis / curvatures)
    step *= MAX_STEP / max(float(np.linalg.norm(step)), MAX_STEP)
    unspanned = np.full(n_dims - len(curvatures), steepest)
    return Quadratic(
        np.hstack([span @ basis, directions[:, ~spanned]]), np.append(curvatures, unspanned), step, explained
    )
