"""Pictures of fitted models and of optimisation runs. Each function draws on `ax`, or a new figure, and returns it."""

from .formulas import curve, front
from .model import confusion, grid, importances, learning_curves, predictions
from .optimizer import clusters, convergence, pareto, posterior

__all__ = [
    "clusters",
    "confusion",
    "convergence",
    "curve",
    "front",
    "grid",
    "importances",
    "learning_curves",
    "pareto",
    "posterior",
    "predictions",
]
