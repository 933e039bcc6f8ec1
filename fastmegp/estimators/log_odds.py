"""Short formulas for a classifier's log-odds.

The search is by least squares, on the working response at the ensemble's log-odds. Each shape that it finds then has
its constants fitted by maximum likelihood.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit, logsumexp

from .._runtime.clock import Clock
from ..data.dataset import Dataset
from ..ensemble.options import Options
from ..expressions.expression import inputs_read, leaves_of, size, substitute, total
from ..model.entry import Entry, fitted_lookups, jacobian
from ..model.front import Front
from ..model.model import Model
from ..objectives.losses import LogLoss
from ..objectives.response import Response
from ..symbolic import proofs
from ..symbolic.inference import Rows, describe
from ..symbolic.problem import Budget, Candidate, Problem
from ..symbolic.rounding import unused_names
from ..symbolic.search import search
from . import formulas

MAX_CLASSES = 10  # Each class needs a search of its own.
_EFFORT = 0.003  # at 1,000 rows, shared by the classes
# Quotients and exponentials run to absurd values on the rows whose class is certain, which hardly weigh.
_FUNCTIONS = ("add", "sub", "mul", "neg", "square", "sqrt", "log", "abs", "max", "min")
_DIGITS = 3  # of a lookup's largest value
_STEPS = 8
_SETTLED = 0.1  # rows' worth of deviance


def fronts(data: Dataset, model: Model, shares: np.ndarray, options: Options) -> tuple[Front, ...]:
    """Return a front for the second of two classes, or for each of several against the rest. Rows are shuffled."""
    if (count := len(model.intercept)) > MAX_CLASSES:
        return ()
    loss = LogLoss(least_weight=0.02)
    classes = [1] if count == 2 else range(count)
    logits, found = model.sums(data.table, options.threads), []
    effort = (
        options.effort
        * _EFFORT
        * (len(logits) / 1000) ** 0.5
        / len(classes)
        * (0.2 if options.variation == "blind" else 1)
    )
    budget = Budget(effort=effort, seed=options.seed, threads=options.threads, clock=Clock(options.deadline))
    for k, indicators in zip(classes, data.targets.T, strict=True):
        doubt = 0.25 / len(logits)  # keeps the constants finite where a formula separates the classes
        targets = indicators[:, None] * (1 - 2 * doubt) + doubt
        response = Response(loss, targets, data.weights / data.weights.mean(), limits=loss.limits(targets))
        log_odds = response.clip(_against_the_rest(logits, k)[:, None])
        working, weights = response.working(log_odds)
        variance = np.sum(weights @ (working - np.average(working, axis=0, weights=weights)) ** 2)
        error = np.clip(np.sum(weights @ (working - log_odds) ** 2) / (variance + 1e-300), 0.05, 1)  # It is no law.
        teacher = replace(formulas.teacher_of(model, 1 - error, shares), predict=partial(_taught, model, k))
        problem = Problem(
            table=data.table,
            inputs=model.inputs,
            y=working[:, 0],
            weights=weights,
            groups=data.groups,
            functions=formulas.spelt_out(options.settings.get("functions", _FUNCTIONS)),
            monotonic=data.monotonic,
            relevance=teacher.importances,
            teacher=partial(replace, teacher),
        )
        candidates, chosen = search(problem, budget)
        with np.errstate(all="ignore"):
            entries = [_entry(problem, each, response) for each in candidates + _linear(problem, candidates[chosen])]
        found.append(_rising(_monotonic(problem, entries), size(entries[chosen].expression)))
    return tuple(found)


def _monotonic(problem: Problem, entries: list[Entry]) -> list[Entry]:
    """Keep the formulas that go the constrained ways, now that their constants have moved since the search."""
    ranges, ways = proofs.ranges_of(problem.table, problem.inputs), problem.monotonic.items()
    return [entry for entry in entries if all(proofs.monotonic(entry.expression, *way, ranges) for way in ways)]


def _against_the_rest(logits: np.ndarray, k: int) -> np.ndarray:
    return logits[:, k] - logsumexp(np.delete(logits, k, axis=1), axis=1)


def _taught(model: Model, k: int, table: np.ndarray) -> np.ndarray:
    return _against_the_rest(model.sums(table), k)


def _linear(problem: Problem, candidate: Candidate) -> list[Candidate]:
    """Return plain logistic regression on a candidate's inputs, if they are numbers, for it to be judged against."""
    read = inputs_read(candidate.shape)
    if not read or any(problem.inputs[i].levels is not None for i in read):
        return []
    leaves = leaves_of(problem.table, problem.inputs)
    names = unused_names({entry.name for entry in problem.inputs}, len(read) + 1)
    design = np.column_stack([*(leaves(("input", i)) for i in read), np.ones(len(problem.y))])
    roots, scales = np.sqrt(problem.weights), abs(design).max(axis=0) + 1e-300
    values = np.linalg.lstsq(design / scales * roots[:, None], problem.y * roots)[0] / scales
    terms = [("*", ("constant", name), ("input", i)) for name, i in zip(names, read, strict=False)]
    return [
        Candidate(shape=total([*terms, ("constant", names[-1])]), values=dict(zip(names, values.tolist(), strict=True)))
    ]


