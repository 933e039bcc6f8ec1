"""The columns of `fastmegp predict --explain`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..model.explanation import Explanation, setting
from .output import note

_UNITS = {"target": "change", "log": "factor", "log-odds": "log_odds", "logit": "logit"}


def columns(explanation: Explanation, X: pd.DataFrame, count: int) -> dict[str, np.ndarray]:
    """Return the typical row's prediction, each row's `count` largest contributions, and the sum of the others."""
    if explanation.values.ndim > 2:
        explanation = _of_likeliest(explanation)
    values, unit, rows = explanation.values, _UNITS[str(explanation.scale)], np.arange(len(X))
    order = np.argsort(-abs(values), axis=1, kind="stable")
    shown = np.exp if unit == "factor" else np.asarray
    whose = f"_{explanation.output_names[0]}" if unit == "log_odds" else ""
    added = {"typical" if unit in ("change", "factor") else f"typical_{unit}{whose}": shown(explanation.base_values)}
    names, cells = np.array(X.columns, object), X.astype(object).where(X.notna(), np.nan).to_numpy()
    whole = ~np.isnan(values).any(axis=1)

    def numbers(contributions: np.ndarray, present: np.ndarray) -> np.ndarray:
        return np.where(present, shown(contributions).astype(object), "")

    for rank, inputs in enumerate(order.T[:count], 1):
        present = whole & (values[rows, inputs] != 0)
        texts = [f"{name} = {setting(cell)}" for name, cell in zip(names[inputs], cells[rows, inputs], strict=True)]
        added[f"reason_{rank}"] = np.where(present, np.array(texts, object), "")
        added[f"reason_{rank}_{unit}"] = numbers(values[rows, inputs], present)
    if count < len(names):
        added[f"others_{unit}"] = numbers(np.take_along_axis(values, order[:, count:], axis=1).sum(axis=1), whole)
    _describe(explanation, names)
    return added


def _of_likeliest(explanation: Explanation) -> Explanation:
    """Keep for each row the explanation of its predicted class."""
    best = (explanation.base_values + explanation.values.sum(axis=1)).argmax(axis=1)
    rows = np.arange(len(best))
    return replace(
        explanation, values=explanation.values[rows, :, best], base_values=explanation.base_values[rows, best]
    )


def _describe(explanation: Explanation, names: np.ndarray) -> None:
    assert isinstance(explanation.reference, dict)
    typical = dict(zip(explanation.feature_names, zip(names, explanation.reference.values(), strict=True), strict=True))
    settings = [f"{typical[name][0]} = {setting(typical[name][1])}" for name in explanation.ranking()[:5]]
    note(f"The reasons compare each row with a typical one: {', '.join(settings)}{' and so on' * (len(names) > 5)}")
