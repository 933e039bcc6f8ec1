"""Pictures of a fitted estimator."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter
from sklearn.utils.validation import check_is_fitted

from .style import BLUE, GREY, ORANGE, axes, count_along_x, legend, literal


def check_one_target(model: Any) -> None:
    """Refuse a regressor of several targets, and say how to draw one of them."""
    if isinstance(parts := getattr(model, "estimators_", None), dict):
        raise ValueError(f"this plot is of one target, so pass its model: model.estimators_[{next(iter(parts))!r}]")


def check_top(top: int) -> None:
    if top < 1:
        raise ValueError(f"top must be 1 or more, not {top}")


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
    check_top(top)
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
