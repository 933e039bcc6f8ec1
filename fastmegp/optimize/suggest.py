"""Choosing the next point. A suggestion depends on the history, strategy and seed, and on nothing else."""

from typing import NamedTuple

import numpy as np

from . import acquisition, restarts
from .acquisition import Acquisition, UpperConfidenceBound
from .candidates import SAME, Box, distances, fresh, initial_point, untried
from .clusters import Choice, choose
from .history import History
from .objections import Screen
from .strategy import Strategy
from .surrogate import compression
from .surrogate.model import MAX_MODELLED, Surrogate, varies

LOCAL_FROM = 14  # successful trials before the first local step
N_CENTERS = 5  # the best observations, round which candidates are scattered
SCATTER_RADII = (0.003, 0.3)  # in length scales
REFINE_RADII = ((0.01, 0.2), (0.005, 0.1))  # one round each
N_REFINED = 64  # candidates in each round
_OPTIMISM = UpperConfidenceBound(2.0)  # the most that a neighbourhood can be hoped to give


class Step(NamedTuple):
    """A suggestion in the unit cube, and what a model-based one was chosen from."""

    kind: str
    point: np.ndarray
    kappa: float = np.nan
    mean: np.ndarray = np.empty(0)
    std: np.ndarray = np.empty(0)
    choice: Choice = Choice(np.empty(0, dtype=int), np.empty((0, 2)), -1, -1)


class _Region(NamedTuple):
    """Where a step searches, with the model that it follows there, in the box's coordinates."""

    kind: str
    box: Box
    model: Surrogate
    acquisition: Acquisition


class _Pool(NamedTuple):
    """Candidates in the unit cube, with the model's μ and σ at each."""

    points: np.ndarray
    mean: np.ndarray
    std: np.ndarray


class _Search:
    """One suggestion in the making. `points` and `losses` are those of the successful trials."""

    def __init__(self, history: History, strategy: Strategy, rng: np.random.Generator) -> None:
        self.history, self.space, self.strategy, self.rng = history, history.space, strategy, rng
        self.points, self.losses = history.points[history.done], history.losses[history.done]
        if strategy.warp:
            self.losses = compression.for_search(self.losses)(self.losses)
        stalled: list[int] = []
        if strategy.restarts:
            stalled, self.ranking = restarts.find_stalled(self.space, self.points, self.losses)
        else:
            self.ranking = self.losses.argsort(kind="stable")
        self.screen = Screen(history, self.points[stalled])

    def wants_local_step(self) -> bool:
        """Every other step is local, and so is the one after a new best."""
        if not (self.strategy.local_steps and len(self.losses) >= LOCAL_FROM and len(self.ranking)):
            return False
        return bool(len(self.history) % 2 or self.ranking[0] == len(self.losses) - 1 and self.history.done[-1])

    def global_step(self) -> Step:
        """Search the whole space."""
        region = self.fit("global", Box.whole(self.space), np.arange(len(self.losses)))
        drawn = self.draw(region, self.points[self.ranking[:N_CENTERS]])
        if not len(drawn):
            drawn = fresh(self.history, self.strategy.n_candidates, self.rng)
        return self.choose(region, self.refine(region, *self.admit(region, drawn)))

    def local_step(self) -> Step | None:
        """Search a small box round the best point. Return None if it has nothing to offer."""
        n_dims, center = self.space.n_dims, self.points[self.ranking[0]]
        squared = distances(self.space, self.points, center[None])[:, 0]
        rows = squared.argsort(kind="stable")[: min(4 + 3 * n_dims, MAX_MODELLED)]
        if not varies(self.losses[rows]):
            return None
        half_width = max(np.sqrt(squared[rows[min(n_dims + 2, len(rows) - 1)]] / n_dims), 10 * SAME)
        region = self.fit("local", Box.around(self.space, center, np.full(n_dims, half_width)), rows)
        drawn = self.draw(region, self.points[rows[self.losses[rows].argsort(kind="stable")[:N_CENTERS]]])
        if not len(drawn):
            return None
        pool, tolerated = self.admit(region, drawn)
        if any(tolerated):
            return None
        pool = self.refine(region, pool, tolerated)
        if self.strategy.restarts:
            hope = float(region.model.restore(-_OPTIMISM(pool.mean, pool.std).max()))
            if 0 <= float(self.losses[rows[0]]) - hope < restarts.least_gain(self.losses):
                self.screen.stalled = np.concatenate([self.screen.stalled, self.points[rows[:1]]])
                return None
        return self.choose(region, pool)

    def fit(self, kind: str, box: Box, rows: np.ndarray) -> _Region:
        """Model the given rows."""
        history, local = self.history, kind == "local"
        model = Surrogate(
            box.inside(self.points[rows]),
            self.losses[rows],
            self.space.categorical,
            pending=box.inside(history.points[history.pending]),
            warp=self.strategy.warp,
            # Once a neighbourhood has stalled, the far corners are worth a look after all.
            pessimistic=self.strategy.pessimistic and (local or not len(self.screen.stalled)),
        )
        return _Region(kind, box, model, acquisition.for_step(self.strategy, local, len(history) + 1, box.space.n_dims))

    def draw(self, region: _Region, centers: np.ndarray) -> np.ndarray:
        """Return untried candidates from all over the box, and from round the centres."""
        count, lengths = self.strategy.n_candidates, region.model.process.prior.lengths
        drawn = region.box.spread(count, self.rng)
        if self.strategy.local_candidates and len(centers):
            drawn = np.concatenate([drawn, region.box.scatter(centers, count, SCATTER_RADII, lengths, self.rng)])
        return untried(self.history, drawn)

    def admit(
        self, region: _Region, drawn: np.ndarray, tolerated: tuple[bool, ...] | None = None
    ) -> tuple[_Pool, tuple[bool, ...]]:
        """Assess the candidates whose objections are tolerated, which by default are the mildest that any has."""
        objections = self.screen(drawn, region.box)
        tolerated = tolerated or objections.mildest()
        kept = objections.no_graver_than(tolerated)
        mean, std = region.model.process.predict(region.box.inside(drawn))
        return _Pool(drawn[kept], mean[kept], std[kept]), tolerated

    def refine(self, region: _Region, pool: _Pool, tolerated: tuple[bool, ...]) -> _Pool:
        """Add candidates round the two best, in rounds of shrinking radius."""
        lengths = region.model.process.prior.lengths
        for radii in REFINE_RADII if self.strategy.refine else ():
            leaders = pool.points[(-region.acquisition(pool.mean, pool.std)).argsort(kind="stable")[:2]]
            drawn = untried(self.history, region.box.scatter(leaders, N_REFINED, radii, lengths, self.rng))
            if len(drawn):
                more, _ = self.admit(region, drawn, tolerated)
                pool = _Pool(*map(np.concatenate, zip(pool, more, strict=True)))
        return pool

    def choose(self, region: _Region, pool: _Pool) -> Step:
        """Pick the query by the strategy's rule."""
        choice = choose(pool.mean, pool.std, region.acquisition, self.strategy, self.rng)
        return Step(region.kind, pool.points[choice.query], region.acquisition.kappa, pool.mean, pool.std, choice)


def suggest(history: History, strategy: Strategy, seed: int) -> Step:
    """Return the next step."""
    rng = np.random.default_rng([seed, len(history)])
    if len(history) < strategy.n_initial or not varies(history.losses[history.done]):
        return Step("initial", initial_point(history, seed, rng))
    search = _Search(history, strategy, rng)
    step = search.local_step() if search.wants_local_step() else None
    return step or search.global_step()
