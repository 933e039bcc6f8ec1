"""The search when there are limits, targets or several objectives."""

import numpy as np

from . import pareto
from .candidates import Box
from .clusters import Choice
from .history import History
from .improvement import Improvement
from .search import N_CENTERS, Pool, Region, Search, Step
from .strategy import Strategy


def violations(history: History) -> np.ndarray:
    """Return how far each trial is from meeting the limits, in typical sizes of a miss. A missing reading is one."""
    low, high = np.transpose(history.goals.ranges)
    with np.errstate(over="ignore", invalid="ignore"):
        misses = np.maximum(np.maximum(low - history.readings, history.readings - high), 0)[:, history.goals.limited]
        for column in misses.T:
            if len(missed := np.sort(column[column > 0])):
                column /= missed[len(missed) // 2]
    return np.nan_to_num(misses, nan=1.0, posinf=1e100).sum(axis=1)


class MultipleSearch(Search):
    """`leaders` are the rows of the history to search round, the best first."""

    def __init__(self, history: History, strategy: Strategy, rng: np.random.Generator) -> None:
        super().__init__(history, strategy, rng, history.points[:0])
        rows = np.flatnonzero(history.done & history.allowed)
        losses, missed = np.nan_to_num(history.losses[rows], nan=np.inf), violations(history)[rows]
        if len(history.goals.aims) > 1 and not missed.all():
            self.leaders = rng.permutation(rows[missed == 0][pareto.front(losses[missed == 0])])
        else:
            self.leaders = rows[np.lexsort((losses[:, 0], missed))[:N_CENTERS]]

    def step(self) -> Step:
        box = Box.whole(self.space)
        improvement = Improvement(self.history, box, np.flatnonzero(self.history.done), self.strategy.warp)
        priors = [model.process.prior for model in improvement.models.values()]
        region = Region(box, improvement, np.min([prior.lengths for prior in priors], axis=0))
        pool, _ = self.explore(region, self.history.points[self.leaders], max(prior.nugget for prior in priors))
        return self.choose("global", pool)

    def choose(self, kind: str, pool: Pool) -> Step:
        query = int(pool.merit.argmax())
        choice = Choice(np.zeros(len(pool.merit), dtype=int), np.array([[pool.mean.mean(), pool.std.mean()]]), 0, query)
        return Step(kind, pool.points[query], np.nan, pool.mean, pool.std, choice)
