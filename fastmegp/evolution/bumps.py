"""One fold's sum of Gaussian bumps, which grows and is fitted again in cycles, and its trees."""

from typing import NamedTuple

import numpy as np

from .._runtime.clock import Clock
from ..trees.layout import column_node, make_nodes
from ..trees.operators import AFFINE, OPCODES
from ..trees.simd import LANES, aligned
from .descent import MOMENTUM, SCHEDULE, VALUE, Batch, Bumps, descend

MAX_COLUMNS, MAX_READ = 36, 14  # that a sum may read, and that one of its bumps may
_PRUNING = 0.5  # the share of a cycle after which a bump keeps only its steepest slopes
_RATE, _HEIGHT_RATE, _DECAY = 0.04, 2.5, 0.01
_NARROW_COLUMNS = 3.5  # on average, along which a new bump of the local kind falls off
_REVIVED = 0.02  # a pruned slope, as the next cycle begins
_SITES = 4096  # rows among which new bumps are placed
_WORK_PER_CALL = 2e9  # bumps times columns times rows, between looks at the clock


class Sum(NamedTuple):
    """A fitted sum, of columns that are about 1 in size."""

    centres: np.ndarray  # (columns, bumps)
    slopes: np.ndarray
    heights: np.ndarray
    line: np.ndarray  # (columns + 1,) with the intercept last

    def trees(self) -> list[np.ndarray]:
        """Return each bump of height 1 as a tree."""
        steps, bumps = list[np.ndarray | int](), np.arange(len(self.heights))
        for columns in np.sort(np.argsort(-abs(self.slopes), axis=0, kind="stable")[:MAX_READ], axis=0):
            slopes, code = self.slopes[columns, bumps], OPCODES["add_square"] if steps else AFFINE
            steps += [column_node(columns), make_nodes(code, slopes, -slopes * self.centres[columns, bumps])]
            steps += [OPCODES["square"]] * (code == AFFINE)
        steps += [OPCODES["neg"], OPCODES["exp"]]
        return list(np.column_stack(np.broadcast_arrays(*steps)).astype(np.int64))


class Descent:
    """Fits `table`, (rows, columns) float32, on its `train` rows. `relevance` is each column's share at the start."""

    def __init__(self, table: np.ndarray, train: np.ndarray, relevance: np.ndarray, seed: int, clock: Clock) -> None:
        self.table, self.train, self.relevance, self.clock = table, train, relevance, clock
        self._rng, self._state = np.random.default_rng(seed), np.array([seed], np.uint64)
        self._bumps = Bumps(aligned((3, 2 * table.shape[1] + 1, 0), np.float32), np.zeros((3, table.shape[1] + 1)))
        self._schedule, self._batch = np.zeros(1, SCHEDULE), self._room(0, 64)

    def _room(self, count: int, rows: int) -> Batch:
        d = self.table.shape[1]
        shapes = (rows, d), (rows,), (d + 1, rows), (count // LANES, rows, LANES), (d, LANES)
        x, errors, moments, values, offsets = (aligned(shape, np.float32) for shape in shapes)
        return Batch(x, errors, moments, values, offsets, np.zeros(rows, np.int64))

    def grow(self, count: int, steps: int, batch: int, targets: np.ndarray, weights: np.ndarray) -> None:
        """Begin a cycle with `count` bumps. The new ones are flat, and stand where the errors are large."""
        rng, old, d = self._rng, self._bumps.parameters[VALUE], self.table.shape[1]
        sites, added = self.train[rng.integers(len(self.train), size=_SITES)], count - old.shape[1]
        odds = weights[sites] * (abs(targets[sites] - self.predict(sites)) ** 1.5 + 1e-9 if old.size else 1.0)
        new = np.zeros((2 * d + 1, added))
        new[:d] = self.table[rng.choice(sites, added, p=odds / odds.sum(dtype=np.float64))].T
        new[d:-1] = 2 * rng.random((d, added)) * np.sqrt(self.relevance)[:, None]
        if old.size:  # Half are like those that there are, and half are narrow along a few columns.
            slopes, sharpness = old[d:-1], 3 ** rng.random(added)
            shares = np.mean(slopes**2, axis=1, keepdims=True) + 1e-9
            narrow = 1.5 * (rng.random((d, added)) < _NARROW_COLUMNS * shares / shares.sum()) * sharpness + 0.05
            new[d:-1] = np.where(rng.random(added) < 0.5, narrow, slopes[:, rng.integers(old.shape[1], size=added)])
        centres, slopes, heights = np.split(np.hstack([old, new]), [d, 2 * d])
        self.resume(Sum(centres, np.where(slopes, slopes, _REVIVED), heights[0], self._bumps.line[VALUE]), steps, batch)

    def resume(self, start: Sum, steps: int, batch: int, pace: float = 1.0) -> None:
        """Begin a cycle from a sum, at this share of the usual rate."""
        (d, count), rate = start.slopes.shape, pace * _RATE
        self._bumps = Bumps(aligned((3, 2 * d + 1, count), np.float32), np.zeros((3, d + 1)))
        self._bumps.parameters[VALUE], self._bumps.line[VALUE] = np.vstack(start[:3]), start.line
        self._batch = self._room(count, batch)
        self._schedule[0] = 0, steps, rate, rate * _HEIGHT_RATE / count**0.5, _DECAY

    def descend(self, steps: int, targets: np.ndarray, weights: np.ndarray) -> bool:
        """Take some of the cycle's steps by least squares. Return whether there was time for them all."""
        most = max(int(_WORK_PER_CALL / (self._bumps.parameters[VALUE].size * len(self._batch.x))), 1)
        schedule = self._schedule[0]
        goal, pruning = schedule["step"] + steps, int(_PRUNING * schedule["steps"])
        while (step := schedule["step"]) < goal:
            if self.clock.expired():
                return False
            if step == pruning:
                self._prune()
            count = int(min(most, goal - step, pruning - step if step < pruning else most))
            descend(
                self._bumps, self._batch, self.table, targets, weights, self.train, self._schedule, count, self._state
            )
        return True

    def _prune(self) -> None:
        """A slope of 0 has no gradient, and so stays 0."""
        slopes = self._bumps.parameters[:, self.table.shape[1] : -1]
        flattest = np.argsort(-abs(slopes[VALUE]), axis=0, kind="stable")[MAX_READ:]
        for plane in VALUE, MOMENTUM:
            np.put_along_axis(slopes[plane], flattest, 0, axis=0)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        out = np.empty(len(self.table), np.float32)
        descend(self._bumps, self._batch, self.table, out, out, rows, self._schedule, 0, self._state)
        return out[rows].astype(np.float64)

    def result(self) -> Sum:
        parameters = self._bumps.parameters[VALUE].astype(np.float64)
        centres, slopes = np.split(parameters[:-1], 2)
        return Sum(centres, slopes, parameters[-1], self._bumps.line[VALUE].copy())
