"""The front's kernels, each against a slow and obvious version."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastmegp.estimators.front import kernels, subsets
from fastmegp.model.columns import Input, Scaled
from fastmegp.model.program import Program
from fastmegp.trees.layout import MAX_DEPTH
from fastmegp.trees.machine import STACK_SIZE
from fastmegp.trees.simd import aligned, padded

from ..oracles import expressions, flatten, nest

ROWS = 50
COLUMNS = np.random.default_rng(0).uniform([1, -1], [2, 1], (ROWS, 2)).astype(np.float32)


def machine():
    stride = padded(ROWS)
    arena = aligned((3 * stride + STACK_SIZE,), np.float32)
    arena[: 2 * stride].reshape(2, -1)[:, :ROWS] = COLUMNS.T
    return arena, stride, np.empty(MAX_DEPTH + 1, np.int64)


def values_of(tree):
    columns = Scaled(0, 0.0, 1.0), Scaled(1, 0.0, 1.0)
    return Program([Input("a"), Input("b")], columns, [flatten(tree)], np.array([[-np.inf, np.inf]])).terms(COLUMNS)[0]


def subtrees(tree):
    return [tree, *(part for child in tree[1:] if isinstance(child, tuple) for part in subtrees(child))]


def size_of(tree):
    return sum(4 if part[0] in ("affine", "ramp") else 1 for part in subtrees(tree))


def is_candidate(tree):
    scaled = tree[0] in ("mul", "div", "aq") and "constant" in (tree[2][0], tree[0] == "mul" and tree[1][0])
    divisors = [values_of(part[-1]) for part in subtrees(tree) if part[0] in ("div", "log")]
    safe = all(values.min() > 0 or values.max() < 0 for values in divisors)
    return tree[0] not in ("add", "sub", "neg", "affine", "constant") and not scaled and safe and size_of(tree) <= 6


@given(st.lists(expressions(2, max_leaves=5), min_size=1, max_size=4))
def test_gather_finds_each_small_safe_subtree_once(trees):
    nodes, spans, values = (
        np.concatenate(list(map(flatten, trees))),
        np.empty((200, 4), np.int64),
        np.empty((200, ROWS)),
    )
    count = kernels.gather(nodes, np.ones(2, np.int64), 6, *machine(), spans, values)
    found = [nest(nodes[start:stop]) for start, stop in spans[:count, :2]]
    assert len(set(found)) == count
    assert set(found) == {part for tree in trees for part in subtrees(tree) if is_candidate(part)}
    assert spans[:count, 2].tolist() == list(map(size_of, found))
    for tree, row in zip(found, values, strict=False):
        assert_allclose(row, values_of(tree), rtol=1e-3, atol=1e-3)


def test_clamped():
    trees = [("column", 1), ("div", ("sin", ("column", 1)), ("column", 0)), ("constant", 9.0)]
    bounds, values = np.array([[-0.5, 0.2], [-0.1, 5.0], [0.0, 1.0]]), np.empty((3, ROWS))
    kernels.clamped(np.concatenate(list(map(flatten, trees))), bounds, *machine(), values)
    assert_allclose(values, np.clip(list(map(values_of, trees)), bounds[:, :1], bounds[:, 1:]), atol=1e-6)


def test_standardise():
    rng = np.random.default_rng(0)
    row, weights = rng.exponential(size=ROWS), rng.dirichlet(np.ones(ROWS))
    values, out, tails = np.array([row, 0 * row + 3, row * 1e200, row * np.nan]), np.empty((4, ROWS)), np.empty(4)
    kernels.standardise(values, weights, out, tails)
    expected = (row - weights @ row) / np.sqrt(np.cov(row, aweights=weights, ddof=0))
    assert_allclose(values, [expected, *np.zeros((3, ROWS))])
    assert_allclose(out, values * np.sqrt(weights))
    assert_allclose(tails, [weights @ expected**4, 0, 0, 0])


@pytest.mark.parametrize("seed", range(5))
def test_subsets_match_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(size=(9, 80))
    target = values[0] + values[1] - values[2] + rng.normal(0, 0.02, 80)
    values[8] = target + rng.uniform(0, 0.6, 80)  # the best alone, and a trap for plain forward selection
    values[7] = 2 * values[6]
    train = np.arange(80) < 60

    def fit(members):
        design = np.column_stack([np.ones(80), *values[list(members)]])
        return design @ np.linalg.lstsq(design[train], target[train], rcond=None)[0]

    lesson = subsets.Lesson(np.where(train, target, 1e3), train / 60, 60)  # Rows of weight 0 teach nothing.
    found = subsets.best(values, np.ones(9), lesson, 3)
    for count, (members, fitted) in enumerate(zip(found.members, found.fits, strict=True), 1):
        best = min(combinations(range(9), count), key=lambda chosen: np.sum((fit(chosen) - target)[train] ** 2))
        assert_allclose(fitted, fit(best), atol=1e-8)
        assert len(members) == count
    assert set(found.members[2]) == {0, 1, 2}
    assert len(subsets.best(values[6:8], np.ones(2), lesson).members) == 1  # A rescaled copy adds nothing.
