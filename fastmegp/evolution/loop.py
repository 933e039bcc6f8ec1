"""The generation loop: the search's one compiled entry point, and the scoring of validation rows."""

import numpy as np
from numba import prange

from .._jit import kernel
from ..trees.machine import evaluate
from ..trees.simd import LANES, fill, load, maximum, minimum, store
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
        archive.shortlist(control, heads, people)
        listed = people.shortlist[: control.listed]
        for step in range(0 if control.own_map or control.grid == 1 else cosine.PASSES):
            for worker in prange(workers):
                cosine.sweep(step, np.int64(worker), workers, people.errors, listed, plane)
            if step % 2 == 0:
                cosine.settle(step, plane)


@kernel(threaded=True)
def predict_held_out(
    workers: int,
    controls: np.ndarray,
    table: Table,
    pool: Pool,
    scratch: Scratch,
    trees: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add `weights` times the clamped, standardised `trees` on the validation rows to `out` (targets, rows)."""
    control = controls[0]
    n, held = control.rows, out.shape[1]
    for i in range(len(trees)):
        nodes, length, operands = pool.nodes[trees[i]], pool.length[trees[i]], scratch.drafts[0, 1]
        values = table.arena[evaluate(nodes, length, table.arena, control.stride, n + held, control.stacks, operands) :]
        mean, scale = ridge.standardise(values, table.root, control.weight, scratch.partial[0, 0])
        low = high = values[0]
        for j in range(n):
            low, high = min(low, values[j]), max(high, values[j])
        for j in range(0, held, LANES):
            z = (minimum(maximum(load(values, n + j), low), high) - mean) * scale
            for t in range(len(out)):
                store(out, (t, j), load(out, (t, j)) + z * weights[i, t])
