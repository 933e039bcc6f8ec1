"""The model file: an estimator's parameters and fitted attributes around its model. See docs/model-format.md."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .. import __version__
from .._runtime.files import StrPath, read_json, write_json
from .._runtime.schema import Field, nullable
from ..ensemble.intervals import COVERAGES
from ..model import document
from . import parameters

FORMAT = "fastmegp-model"
VERSION = 2
MAX_BYTES = 64 * 2**20
_SCALARS = (str, int, float, bool)
_LABEL_TYPES = {"text": str, "object": object, "integer": np.int64, "float": np.float64, "boolean": bool}


def checksum(content: dict[str, Any]) -> str:
    """Digest everything but the checksum itself, in a way that ignores spacing and the order of keys."""
    rest = {key: value for key, value in content.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _kind(estimator: Any) -> str:
    return estimator.__sklearn_tags__().estimator_type or "transformer"


def write(estimator: Any, path: StrPath) -> None:
    kind = _kind(estimator)
    content = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "estimator": kind,
        "parameters": _plain_parameters(estimator.get_params(deep=False)),
        "metadata": _metadata(getattr(estimator, "metadata_", None)),
        "named_inputs": hasattr(estimator, "feature_names_in_"),
        "cv_score": nullable(estimator.cv_score_),
        "importances": estimator.feature_importances_.tolist(),
        "history": {name: nullable(values) for name, values in estimator.history_.items()},
        "grid": nullable(estimator.grid_),
        "stop_reason": estimator.stop_reason_,
        "model": document.write_model(estimator.model_),
    }
    if kind == "regressor":
        widths = estimator.error_quantiles_
        content["intervals"] = (
            None if widths is None else {"coverage": COVERAGES.tolist(), "half_width": widths.tolist()}
        )
        content["front"] = [document.write_entry(entry) for entry in estimator.front_]
    if kind == "classifier":
        types = {"U": "text", "i": "integer", "u": "integer", "f": "float", "b": "boolean"}
        classes = estimator.classes_
        content["classes"] = {"type": types.get(classes.dtype.kind, "object"), "labels": plain_labels(classes)}
    write_json(path, content | {"checksum": checksum(content)}, max_bytes=MAX_BYTES)


def plain_labels(classes: np.ndarray) -> list[Any]:
    """Return class labels as Python's own text, numbers and Booleans."""
    labels = [_plain(label) for label in classes]
    if classes.dtype.kind in "mM" or not all(type(label) in _SCALARS for label in labels):
        raise ValueError(f"only classes that are text, numbers or Booleans can be written, not {classes[0]!r}")
    return labels


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _plain_parameters(given: dict[str, Any]) -> dict[str, Any]:
    """Leave out objects, such as a generator or a transformer, and an infinite time limit."""
    result = {}
    for name, value in given.items():
        if isinstance(value, dict):
            result[name] = [[_plain(key), _plain(weight)] for key, weight in value.items()]
        elif isinstance(value, list | tuple):
            result[name] = list(value)
        elif value is None or (type(_plain(value)) in _SCALARS and value != np.inf):
            result[name] = _plain(value)
    return result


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


def read(path: StrPath, classes: Sequence[type]) -> Any:
    content = read_json(path, max_bytes=MAX_BYTES)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a fastmegp model file")
    version = content.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}; upgrade fastmegp"
        )
    try:
        root = Field(content)
        root["version"].whole(1, VERSION)
        if root["checksum"].value != checksum(content):
            raise ValueError("its checksum does not match, so it has been edited or damaged")
        if version == 1:
            document.from_format_1(root["model"])
        return _restore(root, {_kind(cls()): cls for cls in classes})
    except (ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"{path} is not a valid model file: {error}") from None


def _restore(root: Field, kinds: Mapping[str, type]) -> Any:
    kind = root["estimator"].of(str)
    root["estimator"].require(kind in kinds, " or ".join(kinds))
    estimator = kinds[kind]()
    _restore_parameters(estimator, root["parameters"])
    estimator.model_ = model = document.read_model(root["model"])
    estimator.n_features_in_ = len(model.inputs)
    if root["named_inputs"].of(bool):
        estimator.feature_names_in_ = np.array([entry.name for entry in model.inputs], object)
    if root["metadata"].value is not None:
        estimator.metadata_ = root["metadata"].of(dict)
    estimator.cv_score_ = root["cv_score"].number(nullable=True)
    estimator.feature_importances_ = np.array(root["importances"].numbers(len(model.inputs)))
    history, generations = root["history"], root["history"]["generation"].items()
    estimator.history_ = {name: np.array(history[name].numbers(len(generations), True)) for name in history.value}
    estimator.history_["generation"] = np.array([item.of(int) for item in generations], np.int64)
    grid = root["grid"].items(1)
    estimator.grid_ = np.array([row.numbers(len(grid), nullable=True) for row in grid])
    estimator.stop_reason_ = root["stop_reason"].of(str)
    if kind == "regressor":
        root["model"]["intercept"].items(1, 1)
        estimator.error_quantiles_ = _half_widths(root["intervals"])
        estimator.front_ = tuple(document.read_entry(item, model.inputs) for item in root["front"].items(1))
        counts = [entry.n_terms for entry in estimator.front_]
        root["front"].require(counts[0] <= 1 and counts == sorted(set(counts)), "in order of terms, from 0 or 1")
    if kind == "classifier":
        labels = [item.of(*_SCALARS) for item in root["classes"]["labels"].items(2)]
        root["model"]["intercept"].items(len(labels), len(labels))
        name = root["classes"]["type"]
        name.require(name.of(str) in _LABEL_TYPES, " or ".join(_LABEL_TYPES))
        estimator.classes_ = np.array(labels, _LABEL_TYPES[name.value])
    return estimator


def _restore_parameters(estimator: Any, field: Field) -> None:
    known = estimator.get_params(deep=False)
    given = {name: value for name, value in field.of(dict).items() if name in known}
    if isinstance(given.get("class_weight"), list):
        pairs = (item.items(2, 2) for item in field["class_weight"].items())
        given["class_weight"] = {label.of(*_SCALARS): weight.number() for label, weight in pairs}
    # Prediction reads only this one. The others are checked by the next fit, under that release's rules.
    parameters.threads(given.get("n_jobs"))
    estimator.set_params(**given)


def _half_widths(field: Field) -> np.ndarray | None:
    if field.value is None:
        return None
    coverages = [item.number() for item in field["coverage"].items(2)]
    widths = field["half_width"].numbers(len(coverages))
    field.require(coverages == sorted(set(coverages)) and min(widths) >= 0, "rising coverages with their half-widths")
    return np.interp(COVERAGES, coverages, widths)
