"""MAP-Elites genetic programming for tables, and clustering-guided Bayesian optimisation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._runtime.checks import DataWarning
    from .estimators import MEGPClassifier, MEGPRegressor, MEGPTransformer, SymbolicRegressor, load
    from .optimize import Categorical, CGGPUCBSearchCV, Integer, Optimizer, Ordinal, Real, minimize

__version__ = "0.2.0"
__all__ = [
    "CGGPUCBSearchCV",
    "Categorical",
    "DataWarning",
    "Integer",
    "MEGPClassifier",
    "MEGPRegressor",
    "MEGPTransformer",
    "Optimizer",
    "Ordinal",
    "Real",
    "SymbolicRegressor",
    "load",
    "minimize",
]
_ESTIMATORS = ["MEGPClassifier", "MEGPRegressor", "MEGPTransformer", "SymbolicRegressor", "load"]
_HOMES = dict.fromkeys(_ESTIMATORS, ".estimators") | {"DataWarning": "._runtime.checks"}


def __getattr__(name: str) -> Any:
    # Each half is imported on first use: scikit-learn and Numba take seconds to load.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, ".optimize"), __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
