"""Each dialect of the SQL export, run in its own database."""

import ctypes
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastmegp import MEGPClassifier, MEGPRegressor, MEGPTransformer, SymbolicRegressor
from fastmegp.evolution.bumps import Sum
from fastmegp.expressions.expression import GAP, OTHER, number, total
from fastmegp.model import export, labels
from fastmegp.model.columns import Input, Lookup, Scaled
from fastmegp.model.export.sql import DIALECTS, Database
from fastmegp.model.formula import values_on
from fastmegp.model.link import Link
from fastmegp.trees.layout import MAX_DEPTH

from ..oracles import BINARY, UNARY, expressions
from . import databases
from .exported import Compiled, records, run_python
from .test_dates import STAMPS, read
from .test_export import COLUMNS, FORMULAS, INPUTS, LEVELS, NAMES, TABLE, A, B, formula_of, model_of, rows_of
from .test_labels import SPELLINGS

QUICK = {"generations": 3, "n_folds": 2, "random_state": 0, "n_jobs": 1}


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.connection, self.database = dialect, connection, Database(dialect)

    def query(self, source, rows, types=()):
        return databases.query(self.connection, source, rows, types)

    def numbers(self, source, rows, types=()):
        return np.array(self.query(source, rows, types)[1], float)

    def formula(self, expression, inputs, cells, kind=None):
        source = export.of_formula(expression, inputs, "sql", database=self.database)
        name = inputs[0].name
        return self.numbers(source, [{name: cell} for cell in cells], {name: kind} if kind else ())[:, 0]

    def check(self, model):
        expected = model.predict(TABLE)
        found = self.numbers(export.of_model(model, "sql", database=self.database), rows_of(model.inputs))
        assert_allclose(found, expected, rtol=1e-13, atol=1e-9 * (expected.std() + 1e-3))


@pytest.fixture(scope="module", params=DIALECTS)
def engine(request):
    with databases.connected(request.param) as connection:
        yield Engine(request.param, connection)


@settings(max_examples=10)
@given(st.lists(expressions(len(COLUMNS)), min_size=1, max_size=10), st.permutations([*NAMES, "v1", "%s", "$1"]))
def test_drawn_models_with_odd_names(engine, trees, names):
    model = model_of(trees, inputs=tuple(replace(entry, name=name) for entry, name in zip(INPUTS, names, strict=False)))
    assume(abs(model.predict(TABLE * [1 + 1e-14, 1 + 1e-14, 1]) - model.predict(TABLE)).max() < 1e-11)
    engine.check(model)


def test_every_operator_and_trees_that_overflow_or_underflow(engine):
    a, b = ("column", 0), ("column", 1)
    huge, tiny = ("affine", a, 0.0, 1000.0), ("exp", ("affine", a, 100.0, -200.0))
    for _ in range(8):
        huge, tiny = ("square", huge), ("square", tiny)
    trees = [(name, a) for name in UNARY] + [(name, a, b) for name in BINARY] + [("column", j) for j in range(6)]
    trees += [("div", a, ("column", 3)), ("log", ("column", 3)), ("ramp", a, 1.0, -1.0)]
    trees += [huge, ("sub", huge, huge), ("sin", huge), ("aq", a, huge), tiny, ("div", tiny, b), ("tanh", huge)]
    engine.check(model_of(trees))
    engine.check(replace(model_of([a], [400.0]), link=Link("log", 3.0)))


def test_deep_trees_and_more_values_than_one_result_holds(engine):
    deep = [("column", 0)] * 2
    for _ in range(MAX_DEPTH):
        deep = [("sin", deep[0]), ("aq", ("column", 1), deep[1])]
    columns = tuple(Scaled(i % 2, (i + 1) / 1000, 1.0) for i in range(900))
    engine.check(replace(model_of(deep + [("column", i) for i in range(900)]), columns=columns))


