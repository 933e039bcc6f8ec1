"""Run sheets and tables of earlier results."""

import csv
import json
import re
from pathlib import Path

import openpyxl
import pytest

from fastmegp import Categorical, Optimizer, Real

NEW = (
    "campaign new c.json --real T=20:80:0.5 --choice solvent=water,ethanol --maximize yield --minimize cost "
    "--limit 'impurity <= 0.5' --seed 0"
)
HEADER = "T,solvent,yield,cost,impurity\n"
OLD = HEADER + "30,water,50,2,0.1\n40,ethanol,70,3,0.2\n40,ethanol,70,3,0.2\n60,water,80,,0.9\n70,water,failed,,\n"


def trials():
    return [
        (t.x, t.status, {name: value for name, value in t.outputs.items() if value == value})
        for t in Optimizer.load("c.json").trials
    ]


def tell(cli, content, options=""):
    Path("t.csv").write_text(content, "utf-8")
    return cli(f"campaign tell c.json --from t.csv {options}")


def refused(cli, content, options=""):
    Path("t.csv").write_text(content, "utf-8")
    before = Path("c.json").read_bytes()
    message = cli.refuses(f"campaign tell c.json --from t.csv {options}")
    assert Path("c.json").read_bytes() == before
    return message


def fill(path, **cells):
    book = openpyxl.load_workbook(path)
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)


def test_a_run_sheet_is_filled_in_over_several_days(cli):
    cli(NEW)
    asked = json.loads(cli("campaign ask c.json -n 4 --output runs.xlsx --json"))
    header, *rows = openpyxl.load_workbook("runs.xlsx").active.values
    assert header == ("campaign trial", "T", "solvent", "yield", "cost", "impurity")
    assert rows == [(t["id"], t["x"]["T"], t["x"]["solvent"], None, None, None) for t in asked]

    fill("runs.xlsx", D2=71.5, E2=3, D3="Failed", B4=61.3, D4=80, E4=4, F4=0.2, G1="notes", G4="ran hot")
    assert "Recorded 3 trials from runs.xlsx, of which 1 failed" in cli("campaign tell c.json --from runs.xlsx")
    assert "1 trial still pending" in cli.out and "to 61.3" in cli.err and "not read: notes" in cli.err
    before = Path("c.json").read_bytes()
    assert "Recorded 0 trials" in cli("campaign tell c.json --from runs.xlsx")
    assert Path("c.json").read_bytes() == before

    fill("runs.xlsx", F2=0.4, D5=60)
    assert "Added readings to 1 trial" in cli("campaign tell c.json --from runs.xlsx")
    assert trials() == [
        (asked[0]["x"], "done", {"yield": 71.5, "cost": 3, "impurity": 0.4}),
        (asked[1]["x"], "failed", {}),
        (asked[2]["x"] | {"T": 61.3}, "done", {"yield": 80, "cost": 4, "impurity": 0.2}),
        (asked[3]["x"], "done", {"yield": 60}),
    ]

    fill("runs.xlsx", D2=75.1, E2="failed", D3=5)
    message = cli.refuses("campaign tell c.json --from runs.xlsx")
    assert "row 2, column 'yield': it reads 75.1, but trial 1" in message and "rows 2-3 all contradict" in message
    assert "Corrected 2 trials" in cli("campaign tell c.json --from runs.xlsx --amend")
    assert [readings for *_, readings in trials()[:2]] == [{"yield": 75.1, "impurity": 0.4}, {"yield": 5}]


def test_earlier_results_keep_their_replicates_and_are_told_once(cli):
    cli(NEW)
    assert "Recorded 5 trials" in tell(cli, OLD)
    first = trials()
    assert [status for _, status, _ in first] == ["done"] * 4 + ["failed"] and first[1] == first[2]
    assert "5 rows recorded before" in tell(cli, HEADER + "".join(OLD.splitlines(True)[:0:-1]))
    assert trials() == first
    tell(cli, OLD.replace("80,,", "80,6,") + "40,ethanol,71,3,0.2\n50,water,,,\n")
    assert "Recorded 1 trial" in cli.out and "Added readings to 1" in cli.out and "without a reading: 8" in cli.out
    assert len(trials()) == 6 and trials()[3][2]["cost"] == 6


@pytest.mark.parametrize(("old", "new"), [("water,50", "water,55"), ("30,water", "35,water")])
def test_an_edited_row_is_a_correction_or_a_repeat_as_the_user_says(cli, old, new):
    cli(NEW)
    tell(cli, OLD)
    assert "row 2, column" in refused(cli, OLD.replace(old, new))
    tell(cli, OLD.replace(old, new), "--amend")
    assert len(trials()) == 5 and (trials()[0][0]["T"], trials()[0][2]["yield"]) in [(30, 55), (35, 50)]
    tell(cli, OLD, "--repeats")
    assert len(trials()) == 6


