import io

import numpy as np
import pandas as pd
import pytest

import fastmegp


@pytest.fixture
def policies():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"risk": rng.normal(size=600).round(3), "years": rng.uniform(0.1, 30, 600).round(2)})
    table["claims"] = rng.poisson(table.years * np.exp(0.5 * table.risk))
    table.to_csv("t.csv", index=False)
    return table


def test_exposure_fits_a_rate_and_predicts_counts(cli, policies):
    out = cli("fit t.csv -t claims --exposure years --generations 6 -o m.json")
    assert "per unit of years from 1 input" in out and "Loss: poisson" in out and "claims / years =" in out
    result = pd.read_csv(io.StringIO(cli("predict m.json t.csv")))
    assert np.median(abs(result.claims_rate / np.exp(0.5 * policies.risk) - 1)) < 0.03
    np.testing.assert_allclose(result.claims_predicted, result.claims_rate * policies.years)
    covered = policies.claims.between(result.claims_low, result.claims_high)
    assert all(0.85 < share < 0.99 for share in covered.groupby(policies.years > 10).mean())
    policies[["risk"]].to_csv("new.csv", index=False)
    assert cli("predict m.json new.csv").startswith("risk,claims_rate,") and "no column 'years'" in cli.err


def test_rows_that_do_not_suit_are_named_as_in_the_file(cli, policies):
    row = int(np.argmax(policies.claims == 0)) + 2
    assert f"above 0, but claims is 0 in row {row}" in cli.refuses("fit t.csv -t claims --loss gamma")
    policies.assign(years=policies.years.mask(policies.index == 3, 0)).to_csv("t.csv", index=False)
    assert "row 5 needs an exposure above 0" in cli.refuses("fit t.csv -t claims --exposure years")


def test_a_classifier_prints_and_exports_its_log_odds(cli, policies):
    policies.assign(claims=np.where(policies.claims > 15, "many", "few")).to_csv("t.csv", index=False)
    assert "holds classes" in cli.refuses("fit t.csv -t claims --loss poisson")
    out = cli("fit t.csv -t claims --generations 4 -o m.json")
    formula = fastmegp.load("m.json").formula()
    assert f"Formula for many\n  log-odds = {formula}" in out
    assert cli("export m.json --to text").strip() == str(formula) and "log-odds of many" in cli.err
