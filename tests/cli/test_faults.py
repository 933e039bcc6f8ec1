"""Files that invite a guess: no row or cell is lost, changed or given away."""

import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fastmegp import MEGPRegressor, load
from fastmegp.cli.tables import ReadOptions, read_table

from .test_models import frame
from .test_reading import CLEAN, HEADER, ROWS, YIELD, assert_clean, column, read, table

QUICK = "--generations 2 --jobs 1"


def rows_of(content, **options):
    Path("data.csv").write_text(content, encoding="utf-8")
    return read_table(Path("data.csv"), content.splitlines()[0].split(","), ReadOptions(**options))


def workbook(rows=ROWS):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book, book.active


@pytest.mark.parametrize(
    "content",
    [
        table([["dose", "y"], *([2**i, 3 * 2**i] for i in range(11))]),
        table([["dose"], *([100 / 2**i] for i in range(9, -1, -1))]),
        table([["dose", "note", "y"], *([2**i, "ok", i] for i in range(10)), [1024, "", 10]]),
        "state,area,y\nOH,400,3\nTX,300,5\nND,200,4\nNY,100,9\nWA,250,1\nSD,900,\n",
        "name,age,y\nAnn,40,3\nBo,30,5\nCy,20,4\nMax,35,\n",
        "city,area,y\nLeeds,400,3\nBath,300,5\nNew York,,\n",
        "id,a,kind\nS1,4,oak\nS2,1,red elm\nS3,3,oak\nS4,2,oak\n\nS5,,red elm\n",
        "x,y,remark\n1,2,ok\n2,3,ok\n,,the sample was lost in transit\n",
        "farm,y\nHill Top Farm,2\nLow Farm,3\nThe Old Mill Farm,\n",
        "grade,x,y\nGood,1,2\nPoor,3,4\nGood,2,3\nAverage,2,3\nAverage,5,\nAverage,1,1\n",
        "id,a,b\nS1,ND,lost\nS2,1,2\nS3,3,5\nS4,2,2\n",
    ],
)
def test_data_that_looks_like_a_summary_or_a_note_is_kept(content):
    assert len(rows_of(content).rows) == len(list(filter(None, content.splitlines()))) - 1


@pytest.mark.parametrize(
    ("tail", "row"),
    [
        ("Total,9,\nTotal,1,3\nTotal,2,2\n", 7),
        ("A Total,9,11\na,1,1\nb,2,2\nB Total,3,3\na,1,1\nb,2,2\nC Total,70,80\na,1,1\n", 13),
        ("Total,25,\n", 7),
        ("Total for 2024,9,500\n", 7),
    ],
)
def test_a_summary_that_is_only_half_proven_is_asked_about(tail, row):
    content = "brand,x,y\nEsso,1,2\nEsso,2,5\nEsso,3,1\nEsso,1,1\nEsso,2,2\n" + tail
    with pytest.raises(ValueError, match=f"--skip-rows {row} .*--keep-rows {row} "):
        rows_of(content)
    assert row in rows_of(content, keep_rows=[row]).rows


def test_predict_writes_every_row(cli):
    states = ["OH", "TX", "SD"] * 4
    Path("data.csv").write_text(table([["state", "x", "y"], *([s, 2**i, i + 0.5] for i, s in enumerate(states))]))
    cli(f"fit data.csv -t y -o model.json {QUICK}")
    Path("new.csv").write_text(table([["state", "x", "y"], *(["OH", 2**i, 1] for i in range(10)), ["SD", 1024, ""]]))
    assert frame(cli("predict model.json new.csv"))["x"].tolist() == [str(2**i) for i in range(11)]


@pytest.mark.parametrize("form", ["#{}", "# {}", "#A-{}"])
def test_codes_with_a_hash_are_not_comments(form):
    lines = [f"{form.format(1000 + i)},{i % 7}" + ("" if i % 4 else ",ok") for i in range(59)] + [form.format(7)]
    content = "\n".join(["id,x,note", *lines])
    with pytest.raises(ValueError, match=r"row 3.*45 rows do not fit.*--pad"):
        rows_of(content)
    assert len(rows_of(content, pad=True).rows) == 60


