"""A formula in MathML, which browsers typeset without scripts."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import ClassVar

from ..expressions.expression import GAP, Expression, Pairs, Variable, as_per_level, is_indicator, shown
from ..expressions.notation import ATOM, POWER, SIGNED, Piece, Text
from .output import printable

_MINUS = '<mo form="prefix">−</mo>'
_NAMES = {"log": "ln", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}


def _row(piece: str) -> str:
    """Close a piece. Until then its leading sign stays a hyphen, which is how `Text` recognises one."""
    return "<mrow>" + re.sub("(^|>)-", rf"\1{_MINUS}", piece) + "</mrow>"


def _words(text: str) -> str:
    return f'<mi mathvariant="normal">{escape(printable(text)).replace("-", "&#45;")}</mi>'


class MathML(Text):
    """A lookup is written as a numbered table of its category, and `tables` collects those names."""

    signs: ClassVar[dict[str, str]] = {"+": "<mo>+</mo>", "-": "<mo>−</mo>", "*": "<mo>·</mo>", "/": ""}
    brackets = "<mrow><mo>(</mo>{}<mo>)</mo></mrow>"

    def __init__(self, inputs: Sequence[Variable]) -> None:
        super().__init__(inputs)
        self.tables: dict[Expression, str] = {}

    def equation(self, subject: str, expression: Expression) -> str:
        """Return one element for each term, because browsers do not break a line inside one."""
        parts = [self.name(subject) + '<mo form="infix">=</mo>', *self._terms(expression)]
        return "".join(f'<math displaystyle="true">{_row(part)}</math>' for part in parts)

    def _terms(self, expression: Expression) -> Iterator[str]:
        if expression[0] not in ("+", "-") or as_per_level(expression):
            yield self(expression)
            return
        yield from self._terms(expression[1])
        sign = self.signs[expression[0]].replace("<mo>", '<mo form="infix">')
        yield sign + self.held(expression[2], SIGNED + 1)

    def piece(self, expression: Expression) -> Piece:
        if expression[0] != "/":
            return super().piece(expression)
        above, strength = self.piece(expression[1])
        sign = "-" * (strength == SIGNED)
        fraction = f"<mfrac>{_row(above.removeprefix(sign))}{_row(self(expression[2]))}</mfrac>"
        return sign + fraction, SIGNED if sign else POWER

    def power(self, base: Expression, exponent: Expression) -> Piece:
        text = self.held(base, ATOM)
        text = self.brackets.format(text) if base[0] == "number" and text.endswith("</msup>") else text
        return f"<msup>{_row(text)}{_row(self(exponent))}</msup>", POWER

    def call(self, name: str, operands: list[str]) -> str:
        inside = "<mo>,</mo>".join(map(_row, operands))
        if name == "sqrt":
            return f"<msqrt>{inside}</msqrt>"
        if name == "abs":
            return f"<mrow><mo>|</mo>{inside}<mo>|</mo></mrow>"
        return f"<mi>{_NAMES.get(name, name)}</mi>{self.brackets.format(inside)}"

    def number(self, value: float) -> str:
        sign, text = "-" * (value < 0), super().number(abs(value))
        digits, _, exponent = text.partition("e")
        if not exponent:
            return sign + ("<mi>π</mi>" if text == self.pi else f"<mn>{digits}</mn>")
        return f"{sign}<mn>{digits}</mn><mo>×</mo><msup><mn>10</mn>{_row(self.number(int(exponent)))}</msup>"

    def name(self, name: str) -> str:
        if match := re.fullmatch("([A-Za-z])([0-9]*)", name):
            return f"<msub><mi>{match[1]}</mi><mn>{match[2]}</mn></msub>" if match[2] else f"<mi>{name}</mi>"
        return _words(name)

    def per_level(self, name: str, index: int) -> str:
        return f"<msub>{self.name(name)}{_row(self.input(index))}</msub>"

    def gap(self, index: int) -> str:
        return self._test(index, "\N{NO-BREAK SPACE}is missing")

    def _test(self, index: int, words: str) -> str:
        return f"<mrow><mo>[</mo>{self.input(index)}{_words(words)}<mo>]</mo></mrow>"

    def lookup(self, index: int, pairs: Pairs, default: float) -> str:
        if is_indicator(pairs, default):
            ((level, _),) = shown(pairs, default)
            label = (self.inputs[index].levels or ())[level] if level >= 0 else "other"
            return self.gap(index) if level == GAP else self._test(index, f"\N{NO-BREAK SPACE}is {label}")
        symbol = self.tables.setdefault(("lookup", index, pairs, default), f"table {len(self.tables) + 1}")
        return _words(symbol) + self.brackets.format(self.input(index))
