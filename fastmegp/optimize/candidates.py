"""Drawing candidate points in a box of the unit cube, and keeping those not yet tried."""

from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from .._runtime.jit import kernel
from .history import History
from .space import Space
from .surrogate.gp import squared_distances

JUMP_RATE = 0.3  # the highest chance that a scattered candidate jumps on any one discrete axis
SAME = 1e-6  # points this close on every axis of the unit cube are duplicates
N_FILLING = 32  # candidates for filling a gap in the initial design


class SpaceExhausted(RuntimeError):
    """Raised by `Optimizer.ask` when a finite space has too few points that are neither tried nor pending."""


@lru_cache(maxsize=16)
def _sobol_block(n_dims: int, log_count: int, seed: int) -> np.ndarray:
    block = qmc.Sobol(n_dims, seed=seed).random_base2(log_count)
    block.flags.writeable = False
    return block


def sobol(n_dims: int, count: int, seed: int) -> np.ndarray:
    """Return the first points of a scrambled Sobol sequence, read-only."""
    return _sobol_block(n_dims, max((count - 1).bit_length(), 7), seed)[:count]


@kernel
def mark_near(candidates: np.ndarray, points: np.ndarray, half_width: np.ndarray, near: np.ndarray) -> None:
    """Set `near` for each candidate that is within `half_width`, on every axis, of one of the points."""
    for i in range(len(candidates)):
        for j in range(len(points)):
            axis = 0
            while axis < len(half_width) and abs(candidates[i, axis] - points[j, axis]) <= half_width[axis]:
                axis += 1
            if axis == len(half_width):
                near[i] = True
                break


def is_near(candidates: np.ndarray, points: np.ndarray, half_width: np.ndarray) -> np.ndarray:
    """Return which candidates are within `half_width`, on every axis, of one of the points."""
    near = np.zeros(len(candidates), dtype=bool)
    mark_near(np.ascontiguousarray(candidates), np.ascontiguousarray(points), half_width, near)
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


def distances(space: Space, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the squared distance in the unit cube between each pair of rows."""
    return squared_distances(first, second, np.ones(space.n_dims), space.categorical)


def untried(history: History, candidates: np.ndarray) -> np.ndarray:
    """Return the candidates that are neither tried nor pending."""
    return candidates[~is_near(candidates, history.points, np.full(history.space.n_dims, SAME))]


def fresh(history: History, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return some untried points from all over the space."""
    space = history.space
    found = untried(history, Box.whole(space).spread(count, rng))
    if not len(found) and space.discrete.all():
        seen = {row.tobytes() for row in history.points}
        found = np.array(list(islice((row for row in space.grid() if row.tobytes() not in seen), count)))
        if not len(found):
            raise SpaceExhausted(f"the space is exhausted: all {space.size:,} points are tried or pending")
    return found if len(found) else fresh(history, count, rng)


def initial_point(history: History, seed: int, rng: np.random.Generator) -> np.ndarray:
    """Follow a Sobol sequence, or after failures and points from elsewhere, fill the largest gap."""
    space, failures = history.space, history.points[history.failed]
    design = space.snap(sobol(space.n_dims, len(history) + 1, seed).copy())
    on_course = np.abs(design[:-1] - history.points).max(initial=0) < 0.01 and not len(failures)
    if on_course and len(untried(history, design[-1:])):
        return design[-1]
    candidates = fresh(history, N_FILLING, rng)
    gaps = distances(space, candidates, history.points).min(axis=1)
    if len(failures):
        gaps *= np.sqrt(distances(space, candidates, failures).min(axis=1))
    return candidates[gaps.argmax()]
