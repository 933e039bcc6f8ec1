"""Shapley values of a model's sum, or of a formula, against rows of reference. See docs/explanations.md.

The players are the columns of the user's table. A coalition is worth the sum on a row that has its members' values
from the row to explain, and all others from the reference. Values add up over terms, so each term is a small game.
"""

from .formulas import of_formula
from .terms import of_model

__all__ = ["of_formula", "of_model"]
