"""The search for one objective with no limits: CG-GPUCB, with local steps and restarts."""

import numpy as np

from . import acquisition, restarts
from .acquisition import Acquisition, UpperConfidenceBound
from .candidates import Box, untried
from .clusters import choose
from .history import History
from .projection import repair
from .search import N_CENTERS, Pool, Region, Search, Step, surroundings
from .strategy import Strategy
from .surrogate import compression, quadratic
from .surrogate.model import Surrogate, varies

SMOOTH_LEVELS = 20  # the fewest levels on an axis along which a quadratic is fitted
GOOD_FIT = 0.8  # how much of the variance a quadratic must explain to be used
MINIMUM_EVERY = 4  # trials between visits to its lowest point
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
        """Every other step is local, and so is the one after a new best."""
        history = self.history
        if not self.may_step_locally(self.points[self.ranking[:1]]):
            return False
        return bool(len(history) % 2 or self.ranking[0] == len(self.losses) - 1 and history.done[-1])

    def global_step(self) -> Step:
        """Search the whole space."""
        region, model, bound = self.fit(Box.whole(self.space), np.arange(len(self.losses)), local=False)
        pool, _ = self.explore(region, self.points[self.ranking[:N_CENTERS]], model.process.prior.nugget)
        return self.choose("global", bound, pool)

    def local_step(self) -> Step | None:
        """Search a small box round the best point. Return None if it has nothing to offer."""
        center, bowl = self.points[self.ranking[0]], self.fit_bowl()
        box, rows = surroundings(self.space, self.points, center, bowl)
        if not varies(self.losses[rows]):
            return None
        region, model, bound = self.fit(box, rows, local=True)
        if bowl and len(self.history) % MINIMUM_EVERY == 1:
            lowest = untried(self.history, repair(self.space, np.clip(center + bowl.step, 0, 1)[None], self.rng))
            if len(lowest) and not any((admitted := self.admit(region, lowest))[1]):
                return self.choose("local", bound, admitted[0])
        leaders = rows[self.losses[rows].argsort(kind="stable")[:N_CENTERS]]
        if not (pool := self.search_box(region, self.points[leaders])):
            return None
        if self.strategy.restarts:
            hope = float(model.restore(-_OPTIMISM(pool.mean, pool.std).max()))
            if 0 <= float(self.losses[rows[0]]) - hope < restarts.least_gain(self.losses):
                self.screen.stalled = np.concatenate([self.screen.stalled, self.points[rows[:1]]])
                return None
        return self.choose("local", bound, pool)

    def fit_bowl(self) -> quadratic.Quadratic | None:
        """Return a quadratic about the best point, if the space is smooth enough and one fits."""
        space, rows = self.space, self.ranking
        if space.categorical.any() or space.conditions or ((space.levels > 1) & (space.levels < SMOOTH_LEVELS)).any():
            return None
        bowl = quadratic.fit(self.points[rows] - self.points[rows[0]], self.history.losses[self.history.done, 0][rows])
        return bowl if bowl and bowl.explained > GOOD_FIT else None

    def fit(self, box: Box, rows: np.ndarray, local: bool) -> tuple[Region, Surrogate, Acquisition]:
        """Model the given rows."""
        history, space, strategy = self.history, self.space, self.strategy
        additive = strategy.main_effects and not local and space.categorical.any() and space.discrete.all()
        model = Surrogate(
            box.inside(self.points[rows]),
            self.losses[rows],
            space.categorical_features,
            pending=box.inside(history.points[history.pending]),
            warp=strategy.warp,
            # Once a neighbourhood has stalled, the far corners are worth a look after all. So are untried choices.
            pessimistic=strategy.pessimistic and (local or not (len(self.screen.stalled) or additive)),
            n_main=space.n_dims if additive else 0,
        )
        bound = acquisition.for_step(strategy, local, history)

        def score(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            mean, std = model.process.predict(features)
            return mean, std, bound(mean, std)

        return Region(box, score, model.process.prior.lengths), model, bound

    def choose(self, kind: str, bound: Acquisition, pool: Pool) -> Step:
        """Pick the query by the strategy's rule."""
        choice = choose(pool.mean, pool.std, bound, self.strategy, self.rng)
        return Step(kind, pool.points[choice.query], bound.kappa, pool.mean, pool.std, choice)
