"""Building the front.

Each fold chooses terms from its own trees and is tested on the rows that it never saw, which gives a
score for each number of terms. The formulas themselves are chosen, on all rows, from the folds' choices.
There are three ways to choose, and the held-out rows decide among them:

- fit the measured target;
- on a small table, fit the ensemble's predictions, which have less of the noise;
- where little error is left, search longer for an exact law and refit the constants inside its terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..._runtime.clock import Clock
from ...ensemble.fitting import Fit
from ...ensemble.options import Options
from ...expressions.algebra import Algebra, Term, product, written
from ...expressions.expression import Expression, number, walk
from ...model.conversion import from_tree
from ...model.formula import Entry
from . import laws
from .constants import Fitter, rounded
from .search import SHORT, Choice, Fold, Ground, dealt
from .subsets import FLOOR, MAX_TERMS, Lesson

_FINAL_ROWS = 10_000
_LEAST_REACH = 1e-140  # A target that varies less counts as constant: its squared errors would underflow.
_SHORT_ROWS = 512
_THREADED_ROWS = 1000  # With fewer the work is mostly Python's, and threads would only queue for it.
_LAWFUL = 0.005  # Below this held-out error the table may follow an exact law, and is searched for one,
_LAW_INPUTS = 30  # unless it is wider than this, where a short search would not find it.
_MARGIN = 2.0  # Fitting the measured target must lower the log error by this over the root of the rows.
_GAIN = 4.0  # Another term must remove this many rows' worth of error: about two standard errors.


@dataclass(frozen=True)
class _Way:
    """One way of choosing terms, tried on every fold."""

    trees: list[list[np.ndarray]]  # each fold's choices
    errors: np.ndarray  # held out, for 0 terms and up, over the target's variance
    refined: list[Term] = field(default_factory=list)


def build(found: Fit, r2: float, options: Options) -> tuple[Entry, ...]:
    """Return the front, smallest first, starting from the constant. No search starts after the fit's deadline."""
    encoded, y = found.data.table, found.data.targets[:, 0]
    if (reach := np.ptp(y[found.sample])) < _LEAST_REACH:
        return (Entry(number(y[found.sample[0]]), 0, np.nan if reach else r2),)
    ground = Ground(found, r2, options)
    tested = found.search.problem.n_folds > 1 and np.ptp(ground.folds) > 0
    folds = np.unique(ground.folds).tolist() if tested else [-1]
    way, taught = _best_way(ground, folds, Clock(options.deadline))
    lesson = ground.lesson(found.model.predict(ground.table)[:, 0] if taught else ground.target, taught=taught)
    trees = Fold(ground, -1).choose(dealt(way.trees), [lesson])[0].trees if tested else way.trees[0]
    expressions = [*map(product, way.refined), *(from_tree(tree, ground.columns) for tree in trees)]
    if taught:
        fitter = Fitter(Algebra(ground.table, found.model.inputs), lesson)
    else:
        fitter = _final_fitter(found, encoded, y, expressions)
    with np.errstate(all="ignore"):
        terms = fitter.terms(expressions)
        if way.refined:
            terms = laws.undominated(fitter, laws.refined(fitter, terms))
        return _entries(fitter, terms, way, ground.most, tested)


def _best_way(ground: Ground, folds: list[int], clock: Clock) -> tuple[_Way, bool]:
    """Return the way that does best, and whether it fits the ensemble's predictions."""

    def may_search() -> bool:
        return ground.options.variation == "greedy" and not clock.expired()

    def survey(index: int) -> list[Choice]:
        fold = Fold(ground, index)
        evolved = fold.evolve(SHORT, fold.measured, _SHORT_ROWS, 0) if may_search() else []
        lessons = [fold.measured, fold.taught()] if ground.teachable else [fold.measured]
        return fold.choose(dealt([evolved, fold.archived()]), lessons)

    def seek_law(job: tuple[int, list[np.ndarray]]) -> tuple[Choice, list[Term]]:
        with np.errstate(all="ignore"):
            return laws.seek(Fold(ground, job[0]), job[1], may_search)

    spread = partial(clock.spread, threads=ground.options.threads if ground.rows > _THREADED_ROWS else 1)
    measured, *others = (_way(ground, folds, part) for part in zip(*spread(survey, folds), strict=True))
    lawful = np.fmin(measured.errors.min(), 1 - ground.r2) < _LAWFUL
    if lawful and ground.table.shape[1] <= _LAW_INPUTS and may_search():
        choices, refined = zip(*spread(seek_law, zip(folds, measured.trees, strict=True)), strict=True)
        return _way(ground, folds, choices, [term for terms in refined for term in terms]), False
    for taught in others:
        if taught.errors.min() < measured.errors.min() * np.exp(_MARGIN / np.sqrt(ground.rows)):
            return taught, True
    return measured, False


