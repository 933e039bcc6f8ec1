"""One run of the search on one set of rows."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._runtime.clock import Clock
from ..trees.layout import MAX_NODES, opcode, renumbered, split
from ..trees.operators import CURVED
from ..trees.simd import padded
from ..trees.trends import ZERO, trend_of
from . import loop, reweighting, signed
from .allocation import Rows, allocate
from .settings import Settings
from .state import RESUMING, Scratch

_LINEAR_MARGIN, CURVED_MARGIN = 4.0, 0.3
_WORK_PER_CALL = 1e8  # nanoseconds between looks at the clock
_PREDICTION_WORK = 20  # nanoseconds for a tree on a row
_IDLE_SLEEP = 5e-4  # seconds for which a worker that finds no task leaves its core to others


@dataclass(frozen=True)
class Archive:
    """The elites of one generation."""

    trees: list[np.ndarray]  # distinct within a lineage, not across lineages
    members: np.ndarray  # (elites, slots) indices into `trees`, or -1
    deviations: np.ndarray  # (trees,) what each tree is scaled to for the ridge heads
    bounds: np.ndarray  # (trees, 2) each tree's range on the training rows
    grid: np.ndarray  # (grid, grid) leave-one-out loss of each cell's elite, or NaN
    held_out: np.ndarray  # (validation rows, targets) the average's predictions
    trends: np.ndarray  # (trees,) the sign that each one's weight must have; see `trees.trends`
    penalty: float  # the ridge penalty in force, as a multiple of the settings'


class Run:
    """The state of one search.

    Parameters
    ----------
    columns : (columns, rows) float32
        What leaves read, scaled to about 1.
    targets : (rows, targets) float64
        Scaled to about 1.
    weights : (rows,)
    train, held_out : indices of rows
        The run learns from the first and only predicts the second.
    leaves : indices of columns, repeated in proportion to their odds
    clock : optional
        When it expires, the generation in hand ends with the offspring bred so far, and the run is `late`.
    trends : (columns,), optional
        The way in which each column must move a single target; see `trees.trends`.
    """

    def __init__(
        self,
        settings: Settings,
        columns: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        train: np.ndarray,
        held_out: np.ndarray,
        leaves: np.ndarray,
        seed: int,
        workers: int = 1,
        clock: Clock | None = None,
        trends: np.ndarray | None = None,
    ) -> None:
        self.settings, self.workers, self.clock, self.late = settings, workers, clock or Clock(), False
        self.train = train
        self._columns, leaves = np.unique(leaves, return_inverse=True)
        weights = weights[train] / weights[train].mean()
        self._mean = weights @ targets[train] / len(train)
        self._n_train, self._n_held_out = len(train), len(held_out)
        trends = np.zeros(len(self._columns), np.int64) if trends is None else trends[self._columns]
        rows = Rows(columns[self._columns], train, held_out, targets[train] - self._mean, weights, trends)
        self._state, self._scratch = allocate(settings, rows, leaves, seed, workers)
        self._control = self._state.controls[0]
        self._targets, self._penalty = targets[train], 1.0

    @property
    def generation(self) -> int:
        """The last finished generation. Generation 0 is the initial population."""
        return int(self._control["half"]) // 2 - 1

    @property
    def history(self) -> np.ndarray:
        """A `state.SUMMARY` of each generation so far."""
        return self._state.history[: self.generation + 1]

    def work_until(self, generation: int) -> float:
        """About the most nanoseconds that it takes to finish `generation`."""
        offspring = (generation - self.generation) * self.settings.population_size
        return offspring * self.settings.work(self._n_train, len(self._mean), initial=False)

    def compile(self) -> None:
        """Compile or load the search's kernel."""
        self._resume(0)
        self._work(self._scratch[0])

    def advance(self, generation: int) -> None:
        """Run up to and including `generation`."""
        while self.step(generation):
            pass

    def step(self, generation: int) -> bool:
        """Work for a moment towards `generation`, and return whether there is more to do."""
        if self.generation >= generation:
            return False
        control, describe = self._control, self.settings.describe
        half, bred = int(control["half"]), int(control["bred"])
        if self.clock.expired() and (half or bred):
            self.late, generation = True, half // 2
            if half % 2 == 0:
                if not bred:
                    return False
                control["jobs"] = bred
        self._run(half + 1 if describe or half < 2 else 2 * generation + 2)
        if describe and half % 2 == 0 and control["half"] > half:
            self._describe(describe)
        return self.generation < generation

    def _run(self, stop: int) -> None:
        """Work towards half-generation `stop`, for about `_WORK_PER_CALL`."""
        self._resume(stop)
        if self.workers == 1:
            self._work(self._scratch[0])
        else:
            self.clock.spread(self._work, self._scratch, self.workers)

    def _resume(self, stop: int) -> None:
        """Open a stage of one empty task. The worker that takes it opens the first real one."""
        control, work = self._control, self.settings.work(self._n_train, len(self._mean), initial=self.generation < 0)
        control["stop"], control["quota"] = stop, self.workers * max(1, int(_WORK_PER_CALL / work))
        control["stage"] = RESUMING
        control["tasks"] = self._state.tasks.unclaimed[0] = self._state.tasks.unfinished[0] = 1

    def _work(self, scratch: Scratch) -> None:
        while not loop.advance(*self._state, scratch):
            self.clock.check()
            time.sleep(_IDLE_SLEEP)

    def _describe(self, describe: Callable[[np.ndarray], np.ndarray]) -> None:
        population, listed, mapped = self._state.population, self._control["listed"], self._control["mapped_rows"]
        errors = population.errors[population.shortlist[:listed]].reshape(listed, -1, mapped)[:, :, : self._n_train]
        self._state.embedding.points[:listed] = describe(errors.reshape(listed, -1))

    def leave_one_out(self) -> np.ndarray:
        """Return the elites' mean prediction of each training row, by heads that leave it out."""
        return self._targets - reweighting.elite_residuals(self._state, self._n_train)

    def reweight(self, targets: np.ndarray, weights: np.ndarray, penalty: float = 1.0) -> None:
        """Give the training rows new targets and weights, and the ridge this multiple of its usual penalty."""
        weights = weights / weights.mean()
        self._targets, self._mean, self._penalty = targets, weights @ targets / len(weights), penalty
        reweighting.reweight(self._state, targets - self._mean, weights, penalty * self.settings.penalty(len(weights)))

    def archive(self) -> Archive:
        """Copy out the elites, and predict the validation rows with their average."""
        pool, heads, population, k = self._state.pool, self._state.heads, self._state.population, self.settings.n_trees
        elites = population.individuals["head"][population.elites[: self._control["elites"]]]
        members = heads.members[elites]
        used = (np.arange(k) < heads.used[elites, None]) & (pool.cost[members] > 0)
        rows, index = np.unique(members[used], return_inverse=True)
        members[:], members[used] = -1, index
        weights = np.zeros((len(rows), len(self._mean)))
        betas, trends = heads.inverse[elites, k:, :k].transpose(0, 2, 1), np.zeros(len(rows), np.int64)
        if len((table := self._state.table).trends):
            for i, row in enumerate(rows):
                trends[i] = trend_of(
                    pool.nodes[row], pool.length[row], table.trends, table.rules, self._scratch[0].operands
                )
            systems = np.linalg.inv(heads.inverse[elites, :k, :k])
            betas = signed.solve(systems, systems @ betas, np.append(trends, ZERO)[members])
        np.add.at(weights, index, betas[used] / len(elites))
        nodes = pool.nodes[rows][np.arange(MAX_NODES) < pool.length[rows, None]]
        trees = split(renumbered(nodes, self._columns), pool.length[rows])
        bounds, predicted = self._predict(rows, weights, extrapolation_margins(nodes, pool.length[rows]))
        cells = population.cells.reshape(-1, self.settings.grid_size)
        grid = np.where(cells < 0, np.nan, population.individuals["loss"][cells])
        return Archive(trees, members, pool.deviation[rows], bounds, grid, predicted, trends, self._penalty)

    def _predict(self, trees: np.ndarray, weights: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the training bounds of these rows of the pool, and their weighted sum on the validation rows."""
        state = self._state.controls, self._state.table, self._state.pool, self._scratch[0]
        bounds, sums = np.empty((len(trees), 2)), np.zeros((len(self._mean), padded(self._n_held_out)), np.float32)
        step = max(1, int(_WORK_PER_CALL / (_PREDICTION_WORK * (self._n_train + self._n_held_out))))
        for first in range(0, len(trees), step):
            self.clock.check()
            part = slice(first, first + step)
            loop.predict_held_out(*state, trees[part], weights[part], margins[part], bounds[part], sums)
        return bounds, sums[:, : self._n_held_out].T + self._mean


def extrapolation_margins(nodes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """How far each tree's output may leave its training range on new rows, in widths of that range.

    The trees have these `lengths`, and lie end to end in `nodes`.
    """
    curved = np.logical_or.reduceat(CURVED[opcode(nodes)], np.cumsum(lengths) - lengths)
    return np.where(curved, CURVED_MARGIN, _LINEAR_MARGIN)
