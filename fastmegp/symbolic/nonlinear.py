"""Nonlinear least squares for one given equation, from many starts at once.

Constants that enter linearly are solved for at every step, which is variable projection. A batch of starts
descends together on a few hundred rows, and SciPy finishes the best on all of them.
"""

import itertools
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import least_squares

from .._runtime.clock import Clock
from ..expressions.analysis import gradient
from ..expressions.expression import Expression, walk
from ..expressions.operators import OPERATORS
from .inference import PRECISION, Rows, log_likelihood, magnitude

SCREENED_ROWS = 256
DRAWS, DESCENTS, STEPS = 768, 32, 40  # in a round: the starts that are scored, those that descend, and how far
ROUNDS = 6  # at an effort of 1
FINISHED = 4  # distinct optima that are fitted to all the rows
TIE = 1e-7  # Losses that differ by a smaller share are one optimum's.
# A fit to relative errors must gain this much log likelihood, and more for each row, to replace plain least squares.
OVERWHELMING, OVERWHELMING_PER_ROW = 10.0, 0.3
CLOSE = 1e-3  # A plain fit whose error on every row is a smaller share than this is kept in any case.


def degree(node: Expression, names: Collection[str]) -> int:
    """Return 0 if a part holds none of the constants, 1 if it is linear in them together, and otherwise more."""
    if node[0] not in OPERATORS:
        return int(node[0] == "constant" and node[1] in names)
    degrees = [degree(operand, names) for operand in node[1:]]
    if node[0] in ("+", "-", "neg"):
        return max(degrees)
    return sum(degrees) if node[0] == "*" or (node[0] == "/" and not degrees[1]) else 2 * any(degrees)


def _damped_step(slopes: np.ndarray, residuals: np.ndarray, damping: np.ndarray | float) -> np.ndarray:
    """Solve each start's damped normal equations. A start whose numbers are not finite stays where it is."""
    peaks = np.maximum(np.abs(slopes).max(axis=2), 1e-300)  # A in A*exp(k*year) has slopes whose squares overflow.
    slopes = slopes / peaks[..., None]
    gram, pull = slopes @ slopes.transpose(0, 2, 1), (slopes @ residuals[..., None])[..., 0]
    lengths = np.sqrt(np.einsum("sii->si", gram))
    lengths = np.where(lengths > 0, lengths, np.inf)
    gram, pull = gram / lengths[:, :, None] / lengths[:, None, :], pull / lengths
    broken = ~(np.isfinite(gram).all(axis=(1, 2)) & np.isfinite(pull).all(axis=1))
    gram[broken], pull[broken] = 0.0, 0.0
    np.einsum("sii->si", gram)[...] += damping + 1e-13
    return np.linalg.solve(gram, pull[..., None])[..., 0] / lengths / peaks


