"""What a fit gives, on ordinary and awkward numbers."""

import pickle
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numba.core import event
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.decomposition import TruncatedSVD

from fastmegp import MEGPRegressor
from fastmegp._runtime import clock as _clock
from fastmegp._runtime.jit import kernel
from fastmegp.data.folds import priority_sample
from fastmegp.ensemble import fitting, plan, refit
from fastmegp.ensemble.blend import blend
from fastmegp.evolution.descriptors import NAMES
from fastmegp.objectives.losses import Loss
from fastmegp.objectives.response import Response
from tests import oracles

QUICK = {"population_size": 8, "generations": 8, "random_state": 0}


def product(rows=200, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 3))
    return X, X[:, 0] * X[:, 1] + X[:, 0] + noise * rng.normal(size=rows)


@pytest.mark.parametrize("make", [MEGPRegressor, MEGPRegressor.from_paper])
def test_learns_friedman_and_real_data(make):
    X, y = make_friedman1(900, 10, noise=0.5, random_state=0)
    model = make(random_state=0).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.97
    assert model.feature_importances_[:5].sum() > 0.99 and model.feature_importances_.sum() == pytest.approx(1)
    assert model.history_["best_loss"][-1] < model.history_["best_loss"][0]
    X, y = load_diabetes(return_X_y=True)
    assert make(random_state=0).fit(X[:330], y[:330]).score(X[330:], y[330:]) > 0.42


@pytest.mark.parametrize("pairs", [1, 900, 10**7])
def test_merged_model_is_the_average_of_weighted_ridge_heads(pairs, monkeypatch):
    monkeypatch.setattr(refit, "_MAX_PAIRS", pairs)
    X, y = product(80)
    weights, fits, fit = np.random.default_rng(1).uniform(0.5, 2, 80), [], fitting.fit
    monkeypatch.setattr(fitting, "fit", lambda *args: fits.append(fit(*args)) or fits[0])
    model = MEGPRegressor.from_paper(population_size=60, generations=5, random_state=0).fit(X, y, weights)
    archive, weights, elites = fits[0][0].search.lead.archives[-1][0], weights / weights.mean(), []
    columns = ((X - X.mean(axis=0)) / X.std(axis=0)).T
    for members in archive.members:
        values = [oracles.evaluate(oracles.nest(archive.trees[i]), columns) for i in members if i >= 0]
        trees = [oracles.standardised(x, weights) for x in values]
        elites.append(np.vstack([np.ones(80), *trees]).T @ oracles.ridge(trees, y[:, None], weights, 1.0))
    np.testing.assert_allclose(model.predict(X), np.mean(elites, axis=0)[:, 0], atol=1e-4)
    assert len(model.model_.trees) < (archive.members >= 0).sum()


@pytest.mark.parametrize("make", [MEGPRegressor, MEGPRegressor.from_paper])
def test_extreme_constant_and_repeated_columns(make):
    X, y = product()
    X = np.column_stack([X, np.resize([0, 1e-30, 1e30], 200), np.full(200, 7.0), X[:, 0]])
    model = make(random_state=0, generations=15).fit(X, y)
    assert model.score(X, y) > 0.97
    assert np.isfinite(model.predict(np.vstack([X * 1e100, X * -1e-100, X * np.nan]))).all()


def test_more_columns_than_rows_always_ends():
    for seed in range(50):
        X = np.random.default_rng(seed).normal(size=(12, 15))
        assert np.isfinite(MEGPRegressor(random_state=seed).fit(X, X[:, 0] ** 2).predict(X + 1)).all()


@pytest.mark.parametrize("rows", [2, 3, 50])
@pytest.mark.parametrize("make", [MEGPRegressor, MEGPRegressor.from_paper])
def test_constant_target_or_inputs_give_the_mean(make, rows):
    X, y = product(rows)
    np.testing.assert_array_equal(make(**QUICK).fit(X, np.full(rows, 0.1)).predict(X + 1), 0.1)
    np.testing.assert_allclose(make(**QUICK).fit(np.ones_like(X), y).predict(X), y.mean())


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9), (1e-140, 0), (1e140, 0)])
def test_units_do_not_matter(scale, shift):
    X, y = product(400)
    plain = MEGPRegressor(random_state=0).fit(X[:200], y[:200]).score(X[200:], y[200:])
    X, y = X * scale + shift, y * scale + shift
    assert MEGPRegressor(random_state=0).fit(X[:200], y[:200]).score(X[200:], y[200:]) == pytest.approx(
        plain, abs=0.003
    )


def test_pure_noise_scores_nothing_and_is_nearly_constant():
    scores, spreads = [], []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        model = MEGPRegressor(random_state=seed).fit(rng.normal(size=(40, 10)), rng.normal(size=40))
        scores.append(model.cv_score_)
        spreads.append(model.predict(rng.normal(size=(200, 10))).var())
    assert np.mean(scores) < 0.01
    assert np.mean(spreads) < 0.07


