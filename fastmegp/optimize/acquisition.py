"""How much a trial at each candidate is worth. A new acquisition is a class here, and a case in `for_step`."""

from typing import NamedTuple, Protocol

import numpy as np

from .strategy import Strategy, check_kappa

LOCAL_KAPPA = 1.0


class Acquisition(Protocol):
    """Scores the model's beliefs. Refinement, the choice of cluster and the choice of query all follow it."""

    @property
    def kappa(self) -> float:
        """The weight of σ, as `Optimizer.explain` reports it."""

    def __call__(self, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
        """Return the merit of each pair of μ and σ; higher is better."""


class UpperConfidenceBound(NamedTuple):
    """The merit −μ + κσ, for a loss that is minimised."""

    kappa: float

    def __call__(self, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
        return self.kappa * std - mean


def for_step(strategy: Strategy, local: bool, number: int, n_dims: int) -> Acquisition:
    """Return the acquisition for the trial with this number, counted from 1."""
    if local:
        return UpperConfidenceBound(LOCAL_KAPPA)
    kappa = strategy.kappa
    return UpperConfidenceBound(check_kappa(kappa(number, n_dims)) if callable(kappa) else kappa)
