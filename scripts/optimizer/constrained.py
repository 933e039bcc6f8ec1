"""Design problems whose constraints are known only after a run: the excess over the optimum after 60 runs."""

import math
from collections.abc import Callable
from typing import NamedTuple

from scripts import runner

from . import campaigns
from .methods import OURS, REFERENCE, Point

FLOOR = 1e-3
NOTHING_FEASIBLE = 1e3  # the excess given to a run that found no feasible point
Values = list[float]  # the objective, then the outputs that must be at most zero


def welded_beam(h: float, length: float, t: float, b: float) -> Values:
    primary, radius = 6000 / (math.sqrt(2) * h * length), math.hypot(length, h + t) / 2
    inertia = 2 * math.sqrt(2) * h * length * (length**2 / 12 + (h + t) ** 2 / 4)
    secondary = 6000 * (14 + length / 2) * radius / inertia
    shear = math.sqrt(primary**2 + primary * secondary * length / radius + secondary**2)
    buckling = 4.013 * 30e6 * t * b**3 / 6 / 14**2 * (1 - t / 28 * math.sqrt(30 / 48))
    cost = 1.10471 * h**2 * length + 0.04811 * t * b * (14 + length)
    return [cost, shear - 13600, 504000 / (b * t**2) - 30000, h - b, 2.1952 / (t**3 * b) - 0.25, 6000 - buckling]


def pressure_vessel(shell: float, head: float, r: float, length: float) -> Values:
    cost = 0.6224 * shell * r * length + 1.7781 * head * r**2 + 3.1661 * shell**2 * length + 19.84 * shell**2 * r
    return [cost, 0.0193 * r - shell, 0.00954 * r - head, 1296000 - math.pi * r**2 * (length + 4 / 3 * r)]


def spring(wire: float, coil: float, turns: float) -> Values:
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4)) + 1 / (5108 * wire**2) - 1
    deflection, surge = 1 - coil**3 * turns / (71785 * wire**4), 1 - 140.45 * wire / (coil**2 * turns)
    return [(turns + 2) * coil * wire**2, deflection, shear, surge, (wire + coil) / 1.5 - 1]


def speed_reducer(b: float, m: float, z: float, l1: float, l2: float, d1: float, d2: float) -> Values:
    gears = 0.7854 * b * m**2 * (3.3333 * z**2 + 14.9334 * z - 43.0934)
    shafts = -1.508 * b * (d1**2 + d2**2) + 7.4777 * (d1**3 + d2**3) + 0.7854 * (l1 * d1**2 + l2 * d2**2)
    ratios = [
        27 / (b * m**2 * z),
        397.5 / (b * m**2 * z**2),
        1.93 * l1**3 / (m * z * d1**4),
        1.93 * l2**3 / (m * z * d2**4),
        math.sqrt((745 * l1 / (m * z)) ** 2 + 16.9e6) / (110 * d1**3),
        math.sqrt((745 * l2 / (m * z)) ** 2 + 157.5e6) / (85 * d2**3),
        5 * m / b,
        (1.5 * d1 + 1.9) / l1,
        (1.1 * d2 + 1.9) / l2,
    ]
    return [gears + shafts, *(ratio - 1 for ratio in ratios)]


def gramacy(x: float, y: float) -> Values:
    return [x + y, 1.5 - x - 2 * y - math.sin(2 * math.pi * (x**2 - 2 * y)) / 2, x**2 + y**2 - 1.5]


def g04(a: float, b: float, c: float, d: float, e: float) -> Values:
    u = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    v = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2
    w = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    cost = 5.3578547 * c**2 + 0.8356891 * a * e + 37.293239 * a - 40792.141
    return [cost, -u, u - 92, 90 - v, v - 110, 20 - w, w - 25]


