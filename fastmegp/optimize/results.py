"""What the optimiser reports about its trials."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .space import Point


@dataclass(frozen=True, eq=False)
class Trial:
    """One evaluation, asked for or told. It is a snapshot: later changes do not show in it.

    Attributes
    ----------
    id : int
        Counts from 1, and is never reused within a campaign.
    x : dict or ndarray
        The point.
    value : float
        The reading; NaN unless the trial is done.
    status : {"pending", "done", "failed"}
        Whether it awaits a reading, has one, or gave none.
    """

    id: int
    x: Point
    value: float
    status: str


class Prediction(NamedTuple):
    """The model's estimate of the noiseless objective at some points, in the objective's units.

    Attributes
    ----------
    value : ndarray of shape (n_points,)
        The posterior median.
    low, high : ndarray of shape (n_points,)
        The ends of the central interval.
    """

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class Recommendation:
    """The evaluated point that the model believes best.

    Attributes
    ----------
    id : int
        The first successful trial at that point.
    x : dict or ndarray
        The point.
    value : float
        The model's estimate of the noiseless objective there.
    interval : tuple of float
        An interval for that estimate; unbounded while all readings are equal.
    n_done, n_failed : int
        How many trials at that point gave a reading, and how many failed.
    """

    id: int
    x: Point
    value: float
    interval: tuple[float, float]
    n_done: int
    n_failed: int


@dataclass(frozen=True, eq=False)
class Explanation:
    """How the next point is chosen. The arrays are empty for an initial step.

    μ and σ are on the model's own scale, where lower is better even when maximising.

    Attributes
    ----------
    x : dict or ndarray
        The point that `Optimizer.ask` would return.
    kind : {"initial", "global", "local"}
        The kind of step.
    kappa : float
        The weight of σ.
    mean, std : ndarray of shape (n_candidates,)
        Each candidate's μ and σ.
    labels : ndarray of shape (n_candidates,)
        Each candidate's cluster.
    centers : ndarray of shape (n_clusters, 2)
        Each cluster's (μ, σ).
    cluster, query : int
        The indices of the chosen cluster and candidate; −1 for an initial step.
    """

    x: Point
    kind: str
    kappa: float
    mean: np.ndarray
    std: np.ndarray
    labels: np.ndarray
    centers: np.ndarray
    cluster: int
    query: int
