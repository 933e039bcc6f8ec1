"""Regret after 60 evaluations of test functions, relative to Optuna's GPSampler."""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from scripts import runner

from .functions import SUITES, Problem
from .methods import METHODS, OURS, REFERENCE, SLOW, Point, record, unit_cube

FLOOR = 1e-4  # of a random point's median regret
MAIN_SUITES = ("development", "held-out")
OTHER_SUITES = ("further", "noisy", "rotated", "12-d")


def measure(method: str, suite: str, function: str, seed: int, n_calls: int, **options: Any) -> runner.Task:
    """Return the true regret of a run's best reading, as a share of a random point's median regret."""
    problem = Problem(suite, function, seed)
    space = unit_cube(problem.n_dims)

    def vector(point: Point) -> np.ndarray:
        return np.array([point[name] for name in space])

    def regret(point: Point) -> float:
        return float(problem.regret(vector(point))) / problem.typical

    points, values, outcome = record(method, lambda x: problem(vector(x)), space, n_calls, seed, **options)
    result = {"regret": regret(points[values.argmin()])}
    if method == OURS and suite == "noisy":
        result["recommended"] = regret(outcome.recommend().x)
    return result


def tasks(suites: Sequence[str], n_seeds: int, args: argparse.Namespace) -> list[runner.Task]:
    """List the runs of the given suites."""
    return [
        {"suite": suite, "function": function, "seed": seed, "n_calls": 12 if args.quick else 60}
        for seed in range(1 if args.quick else n_seeds)
        for suite in suites
        for function in list(SUITES[suite])[: 1 if args.quick else None]
    ]


def medians(runs: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return each function's median regret, floored, with a column for each value of `by`."""
    return runs.pivot_table("regret", ["suite", "function"], by, "median", sort=False).clip(lower=FLOOR)


def relative(table: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Return each suite's geometric mean, over its functions, of regret relative to one column."""
    return np.exp(np.log(table.div(table[reference], axis=0)).groupby("suite", sort=False).mean())


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--slow-seeds", type=int, default=1, help=f"seeds for {' and '.join(SLOW)}")
    args = parser.parse_args()
    frames = []
    for method in dict.fromkeys([REFERENCE, *args.methods]):
        if method in SLOW:
            wanted = tasks(MAIN_SUITES, args.slow_seeds, args)
        else:
            wanted = tasks(MAIN_SUITES + OTHER_SUITES, args.seeds, args)
        frames.append(runner.run(f"regret-{method}", measure, [t | {"method": method} for t in wanted], args))
    runs = pd.concat(frames)
    if "recommended" in runs:
        advised = runs.dropna().assign(method=f"{OURS}, recommended", regret=lambda rows: rows.recommended)
        runs = pd.concat([runs, advised])
    table = medians(runs[~runs.method.isin(SLOW)], "method")
    runner.show("Median regret, as a share of a random point's", table)
    runner.show(f"Regret relative to {REFERENCE}", relative(table, REFERENCE).T)
    shared = medians(runs[runs.suite.isin(MAIN_SUITES) & (runs.seed < args.slow_seeds)], "method")
    runner.show("The same, over the seeds that every method ran", relative(shared, REFERENCE).T)


if __name__ == "__main__":
    main()
