"""The speed of `from_paper()`: beside the authors' package, by threads, by rows, predicting and starting up."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from . import datasets, measures, methods, runner

PARTS = ["authors", "threads", "memory", "predict", "startup"]
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")
_FIRST_FIT = """
import json, time
start = time.perf_counter()
from sklearn.datasets import load_diabetes
from fastmegp import MEGPRegressor
X, y = load_diabetes(return_X_y=True)
imported = time.perf_counter()
{maker}(random_state=0).fit(X, y)
print(json.dumps(dict(imports=imported - start, fit=time.perf_counter() - imported)))
"""


def beside_authors(dataset: str, data_dir: str, python: str | None) -> runner.Task:
    X, X_test, y, y_test = parts = datasets.split(dataset, datasets.SEEDS[0], data_dir)
    methods.regressor("paper", 0, 1).fit(X, y)
    fits = [runner.timed(methods.regressor("paper", seed, 1).fit, X, y) for seed in range(15)]
    scores = [model.score(X_test, y_test) for model, _ in fits]
    result = {"seconds": np.median([seconds for _, seconds in fits]), "r2": np.mean(scores), "r2 sd": np.std(scores)}
    if python:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := f"{folder}/split.npz", *parts)
            script = str(Path(__file__).with_name("authors_package.py"))
            theirs = measures.in_process("-P", script, path, python=python, **_ONE_THREAD)
        result |= {f"their {key}": value for key, value in theirs.items()}
    return result


def by_threads(rows: int) -> runner.Task:
    X, y = measures.generated(rows, 10)
    result = {}
    for threads in (1, 2):
        methods.regressor("paper", 0, threads).fit(X[:1000], y[:1000])
        seeds = range(7 if rows <= 10_000 else 1)
        result[str(threads)] = np.median(
            [runner.timed(methods.regressor("paper", s, threads).fit, X, y)[1] for s in seeds]
        )
    return result | {"speed-up": result["1"] / result["2"], "µs per row": 1e6 * result["1"] / rows}


def memory(rows: int) -> runner.Task:
    """Peak memory above the imports, loading the cached kernels included."""
    X, y = measures.generated(rows, 10)
    return {"MB": measures.peak_megabytes(partial(methods.regressor("paper", 0, 2).fit, X, y))[2]}


def predicting(method: str, rows: int) -> runner.Task:
    X, new = measures.generated(2000, 10), measures.generated(rows, 10, seed=1)[0]
    result = {}
    for name in (method, "histgb"):
        model = methods.regressor(name, 0, 2).fit(*X)
        result["ms" if name == method else "histgb ms"] = (
            1e3 * runner.timed(model.predict, new, repeats=3 if rows > 1 else 200)[1]
        )
    return result | {"ratio": result["ms"] / result["histgb ms"]}


def startup(maker: str) -> runner.Task:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (
            measures.in_process("-c", _FIRST_FIT.format(maker=maker), NUMBA_CACHE_DIR=cache) for _ in range(2)
        )
    return {"imports": warm["imports"], "first fit ever": cold["fit"], "first fit, cached": warm["fit"]}


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=" ".join(PARTS))
    parser.add_argument("--authors-python", help="an interpreter that has evolutionary-forest; see authors_package.py")
    args = parser.parse_args()
    names = ["generated-1"] if args.quick else ["522_pm10", "586_fri_c3_1000_25"]
    sizes = [100] if args.quick else [50, 100, 300, 1000, 5000, 10_000, 30_000, 100_000]
    jobs = {
        "authors": (
            partial(beside_authors, data_dir=str(args.data_dir), python=args.authors_python),
            [{"dataset": name} for name in names],
        ),
        "threads": (by_threads, [{"rows": rows} for rows in sizes]),
        "memory": (partial(measures.isolated, memory), [{"rows": rows} for rows in sizes[:1] + sizes[3:6:2]]),
        "predict": (
            predicting,
            [{"method": m, "rows": n} for m in ("paper", "fastmegp") for n in (1, 1000 if args.quick else 1_000_000)],
        ),
        "startup": (startup, [{"maker": maker} for maker in ("MEGPRegressor", "MEGPRegressor.from_paper")]),
    }
    for part in args.parts:
        table: pd.DataFrame = runner.run(f"engine-{part}", *jobs[part], args)
        runner.show(part, table)
        if "their seconds" in table:
            print(f"{gmean(table['their seconds'] / table.seconds):,.0f} times as fast, as a geometric mean")


if __name__ == "__main__":
    main()
