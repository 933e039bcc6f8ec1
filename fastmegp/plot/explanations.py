"""Pictures of what a model's inputs do."""

import reprlib
from collections import Counter
from datetime import datetime
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.ticker import PercentFormatter

from ..estimators.interactions import strengths
from ..model.explanation import Explanation, amount, prediction, setting
from .model import check_one_target, check_top
from .style import BLUE, GREY, ORANGE, axes, dates_along_x, dot_size, is_wide, legend, literal, names_along_x, thinned

_MAX_LEVELS = 12
_FAINTEST = 0.001  # A weaker interaction is not drawn.


def effect(explanation: Explanation, name: str, *, ax: Axes | None = None) -> Axes:
    """Draw an input's contribution to each row against its value. Vertical spread shows that it interacts.

    Parameters
    ----------
    explanation : Explanation
        From `model.explain(X)`. Of several targets or classes, pass `explanation.of(name)`.
    name : str
        The input. Of a category, the twelve commonest levels are drawn.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    _check(explanation)
    if name not in explanation.feature_names:
        raise ValueError(f"name must be one of {reprlib.repr(explanation.feature_names)}, not {name!r:.80}")
    i = explanation.feature_names.index(name)
    cells, values = explanation.data[:, i], explanation.values[:, i]
    ax = axes(ax, f"Effect of {literal(name)}", literal(name), f"change in {_quantity(explanation)}")
    ax.axhline(0, color=GREY, linewidth=0.8)
    gaps = cells != cells
    if gaps.all() or isinstance(cells[~gaps][0], str):
        _by_level(ax, np.where(gaps, "(gap)", cells.astype(object)), values)
    else:
        _by_number(ax, cells[~gaps], values[~gaps])
        if gaps.any():
            ax.axhline(values[gaps].mean(), color=ORANGE, linewidth=1, linestyle="--", label="rows with a gap")
            legend(ax)
    if explanation.scale == "log":
        _as_percentages(ax)
    return ax


def _by_number(ax: Axes, cells: np.ndarray, values: np.ndarray) -> None:
    dated, shown = isinstance(cells[0], datetime), thinned(len(cells))
    x = date2num(cells) if dated else cells.astype(float)
    ax.scatter(x[shown], values[shown], s=dot_size(len(x)), color=BLUE, alpha=0.55, linewidths=0, zorder=3)
    if dated:
        dates_along_x(ax)
    elif is_wide(x) and np.median(x) < 0.1 * x.max():
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")


def _by_level(ax: Axes, cells: np.ndarray, values: np.ndarray) -> None:
    counts = Counter(cells.tolist())
    means = {level: np.nanmean(values[cells == level]) for level, _ in counts.most_common(_MAX_LEVELS)}
    places = {level: place for place, level in enumerate(sorted(means, key=means.__getitem__))}
    x, shown = np.array([places.get(level, np.nan) for level in cells], float), thinned(len(cells))
    x += np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
    ax.scatter(x[shown], values[shown], s=dot_size(len(x)), color=BLUE, alpha=0.45, linewidths=0)
    ticks = np.arange(len(places))
    ax.hlines([means[level] for level in places], ticks - 0.35, ticks + 0.35, color=ORANGE, label="mean")
    names_along_x(ax, ticks, list(places))
    if len(counts) > len(places):
        ax.set_xlabel(f"{ax.get_xlabel()}: the {len(places)} commonest of {len(counts):,} levels")
    legend(ax)


def _as_percentages(ax: Axes) -> None:
    """Label the y axis, which is of logarithms, with round changes."""
    low, high = ax.get_ylim()
    if high - low < 1:
        ticks = ax.yaxis.get_major_locator().tick_values(*np.expm1([low, high]))
        factors = 1 + np.asarray(ticks)[np.asarray(ticks) > -1]
        labels = [f"{100 * (factor - 1):+.3g}%" if abs(factor - 1) > 1e-12 else "0" for factor in factors]
    else:
        digits = [1, 1.5, 2, 3, 5, 7] if high - low < 3.5 else [1, 2, 5] if high - low < 8 else [1]
        factors = np.outer(10.0 ** np.arange(-12, 13), digits).ravel()
        labels = [f"×{factor:g}" for factor in factors]
    ax.set_yticks(np.log(factors), labels)
    ax.set_ylim(low, high)


def breakdown(explanation: Explanation, row: int = 0, *, top: int = 8, ax: Axes | None = None) -> Axes:
    """Draw the steps from the prediction for the reference to that for one row, the largest first.

    Parameters
    ----------
    explanation : Explanation
        From `model.explain(X)`. Of several targets or classes, pass `explanation.of(name)`.
    row : int, default=0
        Its position in `X`.
    top : int, default=8
        The most inputs to name. The others share one step.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    _check(explanation)
    check_top(top)
    if not -len(explanation.values) <= row < len(explanation.values):
        raise ValueError(f"row must be a position below {len(explanation.values):,}, not {row}")
    values, base, scale = explanation.values[row], explanation.base_values[row], str(explanation.scale)
    if np.isnan(values).any():
        raise ValueError(f"row {row} has contributions of NaN, where the formula has no value")
    order = np.argsort(-abs(values), kind="stable")[: np.count_nonzero(values)]
    named, rest = np.split(order, [top if len(order) > top + 1 else len(order)])
    cells, steps = explanation.data[row], values[named].tolist()
    names = [f"{literal(explanation.feature_names[i])} = {literal(setting(cells[i]))}" for i in named]
    if len(rest):
        names, steps = [*names, f"{len(rest):,} other inputs"], [*steps, values[rest].sum()]
    levels, places = base + np.cumsum([0, *steps]), np.arange(1, len(steps) + 1)
    ax = axes(ax, "Why this prediction", _quantity(explanation), "")
    # The bars of a log link are drawn in the target's units, on a logarithmic axis.
    x = np.exp(levels) if scale == "log" else levels
    colours = [ORANGE if step > 0 else BLUE for step in steps]
    ax.barh(places, np.diff(x), left=x[:-1], height=0.65, color=colours)
    ax.vlines(x, np.arange(len(x)), np.arange(len(x)) + 1, color=GREY, linewidth=0.8, zorder=0)
    ax.plot(x[[0, -1]], [0, len(x)], "o", color="black", markersize=5)
    texts = [prediction(base, scale), *(amount(step, scale) for step in steps), prediction(levels[-1], scale)]
    for place, (text, end) in enumerate(zip(texts, [x[0], *np.maximum(x[:-1], x[1:]), x[-1]], strict=True)):
        ax.annotate(text, (end, place), (5, 0), textcoords="offset points", va="center", fontsize="small")
    start = "reference rows" if explanation.reference is None else "typical row"
    ax.set_yticks(np.arange(len(x) + 1), [start, *names, "this row"], fontsize="small")
    ends = np.array([levels.min(), levels.max()]) + (np.ptp(levels) or 1) * np.array([-0.06, 0.3])
    if scale == "log":
        ax.set_xscale("function", functions=(lambda value: np.log(np.maximum(value, 1e-300)), np.exp))
    ax.set(xlim=np.exp(ends) if scale == "log" else ends, ylim=(len(x) + 0.6, -0.6))
    ax.locator_params("x", nbins=5)
    return ax


