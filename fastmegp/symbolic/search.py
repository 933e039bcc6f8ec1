"""The search from end to end: rounds of epochs until the effort is spent, and then the choice of a formula."""

from dataclasses import replace

import numpy as np

from ..expressions.expression import size
from .epochs import Epoch, Hall, Searcher
from .finishing import Finished, Finisher
from .fitting import EXACT
from .problem import Budget, Candidate, Problem
from .variables import variables

MAX_ROWS = 10_000
STEPS = 800_000  # at an effort of 1
_EPOCH_STEPS = 16_000
_ROUNDS = (2, 2, 4, 4, 8)  # epochs that run at once; the last number repeats
_SETTLED = 0.3  # The search ends early once its best formula has stood for this share of the steps.


def search(problem: Problem, budget: Budget) -> tuple[list[Candidate], int]:
    """Return the front by size, from a constant on, and the index of the formula to print."""
    groups = None if problem.groups is None else problem.groups[:MAX_ROWS]
    rows = {name: getattr(problem, name)[:MAX_ROWS] for name in ("table", "y", "weights")}
    whole, problem = problem, replace(problem, groups=groups, **rows)
    mean = float(problem.y[0] + np.average(problem.y - problem.y[0], weights=problem.weights))
    constant = Candidate(shape=("constant", "c1"), values={"c1": mean})
    with np.errstate(all="ignore"):
        if len(problem.y) < 4 or not np.ptp(problem.y) > 1e-140 or not (found := variables(problem)):
            return [constant], 0
        searcher = Searcher(problem, found, budget.seed, budget.clock)
        hall = _run(searcher, budget)
        finisher = Finisher(problem, found, searcher.inputs, hall.relative, whole)
        return _choose(hall, finisher, replace(constant, relative=False), budget)


def _leading(halls: list[Hall]) -> Hall:
    """Errors are taken to be relative only on clear evidence."""
    return min(halls, key=lambda hall: hall.nats.min(initial=np.inf) + 4.0 * hall.relative)


def _run(searcher: Searcher, budget: Budget) -> Hall:
    total, halls = max(int(STEPS * budget.effort), 200), searcher.halls
    spent = index = improved = fits = 0
    best = np.inf
    for number in range(total):
        lead, count = _leading(halls), _ROUNDS[min(number, len(_ROUNDS) - 1)]
        left = total - spent
        count = max(min(count, left // (_EPOCH_STEPS // 2)), 1 if number else len(halls))
        steps, epochs = min(_EPOCH_STEPS if number > 1 else _EPOCH_STEPS // 4, left // count), []
        for i in range(index, index + count):
            # The other model of the noise gets a turn now and then, starting from the leader's formulas.
            hall = halls[i % len(halls)] if i < 4 else halls[halls[0] is lead] if i % 6 == 4 and halls[1:] else lead
            seeds = lead.formulas[: None if hall is not lead or i % 3 == 2 else 0]
            epochs.append(Epoch(index=i, hall=hall, steps=steps, seeds=seeds))
        results = budget.clock.spread(searcher.run, epochs, budget.threads)
        for epoch, (formulas, taken, fitted) in zip(epochs, results, strict=True):
            epoch.hall.admit(formulas)
            spent, fits = spent + max(taken, 100), fits + fitted
        index += count
        lead = _leading(halls)
        if (nats := lead.nats.min(initial=np.inf)) < best - 1:
            best, improved = nats, spent
        budget.progress(min(spent / total, 1.0))
        exact = lead.formulas[:, 0]["loss"].min(initial=1.0) < 1e4 * EXACT
        patience = min(improved, _EPOCH_STEPS) if exact else max(improved, _SETTLED * total)
        if spent > 0.9 * total or spent - improved >= patience or budget.clock.expired():
            break
    budget.count(fits)
    return _leading(halls)


def _choose(hall: Hall, finisher: Finisher, constant: Candidate, budget: Budget) -> tuple[list[Candidate], int]:
    """Finish the formulas that could be the best, and a few of each smaller size."""
    nats, sizes = hall.nats, hall.formulas[:, 0]["size"]
    wanted = 12 if budget.effort >= 0.1 else 2
    finished: list[Finished] = []
    order = np.argsort(nats, kind="stable").tolist()
    for i in order:
        if len(finished) < wanted and (found := finisher.finish(hall.formulas[i])):
            finished.append(found)
            order = [k for k in order if k != i]
    # Of the rest, take the best below each of a ladder of sizes.
    for limit in np.geomspace(4, 44, wanted + 3):
        below = [i for i in range(len(nats)) if limit / 1.6 < sizes[i] <= limit]
        i = min(below, key=lambda i: hall.formulas[i, 0]["loss"], default=-1)
        if i in order:
            order.remove(i)
            finished += filter(None, [finisher.finish(hall.formulas[i])])
    level = finisher.constant(constant)
    chosen = min([level, *finished], key=lambda found: found.nats)
    front = [level]
    for found in sorted(finished, key=lambda found: (size(found.candidate.shape), found.nats)):
        nodes, last = size(found.candidate.shape), front[-1]
        better = found.loss < last.loss and found.evidence < last.evidence
        if found is chosen:
            front = [level, *(smaller for smaller in front[1:] if smaller.loss > found.loss), found]
        elif better and size(last.candidate.shape) < nodes != size(chosen.candidate.shape):
            front.append(found)
    return [found.candidate for found in front], next(i for i, found in enumerate(front) if found is chosen)
