"""Writing an expression as text, as LaTeX and as SymPy. The exports' languages vary the text's notation."""

import json
import operator
import re
from collections.abc import Sequence
from typing import Any, ClassVar

from .columns import Input
from .expression import OPERATIONS, Expression

SUM, SIGNED, PRODUCT, POWER, ATOM = range(5)  # how tightly a piece of text holds together
Piece = tuple[str, int]


class Text:
    """Infix notation, with just the brackets that keep the order of the operations."""

    functions: ClassVar[dict[str, str]] = {}  # those that go by another name
    signs: ClassVar[dict[str, str]] = {"+": " + ", "-": " - ", "*": "*", "/": "/"}
    brackets = "({})"

    def __init__(self, inputs: Sequence[Input]) -> None:
        self.inputs = inputs

    def __call__(self, expression: Expression) -> str:
        return self.piece(expression)[0]

    def piece(self, expression: Expression) -> Piece:
        kind, *operands = expression
        if kind == "number":
            text = self.number(operands[0])
            return text, SIGNED if text.startswith("-") else ATOM
        if kind not in OPERATIONS:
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
        return f"{self.functions.get(name, name)}({', '.join(operands)})"

    def number(self, value: float) -> str:
        text = repr(value).removesuffix(".0")
        if text.endswith("00000"):
            digits = text.rstrip("0").lstrip("-")
            return f"{value:.{len(digits) - 1}e}"
        return text

    def input(self, index: int) -> str:
        name = self.inputs[index].name
        return name if name.isidentifier() else "`" + _printable(name).replace("`", "``") + "`"

    def gap(self, index: int) -> str:
        return f"missing({self.input(index)})"

    def level(self, index: int, level: int) -> str:
        return (self.inputs[index].levels or ())[level]

    def lookup(self, index: int, pairs: Sequence[tuple[int, float]], default: float) -> str:
        labels = [_printable(json.dumps(self.level(index, level), ensure_ascii=False)) for level, _ in pairs]
        if _is_indicator(pairs, default):
            return f"({self.input(index)} == {labels[0]})"
        cases = ", ".join(f"{text}: {self.number(value)}" for text, (_, value) in zip(labels, pairs, strict=True))
        return f"lookup({self.input(index)}, {{{cases}}}, {self.number(default)})"


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _is_indicator(pairs: Sequence[tuple[int, float]], default: float) -> bool:
    return default == 0 and [value for _, value in pairs] == [1]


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

    def piece(self, expression: Expression) -> Piece:
        if expression[0] != "/":
            return super().piece(expression)
        above, strength = self.piece(expression[1])
        sign = "-" if strength == SIGNED else ""
        return rf"{sign}\frac{{{above.removeprefix(sign)}}}{{{self(expression[2])}}}", SIGNED if sign else POWER

    def power(self, base: Expression, exponent: Expression) -> Piece:
        return f"{{{self.held(base, ATOM)}}}^{{{self(exponent)}}}", POWER

    def call(self, name: str, operands: list[str]) -> str:
        inside = ", ".join(operands)
        if name == "sqrt":
            return rf"\sqrt{{{inside}}}"
        if name == "abs":
            return rf"\left|{inside}\right|"
        return "\\" + name.replace("log", "ln") + self.brackets.format(inside)

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits

    def input(self, index: int) -> str:
        name = self.inputs[index].name
        if match := re.fullmatch("([A-Za-z])([0-9]*)", name):
            return f"{match[1]}_{{{match[2]}}}" if match[2] else name
        return _words(name)

    def gap(self, index: int) -> str:
        return rf"\left[{self.input(index)}\text{{ missing}}\right]"

    def lookup(self, index: int, pairs: Sequence[tuple[int, float]], default: float) -> str:
        tests = [f"{self.input(index)} = {_words(self.level(index, level))}" for level, _ in pairs]
        if _is_indicator(pairs, default):
            return rf"\left[{tests[0]}\right]"
        cases = "".join(rf"{self.number(value)} & {test} \\ " for test, (_, value) in zip(tests, pairs, strict=True))
        return rf"\left(\begin{{cases}}{cases}{self.number(default)} & \text{{otherwise}}\end{{cases}}\right)"


def to_sympy(expression: Expression, inputs: Sequence[Input]) -> Any:
    """Build the SymPy expression node by node: no name is ever parsed."""
    try:
        import sympy
    except ImportError:
        raise ImportError("sympy() needs SymPy: pip install sympy") from None
    named = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}
    named |= {"neg": operator.neg, "abs": sympy.Abs, "max": sympy.Max, "min": sympy.Min}  # type: ignore[dict-item]

    def constant(value: float) -> Any:
        return sympy.Integer(int(value)) if value.is_integer() and abs(value) < 1e9 else sympy.Float(value)

    def build(node: Expression) -> Any:
        kind = node[0]
        if kind in OPERATIONS:
            return (named.get(kind) or getattr(sympy, kind))(*map(build, node[1:]))
        if kind == "number":
            return constant(node[1])
        entry = inputs[node[1]]
        if kind != "lookup":
            return sympy.Symbol(entry.name if kind == "input" else f"missing({entry.name})")
        flags = [(sympy.Symbol(f"{entry.name}={(entry.levels or ())[level]}"), value) for level, value in node[2]]
        return sympy.Add(constant(node[3]), *[constant(value - node[3]) * flag for flag, value in flags])

    return build(expression)
