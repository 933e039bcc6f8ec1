"""Searching a region for the candidate of most merit, whatever the merit is."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .candidates import SAME, Box, distances, fresh, is_near, untried
from .clusters import Choice
from .history import History
from .objections import Objections, Screen
from .space import Space
from .strategy import Strategy
from .surrogate.model import MAX_MODELLED
from .surrogate.quadratic import Quadratic

LOCAL_FROM = 14  # successful trials before the first local step
LOCAL_ROWS = 5  # trials in a local model, for each dimension and one more
N_CENTERS = 5  # the best observations, round which candidates are scattered
SCATTER_RADII = (0.003, 0.3)  # in length scales
REFINE_RADII = ((0.01, 0.2), (0.005, 0.1))  # one round each
N_REFINED = 64  # candidates in each round
N_ROWS = 1024  # rows of a table in each step: half at random, and half from near the best observations
SUSPECT_NUGGET = 0.05  # the least share of noise in the variance at which a first replicate is considered

Tolerated = tuple[bool, ...]  # which objections a candidate may have
NO_OBJECTION = (False,) * len(Objections._fields)


class Step(NamedTuple):
    """A suggestion in the unit cube, and what a model-based one was chosen from."""

    kind: str
    point: np.ndarray
    kappa: float = np.nan
    mean: np.ndarray = np.empty(0)
    std: np.ndarray = np.empty(0)
    choice: Choice = Choice(np.empty(0, dtype=int), np.empty((0, 2)), -1, -1)


class Region(NamedTuple):
    """Where a step searches, and how it judges candidates there."""

    box: Box
    score: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]  # from features to μ, σ and merit
    lengths: np.ndarray


class Pool(NamedTuple):
    """Candidates in the unit cube, with the model's μ and σ at each, and their merit."""

    points: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    merit: np.ndarray


def noise_shown(history: History) -> bool | None:
    """Say whether the trials that share a point differ in their readings. Return None if no two share one."""
    first: dict[bytes, int] = {}
    rows = np.flatnonzero(history.done).tolist()
    pairs = [(row, other) for row in rows if (other := first.setdefault(history.points[row].tobytes(), row)) != row]
    if not pairs:
        return None
    later, earlier = history.readings[np.transpose(pairs)]
    return bool(((later < earlier) | (later > earlier)).any())


def surroundings(
    space: Space, points: np.ndarray, center: np.ndarray, bowl: Quadratic | None = None
) -> tuple[Box, np.ndarray]:
    """Return a box that holds the few points nearest a centre, and the rows to model there. A bowl shapes both."""
    n_dims = space.n_dims
    if bowl:
        squared = np.square((points - center) @ (bowl.basis * bowl.stretch)).sum(axis=1)
    else:
        squared = distances(space, points, center[None])[:, 0]
    rows = squared.argsort(kind="stable")[: min(LOCAL_ROWS * (n_dims + 1), MAX_MODELLED)]
    half_width = max(np.sqrt(squared[rows[min(n_dims + 2, len(rows) - 1)]] / n_dims), 10 * SAME)
    if bowl:
        return Box.turned(space, center, half_width / bowl.stretch, bowl.basis), rows
    return Box.around(space, center, np.full(n_dims, half_width)), rows


