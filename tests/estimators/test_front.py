"""The formulas that a fit finds."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from fastmegp import MEGPRegressor


def uniform(rows=200, seed=0, **ranges):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: rng.uniform(*ends, rows) for name, ends in ranges.items()})


def noisy(y, share):
    return y + np.random.default_rng(9).normal(0, share * y.std(), len(y))


def fit(X, y, **options):
    return MEGPRegressor(**{"random_state": 0, "n_jobs": 1} | options).fit(X, y)


@pytest.mark.parametrize(
    ("law", "ranges"),
    [
        ("3*a*b + c", {"a": (1, 3), "b": (-1, 3), "c": (1, 5)}),
        ("2e-09*p/g + 500", {"p": (1e5, 5e6), "g": (1e-5, 1e-3)}),
        ("1.8*T - 459.67", {"T": (273, 373)}),
        ("a/(1 + b**2)", {"a": (1, 3), "b": (-1, 3)}),
        ("-2.5*sqrt(a/b)", {"a": (1, 3), "b": (1, 3), "unused": (0, 1)}),
        ("7*a*exp(-0.3*t)", {"a": (1, 3), "t": (0, 9)}),
        ("a*v**1.4", {"a": (1, 3), "v": (1, 9)}),
    ],
)
def test_a_law_comes_out_as_it_was_written(law, ranges):
    X = uniform(**ranges)
    formula = fit(X, X.eval(law)).formula()
    assert str(formula) == law
    assert_allclose(formula.predict(10 * X), (10 * X).eval(law), rtol=1e-12)


def test_a_law_under_noise_extrapolates():
    X = uniform(500, V=(4, 12), a=(100, 300), b=(200, 600))
    formula = fit(X, noisy(X.eval("V*b/(a + b)"), 0.01)).formula()
    wide = uniform(V=(0, 50), a=(10, 1000), b=(10, 1000))
    assert r2_score(wide.eval("V*b/(a + b)"), formula.predict(wide)) > 0.9999
    assert formula.n_terms == 1


def friedman(rows, seed):
    X = uniform(rows, seed, **dict.fromkeys("abcdef", (0, 1)))
    return X, X.eval("10*sin(3.14*a*b) + 20*(c - 0.5)**2 + 10*d + 5*e") + np.random.default_rng(seed + 50).normal(
        size=rows
    )


@pytest.fixture(scope="module")
def model():
    return fit(*friedman(300, 0))


def test_the_front_rises_and_the_text_is_what_is_computed(model):
    front, (X, _) = model.formulas(), friedman(50, 1)
    assert front[0].n_terms == 0 and len(front) > 2
    assert (np.diff([(formula.size, formula.cv_score) for formula in front], axis=0) > 0).all()
    for formula in front:
        printed = eval(str(formula), vars(np) | {"max": np.maximum, "min": np.minimum}, dict(X))
        assert_allclose(printed, formula.predict(X), rtol=1e-12)
        assert str(model.formula(max_size=formula.size)) == str(formula)
        best = model.formula(max(formula.n_terms, 1))
        assert best.n_terms <= max(formula.n_terms, 1) and best.cv_score >= formula.cv_score


def test_cv_score_foretells_new_rows(model):
    X, y = friedman(5000, 2)
    formula = model.formula()
    assert formula.cv_score > 0.85
    assert formula.cv_score == pytest.approx(r2_score(y, formula.predict(X)), abs=0.04)


def test_pure_noise_gets_no_credit():
    formulas = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        formulas.append(fit(rng.normal(size=(40, 10)), rng.normal(size=40)).formula())
    assert np.mean([formula.cv_score for formula in formulas]) < 0.05
    assert np.median([formula.n_terms for formula in formulas]) == 0


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    (X, y), (X_new, y_new) = friedman(300, 0), friedman(1000, 2)
    formula = fit(X * scale + shift, y * scale + shift).formula()
    assert r2_score(y_new * scale + shift, formula.predict(X_new * scale + shift)) > 0.85


def test_categories_and_gaps():
    X = uniform(300, a=(1, 3)).assign(kind=np.resize(list("pqrs"), 300))
    y = noisy(2 * X.a + X.kind.map({"p": 0, "q": 4, "r": -3, "s": 1}), 0.1)
    X.loc[::30, "a"] = np.nan
    formula = fit(X, y).formula(2)
    assert "kind" in str(formula) and r2_score(y, formula.predict(X)) > 0.97
    assert np.isfinite(formula.predict(pd.DataFrame({"a": [np.nan], "kind": ["new"]}))).all()


def test_weights_decide_the_fit():
    X = uniform(x=(0, 1))
    heavy = np.arange(200) % 2 == 0
    model = MEGPRegressor(random_state=0, n_jobs=1).fit(
        X, np.where(heavy, 2, -5) * X.x, sample_weight=np.where(heavy, 1, 1e-9)
    )
    assert_allclose(model.formula().predict(X), 2 * X.x, atol=1e-3)


def test_a_formula_has_a_value_on_rows_that_were_not_searched():
    X = uniform(12_000, x=(1, 9))
    y = noisy(np.log(X.x), 0.2)
    for row in range(3):
        edited = X.copy()
        edited.iloc[row] = 0.0
        front = fit(edited, y, generations=1, n_trees=4, n_folds=2, random_state=row).formulas()
        assert all(np.isfinite(formula.predict(edited)).all() for formula in front)


def test_threads_change_nothing():
    X = uniform(1200, a=(1, 3), b=(1, 3))
    fronts = [fit(X, noisy(X.a / (X.a + X.b), 0.01), generations=3, n_jobs=n_jobs).front_ for n_jobs in (1, 2)]
    assert fronts[0] == fronts[1]


@pytest.mark.parametrize("options", [{"variation": "blind", "population_size": 100, "generations": 5}, {}])
def test_one_fold_has_formulas_but_no_score(options):
    X, y = friedman(300, 0)
    formula = fit(X, y, n_folds=1, **options).formula()
    assert np.isnan(formula.cv_score) and r2_score(y, formula.predict(X)) > 0.75


def test_only_the_functions_asked_for_are_used():
    X = uniform(a=(1, 3), t=(0, 2))
    for formula in fit(X, X.a * np.exp(X.t), functions=["add", "mul"]).formulas():
        assert set(str(formula)) <= set("at0123456789.e+-*() ")


@pytest.mark.parametrize("rows", [2, 3, 7])
def test_tiny_and_constant_tables(rows):
    X = uniform(rows, a=(0, 1)).assign(b=1.0)
    assert str(fit(X, np.full(rows, 2.5)).formula()) == "2.5"
    assert np.isfinite(fit(X, X.a).formula().predict(X)).all()
    assert fit(X[["b"]], X.a).formula().n_terms == 0


def test_a_formula_checks_its_table_and_outlives_a_refit():
    X = uniform(a=(1, 3), b=(1, 3))
    model = fit(X, X.a - 2 * X.b, generations=2)
    formula = model.formula()
    model.fit(X[["b"]], X.b)
    assert_allclose(pickle.loads(pickle.dumps(formula)).predict(X), X.a - 2 * X.b)
    with pytest.raises(ValueError, match="feature names"):
        formula.predict(X[["b", "a"]])


def test_bad_requests(model):
    with pytest.raises(NotFittedError):
        MEGPRegressor().formula()
    for value in 0, 2.5, "5":
        with pytest.raises(ValueError, match="max_terms must be a whole number"):
            model.formula(value)
