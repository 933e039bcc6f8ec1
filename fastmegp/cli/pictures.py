"""Which pictures a report shows, and what each one says."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .. import plot
from ..model.formula import Formula
from ..plot import style
from ..plot.formulas import has_curve
from .effects import strongest
from .held_out import HeldOut
from .section import Topic
from .training import TrainingData, as_numbers

_EXPLAINED_ROWS, _WEIGHTED_ROWS = 1000, 200_000
_EFFECTS = 5


class Subject(NamedTuple):
    """All that is drawn of one target."""

    model: Any
    formula: Formula | None  # a regressor's
    data: TrainingData
    held: HeldOut | None


class Picture(NamedTuple):
    topic: Topic
    name: str
    draw: Callable[..., Any]
    caption: str = ""


def pictures(subject: Subject) -> Iterator[Picture]:
    """Yield the pictures of every topic."""
    model, formula, data, held = subject
    rows = np.arange(len(data.y)) if held is None else held.fitted
    if formula is not None and has_curve(formula, model.inputs_):
        yield Picture(
            Topic.FORMULA,
            "The formula's curve",
            partial(plot.curve, formula, data.X.iloc[rows], pd.Series(data.y[rows], name=data.target)),
            "The formula through the rows that it was fitted to. About nine in ten new rows should fall in the band.",
        )
    if held is not None and len(data.X.columns) > 1:
        yield from _effects(model, data, rows)
    if held is not None:
        yield from _of_held_out(model, data, held)
    yield from _of_search(model, formula)


def _effects(model: Any, data: TrainingData, rows: np.ndarray) -> Iterator[Picture]:
    yield Picture(
        Topic.EFFECTS,
        "Importances",
        partial(plot.importances, model),
        "How far the predictions move when one input is shuffled. Related inputs share their credit.",
    )
    parts = model.explain(data.X.iloc[np.random.default_rng(0).permutation(rows)[:_EXPLAINED_ROWS]])
    for i in strongest(model)[:_EFFECTS]:
        name, own, label = model.inputs_[i].name, parts, ""
        if parts.values.ndim > 2:
            label = parts.output_names[int(parts.values[:, i].std(axis=0).argmax())]
            own, label = parts.of(label), f" for {label}"
        caption = f"How {name} moves each row's prediction{label} away from that of a typical row."
        yield Picture(Topic.EFFECTS, f"Effect of {name}", partial(plot.effect, own, name), caption)


def _of_held_out(model: Any, data: TrainingData, held: HeldOut) -> Iterator[Picture]:
    if data.time and held.times is not None and not data.classify:
        yield Picture(
            Topic.SCORES,
            "Forecasts",
            partial(_forecasts, data, held),
            "Each stretch was forecast from the rows before it alone. Rows of one time are averaged.",
        )
    weighted = held.sampled or data.weights is not None
    places = held.evened(min(len(held.fitted), _WEIGHTED_ROWS)) if weighted else np.arange(len(held.rows))
    actual, predicted = pd.Series(data.y[held.rows[places]], name=data.target), held.predicted[places]
    for picture in _of_classes(model, actual, predicted) if data.classify else _of_numbers(actual, predicted):
        yield picture._replace(
            caption=picture.caption + " The rows are weighted to stand for the whole table." * weighted
        )


def _of_numbers(actual: pd.Series, predicted: np.ndarray) -> Iterator[Picture]:
    yield Picture(
        Topic.SCORES,
        "Predicted against actual",
        partial(plot.predictions, y=actual, predicted=predicted),
        "Each row, as the whole model predicted it while it was held out. A perfect prediction lies on the line.",
    )
    yield Picture(
        Topic.SCORES,
        "Residuals",
        partial(plot.residuals, y=actual, predicted=predicted),
        "The same rows' errors. A funnel means that some predictions are surer than others, and a bend is a bias.",
    )


def _forecasts(data: TrainingData, held: HeldOut, *, ax: Axes) -> None:
    assert data.time is not None
    times = as_numbers(data.X[data.time])
    ax = style.axes(ax, "Forecasts", style.literal(data.time), style.literal(data.target))
    actual = pd.Series(data.y[held.fitted]).groupby(times[held.fitted]).mean()
    ax.plot(actual[style.thinned(len(actual))], color=style.GREY, linewidth=1, label="actual")
    for i, (_, own) in enumerate(held.splits()):
        forecast = pd.Series(held.predicted[own]).groupby(times[held.rows[own]]).mean()
        marker = "o" if len(forecast) < 2 else ""
        shown = forecast[style.thinned(max(len(forecast), 1))]
        ax.plot(shown, color=style.BLUE, linewidth=1.2, marker=marker, label="" if i else "forecast")
    if data.X[data.time].dtype != float:
        ax.xaxis_date()  # It too counts days from 1970.
        ax.tick_params("x", labelrotation=30)
    style.legend(ax)


def _of_classes(model: Any, actual: pd.Series, predicted: np.ndarray) -> Iterator[Picture]:
    given = {"y": actual, "predicted": predicted, "classes": model.classes_}
    if actual.nunique() == len(model.classes_):
        yield Picture(
            Topic.SCORES,
            "Precision against recall",
            partial(plot.precision_recall, **given),
            "The more of a class you want to find, the more false alarms you must accept.",
        )
        yield Picture(
            Topic.SCORES,
            "Calibration",
            partial(plot.calibration, **given),
            "Points near the line mean that the chances can be taken at face value.",
        )
    yield Picture(
        Topic.SCORES,
        "Predicted against actual",
        partial(plot.confusion, **given),
        "The held-out rows of each class, by the model's likeliest answer.",
    )


def _of_search(model: Any, formula: Formula | None) -> Iterator[Picture]:
    if formula is not None and len(model.formulas()) > 1:
        yield Picture(
            Topic.SEARCH,
            "Size against accuracy",
            partial(plot.front, model),
            "What a short formula gives up. Where the curve flattens, longer formulas add little.",
        )
    yield Picture(
        Topic.SEARCH,
        "Learning curves",
        partial(plot.learning_curves, model),
        "The search improves its own score; the held-out rows choose which generations the model keeps.",
    )
    yield Picture(
        Topic.SEARCH,
        "MAP-Elites grid",
        partial(plot.grid, model),
        "Each cell keeps the best individual that errs in one way, and the model averages them. Grey cells are empty.",
    )
