"""Intervals follow the errors row by row, and say when they know nothing: for the ensemble and for formulas."""

import ctypes
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastmegp import MEGPRegressor, SymbolicRegressor, load
from fastmegp.data import conformal
from fastmegp.data.dataset import Dataset
from fastmegp.ensemble.intervals import Forecast, calibrate
from fastmegp.expressions.expression import leaves_of
from fastmegp.model.columns import Input
from fastmegp.model.file import checksum
from fastmegp.model.intervals import compute
from fastmegp.objectives import Predictions
from tests.model import exported

QUICK = {"generations": 30, "random_state": 0}
BOTH = pytest.mark.parametrize(
    "new_model",
    [lambda: MEGPRegressor(**QUICK), lambda: SymbolicRegressor(effort=0.02, random_state=0)],
    ids=["ensemble", "formula"],
)


def stones(rows, seed):
    """Like diamonds: a price that spans two decades, with errors in proportion, and a grade that is harder to price."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"carat": rng.lognormal(-0.4, 0.55, rows), "grade": rng.choice(["fair", "good", "ideal"], rows)})
    noise = np.where(X.grade == "fair", 0.25, 0.1) * rng.normal(size=rows)
    return X, (4000 * X.carat**1.7 * np.where(X.grade == "ideal", 1.3, 1) * np.exp(noise)).to_numpy()


def held(ends, y):
    return (ends[:, 0] <= y) & (y <= ends[:, 1])


@pytest.fixture(scope="module")
def priced():
    X, y = stones(2000, 0)
    X.loc[::15, "carat"] = np.nan
    return MEGPRegressor(**QUICK).fit(X, y)


@BOTH
def test_cheap_and_dear_stones_are_covered_alike(new_model):
    model, (X, y) = new_model().fit(*stones(3000, 0)), stones(10_000, 1)
    ends = model.predict_interval(X)
    fifths = [part.mean() for part in np.array_split(held(ends, y)[np.argsort(model.predict(X))], 5)]
    assert_allclose(fifths, 0.9, atol=0.05)
    assert ends.min() >= 0


def test_the_width_follows_a_level_and_a_gap(priced):
    rows = pd.DataFrame({"carat": [0.7, 0.7, np.nan], "grade": ["good", "fair", "good"]})
    good, fair, gap = np.diff(priced.predict_interval(rows))[:, 0]
    assert fair > 1.5 * good and gap > 2.5 * good


@BOTH
@pytest.mark.filterwarnings("ignore:.*level")
def test_a_gap_or_a_level_that_training_never_had_widens_the_interval(new_model):
    rng = np.random.default_rng(0)
    levels, effects = rng.integers(12, size=600), np.linspace(-2, 2, 12)
    X = pd.DataFrame({"a": rng.normal(size=600), "b": rng.normal(size=600), "site": levels.astype(str)})
    y = (2 * X.a + X.b + effects[levels] + 0.1 * rng.normal(size=600)).to_numpy()
    model = new_model().fit(X[:300], y[:300])
    for unknown in {"a": np.nan}, {"a": np.nan, "b": np.nan}, {"site": "new"}:
        assert 0.8 < held(model.predict_interval(X[300:].assign(**unknown)), y[300:]).mean() <= 1
    assert np.diff(model.predict_interval(X.assign(a=np.nan, b=np.nan))).mean() < 12


def test_the_width_follows_an_input_that_does_not_move_the_mean_and_leans_as_the_errors_do():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3000, 4))
    model = MEGPRegressor(**QUICK).fit(X, X[:, 0] + (0.1 + X[:, 1]) * (rng.exponential(size=3000) - 1))
    rows = np.array([[0.5, 0.15, 0.5, 0.5], [0.5, 0.9, 0.5, 0.5]])
    exact = np.outer([0.25, 1], -np.log([0.95, 0.05]) - 1)
    assert_allclose(model.predict_interval(rows) - 0.5, exact, rtol=0.25)


def test_a_count_that_is_often_zero_has_an_interval_from_zero():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 3, (6000, 1))
    y = rng.poisson(np.exp(X[:, 0]))
    ends = MEGPRegressor(**QUICK).fit(X[:2000], y[:2000]).predict_interval(X[2000:])
    assert not ends[X[2000:, 0] < 0, 0].any() and ends[X[2000:, 0] > 2.5, 0].min() > 4
    assert 0.88 < held(ends, y[2000:]).mean() < 0.95


def test_an_interval_stops_at_a_limit_that_many_rows_reach(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(2000, 1))
    y = np.clip(130 * X[:, 0] + 10 * rng.normal(size=2000), 10, 100)
    MEGPRegressor(**QUICK).fit(X[:500], y[:500]).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.predict_interval([[0.12]])[0, 0] == 10 and model.predict_interval([[0.72]])[0, 1] == 100
    assert held(model.predict_interval(X[500:]), y[500:]).mean() > 0.88
    assert_array_equal(model.predict_interval([[3.0]]), [[0, np.inf]])
    rows = [{"x0": x} for x in (0.12, 0.72, 1.2, 3.0)]
    _, sql = exported.query(model.export("sql", coverage=0.9), rows)
    assert_allclose(np.array(sql)[:, 1:3], model.predict_interval([[row["x0"]] for row in rows]))


@BOTH
@pytest.mark.parametrize("noise", [0, 0.5])
def test_intervals_hold_the_truth_outside_the_training_range(new_model, noise):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"T": rng.uniform(20, 80, 300), "idle": rng.uniform(size=300)})
    model = new_model().fit(X, 0.01 * X["T"] ** 2 + noise * rng.normal(size=300))
    rows = pd.DataFrame({"T": [50, np.nan, 85, 100, 130, 10, 150, 1_250_000], "idle": 99.0})
    ends = model.predict_interval(rows)
    assert_array_equal(model.outside_range(rows), [False] * 2 + [True] * 6)
    assert not model.outside_range(rows, by_input=True)[:, 1].any()
    assert held(ends + [-1e-9, 1e-9], 0.01 * rows["T"] ** 2)[2:].all() and np.isfinite(ends[:6]).all()
    assert not noise or np.all(np.diff(np.diff(ends[[0, 2, 3, 4]])[:, 0]) > 0)
    assert_array_equal(ends[6:], [[0, np.inf]] * 2)


def test_a_template_is_taken_to_hold_outside_the_range():
    x = np.linspace(20, 80, 30)
    law = SymbolicRegressor(template="a * T**2").fit(pd.DataFrame({"T": x}), 0.01 * x**2 + 0.1 * np.sin(9 * x))
    ((low, high),) = law.predict_interval(far := pd.DataFrame({"T": [150]}))
    assert 224 < low < high < 226 and law.outside_range(far).all()


@BOTH
def test_ten_rows_cannot_support_a_coverage_of_999_in_1000(new_model):
    x = np.arange(10.0)[:, None]
    model = new_model().fit(x, 3 * x[:, 0] - 9 + np.sin(5 * x[:, 0]))
    assert np.isfinite(model.predict_interval(x, 0.9)).all()
    assert_array_equal(model.predict_interval(x, 0.999), [[-np.inf, np.inf]] * 10)
    with pytest.raises(ValueError, match="too few"):
        model.export("python", coverage=0.999)


ROWS = pd.DataFrame(
    {"carat": [0.3, 1.0, np.nan, 0.01, 6.0, 60.0], "grade": ["fair", "ideal", "good", "good", None, "good"]}
)


@pytest.mark.parametrize("of_formula", [False, True])
def test_files_and_exports_keep_the_intervals(priced, of_formula, tmp_path):
    priced.save(tmp_path / "model.json")
    model, loaded = (each.formula() if of_formula else each for each in (priced, load(tmp_path / "model.json")))
    expected = np.c_[model.predict(ROWS), model.predict_interval(ROWS, 0.8), model.outside_range(ROWS)]
    assert_array_equal(expected[:, 3], [0, 0, 0, 1, 1, 1])
    assert_array_equal(loaded.predict_interval(ROWS, 0.8), expected[:, 1:3])

    rows, source = exported.records(ROWS), lambda language: loaded.export(language, coverage=0.8)
    python = np.hstack(
        [exported.run_python(source("python"), rows, f) for f in ("predict", "predict_interval", "outside_range")]
    )
    compiled = exported.Compiled(source("c"))
    calls = [compiled.call("fastmegp_predict_interval", row, ctypes.c_int, 2) for row in rows]
    c = np.c_[exported.run_c(source("c"), rows), [[*ends, outside] for outside, ends in calls]]
    names, sql = exported.query(source("sql"), rows)
    assert names == ["prediction", "low", "high", "outside_range"]
    for found in python, c, sql:
        assert_allclose(found, expected, rtol=1e-8)


def test_a_spreadsheet_gets_a_cell_for_each_end(priced):
    formula = priced.formula()
    cells = [text.removeprefix("=") for text in formula.export("spreadsheet", 0.8).split("\t")]
    sheet = {"IF": lambda test, yes, no: yes if test else no, "OR": lambda *tests: any(tests), "EXACT": str.__eq__}
    sheet |= {"POWER": pow, "MAX": max, "MIN": min, "ABS": abs, "SQRT": np.sqrt, "EXP": np.exp, "LN": np.log}
    sheet |= {"A2": 6.0, "B2": "ideal"}
    for i in [*range(4, len(cells)), *range(4)]:  # The working cells come after the results.
        sheet[f"{chr(ord('C') + i)}2"] = eval(cells[i].replace("=", "=="), sheet)
    row = pd.DataFrame({"carat": [6.0], "grade": ["ideal"]})
    assert_allclose(
        [sheet[f"{c}2"] for c in "CDEF"], [*formula.predict(row), *formula.predict_interval(row, 0.8)[0], 1]
    )


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("quantiles", {"below": [[1.0]]}),
        ("quantiles", {"coverages": [0.9, 0.1]}),
        ("spread", {"shift": 0}),
        ("spread", {"terms": [{"kind": "missing", "input": 7, "weight": 1}]}),
    ],
)
def test_a_file_with_impossible_intervals_is_refused(priced, tmp_path, part, change):
    priced.save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    content["intervals"][part] |= change
    path.write_text(json.dumps(content | {"checksum": checksum(content)}))
    with pytest.raises(ValueError, match=f"intervals.{part}"):
        load(path)


def test_a_forecasts_interval_grows_with_the_horizon_as_a_random_walks_errors_do():
    rng, time = np.random.default_rng(0), np.arange(4000.0)
    horizons = time % 100 + 1
    y = np.sqrt(horizons)[:, None] * rng.normal(size=(4000, 1))
    data = Dataset(
        table=time[:, None], inputs=(Input("t"),), targets=y, weights=np.ones(4000), groups=None, rows=time, time=time
    )
    held_out = Predictions(predicted=0 * y, targets=y, weights=data.weights, folds=time // 100)
    intervals = calibrate(data, np.arange(4000), held_out, np.zeros(1), Forecast(0, horizons))
    ahead = np.array([20, 80, 320, 4100])
    low, high = compute(intervals, np.zeros(4), leaves_of(time[-1] + ahead[:, None], data.inputs), 0.9)
    assert_allclose(high, 1.645 * np.sqrt([*ahead[:3], np.inf]), rtol=0.15)
    assert_array_equal(low, -high)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(2, 900), st.integers(0, 99), st.sampled_from([1, 3, 10**6]))
def test_an_interval_holds_its_prediction_and_those_of_less_coverage(rows, seed, values):
    rng = np.random.default_rng(seed)
    scores, predicted = rng.lognormal(size=rows) - 3, rng.integers(values, size=rows).astype(float)
    table = conformal.quantiles(scores, predicted, rng.lognormal(size=rows), rows, scores < -2.5)
    reaches = np.array([table.at(coverage) for coverage in np.linspace(0.001, 0.999, 30)])
    assert np.isfinite(reaches).all() and reaches.min() >= 0 and np.diff(reaches, axis=0).min() >= 0


@pytest.mark.parametrize("scale", [0, 1e-200, 1e90])
def test_intervals_are_in_the_targets_units_however_small_or_large(scale, tmp_path):
    X, y = stones(300, 0)
    MEGPRegressor(**QUICK).fit(X, scale * y).save(tmp_path / "model.json")
    ends = load(tmp_path / "model.json").predict_interval(X)
    assert held(ends, scale * y).mean() > 0.85 and ends.max() <= 3 * scale * y.max() + 1e-290
