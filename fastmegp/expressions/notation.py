"""Writing an expression as text, as LaTeX and as SymPy. The exports' languages vary the text's notation."""

import json
import math
import operator
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, ClassVar

from .expression import GAP, Expression, Pairs, Variable, as_per_level, is_indicator, shown, walk
from .operators import OPERATORS

SUM, SIGNED, PRODUCT, POWER, ATOM = range(5)  # how tightly a piece of text holds together
Piece = tuple[str, int]
_MAX_DENOMINATOR = 100  # An exact number with a larger one, such as a template's 8.314, reads better as a decimal.


class Text:
    """Infix notation, with just the brackets that keep the order of the operations."""

    language = "text"  # the key to the operators' spellings
    signs: ClassVar[dict[str, str]] = {"+": " + ", "-": " - ", "*": "*", "/": "/"}
    brackets = "({})"
    pi = "pi"

    def __init__(self, inputs: Sequence[Variable]) -> None:
        self.inputs = inputs

    def __call__(self, expression: Expression) -> str:
        return self.piece(expression)[0]

    def piece(self, expression: Expression) -> Piece:
        kind, *operands = expression
        if kind == "number":
            text = self.number(operands[0])
            return text, SIGNED if text.startswith("-") else ATOM
        if found := as_per_level(expression):
            return self.per_level(found[1][0].partition("[")[0], found[0]), ATOM
        if kind not in OPERATORS:
            return getattr(self, kind)(*operands), ATOM
        if kind == "neg":
            return "-" + self.held(operands[0], PRODUCT), SIGNED
        if kind == "^":
            return self.power(*operands)
        if kind not in self.signs:
            return self.call(kind, [self(operand) for operand in operands]), ATOM
        if kind in "+-":
            return self(operands[0]) + self.signs[kind] + self.held(operands[1], PRODUCT), SUM
        left = self.held(operands[0], SIGNED)
        return left + self.signs[kind] + self.held(operands[1], POWER), SIGNED if left.startswith("-") else PRODUCT

    def held(self, expression: Expression, strength: int) -> str:
        """Write an operand, in brackets if it holds together less than `strength`."""
        text, own = self.piece(expression)
        return text if own >= strength else self.brackets.format(text)

    def power(self, base: Expression, exponent: Expression) -> Piece:
        return f"{self.held(base, ATOM)}**{self.held(exponent, ATOM)}", POWER

    def call(self, name: str, operands: list[str]) -> str:
        return f"{OPERATORS[name].spelling.get(self.language, name)}({', '.join(operands)})"

    def number(self, value: float) -> str:
        if abs(value) == math.pi:
            return "-" * (value < 0) + self.pi
        text = repr(value).removesuffix(".0")
        if text.endswith("00000"):
            digits = text.rstrip("0").lstrip("-")
            return f"{value:.{len(digits) - 1}e}"
        return text

    def input(self, index: int) -> str:
        entry = self.inputs[index]
        if entry.source is not None and entry.start is not None:
            return self.brackets.format(self(("-", ("input", entry.source), ("input", entry.start))))
        name = self.name(self.inputs[index if entry.source is None else entry.source].name)
        return self.name(entry.part or "days") + self.brackets.format(name) if entry.part or entry.is_date else name

    def constant(self, name: str) -> str:
        return self.name(name)

    def per_level(self, name: str, index: int) -> str:
        return f"{self.name(name)}[{self.input(index)}]"

    def name(self, name: str) -> str:
        return name if name.isidentifier() and name != "pi" else "`" + _printable(name).replace("`", "``") + "`"

    def gap(self, index: int) -> str:
        entry = self.inputs[index]
        return f"missing({self.name(entry.name) if entry.is_date else self.input(index)})"

    def level(self, index: int, level: int) -> str:
        if level < 0:
            return "missing" if level == GAP else "other"
        return _printable(json.dumps((self.inputs[index].levels or ())[level], ensure_ascii=False))

    def lookup(self, index: int, pairs: Pairs, default: float) -> str:
        if is_indicator(pairs, default):
            ((level, _),) = shown(pairs, default)
            return self.gap(index) if level == GAP else f"({self.input(index)} == {self.level(index, level)})"
        cases = ", ".join(f"{self.level(index, level)}: {self.number(value)}" for level, value in pairs)
        return f"lookup({self.input(index)}, {{{cases}}}, {self.number(default)})"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


_ESCAPES = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def _words(text: str) -> str:
    return r"\text{" + "".join(_ESCAPES.get(c, c) for c in _printable(text)) + "}"


