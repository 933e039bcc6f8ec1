"""Building the arrays of a run."""

from typing import NamedTuple

import numpy as np

from ..trees.layout import MAX_NODES
from ..trees.machine import STACK_SIZE
from ..trees.operators import AFFINE, COLUMN, CONSTANT, N_CONSTANTS, OPCODES
from ..trees.simd import SHORT_LANES, aligned, padded
from ..trees.trends import rules
from ..trees.variation import DRAFT_NODES, MEMORY_SIZE, Grammar
from .cosine import Embedding
from .ridge import Heads, Update
from .settings import MAPPED_ROWS, Settings
from .state import CONTROL, INDIVIDUAL, SUMMARY, Pool, Population, Scratch, Table, Tasks

_SAMPLES = 512  # values of each column from which constants are drawn
_SKEW = 16  # Rows are this much longer than they need be, so that they fall in different cache sets.


class Rows(NamedTuple):
    """What a run learns from and predicts."""

    columns: np.ndarray  # (columns, all rows)
    train: np.ndarray
    held_out: np.ndarray
    targets: np.ndarray  # (training rows, targets) centred
    weights: np.ndarray  # (training rows,) averaging 1
    trends: np.ndarray  # (columns,)


class State(NamedTuple):
    """What a run's workers share, in the order that `loop.advance` takes it."""

    controls: np.ndarray  # one `CONTROL`
    tasks: Tasks
    grammar: Grammar
    table: Table
    pool: Pool
    heads: Heads
    population: Population
    embedding: Embedding
    history: np.ndarray  # a `SUMMARY` of each generation
    # The variation in use is True and the other None, because Numba does not compile a branch that None rules out.
    blind: bool | None
    greedy: bool | None


def allocate(
    settings: Settings, rows: Rows, leaves: np.ndarray, seed: int, workers: int
) -> tuple[State, list[Scratch]]:
    """Return the state of a run that has not started, and each worker's own space."""
    count, targets = rows.targets.shape
    n, cells = padded(count), settings.cells
    controls = _controls(settings, count, targets, seed, workers)
    control = controls[0]

    # Padding repeats real rows, so that it cannot overflow where they do not.
    order = np.concatenate([np.resize(rows.train, n), np.resize(rows.held_out, padded(len(rows.held_out)))])
    control["stride"] = stride = len(order) + _SKEW
    stacks = len(rows.columns) * stride + (STACK_SIZE + stride) * np.arange(workers + 1)
    constraints = (rows.trends, rules()) if rows.trends.any() else (rows.trends[:0], np.empty((0,) * 5, np.int8))
    table = Table(aligned((stacks[-1],), np.float32), aligned((n,), np.float32), *constraints)
    columns = table.arena[: stacks[0]].reshape(-1, stride)
    columns[:, : len(order)] = rows.columns[:, order]
    table.root_weights[:count] = np.sqrt(rows.weights)

    kept = settings.population_size if control["keep"] else cells  # offspring with a head of their own
    individuals, width = cells + settings.population_size, targets * int(control["mapped_rows"])
    state = State(
        controls,
        Tasks(aligned((1,), np.int64), aligned((1,), np.int64)),
        _grammar(settings, leaves, columns[:, : min(count, _SAMPLES)].copy()),
        table,
        _pool(1 + cells * settings.n_trees + (kept + workers) * settings.changes, n),
        _heads(1 + workers + cells + kept, settings, rows.targets, table.root_weights),
        _population(individuals, width, settings),
        _embedding(individuals, width),
        np.zeros(settings.generations + 1, SUMMARY),
        blind=None if settings.steps else True,
        greedy=True if settings.steps else None,
    )
    return state, [_scratch(worker, int(stacks[worker]), settings, n, targets) for worker in range(workers)]


