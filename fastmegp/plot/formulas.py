"""Pictures of formulas."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import is_regressor
from sklearn.utils.validation import check_consistent_length, column_or_1d

from ..model.calendar import fill_parts
from ..model.columns import Input, level_codes
from ..model.formula import Formula
from .model import check_one_target
from .style import BLUE, GREEN, GREY, ORANGE, axes, count_along_x, dot_size, legend, literal, thinned

_COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9")
_STEPS = 400
_WIDE = 300  # An axis whose ends differ by this factor is logarithmic.
_TITLE_LENGTH = 60


def has_curve(formula: Formula, inputs: tuple[Input, ...]) -> bool:
    """Whether a formula reads one numeric input, and at most one category."""
    numeric = [entry.levels is None for entry in inputs if entry.name in formula.inputs]
    return sum(numeric) == 1 and len(numeric) <= 2


def curve(model: Any, X: Any, y: Any, *, coverage: float | None = 0.9, ax: Axes | None = None) -> Axes:
    """Draw a formula of one numeric input through the points, with its prediction interval as a band.

    If the formula also reads one category, each of the six commonest levels gets a curve.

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
    if not has_curve(formula, inputs) and [entry.levels for entry in inputs] != [None]:
        raise ValueError(
            f"curve draws a formula of one numeric input and at most one category, but this one reads "
            f"{formula.inputs}; use predictions"
        )
    read = [i for i, entry in enumerate(inputs) if entry.name in formula.inputs] or [0]
    along, *category = sorted(read, key=lambda i: inputs[i].levels is not None)
    x, name = table[:, along], literal(getattr(y, "name", None) or "y")
    ax = axes(ax, "", literal(inputs[along].name), name)
    title = str(formula) if len(str(formula)) <= _TITLE_LENGTH else "The formula"
    ax.set_title(title, fontsize="medium", parse_math=False)
    low, high = np.nanmin(x), np.nanmax(x)
    wide = 0 < _WIDE * low < high and not inputs[along].is_date
    ax.set(xscale="log" if wide else "linear", yscale="log" if 0 < _WIDE * actual.min() < actual.max() else "linear")
    sweep = np.tile(table[0], (_STEPS, 1))
    sweep[:, along] = (np.geomspace if wide else np.linspace)(low, high, _STEPS)
    levels = inputs[category[0]].levels or () if category else ("formula",)
    codes = level_codes(table[:, category[0]], len(levels)) if category else np.zeros(len(x), int)
    # A label begins with a space, because matplotlib hides one that begins with an underscore.
    for code, (level, colour) in enumerate(zip(levels, _COLOURS, strict=False)):
        sweep[:, category] = code
        fill_parts(sweep, inputs)
        ax.plot(sweep[:, along], formula.predict(sweep), color=colour, linewidth=1.4, label=f" {literal(level)}")
        if coverage is not None and formula.has_intervals:
            band = formula.predict_interval(sweep, coverage).T
            label = f" {100 * coverage:g}% interval" if code + 1 == min(len(levels), len(_COLOURS)) else ""
            ax.fill_between(sweep[:, along], *band, color=colour, alpha=0.13, linewidth=0, label=label)
    shown, palette = thinned(len(x)), [*_COLOURS[: len(levels)], GREY]
    colours = np.take(palette, codes[shown], mode="clip")
    ax.scatter(x[shown], actual[shown], s=dot_size(len(x)), c=colours, alpha=0.7, linewidths=0, zorder=3)
    if inputs[along].is_date:
        ax.xaxis_date()  # It too counts days from 1970.
    legend(ax)
    return ax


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