def interactions(model: Any, X: Any, *, top: int = 8, ax: Axes | None = None) -> Axes:
    """Draw the pairs of inputs whose joint effect differs most from the sum of their separate effects.

    Parameters
    ----------
    model : fitted regressor or classifier
    X : array or data frame of shape (rows, inputs)
        At most 1,000 are used.
    top : int, default=8
        The most pairs to show, from among the ten most important inputs.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    check_one_target(model)
    check_top(top)
    found = [pair for pair in Counter(strengths(model, X)).most_common(top) if pair[1] >= _FAINTEST]
    ax = axes(ax, "Strongest interactions", "share of the predictions' spread", "")
    if not found:
        ax.text(0.5, 0.5, "None: the inputs' effects add up", ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        return ax
    bars = ax.barh(np.arange(len(found)), [size for _, size in found], color=BLUE, height=0.7)
    ax.bar_label(bars, fmt="{:.1%}", padding=3, fontsize="small")
    names = [(" and\n" if len("".join(pair)) > 20 else " and ").join(map(literal, pair)) for pair, _ in found]
    ax.set_yticks(np.arange(len(found)), names, fontsize="small")
    ax.set(xlim=(0, 1.2 * found[0][1]), ylim=(max(len(found), 4) - 0.4, -0.6))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.locator_params("x", nbins=5)
    return ax


def _check(explanation: Explanation) -> None:
    if not isinstance(explanation, Explanation):
        raise ValueError("this plot draws an explanation, so pass model.explain(X)")
    if explanation.values.ndim > 2:
        raise ValueError(f"this plot is of one output, so pass explanation.of({explanation.output_names[0]!r})")


def _quantity(explanation: Explanation) -> str:
    name = literal(explanation.output_names[0]) if explanation.output_names else "prediction"
    return f"{explanation.scale} of “{name}”" if explanation.scale in ("log-odds", "logit") else name
