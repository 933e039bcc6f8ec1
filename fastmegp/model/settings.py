"""The user's own settings in a model file: the estimator's parameters, and its metadata."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np

from .._runtime.schema import Field
from .document import SCALARS, plain


def write_parameters(given: dict[str, Any]) -> dict[str, Any]:
    """Leave out objects, such as a generator or a transformer, and an infinite time limit."""
    result: dict[str, Any] = {}
    for name, value in given.items():
        if isinstance(value, dict):  # JSON's own keys can only be text.
            result[name] = {"pairs": [[_scalar(key), _scalar(item)] for key, item in value.items()]}
        elif isinstance(value, list | tuple | np.ndarray):
            result[name] = list(map(_scalar, value))
        elif value is None or (type(plain(value)) in SCALARS and value != np.inf):
            result[name] = plain(value)
    return result


def _scalar(value: Any) -> Any:
    """An object within a list or a dict, such as one of pint's units, is kept as its text."""
    return plain(value) if value is None or type(plain(value)) in SCALARS else str(value)


def read_parameters(field: Field, known: Collection[str]) -> dict[str, Any]:
    """Return those of the saved parameters that are `known`."""
    given = {name: value for name, value in field.of(dict).items() if name in known}
    for name in [name for name, value in given.items() if isinstance(value, dict)]:
        pairs = (item.items(2, 2) for item in field[name]["pairs"].items())
        given[name] = {key.of(*SCALARS): value.value for key, value in pairs}
    return given


def write_metadata(metadata: Any) -> Any:
    """Return the user's metadata, if it would come back from a file unchanged."""
    try:
        if metadata is None or (
            isinstance(metadata, dict) and json.loads(json.dumps(metadata, allow_nan=False)) == metadata
        ):
            return metadata
    except (TypeError, ValueError):
        pass
    raise ValueError(
        "metadata_ must be a dict of JSON values: text keys, lists, text, finite numbers, Booleans and None"
    )
