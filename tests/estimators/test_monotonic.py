"""`monotonic_cst` holds everywhere, whatever the rows say."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear

from fastmegp import MEGPClassifier, MEGPRegressor, load
from fastmegp.evolution import signed
from fastmegp.model.columns import Input, Scaled
from fastmegp.model.program import Program
from fastmegp.trees import trends
from fastmegp.trees.layout import column_node, make_node
from fastmegp.trees.operators import COLUMN, FUNCTIONS, INSTRUCTIONS

pytestmark = pytest.mark.filterwarnings("ignore::fastmegp.DataWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame({"up": rng.lognormal(size=300), "down": rng.normal(size=300), "free": rng.normal(size=300)})
X["kind"] = rng.choice(list("pqr"), 300)
# The rows break both constraints in places.
Y = np.log(X.up) + np.sin(3 * X.up) - X.down * (1 + X.free) + X.free**2 + (X.kind == "p") + 0.1 * rng.normal(size=300)
X.loc[::15, "up"] = np.nan
WAYS = {"up": 1, "down": -1}
CASES = {
    "defaults": (MEGPRegressor(), Y),
    "log link": (MEGPRegressor(loss="gamma"), np.exp(Y / 3)),
    "every function": (MEGPRegressor(functions=list(FUNCTIONS), generations=6), Y),
    "paper": (MEGPRegressor.from_paper(population_size=50, generations=5), Y),
    "classes": (MEGPClassifier(), np.where(Y > 1, "yes", "no")),
}


@cache
def fitted(case):
    model, y = CASES[case]
    return model.set_params(monotonic_cst=WAYS, random_state=0, n_jobs=1).fit(X, y)


@pytest.mark.parametrize("case", CASES)
@given(scale=st.sampled_from([1, 3, 100, 1e9]), seed=st.integers(0, 1000), name=st.sampled_from(list(WAYS)))
def test_no_row_moves_the_wrong_way(case, scale, seed, name):
    rng, model = np.random.default_rng(seed), fitted(case)
    rows = pd.DataFrame(scale * rng.normal(size=(100, 3)), columns=X.columns[:3]).assign(kind=rng.choice(list("pqz")))
    raised = rows.assign(**{name: rows[name] + scale * rng.lognormal(-2, 2, 100)})
    before, after = (model.predict_proba(t)[:, 1] if case == "classes" else model.predict(t) for t in (rows, raised))
    assert (WAYS[name] * (after - before) >= -1e-12 * abs(before)).all()


def test_the_fit_is_still_good_and_its_score_honest():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.uniform(size=(3400, 3)), columns=list("abc"))
    y = np.tanh(5 * table.a) * (2 - table.b) + np.sin(6 * table.c) + 0.1 * rng.normal(size=3400)
    model = MEGPRegressor(monotonic_cst=[1, -1, 0], random_state=0, n_jobs=1).fit(table[:400], y[:400])
    assert model.score(table[400:], y[400:]) == pytest.approx(model.cv_score_, abs=0.01) and model.cv_score_ > 0.97
    against = MEGPRegressor(monotonic_cst={"c": 0, "a": -1}, random_state=0, n_jobs=1).fit(table[:400], table.a[:400])
    assert against.cv_score_ < 0.05


def test_the_constraint_is_saved_and_binds_the_formula(tmp_path):
    fitted("defaults").save(tmp_path / "m.json")
    loaded = load(tmp_path / "m.json")
    assert loaded.monotonic_cst == WAYS
    sweep = pd.DataFrame({"up": np.linspace(X.up.min(), X.up.max()), "down": 0.0, "free": 0.0, "kind": "p"})
    assert all((np.diff(formula.predict(sweep)) >= 0).all() for formula in loaded.formulas())


@pytest.mark.parametrize(
    ("ways", "message"), [({"kind": 1}, "category"), ({"size": 1}, "not one of"), (WAYS, "y has 3 classes")]
)
def test_what_has_no_order_is_refused(ways, message):
    with pytest.raises(ValueError, match=message):
        MEGPClassifier(monotonic_cst=ways).fit(X, X.kind)


def random_tree(rng, depth):
    code = COLUMN if depth == 0 else int(rng.integers(len(INSTRUCTIONS)))
    if code == COLUMN:
        return [column_node(int(rng.integers(3)))]
    operands = [node for _ in range(INSTRUCTIONS[code].arity) for node in random_tree(rng, depth - 1)]
    return [*operands, make_node(code, *rng.normal(size=2)) if INSTRUCTIONS[code].n_constants else code]


def test_a_proved_trend_is_true_of_the_trees_values():
    rng, columns = np.random.default_rng(0), np.array([trends.PLUS, trends.MINUS, trends.ZERO])
    trees = [np.array(random_tree(rng, rng.integers(1, 4))) for _ in range(4000)]
    found = np.array([trends.trend_of(t, len(t), columns, trends.rules(), np.zeros(64, np.int64)) for t in trees])
    bounds = np.tile([-np.inf, np.inf], (len(trees), 1))
    program = Program([Input("x")] * 3, [Scaled(i, 0.0, 1.0) for i in range(3)], trees, bounds)
    rows = rng.normal(size=(300, 3)) * rng.choice([0, 1, 1, 10], (300, 3))
    before, after = program.terms(rows), program.terms(rows + rng.exponential(size=(300, 3)) * [1, -1, 0])
    slack = 1e-12 * (1 + abs(before))
    seen = trends.PLUS * (after - before > slack).any(axis=1) + trends.MINUS * (after - before < -slack).any(axis=1)
    assert_array_equal(seen & ~found, 0)
    assert min(np.bincount(found)) > 200


@given(seed=st.integers(0, 10_000))
def test_signed_weights_are_those_of_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    design, y, ways = rng.normal(size=(30, 8)) + rng.normal(size=(30, 1)), rng.normal(size=30), rng.integers(3, size=8)
    limits = np.where(ways == trends.PLUS, 0, -np.inf), np.where(ways == trends.MINUS, 0, np.inf)
    weights = signed.solve((design.T @ design)[None], (design.T @ y)[None, :, None], ways[None])
    assert_allclose(weights[0, :, 0], lsq_linear(design, y, limits, method="bvls").x, atol=1e-8)
