"""How often a recommendation's 90% interval holds the truth, and how well steep objectives are solved."""

from collections.abc import Callable

import numpy as np

from fastmegp import minimize
from scripts import runner

FIRST_SEED = 2000  # the seeds below this served to choose the priors


def squares(x: np.ndarray, center: float) -> float:
    return float(np.sum((x - center) ** 2))


# On the unit cube in three dimensions, each with its noise's standard deviation.
NOISY: dict[str, tuple[Callable[[np.ndarray], float], float]] = {
    "pure noise": (lambda x: 0.0, 1.0),
    "bowl, much noise": (lambda x: squares(x, 0.3), 0.3),
    "bowl, little noise": (lambda x: squares(x, 0.3), 0.02),
    "wave": (lambda x: np.sin(5 * x[0]) + x[1], 0.4),
}
# On (-5, 5) in four dimensions. The least value of each is 1.
STEEP: dict[str, Callable[[np.ndarray], float]] = {
    "exponential": lambda x: np.exp(squares(x, 1)),
    "penalty on half": lambda x: 1e6 if x[0] + x[1] < 0 else 1 + squares(x, 1),
    "penalty on four fifths": lambda x: 1e6 if abs(x[:2]).max() > 2.25 else 1 + squares(x, 1),
}


def cover(function: str, n_calls: int, seed: int) -> runner.Task:
    """Say whether the interval holds the noiseless value at the recommended point."""
    truth, noise = NOISY[function]
    rng = np.random.default_rng(seed)
    result = minimize(lambda x: truth(x) + noise * rng.normal(), [(0, 1)] * 3, n_calls, random_state=seed)
    advice = result.optimizer.recommend()
    return {"covered": bool(advice.interval[0] <= truth(advice.x) <= advice.interval[1])}


def solve(function: str, n_calls: int, seed: int) -> runner.Task:
    """Return how far the best reading, and the recommendation's estimate, lie from the least value."""
    result = minimize(STEEP[function], [(-5, 5)] * 4, n_calls, random_state=seed)
    return {"reading": result.fun - 1, "estimate": abs(result.optimizer.recommend().value - 1)}


def main() -> None:
    args = runner.parser(__doc__).parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + (1 if args.quick else 100))
    wanted = [{"function": name, "n_calls": n, "seed": seed} for name in NOISY for n in (8, 16, 40) for seed in seeds]
    runs = runner.run("coverage", cover, wanted, args)
    runner.show("Coverage by evaluations", runs.pivot_table("covered", "function", "n_calls", sort=False))
    wanted = [{"function": name, "n_calls": 60, "seed": seed} for name in STEEP for seed in seeds[:15]]
    runs = runner.run("steep", solve, wanted, args)
    runner.show(
        "Distance from the least value", runs.groupby("function")[["reading", "estimate"]].agg(["median", "max"])
    )


if __name__ == "__main__":
    main()
