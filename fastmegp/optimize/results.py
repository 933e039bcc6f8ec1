"""What the optimiser reports about its trials."""

from dataclasses import dataclass, field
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
        The reading, of the first objective if there are several; NaN if there is none.
    status : {"pending", "done", "failed"}
        Whether it awaits its readings, has at least one, or gave none.
    outputs : dict
        With named objectives, the reading of every output, which is NaN where it is missing.
    feasible : bool
        Whether it is done, meets the constraints, and has a reading within every limit.
    """

    id: int
    x: Point
    value: float
    status: str
    outputs: dict[str, float] = field(default_factory=dict)
    feasible: bool = True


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


class Estimate(NamedTuple):
    """The model's estimate of one noiseless output at one point.

    Attributes
    ----------
    value : float
        The posterior median.
    low, high : float
        The ends of the central interval.
    """

    value: float
    low: float
    high: float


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
        The model's estimate of the noiseless objective there, or of the first if there are several.
    interval : tuple of float
        An interval for that estimate; unbounded while all readings are equal.
    n_done, n_failed : int
        How many trials at that point gave a reading, and how many failed.
    outputs : dict
        With named objectives, an `Estimate` of every output.
    doubtful : tuple of str
        The outputs whose interval reaches past a limit, so that a repeat of the point may break it.
    """

    id: int
    x: Point
    value: float
    interval: tuple[float, float]
    n_done: int
    n_failed: int
    outputs: dict[str, Estimate] = field(default_factory=dict)
    doubtful: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Explanation:
    """How the next point is chosen. The arrays are empty for an initial step.

    μ and σ are on the model's own scale, where lower is better even when maximising. With limits, targets or several
    objectives, they are those of the first objective; there is one cluster, and `kappa` is NaN.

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
