"""What `explain` returns."""

import reprlib
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from .link import MAX_EXPONENT


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each input's contribution to each prediction: `base_values + values.sum(axis=1)` is the prediction on `scale`.

    Several targets, or more than two classes, add a last axis to `values` and `base_values`.

    Attributes
    ----------
    values : ndarray of shape (rows, inputs)
        Shapley values, which share out the difference between a row's prediction and that of the reference.
    base_values : ndarray of shape (rows,)
        The prediction for the reference, on `scale`.
    feature_names : list of str
    data : ndarray of shape (rows, inputs)
        The rows that were explained, with NaN for gaps. It holds objects if there are categories or dates.
        A level that the model does not store reads "(other)".
    scale : str, or a list with one for each target
        "target" for the target's own units. "log" for the natural logarithm of the prediction, so that `exp(values)`
        are factors. "log-odds" for the log-odds of the second of two classes. "logit" for more classes, whose
        probabilities are the softmax of the totals.
    output_names : list
        The targets or classes along the last axis. Without that axis it holds the class explained, or is empty.
    reference : dict or None
        The typical row, by input; of several targets, a list of them. It is None if a reference was given.
    """

    values: np.ndarray
    base_values: np.ndarray
    feature_names: list[str]
    data: np.ndarray
    scale: str | list[str]
    output_names: list[Any]
    reference: dict[str, Any] | list[dict[str, Any]] | None

    def of(self, output: Any) -> "Explanation":
        """Return the explanation of one target or class, by its name or label."""
        if output not in self.output_names:
            raise ValueError(f"{output!r:.80} is not among the outputs explained: {reprlib.repr(self.output_names)}")
        if self.values.ndim == 2:
            return self
        i = self.output_names.index(output)
        return replace(
            self,
            values=self.values[..., i],
            base_values=self.base_values[:, i],
            scale=self.scale[i] if isinstance(self.scale, list) else self.scale,
            output_names=[self.output_names[i]],
            reference=self.reference[i] if isinstance(self.reference, list) else self.reference,
        )

    def ranking(self) -> list[str]:
        """Return the inputs by the mean size of their contributions, largest first. Several targets count alike."""
        sizes = np.nansum(abs(np.atleast_3d(self.values)), axis=0)
        if isinstance(self.scale, list):
            sizes /= np.where(sizes.any(axis=0), sizes.sum(axis=0), 1.0)
        return [self.feature_names[i] for i in np.argsort(-sizes.sum(axis=1), kind="stable")]

    def __repr__(self) -> str:
        rows, inputs = self.data.shape
        outputs = f", outputs={reprlib.repr(self.output_names)}" if self.output_names else ""
        return f"<Explanation: rows={rows}, inputs={inputs}, scale={self.scale!r}{outputs}>"


def setting(cell: Any) -> str:
    """Write a cell of `Explanation.data` for a reader."""
    if isinstance(cell, float):
        return _rounded(cell, 7) if cell == cell else "(gap)"
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime) else str(cell)


def amount(value: float, scale: str) -> str:
    """Write a contribution for a reader: with its sign or, if it is a logarithm, as a factor."""
    if scale != "log":
        return ("+" if value > 0 else "") + _rounded(value, 3)
    return f"×{_rounded(np.exp(min(value, MAX_EXPONENT)), 3)}" if abs(value) > 0.4 else f"{100 * np.expm1(value):+.2g}%"


def prediction(total: float, scale: str) -> str:
    """Write what a sum on `scale` predicts: a value in the target's units, or a probability."""
    if scale == "log-odds":
        chance = (1 + np.tanh(total / 2)) / 2
        return "<0.1%" if chance < 0.001 else ">99.9%" if chance > 0.999 else f"{chance:.1%}"
    return _rounded(np.exp(min(total, MAX_EXPONENT)) if scale == "log" else total, 4)


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):.12g}"
