"""What the pictures share. No global matplotlib setting is changed."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#8c8c8c"
SIZE = (5.4, 4.0)  # inches
_LABEL_LENGTH = 28
_MAX_POINTS = 3000
_WIDE = 300  # An axis whose ends differ by this factor is logarithmic.


def axes(ax: Axes | None, title: str, xlabel: str, ylabel: str) -> Axes:
    """Label `ax`, or the axes of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def count_along_x(ax: Axes) -> None:
    """Put the ticks of the x axis on whole numbers."""
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def dates_along_x(ax: Axes) -> None:
    """Label the x axis, which counts days from 1970, with dates."""
    ax.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=3, maxticks=8))
    ax.xaxis.set_major_formatter(ConciseDateFormatter(ticks))


def names_along_x(ax: Axes, ticks: np.ndarray, labels: list[Any]) -> None:
    """Name these places on the x axis, on a slant if the names are long."""
    names = list(map(literal, labels))
    long = max(map(len, names), default=0) * len(names) > 30
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if long else {}
    ax.set_xticks(ticks, names, **slant)


def thinned(rows: int) -> slice:
    """Return the evenly spaced rows that a scatter plot draws."""
    return slice(None, None, -(-rows // _MAX_POINTS))


def is_wide(values: np.ndarray) -> bool:
    """Whether these values call for a logarithmic axis."""
    return bool(0 < _WIDE * np.nanmin(values) < np.nanmax(values))


def dot_size(rows: int) -> float:
    return min(max(4000 / rows, 5), 22)


def legend(ax: Axes, place: Any = "best") -> None:
    """Add the key."""
    ax.legend(loc=place, fontsize="small", framealpha=0.85, edgecolor="none")


def literal(value: Any) -> str:
    """Return a user's name or label as one short line that matplotlib will not read as mathematics."""
    text = "".join(character if character.isprintable() else " " for character in str(value))
    if len(text) > _LABEL_LENGTH:  # Long names tend to differ at one end or the other.
        text = f"{text[: _LABEL_LENGTH // 2]}…{text[1 - _LABEL_LENGTH // 2 :]}"
    return text.replace("$", r"\$")
