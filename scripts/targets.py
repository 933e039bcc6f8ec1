"""Log loss on rare classes, and deviance on counts and amounts, beside a GLM and boosting with the matching loss."""

import argparse
import time
import warnings
from typing import Any

import pandas as pd
from sklearn import linear_model, metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from . import datasets, methods, runner, target_tables

PEERS = {
    "imbalanced": ["glm", "interpret-core", "catboost"],
    "counts": ["glm", "lightgbm", "catboost"],
    "amounts": ["glm", "lightgbm", "catboost"],
}
UNSCALED_ROWS = 1500
PENALTIES = [1e-4, 1e-3, 1e-2, 1e-1, 1]


def glm(kind: str, text: list[str], rows: int) -> Any:
    """Return a generalised linear model on one-hot levels, whose ridge penalty is cross-validated."""
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
        remainder=make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
    )
    if kind == "imbalanced":
        model, grid = linear_model.LogisticRegression(), {"C": [1 / (rows * alpha) for alpha in PENALTIES]}
    else:
        model = linear_model.PoissonRegressor() if kind == "counts" else linear_model.GammaRegressor()
        grid = {"alpha": PENALTIES}
    scoring = "neg_log_loss" if kind == "imbalanced" else None
    return make_pipeline(encoder, GridSearchCV(model.set_params(solver="newton-cholesky"), grid, scoring=scoring, cv=3))


def estimator(kind: str, method: str, text: list[str], rows: int, seed: int) -> Any:
    if method == "glm":
        return glm(kind, text, rows)
    if method == "interpret-core":
        from interpret.glassbox import ExplainableBoostingClassifier

        return ExplainableBoostingClassifier(outer_bags=2, random_state=seed, n_jobs=1)  # Its 14 bags take minutes.
    model = (methods.classifier if kind == "imbalanced" else methods.regressor)(method, seed, 1)
    if method == "lightgbm":
        model.set_params(objective="poisson" if kind == "counts" else "gamma")
    if method == "catboost":
        model.set_params(cat_features=text, **{"loss_function": "Poisson"} if kind == "counts" else {})
    return model


def measure(kind: str, name: str, method: str, seed: int) -> runner.Task:
    X, X_test, y, y_test = target_tables.split(name, seed)
    text = list(X.select_dtypes(exclude=["number", "bool"]))
    if method != "fastmegp":  # Not every peer takes gaps in categories, so they become a level.
        both = pd.concat([X, X_test])
        both[text] = both[text].astype(object).fillna("(gap)").astype(str).astype("category")
        X, X_test = both[: len(X)], both[len(X) :]
    model = estimator(kind, method, text, len(X), seed)
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        model.fit(X, y)
        result = {"seconds": time.process_time() - start, "chosen": getattr(model, "loss_", "")}
        if kind == "imbalanced":
            return result | {"loss": metrics.log_loss(y_test, model.predict_proba(X_test))}
        predicted = model.predict(X_test).clip(y.mean() / 1000)  # Deviance has no value at 0.
    power = 1 if kind == "counts" else 2
    deviance = metrics.mean_tweedie_deviance(y_test, predicted, power=power)
    return result | {"loss": deviance, "r2": metrics.r2_score(y_test, predicted)}


def unscaled(name: str, loss: str, data_dir: str) -> runner.Task:
    """The scoreboard centres its targets, which rules out a log link. Here they keep their own units."""
    X, X_test, y, y_test = train_test_split(*datasets.fetch(name, data_dir), random_state=datasets.SEEDS[0])
    model, start = methods.regressor("fastmegp", 0, 1).set_params(loss=loss), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        model.fit(X[:UNSCALED_ROWS], y[:UNSCALED_ROWS])
    seconds = time.process_time() - start
    return {
        "seconds": seconds,
        "r2": model.score(X_test[:10_000], y_test[:10_000]),
        "log link": model.loss_ != "squared_error",
    }


def compare_unscaled(args: argparse.Namespace) -> None:
    sets = datasets.catalogue(args.quick).query("group == 'real'")
    tasks = [
        {"name": name, "loss": loss, "data_dir": str(args.data_dir)}
        for name in sets.index
        for loss in ("auto", "squared_error")
    ]
    runs = runner.run("unscaled", unscaled, tasks, args)
    summary = runs.groupby("loss").agg({"r2": "mean", "seconds": "sum", "log link": "sum"})
    held_out = runs[runs.name.map(sets.held_out)].groupby("loss").r2.mean()
    runner.show(f"Mean test R² on {len(sets)} real sets", summary.assign(**{"r2, held out": held_out}))


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=[*PEERS, "unscaled"], choices=[*PEERS, "unscaled"])
    parser.add_argument("--methods", nargs="+", help="by default, fastmegp and each kind's peers")
    parser.add_argument("--splits", type=int, default=1)
    args = parser.parse_args()
    for kind in PEERS:  # Compiling is not part of a fit's time.
        measure(kind, f"generated-{kind}", "fastmegp", 0)
    if "unscaled" in args.parts:
        compare_unscaled(args)
    for kind in [kind for kind in PEERS if kind in args.parts]:
        tasks = [
            {"kind": kind, "name": name, "method": method, "seed": seed}
            for method in args.methods or ["fastmegp", *PEERS[kind]]
            for name in ([f"generated-{kind}"] if args.quick else target_tables.KINDS[kind])
            for seed in datasets.SEEDS[: args.splits]
        ]
        runs = runner.run("targets", measure, tasks, args)
        losses = runs.pivot_table("loss", "name", "method")
        rows = {"mean": losses.mean(), "mean, held out": losses[losses.index.isin(target_tables.HELD_OUT)].mean()}
        if "glm" in losses:
            rows["worst ratio to the GLM"] = losses.div(losses.glm, axis=0).max()
        rows["CPU seconds"] = runs.groupby("method").seconds.sum() / args.splits
        runner.show(f"Test log loss or deviance: {kind}", pd.concat([losses, pd.DataFrame(rows).T]))


if __name__ == "__main__":
    main()
