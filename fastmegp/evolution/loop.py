"""The generation loop: the search's one compiled entry point, and the scoring of validation rows.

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
from .breeding import breed
from .cosine import Map
from .ridge import Heads
from .state import BREEDING, HEAD, People, Pool, Scratch, Table, Tasks

_SIBLINGS = 16  # offspring dealt to a worker at a time, so that a parent's trees stay in its cache
_SPINS = 500_000  # looks for a task, which take a few tenths of a millisecond, before a worker gives up its core
_PAUSED = -1  # in `Tasks.unfinished`


@kernel(inner=True)
def _begin(
    control: Any, pool: Pool, heads: Heads, people: People, scratch: Scratch, plane: Map, cells: np.ndarray
) -> None:
    """List a half-generation's jobs: new offspring, or else the new elites that kept no head."""
    control.generation = control.half // 2
    if control.half % 2 == 0:
        archive.choose_parents(control, people, scratch.rng[0])
    else:
        seats = people.shortlist[: control.listed]
        control.placed = archive.place(plane.points, seats, control.grid, cells, people.elites)
        control.jobs = 0
        for seat in people.elites[: control.placed]:
            if people.links[seat, HEAD] < 0:
                people.jobs[control.jobs] = seat
                control.jobs += 1
    if control.keep != control.half % 2:
        archive.reserve(control, pool, heads, people, len(scratch.rng))


@kernel(inner=True)
def _next_stage(
    control: Any,
    pool: Pool,
    heads: Heads,
    people: People,
    scratch: Scratch,
    plane: Map,
    cells: np.ndarray,
    history: np.ndarray,
) -> int:
    """Close the stage in hand and open the next. Return its number of tasks, or 0 to pause."""
    workers = len(scratch.rng)
    if control.stage == BREEDING:
        control.bred = control.breed_until
        if control.bred < control.jobs:
            return 0
        control.half, control.bred = control.half + 1, 0
        if control.half % 2 == 0:
            control.elites = control.placed
            archive.record(control, heads, people, plane.sums, history[control.generation])
        else:
            archive.shortlist(control, people)
            if not (control.own_map or control.grid == 1):
                control.stage = 0
                return workers
    elif control.stage >= 0:
        cosine.settle(control.stage, control.listed, control.mirrored, plane)
        control.stage += 1
        if control.stage < cosine.PASSES:
            return workers
    if control.half >= control.stop or control.quota <= 0:
        return 0
    if control.bred == 0:
        _begin(control, pool, heads, people, scratch, plane, cells)
    count = min(control.jobs - control.bred, control.quota)
    control.stage, control.breed_until, control.quota = BREEDING, control.bred + count, control.quota - count
    control.batch = max(1, min(_SIBLINGS, count // (4 * workers)))
    return max(1, -(-count // control.batch))


@kernel(allocates=False)
def advance(
    worker: int,
    controls: np.ndarray,
    tasks: Tasks,
    grammar: Grammar,
    table: Table,
    pool: Pool,
    heads: Heads,
    people: People,
    scratch: Scratch,
    plane: Map,
    cells: np.ndarray,
    history: np.ndarray,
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
                breed(people.jobs[job], worker, control, grammar, table, pool, heads, people, scratch)
        elif control.stage >= 0:
            cosine.sweep(control.stage, task, control.tasks, people.errors, people.shortlist[: control.listed], plane)
        if atomics.subtract(tasks.unfinished, 1) == 1:
            control.tasks = count = _next_stage(control, pool, heads, people, scratch, plane, cells, history)
            atomics.exchange(tasks.unfinished, count if count else _PAUSED)
            atomics.exchange(tasks.unclaimed, count)
    return False


@kernel
def survey(
    controls: np.ndarray,
    table: Table,
    pool: Pool,
    scratch: Scratch,
    trees: np.ndarray,
    weights: np.ndarray,
    reach: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find the training `bounds` of `trees`, and add their clamped, weighted validation values to `out`."""
    control, arena = controls[0], table.arena
    n, held = control.rows, out.shape[1]
    for i in range(len(trees)):
        nodes, length, operands = pool.nodes[trees[i]], pool.length[trees[i]], scratch.drafts[0, 1]
        values = arena[evaluate(nodes, length, arena, control.stride, n + held, control.stacks, operands) :]
        mean, scale, _ = ridge.standardise(values, table.root, control.weight, control.damping, scratch.partial[0, 0])
        lows = highs = load(values, 0)
        for j in range(0, n, LANES):
            lows, highs = minimum(lows, load(values, j)), maximum(highs, load(values, j))
        store(scratch.partial, (0, 0, 0), lows)
        store(scratch.partial, (0, 1, 0), highs)
        low = high = values[0]
        for j in range(LANES):
            low, high = min(low, scratch.partial[0, 0, j]), max(high, scratch.partial[0, 1, j])
        bounds[i, 0], bounds[i, 1] = low, high
        margin = reach[i] * (high - low)
        for j in range(0, held, LANES):
            z = (minimum(maximum(load(values, n + j), low - margin), high + margin) - mean) * scale
            for t in range(len(out)):
                store(out, (t, j), load(out, (t, j)) + z * weights[i, t])
