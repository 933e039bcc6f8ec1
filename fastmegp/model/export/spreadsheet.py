"""A formula for one spreadsheet cell, which reads the inputs from A2, B2 and so on."""

import re
from collections import defaultdict
from typing import ClassVar

from ...expressions.expression import Pairs, by_level
from ...expressions.notation import Text
from ...expressions.operators import OPERATORS
from .. import calendar, labels
from ..columns import given, owners
from . import dates
from .routine import Code, Routine

# Excel's limits, which are below LibreOffice's.
MAX_LENGTH = 8192
MAX_TEXT = 255
MAX_COLUMNS = 16_384

_RESULTS = 4  # cells for a prediction with its interval. They follow the inputs, and the steps follow them.

_CONVERTED = r"[$€£]?[0-9][0-9 %/:.,-]*"  # labels such as 50% and 2024-03-01, which a sheet turns into numbers


class _Sheet(Code):
    language = "spreadsheet"
    signs: ClassVar[dict[str, str]] = {sign: sign for sign in Text.signs}

    def number(self, value: float) -> str:
        return repr(value).removesuffix(".0").upper()

    def call(self, name: str, operands: list[str]) -> str:
        return OPERATORS[name].spelling.get(self.language, name).upper() + f"({','.join(operands)})"

    def input(self, index: int) -> str:
        entry, cell = self.inputs[index], self._read(index)
        if entry.start is not None:
            return f"IF({self.gap(index)}=1,{self.number(entry.fill)},{cell}-{_cell(entry.start)})"
        value = dates.sheet_value(cell, entry) if entry.is_date or entry.part else f"1*{cell}"
        return f'IF({cell}="",{self.number(entry.fill)},{value})'

    def _read(self, index: int) -> str:
        return _cell(owners(self.inputs)[index])

    def step(self, index: int) -> str:
        return _cell(len(given(self.inputs)) + _RESULTS + index)

    def gap(self, index: int) -> str:
        if (start := self.inputs[index].start) is not None:
            return f'IF(OR({self._read(index)}="",{_cell(start)}=""),1,0)'
        return f'IF({self._read(index)}="",1,0)'

    def lookup(self, index: int, pairs: Pairs, default: float) -> str:
        cell, levels = self._read(index), self.inputs[index].levels or ()
        *values, gap, other = by_level(pairs, default, self.inputs[index])
        if (entry := self.inputs[index]).part:
            choices = ",".join(self.number([*values, gap, other][code]) for code in calendar.codes(entry))
            return f'IF({cell}="",{self.number(gap)},CHOOSE({dates.sheet_value(cell, entry)},{choices}))'
        gap = values[levels.index("")] if "" in levels else gap
        numbers = {level: number for number, level in labels.by_number(levels).items()}
        tests: dict[float, list[str]] = defaultdict(list)
        for level, value in enumerate(values):
            if value != other:
                tests[value] += self._tests(cell, levels[level], numbers.get(level), bool(numbers))
        # A sum, since IF may be nested only 64 deep.
        parts = [f"IF(OR({','.join(each)}),{self.number(value - other)},0)" for value, each in tests.items()]
        total = "+".join([self.number(other), *parts] if other or not parts else parts)
        return f'IF({cell}="",{self.number(gap)},{total})'

    def _tests(self, cell: str, text: str, number: float | None, has_numbers: bool) -> list[str]:
        """The ways in which a cell can match a level, by the rule in `labels`."""
        tests = [f"EXACT({cell},{_string(text)})"]  # EXACT tells case apart and knows no wildcards.
        if number is not None:
            tests.append(f"IFERROR(VALUE({cell})={self.number(number)},FALSE)")
        elif not has_numbers and labels.as_number(text) is None and re.fullmatch(_CONVERTED, text):
            tests.append(f"IFERROR({cell}=VALUE({_string(text)}),FALSE)")
        for word in (word.upper() for word, value in labels.BOOLEANS.items() if value == number):
            tests += f"{cell}={word}", f'UPPER(TRIM({cell}))="{word}"'
        return tests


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
    if not routine.is_formula:
        raise ValueError("only a formula fits a spreadsheet cell; export formula(), or choose another language")
    cells = ["=" + text for text in map(_Sheet(routine.inputs), [*routine.outputs, *routine.steps])]
    if routine.coverage:
        cells[_RESULTS - 1] += ">0"
    if (length := max(map(len, cells))) > MAX_LENGTH:
        raise ValueError(
            f"the formula has {length:,} characters, and a cell's limit is {MAX_LENGTH:,}; use fewer terms"
        )
    return "\t".join(cells)
