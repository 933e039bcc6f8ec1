"""Reading the ranges, limits, settings and readings that are typed after `fastmegp campaign`."""

import csv
import math
import re
from collections.abc import Collection
from typing import Any

from ...optimize import Categorical, Integer, Ordinal, Real, Trial
from ...optimize.dimensions import Dimension
from ...optimize.goals import Limit
from ..names import find
from ..output import listing
from . import percent
from .plan import Plan

FAILURES = ("failed", "fail")
_LOCANTS = re.compile(r"\b(?:\d+|N)'*,(?:\d+|N)'*-[^\W\d]\w*")  # as in 1,4-dioxane and N,N-dimethylformamide


def pair(spec: str) -> tuple[str, str]:
    """Split NAME=VALUE."""
    name, sign, text = (part.strip() for part in spec.partition("="))
    if not (name and sign):
        raise ValueError(f"expected a name, = and a value, but got {spec!r}")
    return name, text


def known(typed: str, names: Collection[str], noun: str) -> str:
    """Return the name that the user means."""
    if (name := find(typed, list(names))) is None:
        others = f"the {noun}s are {listing(list(names))}" if names else "the campaign has none"
        raise ValueError(f"there is no {noun} {typed!r}; {others}")
    return name


def _by_name(specs: list[str], names: Collection[str], noun: str) -> dict[str, str]:
    texts = {}
    for typed, text in map(pair, specs):
        if (name := known(typed, names, noun)) in texts:
            raise ValueError(f"the {noun} {name!r} is given twice")
        texts[name] = text
    return texts


def dimension(kind: str, text: str, old: Dimension | None = None) -> Dimension:
    """Read a range, or a list of levels or labels. A bare LOW:HIGH keeps the `old` range's step and scale."""
    if kind == "choice":
        return Categorical(_labels(text))
    if kind == "levels":
        if "," not in text or re.search(r",0\d|\d,\d.*, |, .*\d,\d", text):
            raise ValueError("expected two or more numbers with commas between them, and no commas within them")
        return Ordinal(whole_if_all([number(part) for part in text.split(",")]))
    parts, make = [part.strip() for part in text.split(":")], Real if kind == "real" else Integer
    if len(parts) == 2 and isinstance(old, make):
        parts += [str(old.step or "")] + ["log"] * old.log
    log = parts[-1] == "log"
    if len(parts) - log not in (2, 3):
        raise ValueError("expected NAME=LOW:HIGH, with :STEP or :log after it if need be")
    low, high, *steps = parts[: len(parts) - log]
    numbers: list[Any] = [number(low), number(high), *map(number, filter(None, steps))]
    step = {"step": numbers[2]} if numbers[2:] else {}
    return make(*numbers[:2], log=log, **step)


def whole_if_all(numbers: list[float]) -> list[float]:
    """Return the numbers as ints if all are whole."""
    return list(map(int, numbers)) if all(value % 1 == 0 and abs(value) < 1e15 for value in numbers) else numbers


def limit(spec: str) -> tuple[str, Limit]:
    """Read "impurity <= 0.5", "yield >= 80" or "6 <= pH <= 8"."""
    signs, parts = set(re.findall("[<>]=?", spec)), [part.strip() for part in re.split("[<>]=?", spec)]
    names = [i for i, part in enumerate(parts) if part and math.isnan(_float(part.replace(",", "")))]
    if signs not in ({"<="}, {">="}) or len(names) != 1 or max(names[0], len(parts) - 1 - names[0]) > 1:
        raise ValueError(f'expected a limit in quotes, like "impurity <= 0.5" or "6 <= pH <= 8", but got {spec!r}')
    place = names[0]
    before, after = (number(parts[i]) if 0 <= i < len(parts) else None for i in (place - 1, place + 1))
    return parts[place].strip("`"), (before, after) if signs == {"<="} else (after, before)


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


def number(text: str, advice: str = "") -> float:
    if math.isfinite(value := _float(text)):
        return value
    advice = "; write it with a decimal point and no commas" if "," in text else advice
    raise ValueError(f"{text.strip()!r} is not a finite number{advice}")


def _amount(text: str, largest: float, advice: str = "") -> float:
    """Read a number that joins others, of which this is the largest."""
    value = number(text, advice)
    if "%" in text and percent.in_doubt(value, largest):
        raise ValueError(
            f"no value so far is above 1, so {text.strip()} is in doubt; "
            f"write {value / 100:.12g} if they are fractions, or {value:.12g} if they are percentages"
        )
    return value


def readings(plan: Plan, specs: list[str]) -> dict[str, float | None]:
    """Read NAME=VALUE pairs, the one output's bare reading, or the word failed. None stands for no reading."""
    words = (*FAILURES, "nan", "missing")
    if len(specs) != 1 or "=" in specs[0]:
        texts = _by_name(specs, plan.outputs, "output")
    elif len(plan.outputs) == 1 or specs[0].strip().lower() in words:
        texts = dict.fromkeys(plan.outputs, specs[0])
    else:
        raise ValueError(f"give each reading as NAME=VALUE; the outputs are {listing(plan.outputs)}")
    largest, advice = percent.largest_known(plan), "; for a trial that gave no reading, write failed"
    return {
        name: None if text.strip().lower() in words else _amount(text, largest[name], advice)
        for name, text in texts.items()
    }


def choice(name: str, axis: Categorical, text: str) -> Any:
    """Return the choice with this label, or else the only one with this numeric value."""
    choices = {str(each): each for each in axis.choices}
    if (label := find(text, list(choices)) or find(text.strip('"'), list(choices))) is not None:
        return choices[label]
    equal = [label for label in choices if _float(label) == _float(text) and ("%" in label or "%" not in text)]
    if len(equal) != 1:
        raise ValueError(f"{name} must be one of {listing(list(choices))}, not {text!r}")
    return choices[equal[0]]


def point(plan: Plan, specs: list[str], outside: bool, trial: Trial | None = None) -> Any:
    """Return the point that NAME=VALUE pairs describe. A trial supplies the settings that they leave out."""
    given = {}
    for name, text in _by_name(specs, plan.settings, "setting").items():
        if isinstance(axis := plan.settings[name], Categorical):
            given[name] = choice(name, axis, text)
        else:
            given[name] = _amount(text, max(abs(axis.low), abs(axis.high)))
    values = (plan.named(trial.x) if trial else {}) | given
    if lacking := [name for name, axis in plan.settings.items() if name not in values and not axis.when]:
        raise ValueError(f"--at lacks {listing(lacking)}; give every setting, or name a pending trial with --trial")
    if given and not outside:
        strays = [plan.stray(name, value) for name, value in given.items()]
        for fault in list(filter(None, strays)) or [f"the settings break {text!r}" for text in plan.broken(values)]:
            raise ValueError(f"{fault}; correct it, or add --outside if the trial really ran there")
    return plan.point(values)
