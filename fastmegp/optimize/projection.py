"""Moving points into the constraints. An equality has no volume, so drawing points and rejecting them cannot work.

Each point picks one branch of every `or`, and is projected onto the comparisons that remain, linearised afresh while
any is curved. Then its stepped dimensions are rounded one at a time, and the others make up the difference.
"""

from collections.abc import Sequence

import numpy as np

from .._runtime.jit import kernel
from ..expressions.analysis import gradient
from .conditions import EXACT, Among, Comparison, Demand, Rows
from .dimensions import Categorical
from .space import Space

MAX_SWEEPS = 300  # over the linear constraints
MAX_LINEARISATIONS = 12
ATTEMPTS = 3
SETTLED = 1e-14  # the distance from a constraint that counts as none, in the unit cube
# How far inside an inequality to aim, as a share of the size of its terms, so that it holds in the caller's arithmetic.
MARGINS = {"==": 0.0, "<=": EXACT / 10, "<": 1e-7}


@kernel(inner=True, strict=True)
def _orthonormalise(slopes: np.ndarray, excess: np.ndarray, n_equal: int) -> None:
    """Scale each row to length 1, at right angles to the equalities before it. A row that they imply becomes 0."""
    for row in range(len(slopes)):
        before = after = 0.0
        for axis in range(slopes.shape[1]):
            before += slopes[row, axis] ** 2
        for other in range(min(row, n_equal)):
            overlap = 0.0
            for axis in range(slopes.shape[1]):
                overlap += slopes[row, axis] * slopes[other, axis]
            for axis in range(slopes.shape[1]):
                slopes[row, axis] -= overlap * slopes[other, axis]
            excess[row] -= overlap * excess[other]
        for axis in range(slopes.shape[1]):
            after += slopes[row, axis] ** 2
        factor = 1 / np.sqrt(after) if after > 1e-18 * before else 0.0
        for axis in range(slopes.shape[1]):
            slopes[row, axis] *= factor
        excess[row] *= factor


@kernel(inner=True, strict=True)
def _step(move: np.ndarray, slope: np.ndarray, excess: float, equal: bool, low: np.ndarray, high: np.ndarray) -> None:
    """Move towards one constraint along the axes that have room."""
    room = 0.0
    for axis in range(len(move)):
        excess += slope[axis] * move[axis]
    if (abs(excess) if equal else excess) <= SETTLED:
        return
    for axis in range(len(move)):
        if move[axis] > low[axis] if slope[axis] * excess > 0 else move[axis] < high[axis]:
            room += slope[axis] ** 2
    if room < 1e-24:
        return
    for axis in range(len(move)):
        move[axis] = min(max(move[axis] - excess * slope[axis] / room, low[axis]), high[axis])


@kernel(strict=True)
def project(
    slopes: np.ndarray, excess: np.ndarray, n_equal: int, low: np.ndarray, high: np.ndarray, moves: np.ndarray
) -> None:
    """For each point, find a short move between `low` and `high` after which `excess + slopes @ move` is at most 0.

    It is exactly 0 in the first `n_equal` rows. Projecting onto each row in turn converges if there is such a move.
    `slopes` is (points, rows, axes). It and `excess` are overwritten, and `moves` start at 0.
    """
    before = np.empty(moves.shape[1])
    for i in range(len(moves)):
        _orthonormalise(slopes[i], excess[i], n_equal)
        for _ in range(MAX_SWEEPS):
            for axis in range(len(before)):
                before[axis] = moves[i, axis]
            for row in range(slopes.shape[1]):
                _step(moves[i], slopes[i, row], excess[i, row], row < n_equal, low[i], high[i])
            change = 0.0
            for axis in range(len(before)):
                change += abs(moves[i, axis] - before[axis])
            if not change > SETTLED:  # It has arrived, or goes round in a circle because it cannot.
                break


def slopes_of(comparison: Comparison, rows: Rows) -> np.ndarray:
    """Return the derivative of a comparison's excess in each value of each point."""
    slopes = np.zeros(rows.values.shape)
    for term in comparison.terms:
        if term.expression[0] == "input":
            slopes[:, term.expression[1]] += term.weight
        elif term.axes:
            with np.errstate(all="ignore"):
                found = gradient(term.expression, [("input", axis) for axis in term.axes], rows.leaf)[1]
            for axis, slope in zip(term.axes, found, strict=True):
                slopes[:, axis] += term.weight * slope * term.applies(rows)
    return slopes


