"""Pictures of fitted models and of optimisation runs. Each function draws on `ax`, or a new figure, and returns it."""

from .model import confusion, front, grid, importances, learning_curves, predictions
from .optimizer import clusters, convergence, posterior

__all__ = [
    "clusters",
    "confusion",
    "convergence",
    "front",
    "grid",
    "importances",
    "learning_curves",
    "posterior",
    "predictions",
]
