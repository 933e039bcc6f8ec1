"""The search when there are limits, targets or several objectives."""

from itertools import permutations

import numpy as np

from . import pareto
from .candidates import Box
from .clusters import Choice
from .history import History
from .improvement import Improvement
from .polish import polish
from .projection import repair
from .search import N_CENTERS, NO_OBJECTION, Pool, Search, Step, Tolerated, surroundings
from .strategy import Strategy

N_CORNERS = 64
SHARES = np.array([0, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75])[:, None]  # of the way from a polished point to another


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
        """With one objective, every other step is local."""
        history = self.history
        due = len(history.goals.aims) == 1 and len(history) % 2
        local = due and self.may_step_locally(history.points[self.leaders[:1]]) and history.feasible[self.leaders[0]]
        return (self.local_step() if local else None) or self.global_step()

    def global_step(self) -> Step:
        """Search the whole space."""
        history = self.history
        improvement = Improvement(history, Box.whole(self.space), np.flatnonzero(history.done), self.strategy)
        pool, tolerated = self.explore(improvement.region, history.points[self.leaders], improvement.nugget)
        if len(history.goals.aims) > 1 and self.space.table is None:
            pool = self.extend(improvement.region, pool, tolerated, self.corners())
        return self.choose("global", self.polished(improvement, pool, tolerated))

    def corners(self) -> np.ndarray:
        """Return points with most numbers at a bound. A separate piece of a front often lies along such an edge."""
        drawn = self.rng.random((N_CORNERS, self.space.n_dims))
        return repair(self.space, np.where(self.space.categorical, drawn, np.clip(7 * drawn - 3, 0, 1)), self.rng)

    def local_step(self) -> Step | None:
        """Search round the best trial, with models of the trials near it. Return None if they cannot tell enough."""
        history, rows = self.history, np.flatnonzero(self.history.done)
        box, near = surroundings(self.space, history.points[rows], history.points[self.leaders[0]])
        improvement = Improvement(history, box, rows[near], self.strategy)
        if not improvement.objectives or not (
            pool := self.search_box(improvement.region, history.points[self.leaders])
        ):
            return None
        return self.choose("local", self.polished(improvement, pool, NO_OBJECTION))

    def polished(self, improvement: Improvement, pool: Pool, tolerated: Tolerated) -> Pool:
        """Add the points that the models' means make best, and points on the way to them.

        With one objective the way starts at the best trial. With several it starts at the best candidate, and improves
        one objective at no cost to the others.
        """
        aims, region = self.history.goals.aims, improvement.region
        directed = [output for output in improvement.objectives if isinstance(aims[output], str)]
        if not (self.strategy.refine and directed and len(self.leaders)) or self.space.table is not None:
            return pool
        if len(aims) == 1:
            paths = [self.path(improvement, self.history.points[self.leaders[0]], 0, (0.0, 1.0))]
        else:
            start = pool.points[pool.merit.argmax()]
            paths = [self.path(improvement, start, output, (0.5,)) for output in self.rng.permutation(directed)[:2]]
        drawn = [first + SHARES * (second - first) for path in paths for first, second in permutations(path, 2)]
        pool = self.extend(region, pool, tolerated, repair(self.space, np.concatenate(drawn), self.rng))
        return pool if len(aims) == 1 else self.refine(region, pool, tolerated)

    def path(
        self, improvement: Improvement, start: np.ndarray, output: int, margins: tuple[float, ...]
    ) -> list[np.ndarray]:
        """Return a start, and its improvements in one objective within each margin, in σ, of the limits."""
        path, box = [start], improvement.region.box
        for margin in margins:
            bounds = improvement.bounds(path[-1], output, margin)
            path.append(polish(box, improvement.models[output].process, bounds, path[-1], self.rng))
        return path

    def choose(self, kind: str, pool: Pool) -> Step:
        query = int(pool.merit.argmax())
        choice = Choice(np.zeros(len(pool.merit), dtype=int), np.array([[pool.mean.mean(), pool.std.mean()]]), 0, query)
        return Step(kind, pool.points[query], np.nan, pool.mean, pool.std, choice)