class _Mover:
    """Moves the values of some points, in place, until the comparisons that are demanded of each hold."""

    def __init__(self, space: Space, rows: Rows, demands: Sequence[tuple[Comparison, np.ndarray]]) -> None:
        self.space, self.rows = space, rows
        self.demands = sorted(demands, key=lambda demand: demand[0].sign != "==")
        self.n_equal = sum(comparison.sign == "==" for comparison, _ in demands)
        terms = [term for comparison, _ in demands for term in comparison.terms]
        self.curved = any(term.axes and term.expression[0] != "input" for term in terms)
        self.axes = sorted({axis for term in terms for axis in term.axes if not space.categorical[axis]})
        self.ranges = [axis for i in self.axes if not isinstance(axis := space.dimensions[i], Categorical)]
        self.low, self.high = np.array([(axis.low, axis.high) for axis in self.ranges], float).reshape(-1, 2).T
        self.free = rows.active[:, self.axes] & (self.low < self.high)

    def settle(self) -> None:
        for _ in range(MAX_LINEARISATIONS if self.curved else 1):
            values = np.ascontiguousarray(self.rows.values[:, self.axes])
            stretch = np.empty(values.shape)
            for column, axis in enumerate(self.ranges):
                stretch[:, column] = axis._stretch(values[:, column])
            stretch[~self.free] = 1.0
            slopes = np.empty((len(values), len(self.demands), len(self.axes)))
            excess = np.empty(slopes.shape[:2])
            for row, (comparison, where) in enumerate(self.demands):
                total, size = comparison.excess(self.rows)
                usable = where & np.isfinite(total)
                excess[:, row] = np.where(usable, total + MARGINS[comparison.sign] * size, 0)
                slopes[:, row] = (
                    slopes_of(comparison, self.rows)[:, self.axes] * stretch * (self.free & usable[:, None])
                )
            moves, low, high = np.zeros(values.shape), (self.low - values) / stretch, (self.high - values) / stretch
            project(slopes, excess, self.n_equal, low, high, moves)
            moved = np.where(moves <= low + 10 * SETTLED, self.low, np.minimum(values + moves * stretch, self.high))
            self.rows.values[:, self.axes] = np.where(np.isfinite(moved), moved, values)
            if not np.abs(moves).max() > 100 * SETTLED:
                break

    def round(self, dither: float, rng: np.random.Generator) -> None:
        """Round the stepped axes, the coarsest first. Dither lets a point reach the level on its other side."""
        columns = [column for column in rng.permutation(len(self.axes)) if self.space.discrete[self.axes[column]]]
        gaps = (self.high - self.low) / np.maximum(self.space.levels[self.axes] - 1, 1)
        for column in sorted(columns, key=lambda column: -np.float32(gaps[column])):
            axis, values = self.ranges[column], self.rows.values[:, self.axes[column]]
            shift = dither * rng.uniform(-1, 1, len(values)) / axis.size
            values[:] = axis._unscale(axis._snap(axis._scale(values) + shift))
            self.free[:, column] = False
            if self.free.any():
                self.settle()


def _moved(space: Space, points: np.ndarray, dither: float, rng: np.random.Generator) -> np.ndarray:
    """Return the points after one attempt to make them meet the constraints."""
    demands: list[Demand] = list(space.constraint.demands(space.rows(points), np.ones(len(points), bool), rng))
    for condition, where in demands:
        if isinstance(condition, Among) and any(condition.allowed):
            choices = space.dimensions[condition.axis]._levels()[np.array(condition.allowed)]
            points[where, condition.axis] = rng.choice(choices, where.sum())
    comparisons = [(condition, where) for condition, where in demands if isinstance(condition, Comparison)]
    mover = _Mover(space, space.rows(points), comparisons)
    if mover.axes:
        mover.settle()
        mover.round(dither, rng)
        for index, axis in zip(mover.axes, mover.ranges, strict=True):
            points[:, index] = np.clip(axis._scale(mover.rows.values[:, index]), 0, 1)
    return space.snap(points)


def repair(space: Space, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Snap rows of the unit cube to the space, and move them into its constraints. Drop those that cannot be."""
    points = space.snap(points)
    if not space.constraints:
        return points
    broken = ~space.meets(points)
    for attempt in range(ATTEMPTS):
        if broken.sum() <= (len(points) // 4 if attempt else 0):
            break
        points[broken] = _moved(space, points[broken], 0.5 * attempt, rng)
        broken[broken] = ~space.meets(points[broken])
    return points[~broken]
