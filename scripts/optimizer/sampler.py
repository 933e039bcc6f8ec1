"""Milliseconds for a suggestion inside an Optuna study, beside `GPSampler`'s. Run it on an idle machine.

Both samplers continue one study of random trials in six dimensions, and Optuna's own bookkeeping is counted.
"""

import time

import numpy as np
import optuna
import pandas as pd
from threadpoolctl import threadpool_limits

from fastmegp.optimize import OptunaSampler
from scripts import runner

from .functions import Problem

SAMPLERS = {"OptunaSampler": OptunaSampler, "GPSampler": optuna.samplers.GPSampler}
SETTINGS = ("one objective", "two constraints", "two objectives")
WARM_UP = 2  # suggestions left untimed, which load modules and give a sampler its warm start


def measure(sampler: str, setting: str, n_trials: int, n_timed: int) -> float:
    """Return the mean time of a trial whose objective costs next to nothing."""
    problem = Problem("development", "hartmann-6", 0)

    def objective(trial: optuna.Trial) -> list[float]:
        x = np.array([trial.suggest_float(f"x{i}", 0, 1) for i in range(problem.n_dims)])
        if setting == "two constraints":
            trial.set_constraint("ball", x @ x - 2)
            trial.set_constraint("wave", np.sin(3 * x[0]) * x[1] - 0.5)
        return [problem(x), problem(x[::-1])][: len(directions)]

    directions = ["minimize"] * (2 if setting == "two objectives" else 1)
    study = optuna.create_study(directions=directions, sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials - WARM_UP - n_timed // 2)
    study.sampler = SAMPLERS[sampler](seed=0)
    study.optimize(objective, WARM_UP)
    with threadpool_limits(1):
        start = time.perf_counter()
        study.optimize(objective, n_timed)
    return 1e3 * (time.perf_counter() - start) / n_timed


def main() -> None:
    n_trials, n_timed = (16, 2) if runner.parser(__doc__).parse_args().quick else (60, 16)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    times = {name: {setting: measure(name, setting, n_trials, n_timed) for setting in SETTINGS} for name in SAMPLERS}
    table = pd.DataFrame(times)
    table["times faster"] = table["GPSampler"] / table["OptunaSampler"]
    runner.show(f"Milliseconds per suggestion after {n_trials} trials", table)


if __name__ == "__main__":
    main()
