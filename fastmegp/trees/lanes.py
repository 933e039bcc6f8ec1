"""Arithmetic on one SIMD vector, written as ordinary expressions that emit LLVM instructions.

Numba's `sin`, `exp` and `log` are scalar calls, so the elementary functions here are polynomials.
Against exact results they stay within 5e-7 in float32 and 2e-15 in float64: absolutely for `sin`,
`cos` and `tanh`, relatively for `exp`, and relative to max(1, |result|) for `log`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from .._runtime.jit import HAS_FMA
from ..expressions.operators import MAX_ANGLE, MAX_EXPONENT

_PI_TAIL = 1.2246467991473532e-16  # pi - math.pi
_LN2_TAIL = 2.3190468138462996e-17  # ln 2 - math.log(2)


@dataclass(frozen=True)
class Lanes:
    """A vector of floats, or of their bits, inside the function that `builder` is writing."""

    builder: ir.IRBuilder
    value: Any

    @classmethod
    def splat(cls, builder: ir.IRBuilder, scalar: Any, vector: ir.VectorType) -> Lanes:
        first = builder.insert_element(vector(ir.Undefined), scalar, ir.IntType(32)(0))
        return cls(builder, builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None)))

    @property
    def single(self) -> bool:
        """Whether the lanes are float32."""
        return isinstance(self.value.type.element, ir.FloatType)

    def like(self, other: Lanes | float) -> Lanes:
        if isinstance(other, Lanes):
            return other
        return Lanes.splat(self.builder, self.value.type.element(other), self.value.type)

    def emit(self, instruction: str, other: Lanes | float, **options: Any) -> Lanes:
        return Lanes(self.builder, getattr(self.builder, instruction)(self.value, self.like(other).value, **options))

    def call(self, name: str, *others: Lanes | float) -> Lanes:
        vector = self.value.type
        signature = ir.FunctionType(vector, [vector] * (1 + len(others)))
        full_name = f"llvm.{name}.v{vector.count}f{32 if self.single else 64}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, full_name)
        return Lanes(self.builder, self.builder.call(function, [self.like(x).value for x in (self, *others)]))

    def __add__(self, other: Lanes | float) -> Lanes:
        return self.emit("fadd", other, flags=["contract"])

    def __sub__(self, other: Lanes | float) -> Lanes:
        return self.emit("fsub", other, flags=["contract"])

    def __mul__(self, other: Lanes | float) -> Lanes:
        return self.emit("fmul", other, flags=["contract"])

    def __truediv__(self, other: Lanes | float) -> Lanes:
        return self.emit("fdiv", other)

    def __neg__(self) -> Lanes:
        return self * -1.0

    def __abs__(self) -> Lanes:
        return self.call("fabs")

    def where(self, comparison: str, other: Lanes | float, then: Lanes, otherwise: Lanes | float) -> Lanes:
        condition = self.builder.fcmp_ordered(comparison, self.value, self.like(other).value)
        return Lanes(self.builder, self.builder.select(condition, then.value, self.like(otherwise).value))

    def cast(self, element: Any) -> Lanes:
        """Convert to the floating-point type `element`."""
        convert = self.builder.fpext if self.single else self.builder.fptrunc
        return Lanes(self.builder, convert(self.value, ir.VectorType(element, self.value.type.count)))

    def bits(self) -> Lanes:
        integers = ir.VectorType(ir.IntType(32 if self.single else 64), self.value.type.count)
        return Lanes(self.builder, self.builder.bitcast(self.value, integers))

    def from_bits(self, bits: Lanes) -> Lanes:
        return Lanes(self.builder, self.builder.bitcast(bits.value, self.value.type))

    def total(self) -> Any:
        """Sum the lanes by halving, which fixes the order of the additions."""
        rest = self
        while (count := rest.value.type.count // 2) > 0:
            masks = (ir.VectorType(ir.IntType(32), count)(list(range(i, i + count))) for i in (0, count))
            low, high = (Lanes(self.builder, self.builder.shuffle_vector(rest.value, rest.value, m)) for m in masks)
            rest = low + high
        return self.builder.extract_element(rest.value, ir.IntType(32)(0))


def maximum(a: Lanes, b: Lanes | float) -> Lanes:
    """The larger value, or `b` if either is NaN."""
    return a.where(">", b, a, b)


def minimum(a: Lanes, b: Lanes | float) -> Lanes:
    """The smaller value, or `b` if either is NaN."""
    return a.where("<", b, a, b)


def clip(a: Lanes, low: Lanes | float, high: Lanes | float) -> Lanes:
    """Clip to a range. NaN becomes `low`."""
    return minimum(maximum(a, low), high)


def sqrt(a: Lanes) -> Lanes:
    return a.call("sqrt")


def sin(a: Lanes) -> Lanes:
    return _sine(a, 0.0)


def cos(a: Lanes) -> Lanes:
    return _sine(a, 0.5)


def exp(a: Lanes, limit: float = MAX_EXPONENT) -> Lanes:
    a = clip(a, -limit, limit)
    power, bits = _round(a * (1 / math.log(2)))
    rest = _reduce(a, power, math.log(2), _LN2_TAIL)
    series = _polynomial(rest, [1 / math.factorial(i) for i in range(7 if a.single else 13)])
    return a.from_bits(series.bits().emit("add", bits.emit("shl", _mantissa_bits(a))))


def tanh(a: Lanes) -> Lanes:
    return a.like(1.0) - a.like(2.0) / (exp(a + a, 40.0) + 1.0)


def atan(a: Lanes) -> Lanes:
    """Halve the angle three times, to within pi/16, where the series is short."""
    a = clip(a, -1e18, 1e18)
    for _ in range(3):
        a = a / (sqrt(a * a + 1.0) + 1.0)
    return a * _polynomial(a * a, [8 * (-1) ** i / (2 * i + 1) for i in range(5 if a.single else 11)])


def log(a: Lanes) -> Lanes:
    """The logarithm of positive, normal numbers."""
    shift = _mantissa_bits(a)
    power = a.bits().emit("sub", a.like(math.sqrt(0.5)).bits()).emit("ashr", shift)
    mantissa = a.from_bits(a.bits().emit("sub", power.emit("shl", shift)))  # in [sqrt(1/2), sqrt(2))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = _polynomial(ratio * ratio, [2 / (2 * i + 1) for i in range(4 if a.single else 10)])
    return Lanes(a.builder, a.builder.sitofp(power.value, a.value.type)) * math.log(2) + ratio * series


def _mantissa_bits(a: Lanes) -> int:
    return 23 if a.single else 52


def _round(a: Lanes) -> tuple[Lanes, Lanes]:
    """Return the nearest integers as floats, and bits whose low end holds them."""
    magic = 1.5 * 2.0 ** _mantissa_bits(a)
    shifted = a + magic
    return shifted - magic, shifted.bits()


def _reduce(a: Lanes, multiple: Lanes, period: float, tail: float) -> Lanes:
    """Subtract a multiple of `period + tail`, in two parts so that the remainder keeps its digits."""
    if HAS_FMA:
        head = float(np.float32(period)) if a.single else period
    elif a.single:
        return _reduce(a.cast(ir.DoubleType()), multiple.cast(ir.DoubleType()), period, tail).cast(ir.FloatType())
    else:  # The product is rounded, so it must be exact: 32 bits here and at most 20 in the multiple.
        head = round(period * 2**30) / 2**30
    return multiple.call("fmuladd", -(period - head + tail), multiple.call("fmuladd", -head, a))


def _polynomial(a: Lanes, coefficients: Sequence[float]) -> Lanes:
    result = a.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = result * a + coefficient
    return result


def _sine(a: Lanes, phase: float) -> Lanes:
    """sin(a + phase * pi), as ±sin(rest) after whole half turns are taken off."""
    a = clip(a, -MAX_ANGLE, MAX_ANGLE)
    turns, bits = _round(a * (1 / math.pi) + phase if phase else a * (1 / math.pi))
    rest = _reduce(a, turns - phase, math.pi, _PI_TAIL)
    terms = [(-1) ** i / math.factorial(2 * i + 1) for i in range(6 if a.single else 11)]
    series = rest * _polynomial(rest * rest, terms)
    return a.from_bits(series.bits().emit("xor", bits.emit("shl", 31 if a.single else 63)))
