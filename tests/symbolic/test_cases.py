"""Small tables on which a formula can score well and still be absurd."""

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score

from fastmegp import MEGPRegressor, SymbolicRegressor

pytestmark = pytest.mark.filterwarnings("ignore::fastmegp.DataWarning")


def formula_of(X, y, weights=None, seed=0, effort=0.03, **options):
    return SymbolicRegressor(effort=effort, random_state=seed, n_jobs=1, **options).fit(X, y, weights).formula()


def test_the_score_is_that_of_the_printed_formula():
    X = pd.DataFrame(np.random.default_rng(0).lognormal(2, 1, (80, 2)), columns=["a", "b"])
    y = (X.a * X.b).round(2)
    for formula in formula_of(X, y), MEGPRegressor(random_state=0, n_jobs=1).fit(X, y).formula():
        assert str(formula) == "a*b" and round(formula.cv_score, 3) == 1


@pytest.mark.parametrize("seed", range(12))
def test_new_rows_inside_the_ranges_get_values_of_the_targets_size(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.lognormal(size=(150, 4)), columns=list("abcd"))
    y = np.log(X.a) * np.log(X.b) + np.sqrt(X.c) + 0.3 * rng.normal(size=150)
    new = pd.DataFrame(np.exp(rng.uniform(np.log(X.min()), np.log(X.max()), (3000, 4))), columns=X.columns)
    assert abs(formula_of(X, y, seed=seed).predict(new)).max() < 10 * abs(y).max()


def test_a_vapour_pressure_is_positive_and_close_in_relative_terms():
    X = pd.DataFrame({"temperature": np.arange(0.0, 361, 20)})
    wobble = 1 + 0.01 * np.random.default_rng(0).normal(size=len(X))
    y = np.array([float(f"{value:.3g}") for value in np.exp(18.3 - 7330 / (X.temperature + 273.15)) * wobble])
    assert_allclose(formula_of(X, y, effort=0.1).predict(X), y, rtol=0.1)


@pytest.mark.parametrize("weighted", [False, True])
def test_arrhenius(weighted):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"T": rng.uniform(290, 400, 60)})
    y = 3e8 * np.exp(-7000 / X["T"]) * (1 + 0.03 * rng.normal(size=60))
    formula, T = formula_of(X, y, y**-2 if weighted else None), sympy.Symbol("T")
    energy = sympy.simplify(sympy.log(formula.sympy()).diff(T) * T**2)
    assert energy.is_number and float(energy) == pytest.approx(7000, rel=0.01), formula
    assert formula.cv_score > 0.98


def test_a_difference_of_unix_times():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"start": rng.integers(1.7e9, 1.73e9, 200)})
    X["end"] = X.start + rng.integers(10, 600, 200)
    formula = formula_of(X, 0.1 * (X.end - X.start))
    new = pd.DataFrame({"start": [0.0, 2e9], "end": [50.0, 2e9 + 1e5]})
    assert formula.size <= 7, formula
    assert_allclose(formula.predict(new), [5, 1e4], rtol=1e-6)


@pytest.mark.parametrize("functions", [["add", "mul", "exp", "log"], ["add", "sub", "mul", "div", "sin", "exp", "log"]])
def test_exp_and_log_allow_a_power_law(functions):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, [3, 9], (200, 2)), columns=["a", "v"])
    y = X.a * X.v**1.4
    ensemble = MEGPRegressor(functions=functions, random_state=0, n_jobs=1).fit(X, y)
    assert str(formula_of(X, y, functions=functions)) == str(ensemble.formula()) == "a*v**1.4"


def test_pure_noise_gives_a_constant():
    tables = (np.random.default_rng(seed).normal(size=(40, 11)) for seed in range(20))
    assert sum(formula_of(table[:, 1:], table[:, 0]).n_terms == 0 for table in tables) >= 19


def test_each_table_of_levels_is_printed_once():
    rng = np.random.default_rng(0)
    clarity, colour = rng.integers(8, size=600), rng.integers(7, size=600)
    X = pd.DataFrame({"carat": rng.lognormal(-0.4, 0.55, 600), "depth": rng.normal(62, 1.4, 600)})
    X = X.assign(clarity=np.take(list("ABCDEFGH"), clarity), colour=np.take(list("TUVWXYZ"), colour))
    y = 3500 * X.carat**1.9 * np.exp(0.13 * clarity - 0.08 * colour + 0.1 * rng.normal(size=600))
    formula = formula_of(X, y, effort=0.1)
    assert [str(formula).count(name) for name in ("clarity", "colour")] == [1, 1], formula
    assert r2_score(y, formula.predict(X)) > 0.95


def test_a_law_in_celsius_may_use_the_absolute_temperature():
    X = pd.DataFrame({"T": np.linspace(20, 90, 30)})
    y = 3e7 * np.exp(-6000 / (X["T"] + 273.15)) * (1 + 0.01 * np.random.default_rng(0).normal(size=30))
    formula = formula_of(X, y, effort=0.1, units={"T": "degC"}, target_unit="1/s")
    assert "/(T + 273.15))" in str(formula)
    assert formula.predict(pd.DataFrame({"T": [0.0]})) == pytest.approx(3e7 * np.exp(-6000 / 273.15), rel=0.05)


def test_a_few_slips_earn_no_term():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_t(4, (180, 8)), columns=list("abcdefgh"))
    y = 2.6 * X.a + 0.02 * rng.normal(size=180) + np.where(np.arange(180) < 6, rng.normal(size=180), 0)
    assert formula_of(X, y, effort=0.1).size == 3


@pytest.mark.parametrize(
    "law", ["15 + 5*sin(0.26*t + 1.1)", "0.4 + 2*exp(-0.002*(t - 200)**2) + 3*exp(-0.0004*(t - 450)**2)"]
)
def test_many_waves_and_narrow_peaks(law):
    rng = np.random.default_rng(0)
    X, new = pd.DataFrame({"t": rng.uniform(0, 720, 200)}), pd.DataFrame({"t": np.linspace(0, 720, 500)})
    formula = formula_of(X, X.eval(law) + 0.03 * rng.normal(size=200))
    assert r2_score(new.eval(law), formula.predict(new)) > 0.999 and len(formula.constants) <= 7


@pytest.mark.parametrize("copies", [2, 3])
def test_pasting_a_table_does_not_shrink_a_templates_errors(copies):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.repeat(np.arange(8.0), 2)})
    y = 2.3 * X.x + rng.normal(size=16)
    once, pasted = (formula_of(pd.concat([X] * n), np.tile(y, n), template="a*x + b") for n in (1, copies))
    assert pasted.constants["a"].standard_error == pytest.approx(once.constants["a"].standard_error)


@pytest.mark.parametrize("seed", [0, 5])
def test_an_exponent_that_the_rows_cannot_tell_from_2_is_2(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"m": rng.uniform(1, 5, 300), "v": rng.uniform(1, 10, 300)})
    formula = formula_of(X, 0.5 * X.m * X.v**2 * rng.normal(1, 0.02, 300), effort=0.1)
    assert sympy.degree(formula.sympy(), sympy.Symbol("v")) == 2 and len(formula.constants) <= 1
