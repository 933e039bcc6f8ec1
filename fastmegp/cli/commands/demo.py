"""`fastmegp demo`: one fit of real data, on the required dependencies alone."""

import time
from argparse import ArgumentParser, Namespace

from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from ... import MEGPRegressor
from ..output import aligned, compile_notice


def declare(parser: ArgumentParser) -> None:
    """The command takes no arguments."""


def run(args: Namespace) -> None:
    """Fit the diabetes data, and print the held-out score and the time beside two of scikit-learn's."""
    data = load_diabetes(scaled=False)
    X, X_test, y, y_test = train_test_split(data.data, data.target, random_state=0)
    print(f"Predicting diabetes progression from {X.shape[1]} measurements (Efron et al., 2004).")
    print(f"Fitting {len(y)} patients and holding out {len(y_test)}.", flush=True)
    with compile_notice():  # A short fit loads or compiles the kernels, so that the times below compare fits.
        MEGPRegressor(generations=1, random_state=0).fit(X, y).predict(X_test)
    rows = [["", "held-out R²", "fit time"]]
    for name, model in {
        "fastmegp": MEGPRegressor(random_state=0),
        "linear regression": LinearRegression(),
        "gradient boosting": HistGradientBoostingRegressor(random_state=0),
    }.items():
        with threadpool_limits(1, "openmp"):  # On so few rows, boosting's threads would only wait for each other.
            started = time.perf_counter()
            model.fit(X, y)
            seconds = time.perf_counter() - started
            score = model.score(X_test, y_test)
        rows.append([name, f"{score:.3f}", f"{seconds:.2f} s"])
    print(f"\n{aligned(rows)}\n")
    print("Next, your own table: fastmegp fit data.csv --target COLUMN --report report.html")
