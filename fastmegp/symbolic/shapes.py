"""The functions that a formula's factors can have, what each costs, and how the search proposes them."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from .._runtime.jit import intrinsic
from ..trees import lanes
from ..trees.lanes import Lanes
from ..trees.simd import Vector, address

MAX_EXPONENT = 300.0
TINY = 1e-300


@dataclass(frozen=True)
class Shape:
    """A function of one sum, `a`.

    Attributes
    ----------
    formula
        What it is in operators. Familiar compounds are shapes of their own, so that they cost less than their parts.
    kernel
        Its value and slope on SIMD vectors. Outside its domain it may give anything finite.
    cost
        In the units of `structure.measure`, where an input costs about 1 and a further term 2.
    needs
        The names in `functions` of which each allows it.
    """

    formula: str
    kernel: Callable[[Lanes], tuple[Lanes, Lanes]]
    cost: float
    needs: tuple[str, ...]


def _exp(a: Lanes) -> Lanes:
    return lanes.exp(a, MAX_EXPONENT)


def _log(a: Lanes) -> Lanes:
    return lanes.log(lanes.maximum(abs(a), TINY))


def _inverse(a: Lanes) -> Lanes:
    return a.like(1.0) / a


def _arcsine(a: Lanes) -> tuple[Lanes, Lanes]:
    a = lanes.clip(a, -1.0, 1.0)
    cosine = lanes.sqrt((a.like(1.0) - a) * (a + 1.0))
    return lanes.atan(a / (cosine + 1.0)) * 2.0, _inverse(lanes.maximum(cosine, 1e-4))


def _arccosine(a: Lanes) -> tuple[Lanes, Lanes]:
    value, slope = _arcsine(a)
    return -value + math.pi / 2, -slope


SHAPES = (
    Shape("a", lambda a: (a, a.like(1.0)), 0.0, ()),
    Shape("exp(a)", lambda a: (y := _exp(a), y), 1.6, ("exp",)),
    Shape("exp(a) - 1", lambda a: ((y := _exp(a)) - 1.0, y), 2.0, ("exp",)),
    Shape("1 / (1 + exp(a))", lambda a: (y := _inverse(_exp(a) + 1.0), y * (y - 1.0)), 2.1, ("exp",)),
    Shape("log(a)", lambda a: (_log(a), _inverse(a)), 2.3, ("log",)),
    Shape("sin(a)", lambda a: (lanes.sin(a), lanes.cos(a)), 2.6, ("sin",)),
    Shape("cos(a)", lambda a: (lanes.cos(a), -lanes.sin(a)), 2.5, ("cos",)),
    Shape("tanh(a)", lambda a: (y := lanes.tanh(a), -(y * y) + 1.0), 3.8, ("tanh",)),
    Shape("asin(a)", _arcsine, 4.6, ("asin",)),
    Shape("acos(a)", _arccosine, 4.6, ("acos",)),
    Shape("atan(a)", lambda a: (lanes.atan(a), _inverse(a * a + 1.0)), 4.6, ("atan",)),
    Shape("max(a, 0)", lambda a: (lanes.maximum(a, 0.0), a.where(">", 0.0, a.like(1.0), 0.0)), 2.1, ("max", "min")),
    Shape("abs(a)", lambda a: (abs(a), a.where(">", 0.0, a.like(1.0), -1.0)), 3.2, ("abs",)),
)
SUM, EXP, RISE, LOGISTIC, LOG, SIN, COS, TANH, ASIN, ACOS, ATAN, HINGE, ABS = range(len(SHAPES))
COSTS = np.array([shape.cost for shape in SHAPES])

# How a new factor's sum starts, from a monomial m and the values that it takes on the rows.
SCALED = 0  # c*m, of about 1
ONE_PLUS = 1  # 1 + c*m
CENTRED = 2  # c*(m - m0), which changes by about 1 over the rows
WAVE = 3  # the same, changing by anything up to many turns
ANGLE = 4  # m in the user's units, times a simple number
DIFFERENCE = 5  # the same, less another input
PEAK = 6  # -(c*(m - m0))**2

RECIPE = np.dtype([("shape", np.int64), ("power", np.float64), ("start", np.int64)], align=True)
# Each recipe's shape, power and start, and its odds.
_RECIPES = {
    (SUM, -1.0, ONE_PLUS): 10,
    (SUM, 1.0, ONE_PLUS): 4,
    (SUM, -0.5, ONE_PLUS): 4,
    (SUM, 0.5, ONE_PLUS): 3,
    (SUM, -2.0, ONE_PLUS): 2,
    (SUM, 2.0, CENTRED): 2,
    (SUM, 1.0, DIFFERENCE): 1,
    (SUM, 2.0, DIFFERENCE): 3,
    (SUM, -1.0, DIFFERENCE): 1,
    (SUM, -2.0, DIFFERENCE): 1,
    (EXP, 1.0, SCALED): 5,
    (EXP, 1.0, CENTRED): 4,
    (EXP, 1.0, PEAK): 4,
    (RISE, 1.0, SCALED): 3,
    (RISE, -1.0, SCALED): 2,
    (LOGISTIC, 1.0, CENTRED): 3,
    (LOG, 1.0, SCALED): 3,
    (LOG, 1.0, ONE_PLUS): 1,
    (SIN, 1.0, ANGLE): 4,
    (COS, 1.0, ANGLE): 6,
    (SIN, 2.0, ANGLE): 3,
    (SIN, -2.0, ANGLE): 1,
    (COS, 2.0, ANGLE): 1,
    (COS, 1.0, DIFFERENCE): 3,
    (SIN, 1.0, DIFFERENCE): 1,
    (SIN, 2.0, DIFFERENCE): 1,
    (SIN, 1.0, WAVE): 3,
    (COS, 1.0, WAVE): 1,
    (TANH, 1.0, SCALED): 2,
    (ASIN, 1.0, SCALED): 1,
    (ACOS, 1.0, SCALED): 1,
    (ATAN, 1.0, CENTRED): 1,
    (HINGE, 1.0, CENTRED): 4,
    (ABS, 1.0, CENTRED): 1,
}


def recipes(functions: Collection[str]) -> np.ndarray:
    """Return the recipes that `functions` allow, each repeated in proportion to its odds."""
    allowed = [
        (shape, power, start)
        for (shape, power, start), odds in _RECIPES.items()
        if (shape == SUM or set(SHAPES[shape].needs) & set(functions))
        and ("div" in functions or (power > 0 and shape != LOGISTIC))
        and ("sqrt" in functions or power % 1 == 0)
        for _ in range(odds)
    ]
    return np.array(allowed, RECIPE)


def _raised(power: float | None, exponent: Lanes) -> Callable[[Lanes], tuple[Lanes, Lanes]]:
    """Return the kernel of a power that is known when compiling, or else is `exponent`. Roots are of the magnitude."""

    def kernel(a: Lanes) -> tuple[Lanes, Lanes]:
        if power == 2:
            return a * a, a + a
        if power == -1:
            return (y := _inverse(a)), -(y * y)
        if power in (0.5, -0.5):
            y = lanes.sqrt(abs(a)) if power > 0 else _inverse(lanes.sqrt(abs(a)))
        else:
            odd = abs(exponent - (exponent * 0.5).call("floor") * 2.0 - 1.0)
            y = _exp(_log(a) * exponent)
            y = odd.where("==", 0.0, a.where("<", 0.0, -y, y), y)
        return y, a.where("==", 0.0, a, y * exponent / a)

    return kernel


QUICK_POWERS = (2.0, -1.0, 0.5, -0.5)
POWER = len(SHAPES)  # the code of any power; those of `QUICK_POWERS` follow it


@intrinsic
def apply(_: Any, code: Any, exponent: Any, source: Any, values: Any, slopes: Any) -> Any:
    """Set `values` to a shape or a power of `source`, and multiply `slopes` by its slope. They are whole vectors."""
    vector = Vector(types.float64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        chosen, scalar, *arrays = args
        rows = builder.extract_value(context.make_array(source)(context, builder, arrays[0]).shape, 0)
        spread = Lanes.splat(builder, scalar, context.get_value_type(vector))
        kernels = [shape.kernel for shape in SHAPES] + [_raised(power, spread) for power in (None, *QUICK_POWERS)]
        done = builder.append_basic_block("done")
        switch = builder.switch(chosen, done)
        for case, kernel in enumerate(kernels):
            switch.add_case(chosen.type(case), block := builder.append_basic_block("shape"))
            builder.position_at_end(block)
            with cgutils.for_range_slice(builder, rows.type(0), rows, rows.type(vector.count)) as (i, _):
                at = [address(context, builder, source, array, i, vector) for array in arrays]
                value, slope = kernel(Lanes(builder, builder.load(at[0], align=8)))
                builder.store(value.value, at[1], align=8)
                builder.store((slope * Lanes(builder, builder.load(at[2], align=8))).value, at[2], align=8)
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(types.int64, types.float64, source, values, slopes), emit
