"""Every operator, defined once: its arity, its kernel and its spelling outside the library."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from . import lanes
from .lanes import MAX_ANGLE, MAX_EXPONENT, Lanes

TINY = 1e-9  # The least magnitude of a divisor, and of a logarithm's argument.


@dataclass(frozen=True)
class Operator:
    """One kind of node.

    `compute(a, b, p, q)` takes the operands and the node's two constants. `spelling` says the same
    with `+ - * /` and the functions `abs, max, min, sqrt, sin, cos, exp, log, tanh`, which every
    export language has under some name. Guards are part of both.
    """

    name: str
    arity: int
    compute: Callable[[Lanes, Lanes, Lanes, Lanes], Lanes]
    spelling: str


def _clipped(name: str, limit: float) -> str:
    return f"{name}(min(max(a, {-limit!r}), {limit!r}))"


OPERATORS = (
    Operator("column", 0, lambda a, b, p, q: a, "a"),
    Operator("constant", 0, lambda a, b, p, q: p, "p"),
    Operator("affine", 1, lambda a, b, p, q: a * p + q, "a * p + q"),
    Operator(
        "ramp",
        1,
        lambda a, b, p, q: lanes.clip((a - p) * (p.like(1.0) / (q - p)), 0.0, 1.0),
        "min(max((a - p) / (q - p), 0.0), 1.0)",
    ),
    Operator("add", 2, lambda a, b, p, q: a + b, "a + b"),
    Operator("sub", 2, lambda a, b, p, q: a - b, "a - b"),
    Operator("mul", 2, lambda a, b, p, q: a * b, "a * b"),
    Operator("aq", 2, lambda a, b, p, q: a / lanes.sqrt(b * b + 1.0), "a / sqrt(1.0 + b * b)"),
    Operator("max", 2, lambda a, b, p, q: lanes.maximum(a, b), "max(a, b)"),
    Operator("min", 2, lambda a, b, p, q: lanes.minimum(a, b), "min(a, b)"),
    Operator("div", 2, lambda a, b, p, q: a * b / lanes.maximum(b * b, TINY**2), f"a * b / max(b * b, {TINY**2!r})"),
    Operator("sin", 1, lambda a, b, p, q: lanes.sin(a), _clipped("sin", MAX_ANGLE)),
    Operator("cos", 1, lambda a, b, p, q: lanes.cos(a), _clipped("cos", MAX_ANGLE)),
    Operator("abs", 1, lambda a, b, p, q: abs(a), "abs(a)"),
    Operator("neg", 1, lambda a, b, p, q: -a, "-a"),
    Operator("square", 1, lambda a, b, p, q: a * a, "a * a"),
    Operator("sqrt", 1, lambda a, b, p, q: lanes.sqrt(abs(a)), "sqrt(abs(a))"),
    Operator("log", 1, lambda a, b, p, q: lanes.log(lanes.maximum(abs(a), TINY)), f"log(max(abs(a), {TINY!r}))"),
    Operator("exp", 1, lambda a, b, p, q: lanes.exp(a), _clipped("exp", MAX_EXPONENT)),
    Operator("tanh", 1, lambda a, b, p, q: lanes.tanh(a), "tanh(a)"),
)
OPCODES = {entry.name: code for code, entry in enumerate(OPERATORS)}
ARITY = np.array([entry.arity for entry in OPERATORS])
COLUMN, CONSTANT, AFFINE, RAMP = (OPCODES[name] for name in ("column", "constant", "affine", "ramp"))
FUNCTIONS = tuple(entry.name for entry in OPERATORS if entry.arity)
