"""The campaign file: a JSON document that holds an optimiser's whole state."""

import hashlib
import json
import math
import threading
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._runtime import checks
from .._runtime.files import StrPath, read_json, write_json
from .._runtime.schema import Field
from .candidates import check_possible
from .dimensions import Categorical, Dimension, Integer, Ordinal, Real
from .goals import Goals, Readings
from .history import DONE, MAX_ID, MAX_TRIALS, PENDING, STATUSES, History, Record, status_of
from .space import MAX_CONSTRAINTS, MAX_DIMENSIONS, MAX_LISTED, OFF, Coordinates, Space
from .strategy import SWITCHES, GrowingKappa, Strategy

KIND = "fastmegp-campaign"
FORMAT = 2
MAX_BYTES = 64 * 2**20
MAX_SEED = 2**64 - 1
LOCK_SECONDS = 600
_MAX_NESTING = 20
_making_lock = threading.Lock()
_TYPES: dict[str, Any] = {"real": Real, "integer": Integer, "ordinal": Ordinal, "categorical": Categorical}
_KEYS = ["kind", "format", "space", "strategy", "seed", "next_id", "trials"]
_OPTIONAL_KEYS = ["maximize", "objectives", "limits", "constraints", "candidates"]


class Campaign(NamedTuple):
    """Everything that an optimiser's suggestions depend on."""

    history: History
    strategy: Strategy
    seed: int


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
    entry = {"type": next(name for name, kind in _TYPES.items() if isinstance(axis, kind))}
    settings = {field.name: getattr(axis, field.name) for field in fields(axis)}
    if isinstance(axis, Categorical):
        try:
            settings["choices"] = list(Categorical(map(_plain, axis.choices)).choices)
        except ValueError as error:
            raise ValueError(f"dimension {label} cannot be saved: {error}; use labels as choices") from None
    return entry | {key: value for key, value in settings.items() if value is not None or key == "step"}


def _describe_point(space: Space, coordinates: Coordinates) -> Any:
    values = tuple(value if value is OFF else _plain(value) for value in coordinates)
    return space.point(values) if space.names else list(values)


def _describe_trial(record: Record, history: History) -> dict[str, Any]:
    readings = [None if math.isnan(reading) else reading for reading in record.readings]
    value = history.goals.named(readings) or readings[0] if record.status == DONE else None
    x = _describe_point(history.space, record.coordinates)
    return {"id": record.id, "x": x, "status": record.status, "value": value}


def describe(campaign: Campaign) -> dict[str, Any]:
    """Return a campaign as JSON data."""
    history, kappa = campaign.history, campaign.strategy.kappa
    space, goals = history.space, history.goals
    if callable(kappa) and type(kappa) is not GrowingKappa:
        raise ValueError(f"kappa cannot be saved: JSON cannot bring back {kappa!r:.80}; use a number or GrowingKappa")
    axes = [_describe(axis, label) for axis, label in zip(space.dimensions, space.labels, strict=True)]
    if space.names:
        axes = [{"name": name} | axis for name, axis in zip(space.names, axes, strict=True)]
    optional = {
        "constraints": list(space.constraints),
        "candidates": [_describe_point(space, coordinates) for coordinates in space.table or ()],
        "objectives": goals.objectives,
        "limits": goals.limits,
    }
    return {
        "kind": KIND,
        "format": FORMAT,
        "space": axes,
        **{key: value for key, value in optional.items() if value},
        **({} if goals.names else {"maximize": goals.aims[0] == "max"}),
        "strategy": asdict(campaign.strategy),
        "seed": campaign.seed,
        "next_id": history.next_id,
        "trials": [_describe_trial(record, history) for record in history.records],
    }


def _read_dimension(entry: Field) -> Dimension:
    kind = _TYPES[entry["type"].option(_TYPES)]
    required = {Categorical: ["choices"], Ordinal: ["levels"]}.get(kind, ["low", "high"])
    members = entry.members(required, ["type", "name", *(field.name for field in fields(kind))])
    settings = {key: value for key, value in members.items() if key not in ("type", "name")}
    with entry.located():
        if kind is Categorical:
            settings["choices"] = _plain(settings["choices"], depth=-1)
        return kind(**settings)


def _read_space(document: Field) -> Space:
    entries = document["space"].items(1, MAX_DIMENSIONS)
    axes = [_read_dimension(entry) for entry in entries]
    names = [entry.get("name").typed(str | None) for entry in entries]
    if set(names) != {None} and (None in names or len(set(names)) < len(names)):
        raise ValueError("every dimension needs a name of its own, or none may have one")
    constraints = [entry.of(str) for entry in document.get("constraints", []).items(most=MAX_CONSTRAINTS)]
    candidates = [entry.value for entry in document.get("candidates", []).items(most=MAX_LISTED)]
    space = Space(axes if None in names else dict(zip(names, axes, strict=True)), constraints, candidates or None)
    check_possible(space)
    return space


def _read_goals(document: Field) -> Goals:
    objectives = document.get("objectives").value
    maximize = document["maximize"] if objectives is None else document.get("maximize", False)
    return Goals.of(objectives, document.get("limits").value, maximize.of(bool))


