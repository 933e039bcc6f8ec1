"""A model as short, flat statements, whatever the language.

Besides the usual leaves, their expressions have ("column", j) for a derived column, ("step", j) for
an earlier step of the same block and ("total", k) for the sum of an output over the blocks.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from ...trees.layout import column_of, opcode
from ...trees.operators import COLUMN, OPERATORS
from ..columns import MAX_SCALED, Column, Input, Lookup, Ranked, Scaled
from ..expression import OPERATIONS, Expression, applied, clip, lookup, number, template, total, walk
from ..model import Model
from ..notation import ATOM, Piece, Text

Label = str | int | float | bool

_BLOCK_TERMS = 100  # Compilers slow down on long functions, and SQLite limits a sum to 1,000 parts.
_BLOCK_STEPS = 300
_NESTING = 5  # A deeper operand gets a step of its own: SQLite's parser has a short stack.


@dataclass(frozen=True)
class Block:
    """Some of the terms: steps to take in order, and then what to add to each output's total."""

    steps: list[Expression]
    sums: list[Expression]


@dataclass(frozen=True)
class Routine:
    """Compute `columns`, then `blocks`, then `outputs`. A formula has only its one output."""

    inputs: tuple[Input, ...]
    outputs: list[Expression]
    columns: Sequence[Expression] = ()
    blocks: Sequence[Block] = ()
    classes: Sequence[Label] = ()  # if the outputs are logits
    features: Sequence[str] = ()  # if the outputs are constructed features

    def reads(self) -> list[int]:
        """Return the inputs that are used."""
        nodes = (node for expression in (*self.columns, *self.outputs) for node in walk(expression))
        return sorted({node[1] for node in nodes if node[0] in ("input", "gap", "lookup")})


class Code(Text):
    """What the programming languages' notations share."""

    signs: ClassVar[dict[str, str]] = {sign: f" {sign} " for sign in "+-*/"}

    def number(self, value: float) -> str:
        return repr(value)

    def power(self, base: Expression, exponent: Expression) -> Piece:
        return self.call("pow", [self(base), self(exponent)]), ATOM

    def column(self, index: int) -> str:
        return f"c{index}"

    def step(self, index: int) -> str:
        return f"t{index}"

    def total(self, index: int) -> str:
        return f"y{index}"


def flatten(model: Model, classes: Sequence[Label], features: Sequence[str]) -> Routine:
    blocks: list[Block] = []
    done = 0
    while done < len(model.trees):
        steps: dict[Expression, int] = {}
        terms: list[Expression] = []
        while done + len(terms) < len(model.trees) and len(terms) < _BLOCK_TERMS and len(steps) < _BLOCK_STEPS:
            i = done + len(terms)
            terms.append(_named(clip(_tree(model.trees[i], steps), *model.bounds[i]), steps))
        sums = [  # The first keeps weights of 0, so that no step goes unused.
            total([("*", number(w), term) for w, term in zip(weights, terms, strict=True) if w or not k] or [number(0)])
            for k, weights in enumerate(model.weights[done : done + len(terms)].T)
        ]
        blocks.append(Block(list(steps), sums))
        done += len(terms)
    outputs = [("+", ("total", k), number(x)) if blocks else number(x) for k, x in enumerate(model.intercept)]
    columns = [_column(column) for column in model.columns] if blocks else []
    return Routine(model.inputs, outputs, columns, blocks, classes, features)


def _named(expression: Expression, steps: dict[Expression, int]) -> Expression:
    return "step", steps.setdefault(expression, len(steps))


def _tree(tree: np.ndarray, steps: dict[Expression, int]) -> Expression:
    stack: list[Expression] = []
    for node in tree.tolist():
        if opcode(node) == COLUMN:
            stack.append(("column", column_of(node)))
            continue
        spelling, first = template(opcode(node)), len(stack) - OPERATORS[opcode(node)].arity
        pairs = zip(_nesting(opcode(node)), stack[first:], strict=False)
        operands = [_named(x, steps) if _depth(x) > limit else x for limit, x in pairs]
        stack[first:] = [applied(spelling, node, operands)]
    return stack[0]


@cache
def _nesting(code: int) -> list[int]:
    """How deep each operand of an operator may be and stay in place. One that is spelt twice must be a leaf."""
    uses = Counter(part[0] for part in walk(template(code)))
    return [0 if uses[name] > 1 else _NESTING for name in "ab"]


def _depth(expression: Expression) -> int:
    return 1 + max(map(_depth, expression[1:])) if expression[0] in OPERATIONS else 0


def _column(column: Column) -> Expression:
    def line(start: float, width: float) -> Expression:
        return "*", ("-", ("input", column.input), number(start)), number(1 / width)

    match column:
        case Scaled(_, shift, scale):
            return clip(line(shift, scale), -MAX_SCALED, MAX_SCALED)
        case Ranked(_, knots, values):
            pieces = zip(knots, np.diff(knots), np.diff(values), strict=False)
            return total([number(values[0]), *[("*", clip(line(x, dx), 0, 1), number(dy)) for x, dx, dy in pieces]])
        case Lookup():
            return lookup(column)
    return "gap", column.input
