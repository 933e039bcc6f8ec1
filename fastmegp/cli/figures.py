"""Drawing without a window, for reports and picture files."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from .. import plot
from .._runtime.files import write_bytes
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


def save_progress(optimizer: Any, path: Path) -> None:
    """Draw a campaign's convergence in the format that the file's name asks for."""
    if (form := path.suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, not {path}")
    write_bytes(path, render(partial(plot.convergence, optimizer), form))
