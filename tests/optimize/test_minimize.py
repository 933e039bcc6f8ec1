import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import OptimizeResult

from fastmegp import Categorical, Integer, Optimizer, minimize
from fastmegp.optimize import loop

from .helpers import SQUARE, bowl


def raising(error, after):
    calls = itertools.count()

    def objective(x):
        if next(calls) == after:
            raise error
        return bowl(x)

    return objective


def test_a_smooth_minimum_is_found_precisely():
    result = minimize(bowl, [(-1, 1)] * 3, 50, random_state=0)
    assert isinstance(result, OptimizeResult) and result.success
    assert result.fun == bowl(result.x) == result.func_vals.min() < 1e-4
    assert "fun" in repr(result)


def test_a_narrow_valley_across_the_axes_is_followed():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0] * [1, 10, 30, 100]
    result = minimize(lambda x: np.square((x - 0.3) @ turn).sum(), [(-1, 1)] * 4, 50, random_state=0)
    assert result.fun < 1e-4


def test_n_calls_counts_initial_points_and_failures():
    seen = []

    def objective(x):
        seen.append(x.copy())
        x[:] = 9
        return [bowl(seen[-1]), np.nan, -np.inf][len(seen) % 3]

    result = minimize(objective, SQUARE, 15, x0=[[0.1, 0.2], [0.3, 0.4]], random_state=0)
    assert len(seen) == result.nfev == 15
    assert_array_equal(result.x_iters, seen)
    assert_array_equal(seen[:2], [[0.1, 0.2], [0.3, 0.4]])
    assert np.isnan(result.func_vals).sum() == 10 and result.fun >= 0


def test_one_initial_point_needs_no_list():
    assert_array_equal(minimize(bowl, SQUARE, 1, x0=np.array([0.1, 0.2])).x, [0.1, 0.2])
    assert minimize(lambda x: 0, {"n": Integer(1, 9)}, 1, x0={"n": 4}).x == {"n": 4}


def test_only_failures_is_no_success():
    result = minimize(lambda x: None, SQUARE, 3)
    assert (result.success, result.x, result.nfev) == (False, None, 3)


def test_an_exception_carries_the_finished_trials():
    with pytest.raises(ZeroDivisionError, match="11 finished trials") as caught:
        minimize(raising(ZeroDivisionError(), 11), SQUARE, 30, random_state=0)
    assert_array_equal(caught.value.partial_result.x_iters, minimize(bowl, SQUARE, 11, random_state=0).x_iters)


def test_an_interrupt_returns_the_finished_trials():
    result = minimize(raising(KeyboardInterrupt(), 4), SQUARE, 30)
    assert (result.nfev, result.success, result.message) == (4, False, "interrupted")


@pytest.mark.parametrize("stop", [0, 1, 11])
def test_a_checkpoint_resumes_an_unbroken_run(tmp_path, stop):
    options, seen = {"x0": [[0.1, 0.2], [0.1, 0.2]], "random_state": 0}, []
    minimize(raising(KeyboardInterrupt(), stop), SQUARE, 16, checkpoint=tmp_path / "c.json", **options)
    resumed = minimize(lambda x: seen.append(x) or bowl(x), SQUARE, 16, checkpoint=tmp_path / "c.json", **options)
    assert_array_equal(resumed.x_iters, minimize(bowl, SQUARE, 16, **options).x_iters)
    assert len(seen) == 16 - stop
    assert minimize(raising(AssertionError(), 0), SQUARE, 9, checkpoint=tmp_path / "c.json").fun == resumed.fun


def test_a_checkpoints_pending_trials_are_evaluated_first(tmp_path):
    optimizer = Optimizer(SQUARE)
    waiting = optimizer.ask(2)
    optimizer.save(tmp_path / "c.json")
    assert_array_equal(minimize(bowl, SQUARE, 3, checkpoint=tmp_path / "c.json").x_iters[:2], waiting)
    assert [trial.status for trial in Optimizer.load(tmp_path / "c.json").trials] == ["done"] * 3


@pytest.mark.parametrize("change", [{"space": [(0, 2), (0, 1)]}, {"strategy": "gp-ucb"}, {"random_state": 1}])
def test_another_campaigns_checkpoint_is_refused_and_kept(tmp_path, change):
    options = {"space": SQUARE, "random_state": 0, "checkpoint": tmp_path / "c.json"}
    minimize(bowl, n_calls=3, **options)
    with pytest.raises(ValueError, match=f"another {next(iter(change))}"):
        minimize(bowl, **options | change)
    assert len(Optimizer.load(tmp_path / "c.json").trials) == 3


def test_a_checkpoint_that_cannot_be_saved_is_refused_before_any_evaluation(tmp_path):
    with pytest.raises(ValueError, match="cannot be saved"):
        minimize(raising(AssertionError(), 0), {"f": Categorical([min, max])}, checkpoint=tmp_path / "c.json")
    with pytest.raises(FileNotFoundError):
        minimize(raising(AssertionError(), 0), SQUARE, checkpoint=tmp_path / "missing" / "c.json")


def test_a_callback_sees_progress_and_can_stop():
    counts = []
    assert minimize(bowl, SQUARE, 30, callback=lambda r: counts.append(r.nfev) or r.nfev == 3).nfev == 3
    assert counts == [1, 2, 3]
    assert minimize(bowl, SQUARE, 30, callback=lambda r: next(iter([]))).nfev == 1


def test_the_time_limit_stops_the_search(monkeypatch):
    evaluated = []
    monkeypatch.setattr(loop.time, "monotonic", lambda: 10.0 * len(evaluated))
    result = minimize(lambda x: evaluated.append(x) or bowl(x), SQUARE, 30, max_time=35)
    assert (result.nfev, result.message) == (4, "max_time reached")


def test_a_small_space_ends_early():
    result = minimize(lambda x: x["n"], {"n": Integer(1, 4)}, 30)
    assert (result.nfev, result.x, result.message) == (4, {"n": 1}, "the space is exhausted")


def test_the_progress_bar_is_opt_in(capsys):
    minimize(bowl, SQUARE, 3)
    assert capsys.readouterr() == ("", "")
    minimize(bowl, SQUARE, 3, verbose=True)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_calls": 0}, "n_calls"),
        ({"n_calls": 1, "x0": [[0, 0], [1, 1]]}, "x0"),
        ({"x0": [[0, 0], [1, 2]]}, "outside"),
        ({"x0": [[0, 0], [1]]}, "2 numbers"),
        ({"max_time": np.nan}, "max_time"),
        ({"callback": 3}, "callable"),
        ({"random_state": -1}, "random_state"),
        ({"strategy": "ei"}, "strategy"),
    ],
)
def test_bad_arguments_are_refused_before_any_evaluation(options, message):
    with pytest.raises(ValueError, match=message):
        minimize(raising(AssertionError(), 0), SQUARE, **options)
