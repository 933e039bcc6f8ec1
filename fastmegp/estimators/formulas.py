"""From a fit's rows to its front of formulas, and the methods that hand them to the user."""

from collections.abc import Callable, Collection, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._runtime import checks
from .._runtime.clock import Clock
from ..data.dataset import Dataset
from ..ensemble import fitting
from ..ensemble.fitting import Fit
from ..ensemble.importance import importances
from ..ensemble.options import Options
from ..model.columns import owners
from ..model.entry import Entry
from ..model.formula import Formula
from ..model.front import Front
from ..model.model import Model
from ..objectives.squared_error import SquaredError, r2
from ..symbolic import templates
from ..symbolic.inference import describe
from ..symbolic.problem import FUNCTIONS, Budget, Problem, Teacher
from ..symbolic.search import search
from ..symbolic.templates import Template
from ..symbolic.units import Units
from . import forward
from .parameters import Common

_EFFORT, _MAX_EFFORT = 0.006, 0.007  # for an ensemble's formulas: at 1,000 rows, and at most
_LAWFUL, _LAW_EFFORT = 0.02, 0.008  # An ensemble's error below which a law is likely, and the least effort then.
ENSEMBLE_ROWS, _TEACHER_ROWS = 2000, 3000  # for an ensemble's formulas, and a search's own ensemble
_GAIN = 4.0  # A formula beyond the chosen one must remove this many rows' worth of error: about two standard errors.
_SPELT_OUT = {"aq": ("div", "sqrt"), "affine": ("add", "mul"), "ramp": ("max", "min")}


@dataclass(frozen=True, kw_only=True)
class Knowledge:
    """What is known of the law before the search."""

    functions: frozenset[str] = frozenset(FUNCTIONS)
    template: Template | None = None
    units: Units | None = None
    monotonic: Mapping[int, int] = field(default_factory=dict)
    relevance: np.ndarray | None = None
    teacher: Callable[[], Teacher] | None = None


@dataclass(frozen=True)
class Rows:
    """A table without its wild rows, both as it was measured and with one row for each specimen."""

    readings: Dataset  # Only its targets, weights and groups are read.
    specimens: Dataset  # whose inputs have their fills
    index: np.ndarray  # each reading's specimen

    @classmethod
    def of(cls, data: Dataset, fit: Fit) -> "Rows":
        """Return the rows of `data` that an ensemble was fitted to, encoded as its model reads them."""
        index = fit.specimens[data.rows]
        readings = data.select(np.flatnonzero(index >= 0)) if fit.outliers else data
        return cls(readings, replace(fit.data, inputs=fit.model.inputs), index[index >= 0])


def spelt_out(functions: Collection[str] | None) -> frozenset[str]:
    """Return the names that the search has for a list of the ensemble's functions."""
    return frozenset(part for name in functions or FUNCTIONS for part in _SPELT_OUT.get(name, (name,)))


def teacher_of(model: Model, score: float, shares: np.ndarray) -> Teacher:
    shares = shares[owners(model.inputs)]  # Each part of a date is taken to matter as the date does.
    return Teacher(predict=lambda table: model.predict(table)[:, 0], error=1 - score, importances=shares)


def new_teacher(specimens: Dataset, options: Common) -> Teacher:
    """Fit a default ensemble to some of the rows, for a search that has none."""
    chosen = np.sort(np.random.default_rng(options.seed).permutation(len(specimens.rows))[:_TEACHER_ROWS])
    data = specimens.select(chosen)
    data = replace(data, groups=data.groups if data.groups is not None and np.ptp(data.groups) else None)
    data = replace(data, time=None)  # It is asked about these rows, and not about later ones.
    defaults = Options(**vars(replace(options, drop_outliers=False, verbose=False)))
    found, held_out = fitting.fit(data, SquaredError(), defaults)
    shares = np.bincount(owners(data.inputs), importances(found.model, found.search.problem.data))
    return teacher_of(found.model, r2(held_out), shares)


def of_ensemble(rows: Rows, teacher: Teacher, options: Options) -> Front:
    """Search on a budget that adds about a quarter to the ensemble's fit."""
    functions = spelt_out(options.settings.get("functions"))
    known = Knowledge(
        functions=functions, monotonic=rows.specimens.monotonic, relevance=teacher.importances, teacher=lambda: teacher
    )
    effort = min(_EFFORT * (len(rows.specimens.rows) / 1000) ** 0.7, _MAX_EFFORT) * options.effort
    effort *= 0.1 if options.variation == "blind" else 1.0  # The paper's one run is over in moments.
    effort = max(2 * effort, _LAW_EFFORT) if teacher.error < _LAWFUL and options.variation == "greedy" else effort
    budget = Budget(
        effort=effort, rows=ENSEMBLE_ROWS, seed=options.seed, threads=options.threads, clock=Clock(options.deadline)
    )
    front = find(rows, known, budget)
    if options.n_folds == 1:  # The user asked for nothing to be held out.
        return replace(front, entries=tuple(replace(entry, cv_score=np.nan) for entry in front.entries))
    return front


