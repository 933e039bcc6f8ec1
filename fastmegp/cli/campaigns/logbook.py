"""A campaign's settings, trials and status, as text and as JSON."""

import json
import math
from typing import Any

from ...optimize import Categorical, Estimate, Ordinal, Recommendation, Trial
from ...optimize.dimensions import Dimension
from ...optimize.goals import Aim, Limit
from ..output import aligned, counted, listing, printable
from .plan import READING, Plan, text


def outcome(plan: Plan, trial: Trial) -> str:
    if trial.status != "done":
        return trial.status
    if len(plan.outputs) == 1:
        return text(trial.value)
    readings = plan.readings(trial)
    return "  ".join(f"{name}={text(readings.get(name, 'missing'))}" for name in plan.outputs)


def _where(plan: Plan, trial: Trial) -> dict[str, str]:
    return {name: text(plan.shown(name, value)) for name, value in plan.named(trial.x).items()}


def line(plan: Plan, trial: Trial, result: str | None = None) -> str:
    where = "  ".join(f"{name}={value}" for name, value in _where(plan, trial).items())
    result = outcome(plan, trial) if result is None else result
    return printable(f"trial {trial.id}: {where}" + f"  ->  {result}" * bool(result))


def record(plan: Plan, trial: Trial) -> dict[str, Any]:
    readings = plan.readings(trial)
    entry = {"id": trial.id, "x": plan.named(trial.x), "status": trial.status, "value": readings.get(plan.outputs[0])}
    return entry | ({"outputs": plan.value(readings), "feasible": trial.feasible} if trial.outputs else {})


def _range(axis: Dimension) -> str:
    if isinstance(axis, Categorical):
        labels = [f'"{each}"' if isinstance(each, str) and "," in each else str(each) for each in axis.choices]
        described = f" ({counted(len(axis.descriptors[0]), 'descriptor')} each)" if axis.descriptors else ""
        return listing(labels, 20) + described
    if axis.size == 1:
        return f"fixed at {text(axis.low)}"
    if isinstance(axis, Ordinal):
        return listing(list(map(text, axis.levels)), 20)
    step = f" by {text(axis.step)}" if axis.step else ""
    return f"{text(axis.low)} to {text(axis.high)}{step}{', log scale' * axis.log}"


def _aim(name: str, aim: Aim) -> str:
    return {"max": f"the highest {name}", "min": f"the lowest {name}"}.get(str(aim), f"{name} nearest {text(aim)}")


def _limit(name: str, limit: Limit) -> str:
    low, high = limit
    if high is None:
        return f"{name} >= {text(low)}"
    return f"{text(low)} <= " * (low is not None) + f"{name} <= {text(high)}"


def settings(plan: Plan) -> str:
    """Say what the campaign seeks, and where."""
    *others, last = (_aim(name, aim) for name, aim in plan.aims.items())
    aims = f"{', '.join(others)} and {last}" if others else last
    rows = [[name, _range(axis) + f", when {axis.when}" * bool(axis.when)] for name, axis in plan.settings.items()]
    among = f", among {counted(plan.n_candidates, 'candidate')}," if plan.n_candidates else ""
    lines = [printable(f"Seeking {aims}{among} over:"), aligned(rows)]
    if constraints := plan.optimizer.constraints:
        lines += ["Constraints on the settings:", aligned([f"{i}.", each] for i, each in enumerate(constraints, 1))]
    if plan.limits:
        lines += ["Limits on the outputs:", aligned([_limit(*pair)] for pair in plan.limits.items())]
    return "\n".join(lines)


def remark(plan: Plan, trial: Trial) -> str:
    """Say what is amiss with a trial that has readings, if anything is."""
    if trial.status != "done":
        return ""
    if exceeded := plan.exceeded(trial):
        return f"beyond the limit on {listing(exceeded)}"
    if not trial.feasible and plan.broken(plan.named(trial.x)):
        return "breaks a constraint"
    if lacking := [name for name in plan.outputs if name not in plan.readings(trial)]:
        return f"lacks {listing(lacking)}"
    strays = [name for name, value in plan.named(trial.x).items() if plan.stray(name, value)]
    return f"outside the range of {listing(strays)}" if strays else ""


