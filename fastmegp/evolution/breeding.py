"""Making one offspring: its parent's head, changed one tree at a time.

The paper's variation is blind: a crossover, a mutation or both, each replacing the tree it varied.
The greedy variation tries several changes in turn. Each is the best of a brood screened against the
residual, takes whichever slot suits it best, and stays only if fitness improves.

An offspring reads its parent's residuals until its first change. Breeding it again gives the same offspring.
Its head and trees go to the places reserved for it or, if it has none, to the worker's.
"""

from typing import Any

import numpy as np

from .._runtime.jit import kernel
from ..trees.chance import below, start_stream, uniform
from ..trees.simd import SHORT_LANES, load_short, store
from ..trees.variation import CLEAR, CROSS, FRESH, GRAFT, HOIST, MEMORY_SIZE, REGROW, TUNE, Grammar, append, remember
from . import ridge
from .drafting import propose
from .ridge import Heads
from .state import Pool, Population, Scratch, Table

_GREEDY_MUTATIONS = np.repeat([GRAFT, FRESH, TUNE, REGROW, HOIST, CLEAR], [18, 6, 6, 4, 2, 1])


@kernel(inner=True)
def _inherit(heads: Heads, parent: int, head: int, with_memory: bool) -> None:
    """Copy all of a head but its rows."""
    heads.used[head], heads.loss[head], heads.size[head] = heads.used[parent], heads.loss[parent], heads.size[parent]
    append(heads.members[head], 0, heads.members[parent], 0, heads.used[parent])
    for j in range(heads.inverse.shape[1]):
        for i in range(0, heads.inverse.shape[2], SHORT_LANES):
            store(heads.inverse, (head, j, i), load_short(heads.inverse, (parent, j, i)))
    for kind in range(3 if with_memory else 0):
        for i in range(0, MEMORY_SIZE, SHORT_LANES):
            store(heads.memory, (head, kind, i), load_short(heads.memory, (parent, kind, i)))


@kernel(inline=True)
def _start(child: Any, control: Any, n_trees: int, rng: np.ndarray) -> tuple[int, int]:
    """Start an offspring's random numbers. Return its crossovers and all its changes, should it be bred blindly."""
    child.loss = child.fitness = np.inf
    start_stream(rng, control.seed, control.generation, child.birth)
    crossovers = int(uniform(rng) < control.crossover)
    return crossovers, crossovers + int(uniform(rng) < control.mutation) if control.generation else n_trees


@kernel(inline=True)
def _score(child: Any, head: int, changed: bool, control: Any, heads: Heads, errors: np.ndarray) -> None:
    if not changed:
        if control.generation:
            return  # A copy of its parent would be dropped as a duplicate.
        ridge.copy_rows(heads.rows[child.parent], heads.rows[head], control.rows)
    loss = ridge.leave_one_out(heads.rows[head], control.rows, errors, control.mapped_rows) / control.weight
    if loss < np.inf:
        heads.loss[head] = child.loss = loss
        child.fitness = np.log(loss + 1e-30) + control.price * heads.size[head]


@kernel(inline=True)
def breed_blindly(
    index: int,
    control: Any,
    grammar: Grammar,
    table: Table,
    pool: Pool,
    heads: Heads,
    population: Population,
    scratch: Scratch,
) -> None:
    """Breed and score one individual by the paper's variation. Generation 0 fills an empty head with new trees."""
    child, donors = population.individuals[index], population.parents[: control.elites]
    head = child.head if child.head >= 0 else scratch.head
    spare = population.spare_trees[index] if child.head >= 0 else scratch.spare_trees
    n, update, made = control.rows, scratch.update, 0
    crossovers, changes = _start(child, control, heads.members.shape[1], scratch.rng)
    if not changes:
        return
    _inherit(heads, child.parent, head, False)
    members, inverse = heads.members[head], heads.inverse[head]
    for change in range(changes):
        count, new, rows = heads.used[head], spare[made], heads.rows[head if made else child.parent]
        slot = below(scratch.rng, count) if control.generation else count
        move = FRESH if slot == count else CROSS if change < crossovers else REGROW
        left = propose(move, slot, head, rows, donors, new, control, grammar, table, pool, heads, scratch)
        if not left:
            continue
        z, out = pool.outputs[new], heads.rows[head]
        inverse_s = ridge.replace_rows(z, n, slot, left, pool.outputs, members, count, inverse, rows, update, out)
        heads.size[head] += pool.cost[new] - (pool.cost[members[slot]] if slot < count else 0)
        members[slot], heads.used[head] = new, max(count, slot + 1)
        if child.head >= 0 or change + 1 < changes:  # Otherwise nobody will read it.
            ridge.replace_inverse(slot, heads.used[head], inverse_s, inverse, update)
        made += 1
    _score(child, head, made > 0, control, heads, population.errors[index])


@kernel(inline=True)
def breed_greedily(
    index: int,
    control: Any,
    grammar: Grammar,
    table: Table,
    pool: Pool,
    heads: Heads,
    population: Population,
    scratch: Scratch,
) -> None:
    """Breed and score one individual: try `control.steps` changes, and keep those that pass a Metropolis test."""
    child, donors = population.individuals[index], population.parents[: control.elites]
    head = child.head if child.head >= 0 else scratch.head
    spare = population.spare_trees[index] if child.head >= 0 else scratch.spare_trees
    n, weight, update, rng, made = control.rows, control.weight, scratch.update, scratch.rng, 0
    _start(child, control, 0, rng)
    _inherit(heads, child.parent, head, True)
    members, inverse = heads.members[head], heads.inverse[head]
    for _ in range(control.steps):
        count, new, rows = heads.used[head], spare[made], heads.rows[head if made else child.parent]
        slot = below(rng, count)
        crossing = uniform(rng) * (control.crossover + control.mutation) < control.crossover
        move = CROSS if crossing else _GREEDY_MUTATIONS[below(rng, len(_GREEDY_MUTATIONS))]
        if slot == count or pool.cost[members[slot]] == 0:
            move = FRESH
        left = propose(move, slot, head, rows, donors, new, control, grammar, table, pool, heads, scratch)
        if not left:
            continue

        # The penalised squared error picks the slot in O(k), and turns most changes away before the O(kn) update.
        allowance = -control.temperature * np.log(1 - uniform(rng))
        best, growth, node_price = -np.inf, 0, control.price * heads.loss[head] * weight
        for j in range(min(count + 1, len(members))):
            freed = pool.cost[members[j]] if j < count else 0
            gain = ridge.saving(j, left, inverse, update) + node_price * (freed - pool.cost[new])
            if gain > best and (pool.cost[new] or freed):
                best, slot, growth = gain, j, pool.cost[new] - freed
        if not best > (1e-6 - allowance) * heads.loss[head] * weight:
            continue

        z, out = pool.outputs[new], scratch.trial
        inverse_s = ridge.replace_rows(z, n, slot, left, pool.outputs, members, count, inverse, rows, update, out)
        loss = ridge.leave_one_out(out, n, z, 0) / weight
        if not np.log(loss / heads.loss[head]) + control.price * growth < allowance:
            continue
        ridge.copy_rows(out, heads.rows[head], n)
        members[slot], heads.used[head], heads.loss[head] = new, max(count, slot + 1), loss
        heads.size[head] += growth
        ridge.replace_inverse(slot, heads.used[head], inverse_s, inverse, update)
        remember(pool.nodes[new], pool.length[new], heads.memory[head], rng)
        made += 1
    _score(child, head, made > 0, control, heads, population.errors[index])