def test_formulas_match_where_a_part_has_no_value_or_is_out_of_range(engine):
    parts = [("exp", ("*", number(900), A)), ("/", B, A), ("^", A, number(-2)), ("^", A, number(901)), ("log", A)]
    formulas = [*FORMULAS, *(("/", B, ("+", number(1), part)) for part in parts), ("^", A, B)]
    formulas += [("min", ("sqrt", A), B), ("sin", ("/", B, A)), ("tanh", ("*", A, B))]
    values = [0.0, 1.0, -2.0, 0.5, 1e200, -1e-200]
    table = np.array([(a, b, 0) for a in values for b in values])
    databases.load(engine.connection, [{"a": a, "b": b, "kind": "red"} for a, b, _ in table.tolist()])
    for formula in map(formula_of, formulas):
        found = engine.connection.execute(formula.export("sql", dialect=engine.dialect)).fetchall()
        assert_allclose(
            np.array(found, float)[:, 1], formula.predict(table), rtol=1e-12, atol=1e-300, err_msg=str(formula)
        )


def bumpy(outputs):
    """Two folds of bumps, one with indicators, and a clamped bump and a tree that cannot join their tables."""
    rng = np.random.default_rng(0)
    indicators = [Lookup(2, (*np.eye(len(LEVELS))[k].tolist(), 0.0, 0.1)) for k in range(len(LEVELS))]
    trees = []
    for count, columns in (11, 15), (9, 3):
        trees += Sum(*rng.normal(0, 0.4, (2, columns, count)), np.ones(count), np.zeros(columns + 1)).trees()
    trees[11:] = [np.where(tree & 0xFF, tree, tree + (15 << 8)) for tree in trees[11:]]
    model = model_of([("column", 0)])
    bounds = np.array([[0.0, 0.01]] + [[0.0, 1.0]] * 19 + [[-7.0, 9.0]])
    columns = (*COLUMNS, *indicators, Scaled(0, 0.0, 2.0), Scaled(1, 1.0, 2.0), COLUMNS[4])
    weights, intercept = rng.normal(size=(21, outputs)), np.zeros(outputs)
    return replace(
        model, columns=columns, trees=(*trees, *model.trees), bounds=bounds, weights=weights, intercept=intercept
    )


def test_bumps_are_written_as_tables(engine):
    assert export.of_model(bumpy(1), "sql", database=engine.database).count("VALUES") == 2
    engine.check(bumpy(1))
    source = export.of_model(bumpy(2), "sql", features=["f", "g"], database=engine.database)
    assert_allclose(engine.numbers(source, rows_of(INPUTS)), bumpy(2).predict(TABLE), atol=1e-11)
    only = bumpy(1).subset(np.arange(11, 20))
    source = export.of_targets({"y": (bumpy(1), None), "z": (only, None)}, "sql", engine.database)
    assert_allclose(
        engine.numbers(source, rows_of(INPUTS)), np.c_[bumpy(1).predict(TABLE), only.predict(TABLE)], atol=1e-11
    )
    far = np.array([[1e-200, 1e300, 0]])
    found = engine.numbers(
        export.of_model(only, "sql", database=engine.database), [{"a": 1e-200, "b": 1e300, "kind": "red"}]
    )
    assert_allclose(found, only.predict(far), atol=1e-11)


def test_tables_of_bumps_in_python_and_c():
    models, rows = {"y": (bumpy(1), None), "z": (bumpy(1).subset(np.arange(11, 20)), None)}, rows_of(INPUTS)
    expected = np.hstack([model.predict(TABLE) for model, _ in models.values()])
    assert_allclose(run_python(export.of_targets(models, "python"), rows), expected, atol=1e-11)
    compiled = Compiled(export.of_targets(models, "c"))
    assert_allclose([compiled.call("fastmegp_predict", row, None, 2)[1] for row in rows], expected, atol=1e-11)
    compiled = Compiled(export.of_model(models["z"][0], "c"))
    assert_allclose(
        [compiled.call("fastmegp_predict", row, ctypes.c_double)[0] for row in rows], expected[:, 1], atol=1e-11
    )


def test_labels_match_in_a_column_of_any_type(engine):
    for levels, spellings in (SPELLINGS | {LEVELS: [[*LEVELS, "other", "1e9999"]]}).items():
        lookup = "lookup", 0, (*((i, float(i)) for i in range(len(levels))), (GAP, -2.0), (OTHER, -1.0)), 0.0
        for kind in str, bool, int, float:
            if cells := [cell for group in [*spellings, [""]] for cell in group if type(cell) is kind]:
                found = engine.formula(lookup, (Input("kind", levels),), [*cells, None])
                assert found.tolist() == [*labels.match(levels, cells), GAP], (levels, cells)
    assert engine.formula(lookup, (Input("kind", LEVELS),), [3.0, np.nan]).tolist() == [8, GAP]


