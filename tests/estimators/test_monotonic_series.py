"""`monotonic_cst` also binds what is fitted apart from the trees: a series' trend, and a classifier's calibration."""

import numpy as np
import pandas as pd
import pytest

from fastmegp import MEGPClassifier, MEGPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::fastmegp.DataWarning")

rng = np.random.default_rng(0)
STEPS = np.arange(200)
X = pd.DataFrame({"when": pd.date_range("2020-01-01", periods=200), "price": rng.uniform(1, 3, 200)})
Y = 20 + 0.05 * STEPS + 2 * np.sin(STEPS / 15) + 3 * np.sin(2 * X.price) + rng.normal(0, 0.3, 200)
SWEEP = np.linspace(-50, 450, 2000)
QUICK = {"generations": 4, "random_state": 0, "n_jobs": 1}


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
@pytest.mark.parametrize("way", [1, -1])
def test_an_input_beside_a_date_keeps_its_direction(loss, way):
    model = MEGPRegressor(loss=loss, monotonic_cst={"price": way}, **QUICK).fit(X, Y)
    for day in ("2020-03-01", "2021-01-01"):
        rows = pd.DataFrame({"when": pd.Timestamp(day), "price": SWEEP / 100})
        assert (way * np.diff(model.predict(rows))).min() >= -1e-12
    assert model.score(X, Y) > (0.9 if way < 0 else 0.5)  # The trend is still there.


@pytest.mark.parametrize("way", [1, -1])
def test_the_time_itself_keeps_its_direction(way):
    model = MEGPRegressor(monotonic_cst={"when": way}, **QUICK).fit(X.assign(when=STEPS), Y, time="when")
    assert (way * np.diff(model.predict(pd.DataFrame({"when": SWEEP, "price": 2.0})))).min() >= -1e-12


@pytest.mark.parametrize("seed", range(4))
def test_calibration_never_reverses_a_direction(seed):
    noise = np.random.default_rng(seed).normal(size=(60, 2))
    model = MEGPClassifier(monotonic_cst=[1], **QUICK).fit(noise[:, :1], noise[:, 1] > 0)
    assert np.diff(model.predict_proba(np.linspace(-5, 5, 200)[:, None])[:, 1]).min() >= -1e-12