class Search:
    """One suggestion in the making."""

    def __init__(self, history: History, strategy: Strategy, rng: np.random.Generator, stalled: np.ndarray) -> None:
        self.history, self.space, self.strategy, self.rng = history, history.space, strategy, rng
        self.screen = Screen(history, stalled)

    def may_step_locally(self, best: np.ndarray) -> bool:
        """Say whether to model the surroundings of `best`, which holds one row or none, unless a trial waits there."""
        if not (self.strategy.local_steps and self.history.done.sum() >= LOCAL_FROM and len(best)):
            return False
        return self.space.table is None and not self.screen.crowded(best)[0]

    def explore(self, region: Region, centers: np.ndarray, nugget: float) -> tuple[Pool, Tolerated]:
        """Return refined candidates from the whole space, with replicates if there is noise."""
        repeats = self.replicates(nugget)
        drawn = self.draw(region, centers) if self.space.table is None else self.draw_rows(region, centers)
        if not len(drawn) and not (len(repeats) and noise_shown(self.history)):
            drawn = fresh(self.history, self.strategy.n_candidates, self.rng)
        pool, tolerated = self.admit(region, np.concatenate([drawn, repeats]))
        return self.refine(region, pool, tolerated), tolerated

    def search_box(self, region: Region, centers: np.ndarray) -> Pool | None:
        """Return refined candidates from a small box, or None if it has none that is untried and free of objections."""
        if not len(drawn := self.draw(region, centers)):
            return None
        pool, tolerated = self.admit(region, drawn)
        return None if any(tolerated) else self.refine(region, pool, tolerated)

    def replicates(self, nugget: float) -> np.ndarray:
        """Return the tried points that may be run again.

        A model cannot tell noise from roughness. So it may repeat one trial on suspicion, and no more unless the
        two readings differ. Along a continuous axis a point close by tells as much, and more besides.
        """
        history, space = self.history, self.space
        if not self.strategy.replicates or space.table is None and not space.discrete.all():
            return history.points[:0]
        shown, same = noise_shown(history), np.full(space.n_dims, SAME)
        tried = history.points[history.done & history.allowed][-N_ROWS:]
        if shown is None and nugget >= SUSPECT_NUGGET:
            shown = not is_near(tried, history.points[~history.done], same).any()
        if not shown:
            return tried[:0]
        if space.table is not None and space.listed is not None:
            tried = tried[is_near(tried, space.listed, np.zeros(space.n_dims))]
        else:
            tried = tried[space.meets(tried) & (np.abs(space.snap(tried.copy()) - tried) < 1e-12).all(axis=1)]
        return tried[~is_near(tried, history.points[~history.done], same)]

    def draw(self, region: Region, centers: np.ndarray) -> np.ndarray:
        """Return untried candidates from all over the box, and from round the centres."""
        count = self.strategy.n_candidates
        drawn = region.box.spread(count, self.rng)
        if self.strategy.local_candidates and len(centers):
            drawn = np.concatenate([drawn, region.box.scatter(centers, count, SCATTER_RADII, region.lengths, self.rng)])
        return untried(self.history, drawn)

    def draw_rows(self, region: Region, centers: np.ndarray) -> np.ndarray:
        """Return untried rows of the table of candidates."""
        rows, most = self.space.listed, max(N_ROWS, self.strategy.n_candidates)
        assert rows is not None
        if len(rows) > most:
            order = self.rng.random(len(rows))
            if len(centers):
                gaps = region.box.gaps(rows, centers, region.lengths) + 1e-6 * order
                order[gaps.argpartition(most // 2)[: most // 2]] = -1
            rows = rows[order.argpartition(most)[:most]]
        return untried(self.history, rows)

    def admit(self, region: Region, drawn: np.ndarray, tolerated: Tolerated | None = None) -> tuple[Pool, Tolerated]:
        """Assess the candidates whose objections are tolerated, which by default are the mildest that any has."""
        objections = self.screen(drawn)
        tolerated = tolerated or objections.mildest()
        kept = objections.no_graver_than(tolerated)
        return Pool(drawn[kept], *(column[kept] for column in region.score(region.box.inside(drawn)))), tolerated

    def extend(self, region: Region, pool: Pool, tolerated: Tolerated, drawn: np.ndarray) -> Pool:
        """Add those of some candidates that are untried and tolerated."""
        if not len(drawn := untried(self.history, drawn)):
            return pool
        return Pool(*map(np.concatenate, zip(pool, self.admit(region, drawn, tolerated)[0], strict=True)))

    def refine(self, region: Region, pool: Pool, tolerated: Tolerated) -> Pool:
        """Add candidates round the two best, in rounds of shrinking radius."""
        for radii in REFINE_RADII if self.strategy.refine and self.space.table is None else ():
            leaders = pool.points[(-pool.merit).argsort(kind="stable")[:2]]
            drawn = region.box.scatter(leaders, N_REFINED, radii, region.lengths, self.rng)
            pool = self.extend(region, pool, tolerated, drawn)
        return pool
