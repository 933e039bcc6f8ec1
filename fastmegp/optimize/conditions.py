"""Conditions on a point's values, as constraints and `when=` state them. They are data, and are never run.

Negations are pushed into the comparisons when a condition is read. So a comparison that does not apply, because its
dimensions are switched off, can simply count as true in a constraint and as false in a `when`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..expressions.expression import Expression, evaluate

EXACT = 1e-11  # the tolerance of a comparison, as a share of the size of its terms


class Rows(NamedTuple):
    """Points as conditions see them. Each array has a row per point and a column per dimension."""

    values: np.ndarray  # in the dimensions' own units; for a category, the choice if it is a number
    choices: np.ndarray  # the index of each category's choice
    active: np.ndarray

    def leaf(self, node: Expression) -> np.ndarray:
        return self.values[:, node[1]]


class Term(NamedTuple):
    """One term of a sum. It counts as zero where one of its `axes` is switched off."""

    weight: float
    expression: Expression
    axes: tuple[int, ...]

    def applies(self, rows: Rows) -> np.ndarray:
        return np.all(rows.active[:, self.axes], axis=1)


@dataclass(frozen=True)
class Comparison:
    """Says that the terms add up to zero, or to less, or to either."""

    terms: tuple[Term, ...]
    sign: str  # "==", "<" or "<="
    sides: tuple[tuple[int, ...], ...]  # the axes of each side that has no constant term
    least_size: float  # the rounding errors of a value near zero follow its range, not itself
    weighed: bool  # whether it ties several amounts together, which rounding by hand would disturb

    @property
    def axes(self) -> set[int]:
        return {axis for term in self.terms for axis in term.axes}

    def applies(self, rows: Rows) -> np.ndarray:
        """Say where each side has something that is switched on."""
        applies = np.ones(len(rows.values), dtype=bool)
        for side in self.sides:
            applies &= rows.active[:, side].any(axis=1)
        return applies

    def excess(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of the terms, and that of their sizes."""
        parts, masked = np.empty((len(self.terms), len(rows.values))), not rows.active.all()
        with np.errstate(all="ignore"):
            for part, term in zip(parts, self.terms, strict=True):
                part[:] = term.weight * evaluate(term.expression, rows.leaf)
                if masked:
                    part[~term.applies(rows)] = 0
            return parts.sum(axis=0), np.nan_to_num(np.abs(parts).sum(axis=0), posinf=0) + self.least_size

    def holds(self, rows: Rows, otherwise: bool, slack: float = 0.0) -> np.ndarray:
        excess, size = self.excess(rows)
        tolerance = size * (EXACT + slack * self.weighed)
        if self.sign == "<":
            holds = excess < -EXACT * size
        else:
            holds = (np.abs(excess) if self.sign == "==" else excess) <= tolerance
        return np.where(self.applies(rows), holds, otherwise)

    def demands(self, rows: Rows, where: np.ndarray, rng: np.random.Generator) -> Iterator["Demand"]:
        yield Demand(self, where & self.applies(rows))


@dataclass(frozen=True)
class Among:
    """Says that a category takes one of some of its choices."""

    axis: int
    allowed: tuple[bool, ...]

    @property
    def axes(self) -> set[int]:
        return {self.axis}

    def holds(self, rows: Rows, otherwise: bool, slack: float = 0.0) -> np.ndarray:
        return np.where(rows.active[:, self.axis], np.take(self.allowed, rows.choices[:, self.axis]), otherwise)

    def demands(self, rows: Rows, where: np.ndarray, rng: np.random.Generator) -> Iterator["Demand"]:
        yield Demand(self, where & ~self.holds(rows, True))


@dataclass(frozen=True)
class Junction:
    """Says that `every` part holds, or else that at least one does."""

    every: bool
    parts: tuple["Condition", ...]

    @property
    def axes(self) -> set[int]:
        return {axis for part in self.parts for axis in part.axes}

    def holds(self, rows: Rows, otherwise: bool, slack: float = 0.0) -> np.ndarray:
        holds = np.full(len(rows.values), self.every)
        for part in self.parts:
            holds = (np.logical_and if self.every else np.logical_or)(holds, part.holds(rows, otherwise, slack))
        return holds

    def demands(self, rows: Rows, where: np.ndarray, rng: np.random.Generator) -> Iterator["Demand"]:
        """Yield what would make it hold. Of alternatives, each row takes one that holds already, or any."""
        if not self.every:
            taken = np.argmax([part.holds(rows, True) + rng.random(len(where)) for part in self.parts], axis=0)
        for index, part in enumerate(self.parts):
            yield from part.demands(rows, where if self.every else where & (taken == index), rng)


Condition = Comparison | Among | Junction


class Demand(NamedTuple):
    """A simple condition, and the rows that are to meet it."""

    condition: Comparison | Among
    where: np.ndarray
