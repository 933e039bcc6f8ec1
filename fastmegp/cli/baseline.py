"""What a fit is judged against: a naive guess and a linear model, on the fit's own folds."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .._runtime.threads import single_blas_thread, spread, thread_count
from ..model import calendar
from ..model.columns import Input
from .held_out import HeldOut
from .training import TrainingData, as_numbers

_MAX_ROWS = 16_000
_MAX_CELLS = 3_200_000
_LEVELS = 100  # A category's rarer levels share one indicator.


def _weights(data: TrainingData, held: HeldOut) -> np.ndarray:
    """Forecasts learn from all the earlier rows, and others from the rest of the sample."""
    weights = np.ones(len(data.y)) if data.weights is None else data.weights / data.weights.mean()
    if held.times is None:
        weights[held.rows] = held.weights
    return weights


def _hedged(probabilities: np.ndarray, rows: int) -> np.ndarray:
    """Add one row's worth of doubt, so that a class that the fold never saw has a finite log loss."""
    return (rows * probabilities + 1 / probabilities.shape[-1]) / (rows + 1)


def naive(data: TrainingData, held: HeldOut, latest: bool = False) -> np.ndarray:
    """Predict the held-out rows by the mean, or the classes' shares: of the other rows, or of their `latest` time."""
    targets = data.y[:, None] == np.unique(data.y) if data.classify else data.y
    predicted, weights = np.empty_like(held.predicted), _weights(data, held)
    for train, own in held.splits():
        if latest and held.times is not None:
            train = train[held.times[train] == held.times[train].max()]
        mean = np.average(targets[train], axis=0, weights=weights[train])
        predicted[own] = _hedged(mean, len(train)) if data.classify else mean
    return predicted


def linear(data: TrainingData, inputs: Sequence[Input], held: HeldOut, seed: int, n_jobs: int | None) -> np.ndarray:
    """Predict the held-out rows by ridge or logistic regression, with an indicator for each level and season."""
    X = np.column_stack([as_numbers(column) for _, column in data.X.items()])
    seasons = [entry for entry in inputs if entry.part in calendar.LABELS]
    categories = [i for i, dtype in enumerate([*data.X.dtypes, *["category"] * len(seasons)]) if dtype == "category"]
    X = np.column_stack([X, *(np.nan_to_num(calendar.values(x.part or "", X[:, x.source]), nan=-1) for x in seasons)])
    width = X.shape[1] + sum(min(_LEVELS, X[:, i].max()) for i in categories)
    most = min(_MAX_ROWS, max(400, int(_MAX_CELLS / width)))
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", max_categories=_LEVELS, sparse_output=False), categories),
        remainder=make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True), StandardScaler()
        ),
    )
    predicted, weights, classes = np.zeros_like(held.predicted), _weights(data, held), np.unique(data.y)

    def try_fold(split: tuple[np.ndarray, np.ndarray]) -> None:
        train, own, encode = np.random.default_rng(seed).permutation(split[0])[:most], split[1], clone(encoder)
        if not data.classify:
            model = RidgeCV(np.logspace(-3, 4, 15)) if len(train) > 1 else DummyRegressor()
        else:
            model = LogisticRegression(max_iter=200) if len(set(data.y[train])) > 1 else DummyClassifier()
        model.fit(encode.fit_transform(X[train]), data.y[train], sample_weight=weights[train])
        for batch in np.array_split(np.flatnonzero(own), -(-own.sum() // most)):
            rows = encode.transform(X[held.rows[batch]])
            if data.classify:
                predicted[np.ix_(batch, classes.searchsorted(model.classes_))] = model.predict_proba(rows)
                predicted[batch] = _hedged(predicted[batch], len(train))
            else:
                predicted[batch] = model.predict(rows)

    with single_blas_thread(), warnings.catch_warnings(action="ignore"):  # about convergence and rare classes
        spread(try_fold, held.splits(), thread_count(n_jobs))
    return predicted