def _table(plan: Plan, trials: list[Trial]) -> str:
    rows = [["trial", *plan.settings, *plan.outputs, ""]]
    for trial in trials:
        where = _where(plan, trial)
        readings: dict[str, Any] = plan.readings(trial) or {plan.outputs[0]: trial.status}
        cells = [where.get(name, "-") for name in plan.settings] + [text(readings.get(n, "-")) for n in plan.outputs]
        rows.append([str(trial.id), *cells, remark(plan, trial)])
    return aligned(rows)


def status(plan: Plan) -> str:
    """List the trials, the best reading or the front, and the recommendation."""
    optimizer = plan.optimizer
    trials, best = optimizer.trials, optimizer.best
    lines = [f"{settings(plan)}\n\n{counted(len(trials), 'trial')}, {len(optimizer.pending)} pending"]
    if trials:
        lines.append(_table(plan, trials))
    if best is None:
        if any(trial.status == "done" for trial in trials):
            lines.append("\nNo trial yet has every reading and meets every limit and constraint.")
        return "\n".join(lines)
    if len(plan.aims) > 1:
        front = optimizer.pareto
        lines.append(f"\nPareto front: {counted(len(front), 'trial')} that no other beats in every objective")
        lines.append(f"{_table(plan, front)}\n")
    else:
        lines.append(f"\nBest reading  {line(plan, best)}")
    return "\n".join([*lines, _advice(plan, optimizer.recommend())])


def _estimates(advice: Recommendation) -> dict[str, Estimate]:
    return advice.outputs or {READING: Estimate(advice.value, *advice.interval)}


def _interval(estimate: Estimate) -> tuple[float, float] | None:
    return (estimate.low, estimate.high) if math.isfinite(estimate.low) and math.isfinite(estimate.high) else None


def _about(estimate: Estimate) -> str:
    """Give an estimate to the digits that its interval supports."""
    if not _interval(estimate) or not (width := estimate.high - estimate.low) > 0:
        return f"about {estimate.value:.6g}"
    value, low, high = (text(round(number, 1 - math.floor(math.log10(width))) + 0.0) for number in estimate)
    return f"about {value} (90% interval {low} to {high})"


def _advice(plan: Plan, advice: Recommendation | None) -> str:
    if advice is None:
        beyond = ", or broken a limit," if plan.limits else ""
        return f"Recommended   nothing yet: every setting that gave a reading has failed{beyond} more often"
    trial, title = plan.trial(advice.id), "Compromise    " if len(plan.aims) > 1 else "Recommended   "
    remarks = f"; {advice.n_failed} of its {advice.n_done + advice.n_failed} runs failed" if advice.n_failed else ""
    if len(plan.aims) > 1 and advice.id not in (each.id for each in plan.optimizer.pareto):
        remarks += "; its readings are off the front, but its estimates are on it"
    rows = [
        [name, _about(estimate) + ", so a repeat may break its limit" * (name in advice.doubtful)]
        for name, estimate in _estimates(advice).items()
    ]
    if len(rows) == 1:
        return title + line(plan, trial, rows[0][1] + remarks)
    return f"{title}{line(plan, trial, '')}{remarks}\n{aligned(rows)}"


def status_json(plan: Plan) -> str:
    """Return what `status` says, for scripts."""
    optimizer, recommended = plan.optimizer, dict[str, Any]()
    if advice := optimizer.recommend():
        outputs = {n: {"estimate": each.value, "interval": _interval(each)} for n, each in _estimates(advice).items()}
        recommended = {"id": advice.id, "x": plan.named(advice.x), **outputs[plan.outputs[0]]}
        recommended |= {"done": advice.n_done, "failed": advice.n_failed}
        recommended |= {"outputs": outputs, "doubtful": advice.doubtful} if advice.outputs else {}
    document = {
        "trials": [record(plan, trial) for trial in optimizer.trials],
        "best": optimizer.best and record(plan, optimizer.best),
        "pareto": [record(plan, trial) for trial in optimizer.pareto],
        "recommended": recommended or None,
    }
    return json.dumps(document)
