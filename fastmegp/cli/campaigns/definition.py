"""From the options of `campaign new` and `campaign change` to an optimiser's arguments."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from ...optimize import Categorical, Optimizer
from ...optimize.dimensions import Dimension
from ...optimize.goals import Aim, Limit
from ..names import find
from ..output import listing, note
from . import entries
from .plan import TRIAL, Plan, check_distinct


def _settings(args: Namespace, old: dict[str, Dimension] | None = None) -> dict[str, Dimension]:
    """Return the settings that the options declare. Those that replace `old` ones keep what is not said again."""
    space: dict[str, Dimension] = {}
    for kind, spec in args.settings:
        name, text = entries.pair(spec)
        name = entries.known(name, old, "setting") if old else name
        if name in space:
            raise ValueError(f"the setting {name!r} is named twice")
        try:
            space[name] = entries.dimension(kind, text, old[name] if old else None)
        except ValueError as error:
            raise ValueError(f"--{kind} {spec}: {error}") from None
        if old:
            space[name] = _in_place_of(name, space[name], old[name], args)
    return space


def _in_place_of(name: str, axis: Dimension, old: Dimension, args: Namespace) -> Dimension:
    if not (isinstance(axis, Categorical) and isinstance(old, Categorical)):
        return replace(axis, when=old.when)
    labels = {str(choice): index for index, choice in enumerate(old.choices)}
    places = [labels.get(label) for label in axis.choices]
    choices = [
        label if place is None else old.choices[place] for label, place in zip(axis.choices, places, strict=True)
    ]
    rows = [old.descriptors[place] for place in places if old.descriptors and place is not None]
    described = any(find(entries.pair(spec)[0], [name]) for spec in args.descriptors)
    if old.descriptors and len(rows) < len(choices) and not described:
        raise ValueError(f"the new choices of {name} need descriptors too; give --descriptors {name}=FILE again")
    return Categorical(choices, descriptors=rows if len(rows) == len(choices) else None, when=old.when)


def _refined(space: dict[str, Dimension], args: Namespace) -> dict[str, Dimension]:
    """Add the conditions and the descriptors."""
    space = dict(space)
    for typed, condition in args.when:
        name = entries.known(typed, space, "setting")
        space[name] = replace(space[name], when=condition.strip() or None)
    for typed, path in map(entries.pair, args.descriptors):
        from .catalogues import described

        name = entries.known(typed, space, "setting")
        space[name] = described(name, space[name], path, args)
    return space


def _objectives(args: Namespace, outputs: list[str]) -> dict[str, Aim]:
    objectives: dict[str, Aim] = {}
    for kind, specs in args.aims:
        if not specs:
            raise ValueError(f"name the output after --{kind}imize, as in --{kind}imize yield")
        for spec in specs:
            typed, text = entries.pair(spec) if kind == "target" else (spec.strip(), "")
            if not typed or "=" in typed:
                raise ValueError(f"--{kind}imize takes the names of outputs, not {spec!r}")
            if (name := find(typed, [*outputs, *objectives]) or typed) in objectives:
                raise ValueError(f"the objective {name!r} is named twice")
            objectives[name] = entries.number(text) if kind == "target" else kind
    return objectives


def _limits(args: Namespace, outputs: list[str], old: dict[str, Limit]) -> dict[str, Limit]:
    """Return the old limits with the ends that the options give."""
    limits, given = dict(old), set[tuple[str, int]]()
    for typed, ends in map(entries.limit, args.limit):
        name = find(typed, list(dict.fromkeys([*outputs, *limits]))) or typed
        if given & (sides := {(name, side) for side, end in enumerate(ends) if end is not None}):
            raise ValueError(f"the same end of the limit on {name!r} is given twice")
        given |= sides
        low, high = (was if end is None else end for end, was in zip(ends, limits.get(name, ends), strict=True))
        limits[name] = low, high
    return limits


def _check_names(space: dict[str, Dimension], objectives: dict[str, Aim], limits: dict[str, Limit]) -> None:
    if both := [name for name in limits if name in space]:
        raise ValueError(f"{both[0]} is a setting, and --limit is for outputs; change its range, or use --constraint")
    check_distinct([TRIAL, *space, *(objectives | limits)])


def new(args: Namespace) -> Optimizer:
    """Return the optimiser that the options describe."""
    plain = len(args.aims) == 1 and not args.aims[0][1] and not args.limit  # one reading, which needs no name
    objectives = {} if plain else _objectives(args, [])
    limits, space, candidates = _limits(args, list(objectives), {}), _settings(args), None
    if not (plain or objectives):
        raise ValueError("say what to seek with --maximize, --minimize or --target")
    if args.candidates:
        from .catalogues import Candidates

        table = Candidates(space, list(objectives | limits), args)
        space = _refined(table.space(), args)
        candidates = table.points(space)
    elif args.settings_from:
        raise ValueError("--settings names columns of the table that --candidates gives")
    elif not space:
        raise ValueError("name at least one setting with --real, --integer, --levels or --choice")
    else:
        space = _refined(space, args)
    _check_names(space, objectives, limits)
    return Optimizer(
        space,
        maximize=plain and args.aims[0][0] == "max",
        constraints=args.constraint,
        objectives=objectives or None,
        limits=limits,
        candidates=candidates,
        random_state=args.seed,
    )


def _without(items: dict[str, Any], dropped: list[str], noun: str) -> dict[str, Any]:
    names = [entries.known(typed, items, noun) for typed in dropped]
    return {name: entry for name, entry in items.items() if name not in names}


def change(plan: Plan, args: Namespace) -> None:
    """Apply the options to a campaign. What they do not mention stays."""
    optimizer, more = plan.optimizer, dict[str, Any]()
    space = _refined(plan.settings | _settings(args, plan.settings), args)
    numbered = {str(number): text for number, text in enumerate(optimizer.constraints, 1)}
    constraints = [*_without(numbered, args.drop_constraint, "constraint").values(), *args.constraint]
    objectives = _without(optimizer.objectives or {}, args.drop_objective, "objective")
    objectives |= _objectives(args, plan.outputs)
    limits = _limits(args, [*plan.outputs, *objectives], _without(plan.limits, args.drop_limit, "limit"))
    if not objectives and (limits or optimizer.objectives):
        raise ValueError("the campaign needs a named objective; give one with --maximize, --minimize or --target")
    if objectives and not optimizer.objectives:
        note(f"The readings so far are taken as those of {next(iter(objectives))}")
    _check_names(space, objectives, limits)
    if args.candidates:
        from .catalogues import Candidates

        more["candidates"] = list(map(plan.point, Candidates(space, [], args).points(space)))
    if objectives:
        more |= {"objectives": objectives, "limits": limits}
    optimizer.revise(plan.point(space), constraints=list(dict.fromkeys(constraints)), **more)
    plan = Plan(optimizer)
    points = {str(trial.id): plan.named(trial.x) for trial in optimizer.pending}
    if strays := [i for i, x in points.items() if plan.broken(x) or any(plan.stray(*pair) for pair in x.items())]:
        note(f"Pending, but no longer allowed: trial {listing(strays)}; run each or remove it with campaign amend")