@pytest.mark.parametrize(
    ("delimiter", "form", "flags"), [("\t", "{}.250", "--decimal comma"), (";", "{}.250,5", ""), ("|", "{}00,5", "")]
)
def test_the_model_remembers_the_decimal_mark(cli, delimiter, form, flags):
    rows = [["x", "y"], *([form.format(i), 7 * i] for i in range(1, 21))]
    Path("data.txt").write_text(table(rows, delimiter=delimiter))
    cli(f"fit data.txt -t y -o model.json {flags} {QUICK}")
    expected = load("model.json").predict(pd.DataFrame({"x": [1250.0]}))[0]
    for rows in ([["x"], ["1.250"]], [["x", "id"], ["1.250", "a"]]):
        Path("new.txt").write_text(table(rows, delimiter=delimiter))
        assert repr(float(expected)).replace(".", ",") in cli("predict model.json new.txt")
    Path("new.csv").write_text("x,id\n1.250,a\n")  # Another kind of file may have another mark.
    assert "--decimal" in cli.refuses("predict model.json new.csv")


@pytest.mark.parametrize(("delimiter", "first"), [("\t", "950"), ("|", "950"), ("\t", "12.950")])
def test_points_that_could_group_thousands_are_asked_about(delimiter, first):
    values = [first, "1.233", "2.410", "3.002", "1.870", "4.100"]
    with pytest.raises(ValueError, match="--decimal point.*--decimal comma"):
        column(values, delimiter=delimiter)
    assert column(values, "--decimal comma", delimiter=delimiter).X["x"][1] == 1233
    assert column([*values, "0.950"], delimiter=delimiter).X["x"][1] == 1.233


@pytest.mark.parametrize("cell", ["Flat 2, High St\nLeeds, UK", "a,b\r\nc,d,e\r\nf,g", 'the "Mill", 3\nYork, UK'])
def test_a_quoted_cell_may_look_like_rows(cell):
    assert rows_of(table([["n", "address", "y"], [1, cell, 5], [2, "Bath", 6]])).cells[:, 2].tolist() == ["5", "6"]


@pytest.mark.parametrize(
    "legend",
    [
        "\nLegend\nT, in degrees\nP, in kPa, gauge, at the inlet, rounded\n",
        ",,,\nT,temperature,,\nP,pressure,,\nsolvent,dried,distilled,or not\n",
        "T: temperature, in degrees\nP = pressure, gauge\n",
    ],
)
def test_a_legend_is_passed_over(legend):
    assert_clean(data := read(CLEAN + legend))
    assert len(data.table.rows) == len(YIELD)


def test_rows_that_do_not_fit_get_one_message():
    content = CLEAN + "1,male\n2,female\n3,not given\n"
    with pytest.raises(ValueError, match="--skip-rows 8-10"):
        read(content)
    assert_clean(read(content, "--skip-rows 8-10"))


