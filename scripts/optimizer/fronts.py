"""Problems with two or three objectives: the share of the best hypervolume that is missing after 60 runs."""

from bisect import bisect
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from scripts import runner

from . import campaigns
from .methods import OURS, REFERENCE, Point

Columns = list[np.ndarray]
MARGIN = 1.1  # the reference point, where the true front runs from 0 to 1 in each objective
CELLS = {2: 1500, 3: 300}  # per objective, in the grid that thins the true front


def branin_currin(x: np.ndarray) -> Columns:
    a, b = 15 * x[0] - 5, 15 * x[1]
    branin = (b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10
    ratio = np.polyval([2300, 1900, 2092, 60], x[0]) / np.polyval([100, 500, 4, 20], x[0])
    return [branin, -np.expm1(-0.5 / np.maximum(x[1], 1e-9)) * ratio]


def zdt1(x: np.ndarray) -> Columns:
    g = 1 + 9 * x[1:].mean(axis=0)
    return [x[0], g - np.sqrt(x[0] * g)]


def zdt3(x: np.ndarray) -> Columns:
    return [x[0], zdt1(x)[1] - x[0] * np.sin(10 * np.pi * x[0])]


def dtlz2(x: np.ndarray) -> Columns:
    radius, (a, b) = 1 + np.square(x[2:] - 0.5).sum(axis=0), x[:2] * np.pi / 2
    return [radius * np.cos(a) * np.cos(b), radius * np.cos(a) * np.sin(b), radius * np.sin(a)]


def kursawe(x: np.ndarray) -> Columns:
    x = 10 * x - 5
    return [-10 * np.exp(-0.2 * np.hypot(x[:-1], x[1:])).sum(axis=0), (np.abs(x) ** 0.8 + 5 * np.sin(x**3)).sum(axis=0)]


def four_bar_truss(x: np.ndarray) -> Columns:
    root = np.sqrt(2)
    a, b, c, d = (low + (3 - low) * unit for low, unit in zip([1, root, root, 1], x, strict=True))
    return [200 * (2 * a + root * b + np.sqrt(c) + d), 0.02 * (1 / a + root / b - root / c + 1 / d)]


def vehicle_safety(x: np.ndarray) -> Columns:
    a, b, c, d, e = 1 + 2 * x
    mass = 1640.2823 + 2.3573285 * a + 2.3220035 * b + 4.5688768 * c + 7.7213633 * d + 4.4559504 * e
    jolt = 6.5856 + 1.15 * a - 1.0427 * b + 0.9738 * c + 0.8364 * d - 0.3695 * a * d + 0.0861 * a * e
    jolt += 0.3628 * b * d - 0.1106 * a**2 - 0.3437 * c**2 + 0.1764 * d**2
    intrusion = -0.0551 + 0.0181 * a + 0.1024 * b + 0.0421 * c - 0.0073 * a * b + 0.024 * b * c - 0.0118 * b * d
    intrusion += -0.0204 * c * d - 0.008 * c * e - 0.0241 * b**2 + 0.0109 * d**2
    return [mass, jolt, intrusion]


class Problem(NamedTuple):
    function: Callable[[np.ndarray], Columns]
    n_dims: int
    held_out: bool = False


PROBLEMS = {
    "branin-currin": Problem(branin_currin, 2),
    "zdt1": Problem(zdt1, 5),
    "dtlz2": Problem(dtlz2, 5),
    "four-bar-truss": Problem(four_bar_truss, 4),
    "vehicle-safety": Problem(vehicle_safety, 5),
    "zdt3": Problem(zdt3, 4, held_out=True),
    "kursawe": Problem(kursawe, 3, held_out=True),
}


def hypervolume(values: np.ndarray) -> float:
    """Return the volume between the rows and the reference point, slice by slice."""
    values = values[(values < MARGIN).all(axis=1)]
    values = values[values[:, -1].argsort()]
    depths = np.diff(values[:, -1], append=MARGIN)
    if values.shape[1] == 2:
        return float(depths @ (MARGIN - np.minimum.accumulate(values[:, 0])))
    return float(sum(depth * hypervolume(values[: row + 1, :-1]) for row, depth in enumerate(depths)))


def _undominated(values: np.ndarray) -> np.ndarray:
    """Sweep the rows in order of the last objective, keeping a staircase of the first and the last but one."""
    firsts: list[float] = []  # rising
    seconds: list[float] = []  # falling
    kept, order = [], np.lexsort(values.T)
    for row, first, second in zip(order, values[order, 0].tolist(), values[order, -2].tolist(), strict=True):
        start = stop = bisect(firsts, first)
        if start and seconds[start - 1] <= second:
            continue
        while stop < len(seconds) and seconds[stop] >= second:
            stop += 1
        firsts[start:stop], seconds[start:stop] = [first], [second]
        kept.append(row)
    return np.array(kept)


@cache
def true_front(name: str) -> np.ndarray:
    """Return the objectives along the front, found by evolving a large population."""
    problem, rng = PROBLEMS[name], np.random.default_rng(0)
    points = rng.random((20_000, problem.n_dims))
    for radius in np.geomspace(0.3, 0.003, 30):
        values = np.column_stack(problem.function(points.T))
        rows = _undominated(values)
        cells = np.floor(
            (values[rows] - values[rows].min(axis=0)) / np.ptp(values[rows], axis=0) * CELLS[len(values.T)]
        )
        rows = rows[np.unique(cells, axis=0, return_index=True)[1]]
        children = points[rng.choice(rows, 2000)]
        children += radius * rng.standard_normal(children.shape) * (rng.random(children.shape) < 0.5)
        points = np.concatenate([points[rows], children.clip(0, 1)])
    return values[rows]


def missing(name: str, values: np.ndarray) -> float:
    """Return the share of the true front's hypervolume that these objectives lack."""
    low, width, best = _scale(name)
    return 1 - hypervolume((values - low) / width) / best


@cache
def _scale(name: str) -> tuple[np.ndarray, np.ndarray, float]:
    front = true_front(name)
    low, width = front.min(axis=0), np.ptp(front, axis=0)
    return low, width, hypervolume((front - low) / width)


def measure(method: str, problem: str, seed: int, n_calls: int) -> runner.Task:
    """Return the objectives of every run."""
    function, n_dims, _ = PROBLEMS[problem]
    space = campaigns.box(*[(0, 1)] * n_dims)
    names = [f"f{index}" for index in range(len(function(np.ones(n_dims))))]

    def evaluate(point: Point) -> campaigns.Outputs:
        return dict(zip(names, map(float, function(np.array([point[name] for name in space]))), strict=True))

    runs, ms = campaigns.record(method, campaigns.Job(space, evaluate, names), n_calls, seed)
    return {"outputs": runs[names].to_numpy().tolist(), "ms": ms}


def main() -> None:
    args = campaigns.parser(__doc__, [OURS, REFERENCE, "optuna-tpe"], slow_seeds=3).parse_args()
    held_out = {name: problem.held_out for name, problem in PROBLEMS.items()}
    runs = campaigns.run("fronts", measure, held_out, args, n_calls=60)
    runs["missing"] = [missing(run.problem, np.array(run.outputs)) for run in runs.itertuples()]
    campaigns.report("Median share of the hypervolume missing", runs, "missing", 1e-3, REFERENCE)


if __name__ == "__main__":
    main()
