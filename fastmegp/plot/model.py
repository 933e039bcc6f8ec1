"""Pictures of a fitted estimator."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import confusion_matrix, r2_score
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from .style import BLUE, GREY, ORANGE, axes, count_along_x, dot_size, legend, literal, thinned

_MAX_LABELLED = 15  # classes whose cells have room for their counts


def check_one_target(model: Any) -> None:
    """Refuse a regressor of several targets, and say how to draw one of them."""
    if isinstance(parts := getattr(model, "estimators_", None), dict):
        raise ValueError(f"this plot is of one target, so pass its model: model.estimators_[{next(iter(parts))!r}]")


def grid(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the MAP-Elites grid: the loss of the best individual in each cell of behaviour.

    Parameters
    ----------
    model : fitted estimator
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_one_target(model)
    check_is_fitted(model, "grid_")
    losses = np.asarray(model.grid_, float)
    ax = axes(ax, f"MAP-Elites grid: {np.isfinite(losses).sum()} of {losses.size} cells", "behaviour 1", "behaviour 2")
    ax.set(facecolor="#e8e8e8", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    # The scale spans 5% at least, or elites that are as good as equal would get opposite colours.
    best, worst = np.nanmin(losses), np.nanmax(losses)
    mesh = ax.pcolormesh(losses.T, cmap="viridis_r", vmin=best, vmax=max(worst, 1.05 * best), edgecolors="white")
    ax.figure.colorbar(mesh, ax.inset_axes((1.03, 0, 0.045, 1)), format="{x:.3g}", label="leave-one-out loss")
    return ax


def learning_curves(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the losses by generation: of the best individual, of the ensemble, and on held-out rows.

    Parameters
    ----------
    model : fitted estimator
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_one_target(model)
    check_is_fitted(model, "history_")
    ax = axes(ax, "Learning curves", "generation", "squared error / variance")
    generations, drawn = np.asarray(model.history_["generation"]), []
    for key, label, colour, marker in (
        ("best_loss", "best individual, leave-one-out", GREY, ""),
        ("ensemble_loss", "ensemble, leave-one-out", BLUE, ""),
        ("validation_loss", "ensemble, held-out rows", ORANGE, "o"),
    ):
        losses = np.asarray(model.history_[key], float)
        if (known := np.isfinite(losses)).any():
            marker = marker if known.sum() > 1 else "o"
            ax.plot(generations[known], losses[known], color=colour, marker=marker, markersize=4, label=label)
            drawn += losses[known].tolist()
    if drawn and 0 < 10 * min(drawn) < max(drawn):
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
    count_along_x(ax)
    legend(ax)
    return ax


def predictions(model: Any, X: Any, y: Any, *, coverage: float | None = 0.9, ax: Axes | None = None) -> Axes:
    """Draw predicted against actual values. Pass rows that the model has not seen.

    Parameters
    ----------
    model : fitted MEGPRegressor or SymbolicRegressor
    X : array or data frame of shape (rows, inputs)
    y : array of shape (rows,)
        At most 3,000 evenly spaced rows are drawn; the figures in the picture count them all.
    coverage : float or None, default=0.9
        Of the interval, drawn as a band round the diagonal. A model without intervals gets no band.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not is_regressor(model):
        raise ValueError("predictions draws a regressor; for a classifier use confusion")
    check_one_target(model)
    predicted, actual = model.predict(X), column_or_1d(y, dtype=np.float64)
    check_consistent_length(predicted, actual)
    name = "" if getattr(y, "name", None) is None else f" {literal(y.name)}"
    score = f": R² {r2_score(actual, predicted):.3f}" if len(actual) > 1 else ""
    ax = axes(ax, f"Predicted against actual{score}", f"actual{name}", f"predicted{name}")
    ends = np.array([min(actual.min(), predicted.min()), max(actual.max(), predicted.max())])
    ends += np.array([-0.05, 0.05]) * (np.ptp(ends) or abs(ends[0]) or 1)
    ax.plot(ends, ends, color=GREY, linewidth=1)
    shown, size = thinned(len(actual)), dot_size(len(actual))
    ax.scatter(actual[shown], predicted[shown], s=size, color=BLUE, alpha=0.65, linewidths=0, zorder=3)
    if coverage is not None and getattr(model, "intervals_", True) is not None:
        low, high = model.predict_interval(X, coverage).T
        low, high = np.nan_to_num([low, high], nan=np.nan, neginf=ends[0], posinf=ends[1])  # to the picture's edges
        held, rows = np.mean((low <= actual) & (actual <= high)), np.argsort(predicted)[shown]
        label = f"{100 * coverage:g}% interval\n(holds {held:.0%} of these)"
        ax.fill_betweenx(predicted[rows], low[rows], high[rows], color=BLUE, alpha=0.13, linewidth=0, label=label)
        legend(ax, "lower right")
    ax.set(xlim=ends, ylim=ends)
    return ax


def confusion(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the rows of each actual class by their predicted class. Pass rows that the model has not seen.

    Parameters
    ----------
    model : fitted MEGPClassifier
    X : array or data frame of shape (rows, inputs)
    y : array of shape (rows,)
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not is_classifier(model):
        raise ValueError("confusion draws a classifier; for a regressor use predictions")
    predicted, actual = model.predict(X), column_or_1d(y)
    classes = np.union1d(model.classes_, actual)
    counts = confusion_matrix(actual, predicted, labels=classes)
    ax = axes(ax, f"Predicted against actual: accuracy {counts.trace() / counts.sum():.3f}", "predicted", "actual")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    ticks = np.arange(0, len(classes), -(-len(classes) // _MAX_LABELLED))
    names = [literal(label) for label in classes[ticks]]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len("".join(names)) > 35 else {}
    ax.set_xticks(ticks, names, **slant)
    ax.set_yticks(ticks, names)
    if len(classes) <= _MAX_LABELLED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, fontsize="small")
    return ax


def importances(model: Any, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """Draw the inputs' importances, largest first.

    Parameters
    ----------
    model : fitted estimator
    top : int, default=15
        The most inputs to show.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_is_fitted(model, "feature_importances_")
    if top < 1:
        raise ValueError(f"top must be 1 or more, not {top}")
    shares = np.asarray(model.feature_importances_)
    order = np.argsort(-shares, kind="stable")[:top]
    title = "Importances" if len(order) == len(shares) else f"Importances: top {len(order)} of {len(shares):,}"
    ax = axes(ax, title, "share of the change when shuffled", "")
    bars = ax.barh(np.arange(len(order)), shares[order], color=BLUE, height=0.7)
    ax.bar_label(bars, fmt="{:.1%}", padding=3, fontsize="small")
    ax.set_yticks(np.arange(len(order)), [literal(model.inputs_[i].name) for i in order])
    ax.set(xlim=(0, 1.18 * shares.max() or 1), ylim=(len(order) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%" if share <= 1 else "")
    return ax
