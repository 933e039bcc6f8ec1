"""Derived columns that use the target: each level of a category becomes its shrunken effect.

No row's value depends on its own fold's targets, or a run would learn to read the target back.
"""

from dataclasses import dataclass

import numpy as np

from ..model.columns import Lookup, level_codes
from .dataset import Dataset
from .features import count_levels
from .folds import training_rows

_MAX_TARGETS = 6  # classes that get effects of their own
_MAX_COVARIATES = 64
_SWEEPS = 4
_INNER_FOLDS = 5


@dataclass(frozen=True)
class _Category:
    input: int
    codes: np.ndarray  # of each row
    known: np.ndarray  # by code: whether the training rows give it an effect of its own

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, values, len(self.known)) * self.known

    def sums_by_fold(self, values: np.ndarray, folds: np.ndarray) -> np.ndarray:
        size = len(self.known)
        return np.bincount(folds * size + self.codes, values, (folds.max() + 1) * size).reshape(-1, size) * self.known


def cross_fit(data: Dataset, folds: np.ndarray, without: int | None = None) -> tuple[np.ndarray, list[Lookup]]:
    """Learn from every fold but `without`. Return the cross-fitted values (columns, rows) and their recipes.

    There are two columns for each category and target: the level's mean, and its effect beside the other inputs.
    A level that the training rows lack, or have too few of, has the average effect, 0.
    """
    training, categories = training_rows(data, folds, -1 if without is None else without), []
    if data.time is not None or not np.ptp(folds[training]):  # Rows that are all of one fold could learn from none.
        folds = _inner_folds(data, training)
    for i, entry in enumerate(data.inputs):
        if entry.levels and len(entry.levels) > 2:
            codes = level_codes(data.table[:, i], len(entry.levels))
            _, known = count_levels(data, i, training)
            categories.append(_Category(i, codes, known))
    targets = data.targets.T[:_MAX_TARGETS]
    values, recipes = np.empty((2 * len(categories) * len(targets), len(folds))), list[Lookup]()
    if not categories:
        return values, recipes
    weights = data.weights * training
    covariates = _covariates(data, training, {category.input for category in categories})
    for target in targets:
        centred = target - weights @ target / weights.sum()
        for category, partial in zip(categories, _backfit(centred, weights, covariates, categories), strict=True):
            counts = category.sums_by_fold(weights, folds)
            for response in (centred, partial):
                sums = category.sums_by_fold(weights * response, folds)
                count, total = counts.sum(axis=0), sums.sum(axis=0)
                prior = _prior_rows(count, total, category.sums(weights * response**2).sum())
                effects = total / (count + prior)
                scale = 1 / max(np.sqrt(count @ effects**2 / weights.sum()), 1e-3)
                values[len(recipes)] = ((total - sums) / (count - counts + prior))[folds, category.codes] * scale
                recipes.append(Lookup(category.input, tuple((effects * scale).tolist())))
    return values, recipes


def _inner_folds(data: Dataset, training: np.ndarray) -> np.ndarray:
    """Deal the rows into fresh folds. Groups stay whole, unless the rows are in time order or all of one group."""
    if data.time is not None or data.groups is None or not np.ptp(data.groups[training]):
        return np.random.default_rng(0).permutation(len(training)) % _INNER_FOLDS
    return np.unique(data.groups[training]).searchsorted(data.groups) % _INNER_FOLDS


def _covariates(data: Dataset, training: np.ndarray, skipped: set[int]) -> np.ndarray:
    """Return a column of ones and the other inputs, standardised on the training rows, with 0 for a gap."""
    numbers = data.table[:, [i for i in range(len(data.inputs)) if i not in skipped][:_MAX_COVARIATES]]
    present = ~np.isnan(numbers) & training[:, None]
    means = np.sum(numbers, axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
    numbers = np.where(present, numbers - means, 0)
    numbers /= np.maximum(abs(numbers).max(axis=0), np.maximum(1e-9 * abs(means), 1e-300))
    return np.column_stack([np.ones(len(numbers)), numbers / np.maximum(numbers[training].std(axis=0), 1e-3)])


def _backfit(
    target: np.ndarray, weights: np.ndarray, covariates: np.ndarray, categories: list[_Category]
) -> list[np.ndarray]:
    """Fit an additive model; return for each category the target less all the other parts."""
    weighted = covariates.T * weights
    inverse = np.linalg.inv(weighted @ covariates + 3 * np.eye(len(weighted)))
    residual, parts = target.copy(), np.zeros((len(categories), len(target)))
    counts = [category.sums(weights) for category in categories]
    known_weights = [weights * category.known[category.codes] for category in categories]
    linear = np.zeros(len(target))
    for _ in range(_SWEEPS):
        residual += linear
        linear = covariates @ (inverse @ (weighted @ residual))
        residual -= linear
        for part, count, known, category in zip(parts, counts, known_weights, categories, strict=True):
            residual += part
            total = category.sums(weights * residual)
            part[:] = (total / (count + _prior_rows(count, total, known @ residual**2)))[category.codes]
            residual -= part
    return [residual + part for part in parts]


def _prior_rows(count: np.ndarray, total: np.ndarray, squares: float) -> float:
    """How many rows of zero to add to each level: the variance within levels over that between them."""
    seen = count > 0
    explained = np.sum(total[seen] ** 2 / count[seen])
    within = max(squares - explained, 0) / max(count.sum() - seen.sum(), 1)
    between = (explained - seen.sum() * within) / (count.sum() or 1.0)
    return float(np.clip(within / max(between, 1e-12), 0.05, 100))
