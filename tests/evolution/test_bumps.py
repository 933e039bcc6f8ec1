"""Sums of bumps: their kernels against plain NumPy, their trees, and their place in a fit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

from fastmegp import MEGPClassifier, MEGPRegressor, load
from fastmegp._runtime.clock import Clock
from fastmegp.evolution.bumps import MAX_COLUMNS, MAX_READ, Descent
from fastmegp.evolution.descent import FARTHEST, MAX_SLOPE, MOMENTUM, VALUE
from fastmegp.model.columns import Input, Scaled
from fastmegp.model.program import Program
from fastmegp.trees.layout import MAX_DEPTH, MAX_NODES, depth, opcode
from fastmegp.trees.operators import OPCODES

from ..model.exported import assert_exports_match, records


def oracle(parameters, line, table):
    centres, slopes = np.split(parameters[:-1], 2)
    distances = np.sum((slopes * (table[:, :, None] - centres)) ** 2, axis=1)
    return np.exp(-np.minimum(distances, FARTHEST)) @ parameters[-1] + table @ line[:-1] + line[-1]


def started(columns, seed, steps=60):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(50, columns)).astype(np.float32)
    y, weights = np.sin(2 * table[:, 0]), rng.uniform(0.5, 2, 50).astype(np.float32)
    descent = Descent(table, np.arange(40), np.full(columns, 1 / columns), seed, Clock())
    descent.grow(128, 100, 16, y, weights)
    descent.descend(steps, y, weights)
    return descent, y, weights


@given(columns=st.sampled_from([1, 3, MAX_READ, MAX_READ + 1, MAX_COLUMNS]), seed=st.integers(0, 99))
def test_the_kernel_and_the_trees_compute_the_sum(columns, seed):
    descent = started(columns, seed)[0]
    found, table = descent.result(), descent.table.astype(np.float64)
    wanted = oracle(np.vstack([found.centres, found.slopes, found.heights]), found.line, table)
    assert_allclose(descent.predict(np.arange(50)), wanted, atol=1e-4)
    trees, leaves = found.trees(), [Scaled(i, 0.0, 1.0) for i in range(columns)]
    assert len(trees[0]) <= MAX_NODES and depth(trees[0], len(trees[0])) <= MAX_DEPTH
    values = Program([Input("x")] * columns, leaves, trees, np.tile([0.0, 1.0], (128, 1))).terms(table)
    assert_allclose(found.heights @ values + table @ found.line[:-1] + found.line[-1], wanted, atol=1e-3)


def test_a_step_follows_the_gradient():
    descent, y, weights = started(3, 0)
    parameters, line = descent._bumps.parameters, descent._bumps.line[VALUE].copy()
    before, parameters[MOMENTUM] = parameters[VALUE].astype(np.float64), 0
    descent.descend(1, y, weights)
    rows = descent._batch.rows

    def loss(row, k, change):
        moved = before.copy()
        moved[row, k] += change
        return np.mean(weights[rows] * (oracle(moved, line, descent.table[rows]) - y[rows]) ** 2) / 2

    slopes = np.array(
        [[(loss(row, k, 1e-5) - loss(row, k, -1e-5)) / 2e-5 for k in range(0, 128, 9)] for row in range(7)]
    )
    slopes[:-1] /= 2  # Adam takes no notice of a constant factor, so the kernel leaves it out.
    assert_allclose(10 * parameters[MOMENTUM, :, ::9], slopes, rtol=0.01, atol=1e-6)


def test_a_bump_that_keeps_narrowing_stays_within_what_a_tree_can_hold():
    descent, y, weights = started(3, 0)
    descent.resume(descent.result(), 20_000, 16, pace=30.0)
    descent.descend(3000, y, weights)
    assert abs(descent.result().slopes).max() == MAX_SLOPE and np.isfinite(descent.predict(np.arange(50))).all()


def hills(rows, seed):
    """A landscape with no short formula."""
    rng, X = np.random.default_rng(0), np.random.default_rng(seed).uniform(-1, 1, (rows, 3))
    tops = rng.uniform(-1, 1, (25, 3))
    return X, np.exp(-8 * np.sum((X[:, None] - tops) ** 2, axis=2)) @ rng.normal(size=25)


def has_bumps(model):
    return any((opcode(tree) == OPCODES["add_square"]).any() for tree in model.model_.trees)


def test_bumps_fit_what_trees_cannot_and_read_every_row(tmp_path):
    (X, y), (X_new, y_new) = hills(8000, 1), hills(500, 2)
    kinds = np.resize(list("pqrs"), 8000)
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=kinds)
    new = pd.DataFrame(X_new, columns=list("abc")).assign(kind="p")
    one, two = (MEGPRegressor(random_state=0, n_jobs=n).fit(table, y + (kinds == "q")) for n in (1, 2))
    assert has_bumps(one) and one.score(new, y_new) > 0.995 and one.cv_score_ > 0.995
    one.save(tmp_path / "m.json")
    assert_array_equal(two.predict(new), one.predict(new))
    assert_array_equal(load(tmp_path / "m.json").predict(new), one.predict(new))


def test_bumps_are_exported():
    X, y = hills(600, 1)
    table = pd.DataFrame(X, columns=list("abc"))
    model = MEGPRegressor(effort=0.3, random_state=0, n_jobs=1).fit(table, y)
    assert has_bumps(model)
    assert_exports_match(model.export, records(table[:5]), model.predict(table[:5]), y.std())


def test_bumps_follow_the_loss():
    (X, y), (X_new, y_new) = hills(4000, 1), hills(3000, 2)
    rng = np.random.default_rng(0)
    chance, new_chance = (1 / (1 + np.exp(2 - 4 * values)) for values in (y, y_new))
    model = MEGPClassifier(random_state=0, n_jobs=1).fit(X, rng.random(4000) < chance)
    labels, found = rng.random(3000) < new_chance, model.predict_proba(X_new)[:, 1]
    assert has_bumps(model) and log_loss(labels, found) < 1.15 * log_loss(labels, new_chance)
    counts = MEGPRegressor(loss="poisson", random_state=0, n_jobs=1).fit(X, rng.poisson(3 * np.exp(y)))
    assert counts.score(X_new, 3 * np.exp(y_new)) > 0.9


def test_more_effort_is_better_and_settings_for_trees_leave_bumps_out():
    (X, y), (X_new, y_new) = hills(1200, 1), hills(1000, 2)
    scores = [MEGPRegressor(effort=e, random_state=0, n_jobs=1).fit(X, y).score(X_new, y_new) for e in (0.05, 3)]
    assert scores[0] < scores[1] > 0.99
    assert not has_bumps(MEGPRegressor(functions=["add", "mul"], random_state=0, n_jobs=1).fit(X, y))
    with pytest.raises(ValueError, match="effort"):
        MEGPRegressor(effort=0).fit(X, y)
