"""Our estimators and their peers, by name, as the benchmarks configure them."""

from typing import Any

import numpy as np
from sklearn import ensemble

import fastmegp


def regressor(method: str, seed: int, threads: int) -> Any:
    """Return an unfitted regressor with its library's defaults."""
    match method:
        case "fastmegp":
            return fastmegp.MEGPRegressor(random_state=seed, n_jobs=threads)
        case "paper":
            return fastmegp.MEGPRegressor.from_paper(random_state=seed, n_jobs=threads)
        case "catboost":
            from catboost import CatBoostRegressor

            return CatBoostRegressor(**_catboost_options(seed, threads))
        case "lightgbm":
            from lightgbm import LGBMRegressor

            return LGBMRegressor(random_state=seed, n_jobs=threads, verbose=-1)
        case "xgboost":
            from xgboost import XGBRegressor

            return XGBRegressor(random_state=seed, n_jobs=threads)
        case "histgb":
            return ensemble.HistGradientBoostingRegressor(random_state=seed)
    raise ValueError(f"unknown method {method!r}")


def classifier(method: str, seed: int, threads: int) -> Any:
    """Return an unfitted classifier with its library's defaults."""
    match method:
        case "fastmegp":
            return fastmegp.MEGPClassifier(random_state=seed, n_jobs=threads)
        case "catboost":
            from catboost import CatBoostClassifier

            return CatBoostClassifier(**_catboost_options(seed, threads))
        case "histgb":
            return ensemble.HistGradientBoostingClassifier(random_state=seed)
    raise ValueError(f"unknown method {method!r}")


def operon(X: np.ndarray, y: np.ndarray, seed: int, threads: int, symbols: str = "aq,sin,tanh,exp,log") -> Any:
    """Return pyoperon, unfitted, with constant tuning and its size/accuracy front switched on.

    It picks from the front by description length, which needs the noise level: a random forest's
    out-of-bag error supplies that, outside the timed fit.
    """
    from pyoperon.sklearn import SymbolicRegressor

    forest = ensemble.RandomForestRegressor(30, oob_score=True, random_state=seed).fit(X[:2000], y[:2000])
    return SymbolicRegressor(
        allowed_symbols=f"add,sub,mul,constant,variable,{symbols}",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        population_size=500,
        max_evaluations=min(500_000, 500_000_000 // len(y)),  # No clock: a busy machine must not handicap it.
        uncertainty=[float(np.std(forest.oob_prediction_ - y[:2000]))],
        n_threads=threads,
        random_state=seed,
    )


def _catboost_options(seed: int, threads: int) -> dict[str, Any]:
    return {"random_seed": seed, "thread_count": threads, "verbose": False, "allow_writing_files": False}
