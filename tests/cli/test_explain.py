import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from fastmegp import MEGPClassifier, MEGPRegressor, load

RNG = np.random.default_rng(0)
X = pd.DataFrame({"=a": RNG.uniform(1, 2, 90), "b": RNG.uniform(1, 2, 90), "kind": ["p", "q", "q"] * 30})
y = 9 * X["=a"] + X.b + (X.kind == "p")
QUICK = {"generations": 3, "effort": 0.1, "random_state": 0}


@pytest.fixture
def explained(cli):
    def run(model, options, rows=X):
        model.save("model.json")
        rows.to_csv("new.csv", index=False)
        cli(f"predict model.json new.csv --output out.csv --force {options}")
        return pd.read_csv("out.csv")

    return run


def test_reasons_add_up_for_the_model_and_for_its_formula(explained, cli):
    model = MEGPRegressor(loss="squared_error", **QUICK).fit(X, y)
    rows = pd.DataFrame({"=a": [1.95, np.nan], "b": [1.0, 2.0], "kind": ["q", "new"]})
    for options in "--explain --formula", "--explain":
        out = explained(model, options, rows)
        assert_allclose(out.typical + out.filter(like="_change").sum(axis=1), out.predicted)
        assert out.reason_1[0] == "'=a = 1.95" and out.reason_2[0] == "b = 1"
        assert out.loc[0, ["reason_3", "reason_3_change"]].isna().all()
    assert "kind = new" in out.loc[1].tolist() and "kind = q" in cli.err


def test_factors_multiply_for_each_target(explained):
    out = explained(MEGPRegressor(loss="gamma", **QUICK).fit(X, pd.DataFrame({"u": y, "v": X.b**3})), "--reasons 1")
    for name in "uv":
        product = out[[f"{name}_typical", f"{name}_reason_1_factor", f"{name}_others_factor"]].prod(axis=1)
        assert_allclose(product, out[f"{name}_predicted"])


def test_classes(explained):
    out = explained(MEGPClassifier(**QUICK).fit(X, np.where(y > y.median(), "yes", "no")), "--explain")
    assert "typical_log_odds_yes" in out
    assert_allclose(expit(out.filter(like="log_odds").sum(axis=1)), out.probability_yes)
    out = explained(MEGPClassifier(**QUICK).fit(X, np.digitize(y, [14, 16])), "--explain")
    parts = load("model.json").explain(X)
    assert_allclose(out.filter(like="logit").sum(axis=1), (parts.base_values + parts.values.sum(axis=1)).max(axis=1))
