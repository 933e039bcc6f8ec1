"""Candidate terms for one fold: parts of its archives' trees, and of a small search for short ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...data import effects, features
from ...ensemble.fitting import Fit
from ...ensemble.options import Options
from ...evolution.run import Archive, Run
from ...evolution.settings import Settings
from ...expressions.expression import size
from ...model.columns import MANY_LEVELS, Column, Lookup, Missing, Ranked
from ...model.conversion import from_column
from ...trees.layout import MAX_DEPTH, column_node, compacted, joined
from ...trees.machine import STACK_SIZE
from ...trees.simd import aligned, padded
from . import kernels, subsets
from .subsets import Lesson

MAX_ROWS = 4096
_TAUGHT_ROWS = 2000  # On more rows, a fit of a few terms averages the noise away by itself.
_FILLED_ROWS = 300  # Smaller tables get invented rows up to this many, on which wild terms give themselves away.
_SWAP_RATE = 0.2  # of an invented row's inputs
MAX_SIZE = 24  # of a term, in nodes
_PLAIN = 64  # inputs offered as they are
_CANDIDATES = 96  # other terms
_ELITES = 3  # of each archive
_SLOTS = 40  # of each elite
_UNUSABLE = 10_000  # the size of a leaf that no formula may read

SHORT = Settings(
    population_size=4,
    generations=4,
    n_trees=5,
    max_depth=4,
    init_depth=1,
    crossover_rate=0.1,
    mutation_rate=0.9,
    grid_size=2,
    functions=("mul",) * 4 + ("div",) * 2 + ("add", "sub", "square", "sqrt", "sin", "tanh", "affine"),
    ridge_alpha=0.0,
    parsimony=2.0,
    steps=16,
    brood=6,
    temperature=1.0,
    memory_rate=0.5,
)


@dataclass(frozen=True)
class Choice:
    """The best subsets of some trees."""

    trees: list[np.ndarray]  # the subsets' distinct members, the smallest subsets' first
    fits: np.ndarray  # (subsets, rows)


class Ground:
    """The rows that the front is searched on, and every column that its trees may read.

    On a small table, invented rows follow the real ones: copies with some inputs taken from other rows.
    """

    def __init__(self, found: Fit, r2: float, options: Options) -> None:
        self.found, self.r2, self.options, problem = found, r2, options, found.search.problem
        table, self.y = problem.data.table[:MAX_ROWS], found.data.targets[found.sample[:MAX_ROWS], 0]
        self.rows = rows = len(table)
        self.target, self.weights, self.folds = (
            problem.data.targets[:rows, 0],
            problem.data.weights[:rows],
            problem.folds[:rows],
        )
        self.teachable = np.ptp(self.folds) > 0 and problem.n_folds > 1 and rows <= _TAUGHT_ROWS
        self.columns, self.natural, first = found.design.recipes, np.empty((0, rows), np.float32), 0
        # The paper's one blind run is over in moments, and gets a front to match: small, and from its archive alone.
        self.most, self.max_size = 5, 12
        self.derived = np.concatenate([derived.values(table) for derived in problem.features], dtype=np.float32)
        if options.variation == "greedy":
            natural = features.derive(table, found.model.inputs, {"natural"}, options.min_level_rows)
            natural = replace(natural, inputs=found.model.inputs)  # Gaps are filled as the model fills them.
            self.columns += natural.columns
            self.natural, first = natural.values(table).astype(np.float32), len(problem.columns)
            self.most, self.max_size = subsets.MAX_TERMS, MAX_SIZE
        self.sizes = np.array([_leaf_size(column) for column in self.columns], np.int64)
        plain = np.arange(first, len(self.columns))  # the effects, and each input once
        self.plain = plain[self.sizes[plain] < _UNUSABLE]

        rng = np.random.default_rng(options.seed)
        self.originals = np.arange(max(_FILLED_ROWS - rows, 0) if self.teachable else 0) % rows
        shape = table.shape[1], len(self.originals)
        donors = np.where(rng.random(shape) < _SWAP_RATE, rng.integers(rows, size=shape), self.originals)
        self.table = np.hstack([table.T, np.take_along_axis(table.T, donors, 1)]).T
        self.donors = donors[[column.input for column in self.columns]]
        self.shares = _shares(found)

    def lesson(self, target: np.ndarray, fold: int = -1, taught: bool = False) -> Lesson:
        """Weigh the rows outside `fold`. Invented rows, if `target` has them, weigh no more than the real."""
        weights = self.weights * (self.folds != fold)
        rows = np.count_nonzero(weights)
        if len(target) > self.rows:
            share = min(1, self.rows / len(self.originals))
            weights = np.concatenate([weights, weights[self.originals] * share])
        return Lesson(target, weights / weights.sum(), int(rows), min(1 - self.r2, 1) if taught else 0.0)


class Fold:
    """The ground as it looks without one fold's targets; -1 leaves none out."""

    def __init__(self, ground: Ground, fold: int) -> None:
        self.ground, self.fold, problem = ground, fold, ground.found.search.problem
        self.measured = ground.lesson(ground.target, fold)
        parts = (
            ground.derived,
            effects.cross_fit(problem.data, problem.folds, fold)[0][:, : ground.rows],
            ground.natural,
        )
        self._values = np.concatenate(parts, dtype=np.float32)
        self.plain = ground.plain
        if len(self.plain) > _PLAIN:  # Keep those most correlated with the target.
            values, weights = self._values[self.plain], self.measured.weights
            matches = abs(values @ (weights * (ground.target - weights @ ground.target))) / (values.std(axis=1) + 1e-9)
            self.plain = self.plain[np.argsort(-matches, kind="stable")[:_PLAIN]]

    def _machine(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, int, np.ndarray]]:
        """Lay out the columns that `nodes` read. Return those, the nodes renumbered, and the kernels' work space."""
        ground, (nodes, used) = self.ground, compacted(nodes)
        stride = padded(len(ground.table))
        arena = aligned(((len(used) + 1) * stride + STACK_SIZE,), np.float32)
        columns = arena[: len(used) * stride].reshape(-1, stride)
        columns[:, : ground.rows] = self._values[used]
        columns[:, ground.rows : len(ground.table)] = self._values[used[:, None], ground.donors[used]]
        return used, nodes, (arena, stride, np.empty(MAX_DEPTH + 1, np.int64))

    def _archives(self) -> list[Archive]:
        """Return each style's archive without the fold, at its best checkpoint."""
        return [t.archives[np.argmin(t.losses or [0])][max(self.fold, 0)] for t in self.ground.found.search.tracks]

    def archived(self) -> list[np.ndarray]:
        """Return the strongest trees that the model's own runs found without the fold."""
        return dealt([_strongest(archive) for archive in self._archives()])

    def taught(self) -> Lesson:
        """Return what the model's runs without the fold predict, by one ridge head on each one's best elites."""
        ground, rows, trees, bounds, freedoms = self.ground, self.measured.rows, [], [], []
        for archive, track in zip(self._archives(), ground.found.search.tracks, strict=True):
            members = archive.members[:_ELITES]
            counts = np.bincount(members[members >= 0])
            used = np.flatnonzero(counts)
            trees += [archive.trees[i] for i in used.tolist()]
            bounds.append(archive.bounds[used])
            shares = counts[used] / len(members) * archive.deviations[used] ** 2
            freedoms.append(shares * rows / track.style.settings.penalty(rows))
        _, nodes, machine = self._machine(joined(trees))
        values = np.empty((len(trees), len(ground.table)))
        kernels.clamped(nodes, np.concatenate(bounds), *machine, values)
        weights = np.concatenate([self.measured.weights, np.zeros(len(ground.originals))])
        weighted, mean = np.empty_like(values), self.measured.weights @ ground.target
        kernels.standardise(values, weights, weighted, np.empty(len(trees)))
        target, predicted, start = np.sqrt(self.measured.weights) * (ground.target - mean), mean, 0
        for share, freedom in zip(ground.shares, freedoms, strict=True):
            part = slice(start, start := start + len(freedom))
            design = weighted[part, : ground.rows]
            slopes = np.linalg.solve(design @ design.T + np.diag(1 / freedom), design @ target)
            predicted = predicted + share * slopes @ values[part]
        return ground.lesson(predicted, self.fold, taught=True)

    def evolve(self, settings: Settings, lesson: Lesson, rows: int, attempt: int) -> list[np.ndarray]:
        """Search for a few short trees of the uncentred inputs, in which ratios and roots keep their form."""
        ground, train = self.ground, np.flatnonzero(lesson.weights)[:rows]
        if not len(self.plain):
            return []
        given = {name: value for name, value in ground.options.settings.items() if name in ("functions", "max_depth")}
        seed = ground.options.seed + ((self.fold + 1) << 32) + ((1000 + attempt) << 48)
        data = self._values, lesson.target[:, None], lesson.weights, train, train[:0], self.plain
        run = Run(replace(settings, **given), *data, seed)
        run.advance(settings.generations)
        return _strongest(run.archive())

    def choose(self, trees: Sequence[np.ndarray], lessons: Sequence[Lesson]) -> list[Choice]:
        """Choose for each lesson among the plain columns and the parts of `trees`, which are in order of promise."""
        nodes = np.concatenate([*trees[::-1], column_node(self.plain)])
        used, renumbered, machine = self._machine(nodes)
        room = len(self.plain) + _CANDIDATES
        spans, values = np.empty((room, 4), np.int64), np.empty((room, len(self.ground.table)))
        count = kernels.gather(renumbered, self.ground.sizes[used], self.ground.max_size, *machine, spans, values)
        choices = []
        for lesson in lessons:
            found = subsets.best(values[:count], spans[:count, 2], lesson, self.ground.most)
            members = dict.fromkeys(i for subset in found.members for i in subset.tolist())
            choices.append(
                Choice([nodes[spans[i, 0] : spans[i, 1]] for i in members], found.fits[:, : self.ground.rows])
            )
        return choices


def _shares(found: Fit) -> np.ndarray:
    """Weigh the styles by their held-out losses. Those that the rows cannot tell apart count alike."""
    losses = np.array([min(track.losses, default=1.0) for track in found.search.tracks]) + 1e-30
    odds = np.exp((1 - losses / losses.min()) * np.sqrt(len(found.sample)) / 2)
    return odds / odds.sum()


def _leaf_size(column: Column) -> int:
    """About how many nodes a column takes to write."""
    if isinstance(column, Lookup):
        nodes = size(from_column(column, guarded=False))
        return nodes if nodes <= 1 + MANY_LEVELS else _UNUSABLE
    return _UNUSABLE if isinstance(column, Ranked) else 1 if isinstance(column, Missing) or not column.shift else 3


def _strongest(archive: Archive) -> list[np.ndarray]:
    """Return the best elites' trees. The first slots were filled first, and tend to matter most."""
    slots = archive.members[:_ELITES, :_SLOTS].T.ravel().tolist()
    return [archive.trees[i] for i in dict.fromkeys(slots) if i >= 0]


def dealt(lists: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Take from each list in turn."""
    return [trees[i] for i in range(max(map(len, lists), default=0)) for trees in lists if i < len(trees)]
