"""Pictures of an optimisation run."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..optimize import Categorical, Integer, Optimizer, Ordinal, Trial
from ..optimize.goals import Aim
from .style import BLUE, GREEN, GREY, ORANGE, axes, count_along_x, legend, literal

_CURVE_POINTS = 300


def _optimizer(run: Any) -> Optimizer:
    optimizer = getattr(run, "optimizer", run)
    if not isinstance(optimizer, Optimizer):
        raise ValueError(f"expected an Optimizer or the result of minimize, not {type(run).__name__}")
    if not any(trial.status == "done" for trial in optimizer.trials):
        raise ValueError("there is nothing to draw: no trial has a reading yet")
    return optimizer


def _aims(optimizer: Optimizer) -> dict[str, Aim]:
    return optimizer.objectives or {"objective": "max" if optimizer.maximize else "min"}


def _losses(values: np.ndarray, aim: Aim) -> np.ndarray:
    if isinstance(aim, str):
        return values if aim == "min" else -values
    return np.abs(values - aim)


def _mark_goals(line: Callable[..., Any], optimizer: Optimizer, name: str) -> None:
    """Draw an output's target and limits."""
    if not isinstance(target := _aims(optimizer).get(name, ""), str):
        line(target, color=GREEN, linestyle="--", linewidth=1, label=f"target of {literal(name)}")
    for index, end in enumerate(end for end in optimizer.limits.get(name, ()) if end is not None):
        line(end, color=ORANGE, linestyle=":", linewidth=1, label=None if index else f"limit on {literal(name)}")


def _mark_infeasible(ax: Axes, points: np.ndarray) -> None:
    if len(points):
        ax.plot(*points.T, "o", color=ORANGE, fillstyle="none", markersize=4, label="not feasible")


def _mark_failures(ax: Axes, places: list[Any]) -> None:
    if places:
        along = ax.get_xaxis_transform()
        ax.plot(places, np.full(len(places), 0.03), "x", color="black", transform=along, label="failed")


