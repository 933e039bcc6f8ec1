"""How much a trial at each candidate is worth. A new acquisition is a class here, and a case in `for_step`."""

from typing import NamedTuple, Protocol

import numpy as np

from .history import History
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


def for_step(strategy: Strategy, local: bool, history: History) -> Acquisition:
    """Return the acquisition for the next trial."""
    if local:
        return UpperConfidenceBound(LOCAL_KAPPA)
    kappa, space = strategy.kappa, history.space
    kappa = check_kappa(kappa(len(history) + 1, space.n_dims)) if callable(kappa) else kappa
    # Global steps can be bold because local ones alternate with them. A table has none, and a batch has only one.
    # Among categories boldness pays regardless, since nothing but a trial tells what a choice is worth.
    unbalanced = strategy.local_steps and (space.table is not None or history.pending.any())
    return UpperConfidenceBound(kappa / 2 if unbalanced and not space.categorical.any() else kappa)