def find(rows: Rows, known: Knowledge, budget: Budget) -> Front:
    """Search, or fit the template, and describe the formulas that come out."""
    searched, measured = _problems(rows, known, budget)
    if known.template:
        measured = templates.without_copies(templates.on_complete_rows(known.template, measured))
    candidates, chosen = templates.fit(known.template, measured, budget) if known.template else search(searched, budget)
    entries = [describe(measured, candidate) for candidate in candidates]
    if known.template and not known.template.arguments:
        entries = [replace(entry, uncertainty=replace(entry.known, trusted=True)) for entry in entries]
    entries = list(map(known.units.label, entries)) if known.units else entries
    if rows.specimens.time is not None:
        usual = () if known.template else forward.seasonal(searched, rows.specimens.time_input)
        entries, chosen = forward.rescored(entries, chosen, [describe(measured, x) for x in usual], rows.specimens)
    return _rising(entries, chosen, min(len(searched.y), budget.rows))


def _problems(rows: Rows, known: Knowledge, budget: Budget) -> tuple[Problem, Problem]:
    """Return the specimens in random order, and their readings, whose errors are those of a new row."""
    specimens, readings = rows.specimens, rows.readings
    order = np.random.default_rng(budget.seed).permutation(len(specimens.rows))
    if len(order) > budget.rows and not known.template:  # Further rows matter only to the inputs' ranges.
        ends = [np.nanargmax(sign * x) for x in specimens.table.T if not np.isnan(x).all() for sign in (1, -1)]
        order = np.concatenate([order[: budget.rows], np.setdiff1d(np.array(ends, np.intp), order[: budget.rows])])
    searched = Problem(
        table=specimens.table[order],
        inputs=specimens.inputs,
        y=specimens.targets[order, 0],
        weights=specimens.weights[order],
        groups=None if specimens.groups is None else specimens.groups[order],
        functions=known.functions,
        monotonic=known.monotonic,
        dimensions=known.units.dimensions if known.units else None,
        zeros=known.units.absolute_zeros if known.units else {},
        relevance=known.relevance,
        teacher=None if known.template else known.teacher,
    )
    if len(rows.index) == len(specimens.rows):
        return searched, searched
    place = np.full(len(specimens.rows), len(order))
    place[order] = np.arange(len(order))
    taken = np.argsort(place[rows.index], kind="stable")[: np.count_nonzero(place[rows.index] < len(order))]
    # A template's errors are the textbook's, which count each reading. Otherwise repeats are held out together.
    groups = rows.index if readings.groups is None and not known.template else readings.groups
    return searched, replace(
        searched,
        table=specimens.table[rows.index[taken]],
        y=readings.targets[taken, 0],
        weights=readings.weights[taken],
        groups=None if groups is None else groups[taken],
    )


def _rising(entries: list[Entry], chosen: int, rows: int) -> Front:
    """Keep the first formula and the chosen one, and each other that scores better than the last."""
    kept = entries[:1]
    for entry in entries[1:chosen]:
        if kept[-1].cv_score < entry.cv_score < entries[chosen].cv_score:
            kept.append(entry)
    kept += [entries[chosen]] * bool(chosen)
    index = len(kept) - 1
    for entry in entries[chosen + 1 :]:
        if (entry.cv_score - kept[-1].cv_score) * rows > _GAIN * (1 - entry.cv_score) + 1e-12 * rows:
            kept.append(entry)
    return Front(tuple(kept), index)


def pick(front: list[Formula], chosen: int, max_terms: int | None, max_size: int | None) -> Formula:
    """Return the chosen formula or, given limits, the best within them."""
    terms = np.inf if max_terms is None else checks.whole("max_terms", max_terms, 1)
    nodes = np.inf if max_size is None else checks.whole("max_size", max_size, 1)
    if max_terms is None and max_size is None:
        return front[chosen]
    if not (within := [formula for formula in front if formula.n_terms <= terms and formula.size <= nodes]):
        raise ValueError(f"no formula is so short: the first has {front[0].n_terms} terms and size {front[0].size}")
    return within[-1]


class FormulasMixin:
    """For a `TableEstimator` that has a `front_`."""

    front_: Front

    def formulas(self: Any) -> list[Formula]:
        """Return the front of size against accuracy, smallest first: each formula scores better than the last.

        Unless there is a template, the first is a constant.
        """
        check_is_fitted(self, "front_")
        encode = copy(self)._encode  # A later fit must not change how these formulas read a table.
        return [Formula(entry, self.inputs_, encode) for entry in self.front_.entries]

    def formula(self, max_terms: int | None = None, max_size: int | None = None) -> Formula:
        """Return the formula that the search chose to print or, given limits, the best of `formulas` within them.

        Parameters
        ----------
        max_terms : int, optional
            The most parts in the outermost sum, besides the intercept.
        max_size : int, optional
            The most nodes.
        """
        return pick(self.formulas(), self.front_.chosen, max_terms, max_size)
