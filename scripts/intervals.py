"""90% prediction intervals on counts, amounts and PMLB's real sets, beside conformalised quantile LightGBM."""

import logging
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from . import datasets, methods, runner, target_tables

COVERAGE = 0.9
TRAINING_ROWS, TEST_ROWS = 2000, 4000  # at most
FIFTHS = [f"fifth {i}" for i in range(1, 6)]


def catalogue(quick: bool) -> pd.DataFrame:
    """List the tables, indexed by name, with `group` and `held_out`."""
    if quick:
        return pd.DataFrame({"group": "counts", "held_out": [False, True]}, ["generated-counts", "generated-1"])
    names = {name: kind for kind in ("counts", "amounts") for name in target_tables.KINDS[kind]}
    tables = pd.DataFrame({"group": names}).assign(held_out=lambda frame: frame.index.isin(target_tables.HELD_OUT))
    return pd.concat([tables, datasets.catalogue().query("group == 'real'")[["group", "held_out"]]])


def table(name: str, data_dir: str) -> tuple[pd.DataFrame, np.ndarray]:
    raw = name in target_tables.TABLES or name == "generated-counts"
    X, y = target_tables.table(name) if raw else datasets.fetch(name, data_dir)
    return pd.DataFrame(X), np.asarray(y, np.float64)


def split(X: pd.DataFrame, y: np.ndarray, seed: int) -> list[Any]:
    rows = min(TRAINING_ROWS, len(y) * 3 // 4)
    return train_test_split(X, y, train_size=rows, test_size=min(TEST_ROWS, len(y) - rows), random_state=seed)


def mapie(X: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return predictions and intervals. A quarter of the rows calibrate them, or the 21 that MAPIE needs."""
    from mapie.regression import ConformalizedQuantileRegressor

    logging.disable(logging.INFO)  # It remarks on every pair of ends that cross.
    both = pd.get_dummies(pd.concat([X, new])).to_numpy(np.float64)
    X_fit, X_aside, y_fit, y_aside = train_test_split(both[: len(y)], y, test_size=max(len(y) // 4, 21), random_state=0)
    # With its usual leaves of 20 rows, LightGBM could not split a small table at all.
    booster = methods.regressor("lightgbm", seed, 1).set_params(min_child_samples=min(20, max(len(y_fit) // 8, 2)))
    model = ConformalizedQuantileRegressor(booster.set_params(objective="quantile", alpha=0.5), COVERAGE)
    predicted, ends = model.fit(X_fit, y_fit).conformalize(X_aside, y_aside).predict_interval(both[len(y) :])
    return predicted, np.sort(ends[:, :, 0])


def judged(predicted: np.ndarray, ends: np.ndarray, y: np.ndarray, seen: np.ndarray) -> runner.Task:
    """Return the interval score, and the share covered in all rows and in each fifth of the predictions.

    An unbounded end would make the mean score infinite, so it counts as the furthest target, `seen` or not.
    """
    low, high = np.nan_to_num(ends, neginf=min(y.min(), seen.min()), posinf=max(y.max(), seen.max())).T
    missed = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    fifths = np.array_split(missed[np.argsort(predicted, kind="stable")] == 0, 5)
    return {
        "score": np.mean(high - low + 2 / (1 - COVERAGE) * missed),
        "covered": np.mean(missed == 0),
        "unbounded": np.isinf(ends).any(axis=1).mean(),
    } | dict(zip(FIFTHS, map(np.mean, fifths), strict=True))


def measure(dataset: str, method: str, seed: int, data_dir: str) -> runner.Task:
    X, X_test, y, y_test = split(*table(dataset, data_dir), seed)
    if method == "mapie":
        return judged(*mapie(X, y, X_test, seed), y_test, y)
    model = methods.regressor(method, seed, 1).fit(X, y)
    return judged(model.predict(X_test), model.predict_interval(X_test, COVERAGE), y_test, y)


def seeds(rows: int) -> tuple[int, ...]:
    """Small tables have few test rows, and so get more splits."""
    return datasets.SEEDS[: 2 if rows > 4000 else 3 if rows > 1500 else 5 if rows > 300 else 10]


def by_table(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.drop(columns=["method", "seed"]).groupby("dataset").mean()


def main() -> None:
    args = runner.parser(__doc__).parse_args()
    sets, data_dir = catalogue(args.quick), str(args.data_dir)
    splits = [(name, seed) for name in sets.index for seed in seeds(len(table(name, data_dir)[1]))]
    results = {}
    for method in "fastmegp", "mapie":
        tasks = [{"dataset": name, "method": method, "seed": seed} for name, seed in splits[:: 10 if args.quick else 1]]
        results[method] = by_table(runner.run(f"intervals-{method}", partial(measure, data_dir=data_dir), tasks, args))
    ratio = results["fastmegp"].score / results["mapie"].score
    runner.show("Each table", results["fastmegp"].assign(score=ratio).rename(columns={"score": "score / MAPIE's"}))
    groups = [sets.group, sets.held_out]
    ratios = ratio.groupby(groups).agg(["size", "median", lambda x: np.exp(np.log(x).mean()), lambda x: (x < 1).sum()])
    runner.show("Interval score over MAPIE's", ratios.set_axis(["tables", "median", "geometric mean", "won"], axis=1))
    for method, result in results.items():
        within = ((result[FIFTHS] - COVERAGE).abs() <= 0.05 + 1e-9).mean(axis=1)
        shares = result.drop(columns="score").assign(**{"fifths within 85-95%": within})
        runner.show(f"Coverage of {method}", shares.groupby(groups).mean())


if __name__ == "__main__":
    main()
