"""Pictures of how well a model predicts.

Each takes a model with rows `X` that it has not seen or, in place of both, predictions that were held out.
"""

import reprlib
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.stats import beta
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import average_precision_score, confusion_matrix, precision_recall_curve, r2_score
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .model import check_one_target
from .style import BLUE, GREY, ORANGE, axes, dot_size, legend, literal, names_along_x, thinned

_MAX_LABELLED = 15  # classes whose cells have room for their counts
_BINS, _ROWS_PER_BIN = 12, 25
_THRESHOLDS = (0.1, 0.3, 0.5, 0.7, 0.9)


def predictions(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    coverage: float | None = 0.9,
    predicted: Any = None,
    interval: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw predicted against actual values. At most 3,000 evenly spaced rows are drawn; the figures count them all.

    Parameters
    ----------
    model : fitted MEGPRegressor or SymbolicRegressor
    X : array or data frame of shape (rows, inputs)
        Rows that the model has not seen.
    y : array of shape (rows,)
    coverage : float or None, default=0.9
        Of the interval, whose typical ends make a band round the diagonal. A model without intervals gets no band.
    predicted : array of shape (rows,), optional
        Held-out predictions, in place of `model` and `X`.
    interval : array of shape (rows, 2), optional
        Their intervals, at `coverage`.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    actual, predicted, known = _numbers(model, X, y, predicted)
    score = f": R² {r2_score(actual, predicted):.3f}" if len(actual) > 1 else ""
    ax = axes(ax, f"Predicted against actual{score}", f"actual{_name(y)}", f"predicted{_name(y)}")
    ends = np.array([min(actual.min(), predicted.min()), max(actual.max(), predicted.max())])
    ends += np.array([-0.05, 0.05]) * (np.ptp(ends) or abs(ends[0]) or 1)
    ax.plot(ends, ends, color=GREY, linewidth=1)
    shown, size = thinned(len(actual)), dot_size(len(actual))
    ax.scatter(actual[shown], predicted[shown], s=size, color=BLUE, alpha=0.65, linewidths=0, zorder=3)
    if model is not None and coverage is not None and getattr(model, "intervals_", True) is not None:
        interval = model.predict_interval(X, coverage)
    if coverage is not None and interval is not None:
        if np.shape(interval) != (len(known), 2):
            raise ValueError(f"interval must have the shape {(len(known), 2)}, not {np.shape(interval)}")
        low, high = np.clip(np.asarray(interval, float)[known], *ends).T  # to the picture's edges
        held = np.mean((low <= actual) & (actual <= high))
        # Neighbouring rows have intervals of different widths, which would make the band a comb.
        bins = [[predicted.argmin()], *_bins(predicted), [predicted.argmax()]]
        band = np.transpose([np.median([predicted[rows], low[rows], high[rows]], axis=1) for rows in bins])
        label = f"{100 * coverage:g}% interval\n(holds {held:.0%} of these)"
        ax.fill_betweenx(*band, color=BLUE, alpha=0.13, linewidth=0, label=label)
        legend(ax, "lower right")
    ax.set(xlim=ends, ylim=ends)
    return ax


def residuals(
    model: Any = None, X: Any = None, y: Any = None, *, predicted: Any = None, ax: Axes | None = None
) -> Axes:
    """Draw the errors against the predictions, with their running mean and the band that holds their middle 80%.

    The parameters are those of `predictions`.
    """
    actual, predicted, _ = _numbers(model, X, y, predicted)
    errors, shown = actual - predicted, thinned(len(actual))
    ax = axes(ax, "Errors against predictions", f"predicted{_name(y)}", "actual − predicted")
    ax.axhline(0, color=GREY, linewidth=1)
    ax.scatter(predicted[shown], errors[shown], s=dot_size(len(errors)), color=BLUE, alpha=0.55, linewidths=0)
    if len(bins := _bins(predicted)) > 2:
        middles = [predicted[rows].mean() for rows in bins]
        ax.plot(middles, [errors[rows].mean() for rows in bins], color=ORANGE, label="mean error")
        band = np.transpose([np.quantile(errors[rows], [0.1, 0.9]) for rows in bins])
        ax.fill_between(middles, *band, color=ORANGE, alpha=0.15, linewidth=0, label="middle 80%")
        legend(ax)
    return ax


def confusion(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    predicted: Any = None,
    classes: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows of each actual class by their predicted class.

    Parameters
    ----------
    model : fitted MEGPClassifier
    X : array or data frame of shape (rows, inputs)
        Rows that the model has not seen.
    y : array of shape (rows,)
    predicted : array of shape (rows, classes), optional
        Held-out probabilities, in place of `model` and `X`.
    classes : array, optional
        The labels of their columns; by default those of `y`, sorted.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    actual, chances, classes = _chances(model, X, y, predicted, classes)
    likeliest, classes = classes[chances.argmax(axis=1)], np.union1d(classes, actual)
    counts = confusion_matrix(actual, likeliest, labels=classes)
    ax = axes(ax, f"Predicted against actual: accuracy {counts.trace() / counts.sum():.3f}", "predicted", "actual")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    ticks = np.arange(0, len(classes), -(-len(classes) // _MAX_LABELLED))
    names_along_x(ax, ticks, list(classes[ticks]))
    ax.set_yticks(ticks, [literal(label) for label in classes[ticks]])
    if len(classes) <= _MAX_LABELLED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, fontsize="small")
    return ax


def calibration(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    positive: Any = None,
    predicted: Any = None,
    classes: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how often a class occurs against its predicted probability, with 90% ranges for the sampling error.

    `positive` is that class. By default it is the rarer of two, and of more it is each row's likeliest class.
    The other parameters are those of `confusion`.
    """
    actual, chances, classes = _chances(model, X, y, predicted, classes)
    if positive is None and len(classes) > 2:
        subject, hits, chance = "the likeliest class", classes[chances.argmax(axis=1)] == actual, chances.max(axis=1)
    else:
        subject, hits, chance = _one_class(actual, chances, classes, positive)
    ax = axes(ax, f"Calibration of {subject}", "predicted probability", "share of rows where it was so")
    # Rows weigh by their doubt, or nearly all the bins of a rare class would lie at zero.
    bins = _bins(chance, np.sqrt(chance * (1 - chance)) + 1e-3)
    middles, found, rows = np.transpose([(chance[part].mean(), hits[part].sum(), len(part)) for part in bins])
    low, high = (beta.ppf(level, found + 0.5, rows - found + 0.5) for level in (0.05, 0.95))  # Jeffreys' interval
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, label="perfect")
    ax.vlines(middles, low, high, color=BLUE, alpha=0.35, linewidth=3, label="90% range")
    ax.plot(middles, found / rows, "o-", color=BLUE, linewidth=1, markersize=4, label="observed")
    _shares(ax, min(1.0, 1.1 * max(high.max(), middles.max())))
    legend(ax, "upper left")
    return ax


def precision_recall(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    positive: Any = None,
    predicted: Any = None,
    classes: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the share of flagged rows that are of a class against the share of that class which is flagged.

    `positive` is that class, by default the rarest in `y`. The other parameters are those of `confusion`.
    """
    name, hits, chance = _one_class(*_chances(model, X, y, predicted, classes), positive)
    if not hits.any():
        raise ValueError(f"y has no row of the class {name}")
    title = f"Finding {name}: average precision {average_precision_score(hits, chance):.2f}"
    ax = axes(ax, title, "recall: share of the class that is flagged", "precision: share of flags that are right")
    precision, recall, _ = precision_recall_curve(hits, chance, drop_intermediate=True)
    ax.step(recall, precision, where="post", color=BLUE, linewidth=1.4)
    ax.axhline(hits.mean(), color=GREY, linewidth=1, linestyle="--", label=f"guessing: {hits.mean():.1%}")
    marks: list[tuple[float, float]] = []
    for threshold in sorted(_THRESHOLDS, key=lambda value: abs(value - 0.5)):
        if (flagged := chance >= threshold).any():
            point = hits[flagged].sum() / hits.sum(), hits[flagged].mean()
            if all(np.hypot(*np.subtract(point, mark)) > 0.08 for mark in marks):
                marks.append(point)
                ax.annotate(f"{threshold:.0%}", point, (-5, -5), textcoords="offset points", ha="right", va="top")
    if marks:
        ax.plot(*np.transpose(marks), "o", color=ORANGE, markersize=5, label="flagging from this probability")
    _shares(ax, 1.0)
    legend(ax)
    return ax


def _name(y: Any) -> str:
    return "" if getattr(y, "name", None) is None else f" {literal(y.name)}"


def _check_sources(model: Any, X: Any, y: Any, predicted: Any) -> None:
    if y is None or not (model is None) == (X is None) == (predicted is not None):
        raise ValueError("pass a model, X and y, or else y= and predicted=")


def _numbers(model: Any, X: Any, y: Any, predicted: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the actual and predicted values of the rows that have both, and which rows those are."""
    _check_sources(model, X, y, predicted)
    if model is not None:
        if not is_regressor(model):
            raise ValueError("this plot draws a regressor; for a classifier use confusion")
        check_one_target(model)
        predicted = model.predict(X)
    actual, predicted = (column_or_1d(values, dtype=np.float64) for values in (y, predicted))
    check_consistent_length(actual, predicted)
    if not (known := np.isfinite(actual) & np.isfinite(predicted)).any():
        raise ValueError("no row has both an actual and a predicted value")
    return actual[known], predicted[known], known


def _chances(model: Any, X: Any, y: Any, predicted: Any, classes: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the actual labels, the (rows, classes) probabilities, and the classes."""
    _check_sources(model, X, y, predicted)
    if model is not None:
        if not is_classifier(model):
            raise ValueError("this plot draws a classifier; for a regressor use predictions")
        predicted, classes = model.predict_proba(X), model.classes_
    actual, chances = column_or_1d(y), np.asarray(predicted, float)
    classes = np.unique(actual) if classes is None else np.asarray(classes)
    if chances.shape != (len(actual), len(classes)) or not ((chances >= 0) & (chances <= 1)).all():
        raise ValueError(
            f"predicted must hold a probability for each of {len(actual):,} rows and {len(classes):,} classes"
        )
    return actual, chances, classes


def _one_class(
    actual: np.ndarray, chances: np.ndarray, classes: np.ndarray, positive: Any
) -> tuple[str, np.ndarray, np.ndarray]:
    """Return the name of the `positive` class, or else of the rarest present, which rows are of it, and its chances."""
    labels = classes.tolist()
    if positive is None:
        positive = min(reversed(labels), key=lambda label: np.count_nonzero(actual == label) or np.inf)
    if positive not in labels:
        raise ValueError(f"positive must be one of {reprlib.repr(labels)}, not {positive!r:.80}")
    return f"“{literal(positive)}”", actual == positive, chances[:, labels.index(positive)]


def _bins(values: np.ndarray, weights: np.ndarray | None = None) -> list[np.ndarray]:
    """Cut the rows, in order of their values, into parts of about equal weight. Equal values stay together."""
    order, count = np.argsort(values, kind="stable"), int(np.clip(len(values) // _ROWS_PER_BIN, 1, _BINS))
    mass = np.cumsum(np.ones(len(values)) if weights is None else weights[order])
    edges = values[order][np.searchsorted(mass, mass[-1] * np.arange(1, count) / count)]
    return [rows for rows in np.split(order, np.searchsorted(values[order], edges, "right")) if len(rows)]


def _shares(ax: Axes, top: float) -> None:
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
