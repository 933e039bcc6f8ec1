"""Clustering candidates in the (μ, σ) plane, and choosing the query from the best cluster."""

import warnings
from typing import NamedTuple

import numpy as np

from .._runtime.jit import kernel
from .acquisition import Acquisition
from .strategy import Strategy

MAX_PASSES = 10


class Choice(NamedTuple):
    """The outcome of a rule, for m candidates and k clusters."""

    labels: np.ndarray  # (m,)
    centers: np.ndarray  # (k, 2)
    cluster: int
    query: int


@kernel
def lloyd(plane: np.ndarray, centers: np.ndarray, labels: np.ndarray, passes: int) -> None:
    """Run k-means passes in place. Each centre ends as the mean of its members, if it has any."""
    sums, counts = np.empty((len(centers), 2)), np.empty(len(centers))
    for _ in range(passes):
        sums.fill(0.0)
        counts.fill(0.0)
        moved = False
        for i in range(len(plane)):
            nearest, least = 0, np.inf
            for j in range(len(centers)):
                distance = (plane[i, 0] - centers[j, 0]) ** 2 + (plane[i, 1] - centers[j, 1]) ** 2
                if distance < least:
                    nearest, least = j, distance
            moved |= labels[i] != nearest
            labels[i] = nearest
            sums[nearest, 0] += plane[i, 0]
            sums[nearest, 1] += plane[i, 1]
            counts[nearest] += 1.0
        for j in range(len(centers)):
            if counts[j] > 0:
                centers[j, 0] = sums[j, 0] / counts[j]
                centers[j, 1] = sums[j, 1] / counts[j]
        if not moved:
            break


def _kmeans(plane: np.ndarray, n_clusters: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    centers = plane[((np.arange(n_clusters) + rng.random()) * (len(plane) / n_clusters)).astype(int) % len(plane)]
    labels = np.full(len(plane), -1, dtype=np.int64)
    lloyd(plane, centers, labels, MAX_PASSES)
    return labels, centers


def _mixture(plane: np.ndarray, n_clusters: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    # The mixture regularises covariances by an absolute amount, so it sees the plane at unit size.
    origin, size = plane.mean(axis=0), plane.std(axis=0).max() or 1.0
    mixture = GaussianMixture(n_clusters, init_params="k-means++", random_state=int(rng.integers(2**32)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        labels = mixture.fit_predict((plane - origin) / size)
    return labels, origin + size * mixture.means_


def choose(
    mean: np.ndarray, std: np.ndarray, acquisition: Acquisition, strategy: Strategy, rng: np.random.Generator
) -> Choice:
    """Apply a published rule to the candidates' posterior means and standard deviations."""
    plane = np.column_stack([mean, std])
    n_clusters = 1 if strategy.rule == "gp-ucb" else min(strategy.n_clusters, len(plane))
    cluster_by = _mixture if strategy.clustering == "mixture" and n_clusters > 1 else _kmeans
    labels, centers = cluster_by(plane, n_clusters, rng)
    occupied = np.bincount(labels, minlength=n_clusters) > 0
    cluster = int(np.where(occupied, acquisition(*centers.T), -np.inf).argmax())  # equation (9)
    nearest = strategy.rule == "cg-gpucb-nn"
    merit = -np.square(plane - centers[cluster]).sum(axis=1) if nearest else acquisition(mean, std)  # (10) or (11)
    return Choice(labels, centers, cluster, int(np.where(labels == cluster, merit, -np.inf).argmax()))