def test_numbers_are_read_from_a_column_of_any_type_but_not_guessed(engine):
    def found(cells, kind=None):
        return engine.formula(("+", A, ("gap", 0)), INPUTS, cells, kind)

    texts = ["1.5", " -2E3", "+.5", "TRUE", "", "n/a", None, "3 kg", "1,5", "1_000"]
    assert_allclose(found(texts), [1.5, -2000, 0.5, 1, 1.25, 1.25, 1.25, np.nan, np.nan, np.nan])
    assert_allclose(found([0.1 + 0.2, 5e-324, np.nan, np.inf]), [0.1 + 0.2, 0, 1.25, np.nan], rtol=0, atol=1e-320)
    assert found([2**60 + 1, 0]).tolist() == [2.0**60, 0] and found([True, False]).tolist() == [1, 0]
    if engine.dialect != "sqlite":
        assert found([0.1], "float4") == float(np.float32(0.1)) and found([Decimal("12.30")], "decimal(8, 2)") == 12.3


def test_dates_and_their_parts(engine):
    _, inputs = read(pd.DataFrame({"t": STAMPS}))
    terms = [
        ("input", i) if x.levels is None else ("lookup", i, tuple((k, k * k + i) for k in range(len(x.levels))), -1.0)
        for i, x in enumerate(inputs)
    ]
    formula = total([*terms, ("gap", 0)])
    moments = [*(x.to_pydatetime() for x in STAMPS[::29]), datetime(2000, 2, 29, 23, 59, 59, 500000), None]
    kinds = [[x and str(x) for x in moments]]
    kinds += [moments, [x and x.date() for x in moments]] * (engine.dialect != "sqlite")
    for cells in kinds:
        table = read(pd.DataFrame({"t": pd.to_datetime(pd.Series(cells), format="ISO8601")}), inputs)[0]
        assert_allclose(engine.formula(formula, inputs, cells), values_on(formula, table, inputs), rtol=0, atol=1e-9)
    wrong = ["2021-02-30", "1900-02-29", "29/03/2021", "2021-03-01 25:00", "18715", "now"]
    assert np.isnan(engine.formula(formula, inputs, wrong)).all()


@pytest.mark.parametrize(
    ("zone", "hours"), [(None, [9, 7, 4]), ("UTC", [9, 7, 7.5]), ("-0130", [9, 5.5, 6]), ("Europe/Oslo", [9, 9, 9.5])]
)
def test_dates_are_read_on_the_fitted_clock(engine, zone, hours):
    cells, inputs = (
        ["2021-03-29 09:00", "2021-03-29T07:00Z", "2021-03-29 04:00:00-03:30"],
        (Input("t", is_date=True, zone=zone),),
    )
    midnight = (date(2021, 3, 29) - date(1970, 1, 1)).days
    expected = [9, np.nan, np.nan] if engine.dialect == "sqlite" and zone == "Europe/Oslo" else hours
    assert_allclose(24 * (engine.formula(A, inputs, cells) - midnight), expected)
    if engine.dialect != "sqlite" and zone:
        engine.connection.execute("SET TimeZone = 'Asia/Kolkata'")
        assert_allclose(24 * (engine.formula(A, inputs, cells[2:], "timestamptz") - midnight), hours[2:])


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.exponential(size=(150, 3)), columns=NAMES[:3]).assign(kind=rng.choice(LEVELS, 150))
    y = (X[NAMES[:3]].sum(axis=1) + X.kind.str.len() / 4 + rng.normal(0, 0.1, 150)).rename("y")
    X.iloc[::7, 0] = X.iloc[::11, -1] = None
    classes = np.array([*LEVELS[2:5], "é" * 40, "é" * 41])[pd.qcut(y, 5, labels=False)]
    new = pd.concat([X[:20], X[:10].assign(**{NAMES[1]: np.geomspace(1, 1e12, 10), "kind": None})])
    return new, {
        "several": MEGPRegressor(**QUICK).fit(X, pd.DataFrame({"y": y, "it's": np.exp(y / 3)})),
        "classifier": MEGPClassifier(**QUICK).fit(X, classes),
        "transformer": MEGPTransformer(3, **QUICK).fit(X, y),
    }


