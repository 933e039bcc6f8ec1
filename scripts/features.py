"""A ridge on ten evolved features: `MEGPTransformer` beside gplearn's `SymbolicTransformer`, on 20 sets."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastmegp import MEGPTransformer

from . import datasets, runner


def measure(dataset: str, method: str, data_dir: str) -> runner.Task:
    seed = datasets.SEEDS[0]
    X, X_test, y, y_test = datasets.split(dataset, seed, data_dir)
    if method == "gplearn":
        from gplearn.genetic import SymbolicTransformer

        features = SymbolicTransformer(n_components=10, random_state=seed)
    else:
        features = MEGPTransformer(10, n_jobs=1, random_state=seed)
    model = make_pipeline(features, StandardScaler(), RidgeCV(np.logspace(-3, 3, 13)))
    return {"r2": model.fit(X, y).score(X_test, y_test)}


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--methods", nargs="+", default=["fastmegp", "gplearn"])
    args = parser.parse_args()
    sets = datasets.catalogue(args.quick).query("group != 'classification' and rows < 10_000")
    names = sets.groupby("group").sample(1 if args.quick else 10, random_state=0).index
    call = partial(measure, data_dir=str(args.data_dir))
    runs = {
        m: runner.run(f"features-{m}", call, [{"dataset": n, "method": m} for n in names], args) for m in args.methods
    }
    scores = pd.DataFrame({method: table.set_index("dataset").r2 for method, table in runs.items()})
    runner.show("Test R²", scores)
    runner.show("Sets won", scores.idxmax(axis=1).value_counts())


if __name__ == "__main__":
    main()
