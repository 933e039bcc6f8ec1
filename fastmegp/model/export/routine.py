"""A model as short, flat statements, whatever the language.

Besides the usual leaves, their expressions have ("column", j) for a derived column, ("step", j) for
an earlier step of the same block and ("total", k) for the sum of an output over the blocks.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np

from ...expressions.expression import Expression, clip, inputs_read, number, total, walk
from ...expressions.notation import ATOM, Piece, Text
from ...expressions.operators import OPERATORS
from ...trees.operators import INSTRUCTIONS
from ..columns import Input, with_sources
from ..conversion import expand, from_column, largest
from ..intervals import UNBOUNDED, Bounded, Steps
from ..model import Model
from .bumps import Bumps, tabulate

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
    """Compute `columns`, then `bumps` and `blocks`, then `steps`, then `outputs`. A formula has only its one output."""

    inputs: tuple[Input, ...]
    outputs: list[Expression]
    is_formula: bool = True  # In a formula NaN spreads. In a model the clamps absorb it.
    columns: Sequence[Expression] = ()
    blocks: Sequence[Block] = ()
    steps: Sequence[Expression] = ()  # from the totals to the outputs
    classes: Sequence[Label] = ()  # if the outputs are their probabilities
    features: Sequence[str] = ()  # if the outputs are constructed features
    coverage: float | None = None  # if the outputs are a prediction and its interval's `Ends`
    targets: Sequence[str] = ()  # if there are such outputs for each of several targets, in turn
    bumps: Sequence[Bumps] = ()  # With these there is always a block.

    def reads(self) -> list[int]:
        """Return the inputs that are used, and the dates whose parts are."""
        used = inputs_read(*self.columns, *self.steps, *self.outputs)
        return with_sources(self.inputs, used)


class Code(Text):
    """What the programming languages' notations share."""

    inputs: Sequence[Input]
    signs: ClassVar[dict[str, str]] = {sign: f" {sign} " for sign in "+-*/"}

    def __init__(self, inputs: Sequence[Input]) -> None:
        super().__init__(inputs)
        self.tables: list[str] = []  # the lookups' values, for a language that writes them apart

    def number(self, value: float) -> str:
        return repr(value)

    def power(self, base: Expression, exponent: Expression) -> Piece:
        return self.call("^", [self(base), self(exponent)]), ATOM

    def column(self, index: int) -> str:
        return f"c{index}"

    def assignments(self, steps: Sequence[Expression]) -> list[str]:
        return [f"{self.step(j)} = {self(step)}" for j, step in enumerate(steps)]

    def step(self, index: int) -> str:
        return f"t{index}"

    def total(self, index: int) -> str:
        return f"y{index}"


def flatten(model: Model, classes: Sequence[Label], features: Sequence[str]) -> Routine:
    blocks: list[Block] = []
    columns = [from_column(column) for column in model.columns] if model.trees else []
    tables, rest = tabulate(model, columns)
    done = 0
    while done < len(rest) or (tables and not blocks):
        steps: dict[Expression, int] = {}
        terms: list[Expression] = []
        while done + len(terms) < len(rest) and len(terms) < _BLOCK_TERMS and len(steps) < _BLOCK_STEPS:
            i = rest[done + len(terms)]
            terms.append(_named(clip(_tree(model.trees[i], steps), *model.bounds[i]), steps))
        sums = [  # The first keeps weights of 0, so that no step goes unused.
            total([("*", number(w), term) for w, term in zip(weights, terms, strict=True) if w or not k] or [number(0)])
            for k, weights in enumerate(model.weights[rest[done : done + len(terms)]].T)
        ]
        blocks.append(Block(list(steps), sums))
        done += len(terms)
    outputs = [("+", ("total", k), number(x)) if blocks else number(x) for k, x in enumerate(model.intercept)]
    outputs = [model.link.expression(output) for output in outputs]
    last: dict[Expression, int] = {}
    if classes:
        outputs = _softmax(outputs, last)
    return Routine(model.inputs, outputs, False, columns, blocks, list(last), classes, features, bumps=tables)


def with_interval(routine: Routine, bounded: Bounded, coverage: float) -> Routine:
    """Return the routine with three more outputs after its prediction: those of `Ends`."""
    steps = Steps(routine.steps)
    prediction = steps.add(routine.outputs[0])
    ends = bounded.ends(prediction, coverage, steps)
    if any(UNBOUNDED in walk(end) for end in ends):
        raise ValueError(f"the training rows are too few to support a coverage of {coverage:g}; ask for less")
    return replace(routine, steps=steps, outputs=[prediction, *ends], coverage=coverage)


def _softmax(logits: list[Expression], steps: dict[Expression, int]) -> list[Expression]:
    top = _named(largest(logits), steps)
    odds = [_named(("exp", ("-", logit, top)), steps) for logit in logits]
    whole = _named(total(odds), steps)
    return [("/", part, whole) for part in odds]


def _named(expression: Expression, steps: dict[Expression, int]) -> Expression:
    return "step", steps.setdefault(expression, len(steps))


def _tree(tree: np.ndarray, steps: dict[Expression, int]) -> Expression:
    def operand(expression: Expression, code: int) -> Expression:
        return _named(expression, steps) if _depth(expression) > _nesting(code) else expression

    return expand(tree, operand)


@cache
def _nesting(code: int) -> int:
    """How deep an instruction's operands may be and stay in place. Where one is spelt twice, they must be leaves."""
    uses = Counter(part[0] for part in walk(INSTRUCTIONS[code].guarded))
    return 0 if max(uses["a"], uses["b"]) > 1 else _NESTING


def _depth(expression: Expression) -> int:
    return 1 + max(map(_depth, expression[1:])) if expression[0] in OPERATORS else 0