def test_a_users_own_trial_numbers_are_not_ours(cli):
    cli(NEW)
    cli("campaign ask c.json")
    tell(cli, "Trial,T (°C),Solvent,Yield [%],price\n1,33,Water,50,2\n", "--column cost=price")
    assert trials()[0][1] == "pending" and trials()[1] == (
        {"T": 33, "solvent": "water"},
        "done",
        {"yield": 50, "cost": 2},
    )
    assert "No column for impurity" in cli.err


def test_numbers_alone_or_settings_alone_find_pending_trials(cli):
    cli(NEW)
    first, second = (trial["x"] for trial in json.loads(cli("campaign ask c.json -n 2 --json")))
    tell(cli, "campaign trial,yield\n2,70\n")
    tell(cli, f"T,solvent,yield\n{first['T']},{first['solvent']},60\n")
    assert trials() == [(first, "done", {"yield": 60}), (second, "done", {"yield": 70})]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (OLD + "55,water,7O,1,0.1\n", "row 7, column 'yield': '7O' is not a plain number"),
        ("campaign trial,yield\n1,7O\n", "'7O' is not a plain number"),
        (OLD + "55,water,70,1,<0.1\n", "'<0.1' in row 7"),
        (OLD + "55,oil,70,1,0.1\n", "row 7, column 'solvent': solvent must be one of water, ethanol"),
        (OLD + ",water,70,1,0.1\n", "row 7, column 'T': it is empty"),
        (OLD + "550,water,70,1,0.1\n", "row 7, column 'T': T=550 is outside its range"),
        (OLD + "1e9,water,70,1,0.1\n", "row 7: "),
        ("temp,solvent,yield\n30,water,1\n", '--column "T=HEADER"'),
        ("T,solvent,result\n30,water,1\n", "no column for yield"),
        ("trial,yield\n1,50\n", "'campaign trial'"),
        ("campaign trial,yield\n1,50\n9,50\n", "row 3, column 'campaign trial': there is no trial 9"),
        ("campaign trial,yield\n1,50\n1,60\n", "trial 1 is on an earlier row"),
        ("campaign trial,yield\n1.5,50\n", "no trial 1.5"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_changes(cli, content, cause):
    cli(NEW)
    cli("campaign ask c.json")
    assert cause in refused(cli, content)


def test_a_recipe_that_breaks_a_sum_is_taken_for_a_slip(cli):
    cli("campaign new c.json --real a=0:100 --real b=0:100 --constraint 'a + b == 100' --maximize")
    content = "a,b,reading\n33.3,66.6,1\n30,60,2\n"
    assert "row 3: the settings break 'a + b == 100'" in refused(cli, content)
    assert "--outside" in cli.refuses("campaign tell c.json 1 --at a=30 b=60")
    tell(cli, content, "--outside")
    assert "Recorded 0" in tell(cli, content) and "breaks a constraint" in cli("campaign status c.json")


def percent_book(values, form="0%"):
    book = openpyxl.Workbook()
    book.active.append(["water", "yield"])
    for row in values:
        book.active.append(row)
    for cell in (cell for row in book.active["A2:B9"] for cell in row):
        cell.number_format = form
    book.save("t.xlsx")


PERCENT = "campaign new c.json --real water=0:40 --maximize yield"


def test_a_percentage_means_the_same_however_it_arrives(cli):
    cli(PERCENT)
    cli("campaign tell c.json 85% --at water=7%")
    assert "Recorded 0" in tell(cli, "water,yield\n7%,85%\n")
    assert "Recorded 0" in tell(cli, "water;yield\n7,0 %;85\n")
    for values, form in [([0.07, 0.85], "0.0%"), (["7%", "85%"], "@"), ([7, 85], '0"%"'), ([7, 85], r"0\%")]:
        percent_book([values], form)
        assert "Recorded 0" in cli("campaign tell c.json --from t.xlsx")
    tell(cli, "water,yield\n8,72\n9%,73%\n")
    assert [(x["water"], readings["yield"]) for x, _, readings in trials()] == [(7, 85), (8, 72), (9, 73)]


def test_a_percentage_beside_fractions_is_asked_about(cli):
    cli(PERCENT)
    assert "row 3, column 'yield': 85% is in doubt" in refused(cli, "water,yield\n5,0.7\n6,85%\n")
    cli("campaign tell c.json 0.7 --at water=5")
    percent_book([["6", 0.85]])
    assert "--percent fraction to read it as 0.85" in cli.refuses("campaign tell c.json --from t.xlsx")
    cli("campaign tell c.json --from t.xlsx --percent fraction")
    assert trials()[1][2] == {"yield": 0.85}
    percent_book([["6", 85]])
    assert "holds 85 but shows 8500%" in cli.refuses("campaign tell c.json --from t.xlsx")


@pytest.mark.parametrize("name", ["r.xlsx", "r.csv", "r.tsv", "r.csv --decimal comma"])
def test_awkward_labels_and_conditions_come_back_from_every_format(cli, name):
    labels = ["=1+1", "-OMe", "NA", "Total", "1,4-dioxane", "10%", "007", "é", None, True, 2.5]
    space = {"group": Categorical(labels), "x": Real(0, 1e-3), "y": Real(1, 2, step=0.001, when="x > 0.0005")}
    optimizer = Optimizer(space, objectives={"-log K": "max"}, random_state=0)
    for index, label in enumerate(labels):
        optimizer.tell({"group": label, "x": index / 10_001, "y": 1.125}, index / 7)
    optimizer.save("c.json")
    cli(f"campaign status c.json --output {name}")
    path, before = name.split()[0], trials()
    if path == "r.xlsx":
        assert openpyxl.load_workbook(path).active["B2"].data_type == "s"
    else:
        assert "'=1+1" in Path(path).read_text("utf-8")
    assert "11 rows recorded before" in cli(f"campaign tell c.json --from {path}")
    Optimizer(space, objectives={"-log K": "max"}).save("c.json", overwrite=True)
    cli(f"campaign tell c.json --from {path} --ignore-ids")
    for (x, _, readings), (old_x, _, old_readings) in zip(trials(), before, strict=True):
        assert x.pop("group") == old_x.pop("group")
        assert x == pytest.approx(old_x, rel=1e-14) and readings == pytest.approx(old_readings, rel=1e-14)


@pytest.mark.parametrize("constraint", ["", "--constraint 'a + b == 1'"])
def test_stepless_settings_come_back_as_they_were_asked(cli, constraint):
    cli(f"campaign new c.json --real a=0:1 --real b=0:1 {constraint} --minimize --seed 0")
    cli("campaign ask c.json -n 3 -o r.csv")
    asked, content = [x for x, *_ in trials()], Path("r.csv").read_text()
    if constraint:
        assert all(abs(float(r["a"]) + float(r["b"]) - 1) < 1e-9 for r in csv.DictReader(content.splitlines()))
    tell(cli, content.replace(",\n", ",5\n"))
    assert "changed" not in cli.err and [x for x, *_ in trials()] == asked


def test_a_sheet_that_cannot_be_written_asks_for_nothing(cli):
    cli(NEW)
    Path("runs.xlsx").write_text("half filled in")
    for name, cause in [("runs.xlsx", "already exists"), ("no/runs.csv", "folder"), ("runs.doc", "must end in")]:
        assert cause in cli.refuses(f"campaign ask c.json -o {name}")
    assert trials() == [] and Path("runs.xlsx").read_text() == "half filled in"


def test_status_shows_writes_and_draws_the_front(cli):
    cli(NEW)
    tell(cli, OLD + "25,water,40,2.5,0.1\n")
    front = cli("campaign status c.json -o all.csv --plot front.svg").split("Pareto front")[1].split("\n\n")[0]
    assert [line.split()[0] for line in front.splitlines()[2:]] == ["2", "1"]
    assert "beyond the limit on impurity" in cli.out and "Compromise" in cli.out
    rows = list(csv.DictReader(Path("all.csv").read_text().splitlines()))
    assert [row["on the front"] for row in rows] == ["TRUE"] * 2 + ["FALSE"] * 4 and rows[4]["yield"] == "failed"
    assert "Pareto front" in Path("front.svg").read_text()
    assert [trial["id"] for trial in json.loads(cli("campaign status c.json --json"))["pareto"]] == [2, 1]


def test_the_tutorial_leads_from_an_old_spreadsheet_to_a_better_front(cli):
    page = (Path(__file__).parents[2] / "docs/tutorial.md").read_text("utf-8").split("## A formulation")[1]
    lab, *blocks = re.findall(r"^```\w+\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    for line in "".join(blocks).replace("\\\n", "").splitlines():
        if line == "python lab.py":
            exec(lab, {})
        else:
            cli(line.removeprefix("fastmegp "))
    optimizer = Optimizer.load("paint.json")
    assert [trial.status for trial in optimizer.trials] == ["done"] * 28
    assert all(sum(trial.x.values()) - trial.x["cure"] == 100 for trial in optimizer.trials)
    assert sum(trial.id > 12 for trial in optimizer.pareto) >= 4
    assert Path("front.png").exists() and Path("trials.xlsx").exists()
