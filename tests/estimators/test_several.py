"""Several targets in one fit: each gets what it would get alone."""

import ctypes
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import r2_score

from fastmegp import DataWarning, MEGPClassifier, MEGPRegressor, MEGPTransformer, SymbolicRegressor, load
from fastmegp.model import file

from ..model import exported

pytestmark = pytest.mark.filterwarnings("ignore::fastmegp.DataWarning")

QUICK = MEGPRegressor(generations=4, population_size=4, n_folds=3, random_state=0, n_jobs=1)
rng = np.random.default_rng(0)
X = pd.DataFrame({"a": rng.uniform(0, 2, 200), "b": rng.normal(size=200), "kind": rng.choice(list("pqr"), 200)})
X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(700)[:200], "D")
Y = pd.DataFrame(
    {
        'it\'s "odd"': X.a - X.b + (X.kind == "q") + 0.1 * rng.normal(size=200),
        "price": np.exp(2 * X.a + (X.kind == "p") + (X.day.dt.day_of_week > 4) + 0.2 * rng.normal(size=200)),
    }
)
ODD = Y.columns[0]
# The first target lacks a level and the larger inputs, so its levels, fills and ranges are its own.
Y.loc[(X.kind == "p") | (X.a > 1.6), ODD] = np.nan
X.loc[::11, "a"] = np.nan
NEW = X[:30].assign(b=3 * X.b[:30], kind=[*X.kind[:28], None, "new"], day=X.day[:30].mask(X.index[:30] == 4))


@pytest.fixture(scope="module")
def model():
    return clone(QUICK).fit(X, Y)


@pytest.mark.parametrize("position", [0, 1])
def test_each_target_gets_what_it_would_get_alone(model, position):
    name = Y.columns[position]
    has = Y[name].notna()
    alone = clone(QUICK).fit(X[has], Y[name][has])
    assert_array_equal(model.predict(NEW)[:, position], alone.predict(NEW))
    assert_array_equal(model.predict_interval(NEW, 0.8)[:, position], alone.predict_interval(NEW, 0.8))
    assert_array_equal(model.outside_range(NEW, by_input=True)[:, position], alone.outside_range(NEW, by_input=True))
    found = model.formula(target=name), model.formula(target=position), model.formula()[name]
    assert set(map(str, found)) == {str(alone.formula())}
    assert len(model.formulas(name)) == len(alone.formulas())
    assert (model.cv_scores_[name], model.loss_[name]) == (alone.cv_score_, alone.loss_)


def test_scores_are_means_over_the_rows_that_have_each_target(model):
    assert len(set(model.loss_.values())) == 2 and model.cv_score_ == np.mean(list(model.cv_scores_.values()))
    predicted = pd.DataFrame(model.predict(X), columns=Y.columns)
    expected = np.mean([r2_score(y.dropna(), predicted[name][y.notna()]) for name, y in Y.items()])
    assert model.score(X, Y) == model.score(X, Y.iloc[:, ::-1]) == model.score(X, Y.values) == pytest.approx(expected)


def test_a_wild_target_is_named_by_its_row_and_costs_the_others_nothing():
    y = np.column_stack([X.b, -X.b]) + np.random.default_rng(1).normal(0, 0.1, (200, 2))
    y[:5, 1], y[50, 1] = np.nan, 1e6
    with pytest.warns(DataWarning, match="target 'y1': set aside .* in row 50"):
        fitted = clone(QUICK).fit(X[["b"]], y)
    assert {name: [cell.row for cell in cells] for name, cells in fitted.outliers_.items()} == {"y0": [], "y1": [50]}


@pytest.mark.parametrize("form", ["list", "masked", "nullable", "polars"])
def test_gaps_are_read_in_any_container(model, form):
    y = {
        "list": lambda: Y.astype(object).where(Y.notna(), None).values.tolist(),
        "masked": lambda: np.ma.array(Y.fillna(7).values, mask=Y.isna().values),
        "nullable": lambda: Y.astype("Float64"),
        "polars": lambda: pytest.importorskip("polars").DataFrame(Y.to_dict("list")).fill_nan(None),
    }[form]()
    assert model.score(X, y) == model.score(X, Y)


