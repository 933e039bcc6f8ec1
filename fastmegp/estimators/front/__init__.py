"""The size/accuracy front: the best short formula for each number of terms."""

from .building import build

__all__ = ["build"]
