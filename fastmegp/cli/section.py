"""The parts of a summary, which the terminal and the report each lay out in their own way."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple


class Topic(Enum):
    """In the order in which they are told."""

    VERDICT = auto()
    FORMULA = auto()
    EFFECTS = auto()
    SCORES = auto()
    DATA = auto()
    SEARCH = auto()


@dataclass(frozen=True)
class Section:
    """A heading over sentences, a formula, a table whose first row is its header, and a remark; any may be absent."""

    topic: Topic
    title: str
    table: list[list[str]] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    formula: str = ""
    typeset: str = ""  # the same formula in MathML
    lookups: dict[str, list[list[str]]] = field(default_factory=dict)  # the tables that `typeset` names
    remark: str = ""


class Chapter(NamedTuple):
    title: str
    sections: list[Section]