def test_intervals_and_several_targets(engine, fitted):
    X, several = fitted[0], fitted[1]["several"]
    names, rows = engine.query(several.export("sql", 0.8, dialect=engine.dialect), records(X))
    assert names[3:6] == ["y_outside_range", "it's_predicted", "it's_low"]
    assert_allclose(np.array(rows, float)[:, ::4], several.predict(X), rtol=1e-9)
    for model in several.estimators_["it's"], several.estimators_["y"].formula():
        expected = np.c_[model.predict(X), model.predict_interval(X, 0.8), model.outside_range(X)]
        assert np.isinf(expected).any()
        assert_allclose(
            engine.numbers(model.export("sql", 0.8, dialect=engine.dialect), records(X)), expected, 1e-9, 1e-9
        )


def test_classes_and_features(engine, fitted):
    X, classifier, transformer = fitted[0], fitted[1]["classifier"], fitted[1]["transformer"]
    names, rows = engine.query(classifier.export("sql", dialect=engine.dialect), records(X))
    assert len(set(names)) == 6 and [row[0] for row in rows] == list(classifier.predict(X))
    assert_allclose([row[1:] for row in rows], classifier.predict_proba(X), atol=1e-9, rtol=0)
    found = engine.numbers(transformer.export("sql", dialect=engine.dialect), records(X))
    assert_allclose(found, transformer.transform(X), atol=1e-9, rtol=0)


def test_a_view_in_a_schema_with_keys(engine):
    X = pd.DataFrame({"a": np.arange(1.0, 31)})
    law = SymbolicRegressor(template="k*a").fit(X, 2 * X.a)
    databases.load(engine.connection, [{"a": 4.0, "it's": "x"}])
    engine.connection.execute("ATTACH ':memory:' AS shop" if engine.dialect == "sqlite" else "CREATE SCHEMA shop")
    engine.connection.execute('CREATE TABLE shop."Old.orders" AS SELECT * FROM data')
    engine.connection.execute('CREATE VIEW shop.orders AS SELECT * FROM shop."Old.orders"')
    for table in "shop.orders", 'shop."Old.orders"':
        cursor = engine.connection.execute(law.export("sql", dialect=engine.dialect, table=table, key=["it's", "a"]))
        assert cursor.fetchall() == [("x", 4, pytest.approx(8))]
        assert [column[0] for column in cursor.description] == ["it's", "a", "prediction"]
    engine.connection.execute("CREATE VIEW scores AS " + law.export("sql", dialect=engine.dialect, key="a"))
    assert engine.connection.execute("SELECT prediction FROM scores WHERE a = 4").fetchall() == [(pytest.approx(8),)]
    engine.connection.execute("DROP VIEW scores")


def test_names_that_differ_only_in_case(engine):
    source = export.of_formula(("-", A, B), (Input("e"), Input("E")), "sql", database=engine.database)
    second = {"sqlite": "E_2", "duckdb": "E_1", "postgresql": "E"}[engine.dialect]
    assert engine.numbers(source, [{"e": 5, second: 3}]) == 2


def test_bad_options():
    formula = formula_of(A)
    for options, message in (
        ({"dialect": "mysql"}, "'sqlite', 'duckdb', 'postgresql', not 'mysql'"),
        ({"table": "shop."}, "table must be a name"),
        ({"table": None}, "table must be a name"),
        ({"key": 3}, "key must be the name of a column"),
    ):
        with pytest.raises(ValueError, match=message):
            formula.export("sql", **options)
    with pytest.raises(ValueError, match="are for SQL"):
        formula.export("c", dialect="duckdb")
    wide = tuple(Input(f"x{i}") for i in range(1700))
    model = replace(model_of([("column", i) for i in range(1700)]), inputs=wide)
    with pytest.raises(ValueError, match="PostgreSQL's limit of 1,664 columns"):
        export.of_model(
            replace(model, columns=tuple(Scaled(i, 0.0, 1.0) for i in range(1700))),
            "sql",
            database=Database("postgresql"),
        )
