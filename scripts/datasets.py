"""The benchmark data sets and SRBench's way of splitting them.

Numeric sets come from the Penn Machine Learning Benchmarks (Epistasis Lab, MIT licence).
"""

from functools import cache, lru_cache

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_friedman1
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

SEEDS = (23654, 15795, 860, 5390, 16850, 29910, 4426, 21962, 14423, 28020)  # SRBench's; never used in tuning
MAX_TRAINING_ROWS = 10_000
CLASSIFICATION = """australian balance_scale breast_w bupa car churn cmc credit_a credit_g dermatology ecoli
glass heart_statlog hypothyroid ionosphere page_blocks phoneme pima ring saheart satimage segmentation sonar
spambase tic_tac_toe vehicle waveform_21 wdbc wine_quality_red yeast""".split()  # noqa: SIM905


@cache
def catalogue(quick: bool = False) -> pd.DataFrame:
    """List the sets, indexed by name, with `group`, `rows`, `features` and `held_out`.

    A third of each group is held out of all tuning. PMLB has some real sets twice, so those are
    held out by shape, which keeps twins on one side.
    """
    if quick:
        groups = {"generated-1": "real", "generated-2": "friedman", "generated-classes": "classification"}
        return pd.DataFrame({"group": groups}).assign(rows=120, features=5, held_out=[False, True, False])
    from pmlb.dataset_lists import df_summary

    table = df_summary.set_index("dataset").rename(columns={"n_instances": "rows", "n_features": "features"})
    classes = table.index.isin(CLASSIFICATION)
    black_box = (table.task == "regression") & ~table.index.str.contains("feynman|strogatz")
    table["group"] = np.select([classes, table.index.str.contains("_fri")], ["classification", "friedman"], "real")
    table = table[classes | (black_box & (table.rows < 1_000_000))].sort_index()
    order = table.groupby("group").cumcount()
    real = table.group == "real"
    order[real] = table[real].groupby(["rows", "features"]).ngroup()
    return table.assign(held_out=order % 3 == 2)[["group", "rows", "features", "held_out"]]


@lru_cache(maxsize=2)
def fetch(name: str, data_dir: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a set's inputs and target, downloading it into `data_dir` the first time."""
    if name == "generated-classes":
        return make_classification(120, 5, random_state=0)
    if name.startswith("generated-"):
        return make_friedman1(120, 5, noise=0.5, random_state=int(name.split("-")[1]))
    import pmlb

    return pmlb.fetch_data(name, return_X_y=True, local_cache_dir=data_dir)


def split(name: str, seed: int, data_dir: str, train_size: float = 0.75) -> list[np.ndarray]:
    """Return X_train, X_test, y_train, y_test by SRBench's protocol; class labels are not scaled."""
    X, X_test, y, y_test = train_test_split(*fetch(name, data_dir), train_size=train_size, random_state=seed)
    if len(y) > MAX_TRAINING_ROWS:
        rows = np.random.default_rng(seed).choice(len(y), MAX_TRAINING_ROWS, replace=False)
        X, y = X[rows], y[rows]
    scaler = StandardScaler().fit(X)
    if name not in (*CLASSIFICATION, "generated-classes"):
        y, y_test = (y - y.mean()) / y.std(), (y_test - y.mean()) / y.std()
    return [scaler.transform(X), scaler.transform(X_test), y, y_test]
