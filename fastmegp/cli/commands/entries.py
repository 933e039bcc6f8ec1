"""Reading the ranges, settings and readings that are typed after `fastmegp campaign`."""

import csv
import math
import re
from typing import Any

from ...optimize import Categorical, Integer, Optimizer, Real, Trial
from ..names import find
from ..output import listing
from . import logbook

_LOCANTS = re.compile(r"\b(?:\d+|N)'*,(?:\d+|N)'*-[^\W\d]\w*")  # as in 1,4-dioxane and N,N-dimethylformamide


def pair(spec: str) -> tuple[str, str]:
    """Split NAME=VALUE."""
    name, sign, text = (part.strip() for part in spec.partition("="))
    if not (name and sign):
        raise ValueError(f"expected a name, = and a value, but got {spec!r}")
    return name, text


def dimension(kind: str, text: str) -> Real | Integer | Categorical:
    """Read a range, or a list of labels."""
    if kind == "choice":
        return Categorical(_labels(text))
    parts = text.split(":")
    log = parts[-1].strip() == "log"
    if len(parts) - log not in (2, 3):
        raise ValueError("expected NAME=LOW:HIGH, with :STEP or :log after it if need be")
    numbers: list[Any] = [_number(part) for part in parts[: len(parts) - log]]
    step = {"step": numbers[2]} if numbers[2:] else {}
    return (Real if kind == "real" else Integer)(*numbers[:2], log=log, **step)


def _labels(text: str) -> list[str]:
    if doubt := _LOCANTS.search(re.sub('"[^"]*"', "", text)):
        raise ValueError(
            f"{doubt[0]} may be one label or two. For one, put double quotes round it and single quotes round the "
            f"whole, as in 'NAME=other,\"{doubt[0]}\"'; for two, put a space after the comma"
        )
    try:
        labels = [label.strip() for label in next(csv.reader([text], skipinitialspace=True, strict=True))]
    except csv.Error:
        raise ValueError("a quoted label must end with a double quote, and then a comma if others follow") from None
    if len(labels) < 2 or not all(labels):
        raise ValueError("expected two or more labels with commas between them")
    return labels


def _float(text: str) -> float:
    """Return the number as it is typed, less any per cent sign, or NaN."""
    try:
        return float(text.strip().removesuffix("%").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def _number(text: str, advice: str = "") -> float:
    if math.isfinite(value := _float(text)):
        return value
    advice = "; write it with a decimal point and no commas" if "," in text else advice
    raise ValueError(f"{text.strip()!r} is not a finite number{advice}")


def reading(optimizer: Optimizer, text: str) -> float | None:
    """Read a reading, which is None for a failure."""
    if text.strip().lower() in ("failed", "fail", "nan"):
        return None
    value = _number(text, "; for a trial that gave no reading, write failed")
    largest = max((abs(trial.value) for trial in optimizer.trials if trial.status == "done"), default=0)
    if "%" in text and 0 < largest <= 1 < abs(value):
        raise ValueError(
            f"no reading so far is above 1, so {text.strip()} is in doubt; "
            f"write {value / 100:.12g} if they are fractions, or {value:.12g} if they are percentages"
        )
    return value


def _choice(name: str, axis: Categorical, text: str) -> Any:
    """Return the choice with this label, or else the only one with this numeric value."""
    choices = {str(choice): choice for choice in axis.choices}
    if (label := find(text, list(choices)) or find(text.strip('"'), list(choices))) is not None:
        return choices[label]
    equal = [label for label in choices if _float(label) == _float(text) and ("%" in label or "%" not in text)]
    if len(equal) != 1:
        raise ValueError(f"{name} must be one of {listing(list(choices))}, not {text!r}")
    return choices[equal[0]]


def point(optimizer: Optimizer, specs: list[str], outside: bool, trial: Trial | None = None) -> Any:
    """Return the point that NAME=VALUE pairs describe. A trial supplies the settings that they leave out."""
    space, given = logbook.named(optimizer, optimizer.space), {}
    for typed, text in map(pair, specs):
        if (name := find(typed, list(space))) is None:
            raise ValueError(f"there is no setting {typed!r}; the settings are {listing(list(space))}")
        if name in given:
            raise ValueError(f"the setting {name!r} is given twice")
        axis = space[name]
        given[name] = _choice(name, axis, text) if isinstance(axis, Categorical) else _number(text)
        if not (outside or isinstance(axis, Categorical) or axis.low <= given[name] <= axis.high):
            raise ValueError(
                f"{name}={text} is outside its range of {axis.low:.15g} to {axis.high:.15g}; "
                "correct it, or add --outside if the trial really ran there"
            )
    values = (logbook.named(optimizer, trial.x) if trial else {}) | given
    if lacking := [name for name in space if name not in values]:
        raise ValueError(f"--at lacks {listing(lacking)}; give every setting, or name a pending trial with --trial")
    return values if isinstance(optimizer.space, dict) else [values[name] for name in space]
