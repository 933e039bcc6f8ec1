"""From a table to a model, a report, predictions and source code."""

import base64
import csv
import gzip
import io
import json
import os
import re
import runpy
import shutil
import subprocess
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fastmegp import MEGPRegressor, MEGPTransformer, SymbolicRegressor, load
from fastmegp.cli import main

ODD = '<b>$a^$ & "b"</b>'
INPUTS = ["T", ODD, "solvent"]
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "batch": [f"{i:03}-B{i % 7}" for i in range(100)],
        "T": rng.uniform(-2, 2, 100).round(2),
        ODD: rng.uniform(-2, 2, 100).round(2),
        "solvent": rng.choice(["water", "=1+1"], 100),
    }
)
TABLE["t"] = (3 * TABLE["T"] * TABLE[ODD] + (TABLE["solvent"] == "water") + rng.normal(0, 0.1, 100)).round(3)
FIT = "fit data.csv --target t --generations 8 --effort 0.02"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    TABLE.to_csv(folder / "data.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main(f"{FIT} --missing ND --output model.json --report report.html".split()) == 0
    return folder


@pytest.fixture
def model(fitted, tmp_path):
    shutil.copytree(fitted, tmp_path, dirs_exist_ok=True)
    return load("model.json")


def frame(text, sep=",", decimal="."):
    """Read printed CSV. Python's float, unlike every version of pandas, brings back each digit."""
    table = pd.read_csv(io.StringIO(text), dtype=str, sep=sep)
    for name in table.filter(regex="predicted|low|high|probability"):
        with suppress(ValueError):
            table[name] = [float(cell.replace(decimal, ".")) for cell in table[name]]
    return table


def test_fit_is_the_library_fit(model):
    direct = MEGPRegressor(generations=8, effort=0.02, random_state=0).fit(TABLE[INPUTS], TABLE["t"])
    np.testing.assert_array_equal(model.predict(TABLE[INPUTS]), direct.predict(TABLE[INPUTS]))
    assert "-B" not in Path("model.json").read_text(encoding="utf-8")


def test_summary(model, cli):
    shown = cli("show model.json --terms 2")
    assert shown.startswith("Regression of t from 3 inputs on 100 rows")
    assert re.search(r"batch +left out +identifiers", shown) and re.search(r"solvent +[\d.]+% +category of 2", shown)
    assert f"t = {model.formula(max_terms=2)}\n" in shown
    scores = dict(re.findall(r"  (whole model|straight line)  +(\S+)", shown))
    assert float(scores["whole model"]) == pytest.approx(model.cv_score_, abs=5e-3) and model.cv_score_ > 0.9
    assert float(scores["straight line"]) < 0.2


def test_a_messy_file_gives_the_clean_files_model(model, cli):
    messy = "\ufeffRun sheet;;\n\n" + TABLE.to_csv(index=False, sep=";", decimal=",") + "\nTotal;1;2;;3\n"
    Path("data.csv").write_bytes(messy.encode())
    assert cli(FIT).strip() == cli("show model.json").strip()


def test_a_level_named_total_is_data_when_predicting(cli):
    brands = ["Total", "Total", "Shell", "Esso"] * 10
    pd.DataFrame({"brand": brands, "x": rng.random(40), "y": rng.random(40)}).to_csv("fuel.csv", index=False)
    cli("fit fuel.csv -t y --generations 1 -o fuel.json")
    Path("new.csv").write_text("brand,x\nShell,20\nEsso,30\nTotal,50\n")
    assert len(cli("predict fuel.json new.csv").splitlines()) == 4


def test_the_baseline_respects_groups(cli):
    site = np.arange(60) // 6
    rows = {"site": site, "place": [f"p{s}" for s in site], "y": np.sin(site * 2.0) + rng.normal(0, 0.01, 60)}
    pd.DataFrame(rows).to_csv("data.csv", index=False)
    for flags, low, high in (("--drop site", 0.9, 1), ("--groups site", -9, 0.1)):
        assert low < float(re.search(r"line  +(\S+)", cli(f"fit data.csv -t y --generations 1 {flags}"))[1]) <= high


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def pictures(self):
        prefix = "data:image/svg+xml;base64,"
        assert all(link.startswith(prefix) for link in self.links)
        drawings = (ElementTree.fromstring(base64.b64decode(link.removeprefix(prefix))) for link in self.links)
        return [[node.text for node in drawing.findall(".//{*}text")] for drawing in drawings]


def test_report_is_self_contained_and_keeps_text_as_text(model):
    page = Page("report.html")
    assert not page.tags & {"b", "script", "link"}
    assert ODD in page.text and str(model.formula()) in page.text and "Scores on 100 held-out rows" in page.text
    assert sum(ODD in texts for texts in page.pictures()) >= 2


def test_predict_aligns_by_name_and_keeps_the_columns(model, cli):
    new = TABLE[["solvent", ODD, "batch", "T"]].rename(columns={"solvent": " SOLVENT"}).replace("water", "Water ")
    new.to_csv("new.csv", index=False)
    result = frame(cli("predict model.json new.csv --coverage 0.8"))
    assert list(result) == ["SOLVENT", ODD, "batch", "T", "t_predicted", "t_low", "t_high", "outside_range"]
    assert result["batch"].equals(TABLE["batch"]) and not cli.err
    np.testing.assert_array_equal(result["t_predicted"], model.predict(TABLE[INPUTS]))
    np.testing.assert_array_equal(result[["t_low", "t_high"]], model.predict_interval(TABLE[INPUTS], 0.8))


def test_predict_counts_gaps_and_new_labels(model, cli):
    pd.DataFrame([["ND", 1, "oil"]], columns=INPUTS).to_csv("new.csv", index=False)
    with pytest.warns(UserWarning, match="oil"):
        expected = model.predict(pd.DataFrame([[np.nan, 1, "oil"]], columns=INPUTS))
    assert frame(cli("predict model.json new.csv"))["t_predicted"].tolist() == expected.tolist()
    assert (
        "'T' has 1 gap" in cli.err
        and len(re.findall("Column 'solvent'.*oil", cli.err)) == 1
        and "Warning" not in cli.err
    )


def test_the_target_is_not_taken_for_an_input_of_another_case(model, cli):
    TABLE.drop(columns="T").to_csv("new.csv", index=False)
    assert "lacks the model's 1 input T" in cli.refuses("predict model.json new.csv")


def test_predict_answers_in_the_files_dialect_and_never_reuses_a_name(model, cli):
    TABLE.assign(t_low=1).to_csv("new.csv", index=False, sep=";", decimal=",")
    result = frame(cli("predict model.json new.csv"), sep=";", decimal=",")
    assert list(result)[-5:] == ["t_low", "t_predicted_2", "t_low_2", "t_high_2", "outside_range_2"]
    np.testing.assert_array_equal(result["t_predicted_2"], model.predict(TABLE[INPUTS]))


def test_written_text_is_never_a_spreadsheet_formula(model, cli):
    texts = ["=HYPERLINK(1)", "@SUM(1)", "-2+3", "+A1", "-1.5", "-", "007", "é"]
    TABLE.head(8).assign(**{"=note": texts, "code": "012"}).to_csv("new.csv", index=False)
    for name in ("out.csv", "out.tsv.gz", "out.xlsx"):
        cli(f"predict model.json new.csv --output {name}")
    escaped = ["'=note", *(f"'{text}" for text in texts[:4]), *texts[4:]]
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert [row[5] for row in csv.reader(Path("out.csv").read_text(encoding="utf-8").splitlines())] == escaped
    unpacked = gzip.decompress(Path("out.tsv.gz").read_bytes()).decode()
    assert [line.split("\t")[5] for line in unpacked.splitlines()] == escaped
    page = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in page["F"]] == [(text, "s") for text in ["=note", *texts]]
    assert (page["B2"].value, page["G2"].value) == (TABLE["T"][0], "012")
    assert page["H2"].value == pytest.approx(model.predict(TABLE[INPUTS])[0], rel=1e-14)


