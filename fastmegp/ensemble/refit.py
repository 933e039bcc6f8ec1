"""Refitting the chosen elites' ridge heads on all rows in float64, and merging them into one model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._runtime.clock import Clock
from ..data import effects
from ..data.dataset import Dataset
from ..data.features import with_fills
from ..evolution import signed
from ..evolution.ridge import FLAT
from ..evolution.run import Archive, extrapolation_margins
from ..model.columns import Column, Input, Scaled
from ..model.model import Model
from ..model.program import Program
from ..trees.layout import joined
from .crossfit import Track
from .problem import Problem

_CHUNK_VALUES = 2_000_000  # tree outputs held at once
_MAX_PAIRS = 3000**2  # of trees compared at once, so that a large archive costs time and memory in proportion
_FEWEST_ROWS = 50_000  # that the heads read, however late it is
_SLACK = 1.0  # How many of its own widths a tree may leave its run's range by, on rows new to it.
_NEGLIGIBLE = 1e-5  # a term's standard deviation, over the target's


@dataclass(frozen=True, kw_only=True)
class Design:
    """Every training row. `columns` read `table` as it is here, with cross-fitted effects as extra inputs."""

    table: np.ndarray
    inputs: tuple[Input, ...]
    columns: tuple[Column, ...]
    recipes: tuple[Column, ...]  # the same columns as the finished model derives them
    targets: np.ndarray
    weights: np.ndarray
    width: int  # the user's own inputs, which come first

    @classmethod
    def of(cls, data: Dataset, folds: np.ndarray, problem: Problem) -> "Design":
        values, recipes = effects.cross_fit(data, folds)
        stand_ins = (Scaled(len(data.inputs) + i, 0.0, 1.0) for i in range(len(values)))
        return cls(
            table=np.hstack([data.table, values.T]) if recipes else data.table,
            inputs=with_fills(problem.data.table, data.inputs) + (Input("effect"),) * len(values),
            columns=(*problem.columns, *stand_ins),
            recipes=(*problem.columns, *recipes),
            targets=data.targets,
            weights=data.weights,
            width=len(data.inputs),
        )

    def program(self, trees: Sequence[np.ndarray], bounds: np.ndarray) -> Program:
        """Return a program of `trees` on `table`."""
        return Program(self.inputs, self.columns, trees, bounds)

    def view(self, model: Model) -> Model:
        """Return `model` as it reads `table`, where no row's effects come from its own target."""
        stand_ins = dict(zip(self.recipes, self.columns, strict=True))
        return replace(
            model, inputs=self.inputs, columns=tuple(stand_ins.get(column, column) for column in model.columns)
        )


@dataclass(frozen=True)
class Moments:
    """Some trees' statistics over the rows."""

    bounds: np.ndarray  # (trees, 2)
    means: np.ndarray
    products: np.ndarray  # (trees, trees + targets) covariances
    hurried: bool  # whether time ran out before every row was read


@dataclass(frozen=True, kw_only=True)
class Terms:
    """Weighted trees, in the units of the scaled targets."""

    trees: list[np.ndarray]
    bounds: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    weights: np.ndarray  # (trees, targets), on the trees as they are, not standardised
    hurried: bool


def average(
    tracks: list[Track], shares: list[np.ndarray], design: Design, searched: int, threads: int, clock: Clock
) -> tuple[Model, bool]:
    """Return the model of the scaled targets that the tracks' checkpoints make, and whether time cut it short."""
    n_folds = len(tracks[0].archives[0])
    pairs = zip(tracks, shares, strict=True)
    jobs = [(track, share, fold) for track, share in pairs if share.any() for fold in range(n_folds)]

    def refit_run(job: tuple[Track, np.ndarray, int]) -> list[Terms]:
        track, share, fold = job
        chosen = [(s / n_folds, archives[fold]) for s, archives in zip(share, track.archives, strict=True) if s]
        penalty = track.style.settings.penalty(searched) * chosen[-1][1].penalty
        return list(_refit(chosen, penalty, design, threads if len(jobs) == 1 else 1, clock))

    if not jobs:
        empty = np.zeros((0, design.targets.shape[1]))
        return Model(design.inputs[: design.width], (), (), np.zeros((0, 2)), empty, empty.sum(axis=0)), False
    parts = [part for batch in clock.spread(refit_run, jobs, threads) for part in batch]
    return _merge(parts, design.inputs[: design.width], design.recipes), any(part.hurried for part in parts)


