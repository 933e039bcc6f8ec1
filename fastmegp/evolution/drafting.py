"""Drafting the tree that an offspring will try next."""

from typing import Any

import numpy as np

from .._runtime.jit import kernel
from ..trees.chance import below, uniform
from ..trees.machine import evaluate
from ..trees.simd import LANES, fill, load, total
from ..trees.variation import CLEAR, CROSS, FRESH, GRAFT, HOIST, REGROW, TUNE, Grammar, append, vary
from . import ridge
from .ridge import Heads
from .state import TERM_COST, Pool, Table

_MUTATIONS = np.repeat([GRAFT, FRESH, TUNE, REGROW, HOIST, CLEAR], [18, 6, 6, 4, 2, 1])
_ATTEMPTS = 8  # at a blind change that respects the limits
_TUNING = 0.3  # the last part of a brood, which tunes the constants of the best so far
_NOVELTY = 0.1  # keeps a near copy of its source from promising much on the sliver where they differ


@kernel(inline=True)
def greedy_move(control: Any, rng: np.ndarray) -> int:
    crossing = uniform(rng) * (control.crossover + control.mutation) < control.crossover
    return CROSS if crossing else _MUTATIONS[below(rng, len(_MUTATIONS))]


@kernel(inner=True)
def _promise(
    values: np.ndarray, root: np.ndarray, residual: np.ndarray, source: np.ndarray, weight: float
) -> tuple[float, float]:
    """Return z.r and the correlation of z with `source`, for z the standardised `values`, in one pass."""
    guess = total(load(values, 0)) / LANES
    first = fill(values, 0.0)
    second = match = overlap = first
    for i in range(0, len(root), LANES):
        shifted = (load(values, i) - guess) * load(root, i)
        first += shifted * load(root, i)
        second += shifted * shifted
        match += shifted * load(residual, i)
        overlap += shifted * load(source, i)
    variance = total(second) / weight - (total(first) / weight) ** 2
    scale = 1 / np.sqrt(variance) if variance > (ridge.FLAT * (1 + abs(guess))) ** 2 else np.nan
    return total(match) * scale, total(overlap) * scale / weight


@kernel(inline=True)
def draft(
    move: int,
    slot: int,
    head: int,
    rows: np.ndarray,
    donors: np.ndarray,
    out: np.ndarray,
    stack: int,
    control: Any,
    grammar: Grammar,
    table: Table,
    pool: Pool,
    heads: Heads,
    drafts: np.ndarray,
    rng: np.ndarray,
) -> tuple[int, int]:
    """Write a variant of the tree in `slot` to `out`; return its length, or 0, and the offset of its values.

    Blind variation takes the first that respects the limits. Greedy variation takes the best of a
    brood, judged in O(n) by how well each matches the residual, beside its source or in its place.
    """
    members, count, weight = heads.members[head], heads.used[head], control.weight
    trial, operands, habits = drafts[0], drafts[1], heads.habits[head]
    screening = control.steps > 0 and move != CLEAR
    brood = _ATTEMPTS if not screening else 2 if move == HOIST else control.brood
    target = below(rng, len(rows) - 1)
    node_price = control.price * heads.loss[head] * weight  # in squared error
    best, best_slot, length, offset = -np.inf, slot, 0, -1
    for attempt in range(brood):
        tuning = length > 0 and move != HOIST and attempt >= (1 - _TUNING) * brood
        slot = below(rng, count) if move == GRAFT and not tuning else best_slot
        old = members[slot] if move != FRESH else 0  # Pool row 0 is a constant.
        family = donors[below(rng, len(donors))] if len(donors) else head
        donor = heads.members[family, below(rng, heads.used[family])] if heads.used[family] else 0
        source = out[:length] if tuning else pool.nodes[old, : pool.length[old]]
        gift = pool.nodes[donor, : pool.length[donor]]
        size = vary(TUNE if tuning else move, source, gift, trial, grammar, habits, rng)
        if size == 0:
            continue
        offset = evaluate(trial, size, table.arena, control.stride, control.rows, stack, operands)
        if not screening:
            return append(out, 0, trial, 0, size), offset
        match, overlap = _promise(table.arena[offset:], table.root, rows[target], pool.outputs[old], weight)
        overlap /= pool.deviation[old]
        beta = heads.inverse[head, len(members) + target, slot] * pool.deviation[old] if old else 0.0
        promise = (match + beta * overlap * weight) ** 2 / weight - beta**2 * weight + node_price * pool.cost[old]
        if move != TUNE and move != HOIST:
            promise = max(promise, match**2 / (weight * (1 + _NOVELTY - overlap**2) + control.penalty))
        promise -= node_price * (size + TERM_COST)
        if promise > best:
            best, best_slot, length = promise, slot, append(out, 0, trial, 0, size)
        else:
            offset = -1
    if length and offset < 0:
        offset = evaluate(out, length, table.arena, control.stride, control.rows, stack, operands)
    return length, offset