def test_units_must_match_the_fit(cli):
    Path("data.csv").write_text("share,mass,y\n" + "".join(f"{3 * i}%,{i % 4} kg,{i}.5\n" for i in range(20)))
    assert "per cent as a fraction" in cli("fit data.csv -t y --generations 1 -o model.json")
    for row, cause in (
        ("12,1 kg", "with no unit, but was fitted with %"),
        ("12%,1 g", "with g, but was fitted with kg"),
    ):
        Path("new.csv").write_text(f"share,mass\n{row}\n")
        assert cause in cli.refuses("predict model.json new.csv")
    Path("new.csv").write_text("share,mass\n12%,1\n")
    expected = load("model.json").predict(pd.DataFrame({"share": [0.12], "mass": [1]}))
    assert frame(cli("predict model.json new.csv"))["y_predicted"].tolist() == expected.tolist()


def test_a_template_with_units_is_summarised_saved_drawn_and_used(cli):
    rates = pd.DataFrame({"conc": np.repeat(np.geomspace(0.02, 2, 25), 2).round(4)})
    rates["rate"] = (210 * rates.conc / (0.06 + rates.conc) + np.random.default_rng(1).normal(0, 5, 50)).round(1)
    rates.to_csv("rates.csv", index=False)
    options = {"template": "Vm*conc/(K + conc)", "units": {"conc": "mM"}, "target_unit": "mM/min"}
    flags = "--template 'Vm*conc/(K + conc)' --units conc=mM Rate=mM/min --generations 2"
    shown = cli(f"fit rates.csv -t rate {flags} -o rates.json --report rates.html")
    law = SymbolicRegressor(**options, random_state=0).fit(rates[["conc"]], rates.rate)
    assert shown.strip() == cli("show rates.json").strip() and f"rate = {law.formula()}\n" in shown
    for name, constant in law.formula().constants.items():
        value, error, unit = re.search(rf"  {name} +(\S+) +(\S+) +\S+ to \S+ +(.*)", shown).groups()
        assert float(value) == pytest.approx(constant.value, abs=constant.standard_error / 10)
        assert float(error) == pytest.approx(constant.standard_error, rel=0.05) and unit == constant.unit
    assert "standard error" in Page("rates.html").text and str(law.formula()) in Page("rates.html").pictures()[0]
    law.save("law.json")
    assert str(law.formula()) in cli("show law.json")
    for line in "rates.json rates.csv", "rates.json rates.csv --terms 1", "law.json rates.csv":
        expected = np.c_[law.predict(rates[["conc"]]), law.predict_interval(rates[["conc"]])]
        np.testing.assert_allclose(frame(cli(f"predict {line}")).iloc[:, -4:-1], expected, rtol=1e-6)


