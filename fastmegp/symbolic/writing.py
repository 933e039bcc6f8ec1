"""Writing a fitted formula as an expression, the way that a person would."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce

import numpy as np

from ..expressions.expression import Expression, number, substitute, walk
from ..expressions.parsing import parse
from .shapes import LOG, LOGISTIC, RISE, SHAPES, SUM

_FORMULAS = [parse(shape.formula, lambda name: ("sum",)) for shape in SHAPES]
_ONE = number(1)


@dataclass(frozen=True)
class Simple:
    """A number that laws often hold: a fraction times a power of pi. Naming it takes `nats`."""

    fraction: Fraction
    pi: float
    nats: float


def _simple_numbers() -> dict[float, Simple]:
    odds = {1: 0.0, 2: 1.5, 3: 3.0, 4: 2.8, 5: 4.0, 6: 4.5, 8: 4.5, 9: 5.5, 10: 4.0, 16: 6.0, 32: 6.5, 100: 4.5}
    found = [Simple(Fraction(1, 180), 1, 6.0), Simple(Fraction(180), -1, 6.0)]
    for pi, nats in (0, 1.6), (1, 4.0), (-1, 3.5), (2, 7.0), (-2, 7.0):
        found += [
            Simple(Fraction(above, below), pi, nats + odds[above] + odds[below] + 1.5 * (min(above, below) > 1))
            for above in odds
            for below in odds
            if math.gcd(above, below) == 1 and (min(above, below) == 1 or above * below < 40)
            if pi or below % 3 == 0 or below == 1 or (above == 1 and below < 5)  # Others read better as decimals.
        ]
    return {float(entry.fraction) * math.pi**entry.pi: entry for entry in found}


SIMPLE = _simple_numbers()


@dataclass
class _Product:
    """A term, as a sign, a coefficient, and bases with their powers."""

    sign: float
    coefficient: tuple[Expression, Expression] = (_ONE, _ONE)  # above and below the line
    above: list[Expression] = field(default_factory=list)
    below: list[Expression] = field(default_factory=list)
    roots: list[tuple[Expression, float]] = field(default_factory=list)

    def times(self, base: Expression, power: float, fitted: Expression | None = None) -> None:
        if abs(power) == 0.5 and not fitted:
            self.roots.append((base, power))
        elif power:
            exponent = fitted or number(abs(power))
            (self.above if power > 0 else self.below).append(base if exponent == _ONE else ("^", base, exponent))

    def written(self, negated: bool = False) -> Expression:
        above, below = [self.coefficient[0], *self.above], [self.coefficient[1], *self.below]
        if self.roots:  # They share one sign.
            side = max(power for _, power in self.roots)
            inner = _Product(1.0)
            for base, power in self.roots:
                inner.times(base, 4 * power * side)
            (above if side > 0 else below).append(("sqrt", inner.written()))
        top, bottom = _multiplied(above), _multiplied(below)
        top = _negated(top) if negated else top
        return top if bottom == _ONE else ("/", top, bottom)

    @property
    def bare(self) -> bool:
        """Whether it is only a coefficient."""
        return not (self.above or self.below or self.roots)


def _multiplied(factors: list[Expression]) -> Expression:
    return reduce(lambda a, b: ("*", a, b), [factor for factor in factors if factor != _ONE] or [_ONE])


def _negated(product: Expression) -> Expression:
    if product[0] == "*":
        return "*", _negated(product[1]), product[2]
    return number(-product[1]) if product[0] == "number" else ("neg", product)


def _added(products: list[_Product]) -> Expression:
    """Put a lone 1 first, any other constant last, and something positive in front."""
    products = sorted(products, key=lambda part: part.bare * (-1 if part.coefficient == (_ONE, _ONE) else 1))
    products.insert(0, products.pop(next((i for i, part in enumerate(products) if part.sign > 0), 0)))
    result = products[0].written(products[0].sign < 0)
    for part in products[1:]:
        result = "+" if part.sign > 0 else "-", result, part.written()
    return result


class Writer:
    """Writes one formula.

    Parameters
    ----------
    nodes
        Ordered, and in the user's units. A pinned coefficient is 0 or one of `SIMPLE`, with either sign.
    leaves
        The expression of each variable.
    twins
        For a coefficient that equals an earlier one but for its sign, that one's node.
    sums
        (nodes, rows) values of each factor's sum.
    """

    def __init__(
        self, nodes: np.ndarray, leaves: Sequence[Expression], twins: Mapping[int, int], sums: np.ndarray
    ) -> None:
        self.nodes, self.leaves, self.twins, self.sums = nodes, leaves, twins, sums
        self.parents, self.values = nodes["parent"].tolist(), dict[Expression, float]()

    def write(self) -> tuple[Expression, dict[str, float]]:
        """Return the shape, and its constants, which are all positive and are named in the order of printing."""
        shape = self._sum(0)
        used = dict.fromkeys(node for node in walk(shape) if node[0] == "constant")
        names = {leaf: ("constant", f"c{i}") for i, leaf in enumerate(used, 1)}
        return substitute(shape, names), {name: self.values[leaf] for leaf, (_, name) in names.items()}

    def _children(self, i: int) -> list[int]:
        return [k for k, parent in enumerate(self.parents) if k and parent == i and self.nodes[k]["value"]]

    def _constant(self, value: float, *place: int) -> Expression:
        self.values.setdefault(("constant", place), abs(value))
        return "constant", place

    def _sum(self, i: int) -> Expression:
        products = [product for k in self._children(i) for product in self._products(k)]
        if i == 0:
            products.sort(key=lambda part: -len(part.above + part.below + part.roots))
        gathered: list[_Product] = []
        for part in products:  # Terms with one coefficient go in brackets behind it.
            alike = [other for other in products if other.coefficient == part.coefficient != (_ONE, _ONE)]
            if len(alike) < 2:
                gathered.append(part)
            elif part is alike[0]:
                sign = max(other.sign for other in alike)
                inside = [replace(other, sign=other.sign * sign, coefficient=(_ONE, _ONE)) for other in alike]
                gathered.append(_Product(sign, part.coefficient, [_added(inside)]))
        return _added(gathered) if gathered else number(0)

    def _products(self, i: int) -> list[_Product]:
        """Write a term as one product, or c*log(k*x) as c*log(x) and a constant."""
        node, product = self.nodes[i], self._term(i)
        if node["end"] == i + 3 and not node["exponents"].any() and i + 2 not in (*self.twins, *self.twins.values()):
            factor, inner = self.nodes[i + 1], self.nodes[i + 2]
            if factor["shape"] == LOG and factor["value"] == 1 and not inner["pinned"] and inner["value"] > 0:
                shift = float(node["value"] * math.log(inner["value"]))
                product.above = [("log", replace(self._term(i + 2), coefficient=(_ONE, _ONE)).written())]
                return [product, _Product(math.copysign(1, shift), (self._constant(shift, i + 1), _ONE))]
        return [product]

    def _term(self, i: int) -> _Product:
        node = self.nodes[i]
        value = float(node["value"])
        if node["pinned"]:
            simple, pi = SIMPLE[abs(value)], number(math.pi)
            pi = pi if abs(simple.pi) < 2 else ("^", pi, number(2))
            wholes = (simple.fraction.numerator, simple.pi > 0), (simple.fraction.denominator, simple.pi < 0)
            top, bottom = (_multiplied([number(whole), *[pi] * with_pi]) for whole, with_pi in wholes)
        else:
            top, bottom = self._constant(value, self.twins.get(i, i)), _ONE
        product = _Product(math.copysign(1, value), (top, bottom))
        self._monomial(product, i, 1.0)
        for k in self._children(i):
            self._factor(product, k)
        return product

    def _monomial(self, product: _Product, i: int, sign: float) -> None:
        free = int(self.nodes[i]["free"])
        for j, (leaf, power) in enumerate(zip(self.leaves, self.nodes[i]["exponents"].tolist(), strict=False)):
            product.times(leaf, sign * power, self._constant(power, i, j) if free >> j & 1 else None)

    def _factor(self, product: _Product, i: int) -> None:
        node, terms = self.nodes[i], self._children(i)
        shape, power, inside = node["shape"], float(node["value"]), self._sum(i)
        base = substitute(_FORMULAS[shape], {("sum",): inside})
        if shape == LOGISTIC:
            base, power = ("+", _ONE, ("exp", inside)), -power
        elif shape == RISE and self.sums[i].sum() < 0:
            base, product.sign = ("-", _ONE, ("exp", inside)), product.sign * (-1 if power % 2 == 1 else 1)
        elif shape == SUM and power == -1 and len(terms) == 2 and node["end"] == i + 3:
            one, other = sorted(terms, key=lambda k: self.nodes[k]["exponents"].any())
            exponents, parts = self.nodes[other]["exponents"], [self._term(one), self._term(other)]
            if exponents.max() <= 0 and np.count_nonzero(exponents) == 1 and not self.nodes[one]["exponents"].any():
                # 1/(1 + K/c**n) is c**n/(c**n + K), which also has a value at 0.
                for part in parts[0], product:
                    self._monomial(part, other, -1.0)
                parts[1].below.pop() if parts[1].below and not parts[1].roots else parts[1].roots.clear()
                base = _added(parts)
        product.times(base, power, self._constant(power, i) if node["free"] else None)