@dataclass(frozen=True)
class Squares:
    """The sum of `(root * (y - shape))**2`. A point is a value for each of `names`; batches of them are rows."""

    shape: Expression
    names: tuple[str, ...]
    columns: Mapping[Expression, np.ndarray]  # the values of every leaf that reads the table
    y: np.ndarray
    root: np.ndarray

    @classmethod
    def of(cls, shape: Expression, names: Sequence[str], rows: Rows) -> "Squares":
        read = (node for node in walk(shape) if node[0] not in OPERATORS and node[0] not in ("number", "constant"))
        root = np.sqrt(rows.weights) / (np.abs(rows.y).max() or 1.0)
        return cls(shape, tuple(names), {leaf: rows.leaves(leaf) for leaf in read}, rows.y, root)

    @cached_property
    def linear(self) -> list[int]:
        """The places of constants in which the shape is linear, all together."""
        chosen: list[str] = []
        for name in self.names:
            if degree(self.shape, [*chosen, name]) <= 1:
                chosen.append(name)
        return list(map(self.names.index, chosen))

    @cached_property
    def has_wave(self) -> bool:
        """Whether a constant lies inside a sine or a cosine."""
        return any(node[0] in ("sin", "cos") and degree(node, self.names) for node in walk(self.shape))

    @cached_property
    def floor(self) -> float:
        """The loss that the arithmetic's own errors may leave."""
        return 100 * PRECISION**2 * float(np.square(self.y * self.root).sum()) + 1e-300

    def head(self, count: int) -> "Squares":
        columns = {leaf: column[:count] for leaf, column in self.columns.items()}
        return replace(self, columns=columns, y=self.y[:count], root=self.root[:count])

    def at(self, points: np.ndarray, places: Sequence[int] = ()) -> tuple[np.ndarray, np.ndarray]:
        """Return the weighted residuals (points, rows) and the fit's weighted slopes (points, places, rows)."""
        leaves = {("constant", name): points[:, i, None] for i, name in enumerate(self.names)} | dict(self.columns)
        value, slopes = gradient(self.shape, [("constant", self.names[i]) for i in places], leaves.__getitem__)
        matrix = np.empty((len(points), len(places), len(self.y)))
        for i, slope in enumerate(slopes):
            matrix[:, i] = slope * self.root
        return np.broadcast_to((self.y - value) * self.root, (len(points), len(self.y))), matrix

    def predict(self, point: np.ndarray) -> np.ndarray:
        leaves = {("constant", name): value for name, value in zip(self.names, point, strict=True)} | dict(self.columns)
        return gradient(self.shape, (), leaves.__getitem__)[0] + np.zeros(len(self.y))

    def loss(self, point: np.ndarray) -> float:
        return float(_losses(self.at(point[None])[0])[0]) + self.floor

    def projected(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the points with their linear constants solved for, and their losses."""
        points = points.copy()
        points[:, self.linear] = 0.0
        residuals, slopes = self.at(points, self.linear)
        for _ in range(2 if self.linear else 0):  # The second pass wins back what the normal equations lose.
            step = _damped_step(slopes, residuals, 0.0)
            points[:, self.linear] += step
            residuals = residuals - (step[:, None] @ slopes)[:, 0]
        return points, _losses(residuals)

    def descend(self, points: np.ndarray, steps: int, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
        """Take Levenberg-Marquardt steps from each point, and return where they end and their losses."""
        points, losses = self.projected(points)
        places, damping = range(len(self.names)), np.full(len(points), 1e-2)
        damped = np.isin(places, self.linear, invert=True)
        active = np.flatnonzero(np.isfinite(losses) & damped.any())
        for _ in range(steps):
            if not len(active) or clock.expired():
                break
            residuals, slopes = self.at(points[active], places)
            step = _damped_step(slopes, residuals, damping[active, None] * damped)
            moved, after = self.projected(points[active] + step)
            before = losses[active]
            better = after < before
            points[active[better]], losses[active[better]] = moved[better], after[better]
            damping[active] *= np.where(better, 0.2, 6.0)
            stalled = (np.abs(after - before) < 1e-10 * before) & (damping[active] < 1e-6) | (damping[active] > 1e6)
            active = active[~stalled & (after > self.floor)]
        return points, losses

    def finish(self, point: np.ndarray, clock: Clock) -> np.ndarray:
        """Return the nearest optimum, to full precision."""
        if not self.names or not math.isfinite(before := self.loss(point)):
            return point
        places = range(len(self.names))

        def residuals(point: np.ndarray) -> np.ndarray:
            clock.check()
            return np.clip(np.nan_to_num(-self.at(point[None])[0][0], nan=1e100), -1e100, 1e100)

        def slopes(point: np.ndarray) -> np.ndarray:
            return np.clip(self.at(point[None], places)[1][0].T, -1e300, 1e300)

        method = "lm" if len(self.y) >= len(point) else "trf"
        limits = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": 10 if clock.expired() else 300}
        found = least_squares(residuals, point, slopes, method=method, x_scale="jac", **limits).x
        return found if self.loss(found) <= before else point

    def refit(self, points: np.ndarray, clock: Clock) -> np.ndarray:
        """Return the best optimum that a few good starts lead to."""
        points, losses = self.descend(points, STEPS, clock)
        return self.finish(points[np.argmin(losses)], clock)

    def relative_to(self, prediction: np.ndarray, weights: np.ndarray) -> "Squares":
        return replace(self, root=np.sqrt(weights) / magnitude(prediction))

    def reweighed(self, point: np.ndarray, weights: np.ndarray, clock: Clock) -> tuple["Squares", np.ndarray]:
        """Fit relative errors: weigh by the prediction and refit, until the two agree."""
        for _ in range(8):
            before = self.predict(point)
            squares = self.relative_to(before, weights)
            point = squares.finish(point, clock)
            if np.allclose(self.predict(point), before, rtol=1e-7, atol=0):
                break
        return squares, point


def _losses(residuals: np.ndarray) -> np.ndarray:
    losses = np.einsum("sn,sn->s", residuals, residuals)
    return np.where(np.isfinite(losses), losses, np.inf)


def _distinct(losses: np.ndarray, count: int, gap: float) -> np.ndarray:
    """Return the places of the least losses, without those that are within the share `gap` of the one before."""
    order = np.argsort(losses, kind="stable")
    return order[np.append(True, losses[order[1:]] > losses[order[:-1]] * (1 + gap))][:count]


def optima(
    squares: Squares, draw: Callable[[int], np.ndarray], effort: float, rng: np.random.Generator, clock: Clock
) -> list[np.ndarray]:
    """Return good local optima, with the copies of the best that a symmetry of the equation gives.

    Every other round redraws only some constants of the best points, so that a sum can find its terms one by one.
    """
    if len(squares.linear) == len(squares.names):
        return [squares.finish(squares.projected(np.zeros((1, len(squares.names))))[0][0], clock)]
    screen = squares.head(max(SCREENED_ROWS, 10 * len(squares.names)))
    share = 1.5 / (len(squares.names) - len(squares.linear))
    # A frequency must be drawn to within one turn across the rows, which is a narrow target.
    draws = DRAWS * (6 if squares.has_wave else 1)
    points, losses = np.empty((0, len(squares.names))), np.empty(0)
    for turn in range(max(1, round(ROUNDS * effort))):
        fresh = draw(draws)
        if turn % 2:
            parents = points[rng.choice(_distinct(losses, 3, 1e-2), draws)]
            fresh = np.where(rng.random(fresh.shape) < min(share, 0.5), fresh, parents)
        scores = np.concatenate([screen.projected(part)[1] for part in np.split(fresh, draws // 64)])
        ranked = _distinct(scores, DRAWS // 2, 1e-9)
        # The best scores often share one basin, so half of the descents start from the rest.
        chosen = np.append(ranked[: DESCENTS // 2], rng.permutation(ranked[DESCENTS // 2 :])[: DESCENTS // 2])
        found, scores = screen.descend(fresh[chosen], STEPS, clock)
        points, losses = np.concatenate([points, found]), np.concatenate([losses, scores])
        if clock.expired() or losses.min() <= screen.floor:
            break
    copies = np.flatnonzero(losses <= losses.min() * (1 + 1e-4) + screen.floor)
    simplest = sorted(copies, key=lambda i: oddness(screen, points[i]))[:2]
    points = screen.descend(points[[*simplest, *_distinct(losses, FINISHED, 1e-3)]], 5 * STEPS, clock)[0]
    return [squares.finish(point, clock) for point in points]


def oddness(squares: Squares, point: np.ndarray) -> tuple[int, float]:
    """Rank points that fit alike: few negative constants first, then the lowest frequency and the smallest phase."""
    slopes = squares.at(point[None], range(len(point)))[1][0]
    return int((point < 0).sum()), float(np.abs(slopes * point[:, None]).sum())


def plainest(squares: Squares, point: np.ndarray) -> np.ndarray:
    """Use the symmetries of an equation: make the width of a peak positive, and take whole turns off a phase."""
    allowed, unit = squares.loss(point) * (1 + TIE), np.eye(len(point))
    for i in [i for i in range(len(point)) if i not in squares.linear] * 2:
        others = [point + unit[i] * (turn + point[i] % math.pi - point[i]) for turn in (0, math.pi) if squares.has_wave]
        if point[i] < 0:  # alone, or with one other, as a frequency is with its phase
            others += list(np.where(unit + unit[i] > 0, -point, point))
        for other in others:
            (other,), (loss,) = squares.projected(other[None])
            if loss <= allowed and oddness(squares, other) < oddness(squares, point):
                point = other
    return point


def in_order_of(squares: Squares, point: np.ndarray, initial: Mapping[str, float]) -> np.ndarray:
    """Swap like terms, such as two exponentials, so that their constants are in the order of their starting values."""
    allowed = squares.loss(point) * (1 + TIE)
    given = {i: initial[name] for i, name in enumerate(squares.names) if name in initial and i not in squares.linear}
    for i, j in itertools.combinations(given, 2):
        if (given[i] - given[j]) * (point[i] - point[j]) < 0:
            other = point.copy()
            other[[i, j]] = point[[j, i]]
            (other,), (loss,) = squares.projected(other[None])
            point = other if loss <= allowed else point
    return point


def relative_is_overwhelming(rows: Rows, plain: np.ndarray, relative: np.ndarray) -> bool:
    """Compare the predictions of a plain fit with those of a fit to relative errors."""
    scale = 1 / np.sqrt(rows.weights)
    if not np.abs((rows.y - plain) / rows.y).max() > CLOSE:
        return False
    gain = log_likelihood(rows.y - relative, scale * magnitude(relative)) - log_likelihood(rows.y - plain, scale)
    return gain > OVERWHELMING + OVERWHELMING_PER_ROW * len(rows.y)


def may_be_relative(rows: Rows) -> bool:
    """Whether the target keeps its sign, and varies enough for relative errors to be overwhelmingly likelier."""
    size = np.abs(rows.y)
    return bool((rows.y.min() > 0 or rows.y.max() < 0) and size.max() > 10 * size.min())
