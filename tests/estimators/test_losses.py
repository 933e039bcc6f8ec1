"""Probabilities, counts and amounts. The tables are generated in the likeness of real ones."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import fastmegp
from fastmegp import MEGPClassifier, MEGPRegressor
from fastmegp.ensemble import plan
from tests.model.exported import assert_exports_match

QUICK = {"generations": 6, "random_state": 0}


def inputs(rows=600):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc")), rng


@pytest.fixture(scope="module")
def defaults():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"balance": rng.normal(835, 480, 10_000).clip(0), "income": rng.normal(33e3, 13e3, 10_000)})
    y = rng.random(10_000) < expit(0.0055 * X.balance - 10.65)
    return X, y, MEGPClassifier(random_state=0).fit(X, y), LogisticRegression(C=1e9).fit(X[["balance"]] / 1000, y)


def test_a_rare_event_is_not_overstated(defaults):
    X, y, model, logistic = defaults
    ours, theirs = model.predict_proba(X)[:, 1], logistic.predict_proba(X[["balance"]] / 1000)[:, 1]
    assert ours[X.balance < 1000].sum() == pytest.approx(theirs[X.balance < 1000].sum(), rel=0.6)
    assert ours.min() < 1e-3 and log_loss(y, ours) < 1.01 * log_loss(y, theirs)


def test_the_log_odds_formula_has_a_logistic_regressions_constants(defaults, tmp_path):
    X, _, model, logistic = defaults
    formula, fitted = model.formula(), logistic.predict_proba(X[["balance"]] / 1000)[:, 1]
    slope = min(formula.constants.values(), key=lambda constant: abs(constant.value))
    design = np.column_stack([X.balance, np.ones(len(X))])
    error = np.linalg.inv(design.T * fitted * (1 - fitted) @ design)[0, 0] ** 0.5
    assert formula.inputs == ["balance"] and formula.size == 5 and not formula.has_intervals
    assert slope.value == pytest.approx(logistic.coef_[0, 0] / 1000, rel=0.01)
    assert slope.standard_error == pytest.approx(error, rel=0.3)
    model.save(tmp_path / "m.json")
    assert repr(fastmegp.load(tmp_path / "m.json").formulas()) == repr(model.formulas())


def test_each_of_several_classes_has_a_formula():
    X, rng = inputs()
    y = np.array(list("xyz"))[np.argmax(3 * X.to_numpy() + rng.gumbel(size=X.shape), axis=1)]
    found = MEGPClassifier(**QUICK).fit(X, y).formula()
    assert list(found) == list("xyz")
    assert all(np.mean((formula.predict(X) > 0) == (y == label)) > 0.8 for label, formula in found.items())


@pytest.mark.parametrize("loss", ["auto", "squared_error", "huber", "poisson"])
def test_counts_are_never_negative_here_in_a_file_or_in_an_export(loss, tmp_path):
    X, rng = inputs()
    MEGPRegressor(loss=loss, **QUICK).fit(X, rng.poisson(np.exp(X.a - X.b - 1))).save(tmp_path / "m.json")
    model, new = fastmegp.load(tmp_path / "m.json"), 2 * X[:40]
    assert model.loss_ == loss.replace("auto", "poisson") and model.predict(3 * X).min() >= 0
    assert_exports_match(model.export, new.to_dict("records"), model.predict(new), 1.0)


def test_prices_get_intervals_in_proportion():
    X, rng = inputs(4000)
    y = np.exp(7 + X.a + 0.2 * X.b) * rng.gamma(50, 1 / 50, len(X))
    model = MEGPRegressor(**QUICK).fit(X[:1500], y[:1500])
    (low, high), fifths = model.predict_interval(X[1500:]).T, pd.qcut(model.predict(X[1500:]), 5, labels=False)
    assert model.loss_ == "gamma" and low.min() >= 0
    assert y[1500:].between(low, high).groupby(fifths).mean().between(0.84, 0.96).all()


def test_a_product_of_powers_is_close_in_relative_terms():
    X = np.random.default_rng(0).permutation(list(itertools.product(range(1, 9), repeat=3)))
    y = np.prod(np.array([2.0, 3, 7]) ** X, axis=1)
    predicted = MEGPRegressor(random_state=0).fit(X[:384], y[:384]).predict(X[384:])
    assert np.median(abs(predicted / y[384:] - 1)) < 0.05 and predicted.min() > 0


def test_a_positive_sum_keeps_the_identity_link():
    X, rng = inputs()
    y = 3 * abs(X.a) + 3 * X.b**2 + 1 + 0.1 * rng.normal(size=len(X))
    assert MEGPRegressor(**QUICK).fit(X, y).loss_ == "squared_error"


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
@pytest.mark.parametrize("loss", ["poisson", "gamma", "huber"])
def test_predictions_are_means_in_any_unit(loss, unit):
    X, rng = inputs(1500)
    means = unit * np.exp(0.3 * X.a)
    predicted = MEGPRegressor(loss=loss, **QUICK).fit(X, means * rng.exponential(size=len(X))).predict(X)
    assert np.median(predicted / means) == pytest.approx(1, abs=0.1)


def test_huber_resists_gross_errors():
    X, rng = inputs()
    y = X.a + 0.1 * rng.normal(size=len(X)) + 20 * (rng.random(len(X)) < 0.1)
    assert np.median(abs(MEGPRegressor(loss="huber", **QUICK).fit(X, y).predict(X) - X.a)) < 0.1


@pytest.mark.parametrize("settings", [{}, {"n_folds": 1}])
def test_exposure_is_a_rate_with_weights_also_beyond_the_sample(settings, monkeypatch):
    monkeypatch.setattr(plan, "SAMPLE_ROWS", 800)
    X, rng = inputs(2000)
    exposure = rng.lognormal(1, size=len(X))
    counts = rng.poisson(exposure * np.exp(0.5 * X.a))
    model = MEGPRegressor(loss="poisson", **QUICK, **settings).fit(X, counts / exposure, sample_weight=exposure)
    assert np.median(abs(model.predict(X) / np.exp(0.5 * X.a) - 1)) < 0.05
    assert_allclose(model.predict(X) @ exposure, counts.sum(), rtol=0.03)


@pytest.mark.parametrize(("loss", "value"), [("poisson", -1), ("gamma", 0)])
def test_a_target_that_does_not_suit_is_refused_by_row(loss, value):
    X, _ = inputs(20)
    with pytest.raises(ValueError, match=f"y = {value} in row 7"):
        MEGPRegressor(loss=loss).fit(X, np.where(np.arange(20) == 7, value, 2))


def test_the_published_algorithm_is_plain_least_squares():
    X, rng = inputs(200)
    y, settings = rng.poisson(np.exp(X.a - X.b)), {"population_size": 50, "generations": 2, "random_state": 0}
    model = MEGPRegressor.from_paper(**settings).fit(X, y)
    assert model.loss_ == "squared_error" and model.predict(X).min() < 0


def test_threads_do_not_change_a_reweighted_fit():
    X, rng = inputs()
    y = rng.poisson(np.exp(X.a))
    assert_array_equal(*(MEGPRegressor(n_jobs=n, **QUICK).fit(X, y).predict(X) for n in (1, 2)))


def test_categories_do_not_mislead_the_choice_of_link():
    X, rng = inputs()
    levels = rng.integers(6, size=(len(X), 3))
    y = np.exp(5 + X.a + 0.1 * levels.sum(axis=1)) * rng.gamma(100, 0.01, len(X))
    X = X.join(pd.DataFrame(levels, columns=list("def")).astype("category"))
    assert {MEGPRegressor(generations=1, random_state=seed).fit(X, y).loss_ for seed in range(5)} == {"gamma"}
