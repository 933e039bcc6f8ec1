"""A campaign's settings, trials and status, as text and as JSON."""

import json
import math
from typing import Any

from ...optimize import Categorical, Optimizer, Real, Recommendation, Trial
from ..output import aligned, counted, listing, printable


def named(optimizer: Optimizer, values: Any) -> dict[str, Any]:
    """Return a point or the space by name. A campaign made in Python may have no names of its own."""
    return dict(values) if isinstance(optimizer.space, dict) else {f"x{i}": value for i, value in enumerate(values)}


def look_up(optimizer: Optimizer, trial_id: int) -> Trial:
    for trial in optimizer.trials:
        if trial.id == trial_id:
            return trial
    raise ValueError(f"there is no trial {trial_id}; campaign status lists them")


def _text(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _label(choice: Any) -> str:
    return f'"{choice}"' if isinstance(choice, str) and "," in choice else str(choice)


def outcome(trial: Trial) -> str:
    return _text(trial.value) if trial.status == "done" else trial.status


def _where(optimizer: Optimizer, x: Any) -> list[str]:
    """Return each setting as text. A stepless one is cut to a millionth of its range, or on a log scale of itself."""
    texts = []
    for axis, value in zip(*(named(optimizer, part).values() for part in (optimizer.space, x)), strict=True):
        if isinstance(axis, Real) and axis.size == math.inf:
            scale = min(axis.high - axis.low, value if axis.log else math.inf)
            value = round(float(value), 5 - math.floor(math.log10(scale)))
        texts.append(_text(value))
    return texts


def line(optimizer: Optimizer, trial: Trial, result: str = "") -> str:
    pairs = zip(named(optimizer, trial.x), _where(optimizer, trial.x), strict=True)
    where = "  ".join(f"{name}={text}" for name, text in pairs)
    return printable(f"trial {trial.id}: {where}  ->  {result or outcome(trial)}")


def record(optimizer: Optimizer, trial: Trial) -> dict[str, Any]:
    value = trial.value if trial.status == "done" else None
    return {"id": trial.id, "x": named(optimizer, trial.x), "status": trial.status, "value": value}


def settings(optimizer: Optimizer) -> str:
    rows = []
    for name, axis in named(optimizer, optimizer.space).items():
        if isinstance(axis, Categorical):
            rows.append([name, listing([_label(choice) for choice in axis.choices], 20)])
        elif axis.size == 1:
            rows.append([name, f"fixed at {_text(axis.low)}"])
        else:
            step = f" by {_text(axis.step)}" if axis.step else ""
            rows.append([name, f"{_text(axis.low)} to {_text(axis.high)}{step}{', log scale' * axis.log}"])
    return f"Seeking the {'highest' if optimizer.maximize else 'lowest'} reading over:\n{aligned(rows)}"


def status(optimizer: Optimizer, as_json: bool) -> str:
    """List the trials, the best reading and the recommendation."""
    trials, best, advice = optimizer.trials, optimizer.best, optimizer.recommend()
    bounded = advice is not None and all(map(math.isfinite, advice.interval))
    if as_json:
        document = {
            "trials": [record(optimizer, trial) for trial in trials],
            "best": best and record(optimizer, best),
            "recommended": advice
            and {
                "id": advice.id,
                "x": named(optimizer, advice.x),
                "estimate": advice.value,
                "interval": advice.interval if bounded else None,
                "done": advice.n_done,
                "failed": advice.n_failed,
            },
        }
        return json.dumps(document)
    lines = [f"{settings(optimizer)}\n\n{counted(len(trials), 'trial')}, {len(optimizer.pending)} pending"]
    if trials:
        rows = [[str(trial.id), *_where(optimizer, trial.x), outcome(trial)] for trial in trials]
        lines.append(aligned([["trial", *named(optimizer, optimizer.space), "reading"], *rows]))
    if best:
        lines.append(f"\nBest reading  {line(optimizer, best)}")
        lines.append(f"Recommended   {_advice(optimizer, advice, bounded)}")
    return "\n".join(lines)


def _advice(optimizer: Optimizer, advice: Recommendation | None, bounded: bool) -> str:
    if advice is None:
        return "nothing yet: every setting that gave a reading has failed more often"
    interval = " (90% interval {:.6g} to {:.6g})".format(*advice.interval) if bounded else ""
    failures = f"; {advice.n_failed} of its {advice.n_done + advice.n_failed} runs failed" if advice.n_failed else ""
    return line(optimizer, look_up(optimizer, advice.id), f"about {advice.value:.6g}{interval}{failures}")
