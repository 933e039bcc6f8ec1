"""Derived columns that use the target: each level of a category becomes its shrunken effect.

No row's value depends on its own fold's targets, or a run would learn to read the target back.
"""

from collections.abc import Sequence

import numpy as np

from ..model.columns import Input, Lookup, level_codes

_MAX_TARGETS = 6  # classes that get effects of their own
_MAX_COVARIATES = 64
_SWEEPS = 4


class Effects:
    """Two columns per category and target: the level's mean, and its effect beside the other inputs."""

    def __init__(
        self, table: np.ndarray, inputs: Sequence[Input], targets: np.ndarray, weights: np.ndarray, folds: np.ndarray
    ) -> None:
        sizes = {i: len(entry.levels) + 2 for i, entry in enumerate(inputs) if entry.levels and len(entry.levels) > 2}
        self._categories = [(i, level_codes(table[:, i], size - 2), size) for i, size in sizes.items()]
        self._targets, self._weights, self._folds = targets[:, :_MAX_TARGETS], weights, folds
        self.count = 2 * len(sizes) * self._targets.shape[1]
        if self.count:
            numbers = table[:, [i for i in range(len(inputs)) if i not in sizes][:_MAX_COVARIATES]]
            fills = [entry.fill for i, entry in enumerate(inputs) if i not in sizes][:_MAX_COVARIATES]
            numbers = np.where(np.isnan(numbers), 0, numbers - fills)
            numbers /= np.maximum(abs(numbers).max(axis=0), 1e-300)
            numbers = (numbers - numbers.mean(axis=0)) / np.maximum(numbers.std(axis=0), 1e-9)
            self._covariates = np.column_stack([np.ones(len(table)), numbers])

    def fit(self, without: int = -1) -> tuple[np.ndarray, list[Lookup]]:
        """Learn from every fold but one. Return the cross-fitted values (columns, rows) and the recipes."""
        values, recipes = np.empty((self.count, len(self._folds))), list[Lookup]()
        if not self.count:
            return values, recipes
        weights = self._weights * (self._folds != without)
        cells = int(self._folds.max()) + 1
        for target in self._targets.T:
            centred = target - weights @ target / weights.sum()
            for (index, codes, size), partial in zip(self._categories, self._backfit(centred, weights), strict=True):
                cell = self._folds * size + codes
                counts = np.bincount(cell, weights, cells * size).reshape(cells, size)
                for response in (centred, partial):
                    sums = np.bincount(cell, weights * response, cells * size).reshape(cells, size)
                    count, total = counts.sum(axis=0), sums.sum(axis=0)
                    prior = _prior_rows(count, total, weights @ response**2)
                    effects = total / (count + prior)
                    scale = 1 / max(np.sqrt(count @ effects**2 / count.sum()), 1e-3)
                    values[len(recipes)] = ((total - sums) / (count - counts + prior)).ravel()[cell] * scale
                    recipes.append(Lookup(index, tuple((effects * scale).tolist())))
        return values, recipes

    def _backfit(self, target: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
        """Fit an additive model; return for each category the target less all the other parts."""
        weighted = self._covariates.T * weights
        inverse = np.linalg.inv(weighted @ self._covariates + 3 * np.eye(len(weighted)))
        residual, parts = target.copy(), np.zeros((len(self._categories), len(target)))
        counts = [np.bincount(codes, weights, size) for _, codes, size in self._categories]
        linear = np.zeros(len(target))
        for _ in range(_SWEEPS):
            residual += linear
            linear = self._covariates @ (inverse @ (weighted @ residual))
            residual -= linear
            for part, count, (_, codes, size) in zip(parts, counts, self._categories, strict=True):
                residual += part
                total = np.bincount(codes, weights * residual, size)
                part[:] = (total / (count + _prior_rows(count, total, weights @ residual**2)))[codes]
                residual -= part
        return [residual + part for part in parts]


def _prior_rows(count: np.ndarray, total: np.ndarray, squares: float) -> float:
    """How many rows of zero to add to each level: the variance within levels over that between them."""
    seen = count > 0
    explained = np.sum(total[seen] ** 2 / count[seen])
    within = max(squares - explained, 0) / max(count.sum() - seen.sum(), 1)
    between = (explained - seen.sum() * within) / count.sum()
    return float(np.clip(within / max(between, 1e-12), 0.05, 100))
