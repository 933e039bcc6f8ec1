"""What every estimator keeps in a model file. Each names its `_kind`, and adds its own in `_saved` and `_restore`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._runtime.files import StrPath
from .._runtime.schema import Field, nullable
from ..model import file, settings
from ..model.columns import given as given_columns
from . import parameters


def write(estimator: Any, path: StrPath) -> None:
    file.write(path, content(estimator))


def content(estimator: Any) -> dict[str, Any]:
    shared = {
        "estimator": estimator._kind,
        "parameters": settings.write_parameters(estimator.get_params(deep=False)),
        "metadata": settings.write_metadata(getattr(estimator, "metadata_", None)),
        "named_inputs": hasattr(estimator, "feature_names_in_"),
        "cv_score": nullable(estimator.cv_score_),
        "importances": estimator.feature_importances_.tolist(),
        "stop_reason": estimator.stop_reason_,
    }
    return shared | estimator._saved()


def read(path: StrPath, classes: Sequence[Any]) -> Any:
    return file.read(path, lambda root: restore(root, {cls._kind: cls for cls in classes}))


def restore(root: Field, kinds: Mapping[str, type]) -> Any:
    estimator = kinds[root["estimator"].option(kinds)]()
    given = settings.read_parameters(root["parameters"], estimator.get_params(deep=False))
    # Prediction reads only this one. The others are checked by the next fit, under that release's rules.
    parameters.threads(given.get("n_jobs"))
    estimator.set_params(**given)
    estimator._restore(root)
    inputs = given_columns(estimator.inputs_)
    estimator.n_features_in_ = len(inputs)
    if root["named_inputs"].of(bool):
        estimator.feature_names_in_ = np.array([entry.name for entry in inputs], object)
    if root["metadata"].value is not None:
        estimator.metadata_ = root["metadata"].of(dict)
    estimator.cv_score_ = root["cv_score"].number(nullable=True)
    estimator.feature_importances_ = np.array(root["importances"].numbers(len(inputs)))
    estimator.stop_reason_ = root["stop_reason"].of(str)
    return estimator
