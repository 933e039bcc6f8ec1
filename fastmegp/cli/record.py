"""What `fit` keeps in a model's `metadata_`, so that later commands describe it and read tables as it did."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from sklearn.base import is_classifier, is_regressor

import fastmegp

_KEY = "command_line"


@dataclass(frozen=True)
class Record:
    """How a table became a model. It holds no cells. The defaults stand for a model that was fitted in Python."""

    target: str = ""
    rows: int = 0
    baseline: float = 0.0  # the linear model's cross-validated score
    gaps: dict[str, int] = field(default_factory=dict)  # by input
    units: dict[str, str] = field(default_factory=dict)  # of columns that were numbers written as text
    left_out: dict[str, str] = field(default_factory=dict)  # why, by column
    missing: list[str] = field(default_factory=list)  # the user's own words for a gap

    def attach(self, model: Any) -> None:
        """Store it in a model."""
        model.metadata_ = {_KEY: asdict(self)}


def load(path: Path) -> tuple[Any, Record]:
    """Load a regressor or a classifier, with its record."""
    model = fastmegp.load(path)
    if not (is_regressor(model) or is_classifier(model)):
        raise ValueError(f"{path} holds a transformer, which only Python can use")
    stored = (getattr(model, "metadata_", None) or {}).get(_KEY, {})
    kinds = {entry.name: entry.type for entry in fields(Record)}
    if not isinstance(stored, dict) or not all(_is(stored[name], kinds[name]) for name in stored.keys() & kinds):
        raise ValueError(f"cannot load {path}: its {_KEY} metadata is damaged")
    return model, Record(**{name: stored[name] for name in stored.keys() & kinds})


def _is(value: Any, kind: Any) -> bool:
    if get_origin(kind) is None:
        return isinstance(value, int | float if kind is float else kind)
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, get_origin(kind)) and all(_is(item, get_args(kind)[-1]) for item in items)
