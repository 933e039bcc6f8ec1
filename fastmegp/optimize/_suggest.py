"""Choosing the next point. A suggestion depends on the space, strategy, seed and trials, and on nothing else."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from . import _restarts
from ._candidates import Box, is_near, sobol
from ._clusters import Choice, choose
from ._gp import squared_distances
from ._space import Space
from ._strategy import Strategy, check_kappa
from ._surrogate import MAX_MODELLED, Surrogate, varies

SAME = 1e-6  # points this close on every axis of the unit cube are duplicates
PENDING_GAP = 0.05  # the distance kept from pending points, in box widths
LOCAL_KAPPA = 1.0
LOCAL_FROM = 14  # successful trials before the first local step
N_CENTERS = 5  # the best observations, round which candidates are scattered
SCATTER_RADII = (0.003, 0.3)  # in length scales
REFINE_RADII = ((0.01, 0.2), (0.005, 0.1))  # one round each
N_REFINED = 64  # candidates in each round
N_FILLING = 32  # candidates for filling a gap in the initial design
MAX_RISK = 0.4  # the highest modelled chance of failure worth a trial


class SpaceExhausted(RuntimeError):
    """Raised by `Optimizer.ask` when a finite space has too few points that are neither tried nor pending."""


class Step(NamedTuple):
    """A suggestion in the unit cube, and what a model-based one was chosen from."""

    kind: str
    point: np.ndarray
    kappa: float = np.nan
    mean: np.ndarray = np.empty(0)
    std: np.ndarray = np.empty(0)
    choice: Choice = Choice(np.empty(0, dtype=int), np.empty((0, 2)), -1, -1)


@dataclass
class _Search:
    """One suggestion in the making. `tried` holds every trial; `points` and `values` the successful ones."""

    space: Space
    strategy: Strategy
    rng: np.random.Generator
    tried: np.ndarray
    points: np.ndarray
    values: np.ndarray
    pending: np.ndarray
    failures: np.ndarray
    stalled: np.ndarray
    risk: Surrogate | None = None

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return squared_distances(first, second, np.ones(self.space.n_dims), self.space.categorical)

    def untried(self, candidates: np.ndarray) -> np.ndarray:
        return candidates[~is_near(candidates, self.tried, np.full(self.space.n_dims, SAME))]

    def fresh(self, count: int) -> np.ndarray:
        """Return some untried points from all over the space."""
        found = self.untried(Box.whole(self.space).spread(count, self.rng))
        if not len(found) and self.space.discrete.all():
            seen = {row.tobytes() for row in self.tried}
            found = np.array(list(islice((row for row in self.space.grid() if row.tobytes() not in seen), count)))
            if not len(found):
                raise SpaceExhausted(f"the space is exhausted: all {self.space.size:,} points are tried or pending")
        return found if len(found) else self.fresh(count)

    def fill(self, seed: int) -> Step:
        """Follow a Sobol sequence, or after failures and points from elsewhere, fill the largest gap."""
        count = len(self.tried)
        design = self.space.snap(sobol(self.space.n_dims, count + 1, seed).copy())
        on_course = np.abs(design[:-1] - self.tried).max(initial=0) < 0.01 and not len(self.failures)
        if on_course and len(self.untried(design[-1:])):
            return Step("initial", design[-1])
        candidates = self.fresh(N_FILLING)
        gaps = self.distances(candidates, self.tried).min(axis=1)
        if len(self.failures):
            gaps *= np.sqrt(self.distances(candidates, self.failures).min(axis=1))
        return Step("initial", candidates[gaps.argmax()])

    def objections(self, candidates: np.ndarray, box: Box) -> np.ndarray:
        """Rate how far each candidate is to be avoided; only those with the lowest rating are considered."""
        rating = np.zeros(len(candidates), dtype=int)
        if self.risk is not None:
            rating += 4 * (self.risk.restore(self.risk.process.predict(candidates)[0]) > MAX_RISK)
        if len(self.pending):
            rating += 2 * is_near(
                candidates, self.pending, np.where(self.space.categorical, 0, PENDING_GAP * box.width)
            )
        if len(self.stalled):
            rating += is_near(candidates, self.stalled, _restarts.reach(self.space))
        return rating

    def step(self, kind: str, box: Box, rows: np.ndarray, centers: np.ndarray, kappa: float) -> Step | None:
        """Model the given rows, and choose among candidates in the box. Return None if it has none to offer."""
        strategy, rng = self.strategy, self.rng
        if not varies(self.values[rows]):
            return None
        model = Surrogate(
            box.inside(self.points[rows]),
            self.values[rows],
            self.space.categorical,
            pending=box.inside(self.pending),
            warp=strategy.warp,
            # Once a neighbourhood has stalled, the far corners are worth a look after all.
            pessimistic=strategy.pessimistic and (kind == "local" or not len(self.stalled)),
        )
        lengths = model.process.prior.lengths

        def assess(candidates: np.ndarray) -> np.ndarray:
            """Return rows of (objection, μ, σ, coordinates...)."""
            posterior = model.process.predict(box.inside(candidates))
            return np.column_stack([self.objections(candidates, box), *posterior, candidates])

        drawn = box.spread(strategy.n_candidates, rng)
        if strategy.local_candidates and len(centers):
            drawn = np.concatenate([drawn, box.scatter(centers, strategy.n_candidates, SCATTER_RADII, lengths, rng)])
        drawn = self.untried(drawn)
        if not len(drawn):
            if kind == "local":
                return None
            drawn = self.fresh(strategy.n_candidates)
        table = assess(drawn)
        table = table[table[:, 0] == table[:, 0].min()]
        if kind == "local" and table[0, 0] > 0:
            return None
        for radii in REFINE_RADII if strategy.refine else ():
            leaders = table[(table[:, 1] - kappa * table[:, 2]).argsort(kind="stable")[:2], 3:]
            drawn = self.untried(box.scatter(leaders, N_REFINED, radii, lengths, rng))
            if len(drawn):
                more = assess(drawn)
                table = np.concatenate([table, more[more[:, 0] <= table[0, 0]]])
        if kind == "local" and strategy.restarts:
            hope = float(model.restore((table[:, 1] - 2 * table[:, 2]).min()))
            if 0 <= float(self.values[rows[0]]) - hope < _restarts.least_gain(self.values):
                self.stalled = np.concatenate([self.stalled, self.points[rows[:1]]])
                return None
        choice = choose(table[:, 1], table[:, 2], kappa, strategy, rng)
        return Step(kind, table[choice.query, 3:], kappa, table[:, 1], table[:, 2], choice)

    def local_step(self, head: int) -> Step | None:
        """Take a step in a small box round one row, with a process of its own."""
        n_dims, center = self.space.n_dims, self.points[head]
        distances = self.distances(self.points, center[None])[:, 0]
        order = distances.argsort(kind="stable")
        rows = order[: min(4 + 3 * n_dims, MAX_MODELLED)]
        half_width = max(np.sqrt(distances[rows[min(n_dims + 2, len(rows) - 1)]] / n_dims), 10 * SAME)
        box = Box.around(self.space, center, np.full(n_dims, half_width))
        centers = self.points[rows[self.values[rows].argsort(kind="stable")[:N_CENTERS]]]
        return self.step("local", box, rows, centers, LOCAL_KAPPA)


def suggest(
    space: Space, strategy: Strategy, seed: int, tried: np.ndarray, values: np.ndarray, pending: np.ndarray
) -> Step:
    """Return the next step, given each trial's point, its value to minimise (or NaN) and whether it is pending."""
    count = len(tried)
    done = ~np.isnan(values)
    failed = ~done & ~pending
    rng = np.random.default_rng([seed, count])
    search = _Search(space, strategy, rng, tried, tried[done], values[done], tried[pending], tried[failed], tried[:0])
    if count < strategy.n_initial or not varies(search.values):
        return search.fill(seed)
    if failed.any():
        # A second process learns where trials fail, so that failures need no invented values.
        search.risk = Surrogate(tried[~pending], failed[~pending].astype(float), space.categorical)
    if strategy.restarts:
        stalled, ranking = _restarts.survey(space, search.points, search.values)
        search.stalled = search.points[stalled]
    else:
        ranking = search.values.argsort(kind="stable")

    step = None
    # Every other step is local, and so is the one after a new best.
    eligible = strategy.local_steps and len(search.values) >= LOCAL_FROM and len(ranking)
    if eligible and (count % 2 or ranking[0] == len(search.values) - 1 and done[-1]):
        step = search.local_step(ranking[0])
    if step is None:
        kappa = check_kappa(strategy.kappa(count + 1, space.n_dims)) if callable(strategy.kappa) else strategy.kappa
        everything = np.arange(len(search.values))
        step = search.step("global", Box.whole(space), everything, search.points[ranking[:N_CENTERS]], kappa)
    assert step is not None
    return step