def test_the_summary_says_when_no_formula_explains_the_data(cli):
    TABLE.assign(t=np.random.default_rng(2).normal(size=100)).to_csv("data.csv", index=False)
    assert "No short formula explains these data." in cli(FIT)


def test_a_formula_of_the_first_format_predicts_without_intervals(cli):
    shutil.copy(Path(__file__).parents[1] / "model" / "model-format-1.json", "old.json")
    Path("new.csv").write_text("a,T (°C),kind\n0.5,-1,q\n", encoding="utf-8")
    result = frame(cli("predict old.json new.csv --terms 5"))
    assert list(result)[-1] == "predicted"
    assert result["predicted"][0] == pytest.approx(load("old.json").metadata_["values"][0])


def test_classification(cli):
    state = np.where(TABLE["T"] > 0, "ok", "worn").astype(object)
    state[:2] = "cracked"
    TABLE.assign(t=state).to_csv("data.csv", index=False)
    assert "3 classes: cracked, ok, worn" in cli(f"{FIT} -o model.json --report report.html")
    assert any({"worn", "actual"} <= set(texts) for texts in Page("report.html").pictures())
    result = frame(cli("predict model.json data.csv"))
    assert (result["t_predicted"] == state).mean() > 0.9
    assert list(result)[-3:] == ["probability_cracked", "probability_ok", "probability_worn"]
    np.testing.assert_allclose(result.iloc[:, -3:].sum(axis=1), 1)
    assert "no formula" in cli.refuses("export model.json --to latex")
    assert "no formula" in cli.refuses("predict model.json data.csv --terms 2")


def test_export(model, cli):
    formula = model.formula(max_terms=2)
    assert cli("export model.json --to sql").strip() == model.export("sql").strip()
    assert cli("export model.json --to latex --terms 2").strip() == formula.latex()
    assert cli("export model.json --to spreadsheet --terms 2").strip() == formula.export("spreadsheet").strip()
    assert f"expects: T, {ODD}, solvent" in cli.err
    cli("export model.json --terms 2 -o formula.py")
    assert Path("formula.py").read_text(encoding="utf-8") == formula.export("python")
    assert callable(runpy.run_path("formula.py")["predict"])


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_compiled_c_agrees_with_predict(model, cli):
    cli("export model.json -o model.c")
    Path("main.c").write_text(
        '#include <stdio.h>\n#include "model.c"\n'
        'int main(void) { double x[] = {0.5, -1, fastmegp_level(2, "water")}; printf("%.17g", fastmegp_predict(x)); }\n'
    )
    subprocess.run(["cc", "main.c", "-o", "main.exe", "-lm"], check=True)
    pd.DataFrame([[0.5, -1, "water"]], columns=INPUTS).to_csv("new.csv", index=False)
    expected = frame(cli("predict model.json new.csv"))["t_predicted"][0]
    assert float(subprocess.check_output([Path("main.exe").resolve()])) == pytest.approx(expected, abs=1e-9)


