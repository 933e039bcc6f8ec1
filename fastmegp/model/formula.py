"""A short formula in the user's column names and units."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..expressions import notation
from ..expressions.expression import Expression, evaluate, inputs_read, leaves_of, size
from . import export
from .columns import Input, with_sources
from .entry import Entry
from .intervals import checked, outside


class Formula:
    """One fitted formula, from an estimator's `formula` method. `str(formula)` is exactly what it computes.

    It has no hidden scaling, guards or clamps. A numeric gap takes the training median, and a level that training never
    had takes the average.

    Attributes
    ----------
    shape : str
        The formula with a name in place of each fitted constant.
    constants : dict of Constant
        By those names, each constant's unrounded `value`, its `standard_error`, the `low` and `high` ends of its 95%
        confidence interval, and its `unit`.
    inputs : list of str
        The columns that it reads.
    has_intervals : bool
        False only for a formula from a file of format 1, which has no constants or intervals.
    n_terms : int
        Parts of the outermost sum, not counting the intercept.
    size : int
        Nodes: every operation, number and input counts one.
    cv_score : float
        This formula's R² on rows left out of the fit of its constants, less an allowance for choosing its shape.
    """

    def __init__(self, entry: Entry, inputs: tuple[Input, ...], encode: Callable[[Any], np.ndarray]) -> None:
        self._entry, self._inputs, self._encode = entry, inputs, encode
        self.n_terms, self.size, self.cv_score = entry.n_terms, size(entry.expression), entry.cv_score
        self.constants = {constant.name: constant for constant in entry.constants}
        self.has_intervals = entry.uncertainty is not None
        self.shape = notation.Text(inputs)(self._written(named=True))
        self.inputs = [
            inputs[i].name for i in with_sources(inputs, inputs_read(entry.expression)) if not inputs[i].part
        ]

    def _written(self, named: bool) -> Expression:
        return self._entry.shape if named and self._entry.shape else self._entry.expression

    def _decoupled(self, X: Any) -> tuple["Formula", np.ndarray, tuple[Input, ...]]:
        """Return the same formula as one that reads encoded tables, `X` as such a table, and its inputs."""
        return Formula(self._entry, self._inputs, np.asarray), self._encode(X), self._inputs

    def __str__(self) -> str:
        return notation.Text(self._inputs)(self._entry.expression)

    def __repr__(self) -> str:
        return f"<Formula {self}: n_terms={self.n_terms}, size={self.size}, cv_score={self.cv_score:.4f}>"

    def latex(self, named: bool = False) -> str:
        """Return the formula for LaTeX's mathematics mode, with amsmath. If `named`, return its shape."""
        return notation.Latex(self._inputs)(self._written(named))

    def sympy(self, named: bool = False) -> Any:
        """Return a SymPy expression whose symbols have the columns' names, and if `named` the constants' too.

        A fitted constant is a Float, and an exact number is an Integer, a Rational or pi. A level is the 0-or-1 symbol
        `column=level`, and a gap flag is `missing(column)`.
        """
        return notation.to_sympy(self._written(named), self._inputs, self._entry.shape)

    def predict(self, X: Any) -> np.ndarray:
        """Return the formula's value for each row of `X`, which has all the model's columns.

        The value is NaN where the formula has none, as for the root of a negative number.
        """
        return values_on(self._entry.expression, self._encode(X), self._inputs)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return (rows, 2) lower and upper ends that hold the target for about `coverage` of new rows.

        They allow for the noise and for the constants' errors. Unless the shape is a template's, they also widen
        outside the training range. They are infinite if the training rows were too few to support `coverage`.
        """
        coverage, table = checked(coverage), self._encode(X)
        ends = self._entry.interval(leaves_of(table, self._inputs), coverage)
        return np.column_stack([np.broadcast_to(end, len(table)) for end in ends])

    def outside_range(self, X: Any, by_input: bool = False) -> np.ndarray:
        """Return whether each row is outside the training range of one of `inputs`; if `by_input`, each cell."""
        return outside(self._entry.known.ranges, self._encode(X), self._inputs, by_input)

    def export(
        self,
        language: str,
        coverage: float | None = None,
        *,
        dialect: str = "sqlite",
        table: str = "data",
        key: str | list[str] | None = None,
    ) -> str:
        """Return source text that computes `predict` with no dependencies.

        Parameters
        ----------
        language : {"python", "c", "sql", "spreadsheet"}
            C is C99. The spreadsheet formula reads the inputs from A2, B2 and so on.
        coverage : float, optional
            If given, the text also computes `predict_interval` at this coverage, and `outside_range`.
        dialect : {"sqlite", "duckdb", "postgresql"}
            The database that SQL is for.
        table : str
            The table or view that SQL reads, such as "sales.orders".
        key : str or list of str, optional
            The columns that SQL returns with each row, in place of `row_id`.
        """
        database = export.Database(dialect, table, key)
        interval = None if coverage is None else (self._entry, checked(coverage))
        return export.of_formula(self._entry.expression, self._inputs, language, interval, database)


def values_on(expression: Expression, table: np.ndarray, inputs: tuple[Input, ...]) -> np.ndarray:
    """Return the value for each row of an encoded table, and NaN where there is none."""
    with np.errstate(all="ignore"):
        values = np.broadcast_to(evaluate(expression, leaves_of(table, inputs)), len(table))
    return np.where(np.isfinite(values), values, np.nan)
