"""The settings that decide how the next point is chosen."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._runtime import checks

RULES = ("cg-gpucb2", "cg-gpucb-nn", "gp-ucb")
CLUSTERINGS = ("kmeans", "mixture")
SWITCHES = (
    "warp",
    "pessimistic",
    "local_candidates",
    "refine",
    "local_steps",
    "restarts",
    "replicates",
    "main_effects",
)


@dataclass(frozen=True)
class GrowingKappa:
    """The schedule ``κ = √(2 log(t^(d/2 + 2) π² / 3δ)) / divisor`` with δ = 0.1, for trial t in d dimensions.

    Parameters
    ----------
    divisor : float, default=2
        The CG-GPUCB paper uses 2, 5 and 10.
    """

    divisor: float = 2.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "divisor", checks.finite("divisor", self.divisor, low=1e-3))

    def __call__(self, step: int, n_dims: int) -> float:
        """Return κ for trial number `step`, counted from 1."""
        return math.sqrt(2 * ((n_dims / 2 + 2) * math.log(step) + math.log(math.pi**2 / 0.3))) / self.divisor


def check_kappa(value: Any) -> float:
    """Return a usable κ."""
    return checks.finite("kappa", value, 0, 1e6)


@dataclass(frozen=True)
class Strategy:
    """How an optimiser chooses points. The defaults are the best we know; see `published` for the paper's.

    Parameters
    ----------
    rule : {"cg-gpucb2", "cg-gpucb-nn", "gp-ucb"}, default="cg-gpucb2"
        Within the best cluster, take the candidate with the highest ``−μ + κσ``, or the one nearest
        the centre; or take the highest ``−μ + κσ`` without clustering.
    n_clusters : int, default=3
        Clusters in the (μ, σ) plane, at most 100.
    clustering : {"kmeans", "mixture"}, default="kmeans"
        The mixture is scikit-learn's `GaussianMixture`.
    kappa : float or callable, default=4
        The weight of σ in global steps: a number, a `GrowingKappa`, or a function ``kappa(step, n_dims)``.
        With `local_steps` and no categories it is halved for a table of candidates, and while trials are pending.
    n_initial : int, default=8
        Trials, told ones included, before the model takes over from a space-filling design.
    n_candidates : int, default=128
        Sobol candidates in each step, at most 16,384.
    warp : bool, default=True
        Model a logarithm of the values when that fits them better, and lower a plateau of penalties.
    pessimistic : bool, default=True
        Until the search stalls, expect the worst value seen, not the average, far from any observation.
    local_candidates : bool, default=True
        Add as many candidates again around the best observations.
    refine : bool, default=True
        Add further candidates around the best candidates.
    local_steps : bool, default=True
        Alternate with steps that model only the neighbourhood of the best point.
    restarts : bool, default=True
        Move on from neighbourhoods that have stopped improving, or have nothing left to gain.
    replicates : bool, default=True
        Repeat a trial when the readings look noisy and no new point is worth more.
    main_effects : bool, default=True
        In a finite space with categories, also model each dimension's own effect, which carries over to new choices.
    """

    rule: str = "cg-gpucb2"
    _: KW_ONLY
    n_clusters: int = 3
    clustering: str = "kmeans"
    kappa: float | Callable[[int, int], float] = 4.0
    n_initial: int = 8
    n_candidates: int = 128
    warp: bool = True
    pessimistic: bool = True
    local_candidates: bool = True
    refine: bool = True
    local_steps: bool = True
    restarts: bool = True
    replicates: bool = True
    main_effects: bool = True

    def __post_init__(self) -> None:
        checks.option("rule", self.rule, RULES)
        checks.option("clustering", self.clustering, CLUSTERINGS)
        checked = {
            "n_clusters": checks.whole("n_clusters", self.n_clusters, 1, 100),
            "n_initial": checks.whole("n_initial", self.n_initial, 1, 10_000),
            "n_candidates": checks.whole("n_candidates", self.n_candidates, 1, 2**14),
            "kappa": self.kappa if callable(self.kappa) else check_kappa(self.kappa),
        } | {name: checks.flag(name, getattr(self, name)) for name in SWITCHES}
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def published(cls, rule: str = "cg-gpucb2", **overrides: Any) -> "Strategy":
        """Return a rule as Kim and Choi published it: one process, and nothing but Sobol candidates.

        Parameters
        ----------
        rule : {"cg-gpucb2", "cg-gpucb-nn", "gp-ucb"}, default="cg-gpucb2"
            The rule.
        **overrides
            Other parameters of `Strategy`. Here `kappa` defaults to 2, `n_initial` to 10 and
            `n_candidates` to 1,024.
        """
        settings: dict[str, Any] = {"kappa": 2.0, "n_initial": 10, "n_candidates": 1024}
        settings |= dict.fromkeys(SWITCHES, False)
        return cls(rule, **settings | overrides)


def as_strategy(strategy: Strategy | str | None) -> Strategy:
    """Resolve the `strategy` argument of the public functions."""
    if isinstance(strategy, Strategy):
        return strategy
    return Strategy() if strategy is None else Strategy.published(checks.option("strategy", strategy, RULES))
