"""Models and formulas as source text. A language is a module whose `write` spells out a `Routine`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..._runtime import checks
from ...expressions.expression import Expression, number
from ...expressions.operators import OPERATORS
from ..columns import Input
from ..intervals import Bounded
from ..model import Model
from . import c, python, several, spreadsheet, sql
from .routine import Label, Routine, flatten, with_interval
from .sql import Database

LANGUAGES: dict[str, Callable[[Routine], str]] = {
    "python": python.write,
    "c": c.write,
    "sql": sql.write,
    "spreadsheet": spreadsheet.write,
}


def of_model(
    model: Model,
    language: str,
    classes: Sequence[Label] = (),
    features: Sequence[str] = (),
    interval: tuple[Bounded, float] | None = None,
    database: Database = sql.DEFAULTS,
) -> str:
    """Export a model whose outputs are the logits of `classes`, or `features`, or else one prediction.

    That may come with an `interval`, of the coverage that is paired with it.
    """
    write = _writer(language, database)
    routine = flatten(model, classes, features)
    return write(with_interval(routine, *interval) if interval else routine)


def of_targets(
    models: Mapping[str, tuple[Model, tuple[Bounded, float] | None]], language: str, database: Database = sql.DEFAULTS
) -> str:
    """Export the models of several targets as one text. All have an interval, or none has."""
    write, routines = _writer(language, database), {}
    for name, (model, interval) in models.items():
        routine = flatten(model, (), ())
        with checks.about(f"target {name!r}"):
            routines[name] = with_interval(routine, *interval) if interval else routine
    return write(several.joined(routines))


def of_formula(
    expression: Expression,
    inputs: tuple[Input, ...],
    language: str,
    interval: tuple[Bounded, float] | None = None,
    database: Database = sql.DEFAULTS,
) -> str:
    write = _writer(language, database)
    routine = Routine(inputs, [expression])
    routine = with_interval(routine, *interval) if interval else routine
    if language == "python":
        steps, outputs = (list(map(_with_limits, parts)) for parts in (routine.steps, routine.outputs))
        routine = replace(routine, steps=steps, outputs=outputs)
    return write(routine)


def _writer(language: str, database: Database) -> Callable[[Routine], str]:
    if checks.option("language", language, LANGUAGES) == "sql":
        return partial(sql.write, database=database)
    if database != sql.DEFAULTS:
        raise ValueError(f"a dialect, a table and a key are for SQL, not for {language!r}")
    return LANGUAGES[language]


def _with_limits(expression: Expression, inner: bool = False) -> Expression:
    """Write a division as a power where its infinity can leave the whole finite, as in `1/(1 + K/x)` at x = 0.

    Python refuses to divide by zero, but can be made to raise it to the power -1.
    """
    kind, *operands = expression
    if kind not in OPERATORS:
        return expression
    spreads = {"+": (0, 1), "-": (0, 1), "*": (0, 1), "/": (0,), "neg": (0,)}.get(kind, ())
    operands = [_with_limits(operand, inner or i not in spreads) for i, operand in enumerate(operands)]
    if kind == "/" and inner and operands[1][0] != "number":
        return "*", operands[0], ("^", operands[1], number(-1))
    return kind, *operands
