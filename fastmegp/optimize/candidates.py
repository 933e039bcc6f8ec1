"""Drawing candidate points in a box of the unit cube, and keeping those not yet tried."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from .._runtime.jit import kernel
from .history import History
from .projection import repair
from .space import Space
from .surrogate.gp import squared_distances

JUMP_RATE = 0.3  # the highest chance that a scattered candidate jumps on any one discrete axis
SAME = 1e-6  # points this close on every axis of the unit cube are duplicates
N_FILLING = 32  # candidates for filling a gap in the initial design
N_SEARCHED = 2048  # candidates in each try to find any allowed point, or any untried one
TRIES = 4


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
    """A part of the unit cube, with its own coordinates that run from 0 to 1.

    With a `basis`, it is turned so that its edges follow those columns, and `low` and `width` are measured along them.
    """

    space: Space
    low: np.ndarray
    width: np.ndarray
    basis: np.ndarray | None = None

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

    @classmethod
    def turned(cls, space: Space, center: np.ndarray, half_width: np.ndarray, basis: np.ndarray) -> "Box":
        """Return a turned box, in a space of numbers, that holds the neighbouring levels."""
        half_width = np.clip(half_width, np.max(1 / space.levels, where=space.levels > 1, initial=0), 0.5)
        return cls(space, center @ basis - half_width, 2 * half_width, basis)

    def _turn(self, points: np.ndarray) -> np.ndarray:
        return points if self.basis is None else points @ self.basis

    def _allowed(self, turned: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return repair(self.space, turned if self.basis is None else np.clip(turned @ self.basis.T, 0, 1), rng)

    def inside(self, points: np.ndarray) -> np.ndarray:
        """Express points of the unit cube as the model's features, in the box's coordinates."""
        return self.space.features((self._turn(points) - self.low) / self.width)

    def gaps(self, points: np.ndarray, centers: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return each point's squared distance from the nearest centre, in length scales."""
        categorical = self.space.categorical_features
        return squared_distances(self.inside(centers), self.inside(points), 1 / lengths, categorical).min(axis=0)

    def spread(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return Sobol points, shifted at random, that fill the box, or the part of it within the constraints."""
        shifted = sobol(self.space.n_dims, count, 0) + rng.random(self.space.n_dims)
        return self._allowed(self.low + self.width * (shifted - np.floor(shifted)), rng)

    def scatter(
        self, centers: np.ndarray, count: int, radii: tuple[float, float], lengths: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return Gaussian steps from the centres, of log-uniform radius in units of the length scales."""
        space = self.space
        radius = radii[0] * (radii[1] / radii[0]) ** rng.random((count, 1))
        spread = radius * (np.minimum(lengths[: space.n_dims], 1) * self.width)
        origins = self._turn(centers)[np.arange(count) % len(centers)]
        points = origins + spread * rng.standard_normal(origins.shape)
        if space.discrete.any() and self.basis is None:
            # Small steps would never leave a level, so some jump: to any category, or about one level along.
            draws = rng.uniform(-1, 1, origins.shape)
            jumps = rng.random(origins.shape) < min(JUMP_RATE, 1 / space.discrete.sum())
            points = np.where(
                space.categorical, np.where(jumps, abs(draws), origins), points + jumps * 2 * draws / space.levels
            )
        return self._allowed(np.minimum(np.maximum(points, self.low), self.low + self.width), rng)


def distances(space: Space, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the squared distance in the unit cube between each pair of rows."""
    return squared_distances(first, second, np.ones(space.n_dims), space.categorical)


def untried(history: History, candidates: np.ndarray) -> np.ndarray:
    """Return the candidates that are neither tried nor pending."""
    return candidates[~is_near(candidates, history.points, np.full(history.space.n_dims, SAME))]


def _any_point(space: Space) -> bool:
    if space.listed is not None:
        return bool(len(space.listed))
    rng = np.random.default_rng(0)
    return any(len(Box.whole(space).spread(count, rng)) for count in [N_FILLING] + [N_SEARCHED] * TRIES)


def check_possible(space: Space) -> None:
    """Raise ValueError if no point is allowed, naming constraints that conflict and none that play no part."""
    if not space.constraints and space.table is None or _any_point(space):
        return
    if space.table is not None:
        raise ValueError("none of the candidates lies within the bounds and constraints")
    needed = list(space.constraints)
    for text in space.constraints[:20]:
        others = [other for other in needed if other != text]
        if others and not _any_point(Space(space.spec, others)):
            needed = others
    raise ValueError(f"found no point within the bounds and steps that meets {' and '.join(map(repr, needed)):.1000}")


def fresh(history: History, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return some untried points from all over the space."""
    space = history.space
    if space.table is None and len(found := untried(history, Box.whole(space).spread(count, rng))):
        return found
    if space.listed is not None:
        if not len(found := untried(history, space.listed)):
            raise SpaceExhausted(f"the space is exhausted: all {space.size:,} points are tried or pending")
        return found[rng.choice(len(found), min(count, len(found)), replace=False)]
    for _ in range(TRIES):
        if len(found := untried(history, Box.whole(space).spread(N_SEARCHED, rng))):
            return found[:count]
    raise SpaceExhausted("the space is exhausted: every allowed point that was found is tried or pending")


def _drawn_in(history: History, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move points part of the way to their centre, since projection leaves most of them on the boundary."""
    space = history.space
    shares = np.where(space.categorical, 0, rng.uniform(0.1, 0.4))
    moved = untried(history, repair(space, points + shares * (points.mean(axis=0) - points), rng))
    return moved if len(moved) else points


def initial_point(history: History, seed: int, rng: np.random.Generator) -> np.ndarray:
    """Follow a Sobol sequence or, where that cannot be done or has been left, fill the largest gap."""
    space, failures = history.space, history.points[history.failed]
    if space.table is None and not space.constraints:
        design = space.snap(sobol(space.n_dims, len(history) + 1, seed).copy())
        on_course = np.abs(design[:-1] - history.points).max(initial=0) < 0.01 and not len(failures)
        if on_course and len(untried(history, design[-1:])):
            return design[-1]
    balanced = space.categorical.any() and (space.table is not None or space.constraints)
    candidates = fresh(history, 4 * N_FILLING if balanced else N_FILLING, rng)
    if space.table is None and space.constraints:
        candidates = _drawn_in(history, candidates, rng)
    gaps = distances(space, candidates, history.points).min(axis=1, initial=np.inf)
    if balanced:
        # As a Sobol sequence would, try every choice once before any is tried twice.
        uses = (candidates[:, None, space.categorical] == history.points[:, space.categorical]).sum(axis=1)
        uses = uses @ space.levels[space.categorical]
        gaps[uses > uses.min()] = 0
    if len(failures):
        gaps *= np.sqrt(distances(space, candidates, failures).min(axis=1))
    return candidates[gaps.argmax()]
