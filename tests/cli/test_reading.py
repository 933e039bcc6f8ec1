"""Tables as people save them give the clean table's values, or a message with the flag that settles it."""

import csv
import gzip
import io
import shlex
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fastmegp.cli import commands, names, training
from fastmegp.cli.tables import cells, read_table

T = [20.5, -3.25, 61.0, 47.125, 33.0, 78.5]
P = [1200.0, 980.0, 15300.0, 2750.0, 999.0, 4100.0]
SOLVENT = ["water", "éther", "water", "éther", "water", "éther"]
YIELD = [1.5, 2.25, 3.75, 0.5, 9.0, 4.125]
ROWS = [["T", "P", "solvent", "yield"], *zip(T, map(int, P), SOLVENT, YIELD, strict=True)]


def table(rows=ROWS, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return buffer.getvalue()


CLEAN = table()
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = table(delimiter=";").replace(".", ",")


def read(content, flags="", name="data.csv"):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return training.read(commands.parse(["fit", name, "--target", "yield", *shlex.split(flags)]))[0]


def column(values, flags="", name="x", delimiter=","):
    """Read a table with one column under test."""
    rows = [(value, 7 * i % 5, 100 + 3 * i) for i, value in enumerate(values)]
    return read(table([(name, "other", "yield"), *rows], delimiter=delimiter), f"--task regression {flags}")


def assert_clean(data):
    assert [name.lower() for name in data.X] == ["t", "p", "solvent"]
    assert [values.tolist() for _, values in data.X.items()] == [T, P, SOLVENT]
    assert data.y.tolist() == YIELD and not data.classify


SAME = {
    "clean": CLEAN,
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "semicolons": table(delimiter=";"),
    "decimal commas": GERMAN,
    "decimal commas and thousands": GERMAN.replace("15300", "15.300").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("15300", '"15,300"'),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "byte-order mark": "\ufeff" + table(quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "carriage returns": table(lineterminator="\r"),
    "blank rows": "\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "spaces and case": " t , P\u00a0, Solvent,YIELD \n" + BODY.replace(",", " , "),
    "title": "Trial 7, week 2; yield\n\n" + CLEAN,
    "padded title": "yield;;;\nOperator;Ann;;\n" + GERMAN,
    "Excel's hint": "sep=;\n" + GERMAN,
    "units": f"{HEADER}\n°C,kPa,,%\n{BODY}",
    "dashes for units": f"{HEADER}\n-,-,,-\n{BODY}",
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "total": CLEAN + "Total,25329,,21.125\n",
    "subtotals": table(
        [
            *ROWS[:4],
            ["", 17480, "A Total", 7.5],
            *ROWS[4:],
            ["", 7849, "B Total", 13.63],
            ["Grand Total", 25329, "", 21.13],
        ]
    ),
    "subtotals on top": table(
        [ROWS[0], [78.25, 17480, "Subtotal", 7.5], *ROWS[1:4], [158.6, 7849, "Subtotal", 13.6], *ROWS[4:]]
    ),
    "subtotals with decimal commas": GERMAN.replace("47,125", ";17.480;Zwischensumme;7,5\n47,125"),
    "subtotals with an averaged column": table(
        [*ROWS[:4], [26.1, 17480, "A Total", 7.5], *ROWS[4:], [52.9, 7849, "B Total", 13.63]]
    ),
    "subtotals of one row": table(
        [
            *ROWS[:2],
            ["", 1200, "a total", 1.5],
            ROWS[2],
            ["", 980, "b total", 2.25],
            *ROWS[3:],
            ["", 23149, "c total", 17.4],
        ]
    ),
    "averages between": table([*ROWS[:4], [26.1, 5827, "A Average", 2.5], *ROWS[4:], [52.9, 2616, "B Average", 4.54]]),
    "subtotals without a word": table([*ROWS[:4], ["", 17480, "", 7.5], *ROWS[4:], ["", 7849, "", 13.625]]),
    "a total without a label": CLEAN + "236.875,25329,,21.125\n",
    "mean and spread": CLEAN + "Mean,4221.5,,3.52\nSD,5570,,3.0\n",
    "a footnote straight below": CLEAN + "Measured by hand\n",
    "a code fence": f"```csv\n{CLEAN}```\n",
    "average and footnote": CLEAN + "Mean,4221.5,,3.52\n\nSource: lab book,,,\n",
    "header again": CLEAN.replace("61.0", f"{HEADER}\n# second day\n61.0"),
    "index": table([["", *ROWS[0]], *([i, *row] for i, row in enumerate(ROWS[1:]))]),
    "typeset": CLEAN.replace("-3.25", "−3.25").replace("20.5", "２０.５").replace("15300", "15\u202f300"),
    "rows without a target": CLEAN + "1,2,water,\n1,2,water,n/a\n",
}


@pytest.mark.parametrize("name", SAME)
def test_same_as_clean(name):
    assert_clean(data := read(SAME[name]))
    assert len(data.table.rows) == len(YIELD) or name == "rows without a target"


def test_gzip():
    assert_clean(read(gzip.compress(table(delimiter="\t").encode()), name="data.tsv.gz"))
    with pytest.raises(ValueError, match="not a whole gzip"):
        read(gzip.compress(CLEAN.encode())[:-12], name="data.csv.gz")


def test_rows_passed_over_are_named():
    notes = read(f"{HEADER}\n°C,kPa,,%\n{BODY}1,2,water,\nTotal,1,,2\n").notes()
    assert notes == [
        "Not data, but units: row 2",
        "Not data, but a summary: row 10",
        "Dropped 1 row without a target: 9",
    ]


@pytest.mark.parametrize(
    ("content", "cause", "flags"),
    [
        (CLEAN.encode("cp1252"), "not utf-8", "--encoding cp1252"),
        (CLEAN.encode("utf-16"), "not utf-8", "--encoding utf-16"),
        (table(delimiter=":"), "no column 'yield'", "--delimiter :"),
        (CLEAN.replace("61.0", "1,5,2,water,3\n61.0"), "row 4.* 5 cells", "--skip-rows 4"),
        (CLEAN + "236.875,25329,all,21.125\n", "row 8.* could be a summary", "--skip-rows 8"),
        (CLEAN + "1,2\n", "row 8.* 2 cells", "--pad"),
        (CLEAN + "1,2,water,lost\n", "'lost' in row 8", "--missing lost"),
        (f"{HEADER}\n,kPa,,\n{BODY}", "'kPa' in row 2", "--skip-rows 2"),
        (CLEAN.replace("2.25\n61.0,15300,water", "2.25\n61.0,15300,Water"), "'Water'", "--ignore-case"),
    ],
)
def test_doubt_names_the_flag_that_settles_it(content, cause, flags):
    with pytest.raises(ValueError, match=f"{cause}.*{flags.split()[0]}"):
        read(content)
    assert_clean(read(content, flags))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        (BODY, "no column 'yield'"),
        (CLEAN.replace("yield", "yeild"), "did you mean 'yeild'"),
        (CLEAN.replace("P,", "T,"), "2 columns named 'T'"),
        (CLEAN.replace(",water,3.75", ',"water,3.75'), "line 4.*quotation mark"),
        (CLEAN.replace(",water,3.75", ',",3.75').replace(",éther,0.5", ',",0.5'), "line 4.*quotation mark"),
        (CLEAN.replace("61.0", "inf"), "'T'.*'inf' in row 4"),
        (CLEAN.replace("61.0", "1e999"), "'T'.*row 4 is beyond"),
        (CLEAN.replace("61.0", '"61,5"'), "differ in decimal mark"),
        (table(ROWS[:4]), "3 rows with a target"),
        ("yield\n1.5\n2\n3\n4\n5\n", "no column to predict"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
    ],
)
def test_refusals(content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_size_limit_counts_unpacked_bytes(monkeypatch):
    monkeypatch.setattr("fastmegp.cli.tables.files.MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="limit"):
        read(gzip.compress((CLEAN + BODY * 50).encode()), name="data.csv.gz")


def test_a_cell_may_hold_lines_and_delimiters():
    assert column(["a, b, c\nd, e, f", "g"] * 3).X["x"].tolist() == ["a, b, c d, e, f", "g"] * 3


@pytest.mark.parametrize(("mark", "delimiter"), [(",", ","), (",", ";"), (".", ";"), (",", "\t")])
def test_thousands_or_decimals_is_never_guessed(mark, delimiter):
    values = [f"{i}{mark}250" for i in range(1, 7)]
    with pytest.raises(ValueError, match="row 2 is .* with --decimal point and .* with --decimal comma"):
        column(values, delimiter=delimiter)
    for decimal, sign in (("point", "."), ("comma", ",")):
        assert column(values, f"--decimal {decimal}", delimiter=delimiter).X["x"][0] == (1.25 if sign == mark else 1250)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1.234", (1.234, 1234, "")),
        ("0.234", (0.234, None, "")),
        ("1.234e3", (1234, None, "")),
        ("1,5E-3", (None, 0.0015, "")),
        ("1,23,456.5", (123456.5, None, "")),
        ("1'234.5", (1234.5, None, "")),
        ("-$1,200.50", (-1200.5, None, "$")),
        ("1.200,50 €", (None, 1200.5, "€")),
        ("(7.50)", (-7.5, None, "")),
        ("7.50-", (-7.5, None, "")),
        ("12.3%", (0.123, None, "%")),
        ("3 kg", (3, 3, "kg")),
        *((text, None) for text in ["1.2.3", "01.02.2024", "1_000", "<5", "1-2", "10²", "1 2", "--1", "e5", "3-"]),
    ],
)
def test_numbers_as_written(cell, expected):
    assert cells.quantity(cell) == expected


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_float_survives_either_decimal_mark(value):
    assert cells.quantity(repr(value)).point == value
    assert cells.quantity(repr(value).replace(".", ",")).comma == value


@given(st.lists(st.from_regex(r"[-+]?[0-9]{0,5}[.,]?[0-9]{0,5}(e-?[0-9]{1,3})?", fullmatch=True) | st.integers()))
@example(["1.250", "-12.500", "0.250", "01.250", "1234.250", "1.250e3", "1.2e3", "007"])
def test_plain_cells_read_together_as_they_do_alone(written):
    for cell, values in zip(written, cells.plain_quantities(np.array(written, object)).T, strict=True):
        plain = isinstance(cell, str) and cells.PLAIN.fullmatch(cell)
        np.testing.assert_array_equal(values, np.array(cells.quantity(cell)[:2] if plain else [None] * 2, float))


def test_a_label_that_adds_nothing_up_is_data():
    labels = ["Shell", "Esso", "Total", "Shell", "total loss", "Esso", "Total", "Shell"]
    assert column(labels).X["x"].tolist() == labels


def test_real_rows_that_mention_a_total_stay_among_subtotals():
    rows = [["a", 1, 10], ["Total Wine", 2, 20], ["North Total", 3, 30], ["paid in total", "", 5], ["b", 4, 6]]
    rows += [["c", 7, 8], ["South Total", 11, 19], ["d", 1, 2]]
    data = read(table([["shop", "x", "yield"], *rows]), "--task regression --categorical shop")
    assert data.y.tolist() == [10, 20, 5, 6, 8, 2]


def test_a_total_that_adds_nothing_up_is_asked_about():
    content = table([["brand", "yield"], *zip([*SOLVENT, "Total"], [*YIELD, 70], strict=True)])
    with pytest.raises(ValueError, match="row 8.*--skip-rows 8.*--keep-rows 8"):
        read(content)
    assert read(content, "--skip-rows 8").y.tolist() == YIELD
    assert read(content, "--keep-rows 8").y.tolist() == [*YIELD, 70]


@pytest.mark.parametrize("count", [8, 20, 60, 300])
def test_ordinary_rows_with_gaps_are_not_summaries(count):
    rng = np.random.default_rng(count)
    grades = rng.choice(["Average", "Good", "Poor"], count)
    columns = rng.integers(4, size=count), rng.normal(300, 1, count).round(1), grades
    rows = [["" if rng.random() < 0.1 else str(cell) for cell in row] for row in zip(*columns, strict=True)]
    Path("data.csv").write_text(table([["a", "b", "c"], ["1", "300", "Good"], *rows, ["1", "300", "Good"]]))
    assert not read_table(Path("data.csv"), ["a"]).skipped


def test_gaps():
    values = column(["1.5", "", "N/A", "-", "#DIV/0!", "-999.0", "2"], "--missing -999").X["x"]
    np.testing.assert_array_equal(values, [1.5, *[np.nan] * 5, 2])
    assert column(["None", "mild", "n/a"] * 3).X["x"].cat.categories.tolist() == ["None", "mild"]


@pytest.mark.parametrize("values", [[1, 2, "two", 4, 5, 6], [1.5, 2.5, *["ND"] * 8], ["1 kg", 2, 3, 4, 5, 6]])
def test_stray_words_never_make_a_category_unasked(values):
    with pytest.raises(ValueError, match="column 'x'.*--categorical x"):
        column(values)
    assert column(values, "--categorical x").X["x"].dtype == "category"


def test_whole_number_labels_are_spelt_as_the_library_spells_them():
    labels = column(["1.0", "1", "2,0", "1.10", "01", "2"], "--categorical x").X["x"]
    assert labels.tolist() == ["1", "1", "2", "1.10", "01", "2"]


def test_labels_that_start_with_digits():
    assert column(["1st", "2nd", "3rd"] * 3).X["x"].dtype == "category"
    assert column(["good", "good", "poor", "poor", "good", "Average"]).X["x"][5] == "Average"


def test_times_of_day_are_left_out():
    data = column([f"1{i % 2}:30" for i in range(8)])
    assert list(data.X) == ["other"] and data.left_out["x"].startswith("times of day")


def test_dates_that_lost_their_format():
    assert str(column(range(45000, 45008), name="Start date").X["Start date"][0]) == "2023-03-15 00:00:00"
    assert column(range(45000, 45008), name="sales to date").X["sales to date"][0] == 45000


def test_columns_that_say_nothing_are_left_out():
    assert column(["n/a", ""] * 3).left_out == {"x": "empty"}
    assert column(["lab 2"] * 6).left_out == {"x": "the same in every row"}


def test_identifiers():
    assert column([f"S{i}" for i in range(8)]).left_out["x"].startswith("identifiers")
    for name in ("id", "PassengerId", "sample_ID", "rownames"):
        assert column(range(500, 508), name=name).left_out[name].startswith("identifiers")
    assert "--groups subject_id" in column([*range(12)] * 2, name="subject_id").left_out["subject_id"]
    assert column([1, 2] * 4, name="site_id").X["site_id"].dtype == "category"
    assert column(range(500, 508), name="acid").X["acid"].dtype == float
    assert column(range(1, 13), name="day").X["day"].dtype == float
    with pytest.raises(ValueError, match="counts the rows.*--drop x.*--numeric x"):
        column(range(1, 13))
    assert column(range(1, 13), "--numeric x").X["x"].tolist() == list(range(1, 13))


def test_the_task_follows_the_target():
    def target(values, flags=""):
        return read(table([("x", "yield"), *((i / 2, value) for i, value in enumerate(values * 4))]), flags)

    assert target(["ok", "worn"]).classify
    assert target(["0", "1.0", "1"]).y[:3].tolist() == ["0", "1", "1"]
    assert not target([0.5, 1, 2]).classify
    with pytest.raises(ValueError, match="only the values 0, 1, 2.*--task"):
        target([0, 1, 2])
    assert target([0, 1, 2], "--task classification").classify and not target([0, 1, 2], "--task regression").classify


def test_weights_and_groups():
    data = read(CLEAN, "--weights p --groups solvent")
    assert list(data.X) == ["T"] and data.weights.tolist() == P and data.groups.tolist() == SOLVENT
    with pytest.raises(ValueError, match="row 3 needs a weight"):
        read(CLEAN, "--weights T")
    with pytest.raises(ValueError, match="both --target and --drop"):
        read(CLEAN, "--drop yield")


def test_workbook():
    book = openpyxl.Workbook()
    book.active.append(["Notes on the trial"])
    page = book.create_sheet("runs")
    for row in [["Trial 7"], [], ["when", *ROWS[0]], *([datetime(2024, 1, 1), *row] for row in ROWS[1:])]:
        page.append(row)
    page["B4"] = "20,5"  # Text with a decimal comma does not make 47.125 into thousands.
    book.save("data.xlsx")
    assert_clean(read(None, name="data.xlsx"))
    book.copy_worksheet(page)
    book.save("data.xlsx")
    with pytest.raises(ValueError, match="runs, runs Copy.*--sheet"):
        read(None, name="data.xlsx")
    assert_clean(read(None, "--sheet runs", name="data.xlsx"))


def test_names_match_loosely_only_where_there_is_no_doubt():
    assert names.match(["flow rate", "T (°C)"], ["t （°c）", "Flow_Rate"]) == {
        "flow rate": "Flow_Rate",
        "T (°C)": "t （°c）",
    }
    assert names.match(["T", "t"], ["t"]) == {"t": "t"}
    assert names.match(["a b", "a_b"], ["A B"]) == {}
