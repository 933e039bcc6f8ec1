"""Orders in which to visit a game's coalitions, so that each differs from the last by one player."""

from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

MAX_EXACT = 10  # players whose coalitions are all visited
_ORDERS = 8


class Walk(NamedTuple):
    """It starts from the empty coalition. A player's value is the sum of the worths, each times its share."""

    flips: np.ndarray  # (steps,) the player who joins or leaves before each visit; -1 before the first
    shares: np.ndarray  # (steps, players)


@cache
def walk(players: int) -> Walk:
    """Return the walk for Shapley values or, among more than `MAX_EXACT` players, for an estimate that adds up."""
    return _every_coalition(players) if players <= MAX_EXACT else _paired_orders(players)


def _every_coalition(players: int) -> Walk:
    steps = np.arange(2**players)
    members = (steps ^ steps >> 1)[:, None] >> np.arange(players) & 1  # the Gray code
    others = members.sum(axis=1, keepdims=True) - members
    chances = np.array([1 / (players * comb(players - 1, count)) for count in range(players)])
    flips = np.append(-1, np.diff(members, axis=0).nonzero()[1])
    return Walk(flips.astype(np.int64), (2 * members - 1) * chances[others])


def _paired_orders(players: int) -> Walk:
    """The players join in some order, and then leave in it, which stands for joining in the opposite one."""
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(players), (_ORDERS, 1)), axis=1)
    flips, signs = np.tile(orders, 2).ravel(), np.tile(np.repeat([0.5, -0.5], players), _ORDERS) / _ORDERS
    shares, before = np.zeros((len(flips) + 1, players)), np.arange(len(flips))
    shares[before, flips] -= signs
    shares[before + 1, flips] += signs
    return Walk(np.append(-1, flips).astype(np.int64), shares)
