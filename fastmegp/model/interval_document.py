"""Intervals as JSON values, and back."""

from dataclasses import asdict
from typing import Any

from .._runtime.schema import Field
from .columns import Input, given
from .document import input_index, read_column, read_knots, write_column
from .intervals import Intervals, Limits, Quantiles, Range, Spread, Term

_MAX_TERMS = 256


def write(intervals: Intervals | None) -> dict[str, Any] | None:
    if intervals is None:
        return None
    spread = intervals.spread
    terms = {"terms": write_terms(spread.terms), "unknowns": write_terms(spread.unknowns)}
    return asdict(intervals) | {"spread": vars(spread) | terms}


def write_terms(terms: tuple[Term, ...]) -> list[dict[str, Any]]:
    return [write_column(term.column) | {"weight": term.weight} for term in terms]


def read_terms(field: Field, inputs: tuple[Input, ...]) -> tuple[Term, ...]:
    return tuple(Term(read_column(item, inputs), item["weight"].number()) for item in field.items(0, _MAX_TERMS))


def read(field: Field, inputs: tuple[Input, ...]) -> Intervals | None:
    if field.value is None:
        return None
    return Intervals(
        quantiles=read_quantiles(field["quantiles"]),
        spread=_spread(field["spread"], inputs),
        ranges=read_ranges(field["ranges"], inputs),
        nonnegative=field["nonnegative"].of(bool),
        limits=Limits(*(field["limits"][name].typed(float | None) for name in ("least", "most"))),
        max_coverage=field["max_coverage"].number(),
    )


def of_one_width(field: Field) -> dict[str, Any]:
    """Return format 1's intervals, which reach equally far to each side of every row, in today's form."""
    widths = [field["half_width"].value]
    return {
        "quantiles": {"coverages": field["coverage"].value, "knots": [0.0], "below": widths, "above": widths},
        "spread": {"power": 0.0, "shift": 1.0, "knots": [0.0], "values": [0.0], "terms": [], "unknowns": []},
        "ranges": [],
        "nonnegative": False,
        "limits": asdict(Limits()),
        "max_coverage": 1.0,
    }


def _spread(field: Field, inputs: tuple[Input, ...]) -> Spread:
    knots = read_knots(field["knots"], 1)
    power, shift = field["power"].number(), field["shift"].number()
    field.require(0 <= power <= 1 and shift > 0, "of a power from 0 to 1 and a positive shift")
    return Spread(
        power=power,
        shift=shift,
        knots=knots,
        values=tuple(field["values"].numbers(len(knots))),
        terms=read_terms(field["terms"], inputs),
        unknowns=read_terms(field["unknowns"], inputs),
    )


def read_quantiles(field: Field) -> Quantiles:
    coverages, knots = read_knots(field["coverages"], 2), read_knots(field["knots"], 1)

    def side(name: str) -> tuple[tuple[float, ...], ...]:
        rows = tuple(tuple(row.numbers(len(coverages))) for row in field[name].items(len(knots), len(knots)))
        field[name].require(min(map(min, rows)) >= 0, "free of negative numbers")
        return rows

    return Quantiles(coverages, knots, side("below"), side("above"))


def read_ranges(field: Field, inputs: tuple[Input, ...]) -> tuple[Range, ...]:
    def one(item: Field) -> Range:
        low, high, swing = (item[name].number() for name in ("low", "high", "swing"))
        item.require(low < high and swing >= 0, "a rising range whose swing is not negative")
        return Range(input_index(item["input"], given(inputs), category=False), low, high, swing)

    return tuple(map(one, field.items(0, len(inputs))))
