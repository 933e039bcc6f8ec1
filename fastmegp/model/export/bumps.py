"""Gaussian bumps as a table of numbers, which a language runs through in one loop or join.

A bump is `exp(-sum((p*column + q)**2))`. Multiplied out, its exponent is linear in a few features: each column and its
square, or for all the columns that look up one category, an indicator of each level if those are fewer.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...expressions.expression import GAP, OTHER, Expression
from ...expressions.operators import MAX_EXPONENT
from ...trees.layout import column_of, constants, opcode
from ...trees.operators import COLUMN, INSTRUCTIONS
from ..columns import Lookup
from ..model import Model

FLOOR = -MAX_EXPONENT
_SHAPE = re.compile("column affine square (column add_square )*neg exp")
_MOST_COLUMNS = 36  # in one table
_FEWEST = 8  # bumps that are worth a table
_FARTHEST = 1e6  # Multiplying out loses about 1e-16 of sum(q**2), so a bump with more stays a tree.


@dataclass(frozen=True)
class Bumps:
    """Adds `exp(max(exponents @ [1, *features], FLOOR)) @ weights` to the totals."""

    features: list[Expression]  # of derived columns
    exponents: np.ndarray  # (bumps, 1 + features)
    weights: np.ndarray  # (bumps, totals)

    def table(self) -> np.ndarray:
        """Return a row for each bump: its exponent's coefficients, and then its weights."""
        return np.hstack([self.exponents, self.weights])


def lines(table: np.ndarray) -> list[str]:
    """Return each row as numbers between commas."""
    return [",".join(map(repr, row)) for row in table.tolist()]


class _Bump(NamedTuple):
    tree: int
    columns: list[int]
    p: np.ndarray
    q: np.ndarray


def tabulate(model: Model, columns: list[Expression]) -> tuple[list[Bumps], list[int]]:
    """Return tables of the model's bumps, and its other trees. The indicators of levels join the `columns`."""
    groups: list[tuple[set[int], list[_Bump]]] = []
    for bump in _bumps(model):  # Each fold has columns of its own, of which each of its bumps reads some.
        own = set(bump.columns)
        fitting = [group for group in groups if own & group[0] and len(own | group[0]) <= _MOST_COLUMNS]
        if not fitting:
            groups.append((own, []))
        read, members = min(fitting or groups[-1:], key=lambda group: len(own - group[0]))
        read |= own
        members.append(bump)
    groups = [(read, members) for read, members in groups if len(members) >= _FEWEST]
    tabulated = {bump.tree for _, members in groups for bump in members}
    tables = [_multiplied_out(model, sorted(read), members, columns) for read, members in groups]
    return tables, [i for i in range(len(model.trees)) if i not in tabulated]


def _bumps(model: Model) -> Iterator[_Bump]:
    """Yield the trees that are bumps, and that their clamps leave alone."""
    for i in np.flatnonzero((model.bounds[:, 0] <= np.exp(FLOOR)) & (model.bounds[:, 1] >= 1)).tolist():
        nodes = model.trees[i].tolist()
        if _SHAPE.fullmatch(" ".join(INSTRUCTIONS[opcode(node)].name for node in nodes)):
            leaves = [at for at, node in enumerate(nodes) if opcode(node) == COLUMN]
            p, q = np.transpose([constants(nodes[at + 1]) for at in leaves])
            if q @ q <= _FARTHEST:
                yield _Bump(i, [column_of(nodes[at]) for at in leaves], p, q)


def _multiplied_out(model: Model, read: list[int], members: Sequence[_Bump], columns: list[Expression]) -> Bumps:
    linear, quadratic = np.zeros((2, len(members), len(read)))
    for row, bump in enumerate(members):
        np.add.at(linear[row], np.searchsorted(read, bump.columns), 2 * bump.p * bump.q)
        np.add.at(quadratic[row], np.searchsorted(read, bump.columns), bump.p**2)
    features: list[Expression] = []
    constant, slopes, left = np.array([bump.q @ bump.q for bump in members]), [], set(range(len(read)))
    for index, places, values in _categories(model, read):
        distinct, kinds = np.unique(values, axis=0, return_inverse=True)
        if len(distinct) > 2 * len(places):
            continue
        sums = linear[:, places] @ distinct.T + quadratic[:, places] @ distinct.T**2
        kind_of = dict(zip([*range(len(values) - 2), GAP, OTHER], kinds.ravel().tolist(), strict=True))
        constant += sums[:, kind_of[OTHER]]
        for kind in sorted(set(kind_of.values()) - {kind_of[OTHER]}):
            features.append(("column", len(columns)))
            columns.append(("lookup", index, tuple((level, 1.0) for level in kind_of if kind_of[level] == kind), 0.0))
            slopes.append(sums[:, kind] - sums[:, kind_of[OTHER]])
        left -= set(places)
    for j in sorted(left):
        column = "column", read[j]
        features += [column, ("*", column, column)]
        slopes += [linear[:, j], quadratic[:, j]]
    return Bumps(features, 0.0 - np.column_stack([constant, *slopes]), model.weights[[bump.tree for bump in members]])


def _categories(model: Model, read: Sequence[int]) -> Iterator[tuple[int, list[int], np.ndarray]]:
    """Yield each category, the places of its lookups among those `read`, and their values: (codes, lookups)."""
    found: dict[int, dict[int, tuple[float, ...]]] = defaultdict(dict)
    for place, j in enumerate(read):
        if isinstance(column := model.columns[j], Lookup):
            found[column.input][place] = column.values
    for index, lookups in found.items():
        yield index, list(lookups), np.transpose(list(lookups.values()))
