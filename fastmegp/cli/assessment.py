"""The held-out scores of a model and of its baselines."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import entr
from sklearn.metrics import roc_auc_score

from . import baseline
from .digits import measured
from .held_out import HeldOut
from .record import Assessment, Score, Threshold
from .training import TrainingData, as_numbers

_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_CONFIDENCES = (0.0, 0.5, 0.7, 0.9, 0.99)
_LEAST_GAIN = 1.2  # A low threshold is listed if the rows that it flags are this much richer in the class than all are.
_SPANS = {"years": 365.25, "months": 30.44, "days": 1, "hours": 1 / 24, "minutes": 1 / 1440}
_WIDE = 10  # Errors are also given in per cent if a positive target spans this factor.


def assess(data: TrainingData, model: Any, held: HeldOut, seed: int, n_jobs: int | None) -> Assessment:
    """Score the model, a linear model and a naive guess on the same rows."""
    line = baseline.linear(data, model.inputs_, held, seed, n_jobs)
    found = _of_classes(data, model.classes_, held, line) if data.classify else _of_numbers(data, held, line)
    return replace(found, horizon=_horizon(data, held))


def _horizon(data: TrainingData, held: HeldOut) -> str:
    if not data.time or held.times is None:
        return ""
    times = np.nan_to_num(as_numbers(data.X[data.time]), nan=-np.inf)
    known = [(times[train].max(), times[held.rows[own]].max()) for train, own in held.splits()]
    reach = float(max((last - first for first, last in known if np.isfinite(first)), default=0))
    if data.X[data.time].dtype == float:
        return f"{measured(reach, 10 * reach)} in {data.time}" if reach > 0 else ""
    return next((f"{reach / days:,.0f} {name}" for name, days in _SPANS.items() if reach >= 2 * days), "")


def _root_mean_square(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.hypot.reduce(values * np.sqrt(weights / weights.sum())))


def _quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    order = np.argsort(values)
    return float(values[order[np.cumsum(weights[order]).searchsorted(share * weights.sum())]])


def _of_numbers(data: TrainingData, held: HeldOut, line: np.ndarray) -> Assessment:
    y, weights = data.y[held.rows], held.weights
    spread = _root_mean_square(y - np.average(y, weights=weights), weights) if np.ptp(y) else 0.0

    def scored(predicted: np.ndarray) -> Score:
        error = _root_mean_square(predicted - y, weights)
        return Score(error, 1 - min(error / spread, 1e9) ** 2 if spread else float(np.allclose(predicted, y, atol=0)))

    guesses = {"the average": scored(baseline.naive(data, held))}
    if held.times is not None:
        guesses["the last known value"] = scored(baseline.naive(data, held, latest=True))
    guess, errors = min(guesses, key=lambda name: guesses[name].error), abs(held.predicted - y)
    return Assessment(
        rows=len(y),
        specimens=float(weights.sum()),
        spread=spread,
        model=scored(held.predicted),
        line=scored(line),
        naive=guesses[guess],
        guess=guess,
        half_within=_quantile(errors, weights, 0.5),
        most_within=_quantile(errors, weights, 0.9),
        half_within_share=_quantile(errors / y, weights, 0.5) if 0 < _WIDE * y.min() < y.max() else None,
    )


def _of_classes(data: TrainingData, classes: np.ndarray, held: HeldOut, line: np.ndarray) -> Assessment:
    actual, weights = data.y[held.rows, None] == classes, held.weights
    shares = np.average(actual, axis=0, weights=weights)

    def scored(predicted: np.ndarray) -> Score:
        present = np.flatnonzero((shares > 0) & ~actual.all(axis=0))
        areas = [roc_auc_score(actual[:, k], predicted[:, k], sample_weight=weights) for k in present]
        return Score(
            error=float(np.average(-np.log(np.maximum(predicted[actual], 1e-15)), weights=weights)),
            score=float(np.average(predicted.argmax(axis=1) == actual.argmax(axis=1), weights=weights)),
            auc=float(np.mean(areas)) if areas else None,
        )

    rare = len(classes) - 1 - int(shares[::-1].argmin())
    if len(classes) == 2:
        thresholds = _flagging(actual[:, rare], held.predicted[:, rare], weights)
    else:
        right = held.predicted.argmax(axis=1) == actual.argmax(axis=1)
        thresholds = _thresholds(right, held.predicted.max(axis=1), weights, _CONFIDENCES)
    return Assessment(
        rows=len(actual),
        specimens=float(weights.sum()),
        spread=float(entr(shares).sum()),
        model=scored(held.predicted),
        line=scored(line),
        naive=replace(scored(baseline.naive(data, held)), score=float(shares.max()), auc=0.5),
        guess=str(classes[shares.argmax()]),
        rarest=str(classes[rare]),
        rarest_share=float(shares[rare]),
        thresholds=thresholds,
    )


def _flagging(wanted: np.ndarray, chance: np.ndarray, weights: np.ndarray) -> list[Threshold]:
    share = np.average(wanted, weights=weights)
    found = _thresholds(wanted, chance, weights, tuple(least for least in _THRESHOLDS if least >= share / 10))
    return [each for each in found if each.least >= share / 2 or each.precision >= _LEAST_GAIN * share]


def _thresholds(wanted: np.ndarray, chance: np.ndarray, weights: np.ndarray, at: tuple[float, ...]) -> list[Threshold]:
    """Describe each threshold that some rows reach."""
    found = []
    for least in at if wanted.any() else ():
        if (flagged := chance >= least).any():
            hits, total = weights @ (flagged & wanted), weights @ flagged
            found.append(
                Threshold(
                    least=least,
                    flagged=float(total / weights.sum()),
                    precision=float(hits / total),
                    recall=float(hits / (weights @ wanted)),
                )
            )
    return found
