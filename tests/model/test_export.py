import ctypes
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from fastmegp import MEGPClassifier, MEGPRegressor, MEGPTransformer
from fastmegp.expressions.expression import GAP, OTHER, number
from fastmegp.expressions.operators import OPERATORS
from fastmegp.model import export
from fastmegp.model.columns import Input, Lookup, Missing, Ranked, Scaled
from fastmegp.model.entry import Entry
from fastmegp.model.formula import Formula
from fastmegp.model.model import Model
from fastmegp.trees.layout import MAX_DEPTH

from ..oracles import BINARY, UNARY, expressions, flatten
from .exported import (
    Compiled,
    assert_exports_match,
    python_module,
    query,
    records,
    run_python,
    run_spreadsheet,
    run_sql,
)

NAMES = ["RH %", "T (°C)", "a b", "a_b", "2nd", "E", "lambda", "double", "order", "x1", "x10", 'a"; --', "*/"]
NAMES += ["a\nimport os", "??/", "\\", "{x}", "'''", "row_id", "y0", "c0"]
LEVELS = ("red", "Red", "it's", '"); DROP TABLE data; --', "*/ é\\", "two\nlines", "=1+1", "r*", "3")
INPUTS = (Input("a", fill=0.25), Input("b", fill=-1.0), Input("kind", LEVELS))
COLUMNS = (
    Scaled(0, 0.3, 1.7),
    Scaled(1, -2.0, 3.0),
    Ranked(1, (-2.0, 0.0, 0.5, 3.0), (-1.5, 0.0, 0.25, 1.5)),
    Missing(0),
    Lookup(2, tuple(np.linspace(-1, 1, len(LEVELS) + 2).tolist())),
    Lookup(2, (0.0, 0.0, 0.0, 1.0) + (0.0,) * (len(LEVELS) - 3) + (0.125,)),
)
RNG = np.random.default_rng(0)
TABLE = np.column_stack([RNG.normal(0, 2, (30, 2)), np.arange(30) % len(LEVELS)])
TABLE[[3, 4, 5], [0, 1, 2]] = np.nan
TABLE[6, 2] = len(LEVELS) + 1
TABLE[7, :2] = 0


def rows_of(inputs):
    rows = records(pd.DataFrame(TABLE, columns=[entry.name for entry in inputs]))
    for row in rows:
        row[inputs[2].name] = None if row[inputs[2].name] is None else (*LEVELS, None, "new")[int(row[inputs[2].name])]
    return rows


def model_of(trees, weights=None, intercept=-0.5, inputs=INPUTS):
    weights = np.linspace(-1, 2, len(trees)) if weights is None else weights
    bounds = np.tile([-7.0, 9.0], (len(trees), 1))
    return Model(
        inputs, COLUMNS, tuple(map(flatten, trees)), bounds, np.reshape(weights, (-1, 1)), np.array([intercept])
    )


def check(model):
    expected = model.predict(TABLE)[:, 0]
    assert_exports_match(
        lambda language: export.of_model(model, language), rows_of(model.inputs), expected, expected.std() + 1e-3
    )


def code_only(c, sql):
    """Leave out the one level that holds two hyphens, and the query's opening comment."""
    return (c + sql.split("\n", 1)[1]).replace("data; --", "")


def formula_of(expression):
    return Formula(Entry(expression, 1, 0.0), INPUTS, lambda table: table)


@settings(max_examples=15)
@given(st.lists(expressions(len(COLUMNS)), min_size=1, max_size=10), st.permutations(NAMES))
def test_drawn_models_with_hostile_names(trees, names):
    model = model_of(trees, inputs=tuple(replace(entry, name=name) for entry, name in zip(INPUTS, names, strict=False)))
    nudged = TABLE * [1 + 1e-14, 1 + 1e-14, 1]
    assume(abs(model.predict(nudged) - model.predict(TABLE)).max() < 1e-11)  # well conditioned
    check(model)


def test_every_operator_and_column():
    a, b = ("column", 0), ("column", 1)
    trees = [(name, a) for name in UNARY] + [(name, a, b) for name in BINARY]
    trees += [("affine", a, -2.0, -1.0), ("ramp", a, 1.0, -1.0), ("neg", ("neg", ("constant", -1.0)))]
    trees += [("div", a, ("column", 3)), ("log", ("column", 3)), ("exp", ("affine", a, 100.0, 0.0))]  # at the guards
    check(model_of(trees + [("column", j) for j in range(len(COLUMNS))]))


def test_a_tree_that_overflows_takes_its_clamp():
    huge = ("affine", ("column", 0), 0.0, 1000.0)
    for _ in range(8):
        huge = ("square", huge)
    check(model_of([huge, ("sub", huge, huge), ("column", 0)]))


