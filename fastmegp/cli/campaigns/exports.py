"""The files that a campaign writes for people: run sheets, the table of trials, and the picture."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from ..._runtime.files import write_bytes
from ...optimize import Categorical, Trial
from . import logbook
from .plan import TRIAL, Plan, check_distinct


def _row(plan: Plan, trial: Trial) -> list[Any]:
    values, readings = plan.named(trial.x), plan.readings(trial)
    for name, value in values.items():
        if isinstance(plan.settings[name], Categorical):
            values[name] = value if type(value) in (int, float) else str(value)
        elif trial.status == "pending" and not plan.optimizer.constraints:  # Rounding would upset a sum.
            values[name] = plan.shown(name, value)
    gap = "failed" if trial.status == "failed" else ""
    return [trial.id, *(values.get(n, "") for n in plan.settings), *(readings.get(n, gap) for n in plan.outputs)]


def _write(plan: Plan, trials: list[Trial], more: dict[str, list[Any]], title: str, args: Namespace) -> None:
    from ..tables import write_rows

    header = [TRIAL, *plan.settings, *plan.outputs, *more]
    check_distinct(header)
    rows = [_row(plan, trial) + rest for trial, *rest in zip(trials, *more.values(), strict=True)]
    write_rows(args.output, header, rows, title, args.decimal)


def run_sheet(plan: Plan, trials: list[Trial], args: Namespace) -> None:
    """Write the trials' settings, with empty cells for their readings."""
    _write(plan, trials, {}, "runs", args)


def trials_table(plan: Plan, args: Namespace) -> None:
    """Write every trial, with what is known about it. It can be filled in and told like a run sheet."""
    trials, front = plan.optimizer.trials, {trial.id for trial in plan.optimizer.pareto}
    more: dict[str, list[Any]] = {
        "trial status": [trial.status for trial in trials],
        "on the front" if len(plan.aims) > 1 else "best trial": [trial.id in front for trial in trials],
        "trial remark": [logbook.remark(plan, trial) for trial in trials],
    }
    _write(plan, trials, more, "trials", args)


def picture(plan: Plan, path: Path, axes: list[str]) -> None:
    """Draw the front, or the progress of a single objective, in the format that the file's name asks for."""
    from ... import plot
    from ..figures import render

    if (form := path.suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, not {path}")
    draw: Any = plot.pareto if axes or len(plan.aims) > 1 else plot.convergence
    write_bytes(path, render(partial(draw, plan.optimizer, *axes), form))
