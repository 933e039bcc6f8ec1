"""Shapley values of trees and of bumps, on one block of rows.

The arena is a row of `STRIDE` values for each column, then as many for the reference, then `2 * MAX_NODES` of scratch.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._runtime.jit import kernel
from ...trees.layout import MAX_NODES, column_of, constants, opcode
from ...trees.machine import apply
from ...trees.operators import ARITY, COLUMN
from ...trees.simd import DOUBLE_LANES, exp, fill, load, maximum, minimum, store

BLOCK = 256
STRIDE = BLOCK + 8  # A power of two would put every row in the same sets of the cache.
_FAINTEST = 40.0  # A factor below exp(-40) is lost in rounding, and smaller ones would lead to slow, subnormal numbers.


class Games(NamedTuple):
    """A model's trees, and who plays in each."""

    nodes: np.ndarray
    starts: np.ndarray  # (trees + 1,) in `nodes`
    seats: np.ndarray  # for each node that reads a column, its owner's place among the tree's players
    players: np.ndarray  # columns of the user's table, tree by tree
    firsts: np.ndarray  # (trees + 1,) in `players`
    bounds: np.ndarray
    weights: np.ndarray


@kernel(inline=True)
def _pay(games: Games, term: int, arena: np.ndarray, gains: int, rows: int, out: np.ndarray) -> None:
    """Add a tree's values, which have a row for each player from `gains` on, to `out` (inputs, outputs, rows)."""
    for seat in range(games.firsts[term + 1] - games.firsts[term]):
        player = games.players[games.firsts[term] + seat]
        for output in range(out.shape[1]):
            weight = games.weights[term, output]
            for i in range(0, rows if weight else 0, DOUBLE_LANES):
                gain = load(arena, gains + seat * STRIDE + i)
                store(out, (player, output, i), load(out, (player, output, i)) + gain * weight)


@kernel(strict=True)
def play_trees(
    games: Games,
    terms: np.ndarray,
    flips: np.ndarray,
    shares: np.ndarray,
    arena: np.ndarray,
    columns: int,
    rows: int,
    out: np.ndarray,
) -> None:
    """Follow a `Walk` for each tree. A step computes again only the nodes above the player who has moved."""
    places, readers = np.empty(MAX_NODES, np.int64), np.empty(MAX_NODES, np.int64)
    lefts, stack = np.empty(MAX_NODES, np.int64), np.empty(MAX_NODES, np.int64)
    gains = (2 * columns + MAX_NODES) * STRIDE
    for term in terms:
        first, length, top = games.starts[term], games.starts[term + 1] - games.starts[term], 0
        for n in range(length):
            code = opcode(games.nodes[first + n])
            top -= ARITY[code]
            lefts[n], places[n] = stack[top] if ARITY[code] else n, (2 * columns + n) * STRIDE
            readers[n] = 1 << games.seats[first + n] if code == COLUMN else 0  # a bit for each player below the node
            if ARITY[code]:
                readers[n] = readers[lefts[n]] | readers[n - 1]
            stack[top] = n
            top += 1
        members = 0
        for step in range(len(flips)):
            moved = 1 << flips[step] if step else 0
            members ^= moved
            for n in range(length):
                node = games.nodes[first + n]
                if step and not readers[n] & moved:
                    continue
                if opcode(node) == COLUMN:
                    places[n] = (column_of(node) + (0 if readers[n] & members else columns)) * STRIDE
                else:
                    p, q = constants(node)
                    apply(opcode(node), arena, places[n], places[lefts[n]], places[max(n - 1, 0)], rows, p, q)
            root, low, high = places[length - 1], games.bounds[term, 0], games.bounds[term, 1]
            for i in range(0, rows, DOUBLE_LANES):
                worth = minimum(maximum(load(arena, root + i), low), high)
                for seat in range(shares.shape[1]):
                    at, share = gains + seat * STRIDE + i, shares[step, seat]
                    if not step:
                        store(arena, at, worth * share)
                    elif share:
                        store(arena, at, load(arena, at) + worth * share)
        _pay(games, term, arena, gains, rows, out)


@kernel(strict=True)
def play_bumps(
    games: Games,
    terms: np.ndarray,
    points: np.ndarray,
    shares: np.ndarray,
    arena: np.ndarray,
    columns: int,
    rows: int,
    out: np.ndarray,
) -> None:
    """A bump has a factor for each player, which is b at the reference and b + d at the row.

    A player's value is its d times the integral over t from 0 to 1 of the product of the others' b + t d. That is a
    polynomial, which the quadrature of `points` and `shares` integrates exactly.
    """
    base, gains = np.empty(MAX_NODES), (2 * columns + MAX_NODES) * STRIDE
    changes = 2 * columns * STRIDE
    before = changes + MAX_NODES * DOUBLE_LANES
    sums = before + MAX_NODES * DOUBLE_LANES
    for term in terms:
        size = games.firsts[term + 1] - games.firsts[term]
        for seat in range(size):
            base[seat] = 0.0
            for i in range(0, rows, DOUBLE_LANES):
                store(arena, gains + seat * STRIDE + i, fill(arena, 0.0))
        for n in range(games.starts[term], games.starts[term + 1]):
            if opcode(games.nodes[n]) == COLUMN:
                (p, q), column, seat = constants(games.nodes[n + 1]), column_of(games.nodes[n]), games.seats[n]
                base[seat] -= (arena[(columns + column) * STRIDE] * p + q) ** 2
                for i in range(0, rows, DOUBLE_LANES):
                    at, distance = gains + seat * STRIDE + i, load(arena, column * STRIDE + i) * p + q
                    store(arena, at, load(arena, at) - distance * distance)
        for seat in range(size):
            base[seat] = math.exp(max(base[seat], -_FAINTEST))
        for i in range(0, rows, DOUBLE_LANES):
            for seat in range(size):
                factor = exp(maximum(load(arena, gains + seat * STRIDE + i), -_FAINTEST))
                store(arena, changes + seat * DOUBLE_LANES, factor - base[seat])
                store(arena, sums + seat * DOUBLE_LANES, fill(arena, 0.0))
            for point in range(len(points)):
                t, product = points[point], fill(arena, shares[point])
                for seat in range(size):
                    store(arena, before + seat * DOUBLE_LANES, product)
                    product = product * (load(arena, changes + seat * DOUBLE_LANES) * t + base[seat])
                product = fill(arena, 1.0)
                for seat in range(size - 1, -1, -1):
                    at = seat * DOUBLE_LANES
                    store(arena, sums + at, load(arena, sums + at) + load(arena, before + at) * product)
                    product = product * (load(arena, changes + at) * t + base[seat])
            for seat in range(size):
                at = seat * DOUBLE_LANES
                store(arena, gains + seat * STRIDE + i, load(arena, sums + at) * load(arena, changes + at))
        _pay(games, term, arena, gains, rows, out)
