"""The campaign file: a JSON document that holds an optimiser's whole state."""

import math
from dataclasses import asdict, fields
from typing import Any, NamedTuple

import numpy as np

from .._runtime.files import StrPath, read_json, write_json
from . import _checks
from ._dimensions import Categorical, Dimension, Integer, Real
from ._space import MAX_DIMENSIONS, Space
from ._strategy import GrowingKappa, Strategy
from ._trials import MAX_ID, MAX_TRIALS, STATUSES, Record

KIND = "fastmegp-campaign"
FORMAT = 1
MAX_BYTES = 64 * 2**20
MAX_SEED = 2**64 - 1
_MAX_NESTING = 20
_TYPES: dict[str, Any] = {"real": Real, "integer": Integer, "categorical": Categorical}


class Campaign(NamedTuple):
    """Everything that an optimiser's suggestions depend on."""

    space: Space
    maximize: bool
    strategy: Strategy
    seed: int
    next_id: int
    records: list[Record]


def _plain(value: Any, depth: int = 0) -> Any:
    """Return a choice as JSON data, or raise ValueError if JSON would bring back something else."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or type(value) in (bool, int, str) or type(value) is float and math.isfinite(value):
        return value
    if type(value) is list and depth < _MAX_NESTING:
        return [_plain(item, depth + 1) for item in value]
    if type(value) is dict and depth < _MAX_NESTING and all(type(key) is str for key in value):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    raise ValueError(f"JSON cannot bring back the {type(value).__name__} {value!r:.80}")


def _describe(axis: Dimension, label: str) -> dict[str, Any]:
    if not isinstance(axis, Categorical):
        return {"type": "integer" if isinstance(axis, Integer) else "real"} | asdict(axis)
    try:
        return {"type": "categorical", "choices": list(Categorical(map(_plain, axis.choices)).choices)}
    except ValueError as error:
        raise ValueError(f"dimension {label} cannot be saved: {error}; use labels as choices") from None


def save(path: StrPath, campaign: Campaign) -> None:
    """Write a campaign atomically."""
    space, kappa = campaign.space, campaign.strategy.kappa
    if callable(kappa) and type(kappa) is not GrowingKappa:
        raise ValueError(f"kappa cannot be saved: JSON cannot bring back {kappa!r:.80}; use a number or GrowingKappa")
    axes = [_describe(axis, label) for axis, label in zip(space.dimensions, space.labels, strict=True)]
    if space.names:
        axes = [{"name": name} | axis for name, axis in zip(space.names, axes, strict=True)]
    trials = []
    for record in campaign.records:
        x = [_plain(value) for value in record.coordinates]
        trials.append(
            {
                "id": record.id,
                "x": dict(zip(space.names, x, strict=True)) if space.names else x,
                "status": record.status,
                "value": record.value if record.status == "done" else None,
            }
        )
    document = {
        "kind": KIND,
        "format": FORMAT,
        "space": axes,
        "maximize": campaign.maximize,
        "strategy": asdict(campaign.strategy),
        "seed": campaign.seed,
        "next_id": campaign.next_id,
        "trials": trials,
    }
    write_json(path, document, indent=1, max_bytes=MAX_BYTES)


def _object(name: str, value: Any, required: list[str], optional: list[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{name} must be an object, got {value!r:.80}")
    for key in required:
        if key not in value:
            raise ValueError(f"{name} lacks {key!r}")
    for key in value:  # an unknown key would be lost at the next save
        if key not in required + (optional or []):
            raise ValueError(f"{name} has the unknown key {key!r:.80}")
    return value


def _array(name: str, value: Any, limit: int) -> list[Any]:
    if not isinstance(value, list) or len(value) > limit:
        raise ValueError(f"{name} must be a list of at most {limit:,} entries")
    return value


def _read_space(entries: Any) -> Space:
    names, axes = [], []
    for number, entry in enumerate(_array("space", entries, MAX_DIMENSIONS), 1):
        try:
            _object("it", entry, ["type"], ["name", "low", "high", "log", "step", "choices"])
            kind = _TYPES[_checks.option("type", entry["type"], _TYPES)]
            settings = {key: value for key, value in entry.items() if key not in ("name", "type")}
            if kind is Categorical:
                axes.append(kind(_plain(_object("it", settings, ["choices"])["choices"], depth=-1)))
            else:
                axes.append(kind(**_object("it", settings, ["low", "high"], ["log", "step"])))
        except ValueError as error:
            raise ValueError(f"dimension {number}: {error}") from None
        names.append(entry.get("name"))
    if all(name is None for name in names):
        return Space(axes)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ValueError("every dimension needs a name of its own, or none may have one")
    return Space(dict(zip(names, axes, strict=True)))


def _read_strategy(entry: Any) -> Strategy:
    settings = dict(_object("strategy", entry, [], [field.name for field in fields(Strategy)]))
    if isinstance(settings.get("kappa"), dict):
        settings["kappa"] = GrowingKappa(**_object("kappa", settings["kappa"], ["divisor"]))
    return Strategy(**settings)


def _read_trial(entry: Any, space: Space) -> Record:
    _object("a trial", entry, ["id", "x", "status", "value"])
    trial_id = _checks.whole("a trial's id", entry["id"], 1, MAX_ID - 1)
    try:
        status = _checks.option("status", entry["status"], STATUSES)
        if status != "done" and entry["value"] is not None:
            raise ValueError(f'it has a value, so its status should be "done", not "{status}"')
        value = _checks.finite("value", entry["value"]) if status == "done" else math.nan
        return Record(trial_id, space.check(entry["x"]), None if status == "pending" else value)
    except ValueError as error:
        raise ValueError(f"trial {trial_id}: {error}") from None


def _read(document: Any) -> Campaign:
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise ValueError("it is not a fastmegp campaign")
    if _checks.whole("format", document.get("format"), 1, MAX_ID) > FORMAT:
        raise ValueError(f"it has format {document['format']} and this release reads {FORMAT}; upgrade fastmegp")
    _object("it", document, ["kind", "format", "space", "maximize", "strategy", "seed", "next_id", "trials"])
    space = _read_space(document["space"])
    records = [_read_trial(entry, space) for entry in _array("trials", document["trials"], MAX_TRIALS)]
    ids = {record.id for record in records}
    if len(ids) < len(records):
        raise ValueError("two trials have the same id")
    return Campaign(
        space,
        _checks.flag("maximize", document["maximize"]),
        _read_strategy(document["strategy"]),
        _checks.whole("seed", document["seed"], 0, MAX_SEED),
        max(_checks.whole("next_id", document["next_id"], 1, MAX_ID), max(ids, default=0) + 1),
        records,
    )


def load(path: StrPath) -> Campaign:
    """Read a campaign, or raise ValueError naming the file and its fault."""
    document = read_json(path, max_bytes=MAX_BYTES)
    try:
        return _read(document)
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    except RecursionError:
        raise ValueError(f"cannot load {path}: it is nested too deeply") from None
