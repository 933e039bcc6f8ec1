"""Drawing candidate points in a box of the unit cube, and keeping those not yet tried."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from .._runtime.jit import kernel
from ._space import Space

JUMP_RATE = 0.3  # the highest chance that a scattered candidate jumps on any one discrete axis


@lru_cache(maxsize=16)
def _sobol_block(n_dims: int, log_count: int, seed: int) -> np.ndarray:
    block = qmc.Sobol(n_dims, seed=seed).random_base2(log_count)
    block.flags.writeable = False
    return block


def sobol(n_dims: int, count: int, seed: int) -> np.ndarray:
    """Return the first points of a scrambled Sobol sequence, read-only."""
    return _sobol_block(n_dims, max((count - 1).bit_length(), 7), seed)[:count]


@kernel
def mark_near(candidates: np.ndarray, points: np.ndarray, reach: np.ndarray, near: np.ndarray) -> None:
    """Set `near` for each candidate that is within `reach`, on every axis, of one of the points."""
    for i in range(len(candidates)):
        for j in range(len(points)):
            axis = 0
            while axis < len(reach) and abs(candidates[i, axis] - points[j, axis]) <= reach[axis]:
                axis += 1
            if axis == len(reach):
                near[i] = True
                break


def is_near(candidates: np.ndarray, points: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Return which candidates are within `reach`, on every axis, of one of the points."""
    near = np.zeros(len(candidates), dtype=bool)
    mark_near(np.ascontiguousarray(candidates), np.ascontiguousarray(points), reach, near)
    return near


class Box(NamedTuple):
    """A part of the unit cube, with its own coordinates that run from 0 to 1."""

    space: Space
    low: np.ndarray
    width: np.ndarray

    @classmethod
    def whole(cls, space: Space) -> "Box":
        """Return the unit cube."""
        return cls(space, np.zeros(space.n_dims), np.ones(space.n_dims))

    @classmethod
    def around(cls, space: Space, center: np.ndarray, half_width: np.ndarray) -> "Box":
        """Return a box that holds every category, and the neighbouring levels of other discrete axes."""
        half_width = np.where(space.categorical, 1.0, np.maximum(half_width, 1 / space.levels))
        center = np.clip(center, 0, 1)
        low = np.maximum(center - half_width, 0)
        return cls(space, low, np.minimum(center + half_width, 1) - low)

    def inside(self, points: np.ndarray) -> np.ndarray:
        """Express points of the unit cube in the box's coordinates."""
        return (points - self.low) / self.width

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return Sobol points, shifted at random, that fill the box."""
        shifted = sobol(self.space.n_dims, count, 0) + rng.random(self.space.n_dims)
        return self.space.snap(self.low + self.width * (shifted - np.floor(shifted)))

    def scatter(
        self, centers: np.ndarray, count: int, radii: tuple[float, float], lengths: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return Gaussian steps from the centres, of log-uniform radius in units of the length scales."""
        space = self.space
        radius = radii[0] * (radii[1] / radii[0]) ** rng.random((count, 1))
        spread = radius * (np.minimum(lengths, 1) * self.width)
        origins = centers[np.arange(count) % len(centers)]
        points = origins + spread * rng.standard_normal(origins.shape)
        if space.discrete.any():
            # Small steps would never leave a level, so some jump: to any category, or about one level along.
            draws = rng.uniform(-1, 1, origins.shape)
            jumps = rng.random(origins.shape) < min(JUMP_RATE, 1 / space.discrete.sum())
            points = np.where(
                space.categorical, np.where(jumps, abs(draws), origins), points + jumps * 2 * draws / space.levels
            )
        return space.snap(np.minimum(np.maximum(points, self.low), self.low + self.width))