@pytest.mark.parametrize("settings", [[20.5, 40, 60], ["low", "mid", "high"], [True, False, True]])
def test_a_merged_cell_fills_its_rows(settings):
    book, page = workbook([["Trial 7"], ["setting", "yield"], *([settings[i // 4], i + 0.5] for i in range(12))])
    for block in ("A1:B1", "A3:A6", "A7:A10", "A11:A14"):
        page.merge_cells(block)
    book.save("data.xlsx")
    expected = [str(x).upper() if isinstance(x, bool) else x for x in settings for _ in range(4)]
    assert read(None, name="data.xlsx").X["setting"].tolist() == expected


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(state):
    book, page = workbook()
    book.active = book.create_sheet("shown")
    page.sheet_state = state
    book.save("data.xlsx")
    with pytest.raises(ValueError, match="hidden Sheet.*--sheet"):
        read(None, name="data.xlsx")
    for row in ROWS[:-1]:
        book["shown"].append(row)
    book.save("data.xlsx")
    assert read(None, name="data.xlsx").y.tolist() == YIELD[:-1]
    assert_clean(read(None, "--sheet Sheet", name="data.xlsx"))


@pytest.mark.parametrize(
    ("group", "rows", "count", "ranges"),
    [
        ((3, 4), [7, 30], "3 hidden rows", "3-4 7"),
        ((2, 7), [], "6 hidden rows", "2-7"),
        ((), [2, 5], "2 hidden rows", "2 5"),
    ],
)
def test_hidden_rows_are_read_and_counted(group, rows, count, ranges):
    book, page = workbook()
    if group:
        page.row_dimensions.group(*group, hidden=True)
    for row in rows:
        page.row_dimensions[row].hidden = True
    book.save("data.xlsx")
    assert_clean(data := read(None, name="data.xlsx"))
    assert data.notes() == [f"Read {count}; --skip-rows {ranges} leaves them out"]


@pytest.mark.parametrize("cells", [["B3"], ["D7"], [f"A{row}" for row in range(2, 8)]])
def test_a_formula_without_a_value_is_refused_by_cell(cells):
    book, page = workbook()
    for cell in cells:
        page[cell] = "=1+2"
    book.save("data.xlsx")
    with pytest.raises(ValueError, match=f"no value for the formula in {cells[0]}"):
        read(None, name="data.xlsx")


def test_a_formula_gives_its_stored_value_which_may_be_empty_text():
    book, page = workbook()
    page["B3"], page["B4"] = "=1+2", '=""'
    book.save("draft.xlsx")
    with zipfile.ZipFile("draft.xlsx") as draft, zipfile.ZipFile("data.xlsx", "w") as saved:
        for name in draft.namelist():
            content = re.sub(rb"(1\+2</f>)(<v ?/>|<v></v>)", rb"\1<v>3</v>", draft.read(name))
            saved.writestr(name, content.replace(b'<c r="B4"', b'<c r="B4" t="str"'))
    np.testing.assert_array_equal(read(None, name="data.xlsx").X["P"][:3], [1200, 3, np.nan])


def test_columns_that_the_model_does_not_read_come_out_as_they_went_in(cli):
    Path("data.csv").write_text(CLEAN, encoding="utf-8")
    cli(f"fit data.csv -t yield -o model.json {QUICK}")
    texts = ["+14155550123", "1E5", "1.10", "038.9", "123456789012", "1 200", "-0.50"]
    Path("new.csv").write_text(f"{HEADER},n,a,b,c,d,e,f,g\n20.50,980,water,,42,{','.join(texts)}\n")
    cli("predict model.json new.csv -o text.xlsx")
    written = [cell.value for cell in openpyxl.load_workbook("text.xlsx").active[2]]
    assert written[:12] == [20.5, 980, "water", None, 42, *texts]

    book, page = workbook([[*ROWS[0], *"abcde"], [*ROWS[1], 0.125, 38, True, "1E5", 45000]])
    for cell, form in {"A2": "0.00", "E2": "0.0%", "F2": "00000", "I2": "dd/mm/yyyy"}.items():
        page[cell].number_format = form
    book.save("new.xlsx")
    cli("predict model.json new.xlsx -o book.xlsx")
    before, after = (openpyxl.load_workbook(name).active[2][:9] for name in ("new.xlsx", "book.xlsx"))
    assert [(c.value, c.data_type, c.number_format) for c in after] == [
        (c.value, c.data_type, c.number_format) for c in before
    ]


@pytest.mark.parametrize(("marker", "every"), [("-9999", 20), ("-200", 3), ("999.9", 8)])
@pytest.mark.parametrize("name", ["x", "yield"])
def test_a_number_that_may_mark_gaps_is_asked_about(marker, every, name):
    data = pd.DataFrame(np.random.default_rng(0).uniform(5, 60, (100, 2)).round(2), columns=["x", "yield"])
    data.loc[::every, name] = float(marker)
    content, count = data.to_csv(index=False), len(data[::every])
    with pytest.raises(ValueError, match=f"'{name}': {marker} is in {count} rows.*--missing {marker} .*--not-missing"):
        read(content)
    assert len(read(content, f"--missing {marker}").X.dropna()) == 100 - count
    kept = read(content, f"--not-missing {marker}")
    assert kept.X["x"].tolist() == data["x"].tolist() and kept.y.tolist() == data["yield"].tolist()


def test_the_answer_about_a_marker_is_remembered(cli):
    x = np.random.default_rng(0).uniform(5, 60, 60).round(2)
    pd.DataFrame({"x": x, "y": x}).to_csv("clean.csv", index=False)
    pd.DataFrame({"x": np.where(np.arange(60) % 4, x, -200), "y": x}).to_csv("data.csv", index=False)
    for answer in ("--missing", "--not-missing"):
        cli(f"fit data.csv -t y {answer} -200 -o model.json --force {QUICK}")
        assert "-200" not in cli.err
        cli("predict model.json data.csv")
        assert ("15 gaps" in cli.err) == (answer == "--missing")
    cli(f"fit clean.csv -t y -o model.json --force {QUICK}")
    assert "--missing -200" in cli.refuses("predict model.json data.csv")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("sample", range(1001, 1201)),
        ("x", range(900, 860, -1)),
        ("x", [n for n in range(500, 560) if n % 9]),
        ("x", [300 + 7 * n % 40 for n in range(40)]),
        ("Run no.", range(10, 400, 10)),
    ],
)
def test_a_counter_is_caught_wherever_it_starts(name, values):
    with pytest.raises(ValueError, match="counts the rows.*--drop.*--numeric"):
        column(values, name=name)


def test_a_counter_that_repeats_is_offered_as_groups():
    with pytest.raises(ValueError, match="--groups subject.*--numeric subject"):
        column(np.arange(60) // 3, name="subject")


def test_a_sweep_is_no_counter():
    assert "T" in column(range(20, 80, 5), name="T").X and "year" in column(range(1990, 2020), name="year").X


@pytest.mark.parametrize("spelt", [("TRUE", "FALSE"), ("true", "false"), ("TRUE", "False", "true", "FALSE")])
def test_booleans_mean_the_same_in_a_file_and_in_python(cli, spelt):
    x, on = np.random.default_rng(0).random(40).round(3), np.arange(40) % 2 == 0
    pd.DataFrame({"x": x, "on": np.resize(spelt, 40), "y": x + 10 * on}).to_csv("data.csv", index=False)
    cli(f"fit data.csv -t y -o command.json {QUICK}")
    X = pd.DataFrame({"x": x, "on": on})
    MEGPRegressor(generations=2, n_jobs=1, random_state=0).fit(X, x + 10 * on).save("python.json")
    X.assign(on=on.astype(int)).to_csv("ones.csv", index=False)
    for model in ("command.json", "python.json"):
        np.testing.assert_allclose(expected := load(model).predict(X), x + 10 * on, atol=0.5)
        for name in ("data.csv", "ones.csv"):
            assert frame(cli(f"predict {model} {name}")).filter(like="predicted").squeeze().tolist() == list(expected)


def classes(labels, flags=""):
    return set(read(table([("x", "yield"), *((i / 2, label) for i, label in enumerate(labels * 4))]), flags).y)


def test_labels_that_resemble_gaps():
    for labels in (["Li", "Na", "K"], ["Ann", "Nan", "Bo"], ["None", "mild", "-"]):
        assert classes(labels) == set(labels)
    assert classes(["Li", "Na", "NA"], "--missing NA") == {"Li", "Na"}
    assert classes(["yes", "no", "NA"]) == {"yes", "no"}
    assert column(["Li", "Na", "K"] * 2).X["x"].tolist() == ["Li", "Na", "K"] * 2


@pytest.mark.parametrize("word", ["NA", "na", "null"])
def test_a_class_that_could_be_a_gap_is_asked_about(word):
    with pytest.raises(ValueError, match=f"--missing {word} .*--not-missing {word} "):
        classes(["EU", word, "APAC"])
    assert classes(["EU", word, "APAC"], f"--missing {word}") == {"EU", "APAC"}
    assert classes(["EU", word, "APAC"], f"--not-missing {word}") == {"EU", word, "APAC"}


@pytest.mark.parametrize(("repeats", "flags"), [(2, ""), (4, ""), (1, "--categorical name")])
def test_names_and_skipped_text_reach_neither_model_nor_report(cli, repeats, flags):
    rng = np.random.default_rng(0)
    staff = pd.DataFrame({"name": [f"Smith{i:03}" for i in range(100)], "salary": rng.normal(50, 9, 100).round(1)})
    staff = pd.concat([staff] * repeats).assign(hours=rng.uniform(20, 40, 100 * repeats).round(1))
    Path("data.csv").write_text(staff.to_csv(index=False) + "\nNote: Smith007 is on sick leave\n")
    report = "--report report.html" if repeats == 2 else ""
    shown = cli(f"fit data.csv -t salary -o model.json {report} {flags} {QUICK}")
    assert "a footnote" in cli.err
    for text in (shown, *(path.read_text(encoding="utf-8") for path in Path().iterdir() if path.suffix != ".csv")):
        assert "Smith" not in text and "sick" not in text
    assert "Smith" in cli(f"fit data.csv -t salary --min-level-rows 1 {flags} {QUICK}")


@pytest.mark.parametrize(("name", "value"), [("x", -999), ("y", 500), ("z", 1e6)])
def test_a_wild_cell_is_named_by_its_row_in_the_file(cli, name, value):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(100, 2)), columns=["x", "z"]).eval("y = 2 * x + z").round(2)
    data.loc[3, "y"], data.loc[40, name] = np.nan, value
    Path("data.csv").write_text("Trial 7\n\n" + data.to_csv(index=False))
    shown = cli(f"fit data.csv -t y {QUICK}")
    assert re.search(rf"Outliers\n.*\n  {name} +44\n", shown) and "counting from 0" not in cli.err
    assert float(re.search(r"line  +(\S+)", shown)[1]) > 0.99
    assert "Outliers" not in cli(f"fit data.csv -t y --keep-outliers {QUICK}")


def test_the_baseline_keeps_repeats_together(cli):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 21)).round(3)).add_prefix("c")
    pd.concat([noise] * 4).to_csv("data.csv", index=False)
    assert float(re.search(r"line  +(\S+)", cli(f"fit data.csv -t c0 {QUICK}"))[1]) < 0.1


@pytest.mark.parametrize(
    "line",
    [
        "predict absent.json absent.csv -o out.xlsx",
        "fit absent.csv -t y -o out.json",
        "fit absent.csv -t y --report out.html",
        "export absent.json -o out.py",
    ],
)
def test_an_output_that_another_program_holds_is_refused_before_the_work(cli, monkeypatch, line):
    def locked(*_):
        raise PermissionError

    Path(line.split()[-1]).touch()
    monkeypatch.setattr(Path, "open", locked)
    assert "open in another program" in cli.refuses(f"{line} --force")


def test_a_model_of_format_1_predicts(cli):
    path = Path(__file__).parents[1] / "model" / "model-format-1.json"
    model = load(path)
    X = pd.DataFrame({entry.name: list(entry.levels or (0.5, 1.25))[:2] for entry in model.model_.inputs})
    X.to_csv("new.csv", index=False)
    assert frame(cli(f"predict '{path}' new.csv"))["predicted"].tolist() == model.predict(X).tolist()
