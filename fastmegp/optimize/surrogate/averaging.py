"""Estimates that allow for unknown noise, length scales and warping, by averaging over them.

A few readings are fitted as well by a rough, noiseless function as by a flat, noisy one. The most probable process
picks one story, and so takes the luckiest reading at its word. The average keeps both until the readings decide.

Length scales are drawn by importance sampling, and the nugget and warp are summed over a grid. The mean and variance
integrate out under flat and Jeffreys priors, which leaves each process with Student's t.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr, ndtri, stdtrit

from . import likelihood
from .gp import GaussianProcess, Hyperparameters, matern, squared_distances
from .model import MAX_FITTED, MAX_MODELLED, Targets, subset, unwarped, warped

N_LENGTHS = 64  # draws of the length scales
N_PROCESSES = 64  # equal shares of the posterior, each of which goes to one process
LOG_NUGGETS = np.arange(-22.0, 6.0)
# The prior on the log nugget: a simulation with next to no noise, or a measurement whose noise may match its signal.
_NUGGET_PRIOR = np.log(
    sum(
        share / spread * np.exp(-(((LOG_NUGGETS - center) / spread) ** 2) / 2)
        for share, center, spread in [(0.3, -10.0, 6.0), (0.7, -0.5, 3.5)]
    )
)
_BISECTIONS = 36


class _Evidence(NamedTuple):
    """For one set of length scales; each array has a row per target and a column per nugget."""

    log_density: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def evidence(correlation: np.ndarray, targets: np.ndarray, nuggets: np.ndarray) -> _Evidence:
    """Return the restricted likelihood, less its constant, of every target and nugget from one eigendecomposition."""
    spectrum, basis = np.linalg.eigh(correlation)
    precisions = 1 / (np.maximum(spectrum, 0)[:, None] + nuggets)
    ones, rotated, freedom = basis.sum(axis=0), targets @ basis, len(basis) - 1
    information = ones**2 @ precisions
    mean = (rotated * ones) @ precisions / information
    residuals = rotated[:, :, None] - mean[:, None, :] * ones[:, None]
    variance = np.maximum((residuals**2 * precisions).sum(axis=1) / freedom, 1e-100)
    log_density = (np.log(precisions).sum(axis=0) - np.log(information) - freedom * np.log(variance)) / 2
    return _Evidence(log_density, mean, variance)


def _log_normal(draws: np.ndarray, center: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Return the log density, less its constant, of a normal whose precision is root @ root.T."""
    return np.log(root.diagonal()).sum() - np.square((draws - center) @ root).sum(axis=1) / 2


def _draw_lengths(objective: likelihood.Objective, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return length scales, half from round the most probable and half from the prior, with their log weights."""
    theta, best = likelihood.most_probable(objective)
    center, precision, (lowest, highest) = likelihood.prior(objective.n_dims)
    prior = center[:-1], np.linalg.cholesky(precision[:-1, :-1])
    fitted = theta[:-1], np.linalg.cholesky(best.information[:-1, :-1])
    steps = rng.standard_normal((objective.n_dims, N_LENGTHS // 2))
    steps[:, 0] = 0
    draws = np.concatenate([mean + solve_triangular(root.T, steps).T for mean, root in (fitted, prior)])
    log_prior = _log_normal(draws, *prior)
    log_weights = log_prior - np.logaddexp(log_prior, _log_normal(draws, *fitted))
    return np.exp(np.clip(draws, lowest[:-1], highest[:-1])), log_weights


class Average:
    """A mixture of processes, weighted by their posterior probability. The values are finite and not all equal."""

    def __init__(self, points: np.ndarray, values: np.ndarray, categorical: np.ndarray, warp: bool) -> None:
        self._targets = targets = Targets(values, warp)
        rows = subset(points, targets.z, categorical, MAX_FITTED)
        fitted, log_jacobians = points[rows], targets.log_jacobians(rows)
        objective = likelihood.Objective(fitted, targets.warped[:, rows], log_jacobians, categorical)
        lengths, log_weights = _draw_lengths(objective, np.random.default_rng(0))
        nuggets, found = np.exp(LOG_NUGGETS), []
        for scale in np.sqrt(5) / lengths:
            correlation = matern(squared_distances(fitted, fitted, scale, categorical))[0]
            found.append(evidence(correlation, targets.warped[:, rows], nuggets))
        log_density, means, variances = map(np.array, zip(*found, strict=True))
        log_density += log_weights[:, None, None] + log_jacobians[:, None] + _NUGGET_PRIOR

        # Systematic resampling, with the nugget varying slowest so that each level of noise gets its due.
        total = np.exp(log_density - log_density.max()).T.cumsum()
        shares = total.searchsorted((np.arange(N_PROCESSES) + 0.5) / N_PROCESSES * total[-1])
        cells, counts = np.unique(shares, return_counts=True)
        self._weights, self._freedom = counts / N_PROCESSES, len(rows) - 1
        rows = subset(points, targets.z, categorical, MAX_MODELLED)
        self._processes, self._knees = [], []
        for nugget, target, draw in zip(*np.unravel_index(cells, log_density.T.shape), strict=True):
            cell = draw, target, nugget
            prior = Hyperparameters(lengths[draw], nuggets[nugget], means[cell], variances[cell])
            self._processes.append(GaussianProcess(points[rows], targets.warped[target, rows], categorical, prior))
            self._knees.append(targets.knees[target])

    def quantiles(self, queries: np.ndarray, levels: list[float]) -> np.ndarray:
        """Return a row for each level, with a column for each query. The levels lie evenly about the median."""
        mean, std = np.stack([process.predict(queries, unknown_mean=True) for process in self._processes], axis=1)
        # Each t gives way to the normal with the same interval, whose distribution function is far cheaper.
        tail = max(*levels, 0.6)
        std = np.maximum(std, 1e-100) * (stdtrit(self._freedom, tail) / ndtri(tail))
        return self._targets.restore(np.array([self._quantile(mean, std, level) for level in levels]))

    def _quantile(self, mean: np.ndarray, std: np.ndarray, level: float) -> np.ndarray:
        """Bisect between the processes' own quantiles, which may be orders of magnitude apart."""
        own = [unwarped(row, knee) for row, knee in zip(mean + ndtri(level) * std, self._knees, strict=True)]
        ends = np.arcsinh(np.clip(own, -1e300, 1e300))
        low, high = ends.min(axis=0), ends.max(axis=0)
        knees, which = np.unique(self._knees, return_inverse=True)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            images = np.array([warped(np.sinh(middle), knee) for knee in knees])
            below = self._weights @ ndtr((images[which] - mean) / std) < level
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.sinh((low + high) / 2)
