"""Short formulas for a classifier's log-odds."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from ..data.dataset import Dataset
from ..ensemble.options import Options
from ..model.entry import Entry
from ..model.formula import values_on
from ..model.front import Front
from ..model.model import Model
from ..objectives.losses import LogLoss
from ..objectives.response import Response
from . import formulas

MAX_CLASSES = 10  # Each class needs a search of its own.
_EFFORT = 0.5  # of a regressor's, shared by the classes


class _Fisher(LogLoss):
    least_weight = 0.01  # Nearly the true weights, so that the standard errors are near a logistic regression's.


def fronts(data: Dataset, model: Model, shares: np.ndarray, options: Options) -> tuple[Front, ...]:
    """Return a front for the second of two classes, or for each of several against the rest."""
    count = len(model.intercept)
    if count > MAX_CLASSES:
        return ()
    logits = model.sums(data.table, options.threads)
    classes = [1] if count == 2 else range(count)
    found = []
    for k, indicators in zip(classes, data.targets.T, strict=True):
        loss, targets = _Fisher(), indicators[:, None]
        response = Response(loss, targets, data.weights, limits=loss.limits(targets))
        # Least squares on the working response is a step of Fisher scoring from the ensemble's log-odds.
        working, weights = response.working(_against_the_rest(logits, k)[:, None])
        rows = replace(data, inputs=model.inputs, targets=working, weights=weights / weights.max())
        teacher = replace(
            formulas.teacher_of(model, 0.5, shares),
            predict=lambda table, k=k: _against_the_rest(model.sums(table), k),  # type: ignore[misc]
            error=_unexplained(rows, response.clip(_against_the_rest(logits, k))),
        )
        readings = formulas.Rows(rows, rows, np.arange(len(rows.rows)))
        found.append(_scored(formulas.of_ensemble(readings, teacher, options, _EFFORT / len(classes)), rows, response))
    return tuple(found)


def _against_the_rest(logits: np.ndarray, k: int) -> np.ndarray:
    return logits[:, k] - logsumexp(np.delete(logits, k, axis=1), axis=1)


def _unexplained(rows: Dataset, predicted: np.ndarray) -> float:
    """Return the share of the working response's variance that the ensemble leaves, but never so little as a law's."""
    y = rows.targets[:, 0]
    variance = rows.weights @ (y - np.average(y, weights=rows.weights)) ** 2
    return float(np.clip(rows.weights @ (y - predicted) ** 2 / (variance + 1e-300), 0.05, 1))


def _scored(front: Front, rows: Dataset, response: Response) -> Front:
    """Score each formula by the share of the deviance that it explains, less Akaike's allowance for its constants."""
    weights = response.weights
    evidence = weights.sum() ** 2 / (weights @ weights) * response.null

    def scored(entry: Entry) -> Entry:
        values = np.nan_to_num(values_on(entry.expression, rows.table, rows.inputs))[:, None]
        fitted = len(entry.known.covariance_root)
        score = 1 - response.unexplained(values) - 2 * fitted / evidence
        return replace(entry, cv_score=score, uncertainty=None)  # A class has no prediction interval.

    entries = list(map(scored, front.entries))
    scores = np.array([entry.cv_score for entry in entries])
    rising = np.flatnonzero(scores > np.maximum.accumulate(np.append(-np.inf, scores[:-1])))
    return Front(tuple(entries[i] for i in rising), int(np.count_nonzero(rising <= front.chosen)) - 1)