def convergence(run: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each reading of the first objective, and the best feasible one so far, by trial.

    Parameters
    ----------
    run : Optimizer or the result of `minimize`
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    optimizer = _optimizer(run)
    name, aim = next(iter(_aims(optimizer).items()))
    trials = [trial for trial in optimizer.trials if trial.status != "pending"]
    ids, values = np.array([trial.id for trial in trials]), np.array([trial.value for trial in trials])
    feasible = np.array([trial.feasible for trial in trials]) & ~np.isnan(values)
    ax = axes(ax, "Convergence: no feasible trial yet", "trial", literal(name))
    if feasible.any():
        losses = np.where(feasible, _losses(values, aim), np.inf)
        records = np.flatnonzero(losses < np.minimum.accumulate(np.append(np.inf, losses[:-1])))
        best = values[records]
        ax.set_title(f"Convergence: best {best[-1]:.6g}")
        ax.plot(ids[feasible], values[feasible], "o", color=GREY, markersize=4, label="reading")
        since = np.searchsorted(records, np.arange(len(ids)), side="right")
        ax.step(ids, np.append(np.nan, best)[since], where="post", color=BLUE, label="best so far")
    _mark_infeasible(ax, np.column_stack([ids, values])[~feasible & ~np.isnan(values)])
    _mark_goals(ax.axhline, optimizer, name)
    if aim == "min" and 0 < 100 * np.fmin.reduce(values) < np.fmax.reduce(values):
        ax.set_yscale("log")
    _mark_failures(ax, [trial.id for trial in trials if trial.status == "failed"])
    count_along_x(ax)
    legend(ax)
    return ax


def pareto(run: Any, x: str | None = None, y: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the trials by two outputs, with the Pareto front picked out and numbered by trial.

    Parameters
    ----------
    run : Optimizer or the result of `minimize`
    x, y : str, optional
        The outputs along each axis; by default the first two. A further objective colours the front.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    optimizer = _optimizer(run)
    aims = _aims(optimizer)
    outputs = list(aims | optimizer.limits)
    others = (name for name in outputs if name not in (x, y))
    x, y = x or next(others, ""), y or next(others, "")
    if x == y or not {x, y} <= set(outputs):
        raise ValueError(f"a front is drawn by two outputs, and this run has {outputs}")

    def places(trials: list[Trial]) -> np.ndarray:
        found = np.reshape([(trial.outputs[x], trial.outputs[y]) for trial in trials], (-1, 2))
        return found[~np.isnan(found).any(axis=1)]

    front, trials = optimizer.pareto, optimizer.trials
    on_front, points = {trial.id for trial in front}, places(front)
    title = f"Pareto front: {len(front)} of {sum(trial.status == 'done' for trial in trials)} trials"
    ax = axes(ax, title, _wanted(x, aims), _wanted(y, aims))
    if len(beaten := places([trial for trial in trials if trial.feasible and trial.id not in on_front])):
        ax.plot(*beaten.T, "o", color=GREY, markersize=4, label="other trials")
    _mark_infeasible(ax, places([trial for trial in trials if not trial.feasible]))
    further = [name for name in aims if name not in (x, y)]
    if front and further:
        shades = [trial.outputs[further[0]] for trial in front]
        dots = ax.scatter(
            points[:, 0], points[:, 1], c=shades, s=45, edgecolors="black", linewidths=0.5, zorder=3, label="front"
        )
        ax.figure.colorbar(dots, ax=ax, label=_wanted(further[0], aims))
    elif front:
        if all(isinstance(aims.get(name), str) for name in (x, y)):  # The steps bound what the front beats.
            ax.step(*points[points[:, 0].argsort()].T, where="post" if aims[x] == "min" else "pre", color=BLUE, lw=1)
        ax.plot(*points.T, "o", color=BLUE, markersize=6, zorder=3, label="front")
    _mark_goals(ax.axvline, optimizer, x)
    _mark_goals(ax.axhline, optimizer, y)
    ax.margins(0.08)
    _number(ax, front, points, left=aims.get(x) == "min", below=aims.get(y) == "min")
    if ax.get_legend_handles_labels()[0]:
        legend(ax)
        ax.legend_.get_frame().set_edgecolor("lightgrey")  # type: ignore[union-attr]  # Its dots look like trials.
    return ax


def _wanted(name: str, aims: dict[str, Aim]) -> str:
    hints: dict[Any, str] = {"max": " (higher is better)", "min": " (lower is better)"}
    return literal(name) + hints.get(aims.get(name), "")


def _number(ax: Axes, trials: list[Trial], points: np.ndarray, left: bool, below: bool) -> None:
    """Write each trial's id on the empty side of the front, unless it would cover another."""
    room, taken = 0.035 * np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1), list[np.ndarray]()
    style: dict[str, Any] = {"ha": "right" if left else "left", "va": "top" if below else "bottom", "size": "x-small"}
    for trial, point in zip(trials, points, strict=True):
        if not any((np.abs(point - other) < room).all() for other in taken):
            offset = -3 if left else 3, -3 if below else 3
            ax.annotate(str(trial.id), point, offset, textcoords="offset points", **style)
            taken.append(point)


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
        raise ValueError("there is no recommended point to draw through: none is feasible and mostly works")
    if isinstance(advice.x, dict) and key not in advice.x:
        raise ValueError(f"{key!r} is switched off at the recommended point")
    values = _sweep(axis)
    points = [advice.x.copy() for _ in values]
    if isinstance(advice.x, dict):  # The sweep may switch on dimensions that the recommended point lacks.
        middles = {name: (swept := _sweep(each))[len(swept) // 2] for name, each in space.items()}
        points = [middles | point for point in points]
    for point, value in zip(points, values, strict=True):
        point[key] = value
    estimate, low, high = optimizer.predict(points, coverage)

    title = "Posterior" if len(space) == 1 else "Posterior through the recommended point"
    ax = axes(ax, title, literal(key) if isinstance(key, str) else f"x[{key}]", literal(next(iter(_aims(optimizer)))))
    label = f"{100 * coverage:g}% interval"
    if isinstance(axis, Categorical):
        ax.set_xticks(range(len(values)), [literal(value) for value in values])
        ax.vlines(range(len(values)), low, high, color=BLUE, alpha=0.25, linewidth=10, label=label)
        ax.plot(estimate, "_", color=BLUE, markersize=18, label="estimate")
        ax.margins(x=0.2)
    else:
        ax.set_xscale("log" if not isinstance(axis, Ordinal) and axis.log else "linear")
        ax.fill_between(values, low, high, color=BLUE, alpha=0.15, linewidth=0, label=label)
        ax.plot(values, estimate, color=BLUE, label="estimate")

    def place(x: Any) -> float:
        return [value is x[key] for value in values].index(True) if isinstance(axis, Categorical) else x[key]

    trials = [trial for trial in optimizer.trials if not isinstance(trial.x, dict) or key in trial.x]
    done = [trial for trial in trials if trial.status == "done"]
    label = "readings" if len(space) == 1 else "readings, at any other settings"
    ax.plot([place(t.x) for t in done], [t.value for t in done], "o", color=GREY, markersize=4, label=label)
    ax.plot(place(advice.x), advice.value, "*", color=ORANGE, markersize=13, label="recommended")
    _mark_failures(ax, [place(trial.x) for trial in trials if trial.status == "failed"])
    legend(ax)
    return ax


def _sweep(axis: Any) -> list[Any]:
    if isinstance(axis, Categorical):
        return list(axis.choices)
    if isinstance(axis, Ordinal):
        return list(axis.levels)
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
