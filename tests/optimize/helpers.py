"""Spaces and objectives that several test modules share."""

import numpy as np
from hypothesis import strategies as st

from fastmegp import Categorical, Integer, Real

SEEDS = st.integers(0, 2**32 - 1)
SQUARE = [(0, 1), (0, 1)]
MIXED = {
    "T (°C)": Real(20, 80, step=0.5),
    "rate": Real(1e-4, 1, log=True),
    "layers": Integer(1, 6),
    "solvent": Categorical(["water", "ethanol", None]),
}


def bowl(x):
    return float(np.sum((x - 0.3) ** 2))


def recipe(x):
    smooth = ((x["T (°C)"] - 61) / 30) ** 2 + (np.log10(x["rate"]) + 3) ** 2 / 4
    return smooth + abs(x["layers"] - 4) / 3 + (x["solvent"] != "ethanol")


def drive(optimizer, objective, count):
    """Ask and tell `count` times; return the points."""
    points = []
    for _ in range(count):
        points.append(optimizer.ask())
        optimizer.tell(points[-1], objective(points[-1]))
    return points


def snapshot(optimizer):
    """Return something that changes when the trials or the next suggestion do."""
    return repr((optimizer.trials, optimizer.explain().x))
