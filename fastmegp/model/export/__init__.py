"""Models and formulas as source text. A language is a module whose `write` spells out a `Routine`."""

from collections.abc import Sequence

from ..._runtime import checks
from ...expressions.expression import Expression
from ..columns import Input
from ..model import Model
from . import c, python, spreadsheet, sql
from .routine import Label, Routine, flatten

LANGUAGES = {"python": python.write, "c": c.write, "sql": sql.write, "spreadsheet": spreadsheet.write}


def of_model(model: Model, language: str, classes: Sequence[Label] = (), features: Sequence[str] = ()) -> str:
    """Export a model whose outputs are the logits of `classes`, or `features`, or else one prediction."""
    return LANGUAGES[checks.option("language", language, LANGUAGES)](flatten(model, classes, features))


def of_formula(expression: Expression, inputs: tuple[Input, ...], language: str) -> str:
    return LANGUAGES[checks.option("language", language, LANGUAGES)](Routine(inputs, [expression]))
