"""The search from end to end: a law if the rows hold one, and otherwise a summary of their trends."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ..expressions.expression import size
from . import rounds
from .archive import MAX_SIZE
from .epochs import Searcher
from .finishing import Finished, Finisher
from .problem import Budget, Candidate, Problem, Teacher
from .variables import Variable, variables

_HASTY = 0.05  # With less effort, fewer formulas are finished, and no law is sought where none is likely.
_HOPELESS = 0.15  # a flexible model's held-out error, as a share of the variance, that makes a law unlikely
_CONVINCING = 0.005  # an error that a short formula need not compare with anything
_SHORT, _LONG = 24, 44  # nodes
_EXACT = 1e-8  # an error that rounding a table's numbers can cause
_DOUBT = 10.0  # rows' worth of error by which a law must beat the flexible model
_SUMMARY_EFFORT = 0.15
_PER_NODE, _PER_NODE_AND_ROW = 0.0018, 0.3  # the share of the variance that a summary's node must explain
_TAUGHT_ROWS, _LESSON_ROWS = 2000, 400
_SWAPPED = 0.2  # of an invented row's inputs


def search(problem: Problem, budget: Budget) -> tuple[list[Candidate], int]:
    """Return the front by size, from a constant on, and the index of the formula to print.

    The search first looks for a law. Failing that, a table of several inputs gets a summary of its trends instead.
    """
    groups = None if problem.groups is None else problem.groups[: budget.rows]
    rows = {name: getattr(problem, name)[: budget.rows] for name in ("table", "y", "weights")}
    whole, problem = problem, replace(problem, groups=groups, **rows)
    mean = float(problem.y[0] + np.average(problem.y - problem.y[0], weights=problem.weights))
    constant = Candidate(shape=("constant", "c1"), values={"c1": mean})
    with np.errstate(all="ignore"):
        if len(problem.y) < 4 or not np.ptp(problem.y) > 1e-140 or not (found := variables(problem)):
            return [constant], 0
        teacher = cache(problem.teacher) if problem.teacher and len({v.input for v in found}) > 1 else None
        hasty = teacher and budget.effort < _HASTY and teacher().error > _HOPELESS
        if not hasty:
            front, chosen = _seek_law(problem, whole, found, constant, budget, teacher)
        if teacher and (hasty or not _is_law(front[chosen], front[0], problem, teacher)):
            front, chosen = _summarise(problem, whole, constant, budget, teacher())
    return [found.candidate for found in front], chosen


def _is_law(found: Finished, constant: Finished, problem: Problem, teacher: Callable[[], Teacher]) -> bool:
    """Whether a formula leaves all but nothing unexplained, or else less than a flexible model does."""
    rows, candidate = len(problem.y), found.candidate
    error = found.loss / constant.loss * math.exp(2 * (len(candidate.values) + candidate.choices) / rows)
    short = size(candidate.shape) <= _SHORT
    if error < (_CONVINCING if short else 100 * _EXACT):
        return True
    return error < teacher().error * (math.exp(0.03 - _DOUBT / rows) if short else 0.7) or (
        candidate.relative and short
    )


def _seek_law(
    problem: Problem,
    whole: Problem,
    found: list[Variable],
    constant: Candidate,
    budget: Budget,
    teacher: Callable[[], Teacher] | None,
) -> tuple[list[Finished], int]:
    """Finish the formulas that could be the best, and a few smaller ones. The shortest description wins."""
    searcher = Searcher(problem, found, budget.seed, budget.clock, taught=False)
    hall = rounds.run(
        searcher, budget, lambda error: bool(teacher and error > _HOPELESS and teacher().error > _HOPELESS)
    )
    finisher = Finisher(problem, found, searcher.inputs, hall.relative, whole)
    wanted, finished, rest = 2 if budget.effort < _HASTY else 12, list[Finished](), []
    for i in np.argsort(hall.nats, kind="stable"):
        if len(finished) < wanted:
            finished += filter(None, [finisher.finish(hall.formulas[i])])
        else:
            rest.append(i)
    finished += filter(None, map(finisher.finish, _ladder(hall.formulas[rest], wanted + 2)))
    level = finisher.constant(constant)
    return _front(
        level, finished, min(_printable(level, finished), key=lambda found: found.nats), lambda found: found.evidence
    )


def _summarise(
    problem: Problem, whole: Problem, constant: Candidate, budget: Budget, teacher: Teacher
) -> tuple[list[Finished], int]:
    """Fit formulas to the teacher, and print the one past which further nodes explain too little of the target."""
    problem = replace(problem, relevance=teacher.importances)
    lesson = _lesson(problem, teacher, np.random.default_rng(budget.seed))
    level = Finished(candidate=constant, loss=np.inf, evidence=np.inf, nats=np.inf)
    if teacher.error > 1 - 1 / len(problem.y) or not np.ptp(lesson.y) or not (found := variables(lesson)):
        return [level], 0
    searcher = Searcher(lesson, found, budget.seed, budget.clock, taught=True)
    hall = rounds.run(
        searcher, replace(budget, effort=budget.effort * (1 if budget.effort < _HASTY else _SUMMARY_EFFORT))
    )
    finisher = Finisher(lesson, found, searcher.inputs, False, whole)
    variances = [float(np.cov(rows.y, aweights=rows.weights)) for rows in (lesson, problem)]
    shares = variances[0] / variances[1] / finisher.variance  # of the target's variance, in each unit of loss
    per_node = _PER_NODE + _PER_NODE_AND_ROW * teacher.error / len(problem.y)
    roots, level = hall.formulas[:, 0], finisher.constant(constant)
    order, finished = np.argsort(roots["loss"] * shares + 1.5 * per_node * roots["size"]), list[Finished]()
    wanted = 2 if budget.effort < _HASTY else 8
    for i in order:
        if len(finished) < wanted:
            finished += filter(None, [finisher.finish(hall.formulas[i], law=False)])
            order = order[1:]
    finished += filter(None, (finisher.finish(nodes, law=False) for nodes in _ladder(hall.formulas[order], wanted + 2)))
    chosen = min(
        _printable(level, finished), key=lambda found: found.loss * shares + per_node * size(found.candidate.shape)
    )
    return _front(
        level, finished, chosen, lambda found: found.loss * shares + per_node / 8 * size(found.candidate.shape)
    )


def _printable(constant: Finished, finished: list[Finished]) -> list[Finished]:
    """Leave long approximations to those who ask for them."""
    exact = _EXACT * constant.loss
    return [constant, *(found for found in finished if size(found.candidate.shape) <= _LONG or found.loss < exact)]


def _lesson(problem: Problem, teacher: Teacher, rng: np.random.Generator) -> Problem:
    """Return the teacher's predictions. A small table gains rows, on which wild terms give themselves away.

    Those are copies with some inputs taken from other rows. A large table averages its own noise away.
    """
    rows = len(problem.y)
    if rows > _TAUGHT_ROWS:
        return problem
    originals = np.arange(max(_LESSON_ROWS - rows, 0)) % rows
    shape = len(originals), len(problem.inputs)
    donors = np.where(rng.random(shape) < _SWAPPED, rng.integers(rows, size=shape), originals[:, None])
    table = np.vstack([problem.table, np.take_along_axis(problem.table, donors, 0)])
    weights = np.concatenate([problem.weights, problem.weights[originals] * min(1, rows / max(len(originals), 1))])
    return replace(problem, table=table, y=teacher.predict(table), weights=weights, groups=None)


def _ladder(formulas: np.ndarray, rungs: int) -> np.ndarray:
    """Return the formula that fits best in each of a few bands of size."""
    order = np.argsort(formulas[:, 0]["loss"], kind="stable")
    bands = np.geomspace(3, MAX_SIZE, rungs).searchsorted(formulas[order, 0]["size"])
    return formulas[order[np.unique(bands, return_index=True)[1]]]


def _front(
    constant: Finished, finished: list[Finished], chosen: Finished, score: Callable[[Finished], float]
) -> tuple[list[Finished], int]:
    """Keep `chosen`, and each formula that fits and scores better than every smaller one."""
    front = [constant]
    for found in sorted(finished, key=lambda found: (size(found.candidate.shape), score(found))):
        nodes, last = size(found.candidate.shape), front[-1]
        better = found.loss < last.loss and score(found) < score(last)
        if found is chosen:
            front = [constant, *(smaller for smaller in front[1:] if smaller.loss > found.loss), found]
        elif better and size(last.candidate.shape) < nodes != size(chosen.candidate.shape):
            front.append(found)
    return front, next(i for i, found in enumerate(front) if found is chosen)