def test_intervals_cover_what_they_say():
    rng, covered = np.random.default_rng(0), []
    for _ in range(4):
        X = rng.normal(size=(5500, 1))
        y = X[:, 0] + rng.normal(size=5500)
        model = MEGPRegressor(**QUICK).fit(X[:500], y[:500])
        bounds = np.array([model.predict_interval(X[500:], coverage) for coverage in (0.5, 0.9)])
        covered.append(np.mean((bounds[..., 0] <= y[500:]) & (y[500:] <= bounds[..., 1]), axis=1))
    np.testing.assert_allclose(np.mean(covered, axis=0), [0.5, 0.9], atol=0.025)
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(X, 90)
    with pytest.raises(ValueError, match="n_folds"):
        MEGPRegressor.from_paper(**QUICK).fit(X[:50], y[:50]).predict_interval(X)


def test_groups_keep_repeated_measurements_out_of_the_score():
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.normal(size=(30, 3)), 8, axis=0), np.repeat(rng.normal(size=30), 8)
    X += 0.01 * rng.normal(size=X.shape)
    assert MEGPRegressor(random_state=0).fit(X, y).cv_score_ > 0.8
    assert (
        MEGPRegressor(random_state=0).fit(X, y, groups=np.repeat([f"unit {i}" for i in range(30)], 8)).cv_score_ < 0.2
    )


def test_a_folds_blend_is_chosen_without_its_own_targets():
    rng = np.random.default_rng(0)
    candidates, targets, folds = rng.normal(size=(6, 60, 1)), rng.normal(size=(60, 1)), np.arange(60) % 3
    shares, before = blend(candidates, np.ones(6), Response(Loss(), targets, np.ones(60)), folds)
    favourite = candidates[2, folds == 0]  # with the old mean, which the other folds' constant model learns
    targets[folds == 0] = favourite - favourite.mean() + targets[folds == 0].mean()
    changed, after = blend(candidates, np.ones(6), Response(Loss(), targets, np.ones(60)), folds)
    np.testing.assert_allclose(before[folds == 0], after[folds == 0], rtol=1e-12)
    assert changed[2] > shares[2] and changed.sum() <= 1


def test_weights_choose_which_rows_count():
    X, y = product(300)
    spoiled, weights = np.where(np.arange(300) % 3, y, 5 - y), np.where(np.arange(300) % 3, 1, 1e-6)
    assert MEGPRegressor(random_state=0).fit(X, spoiled, weights).score(X, y) > 0.97
    dropped = MEGPRegressor(**QUICK).fit(X, spoiled, weights.round()).predict(X)
    np.testing.assert_array_equal(dropped, MEGPRegressor(**QUICK).fit(X[weights == 1], y[weights == 1]).predict(X))


def test_rows_of_no_weight_leave_no_levels_behind():
    X, y = product(90)
    kinds = ["gone"] * 20 + ["b"] * 9 + ["once"] * 2 + ["a"] * 30 + ["b"] * 25 + [None] * 4
    frame, kept = pd.DataFrame(X).add_prefix("x").assign(kind=kinds), np.arange(90) >= 30
    y += frame.kind == "a"
    weighted, dropped = MEGPRegressor(**QUICK).fit(frame, y, kept), MEGPRegressor(**QUICK).fit(frame[kept], y[kept])
    assert weighted.model_.inputs[-1].levels == ("a", "b")
    np.testing.assert_array_equal(weighted.predict(frame), dropped.predict(frame))


@pytest.mark.parametrize(("scale", "shift"), [(1e149, 0), (1e-200, 0), (1, 1e12)])
def test_importances_ignore_the_units_of_the_target(scale, shift):
    X, y = product()
    shares = MEGPRegressor(**QUICK).fit(X, y * scale + shift).feature_importances_
    np.testing.assert_allclose(shares, [0.8, 0.2, 0], atol=0.08)


@pytest.mark.parametrize("make", [MEGPRegressor, MEGPRegressor.from_paper])
def test_threads_change_nothing_and_global_random_state_is_untouched(make):
    X, y = product(600)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    one, two = (make(random_state=3, n_jobs=jobs, generations=6).fit(X, y) for jobs in (1, 2))
    many = np.tile(X, (40, 1))
    np.testing.assert_array_equal(one.predict(many), two.predict(many))
    make(generations=1).fit(X, y)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


@pytest.mark.parametrize("make", [MEGPRegressor, MEGPRegressor.from_paper])
def test_max_time_stops_with_a_usable_model_and_says_why(make, monkeypatch):
    ticks = iter(range(10**9))  # The clock moves a second each time that it is read.
    monkeypatch.setattr(_clock.TIME, "now", lambda: next(ticks))
    X, y = product(5000)
    model = make(max_time=3, generations=10_000, random_state=0, n_jobs=1).fit(X, y)
    assert model.stop_reason_ == "max_time" and len(model.history_["generation"]) < 500
    assert model.score(X, y) > 0.9


def test_the_clock_stands_still_while_a_kernel_compiles(monkeypatch):
    wall = SimpleNamespace(seconds=0.0, monotonic=lambda: wall.seconds)
    monkeypatch.setattr(_clock, "time", wall)
    monkeypatch.setattr(_clock.TIME, "_lost", 0.0)
    clock, slow = _clock.Clock(deadline=2), kernel(lambda x: x + 1)

    def compiling(_):
        wall.seconds += 10
        assert not clock.expired()

    listener = event.RecordingListener()
    listener.on_start = compiling
    with event.install_listener("numba:compiler_lock", listener):
        assert slow(1) == 2
    assert wall.seconds >= 10 and not clock.expired()
    wall.seconds += 3
    assert clock.expired()


