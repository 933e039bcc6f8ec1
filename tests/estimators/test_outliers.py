"""One cell cannot ruin a fit, and a real tail is left alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmegp import DataWarning, MEGPClassifier, MEGPRegressor
from fastmegp.data.outliers import Outlier, gap_marker, isolated

pytestmark = pytest.mark.filterwarnings("error::fastmegp.DataWarning")


def plane(rows, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, 2 * X[:, 0] + X[:, 1] + noise * rng.normal(size=rows)


@pytest.mark.parametrize(("rows", "column", "value"), [(300, 0, -999.0), (300, 2, 1e30), (40, 1, 250.0)])
def test_a_wild_input_gives_the_clean_model_and_is_named(rows, column, value):
    X, y = plane(rows)
    clean = MEGPRegressor(random_state=0).fit(np.delete(X, 7, axis=0), np.delete(y, 7))
    X[7, column] = value
    with pytest.warns(DataWarning, match=f"'x{column}' = .* in row 7"):
        model = MEGPRegressor(random_state=0).fit(X, y)
    assert model.outliers_ == [Outlier(7, f"x{column}", value)]
    assert model.cv_score_ == clean.cv_score_ > 0.95 and str(model.formula()) == str(clean.formula())
    np.testing.assert_array_equal(model.predict(X), clean.predict(X))


@pytest.mark.parametrize(
    ("rows", "noise", "values"),
    [(500, 1.1, [100]), (500, 1.1, [-1e9]), (500, 0.3, [22]), (2000, 1.1, [150, -999, 300, 210]), (40, 0.3, [100])],
)
def test_wild_targets_cost_nothing_and_are_named(rows, noise, values):
    (X, y), new = plane(rows, noise), plane(2000, noise, seed=1)
    clean = MEGPRegressor(random_state=0).fit(X, y)
    y[: len(values)] = values
    with pytest.warns(DataWarning, match="y = .* in row 0"):
        model = MEGPRegressor(random_state=0).fit(X, y)
    assert model.outliers_ == [Outlier(row, None, value) for row, value in enumerate(values)]
    assert model.score(*new) == pytest.approx(clean.score(*new), abs=0.02)
    assert model.cv_score_ == pytest.approx(clean.cv_score_, abs=0.02)


def test_rows_are_named_by_their_place_in_the_users_table():
    X, y = plane(200)
    X, weights = pd.DataFrame(X, columns=["a", "b", "c"]), np.arange(200) % 2
    X.loc[101, "b"] = 9999
    with pytest.warns(DataWarning, match="'b' = 9999 in row 101"):
        assert MEGPClassifier(generations=3, random_state=0).fit(X, y > 0, weights).cv_score_ > 0.85


def test_outliers_can_be_kept():
    X, y = plane(100)
    y[0] = 1000
    model = MEGPRegressor(drop_outliers=False, generations=3, random_state=0).fit(X, y)
    assert model.outliers_ == [] and model.predict(X).mean() == pytest.approx(y.mean())


@pytest.mark.parametrize("tail", ["lognormal", "pareto", "claims"])
def test_a_long_tail_keeps_its_mean(tail):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, sizes = rng.normal(size=(500, 2)), rng.lognormal(sigma=1.5, size=500)
        y = {"lognormal": sizes, "pareto": rng.pareto(1.5, 500), "claims": sizes * (rng.random(500) < 0.1)}[tail]
        y = y * np.exp(0.5 * X[:, 0])
        model = MEGPRegressor(generations=4, random_state=0).fit(X, y)
        assert model.outliers_ == [] and model.predict(X).mean() == pytest.approx(y.mean(), rel=1e-3)


def test_extremes_that_the_inputs_explain_are_kept():
    X, y = plane(300)
    X[0, 0], y[0] = 500, 1000  # one large specimen
    assert MEGPRegressor(generations=4, random_state=0).fit(X, y).outliers_ == []
    X, y = plane(300)
    X[:, 2] = np.arange(300) < 2  # a rare state
    assert MEGPRegressor(generations=4, random_state=0).fit(X, y + 100 * X[:, 2]).outliers_ == []
    assert MEGPRegressor(random_state=0).fit(X, X[:, 0] > 0).outliers_ == []  # a step, missed only at its edge


@given(st.integers(0, 2**31), st.floats(-100, 100))
def test_what_is_isolated_depends_on_neither_order_nor_units(seed, exponent):
    rng = np.random.default_rng(seed)
    distances = np.append(abs(rng.normal(size=200)), 1e4)
    order = rng.permutation(201)
    assert order[isolated(distances[order] * 10**exponent, 4)].tolist() == [200]


@pytest.mark.parametrize(
    ("marker", "share", "low", "high"),
    [(-9999, 0.05, -20, 40), (-200, 0.33, 0.1, 12), (-200, 0.1, 2, 1500), (999, 0.2, 0, 30), (-99.9, 0.1, -5, 5)],
)
def test_a_number_that_marks_gaps_is_named(marker, share, low, high):
    rng = np.random.default_rng(0)
    x = rng.uniform(low, high, 300).round(1)
    X = pd.DataFrame({"reading": np.where(rng.random(300) < share, marker, x)})
    with pytest.warns(DataWarning, match=f"'reading' holds {marker} in .* rows.*NaN"):
        MEGPRegressor(generations=2, random_state=0).fit(X, x + rng.normal(size=300))


@pytest.mark.parametrize(
    "values",
    [[0] * 9 + list(range(70, 200)), [1, 2, 5, 10, 1000] * 9, [-20] * 5 + list(range(-15, 30)), list(range(100)) * 3],
)
def test_ordinary_repeats_mark_nothing(values):
    assert gap_marker(np.array(values, float)) is None


@pytest.mark.parametrize("estimator", [MEGPClassifier, MEGPRegressor])
def test_huge_inputs_that_mark_a_rare_class_are_kept(estimator):
    X, _ = plane(600)
    X[:8, 0], fraud = np.linspace(50, 80, 8), (np.arange(600) < 10) * 1.0
    model = estimator(generations=4, random_state=0).fit(X, fraud)
    assert model.outliers_ == [] and (model.predict(X[:8]) > 0.5).all()


@pytest.mark.parametrize("events", [[900, 1500, 2000, 1200], [1] * 5, [3]])
def test_the_only_events_are_not_outliers(events):
    X, y = plane(1000)[0], np.append(events, np.zeros(1000 - len(events)))
    model = MEGPRegressor(generations=4, random_state=0).fit(X, y)
    assert model.outliers_ == [] and model.predict(X).mean() == pytest.approx(y.mean(), rel=1e-3)


@pytest.mark.parametrize(("rows", "wild", "copies", "max_time"), [(200, 2, 3, None), (1000, 4, 1, 1e-3)])
def test_wild_targets_are_found_in_a_pasted_table_and_in_a_hurry(rows, wild, copies, max_time):
    X, y = plane(rows)
    y[:wild] = np.linspace(100, 200, wild)
    with pytest.warns(DataWarning, match=f"set aside {wild * copies} row"):
        model = MEGPRegressor(max_time=max_time, random_state=0).fit(np.tile(X, (copies, 1)), np.tile(y, copies))
    assert model.score(*plane(500, seed=1)) > 0.9
