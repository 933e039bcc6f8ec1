"""Raw frames: text, categories, gaps and bad cells."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastmegp import MEGPRegressor
from fastmegp.model.columns import Input, Lookup, Missing, Ranked, Scaled
from fastmegp.model.program import Program
from fastmegp.trees.layout import column_node

QUICK = {"population_size": 8, "generations": 10, "random_state": 0}


def shop(rows=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": rng.uniform(1, 5, rows),
            "kind": rng.choice(["oak", "ash", "elm"], rows),
            "new": rng.random(rows) < 0.5,
        }
    )
    return X, X["size"] * X.kind.map({"oak": 3, "ash": 1, "elm": 2}) + 2 * X.new


@pytest.fixture(scope="module")
def model():
    return MEGPRegressor(**QUICK).fit(*shop())


def test_every_kind_of_frame_gives_the_same_model(model):
    X, y = shop()
    assert model.score(X, y) > 0.99
    polars = pl.DataFrame(X.to_dict("list"))
    reordered = X.assign(kind=pd.Categorical(X.kind, ["elm", "unused", "oak", "ash"]))
    forms = [X.astype(object), X.convert_dtypes(), reordered, polars, polars.cast({"kind": pl.Categorical})]
    for form in forms:
        np.testing.assert_array_equal(model.predict(form), model.predict(X))
        np.testing.assert_array_equal(MEGPRegressor(**QUICK).fit(form, pl.Series(list(y))).predict(X), model.predict(X))


def test_every_kind_of_gap_is_the_same_and_a_numeric_one_is_the_median(model):
    X, _ = shop()
    np.testing.assert_array_equal(model.predict(X.assign(kind=None)), model.predict(X.assign(kind=np.nan)))
    np.testing.assert_array_equal(model.predict(X.assign(kind=None)), model.predict(X.assign(kind="")))
    median = X["size"].quantile(0.5, "lower")
    np.testing.assert_array_equal(model.predict(X.assign(size=np.nan)), model.predict(X.assign(size=median)))


def test_numeric_levels_match_by_label_whatever_their_type():
    X = pd.DataFrame({"code": pd.Categorical(np.resize([10, 20, 30], 90))})
    model = MEGPRegressor(**QUICK).fit(X, np.resize([1.0, 5.0, 2.0], 90))
    for codes in ([20, 10], [20.0, 10.0], ["20", "10"]):
        np.testing.assert_allclose(model.predict(pd.DataFrame({"code": codes})), [5, 1], atol=0.1)


@pytest.mark.parametrize("levels", [["00", "01"], ["False", "True"]])
def test_levels_that_a_file_turned_into_numbers_still_match(levels):
    model = MEGPRegressor(**QUICK).fit(pd.DataFrame({"code": levels * 40}), [1.0, 5.0] * 40)
    np.testing.assert_allclose(model.predict(pd.DataFrame({"code": [1, 0]})), [5, 1], atol=0.1)


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda X: pd.DataFrame(X).convert_dtypes(), pl.DataFrame])
def test_gaps_seen_in_fitting_carry_information(convert):
    x = np.random.default_rng(0).normal(size=300)
    gaps = np.arange(300) % 4 == 0
    X = convert({"x": [None if gap else v for gap, v in zip(gaps, x, strict=True)], "empty": [None] * 300})
    y = np.where(gaps, 10, x)
    assert MEGPRegressor(**QUICK).fit(X, y).score(X, y) > 0.99


def test_many_levels_are_learned_but_identifiers_and_noise_are_not():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(150, size=3000), rng.normal(size=150)
    X = pd.DataFrame({"town": codes.astype(str), "id": [f"row {i}" for i in range(3000)]})
    y = effects[codes] + 0.3 * rng.normal(size=3000)
    model = MEGPRegressor(**QUICK).fit(X[:2000], y[:2000])
    assert model.score(X[2000:], y[2000:]) > 0.85 and model.model_.inputs[1].levels == ()
    assert MEGPRegressor(**QUICK).fit(X[:900], rng.normal(size=900)).cv_score_ < 0.01


def test_recipes_equal_their_definitions():
    x, codes = np.array([-5, 0.5, 1, 2.5, 9e9, np.nan]), np.array([0, 1, np.nan, 1, 0, 3])
    inputs = [Input("x", fill=2.0), Input("kind", ("a", "b"))]
    columns = [Scaled(0, 1.0, 4.0), Ranked(0, (0, 1, 3), (-1, 0.5, 1)), Missing(0), Lookup(1, (3, 4, 5, 6))]
    program = Program(inputs, columns, list(column_node(np.arange(4))[:, None]), np.tile([-np.inf, np.inf], (4, 1)))
    filled = np.nan_to_num(x, nan=2)
    expected = [
        np.minimum((filled - 1) / 4, 1e6),
        np.interp(filled, [0, 1, 3], [-1, 0.5, 1]),
        np.isnan(x),
        [3, 4, 5, 4, 3, 6],
    ]
    for order in "CF":
        np.testing.assert_allclose(program.terms(np.array([x, codes]).T.copy(order)), expected)


def test_callers_data_is_untouched():
    X = np.random.default_rng(0).normal(size=(100, 3))
    X[::9, 0] = np.nan
    y, copy = X[:, 1].copy(), X.copy()
    MEGPRegressor(**QUICK).fit(X, y).predict(X)
    assert X.flags.writeable
    X.flags.writeable = y.flags.writeable = False
    assert MEGPRegressor(**QUICK).fit(X, y).score(X, y) > 0.99
    np.testing.assert_array_equal(X, copy)


def test_columns_in_another_order_are_refused(model):
    with pytest.raises(ValueError, match="same order"):
        model.predict(shop()[0][["kind", "size", "new"]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.assign(size=X["size"].mask(X.index == 7, np.inf)), y), "'size' holds inf in row 7"),
        (lambda X, y: (np.where(np.eye(300, 2, -4), -np.inf, 1), y), "'x0' holds -inf in row 4"),
        (lambda X, y: (X, y.mask(y.index == 3)), "y has a gap .* row 3"),
        (lambda X, y: (X, y.astype("Float64").mask(y.index == 3).astype(object)), "y has a gap .* row 3"),
        (lambda X, y: (X, y.mask(y.index == 3, np.inf)), "y holds inf in row 3"),
        (lambda X, y: (X, X.kind), "MEGPClassifier"),
        (lambda X, y: (X, y[1:]), "299 values"),
        (lambda X, y: (X.assign(day=pd.Timedelta(days=1)), y), "'day'"),
        (lambda X, y: (X.assign(day=pd.Timestamp("2020-01-01").time()), y), "'day'"),
        (lambda X, y: (X.assign(tags=[[1]] * 300), y), "'tags'"),
        (lambda X, y: (X.assign(size=X["size"].astype(str).mask(X.index == 5, "?")), y), "'size' .* also '\\?'"),
        (lambda X, y: (X.assign(size=X["size"].astype(str)), y), "'size' holds numbers as text"),
        (lambda X, y: (X, np.ma.array(y, mask=y.index == 9)), "y has a gap .* row 9"),
        (lambda X, y: (pl.DataFrame(X.to_dict("list")).lazy(), y), "collect"),
        (lambda X, y: (X[:0], y[:0]), "at least one row"),
        (lambda X, y: (np.zeros((300, 20_001)), y), "limit is 20,000"),
    ],
)
def test_bad_data_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        MEGPRegressor(**QUICK).fit(*change(*shop()))


def test_text_where_numbers_were_is_named(model):
    with pytest.raises(ValueError, match="'size' held numbers .* 'big'"):
        model.predict(shop()[0].assign(size="big"))
