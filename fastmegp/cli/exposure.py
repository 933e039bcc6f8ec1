"""Counts over unequal exposures: the model is of the rate, and each row weighs as much as its exposure."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import nbinom

from ..objectives.regression import unsuited
from .output import row_ranges, word
from .tables import Column
from .training import TrainingData


def prepared(data: TrainingData, loss: str) -> tuple[TrainingData, str]:
    """Return the rows and the loss to fit, or name the file's rows that do not suit the loss."""
    if data.classify and (loss != "auto" or data.exposure is not None):
        raise ValueError(
            f"--loss and --exposure are for numbers, but the target {data.target!r} holds classes; "
            "use --task regression if they are counts"
        )
    if data.classify:
        return data, loss
    option = f"--loss {loss}"
    if data.exposure is not None and loss == "auto":
        loss, option = "poisson", "--exposure"
    rows, need = unsuited(loss, data.y)
    if len(rows):
        raise ValueError(
            f"{option} needs targets {need}, but {word(data.target)} is {data.y[rows[0]]:g} in row {data.rows[rows[0]]}"
            + (f" (rows to settle: {row_ranges(data.rows[rows], 5)})" if len(rows) > 1 else "")
        )
    if data.exposure is None:
        return data, loss
    weights = data.exposure if data.weights is None else data.exposure * data.weights
    return replace(data, y=data.y / data.exposure, weights=weights), loss


def overdispersion(data: TrainingData, model: Any) -> float:
    """Return the `a` for which the counts' variance is `mean + a * mean**2`, from a model of their rates."""
    if data.exposure is None or data.weights is None:
        return 0.0
    rates, shares = np.maximum(model.predict(data.X), 1e-9 * data.y.max() + 1e-300), data.weights / data.exposure
    means, counts = rates * data.exposure, data.y * data.exposure
    return float(max(shares @ ((counts - means) ** 2 / means - 1) / (shares @ means), 0))


def counts(rates: np.ndarray, column: Column, spread: float, coverage: float) -> dict[str, np.ndarray]:
    """Return the expected counts, with the ends of a negative binomial interval. A gap in the exposure leaves gaps."""
    exposure = column.measurements()
    for row in column.table.rows[exposure < 0][:1]:
        raise ValueError(f"the exposure {word(column.name)} is negative in row {row}")
    means, size = np.maximum(rates, 0) * exposure, 1 / max(spread, 1e-9)
    low, high = nbinom.ppf([[0.5 - coverage / 2], [0.5 + coverage / 2]], size, size / (size + means))
    return {"predicted": means, "low": low, "high": high}
