"""`fastmegp campaign`: an optimiser whose whole state lives in one file between commands."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ...optimize import Optimizer, SpaceExhausted
from ...optimize.campaign import locked
from .. import arguments
from ..output import check_outputs, compile_notice, listing
from . import entries, logbook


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
        ("choice", "NAME=A,B,...", 'a label, such as solvent=water,ethanol; put "quotes" round one with a comma'),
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
        action.add_argument("--outside", action="store_true", help="accept settings that lie outside their ranges")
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
            with locked(args.file):
                optimizer = Optimizer.load(args.file)
                outcome = {"ask": _ask, "tell": _tell, "amend": _amend}[args.action](optimizer, args)
                optimizer.save(args.file)
            print(outcome)


def _new(args: Namespace) -> None:
    if not args.settings:
        raise ValueError("name at least one setting with --real, --integer or --choice")
    space: dict[str, Any] = {}
    for kind, spec in args.settings:
        name, text = entries.pair(spec)
        if name in space:
            raise ValueError(f"the setting {name!r} is named twice")
        try:
            space[name] = entries.dimension(kind, text)
        except ValueError as error:
            raise ValueError(f"--{kind} {spec}: {error}") from None
    optimizer = Optimizer(space, maximize=args.maximize, random_state=args.seed)
    check_outputs([args.file], [], force=True)
    with locked(args.file):
        if args.file.exists():
            raise ValueError(f"{args.file} already exists, and a new campaign never replaces a file")
        optimizer.save(args.file)
    print(f"Started {args.file}.\n{logbook.settings(optimizer)}")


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
    reading, pending = entries.reading(optimizer, args.value), optimizer.pending
    if args.trial is None and args.at:
        x = entries.point(optimizer, args.at, args.outside)
        return f"Recorded {logbook.line(optimizer, optimizer.tell(x, reading))}"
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
    x = entries.point(optimizer, args.at, args.outside, trial)
    return f"Recorded {logbook.line(optimizer, optimizer.amend(trial.id, reading, x=x))}"


def _amend(optimizer: Optimizer, args: Namespace) -> str:
    before = logbook.look_up(optimizer, args.trial)
    if args.remove == (args.value is not None or bool(args.at)):
        raise ValueError("amend takes --value, --at or both, or else --remove alone")
    if args.remove:
        return f"Removed {logbook.line(optimizer, optimizer.remove(before.id))}"
    reading = [] if args.value is None else [entries.reading(optimizer, args.value)]
    after = optimizer.amend(before.id, *reading, x=entries.point(optimizer, args.at, args.outside, before))
    return f"Was {logbook.line(optimizer, before)}\nNow {logbook.line(optimizer, after)}"


def _status(optimizer: Optimizer, args: Namespace) -> None:
    if args.plot:
        from ..figures import save_progress

        check_outputs([args.plot], [args.file], args.force)
        save_progress(optimizer, args.plot)
    print(logbook.status(optimizer, args.json))
