"""Dates on the command line."""

import io
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from .test_reading import column

DAYS = pd.date_range("2020-03-09", periods=8)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y", "%Y%m%d"),
        *("%d %b %Y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y", "%A, %d %B %Y", "%b. %dth, %Y", "%Y年%m月%d日"),
        *("%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "%d/%m/%Y %H:%M:%S.000", "%a, %d %b %Y %H:%M CET"),
    ],
)
def test_spellings(form):
    assert column([day.strftime(form) for day in DAYS], name="date").X.date.tolist() == DAYS.tolist()


@pytest.mark.parametrize(
    "cell", ["2020-04", "04/2020", "Apr 2020", "Apr-20", "2020 April", "2020Q2", "Q2 2020", "2020M04"]
)
def test_a_period_is_its_first_day(cell):
    assert column([cell, "2020-01-15"] * 4).X.x[0] == datetime(2020, 4, 1)


def test_offsets_and_unix_times_give_the_same_moment():
    found = column(["2020-03-09T14:30:00+01:00", "2020-03-10 2:30 pm +0100", "n/a", "-"] * 2).X.x
    assert found[0] == pd.Timestamp("2020-03-09 13:30Z") == found[1] - pd.Timedelta(days=1) and found.isna().sum() == 4
    assert column(range(1583760600, 1583760608), name="timestamp").X.timestamp[0] == datetime(2020, 3, 9, 13, 30)


def test_an_ambiguous_date_is_asked_about():
    cells = [f"03/0{i}/2020" for i in range(3, 9)]
    with pytest.raises(ValueError, match="'03/04/2020' in row 3 is 3 April 2020 with --date-order dmy and 4 March"):
        column(cells)
    assert column(cells, "--date-order mdy").X.x[1] == datetime(2020, 3, 4)
    with pytest.raises(ValueError, match="--date-order ymd"):
        column([f"20/03/{i}" for i in range(13, 20)])


@pytest.mark.parametrize(
    ("cell", "flags", "message"),
    [
        ("03/25/2020", "", "'03/25/2020' in row 8 is not a date in the order dmy"),
        ("31/02/2020", "", "'31/02/2020' in row 8 is not a date;.*--skip-rows 8"),
        ("soon", "", "--missing soon"),
        ("01/01/2020", "--date-order mdy", "'13/03/2020' in row 2 is not a date in the order mdy"),
    ],
)
def test_a_cell_that_is_no_date_is_named(cell, flags, message):
    with pytest.raises(ValueError, match=message):
        column([*(f"{i}/03/2020" for i in range(13, 19)), cell], flags)


def test_words_and_codes_are_not_dates():
    for cells in (["March", "May", "June"], ["1-2", "3-4", "5-6"], ["lot 2020", "lot 2021", "lot 2022"]):
        assert column(cells * 3).X.x.dtype == "category"


def test_the_order_is_remembered_and_the_scores_look_forward(cli):
    months = pd.date_range("1965-01-01", periods=96, freq="MS")
    y = 50 + np.arange(96) + 20 * (months.month == 7) + np.random.default_rng(0).normal(size=96)
    frame = pd.DataFrame({"when": months.strftime("%m/%d/%y"), "sales": y})
    frame[:84].to_csv("past.csv", index=False)
    frame[84:].to_csv("next.csv", index=False)
    assert "--date-order mdy" in cli.refuses("fit past.csv -t sales")
    out = cli("fit past.csv -t sales --date-order mdy -o m.json --report r.html")
    assert "date, mdy; orders the rows" in out and "These are forecasts" in out and "from 1 input" in out
    result = pd.read_csv(io.StringIO(cli("predict m.json next.csv")))
    assert result.when.tolist() == frame.when[84:].tolist() and abs(result.sales_predicted - y[84:]).max() < 6
    frame.assign(when=months)[84:].to_excel("next.xlsx", index=False)
    cli("predict m.json next.xlsx -o out.xlsx")
    np.testing.assert_allclose(pd.read_excel("out.xlsx").sales_predicted, result.sales_predicted)
    assert "These are forecasts" not in cli("fit past.csv -t sales --date-order mdy --no-time")


def test_time_names_a_column_of_numbers(cli):
    rng = np.random.default_rng(0)
    Path("t.csv").write_text(
        "n,x,y\n" + "".join(f"{i},{x:.3f},{i + x:.3f}\n" for i, x in enumerate(rng.normal(size=60)))
    )
    assert "number; orders the rows" in cli("fit t.csv -t y --time n")
    assert "--groups" in cli.refuses("fit t.csv -t y --time n --groups x")
