"""Writing an expression as text, as LaTeX and as SymPy. The exports' languages vary the text's notation."""

import json
import operator
import re
from collections.abc import Sequence
from typing import Any, ClassVar

from .expression import GAP, Expression, Pairs, Variable, is_indicator, shown
from .operators import OPERATORS

SUM, SIGNED, PRODUCT, POWER, ATOM = range(5)  # how tightly a piece of text holds together
Piece = tuple[str, int]


class Text:
    """Infix notation, with just the brackets that keep the order of the operations."""

    language = "text"  # the key to the operators' spellings
    signs: ClassVar[dict[str, str]] = {"+": " + ", "-": " - ", "*": "*", "/": "/"}
    brackets = "({})"

    def __init__(self, inputs: Sequence[Variable]) -> None:
        self.inputs = inputs

    def __call__(self, expression: Expression) -> str:
        return self.piece(expression)[0]

    def piece(self, expression: Expression) -> Piece:
        kind, *operands = expression
        if kind == "number":
            text = self.number(operands[0])
            return text, SIGNED if text.startswith("-") else ATOM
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

    def input(self, index: int) -> str:
        name = self.inputs[index].name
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


def to_sympy(expression: Expression, inputs: Sequence[Variable]) -> Any:
    """Build the SymPy expression node by node: no name is ever parsed."""
    try:
        import sympy
    except ImportError:
        raise ImportError("sympy() needs SymPy: pip install sympy") from None

    def constant(value: float) -> Any:
        return sympy.Integer(int(value)) if value.is_integer() and abs(value) < 1e9 else sympy.Float(value)

    def build(node: Expression) -> Any:
        kind = node[0]
        if kind in OPERATORS:
            name = OPERATORS[kind].spelling.get("sympy", kind)  # SymPy leaves arithmetic to Python's operators.
            return (getattr(sympy, name, None) or getattr(operator, name))(*map(build, node[1:]))
        if kind == "number":
            return constant(node[1])
        entry = inputs[node[1]]
        if kind != "lookup":
            return sympy.Symbol(entry.name if kind == "input" else f"missing({entry.name})")
        names = [
            *(f"{entry.name}={text}" for text in entry.levels or ()),
            f"missing({entry.name})",
            f"other({entry.name})",
        ]
        flags = [(sympy.Symbol(names[level]), value) for level, value in shown(*node[2:])]
        return sympy.Add(constant(node[3]), *[constant(value - node[3]) * flag for flag, value in flags])

    return build(expression)
