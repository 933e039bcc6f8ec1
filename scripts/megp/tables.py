"""Table 2, Figure 9 and the grid ablation: Wilcoxon rank-sum tallies of test R² over 80/20 splits."""

import argparse
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import ranksums

from fastmegp import MEGPRegressor

from .. import datasets, runner
from .descriptors import BestHundred, BetaVAE

# A trailing + means reference points. In Table 2 only the paper's own method has them.
TABLE_2 = ["kpca-cosine+", "tsne-cosine", "pca", "kpca-rbf", "kpca-poly", "tsne", "vae", "isomap", "spectral"]
FIGURE_9 = ["kpca-cosine", "pca", "kpca-rbf", "kpca-poly", "vae", "isomap"]
METHODS = list(dict.fromkeys([*TABLE_2, *FIGURE_9, *(f"{name}+" for name in FIGURE_9), "best-100"]))
# The slower a method, the smaller its protocol. Each protocol's runs are among those of the larger ones.
WHOLE = ["kpca-cosine+", "kpca-cosine", "pca"]
MIDDLE = ["pca+", "best-100", "kpca-rbf", "kpca-poly", "vae", "isomap", "spectral"]
SMALL_SETS = [
    "229_pwLinear",
    "522_pm10",
    "547_no2",
    "561_cpu",
    "579_fri_c0_250_5",
    "582_fri_c1_500_25",
    "602_fri_c3_250_10",
    "627_fri_c2_500_10",
]


def fitted(dataset: str, method: str, run: int, data_dir: str, **overrides: int) -> tuple[MEGPRegressor, float]:
    """Return one run's model and its test R²."""
    X, X_test, y, y_test = datasets.split(dataset, run, data_dir, train_size=0.8)
    name = method.removesuffix("+")
    descriptor = {"vae": BetaVAE(), "best-100": BestHundred()}.get(name, name)
    if dataset.startswith("generated"):
        overrides = {"population_size": 40, "generations": 2} | overrides
    alpha = 0.1 if method.endswith("+") else None
    model = MEGPRegressor.from_paper(
        descriptor=descriptor, reference_alpha=alpha, random_state=run, n_jobs=1, **overrides
    )
    return model, model.fit(X, y).score(X_test, y_test)


def measure(dataset: str, method: str, run: int, data_dir: str) -> runner.Task:
    return {"r2": fitted(dataset, method, run, data_dir)[1]}


def protocol(method: str, args: argparse.Namespace) -> tuple[list[str], int]:
    """Return the sets and the number of runs: 108 and 30, or 24 and 30, or 8 and 10."""
    sets = datasets.catalogue(args.quick).query("group != 'classification' and rows < 10_000")
    if args.quick or args.whole or method in WHOLE:
        return list(sets.index), 3 if args.quick else 30
    if method in MIDDLE:
        others = sets.query("rows <= 1000").index.difference(SMALL_SETS)
        return SMALL_SETS + [others[i * len(others) // 16] for i in range(16)], 30
    return SMALL_SETS, 10


def scores(method: str, args: argparse.Namespace) -> pd.DataFrame:
    """Return test R² as runs by sets."""
    names, runs = protocol(method, args)
    tasks = [{"dataset": name, "method": method, "run": run} for name in names for run in range(runs)]
    table = runner.run(f"megp-{method}", partial(measure, data_dir=str(args.data_dir)), tasks, args)
    return table.pivot(index="run", columns="dataset", values="r2")


def compare(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, float]:
    """Count the sets where `first` is better, similar and worse at the 5% level, on the runs that both have.

    The paper's test ignores that both methods saw the same splits. The share of splits won does not, so it sees more.
    """
    first, second = first.align(second, join="inner")
    statistic, p = ranksums(first, second)
    better, worse = int(sum((p < 0.05) & (statistic > 0))), int(sum((p < 0.05) & (statistic < 0)))
    return {
        "better": better,
        "similar": len(p) - better - worse,
        "worse": worse,
        "splits won": float(np.mean(np.sign(first - second).to_numpy()) + 1) / 2,
        "mean gain in median R²": (first.median() - second.median()).mean(),
    }


def report(args: argparse.Namespace) -> None:
    results = {method: scores(method, args) for method in args.methods}
    for title, pairs in {
        "Table 2": combinations(TABLE_2, 2),
        "Figure 9: reference points on against off": [(f"{name}+", name) for name in FIGURE_9],
        "The grid against the best hundred": [("kpca-cosine+", "best-100")],
    }.items():
        rows = {f"{a} against {b}": compare(results[a], results[b]) for a, b in pairs if {a, b} <= set(results)}
        if rows:
            runner.show(title, pd.DataFrame(rows).T)
