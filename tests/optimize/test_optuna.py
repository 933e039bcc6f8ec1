import math
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers
from optuna.trial import TrialState

from fastmegp.optimize import OptunaSampler, Strategy
from fastmegp.optimize.integrations import optuna_space

optuna.logging.set_verbosity(optuna.logging.ERROR)


class TestOptunasOwnCases(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):  # The cases are short, so the model must take over early to be tested at all.
        return partial(OptunaSampler, 0, strategy=Strategy(n_initial=2))


def run(objective, n_trials, sampler=None, **options):
    study = optuna.create_study(sampler=sampler or OptunaSampler(seed=0), **options)
    study.optimize(objective, n_trials=n_trials, catch=ZeroDivisionError)
    return study


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + (trial.suggest_float("y", -5, 5) + 2) ** 2


def test_it_finds_an_optimum_in_either_direction_and_resumes_exactly():
    whole = run(bowl, 25)
    assert whole.best_value < 0.01
    assert run(lambda trial: -bowl(trial), 25, direction="maximize").best_value > -0.01
    resumed = pickle.loads(pickle.dumps(run(bowl, 12)))
    resumed.optimize(bowl, n_trials=4)
    assert [trial.params for trial in resumed.trials] == [trial.params for trial in whole.trials[:16]]


def network(trial):
    if trial.suggest_categorical("model", ["linear", None, "net"]) != "net":
        return 1 + trial.suggest_float("penalty", 0, 1)
    layers = trial.suggest_int("layers", 1, 3)
    return abs(layers - 2) / 4 + sum((trial.suggest_float(f"width {i}", 0, 1) - 0.3) ** 2 for i in range(layers))


def test_conditional_parameters_are_learned_and_searched():
    trials = run(network, 40).trials
    assert min(trial.value for trial in trials) < 0.005
    found = optuna_space.parameters(trials, {})
    space = optuna_space.space(found, trials, [optuna_space.point(found, trial) for trial in trials])
    conditions = {name: space[parameter.key].when for name, parameter in found.items()}
    assert conditions["model"] is None and conditions["layers"] == "p1 in [2]" and conditions["width 1"] == "p0 > 1.5"


def test_a_range_that_depends_on_another_parameter_is_searched():
    def objective(trial):
        x = trial.suggest_float("x", 1, 10)
        return (x - 4) ** 2 + (trial.suggest_float("y", x, 2 * x) - 7) ** 2

    study = run(objective, 30)
    assert all(t.params["x"] <= t.params["y"] <= 2 * t.params["x"] for t in study.trials)
    assert np.median([trial.value for trial in study.trials[-10:]]) < 1 and study.best_value < 0.01


def test_a_study_goes_on_after_its_objective_is_rewritten():
    study = run(lambda trial: trial.suggest_float("x", 1e3, 1e4) + trial.suggest_int("old", 0, 9), 5)
    study.optimize(bowl, n_trials=35)
    assert study.best_value < 0.1


@pytest.mark.parametrize("by_function", [False, True])
def test_constraints_hold_the_search_at_their_edge(by_function):
    def objective(trial):
        value = bowl(trial)
        if not by_function:
            trial.set_constraint("x", 3 - trial.params["x"])
        return value

    sampler = OptunaSampler(0, constraints_func=(lambda trial: [3 - trial.params["x"]]) if by_function else None)
    best = run(objective, 30, sampler).best_trial
    assert best.params["x"] >= 3 and best.value < 4.1


def test_several_objectives_spread_along_the_front():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return x + (y - 0.5) ** 2, math.sqrt(x) - (y - 0.5) ** 2

    front = [trial.params for trial in run(objective, 25, directions=["minimize", "maximize"]).best_trials]
    assert sum(abs(x["y"] - 0.5) < 0.05 for x in front) >= 8 and np.ptp([x["x"] for x in front]) > 0.7
    with pytest.raises(ValueError, match="at most 6 objectives"):
        run(bowl, 1, directions=["minimize"] * 7)


def test_failures_are_left_behind():
    def objective(trial):
        return bowl(trial) / (trial.params["x"] > -1 and trial.params["y"] < 0)  # Seven tenths of the space fail.

    study = run(objective, 35)
    assert study.best_value < 0.05 and sum(trial.state == TrialState.FAIL for trial in study.trials[15:]) < 10


@pytest.mark.parametrize("sign", [1, -1])
def test_pruned_trials_inform_the_search(sign):
    def objective(trial):
        value = bowl(trial)
        for step in range(4):
            trial.report(sign * (value + 30 / (1 + step)), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return sign * value

    study = run(objective, 30, direction="minimize" if sign > 0 else "maximize")
    assert sign * study.best_value < 0.05 and any(trial.state == TrialState.PRUNED for trial in study.trials)


def test_running_trials_are_avoided_before_they_have_asked_for_everything():
    def grid(trial):
        return trial.suggest_int("a", 0, 2) + trial.suggest_int("b", 0, 3)

    study = run(grid, 1)
    trials = [study.ask() for _ in range(11)]
    for trial in trials:
        trial.suggest_int("a", 0, 2)
    for trial in trials:
        study.tell(trial, grid(trial))
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 12
    study.optimize(grid, n_trials=2)  # The space is exhausted, and Optuna has no way to say so.
    assert all(trial.state == TrialState.COMPLETE for trial in study.trials)


def test_odd_parameters_and_values_are_survived():
    def objective(trial):
        trial.suggest_categorical("many", range(1500))
        trial.suggest_categorical("odd 'name' é", [math.nan, None, 1, True, "a"])
        trial.suggest_int("huge", 0, 2**62)
        trial.suggest_float("fixed", 1, 1)
        for index in range(60):
            trial.set_constraint(str(index), -1)
        return math.inf if trial.number % 3 == 0 else bowl(trial)

    study = optuna.create_study(sampler=OptunaSampler(0))
    study.enqueue_trial({"x": 1.0})
    study.optimize(objective, n_trials=14)
    assert all(trial.state == TrialState.COMPLETE for trial in study.trials)


WORKER = """
import sys, time, optuna
from fastmegp.optimize import OptunaSampler

def objective(trial):
    x, y = trial.suggest_int("x", 0, 30), trial.suggest_int("y", 0, 30)
    trial.set_user_attr("worker", sys.argv[2])
    time.sleep(0.02)
    return (x - 11) ** 2 + (y - 20) ** 2

study = optuna.load_study(study_name="shared", storage=sys.argv[1], sampler=OptunaSampler(seed=0))
print(flush=True)
sys.stdin.readline()
study.optimize(objective, n_trials=15)
assert not {"torch", "sklearn"} & set(sys.modules)
"""


def test_two_processes_with_one_seed_share_a_storage(tmp_path):
    storage = f"sqlite:///{tmp_path / 'study.db'}"
    study = optuna.create_study(study_name="shared", storage=storage)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": Path(__file__).parents[2]}
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, storage, name], **pipes) for name in "ab"]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:  # They start together.
        worker.stdin.close()
    assert [worker.wait(300) for worker in workers] == [0, 0]
    trials = study.trials
    assert [trial.state for trial in trials] == [TrialState.COMPLETE] * 30
    assert len({tuple(trial.params.values()) for trial in trials}) >= 29 and study.best_value <= 5
