"""What the moves draw from: monomials, recipes and moves, each as often as people would use it."""

import numpy as np

from .problem import Problem
from .shapes import recipes
from .structure import MAX_INPUTS, NODE
from .variables import Variable
from .variation import Grammar, Move

_MONOMIALS = 768
_GROUP_TRIES = 200

EXPLORING = {
    Move.TIMES: 24,
    Move.PLUS: 8,
    Move.ADD: 12,
    Move.ONE_MORE: 10,
    Move.WIDEN: 9,
    Move.UNDER: 5,
    Move.WRAP: 10,
    Move.RESHAPE: 6,
    Move.DELETE: 11,
    Move.EXPONENT: 10,
    Move.GRAFT: 9,
    Move.MIRROR: 4,
    Move.RELAX: 3,
    Move.JOLT: 2,
    Move.EXPAND: 2,
}
PRUNING = {Move.DELETE: 8, Move.EXPONENT: 4, Move.RESHAPE: 2, Move.RELAX: 2, Move.ADD: 2, Move.EXPAND: 4}


def moves(odds: dict[Move, int]) -> np.ndarray:
    return np.repeat(np.array(list(odds), np.int64), list(odds.values()))


def make_grammar(problem: Problem, variables: list[Variable], inputs: np.ndarray, rng: np.random.Generator) -> Grammar:
    odds = np.array([variable.odds for variable in variables])
    singles = np.repeat(np.arange(len(variables)), np.ceil(8 * odds / odds.max()).astype(int))
    monomials = _monomials(singles, inputs, rng)
    if problem.dimensions is not None and len(groups := _dimensionless(problem, variables, rng)):
        # A sum stays consistent when its new term is an old one times a dimensionless group.
        count = len(monomials) * 3 // 4
        first, second = groups[rng.integers(len(groups), size=(2, count))]
        powers = rng.choice([1, -1, 1, -1, 2, -2], (count, 1)), rng.choice([0, 0, 0, 0, 1, -1], (count, 1))
        monomials[:count, : len(variables)] = first * powers[0] + second * powers[1]
    terms = np.zeros(len(monomials), NODE)
    terms["exponents"] = monomials
    allowed = recipes(problem.functions)
    return Grammar(inputs, terms, singles, allowed, np.unique(allowed), moves(EXPLORING))


def with_shapes(grammar: Grammar, shapes: tuple[int, ...]) -> Grammar:
    """Return the grammar with only these shapes."""
    recipes, wrappers = (table[np.isin(table["shape"], shapes)] for table in (grammar.recipes, grammar.wrappers))
    return grammar._replace(recipes=recipes, wrappers=wrappers)


def _monomials(singles: np.ndarray, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One input, its square, a ratio or its square, or a product of up to four."""
    patterns = np.array([[1, 0, 0, 0], [2, 0, 0, 0], [1, -1, 0, 0], [2, -2, 0, 0], [1, 1, 0, 0], [-1, 0, 0, 0]], float)
    mixed = rng.choice([1, -1, 1, -1, 1, -1, 2, -2], (_MONOMIALS, 4)) * (rng.random((_MONOMIALS, 4)) < [1, 1, 0.6, 0.3])
    kinds = rng.choice(7, _MONOMIALS, p=[0.3, 0.09, 0.1, 0.06, 0.07, 0.04, 0.34])
    powers = np.where(kinds[:, None] == 6, mixed, patterns[kinds % 6])
    chosen, exponents = rng.choice(singles, (_MONOMIALS, 4)), np.zeros((_MONOMIALS, MAX_INPUTS))
    np.add.at(exponents, (np.arange(_MONOMIALS)[:, None], chosen), powers)
    used = exponents[:, : len(inputs) - 1]
    used[:] = np.minimum(np.where(used < inputs["lowest"][:-1], -used, used), inputs["highest"][:-1])
    return exponents[exponents.any(axis=1)]


def _dimensionless(problem: Problem, variables: list[Variable], rng: np.random.Generator) -> np.ndarray:
    """Return Buckingham's groups: products of the variables that have no units, and hold no smaller one."""
    assert problem.dimensions is not None
    dimensions = np.nan_to_num([problem.dimensions[v.input] * v.measured for v in variables])
    groups = set()
    for _ in range(min(_GROUP_TRIES, 3 * len(variables) ** 2)):
        order = rng.permutation(len(variables))
        for count in range(1, len(order) + 1):
            directions, sizes, _ = np.linalg.svd(np.column_stack([dimensions[order[:count]], np.zeros(count)]))
            if np.count_nonzero(sizes > 1e-9) < count:  # The last variable depends on those before it.
                group, found = np.zeros(len(variables)), directions[:, -1] * (abs(directions[:, -1]) > 1e-9)
                group[order[:count]] = np.round(found / abs(found[found != 0]).min(), 6)
                group *= np.sign(group[group != 0][0]) * (2 if (group % 1).any() else 1)
                groups |= set() if (group % 1).any() else {tuple(group + 0.0)}
                break
    return np.array(sorted(groups))
