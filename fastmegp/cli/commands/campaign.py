"""`fastmegp campaign`: an optimiser whose whole state lives in one file between commands."""

import json
from argparse import Action, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ...optimize import Optimizer, SpaceExhausted
from ...optimize.campaign import locked
from .. import arguments
from ..campaigns import definition, entries, exports, logbook
from ..campaigns.plan import Plan
from ..output import check_outputs, compile_notice, counted, listing, note

_ACTIONS = {
    "new": "start a campaign file",
    "ask": "suggest the next trials, and record them as pending",
    "tell": "record a trial's readings, or a whole sheet of them",
    "amend": "correct or remove a trial",
    "change": "change ranges, constraints, objectives or limits, and keep the trials",
    "status": "list the trials, the best reading or the Pareto front, and the recommendation",
}
_EACH: dict[str, Any] = {"action": "append", "default": []}


class _Tagged(Action):
    """Collects several options in one list, in the order in which they were typed."""

    def __call__(self, parser: Any, namespace: Namespace, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, [*(getattr(namespace, self.dest) or ()), (self.const, values)])


def declare(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    parsers = [arguments.add_command(actions, name, text) for name, text in _ACTIONS.items()]
    new, ask, tell, amend, change, status = parsers
    for action in parsers:
        action.add_argument("file", type=Path, help="the campaign, as JSON")
    _declare_definition(new, fresh=True)
    _declare_definition(change, fresh=False)
    new.add_argument("--seed", type=arguments.SEED, metavar="N", help="makes the suggestions repeatable")

    ask.add_argument("-n", "--count", type=arguments.between(int, 1, 1000), default=1, help="trials to run at once")
    arguments.add_output(ask, "write a run sheet to fill in, as .xlsx or .csv")
    # With nargs="*", argparse would not look for the readings after an option.
    tell.add_argument("value", nargs="+", help="the reading, NAME=VALUE for each output, or failed").required = False
    tell.add_argument("--trial", type=int, metavar="ID", help="needed when several trials are pending")
    add = tell.add_argument_group("telling a sheet").add_argument
    add("--from", dest="source", type=Path, metavar="TABLE", help="a run sheet, or any table of earlier results")
    add("--amend", action="store_true", help="let the sheet correct the trials that it contradicts")
    add("--repeats", action="store_true", help="take rows that resemble recorded trials as further runs")
    add("--ignore-ids", action="store_true", help="the sheet's trial numbers are those of another campaign")
    amend.add_argument("trial", type=int, help="the trial's number")
    amend.add_argument("--value", **arguments.LIST, help="the right reading, NAME=VALUE, NAME=missing, or failed")
    amend.add_argument("--remove", action="store_true", help="forget the trial")
    for action in (tell, amend):
        action.add_argument("--at", **arguments.LIST, metavar="NAME=VALUE", help="the settings that were really used")
        action.add_argument("--outside", action="store_true", help="accept settings outside the ranges or constraints")
    arguments.add_output(status, "write the trials as a table, in .xlsx or .csv")
    status.add_argument("--plot", type=Path, metavar="FILE", help="draw the front or the progress: .png, .svg or .pdf")
    status.add_argument("--axes", nargs=2, default=[], metavar=("X", "Y"), help="the two outputs to draw")
    for action in (ask, status):
        action.add_argument("--decimal", choices=["point", "comma"], help="the decimal mark of a .csv output")
        action.add_argument("--json", action="store_true", help="print JSON, for scripts")
    for action in (new, change, tell):
        add = arguments.add_reading(action).add_argument
        add("--column", **arguments.LIST, metavar="NAME=HEADER", help="a column that has another name")
        add("--percent", choices=["whole", "fraction"], help="whether 85%% is 85 or 0.85 (default: 85, or ask)")


def _declare_definition(parser: ArgumentParser, fresh: bool) -> None:
    tagged: dict[str, Any] = {"action": _Tagged, "default": []}
    add = parser.add_argument_group("what can be set").add_argument
    for kind, form, text in (
        ("real", "NAME=LOW:HIGH[:STEP][:log]", "a number, such as T=20:80:0.5 or rate=1e-4:1:log"),
        ("integer", "NAME=LOW:HIGH[:STEP][:log]", "a whole number, such as passes=1:6"),
        ("levels", "NAME=A,B,...", "one of a few numbers, such as conc=0.057,0.1,0.153"),
        ("choice", "NAME=A,B,...", 'a label, such as solvent=water,ethanol; put "quotes" round one with a comma'),
    ):
        add(f"--{kind}", **tagged, dest="settings", const=kind, metavar=form, help=text)
    add("--constraint", **_EACH, metavar="TEXT", help='a rule for the settings, such as "a + b + c == 100"')
    add("--when", **_EACH, nargs=2, metavar=("NAME", "TEXT"), help="a setting that applies only under a condition")
    add("--descriptors", **_EACH, metavar="NAME=TABLE", help="numbers that describe each label of a choice")
    add("--candidates", type=Path, metavar="TABLE", help="suggest only the rows of this table")
    if fresh:
        add("--settings", **arguments.LIST, dest="settings_from", metavar="NAME", help="its columns to search")
    else:
        add("--drop-constraint", **arguments.LIST, metavar="N", help="by the number that status gives it")

    add, tagged = parser.add_argument_group("what is measured").add_argument, tagged | {"dest": "aims"}
    add("--maximize", "--maximise", **tagged, const="max", nargs="*", metavar="NAME", help="outputs to make high")
    add("--minimize", "--minimise", **tagged, const="min", nargs="*", metavar="NAME", help="outputs to make low")
    add("--target", **tagged, const="target", nargs="+", metavar="NAME=VALUE", help="a value to hit, such as pH=7")
    add("--limit", **_EACH, metavar="TEXT", help='such as "impurity <= 0.5" or "6 <= pH <= 8"')
    if not fresh:
        add("--drop-objective", **arguments.LIST, metavar="NAME", help="stop seeking this output")
        add("--drop-limit", **arguments.LIST, metavar="NAME", help="lift the limit on this output")


def run(args: Namespace) -> None:
    """Carry out one action."""
    with compile_notice("some seconds"):
        if args.action == "new":
            _new(args)
        elif args.action == "status":
            _status(Plan(Optimizer.load(args.file)), args)
        else:
            args.file.stat()  # A mistyped name must not leave a lock file behind.
            with locked(args.file):
                plan = Plan(Optimizer.load(args.file))
                outcome = {"ask": _ask, "tell": _tell, "amend": _amend, "change": _change}[args.action](plan, args)
                plan.optimizer.save(args.file)
            print(outcome)


def _new(args: Namespace) -> None:
    optimizer = definition.new(args)
    check_outputs([args.file], [], force=True)
    with locked(args.file):
        if args.file.exists():
            raise ValueError(f"{args.file} already exists, and a new campaign never replaces a file")
        optimizer.save(args.file)
    print(f"Started {args.file}.\n{logbook.settings(Plan(optimizer))}")


def _change(plan: Plan, args: Namespace) -> str:
    definition.change(plan, args)
    kept = counted(len(plan.optimizer.trials), "trial")
    return f"Changed {args.file}, and kept its {kept}.\n{logbook.settings(Plan(plan.optimizer))}"


def _check_outputs(args: Namespace, *others: Path | None) -> None:
    check_outputs([args.output, *others], [args.file], args.force)
    if args.output:
        from ..tables import check_table_name

        check_table_name(args.output)


def _ask(plan: Plan, args: Namespace) -> str:
    _check_outputs(args)
    try:
        plan.optimizer.ask(args.count)
    except SpaceExhausted as error:
        raise ValueError(str(error)) from None
    asked = plan.optimizer.pending[-args.count :]
    if args.output:
        exports.run_sheet(plan, asked, args)
        note(f"Wrote {args.output}. Fill in {listing(plan.outputs)}, or write failed; then use campaign tell --from")
    if args.json:
        return json.dumps([logbook.record(plan, trial) for trial in asked])
    return "\n".join(logbook.line(plan, trial) for trial in asked)


def _tell(plan: Plan, args: Namespace) -> str:
    if bool(args.source) == bool(args.value) or args.source and (args.at or args.trial is not None):
        raise ValueError("give the readings, before any --at, or else a sheet with --from and no --trial or --at")
    if args.source:
        from ..campaigns.results import Telling

        return Telling(plan, args).run()
    if args.percent or args.amend:
        raise ValueError("--percent and --amend are for a sheet; type the plain number, or use campaign amend")
    optimizer, pending = plan.optimizer, plan.optimizer.pending
    readings = {name: value for name, value in entries.readings(plan, args.value).items() if value is not None}
    if args.trial is None and args.at:
        x = entries.point(plan, args.at, args.outside)
        return f"Recorded {logbook.line(plan, optimizer.tell(x, plan.value(readings)))}"
    if args.trial is None and not pending:
        raise ValueError("no trial is pending; name one with --trial, or give the settings with --at NAME=VALUE")
    if args.trial is None and len(pending) > 1:
        raise ValueError(f"trials {listing([str(trial.id) for trial in pending])} are pending; say which with --trial")
    trial = pending[0] if args.trial is None else plan.trial(args.trial)
    recorded = plan.readings(trial)
    is_late = recorded and readings and not args.at and recorded.keys().isdisjoint(readings)
    if trial.status != "pending" and not is_late:
        raise ValueError(
            f"trial {trial.id} is already recorded ({logbook.outcome(plan, trial)}); correct it with campaign amend, "
            "or record a repeat with --at and no --trial"
        )
    x = entries.point(plan, args.at, args.outside, trial)
    return f"Recorded {logbook.line(plan, optimizer.amend(trial.id, plan.value(recorded | readings), x=x))}"


def _amend(plan: Plan, args: Namespace) -> str:
    before = plan.trial(args.trial)
    if args.remove == bool(args.value or args.at):
        raise ValueError("amend takes --value, --at or both, or else --remove alone")
    if args.remove:
        return f"Removed {logbook.line(plan, plan.optimizer.remove(before.id))}"
    value = [plan.value(plan.readings(before) | entries.readings(plan, args.value))] if args.value else []
    after = plan.optimizer.amend(before.id, *value, x=entries.point(plan, args.at, args.outside, before))
    return f"Was {logbook.line(plan, before)}\nNow {logbook.line(plan, after)}"


def _status(plan: Plan, args: Namespace) -> None:
    _check_outputs(args, args.plot)
    if args.plot:
        exports.picture(plan, args.plot, [entries.known(typed, plan.outputs, "output") for typed in args.axes])
    if args.output:
        exports.trials_table(plan, args)
    print(logbook.status_json(plan) if args.json else logbook.status(plan))
