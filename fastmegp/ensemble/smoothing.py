"""The style that is fitted by gradient: each fold's sum of bumps, grown while the held-out rows gain by it.

Evolution pays for every row at every change, so it sees a sample. Descent pays by the step, and so reads every row.
"""

from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from .._runtime.clock import Clock
from ..data import effects
from ..data.dataset import Dataset
from ..data.folds import priority_sample, training_rows
from ..evolution.bumps import MAX_COLUMNS, Descent, Sum
from ..evolution.run import CURVED_MARGIN
from ..model.columns import Column
from ..model.model import Model
from ..objectives.response import Response
from ..trees.layout import column_node, column_of, joined, opcode
from ..trees.operators import COLUMN
from .crossfit import Track
from .plan import Cycle, Growth
from .problem import Problem

_CHUNK = 32_768  # rows whose columns are derived at once
_REFITTING = 0.6  # of a cycle's steps, and of its rate
_REWEIGHTINGS = 4  # steps of Fisher scoring in a cycle
_FIRST_RIVALRY, _RIVALRY = 1.5, 1.3  # times the trees' loss, within which the first and the next cycle must come
_GAIN = 0.03  # the share of the held-out loss that a cycle must remove for another to follow
_EXACT = 0.002  # A first cycle seldom leaves less of the variance, however much less the next would.
_CREDIT = 0.4  # Bumps fit their own rows more closely than trees do, so the blend is told only of this part of the gap.


@dataclass(frozen=True, kw_only=True)
class Whole:
    """Every training row, of which a problem's rows are the `sample`."""

    data: Dataset
    response: Response
    folds: np.ndarray
    sample: np.ndarray

    def thinned(self, limit: int, seed: int) -> "Whole":
        """Return at most `limit` rows that stand for them all, followed by the sample's with no weight."""
        if len(self.folds) <= limit:
            return self
        rows, weights = priority_sample(self.data.targets, self.data.weights, limit, np.random.default_rng(seed))
        rows, weights = np.append(rows, self.sample), np.append(weights, np.zeros(len(self.sample)))
        data, response = replace(self.data.select(rows), weights=weights), self.response.select(rows)
        sample = np.arange(limit, len(rows))
        return Whole(data=data, response=replace(response, weights=weights), folds=self.folds[rows], sample=sample)


class _Columns(NamedTuple):
    """What one fold's bumps read."""

    recipes: tuple[Column, ...]
    bounds: np.ndarray  # (columns, 2) beyond which a line stays level
    relevance: np.ndarray


@dataclass
class Cycles:
    """What each cycle gave."""

    sums: list[list[tuple[_Columns, Sum]]] = field(default_factory=list)  # by cycle; they are to be averaged
    predictions: list[np.ndarray] = field(default_factory=list)  # of the sample, out of fold
    losses: list[float] = field(default_factory=list)
    fitted: list[float] = field(default_factory=list)  # see `blend`
    shares: np.ndarray = field(default_factory=lambda: np.zeros(0))  # in the model
    late: bool = False
    members: list["_Member"] = field(default_factory=list)

    def refit(self, plan: Growth, threads: int, clock: Clock) -> None:
        """Let the cycles that have a share learn from every row, as the trees' heads do. Then free the rows."""

        def refitted(number: int, i: int) -> tuple[_Columns, Sum]:
            columns, found = self.sums[number][i]
            return columns, self.members[i].refit(found, plan.cycles[number])

        for number in np.flatnonzero(self.shares).tolist() if plan.refitted else []:
            self.sums[number] = clock.spread(partial(refitted, number), range(len(self.members)), threads)
        self.members = []

    def add_to(self, model: Model, centre: np.ndarray) -> Model:
        """Give the cycles their shares of a model, which has so far left those shares at `centre`."""

        def part(columns: _Columns, found: Sum, share: float) -> Model:
            trees = (*found.trees(), *column_node(np.arange(len(columns.recipes)))[:, None])
            bounds = np.vstack([np.tile([0.0, 1.0], (len(found.heights), 1)), columns.bounds])
            weights = share * np.append(found.heights, found.line[:-1])[:, None]
            return Model(model.inputs, columns.recipes, trees, bounds, weights, share * (found.line[-1] - centre))

        chosen = [(share, sums) for share, sums in zip(self.shares, self.sums, strict=True) if share]
        return reduce(Model.plus, (part(*pair, share / len(sums)) for share, sums in chosen for pair in sums), model)


