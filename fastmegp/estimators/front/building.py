"""Building the front.

Each fold chooses terms from its own trees and is tested on the rows that it never saw, which gives a
score for each number of terms. The formulas themselves are chosen, on all rows, from the folds' choices.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...model.algebra import Algebra, Term, from_tree, product, written
from ...model.expression import Expression, number, size
from ...model.formula import Entry
from ..crossfit import Clock
from ..fitting import Fit, _threads
from ..parameters import Options
from .constants import Fitter, rounded
from .search import Ground, dealt
from .subsets import FLOOR, MAX_TERMS

_FINAL_ROWS = 10_000
_LAWFUL = 0.02  # Below this held-out error the table may follow an exact law, and is searched for one.
_LAW_TERMS = 3  # Subsets up to this size get their inner constants refitted.
GAIN = 4.0
CVTOL = 0.0
EVOLVE = True


@dataclass(frozen=True)
class _Fold:
    trees: list[np.ndarray]  # those chosen, the smallest subsets' first
    refined: list[Term]
    fits: np.ndarray  # (subsets, rows)


def build(
    found: Fit, encoded: np.ndarray, y: np.ndarray, weights: np.ndarray, options: Options, deadline: float
) -> tuple[Entry, ...]:
    """Return the front, smallest first, starting from the constant. No search starts after `deadline`."""
    ground, clock = Ground(found, encoded, options), Clock(deadline)
    fitter = _final_fitter(found, encoded, y, weights)
    if not fitter.variance > 0 or np.ptp(y) == 0:
        return (Entry(number(y[0]), 0, found.r2),)
    folds = list(range(found.problem.n_folds)) if found.problem.n_folds > 1 else [-1]
    folds = [fold for fold in folds if (ground.folds != fold).any()]
    greedy = options.variation == "greedy"

    def survey(fold: int, laws: bool, earlier: list[np.ndarray]) -> _Fold:
        values = ground.values(fold)
        plain = ground.plain(values, fold)
        evolved = (
            ground.evolve(values, plain, fold, laws, clock.expired)
            if EVOLVE and greedy and len(plain) and not clock.expired()
            else []
        )
        choice = ground.choose(dealt([evolved, earlier]), values, plain, fold)
        trees = _distinct(tree for subset in choice.trees for tree in subset)
        if not laws or clock.expired():
            return _Fold(trees, [], choice.fits)
        train = ground.weights * (ground.folds != fold)
        own = Fitter(Algebra(ground.table, found.model.inputs), ground.target, train / train.sum())
        with np.errstate(all="ignore"):
            terms = _refined(own, own.terms(from_tree(tree, ground.columns) for tree in trees))
            chosen, fits = own.best(terms)
        return _Fold(trees, [term for subset in chosen[:_LAW_TERMS] for term in subset], fits)

    with _threads(min(options.threads, len(folds)), Clock(np.inf)) as spread:
        results = list(spread(lambda fold: survey(fold, False, ground.archived(fold)), folds))
        errors = _errors(ground, folds, results)
        laws = greedy and np.fmin(errors.min(), 1 - found.r2) < _LAWFUL and not clock.expired()
        if laws:
            results = list(spread(lambda pair: survey(pair[0], True, pair[1].trees), zip(folds, results, strict=True)))
            errors = _errors(ground, folds, results)

    trees = dealt([result.trees for result in results])
    if len(folds) > 1:
        values = ground.values(-1)
        trees = _distinct(
            tree for subset in ground.choose(trees, values, ground.plain(values, -1), -1).trees for tree in subset
        )
    with np.errstate(all="ignore"):
        expressions = [product(term) for result in results for term in result.refined]
        terms = fitter.terms([*expressions, *(from_tree(tree, ground.columns) for tree in trees)])
        return _entries(fitter, _refined(fitter, terms) if laws else terms, errors, len(folds) > 1, laws)


def _distinct(trees: Iterable[np.ndarray]) -> list[np.ndarray]:
    return list({tree.tobytes(): tree for tree in trees}.values())


def _refined(fitter: Fitter, terms: list[Term]) -> list[Term]:
    """Add the small subsets' terms with their inner constants refitted."""
    better = [term for subset in fitter.best(terms, _LAW_TERMS)[0] for term in fitter.refine(subset)]
    return list(dict.fromkeys([*better, *terms]))


def _errors(ground: Ground, folds: list[int], results: list[_Fold]) -> np.ndarray:
    """Return the held-out error for 0 terms and up, over the variance. With one fold it is the training error."""
    predicted = np.zeros((MAX_TERMS + 1, len(ground.target)))
    for fold, result in zip(folds, results, strict=True):
        train = ground.folds != fold
        mean = np.average(ground.target[train], weights=ground.weights[train])
        fits = np.vstack([np.full(len(train), mean), result.fits])
        tested = ~train if fold >= 0 else train
        predicted[:, tested] = fits[np.minimum(np.arange(MAX_TERMS + 1), len(fits) - 1)][:, tested]
    centred = ground.target - np.average(ground.target, weights=ground.weights)
    return np.nan_to_num(
        (predicted - ground.target) ** 2 @ ground.weights / (centred**2 @ ground.weights + 1e-300), nan=1e300
    )


def _final_fitter(found: Fit, encoded: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Fitter:
    rows = found.sample[:_FINAL_ROWS]
    weights = weights[rows] / weights[rows].sum()
    if len(rows) < len(encoded):  # The formula must also have a value at each input's extremes.
        ends = [np.argmax(np.nan_to_num(side * encoded, nan=-np.inf), axis=0) for side in (1, -1)]
        rows = np.concatenate([rows, *ends])
        weights = np.pad(weights, (0, len(rows) - len(weights)))
    return Fitter(Algebra(np.asfortranarray(encoded[rows]), found.model.inputs), y[rows], weights)


def _entries(fitter: Fitter, terms: list[Term], errors: np.ndarray, tested: bool, laws: bool) -> tuple[Entry, ...]:
    """Keep each subset that does better than the last one kept, both in the folds and on all rows."""

    def entry(expression: Expression, count: int) -> Entry:
        return Entry(expression, count, float(1 - errors[count]) if tested else np.nan)

    front = [entry(number(rounded(float(fitter.weights @ fitter.target), fitter.tolerance(fitter.variance))), 0)]
    kept: list[Term] = []
    last = fitter.variance
    short: dict[Term, Term] = {}
    for subset in fitter.best(terms)[0]:
        error = fitter.error(subset)
        if last < FLOOR * fitter.variance:
            break
        if errors[len(subset)] >= errors[front[-1].n_terms] * (1 + CVTOL) or fitter.rows * np.log(last / error) < GAIN:
            continue
        if laws and kept and fitter.score(subset) >= fitter.score(kept):
            continue
        for term, weight in fitter.weigh(subset).items():
            if laws or term not in short:
                short[term] = fitter.shorten(term, weight, fitter.tolerance(error))
        parts = fitter.finish(fitter.weigh(list(dict.fromkeys(short[term] for term in subset))))
        if sum(map(bool, parts)) == len(subset):
            kept, last = subset, error
            new = entry(written(parts), len(subset))
            while len(front) > 2 and size(front[-1].expression) >= size(new.expression) and False:
                front.pop()
            front.append(new)
    return tuple(front)
