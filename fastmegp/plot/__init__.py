"""Pictures of fitted models and of optimisation runs. Each function draws on `ax`, or a new figure, and returns it."""

from .explanations import breakdown, effect, interactions
from .formulas import curve, front
from .model import grid, importances, learning_curves
from .optimizer import clusters, convergence, pareto, posterior
from .scores import calibration, confusion, precision_recall, predictions, residuals

__all__ = [
    "breakdown",
    "calibration",
    "clusters",
    "confusion",
    "convergence",
    "curve",
    "effect",
    "front",
    "grid",
    "importances",
    "interactions",
    "learning_curves",
    "pareto",
    "posterior",
    "precision_recall",
    "predictions",
    "residuals",
]
