"""A Gaussian process fitted to rescaled, and perhaps log-warped, objective values."""

import math
from dataclasses import replace

import numpy as np

from . import likelihood
from .gp import GaussianProcess, squared_distances

MAX_FITTED = 100  # observations that choose the hyperparameters
MAX_MODELLED = 300  # observations in the posterior
MAX_PENDING = 200  # the latest pending points in the posterior
KNEES = (math.inf, 1.0, 0.3)  # z becomes knee · log(1 + z/knee); the first leaves it as it is
_MAX_RATIO = 1e12  # of the range of values to their unit, so that squares stay finite


def subset(points: np.ndarray, values: np.ndarray, categorical: np.ndarray, size: int) -> np.ndarray:
    """Return the indices of at most `size` rows: the best, those nearest it, and an even spread of ranks."""
    if len(values) <= size:
        return np.arange(len(values))
    order = values.argsort(kind="stable")
    distances = squared_distances(points[order], points[order[:1]], np.ones(len(categorical)), categorical)
    near = distances[:, 0].argsort(kind="stable")[: size // 3]
    rest = np.delete(order, near)
    return np.append(order[near], rest[np.linspace(0, len(rest) - 1, size - len(near)).astype(int)])


def varies(values: np.ndarray) -> bool:
    """Say whether there are two different values, which a model needs."""
    return len(values) > 1 and bool(values.min() < values.max())


class Surrogate:
    """A process on the model's scale, where the least value is 0 and the median about 1.

    The values are finite and not all equal. A `pessimistic` process expects the worst of them far from
    the data, which stops a search from spending its trials on the corners of the box.
    """

    def __init__(
        self,
        points: np.ndarray,
        values: np.ndarray,
        categorical: np.ndarray,
        *,
        pending: np.ndarray | None = None,
        warp: bool = False,
        pessimistic: bool = False,
    ) -> None:
        # Scaling by a power of two is exact, and keeps differences of huge values finite.
        self._exponent = math.frexp(np.abs(values).max())[1]
        values = np.ldexp(values, -self._exponent)
        self._least = values.min()
        excess = np.sort(values) - self._least
        self._unit = max(excess[(len(values) - 1) // 2] or excess[-1], excess[-1] * 1e-300)
        z = np.minimum((values - self._least) / self._unit, _MAX_RATIO)

        knees = KNEES if warp else KNEES[:1]
        logs = np.log1p(z / np.array(knees)[:, None])
        targets = np.array([z, *(knee * row for knee, row in zip(knees[1:], logs[1:], strict=True))])
        rows = subset(points, z, categorical, MAX_FITTED)
        prior, choice = likelihood.fit(points[rows], targets[:, rows], -logs[:, rows].sum(axis=1), categorical)
        self._knee = knees[choice]
        if pessimistic:
            prior = replace(prior, mean=max(prior.mean, targets[choice].max()))
        rows = subset(points, z, categorical, MAX_MODELLED)
        modelled = points[rows] if pending is None else np.concatenate([points[rows], pending[-MAX_PENDING:]])
        self.process = GaussianProcess(modelled, targets[choice, rows], categorical, prior)

    def restore(self, modelled: np.ndarray) -> np.ndarray:
        """Map values from the model's scale back to the objective's."""
        with np.errstate(over="ignore"):
            z = modelled if self._knee == math.inf else self._knee * np.expm1(modelled / self._knee)
            return np.ldexp(self._least + self._unit * z, self._exponent)
