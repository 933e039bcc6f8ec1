"""Drawing without a window, for reports and picture files."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from ..plot.style import SIZE

# Text stays text in an SVG, so that the browser's fonts draw scripts that matplotlib's lack.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "fastmegp"}


def render(draw: Callable[..., Any], form: str) -> bytes:
    """Return what `draw(ax=...)` draws as a file's content, whatever the user's matplotlib settings."""
    content = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(SIZE, layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(content, format=form, dpi=150, metadata={"Date": None} if form == "svg" else None)
    return content.getvalue()
