"""The default regressor's fit time beside CatBoost's, and predict time beside HistGradientBoosting's."""

from functools import partial

import pandas as pd
from scipy.stats import gmean

from . import datasets, measures, methods, runner


def on_set(dataset: str, threads: int, data_dir: str) -> runner.Task:
    X, X_test, y, _ = datasets.split(dataset, datasets.SEEDS[0], data_dir)
    fits = {m: runner.timed(methods.regressor(m, 0, threads).fit, X, y) for m in ("fastmegp", "catboost", "histgb")}
    ours, theirs = (runner.timed(fits[m][0].predict, X_test, repeats=3)[1] for m in ("fastmegp", "histgb"))
    seconds = fits["fastmegp"][1]
    return {"seconds": seconds, "fit speed-up": fits["catboost"][1] / seconds, "predict speed-up": theirs / ours}


def at_scale(method: str, rows: int, columns: int, threads: int) -> runner.Task:
    X, y = measures.generated(rows, columns)
    model, seconds, peak = measures.peak_megabytes(partial(methods.regressor(method, 0, threads).fit, X, y))
    score = model.score(*measures.generated(2000, columns, seed=1))
    return {"seconds": seconds, "data MB": X.nbytes / 1e6, "peak MB above data and imports": peak, "r2": score}


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["sets", "scale"], help="sets, scale")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    methods.regressor("fastmegp", 0, args.threads).fit(*measures.generated(3000, 5)).predict([[0.5] * 5] * 9000)
    if "sets" in args.parts:
        sets = datasets.catalogue(args.quick).query("group != 'classification'")
        tasks = [{"dataset": name, "threads": args.threads} for name in sets.index]
        runs = runner.run("speed-sets", partial(on_set, data_dir=str(args.data_dir)), tasks, args)
        runs = runs.set_index("dataset").drop(columns="threads")
        parts = {"all": runs, **dict(list(runs.groupby(sets.group))), "over 2,000 rows": runs[sets.rows > 2000]}
        means = {name: part.apply(gmean) for name, part in parts.items() if len(part)}
        runner.show("Geometric means over the sets", pd.DataFrame(means | {"least": runs.min(), "most": runs.max()}).T)
    if "scale" in args.parts:
        shapes = [(500, 5)] if args.quick else [(3000, 20), (30_000, 20), (1_000_000, 20), (200, 5000)]
        tasks = [
            {"method": method, "rows": rows, "columns": columns, "threads": args.threads}
            for rows, columns in shapes
            for method in (["fastmegp", "catboost"] if columns < 1000 else ["fastmegp"])
        ]
        runner.show("Generated tables", runner.run("speed-scale", partial(measures.isolated, at_scale), tasks, args))


if __name__ == "__main__":
    main()
