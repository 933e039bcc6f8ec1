"""An estimator's formulas, from the smallest to the most accurate, and their form in a model file."""

import math
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from .._runtime.schema import Field, nullable
from ..expressions.expression import GAP, Expression
from ..expressions.operators import OPERATORS
from .columns import Input
from .document import input_index
from .entry import Constant, Entry, Uncertainty, fitted_lookups
from .interval_document import read_quantiles, read_ranges, read_terms, write_terms

MAX_DEPTH = 200


@dataclass(frozen=True)
class Front:
    """Formulas in rising order of score."""

    entries: tuple[Entry, ...]
    chosen: int  # the one to print


def write(front: Front) -> dict[str, Any]:
    return {"front": list(map(_written, front.entries)), "chosen": front.chosen}


def _written(entry: Entry) -> dict[str, Any]:
    def finite(record: Any, *names: str) -> dict[str, Any]:
        return asdict(record) | {name: nullable(getattr(record, name)) for name in names}

    known = entry.uncertainty
    return finite(entry, "cv_score") | {
        "constants": [finite(constant, "standard_error", "low", "high") for constant in entry.constants],
        "uncertainty": known and finite(known, "noise", "covariance_root") | {"gaps": write_terms(known.gaps)},
    }


def read(root: Field, inputs: tuple[Input, ...]) -> Front:
    entries = tuple(_entry(item, inputs) for item in root["front"].items(1))
    return Front(entries, root["chosen"].index(len(entries)))


def _entry(field: Field, inputs: tuple[Input, ...]) -> Entry:
    expression = _expression(field["expression"], inputs)
    printed = expression, field["n_terms"].whole(0), field["cv_score"].number(nullable=True)
    if field.get("shape").value is None:
        return Entry(*printed)
    constants = tuple(map(_constant, field["constants"].items()))
    names = {constant.name for constant in constants}
    field["constants"].require(len(names) == len(constants), "of distinct names")
    shape = _expression(field["shape"], inputs, names)
    fitted = len(constants) + sum(len(pairs) + 1 for _, _, pairs, _ in fitted_lookups(shape))
    if field["uncertainty"].value is None:
        return Entry(*printed, shape, constants)
    return Entry(*printed, shape, constants, _uncertainty(field["uncertainty"], fitted, inputs))


def _unbounded(field: Field, sign: int = 1) -> float:
    """JSON has no infinity, so null stands for it."""
    return sign * math.inf if field.value is None else field.number()


def _constant(field: Field) -> Constant:
    return Constant(
        name=field["name"].of(str),
        value=field["value"].number(),
        standard_error=_unbounded(field["standard_error"]),
        low=_unbounded(field["low"], -1),
        high=_unbounded(field["high"]),
        unit=field["unit"].typed(str | None),
    )


def _uncertainty(field: Field, fitted: int, inputs: tuple[Input, ...]) -> Uncertainty:
    rows = field["covariance_root"].items(fitted, fitted)
    width = len(rows[0].items()) if rows else 0
    return Uncertainty(
        noise=_unbounded(field["noise"]),
        relative=field["relative"].of(bool),
        logarithmic=field["logarithmic"].of(bool),
        nonnegative=field["nonnegative"].of(bool),
        rows=field["rows"].whole(1, 2**53),
        degrees_of_freedom=field["degrees_of_freedom"].whole(-(2**53), 2**53),
        covariance_root=tuple(tuple(map(_unbounded, row.items(width, width))) for row in rows),
        quantiles=read_quantiles(field["quantiles"]),
        ranges=read_ranges(field["ranges"], inputs),
        gaps=read_terms(field["gaps"], inputs),
        trusted=field["trusted"].of(bool),
    )


def _expression(
    field: Field, inputs: tuple[Input, ...], names: Collection[str] = (), depth: int = MAX_DEPTH
) -> Expression:
    field.require(depth > 0, f"nested at most {MAX_DEPTH} deep")
    head, *rest = field.items(2, 4)
    kind = head.of(str)
    counts = {"number": 1, "constant": 1, "input": 1, "gap": 1, "lookup": 3}
    field.require(len(rest) == (OPERATORS[kind].arity if kind in OPERATORS else counts.get(kind)), "a known operation")
    if kind in OPERATORS:
        return kind, *[_expression(item, inputs, names, depth - 1) for item in rest]
    if kind == "number":
        return kind, rest[0].number()
    if kind == "constant":
        return kind, rest[0].option(names)
    index = input_index(rest[0], inputs, kind == "lookup")
    if kind != "lookup":
        return kind, index
    pairs = (item.items(2, 2) for item in rest[1].items())
    values = {level.whole(GAP, len(inputs[index].levels or ()) - 1): value.number() for level, value in pairs}
    return kind, index, tuple(values.items()), rest[2].number()
