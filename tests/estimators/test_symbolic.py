"""The regressor whose model is one formula."""

import _thread
import copy
import json
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import curve_fit

from fastmegp import DataWarning, SymbolicRegressor, load
from fastmegp.estimators import symbolic

from ..hosts.process import run
from ..model.exported import assert_exports_match, records
from ..model.test_file import places, rewritten
from .test_front import noisy, uniform

X = uniform(60, s=(0.05, 4), idle=(-1, 1)).assign(kind=np.resize(["p", "q"], 60))
Y = noisy(9.4 * X.s / (0.62 + X.s), 0.05)
SATURATION = "Vm * s / (K + s)"


def fit(X=X, y=Y, sample_weight=None, groups=None, **options):
    return SymbolicRegressor(**{"effort": 0.02, "random_state": 0, "n_jobs": 1} | options).fit(
        X, y, sample_weight, groups
    )


@pytest.fixture(scope="module")
def model():
    return fit()


def test_the_model_is_its_formula(model):
    formula = model.formula()
    assert formula.inputs == ["s"] and model.feature_importances_.tolist() == [1, 0, 0]
    assert model.cv_score_ == formula.cv_score == pytest.approx(model.score(X, Y), abs=0.002)
    assert_array_equal(model.predict(X), formula.predict(X))
    assert_allclose(sorted(constant.value for constant in formula.constants.values()), [0.62, 9.4], rtol=0.05)
    assert all(name in formula.shape for name in formula.constants)
    assert_exports_match(model.export, records(X), model.predict(X), Y.std())


def test_limits_choose_from_the_front(model):
    assert model.formula(max_size=1).n_terms == 0
    assert model.formula(max_terms=1, max_size=7).size <= 7
    with pytest.raises(ValueError, match="no formula is so short"):
        fit(template=SATURATION).formula(max_size=2)


@pytest.mark.parametrize("copies", [1, 3])
def test_intervals_hold_new_readings_even_if_repeats_were_merged(copies):
    def sample(rows, copies, seed):
        table = pd.concat([uniform(rows, seed, a=(1, 3), b=(1, 3))] * copies)
        return table, table.a * table.b + np.random.default_rng(seed).normal(0, 0.2, len(table))

    new, truth = sample(3000, 1, 1)
    low, high = fit(*sample(150, copies, 2)).predict_interval(new, 0.9).T
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.9, abs=0.05)


def test_a_pasted_table_is_no_more_evidence(model):
    once, thrice = model.formula(), fit(pd.concat([X] * 3), pd.concat([Y] * 3)).formula()
    assert thrice.shape == once.shape and thrice.cv_score == pytest.approx(once.cv_score, abs=0.001)
    for name, constant in once.constants.items():
        assert thrice.constants[name].standard_error == pytest.approx(constant.standard_error, rel=0.35)


def test_a_template_counts_every_reading_as_the_textbook_does():
    table = pd.concat([X] * 2)
    y = noisy(9 * table.s / (0.5 + table.s), 0.05)
    values, covariance = curve_fit(lambda s, top, half: top * s / (half + s), table.s, y, [9, 0.5])
    constants = fit(table, y, template=SATURATION).formula().constants
    assert_allclose([constants[name].value for name in ("Vm", "K")], values, rtol=1e-6)
    assert_allclose([constants[name].standard_error for name in ("Vm", "K")], np.diag(covariance) ** 0.5, rtol=1e-4)


def test_a_wild_cell_is_set_aside_and_a_row_of_no_weight_is_unseen():
    clean, y = fit(X[1:], Y[1:]), Y.mask(Y.index == 0, 900)
    with pytest.warns(DataWarning, match="y = 900 in row 0"):
        screened = fit(X, y)
    assert [cell.row for cell in screened.outliers_] == [0]
    assert screened.front_ == clean.front_ == fit(X, y, sample_weight=Y.index > 0).front_


def test_a_time_limit_leaves_room_to_fit_without_a_wild_target():
    with pytest.warns(DataWarning, match="y = 900 in row 0"):
        assert fit(X, Y.mask(Y.index == 0, 900), effort=1000, max_time=0.6).cv_score_ > 0.9


def test_ctrl_c_stops_the_search_and_keeps_the_earlier_formula(model):
    fitted = copy.copy(model).set_params(effort=5000, n_jobs=2)
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fitted.fit(X, noisy(Y, 0.5))
    assert fitted.front_ == model.front_