class Latex(Text):
    """Mathematics mode, with amsmath."""

    signs: ClassVar[dict[str, str]] = Text.signs | {"*": r" \cdot "}
    brackets = r"\left({}\right)"
    pi = r"\pi"

    def piece(self, expression: Expression) -> Piece:
        if expression[0] != "/":
            return super().piece(expression)
        above, strength = self.piece(expression[1])
        sign = "-" if strength == SIGNED else ""
        return rf"{sign}\frac{{{above.removeprefix(sign)}}}{{{self(expression[2])}}}", SIGNED if sign else POWER

    def power(self, base: Expression, exponent: Expression) -> Piece:
        return f"{{{self.held(base, ATOM)}}}^{{{self(exponent)}}}", POWER

    def call(self, name: str, operands: list[str]) -> str:
        return OPERATORS[name].spelling.get("latex", "\\" + name + self.brackets.format("%s")) % ", ".join(operands)

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits

    def per_level(self, name: str, index: int) -> str:
        return f"{{{self.name(name)}}}_{{{self.input(index)}}}"

    def name(self, name: str) -> str:
        if match := re.fullmatch("([A-Za-z])([0-9]*)", name):
            return f"{match[1]}_{{{match[2]}}}" if match[2] else name
        return _words(name)

    def gap(self, index: int) -> str:
        return rf"\left[{self.level(index, GAP)}\right]"

    def level(self, index: int, level: int) -> str:
        if level < 0:
            return self.input(index) + _words(" " + super().level(index, level))
        return f"{self.input(index)} = {_words((self.inputs[index].levels or ())[level])}"

    def lookup(self, index: int, pairs: Pairs, default: float) -> str:
        if is_indicator(pairs, default):
            return rf"\left[{self.level(index, shown(pairs, default)[0][0])}\right]"
        cases = "".join(rf"{self.number(value)} & {self.level(index, level)} \\ " for level, value in pairs)
        return rf"\left(\begin{{cases}}{cases}{self.number(default)} & \text{{otherwise}}\end{{cases}}\right)"


def _numbers(expression: Expression) -> list[tuple[float, bool]]:
    """Return the size of each number, and whether it is an exponent."""
    places = [(expression, False)] + [
        (operand, node[0] == "^" and i == 1)
        for node in walk(expression)
        if node[0] in OPERATORS
        for i, operand in enumerate(node[1:])
    ]
    return [(abs(node[1]), exponent) for node, exponent in places if node[0] == "number"]


def to_sympy(expression: Expression, inputs: Sequence[Variable], shape: Expression | None = None) -> Any:
    """Build the SymPy expression node by node: no name is ever parsed.

    The numbers that `shape` has too are exact, and the rest were fitted. Without it, whole numbers and half powers are.
    """
    try:
        import sympy
    except ImportError:
        raise ImportError("sympy() needs SymPy: pip install sympy") from None

    guessed = ((value, power) for value, power in _numbers(expression) if not value % (0.5 if power else 1))
    exact = set(guessed if shape is None else _numbers(shape))

    def numeral(value: float, exponent: bool) -> Any:
        if abs(value) == math.pi:
            return sympy.pi if value > 0 else -sympy.pi
        ratio = Fraction(value).limit_denominator(_MAX_DENOMINATOR)
        simple = (abs(value), exponent) in exact and float(ratio) == value and abs(value) < 1e9
        return sympy.Rational(ratio.numerator, ratio.denominator) if simple else sympy.Float(value)

    def build(node: Expression, exponent: bool = False) -> Any:
        kind = node[0]
        if kind in OPERATORS:
            name = OPERATORS[kind].spelling.get("sympy", kind)  # SymPy leaves arithmetic to Python's operators.
            operands = (build(operand, kind == "^" and i == 1) for i, operand in enumerate(node[1:]))
            return (getattr(sympy, name, None) or getattr(operator, name))(*operands)
        if kind == "number":
            return numeral(node[1], exponent)
        if kind == "constant":
            return sympy.Symbol(node[1])
        entry = inputs[node[1]]
        if kind != "lookup":
            return sympy.Symbol(entry.name if kind == "input" else f"missing({entry.name})")
        names = [
            *(f"{entry.name}={text}" for text in entry.levels or ()),
            f"missing({entry.name})",
            f"other({entry.name})",
        ]
        flags = [(sympy.Symbol(names[level]), value) for level, value in shown(*node[2:])]
        if is_indicator(*node[2:]):
            return flags[0][0]
        return sympy.Add(node[3], *[(value - node[3]) * flag for flag, value in flags])

    return build(expression)
