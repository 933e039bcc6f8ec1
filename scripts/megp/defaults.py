"""The paper's ablations on `MEGPRegressor`'s own defaults, with the sets and seeds that are open to tuning."""

import argparse
from functools import partial
from typing import Any

import pandas as pd

from fastmegp import MEGPRegressor

from .. import datasets, runner

VARIANTS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "no reference points": {"reference_alpha": None},
    "pca": {"descriptor": "pca", "reference_alpha": None},
    "one elite": {"grid_size": 1},
}


def measure(dataset: str, variant: str, seed: int, data_dir: str) -> runner.Task:
    X, X_test, y, y_test = datasets.split(dataset, seed, data_dir)
    return {"r2": MEGPRegressor(random_state=seed, n_jobs=1, **VARIANTS[variant]).fit(X, y).score(X_test, y_test)}


def report(args: argparse.Namespace) -> None:
    # On larger tables the defaults keep so few elites that the map hardly matters.
    sets = datasets.catalogue(args.quick).query("group != 'classification' and rows <= 2000 and not held_out")
    tasks = [
        {"dataset": name, "variant": variant, "seed": seed}
        for seed in range(1 if args.quick else 15)
        for name in sets.index
        for variant in VARIANTS
    ]
    runs = runner.run("megp-defaults", partial(measure, data_dir=str(args.data_dir)), tasks, args)
    scores = runs.pivot_table("r2", "dataset", "variant", "median")
    gains = scores.sub(scores["defaults"], axis=0).drop(columns="defaults").groupby(sets.group)
    table = pd.concat({"mean": gains.mean(), "standard error": gains.sem()}).T
    runner.show(f"Gain in median test R² over the defaults, on {len(scores)} sets", table)
