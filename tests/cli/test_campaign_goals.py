"""Defining and changing a campaign with constraints, conditions, tables and several outputs."""

import json
from pathlib import Path

import pytest

from fastmegp import Categorical, Integer, Optimizer, Ordinal, Real

NEW = (
    "campaign new c.json --real a=0:100:0.5 --real b=0:100:0.5 --levels conc=0.057,0.1,0.153 --choice s=water,oil "
    """--integer n=1:9 --when n "s == 'oil'" --constraint 'a + b == 100' --minimize cost --target pH=7 """
    "--maximize yield --limit 'impurity <= 0.5' --limit '8 >= pH >= 6' --seed 0"
)


def load():
    return Optimizer.load("c.json")


def test_new_reads_everything_and_suggestions_obey_it(cli):
    cli(NEW)
    optimizer = load()
    assert list(optimizer.objectives.items()) == [("cost", "min"), ("pH", 7), ("yield", "max")]
    assert optimizer.limits == {"impurity": (None, 0.5), "pH": (6, 8)}
    assert optimizer.space["conc"] == Ordinal([0.057, 0.1, 0.153])
    for x in (trial["x"] for trial in json.loads(cli("campaign ask c.json -n 8 --json"))):
        assert x["a"] + x["b"] == 100 and ("n" in x) == (x["s"] == "oil")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "say what to seek"),
        ("--maximize --minimize", "name the output"),
        ("--maximize --limit 'z <= 1'", "name the output"),
        ("--maximize y --minimize Y", "named twice"),
        ("--maximize x", "two columns"),
        ("--maximize y=3", "names of outputs"),
        ("--maximize y --limit 'x <= 1'", "--constraint"),
        ("--maximize y --limit 'z < 1'", "expected a limit"),
        ("--maximize y --limit z", "expected a limit"),
        ("--maximize y --limit 'z <= 0,5'", "decimal point"),
        ("--maximize y --limit 'z <= 1' --limit 'z <= 2'", "given twice"),
        ("--maximize y --constraint 'x >= 2'", "found no point"),
        ("--maximize y --when z 'x > 0'", "no setting 'z'"),
        ("--maximize y --levels c=0,05,0,1", "no commas within"),
        ("--maximize y --settings a", "--candidates"),
    ],
)
def test_new_refuses_what_cannot_be_meant(cli, options, cause):
    assert cause in cli.refuses(f"campaign new c.json --real x=0:1 {options}")
    assert not list(Path().iterdir())


def test_readings_are_typed_by_name_and_may_come_late(cli):
    cli(NEW)
    cli("campaign ask c.json")
    assert "NAME=VALUE" in cli.refuses("campaign tell c.json 5")
    assert "for a sheet" in cli.refuses("campaign tell c.json yield=85% --percent fraction")
    assert "no output 'yeld'" in cli.refuses("campaign tell c.json yeld=5")
    assert "impurity=missing" in cli("campaign tell c.json yield=85% ph=7.1 cost=3")
    assert "No trial yet" in cli("campaign status c.json --plot p.png --axes cost impurity")
    assert "already recorded" in cli.refuses("campaign tell c.json --trial 1 yield=3 impurity=0.1")
    cli("campaign tell c.json --trial 1 impurity=0.1")
    assert load().best.outputs == {"cost": 3, "pH": 7.1, "yield": 85, "impurity": 0.1}
    assert "cost=missing  pH=7.2  yield=85" in cli("campaign amend c.json 1 --value cost=missing pH=7.2")
    assert cli("campaign amend c.json 1 --value failed").endswith("failed\n")


def test_change_keeps_the_trials_and_all_that_it_does_not_mention(cli):
    cli(NEW)
    cli("campaign tell c.json yield=5 --at a=40 b=60 conc=0.1 s=water")
    cli("campaign ask c.json -n 4")
    before = [(trial.x, trial.status) for trial in load().trials]
    cli(
        "campaign change c.json --real A=90:120 --integer n=1:20 --choice s=water,oil,wax --drop-constraint 1 "
        "--constraint 'a + b == 130' --limit 'pH <= 9' --target pH=8 --drop-limit impurity"
    )
    assert "no longer allowed: trial 2, 3, 4, 5" in cli.err
    optimizer = load()
    assert [(trial.x, trial.status) for trial in optimizer.trials] == before
    assert optimizer.space["a"] == Real(90, 120, step=0.5) and optimizer.space["n"] == Integer(1, 20, when="s == 'oil'")
    assert optimizer.limits == {"pH": (6, 9)} and optimizer.objectives == {"cost": "min", "pH": 8, "yield": "max"}
    assert (x := optimizer.ask())["a"] >= 90 and x["a"] + x["b"] == 130
    saved = Path("c.json").read_bytes()
    for options, cause in [
        ("--choice s=oil,wax", "trial 1 does not fit"),
        ("--drop-objective yield", "would lose its reading"),
        ("--real b=0:1", "found no point"),
        ("--real z=0:1", "no setting 'z'"),
    ]:
        assert cause in cli.refuses(f"campaign change c.json {options}")
    assert Path("c.json").read_bytes() == saved


def test_a_plain_campaign_can_name_its_reading_and_gain_a_limit(cli):
    cli("campaign new c.json --real x=0:1:0.1 --maximize")
    cli("campaign tell c.json 5 --at x=0.5")
    cli("campaign change c.json --real x=0:2: --maximize yield --limit 'cost <= 3'")
    assert load().trials[0].outputs["yield"] == 5 and load().space == {"x": Real(0, 2)}


def test_candidates_come_from_a_table(cli):
    rows = [(n, n * 0.123456789, shape) for n in range(25) for shape in ("round", "flat")]
    lines = [f"{i},{n % 3},{size},{shape},\n" for i, (n, size, shape) in zip(range(0, 300, 3), rows * 2, strict=True)]
    Path("t.csv").write_text("id,n,size,shape,strength\n" + "".join(lines))
    new = "campaign new c.json --candidates t.csv --maximize strength"
    assert "column 'id': it seems to name the rows" in cli.refuses(new)
    assert "among 50 candidates" in cli(f"{new} --settings n size shape")
    assert load().space == {
        "n": Ordinal([0, 1, 2]),
        "size": Real(0, rows[-1][1]),
        "shape": Categorical(["round", "flat"]),
    }
    cli("campaign change c.json --real size=0:1")
    asked = [tuple(trial["x"].values()) for trial in json.loads(cli("campaign ask c.json -n 18 --json"))]
    assert set(asked) == {(n % 3, size, shape) for n, size, shape in rows[:18]}
    assert "exhausted" in cli.refuses("campaign ask c.json")


def test_descriptors_come_from_a_table(cli):
    Path("d.csv").write_text("Solvent,supplier,polarity,bp\nOil,x,0.1,300\nwax,y,0,370\nwater,x,1,100\n")
    new = "campaign new c.json --maximize --descriptors solvent=d.csv --choice solvent=water,"
    assert "not so for brine" in cli.refuses(new + "brine")
    cli(new + "oil")
    assert load().space["solvent"].descriptors == ((1, 100), (0.1, 300))
    assert "need descriptors" in cli.refuses("campaign change c.json --choice solvent=water,oil,wax")
    cli("campaign change c.json --choice solvent=water,oil,wax --descriptors solvent=d.csv")
    assert load().space["solvent"].descriptors[2] == (0, 370)