def _controls(settings: Settings, rows: int, targets: int, seed: int, workers: int) -> np.ndarray:
    controls, n = np.zeros(1, CONTROL), padded(rows)
    control = controls[0]
    control["seed"], control["workers"], control["rows"], control["weight"] = seed, workers, n, rows
    control["population"], control["grid"] = settings.population_size, settings.grid_size
    control["steps"], control["brood"] = settings.steps, settings.brood
    control["crossover"], control["mutation"] = settings.crossover_rate, settings.mutation_rate
    control["mirrored"], control["own_map"] = settings.mirrored, settings.describe is not None
    control["penalty"], control["damping"] = settings.penalty(rows), settings.damping
    control["price"], control["temperature"] = settings.parsimony / rows, settings.temperature / rows
    control["mapped_rows"] = min(n, padded(MAPPED_ROWS // targets))
    control["keep"] = settings.kept_bytes(n, targets) > 0
    return controls


def _grammar(settings: Settings, leaves: np.ndarray, samples: np.ndarray) -> Grammar:
    codes = [OPCODES[name] for name in settings.functions]
    # An operator with constants mostly wraps a column, where the data can suggest them.
    wrappers = [COLUMN, COLUMN] + [code for code in codes if N_CONSTANTS[code]]
    calls = [code for code in codes if not N_CONSTANTS[code]] or codes
    choices: list[np.ndarray | list[int]] = [leaves, wrappers, calls]
    sizes = np.array([len(choice) for choice in choices], np.int64)
    tables = np.zeros((3, sizes.max()), np.int64)
    for row, choice in zip(tables, choices, strict=True):
        row[: len(choice)] = choice
    depths = int(min(settings.init_depth, settings.max_depth)), int(settings.max_depth)
    return Grammar(tables, sizes, samples, *depths, float(settings.memory_rate), AFFINE in codes)


def _pool(count: int, n: int) -> Pool:
    """Room for `count` trees. The first is a constant."""
    pool = Pool(
        nodes=np.empty((count, MAX_NODES), np.int64),
        length=np.ones(count, np.int64),
        cost=np.zeros(count, np.int64),
        deviation=np.ones(count),
        outputs=aligned((count, n + _SKEW), np.float32),
        in_use=np.zeros(count, np.bool_),
    )
    pool.nodes[0, 0] = CONSTANT
    return pool


def _heads(count: int, settings: Settings, targets: np.ndarray, root_weights: np.ndarray) -> Heads:
    """Room for `count` heads. The first has only the intercept, and every lineage starts from it."""
    (rows, t), n, k = targets.shape, len(root_weights), settings.n_trees
    heads = Heads(
        members=np.zeros((count, k), np.int64),
        used=np.zeros(count, np.int64),
        inverse=aligned((count, k + t, padded(k, SHORT_LANES)), np.float64),
        rows=aligned((count, t + 1, n + _SKEW), np.float32),
        memory=np.full((count, 3, MEMORY_SIZE), -1, np.int64),
        loss=np.zeros(count),
        size=np.zeros(count, np.int64),
        in_use=np.zeros(count, np.bool_),
    )
    residuals, slack = heads.rows[0, :t, :n], heads.rows[0, t, :n]
    residuals[:, :rows], slack[:] = targets.T * root_weights[:rows], 1 - root_weights**2 / rows
    heads.loss[0] = np.sum((residuals / np.maximum(slack, 1e-7)) ** 2) / rows
    np.fill_diagonal(heads.inverse[0, :k], 1 / settings.penalty(rows))
    return heads


def _population(count: int, width: int, settings: Settings) -> Population:
    return Population(
        individuals=np.zeros(count, INDIVIDUAL),
        errors=aligned((count, width), np.float32),
        spare_trees=np.zeros((count, settings.changes), np.int64),
        cells=np.zeros(settings.grid_size**2, np.int64),
        counts=np.zeros(max(count, 257), np.int64),
        **{name: np.zeros(count, np.int64) for name in ("elites", "parents", "shortlist", "jobs", "buffer")},
    )


def _embedding(count: int, width: int) -> Embedding:
    (scales, centre), axes, sums = aligned((3, 2, width), np.float32)
    axes[:] = np.cos(np.outer([1, 2], np.arange(width) ** 2))  # any two directions will do
    return Embedding(scales, centre, axes, sums, points=np.zeros((count, 2)), inverse_norms=np.zeros(count))


def _scratch(worker: int, stack: int, settings: Settings, n: int, targets: int) -> Scratch:
    """Small arrays start on cache lines, so that no two workers write to the same one."""
    slots = padded(max(settings.n_trees, targets), SHORT_LANES)
    products, solved, direction, pivot, matches = aligned((5, slots), np.float64)
    return Scratch(
        rng=aligned((16,), np.uint64),
        stack=stack,
        operands=np.zeros(DRAFT_NODES, np.int64),
        draft=np.zeros(DRAFT_NODES, np.int64),
        trial=aligned((targets + 1, n + _SKEW), np.float32),
        update=Update(products, solved, direction, pivot, matches[:targets], aligned((2, n + _SKEW), np.float32)),
        head=1 + worker,
        spare_trees=1 + worker * settings.changes + np.arange(settings.changes, dtype=np.int64),
    )
