"""Random starting values for an equation's constants, on the scales that its rows suggest.

A size is handed down the equation from the target. A function's argument should be about 1, a factor should make
up what the other factor lacks, and a summand should be about as large as the other, or cancel it at some row.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..expressions.expression import Expression, evaluate, walk
from ..expressions.operators import OPERATORS

KEEP_SIGN = 0.75  # People write their equations so that most constants are positive.


def draw_starts(
    shape: Expression, columns: Mapping[Expression, np.ndarray], y: np.ndarray, count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return `count` values of each constant. `columns` holds the values of the other leaves."""
    draws = _Draws(columns, len(y), count, rng)
    with np.errstate(all="ignore"):
        draws.assign(shape, np.abs(rng.choice(y, count)))
    return draws.values


@dataclass
class _Draws:
    columns: Mapping[Expression, np.ndarray]
    rows: int
    count: int
    rng: np.random.Generator
    values: dict[str, np.ndarray] = field(default_factory=dict)

    def settled(self, node: Expression) -> bool:
        return all(leaf[1] in self.values for leaf in walk(node) if leaf[0] == "constant")

    def reads(self, node: Expression) -> bool:
        return not self.columns.keys().isdisjoint(walk(node))

    def order(self, node: Expression) -> list[int]:
        """Return the places of two operands: first one that is settled, or else one that reads the rows."""
        return sorted((1, 2), key=lambda i: (not self.settled(node[i]), not self.reads(node[i])))

    def extent(self, node: Expression) -> np.ndarray:
        """Return about how far a settled part ranges over the rows, or its magnitude if it is the same on all."""
        if not self.reads(node):
            return np.abs(self.sample(node))
        return np.ptp([self.sample(node) for _ in range(16)], axis=0) * 1.1

    def sample(self, node: Expression) -> np.ndarray:
        """Return a settled part's value for each start, each at a row of its own."""
        rows = self.rng.integers(self.rows, size=self.count)
        value = evaluate(node, lambda leaf: self.values[leaf[1]] if leaf[0] == "constant" else self.columns[leaf][rows])
        return value + np.zeros(self.count)

    def decades(self, low: float, high: float) -> np.ndarray:
        return 10 ** self.rng.uniform(low, high, self.count)

    def chance(self, share: float) -> np.ndarray:
        return self.rng.random(self.count) < share

    def assign(self, node: Expression, size: np.ndarray) -> None:
        """Draw the constants of a part so that its magnitude is about `size`."""
        if self.settled(node):
            return
        kind, size = node[0], np.where(np.isfinite(size) & (size > 0), size, 1.0)
        if kind == "constant":
            stray = np.where(self.chance(0.1), self.decades(-3, 3), 1.0)
            self.values[node[1]] = size * stray * np.where(self.chance(KEEP_SIGN), 1, -1)
        elif kind == "^":
            self.assign(node[2], self.decades(-0.6, 0.7))
            self.assign(node[1], size ** (1 / node[2][1]) if node[2][0] == "number" else self.decades(-0.5, 0.5))
        elif OPERATORS[kind].arity == 2:
            self.assign_pair(node, size)
        elif kind in ("neg", "abs", "sqrt"):
            self.assign(node[1], size**2 if kind == "sqrt" else size)
        elif kind in ("sin", "cos"):  # from a part of a turn across the rows, up to a turn for every two places
            places = max(2, *(len(np.unique(self.columns.get(part, ()))) for part in walk(node)))
            self.assign_angle(node[1], self.decades(0, math.log10(math.pi * (places - 1))))
        else:
            self.assign(node[1], self.decades(-1, 0 if kind in ("asin", "acos") else 1.3))

    def assign_angle(self, node: Expression, extent: np.ndarray) -> None:
        """Draw the constants of an angle so that it ranges over `extent`, however far from zero its inputs lie."""
        if self.settled(node) or not self.reads(node) or node[0] not in ("+", "-", "*", "/"):
            return self.assign(node, extent)
        if node[0] in ("+", "-"):
            for part in node[1:]:
                self.assign_angle(part, extent if self.reads(part) else self.rng.uniform(0, math.pi, self.count))
            return
        first, second = self.order(node)
        self.assign(node[first], np.ones(self.count))
        other = self.extent(node[first])
        self.assign_angle(
            node[second], extent / other if node[0] == "*" else other / extent if first == 1 else other * extent
        )

    def assign_pair(self, node: Expression, size: np.ndarray) -> None:
        """Settle one operand, preferably one that reads the rows, and size the other by it."""
        kind, order = node[0], self.order(node)
        first, second = (node[i] for i in order)
        self.assign(first, size if kind != "/" or order[0] == 1 else 1 / size)
        if self.settled(second):
            return
        other = self.sample(first)
        if kind == "*":
            self.assign(second, size / np.abs(other))
        elif kind == "/":
            self.assign(second, np.abs(other) / size if order[0] == 1 else np.abs(other) * size)
        elif second[0] == "constant":
            # As in x - c: a place among the rows, a place near them for their spread, or only their magnitude.
            near = other + np.where(self.chance(0.5), (other - self.sample(first)) * self.decades(-1, 0.7), 0.0)
            self.assign(second, np.abs(other) * self.decades(-1.5, 1.5))
            located = self.chance(0.3 if kind == "+" else 0.8) & np.isfinite(near)
            self.values[second[1]] = np.where(located, -near if kind == "+" else near, self.values[second[1]])
        else:
            self.assign(second, np.abs(other) * self.decades(-1.5, 1.5))
