"""The figure size, for the command line."""

from .style import SIZE

__all__ = ["SIZE"]
