"""Pictures of an optimisation run."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..optimize import Categorical, Integer, Optimizer
from .style import BLUE, GREY, ORANGE, axes, count_along_x, legend, literal

_CURVE_POINTS = 300


def _optimizer(run: Any) -> Optimizer:
    optimizer = getattr(run, "optimizer", run)
    if not isinstance(optimizer, Optimizer):
        raise ValueError(f"expected an Optimizer or the result of minimize, not {type(run).__name__}")
    if optimizer.best is None:
        raise ValueError("there is nothing to draw: no trial has a reading yet")
    return optimizer


def _mark_failures(ax: Axes, places: list[Any]) -> None:
    if places:
        along = ax.get_xaxis_transform()
        ax.plot(places, np.full(len(places), 0.03), "x", color="black", transform=along, label="failed")


def convergence(run: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each reading, and the best so far, by trial.

    Parameters
    ----------
    run : Optimizer or the result of `minimize`
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    optimizer = _optimizer(run)
    trials = [trial for trial in optimizer.trials if trial.status != "pending"]
    ids, values = [trial.id for trial in trials], np.array([trial.value for trial in trials])
    best = (np.fmax if optimizer.maximize else np.fmin).accumulate(values)
    ax = axes(ax, f"Convergence: best {best[-1]:.6g}", "trial", "objective")
    ax.plot(ids, values, "o", color=GREY, markersize=4, label="reading")
    ax.step(ids, best, where="post", color=BLUE, label="best so far")
    if 0 < 100 * np.nanmin(values) < np.nanmax(values) and not optimizer.maximize:
        ax.set_yscale("log")
    _mark_failures(ax, [trial.id for trial in trials if trial.status == "failed"])
    count_along_x(ax)
    legend(ax)
    return ax


def posterior(run: Any, dimension: str | int | None = None, *, coverage: float = 0.9, ax: Axes | None = None) -> Axes:
    """Draw the estimated objective along one dimension, with the others at the recommended point.

    Parameters
    ----------
    run : Optimizer or the result of `minimize`
    dimension : str or int, optional
        Its name, or its index in a list. A space of one dimension needs none.
    coverage : float, default=0.9
        Of the interval.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    optimizer = _optimizer(run)
    space: dict[Any, Any] = optimizer.space if isinstance(optimizer.space, dict) else dict(enumerate(optimizer.space))
    key = next(iter(space)) if dimension is None and len(space) == 1 else dimension
    if key not in space:
        raise ValueError(f"dimension must be one of {list(space)}, not {dimension!r}")
    axis, advice = space[key], optimizer.recommend(coverage)
    if advice is None:
        raise ValueError("there is no recommended point to draw through: every point has mostly failed")
    values = _sweep(axis)
    points = [advice.x.copy() for _ in values]
    for point, value in zip(points, values, strict=True):
        point[key] = value
    estimate, low, high = optimizer.predict(points, coverage)

    title = "Posterior" if len(space) == 1 else "Posterior through the recommended point"
    ax = axes(ax, title, literal(key) if isinstance(key, str) else f"x[{key}]", "objective")
    label = f"{100 * coverage:g}% interval"
    if isinstance(axis, Categorical):
        ax.set_xticks(range(len(values)), [literal(value) for value in values])
        ax.vlines(range(len(values)), low, high, color=BLUE, alpha=0.25, linewidth=10, label=label)
        ax.plot(estimate, "_", color=BLUE, markersize=18, label="estimate")
        ax.margins(x=0.2)
    else:
        ax.set_xscale("log" if axis.log else "linear")
        ax.fill_between(values, low, high, color=BLUE, alpha=0.15, linewidth=0, label=label)
        ax.plot(values, estimate, color=BLUE, label="estimate")

    def place(x: Any) -> float:
        return [value is x[key] for value in values].index(True) if isinstance(axis, Categorical) else x[key]

    done = [trial for trial in optimizer.trials if trial.status == "done"]
    label = "readings" if len(space) == 1 else "readings, at any other settings"
    ax.plot([place(t.x) for t in done], [t.value for t in done], "o", color=GREY, markersize=4, label=label)
    ax.plot(place(advice.x), advice.value, "*", color=ORANGE, markersize=13, label="recommended")
    _mark_failures(ax, [place(trial.x) for trial in optimizer.trials if trial.status == "failed"])
    legend(ax)
    return ax


def _sweep(axis: Any) -> list[Any]:
    if isinstance(axis, Categorical):
        return list(axis.choices)
    values = (np.geomspace if axis.log else np.linspace)(axis.low, axis.high, _CURVE_POINTS)
    return (np.unique(values.round().astype(np.int64)) if isinstance(axis, Integer) else values).tolist()


def clusters(run: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the next suggestion's candidates in the (μ, σ) plane, with their clusters and the chosen query.

    Parameters
    ----------
    run : Optimizer or the result of `minimize`
        It must be past its initial design. Nothing is recorded in it.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    step = _optimizer(run).explain()
    if step.kind == "initial":
        raise ValueError("there are no clusters yet: the next point is still part of the initial design")
    ax = axes(ax, f"Candidates for the next {step.kind} step", "posterior mean μ (lower is better)", "uncertainty σ")
    chosen = step.labels == step.cluster
    others = np.array([GREY, "#8fc9b5", "#e6c27a", "#cfa9c4"])[step.labels[~chosen] % 4]
    if not chosen.all():
        ax.scatter(step.mean[~chosen], step.std[~chosen], s=7, c=others, linewidths=0, label="other clusters")
    ax.scatter(step.mean[chosen], step.std[chosen], s=7, color=BLUE, linewidths=0, label="chosen cluster")
    ax.plot(*step.centers.T, "P", color="black", markeredgecolor="white", markersize=9, label="centres")
    query = step.mean[step.query], step.std[step.query]
    ax.plot(*query, "*", color=ORANGE, markeredgecolor="white", markersize=16, label="query")
    legend(ax)
    return ax
