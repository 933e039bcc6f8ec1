import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmegp

from ..model import exported

QUICK = "--generations 3 --jobs 1"


@pytest.fixture
def mixes():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (120, 2)).round(3), columns=["age", "water"])
    table["kind"] = rng.choice(["p", "q"], 120)
    # Neither target is monotonic in either input.
    table["strength"] = table.age - table.water + np.sin(4 * table.age) + np.sin(4 * table.water)
    table["slump"] = (table.age * table.water + rng.normal(0, 0.1, 120)).mask(table.index < 10)
    table.to_csv("t.csv", index=False)
    return table


def test_each_target_gets_what_a_fit_of_its_own_gives(cli, mixes):
    out = cli(f"fit t.csv --target strength slump {QUICK} -o m.json")
    assert "Dropped 10 rows without slump, for that target alone: 2-11" in cli.err
    assert out.startswith("Regression of 2 targets: strength, slump") and cli("show m.json").strip() == out.strip()
    assert "of strength from 3 inputs on 120 rows" in out and "of slump from 3 inputs on 110 rows" in out
    cli(f"fit t.csv -t slump --drop strength {QUICK} -o alone.json")
    for option in ("", "--formula"):
        both = pd.read_csv(io.StringIO(cli(f"predict m.json t.csv {option}")))
        alone = pd.read_csv(io.StringIO(cli(f"predict alone.json t.csv {option}")))
        kinds = "predicted", "low", "high", "outside_range"
        assert list(both)[5:] == [f"{target}_{kind}" for target in ("strength", "slump") for kind in kinds]
        pd.testing.assert_frame_equal(both.iloc[:, 9:12], alone.iloc[:, 5:8])
    for command in ("predict %s t.csv", "export %s --to spreadsheet", "export %s --to c"):
        assert cli(command % "m.json" + " -t SLUMP") == cli(command % "alone.json")

    model, X = fastmegp.load("m.json"), mixes.iloc[:, :3]
    found = exported.run_python(cli("export m.json --to python"), exported.records(X))
    np.testing.assert_allclose(found, model.predict(X), atol=1e-9)
    assert cli("export m.json --to text").splitlines() == [f"{name} = {f}" for name, f in model.formula().items()]
    assert "choose with --target from strength, slump" in cli.refuses("export m.json --formula --to c")
    assert "it predicts strength, slump" in cli.refuses("show m.json -t cost")


def test_one_report_holds_every_target_and_the_table_may_come_last(cli, mixes):
    pytest.importorskip("matplotlib")
    cli(f"fit {QUICK} --report r.html -t strength -t slump t.csv")
    page = Path("r.html").read_text("utf-8")
    assert page.count("<h1>") == 3 and page.count('alt="Predicted against actual"') == 2
    assert "name the table" in cli.refuses("fit -t strength")


def test_a_model_from_python_is_shown_and_used(cli, mixes):
    fastmegp.MEGPRegressor(generations=2, n_jobs=1).fit(mixes[["age", "water"]], mixes.iloc[:, 3:]).save("m.json")
    assert "Regression of slump from 2 inputs" in cli("show m.json")
    mixes.assign(age=mixes.age.mask(mixes.index == 0)).to_csv("t.csv", index=False)
    assert "slump_high" in cli("predict m.json t.csv")
    assert len(cli.err.splitlines()) == len(set(cli.err.splitlines())) > 0


@pytest.mark.parametrize("classes", [False, True])
def test_rising_and_falling_bind_the_model_and_its_formulas(cli, mixes, classes):
    mixes.assign(strength=np.where(mixes.strength > 0, "yes", "no") if classes else mixes.strength).to_csv(
        "t.csv", index=False
    )
    out = cli(f"fit t.csv -t strength --drop slump --rising AGE --falling water {QUICK} -o m.json")
    subject = "The probability of yes" if classes else "The prediction"
    assert f"{subject} never falls with more age, and never rises with more water." in out
    model, steps = fastmegp.load("m.json"), np.linspace(1.1, 2.9, 40)
    grid = pd.DataFrame({"age": np.repeat(steps, 40), "water": np.tile(steps, 40), "kind": "p"})
    whole = model.predict_proba(grid)[:, 1] if classes else model.predict(grid)
    assert np.ptp(whole) > 0.3
    for values in (whole, *(formula.predict(grid) for formula in model.formulas())):
        values = values.reshape(40, 40)
        assert np.diff(values, axis=0).min() >= -1e-12 and np.diff(values, axis=1).max() <= 1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-t strength kind", "'kind' holds classes; fit it on its own"),
        ("-t strength slump --drop slump", "both --target and --drop"),
        ("-t strength --rising age --falling age", "both --rising and --falling"),
        ("-t strength --rising kind", "--rising kind: the column is a category"),
        ("-t strength --falling strength", "that is the target"),
        ("-t strength slump --rising slump", "not an input (another target)"),
        ("-t strength --rising aeg", "no column 'aeg'"),
    ],
)
def test_what_cannot_be_fitted_is_refused(cli, mixes, options, message):
    assert message in cli.refuses(f"fit t.csv {options}")
