"""The generation loop: the search's compiled entry point, and the scoring of validation rows.

The work comes in stages, each a number of tasks: breeding, then the passes of the cosine map. Any number of threads
call `advance` at once and claim tasks from a counter. Whichever finishes a stage's last task opens the next stage.
No thread waits for a particular other, so one that is late, or has lost its core, is not missed unless it holds a task.
"""

from typing import Any

import numpy as np

from .._runtime import atomics
from .._runtime.jit import kernel
from ..trees.machine import evaluate
from ..trees.simd import LANES, load, maximum, minimum, store
from ..trees.variation import Grammar
from . import archive, cosine, ridge
from .breeding import breed_blindly, breed_greedily
from .cosine import Embedding
from .ridge import Heads
from .state import BREEDING, Pool, Population, Scratch, Table, Tasks

_SIBLINGS = 16  # offspring in one task, so that a parent's trees stay in its cache
_SPINS = 500_000  # looks for a task, which take a few tenths of a millisecond, before a worker gives up its core
_PAUSED = -1  # in `Tasks.unfinished`


@kernel(inner=True)
def _list_jobs(control: Any, population: Population, points: np.ndarray, rng: np.ndarray) -> None:
    """List a half-generation's jobs: new offspring, or else the new elites that kept no head."""
    control.generation = control.half // 2
    if control.half % 2 == 0:
        archive.choose_parents(control, population, rng)
        return
    listed = population.shortlist[: control.listed]
    control.placed = archive.place(points, listed, control.grid, population.cells, population.elites)
    control.jobs = 0
    for index in population.elites[: control.placed]:
        if population.individuals[index].head < 0:
            population.jobs[control.jobs] = index
            control.jobs += 1


@kernel(inner=True)
def _next_stage(
    control: Any,
    pool: Pool,
    heads: Heads,
    population: Population,
    embedding: Embedding,
    history: np.ndarray,
    rng: np.ndarray,
) -> int:
    """Close the stage in hand and open the next. Return its number of tasks, or 0 to pause."""
    if control.stage == BREEDING:
        control.bred = control.breed_until
        if control.bred < control.jobs:
            return 0
        control.half, control.bred = control.half + 1, 0
        if control.half % 2 == 0:
            control.elites = control.placed
            archive.summarise(control, heads, population, embedding.sums, history[control.generation])
        else:
            archive.shortlist(control, population)
            if not (control.own_map or control.grid == 1):
                control.stage = 0
                return control.workers
    elif control.stage >= 0:
        cosine.finish_pass(control.stage, control.listed, control.mirrored, embedding)
        control.stage += 1
        if control.stage < cosine.PASSES:
            return control.workers
    if control.half >= control.stop or control.quota <= 0:
        return 0
    if control.bred == 0:
        _list_jobs(control, population, embedding.points, rng)
        if control.keep != control.half % 2:
            archive.reserve(control, pool, heads, population)
    count = min(control.jobs - control.bred, control.quota)
    control.stage, control.breed_until, control.quota = BREEDING, control.bred + count, control.quota - count
    control.batch = max(1, min(_SIBLINGS, count // (4 * control.workers)))
    return max(1, -(-count // control.batch))


@kernel(allocates=False)
def advance(
    controls: np.ndarray,
    tasks: Tasks,
    grammar: Grammar,
    table: Table,
    pool: Pool,
    heads: Heads,
    population: Population,
    embedding: Embedding,
    history: np.ndarray,
    blind: bool | None,
    greedy: bool | None,
    scratch: Scratch,
) -> bool:
    """Run half-generations. An even one breeds, shortlists and maps; an odd one fills the grid.

    Return True when the run has paused, at `control.stop` or after `control.quota` offspring. False means that other
    workers hold all the tasks for now.
    """
    control, spins = controls[0], 0
    while spins < _SPINS:
        left = atomics.subtract(tasks.unclaimed, 1) if atomics.read(tasks.unclaimed) > 0 else 0
        if left <= 0:
            if atomics.read(tasks.unfinished) == _PAUSED:
                return True
            spins += 1
            continue
        task, spins = control.tasks - left, 0  # The stage cannot change while this worker holds a task.
        if control.stage == BREEDING:
            first = control.bred + task * control.batch
            for job in range(first, min(first + control.batch, control.breed_until)):
                index = population.jobs[job]
                if blind is not None:
                    breed_blindly(index, control, grammar, table, pool, heads, population, scratch)
                if greedy is not None:
                    breed_greedily(index, control, grammar, table, pool, heads, population, scratch)
        elif control.stage >= 0:
            listed = population.shortlist[: control.listed]
            cosine.sweep(control.stage, task, control.tasks, population.errors, listed, embedding)
        if atomics.subtract(tasks.unfinished, 1) == 1:
            control.tasks = count = _next_stage(control, pool, heads, population, embedding, history, scratch.rng)
            atomics.exchange(tasks.unfinished, count if count else _PAUSED)
            atomics.exchange(tasks.unclaimed, count)
    return False


@kernel
def predict_held_out(
    controls: np.ndarray,
    table: Table,
    pool: Pool,
    scratch: Scratch,
    trees: np.ndarray,
    weights: np.ndarray,
    margins: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find the training `bounds` of `trees`, and add their clamped, weighted validation values to `out`."""
    control, arena, partial = controls[0], table.arena, scratch.update.partial
    n, held = control.rows, out.shape[1]
    for i in range(len(trees)):
        nodes, length, operands = pool.nodes[trees[i]], pool.length[trees[i]], scratch.operands
        values = arena[evaluate(nodes, length, arena, control.stride, n + held, scratch.stack, operands) :]
        mean, scale, _ = ridge.standardise(values, table.root_weights, control.weight, control.damping, partial[0])
        lows = highs = load(values, 0)
        for j in range(0, n, LANES):
            lows, highs = minimum(lows, load(values, j)), maximum(highs, load(values, j))
        store(partial, (0, 0), lows)
        store(partial, (1, 0), highs)
        low = high = values[0]
        for j in range(LANES):
            low, high = min(low, partial[0, j]), max(high, partial[1, j])
        bounds[i, 0], bounds[i, 1] = low, high
        if not scale > 0:  # Under new row weights, a huge tree can count as overflowed.
            continue
        margin = margins[i] * (high - low)
        for j in range(0, held, LANES):
            z = (minimum(maximum(load(values, n + j), low - margin), high + margin) - mean) * scale
            for t in range(len(out)):
                store(out, (t, j), load(out, (t, j)) + z * weights[i, t])