def _way(ground: Ground, folds: list[int], choices: Sequence[Choice], refined: Sequence[Term] = ()) -> _Way:
    """Score the folds' choices on their held-out rows. With one fold, only the training error is known."""
    predicted = np.zeros((MAX_TERMS + 1, ground.rows))
    for fold, choice in zip(folds, choices, strict=True):
        weights = ground.weights * (ground.folds != fold)
        tested = np.flatnonzero(ground.folds == fold) if fold >= 0 else slice(None)
        predicted[:, tested] = weights @ ground.target / weights.sum()
        if len(choice.fits):
            predicted[1:, tested] = choice.fits[:, tested][np.minimum(np.arange(MAX_TERMS), len(choice.fits) - 1)]
    centred = ground.target - ground.weights @ ground.target / ground.weights.sum()
    with np.errstate(all="ignore"):
        errors = np.fmin((predicted - ground.target) ** 2 @ ground.weights / (centred**2 @ ground.weights), 1e300)
    return _Way([choice.trees for choice in choices], errors, list(refined))


def _final_fitter(found: Fit, encoded: np.ndarray, y: np.ndarray, expressions: list[Expression]) -> Fitter:
    """Return a fitter of the measured target, on more rows than the search had."""
    rows = found.sample[:_FINAL_ROWS]
    count, weights = len(rows), found.search.problem.data.weights[:_FINAL_ROWS]
    weights = weights / weights.sum()
    if count < len(encoded):  # The formula must also have a value at each input's extremes.
        read = sorted({node[1] for expression in expressions for node in walk(expression) if node[0] == "input"})
        ends = [find(encoded[:, i]) for i in read for find in (np.nanargmin, np.nanargmax)]
        rows = np.concatenate([rows, np.array(ends, rows.dtype)])
        weights = np.pad(weights, (0, len(rows) - count))
    return Fitter(Algebra(np.asfortranarray(encoded[rows]), found.model.inputs), Lesson(y[rows], weights, count))


def _entries(fitter: Fitter, terms: list[Term], way: _Way, most: int, tested: bool) -> tuple[Entry, ...]:
    """Keep each subset that does better than the last one kept, both in the folds and on all rows."""
    # Near a law, and with no held-out rows to curb it, a formula pays the full price of its size.
    errors, strict = way.errors, bool(way.refined) or not tested

    def entry(expression: Expression, count: int) -> Entry:
        return Entry(expression, count, float(1 - errors[count]) if tested else np.nan)

    front = [entry(number(rounded(fitter.mean, fitter.tolerance(fitter.variance))), 0)]
    kept: list[Term] = []
    last = fitter.variance
    short: dict[Term, Term] = {}
    for subset in fitter.best(terms, most, strict=strict)[0]:
        if last < FLOOR * fitter.variance:
            break
        if errors[len(subset)] >= errors[front[-1].n_terms]:
            continue
        error = fitter.error(subset)
        better = (
            fitter.score(subset) < fitter.score(kept)
            if strict and kept
            else last - error > (_GAIN * error + fitter.noise) / fitter.rows
        )
        if not better:
            continue
        for term, weight in fitter.slopes(subset).items():
            if way.refined or term not in short:
                short[term] = fitter.shorten(term, weight, error)
        parts = fitter.finish(list(dict.fromkeys(short[term] for term in subset)))
        if sum(map(bool, parts)) == len(subset):
            kept, last = subset, error
            front.append(entry(written(parts), len(subset)))
    return tuple(front)
