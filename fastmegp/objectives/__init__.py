"""What is particular to each kind of target: the columns that the heads fit, the link and the score."""

from .base import Objective, Predictions
from .classes import Classes
from .regression import Regression
from .squared_error import SquaredError

__all__ = ["Classes", "Objective", "Predictions", "Regression", "SquaredError"]
