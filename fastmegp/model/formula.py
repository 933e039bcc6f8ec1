"""A short formula in the user's column names and units."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..expressions import notation
from ..expressions.expression import Expression, evaluate, leaves_of, size
from . import export
from .columns import Input


@dataclass(frozen=True)
class Entry:
    """One point of a stored size/accuracy front."""

    expression: Expression
    n_terms: int
    cv_score: float


class Formula:
    """A sum of a few terms, from `MEGPRegressor.formula`. `str(formula)` is exactly what it computes.

    It has no hidden scaling, guards or clamps. As in the model, a numeric gap takes the training
    median, and a level that training never had takes the average.

    Attributes
    ----------
    n_terms : int
        Weighted expressions in the sum, not counting the intercept.
    size : int
        Nodes: every operation, number and input counts one.
    cv_score : float
        R² of formulas with this many terms, each chosen without one fold and tested on it. NaN with one fold.
    """

    def __init__(self, entry: Entry, inputs: tuple[Input, ...], encode: Callable[[Any], np.ndarray]) -> None:
        self._expression, self._inputs, self._encode = entry.expression, inputs, encode
        self.n_terms, self.size, self.cv_score = entry.n_terms, size(entry.expression), entry.cv_score

    def __str__(self) -> str:
        return notation.Text(self._inputs)(self._expression)

    def __repr__(self) -> str:
        return f"<Formula {self}: n_terms={self.n_terms}, size={self.size}, cv_score={self.cv_score:.4f}>"

    def latex(self) -> str:
        """Return the formula for LaTeX's mathematics mode, with amsmath."""
        return notation.Latex(self._inputs)(self._expression)

    def sympy(self) -> Any:
        """Return a SymPy expression whose symbols have the columns' names.

        A level is the 0-or-1 symbol `column=level`, and a gap flag is `missing(column)`.
        """
        return notation.to_sympy(self._expression, self._inputs)

    def predict(self, X: Any) -> np.ndarray:
        """Return the formula's value for each row of `X`, which has all the model's columns.

        The value is NaN where the formula has none, as for the root of a negative number.
        """
        table = self._encode(X)
        with np.errstate(all="ignore"):
            values = np.broadcast_to(evaluate(self._expression, leaves_of(table, self._inputs)), len(table))
        return np.where(np.isfinite(values), values, np.nan)

    def export(self, language: str) -> str:
        """Return source text that computes `predict` with no dependencies.

        Parameters
        ----------
        language : {"python", "c", "sql", "spreadsheet"}
            C is C99 and SQL is SQLite's. The spreadsheet formula reads the inputs from A2, B2 and so on.
        """
        return export.of_formula(self._expression, self._inputs, language)
