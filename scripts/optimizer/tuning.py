"""Mean rank after 60 evaluations of real tuning tasks with mixed spaces.

Each seed draws its own training and validation rows, and every method tunes on the same ones.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn import datasets, metrics
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC, SVR

import fastmegp
from fastmegp import Categorical, Integer, Real
from scripts import runner

from .methods import METHODS, SLOW, Point, record


def split(name: str, n_train: int, seed: int) -> tuple[np.ndarray, ...]:
    """Return standardised training and validation rows of one of scikit-learn's data sets."""
    if name == "friedman":
        X, y = datasets.make_friedman1(500, noise=1, random_state=0)
    else:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    labels = y if name in ("digits", "breast_cancer") else None
    X_train, X_valid, y_train, y_valid = train_test_split(
        X, scale(y) if labels is None else y, train_size=n_train, test_size=240, stratify=labels, random_state=seed
    )
    scaler = StandardScaler().fit(X_train)
    return scaler.transform(X_train), scaler.transform(X_valid), y_train, y_valid


def error_rate(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return (model.predict(X) != y).mean()


def log_loss(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return metrics.log_loss(y, model.predict_proba(X))


def squared_error(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return ((model.predict(X) - y) ** 2).mean()


def boosting(kind: str) -> Callable[..., Any]:
    def build(**params: Any) -> Any:
        import lightgbm

        return getattr(lightgbm, kind)(max_bin=31, n_jobs=1, verbose=-1, random_state=0, **params)

    return build


SVM = {
    "kernel": Categorical(["rbf", "poly", "sigmoid"]),
    "C": Real(1e-2, 1e3, log=True),
    "gamma": Real(1e-4, 1, log=True),
    "degree": Integer(2, 5),
    "coef0": Real(-1, 1),
}
BOOSTING = {
    "n_estimators": Integer(5, 40),
    "learning_rate": Real(0.01, 1, log=True),
    "num_leaves": Integer(2, 32, log=True),
    "min_child_samples": Integer(2, 60, log=True),
    "colsample_bytree": Real(0.1, 1),
    "reg_lambda": Real(1e-3, 100, log=True),
    "extra_trees": Categorical([False, True]),
}
MLP = {
    "hidden_layer_sizes": Integer(4, 64, log=True),
    "activation": Categorical(["relu", "tanh", "logistic"]),
    "solver": Categorical(["adam", "sgd"]),
    "learning_rate_init": Real(1e-4, 1, log=True),
    "alpha": Real(1e-6, 10, log=True),
    "batch_size": Integer(32, 200, log=True),
}
NEIGHBOURS = {
    "n_neighbors": Integer(1, 100, log=True),
    "weights": Categorical(["uniform", "distance"]),
    "p": Real(1, 4),
}
MEGP = {
    "n_trees": Integer(2, 20),
    "max_depth": Integer(2, 8),
    "grid_size": Integer(2, 10),
    "crossover_rate": Real(0, 1),
    "mutation_rate": Real(0.05, 1),
    "ridge_alpha": Real(1e-3, 100, log=True),
}


def megp(**params: Any) -> fastmegp.MEGPRegressor:
    return fastmegp.MEGPRegressor.from_paper(population_size=60, generations=6, n_jobs=1, random_state=0, **params)


# name: (model, space, data set, training rows, loss)
TASKS = {
    "svc-digits": (lambda **p: SVC(max_iter=2000, **p), SVM, "digits", 150, error_rate),
    "svr-diabetes": (
        lambda **p: SVR(max_iter=2000, **p),
        SVM | {"epsilon": Real(1e-2, 1, log=True)},
        "diabetes",
        200,
        squared_error,
    ),
    "boosting-cancer": (boosting("LGBMClassifier"), BOOSTING, "breast_cancer", 200, log_loss),
    "boosting-friedman": (boosting("LGBMRegressor"), BOOSTING, "friedman", 250, squared_error),
    "mlp-digits": (lambda **p: MLPClassifier(max_iter=8, random_state=0, **p), MLP, "digits", 200, log_loss),
    "knn-diabetes": (lambda **p: KNeighborsRegressor(**p), NEIGHBOURS, "diabetes", 100, squared_error),
    "megp-friedman": (megp, MEGP, "friedman", 150, squared_error),
}


def measure(method: str, task: str, seed: int, n_calls: int, **options: Any) -> runner.Task:
    """Return the least validation loss that a method found."""
    build, space, data, n_train, loss = TASKS[task]
    X_train, X_valid, y_train, y_valid = split(data, n_train, seed)

    def objective(params: Point) -> float:
        with sklearn.config_context(assume_finite=True):
            return float(loss(build(**params).fit(X_train, y_train), X_valid, y_valid))

    return {"loss": record(method, objective, space, n_calls, seed, **options)[1].min()}


def main() -> None:
    parser = runner.parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--slow-seeds", type=int, default=1, help=f"seeds for {' and '.join(SLOW)}")
    args = parser.parse_args()
    frames = []
    for method in args.methods:
        n_seeds = 1 if args.quick else args.slow_seeds if method in SLOW else args.seeds
        wanted = [
            {"method": method, "task": task, "seed": seed, "n_calls": 11 if args.quick else 60}
            for seed in range(n_seeds)
            for task in args.tasks
        ]
        frames.append(runner.run(f"tuning-{method}", measure, wanted, args))
    losses = pd.concat(frames).pivot_table("loss", ["task", "seed"], "method", sort=False)
    fast = losses.drop(columns=list(SLOW), errors="ignore")
    runner.show("Median validation loss", fast.groupby("task", sort=False).median())
    for title, table in (("all seeds", fast), ("the seeds that every method ran", losses.dropna())):
        ranks = table.round(10).rank(axis=1)
        summary = ranks.groupby("task", sort=False).mean()
        summary.loc["mean"], summary.loc["standard error"] = ranks.mean(), ranks.sem()
        runner.show(f"Mean rank over {title}", summary)


if __name__ == "__main__":
    main()
