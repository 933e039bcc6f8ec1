"""What every estimator keeps in a model file. Each names its `_kind`, and adds its own in `_saved` and `_restore`."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._runtime.files import StrPath
from .._runtime.schema import Field, nullable
from ..model import file
from ..model.document import SCALARS, plain
from . import parameters


def write(estimator: Any, path: StrPath) -> None:
    content = {
        "estimator": estimator._kind,
        "parameters": _plain_parameters(estimator.get_params(deep=False)),
        "metadata": _metadata(getattr(estimator, "metadata_", None)),
        "named_inputs": hasattr(estimator, "feature_names_in_"),
        "cv_score": nullable(estimator.cv_score_),
        "importances": estimator.feature_importances_.tolist(),
        "stop_reason": estimator.stop_reason_,
    }
    file.write(path, content | estimator._saved())


def _plain_parameters(given: dict[str, Any]) -> dict[str, Any]:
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


def _metadata(metadata: Any) -> Any:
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


def read(path: StrPath, classes: Sequence[Any]) -> Any:
    return file.read(path, lambda root: _restore(root, {cls._kind: cls for cls in classes}))


def _restore(root: Field, kinds: Mapping[str, type]) -> Any:
    estimator = kinds[root["estimator"].option(kinds)]()
    _restore_parameters(estimator, root["parameters"])
    estimator._restore(root)
    inputs = estimator.inputs_
    estimator.n_features_in_ = len(inputs)
    if root["named_inputs"].of(bool):
        estimator.feature_names_in_ = np.array([entry.name for entry in inputs], object)
    if root["metadata"].value is not None:
        estimator.metadata_ = root["metadata"].of(dict)
    estimator.cv_score_ = root["cv_score"].number(nullable=True)
    estimator.feature_importances_ = np.array(root["importances"].numbers(len(inputs)))
    estimator.stop_reason_ = root["stop_reason"].of(str)
    return estimator


def _restore_parameters(estimator: Any, field: Field) -> None:
    known = estimator.get_params(deep=False)
    given = {name: value for name, value in field.of(dict).items() if name in known}
    for name in [name for name, value in given.items() if isinstance(value, dict)]:
        pairs = (item.items(2, 2) for item in field[name]["pairs"].items())
        given[name] = {key.of(*SCALARS): value.value for key, value in pairs}
    # Prediction reads only this one. The others are checked by the next fit, under that release's rules.
    parameters.threads(given.get("n_jobs"))
    estimator.set_params(**given)
