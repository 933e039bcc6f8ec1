"""Losses on the link's scale. Each is minimised by a series of weighted least-squares fits.

`sums` are a model's outputs before its link, and like `targets` they are (rows, outputs).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from ..model.link import MAX_EXPONENT, Link

_LARGEST_LOGIT = 15.0
_SHARED = 0.42
_HUBER = 1.345 * 1.4826  # median absolute errors: 95% efficient on normal noise
_GROSS = 15  # median absolute errors


class Expansion(NamedTuple):
    """A loss near some sums."""

    deviance: np.ndarray  # (rows,) twice the loss, less its least value
    descent: np.ndarray  # (rows, outputs) the loss's negative gradient
    curvature: np.ndarray  # (rows,) its second derivative in that direction, or a bound on it


class Loss:
    """Squared error, which the other losses override."""

    name = "squared_error"
    quadratic = True  # Whether one least-squares fit is enough.
    identity = True  # Whether the sums are in the target's units.
    least_weight = 0.01  # of the mean working weight, so that a step cannot throw a row far off
    ridge = 1.0  # times the usual penalty

    def start(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return a rough version of the targets on the link's scale, for the first fit."""
        return targets

    def of_mean(self, means: np.ndarray) -> np.ndarray:
        """Take means to the link's scale."""
        return means

    def limits(self, targets: np.ndarray) -> tuple[float, float]:
        """Return the range of sums that the search need consider."""
        return -np.inf, np.inf

    def expand(self, sums: np.ndarray, targets: np.ndarray) -> Expansion:
        return Expansion(np.sum((targets - sums) ** 2, axis=1), targets - sums, np.ones(len(sums)))

    def shift(self, errors: np.ndarray, weights: np.ndarray) -> np.ndarray | float:
        """Return what takes the loss's estimate to the mean, given the targets less their held-out predictions."""
        return 0.0

    def link(self, targets: np.ndarray, unexplained: float) -> Link:
        """Return the link of a model that leaves this share of the deviance."""
        return Link()


class Floored(Loss):
    """Squared error, with no negative predictions if no target is negative."""

    def link(self, targets: np.ndarray, unexplained: float) -> Link:
        return Link("nonnegative" if targets.min() >= 0 else "identity")


class Huber(Floored):
    """Squared error for ordinary errors, and absolute error for large ones."""

    name, quadratic = "huber", False

    def expand(self, sums: np.ndarray, targets: np.ndarray) -> Expansion:
        sizes = np.linalg.norm(targets - sums, axis=1)
        knee = max(_HUBER * np.median(sizes), 1e-6)
        inner = np.minimum(sizes, knee)
        weights = knee / np.maximum(sizes, knee)
        return Expansion(inner * (2 * sizes - inner), (targets - sums) * weights[:, None], weights)

    def shift(self, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Lopsided errors move the mean away from Huber's estimate. Gross errors, and chance, are not let in."""
        weights = weights[:, None] * (abs(errors) <= _GROSS * np.median(abs(errors), axis=0))
        weights = weights / weights.sum(axis=0)
        mean = np.sum(weights * errors, axis=0)
        variance = np.sum((weights * (errors - mean)) ** 2, axis=0)
        return mean * np.maximum(1 - variance / (mean**2 + 1e-300), 0)


def _secant(logs: np.ndarray) -> np.ndarray:
    """Return the factor on a row's curvature that keeps a step from passing a target of `exp(logs)` times its mean."""
    logs = np.maximum(logs, 1e-9)
    return np.expm1(logs) / logs


class Poisson(Loss):
    """A log link, and a variance in proportion to the mean."""

    name, quadratic, identity = "poisson", False, False
    ridge = 2.0

    def start(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.log(targets + (0 if targets.all() else np.median(targets[targets > 0]) / 2))

    def of_mean(self, means: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(means, 1e-300))

    def limits(self, targets: np.ndarray) -> tuple[float, float]:
        return np.log(min(targets[targets > 0].min(), targets.mean())) - 6, np.log(targets.max()) + 0.5

    def expand(self, sums: np.ndarray, targets: np.ndarray) -> Expansion:
        means = np.exp(sums)
        logs = np.log(np.maximum(targets / means, 1e-300))
        deviance = 2 * (targets * logs - targets + means)
        return Expansion(deviance.sum(axis=1), targets - means, np.max(means * _secant(logs), axis=1))

    def link(self, targets: np.ndarray, unexplained: float) -> Link:
        """An exponential runs away on unusual rows, so only a close fit may predict far beyond the largest target."""
        low, high = np.log([targets[targets > 0].min(), targets.max()])
        return Link("log", float(min(high + 0.2 + 2 * max(high - low, 1) * np.exp(-50 * unexplained), MAX_EXPONENT)))


class Gamma(Poisson):
    """A log link, and a standard deviation in proportion to the mean."""

    name = "gamma"

    def expand(self, sums: np.ndarray, targets: np.ndarray) -> Expansion:
        logs = np.minimum(np.log(targets) - sums, 100)
        excess = np.expm1(logs)
        return Expansion(2 * np.sum(excess - logs, axis=1), excess, _secant(logs).max(axis=1))


class LogLoss(Loss):
    """One column of log-odds for two classes, or a logit for each of more."""

    name, quadratic, identity = "log_loss", False, False

    def __init__(self, least_weight: float = 0.35, ridge: float = 3.0) -> None:
        self.least_weight, self.ridge = least_weight, ridge

    @classmethod
    def suiting(cls, targets: np.ndarray) -> "LogLoss":
        """The rarer one of two classes is, the longer the steps that small probabilities need."""
        if targets.shape[1] > 1:
            return cls()
        share = float(targets.mean())
        return cls(1.4 * max(share * (1 - share), 1e-3), ridge=3 + 800 / (len(targets) + 50))

    def start(self, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        shares = np.average(targets, axis=0, weights=weights)
        return self.of_mean(shares[None]) + 4 * (targets - shares)

    def of_mean(self, means: np.ndarray) -> np.ndarray:
        means = means.clip(1e-6, 1 - 1e-6)
        return np.log(means / (1 - means) if means.shape[1] == 1 else means)

    def limits(self, targets: np.ndarray) -> tuple[float, float]:
        return (-_LARGEST_LOGIT, _LARGEST_LOGIT) if targets.shape[1] == 1 else (-40, 40)

    def expand(self, sums: np.ndarray, targets: np.ndarray) -> Expansion:
        if targets.shape[1] == 1:
            p, y = expit(sums[:, 0]), targets[:, 0]
            deviance = 2 * (xlogy(y, y / p) + xlogy(1 - y, (1 - y) / (1 - p)))
            return Expansion(deviance, (y - p)[:, None], p * (1 - p))
        p = np.exp(np.ascontiguousarray(sums.T))  # With the classes first, sums over them run along memory.
        p /= p.sum(axis=0)
        y = np.ascontiguousarray(targets.T)
        descent = y - p
        # The classes share one weight for each row: somewhat less than the largest curvature in any direction.
        spread = 1 - np.sum(p * p, axis=0)
        return Expansion(2 * np.sum(y * np.log(np.maximum(y, 1e-300) / p), axis=0), descent.T, _SHARED * spread)
