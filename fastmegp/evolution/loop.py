"""The generation loop: the search's one compiled entry point, and the scoring of validation rows."""

import numpy as np
from numba import prange

from .._jit import kernel
from ..trees.machine import evaluate
from ..trees.simd import LANES, load, maximum, minimum, store
from ..trees.variation import Grammar
from . import archive, cosine, ridge
from .breeding import breed
from .cosine import Map
from .ridge import Heads
from .state import HEAD, People, Pool, Scratch, Table

_SIBLINGS = 16  # offspring dealt to a worker at a time, so that a parent's trees stay in its cache


@kernel(threaded=True)
def advance(
    workers: int,
    start: int,
    stop: int,
    controls: np.ndarray,
    grammar: Grammar,
    table: Table,
    pool: Pool,
    heads: Heads,
    people: People,
    scratch: Scratch,
    plane: Map,
    cells: np.ndarray,
    history: np.ndarray,
) -> None:
    """Run half-generations. An even one breeds, shortlists and maps; an odd one fills the grid."""
    control = controls[0]
    for half in range(start, stop):
        control.generation = half // 2
        if half % 2 == 0:
            archive.choose_parents(control, people, scratch.rng[0])
        else:
            seats = people.shortlist[: control.listed]
            placed = archive.place(plane.points, seats, control.grid, cells, people.elites)
            control.jobs = 0
            for i in range(placed):
                if people.links[people.elites[i], HEAD] < 0:
                    people.jobs[control.jobs] = people.elites[i]
                    control.jobs += 1
        if control.keep != half % 2:
            archive.reserve(control, pool, heads, people, len(scratch.rng))
        jobs = control.jobs
        batch = max(1, min(_SIBLINGS, jobs // (4 * workers)))
        for worker in prange(workers):
            for first in range(np.int64(worker) * batch, jobs, workers * batch):
                for job in range(first, min(first + batch, jobs)):
                    breed(people.jobs[job], np.int64(worker), controls[0], grammar, table, pool, heads, people, scratch)
        if half % 2:
            control.elites = placed
            archive.record(control, heads, people, plane.sums, history[half // 2])
            continue
        archive.shortlist(control, people)
        listed = people.shortlist[: control.listed]
        for step in range(0 if control.own_map or control.grid == 1 else cosine.PASSES):
            for worker in prange(workers):
                cosine.sweep(step, np.int64(worker), workers, people.errors, listed, plane)
            cosine.settle(step, len(listed), control.mirrored, plane)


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
