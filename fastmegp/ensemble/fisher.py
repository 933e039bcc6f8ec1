"""The last step of Fisher scoring, in which the heads see every row, and the link that follows it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from .._runtime.clock import Clock
from ..data.dataset import Dataset
from ..model.model import Model
from ..objectives.response import Response
from . import refit
from .problem import Problem

if TYPE_CHECKING:
    from .fitting import Search


def heads(
    search: "Search", design: refit.Design, response: Response, sample: np.ndarray, threads: int, clock: Clock
) -> tuple[Model, bool]:
    """Return the model of the standardised sums, and whether time cut it short."""

    def step(design: refit.Design, response: Response, sums: np.ndarray) -> tuple[Model, bool]:
        targets, weights = response.working(sums)
        centre = np.average(targets, axis=0, weights=weights)
        design = replace(design, targets=targets - centre, weights=weights / weights.mean())
        model, hurried = refit.average(search.tracks, search.shares, design, len(sample), threads, clock)
        return search.cycles.add_to(model.rescaled(np.eye(len(centre)), centre), centre), hurried

    if response.loss.quadratic:
        model, hurried = refit.average(search.tracks, search.shares, design, len(sample), threads, clock)
        return search.cycles.add_to(model, np.zeros(1)), hurried
    known = search.out_of_fold
    if known is None:
        known = np.mean([track.predictions[-1] for track in search.tracks], axis=0)
    sums = np.empty_like(design.targets)
    if len(sample) < len(sums):  # The search never saw the other rows, so a model of its own rows predicts them.
        first, _ = step(replace(design, table=design.table[sample]), search.problem.response, known)
        sums = design.view(first).sums(design.table, threads)
    sums[sample] = known
    return step(design, response, sums)


def linked(
    model: Model, sums: np.ndarray, scaled: np.ndarray, data: Dataset, sample: np.ndarray, problem: Problem
) -> tuple[Model, np.ndarray]:
    """Return the model with its link, and the means for the sample's held-out `sums`, which `scaled` standardises."""
    response, loss = replace(problem.response, weights=problem.scoring), problem.response.loss
    targets, weights = data.targets[sample], problem.data.weights
    shift = loss.shift(targets - sums, response.weights)
    link = loss.link(data.targets, response.unexplained(scaled))
    model = replace(model, link=link).rescaled(np.eye(targets.shape[1]), np.zeros(targets.shape[1]) + shift)
    if link.kind == "log":  # An average of logarithms falls short of the mean, so the total is made to match.
        totals = np.log(weights @ targets) - np.log(weights @ model.predict(data.table[sample]))
        model = model.rescaled(np.eye(len(totals)), totals)
    return model, link.mean(sums + shift)
