"""Dates in the encoded table, in saved files and in every export."""

import ctypes
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmegp
from fastmegp import MEGPRegressor
from fastmegp.data import table
from fastmegp.expressions.expression import total
from fastmegp.model import calendar, export
from fastmegp.model.formula import values_on

from .exported import Compiled, run_c, run_python, run_spreadsheet, run_sql

STAMPS = pd.Series(pd.date_range("1968-11-20", "1972-03-05", freq="1013min"))


def read(X, inputs=None):
    estimator = MEGPRegressor()
    learned = table.read(estimator, X)
    return table.read(estimator, X, inputs) if inputs else learned


def days(stamps):
    return ((stamps - pd.Timestamp("1970")) / pd.Timedelta(days=1)).to_numpy()


@settings(derandomize=True, deadline=None)
@given(st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1)), st.booleans())
def test_parts_are_the_calendars(moment, on_the_hour):
    moment = moment.replace(microsecond=0, **{"minute": 0, "second": 0} if on_the_hour else {})
    encoded = np.array([(moment - datetime(1970, 1, 1)) / timedelta(days=1)])
    found = [calendar.values(part, encoded)[0] for part in ("month", "weekday", "hour", "day")]
    assert found == [moment.month - 1, moment.weekday(), moment.hour, moment.day]


@pytest.mark.parametrize(
    "form",
    [
        lambda x: pd.DataFrame({"x0": x.astype("datetime64[s]")}),
        lambda x: pd.DataFrame({"x0": x.dt.date}),
        lambda x: pd.DataFrame({"x0": x.dt.to_period("D")}),
        lambda x: pd.DataFrame({"x0": x.dt.strftime("%Y-%m-%d")}),
        lambda x: pd.DataFrame({"x0": x.dt.tz_localize("Asia/Tokyo")}),
        lambda x: pd.DataFrame({"x0": x.dt.tz_localize("-03:30")}),
        lambda x: pl.DataFrame({"x0": x.to_numpy()}),
        lambda x: pl.DataFrame({"x0": x.to_numpy()}).cast(pl.Date),
        lambda x: pl.DataFrame({"x0": x.to_numpy()}).select(pl.col("x0").dt.replace_time_zone("Asia/Tokyo")),
        lambda x: x.to_numpy().astype("datetime64[D]")[:, None],
    ],
)
def test_every_kind_of_date_column_is_read_alike(form):
    stamps = pd.Series(pd.date_range("2020-01-01", periods=60)).mask(np.arange(60) == 7)
    encoded, inputs = read(form(stamps))
    assert [entry.name for entry in inputs] == ["x0", "weekday(x0)"]
    np.testing.assert_array_equal(encoded[:, 0], days(stamps))
    np.testing.assert_array_equal(encoded[:, 1], stamps.dt.day_of_week)


@pytest.mark.parametrize(
    ("step", "count", "parts"),
    [
        ("YS", 50, set()),
        ("QS", 40, {"month"}),
        ("MS", 14, set()),
        ("MS", 60, {"month"}),
        ("W", 200, {"month"}),
        ("D", 10, set()),
        ("D", 800, {"month", "weekday", "day"}),
        ("h", 100, {"hour"}),
        ("h", 500, {"hour", "weekday"}),
    ],
)
def test_only_cycles_that_the_rows_go_round_are_offered(step, count, parts):
    _, inputs = read(pd.DataFrame({"t": pd.date_range("2001-01-01", periods=count, freq=step)}))
    assert {entry.part for entry in inputs[1:]} - set(calendar.WAVES) == parts


@pytest.fixture(scope="module")
def zoned():
    stamps = pd.Series(pd.date_range("2021-03-20", periods=400, freq="h", tz="Europe/Oslo"))
    X = pd.DataFrame({"when": stamps})
    return X, MEGPRegressor(generations=4, random_state=0).fit(X, 5.0 * (stamps.dt.hour == 9) + np.arange(400) / 100)


def test_another_time_zone_is_read_on_the_fitted_clock(zoned, tmp_path):
    X, model = zoned
    expected = model.predict(X)
    assert (expected - np.arange(400) / 100 > 4).tolist() == (X.when.dt.hour == 9).tolist()  # across the clocks' change
    model.save(tmp_path / "model.json")
    loaded, utc = fastmegp.load(tmp_path / "model.json"), X.when.dt.tz_convert("UTC")
    assert loaded.n_features_in_ == len(loaded.feature_importances_) == 1
    for column in (utc, utc.astype(str), X.when.dt.tz_localize(None)):
        np.testing.assert_array_equal(loaded.predict(X.assign(when=column)), expected)
    np.testing.assert_allclose(run_python(model.export("python"), [[x] for x in utc])[:, 0], expected, atol=1e-8)
    rows = [{"when": "2021-03-29 09:00"}, {"when": "2021-03-29T07:00Z"}, {"when": "29/03/2021"}, {"when": 18715}]
    assert np.isnan(run_sql(model.export("sql"), rows)[:, 0]).tolist() == [False, True, True, True]


def test_what_is_not_a_date_is_refused(zoned):
    X, model = zoned
    for cell in (18715, "03/04/2021", "2021-02-30"):
        with pytest.raises(ValueError, match="'when' holds dates, but"):
            model.predict(pd.DataFrame({"when": [cell]}))
        with pytest.raises(TypeError, match="not a date"):
            run_python(model.export("python"), [[cell]])


def test_exports_work_out_every_part(tmp_path):
    _, inputs = read(pd.DataFrame({"t": STAMPS}))
    assert {entry.part for entry in inputs} >= {"month", "weekday", "hour", "day", "year_sin4", "day_cos"}
    terms = [
        ("input", i) if x.levels is None else ("lookup", i, tuple((k, k * k + i) for k in range(len(x.levels))), -1.0)
        for i, x in enumerate(inputs)
    ]
    formula, stamps = (
        total([*terms, ("gap", 0)]),
        pd.concat([STAMPS[::13], STAMPS[:30].dt.floor("h"), STAMPS[:1].shift()]),
    )
    expected = values_on(formula, read(pd.DataFrame({"t": stamps}), inputs)[0], inputs)
    source = {language: export.of_formula(formula, inputs, language) for language in export.LANGUAGES}
    cells = [None if pd.isna(x) else x.to_pydatetime() for x in stamps]
    texts = [{"t": x and str(x)} for x in cells]
    for found in (
        run_python(source["python"], texts),
        run_python(source["python"], [[x] for x in stamps]),
        run_sql(source["sql"], texts),
        run_c(source["c"], [{"t": x} for x in days(stamps)]),
    ):
        np.testing.assert_allclose(found[:, 0], expected, atol=1e-7)
    helper = Compiled(source["c"]).library.fastmegp_date
    helper.restype = ctypes.c_double
    assert helper(2024, 2, 29, 18, 0, ctypes.c_double(0)) == (date(2024, 2, 29) - date(1970, 1, 1)).days + 0.75
    np.testing.assert_allclose(
        run_spreadsheet([([x], source["spreadsheet"]) for x in cells], tmp_path), expected, atol=1e-5
    )
