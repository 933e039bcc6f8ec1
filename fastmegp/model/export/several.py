"""The routines of several targets as one, which reads each row once.

Each target was fitted to its own rows, so it has its own fills, levels and parts of dates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...expressions.expression import GAP, OTHER, Expression, by_level, number
from ...expressions.operators import OPERATORS
from .. import labels
from ..columns import Input
from .routine import Block, Routine


def joined(routines: Mapping[str, Routine]) -> Routine:
    """Return the routine whose outputs are those of each target's, in turn."""
    inputs = _all_inputs([routine.inputs for routine in routines.values()])
    places = {_key(entry): i for i, entry in enumerate(inputs)}
    columns: list[Expression] = []
    steps: list[Expression] = []
    outputs: list[Expression] = []
    blocks, bumps = [], []
    for k, routine in enumerate(routines.values()):
        moves = [(own, places[_key(own)], inputs[places[_key(own)]]) for own in routine.inputs]
        in_block = _Renumbering(moves, {"column": len(columns), "total": k, "step": 0})
        after = replace(in_block, offsets=in_block.offsets | {"step": len(steps)})
        columns += map(in_block, routine.columns)
        for block in routine.blocks:
            sums = [in_block(block.sums[0]) if j == k else number(0) for j in range(len(routines))]
            blocks.append(Block(list(map(in_block, block.steps)), sums))
        for table in routine.bumps:
            weights = table.weights * (np.arange(len(routines)) == k)
            bumps.append(replace(table, features=list(map(in_block, table.features)), weights=weights))
        steps += map(after, routine.steps)
        outputs += map(after, routine.outputs)
    return Routine(
        inputs, outputs, False, columns, blocks, steps, coverage=routine.coverage, targets=list(routines), bumps=bumps
    )


def _key(entry: Input) -> tuple:
    return entry.name, entry.source, entry.part, entry.start


def _all_inputs(lists: Sequence[Sequence[Input]]) -> tuple[Input, ...]:
    """Return the columns and then every part, each with every level that some target knows."""
    found: dict[tuple, Input] = {}
    for entry in (entry for inputs in lists for entry in inputs):
        first = found.setdefault(_key(entry), entry)
        if first.zone != entry.zone:
            raise ValueError(f"the targets read {entry.name!r} in different time zones; export each on its own")
        if first.levels is not None:
            found[_key(entry)] = replace(first, levels=tuple(dict.fromkeys((*first.levels, *(entry.levels or ())))))
    return tuple(found.values())


@dataclass(frozen=True)
class _Renumbering:
    """Rewrites one target's expressions for the joined routine."""

    moves: Sequence[tuple[Input, int, Input]]  # each of its own inputs, with the shared one's index and the shared one
    offsets: dict[str, int]  # by kind of leaf

    def __call__(self, expression: Expression) -> Expression:
        kind, *operands = expression
        if kind in OPERATORS:
            return kind, *map(self, operands)
        if kind in self.offsets:
            return kind, operands[0] + self.offsets[kind]
        if kind not in ("input", "gap", "lookup"):
            return expression
        own, index, shared = self.moves[operands[0]]
        if kind == "lookup":
            values, default = by_level(operands[1], operands[2], own), operands[2]
            codes = [*enumerate(labels.match(own.levels or (), shared.levels or ())), (GAP, GAP), (OTHER, OTHER)]
            return kind, index, tuple((new, values[old]) for new, old in codes if values[old] != default), default
        if kind == "gap" or own.fill == shared.fill:
            return kind, index
        gap = "gap", index
        return "+", ("*", ("input", index), ("-", number(1), gap)), ("*", gap, number(own.fill))
