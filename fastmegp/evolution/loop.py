"""The generation loop: the search's one compiled entry point, and the scoring of validation rows."""

from typing import Any

import numpy as np
from numba import prange

from .._runtime.jit import kernel
from ..trees.machine import evaluate
from ..trees.simd import LANES, load, maximum, minimum, store
from ..trees.variation import Grammar
from . import archive, cosine, ridge
from .breeding import breed
from .cosine import Map
from .ridge import Heads
from .state import HEAD, People, Pool, Scratch, Table

_SIBLINGS = 16  # offspring dealt to a worker at a time, so that a parent's trees stay in its cache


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


@kernel(threaded=True)
def advance(
    workers: int,
    stop: int,
    quota: int,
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
    """Run half-generations up to `stop`. An even one breeds, shortlists and maps; an odd one fills the grid.

    The call returns early when it has bred `quota` offspring, and the next one carries on.
    """
    control = controls[0]
    for half in range(control.half, stop):
        if quota <= 0:
            break
        if control.bred == 0:
            _begin(control, pool, heads, people, scratch, plane, cells)
        start, end = control.bred, min(control.jobs, control.bred + quota)
        batch = max(1, min(_SIBLINGS, (end - start) // (4 * workers)))
        for worker in prange(workers):
            for first in range(start + np.int64(worker) * batch, end, workers * batch):
                for job in range(first, min(first + batch, end)):
                    breed(people.jobs[job], np.int64(worker), controls[0], grammar, table, pool, heads, people, scratch)
        quota -= end - start
        control.bred = end
        if end < control.jobs:
            break
        control.half, control.bred = half + 1, 0
        if half % 2:
            control.elites = control.placed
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
