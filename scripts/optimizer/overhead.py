"""Milliseconds to ask for and tell one point, by the number of observations. Run it on an idle machine.

Every method continues from the same observations of Hartmann-6: a run of ours, topped up with random points.
"""

import time
import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fastmegp import minimize
from scripts import runner

from .functions import Problem
from .methods import METHODS, OURS, REFERENCE, SLOW, Point, unit_cube

WARM_UP = 2  # suggestions left untimed, which load modules and give a method its warm start


def measure(method: str, n_observations: int, seed: int, n_timed: int) -> runner.Task:
    """Return the mean time from one evaluation's end to the next one's start."""
    problem = Problem("development", "hartmann-6", seed)
    space = unit_cube(problem.n_dims)
    n_earlier = n_observations - WARM_UP - n_timed // 2
    points = minimize(problem, [(0, 1)] * problem.n_dims, min(n_earlier, 200), random_state=seed).x_iters
    points += list(np.random.default_rng(seed).random((n_earlier - len(points), problem.n_dims)))
    earlier = [(dict(zip(space, x.tolist(), strict=True)), problem(x)) for x in points]
    clock = []

    def objective(point: Point) -> float:
        start = time.perf_counter()
        value = problem(np.array([point[name] for name in space]))
        clock.append((start, time.perf_counter()))
        return value

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        METHODS[method](objective, space, WARM_UP + n_timed, seed, earlier=earlier)
    starts, ends = np.transpose(clock)
    return {"ms": 1e3 * (starts[WARM_UP:] - ends[WARM_UP - 1 : -1]).mean()}


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=[m for m in METHODS if m != "random"])
    args = parser.parse_args()
    frames = []
    for method in dict.fromkeys([OURS, REFERENCE, *args.methods]):
        sizes = [16] if args.quick else [60, 200, 2000] if method in (OURS, "optuna-tpe") else [60, 200]
        n_seeds, n_timed = (1, 2) if args.quick or method in SLOW else (5, 12)
        wanted = [
            {"method": method, "n_observations": size, "seed": seed, "n_timed": n_timed}
            for size in sizes
            for seed in range(n_seeds)
        ]
        frames.append(runner.run(f"overhead-{method}", measure, wanted, args))
    table = pd.concat(frames).pivot_table("ms", "method", "n_observations", "median", sort=False)
    runner.show("Milliseconds per suggestion", table)
    runner.show(f"Times faster than {REFERENCE}", table.loc[REFERENCE] / table)


if __name__ == "__main__":
    main()