def _refit(
    chosen: Sequence[tuple[float, Archive]], penalty: float, design: Design, threads: int, clock: Clock
) -> Iterator[Terms]:
    """Refit each elite of one run's archives, each archive with its share. The parts add up to their average."""
    numbers: dict[bytes, int] = {}
    trees: list[np.ndarray] = []
    limits, wanted, trends, members, shares = [], [], [], [], []
    for share, archive in chosen:
        index = []
        for i, tree in enumerate(archive.trees):
            index.append(numbers.setdefault(tree.tobytes(), len(trees)))
            if index[-1] == len(trees):
                trees.append(tree)
                limits.append(archive.bounds[i])
                wanted.append(archive.deviations[i])
                trends.append(archive.trends[i])
        members.append(np.array([*index, -1])[archive.members])
        shares += [share / len(archive.members)] * len(archive.members)
    ranges = np.reshape(limits, (-1, 2))
    ranges += _SLACK * np.diff(ranges) * [-1, 1]
    for slots, odds, used in _batches(np.vstack(members), np.array(shares)):
        some = [trees[i] for i in used]
        moments = _moments(design.program(some, ranges[used]), len(used), design, threads, clock)
        deviations = np.sqrt(np.maximum(moments.products.diagonal(), 0))
        varies = deviations > FLAT * (1 + abs(moments.means))
        scales = np.divide(np.take(wanted, used), deviations, np.zeros(len(used)), where=varies)
        weights = _solve(moments.products, scales, slots, odds, penalty / len(design.table), np.take(trends, used))
        yield Terms(
            trees=some,
            bounds=moments.bounds,
            means=moments.means,
            deviations=deviations,
            weights=weights,
            hurried=moments.hurried,
        )


def _batches(slots: np.ndarray, shares: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Halve the elites until each part is small. Yield its slots, renumbered, its shares and its trees' numbers."""
    slots = slots[:, (slots >= 0).any(axis=0)]
    used = np.unique(slots[slots >= 0])
    if len(slots) == 1 or max(len(used) ** 2, slots.size * slots.shape[1]) <= _MAX_PAIRS:
        yield np.where(slots < 0, -1, used.searchsorted(slots)), shares, used
        return
    for part in (slice(len(slots) // 2), slice(len(slots) // 2, None)):
        yield from _batches(slots[part], shares[part])


def _solve(
    products: np.ndarray, scales: np.ndarray, slots: np.ndarray, shares: np.ndarray, penalty: float, trends: np.ndarray
) -> np.ndarray:
    """Return the trees' weights, summed over the elites' ridge heads, which see each tree times its scale."""
    count = len(scales)
    # Index -1, an unused slot, reads a last row of zeros.
    gram = np.pad(products[:, :count] * scales * scales[:, None], (0, 1))
    matches = np.pad(products[:, count:] * scales[:, None], ((0, 1), (0, 0)))
    systems = gram[slots[:, :, None], slots[:, None, :]] + penalty * np.eye(slots.shape[1])
    weights = np.zeros_like(matches)
    np.add.at(
        weights, slots, signed.solve(systems, matches[slots], np.append(trends, 0)[slots]) * shares[:, None, None]
    )
    return weights[:-1] * scales[:, None]


def _moments(program: Program, count: int, design: Design, threads: int, clock: Clock) -> Moments:
    chunks = -(-len(design.table) // max(_CHUNK_VALUES // max(count, design.table.shape[1]), 2048))
    width = count + design.targets.shape[1]
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    weight, sums, products = 0.0, np.zeros(width), np.zeros((width, width))
    for chunk in range(chunks):
        if hurried := clock.expired() and chunk * len(design.table) > chunks * _FEWEST_ROWS:
            break  # Chunks take every nth row, so those done so far are a fair sample.
        part = slice(chunk, None, chunks)
        values = np.vstack([program.terms(design.table[part], threads), design.targets[part].T])
        low, high = np.minimum(low, values[:count].min(axis=1)), np.maximum(high, values[:count].max(axis=1))
        if chunk == 0:
            shift = values.mean(axis=1)  # keeps the products from cancelling
        values -= shift[:, None]
        weight += design.weights[part].sum()
        sums += values @ design.weights[part]
        values *= np.sqrt(design.weights[part])
        products += values @ values.T
    means = sums / weight
    products = products / weight - np.outer(means, means)
    return Moments(np.column_stack([low, high]), (shift + means)[:count], products[:count], hurried)


def _merge(parts: Sequence[Terms], inputs: tuple[Input, ...], columns: tuple[Column, ...]) -> Model:
    """Add up terms into a model of the centred targets, strongest first. Equal trees with equal clamps merge."""
    trees = [tree for part in parts for tree in part.trees]
    bounds, means, deviations, weights = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("bounds", "means", "deviations", "weights")
    )
    first: dict[tuple, int] = {}
    same = [
        first.setdefault((tree.tobytes(), *pair), i)
        for i, (tree, pair) in enumerate(zip(trees, bounds.tolist(), strict=True))
    ]
    merged = np.zeros_like(weights)
    np.add.at(merged, np.array(same, np.intp), weights)
    strength = np.linalg.norm(merged, axis=1) * deviations
    kept = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength > _NEGLIGIBLE)]
    margins = extrapolation_margins(joined(trees), np.array(list(map(len, trees)), np.int64))
    bounds = bounds + margins[:, None] * np.diff(bounds) * [-1, 1]
    return Model(inputs, columns, tuple(trees), bounds, merged, -means[kept] @ merged[kept]).subset(kept)