def _columns(whole: Whole, problem: Problem, tracks: list[Track], fold: int) -> tuple[_Columns, np.ndarray]:
    """Choose the columns that a fold's own trees read most, and derive them for all the rows."""
    data, derived = whole.data, problem.features[fold]
    crossed, recipes = effects.cross_fit(data, whole.folds, fold)
    nodes = joined(tree for track in tracks for tree in track.archives[-1][fold].trees)
    uses = np.bincount(column_of(nodes[opcode(nodes) == COLUMN]), minlength=len(problem.columns) + len(recipes))
    first = sum(len(other.columns) for other in problem.features[:fold])  # Leaves are numbered as `Problem` says.
    odds = np.append(uses[first : first + len(derived.columns)], uses[len(problem.columns) :]) + 1.0
    chosen = np.sort(np.argsort(-odds, kind="stable")[:MAX_COLUMNS])
    own = replace(derived, columns=tuple(derived.columns[i] for i in chosen if i < len(derived.columns)))
    table, count = np.empty((len(data.rows), len(chosen)), np.float32), len(own.columns)
    for start in range(0, len(table) if count else 0, _CHUNK):
        table[start : start + _CHUNK, :count] = own.values(data.table[start : start + _CHUNK]).T
    table[:, count:] = crossed[others := chosen[count:] - len(derived.columns)].T
    training = training_rows(data, whole.folds, fold)[:, None]
    low, high = table.min(0, where=training, initial=np.inf), table.max(0, where=training, initial=-np.inf)
    bounds = np.column_stack([low, high]) + CURVED_MARGIN * np.outer(high - low, [-1, 1])
    table.clip(*bounds.T.astype(np.float32), out=table)
    return _Columns((*own.columns, *(recipes[i] for i in others)), bounds, odds[chosen] / odds[chosen].sum()), table


class _Member:
    """One sum of bumps, with the least-squares problem that stands in for its loss."""

    def __init__(self, whole: Whole, fold: int, columns: _Columns, table: np.ndarray, seed: int, clock: Clock) -> None:
        train = np.flatnonzero(training_rows(whole.data, whole.folds, fold) & (whole.data.weights > 0))
        self.whole, self.columns, self.descent = whole, columns, Descent(table, train, columns.relevance, seed, clock)
        self.targets, self.weights = whole.data.targets[:, 0].astype(np.float32), whole.data.weights.astype(np.float32)

    def run(self, cycle: Cycle) -> np.ndarray | None:
        """Return the predictions of the sample after a cycle, or None if time ran out."""
        self.descent.grow(cycle.bumps, cycle.steps, cycle.batch, self.targets, self.weights)
        return self.descent.predict(self.whole.sample)[:, None] if self._descend(cycle.steps) else None

    def refit(self, found: Sum, cycle: Cycle) -> Sum:
        """Go on from a cycle's result with the held-out rows too, unless time runs out."""
        steps, self.descent.train = int(cycle.steps * _REFITTING), np.flatnonzero(self.whole.data.weights)
        self.descent.resume(found, steps, cycle.batch, _REFITTING)
        self._reweight()
        return self.descent.result() if self._descend(steps) else found

    def _descend(self, steps: int) -> bool:
        parts = 1 if self.whole.response.loss.quadratic else _REWEIGHTINGS
        for _ in range(parts):
            if not self.descent.descend(steps // parts, self.targets, self.weights):
                return False
            self._reweight()
        return True

    def _reweight(self) -> None:
        response, train = self.whole.response, self.descent.train
        if not response.loss.quadratic:
            targets, weights = response.select(train).working(self.descent.predict(train)[:, None])
            self.targets[train], self.weights[train] = targets[:, 0], weights / weights.mean()


def search(
    whole: Whole, problem: Problem, tracks: list[Track], plan: Growth, seed: int, threads: int, clock: Clock
) -> Cycles:
    """Run the cycles of the plan for as long as they gain, and may rival the trees."""
    if clock.expired():
        return Cycles(late=True)
    found, rival, rows = Cycles(), min(min(track.losses) for track in tracks), np.arange(len(problem.folds))
    whole, response = whole.thinned(plan.rows, seed), replace(problem.response, weights=problem.scoring)
    tables = clock.spread(partial(_columns, whole, problem, tracks), range(problem.n_folds), threads)
    members = found.members = [
        _Member(whole, fold, columns, table, seed + (fold << 32) + (copy << 48), clock)
        for fold, (columns, table) in enumerate(tables)
        for copy in range(plan.copies)
    ]
    members[0].descent.predict(whole.sample[:1])  # compiles on this thread, which hears Ctrl-C
    for cycle in plan.cycles:
        sums = clock.spread(partial(_Member.run, cycle=cycle), members, threads)
        found.late = any(each is None for each in sums)
        if found.late or not np.isfinite(sums).all():
            break
        by_fold = response.clip(np.reshape(sums, (problem.n_folds, plan.copies, -1, 1)).mean(axis=1))
        held_out, trained = (
            float(response.weights @ response.errors(by_fold[which, rows])[:, 0] ** 2 / len(rows))
            for which in (problem.folds, (problem.folds + 1) % problem.n_folds)
        )
        found.sums.append([(member.columns, member.descent.result()) for member in members])
        found.predictions.append(by_fold[problem.folds, rows])
        found.losses.append(held_out)
        found.fitted.append(held_out - _CREDIT * max(held_out - trained, 0))
        if not _promising(found.losses, rival * plan.patience, _GAIN / plan.patience):
            break
    return found


def _promising(losses: list[float], rival: float, gain: float) -> bool:
    """Whether another cycle is likely to gain, and to come near the trees."""
    if len(losses) == 1:
        return losses[0] < _FIRST_RIVALRY * rival + _EXACT
    before, now = losses[-2:]
    return now < (1 - gain) * before and now * now / before < _RIVALRY * rival
