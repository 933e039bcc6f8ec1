"""The search for one objective with no limits: CG-GPUCB, with local steps and restarts."""

import numpy as np

from . import acquisition, restarts
from .acquisition import Acquisition, UpperConfidenceBound
from .candidates import SAME, Box, distances, is_near
from .clusters import choose
from .history import History
from .search import N_CENTERS, Pool, Region, Search, Step
from .strategy import Strategy
from .surrogate import compression
from .surrogate.model import MAX_MODELLED, Surrogate, varies

LOCAL_FROM = 14  # successful trials before the first local step
_OPTIMISM = UpperConfidenceBound(2.0)  # the most that a neighbourhood can be hoped to give


class SingleSearch(Search):
    """`points` and `losses` are those of the successful trials, and `ranking` lists the ones to search round."""

    def __init__(self, history: History, strategy: Strategy, rng: np.random.Generator) -> None:
        self.points, self.losses = history.points[history.done], history.losses[history.done, 0]
        if strategy.warp:
            self.losses = compression.for_search(self.losses)(self.losses)
        stalled: list[int] = []
        if strategy.restarts:
            stalled, ranking = restarts.find_stalled(history.space, self.points, self.losses)
        else:
            ranking = self.losses.argsort(kind="stable")
        self.ranking = ranking[history.allowed[history.done][ranking]]
        super().__init__(history, strategy, rng, self.points[stalled])

    def step(self) -> Step:
        return (self.local_step() if self.wants_local_step() else None) or self.global_step()

    def wants_local_step(self) -> bool:
        """Every other step is local, and so is the one after a new best. Only one at a time may be pending."""
        history = self.history
        if not (self.strategy.local_steps and len(self.losses) >= LOCAL_FROM and len(self.ranking)):
            return False
        best, pending = self.points[self.ranking[:1]], history.points[history.pending]
        if self.space.table is not None or is_near(best, pending, restarts.neighbourhood(self.space))[0]:
            return False
        return bool(len(history) % 2 or self.ranking[0] == len(self.losses) - 1 and history.done[-1])

    def global_step(self) -> Step:
        """Search the whole space."""
        region, model, bound = self.fit(Box.whole(self.space), np.arange(len(self.losses)), local=False)
        pool, _ = self.explore(region, self.points[self.ranking[:N_CENTERS]], model.process.prior.nugget)
        return self.choose("global", bound, pool)

    def local_step(self) -> Step | None:
        """Search a small box round the best point. Return None if it has nothing to offer."""
        n_dims, center = self.space.n_dims, self.points[self.ranking[0]]
        squared = distances(self.space, self.points, center[None])[:, 0]
        rows = squared.argsort(kind="stable")[: min(4 + 3 * n_dims, MAX_MODELLED)]
        if not varies(self.losses[rows]):
            return None
        half_width = max(np.sqrt(squared[rows[min(n_dims + 2, len(rows) - 1)]] / n_dims), 10 * SAME)
        region, model, bound = self.fit(Box.around(self.space, center, np.full(n_dims, half_width)), rows, local=True)
        drawn = self.draw(region, self.points[rows[self.losses[rows].argsort(kind="stable")[:N_CENTERS]]])
        if not len(drawn):
            return None
        pool, tolerated = self.admit(region, drawn)
        if any(tolerated):
            return None
        pool = self.refine(region, pool, tolerated)
        if self.strategy.restarts:
            hope = float(model.restore(-_OPTIMISM(pool.mean, pool.std).max()))
            if 0 <= float(self.losses[rows[0]]) - hope < restarts.least_gain(self.losses):
                self.screen.stalled = np.concatenate([self.screen.stalled, self.points[rows[:1]]])
                return None
        return self.choose("local", bound, pool)

    def fit(self, box: Box, rows: np.ndarray, local: bool) -> tuple[Region, Surrogate, Acquisition]:
        """Model the given rows."""
        history = self.history
        model = Surrogate(
            box.inside(self.points[rows]),
            self.losses[rows],
            self.space.categorical_features,
            pending=box.inside(history.points[history.pending]),
            warp=self.strategy.warp,
            # Once a neighbourhood has stalled, the far corners are worth a look after all.
            pessimistic=self.strategy.pessimistic and (local or not len(self.screen.stalled)),
        )
        bound = acquisition.for_step(self.strategy, local, len(history) + 1, self.space.n_dims)

        def score(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            mean, std = model.process.predict(features)
            return mean, std, bound(mean, std)

        return Region(box, score, model.process.prior.lengths), model, bound

    def choose(self, kind: str, bound: Acquisition, pool: Pool) -> Step:
        """Pick the query by the strategy's rule."""
        choice = choose(pool.mean, pool.std, bound, self.strategy, self.rng)
        return Step(kind, pool.points[choice.query], bound.kappa, pool.mean, pool.std, choice)