def _moved(candidate: Candidate, step: np.ndarray) -> Candidate:
    """Add a step to the constants, and then to each lookup's values, in the order of `jacobian`."""
    changes = iter(step.tolist())
    values = {name: value + next(changes) for name, value in candidate.values.items()}
    lookups = {}
    for old in fitted_lookups(candidate.shape):
        _, index, pairs, default = old
        moves = [next(changes) for _ in range(len(pairs) + 1)]
        moves[-1] = moves[-1] or sum(moves) / len(pairs)  # An unknown level, which no row has, follows the others.
        new = np.array([*(x for _, x in pairs), default]) + moves
        *own, default = (round(x, _DIGITS - 1 - math.floor(math.log10(abs(new).max() or 1))) for x in new.tolist())
        lookups[old] = "lookup", index, tuple(zip((level for level, _ in pairs), own, strict=True)), default
    return replace(candidate, shape=substitute(candidate.shape, lookups), values=values, relative=False)


def _entry(problem: Problem, candidate: Candidate, response: Response) -> Entry:
    """Fit the constants by Fisher scoring. The score is the share of deviance explained, less Akaike's allowance."""
    rows, y = Rows.of(problem), response.targets[:, 0]
    evidence = len(y) ** 2 / (response.weights @ response.weights) * response.null
    best, step, loss = candidate, np.zeros(0), np.inf
    for _ in range(_STEPS):
        values, slopes = jacobian(candidate.shape, candidate.values, rows.leaves)
        values, slopes = values + np.zeros(len(y)), np.broadcast_to(slopes, (len(y), slopes.shape[-1]))
        gain = loss - response.unexplained(values[:, None])
        if len(step) and not (gain > -1e-12 and np.isfinite(slopes).all()):
            candidate = _moved(best, step := step / 3)
            continue
        best, loss, p = candidate, response.unexplained(values[:, None]), expit(np.nan_to_num(values))
        variances = np.maximum(p * (1 - p), 1e-6)
        working, weights = np.nan_to_num(values) + (y - p) / variances, response.weights * variances
        if not (gain * evidence > _SETTLED and slopes.size and np.isfinite(slopes + values[:, None]).all()):
            break
        scales = abs(slopes).max(axis=0) + 1e-300
        scaled = slopes / scales
        information, descent = (scaled.T * weights) @ scaled, (response.weights * (y - p)) @ scaled
        step = np.linalg.lstsq(information, descent, rcond=1e-10)[0] / scales
        candidate = _moved(best, step)
    entry = describe(replace(problem, y=working, weights=weights), replace(best, relative=False))
    printed = np.nan_to_num(rows.predict(entry.expression))[:, None]
    score = 1 - response.unexplained(printed) - 2 * slopes.shape[1] / evidence
    return replace(entry, cv_score=score, uncertainty=None)  # A class has no prediction interval.


def _rising(entries: list[Entry], most: int) -> Front:
    """Keep each formula that scores better than all the smaller ones, and choose the best of size `most` or less."""
    entries = sorted(entries, key=lambda entry: (size(entry.expression), -entry.cv_score))
    scores = np.array([entry.cv_score for entry in entries])
    rising = np.flatnonzero(scores > np.maximum.accumulate(np.append(-np.inf, scores[:-1])))
    return Front(tuple(entries[i] for i in rising), sum(size(entries[i].expression) <= most for i in rising) - 1)
