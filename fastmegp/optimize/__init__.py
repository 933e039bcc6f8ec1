"""Clustering-guided Bayesian optimisation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .candidates import SpaceExhausted
from .dimensions import Categorical, Integer, Ordinal, Real
from .loop import minimize
from .optimizer import Optimizer
from .results import Estimate, Explanation, Prediction, Recommendation, Trial
from .stateless import next_point
from .strategy import GrowingKappa, Strategy

if TYPE_CHECKING:
    from .integrations.optuna import OptunaSampler as OptunaSampler  # not in __all__, since Optuna is optional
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
_ADAPTERS = {"CGGPUCBSearchCV": "scikit_learn", "OptunaSampler": "optuna"}  # Their libraries are slow to load.


def __getattr__(name: str) -> Any:
    if name not in _ADAPTERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".integrations.{_ADAPTERS[name]}", __name__), name)
