"""Pictures of formulas."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from sklearn.base import is_regressor
from sklearn.utils.validation import check_consistent_length, column_or_1d

from ..model.calendar import fill_parts, written
from ..model.columns import Input, given, level_codes
from ..model.formula import Formula
from .model import check_one_target
from .style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    axes,
    count_along_x,
    dates_along_x,
    dot_size,
    is_wide,
    legend,
    literal,
    thinned,
)

_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9")
_STEPS = 400
_TITLE_LENGTH = 60


class _Family(NamedTuple):
    """The curves to draw for the values of a second input, and the colours that go with them."""

    values: list[float]  # in the encoded table
    labels: list[str]
    colours: list[Any]
    dots: np.ndarray  # (rows, 4) or (rows,): each point's colour


def has_curve(formula: Formula, inputs: tuple[Input, ...]) -> bool:
    """Whether a formula reads one or two inputs, of which at least one is numeric."""
    numeric = [entry.levels is None for entry in given(inputs) if entry.name in formula.inputs]
    return any(numeric) and len(numeric) <= 2


def curve(model: Any, X: Any, y: Any, *, coverage: float | None = 0.9, ax: Axes | None = None) -> Axes:
    """Draw a formula of one or two inputs through the points, with its prediction interval as a band.

    A second input colours the points. Each of its six commonest levels gets a curve or, if it is a number with more
    than six values, its 10th, 50th and 90th percentiles do.

    Parameters
    ----------
    model : Formula, or a fitted regressor for its `formula()`
    X : array or data frame of shape (rows, inputs)
    y : array of shape (rows,)
    coverage : float or None, default=0.9
        Of the interval. None draws no band.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if not isinstance(model, Formula) and not is_regressor(model):
        raise ValueError("curve draws the formula of a regressor")
    check_one_target(model)
    formula, table, inputs = (model if isinstance(model, Formula) else model.formula())._decoupled(X)
    actual = column_or_1d(y, dtype=np.float64)
    check_consistent_length(table, actual)
    if not has_curve(formula, inputs) and [entry.levels for entry in given(inputs)] != [None]:
        raise ValueError(
            f"curve draws a formula of one numeric input and at most one other, but this one reads "
            f"{formula.inputs}; use predictions"
        )
    read = [i for i, entry in enumerate(given(inputs)) if entry.name in formula.inputs] or [0]
    along, *second = sorted(read, key=lambda i: _precedence(formula, table, inputs, i), reverse=True)
    x, name = table[:, along], literal(getattr(y, "name", None) or "y")
    ax = axes(ax, "", literal(inputs[along].name), name)
    title = str(formula) if len(str(formula)) <= _TITLE_LENGTH else "The formula"
    ax.set_title(title, fontsize="medium", parse_math=False)
    wide = is_wide(x) and not inputs[along].is_date
    ax.set(xscale="log" if wide else "linear", yscale="log" if is_wide(actual) else "linear")
    sweep = np.tile(table[0], (_STEPS, 1))
    sweep[:, along] = (np.geomspace if wide else np.linspace)(np.nanmin(x), np.nanmax(x), _STEPS)
    alone = _Family([0.0], ["formula"], [BLUE], np.full(len(x), BLUE))
    family = _family(table[:, second[0]], inputs[second[0]]) if second else alone
    # A label begins with a space, because matplotlib hides one that begins with an underscore.
    for value, label, colour in zip(family.values, family.labels, family.colours, strict=False):
        sweep[:, second] = value
        fill_parts(sweep, inputs)
        ax.plot(sweep[:, along], formula.predict(sweep), color=colour, linewidth=1.4, label=f" {label}")
        if coverage is not None and formula.has_intervals:
            band = formula.predict_interval(sweep, coverage).T
            label = f" {100 * coverage:g}% interval" if value == family.values[-1] else ""
            ax.fill_between(sweep[:, along], *band, color=colour, alpha=0.13, linewidth=0, label=label)
    shown = thinned(len(x))
    ax.scatter(x[shown], actual[shown], s=dot_size(len(x)), c=family.dots[shown], alpha=0.7, linewidths=0, zorder=3)
    if ax.get_yscale() == "linear":  # A curve may run far off where its two values never meet in the data.
        ax.set_ylim(np.clip(ax.get_ylim(), *np.sort(actual)[[0, -1]] + (np.ptp(actual) or 1) * np.array([-0.3, 0.3])))
    if inputs[along].is_date:
        dates_along_x(ax)
    legend(ax)
    return ax


def _precedence(formula: Formula, table: np.ndarray, inputs: tuple[Input, ...], i: int) -> tuple[bool, bool, float]:
    """Rank an input for the x axis: a number, with many values, that moves the formula most."""
    held = table.copy()
    held[:, i] = inputs[i].fill
    fill_parts(held, inputs)
    change = np.nansum(abs(formula.predict(table) - formula.predict(held)))
    return inputs[i].levels is None, len(np.unique(table[:, i])) > len(_COLOURS), float(change)


def _family(column: np.ndarray, entry: Input) -> _Family:
    if entry.levels is not None:
        labels = list(map(literal, entry.levels[: len(_COLOURS)]))
        dots = np.take([*_COLOURS[: len(labels)], GREY], level_codes(column, len(entry.levels)), mode="clip")
        return _Family(list(range(len(labels))), labels, list(_COLOURS), dots)
    column = np.nan_to_num(column, nan=entry.fill)
    values = knots = np.unique(column)
    if len(values) > len(_COLOURS):
        values = np.unique(np.quantile(column, [0.1, 0.5, 0.9], method="nearest"))
    shade = colormaps["viridis"]
    colours, dots = (shade(np.interp(x, knots, np.linspace(0, 0.85, len(knots)))) for x in (values, column))
    labels = [f"{literal(entry.name)} = {written(x) if entry.is_date else format(x, '.4g')}" for x in values]
    return _Family(values.tolist(), labels, list(colours), dots)


def front(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each formula's cross-validated R² against its size, under the whole model's if that is an ensemble.

    Parameters
    ----------
    model : fitted SymbolicRegressor, or MEGPRegressor with two folds or more
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    if isinstance(model, Formula) or not is_regressor(model):
        raise ValueError("front draws the formulas of a regressor")
    check_one_target(model)
    points = np.array([(formula.size, formula.cv_score) for formula in model.formulas()])
    if np.isnan(points[:, 1]).all():
        raise ValueError("front needs cross-validated scores: fit with n_folds of 2 or more")
    ax = axes(ax, "Size against accuracy", "size of the formula", "cross-validated R²")
    ax.plot(*points.T, "o-", color=BLUE, linewidth=1, markersize=5, label="formulas")
    chosen = model.formula()
    ax.plot(chosen.size, chosen.cv_score, "o", color=ORANGE, markersize=11, fillstyle="none", label="the chosen one")
    if hasattr(model, "model_"):
        ax.axhline(model.cv_score_, color=GREEN, linestyle="--", linewidth=1.2, label="whole model")
    ax.margins(y=0.1)
    count_along_x(ax)
    legend(ax)
    return ax
