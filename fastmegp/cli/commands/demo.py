"""`fastmegp demo`: a law, a table and an optimisation, on the required dependencies alone."""

import math
from argparse import ArgumentParser, Namespace

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import ShuffleSplit, cross_val_score
from threadpoolctl import threadpool_limits

from ... import MEGPRegressor, SymbolicRegressor
from ...optimize import minimize
from ..output import aligned, compile_notice

# From NASA's Planetary Fact Sheet: the distance from the Sun in millions of km, and the orbital period in days.
_PLANETS = {
    "Mercury": (57.9, 88.0),
    "Venus": (108.2, 224.7),
    "Earth": (149.6, 365.2),
    "Mars": (228.0, 687.0),
    "Jupiter": (778.5, 4331.0),
    "Saturn": (1432.0, 10747.0),
    "Uranus": (2867.0, 30589.0),
    "Neptune": (4515.0, 59800.0),
}
_PLUTO = 5906.4, 90560.0
_SPLITS = 5
_BRANIN_BOX, _BRANIN_LEAST = [(-5.0, 10.0), (0.0, 15.0)], 5 / (4 * math.pi)
_CALLS, _RANDOM_SEARCHES = 30, 1000


def declare(parser: ArgumentParser) -> None:
    """The command takes no arguments."""


def run(args: Namespace) -> None:
    """Show each of the three jobs, with something to judge its result by."""
    with compile_notice("about a minute"):
        for show in (_law, _table, _optimisation):
            show()
            print(flush=True)
    print("Next, your own table: fastmegp fit data.csv --target COLUMN --report report.html")


def _law() -> None:
    print("1. Find a law in measurements\n")
    print("  NASA's distances (million km) and orbital periods (days) of the eight planets give\n")
    distance, period = np.array(list(_PLANETS.values())).T
    law = SymbolicRegressor(random_state=0).fit(distance[:, None], period)
    print(f"    period = {str(law.formula()).replace('x0', 'distance')}\n")
    predicted = round(law.predict([[_PLUTO[0]]])[0], -2)
    print("  In Kepler's third law, the period grows as the distance to the power 1.5.")
    print(f"  For Pluto, which it never saw, the formula gives {predicted:,.0f} days. NASA gives {_PLUTO[1]:,.0f}.")


def _table() -> None:
    X, y = load_diabetes(return_X_y=True, scaled=False)
    print("2. Predict a table\n")
    print(f"  The progression of diabetes in {len(y)} patients, from {X.shape[1]} measurements (Efron et al., 2004).")
    print(f"  Each model has its default settings, and {_SPLITS} random splits each hold out a quarter.\n", flush=True)
    models = {
        "fastmegp": MEGPRegressor(random_state=0),
        "linear regression": LinearRegression(),
        "random forest": RandomForestRegressor(random_state=0),
        "gradient boosting": HistGradientBoostingRegressor(random_state=0),
        "always the average": DummyRegressor(),
    }
    splits = ShuffleSplit(_SPLITS, test_size=0.25, random_state=0)
    with threadpool_limits(1, "openmp"):  # On so few rows, boosting's threads would only wait for each other.
        scores = {name: cross_val_score(model, X, y, cv=splits, error_score="raise") for name, model in models.items()}
    rows = [["", "mean R²", "worst to best", "splits where fastmegp is ahead"]]
    for name, own in scores.items():
        ahead = "" if name == "fastmegp" else f"{np.sum(scores['fastmegp'] > own)} of {_SPLITS}"
        rows.append([name, f"{own.mean():z.2f}", f"{own.min():z.2f} to {own.max():z.2f}", ahead])
    print(aligned(rows))


def _branin(point: np.ndarray) -> np.ndarray:
    x, y = point
    valley = y - 5.1 * (x / (2 * np.pi)) ** 2 + 5 * x / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def _optimisation() -> None:
    print("3. Find the best settings in few experiments\n")
    print(f"  Branin's test function has two inputs, and its least value is {_BRANIN_LEAST:.3f}.\n", flush=True)
    found = minimize(lambda point: float(_branin(point)), _BRANIN_BOX, _CALLS, random_state=0)
    low, high = np.transpose(_BRANIN_BOX)
    points = np.random.default_rng(0).uniform(low, high, (_CALLS, _RANDOM_SEARCHES, 2))
    values = {"fastmegp": np.array(found.func_vals), "random search": _branin(points.T).T}
    marks = range(10, _CALLS + 1, 10)
    rows = [["best value after", *(f"{calls} trials" for calls in marks)]]
    rows += [[name, *(f"{np.median(own[:calls].min(axis=0)):.3f}" for calls in marks)] for name, own in values.items()]
    print(aligned(rows))
    print(f"\n  For random search, that is the median of {_RANDOM_SEARCHES:,} searches.")
