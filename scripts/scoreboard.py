"""Test accuracy on the 119 regression and 30 classification sets, by SRBench's protocol."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score
from sklearn.preprocessing import LabelEncoder

from . import datasets, methods, runner

REGRESSORS = ["fastmegp", "paper", "catboost", "lightgbm", "xgboost", "pyoperon"]
CLASSIFIERS = ["fastmegp", "histgb", "catboost"]
SRBENCH_HELP = "docs/csv/blackbox_results.csv from github.com/cavalab/srbench, to set beside ours"


def regress(dataset: str, method: str, seed: int, data_dir: str) -> runner.Task:
    X, X_test, y, y_test = datasets.split(dataset, seed, data_dir)
    model = methods.operon(X, y, seed, 1) if method == "pyoperon" else methods.regressor(method, seed, 1)
    predicted = model.fit(X, y).predict(X_test)
    # A peer's non-finite prediction counts as the training mean.
    result = {"r2": r2_score(y_test, np.nan_to_num(predicted, posinf=0, neginf=0))}
    if method == "pyoperon":
        result["nodes"] = int(model.stats_["model_length"])
    if method == "fastmegp":
        low, high = model.predict_interval(X_test, coverage=0.9).T
        result |= {"coverage": np.mean((low <= y_test) & (y_test <= high)), "cv_score": model.cv_score_}
    return result


def classify(dataset: str, method: str, seed: int, data_dir: str) -> runner.Task:
    X, X_test, y, y_test = datasets.split(dataset, seed, data_dir)
    labels = LabelEncoder().fit(np.concatenate([y, y_test]))
    model = methods.classifier(method, seed, 1).fit(X, y)
    probabilities = np.zeros((len(y_test), len(labels.classes_)))
    probabilities[:, labels.transform(model.classes_)] = model.predict_proba(X_test)
    return {
        "accuracy": np.mean(probabilities.argmax(axis=1) == labels.transform(y_test)),
        "log_loss": log_loss(y_test, probabilities, labels=labels.classes_),
    }


def seeds(method: str, rows: int, group: str) -> tuple[int, ...]:
    """SRBench's ten seeds; three for sets over 2,000 rows and for classification; one for pyoperon."""
    if method == "pyoperon":
        return datasets.SEEDS[:1]
    return datasets.SEEDS[: 3 if rows > 2000 or group == "classification" else 10]


def results(
    measure: Callable[..., runner.Task], method: str, sets: pd.DataFrame, args: argparse.Namespace
) -> pd.DataFrame:
    tasks = [
        {"dataset": row.Index, "method": method, "seed": seed}
        for row in sets.itertuples()
        for seed in seeds(method, row.rows, row.group)[: 1 if args.quick else None]
    ]
    return runner.run(f"{measure.__name__}-{method}", partial(measure, data_dir=str(args.data_dir)), tasks, args)


def published(path: str) -> pd.DataFrame:
    """SRBench's median test R², as sets by methods."""
    return pd.read_csv(path).pivot(index="dataset", columns="algorithm", values="r2_test").add_prefix("SRBench ")


def by_group(scores: pd.DataFrame, sets: pd.DataFrame) -> pd.DataFrame:
    """Average a sets-by-methods table over each group, its held-out third and the large real sets."""
    sets = sets.loc[scores.index]
    parts = {}
    for group in sets.group.unique():
        parts[group] = sets.group == group
        parts[f"{group}, held out"] = parts[group] & sets.held_out
    parts["real, 10,000+ rows"] = (sets.group == "real") & (sets.rows >= 10_000)
    return pd.DataFrame({name: scores[part].mean(skipna=False) for name, part in parts.items() if part.any()})


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--methods", nargs="+", default=sorted({*REGRESSORS, *CLASSIFIERS}))
    parser.add_argument("--groups", nargs="+", default=["real", "friedman", "classification"])
    parser.add_argument("--srbench", help=SRBENCH_HELP)
    args = parser.parse_args()
    sets = datasets.catalogue(args.quick)
    sets = sets[sets.group.isin(args.groups)]
    for measure, names in ((regress, REGRESSORS), (classify, CLASSIFIERS)):
        chosen = sets[(sets.group == "classification") == (measure is classify)]
        runs = [results(measure, name, chosen, args) for name in names if name in args.methods and len(chosen)]
        if not runs:
            continue
        medians = pd.concat(runs).drop(columns="seed").groupby(["dataset", "method"]).median()
        for column in medians:
            scores = medians[column].dropna().unstack()
            if column == "r2" and args.srbench:
                scores = scores.join(published(args.srbench))
            table = by_group(scores, sets)
            runner.show(f"{column}: mean over sets of the median over seeds", table.sort_values(table.columns[0]))


if __name__ == "__main__":
    main()
