"""How much each input matters to a fitted model."""

import numpy as np

from ..data.dataset import Dataset
from ..data.folds import priority_sample
from ..model.model import Model

_ROWS = 512


def importances(model: Model, data: Dataset) -> np.ndarray:
    """Each input's share of the squared change in the outputs when it alone is shuffled. The targets are scaled."""
    rows, weights = priority_sample(data.targets, data.weights, _ROWS, np.random.default_rng(0))
    table = np.asfortranarray(data.table[rows])  # in random order, so a roll is a shuffle
    # In the target's own units, the squares could overflow and the intercept could swallow a change.
    slopes = model.weights / (abs(model.weights).max(initial=0) or 1.0)
    before, changes = model.program.weighted(table, slopes), np.zeros(table.shape[1])
    pairs = weights * np.roll(weights, 1)
    for i in {column.input for column in model.columns}:
        original = table[:, i].copy()
        table[1:, i], table[0, i] = original[:-1], original[-1]
        changes[i] = np.sum((model.program.weighted(table, slopes) - before) ** 2 @ pairs)
        table[:, i] = original
    return changes / (changes.sum() or 1.0)