def _read_strategy(entry: Field, version: int) -> Strategy:
    settings = entry.members(optional=[field.name for field in fields(Strategy)])
    if isinstance(settings.get("kappa"), dict):
        settings["kappa"] = GrowingKappa(**entry["kappa"].members(["divisor"]))
    if version == 1:
        # It lacked these switches. A strategy made from a published rule stays one, and the default stays the default.
        default = sum(settings.get(name) is False for name in SWITCHES) <= 3
        settings = {"replicates": default, "main_effects": default} | settings
    return Strategy(**settings)


def _read_readings(value: Any, goals: Goals) -> Readings:
    if not goals.names:
        return (checks.finite("value", value),)
    if status_of(readings := goals.read(value)) != DONE:
        raise ValueError('it has no reading, so its status should be "failed" or "pending"')
    return readings


def _read_trial(entry: Field, space: Space, goals: Goals) -> Record:
    members = entry.members(["id", "x", "status", "value"])
    trial_id, status = entry["id"].whole(1, MAX_ID - 1), entry["status"].option(STATUSES)
    with Field(members, f"trial {trial_id}").located():
        if status != DONE and members["value"] is not None:
            raise ValueError(f'it has a value, so its status should be "done", not "{status}"')
        readings = _read_readings(members["value"], goals) if status == DONE else goals.unread
        return Record(trial_id, space.check(members["x"]), status, readings)


def _read(document: Field) -> Campaign:
    if not isinstance(document.value, dict) or document.get("kind").value != KIND:
        raise ValueError("it is not a fastmegp campaign")
    if (version := document["format"].whole(1)) > FORMAT:
        raise ValueError(f"it has format {version} and this release reads {FORMAT}; upgrade fastmegp")
    document.members(_KEYS, _OPTIONAL_KEYS)  # An unknown key is refused because the next save would lose it.
    space, goals = _read_space(document), _read_goals(document)
    records = [_read_trial(entry, space, goals) for entry in document["trials"].items(most=MAX_TRIALS)]
    ids = {record.id for record in records}
    if len(ids) < len(records):
        raise ValueError("two trials have the same id")
    next_id = max(document["next_id"].whole(1, MAX_ID), max(ids, default=0) + 1)
    history = History.of(space, goals, records, next_id)
    return Campaign(history, _read_strategy(document["strategy"], version), document["seed"].whole(0, MAX_SEED))


def _parse(path: StrPath) -> Campaign:
    document = read_json(path, max_bytes=MAX_BYTES)
    try:
        return _read(Field(document))
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None
    except RecursionError:
        raise ValueError(f"cannot load {path}: it is nested too deeply") from None


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Take turns with every other thread and process that uses the file. A thread may nest these."""
    from filelock import FileLock, Timeout  # it loads asyncio, which an optimiser without a file can do without

    real = Path(path).resolve()
    real.parent.stat()  # filelock would make a mistyped folder
    with _making_lock:  # Nesting works only if every caller gets the same object.
        lock = FileLock(real.with_name(f".{real.name}.lock"), is_singleton=True)
    try:
        held = lock.acquire(LOCK_SECONDS)
    except Timeout:
        raise TimeoutError(f"another program holds the lock on {path}, so nothing was changed") from None
    with held:
        yield


def has_content(path: StrPath) -> bool:
    """Say whether there is a file with something in it."""
    return Path(path).is_file() and Path(path).stat().st_size > 0


def _digest(path: StrPath) -> bytes:
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(MAX_BYTES)).digest()


def load(path: StrPath) -> tuple[Campaign, bytes]:
    """Return a campaign and its file's digest, or raise ValueError naming the file and its fault."""
    Path(path).stat()  # A mistyped name must not leave a lock file behind.
    with ExitStack() as stack:
        # Windows cannot replace a file while it is being read, so readers take turns too, where they may.
        with suppress(OSError):
            stack.enter_context(locked(path))
        return _parse(path), _digest(path)


def _lost_trials(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> int:
    """Count the old trials that the new ones lack. A pending one lives on in any trial at its point."""

    def count(trials: list[dict[str, Any]], *keys: str) -> Counter[str]:
        return Counter(json.dumps([trial[key] for key in keys], sort_keys=True) for trial in trials)

    waiting, finished = ([trial for trial in old if (trial["status"] == PENDING) is flag] for flag in (True, False))
    return (count(finished, "x", "value") - count(new, "x", "value") + (count(waiting, "x") - count(new, "x"))).total()


def _check_replaceable(path: StrPath, document: dict[str, Any]) -> None:
    try:
        old = describe(_parse(path))
    except ValueError as error:
        raise FileExistsError(f"{error}. Choose another name, or replace it with save(path, overwrite=True)") from None
    if lost := _lost_trials(old["trials"], document["trials"]):
        raise FileExistsError(
            f"saving would lose {lost:,} of the trials in {path}. Resume them with Optimizer.load or "
            "minimize(checkpoint=...), choose another name, or replace them with save(path, overwrite=True)"
        )


def save(path: StrPath, campaign: Campaign, known: Collection[bytes], overwrite: bool) -> bytes:
    """Write a campaign atomically, and return the file's digest.

    `known` holds the digests of the files that the caller has read or written, which it may replace freely.
    """
    document = describe(campaign)
    with locked(path):
        if not overwrite and has_content(path) and _digest(path) not in known:
            _check_replaceable(path, document)
        write_json(path, document, indent=1, max_bytes=MAX_BYTES)
        return _digest(path)
