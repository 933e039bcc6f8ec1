"""The longer search for an exact law, on a table that leaves almost no error.

A sum of terms is found most easily where it is the whole answer. So the search is also run on the
target's logarithm, reciprocal and square, in which power laws, decays, ratios of sums and roots of
sums are plain sums. What it finds there is turned back into one term, and its constants are refitted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...expressions.algebra import Algebra, Term, product, written
from ...expressions.expression import Expression, number, size
from ...model.conversion import from_tree
from ...trees.layout import column_node
from ...trees.operators import OPCODES
from .constants import Fitter
from .search import SHORT, Choice, Fold, dealt
from .subsets import Lesson

_TERMS = 3  # Subsets up to this size get their inner constants refitted.
_ROWS = 128
_HOPEFUL = 30  # A term with more than this many times the best error so far is not worth refitting.
_PLAIN_SIZE = 12  # A perfect fit of at most this many nodes ends the search.
_LONG = replace(
    SHORT,
    population_size=16,
    generations=24,
    n_trees=3,
    max_depth=6,
    grid_size=4,
    parsimony=20.0,
    temperature=40.0,
    functions=("mul", "div") * 4 + ("add", "sub", "square", "sqrt", "affine") * 2 + ("exp", "log", "sin", "cos"),
)
_RATIONAL = replace(_LONG, generations=4, max_depth=4, functions=("mul", "div", "mul", "div", "square"))


@dataclass(frozen=True)
class _Scale:
    """A function of the target's magnitude, its slope, and its inverse."""

    apply: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]
    undo: Callable[[Expression], Expression]


_LOGARITHM = _Scale(np.log, np.reciprocal, lambda total: ("exp", total))
_RECIPROCAL = _Scale(np.reciprocal, lambda y: y**-2, lambda total: ("/", number(1), total))
_SQUARE = _Scale(np.square, lambda y: y, lambda total: ("sqrt", total))
_ATTEMPTS = (_LOGARITHM, None, _RECIPROCAL, _SQUARE, None)  # None is the target as it is.


def seek(fold: Fold, trees: list[np.ndarray], may_search: Callable[[], bool]) -> tuple[Choice, list[Term]]:
    """Improve on a fold's `trees`. Return its new choice, and the terms of its small subsets."""
    ground = fold.ground
    algebra = Algebra(ground.table[: ground.rows], ground.found.model.inputs)
    fitter = Fitter(algebra, fold.measured)

    def terms_of(trees: list[np.ndarray]) -> list[Term]:
        return fitter.terms(from_tree(tree, ground.columns) for tree in trees)

    terms = terms_of(trees)
    for attempt, scale in enumerate(_ATTEMPTS, 1):
        if _is_settled(fitter, terms) or not may_search():
            break
        if scale is None:
            evolved = fold.evolve(_LONG, fold.measured, _ROWS, attempt)
            trees = fold.choose(dealt([evolved, trees]), [fold.measured])[0].trees
            new = terms_of(trees)
            terms = refined(fitter, list(dict.fromkeys([*terms, *new, *_multiplied_out(fitter, new)])))
        elif "functions" not in ground.options.settings and (lesson := _rescaled(fold, scale)):
            logarithms = [np.array([column_node(i), OPCODES["log"]]) for i in fold.plain] if scale is _LOGARITHM else []
            found = fold.choose([*logarithms, *fold.evolve(_RATIONAL, lesson, _ROWS, attempt)], [lesson])[0].trees
            inner = Fitter(algebra, lesson)
            sums = (inner.slopes(subset) for subset in inner.best(terms_of(found), 5)[0])
            wholes = (fitter.terms([scale.undo(written(parts | {(): inner.intercept(parts)}))]) for parts in sums)
            best = min(filter(None, wholes), key=fitter.score, default=[])
            if best and fitter.error(best) < _HOPEFUL * fitter.error(fitter.best(terms)[0][-1]):
                terms = list(dict.fromkeys([*terms, *fitter.refine(best)]))
    chosen, fits = fitter.best(undominated(fitter, terms))
    return Choice(trees, fits), [term for subset in chosen[:_TERMS] for term in subset]


def refined(fitter: Fitter, terms: list[Term]) -> list[Term]:
    """Add the small subsets' terms with their inner constants refitted."""
    better: list[Term] = []
    for subset in fitter.best(terms, _TERMS)[0]:
        better += fitter.refine(subset)
    return list(dict.fromkeys([*better, *terms]))


def undominated(fitter: Fitter, terms: list[Term]) -> list[Term]:
    """Drop the terms that are dearer alone than the whole of the best subset."""
    limit = sum(map(fitter.price, min(fitter.best(terms)[0], key=fitter.score, default=[])))
    return [term for term in terms if fitter.price(term) <= limit]


def _multiplied_out(fitter: Fitter, terms: list[Term]) -> list[Term]:
    """Return the parts of the terms that have a sum for a factor."""
    parts = []
    for term in terms:
        for factor in term:
            if factor[0][0] in ("+", "-") and factor[1] == 1:
                others = product(tuple(other for other in term if other != factor))
                parts += [("*", others, product(part)) for part in fitter.algebra.simplify(factor[0])]
    return fitter.terms(parts)


def _is_settled(fitter: Fitter, terms: list[Term]) -> bool:
    """Whether a small subset leaves nothing that more terms could explain."""
    subsets = fitter.best(terms)[0]
    if not subsets:
        return True
    best = min(subsets, key=fitter.score)
    small = len(best) <= _TERMS and sum(size(product(term)) for term in best) <= _PLAIN_SIZE
    return small and fitter.is_precise(fitter.error(best))


def _rescaled(fold: Fold, scale: _Scale) -> Lesson | None:
    """Return the lesson of the rescaled target, weighted to keep its errors' sizes, if the target has one sign."""
    y = fold.ground.y
    y = y / (fold.measured.weights @ y)
    usable = y > 0.05
    weights = fold.measured.weights * usable
    if not (weights.sum() > 0.6 and fold.measured.weights @ (y < -0.1) == 0):
        return None
    y = np.where(usable, y, 1)
    weights /= scale.slope(y) ** 2
    return Lesson(scale.apply(y), weights / weights.sum(), int(np.count_nonzero(weights)))
