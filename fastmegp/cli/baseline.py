"""The linear model that a fit is judged against, and the folds that the command line holds out."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .._runtime.threads import single_blas_thread, spread, thread_count
from ..data.folds import forward_folds
from ..data.repeats import specimens
from ..model import calendar
from ..model.columns import Input
from .training import TrainingData, as_numbers

_FOLDS = 5
_MAX_ROWS = 20_000
_MAX_CELLS = 4_000_000
_LEVELS = 100  # A category's rarer levels share one indicator.


def _encoded(data: TrainingData) -> np.ndarray:
    return np.column_stack([as_numbers(column) for _, column in data.X.items()])


def _groups(data: TrainingData) -> np.ndarray | None:
    """Return what must not be split: the user's groups, or else the repeats of one specimen."""
    if data.groups is not None:
        return data.groups
    targets = pd.get_dummies(data.y).to_numpy(float) if data.classify else data.y[:, None]
    repeats = specimens(_encoded(data), (data.X.dtypes != "category").to_numpy(), targets)
    return repeats if repeats is not None and np.ptp(repeats) else None


def folds(data: TrainingData, rows: np.ndarray, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split `rows` into (fitted, held-out) pairs that keep groups and repeats whole, or that look forward in time."""
    if data.time:
        time = as_numbers(data.X[data.time])[rows]
        blocks = forward_folds(np.where(np.isnan(time), np.nanmin(time), time), np.arange(len(rows)), _FOLDS)
        return [(rows[blocks < block], rows[blocks == block]) for block in range(blocks.max(), 0, -1)]
    groups = _groups(data)
    groups = None if groups is None else groups[rows]
    count = min(_FOLDS, len(rows if groups is None else set(groups)))
    splitter = (KFold if groups is None else GroupKFold)(count, shuffle=True, random_state=seed)
    return [(rows[train], rows[test]) for train, test in splitter.split(rows, groups=groups)]


def scored_rows(data: TrainingData, model: Any) -> np.ndarray:
    """Return the rows that a fitted model's score describes: all but those that it set aside."""
    return np.delete(np.arange(len(data.y)), [cell.row for cell in model.outliers_])


def linear_score(data: TrainingData, inputs: Sequence[Input], rows: np.ndarray, seed: int, n_jobs: int | None) -> float:
    """Return the cross-validated R² of ridge regression, or the accuracy of logistic regression."""
    X, seasons = _encoded(data), [entry for entry in inputs if entry.part in calendar.LABELS]
    categories = [i for i, dtype in enumerate([*data.X.dtypes, *["category"] * len(seasons)]) if dtype == "category"]
    X = np.column_stack([X, *(np.nan_to_num(calendar.values(x.part or "", X[:, x.source]), nan=-1) for x in seasons)])
    width = X.shape[1] + sum(min(_LEVELS, X[:, i].max()) for i in categories)
    rows = np.random.default_rng(seed).permutation(rows)[: min(_MAX_ROWS, max(500, int(_MAX_CELLS / width)))]
    weights = np.ones(len(X)) if data.weights is None else data.weights / data.weights.mean()
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", max_categories=_LEVELS, sparse_output=False), categories),
        remainder=make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True), StandardScaler()
        ),
    )
    predicted = data.y.copy()

    def try_fold(fold: tuple[np.ndarray, np.ndarray]) -> None:
        (train, test), encode = fold, clone(encoder)
        if not data.classify:
            model = RidgeCV(np.logspace(-3, 4, 15))
        else:
            model = LogisticRegression(max_iter=200) if len(set(data.y[train])) > 1 else DummyClassifier()
        model.fit(encode.fit_transform(X[train]), data.y[train], sample_weight=weights[train])
        predicted[test] = model.predict(encode.transform(X[test]))

    with single_blas_thread(), warnings.catch_warnings(action="ignore"):  # about convergence and rare classes
        spread(try_fold, pairs := folds(data, rows, seed), thread_count(n_jobs))
    rows = np.concatenate([test for _, test in pairs])
    score = accuracy_score if data.classify else r2_score
    return float(score(data.y[rows], predicted[rows], sample_weight=weights[rows]))