def test_noise_is_said_to_be_unexplained():
    with pytest.warns(DataWarning, match="no short formula explains the data"):
        assert fit(X, np.random.default_rng(0).normal(size=60)).formula().n_terms == 0


@pytest.mark.parametrize("constraint", [{"s": -1}, [-1, 0, 0]])
@pytest.mark.filterwarnings("ignore:no short formula")
def test_a_trend_holds_against_the_data(constraint):
    sweep = pd.DataFrame({"s": np.linspace(X.s.min(), X.s.max()), "idle": 0.0, "kind": "p"})
    for formula in fit(monotonic_cst=constraint).formulas():
        assert (np.diff(formula.predict(sweep)) <= 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"template": "a * (s"}, "cannot read"),
        ({"template": SATURATION, "initial": {"Km": 1}}, "Km"),
        ({"initial": {"K": 1}}, "no template"),
        ({"units": {"speed": "m/s"}}, "speed"),
        ({"units": {"s": "florps"}}, "florps"),
        ({"template": "a * (s + idle)", "units": {"s": "m", "idle": "kg"}}, "idle"),
        ({"functions": ["add", "gamma"]}, "functions must be"),
        ({"monotonic_cst": {"S": 1}}, "'S', which is not one of the columns"),
        ({"monotonic_cst": {"kind": 1}}, "category"),
        ({"monotonic_cst": {"s": 2}}, "from -1 to 1"),
        ({"monotonic_cst": [1]}, "list of 3"),
        ({"effort": 0}, "effort"),
    ],
)
def test_a_bad_request_is_refused_before_any_search_and_loses_nothing(model, options, message, monkeypatch):
    monkeypatch.delattr(symbolic, "find")
    fitted = copy.copy(model).set_params(**options)
    with pytest.raises(ValueError, match=message):
        fitted.fit(X, Y)
    assert_array_equal(fitted.predict(X), model.predict(X))


def test_threads_and_the_bar_change_nothing_and_time_can_run_out(model, capsys):
    assert fit(n_jobs=2, verbose=True).front_ == model.front_
    assert "searching: 100%" in capsys.readouterr().err and model.stop_reason_ == "effort"
    hurried = fit(effort=1000, max_time=0.05, y=noisy(Y, 0.3))
    assert hurried.stop_reason_ == "max_time" and np.isfinite(hurried.predict(X)).all()


@pytest.mark.parametrize(
    "options",
    [
        {"monotonic_cst": np.array([1, 0, 0])},
        {"template": SATURATION, "initial": {"K": np.float32(1)}, "units": {"s": "mM"}, "target_unit": "mM/s"},
        {"template": "a * b * s"},  # with infinite errors
    ],
)
def test_it_comes_back_whole(options, tmp_path):
    fitted = fit(**options)
    fitted.save(tmp_path / "law.json")
    for loaded in load(tmp_path / "law.json"), pickle.loads(pickle.dumps(fitted)):
        assert loaded.front_ == fitted.front_ and loaded.inputs_ == fitted.inputs_
        np.testing.assert_equal(loaded.get_params(), fitted.get_params())
        assert_array_equal(loaded.predict_interval(X), fitted.predict_interval(X))


@pytest.mark.filterwarnings("ignore")
def test_an_edited_formula_is_refused_or_works(model, tmp_path):
    model.save(path := tmp_path / "law.json")
    content, refused = json.loads(path.read_text("utf-8")), 0
    for *route, key in places(content["front"][1], ("front", 1)) + [("chosen",)]:
        for value in None, -1, "x", []:
            part = edited = copy.deepcopy(content)
            for step in route:
                part = part[step]
            part[key] = value
            try:
                loaded = load(rewritten(edited, path))
            except ValueError as error:
                refused += "law.json" in str(error)
                continue
            formula = loaded.formulas()[1]
            assert not formula.has_intervals or formula.predict_interval(X).shape == (60, 2)
    assert refused > 100


def kernels_of_a_fit():
    import sys

    from numba.core.dispatcher import Dispatcher

    fit(y=9.4 * X.s / (0.62 + X.s), effort=0.05).predict_interval(X)
    modules = [module for name, module in sys.modules.items() if name.startswith("fastmegp.")]
    kernels = [value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)]
    print(*sorted({kernel.py_func.__module__.split(".")[1] for kernel in kernels if kernel.signatures}))


def test_finding_a_law_needs_none_of_the_ensembles_kernels():
    packages = set(run(kernels_of_a_fit).split())
    assert "symbolic" in packages and not packages & {"evolution", "model", "ensemble"}
