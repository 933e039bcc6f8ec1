"""`fastmegp campaign`: an optimiser whose whole state lives in one file between commands."""

import json
import math
import sqlite3
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ...optimize import Categorical, Integer, Optimizer, Real, SpaceExhausted, Trial
from .. import arguments
from ..names import find
from ..output import check_outputs, compile_notice, listing
from . import logbook

LOCK_SECONDS = 600
_RANGE = "NAME=LOW:HIGH, with :STEP or :log after it if need be"


def declare(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    new = arguments.add_command(actions, "new", "start a campaign file")
    ask = arguments.add_command(actions, "ask", "suggest the next trial, and record it as pending")
    tell = arguments.add_command(actions, "tell", "record a trial's reading")
    amend = arguments.add_command(actions, "amend", "correct or remove a trial")
    status = arguments.add_command(actions, "status", "list the trials, the best reading and the recommendation")
    for action in (new, ask, tell, amend, status):
        action.add_argument("file", type=Path, help="the campaign, as JSON")

    for kind, form, text in (
        ("real", "NAME=LOW:HIGH[:STEP][:log]", "a number, such as T=20:80:0.5 or rate=1e-4:1:log"),
        ("integer", "NAME=LOW:HIGH[:STEP][:log]", "a whole number, such as passes=1:6"),
        ("choice", "NAME=A,B,...", "one of several labels, such as solvent=water,ethanol"),
    ):
        tagged = lambda spec, kind=kind: (kind, spec)  # noqa: E731
        new.add_argument(f"--{kind}", dest="settings", type=tagged, action="append", metavar=form, help=text)
    goal = new.add_mutually_exclusive_group(required=True)
    goal.add_argument("--maximize", "--maximise", action="store_true", help="seek the highest reading")
    goal.add_argument("--minimize", "--minimise", action="store_true", help="seek the lowest reading")
    new.add_argument("--seed", type=arguments.SEED, metavar="N", help="makes the suggestions repeatable")

    ask.add_argument("-n", "--count", type=arguments.between(int, 1, 1000), default=1, help="trials to run at once")
    tell.add_argument("value", help="the reading, or the word failed")
    tell.add_argument("--trial", type=int, metavar="ID", help="needed when several trials are pending")
    amend.add_argument("trial", type=int, help="the trial's number")
    amend.add_argument("--value", help="the right reading, or the word failed")
    amend.add_argument("--remove", action="store_true", help="forget the trial")
    for action in (tell, amend):
        action.add_argument("--at", **arguments.LIST, metavar="NAME=VALUE", help="the settings that were really used")
    arguments.add_output(status, "draw the progress in a .png, .svg or .pdf file", ["--plot"])
    for action in (ask, status):
        action.add_argument("--json", action="store_true", help="print JSON, for scripts")


def run(args: Namespace) -> None:
    """Carry out one action."""
    with compile_notice("some seconds"):
        if args.action == "new":
            _new(args)
        elif args.action == "status":
            _status(Optimizer.load(args.file), args)
        else:
            args.file.stat()  # A mistyped name must not leave a lock file behind.
            with _locked(args.file):
                optimizer = Optimizer.load(args.file)
                outcome = {"ask": _ask, "tell": _tell, "amend": _amend}[args.action](optimizer, args)
                optimizer.save(args.file)
            print(outcome)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Let one command at a time change a campaign.

    SQLite's lock on an empty file is the standard library's only one that works on every system,
    and that a killed process gives up.
    """
    real = path.resolve()
    try:
        with closing(sqlite3.connect(real.with_name(f".{real.name}.lock"), timeout=LOCK_SECONDS)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            yield
    except sqlite3.Error as error:
        raise ValueError(f"cannot lock {path}, so nothing was changed: {error}") from None


def _new(args: Namespace) -> None:
    if not args.settings:
        raise ValueError("name at least one setting with --real, --integer or --choice")
    space: dict[str, Any] = {}
    for kind, spec in args.settings:
        name, text = _pair(spec)
        if name in space:
            raise ValueError(f"the setting {name!r} is named twice")
        try:
            space[name] = _dimension(kind, text)
        except ValueError as error:
            raise ValueError(f"--{kind} {spec}: {error}") from None
    optimizer = Optimizer(space, maximize=args.maximize, random_state=args.seed)
    check_outputs([args.file], [], force=True)
    with _locked(args.file):
        if args.file.exists():
            raise ValueError(f"{args.file} already exists, and a new campaign never replaces a file")
        optimizer.save(args.file)
    print(f"Started {args.file}.\n{logbook.settings(optimizer)}")


def _pair(spec: str) -> tuple[str, str]:
    name, sign, text = (part.strip() for part in spec.partition("="))
    if not (name and sign):
        raise ValueError(f"expected a name, = and a value, but got {spec!r}")
    return name, text


def _dimension(kind: str, text: str) -> Real | Integer | Categorical:
    if kind == "choice":
        choices = [choice.strip() for choice in text.split(",")]
        if len(choices) < 2 or not all(choices):
            raise ValueError("expected two or more labels with commas between them")
        return Categorical(choices)
    parts = text.split(":")
    log = parts[-1].strip() == "log"
    if len(parts) - log not in (2, 3):
        raise ValueError(f"expected {_RANGE}")
    numbers: list[Any] = [_number(part) for part in parts[: len(parts) - log]]
    step = {"step": numbers[2]} if numbers[2:] else {}
    return (Real if kind == "real" else Integer)(*numbers[:2], log=log, **step)


def _number(text: str, advice: str = "") -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    advice = "; write it with a decimal point and no commas" if "," in text else advice
    raise ValueError(f"{text.strip()!r} is not a finite number{advice}")


def _reading(text: str) -> float | None:
    if text.strip().lower() in ("failed", "fail", "nan"):
        return None
    return _number(text, "; for a trial that gave no reading, write failed")


def _point(optimizer: Optimizer, specs: list[str], trial: Trial | None = None) -> Any:
    """Return the point that NAME=VALUE pairs describe. A trial supplies the settings that they leave out."""
    space, given = logbook.named(optimizer, optimizer.space), {}
    for typed, text in map(_pair, specs):
        if (name := find(typed, list(space))) is None:
            raise ValueError(f"there is no setting {typed!r}; the settings are {listing(list(space))}")
        if name in given:
            raise ValueError(f"the setting {name!r} is given twice")
        if isinstance(axis := space[name], Categorical):
            choices = {str(choice): choice for choice in axis.choices}
            if (label := find(text, list(choices))) is None:
                raise ValueError(f"{name} must be one of {listing(list(choices))}, not {text!r}")
            given[name] = choices[label]
        else:
            given[name] = _number(text)
    values = (logbook.named(optimizer, trial.x) if trial else {}) | given
    if lacking := [name for name in space if name not in values]:
        raise ValueError(f"--at lacks {listing(lacking)}; give every setting, or name a pending trial with --trial")
    return values if isinstance(optimizer.space, dict) else [values[name] for name in space]


def _ask(optimizer: Optimizer, args: Namespace) -> str:
    try:
        optimizer.ask(args.count)
    except SpaceExhausted as error:
        raise ValueError(str(error)) from None
    asked = optimizer.pending[-args.count :]
    if args.json:
        return json.dumps([logbook.record(optimizer, trial) for trial in asked])
    return "\n".join(logbook.line(optimizer, trial) for trial in asked)


def _tell(optimizer: Optimizer, args: Namespace) -> str:
    reading, pending = _reading(args.value), optimizer.pending
    if args.trial is None and args.at:
        return f"Recorded {logbook.line(optimizer, optimizer.tell(_point(optimizer, args.at), reading))}"
    if args.trial is None and not pending:
        raise ValueError("no trial is pending; ask for one, or give the settings with --at NAME=VALUE")
    if args.trial is None and len(pending) > 1:
        raise ValueError(f"trials {listing([str(trial.id) for trial in pending])} are pending; say which with --trial")
    trial = pending[0] if args.trial is None else logbook.look_up(optimizer, args.trial)
    if trial.status != "pending":
        raise ValueError(
            f"trial {trial.id} is already recorded ({logbook.outcome(trial)}); correct it with campaign amend, "
            "or record a repeat with --at and no --trial"
        )
    return (
        f"Recorded {logbook.line(optimizer, optimizer.amend(trial.id, reading, x=_point(optimizer, args.at, trial)))}"
    )


def _amend(optimizer: Optimizer, args: Namespace) -> str:
    before = logbook.look_up(optimizer, args.trial)
    if args.remove == (args.value is not None or bool(args.at)):
        raise ValueError("amend takes --value, --at or both, or else --remove alone")
    if args.remove:
        return f"Removed {logbook.line(optimizer, optimizer.remove(before.id))}"
    reading = [] if args.value is None else [_reading(args.value)]
    after = optimizer.amend(before.id, *reading, x=_point(optimizer, args.at, before))
    return f"Was {logbook.line(optimizer, before)}\nNow {logbook.line(optimizer, after)}"


def _status(optimizer: Optimizer, args: Namespace) -> None:
    if args.plot:
        from ..figures import save_progress

        check_outputs([args.plot], [args.file], args.force)
        save_progress(optimizer, args.plot)
    print(logbook.status(optimizer, args.json))
