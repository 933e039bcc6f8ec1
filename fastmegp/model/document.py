"""A model, its intervals and classes as JSON values, and back. Reading checks all that kernels rely on."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from .._runtime.schema import Field
from ..trees.layout import MAX_CONSTANT, MAX_DEPTH, MAX_NODES, column_node, column_of, constants, make_node, opcode
from ..trees.operators import COLUMN, INSTRUCTIONS, OPCODES, RAMP
from . import calendar
from .columns import FINGERPRINTS, Column, Input, Lookup, Missing, Ranked, Scaled
from .link import KINDS, MAX_EXPONENT, Link
from .model import Model

MAX_KNOTS = 256
SCALARS = (str, int, float, bool)
_CLASS_TYPES = {"text": str, "object": object, "integer": np.int64, "float": np.float64, "boolean": bool}


def write_model(model: Model) -> dict[str, Any]:
    terms = zip(model.trees, model.bounds.tolist(), model.weights.tolist(), strict=True)
    return {
        "inputs": write_inputs(model.inputs),
        "columns": list(map(write_column, model.columns)),
        "terms": [{"tree": list(map(_token, t.tolist())), "clamp": b, "weights": w} for t, b, w in terms],
        "intercept": model.intercept.tolist(),
        "link": asdict(model.link),
    }


def write_column(column: Column) -> dict[str, Any]:
    return {"kind": type(column).__name__.lower(), **vars(column)}


def _token(node: int) -> Any:
    code = opcode(node)
    if code == COLUMN:
        return column_of(node)
    entry = INSTRUCTIONS[code]
    return [entry.name, *constants(node)[: entry.n_constants]] if entry.n_constants else entry.name


def read_model(field: Field) -> Model:
    inputs = read_inputs(field["inputs"])
    columns = tuple(read_column(item, inputs) for item in field["columns"].items())
    intercept = np.array([item.number() for item in field["intercept"].items(1)])
    terms = field["terms"].items()
    trees = tuple(_tree(term["tree"], len(columns)) for term in terms)
    bounds = [term["clamp"].numbers(2) for term in terms]
    for term, (low, high) in zip(terms, bounds, strict=True):
        term["clamp"].require(low <= high, "a lower and then an upper end")
    weights = np.reshape([term["weights"].numbers(len(intercept)) for term in terms], (-1, len(intercept)))
    link = Link(field["link"]["kind"].option(KINDS), field["link"]["ceiling"].number())
    field["link"]["ceiling"].require(link.ceiling <= MAX_EXPONENT, f"at most {MAX_EXPONENT:g}")
    return Model(inputs, columns, trees, np.reshape(bounds, (-1, 2)), weights, intercept, link)


def write_inputs(inputs: tuple[Input, ...]) -> list[dict[str, Any]]:
    return [asdict(entry) for entry in inputs]


def read_inputs(field: Field) -> tuple[Input, ...]:
    inputs: list[Input] = []
    for item in field.items(1):
        entry = _input(item)
        if item.get("part").value is not None:
            entry = replace(entry, part=item["part"].option(calendar.PARTS), source=item["source"].index(len(inputs)))
            fits = inputs[entry.source or 0].is_date and (entry.levels is not None) == (entry.part in calendar.LABELS)
            if entry.part == "since":
                entry = replace(entry, start=item["start"].index(len(inputs)))
                fits &= inputs[entry.start or 0].is_date
            item.require(fits, "a part of a date")
        elif item.get("is_date").typed(bool | None):
            entry = replace(entry, is_date=True, zone=item["zone"].typed(str | None))
            item.require(entry.levels is None, "a date or a category, not both")
        item.require(bool(entry.part) or not (inputs and inputs[-1].part), "before the parts of dates")
        inputs.append(entry)
    return tuple(inputs)


def _input(field: Field) -> Input:
    levels = None if field["levels"].value is None else tuple(field["levels"].typed(list[str]))
    field["levels"].require(levels is None or len(set(levels)) == len(levels), "distinct")
    marks = field["fingerprints"]
    fingerprints = None if marks.value is None else tuple(item.index(FINGERPRINTS) for item in marks.items())
    return Input(field["name"].of(str), levels, field["fill"].number(), field["n_rare"].whole(0), fingerprints)


def input_index(field: Field, inputs: tuple[Input, ...], category: bool) -> int:
    index = field.index(len(inputs))
    field.require((inputs[index].levels is not None) == category, "a category" if category else "a numeric input")
    return index


def read_knots(field: Field, least: int) -> tuple[float, ...]:
    knots = [item.number() for item in field.items(least, MAX_KNOTS)]
    field.require(all(1e-308 < b - a < 1e308 for a, b in zip(knots, knots[1:], strict=False)), "rising")
    return tuple(knots)


def read_column(field: Field, inputs: tuple[Input, ...]) -> Column:
    kind = field["kind"].option(("scaled", "ranked", "lookup", "missing"))
    # Where nothing varies, the one column is the gap flag of the first input, whatever its kind.
    index = (
        field["input"].index(len(inputs))
        if kind == "missing"
        else input_index(field["input"], inputs, kind == "lookup")
    )
    if kind == "scaled":
        field["scale"].require(field["scale"].number() > 1e-308, "positive")
        return Scaled(index, field["shift"].number(), field["scale"].number())
    if kind == "ranked":
        knots = read_knots(field["knots"], 2)
        return Ranked(index, knots, tuple(field["values"].numbers(len(knots))))
    if kind == "lookup":
        return Lookup(index, tuple(field["values"].numbers(len(inputs[index].levels or ()) + 2)))
    return Missing(index)


def _tree(field: Field, columns: int) -> np.ndarray:
    nodes, depths = [], list[int]()
    for token in field.items(1, MAX_NODES):
        nodes.append(column_node(token.index(columns)) if type(token.value) is int else _operator(token))
        first = len(depths) - INSTRUCTIONS[opcode(nodes[-1])].arity
        token.require(first >= 0, "preceded by its operands")
        depths[first:] = [1 + max(depths[first:], default=-1)]
    field.require(len(depths) == 1 and depths[0] <= MAX_DEPTH, f"one tree of depth {MAX_DEPTH} or less")
    return np.array(nodes, np.int64)


def _operator(token: Field) -> int:
    name, *rest = token.items(1, 3) if type(token.value) is list else [token]
    code = OPCODES.get(name.of(str), COLUMN)
    token.require(code != COLUMN and len(rest) == INSTRUCTIONS[code].n_constants, "a known operator with its constants")
    if not rest:
        return code
    p, q = [*(item.number() for item in rest), 0.0][:2]
    node = make_node(code, p, q)
    token.require(constants(node) == (p, q), f"in steps of 1/65536 within ±{MAX_CONSTANT:g}")
    token.require(code != RAMP or p != q, "a ramp of some width")
    return node


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def plain_labels(classes: np.ndarray) -> list[Any]:
    """Return class labels as Python's own text, numbers and Booleans."""
    labels = [plain(label) for label in classes]
    if classes.dtype.kind in "mM" or not all(type(label) in SCALARS for label in labels):
        raise ValueError(f"only classes that are text, numbers or Booleans can be written, not {classes[0]!r}")
    return labels


def write_classes(classes: np.ndarray) -> dict[str, Any]:
    types = {"U": "text", "i": "integer", "u": "integer", "f": "float", "b": "boolean"}
    return {"type": types.get(classes.dtype.kind, "object"), "labels": plain_labels(classes)}


def read_classes(field: Field, count: int) -> np.ndarray:
    labels = [item.of(*SCALARS) for item in field["labels"].items(max(count, 2), count)]
    return np.array(labels, _CLASS_TYPES[field["type"].option(_CLASS_TYPES)])
