"""The posterior of a Gaussian process with a Matérn-5/2 kernel and a constant mean.

Symbols: n observations in d dimensions; R is their correlation matrix plus the nugget on its diagonal.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist

from ..._runtime.jit import kernel

MAIN_EFFECTS = 0.5  # their share of the variance, in a process that has them


@dataclass(frozen=True)
class Hyperparameters:
    """What defines a process, apart from its observations."""

    lengths: np.ndarray  # (d,)
    nugget: float  # noise variance, as a share of `variance`
    mean: float
    variance: float
    n_main: int = 0  # how many of the leading axes also have an effect of their own; see `add_main_effects`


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


@kernel
def add_main_effects(
    correlation: np.ndarray, first: np.ndarray, second: np.ndarray, categorical: np.ndarray, n_main: int
) -> None:
    """Mix into the correlations between two sets of rows a term for each of the first `n_main` axes alone.

    In a product over the axes, one untried choice hides all that is known about the other axes. In a sum it does not:
    a temperature that suited every ligand so far is expected to suit the next. `second` has a row for each axis.
    """
    weight = MAIN_EFFECTS / n_main
    for i in range(len(first)):
        for j in range(second.shape[1]):
            correlation[i, j] *= 1 - MAIN_EFFECTS
        for axis in range(n_main):
            for j in range(second.shape[1]):
                gap = first[i, axis] - second[axis, j]
                correlation[i, j] += weight * ((gap == 0) if categorical[axis] else 1 / (1 + gap * gap) ** 2)


def inverse_factor(correlation: np.ndarray, nugget: float) -> np.ndarray:
    """Return the lower-triangular L⁻¹, where LLᵀ = R. Overwrites `correlation`."""
    correlation.flat[:: len(correlation) + 1] = 1 + nugget
    factor, failed = lapack.dpotrf(correlation.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the correlation matrix is not positive definite")
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


@kernel
def _mean_and_slope(
    query: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    scale: np.ndarray,
    categorical: np.ndarray,
    slope: np.ndarray,
) -> float:
    total = 0.0
    slope.fill(0.0)
    for i in range(len(points)):
        squared = 0.0
        for axis in range(len(query)):
            gap = query[axis] - points[i, axis]
            squared += ((gap != 0) if categorical[axis] else gap**2) * scale[axis] ** 2
        distance = np.sqrt(squared)
        decay = weights[i] * np.exp(-distance)
        total += decay * (1 + distance + squared / 3)
        for axis in range(len(query)):
            slope[axis] -= decay * (1 + distance) / 3 * (query[axis] - points[i, axis]) * scale[axis] ** 2
    return total


class GaussianProcess:
    """A process conditioned on `values` at the first rows of `points`.

    Further rows are pending: they shrink the variance, and leave the mean as it is.
    """

    def __init__(self, points: np.ndarray, values: np.ndarray, categorical: np.ndarray, prior: Hyperparameters) -> None:
        self.prior = prior
        self._points, self._categorical = np.ascontiguousarray(points), categorical
        self._scale = np.sqrt(5) / prior.lengths
        self._inverse = inverse_factor(self._correlation(points), prior.nugget)
        # The factor is triangular, so its leading block is that of the finished observations alone.
        finished = self._inverse[: len(values), : len(values)]
        self._weights = np.zeros(len(points))
        self._weights[: len(values)] = (finished @ (values - prior.mean)) @ finished

    def _correlation(self, queries: np.ndarray) -> np.ndarray:
        result = matern(squared_distances(queries, self._points, self._scale, self._categorical))[0]
        if self.prior.n_main:
            columns = np.ascontiguousarray(self._points.T)
            add_main_effects(result, np.ascontiguousarray(queries), columns, self._categorical, self.prior.n_main)
        return result

    def mean_and_slope(self, query: np.ndarray, slope: np.ndarray) -> float:
        """Return the mean at one point, and set `slope` to its gradient, which means nothing along a category."""
        assert not self.prior.n_main
        return self.prior.mean + _mean_and_slope(
            query, self._points, self._weights, self._scale, self._categorical, slope
        )

    def predict(self, queries: np.ndarray, unknown_mean: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and standard deviation of the noiseless function at each row.

        With `unknown_mean`, the deviation allows for the constant mean having been estimated from the same values.
        """
        cross = self._correlation(queries)
        mean = self.prior.mean + cross @ self._weights
        whitened = blas.dtrmm(1.0, self._inverse, cross.T, lower=True, overwrite_b=True)
        explained = np.einsum("ij,ij->j", whitened, whitened)
        if unknown_mean:
            ones = self._inverse.sum(axis=1)
            explained -= (1 - ones @ whitened) ** 2 / (ones @ ones)
        return mean, np.sqrt(self.prior.variance * np.maximum(1 - explained, 0))
