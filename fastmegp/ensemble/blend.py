"""Weighing candidate models, each a style stopped at some generation, by their out-of-fold errors."""

import numpy as np
from scipy.special import softmax

from ..data.folds import training_means
from ..objectives.response import Response

# A run's held-out loss exceeds its training loss because of noise that averaging the folds partly
# removes. This share of the gap is forgiven.
_CREDIT = 0.2
_DOUBT = 2.0  # the prior odds that the mean, the last candidate, is better than all the others
_LEAST_SHARE = 0.15  # of the largest weight; smaller ones only make the model larger


def shares(products: np.ndarray, fitted: np.ndarray, rows: float) -> np.ndarray:
    """Return convex weights (cases, candidates) from the errors' products (cases, candidates, candidates).

    `fitted` holds the candidates' training losses. The weights minimise the blend's squared error
    less an entropy bonus that fades as 1 / sqrt(rows). So candidates that the rows cannot tell apart
    are averaged, and many rows give plain stacking.
    """
    losses = np.diagonal(products, axis1=1, axis2=2)
    best = losses.min(axis=1, keepdims=True) + 1e-300
    relative = products / best[:, :, None]
    credit = _CREDIT * np.maximum(losses - fitted, 0) / best
    temperature = 1 / np.sqrt(rows)
    own = np.diagonal(relative, axis1=1, axis2=2)
    prior = np.log([*np.ones(len(fitted) - 1), _DOUBT * len(fitted)])
    logits = prior + (credit - own) / temperature
    for step in range(24):
        weights = softmax(logits, axis=1)
        # Half the blend's loss and half its members': the folds' average removes some noise anyway.
        slope = np.matmul(relative, weights[:, :, None])[:, :, 0] + own / 2 - 1.5 * credit
        logits += (prior - slope / temperature - logits) / (step + 3)
    models = weights[:, :-1]
    before = models.sum(axis=1, keepdims=True)
    models[models < _LEAST_SHARE * models.max(axis=1, keepdims=True)] = 0
    models *= before / (models.sum(axis=1, keepdims=True) + 1e-300)
    return weights


def blend(
    predictions: np.ndarray, fitted: np.ndarray, response: Response, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the candidates' shares, and out-of-fold predictions with shares chosen on the other folds.

    `predictions` is (candidates, rows, targets). The shares may sum to less than 1: the rest goes to the mean.
    """
    rows = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    weights = response.weights
    constant = response.of_mean(training_means(response.targets, weights, folds))
    predictions, fitted = np.concatenate([predictions, [constant]]), np.append(fitted, np.inf)
    errors = np.array([response.errors(candidate) for candidate in predictions]) * np.sqrt(weights)[:, None]
    flat = [errors[:, part].reshape(len(errors), -1) for part in rows]
    products = np.array([part @ part.T for part in flat])
    others = 1 - np.eye(len(rows) + 1, len(rows))  # The last case leaves no fold out.
    totals = others @ np.bincount(folds, weights)
    chosen = shares(
        np.tensordot(others / totals[:, None], products, 1), fitted, weights.sum() ** 2 / (weights @ weights)
    )
    return chosen[-1, :-1], np.einsum("rc,crt->rt", chosen[folds], predictions)