def test_the_deepest_trees_and_thousands_of_terms_fit_sqlite():
    deep = [("column", 0)] * 3
    for _ in range(MAX_DEPTH):
        deep = [("sin", deep[0]), ("aq", ("column", 1), deep[1]), ("sub", ("column", 2), deep[2])]
    many = [("aq", ("column", i % 6), ("affine", ("column", 1), 0.5, i / 1024)) for i in range(3000)]
    check(model_of(deep + many))


@pytest.mark.parametrize(("weights", "intercept"), [([-2.0], -1.0), ([1.0], 0.0), ([-1.0, -3.0], -0.0), ([], -4.0)])
def test_signs_never_double(weights, intercept):
    model = model_of([("neg", ("column", 1))] * len(weights), weights, intercept)
    check(model)
    assert "--" not in code_only(export.of_model(model, "c"), export.of_model(model, "sql"))


A, B = ("input", 0), ("input", 1)
EFFECT = ("lookup", 2, tuple((level, level - 2.5) for level in range(GAP, len(LEVELS)) if level != OTHER), 0.75)
FORMULAS = [
    number(-3),
    ("+", ("neg", ("^", A, number(2))), ("^", ("neg", B), number(3))),
    ("-", ("*", number(-2e-9), A), ("-", number(-1), ("neg", ("neg", B)))),
    ("+", ("/", A, ("*", B, number(3))), ("*", ("gap", 0), ("lookup", 2, ((0, 1.0), (OTHER, 0.25)), 0.0))),
    ("*", ("min", EFFECT, ("tanh", B)), ("exp", ("cos", ("sin", ("abs", A))))),
    ("+", ("max", ("sqrt", A), number(1)), ("^", ("abs", B), number(1.4))),
    *((symbol, A, B)[: 1 + entry.arity] for symbol, entry in OPERATORS.items() if symbol != "^"),
    ("^", ("exp", A), B),
]


@pytest.mark.parametrize("expression", FORMULAS)
def test_formulas_match_even_where_they_have_no_value(expression):
    formula = formula_of(expression)
    assert_exports_match(formula.export, rows_of(INPUTS), formula.predict(TABLE), 1)
    assert "--" not in code_only(formula.export("c"), formula.export("sql"))


@pytest.mark.parametrize(
    "part", [("exp", ("*", number(900), A)), ("/", B, A), ("^", A, number(-2)), ("^", ("*", number(9), A), number(901))]
)
def test_a_formula_keeps_its_limit_where_a_part_is_infinite(part):
    table = np.array([[0.0, 1, 0], [2, 1, 0], [-2, 1, 0]])
    formula, rows = formula_of(("/", B, ("+", number(1), part))), [{"a": a, "b": 1, "kind": "red"} for a in table[:, 0]]
    assert 0 in formula.predict(table)
    assert_exports_match(formula.export, rows, formula.predict(table), 1)


def test_spreadsheet_formulas_in_libreoffice(tmp_path):
    formulas = [formula_of(expression) for expression in FORMULAS]
    rows = [(list(row.values()), formula.export("spreadsheet")) for formula in formulas for row in rows_of(INPUTS)]
    expected = np.concatenate([formula.predict(TABLE) for formula in formulas])
    assert_allclose(run_spreadsheet(rows, tmp_path), expected, rtol=1e-12, atol=1e-12)


def test_limits_are_named():
    wide = tuple(Input(f"x{i}") for i in range(2100))
    trees = tuple(flatten(("column", i)) for i in range(2100))
    columns = tuple(Scaled(i, 0.0, 1.0) for i in range(2100))
    with pytest.raises(ValueError, match="SQLite's limit of 2,000 columns"):
        export.of_model(
            Model(wide, columns, trees, np.tile([-1.0, 1], (2100, 1)), np.ones((2100, 1)), np.zeros(1)), "sql"
        )
    assert 'IF(CBT2=""' in export.of_formula(("input", 2099), wide, "spreadsheet")
    long = (Input("kind", tuple(f"{i:0250}" for i in range(40))),)
    with pytest.raises(ValueError, match="limit is 8,192"):
        export.of_formula(("lookup", 0, tuple((i, 1.0) for i in range(40)), 0.0), long, "spreadsheet")
    for language in "c", "sql":
        with pytest.raises(ValueError, match="NUL"):
            export.of_formula(("input", 0), (Input("a\0b"),), language)


def test_sql_takes_more_derived_columns_than_sqlite_has_room_for():
    columns = tuple(Scaled(i % 2, i / 1000, 1.0) for i in range(2100))
    model = replace(model_of([("column", i) for i in range(2100)]), columns=columns)
    assert_allclose(run_sql(export.of_model(model, "sql"), rows_of(INPUTS)), model.predict(TABLE), rtol=1e-9)


def test_sql_tells_names_apart_and_refuses_a_missing_column():
    source = export.of_formula(("-", A, B), (Input("e"), Input("E")), "sql")
    assert run_sql(source, [{"e": 5, "E_2": 3}]) == 2
    with pytest.raises(Exception, match="no such column"):
        run_sql(source, [{"e": 5}])


