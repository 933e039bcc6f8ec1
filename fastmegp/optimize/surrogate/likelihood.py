"""Fitting hyperparameters by maximum posterior density.

The parameters θ are the d log length scales and the log nugget; the mean and variance have closed forms.
Newton steps on the average information matrix (Gilmour, Thompson and Cullis, 1995) converge in a few
evaluations from a fixed start. So no fit depends on an earlier one, and the trials are a campaign's whole state.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..._runtime.jit import kernel
from .gp import MAIN_EFFECTS, Hyperparameters, add_main_effects, inverse_factor, matern

MAX_EVALUATIONS = 8
TOLERANCE = 0.05  # stop when a step promises less than this, in nats
LENGTH = 0.4  # the typical length scale, over √d
LENGTH_SPREAD = 1.0  # of the mean log length scale
AXIS_SPREAD = 0.7  # of each log length scale about that mean
NUGGET, NUGGET_SPREAD = -6.0, 3.0  # of the log nugget
START_NUGGET = -3.0  # starting smooth lets ripples be taken for noise
DAMPING = 0.4
_LOG_LENGTH_RANGE = (-7.0, 5.0)
_LOG_NUGGET_RANGE = (-22.0, 5.0)


class Evaluation(NamedTuple):
    """The negative log posterior at θ, for whichever target makes it least."""

    loss: float
    gradient: np.ndarray
    information: np.ndarray
    target: int
    mean: float
    variance: float


@cache
def prior(n_dims: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean and precision of the Gaussian prior on θ, and θ's bounds."""
    center = np.append(np.full(n_dims, np.log(LENGTH * np.sqrt(n_dims))), NUGGET)
    precision = np.zeros((n_dims + 1, n_dims + 1))
    precision[:-1, :-1] = (np.eye(n_dims) - 1 / n_dims) / AXIS_SPREAD**2 + 1 / (n_dims * LENGTH_SPREAD) ** 2
    precision[-1, -1] = NUGGET_SPREAD**-2
    return center, precision, np.array([_LOG_LENGTH_RANGE] * n_dims + [_LOG_NUGGET_RANGE]).T


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@kernel
def _profile(
    inverse: np.ndarray, targets: np.ndarray, log_jacobians: np.ndarray, alpha: np.ndarray
) -> tuple[float, int, float, float]:
    """Return the least negative log likelihood, with its target, mean and variance; set α = R⁻¹(y − mean).

    `inverse` is L⁻ᵀ, so row j holds the weights of observation j.
    """
    n = len(alpha)
    ones, whitened = np.zeros(n), np.empty(n)
    log_determinant = 0.0
    for j in range(n):
        log_determinant -= np.log(inverse[j, j])
        for i in range(n):
            ones[i] += inverse[j, i]
    best = (np.inf, 0, 0.0, 0.0)
    for target in range(len(targets)):
        whitened.fill(0.0)
        for j in range(n):
            for i in range(n):
                whitened[i] += inverse[j, i] * targets[target, j]
        mean = _dot(whitened, ones) / _dot(ones, ones)
        for i in range(n):
            whitened[i] -= mean * ones[i]
        variance = max(_dot(whitened, whitened) / n, 1e-100)
        loss = n / 2 * np.log(variance) + log_determinant - log_jacobians[target]
        if loss < best[0]:
            best = (loss, target, mean, variance)
            for j in range(n):
                alpha[j] = _dot(inverse[j], whitened)
    return best


@kernel
def _derivatives(
    gaps: np.ndarray,
    slope: np.ndarray,
    precision: np.ndarray,
    alpha: np.ndarray,
    variance: float,
    rates: np.ndarray,
    gradient: np.ndarray,
    information: np.ndarray,
) -> None:
    """Add the likelihood's gradient and average information to the last two arguments.

    ∂R/∂θₖ is rates[k] · slope ∘ gaps[k] / 3 for a length scale, and rates[k] · I for the nugget.
    """
    n_dims, n = len(gaps), len(alpha)
    pushes, solved, fits = np.empty((n_dims + 1, n)), np.empty(n), np.empty(n_dims + 1)  # pushes: ∂R α
    for k in range(n_dims + 1):
        trace = 0.0  # of R⁻¹ ∂R
        for i in range(n):
            if k == n_dims:
                trace += rates[k] * precision[i, i]
                pushes[k, i] = rates[k] * alpha[i]
                continue
            row_trace, push = 0.0, 0.0
            for j in range(n):
                change = slope[i, j] * gaps[k, i, j]
                row_trace += change * precision[i, j]
                push += change * alpha[j]
            trace += rates[k] / 3 * row_trace
            pushes[k, i] = rates[k] / 3 * push
        fits[k] = _dot(pushes[k], alpha) / variance
        gradient[k] += (trace - fits[k]) / 2
        for i in range(n):
            solved[i] = _dot(precision[i], pushes[k])
        for other in range(k + 1):
            information[k, other] += (_dot(solved, pushes[other]) / variance - fits[k] * fits[other] / n) / 2
            information[other, k] = information[k, other]


