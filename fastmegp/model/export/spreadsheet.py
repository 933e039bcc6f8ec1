"""A formula for one spreadsheet cell, which reads the inputs from A2, B2 and so on."""

from collections.abc import Sequence
from typing import ClassVar

from ..expression import Expression
from ..notation import Text
from .routine import Code, Routine

# Excel's limits, which are below LibreOffice's.
MAX_LENGTH = 8192
MAX_TEXT = 255
MAX_COLUMNS = 16_384


class _Sheet(Code):
    signs: ClassVar[dict[str, str]] = {sign: sign for sign in Text.signs}

    def number(self, value: float) -> str:
        return repr(value).removesuffix(".0").upper()

    def call(self, name: str, operands: list[str]) -> str:
        return {"log": "LN", "pow": "POWER"}.get(name, name.upper()) + f"({','.join(operands)})"

    def input(self, index: int) -> str:
        return f'IF({_cell(index)}="",{self.number(self.inputs[index].fill)},{_cell(index)})'

    def gap(self, index: int) -> str:
        return f'IF({_cell(index)}="",1,0)'

    def lookup(self, index: int, pairs: Sequence[tuple[int, float]], default: float) -> str:
        # A sum, since IF may be nested only 64 deep. EXACT tells case apart and knows no wildcards.
        tests = [(_string(self.level(index, level)), self.number(value - default)) for level, value in pairs]
        parts = [f"IF(EXACT({_cell(index)},{text}),{change},0)" for text, change in tests]
        return f"({'+'.join([self.number(default), *parts] if default or not parts else parts)})"


def _cell(index: int) -> str:
    if index >= MAX_COLUMNS:
        raise ValueError(f"the formula reads column {index + 1:,}, and a spreadsheet's limit is {MAX_COLUMNS:,}")
    letters = ""
    while index >= 0:
        letters, index = chr(ord("A") + index % 26) + letters, index // 26 - 1
    return f"{letters}2"


def _string(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise ValueError(f"the level {text[:20]!r}... is over a spreadsheet's limit of {MAX_TEXT} characters")
    # Pasted, a tab or a line break would start another cell.
    return '"' + "".join(f'"&CHAR({ord(c)})&"' if c < " " else '""' if c == '"' else c for c in text) + '"'


def write(routine: Routine) -> str:
    expression: Expression = routine.outputs[0]
    text = "=" + _Sheet(routine.inputs)(expression)
    if len(text) > MAX_LENGTH:
        raise ValueError(
            f"the formula has {len(text):,} characters, and a cell's limit is {MAX_LENGTH:,}; use fewer terms"
        )
    return text
