"""Refitting the chosen elites' ridge heads on all rows in float64, and merging them into one model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..evolution.ridge import FLAT
from ..evolution.run import Archive, reach
from ..model.columns import Column, Input
from ..model.model import Model
from ..model.program import Program

_CHUNK_VALUES = 2_000_000  # tree outputs held at once
_SLACK = 1.0  # How many of its own widths a tree may leave its run's range by, on rows new to it.
_NEGLIGIBLE = 1e-5  # a term's standard deviation, over the target's


@dataclass(frozen=True)
class Rows:
    """Every training row. `columns` read `table` as it is here, with cross-fitted effects as extra inputs."""

    table: np.ndarray
    inputs: tuple[Input, ...]
    columns: tuple[Column, ...]
    recipes: tuple[Column, ...]  # the same columns as the finished model derives them
    targets: np.ndarray
    weights: np.ndarray

    def view(self, model: Model) -> Model:
        """Return `model` as it reads `table`, where no row's effects come from its own target."""
        stand_ins = dict(zip(self.recipes, self.columns, strict=True))
        return replace(model, inputs=self.inputs, columns=tuple(stand_ins[column] for column in model.columns))


@dataclass(frozen=True)
class Terms:
    """Weighted trees, in the units of the scaled targets."""

    trees: list[np.ndarray]
    bounds: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    weights: np.ndarray  # (trees, targets), on the trees as they are, not standardised
    hurried: bool  # whether time ran out before every row was read


def refit(
    chosen: Sequence[tuple[float, Archive]], penalty: float, rows: Rows, threads: int, expired: Callable[[], bool]
) -> Terms:
    """Refit each elite of one run's archives, and add them up, each archive with its share."""
    numbers: dict[bytes, int] = {}
    trees: list[np.ndarray] = []
    limits, wanted, members, shares = [], [], [], []
    for share, archive in chosen:
        index = []
        for tree, bounds, deviation in zip(archive.trees, archive.bounds.tolist(), archive.deviations, strict=True):
            index.append(numbers.setdefault(tree.tobytes(), len(trees)))
            if index[-1] == len(trees):
                trees.append(tree)
                limits.append(bounds)
                wanted.append(deviation)
        members.append(np.array([*index, -1])[archive.members])
        shares += [share / len(archive.members)] * len(archive.members)
    ranges = np.reshape(limits, (-1, 2))
    program = Program(rows.inputs, rows.columns, trees, ranges + _SLACK * np.diff(ranges) * [-1, 1])
    bounds, means, products, matches, hurried = _moments(program, len(trees), rows, threads, expired)

    deviations = np.sqrt(np.maximum(np.diag(products), 0))
    scales = np.divide(wanted, deviations, np.zeros(len(trees)), where=deviations > FLAT * (1 + abs(means)))
    # Index -1, an unused slot, reads a last row of zeros.
    gram, moments = np.zeros((len(trees) + 1,) * 2), np.zeros((len(trees) + 1, matches.shape[1]))
    gram[:-1, :-1], moments[:-1] = products * scales * scales[:, None], matches * scales[:, None]
    slots = np.vstack(members)
    slots = slots[:, (slots >= 0).any(axis=0)]
    systems = gram[slots[:, :, None], slots[:, None, :]] + penalty / len(rows.table) * np.eye(slots.shape[1])
    weights = np.zeros_like(moments)
    np.add.at(weights, slots, np.linalg.solve(systems, moments[slots]) * np.reshape(shares, (-1, 1, 1)))
    return Terms(trees, bounds, means, deviations, weights[:-1] * scales[:, None], hurried)


def _moments(
    program: Program, count: int, rows: Rows, threads: int, expired: Callable[[], bool]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return the trees' ranges, their means, their covariances with each other and the targets, and `hurried`."""
    chunks = -(-len(rows.table) // max(_CHUNK_VALUES // max(count, rows.table.shape[1]), 2048))
    width = count + rows.targets.shape[1]
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    weight, sums, products = 0.0, np.zeros(width), np.zeros((width, width))
    for chunk in range(chunks):
        if hurried := chunk * len(rows.table) > chunks * 50_000 and expired():
            break  # Chunks take every nth row, so those done so far are a fair sample.
        part = slice(chunk, None, chunks)
        values = np.vstack([program.terms(rows.table[part], threads), rows.targets[part].T])
        low, high = np.minimum(low, values[:count].min(axis=1)), np.maximum(high, values[:count].max(axis=1))
        if chunk == 0:
            shift = values.mean(axis=1)  # keeps the products from cancelling
        values -= shift[:, None]
        weight += rows.weights[part].sum()
        sums += values @ rows.weights[part]
        values *= np.sqrt(rows.weights[part])
        products += values @ values.T
    means = sums / weight
    products = products / weight - np.outer(means, means)
    return (
        np.column_stack([low, high]),
        (shift + means)[:count],
        products[:count, :count],
        products[:count, count:],
        hurried,
    )


def merge(parts: Sequence[Terms], inputs: tuple[Input, ...], columns: tuple[Column, ...]) -> Model:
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
    bounds = bounds + reach(trees)[:, None] * np.diff(bounds) * [-1, 1]
    return Model(inputs, columns, tuple(trees), bounds, merged, -means[kept] @ merged[kept]).subset(kept)
