"""MAP-Elites selection: the shortlist, the grid, the parents, and the storage that follows from them."""

from typing import Any

import numpy as np

from .._runtime.jit import kernel
from ..trees.chance import below, start_stream
from ..trees.simd import LANES, fill, load, store, total
from .ridge import Heads, dot
from .state import Pool, Population

_SAME = 1e-5  # Residuals that differ by less, relative to their length, differ only by rounding.


@kernel(inner=True)
def reserve(control: Any, pool: Pool, heads: Heads, population: Population) -> None:
    """Give each job a head and pool rows that no parent uses. The lowest go first, to spare memory."""
    for tree in range(len(pool.in_use)):
        pool.in_use[tree] = False
    for head in range(len(heads.in_use)):
        heads.in_use[head] = False
    for head in population.parents[: control.elites]:
        heads.in_use[head] = True
        for tree in heads.members[head, : heads.used[head]]:
            pool.in_use[tree] = True
    most = population.spare_trees.shape[1]
    changes = most if control.steps or control.generation == 0 else 2
    head, tree = 1 + control.workers, 1 + control.workers * most  # The first belong to the workers.
    for index in population.jobs[: control.jobs]:
        while heads.in_use[head]:
            head += 1
        population.individuals[index].head = head
        head += 1
        for change in range(changes):
            while pool.in_use[tree]:
                tree += 1
            population.spare_trees[index, change] = tree
            tree += 1


@kernel(inner=True)
def choose_parents(control: Any, population: Population, rng: np.ndarray) -> None:
    """List a generation of offspring as jobs, with parents drawn uniformly and siblings side by side."""
    individuals, children = population.individuals, population.counts
    for i in range(len(individuals)):
        individuals[i].is_elite = children[i] = 0
    for i in range(control.elites):
        elite = individuals[population.elites[i]]
        elite.is_elite, population.parents[i] = 1, elite.head
    start_stream(rng, control.seed, control.generation, control.population)
    for _ in range(control.population):
        children[below(rng, control.elites)] += 1
    index = family = 0
    for birth in range(control.population):
        while individuals[index].is_elite:
            index += 1
        while not children[family]:
            family += 1
        children[family] -= 1
        child = individuals[index]
        child.parent = population.parents[family] if control.elites else 0  # Head 0 is empty.
        child.head, child.birth, population.jobs[birth] = -1, birth, index
        index += 1
    control.jobs = control.population


@kernel(inner=True)
def _sort(individuals: np.ndarray, order: np.ndarray, buffer: np.ndarray, counts: np.ndarray, bits: int) -> None:
    """Radix-sort `order` by the low `bits` of the keys, a multiple of 16. Numba's sort allocates and is slower here."""
    source, out = order, buffer
    for shift in range(0, bits, 8):
        for i in range(257):
            counts[i] = 0
        for i in range(len(order)):
            counts[1 + (individuals[source[i]].sort_key >> shift & 255)] += 1
        for i in range(256):
            counts[i + 1] += counts[i]
        for i in range(len(order)):
            byte = individuals[source[i]].sort_key >> shift & 255
            out[counts[byte]] = source[i]
            counts[byte] += 1
        source, out = out, source


@kernel(inner=True)
def shortlist(control: Any, population: Population) -> None:
    """Pool elites and offspring, drop those that repeat another's residuals, and list the better half."""
    individuals, errors, order = population.individuals, population.errors, population.shortlist
    count = largest = 0
    for i in range(control.elites + control.jobs):
        index = population.elites[i] if i < control.elites else population.jobs[i - control.elites]
        one = individuals[index]
        if one.fitness < np.inf:
            one.sort_key = int((one.fitness + 70) * 2**24)  # Fitness is above -70.
            order[count], largest = index, max(largest, one.sort_key)
            count += 1
    _sort(individuals, order[:count], population.buffer, population.counts, 64 if largest >> 32 else 32)
    listed = 0
    for index in order[:count]:
        loss, repeats = individuals[index].loss, False
        for i in range(listed - 1, max(listed - 9, -1), -1):
            if repeats or abs(individuals[order[i]].loss - loss) > _SAME * loss:
                break
            gaps = fill(errors, 0.0)
            for j in range(0, min(errors.shape[1], 256), LANES):
                gap = load(errors, (index, j)) - load(errors, (order[i], j))
                gaps += gap * gap
            repeats = total(gaps) <= _SAME**2 * 256 * (loss + 1e-2)
        if not repeats:
            order[listed] = index
            listed += 1
    control.listed = (listed + 1) // 2


@kernel(inner=True)
def place(points: np.ndarray, listed: np.ndarray, grid: int, cells: np.ndarray, elites: np.ndarray) -> int:
    """Lay a grid over the range of `points` and keep the first of `listed` in each cell; return how many."""
    left = right = points[0, 0]
    bottom = top = points[0, 1]
    for i in range(len(listed)):
        left, right = min(left, points[i, 0]), max(right, points[i, 0])
        bottom, top = min(bottom, points[i, 1]), max(top, points[i, 1])
    for cell in range(grid * grid):
        cells[cell] = -1
    count = 0
    for i in range(len(listed)):
        x = (points[i, 0] - left) / (right - left) * grid if right > left else 0.0
        y = (points[i, 1] - bottom) / (top - bottom) * grid if top > bottom else 0.0
        cell = min(max(int(x), 0), grid - 1) * grid + min(max(int(y), 0), grid - 1)
        if cells[cell] < 0:
            cells[cell] = elites[count] = listed[i]
            count += 1
    return count


@kernel(inner=True)
def summarise(control: Any, heads: Heads, population: Population, sums: np.ndarray, summary: Any) -> None:
    """Fill in a `state.SUMMARY` of the elites."""
    width, count = sums.shape[1], control.elites
    for j in range(0, width, LANES):
        store(sums, (0, j), fill(sums, 0.0))
        store(sums, (1, j), fill(sums, 0.0))
    best = np.inf
    loss = size = squares = 0.0
    for index in population.elites[:count]:
        elite, errors = population.individuals[index], population.errors[index]
        square = dot(errors, errors, width) + 1e-30
        for j in range(0, width, LANES):
            store(sums, (0, j), load(sums, (0, j)) + load(errors, j))
            store(sums, (1, j), load(sums, (1, j)) + load(errors, j) * (1 / np.sqrt(square)))
        best = min(best, elite.loss)
        loss += elite.loss / count
        size += heads.size[elite.head] / count
        squares += square
    summary.best_loss, summary.mean_loss = best, loss
    summary.ensemble_loss = loss * dot(sums[0], sums[0], width) / (count * squares)
    summary.diversity = (count - dot(sums[1], sums[1], width)) / (count * (count - 1)) if count > 1 else -1.0
    summary.elites, summary.mean_size = count, size
