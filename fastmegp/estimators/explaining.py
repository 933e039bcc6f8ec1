"""`explain`, for each kind of estimator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._runtime import checks
from .._runtime.threads import thread_count
from ..model import calendar, shapley
from ..model.columns import Input, given, level_codes, owners
from ..model.explanation import Explanation
from ..model.formula import Formula, values_on
from ..model.model import Model
from . import several

MAX_REFERENCE_ROWS = 1000
MAX_VALUES = 500_000_000  # 4 GB

Game = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class ExplainMixin:
    """For a `TableEstimator` that has a `model_` or a `front_`."""

    def explain(self: Any, X: Any, reference: Any = None) -> Explanation:
        """Return each input's contribution to the prediction for each row of `X`.

        The contributions are Shapley values, and add up to the prediction less that of the reference. They are in the
        target's units, or in logarithms under a log link, or in log-odds for classes; the result's `scale` says which.

        Parameters
        ----------
        X : array or data frame of shape (rows, inputs)
        reference : array or data frame, optional
            Up to 1,000 rows to compare with; the result is the mean over them, and the time grows with their number.
            By default it is one typical row, of each number's training median and each category's commonest level.
        """
        check_is_fitted(self, "cv_score_")
        if parts := several.parts_of(self):
            return _side_by_side({name: part.explain(X, reference) for name, part in parts.items()})
        if not hasattr(self, "model_"):
            return of_formula(self.formula(), X, reference)
        model, scale, names = linear_outputs(self)

        def game(table: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return shapley.of_model(model, table, others, thread_count(self.n_jobs)), model.sums(others)

        return _explained(self._encode, self.inputs_, X, reference, game, scale, names)


def linear_outputs(estimator: Any) -> tuple[Model, str, list[Any]]:
    """Return the model whose sums are explained, their scale, and the classes that they stand for."""
    model = estimator.model_
    if not hasattr(estimator, "classes_"):
        return model, "log" if model.link.kind == "log" else "target", []
    labels = estimator.classes_.tolist()
    if len(labels) == 2:
        return model.rescaled(np.array([[-1.0], [1.0]]), np.zeros(1)), "log-odds", labels[1:]
    # A softmax ignores what all logits share, so that is taken out.
    return model.rescaled(np.eye(len(labels)) - 1 / len(labels), np.zeros(len(labels))), "logit", labels


def of_formula(formula: Formula, X: Any, reference: Any = None) -> Explanation:
    expression, inputs = formula._entry.expression, formula._inputs

    def game(table: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if np.isnan(base := values_on(expression, others, inputs)).any():
            which = "the typical row" if reference is None else f"row {np.isnan(base).argmax()} of the reference"
            raise ValueError(f"the formula has no value on {which}; pass as reference rows on which it has one")
        return shapley.of_formula(expression, inputs, table, others), base[:, None]

    result = _explained(formula._encode, inputs, X, reference, game, "target", [])
    if lacking := int(np.isnan(result.values).any(axis=1).sum()):
        checks.remark(
            f"{lacking:,} row(s) have contributions of NaN: the formula has no value there, "
            "or where some of their inputs are swapped for those of the reference"
        )
    return result


def _explained(
    encode: Callable[[Any], np.ndarray],
    inputs: tuple[Input, ...],
    X: Any,
    reference: Any,
    game: Game,
    scale: str,
    outputs: list[Any],
) -> Explanation:
    table, names = encode(X), [entry.name for entry in given(inputs)]
    if (count := len(table) * len(names) * max(len(outputs), 1)) > MAX_VALUES:
        raise ValueError(f"this would be {count:,} contributions, and the limit is {MAX_VALUES:,}; explain fewer rows")
    others = _typical(inputs)
    if reference is not None:
        with checks.about("reference"):
            others = encode(reference)
    if len(others) > MAX_REFERENCE_ROWS:
        raise ValueError(f"reference has {len(others):,} rows, and the limit is {MAX_REFERENCE_ROWS:,}; pass a sample")
    values, base = game(table, others)
    moved = np.zeros(values.shape[:2], bool)
    for i, owner in enumerate(owners(inputs)):
        moved[:, owner] |= (table[:, i] != others[0, i]) | (np.ptp(others[:, i]) != 0)
    values[~moved] = 0.0  # exactly, and not to within rounding
    bases = np.tile(base.mean(axis=0), (len(table), 1))
    if len(outputs) < 2:
        values, bases = values[..., 0], bases[:, 0]
    typical = dict(zip(names, _decoded(others, inputs)[0].tolist(), strict=True)) if reference is None else None
    return Explanation(values, bases, names, _decoded(table, inputs), scale, outputs, typical)


def _typical(inputs: tuple[Input, ...]) -> np.ndarray:
    """Return the encoded row of medians and commonest levels. A category that stores no level has its "other"."""
    row = np.array([[entry.fill if entry.levels is None else float(not entry.levels) for entry in inputs]])
    calendar.fill_parts(row, inputs)
    return row


def _decoded(table: np.ndarray, inputs: tuple[Input, ...]) -> np.ndarray:
    """Return the user's columns of an encoded table as numbers, labels and dates."""
    inputs = given(inputs)
    if all(entry.levels is None and not entry.is_date for entry in inputs):
        return table.copy()
    data = table[:, : len(inputs)].astype(object)
    for i, entry in enumerate(inputs):
        column = table[:, i]
        if entry.is_date:
            known = column == column
            data[known, i] = np.rint(column[known] * 86400).astype("datetime64[s]").astype(object)
        elif entry.levels is not None:
            data[:, i] = np.array([*entry.levels, np.nan, "(other)"], object)[level_codes(column, len(entry.levels))]
    return data


def _side_by_side(parts: dict[str, Explanation]) -> Explanation:
    first = next(iter(parts.values()))
    references: Any = [part.reference for part in parts.values()]
    return replace(
        first,
        values=np.stack([part.values for part in parts.values()], axis=-1),
        base_values=np.stack([part.base_values for part in parts.values()], axis=-1),
        scale=[str(part.scale) for part in parts.values()],
        output_names=list(parts),
        reference=first.reference and references,
    )
