"""One run of the search on one set of rows."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._runtime.clock import Clock
from ..trees.layout import MAX_NODES, column_node, column_of, opcode, split
from ..trees.machine import STACK_SIZE
from ..trees.operators import AFFINE, COLUMN, CONSTANT, OPCODES, RAMP
from ..trees.simd import SHORT_LANES, aligned, padded
from ..trees.variation import DRAFT_NODES, HABITS, Grammar
from . import loop
from .cosine import Map
from .ridge import Heads
from .settings import MAPPED_ROWS, Settings
from .state import CONTROL, HEAD, HISTORY, RESUMING, People, Pool, Scratch, Table, Tasks

LINEAR_REACH, CURVED_REACH = 4.0, 0.3
_CURVED = np.array([name not in ("column", "constant", "affine", "add", "sub", "neg") for name in OPCODES])
_WORK_PER_CALL = 1e8  # nanoseconds between looks at the clock
_SURVEY_WORK = 20  # nanoseconds for a tree on a row
_SAMPLES = 512
_IDLE_SLEEP = 5e-4  # seconds for which a worker that finds no task leaves its core to others
_SKEW = 16  # Rows are this much longer than they need be, so that they fall in different cache sets.


@dataclass(frozen=True)
class Archive:
    """The elites of one generation."""

    trees: list[np.ndarray]  # distinct within a lineage, not across lineages
    members: np.ndarray  # (elites, slots) indices into `trees`, or -1
    deviations: np.ndarray  # (trees,) what each tree is scaled to for the ridge heads
    bounds: np.ndarray  # (trees, 2) each tree's range on the training rows
    grid: np.ndarray  # (grid, grid) leave-one-out loss of each cell's elite, or NaN
    held_out: np.ndarray  # (validation rows, targets) the average's predictions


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
    ) -> None:
        self.settings, self.workers, self.clock, self.late = settings, workers, clock or Clock(), False
        self._held, self._real = len(held_out), len(train)
        n, k, t = padded(len(train)), settings.n_trees, targets.shape[1]
        self._controls = np.zeros(1, CONTROL)
        self._control = control = self._controls[0]
        control["seed"], control["rows"], control["weight"] = seed, n, len(train)
        control["population"], control["grid"] = settings.population_size, settings.grid_size
        control["steps"], control["brood"] = settings.steps, settings.brood
        control["crossover"], control["mutation"] = settings.crossover_rate, settings.mutation_rate
        control["mirrored"] = settings.mirrored
        control["own_map"] = settings.describe is not None
        control["damping"] = settings.damping
        control["penalty"] = settings.penalty(len(train))
        control["temperature"] = settings.temperature / len(train)
        control["mapped_rows"] = mapped = min(n, padded(MAPPED_ROWS // t))
        control["price"] = settings.parsimony / len(train)

        self._columns, leaves = np.unique(leaves, return_inverse=True)
        columns = columns[self._columns]
        # Padding repeats real rows, so that it cannot overflow where they do not.
        rows = np.concatenate([np.resize(train, n), np.resize(held_out, padded(len(held_out)))])
        control["stride"] = stride = len(rows) + _SKEW
        control["stacks"], control["stack_size"] = len(columns) * stride, STACK_SIZE + stride
        arena = aligned((len(columns) * stride + workers * (STACK_SIZE + stride),), np.float32)
        data = arena[: len(columns) * stride].reshape(-1, stride)
        data[:, : len(rows)] = columns[:, rows]
        root = aligned((n,), np.float32)
        weights = weights[train] / weights[train].mean()
        root[: len(train)] = np.sqrt(weights)
        self._table = Table(arena, root)
        self._grammar = _grammar(settings, leaves, data[:, : min(len(train), _SAMPLES)].copy())

        cells, population = settings.cells, settings.population_size
        changes = settings.steps or max(k, 2)
        control["keep"] = keep = settings.kept_bytes(n, t) > 0
        built = population if keep else cells
        trees, heads, seats = (
            1 + cells * k + (built + workers) * changes,
            1 + workers + cells + built,
            cells + population,
        )
        width, slots = n + _SKEW, padded(k, SHORT_LANES)
        self._pool = Pool(
            np.empty((trees, MAX_NODES), np.int64),
            np.ones(trees, np.int64),
            np.zeros(trees, np.int64),
            np.ones(trees),
            aligned((trees, width), np.float32),
            np.zeros(trees + heads, np.bool_),
        )
        self._pool.nodes[0, 0] = CONSTANT
        self._heads = Heads(
            np.zeros((heads, k), np.int64),
            np.zeros(heads, np.int64),
            aligned((heads, k + t, slots), np.float64),
            aligned((heads, t + 1, width), np.float32),
            np.full((heads, 3, HABITS), -1, np.int64),
            np.zeros(heads),
            np.zeros(heads, np.int64),
        )
        # Head 0 has only the intercept. Every lineage starts from it.
        self._mean = weights @ targets[train] / len(train)
        target = (targets[train] - self._mean).T * root[: len(train)]
        empty = self._heads.rows[0]
        empty[:t, : len(train)], empty[t, :n] = target, 1 - root**2 / len(train)
        self._heads.loss[0] = np.sum((empty[:t, :n] / np.maximum(empty[t, :n], 1e-7)) ** 2) / len(train)
        np.fill_diagonal(self._heads.inverse[0, :k], 1 / control["penalty"])

        self._people = People(
            aligned((seats, t * mapped), np.float32),
            np.zeros((seats, 2)),
            np.zeros((seats, 3), np.int64),
            np.zeros((seats + workers, changes), np.int64),
            np.zeros(seats, np.int64),
            np.zeros(seats, np.int64),
            np.zeros(seats, np.int64),
            np.zeros(seats, np.int64),
            np.zeros((4, max(seats, 257)), np.int64),
        )
        self._people.spare[seats:] = 1 + np.arange(workers * changes).reshape(workers, changes)
        self._scratch = Scratch(
            np.zeros((workers, 16), np.uint64),
            np.zeros((workers, 2, DRAFT_NODES), np.int64),
            aligned((workers, 8, padded(max(k, t), SHORT_LANES)), np.float64),
            aligned((workers, 2, width), np.float32),
            aligned((workers, t + 1, width), np.float32),
        )
        self._map = Map(
            aligned((4, t * mapped), np.float32), aligned((2, t * mapped), np.float32), np.zeros((seats, 3))
        )
        self._map.axes[1:3] = np.cos(np.outer([1, 2], np.arange(t * mapped) ** 2))  # any two directions will do
        self._tasks = Tasks(aligned((1,), np.int64), aligned((1,), np.int64))
        self._cells = np.zeros(settings.grid_size**2, np.int64)
        self._history = np.zeros((settings.generations + 1, len(HISTORY)))

    @property
    def generation(self) -> int:
        """The last finished generation. Generation 0 is the initial population."""
        return int(self._control["half"]) // 2 - 1

    @property
    def history(self) -> np.ndarray:
        """One row of `state.HISTORY` for each generation so far."""
        return self._history[: self.generation + 1]

    def work_until(self, generation: int) -> float:
        """About the most nanoseconds that it takes to finish `generation`."""
        offspring = (generation - self.generation) * self.settings.population_size
        return offspring * self.settings.work(self._real, len(self._mean), founding=False)

    def compile(self) -> None:
        """Compile or load the search's kernel."""
        self._resume(0)
        self._work(0)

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
            self._work(0)
        else:
            self.clock.spread(self._work, range(self.workers), self.workers)

    def _resume(self, stop: int) -> None:
        """Open a stage of one empty task. The worker that takes it opens the first real one."""
        control, work = self._control, self.settings.work(self._real, len(self._mean), founding=self.generation < 0)
        control["stop"], control["quota"] = stop, self.workers * max(1, int(_WORK_PER_CALL / work))
        control["stage"] = RESUMING
        control["tasks"] = self._tasks.unclaimed[0] = self._tasks.unfinished[0] = 1

    def _work(self, worker: int) -> None:
        state = self._controls, self._tasks, self._grammar, self._table, self._pool, self._heads, self._people
        while not loop.advance(worker, *state, self._scratch, self._map, self._cells, self._history):
            self.clock.check()
            time.sleep(_IDLE_SLEEP)

    def _describe(self, describe: Callable[[np.ndarray], np.ndarray]) -> None:
        listed, mapped = self._control["listed"], self._control["mapped_rows"]
        rows = min(mapped, self._real)
        errors = self._people.errors[self._people.shortlist[:listed]].reshape(listed, -1, mapped)[:, :, :rows]
        self._map.points[:listed, :2] = describe(errors.reshape(listed, -1))

    def archive(self) -> Archive:
        """Copy out the elites, and predict the validation rows with their average."""
        pool, k = self._pool, self.settings.n_trees
        heads = self._people.links[self._people.elites[: self._control["elites"]], HEAD]
        members = self._heads.members[heads]
        used = (np.arange(k) < self._heads.used[heads, None]) & (pool.cost[members] > 0)
        trees, index = np.unique(members[used], return_inverse=True)
        members[:], members[used] = -1, index
        weights = np.zeros((len(trees), len(self._mean)))
        np.add.at(weights, index, self._heads.inverse[heads, k:, :k].transpose(0, 2, 1)[used] / len(heads))
        predicted = np.zeros((len(self._mean), padded(self._held)), np.float32)
        lengths = pool.length[trees]
        nodes = pool.nodes[trees][np.arange(MAX_NODES) < lengths[:, None]]
        leaves = opcode(nodes) == COLUMN
        nodes[leaves] = column_node(self._columns[column_of(nodes[leaves])])
        found, bounds = split(nodes, lengths), np.empty((len(trees), 2))
        state, reaches = (self._controls, self._table, pool, self._scratch), reach(found)
        step = max(1, int(_WORK_PER_CALL / (_SURVEY_WORK * (self._real + self._held))))
        for first in range(0, len(trees), step):
            self.clock.check()
            part = slice(first, first + step)
            loop.survey(*state, trees[part], weights[part], reaches[part], bounds[part], predicted)
        grid = np.where(self._cells < 0, np.nan, self._people.scores[self._cells, 0])
        return Archive(
            found,
            members,
            pool.deviation[trees],
            bounds,
            grid.reshape(-1, self.settings.grid_size),
            predicted[:, : self._held].T + self._mean,
        )


