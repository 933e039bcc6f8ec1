"""Candidate terms for one fold: parts of its archives' trees, and of a small search for short ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...evolution.run import Archive, Run, Settings
from ...model.columns import Column, Lookup, Missing, Ranked
from ...trees.layout import MAX_DEPTH, column_node, column_of, opcode
from ...trees.machine import STACK_SIZE
from ...trees.operators import COLUMN
from ...trees.simd import aligned, padded
from .. import features
from ..fitting import Fit, column_values
from ..parameters import Options
from . import kernels, subsets

MAX_ROWS = 4096
MAX_SIZE = 24  # of a term, in nodes
MAX_LEVELS = 30  # of a lookup
_PLAIN = 64  # inputs offered as they are
_CANDIDATES = 96  # other terms
_ELITES = 4  # of each archive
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
    habit_rate=0.5,
)
LAWS = replace(
    SHORT,
    population_size=16,
    generations=16,
    n_trees=3,
    max_depth=6,
    grid_size=4,
    functions=("mul", "div") * 4 + ("add", "sub", "square", "sqrt", "affine") * 2 + ("exp", "log", "sin", "cos"),
)
LAW_ROWS = 192
LAW_PRICE = 0.05


@dataclass(frozen=True)
class Choice:
    """The best subsets of some trees."""

    trees: list[list[np.ndarray]]  # one tree, then two, and so on
    fits: np.ndarray  # (subsets, rows)


class Ground:
    """The rows that the front is searched on, and every column that its trees may read."""

    def __init__(self, found: Fit, encoded: np.ndarray, options: Options) -> None:
        self.found, self.options, problem = found, options, found.problem
        self.table = encoded[found.sample[:MAX_ROWS]]
        rows = len(self.table)
        self.target, self.weights, self.folds = problem.targets[:rows, 0], problem.weights[:rows], problem.folds[:rows]
        natural = features.derive(self.table, found.model.inputs, {"natural"})
        natural = replace(natural, inputs=found.model.inputs)  # Gaps are filled as the model fills them.
        self.columns = found.columns + natural.columns
        self._natural = column_values(natural, self.table).astype(np.float32)
        self._sizes = np.array([_leaf_size(column) for column in self.columns], np.int64)
        effects = np.arange(len(problem.columns), len(found.columns))
        plain = np.concatenate([effects, len(found.columns) + np.arange(len(natural.columns))])
        self._plain = plain[self._sizes[plain] < _UNUSABLE]

    def values(self, fold: int) -> np.ndarray:
        """Return every column, with categories' effects learnt without `fold`: (columns, rows)."""
        problem, rows = self.found.problem, len(self.table)
        return np.vstack(
            [problem.columns[:, :rows], problem.effects.fit(fold)[0][:, :rows], self._natural], dtype=np.float32
        )

    def plain(self, values: np.ndarray, fold: int) -> np.ndarray:
        """Return the columns to offer as they are: of very many, those most correlated with the target."""
        if len(self._plain) <= _PLAIN:
            return self._plain
        train = self.folds != fold
        part = values[self._plain][:, train]
        strength = abs(part @ (self.target[train] - self.target[train].mean())) / (part.std(axis=1) + 1e-9)
        return self._plain[np.argsort(-strength, kind="stable")[:_PLAIN]]

    def archived(self, fold: int) -> list[np.ndarray]:
        """Return the strongest trees that the model's own runs found without `fold`."""
        trees = []
        for track in self.found.tracks:
            checkpoint = int(np.argmin(track.losses)) if track.losses else -1
            trees.append(_strongest(track.archives[checkpoint][max(fold, 0)]))
        return dealt(trees)

    def evolve(
        self, values: np.ndarray, plain: np.ndarray, fold: int, laws: bool, expired: Callable[[], bool]
    ) -> list[np.ndarray]:
        """Search for a few short trees of the uncentred inputs, in which ratios and roots keep their form."""
        train = np.flatnonzero(self.folds != fold)
        settings = SHORT
        if laws:
            train = train[:LAW_ROWS]
            settings = replace(LAWS, parsimony=LAW_PRICE * len(train), temperature=LAW_PRICE * len(train))
        given = {name: value for name, value in self.options.settings.items() if name in ("functions", "max_depth")}
        settings = replace(settings, **given)
        seed = self.options.seed + ((fold + 1) << 32) + ((200 + laws) << 48)
        run = Run(settings, values, self.target[:, None], self.weights, train, train[:0], plain, seed)
        run.advance(settings.generations)
        return _strongest(run.archive())

    def choose(self, trees: Sequence[np.ndarray], values: np.ndarray, plain: np.ndarray, fold: int) -> Choice:
        """Choose among the `plain` columns and the parts of `trees`, which are in order of promise."""
        nodes = np.concatenate([*trees[::-1], column_node(plain)])
        leaves = opcode(nodes) == COLUMN
        used, index = np.unique(column_of(nodes[leaves]), return_inverse=True)
        renumbered = nodes.copy()
        renumbered[leaves] = column_node(index)
        rows, room = len(self.table), len(plain) + _CANDIDATES
        stride = padded(rows)
        arena = aligned(((len(used) + 1) * stride + STACK_SIZE,), np.float32)
        arena[: len(used) * stride].reshape(-1, stride)[:, :rows] = values[used]
        spans, outputs, operands = (
            np.empty((room, 4), np.int64),
            np.empty((room, rows)),
            np.empty(MAX_DEPTH + 1, np.int64),
        )
        count = kernels.gather(renumbered, self._sizes[used], MAX_SIZE, arena, stride, operands, spans, outputs)
        found = subsets.best(outputs[:count], spans[:count, 2], self.target, self.weights * (self.folds != fold))
        parts = [nodes[start:stop] for start, stop in spans[:count, :2].tolist()]
        return Choice([[parts[i] for i in members.tolist()] for members in found.members], found.fits)


def _leaf_size(column: Column) -> int:
    """About how many nodes a column takes to write."""
    if isinstance(column, Lookup):
        listed = sum(value != column.values[-1] for value in column.values)
        return 1 + listed if listed <= MAX_LEVELS else _UNUSABLE
    return _UNUSABLE if isinstance(column, Ranked) else 1 if isinstance(column, Missing) or not column.shift else 3


def _strongest(archive: Archive) -> list[np.ndarray]:
    """Return the best elites' trees. The first slots were filled first, and tend to matter most."""
    slots = archive.members[:_ELITES, :_SLOTS].T.ravel().tolist()
    return [archive.trees[i] for i in dict.fromkeys(slots) if i >= 0]


def dealt(lists: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Take from each list in turn."""
    return [trees[i] for i in range(max(map(len, lists), default=0)) for trees in lists if i < len(trees)]
