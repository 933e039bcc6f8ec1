"""Clustering-guided Bayesian optimisation."""

from typing import TYPE_CHECKING, Any

from .candidates import SpaceExhausted
from .dimensions import Categorical, Integer, Ordinal, Real
from .loop import minimize
from .optimizer import Optimizer
from .results import Estimate, Explanation, Prediction, Recommendation, Trial
from .stateless import next_point
from .strategy import GrowingKappa, Strategy

if TYPE_CHECKING:
    from .integrations.scikit_learn import CGGPUCBSearchCV

__all__ = [
    "CGGPUCBSearchCV",
    "Categorical",
    "Estimate",
    "Explanation",
    "GrowingKappa",
    "Integer",
    "Optimizer",
    "Ordinal",
    "Prediction",
    "Real",
    "Recommendation",
    "SpaceExhausted",
    "Strategy",
    "Trial",
    "minimize",
    "next_point",
]


def __getattr__(name: str) -> Any:
    if name != "CGGPUCBSearchCV":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .integrations.scikit_learn import CGGPUCBSearchCV  # scikit-learn takes seconds to load

    return CGGPUCBSearchCV
