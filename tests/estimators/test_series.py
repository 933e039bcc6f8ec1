"""Rows in time order: trends, cycles, and scores and intervals that look forward."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import r2_score

import fastmegp
from fastmegp import DataWarning, MEGPClassifier, MEGPRegressor, MEGPTransformer, SymbolicRegressor
from fastmegp.data import trend
from fastmegp.data.folds import forward_folds

from ..model.exported import records, run_c, run_python, run_sql

SEASON = np.array([-9, -11, 2, -1, -1, 11, 21, 20, 6, -8, -22, -10]) / 100


def regressor(**parameters):
    return MEGPRegressor(random_state=0, **parameters)


def dated(count, step="MS"):
    return pd.DataFrame({"date": pd.date_range("1949-01-01", periods=count, freq=step)})


def passengers():
    months = np.arange(144)
    return dated(144), np.exp(4.8 + 0.01 * months + SEASON[months % 12] + np.random.default_rng(0).normal(0, 0.04, 144))


def walks(seed, rows=700):
    values = np.random.default_rng(seed).normal(size=(rows, 7)).cumsum(axis=0)
    return pd.DataFrame(values[:, 1:]).add_prefix("x"), values[:, 0]


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


@pytest.fixture(scope="module")
def airline():
    X, y = passengers()
    return regressor().fit(X[:120], y[:120])


def test_growth_with_seasons_is_forecast_as_a_log_linear_fit_would(airline):
    X, y = passengers()
    design = np.column_stack([np.arange(144), np.eye(12)[np.arange(144) % 12]])
    textbook = np.exp(design[120:] @ np.linalg.lstsq(design[:120], np.log(y[:120]), rcond=None)[0])
    for model in (airline, airline.formula()):
        assert abs(model.predict(X[120:]) - y[120:]).mean() < 1.2 * abs(textbook - y[120:]).mean()
        assert covered(model, X[120:], y[120:]) >= 0.8
    assert "days(date)" in str(airline.formula()) and 'lookup(month(date), {"Jan"' in str(airline.formula())
    assert airline.formula().inputs == ["date"] and airline.feature_importances_.tolist() == pytest.approx([1])


def test_intervals_widen_and_the_trend_levels_off(airline):
    X = pd.DataFrame({"date": pd.to_datetime(["1959-06-01", "1964-06-01", "1980-06-01", "2200-06-01"])})
    predicted, widths = airline.predict(X), np.diff(airline.predict_interval(X))[:, 0]
    assert predicted[1] / predicted[0] == pytest.approx(np.exp(0.6), rel=0.1)
    assert predicted[3] == pytest.approx(predicted[2], rel=0.02)
    assert widths[0] / predicted[0] < widths[1] / predicted[1] < widths[2] == np.inf


def test_files_and_exports_keep_the_trend(airline, tmp_path):
    X = pd.concat([dated(200)[::7], dated(1).shift()])
    expected = airline.predict(X)
    airline.save(tmp_path / "model.json")
    loaded = fastmegp.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict(X), expected)
    np.testing.assert_array_equal(loaded.predict_interval(X), airline.predict_interval(X))
    assert str(loaded.formula()) == str(airline.formula())
    texts = [{"date": None if pd.isna(x) else f"{x:%Y-%m-%d}"} for x in X.date]
    days = [{"date": x} for x in (X.date - pd.Timestamp("1970")) / pd.Timedelta(days=1)]
    for language, run, rows in (("python", run_python, texts), ("sql", run_sql, texts), ("c", run_c, days)):
        np.testing.assert_allclose(run(loaded.export(language), rows)[:, 0], expected, rtol=1e-9)


def test_an_economy_is_scored_and_covered_forward_in_time():
    shares, scores = [], []
    for seed in range(10):  # One series' errors rise and fall together, so only an average says much.
        X, y = walks(seed, 200)
        X, y = dated(200).join(X + np.arange(200)[:, None] / 10), y + 100
        model = regressor().fit(X[:180], y[:180])
        shares.append(covered(model, X[180:], y[180:]))
        scores.append(model.cv_score_)
    assert np.mean(shares) >= 0.8 and np.median(scores) < 0.4
    assert regressor().fit(X[:180], y[:180], time=False).cv_score_ > 0.7


def test_random_walks_without_a_date_get_a_warning():
    X, y = walks(0, 500)
    with pytest.warns(DataWarning, match="time="):
        assert regressor(generations=4).fit(X, y).cv_score_ > 0.7
    with warnings.catch_warnings(action="error"):
        assert regressor(generations=4).fit(X, y, time=np.arange(500)).cv_score_ < 0.3
        regressor(generations=1).fit(X, y, time=False)


def test_sweeps_and_sorted_tables_get_none():
    rng = np.random.default_rng(0)
    x, noise = np.linspace(0, 20, 400), rng.normal(0, 0.1, (3, 400))
    with warnings.catch_warnings(action="error"):
        for X in ([x, np.sin(x)], [x, x + noise[0]], [x // 1, x % 1], [np.sort(noise[0]), noise[1]]):
            regressor(generations=1).fit(np.transpose(X), np.sin(x / 3) + noise[2])


@pytest.mark.parametrize("in_order", [True, False])
def test_a_daily_wave(in_order):
    rng = np.random.default_rng(0)
    days = np.sort(rng.uniform(0, 36, 600)) if in_order else rng.uniform(0, 36, 600)
    X = pd.DataFrame({"when": pd.Timestamp("2024-05-01") + pd.to_timedelta(days, "D")})
    y = np.sin(2 * np.pi * days + 1) + rng.normal(0, 0.1, 600)
    model = regressor().fit(X[:500], y[:500])
    assert min(model.cv_score_, model.score(X[500:], y[500:]), model.formula().cv_score) > 0.95


def test_several_series_with_another_input_and_gaps():
    rng = np.random.default_rng(0)
    X = pd.concat([dated(200, "D").assign(shop=shop) for shop in "abc"], ignore_index=True)
    X["price"], days = rng.uniform(-2, 2, 600), np.arange(600) % 200
    y = days / 20 + 3 * (X.date.dt.day_of_week > 4) + X.shop.map(ord) + X.price**2 + rng.normal(0, 0.2, 600)
    X.loc[[5, 300], "date"] = pd.NaT
    model = regressor().fit(X[days < 170], y[days < 170])
    assert r2_score(y[days >= 170], model.predict(X[days >= 170])) > 0.97


def test_a_relation_that_changes_is_not_learned_from_the_future():
    x = np.random.default_rng(0).normal(size=400)
    X, y = dated(400, "D").assign(x=x), x * np.where(np.arange(400) < 350, 1, -1)
    assert regressor().fit(X, y).cv_score_ < 0.3
    assert MEGPClassifier(random_state=0).fit(X, y > 0).cv_score_ < 0.8


def test_every_way_to_give_the_time():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"year": rng.permutation(60) + 1950.0, "x": rng.normal(size=60)})
    y, later = 2 * X.year + X.x, pd.DataFrame({"year": [2030.0], "x": [0.0]})
    for time in ("year", 0, X.year):
        assert regressor(generations=2).fit(X, y, time=time).predict(later) == pytest.approx(4060, abs=1)
    X, y = walks(0, 200)
    stamps = dated(200).date
    ways = [(X, stamps), (X, stamps.to_numpy()), (X, list(stamps.astype(str))), (X.set_index(stamps), None)]
    assert len({regressor(generations=2).fit(rows, y, time=time).cv_score_ for rows, time in ways}) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": "week"}, "'week', which is not a column"),
        ({"time": "shop"}, "is a category"),
        ({"time": np.arange(29)}, "29 values"),
        ({"time": np.arange(30) % 3}, "3 distinct"),
        ({"time": ["soon"] * 30}, "a date or a finite number"),
        ({"time": "date", "groups": np.arange(30)}, "only one"),
    ],
)
def test_a_bad_time_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        regressor().fit(dated(30).assign(shop=["a", "b"] * 15), np.arange(30.0), **arguments)


@pytest.mark.parametrize(
    "parameters", [{}, {"n_folds": 1}, {"n_folds": 2}, {"variation": "blind", "population_size": 8}]
)
@pytest.mark.parametrize("times", [np.arange(5), np.arange(14), np.arange(60) // 12, np.maximum(np.arange(60), 55)])
def test_every_estimator_takes_short_series(times, parameters):
    X = pd.DataFrame({"date": pd.Timestamp("2020") + pd.to_timedelta(times, "D")})
    y, parameters = np.arange(len(X)) + 1.0, parameters | {"generations": 2, "random_state": 0}
    assert np.isfinite(MEGPRegressor(**parameters).fit(X, y, time="date").predict(X)).all()
    assert np.isfinite(MEGPClassifier(**parameters).fit(X, y % 3, time="date").predict_proba(X)).all()
    assert np.isfinite(MEGPTransformer(**parameters).fit_transform(X, y, time="date")).all()


def test_a_template_reads_a_date_as_days():
    X = dated(100, "D")
    law = SymbolicRegressor(template="a * date + b", random_state=0).fit(X, 3.0 * np.arange(100))
    assert law.formula().constants["a"].value == pytest.approx(3) and law.cv_score_ == pytest.approx(1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 9), min_size=2).filter(lambda x: len(set(x)) > 1), st.integers(2, 6))
def test_forward_folds_rise_with_time_and_none_is_empty(times, count):
    time = np.array(times, float)
    folds = forward_folds(time, np.arange(len(time)), count)
    assert 1 <= folds.max() < count and np.bincount(folds).all()
    assert all(time[folds == fold].max() < time[folds == fold + 1].min() for fold in range(folds.max()))


def test_a_trend_is_the_posterior_mean_of_its_prior():
    X, y = passengers()
    data, _ = regressor()._read(X, y, None, None, None, None)
    design = trend.Design.of(data)
    found, line = trend.fit(design, 0, True), slice(1, design.pieces + 1)
    solutions = found.fitted(found.solve(design.moments(found.y, slice(100))))
    for rises, variances, solution in zip(found.rises, found.variances, solutions, strict=True):
        prior = np.diag(np.concatenate([[trend._FREE], np.zeros(design.pieces), variances]))
        prior[line, line] = rises[: design.pieces]
        kernel = design.values @ prior @ design.values[:100].T
        expected = kernel @ np.linalg.solve(kernel[:100] + np.eye(100), found.y[:100])
        np.testing.assert_allclose(design.values @ solution, expected, atol=1e-4)


@pytest.mark.parametrize("loss", ["auto", "squared_error", "huber", "poisson"])
def test_falling_counts_are_forecast_under_each_loss_and_stay_positive(loss):
    X, days = dated(440, "D"), np.arange(440)
    means = np.exp(2.5 - days / 200 + 0.5 * (X.date.dt.day_of_week.to_numpy() == 5))
    y = np.random.default_rng(0).poisson(means).astype(float)
    y[399] = 9000
    with pytest.warns(DataWarning, match="row 399"):
        model = regressor(loss=loss).fit(X[:400], y[:400])
    assert model.loss_ == loss.replace("auto", "poisson") and model.predict(dated(1500, "D")).min() >= 0
    miss = model.predict(X[400:]).mean() - means[400:].mean()
    assert abs(miss) < (0.4 if model.loss_ == "poisson" else 0.1 * means[0])  # A straight line overshoots a decay.


def test_a_mistyped_year_is_set_aside_by_its_date():
    X, y = passengers()
    X.loc[50, "date"] = pd.Timestamp("2153-03-01")
    with pytest.warns(DataWarning, match="'date' = 2153-03-01 in row 50"):
        assert regressor().fit(X, y).cv_score_ > 0.85


def test_shuffled_dates_still_give_a_trend_and_an_honest_score():
    (X, y), rows = passengers(), np.random.default_rng(0).permutation(120)
    model = regressor().fit(X.iloc[rows], y[rows])
    assert abs(model.predict(X[120:]) / y[120:] - 1).mean() < 0.05
    assert regressor().fit(X.iloc[rows], np.random.default_rng(0).normal(size=120)).cv_score_ < 0.1


def test_the_time_between_two_dates(tmp_path):
    rng = np.random.default_rng(0)
    start, days = (
        pd.Timestamp("2021") + pd.to_timedelta(rng.integers(900 * 24, size=200), "h"),
        rng.integers(1, 30, 200),
    )
    X = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(days, "D")})
    model = regressor().fit(X, 3 * days + rng.normal(size=200))
    assert model.cv_score_ > 0.99 and "(days(end) - days(start))" in str(model.formula())
    model.save(tmp_path / "model.json")
    X = X[:20].assign(start=X.start[:20].shift(), end=X.end[:20].shift(-1))
    texts = records(X.astype(str).where(X.notna()))
    numbers = records((X - pd.Timestamp("1970")) / pd.Timedelta(days=1))
    for fitted in (fastmegp.load(tmp_path / "model.json"), model.formula()):
        for language, run, rows in (("python", run_python, texts), ("sql", run_sql, texts), ("c", run_c, numbers)):
            np.testing.assert_allclose(run(fitted.export(language), rows)[:, 0], fitted.predict(X), atol=1e-6)
    assert model.formula().inputs == ["start", "end"] and "B2-A2" in model.formula().export("spreadsheet")


def test_the_baseline_keeps_to_a_monotonic_constraint():
    (X, y), x = passengers(), np.random.default_rng(1).normal(size=144)
    model = regressor(monotonic_cst={"x": 1}).fit(X.assign(x=x), y * np.exp(-0.1 * x))
    assert (np.diff([model.predict(X.assign(x=value)) for value in (-3.0, 0.0, 3.0)], axis=0) >= -1e-9).all()


def test_a_formula_lists_only_the_seasons_that_matter():
    X, rng = dated(1000, "h"), np.random.default_rng(0)
    y = np.arange(1000) / 100 + rng.normal(size=24)[X.date.dt.hour] * 3 + rng.normal(size=1000)
    assert "hour(date)" in (text := str(regressor().fit(X, y).formula())) and "weekday" not in text
