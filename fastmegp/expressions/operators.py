"""Every operator, defined once. To add one, write its entry here and its oracle in the tests."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

TINY = 1e-9  # In a tree, the least magnitude of a divisor, and of a logarithm's argument.
MAX_ANGLE = 1e6  # A tree clips angles here; beyond it float32 cannot tell one turn from the next.
MAX_EXPONENT = 30.0  # A tree clips exponents here, so that a square of the result is still finite in float32.


@dataclass(frozen=True)
class Primitive:
    """A kind of node in an evolved tree, with up to two operands, `a` and `b`, and two constants, `p` and `q`.

    `kernel(v, a, b, p, q)` computes it on SIMD vectors, with the functions of `trees.lanes` as `v`.
    `formula` says the same in operators, and `guarded` adds the kernel's guards if it has any.
    """

    name: str
    kernel: Callable[..., Any]
    formula: str
    guarded: str | None = None
    linear: bool = False


def _dimensionless(a: Any) -> tuple[Any, ...]:
    return 0 * a, a


def _alike(a: Any, b: Any) -> tuple[Any, ...]:
    return a, a - b


@dataclass(frozen=True)
class Operator:
    """One operation of ordinary mathematics, with no guards.

    Attributes
    ----------
    value
        Computes it, on arrays or inside a Numba kernel.
    slopes
        From the operands and the result `y`, the derivative in each operand, written with ufuncs. On
        intervals it bounds the derivative, which makes it the rule for monotonicity too.
    units
        From the operands' exponents of the base units, those of the result, and then any that must be
        zero. A power is also given its exponent, if that is a number.
    turns
        The rule for ranges. From the operands' intervals, the points of each at which the value may
        turn, have a pole or cease to exist. Between them it is monotonic in each operand.
    odd
        Whether negating its one operand negates the result.
    spelling
        By language, the name to call where that is not `symbol`. For LaTeX, %s stands for the operands.
    primitive
        Its form in evolved trees, if they may hold it.
    """

    symbol: str
    value: np.ufunc
    slopes: Callable[..., tuple[Any, ...]]
    units: Callable[..., tuple[Any, ...]] = _dimensionless
    turns: Callable[..., Sequence[Sequence[float]]] | None = None
    odd: bool = False
    spelling: Mapping[str, str] = field(default_factory=dict)
    primitive: Primitive | None = None

    @property
    def arity(self) -> int:
        return self.value.nin


_ZERO = (-0.0, 0.0)  # A pole has two sides.


def _crests(low: float, phase: float) -> list[float]:
    """The first crest and trough of a wave from `low` on, given the angle of one."""
    first = phase + math.pi * np.ceil((low - phase) / math.pi)
    return [first, first + math.pi]


def _call(name: str) -> str:
    return rf"\{name}\left(%s\right)"


def _clipped(name: str, limit: float) -> str:
    return f"{name}(min(max(a, {-limit!r}), {limit!r}))"


_ENTRIES = (
    Operator(
        "+",
        np.add,
        lambda a, b, y: (1.0, 1.0),
        _alike,
        spelling={"sympy": "Add"},
        primitive=Primitive("add", lambda v, a, b, *_: a + b, "a + b", linear=True),
    ),
    Operator(
        "-",
        np.subtract,
        lambda a, b, y: (1.0, -1.0),
        _alike,
        spelling={"sympy": "sub"},
        primitive=Primitive("sub", lambda v, a, b, *_: a - b, "a - b", linear=True),
    ),
    Operator(
        "*",
        np.multiply,
        lambda a, b, y: (b, a),
        lambda a, b: (a + b,),
        spelling={"sympy": "Mul"},
        primitive=Primitive("mul", lambda v, a, b, *_: a * b, "a * b"),
    ),
    Operator(
        "/",
        np.divide,
        lambda a, b, y: (1 / b, -y / b),
        lambda a, b: (a - b,),
        turns=lambda a, b: ((), _ZERO),
        spelling={"sympy": "truediv"},
        primitive=Primitive(
            "div", lambda v, a, b, *_: a * b / v.maximum(b * b, TINY**2), "a / b", f"a * b / max(b * b, {TINY**2!r})"
        ),
    ),
    Operator(
        "^",
        np.power,
        lambda a, b, y: (b * a ** (b - 1), y * np.log(a)),
        lambda a, b, exponent=None: (0 * a, a, b) if exponent is None else (a * exponent, b),
        turns=lambda a, b: (_ZERO, [math.nextafter(b.low, math.inf)]),  # A negative base has no power there.
        spelling={"python": "pow", "c": "pow", "sql": "pow", "spreadsheet": "power", "sympy": "Pow"},
    ),
    Operator(
        "neg",
        np.negative,
        lambda a, y: (-1.0,),
        lambda a: (a,),
        primitive=Primitive("neg", lambda v, a, *_: -a, "-a", linear=True),
    ),
    Operator(
        "abs",
        np.absolute,
        lambda a, y: (np.sign(a),),
        lambda a: (a,),
        turns=lambda a: (_ZERO,),
        spelling={"latex": r"\left|%s\right|", "sympy": "Abs", "c": "fabs"},
        primitive=Primitive("abs", lambda v, a, *_: abs(a), "abs(a)"),
    ),
    Operator(
        "max",
        np.maximum,
        lambda a, b, y: ((1 + np.sign(a - b)) / 2, (1 + np.sign(b - a)) / 2),
        _alike,
        spelling={"sympy": "Max", "c": "larger"},
        primitive=Primitive("max", lambda v, a, b, *_: v.maximum(a, b), "max(a, b)"),
    ),
    Operator(
        "min",
        np.minimum,
        lambda a, b, y: ((1 + np.sign(b - a)) / 2, (1 + np.sign(a - b)) / 2),
        _alike,
        spelling={"sympy": "Min", "c": "smaller"},
        primitive=Primitive("min", lambda v, a, b, *_: v.minimum(a, b), "min(a, b)"),
    ),
    Operator(
        "sqrt",
        np.sqrt,
        lambda a, y: (0.5 / y,),
        lambda a: (a / 2,),
        spelling={"latex": r"\sqrt{%s}"},
        primitive=Primitive("sqrt", lambda v, a, *_: v.sqrt(abs(a)), "sqrt(abs(a))"),
    ),
    Operator(
        "exp",
        np.exp,
        lambda a, y: (y,),
        primitive=Primitive("exp", lambda v, a, *_: v.exp(a), "exp(a)", _clipped("exp", MAX_EXPONENT)),
    ),
    Operator(
        "log",
        np.log,
        lambda a, y: (1 / a,),
        spelling={"latex": _call("ln"), "sql": "ln", "spreadsheet": "ln"},
        primitive=Primitive(
            "log", lambda v, a, *_: v.log(v.maximum(abs(a), TINY)), "log(abs(a))", f"log(max(abs(a), {TINY!r}))"
        ),
    ),
    Operator(
        "sin",
        np.sin,
        lambda a, y: (np.cos(a),),
        turns=lambda a: (_crests(a.low, math.pi / 2),),
        odd=True,
        primitive=Primitive("sin", lambda v, a, *_: v.sin(a), "sin(a)", _clipped("sin", MAX_ANGLE)),
    ),
    Operator(
        "cos",
        np.cos,
        lambda a, y: (-np.sin(a),),
        turns=lambda a: (_crests(a.low, 0.0),),
        primitive=Primitive("cos", lambda v, a, *_: v.cos(a), "cos(a)", _clipped("cos", MAX_ANGLE)),
    ),
    Operator(
        "tanh",
        np.tanh,
        lambda a, y: (1 - y**2,),
        odd=True,
        primitive=Primitive("tanh", lambda v, a, *_: v.tanh(a), "tanh(a)"),
    ),
    Operator("asin", np.arcsin, lambda a, y: (1 / np.sqrt(1 - a**2),), odd=True, spelling={"latex": _call("arcsin")}),
    Operator("acos", np.arccos, lambda a, y: (-1 / np.sqrt(1 - a**2),), spelling={"latex": _call("arccos")}),
    Operator("atan", np.arctan, lambda a, y: (1 / (1 + a**2),), odd=True, spelling={"latex": _call("arctan")}),
)
OPERATORS = {entry.symbol: entry for entry in _ENTRIES}

# The primitives that are no single operator take their rules and spellings from their formulas.
PRIMITIVES = (
    Primitive("column", lambda v, a, *_: a, "column", linear=True),
    Primitive("constant", lambda v, a, b, p, q: p, "p", linear=True),
    Primitive("affine", lambda v, a, b, p, q: a * p + q, "a * p + q", linear=True),
    Primitive(
        "ramp",
        lambda v, a, b, p, q: v.clip((a - p) * (p.like(1.0) / (q - p)), 0.0, 1.0),
        "min(max((a - p) / (q - p), 0), 1)",
    ),
    Primitive("aq", lambda v, a, b, *_: a / v.sqrt(b * b + 1.0), "a / sqrt(1 + b * b)"),
    Primitive("add_square", lambda v, a, b, p, q: a + (b := b * p + q) * b, "a + (b * p + q) * (b * p + q)"),
    Primitive("square", lambda v, a, *_: a * a, "a * a"),
    *(entry.primitive for entry in _ENTRIES if entry.primitive),
)
