"""The operators' unit rules for one formula, as linear equations in the units that are not known.

A unit is a vector of exponents. Wherever a formula could hide a factor with a unit, such as an unwritten
coefficient of 1, the equations have a *slot*: one more unknown, which is kept only if they need it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..expressions.expression import Expression, evaluate, is_indicator, size, walk
from ..expressions.operators import OPERATORS

Path = tuple[int, ...]  # the operands to follow from the root to a node
TOLERANCE = 1e-7


@dataclass(frozen=True)
class Slot:
    """A node that may be multiplied by a unit."""

    path: Path
    node: Expression
    parent: str  # the operator above it, or "" at the root
    column: int


class Equations:
    """`matrix @ unknowns = known`, with a row for each rule and a column of `known` for each named unit.

    `inputs` and `target` are exponents of the named units, NaN where not known. `meaning` takes such exponents to
    zero exactly when they cancel, as J s²/(kg m²) does. `exponents` holds the values of the constants in powers;
    without them, such a power may have any unit.
    """

    def __init__(
        self,
        shape: Expression,
        inputs: np.ndarray,
        target: np.ndarray,
        meaning: np.ndarray,
        exponents: Mapping[str, float] | None,
    ) -> None:
        self._inputs, self._meaning, self._exponents = inputs, meaning, exponents
        self._named, self._width = len(target), len(target) + 2 * size(shape) + 1
        self._zeros: list[np.ndarray] = []  # exponents of the named units and then of the unknowns
        self.columns: dict[object, int] = {}
        self.slots: list[Slot] = []
        result = self._unit(shape, (), "")
        self._zeros.append(result - self._given(target, "target"))
        rules = np.array(self._zeros)
        self._known, self._matrix = -rules[:, : self._named], rules[:, self._named : self._named + len(self.columns)]

    def _unknown(self, key: object) -> np.ndarray:
        unit = np.zeros(self._width)
        unit[self._named + self.columns.setdefault(key, len(self.columns))] = 1
        return unit

    def _given(self, exponents: np.ndarray, key: object) -> np.ndarray:
        return self._unknown(key) if np.isnan(exponents).any() else np.pad(exponents, (0, self._width - self._named))

    def _unit(self, node: Expression, path: Path, parent: str) -> np.ndarray:
        """Return a node's unit, and note the rules and the slots within it."""
        kind = node[0]
        if kind == "^" and all(part[0] in (*OPERATORS, "number", "constant") for part in walk(node[2])):
            unit = self._power(node, path)
        elif kind in OPERATORS:
            above = "function" if kind == "^" else kind
            unit, *zeros = OPERATORS[kind].units(*(self._unit(node[i], (*path, i), above) for i in range(1, len(node))))
            self._zeros += zeros
        elif kind == "input":
            unit = self._given(self._inputs[node[1]], node)
        elif kind in ("constant", "unknown") or node == ("number", 0):  # Zero is zero in every unit.
            return self._unknown(node if kind != "number" else ("zero", path))
        else:
            unit = np.zeros(self._width)
        written = (kind == "number" and node[1] != math.pi) or (kind == "lookup" and not is_indicator(*node[2:]))
        if written or (parent not in ("*", "/", "^", "neg", "abs", "sqrt") and kind not in ("+", "-")):
            unit = unit + self._unknown(path)
            self.slots.append(Slot(path, node, parent, self.columns[path]))
        return unit

    def _power(self, node: Expression, path: Path) -> np.ndarray:
        """A power whose exponent is the same on every row raises its base's unit. Its constants are pure numbers."""
        base, values = self._unit(node[1], (*path, 1), "^"), self._exponents
        constants = [part for part in walk(node[2]) if part[0] == "constant"]
        self._zeros += map(self._unknown, constants)
        if constants and values is None:
            return self._unknown(("power", path))
        with np.errstate(all="ignore"):
            return base * np.nan_to_num(evaluate(node[2], lambda leaf: (values or {})[leaf[1]]), posinf=0, neginf=0)

    def _with(self, slots: list[Slot]) -> np.ndarray:
        matrix = self._matrix.copy()
        matrix[:, list({slot.column for slot in self.slots} - {slot.column for slot in slots})] = 0
        return matrix

    def consistent(self, slots: list[Slot]) -> bool:
        """Whether the rules can be met with no other slots than these."""
        matrix, known = self._with(slots), self._known @ self._meaning
        return np.allclose(matrix @ np.linalg.lstsq(matrix, known, rcond=1e-10)[0], known, rtol=0, atol=TOLERANCE)

    def needed(self, slots: list[Slot]) -> list[Slot]:
        """Drop the slots one by one, in their order, as long as the rules can be met."""
        kept = [] if self.consistent([]) else slots
        for slot in kept:
            if self.consistent(rest := [other for other in kept if other is not slot]):
                kept = rest
        return kept

    def solve(self, slots: list[Slot]) -> np.ndarray:
        """Return each column's exponents of the named units, NaN where the rules leave them open."""
        rows: list[int] = []
        matrix, basis = self._with(slots), np.empty((0, len(self.columns)))
        # Two rules may name one unit in two ways. Using only the first avoids a blend of both.
        for i, row in enumerate(matrix):
            if (length := np.linalg.norm(new := row - basis.T @ (basis @ row))) > TOLERANCE:
                rows, basis = [*rows, i], np.vstack([basis, new / length])
        solution = np.linalg.lstsq(matrix[rows], self._known[rows], rcond=None)[0]
        solution[np.square(basis).sum(axis=0) < 1 - TOLERANCE] = np.nan
        return solution