def test_models_saved_from_python(cli):
    X, y = TABLE[INPUTS[:2]].to_numpy(), TABLE["t"]
    plain = MEGPRegressor(generations=1, n_folds=1, random_state=0).fit(X, y)
    plain.save("model.json")
    pd.DataFrame({"x1": X[:, 1], "x0": X[:, 0]}).to_csv("new.csv", index=False)
    result = frame(cli("predict model.json new.csv"))
    assert list(result) == ["x1", "x0", "predicted"] and result["predicted"].tolist() == plain.predict(X).tolist()
    assert "not measured" in cli("show model.json")
    plain.metadata_ = {"command_line": {"units": [1]}}
    plain.save("model.json")
    assert "damaged" in cli.refuses("show model.json")
    MEGPTransformer(generations=1, random_state=0).fit(X, y).save("model.json")
    assert "transformer" in cli.refuses("show model.json")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{FIT} -o model.json", "--force"),
        (f"{FIT} -o data.csv --force", "already an input"),
        (f"{FIT} --report link.csv --force", "already an input"),
        (f"{FIT} -o same --report ./Same", "already an input or output"),
        (f"{FIT} -o nowhere/model.json", "folder does not exist"),
        (f"{FIT} -o . --force", "not a regular file"),
        (f"{FIT} --functions add,gamma", "functions must be"),
        (f"{FIT} --template 'a*(T'", "cannot read"),
        (f"{FIT} --template a*T --initial a=1,5", "must be a number"),
        (f"{FIT} --template a*T --initial slope=1", "slope"),
        (f"{FIT} --units T=florps", "florps"),
        (f"{FIT} --units speed=m/s", "speed"),
        ("fit data.csv -t solvent --template a*T", "holds classes"),
        (f"{FIT} --drop 'a\n\x1b[2Jb'", r"'a\n\x1b[2Jb'"),
        ("fit absent.csv -t y", "absent.csv"),
        ("predict model.json data.csv -o data.csv --force", "already an input"),
        ("predict model.json data.csv -o out.parquet", "must end in"),
        ("predict data.csv model.json", "not valid JSON"),
        ("export model.json --to c -o model.json --force", "already an input"),
        ("export model.json", "--to"),
        ("show cut.json", "cut.json"),
        ("show other.json", "not a fastmegp model"),
    ],
)
def test_a_refused_command_changes_nothing(model, cli, line, cause):
    os.link("data.csv", "link.csv")
    Path("cut.json").write_bytes(Path("model.json").read_bytes()[:500])
    Path("other.json").write_text(json.dumps({"kind": "other"}))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in cli.refuses(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_force_replaces_an_output(model, cli):
    cli(f"{FIT} --drop solvent -o model.json --force")
    assert load("model.json").n_features_in_ == 2


def test_predict_marks_rows_outside_the_training_range_and_export_takes_a_coverage(cli):
    weight = np.linspace(800, 3000, 60)
    pd.DataFrame({"weight": weight, "fuel": weight / 200 + np.sin(weight)}).to_csv("cars.csv", index=False)
    MEGPRegressor(generations=10, random_state=0).fit(*map(pd.read_csv("cars.csv").get, (["weight"], "fuel"))).save(
        "m.json"
    )
    pd.DataFrame({"weight": [1250, 3100, 1_250_000], "name": list("abc")}).to_csv("new.csv", index=False)
    result = cli("predict m.json new.csv")
    assert "Outside the training range of weight: 2 rows" in cli.err and "1 row, the interval is unb" in cli.err
    cli("predict m.json new.csv -o out.xlsx")
    for table in frame(result), pd.read_excel("out.xlsx"):
        assert table.outside_range.fillna("").tolist() == ["", "weight", "weight"]
        assert np.isinf(table.high.astype(float)).tolist() == [False, False, True]
    cli("predict m.json new.csv --coverage 0.999")
    assert "too few for this coverage" in cli.err
    assert 'AS "high"' in cli("export m.json --to sql --coverage 0.8")
    source = cli("export m.json --dialect duckdb --table shop.orders --key id --key day")
    assert source == load("m.json").export("sql", dialect="duckdb", table="shop.orders", key=["id", "day"])
    assert "are for SQL" in cli.refuses("export m.json --to c --key id")