def three_bar_truss(a: float, b: float) -> Values:
    root = math.sqrt(2)
    stiffness = root * a**2 + 2 * a * b
    stresses = [(root * a + b) / stiffness, b / stiffness, 1 / (a + root * b)]
    return [100 * (2 * root * a + b), *(2 * stress - 2 for stress in stresses)]


def g09(a: float, b: float, c: float, d: float, e: float, f: float, g: float) -> Values:
    cost = (a - 10) ** 2 + 5 * (b - 12) ** 2 + c**4 + 3 * (d - 11) ** 2 + 10 * e**6 + 7 * f**2 + g**4
    return [
        cost - 4 * f * g - 10 * f - 8 * g,
        2 * a**2 + 3 * b**4 + c + 4 * d**2 + 5 * e - 127,
        7 * a + 3 * b + 10 * c**2 + d - e - 282,
        23 * a + b**2 + 6 * f**2 - 8 * g - 196,
        4 * a**2 + b**2 - 3 * a * b + 2 * c**2 + 5 * f - 11 * g,
    ]


def g24(x: float, y: float) -> Values:
    return [-x - y, -2 * x**4 + 8 * x**3 - 8 * x**2 + y - 2, -4 * x**4 + 32 * x**3 - 88 * x**2 + 96 * x + y - 36]


class Design(NamedTuple):
    function: Callable[..., Values]
    bounds: list[tuple[float, float]]
    optimum: float
    held_out: bool = False


_REDUCER_BOUNDS = [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)]
DESIGNS = {
    "welded-beam": Design(welded_beam, [(0.125, 2), (0.1, 10), (0.1, 10), (0.1, 2)], 1.724852),
    "pressure-vessel": Design(pressure_vessel, [(0.0625, 6.1875)] * 2 + [(10, 200)] * 2, 5885.333),
    "spring": Design(spring, [(0.05, 2), (0.25, 1.3), (2, 15)], 0.01266523),
    "speed-reducer": Design(speed_reducer, _REDUCER_BOUNDS, 2994.471),
    "gramacy": Design(gramacy, [(0, 1)] * 2, 0.599788),
    "g04": Design(g04, [(78, 102), (33, 45)] + [(27, 45)] * 3, -30665.539),
    "three-bar-truss": Design(three_bar_truss, [(0.001, 1)] * 2, 263.8958, held_out=True),
    "g09": Design(g09, [(-10, 10)] * 7, 680.6301, held_out=True),
    "g24": Design(g24, [(0, 3), (0, 4)], -5.508013, held_out=True),
}


def measure(method: str, problem: str, seed: int, n_calls: int) -> runner.Task:
    """Return how far the best feasible run lies above the optimum, as a share of the optimum's size."""
    design = DESIGNS[problem]
    space = campaigns.box(*design.bounds)
    limited = [f"g{index}" for index in range(1, len(design.function(*(high for _, high in design.bounds))))]

    def evaluate(point: Point) -> campaigns.Outputs:
        return dict(zip(["f", *limited], design.function(*(point[name] for name in space)), strict=True))

    runs, ms = campaigns.record(method, campaigns.Job(space, evaluate, limited=limited), n_calls, seed)
    costs = runs.f[(runs[limited] <= 0).all(axis=1)]
    excess = (costs.min() - design.optimum) / abs(design.optimum) if len(costs) else NOTHING_FEASIBLE
    return {"excess": float(excess), "feasible": bool(len(costs)), "ms": ms}


def main() -> None:
    args = campaigns.parser(__doc__, [OURS, REFERENCE, "optuna-tpe"], slow_seeds=3).parse_args()
    held_out = {name: design.held_out for name, design in DESIGNS.items()}
    runs = campaigns.run("constrained", measure, held_out, args, n_calls=60)
    campaigns.report("Median excess over the optimum", runs, "excess", FLOOR, REFERENCE)
    runner.show("Runs that found a feasible point", runs.groupby("method").feasible.agg(["sum", "size"]))


if __name__ == "__main__":
    main()
