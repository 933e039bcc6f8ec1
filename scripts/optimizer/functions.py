"""Test functions, and the suites of randomly placed problems made from them."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import optimize, stats

# Every function takes points along its last axis.


def branin(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def camel(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def rosenbrock(x: np.ndarray) -> np.ndarray:
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(-1)


def _hartmann(rates: Any, centers: Any) -> Callable[[np.ndarray], np.ndarray]:
    rates, centers = np.array(rates), np.array(centers) / 1e4

    def hartmann(x: np.ndarray) -> np.ndarray:
        offsets = x[..., None, : rates.shape[1]] - centers  # further axes have no effect
        return -np.exp(-(rates * offsets**2).sum(-1)) @ [1, 1.2, 3, 3.2]

    return hartmann


hartmann3 = _hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann6 = _hartmann(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)


def ackley(x: np.ndarray) -> np.ndarray:
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(-1))) - np.exp(np.cos(2 * np.pi * x).mean(-1))


def dropwave(x: np.ndarray) -> np.ndarray:
    squared = (x**2).sum(-1)
    return -(1 + np.cos(12 * np.sqrt(squared))) / (squared / 2 + 2)


def eggholder(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    return -(b + 47) * np.sin(np.sqrt(abs(b + a / 2 + 47))) - a * np.sin(np.sqrt(abs(a - b - 47)))


def michalewicz(x: np.ndarray) -> np.ndarray:
    return -(np.sin(x) * np.sin(np.arange(1, x.shape[-1] + 1) * x**2 / np.pi) ** 20).sum(-1)


def staircase(x: np.ndarray) -> np.ndarray:
    return np.floor(abs(x) + 0.5).sum(-1)


def cusp(x: np.ndarray) -> np.ndarray:
    return np.sqrt(abs(x)).sum(-1)


def levy(x: np.ndarray) -> np.ndarray:
    w = 1 + (x - 1) / 4
    head, last = w[..., :-1], w[..., -1]
    middle = ((head - 1) ** 2 * (1 + 10 * np.sin(np.pi * head + 1) ** 2)).sum(-1)
    return np.sin(np.pi * w[..., 0]) ** 2 + middle + (last - 1) ** 2 * (1 + np.sin(2 * np.pi * last) ** 2)


def styblinski_tang(x: np.ndarray) -> np.ndarray:
    return (x**4 - 16 * x**2 + 5 * x).sum(-1) / 2


def goldstein_price(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    return first * (30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2))


def shekel(x: np.ndarray) -> np.ndarray:
    centers = np.array([[4, 4, 4, 4], [1, 1, 1, 1], [8, 8, 8, 8], [6, 6, 6, 6], [3, 7, 3, 7]])
    return -(1 / (((x[..., None, :] - centers) ** 2).sum(-1) + [0.1, 0.2, 0.2, 0.4, 0.4])).sum(-1)


def rastrigin(x: np.ndarray) -> np.ndarray:
    return (10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum(-1)


def griewank(x: np.ndarray) -> np.ndarray:
    return 1 + (x**2).sum(-1) / 4000 - np.cos(x / np.sqrt(np.arange(1, x.shape[-1] + 1))).prod(-1)


def beale(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    return (1.5 - a + a * b) ** 2 + (2.25 - a + a * b**2) ** 2 + (2.625 - a + a * b**3) ** 2


def himmelblau(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    return (a**2 + b - 11) ** 2 + (a + b**2 - 7) ** 2


def holder_table(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    return -abs(np.sin(a) * np.cos(b) * np.exp(abs(1 - np.hypot(a, b) / np.pi)))


def shubert(x: np.ndarray) -> np.ndarray:
    return sum(i * np.cos((i + 1) * x + i) for i in range(1, 6)).prod(-1)


def schaffer(x: np.ndarray) -> np.ndarray:
    a, b = x.T
    return 0.5 + (np.sin(a**2 - b**2) ** 2 - 0.5) / (1 + 0.001 * (a**2 + b**2)) ** 2


def alpine2(x: np.ndarray) -> np.ndarray:
    return -(np.sqrt(abs(x)) * np.sin(x)).prod(-1)


def colville(x: np.ndarray) -> np.ndarray:
    a, b, c, d = x.T
    valleys = 100 * (a**2 - b) ** 2 + (a - 1) ** 2 + (c - 1) ** 2 + 90 * (c**2 - d) ** 2
    return valleys + 10.1 * ((b - 1) ** 2 + (d - 1) ** 2) + 19.8 * (b - 1) * (d - 1)


def qing(x: np.ndarray) -> np.ndarray:
    return ((x**2 - np.arange(1, x.shape[-1] + 1)) ** 2).sum(-1)


def trid(x: np.ndarray) -> np.ndarray:
    return ((x - 1) ** 2).sum(-1) - (x[..., 1:] * x[..., :-1]).sum(-1)


def cosines(x: np.ndarray) -> np.ndarray:
    u = 1.6 * x - 0.5
    return (u**2 - 0.3 * np.cos(3 * np.pi * u)).sum(-1) - 1


def spike(x: np.ndarray) -> np.ndarray:
    x = x[..., 0]
    smooth = 50 * np.sin(8 * np.pi * x / 50) * np.sin(3 * x / 100)
    return np.select([(x > 35) & (x < 35.5), (x > 45) & (x < 45.5)], [-100.0, -200.0], smooth)


@dataclass(frozen=True)
class Function:
    """A formula, its usual box, and a point at or very near its minimum."""

    formula: Callable[[np.ndarray], np.ndarray]
    low: float | tuple[float, ...]
    high: float | tuple[float, ...]
    argmin: tuple[float, ...]
    movable: bool = True  # False where lower values lie outside the box


_HARTMANN6_ARGMIN = (0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573)
DEVELOPMENT = {
    "branin": Function(branin, (-5, 0), (10, 15), (np.pi, 2.275)),
    "camel": Function(camel, (-3, -2), (3, 2), (0.0898, -0.7126)),
    "rosenbrock-4": Function(rosenbrock, -2.048, 2.048, (1,) * 4),
    "hartmann-6": Function(hartmann6, 0, 1, _HARTMANN6_ARGMIN),
    "ackley-4": Function(ackley, -32.768, 32.768, (0,) * 4),
    "dropwave": Function(dropwave, -5.12, 5.12, (0, 0)),
    "eggholder": Function(eggholder, -512, 512, (512, 404.2319), movable=False),
    "michalewicz-4": Function(michalewicz, 0, np.pi, (2.202906, 1.570796, 1.284992, 1.923058)),
    "staircase-4": Function(staircase, -20, 20, (0,) * 4),
    "cusp-3": Function(cusp, -1, 1, (0,) * 3),
}
FURTHER = {
    "levy-4": Function(levy, -10, 10, (1,) * 4),
    "styblinski-tang-3": Function(styblinski_tang, -5, 5, (-2.903534,) * 3),
    "goldstein-price": Function(goldstein_price, -2, 2, (0, -1)),
    "hartmann-3": Function(hartmann3, 0, 1, (0.114614, 0.555649, 0.852547)),
    "shekel-4": Function(shekel, 0, 10, (4,) * 4),
    "rastrigin-3": Function(rastrigin, -5.12, 5.12, (0,) * 3),
    "griewank-5": Function(griewank, -600, 600, (0,) * 5),
    "beale": Function(beale, -4.5, 4.5, (3, 0.5)),
}
# No default was chosen by looking at these. Keep it so.
HELD_OUT = {
    "himmelblau": Function(himmelblau, -5, 5, (3, 2)),
    "holder-table": Function(holder_table, -10, 10, (8.05502, 9.66459), movable=False),
    "shubert": Function(shubert, -5.12, 5.12, (-1.42513, -0.80032)),
    "schaffer": Function(schaffer, -20, 20, (0, 0)),
    "alpine2-3": Function(alpine2, 0, 10, (7.917053,) * 3, movable=False),
    "colville-4": Function(colville, -10, 10, (1,) * 4),
    "qing-5": Function(qing, -5, 5, tuple(np.sqrt([1, 2, 3, 4, 5]))),
    "trid-6": Function(trid, -36, 36, (6, 10, 12, 12, 10, 6)),
}
TWELVE = {
    "rosenbrock-12": Function(rosenbrock, -2.048, 2.048, (1,) * 12),
    "hartmann-6-in-12": Function(hartmann6, 0, 1, _HARTMANN6_ARGMIN + (0.5,) * 6),
    "ackley-12": Function(ackley, -32.768, 32.768, (0,) * 12),
    "staircase-12": Function(staircase, -20, 20, (0,) * 12),
    "cusp-12": Function(cusp, -1, 1, (0,) * 12),
}
PAPER = {
    "spike": Function(spike, 0, 100, (45.25,), movable=False),
    "branin": DEVELOPMENT["branin"],
    "cosines": Function(cosines, 0, 1, (0.3125, 0.3125)),
    "camel": DEVELOPMENT["camel"],
    "eggholder": DEVELOPMENT["eggholder"],
}
SUITES = {
    "development": DEVELOPMENT,
    "further": FURTHER,
    "held-out": HELD_OUT,
    "noisy": DEVELOPMENT,
    "rotated": {name: f for name, f in DEVELOPMENT.items() if f.movable and name != "dropwave"},
    "12-d": TWELVE,
    "paper": PAPER,
}


@cache
def _minimum(function: Function) -> float:
    start = np.array(function.argmin, float)
    bounds = optimize.Bounds(function.low, function.high)
    return float(optimize.minimize(function.formula, start, method="Nelder-Mead", bounds=bounds, tol=1e-12).fun)


class Problem:
    """One seed's version of a function on the unit cube: mirrored, moved, and in some suites rotated or noisy.

    The "paper" suite keeps each function in its usual box.
    """

    def __init__(self, suite: str, name: str, seed: int) -> None:
        self._function = function = SUITES[suite][name]
        self._rng = rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        self.n_dims = n_dims = len(function.argmin)
        self._width = np.subtract(function.high, function.low)
        self._optimum = np.subtract(function.argmin, function.low) / self._width
        self._axes = np.eye(n_dims)
        if suite != "paper":
            if function.movable:
                self._optimum = np.clip(self._optimum + rng.uniform(-0.25, 0.25, n_dims), 0.05, 0.95)
            signs = rng.choice([-1, 1], n_dims)
            self._optimum = 0.5 + signs * (self._optimum - 0.5)
            self._axes = np.diag(signs)
        if suite == "rotated":
            self._axes = stats.ortho_group.rvs(n_dims, random_state=rng)
        self.typical = float(np.median(self.regret(rng.random((2000, n_dims)))))
        self._noise = 0.05 * self.typical if suite == "noisy" else 0.0

    def regret(self, points: np.ndarray) -> np.ndarray:
        """Return the noiseless values above the minimum."""
        x = self._function.argmin + (points - self._optimum) @ self._axes * self._width
        return self._function.formula(x) - _minimum(self._function)

    def __call__(self, point: np.ndarray) -> float:
        """Return one reading."""
        return float(self.regret(point) + _minimum(self._function) + self._noise * self._rng.normal())
