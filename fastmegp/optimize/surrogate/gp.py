"""The posterior of a Gaussian process with a Matérn-5/2 kernel and a constant mean.

Symbols: n observations in d dimensions; R is their correlation matrix plus the nugget on its diagonal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist


@dataclass(frozen=True)
class Hyperparameters:
    """What defines a process, apart from its observations."""

    lengths: np.ndarray  # (d,)
    nugget: float  # noise variance, as a share of `variance`
    mean: float
    variance: float


def squared_distances(first: np.ndarray, second: np.ndarray, scale: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Return all squared distances between two sets of rows, each axis multiplied by its `scale`.

    Two different categories are one apart.
    """
    weights = np.where(categorical, 0.0, scale)
    result = cdist(first * weights, second * weights, "sqeuclidean")
    for axis in categorical.nonzero()[0]:
        result += (first[:, axis, None] != second[:, axis]) * scale[axis] ** 2
    return result


def matern(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the correlation at squared distances 5r²/l², and its slope in those times −6. Overwrites them."""
    distance = np.sqrt(squared)
    decay = np.negative(distance)
    np.exp(decay, out=decay)
    distance += 1
    distance *= decay
    squared *= decay
    squared *= 1 / 3
    squared += distance
    return squared, distance


def inverse_factor(correlation: np.ndarray, nugget: float) -> np.ndarray:
    """Return the lower-triangular L⁻¹, where LLᵀ = R. Overwrites `correlation`."""
    correlation.flat[:: len(correlation) + 1] = 1 + nugget
    factor, failed = lapack.dpotrf(correlation.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the correlation matrix is not positive definite")
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


class GaussianProcess:
    """A process conditioned on `values` at the first rows of `points`.

    Further rows are pending: they shrink the variance, and leave the mean as it is.
    """

    def __init__(self, points: np.ndarray, values: np.ndarray, categorical: np.ndarray, prior: Hyperparameters) -> None:
        self.prior = prior
        self._points, self._categorical = points, categorical
        self._scale = np.sqrt(5) / prior.lengths
        squared = squared_distances(points, points, self._scale, categorical)
        self._inverse = inverse_factor(matern(squared)[0], prior.nugget)
        # The factor is triangular, so its leading block is that of the finished observations alone.
        finished = self._inverse[: len(values), : len(values)]
        self._weights = np.zeros(len(points))
        self._weights[: len(values)] = (finished @ (values - prior.mean)) @ finished

    def predict(self, queries: np.ndarray, unknown_mean: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and standard deviation of the noiseless function at each row.

        With `unknown_mean`, the deviation allows for the constant mean having been estimated from the same values.
        """
        cross = matern(squared_distances(queries, self._points, self._scale, self._categorical))[0]
        mean = self.prior.mean + cross @ self._weights
        whitened = blas.dtrmm(1.0, self._inverse, cross.T, lower=True, overwrite_b=True)
        explained = np.einsum("ij,ij->j", whitened, whitened)
        if unknown_mean:
            ones = self._inverse.sum(axis=1)
            explained -= (1 - ones @ whitened) ** 2 / (ones @ ones)
        return mean, np.sqrt(self.prior.variance * np.maximum(1 - explained, 0))
