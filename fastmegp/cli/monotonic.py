"""`--rising` and `--falling`: the inputs in which a model must be monotonic."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from ..estimators.parameters import directions
from .output import listing, word

if TYPE_CHECKING:  # `show` needs no pandas.
    from .training import TrainingData


def constraints(args: Namespace, data: "TrainingData") -> dict[str, int] | None:
    """Return `monotonic_cst`, or say why a column cannot have a direction."""
    found: dict[str, int] = {}
    for option, direction in (("rising", 1), ("falling", -1)):
        for name in map(data.table.name, getattr(args, option)):
            if found.setdefault(name, direction) != direction:
                raise ValueError(f"column {name!r} is given to both --rising and --falling")
            if fault := _fault(name, data):
                raise ValueError(f"--{option} {word(name)}: {fault}")
    return found or None


def _fault(name: str, data: "TrainingData") -> str:
    if data.classify and (classes := len(set(data.y))) > 2:
        return f"it needs a target of numbers or of two classes, but {word(data.target)} has {classes} classes"
    if name == data.target:
        return "that is the target; name the inputs that it follows"
    if name in data.left_out:
        return f"the column is not an input ({data.left_out[name]})"
    if data.X[name].dtype == "category":
        return "the column is a category, which has no order; write it as numbers"
    return "" if data.X[name].dtype == float else "the column holds dates, which have cycles; write it as numbers"


def promise(model: Any) -> str:
    """Say what a model's constraints guarantee, if it has any."""
    found, clauses = directions(model.monotonic_cst, model.inputs_), []
    for verb, direction in (("falls", 1), ("rises", -1)):
        if names := [model.inputs_[i].name for i, way in found.items() if way == direction]:
            clauses.append(f"never {verb} with more {listing(names)}")
    subject = f"The probability of {model.classes_[1]}" if hasattr(model, "classes_") else "The prediction"
    limit = "For a formula, that holds within the training ranges."
    return f"{subject} {', and '.join(clauses)}. {limit}" if clauses else ""
