"""Gaussian bumps as a table of numbers, which a language runs through in one loop or join.

A bump is `exp(-sum((p*column + q)**2))`. Multiplied out, its exponent is linear in a few features: each column and its
square, or for all the columns that look up one category, an indicator of each level if those are fewer.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...expressions.expression import GAP, OTHER, Expression
from ...expressions.operators import MAX_EXPONENT
from ...trees.layout import column_of, constants, opcode
from ...trees.operators import COLUMN, INSTRUCTIONS
from ..columns import Lookup
from ..model import Model

FLOOR = -MAX_EXPONENT
_CHAIN = "column affine square (column add_square )*"
_SHAPE = re.compile(f"{_CHAIN}({_CHAIN}add )*neg exp")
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


def tabulate(model: Model, columns: list[Expression]) -> tuple[list[Bumps], list[int]]:
    """Return a table for each set of bumps on the same columns, and the other trees. Indicators join the `columns`."""
    alike = defaultdict(list)
    for i in np.flatnonzero((model.bounds[:, 0] <= np.exp(FLOOR)) & (model.bounds[:, 1] >= 1)).tolist():
        codes = model.trees[i] & 0xFF
        alike[np.where(codes == COLUMN, model.trees[i], codes).tobytes()].append(i)
    tables, tabulated = [], set()
    for members in (np.array(members) for members in alike.values() if len(members) >= _FEWEST):
        nodes = model.trees[members[0]].tolist()
        if not _SHAPE.fullmatch(" ".join(INSTRUCTIONS[opcode(node)].name for node in nodes)):
            continue
        leaves = [at for at, node in enumerate(nodes) if opcode(node) == COLUMN]
        p, q = constants(np.array([model.trees[i] for i in members])[:, np.add(leaves, 1)])
        near = np.sum(q**2, axis=1) <= _FARTHEST
        if near.any():
            read = [column_of(nodes[at]) for at in leaves]
            features, exponents = _multiplied_out(model, read, p[near], q[near], columns)
            tables.append(Bumps(features, exponents, model.weights[members[near]]))
            tabulated.update(members[near].tolist())
    return tables, [i for i in range(len(model.trees)) if i not in tabulated]


def _multiplied_out(
    model: Model, read: Sequence[int], p: np.ndarray, q: np.ndarray, columns: list[Expression]
) -> tuple[list[Expression], np.ndarray]:
    features: list[Expression] = []
    constant, slopes, left = np.zeros(len(p)), [], set(range(len(read)))
    for index, places, values in _categories(model, read):
        distinct, kinds = np.unique(values, axis=0, return_inverse=True)
        if len(distinct) > 2 * len(places):
            continue
        squares = np.sum((p[:, None, places] * distinct + q[:, None, places]) ** 2, axis=2)
        kind_of = dict(zip([*range(len(values) - 2), GAP, OTHER], kinds.ravel().tolist(), strict=True))
        constant += squares[:, kind_of[OTHER]]
        for kind in sorted(set(kind_of.values()) - {kind_of[OTHER]}):
            features.append(("column", len(columns)))
            columns.append(("lookup", index, tuple((level, 1.0) for level in kind_of if kind_of[level] == kind), 0.0))
            slopes.append(squares[:, kind] - squares[:, kind_of[OTHER]])
        left -= set(places)
    for j in sorted(left):
        column = "column", read[j]
        features += [column, ("*", column, column)]
        slopes += [2 * p[:, j] * q[:, j], p[:, j] ** 2]
        constant += q[:, j] ** 2
    return features, -np.column_stack([constant, *slopes])


def _categories(model: Model, read: Sequence[int]) -> Iterator[tuple[int, list[int], np.ndarray]]:
    """Yield each category, the places of its lookups among those `read`, and their values: (codes, lookups)."""
    found: dict[int, dict[int, tuple[float, ...]]] = defaultdict(dict)
    for place, j in enumerate(read):
        if isinstance(column := model.columns[j], Lookup):
            found[column.input][place] = column.values
    for index, lookups in found.items():
        yield index, list(lookups), np.transpose(list(lookups.values()))