def test_sql_reads_numbers_from_text_and_words_as_gaps_but_does_not_guess():
    source = formula_of(("+", A, ("gap", 0))).export("sql")
    cells = ["1.5", "-2e3", 2**60 + 1, 0, "", "n/a", None]
    assert run_sql(source, [{"a": cell} for cell in cells])[:, 0].tolist() == [1.5, -2000, 2.0**60, 0] + [1.25] * 3
    for query_text in source, export.of_model(model_of([("column", 0)]), "sql"):
        rows = [{"a": cell, "b": 0, "kind": None} for cell in ("3 kg", "1,5", "$40", 3)]
        assert np.isnan(run_sql(query_text, rows)[:, 0]).tolist() == [True, True, True, False]


def test_exported_python_takes_sequences_and_refuses_bad_rows():
    predict = python_module(formula_of(("/", A, B)).export("python"))["predict"]
    assert predict([6, 3, None]) == predict({"b": 3, "a": 6}) == predict(pd.Series({"a": 6, "b": 3})) == 2
    assert predict([pd.NA, 0.5, None]) == 0.5
    for row, error in ([1, 2], ValueError), (["many", 2, None], ValueError), ({"a": 1}, KeyError):
        with pytest.raises(error):
            predict(row)


def test_a_default_fit_far_outside_its_range():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 3, (200, 2)), columns=["a", "b"])
    y = X.a / (1 + X.b**2)
    model = MEGPRegressor(random_state=0, n_jobs=1).fit(X, y)
    values = [0, -1, -1e3, 2, 1e3, 1e12, np.nan]
    new = pd.concat([X[:20], pd.DataFrame([(a, b) for a in values for b in values], columns=X.columns)])
    for source in model, model.formula():
        assert_exports_match(source.export, records(new), source.predict(new), y.std())


@pytest.fixture(scope="module")
def hostile():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.exponential(size=(150, len(NAMES))), columns=NAMES).assign(kind=rng.choice(LEVELS, 150))
    y = X[NAMES].sum(axis=1) + X.kind.str.len() / 4
    X.iloc[::7, 0] = X.iloc[::11, -1] = None
    return X, y


def test_regressor_with_hostile_names(hostile):
    X, y = hostile
    model = MEGPRegressor(generations=3, n_folds=2, random_state=0, n_jobs=1).fit(X, y)
    for source in model, model.formula(8):
        assert_exports_match(source.export, records(X), source.predict(X), y.std())
    assert python_module(model.export("python"))["INPUTS"] == list(X)
    assert Compiled(model.formula().export("c")).strings("fastmegp_inputs", X.shape[1]) == list(X)


@pytest.mark.parametrize("labels", [LEVELS[:5], (-1, 7)])
def test_classifier(hostile, labels):
    X, y = hostile
    model = MEGPClassifier(generations=3, n_folds=2, random_state=0, n_jobs=1)
    model.fit(X, np.array(labels)[pd.qcut(y, len(labels), labels=False)])
    rows, compiled = records(X), Compiled(model.export("c"))
    best, in_c = zip(*(compiled.call("fastmegp_predict", row, ctypes.c_int, len(labels)) for row in rows), strict=True)
    header, in_sql = query(model.export("sql"), rows)
    for probabilities in in_c, [row[1:] for row in in_sql], run_python(model.export("python"), rows, "predict_proba"):
        assert_allclose(probabilities, model.predict_proba(X), atol=1e-9, rtol=0)
    for predicted in (
        model.classes_[list(best)],
        [row[0] for row in in_sql],
        run_python(model.export("python"), rows)[:, 0],
    ):
        assert list(predicted) == list(model.predict(X))
    assert compiled.strings("fastmegp_classes", len(labels)) == [str(label) for label in model.classes_]
    assert header[:2] == ["prediction", f"probability_{model.classes_[0]}"]


def test_transformer(hostile):
    X, y = hostile
    model = MEGPTransformer(4, generations=3, n_folds=2, random_state=0, n_jobs=1).fit(X, y)
    rows, compiled = records(X), Compiled(model.export("c"))
    header, in_sql = query(model.export("sql"), rows)
    in_c = [compiled.call("fastmegp_transform", row, None, 4)[1] for row in rows]
    for features in in_c, in_sql, run_python(model.export("python"), rows, "transform"):
        assert_allclose(features, model.transform(X), atol=1e-9, rtol=0)
    assert header == list(model.get_feature_names_out())


def test_bad_requests():
    with pytest.raises(NotFittedError):
        MEGPRegressor().export("c")
    with pytest.raises(ValueError, match="only a formula"):
        export.of_model(model_of([]), "spreadsheet")
    with pytest.raises(ValueError, match="'python', 'c', 'sql', 'spreadsheet', not 'java'"):
        formula_of(A).export("java")