def _pair_gaps(points: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Return the squared gap along each axis between each pair of rows, shape (d, n, n)."""
    columns = np.ascontiguousarray(points.T)
    gaps = columns[:, :, None] - columns[:, None, :]
    if categorical.any():
        gaps[categorical] = gaps[categorical] != 0
    return np.square(gaps, out=gaps)


class Objective:
    """The negative log posterior of θ, given several transformations of one set of values.

    `targets` is (k, n). Their `log_jacobians` make the likelihoods comparable.
    """

    def __init__(
        self,
        points: np.ndarray,
        targets: np.ndarray,
        log_jacobians: np.ndarray,
        categorical: np.ndarray,
        n_main: int = 0,
    ) -> None:
        self.n_dims = points.shape[1]
        self._main = None
        if n_main:
            self._main = np.zeros((len(points), len(points)))
            add_main_effects(
                self._main, np.ascontiguousarray(points), np.ascontiguousarray(points.T), categorical, n_main
            )
        self._gaps = _pair_gaps(points, categorical)
        self._targets = np.ascontiguousarray(targets)
        self._log_jacobians = log_jacobians

    def __call__(self, theta: np.ndarray) -> Evaluation:
        n_dims, n, _ = self._gaps.shape
        rates = 5 * np.exp(-2 * theta)
        rates[-1] = nugget = math.exp(theta[-1])
        correlation, slope = matern((rates[:-1] @ self._gaps.reshape(n_dims, -1)).reshape(n, n))
        if self._main is not None:
            correlation, slope = (1 - MAIN_EFFECTS) * correlation + self._main, (1 - MAIN_EFFECTS) * slope
        inverse, alpha = inverse_factor(correlation, nugget).T, np.empty(n)
        loss, target, mean, variance = _profile(inverse, self._targets, self._log_jacobians, alpha)

        center, prior_precision, _ = prior(n_dims)
        offset = theta - center
        gradient, information = prior_precision @ offset, prior_precision.copy()
        loss += offset @ gradient / 2
        _derivatives(self._gaps, slope, inverse @ inverse.T, alpha, variance, rates, gradient, information)
        return Evaluation(loss, gradient, information, target, mean, variance)


def most_probable(objective: Objective) -> tuple[np.ndarray, Evaluation]:
    """Return the θ that makes the objective least, and its evaluation."""
    center, _, (lowest, highest) = prior(objective.n_dims)
    theta = np.append(center[:-1], START_NUGGET)
    best, stride = objective(theta), 1.0
    for _ in range(MAX_EVALUATIONS - 1):
        # Damping by the gradient bounds the step where the information is small.
        damped = best.information.copy()
        damped.reshape(-1)[:: len(theta) + 1] += DAMPING * np.abs(best.gradient)
        step = lapack.dposv(damped, best.gradient)[1]
        if step @ best.gradient < TOLERANCE:
            break
        proposal = np.minimum(np.maximum(theta - stride * step, lowest), highest)
        trial = objective(proposal)
        if trial.loss < best.loss:
            theta, best, stride = proposal, trial, min(2 * stride, 1.0)
        else:
            stride /= 3
    return theta, best


def fit(
    points: np.ndarray, targets: np.ndarray, log_jacobians: np.ndarray, categorical: np.ndarray, n_main: int = 0
) -> tuple[Hyperparameters, int]:
    """Return the most probable hyperparameters, and the index of the target that they model."""
    theta, best = most_probable(Objective(points, targets, log_jacobians, categorical, n_main))
    return Hyperparameters(np.exp(theta[:-1]), float(np.exp(theta[-1])), best.mean, best.variance, n_main), best.target
