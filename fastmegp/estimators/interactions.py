"""How far pairs of a model's inputs act together."""

from itertools import combinations
from typing import Any

import numpy as np

from ..model.columns import owners
from .explaining import linear_outputs

_ROWS, _INPUTS = 1000, 10


def strengths(estimator: Any, X: Any) -> dict[tuple[str, str], float]:
    """Return the size of each interaction among the most important inputs, over the predictions' standard deviation.

    A row takes both inputs from another row, and each alone. Half the part of the joint change that the single changes
    do not account for has, for independent inputs, the standard deviation of their interaction.
    """
    table, inputs, rng = estimator._encode(X), estimator.inputs_, np.random.default_rng(0)
    rows, partners = table[rng.integers(len(table), size=(2, _ROWS))]
    is_ensemble = hasattr(estimator, "model_")
    compute = linear_outputs(estimator)[0].sums if is_ensemble else estimator.formula()._decoupled(X)[0].predict

    def sums(*swapped: int) -> np.ndarray:
        return compute(np.where(np.isin(owners(inputs), swapped), partners, rows))

    shares, own = estimator.feature_importances_, sums()
    alone = {i: sums(i) for i in np.argsort(-shares, kind="stable")[: min(_INPUTS, np.count_nonzero(shares))].tolist()}
    spread = np.sqrt(np.mean(np.nanvar(own, axis=0))) or 1.0
    return {
        (inputs[i].name, inputs[j].name): float(
            np.sqrt(np.nanmean(((sums(i, j) - alone[i] - alone[j] + own) / spread) ** 2)) / 2
        )
        for i, j in combinations(alone, 2)
    }
