"""Choosing between the identity and the log link, by a small search under each."""

from dataclasses import replace

import numpy as np

from .._runtime.clock import Clock
from ..data.dataset import Dataset
from ..data.folds import assign_folds
from ..objectives.losses import Gamma, Loss, Poisson
from . import crossfit, plan
from .options import Options
from .problem import Problem, standardised

_ROWS = 1200
_FOLDS = 2
_CHECKPOINTS = (0.3, 1.0)
_MARGIN = 0.05
_OVERDISPERSION = 10  # Counts vary by at most about this many times their mean.


def choose(losses: list[Loss], data: Dataset, options: Options) -> Loss:
    """Return the only loss, or else squared error or one with a log link."""
    if len(losses) == 1:
        return losses[0]
    plain, logarithmic = losses
    rng = np.random.default_rng(options.seed)
    data = replace(data.select(np.sort(rng.permutation(len(data.rows))[:_ROWS])), time=None)
    folds = assign_folds(np.arange(len(data.rows)), data.groups, data.targets[:, 0], _FOLDS, rng)
    if not (np.ptp(folds) and np.ptp(data.targets)):
        return plain
    y, weights = data.targets / data.targets.max(), data.weights / data.weights.sum()
    straight, curved = (means / data.targets.max() for means in _pilots(losses, data, folds, options))
    straight = np.maximum(straight, curved.min())
    # The loss that describes the scatter is the judge, and its own link wins unless it is clearly worse.
    if isinstance(logarithmic, Gamma) and not _spread_grows(y, straight, curved, weights):
        if not _clearly_worse((y - straight)[:, 0] ** 2, (y - curved)[:, 0] ** 2, weights):
            return plain
    else:
        own, other = (logarithmic.expand(np.log(means), y).deviance for means in (curved, straight))
        if _clearly_worse(own, other, weights):
            return plain
    dispersion = data.targets.max() * (weights @ ((y - curved) ** 2 / curved))
    return Poisson() if dispersion < _OVERDISPERSION and not (data.targets % 1).any() else logarithmic


def _clearly_worse(losses: np.ndarray, others: np.ndarray, weights: np.ndarray) -> bool:
    """Whether the rows' `losses` exceed the `others` by the margin and by two standard errors."""
    excess = losses - others
    mean = weights @ excess
    return bool(mean > _MARGIN * (weights @ others) and mean > 2 * np.linalg.norm(weights * (excess - mean)))


def _spread_grows(y: np.ndarray, straight: np.ndarray, curved: np.ndarray, weights: np.ndarray) -> bool:
    """Whether gamma errors are likelier than normal ones, by extended quasi-likelihood (Nelder and Pregibon, 1987)."""
    gamma = min(weights @ Gamma().expand(np.log(means), y).deviance for means in (straight, curved))
    normal = min(weights @ (y - means)[:, 0] ** 2 for means in (straight, curved))
    return bool(gamma * np.exp(2 * weights @ np.log(y[:, 0])) < normal)


def _pilots(losses: list[Loss], data: Dataset, folds: np.ndarray, options: Options) -> list[np.ndarray]:
    """Return each loss's held-out predictions, in the target's units."""
    style, problem, means = plan.pilot(len(folds), options.settings), None, []
    style = replace(style, views=("centred",))  # without category effects
    for loss in losses:
        scaled, response, centre, scale = standardised(data, loss)
        problem = problem or Problem.of(scaled, folds, _FOLDS, set(style.views))
        problem = replace(problem, data=scaled, response=response)
        clock = Clock(options.deadline)
        (track,) = crossfit.search(problem, [style], options.seed, options.threads, clock, False, _CHECKPOINTS)
        sums = track.predictions[int(np.argmin(track.losses))] * scale + centre
        means.append(loss.link(data.targets, 1.0).mean(sums))
    return means
