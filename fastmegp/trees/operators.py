"""The primitives of evolved trees, numbered for the kernels. Their meanings are in `expressions.operators`.

An opcode is a position in this table and nothing more: no code and no file depends on the order.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..expressions.expression import Expression, walk
from ..expressions.operators import PRIMITIVES, Primitive
from ..expressions.parsing import parse
from . import lanes
from .lanes import Lanes


class Instruction(NamedTuple):
    """A primitive, ready for use. Its expressions have the leaves ("a",), ("b",), ("p",) and ("q",)."""

    name: str
    arity: int
    n_constants: int
    compute: Callable[[Lanes, Lanes, Lanes, Lanes], Lanes]
    formula: Expression
    guarded: Expression


def _instruction(entry: Primitive) -> Instruction:
    formula, guarded = (parse(text, lambda name: (name,)) for text in (entry.formula, entry.guarded or entry.formula))
    arity, n_constants = (len({node[0] for node in walk(formula)} & set(names)) for names in ("ab", "pq"))
    return Instruction(entry.name, arity, n_constants, partial(entry.kernel, lanes), formula, guarded)


INSTRUCTIONS = tuple(map(_instruction, PRIMITIVES))
OPCODES = {entry.name: code for code, entry in enumerate(INSTRUCTIONS)}
ARITY = np.array([entry.arity for entry in INSTRUCTIONS])
N_CONSTANTS = np.array([entry.n_constants for entry in INSTRUCTIONS])
CURVED = np.array([not entry.linear for entry in PRIMITIVES])
COLUMN, CONSTANT, AFFINE, RAMP = (OPCODES[name] for name in ("column", "constant", "affine", "ramp"))
FUNCTIONS = tuple(entry.name for entry in INSTRUCTIONS if entry.arity == 1 or entry.arity > entry.n_constants)