def test_many_folds_of_a_small_table_are_within_the_memory_limit():
    X, y = product(100)
    assert MEGPRegressor(n_folds=100, generations=0, n_trees=4, random_state=0).fit(X, y).cv_score_ > 0.9


def test_dates_are_refused_as_a_target():
    with pytest.raises(ValueError, match="datetime64.*numbers first"):
        MEGPRegressor().fit(product(30)[0], pd.date_range("2020", periods=30))


def test_descriptors_on_threads_leave_the_warning_filters_as_found():
    with warnings.catch_warnings(action="error"):
        before = list(warnings.filters)
        MEGPRegressor(descriptor="spectral", generations=2, n_jobs=2, random_state=0).fit(*product())
        assert warnings.filters == before


def test_large_tables_search_a_sample_and_fit_heads_on_every_row(monkeypatch):
    monkeypatch.setattr(plan, "sample_size", lambda *_: 300)
    X, y = product(100_000, noise=1.0)
    model = MEGPRegressor(random_state=0).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=1e-3)
    assert np.mean((model.predict(X) - X[:, 0] * X[:, 1] - X[:, 0]) ** 2) < 0.03


def test_thousands_of_columns():
    X = np.random.default_rng(0).normal(size=(400, 5000))
    y = 2 * X[:, 17] - X[:, 4000] + X[:, 2500] ** 2
    assert MEGPRegressor(random_state=0).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.9


def test_many_small_linear_effects():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 80))
    y = X @ rng.normal(size=80) + rng.normal(size=1200)
    assert MEGPRegressor(random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97


@pytest.mark.parametrize("alpha", [0.9, None])
@pytest.mark.parametrize("descriptor", [*NAMES, TruncatedSVD(2)], ids=str)
def test_every_descriptor_fills_the_grid(descriptor, alpha):
    X, y = product(50)
    model = MEGPRegressor.from_paper(
        descriptor=descriptor, reference_alpha=alpha, population_size=40, generations=1, random_state=0
    ).fit(X, y)
    assert model.score(X, y) > 0.8 and np.isfinite(model.grid_).sum() == model.history_["elites"][-1] > 2


def test_verbose_shows_a_bar(capsys):
    MEGPRegressor(**QUICK).fit(*product())
    assert capsys.readouterr().err == ""
    MEGPRegressor(verbose=True, **QUICK).fit(*product())
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("population_size", 0),
        ("generations", 2.5),
        ("n_trees", True),
        ("max_depth", 25),
        ("crossover_rate", np.nan),
        ("functions", ["add", "pow"]),
        ("functions", "add"),
        ("descriptor", "umap"),
        ("descriptor", TruncatedSVD(3)),
        ("variation", "wild"),
        ("ridge_alpha", -1),
        ("n_folds", None),
        ("max_time", 0),
        ("n_jobs", 0),
        ("random_state", "seed"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        MEGPRegressor.from_paper(**{name: value}).fit(*product())


def test_settings_past_the_memory_limit_are_refused():
    with pytest.raises(ValueError, match="GB"):
        MEGPRegressor.from_paper(population_size=100_000, grid_size=100, n_trees=1000).fit(*product())


def test_a_refused_fit_keeps_the_earlier_model():
    X, y = product()
    model = MEGPRegressor(**QUICK).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X[:, :2], y, -np.ones(200))
    np.testing.assert_array_equal(model.predict(X), before)


def test_importances_notice_an_input_that_is_rarely_set():
    X = np.column_stack([np.random.default_rng(0).normal(size=10_000), np.arange(10_000) % 1000 == 0])
    importances = MEGPRegressor(generations=4, random_state=0).fit(X, X @ [1, 100]).feature_importances_
    np.testing.assert_allclose(importances, [0.09, 0.91], atol=0.05)


def test_a_sample_stands_for_the_whole_table():
    rng = np.random.default_rng(0)
    targets, weights = rng.standard_t(3, (100_000, 1)), rng.uniform(0.1, 2, 100_000)
    rows, corrected = priority_sample(targets, weights, 5000, rng)
    assert len(set(rows)) == 5000 and np.argmax(abs(targets)) in rows
    squares = targets[:, 0] ** 2
    assert np.average(squares[rows], weights=corrected) == pytest.approx(np.average(squares, weights=weights), rel=0.04)


def test_linear_trends_extrapolate_and_then_level_off():
    X = np.random.default_rng(0).uniform(0, 1, (200, 2))
    predicted = MEGPRegressor(random_state=0).fit(X, X.sum(axis=1)).predict([[2.5, 0.5], [1e6, 0.5], [1e9, 0.5]])
    assert (
        predicted[0] == pytest.approx(3, abs=0.3) and predicted[1] == pytest.approx(predicted[2]) and predicted[1] < 20
    )
