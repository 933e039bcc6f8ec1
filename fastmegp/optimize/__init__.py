"""Clustering-guided Bayesian optimisation."""

from typing import TYPE_CHECKING, Any

from ._dimensions import Categorical, Integer, Real
from ._minimize import minimize
from ._optimizer import Optimizer
from ._strategy import GrowingKappa, Strategy
from ._suggest import SpaceExhausted
from ._trials import Explanation, Prediction, Recommendation, Trial

if TYPE_CHECKING:
    from ._search import CGGPUCBSearchCV

__all__ = [
    "CGGPUCBSearchCV",
    "Categorical",
    "Explanation",
    "GrowingKappa",
    "Integer",
    "Optimizer",
    "Prediction",
    "Real",
    "Recommendation",
    "SpaceExhausted",
    "Strategy",
    "Trial",
    "minimize",
]


def __getattr__(name: str) -> Any:
    if name != "CGGPUCBSearchCV":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._search import CGGPUCBSearchCV  # scikit-learn takes seconds to load

    return CGGPUCBSearchCV
