"""Drafting the tree that an offspring will try next."""

from typing import Any

import numpy as np

from .._runtime.jit import kernel
from ..trees.chance import below
from ..trees.machine import evaluate
from ..trees.simd import LANES, fill, load, total
from ..trees.trends import EITHER, PLUS, ZERO, trend_of
from ..trees.variation import CLEAR, FRESH, GRAFT, HOIST, TUNE, Grammar, append, vary
from . import ridge
from .ridge import Heads
from .state import TERM_COST, Pool, Scratch, Table

_ATTEMPTS = 8  # at a blind change that respects the limits
_TUNING = 0.3  # the last part of a brood, which tunes the constants of the best so far
_NOVELTY = 0.1  # keeps a near copy of its source from seeming to gain much on the sliver where they differ


@kernel(inner=True)
def _correlate(
    values: np.ndarray, root_weights: np.ndarray, residual: np.ndarray, source: np.ndarray, weight: float
) -> tuple[float, float]:
    """Return z.r and the correlation of z with `source`, for z the standardised `values`, in one pass."""
    guess = total(load(values, 0)) / LANES
    first = fill(values, 0.0)
    second = match = overlap = first
    for i in range(0, len(root_weights), LANES):
        shifted = (load(values, i) - guess) * load(root_weights, i)
        first += shifted * load(root_weights, i)
        second += shifted * shifted
        match += shifted * load(residual, i)
        overlap += shifted * load(source, i)
    variance = total(second) / weight - (total(first) / weight) ** 2
    scale = 1 / np.sqrt(variance) if variance > (ridge.FLAT * (1 + abs(guess))) ** 2 else np.nan
    return total(match) * scale, total(overlap) * scale / weight


@kernel(inline=True)
def propose(
    move: int,
    slot: int,
    head: int,
    rows: np.ndarray,
    donors: np.ndarray,
    new: int,
    control: Any,
    grammar: Grammar,
    table: Table,
    pool: Pool,
    heads: Heads,
    scratch: Scratch,
) -> float:
    """Put a variant of the tree in `slot` in row `new` of the pool, and start `scratch.update` for it.

    Blind variation takes the first that respects the limits. Greedy variation takes the best of a
    brood, judged in O(n) by how well each matches the residual, beside its source or in its place.

    Returns what the head's trees leave of its sum of squares, plus the penalty, or 0 if there is no usable variant.
    """
    members, count, weight = heads.members[head], heads.used[head], control.weight
    out, trial, memory, rng = pool.nodes[new], scratch.draft, heads.memory[head], scratch.rng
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
        donor_nodes = pool.nodes[donor, : pool.length[donor]]
        size = vary(TUNE if tuning else move, source, donor_nodes, trial, grammar, memory, rng)
        trend = (
            trend_of(trial, size, table.trends, table.rules, scratch.operands) if size and len(table.trends) else ZERO
        )
        if size == 0 or trend == EITHER:
            continue
        offset = evaluate(trial, size, table.arena, control.stride, control.rows, scratch.stack, scratch.operands)
        if not screening:
            length = append(out, 0, trial, 0, size)
            break
        match, overlap = _correlate(table.arena[offset:], table.root_weights, rows[target], pool.outputs[old], weight)
        overlap /= pool.deviation[old]
        beta = heads.inverse[head, len(members) + target, slot] * pool.deviation[old] if old else 0.0
        gain = (match + beta * overlap * weight) ** 2 / weight - beta**2 * weight + node_price * pool.cost[old]
        if move != TUNE and move != HOIST:
            gain = max(gain, match**2 / (weight * (1 + _NOVELTY - overlap**2) + control.penalty))
        gain -= node_price * (size + TERM_COST)
        if gain > best and (trend == ZERO or (trend == PLUS) == (match + beta * overlap * weight > 0)):
            best, best_slot, length = gain, slot, append(out, 0, trial, 0, size)
        else:
            offset = -1
    if length == 0:
        return 0.0
    if offset < 0:
        offset = evaluate(out, length, table.arena, control.stride, control.rows, scratch.stack, scratch.operands)
    z = pool.outputs[new]
    _, scale, pool.deviation[new] = ridge.standardise(
        table.arena[offset:], table.root_weights, weight, control.damping, z
    )
    if not scale >= 0:
        return 0.0
    pool.length[new], pool.cost[new] = length, length + TERM_COST if scale else 0
    left = ridge.project(z, control.rows, pool.outputs, members, count, heads.inverse[head], rows, scratch.update)
    left += control.penalty
    return left if left > 0.5 * control.penalty else 0.0  # Only rounding can bring it below the penalty.
