"""Solving the problem that the models' means pose, by sequential quadratic programming.

The best point under several limits tends to lie in a sharp corner, which candidates drawn at random do not find.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from .candidates import Box
from .conditions import Comparison
from .projection import slopes_of
from .space import Space
from .surrogate.gp import GaussianProcess

MAX_ITERATIONS = 15
REACH = 0.3  # how far a point may move along each axis, in box widths


class Bound(NamedTuple):
    """Asks that `side` times a process's mean be at most `side` times `end`."""

    process: GaussianProcess
    end: float
    side: float


def _linear(sign: str, slopes: np.ndarray, room: np.ndarray) -> dict[str, Any]:
    return {"type": sign, "fun": lambda move: room + slopes @ move, "jac": lambda move: slopes}


def _input_constraints(
    space: Space, start: np.ndarray, axes: np.ndarray, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Return the constraints on the inputs, linearised in a move from the start, as SciPy takes them."""
    rows, found = space.rows(start[None]), []
    stretch = [space.dimensions[axis]._stretch(rows.values[0, axis]) for axis in axes]  # type: ignore[union-attr]
    for condition, where in space.constraint.demands(rows, np.ones(1, dtype=bool), rng):
        if isinstance(condition, Comparison) and where[0]:
            slopes, excess = slopes_of(condition, rows)[:, axes] * stretch, condition.excess(rows)[0]
            if 0 < (size := np.linalg.norm(slopes)) < np.inf:
                found.append(_linear("eq" if condition.sign == "==" else "ineq", -slopes / size, -excess / size))
    return found


def polish(
    box: Box, objective: GaussianProcess, bounds: Sequence[Bound], start: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the point of least mean that is near the start, has its categories and keeps the bounds.

    The box is not a turned one. The result may be off the steps, or just outside a curved constraint.
    """
    space = box.space
    axes = np.flatnonzero(~space.categorical & (space.levels > 1) & space.rows(start[None]).active[0])
    if not len(axes):
        return start
    origin, width = box.inside(start[None])[0], box.width[axes]
    processes = [objective, *(bound.process for bound in bounds)]

    @lru_cache(maxsize=1)
    def beliefs(move: bytes) -> tuple[np.ndarray, np.ndarray]:
        features, slopes = origin.copy(), np.empty((len(processes), len(origin)))
        features[axes] += np.frombuffer(move) / width
        means = [process.mean_and_slope(features, slope) for process, slope in zip(processes, slopes, strict=True)]
        return np.array(means), slopes[:, axes] / width

    # Each function is scaled to a slope of 1 at the start. The first is to be least, and the others at least 0.
    stay = np.zeros(len(axes))
    means, slopes = beliefs(stay.tobytes())
    ends = np.array([means[0], *(bound.end for bound in bounds)])
    factors = np.array([1.0, *(-bound.side for bound in bounds)]) / np.maximum(np.linalg.norm(slopes, axis=1), 1e-12)

    def values(move: np.ndarray) -> np.ndarray:
        return (beliefs(move.tobytes())[0] - ends) * factors

    def gradients(move: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(beliefs(move.tobytes())[1] * factors[:, None])

    # The ends of the move are constraints too, since SciPy before 1.16 warns when rounding oversteps its `bounds`.
    low, high, identity = (
        np.maximum(-REACH * width, -start[axes]),
        np.minimum(REACH * width, 1 - start[axes]),
        np.eye(len(axes)),
    )
    constraints = [_linear("ineq", np.vstack([identity, -identity]), np.append(-low, high))]
    if space.constraints:
        constraints += _input_constraints(space, start, axes, rng)
    if bounds:
        constraints.append(
            {"type": "ineq", "fun": lambda move: values(move)[1:], "jac": lambda move: gradients(move)[1:]}
        )
    options = {"maxiter": MAX_ITERATIONS, "ftol": 1e-7}
    found = minimize(
        lambda move: values(move)[0],
        stay,
        jac=lambda move: gradients(move)[0],
        method="SLSQP",
        constraints=constraints,
        options=options,
    )
    point = start.copy()
    point[axes] += np.clip(np.nan_to_num(found.x), low, high)
    return np.where(point < 1e-12, 0, np.where(point > 1 - 1e-12, 1, point))
