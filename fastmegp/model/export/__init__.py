"""Models and formulas as source text in other languages."""

from collections.abc import Callable, Sequence

from ..columns import Input
from ..expression import Expression
from ..model import Model
from . import c, python, spreadsheet, sql
from .routine import Label, Routine, flatten

_WRITERS: dict[str, Callable[[Routine], str]] = {"python": python.write, "c": c.write, "sql": sql.write}


def of_model(model: Model, language: str, classes: Sequence[Label] = (), features: Sequence[str] = ()) -> str:
    """Export a model whose outputs are the logits of `classes`, or `features`, or else one prediction."""
    return _writer(language, _WRITERS)(flatten(model, classes, features))


def of_formula(expression: Expression, inputs: tuple[Input, ...], language: str) -> str:
    return _writer(language, _WRITERS | {"spreadsheet": spreadsheet.write})(Routine(inputs, [expression]))


def _writer(language: str, writers: dict[str, Callable[[Routine], str]]) -> Callable[[Routine], str]:
    if not isinstance(language, str) or language not in writers:
        hint = "; only a formula fits a spreadsheet cell" if language == "spreadsheet" else ""
        raise ValueError(f"language must be one of {', '.join(map(repr, writers))}, not {language!r}{hint}")
    return writers[language]
