"""The one rule by which a cell is matched to a category's level, in `predict` and in every export.

Files and databases respell labels: TRUE comes back as True or 1, and 01 as 1 or 1.0. So a cell that
spells a number matches the level that spells the same number. If several levels do, they were distinct
in training, and only the exact text matches, as it does for any other label. Empty text is a gap,
unless training had it as a level.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..expressions.expression import GAP, OTHER
from .columns import FINGERPRINTS, Input

NUMERAL = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
BOOLEANS = {"false": 0.0, "true": 1.0}
MAX_NUMBER = 1e15  # Longer numerals are identifiers, which floating point could not tell apart.


def is_number(value: Any) -> bool:
    """Whether a cell has the type of a number or a Boolean."""
    return isinstance(value, Real | Decimal | np.bool_)


def label(value: Any) -> str:
    """Return a cell's exact text: 3, 3.0 and "3" have the same."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return str(value)


def as_number(value: Any) -> float | None:
    """Return the number that a cell is or spells. True and false, in any case, are 1 and 0."""
    text = label(value).strip(" ").lower()
    return float(text) if re.fullmatch(NUMERAL, text) else BOOLEANS.get(text)


def by_number(levels: Sequence[str]) -> dict[float, int]:
    """Return the index of each level that is alone in spelling its number, by that number."""
    numbers = list(map(as_number, levels))
    counts = Counter(numbers)
    return {x: i for i, x in enumerate(numbers) if x is not None and counts[x] == 1 and abs(x) < MAX_NUMBER}


def by_text(levels: Sequence[str]) -> dict[str, int]:
    """Return the index of each level by its exact text."""
    return {"": GAP} | {text: i for i, text in enumerate(levels)}


def match(levels: Sequence[str], values: Iterable[Any]) -> list[int]:
    """Return the index of each value's level, or `OTHER`, or `GAP` for empty text. No value is None or NaN."""
    texts = by_text(levels)
    found = [(value, texts.get(label(value), OTHER)) for value in values]
    numbers: dict[Any, int] = by_number(levels) if any(i == OTHER for _, i in found) else {}
    return [numbers.get(as_number(value), OTHER) if i == OTHER and numbers else i for value, i in found]


def fingerprint(value: Any) -> int:
    """Return ten bits of a hash: enough to tell most new labels from rare ones, and too few to give a name back."""
    number = as_number(value)
    text = label(number if number is not None and abs(number) < MAX_NUMBER else value)
    return zlib.crc32(text.encode(errors="replace")) % FINGERPRINTS


def new_levels(entry: Input, values: Iterable[Any]) -> list[str]:
    """Return the labels of the values that training never had, neither as a stored level nor as a rare one."""
    values, rare = list(values), set(entry.fingerprints or ())
    if not entry.levels or len(rare) == FINGERPRINTS:  # a column of identifiers, where new ones are no news
        return []
    unmatched = (value for value, i in zip(values, match(entry.levels, values), strict=True) if i == OTHER)
    return sorted({label(value) for value in unmatched if fingerprint(value) not in rare})
