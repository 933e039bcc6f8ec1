"""Proofs that hold over the inputs' whole ranges, by interval arithmetic on boxes that are halved as needed.

True is a proof, up to floating-point rounding. False means that the claim is wrong or that the work ran out.
An expression here holds numbers, not named constants.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ..expressions.analysis import Interval, bounds, trend
from ..expressions.expression import Expression, Variable, walk

Ranges = Callable[[Expression], Interval]
Box = dict[Expression, Interval]
MAX_BOXES = 32  # by default, for one proof


def ranges_of(table: np.ndarray, inputs: Sequence[Variable]) -> Ranges:
    """Return the function that gives a leaf's range on an encoded table, and remembers it."""

    @cache
    def extent(leaf: Expression) -> Interval:
        if leaf[0] == "gap":
            return Interval(0.0, 1.0)
        if leaf[0] == "lookup":
            values = [leaf[3], *(value for _, value in leaf[2])]
            return Interval(min(values), max(values))
        column = table[:, leaf[1]]
        column = np.where(np.isnan(column), inputs[leaf[1]].fill, column)
        return Interval(float(column.min()), float(column.max()))

    return extent


def finite(expression: Expression, ranges: Ranges, max_boxes: int = MAX_BOXES) -> bool:
    """Whether every part of the expression has a finite value throughout the ranges."""
    box, repeated = _leaves(expression, ranges)
    return _throughout(lambda part: bounds(expression, part.__getitem__) is not None, box, repeated, max_boxes)


def nonnegative(expression: Expression, ranges: Ranges, max_boxes: int = MAX_BOXES) -> bool:
    """Whether the expression is finite and never below zero throughout the ranges."""
    box, repeated = _leaves(expression, ranges)

    def holds(part: Box) -> bool:
        return (found := bounds(expression, part.__getitem__)) is not None and found.low >= 0

    if holds(box):
        return True
    for leaf in repeated:  # Where the value only rises or only falls, its least is at one end.
        if (direction := trend(expression, leaf, box.__getitem__)) is not None:
            end = box[leaf].low if direction > 0 else box[leaf].high
            box[leaf] = Interval(end, end)
    return _throughout(holds, box, repeated, max_boxes)


def monotonic(expression: Expression, input: int, direction: int, ranges: Ranges, max_boxes: int = MAX_BOXES) -> bool:
    """Whether the expression never falls (`direction` 1) or never rises (-1) as a numeric input rises."""
    box, _ = _leaves(expression, ranges)
    if (variable := ("input", input)) not in box:
        return True

    def holds(part: Box) -> bool | None:
        found = trend(expression, variable, part.__getitem__)
        return None if found == -direction else found is not None

    return _throughout(holds, box, list(box), max_boxes)


def _leaves(expression: Expression, ranges: Ranges) -> tuple[Box, list[Expression]]:
    """Return the leaves' ranges, and the leaves that recur. Only those make an interval wider than the truth."""
    counts = Counter(node for node in walk(expression) if node[0] in ("input", "gap", "lookup"))
    return {leaf: ranges(leaf) for leaf in counts}, [leaf for leaf, count in counts.items() if count > 1]


def _throughout(holds: Callable[[Box], bool | None], box: Box, leaves: list[Expression], max_boxes: int) -> bool:
    """Halve the box along each of `leaves` in turn until the claim holds in every part. None refutes it."""
    leaves = [leaf for leaf in leaves if box[leaf].low < box[leaf].high]
    pending = [(box, 0)]
    for _ in range(max_boxes):
        part, depth = pending.pop()
        if not (verdict := holds(part)):
            if verdict is None or not leaves or depth > max_boxes // 3:
                return False
            leaf = leaves[depth % len(leaves)]
            low, high = part[leaf].low, part[leaf].high
            middle = math.sqrt(low) * math.sqrt(high) if low > 0 else low / 2 + high / 2
            pending += [(part | {leaf: half}, depth + 1) for half in (Interval(low, middle), Interval(middle, high))]
        if not pending:
            return True
    return False
