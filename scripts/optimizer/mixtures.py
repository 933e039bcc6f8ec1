"""Recipes whose components sum to 100: the regret after 32 runs in batches of four, relative to BayBE's."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import optimize

from scripts import runner

from . import campaigns
from .campaigns import Linear
from .methods import OURS, Point

FLOOR = 1e-3  # the losses are of the order of 1
_WELLS = np.array([[25, 5, 30, 10, 20, 10], [5, 40, 5, 30, 10, 10], [10, 10, 10, 5, 15, 50]]) / 100


def blend(x: np.ndarray) -> float:
    """A special cubic in Scheffé's form, with five components."""
    a, b, c, d, e = x / 100
    pairs = 4 * a * b + 3 * b * c - 2 * a * d + 5 * c * e + 2.5 * a * e - 3 * b * d
    return float(-(a + 0.6 * b + 0.8 * c + 1.3 * d + 0.4 * e + pairs + 20 * a * b * c))


def coating(x: np.ndarray) -> float:
    """Resin, hardener, filler and solvent, and a temperature whose best value depends on the hardener."""
    resin, hardener, filler, solvent, heat = x
    cure = np.exp(-(((hardener / resin - 0.45) / 0.25) ** 2) - ((heat - 150 + 1.5 * hardener) / 45) ** 2)
    return float(-cure * (1 + filler / 40) / (1 + np.exp((12 + 0.2 * filler - solvent) / 4)) + solvent / 100)


def alloy(x: np.ndarray) -> float:
    """Three wells of different depths among six components."""
    return float(-np.array([1.0, 0.8, 0.6]) @ np.exp(-np.square(x / 100 - _WELLS) @ [14, 8, 10, 6, 12, 9]))


def _total(count: int) -> Linear:
    return Linear(tuple(f"x{index}" for index in range(count)), "==", 100)


class Mixture(NamedTuple):
    function: Callable[[np.ndarray], float]
    bounds: list[tuple[float, float]]
    constraints: list[Linear]
    held_out: bool = False


MIXTURES = {
    "blend": Mixture(blend, [(0, 100)] * 5, [_total(5)]),
    "coating": Mixture(
        coating, [(20, 70), (5, 40), (0, 45), (5, 40), (60, 180)], [_total(4), Linear(("x2", "x3"), "<=", 50)]
    ),
    "alloy": Mixture(alloy, [(0, 60)] * 6, [_total(6), Linear(("x0", "x1"), ">=", 15)], held_out=True),
}


@cache
def optimum(name: str) -> float:
    """Return the least loss that SLSQP finds from many starts."""
    function, bounds, constraints, _ = MIXTURES[name]
    sums = [
        optimize.LinearConstraint(
            [f"x{index}" in names for index in range(len(bounds))],
            -np.inf if sign == "<=" else bound,
            np.inf if sign == ">=" else bound,
        )
        for names, sign, bound in constraints
    ]
    starts = np.random.default_rng(0).uniform(*np.transpose(bounds), (20, len(bounds)))
    found = [optimize.minimize(function, x, method="SLSQP", bounds=bounds, constraints=sums, tol=1e-12) for x in starts]
    return float(min(result.fun for result in found if result.success))


def measure(method: str, problem: str, seed: int, n_calls: int) -> runner.Task:
    """Return the regret of the best run, and how many runs broke a constraint."""
    function, bounds, constraints, _ = MIXTURES[problem]
    space = campaigns.box(*bounds)

    def evaluate(point: Point) -> campaigns.Outputs:
        return {"f": function(np.array([point[name] for name in space]))}

    runs, ms = campaigns.record(method, campaigns.Job(space, evaluate, constraints=constraints, batch=4), n_calls, seed)
    broken = sum(not all(rule.holds(point) for rule in constraints) for point in runs.to_dict("records"))
    return {"regret": runs.f.min() - optimum(problem), "infeasible": broken, "ms": ms}


def main() -> None:
    args = campaigns.parser(__doc__, [OURS, "baybe"], slow_seeds=3).parse_args()
    held_out = {name: mixture.held_out for name, mixture in MIXTURES.items()}
    runs = campaigns.run("mixtures", measure, held_out, args, n_calls=32)
    campaigns.report("Median regret", runs, "regret", FLOOR, "baybe")
    runner.show("Runs that broke a constraint", runs.groupby("method").infeasible.sum())


if __name__ == "__main__":
    main()