def reach(trees: list[np.ndarray]) -> np.ndarray:
    """How far each tree's output may leave its training range on new rows, in widths of that range."""
    curved = _CURVED[opcode(np.concatenate([np.empty(0, np.int64), *trees]))]
    owners = np.repeat(np.arange(len(trees)), [len(tree) for tree in trees])
    return np.where(np.bincount(owners, curved, len(trees)), CURVED_REACH, LINEAR_REACH)


def _grammar(settings: Settings, leaves: np.ndarray, samples: np.ndarray) -> Grammar:
    codes = [OPCODES[name] for name in settings.functions]
    # Ramps and affine maps mostly wrap a column, where the data can suggest their constants.
    wrappers = [COLUMN, COLUMN] + [code for code in codes if code in (AFFINE, RAMP)]
    calls = [code for code in codes if code not in (AFFINE, RAMP)] or codes
    choices: list[np.ndarray | list[int]] = [leaves, wrappers, calls]
    tables = np.zeros((3, max(map(len, choices))), np.int64)
    for row, choice in zip(tables, choices, strict=True):
        row[: len(choice)] = choice
    sizes = np.array([len(choice) for choice in choices], np.int64)
    init_depth = int(min(settings.init_depth, settings.max_depth))
    return Grammar(
        tables, sizes, samples, init_depth, int(settings.max_depth), float(settings.habit_rate), AFFINE in codes
    )
