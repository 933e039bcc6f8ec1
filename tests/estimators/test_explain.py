import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.exceptions import NotFittedError

from fastmegp import DataWarning, MEGPClassifier, MEGPRegressor, SymbolicRegressor, load

from ..model.test_shapley import brute_force

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "a": RNG.uniform(1, 2, 150),
        "b": RNG.uniform(1, 2, 150),
        "kind": RNG.choice(["red", "blue", "green"], 150, p=[0.2, 0.6, 0.2]),
        "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.permutation(150), "D"),
    }
)
y = 3 * X.a * X.b + (X.kind == "red") + 4 * (X.when.dt.day_of_week >= 5) + RNG.normal(0, 0.05, 150)
QUICK = {"generations": 4, "effort": 0.1, "random_state": 0}


def totals(parts):
    return parts.base_values + parts.values.sum(axis=1)


@pytest.fixture(scope="module")
def model():
    return MEGPRegressor(loss="squared_error", **QUICK).fit(X, y)


def test_contributions_are_shapley_values_of_predict_and_a_date_has_its_parts(model):
    def predict(rows):
        return model.predict(pd.DataFrame(rows, columns=X.columns).astype(X.dtypes))[:, None]

    parts = model.explain(X[:9])
    assert any(entry.part for entry in model.inputs_) and parts.feature_names == list(X)
    assert (parts.reference["a"], parts.reference["kind"]) == (pytest.approx(X.a.median(), abs=0.02), "blue")
    typical = np.array([list(parts.reference.values())], object)
    assert_allclose(parts.values, brute_force(predict, parts.data, typical)[..., 0], atol=1e-9)
    assert_allclose(totals(parts), model.predict(X[:9]))
    assert parts.scale == "target" and parts.data.tolist() == X[:9].to_numpy().tolist()
    assert not parts.values[X.kind[:9] == "blue", 2].any()


def test_a_loaded_model_explains_each_row_alike_whatever_its_company(model, tmp_path):
    model.save(tmp_path / "model.json")
    assert_allclose(load(tmp_path / "model.json").explain(X[7:8]).values, model.explain(X).values[7:8], atol=1e-12)


def test_rows_of_reference(model):
    parts = model.explain(X[:20], reference=X[:20])
    assert_allclose(parts.base_values, model.predict(X[:20]).mean())
    assert_allclose(parts.values.mean(axis=0), 0, atol=1e-10)
    assert_allclose(totals(parts), model.predict(X[:20]))
    with pytest.raises(ValueError, match="limit is 1,000"):
        model.explain(X, reference=pd.concat([X] * 7))
    with pytest.raises(ValueError, match="^reference: "):
        model.explain(X, reference=X[["a"]])
    with pytest.raises(NotFittedError):
        MEGPRegressor().explain(X)


def test_gaps_and_new_levels(model):
    rows = X[:2].assign(a=[np.nan, 1.2], kind=[None, "pink"], when=[X.when[0], pd.NaT])
    with pytest.warns(DataWarning, match="pink"):
        parts, predicted = model.explain(rows), model.predict(rows)
    assert_allclose(totals(parts), predicted)
    assert parts.data[1, 2] == "(other)"
    assert_array_equal(pd.isna(parts.data), rows.isna())


def test_several_targets_under_a_log_link():
    both = MEGPRegressor(loss="gamma", **QUICK).fit(X[["a", "b"]], pd.DataFrame({"u": X.a**3, "v": 100 * X.b}))
    parts = both.explain(X[["a", "b"]])
    assert (parts.values.shape, parts.scale, parts.output_names) == ((150, 2, 2), ["log", "log"], ["u", "v"])
    assert_allclose(np.exp(totals(parts)), both.predict(X[["a", "b"]]))
    assert (parts.of("u").ranking(), parts.of("v").ranking(), parts.of("v").scale) == (["a", "b"], ["b", "a"], "log")
    with pytest.raises(ValueError, match="not among the outputs"):
        parts.of("w")


def test_classes():
    rows = X[["a", "b"]].to_numpy()
    two = MEGPClassifier(**QUICK).fit(rows, np.where(y > y.median(), "yes", "no"))
    parts = two.explain(rows)
    assert (parts.scale, parts.output_names) == ("log-odds", ["yes"])
    assert_allclose(expit(totals(parts)), two.predict_proba(rows)[:, 1])
    three = MEGPClassifier(**QUICK).fit(rows, np.digitize(X.a, [1.3, 1.7]))
    parts = three.explain(rows)
    assert_allclose(softmax(totals(parts), axis=1), three.predict_proba(rows), atol=1e-12)
    assert_allclose(parts.values.sum(axis=2), 0, atol=1e-9)
    assert parts.of(2).values[X.a > 1.8, 0].min() > 0


def test_a_formula_and_rows_where_it_has_no_value():
    rows = X[["a", "b"]]
    law = SymbolicRegressor(template="k * sqrt(a) + b", random_state=0).fit(rows, 2 * X.a**0.5 + X.b)
    parts = law.explain(rows)
    assert_allclose(totals(parts), law.predict(rows))
    assert_allclose(parts.values[:, 1], X.b - parts.reference["b"], atol=1e-12)
    with pytest.warns(DataWarning, match="1 row"):
        assert np.isnan(law.explain(rows[:1].assign(a=-1.0)).values).tolist() == [[True, False]]
    with pytest.raises(ValueError, match="no value on row 0 of the reference"):
        law.explain(rows, reference=-rows)
