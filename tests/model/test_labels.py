"""One rule for labels, in `predict` and in every export; new levels; and levels too rare to store."""

import ctypes
import datetime
import io
import pickle
import shutil
import sqlite3
import subprocess
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastmegp import MEGPRegressor, load
from fastmegp._runtime.checks import DataWarning
from fastmegp.data.table import MAX_LEVELS, kept_levels
from fastmegp.expressions.expression import GAP, OTHER
from fastmegp.model import export, labels
from fastmegp.model.columns import Input

from .exported import Compiled, assert_exports_match, records, run_python, run_spreadsheet, run_sql

pytestmark = pytest.mark.filterwarnings("error::fastmegp._runtime.checks.DataWarning")

QUICK = {"population_size": 8, "generations": 6, "random_state": 0, "n_jobs": 1}
# For each set of levels, the cells that match each, and last those that match none.
SPELLINGS = {
    ("FALSE", "TRUE"): [[False, 0, 0.0, "False", "0"], [True, 1, "true", " True ", "1.0"], ["yes", 2, "truer"]],
    ("1.0", "2.5", "-3"): [[1, 1.0, "1", "01", True], [2.5, "2.50", "25e-1"], [-3.0, "-03"], ["1.0x", 0, "inf"]],
    ("01", "02", "A"): [[1, "1", 1.0], [2, "+2"], ["A"], ["a", "0x1", "1 1", "1e", "."]],
    ("01", "1", "true", "2"): [["01"], ["1", 1, 1.0], ["true"], ["02"], ["001", "TRUE"]],
    ("12345678901234567890", "nan"): [["12345678901234567890"], ["nan"], ["12345678901234567891", "NaN"]],
}


def numbering(levels, language):
    """Export the formula that gives a level's index, the next number for any other level, and -1 for a gap."""
    pairs = (*((i, float(i)) for i in range(len(levels))), (GAP, -1.0))
    return export.of_formula(("lookup", 0, pairs, float(len(levels))), (Input("kind", levels),), language)


def cases(levels):
    return zip(
        *[(cell, i) for i, cells in enumerate(SPELLINGS[levels]) for cell in cells], ("", -1), (None, -1), strict=True
    )


def in_c(levels, cells):
    compiled = Compiled(numbering(levels, "c"))
    rows = [{"kind": cell if cell is None else labels.label(cell)} for cell in cells]
    return [compiled.call("fastmegp_predict", row, ctypes.c_double)[0] for row in rows]


@pytest.mark.parametrize("levels", SPELLINGS)
def test_every_spelling_finds_its_level_in_every_language(levels):
    cells, expected = cases(levels)
    assert [len(levels) if i == OTHER else max(i, -1) for i in labels.match(levels, cells[:-1])] == list(expected[:-1])
    for language, run in ("python", run_python), ("sql", run_sql):
        assert_array_equal(run(numbering(levels, language), [{"kind": cell} for cell in cells])[:, 0], expected)
    assert_array_equal(in_c(levels, cells), expected)


def test_every_spelling_finds_its_level_in_a_spreadsheet(tmp_path):
    rows = [([cell], numbering(levels, "spreadsheet")) for levels in SPELLINGS for cell in next(cases(levels))]
    expected = [i for levels in SPELLINGS for i in list(cases(levels))[1]]
    typed = ("50%", "2024-03-01", "")  # A sheet makes numbers of the first two, and an empty cell of the last.
    rows += [([cell], numbering(typed, "spreadsheet")) for cell in (0.5, datetime.date(2024, 3, 1), None, "50%", 7)]
    expected += [0, 1, 2, 0, 3]
    assert list(zip(rows, run_spreadsheet(rows, tmp_path), strict=True)) == list(zip(rows, expected, strict=True))


TEXTS = st.lists(st.sampled_from([*"0011.+-e x", "true", "FALSE"]), max_size=4).map("".join)


@settings(max_examples=10)
@given(st.lists(TEXTS, min_size=1, max_size=8, unique=True).map(tuple), st.lists(TEXTS, min_size=60, max_size=60))
def test_the_exports_agree_with_the_rule_on_any_text(levels, cells):
    cells = [*levels, *cells]
    expected = [len(levels) if i == OTHER else max(i, -1) for i in labels.match(levels, cells)]
    assert expected[: len(levels)] == list(range(len(levels)))  # Distinct levels stay distinct.
    assert_exports_match(lambda language: numbering(levels, language), [{"kind": x} for x in cells], expected, 0)


@pytest.mark.parametrize(
    "levels", [["FALSE", "TRUE"], ["01", "02"], ["1.0", "2.0"], [False, True], [1.0, 2.0], ["0.10", "0.50"]]
)
def test_a_category_survives_a_csv_file_and_to_sql(levels):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=80).round(3), "kind": pd.Categorical(levels * 40)})
    y = X.x + 10 * X.kind.cat.codes
    model, again = MEGPRegressor(**QUICK).fit(X, y), pd.read_csv(io.StringIO(X.to_csv(index=False)))
    for source in model, model.formula():
        assert_allclose(source.predict(again), y, atol=0.3)
        for table in X, again:
            assert_allclose(run_python(source.export("python"), records(table))[:, 0], source.predict(X), atol=1e-9)
            with closing(sqlite3.connect(":memory:")) as database:
                table.to_sql("data", database, index=False)
                assert_allclose(pd.read_sql(source.export("sql"), database).prediction, source.predict(X), atol=1e-9)


