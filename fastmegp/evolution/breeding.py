"""Making one offspring: its parent's head, changed one tree at a time.

The paper's variation is blind: a crossover, a mutation or both, each replacing the tree it varied.
The greedy variation tries several changes in turn. Each is the best of a brood screened against the
residual, takes whichever slot suits it best, and stays only if fitness improves.
"""

from typing import Any

import numpy as np

from .._runtime.jit import kernel
from ..trees.chance import below, start_stream, uniform
from ..trees.simd import SHORT_LANES, load_short, store
from ..trees.variation import CROSS, FRESH, HABITS, REGROW, Grammar, append, remember
from . import ridge
from .drafting import draft, greedy_move
from .ridge import Heads
from .state import BIRTH, HEAD, PARENT, TERM_COST, People, Pool, Scratch, Table


@kernel(inner=True)
def _inherit(heads: Heads, parent: int, head: int, with_habits: bool) -> None:
    """Copy all of a head but its rows, which are read from the parent until the first change."""
    heads.used[head], heads.loss[head], heads.size[head] = heads.used[parent], heads.loss[parent], heads.size[parent]
    append(heads.members[head], 0, heads.members[parent], 0, heads.used[parent])
    for j in range(heads.inverse.shape[1]):
        for i in range(0, heads.inverse.shape[2], SHORT_LANES):
            store(heads.inverse, (head, j, i), load_short(heads.inverse, (parent, j, i)))
    for kind in range(3 if with_habits else 0):
        for i in range(0, HABITS, SHORT_LANES):
            store(heads.habits, (head, kind, i), load_short(heads.habits, (parent, kind, i)))


@kernel(inner=True)
def breed(
    seat: int,
    worker: int,
    control: Any,
    grammar: Grammar,
    table: Table,
    pool: Pool,
    heads: Heads,
    people: People,
    scratch: Scratch,
) -> None:
    """Breed and score the offspring in `seat`. Doing so again gives the same offspring.

    Its head and trees go to the places reserved for the seat or, if it has none, to the worker's.
    """
    parent, head = people.links[seat, PARENT], people.links[seat, HEAD]
    spare = people.spare[seat if head >= 0 else len(people.links) + worker]
    if head < 0:
        head = 1 + worker
    n, weight, targets = control.rows, control.weight, heads.rows.shape[1] - 1
    rng, drafts, donors = scratch.rng[worker], scratch.drafts[worker], people.parents[: control.elites]
    small, matches = scratch.small[worker], scratch.small[worker, 4, :targets]
    members, inverse, habits = heads.members[head], heads.inverse[head], heads.habits[head]
    stack = control.stacks + worker * control.stack_size
    greedy, founding = control.steps > 0, control.generation == 0

    start_stream(rng, control.seed, control.generation, people.links[seat, BIRTH])
    crossing = np.int64(uniform(rng) < control.crossover)
    changes = len(members) if founding else crossing + np.int64(uniform(rng) < control.mutation)
    people.scores[seat, 0] = people.scores[seat, 1] = np.inf
    if not (changes or greedy):
        return
    _inherit(heads, parent, head, greedy)
    current = parent  # whose rows are up to date
    made = 0
    for change in range(control.steps if greedy else changes):
        count = heads.used[head]
        slot = count if founding and not greedy else below(rng, count)
        move = greedy_move(control, rng) if greedy else CROSS if change < crossing else REGROW
        if slot == count or (greedy and pool.cost[members[slot]] == 0):
            move = FRESH
        new, rows = spare[made], heads.rows[current]
        length, offset = draft(
            move, slot, head, rows, donors, pool.nodes[new], stack, control, grammar, table, pool, heads, drafts, rng
        )
        if length == 0:
            continue
        z = pool.outputs[new]
        _, scale, pool.deviation[new] = ridge.standardise(table.arena[offset:], table.root, weight, control.damping, z)
        if not scale >= 0:
            continue
        pool.length[new], pool.cost[new] = length, length + TERM_COST if scale else 0

        left = ridge.project(z, n, pool.outputs, members, count, inverse, rows, small, matches) + control.penalty
        if not left > 0.5 * control.penalty:  # Only rounding can bring it below the penalty.
            continue
        allowance = -control.temperature * np.log(1 - uniform(rng)) if greedy else 0.0
        if greedy:
            best, node_price = -np.inf, control.price * heads.loss[head] * weight
            for j in range(min(count + 1, len(members))):
                freed = pool.cost[members[j]] if j < count else 0
                gain = ridge.saving(j, left, inverse, small, matches) + node_price * (freed - pool.cost[new])
                if gain > best and (scale or freed):
                    best, slot = gain, j
            if not best > (1e-6 - allowance) * heads.loss[head] * weight:
                continue
        out = scratch.trial[worker] if greedy else heads.rows[head]
        partial = scratch.partial[worker]
        ridge.replace_rows(z, n, slot, left, pool.outputs, members, count, inverse, rows, small, matches, partial, out)
        growth = pool.cost[new] - (pool.cost[members[slot]] if slot < count else 0)
        if greedy:
            loss = ridge.leave_one_out(out, n, z, 0) / weight
            if not np.log(loss / heads.loss[head]) + control.price * growth < allowance:
                continue
            heads.loss[head] = loss
            for t in range(targets + 1):
                ridge.copy(out[t], heads.rows[head, t], n)
            remember(pool.nodes[new], length, habits, rng)
        members[slot] = new
        heads.used[head] = max(count, slot + 1)
        heads.size[head] += growth
        if greedy or change + 1 < changes or people.links[seat, HEAD] >= 0:  # else nobody will read it
            ridge.replace_inverse(slot, heads.used[head], inverse, small, matches)
        current = head
        made += 1

    if made == 0:
        if not founding:
            return  # A copy of its parent would be dropped as a duplicate.
        for t in range(targets + 1):
            ridge.copy(heads.rows[parent, t], heads.rows[head, t], n)
    loss = ridge.leave_one_out(heads.rows[head], n, people.errors[seat], control.mapped_rows) / weight
    if loss < np.inf:
        heads.loss[head] = people.scores[seat, 0] = loss
        people.scores[seat, 1] = np.log(loss + 1e-30) + control.price * heads.size[head]
