"""The regressor whose model is one formula."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._runtime import checks
from .._runtime.clock import TIME, Clock
from .._runtime.progress import Bar
from .._runtime.schema import Field
from ..data import features, outliers
from ..data.dataset import Dataset
from ..data.outliers import Outlier
from ..ensemble.fitting import Fit
from ..expressions.expression import Expression, inputs_read
from ..model import document, front
from ..model.columns import Input, given, owners
from ..model.formula import values_on
from ..model.front import Front
from ..objectives import Predictions
from ..symbolic.problem import FUNCTIONS, Budget
from ..symbolic.templates import Template
from ..symbolic.units import Units
from . import parameters
from .base import TableEstimator
from .explaining import ExplainMixin
from .formulas import FormulasMixin, Knowledge, Rows, find, new_teacher, teacher_of
from .parameters import Common
from .regressor import MEGPRegressor

LEAST_SCORE = 0.1  # A formula that scores less does not explain the data.
MAX_EFFORT = 10_000
_SHUFFLED_ROWS = 2000
_FAR, _FEW_ROWS = 4.0, 12  # Among so few rows, no target can be called wild.
_IGNORED = 1e-30  # a weight that keeps a row in the table, and out of the fit


class SymbolicRegressor(ExplainMixin, FormulasMixin, RegressorMixin, TableEstimator):
    """Regression by one short formula, with fitted constants and their standard errors.

    Parameters
    ----------
    template : str, optional
        Your own equation, such as "Vm * conc / (K + conc)". A name that is not a column is a constant to fit, and
        `f(a, b)` is a part to search for. The text is parsed, never run.
    initial : dict, optional
        Starting values for some of the template's constants, by name.
    functions : list of str, optional
        What formulas may use, from add, sub, mul, div, neg, square, sqrt, pow, exp, log, sin, cos, tanh, asin, acos,
        atan, abs, max and min. By default, all.
    units : dict, optional
        Units by column, such as {"v": "m/s"}. Formulas are then consistent, and constants have units. It needs pint.
    target_unit : str, optional
    monotonic_cst : dict or list, optional
        By name, or for each column: 1 if the formula must never fall as it rises, -1 if it must never rise, or 0.
    effort : float, default=1.0
        Scales the search's work. It stops sooner when it has found an exact law, or has long found nothing better.
    drop_outliers : bool, default=True
        Set aside rows with a value far from all the others, and name them in a warning.
    min_level_rows : int, optional
        A category's level with fewer rows is not stored. By default that is 2, or 5 in a column of over 30 levels.
    max_time : float, optional
        Seconds after which the search stops with the best it has. Compilation is not counted.
    n_jobs : int, optional
        Threads; by default all cores, or a worker process's share. It never changes the result.
    random_state : int, RandomState or Generator, optional
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    cv_score_ : float
        The `cv_score` of `formula()`.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each input's share of the change in the formula's value when it is shuffled.
    stop_reason_ : {"effort", "max_time"}
    outliers_ : list of Outlier
        The `row`, `column` and `value` of each wild cell whose row was set aside. It is not saved.
    n_candidates_ : int
        How many formulas the search fitted. It is not saved.
    metadata_ : dict, optional
        Yours to set: JSON values that `save` keeps with the model.
    """

    _kind = "symbolic"

    def __init__(
        self,
        *,
        template: str | None = None,
        initial: Mapping[str, float] | None = None,
        functions: Sequence[str] | None = None,
        units: Mapping[str, str] | None = None,
        target_unit: str | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        effort: float = 1.0,
        drop_outliers: bool = True,
        min_level_rows: int | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._store(locals())

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any = None) -> None:
        with self._fitting():
            data, known, options = self._prepare(X, y, sample_weight, groups, time)
            if options.drop_outliers:
                wild = self._fit_screened(data, known, options)
            else:
                self._fit_without(data, wild := [], known, options)
            self._report_cells(data, wild, measured_target=True)
            if self.cv_score_ < LEAST_SCORE:
                subject = "the template does not explain" if known.template else "no short formula explains"
                checks.remark(f"{subject} the data: its R² on held-out rows is {self.cv_score_:z.2f}")

    def _fit_screened(self, data: Dataset, known: Knowledge, options: Common) -> list[Outlier]:
        """Fit without wild cells, and return them.

        A formula can bend to pass through a far target, so a first search, on a third of the time, ignores any such.
        """
        wild = outliers.before_fitting(data, measured_target=True)
        far = _far_targets(data, wild)
        deadline = TIME.now() + (options.deadline - TIME.now()) / 3 if far.any() else options.deadline
        trial = replace(data, weights=np.where(far, _IGNORED, 1.0) * data.weights)
        kept = self._fit_without(trial, wild, known, replace(options, deadline=deadline))
        if far.any() or TIME.now() < options.deadline:
            predicted = values_on(self.front_.entries[self.front_.chosen].expression, kept.table, self.inputs_)
            more = outliers.after_fitting(kept, np.arange(len(predicted)), predicted)
            if more or far.any():
                self._fit_without(data, wild := wild + more, known, options)
        return wild

    def _fit_without(self, data: Dataset, wild: list[Outlier], known: Knowledge, options: Common) -> Dataset:
        """Fit the rows that have no wild cell, and return them."""
        data = data.without([cell.row for cell in wild])
        specimens, index = data.merge_repeats()
        self.inputs_ = features.with_fills(specimens.table, specimens.inputs)
        known = replace(known, teacher=lambda: new_teacher(specimens, options))
        self.front_ = self._search(Rows(data, replace(specimens, inputs=self.inputs_), index), known, options)
        chosen = self.front_.entries[self.front_.chosen]
        self.cv_score_ = chosen.cv_score
        self.feature_importances_ = np.bincount(
            owners(self.inputs_), _importances(chosen.expression, specimens, self.inputs_)
        )
        return data if specimens is data else replace(data, table=specimens.table[index], inputs=self.inputs_)

    def _prepare(self, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any) -> tuple[Dataset, Knowledge, Common]:
        """Read the table and check every parameter against it, so that nothing is refused after a search."""
        options = parameters.common(self.get_params(deep=False))
        checks.bounded("effort", self.effort, 1e-4, MAX_EFFORT)
        functions = FUNCTIONS if self.functions is None else parameters.functions(self.functions, FUNCTIONS)
        if self.template is None and self.initial:
            raise ValueError("initial gives starting values for a template's constants, but there is no template")
        data, _ = self._read(X, y, sample_weight, groups, time, options.min_level_rows)
        template = None if self.template is None else Template.parse(self.template, data.inputs, self.initial)
        units = None
        if self.units is not None or self.target_unit is not None:
            units = Units.parse({} if self.units is None else self.units, self.target_unit, data.inputs)
            if template:
                units.check(template)
        monotonic = parameters.directions(self.monotonic_cst, given(data.inputs))
        known = Knowledge(functions=frozenset(functions), template=template, units=units, monotonic=monotonic)
        return data, known, options

    def _search(self, rows: Rows, known: Knowledge, options: Common) -> Front:
        clock, counts = Clock(options.deadline), list[int]()
        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        with Bar(total=1.0, desc="searching", bar_format=layout, disable=not options.verbose) as bar:
            budget = Budget(
                effort=float(self.effort),
                seed=options.seed,
                threads=options.threads,
                clock=clock,
                progress=lambda share: bar.update(share - bar.n),
                count=counts.append,
            )
            result = find(rows, known, budget)
            budget.progress(1.0)
        self.stop_reason_, self.n_candidates_ = "max_time" if clock.expired() else "effort", sum(counts)
        return result

    def _fit_ensemble(
        self, model: MEGPRegressor, X: Any, y: Any, sample_weight: Any, groups: Any, time: Any = None
    ) -> tuple[Fit, Predictions]:
        """Fit `model`, and give it the formulas that this estimator's parameters ask for, in place of its own."""
        with self._fitting():
            data, known, options = self._prepare(X, y, sample_weight, groups, time)
            fit, held_out = model._fit(X, y, sample_weight, groups, time)
            teacher = teacher_of(fit.model, model.cv_score_, model.feature_importances_)
            known = replace(known, relevance=teacher.importances, teacher=lambda: teacher)
            model.front_ = self._search(Rows.of(data, fit), known, options)
            model.stop_reason_ = "max_time" if self.stop_reason_ == "max_time" else model.stop_reason_
        return fit, held_out

    def predict(self, X: Any) -> np.ndarray:
        """Return the value of `formula()` for each row of `X`, or NaN where it has none."""
        return self.formula().predict(X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return (rows, 2) lower and upper ends that hold the target for about `coverage` of new rows."""
        return self.formula().predict_interval(X, coverage)

    def outside_range(self, X: Any, by_input: bool = False) -> np.ndarray:
        """Return whether each row is outside the training range of the formula's inputs; if `by_input`, each cell."""
        return self.formula().outside_range(X, by_input)

    def export(
        self,
        language: str,
        coverage: float | None = None,
        *,
        dialect: str = "sqlite",
        table: str = "data",
        key: str | list[str] | None = None,
    ) -> str:
        """Return source text that computes `predict`, in "python", "c", "sql" or "spreadsheet".

        Given a `coverage`, it also computes `predict_interval` and `outside_range`. SQL is for the `dialect`
        "sqlite", "duckdb" or "postgresql". It reads `table`, and returns the `key` columns with each row.
        """
        return self.formula().export(language, coverage, dialect=dialect, table=table, key=key)

    def _saved(self) -> dict[str, Any]:
        return {"inputs": document.write_inputs(self.inputs_)} | front.write(self.front_)

    def _restore(self, content: Field) -> None:
        self.inputs_ = document.read_inputs(content["inputs"])
        self.front_ = front.read(content, self.inputs_)


def _far_targets(data: Dataset, wild: list[Outlier]) -> np.ndarray:
    """Mark up to three targets, besides the `wild` rows', that are several times as far from the median as the rest."""
    y = data.targets[:, 0]
    distances = abs(y - np.median(y)) * ~np.isin(data.rows, [cell.row for cell in wild])
    top = np.sort(distances)[-4:] if len(y) > _FEW_ROWS else np.zeros(0)
    return distances >= top[1:][(top[1:] > _FAR * top[:-1]) & (top[:-1] > 0)].min(initial=np.inf)


def _importances(expression: Expression, data: Dataset, inputs: tuple[Input, ...]) -> np.ndarray:
    """Return each input's share of the squared change in the formula's value when it alone is shuffled."""
    count, changes = len(data.rows), np.zeros(len(inputs))
    rows = np.random.default_rng(0).choice(count, _SHUFFLED_ROWS, p=data.weights / data.weights.sum())
    table = data.table[rows]
    before = values_on(expression, table, inputs)
    for i in inputs_read(expression):
        table[:, i] = np.roll(table[:, i], 1)
        changes[i] = np.hypot.reduce(np.nan_to_num(values_on(expression, table, inputs) - before))
        table[:, i] = data.table[rows, i]
    changes = np.square(changes / (changes.max() or 1.0))
    return changes / (changes.sum() or 1.0)