def test_sql_holds_as_many_levels_as_a_model_may():
    levels = tuple(f"{i:05}" for i in range(MAX_LEVELS))
    assert run_sql(numbering(levels, "sql"), [{"kind": 9876}, {"kind": "x"}])[:, 0].tolist() == [9876, MAX_LEVELS]


def test_a_column_of_booleans_is_read_from_its_text(tmp_path):
    model = MEGPRegressor(**QUICK).fit(pd.DataFrame({"on": [False, True] * 20}), [0.0, 10.0] * 20)
    cells, expected = ["TRUE", "false", "1", True], [10, 0, 10, 10]
    assert_allclose(model.predict(pd.DataFrame({"on": cells})), expected, atol=0.1)
    for language, run in ("python", run_python), ("sql", run_sql):
        assert_allclose(run(model.export(language), [{"on": cell} for cell in cells])[:, 0], expected, atol=0.1)
    rows = [([cell], model.formula().export("spreadsheet")) for cell in cells]
    assert_allclose(run_spreadsheet(rows, tmp_path), expected, atol=0.1)


@pytest.mark.parametrize("effects", [[0, 10], [0, 3, 7, 12, 20], np.linspace(0, 10, 40)])
def test_a_new_level_gets_the_average_effect_and_is_named(effects, tmp_path):
    rng = np.random.default_rng(0)
    codes = np.arange(600) % len(effects)
    X = pd.DataFrame({"x": rng.normal(size=600), "town": [f"town {i}" for i in codes]})
    y = X.x + np.take(effects, codes) + 0.3 * rng.normal(size=600)
    X.loc[:30, "town"], y[:31] = None, X.x[:31] + 40  # Gaps are dear.
    X.loc[599, "town"], y[599] = "seen once", np.mean(effects)
    MEGPRegressor(**QUICK).fit(X, y).save(tmp_path / "model.json")
    model, new = load(tmp_path / "model.json"), pd.DataFrame({"x": 0.0, "town": ["Newtown", None, "seen once"]})
    for source in model, model.formula(8):
        source.predict(X)  # Training's own levels raise no warning, stored or not.
        with pytest.warns(DataWarning, match="'town' has levels that training never had.*: 'Newtown'$") as caught:
            predicted = source.predict(new)
        assert caught[0].filename == __file__
        assert np.mean(effects) - 1 < predicted[0] < y.mean() + 1  # the average, without or with the gaps' rows
        assert predicted[1] > 35 and predicted[2] == predicted[0]
        assert_exports_match(source.export, records(new), predicted, y.std())


@pytest.mark.parametrize(("people", "rows", "kind"), [(100, 2, object), (31, 4, "category"), (25, 1, object)])
def test_peoples_names_are_not_kept_unless_asked_for(people, rows, kind, tmp_path):
    rng = np.random.default_rng(0)
    names = np.repeat([f"Person {i}" for i in range(people)], rows)
    X = pd.DataFrame({"name": pd.Series(names, dtype=kind), "years": rng.uniform(0, 30, len(names))})
    y = np.repeat(rng.normal(50_000, 10_000, people), rows) + 100 * X.years
    model = MEGPRegressor(**QUICK).fit(X, y)
    model.save(tmp_path / "model.json")
    texts = [model.export(language) for language in ("python", "c", "sql")] + [repr(model.formulas())]
    assert b"Person" not in (tmp_path / "model.json").read_bytes() + pickle.dumps(model) + "".join(texts).encode()
    assert np.ptp(model.predict(X.assign(years=10))) == 0
    assert len(MEGPRegressor(**QUICK, min_level_rows=rows).fit(X, y).model_.inputs[0].levels) == people


def test_rows_of_no_weight_leave_no_text(tmp_path):
    X = pd.DataFrame({"kind": ["a", "b"] * 20 + ["Footnote"] * 9})
    MEGPRegressor(**QUICK).fit(X, np.arange(49) % 2, X.kind != "Footnote").save(tmp_path / "model.json")
    assert "Footnote" not in (tmp_path / "model.json").read_text()


def test_the_rule_for_rare_levels():
    assert kept_levels(np.array([1, 2, 5, 0] + [9] * 27))[:4].tolist() == [False, True, True, False]
    assert kept_levels(np.array([1, 4, 5] + [9] * 28))[:3].tolist() == [False, False, True]
    assert kept_levels(np.array([4, 5]), n_rare=29).tolist() == [False, True]
    assert kept_levels(np.array([1, 0] * 40), min_level_rows=1)[:2].tolist() == [True, False]


@pytest.mark.parametrize(
    ("fitted", "given"), [([0, 1], [1, 0]), ([0.5, 1.5], [1.5, 0.5]), (["0", "1"], [1, 0]), ([450, 500], [450, 550])]
)
def test_columns_named_by_numbers_are_checked_like_text(fitted, given):
    table = np.random.default_rng(0).normal(size=(60, 2))
    with warnings.catch_warnings(action="ignore"):
        model = MEGPRegressor(**QUICK).fit(X := pd.DataFrame(table, columns=fitted), table[:, 0])
        assert_array_equal(model.predict(table), model.predict(X))
        assert_allclose(run_python(model.export("python"), records(X))[:, 0], model.predict(X), atol=1e-9)
        with pytest.raises(ValueError, match="same names, in the same order"):
            model.predict(pd.DataFrame(table, columns=given))


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-ffinite-math-only"])
def test_c_does_not_compile_where_gaps_would_be_lost(flag):
    command = ["cc", flag, "-fsyntax-only", "-x", "c", "-"]
    result = subprocess.run(command, input=numbering(("a",), "c"), text=True, capture_output=True)
    assert result.returncode and "Gaps are NAN" in result.stderr
