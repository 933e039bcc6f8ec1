"""Each input's effect in words: how the mean prediction moves when that input alone is changed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from ..model import calendar
from ..model.columns import Input
from .digits import measured, percent, to_place
from .output import listing
from .training import TrainingData

_ROWS = 364  # whole weeks
_MAX_INPUTS, _MAX_LEVELS = 8, 30
_LEAST_IMPORTANCE = 0.01
_QUANTILES = np.linspace(0.05, 0.95, 10)
_TURN = 0.2  # A peak or a dip is named if it passes both ends by this share of the whole swing.

Means = Callable[[Any], np.ndarray]  # from an input's value, or one for each row, to the mean of each output


def strongest(model: Any) -> list[int]:
    """Return the inputs whose effects are worth showing, the most important first."""
    shares = model.feature_importances_
    return [int(i) for i in np.argsort(-shares, kind="stable")[:_MAX_INPUTS] if shares[i] >= _LEAST_IMPORTANCE]


def in_words(data: TrainingData, model: Any, rows: np.ndarray, label: str) -> dict[str, str]:
    """Describe the strongest inputs' effects on some `rows`. Of two classes, they are on the chance of `label`."""
    table = model._encode(data.X.iloc[rows])
    weights = None if data.weights is None else data.weights[rows] / data.weights[rows].sum()
    sample = table[np.random.default_rng(0).choice(len(table), _ROWS, p=weights)]

    def means(index: int, value: Any) -> np.ndarray:
        changed = sample.copy()
        changed[:, index] = value
        calendar.fill_parts(changed, model.inputs_)
        outputs = model.model_.predict(changed)
        return (softmax(outputs, axis=1) if data.classify else outputs).mean(axis=0)

    found, classes = {}, list(getattr(model, "classes_", ()))
    for i in strongest(model):
        entry, present = model.inputs_[i], table[~np.isnan(table[:, i]), i]
        places, values = _sweep(entry, present, partial(means, i))
        if len(places) < 2:
            continue
        k = classes.index(label) if len(classes) == 2 else int(np.ptp(values, axis=0).argmax())
        curve = values[:, k]
        texts = [percent(x, 1000) if classes else to_place(x, np.ptp(curve)) for x in curve]
        subject = f"{listing([classes[k]])}: " if len(classes) > 2 else ""
        found[entry.name] = subject + (_course if entry.levels is None else _contrast)(places, curve, texts)
    return found


def _sweep(entry: Input, present: np.ndarray, means: Means) -> tuple[list[str], np.ndarray]:
    """Return some values of an input in words, and the mean outputs at each."""
    if entry.levels is not None:
        counts = np.bincount(present.astype(int), minlength=len(entry.levels))[: len(entry.levels)]
        codes = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
        return [listing([entry.levels[code]], length=24) for code in codes], np.array(list(map(means, codes)))
    if not len(present):
        return [], np.zeros(0)
    if entry.is_date:  # Each place is a whole year, week or day, so that the cycles within it cancel.
        days, name = next(
            x for x in ((364, "year"), (7, "week"), (1, "day")) if np.ptp(present) >= 2 * x[0] or x[0] == 1
        )
        starts = np.linspace(present.min(), max(present.max() - days, present.min()), 5).round()
        within = np.arange(_ROWS) % days + (np.resize(present % 1, _ROWS))
        places = [f"first {name}", *(f"near {calendar.written(x + days // 2)}" for x in starts[1:-1]), f"last {name}"]
        return places, np.array([means(start + within) for start in starts])
    grid = np.unique(np.quantile(present, _QUANTILES, method="nearest"))
    grid = grid if len(grid) > 1 else np.unique([present.min(), present.max()])
    return [f"at {measured(x, np.ptp(grid))}" for x in grid], np.array(list(map(means, grid)))


def _contrast(levels: list[str], curve: np.ndarray, texts: list[str]) -> str:
    low, high = curve.argmin(), curve.argmax()
    if texts[low] == texts[high]:
        return "hardly changes"
    return f"lowest for {levels[low]} ({texts[low]}), highest for {levels[high]} ({texts[high]})"


def _course(places: list[str], curve: np.ndarray, texts: list[str]) -> str:
    if len(set(texts)) == 1:
        return "hardly changes"
    points = [f"{text} ({place})" for text, place in zip(texts, places, strict=True)]
    for sign, there, back in ((1, "rises", "falls"), (-1, "falls", "rises")):
        turn = int((sign * curve).argmax())
        if min(sign * (curve[turn] - curve[[0, -1]])) > _TURN * np.ptp(curve):
            return f"{there} from {points[0]} to {points[turn]}, then {back} to {points[-1]}"
    return f"{'rises' if curve[-1] > curve[0] else 'falls'} from {points[0]} to {points[-1]}"
