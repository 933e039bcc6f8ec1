"""Which rows the search sees, and in which folds."""

import numpy as np

from .dataset import Dataset


def priority_sample(
    targets: np.ndarray, weights: np.ndarray, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `limit` rows in random order, with weights of mean 1 that make them stand for all.

    Heavy rows and extreme targets, such as a rare class, are likelier to be drawn: this is priority
    sampling (Duffield, Lund and Thorup, 2007). `targets` have mean 0 and total variance 1.
    """
    if len(weights) <= limit:
        rows = rng.permutation(len(weights))
        return rows, weights[rows] / weights.mean()
    sizes = weights * np.maximum(1, np.einsum("rt,rt->r", targets, targets) / 4)
    priorities = sizes / (1 - rng.random(len(sizes)))
    order = np.argpartition(-priorities, limit)
    rows = rng.permutation(np.sort(order[:limit]))
    corrected = weights[rows] * np.maximum(1, priorities[order[limit]] / sizes[rows])
    return rows, corrected / corrected.mean()


def assign_folds(
    sample: np.ndarray, groups: np.ndarray | None, strata: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Give every row a fold. The sample's are of even size, and none is empty."""
    if groups is None:
        folds = np.arange(len(strata)) % count
        # Neighbours in the order of the target go to the folds in a fresh random order each round.
        rounds = rng.permuted(np.tile(np.arange(min(count, len(sample))), (-(-len(sample) // count), 1)), axis=1)
        folds[sample[np.argsort(strata[sample], kind="stable")]] = rounds.ravel()[: len(sample)]
        return folds
    sizes = np.bincount(groups[sample], minlength=groups.max() + 1)
    count = min(count, int(np.count_nonzero(sizes)))
    order = rng.permutation(len(sizes))
    fold_of, totals = np.arange(len(sizes)) % count, np.zeros(count)
    for group in order[np.argsort(-sizes[order], kind="stable")][: np.count_nonzero(sizes)]:
        fold_of[group] = totals.argmin()
        totals[fold_of[group]] += sizes[group]
    return fold_of[groups]


def forward_folds(time: np.ndarray, sample: np.ndarray, count: int) -> np.ndarray:
    """Put the earlier half of the sample in fold 0, and the rest in consecutive blocks. One time has one fold."""
    for ordered in (np.sort(time[sample]), np.unique(time[sample])):  # The second serves if most rows are of one time.
        starts = ordered[(len(ordered) * np.linspace(0.5, 1, count)[:-1]).astype(np.intp)]
        if len(starts := np.unique(starts[starts > ordered[0]])) > 1:
            break
    return starts.searchsorted(time, "right")


def training_rows(data: Dataset, folds: np.ndarray, fold: int) -> np.ndarray:
    """Return which rows the runs of a fold learn from.

    In time order those are the earlier ones. Fold 0 has none before it, so it is never scored, and its runs learn from
    every row: they alone see the latest.
    """
    if data.time is None:
        return folds != fold
    return folds < fold if fold > 0 else np.ones(len(folds), bool)


def training_means(targets: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return for each row the mean target outside its fold."""
    others = (weights * (folds != fold) for fold in range(folds.max() + 1))
    return np.array([np.average(targets, axis=0, weights=outside) for outside in others])[folds]
