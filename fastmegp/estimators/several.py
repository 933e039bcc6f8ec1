"""Several targets in one regressor: a regressor for each, and their results side by side."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.metrics import r2_score

from .._runtime import checks
from .._runtime.clock import TIME
from .._runtime.schema import Field
from ..data import vectors
from . import parameters, persistence

MAX_TARGETS = 1000


def columns(y: Any) -> dict[str, np.ndarray]:
    """Return each target's numbers by its name, with NaN for gaps; or nothing, if `y` is not several columns."""
    frame = nw.from_native(y, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        names, cells = list(map(str, frame.columns)), (series.to_numpy() for series in frame.iter_columns())
    elif (count := vectors.width(y)) > 1:
        names, cells = [f"y{i}" for i in range(count)], (column for column in np.asanyarray(y).T)
    else:
        return {}
    if len(names) < 2:
        return {}
    if len(names) > MAX_TARGETS:
        raise ValueError(f"y has {len(names):,} columns, and the limit is {MAX_TARGETS:,} targets")
    if len(set(names)) < len(names):
        raise ValueError(f"each column of y needs a name of its own, but they are {reprlib.repr(names)}")
    found = {}
    for name, values in zip(names, cells, strict=True):
        with checks.about(f"target {name!r}"):
            gaps = vectors.gaps(values)
            if gaps.all():
                raise ValueError("every row is a gap (NaN)")
            filled = np.array(values)
            filled[gaps] = filled[~gaps][0]
            found[name] = np.where(gaps, np.nan, vectors.numbers(filled))
    return found


def fit(model: Any, X: Any, targets: Mapping[str, np.ndarray], sample_weight: Any, groups: Any, time: Any) -> None:
    """Fit a copy of `model` to each target. A gap is a row of weight 0, so that rows keep their numbers."""
    deadline, fitted = parameters.check(model.get_params(deep=False)).deadline, dict[str, Any]()
    for name, y in targets.items():
        share = max(deadline - TIME.now(), 1e-6) / (len(targets) - len(fitted))
        part, gaps = clone(model).set_params(max_time=model.max_time and share), np.isnan(y)
        weights = vectors.weights(sample_weight, len(y)) * ~gaps if gaps.any() else sample_weight
        with checks.about(f"target {name!r}"):
            fitted[name] = part.fit(X, np.where(gaps, np.nanmax(y), y), weights, groups, time)
    join(model, fitted)


def join(model: Any, parts: dict[str, Any]) -> None:
    """Make `model` stand for these fitted regressors, by target."""
    forget(model)
    first = next(iter(parts.values()))
    vars(model).update({key: x for key, x in vars(first).items() if key in ("n_features_in_", "feature_names_in_")})
    model.estimators_ = parts
    model.cv_scores_ = {name: part.cv_score_ for name, part in parts.items()}
    model.cv_score_ = float(np.mean(list(model.cv_scores_.values())))
    model.feature_importances_ = np.mean([part.feature_importances_ for part in parts.values()], axis=0)
    model.loss_ = {name: part.loss_ for name, part in parts.items()}
    reasons = {part.stop_reason_ for part in parts.values()}
    model.stop_reason_ = next(reason for reason in ("max_time", "generations", *reasons) if reason in reasons)
    if hasattr(first, "outliers_"):
        model.outliers_ = {name: part.outliers_ for name, part in parts.items()}


def forget(model: Any) -> None:
    """Remove what an earlier fit set, since fits of one target and of several have different attributes."""
    for name in [name for name in vars(model) if name.endswith("_") and name != "metadata_"]:
        delattr(model, name)


def parts_of(model: Any) -> dict[str, Any]:
    """Return the regressor of each target, or nothing if the model has one target."""
    return getattr(model, "estimators_", {})


def side_by_side(model: Any, result: Callable[[Any], np.ndarray]) -> np.ndarray:
    """Return each target's result, along a second axis."""
    return np.stack([result(part) for part in model.estimators_.values()], axis=1)


def by_target(model: Any, target: str | int | None, result: Callable[[Any], Any]) -> Any:
    """Return the result for the target of this name or position, or for None a dict of them all."""
    parts = parts_of(model)
    if not parts:
        raise ValueError(f"target={target!r} chooses among several targets, but this model was not fitted to several")
    if target is None:
        return {name: result(part) for name, part in parts.items()}
    if str(target) in parts:
        return result(parts[str(target)])
    if isinstance(target, int | np.integer) and 0 <= target < len(parts):
        return result(list(parts.values())[target])
    raise ValueError(f"target must be one of {reprlib.repr(list(parts))} or its position, not {target!r:.80}")


def score(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Return the mean of the targets' R², each on the rows that have it."""
    parts, actual = model.estimators_, columns(y)
    if len(actual) != len(parts):
        raise ValueError(f"y must have a column for each of the {len(parts)} targets {reprlib.repr(list(parts))}")
    scores = []
    for name, values in zip(actual if actual.keys() == parts.keys() else parts, actual.values(), strict=True):
        weights = vectors.weights(sample_weight, len(values)) * ~np.isnan(values)
        scores.append(r2_score(np.nan_to_num(values), parts[name].predict(X), sample_weight=weights))
    return float(np.mean(scores))


def saved(model: Any) -> dict[str, Any]:
    return {"targets": [{"name": name} | persistence.content(part) for name, part in model.estimators_.items()]}


def restore(model: Any, targets: Field) -> None:
    parts: dict[str, Any] = {}
    for item in targets.items(2, MAX_TARGETS):
        item.require(item["name"].of(str) not in parts and "targets" not in item.value, "one target, named apart")
        parts[item["name"].value] = persistence.restore(item, {model._kind: type(model)})
    layouts = {
        tuple((entry.name, entry.levels is None, entry.is_date) for entry in part.inputs_ if not entry.part)
        for part in parts.values()
    }
    targets.require(len(layouts) == 1, "models of the same columns")
    join(model, parts)