def test_a_file_holds_every_target_and_is_checked(model, tmp_path):
    model.save(path := tmp_path / "m.json")
    loaded = load(path)
    assert_array_equal(loaded.predict_interval(NEW), model.predict_interval(NEW))
    assert (loaded.cv_scores_, loaded.loss_) == (model.cv_scores_, model.loss_)
    assert repr(loaded.formula()) == repr(model.formula()) and list(loaded.feature_names_in_) == list(X)
    content = json.loads(path.read_text())
    content["targets"][1]["model"]["inputs"][0]["name"] = "other"
    file.write(path, content)
    with pytest.raises(ValueError, match="same columns"):
        load(path)


@pytest.mark.parametrize("coverage", [None, 0.8])
def test_one_export_computes_every_target(model, coverage):
    rows = exported.records(NEW.assign(day=NEW.day.dt.strftime("%Y-%m-%d")))
    predicted, ends, outside = model.predict(NEW), model.predict_interval(NEW, 0.8), model.outside_range(NEW)
    source = model.export("python", coverage)
    assert exported.python_module(source)["TARGETS"] == list(Y)
    assert_allclose(exported.run_python(source, rows), predicted, 1e-9)
    names, results = exported.query(model.export("sql", coverage), rows)
    assert names[:: 4 if coverage else 1] == [f"{name}_predicted" for name in Y]
    expected = np.dstack([predicted, ends, outside]) if coverage else predicted
    assert_allclose(results, expected.reshape(len(rows), -1), 1e-9)
    compiled = exported.Compiled(model.export("c", coverage))
    numbered = exported.records(NEW.assign(day=(NEW.day - pd.Timestamp(0)).dt.days))
    assert compiled.strings("fastmegp_targets", 2) == list(Y)
    assert_allclose([compiled.call("fastmegp_predict", row, None, 2)[1] for row in numbered], predicted, 1e-9)
    if coverage:
        assert_allclose(exported.run_python(source, rows, "predict_interval"), ends.reshape(-1, 4), 1e-9)
        assert_array_equal(exported.run_python(source, rows, "outside_range"), outside)
        marks, found = zip(
            *(compiled.call("fastmegp_predict_interval", x, ctypes.c_int, 4) for x in numbered), strict=True
        )
        assert_allclose(found, ends.reshape(-1, 4), 1e-9)
        assert_array_equal(marks, outside.any(axis=1))


def test_one_column_is_one_target_and_a_new_fit_replaces_the_old():
    fitted = clone(QUICK).fit(X, Y)
    with pytest.warns(DataConversionWarning):
        fitted.fit(X, Y[["price"]])
    assert fitted.predict(X).shape == (200,) and not hasattr(fitted, "estimators_")
    with pytest.raises(ValueError, match="not fitted to several"):
        fitted.formula(target="price")
    assert not hasattr(fitted.fit(X, Y), "model_")


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y.assign(price=np.nan), "target 'price': every row is a gap"),
        (Y.assign(price=X.kind), "target 'price': y must hold numbers"),
        (Y.assign(price=X.day), "target 'price': y has type datetime"),
        (Y.assign(price=Y.price.mask(Y.index == 3, np.inf)), "target 'price': y holds inf in row 3"),
        (Y[:50], "inconsistent with the 200 rows"),
        (Y[["price", "price"]], "name"),
        (np.zeros((200, 1001)), "limit is 1,000 targets"),
    ],
)
def test_a_bad_target_is_named_and_the_earlier_model_stays(model, y, message):
    before = model.estimators_
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert model.estimators_ is before


def test_what_is_of_one_target_says_so(model):
    for other in (MEGPClassifier(), MEGPTransformer(), SymbolicRegressor()):
        with pytest.raises(ValueError, match="fits one target.*Only MEGPRegressor"):
            other.fit(X, Y)
    with pytest.raises(ValueError, match="one of .*'price'"):
        model.formula(target="cost")
    with pytest.raises(ValueError, match=r"model\.estimators_"):
        pytest.importorskip("fastmegp.plot").grid(model)
