"""A model of several targets, as the commands see it: a model and a record for each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor

import fastmegp

from ..estimators import several
from .names import find
from .output import listing
from .record import Record


def joined(parts: Sequence[tuple[Any, Record]], max_time: float | None = None) -> Any:
    """Return the one model that stands for them all."""
    model = parts[0][0]
    if len(parts) > 1:
        model = clone(model).set_params(max_time=max_time)
        several.join(model, {record.target: part for part, record in parts})
    return model


def load(path: Path, typed: str | None = None) -> list[tuple[Any, Record]]:
    """Return the model and the record of each target, or only of the one that the user named."""
    model = fastmegp.load(path)
    if not (is_regressor(model) or is_classifier(model)):
        raise ValueError(f"{path} holds a transformer, which only Python can use")
    try:
        parts = [(part, replace(Record.of(part), target=name)) for name, part in several.parts_of(model).items()]
        parts = parts or [(model, Record.of(model))]
    except ValueError as error:
        raise ValueError(f"cannot load {path}, whose metadata is damaged: {error}") from None
    if typed is None:
        return parts
    names = [record.target or "y" for _, record in parts]
    if (name := find(typed, names)) is None:
        raise ValueError(f"the model has no target {typed!r}; it predicts {listing(names)}")
    return [parts[names.index(name)]]
