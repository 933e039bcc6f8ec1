"""What a run of the search does, and what that costs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..trees.layout import MAX_NODES

MAPPED_ROWS = 8192  # Past this many rows, which are in random order, the map reads only the first.
_KEEP_BYTES = 64e6  # Up to this much memory, greedy offspring keep their heads and are bred only once.


@dataclass(frozen=True)
class Settings:
    """What a run does. The estimators document the names that they share."""

    population_size: int
    generations: int
    n_trees: int
    max_depth: int
    init_depth: int
    crossover_rate: float
    mutation_rate: float
    grid_size: int
    functions: tuple[str, ...]  # repeated in proportion to their odds
    ridge_alpha: float
    parsimony: float
    steps: int = 0  # greedy changes tried per offspring; 0 for the paper's blind variation
    brood: int = 1  # trees screened for each greedy change
    temperature: float = 0.0  # a greedy change may cost about this many rows' worth of loss
    memory_rate: float = 0.0  # see `Grammar`
    damping: float = 0.0  # see `ridge.standardise`
    mirrored: bool = True  # whether the cosine map is fitted to reference points
    describe: Callable[[np.ndarray], np.ndarray] | None = None  # residuals to points; None for the cosine map

    @property
    def cells(self) -> int:
        """The most elites that there can be."""
        return min(self.grid_size**2, self.population_size + 1)  # They come from half of elites and offspring.

    @property
    def changes(self) -> int:
        """The most trees that an offspring can make."""
        return self.steps or max(self.n_trees, 2)

    def penalty(self, rows: int) -> float:
        """The ridge penalty in force. Float32 products cannot resolve one much below 1e-5 of the rows."""
        return max(self.ridge_alpha, 1e-5 * rows)

    def kept_bytes(self, rows: int, targets: int) -> int:
        """The memory in which offspring keep their heads, or 0 if they do not."""
        needed = self.population_size * (4 * rows * (self.steps + targets + 1) + 8 * self.n_trees**2)
        return needed if self.steps and needed < _KEEP_BYTES else 0

    def memory(self, rows: int, columns: int, targets: int) -> float:
        """An upper estimate of a run's bytes."""
        k, individuals = self.n_trees, self.population_size + self.cells
        trees = self.cells * (k + max(self.steps, 2))
        per_row = min(columns, 1024 if self.steps else columns) + trees + 2 * self.cells * (targets + 1)
        small = 16 * self.cells * k * (k + targets) + 8 * individuals * k + 8 * MAX_NODES * trees
        # Most of scikit-learn's methods hold a few matrices over all pairs of the points that they map.
        mapping = 4 * individuals * min(rows * targets, MAPPED_ROWS) + (16 * individuals**2 if self.describe else 0)
        return 4 * rows * per_row + mapping + small + self.kept_bytes(rows, targets)

    def work(self, rows: int, targets: int, initial: bool) -> float:
        """About the most nanoseconds that an offspring takes. One of generation 0 is `initial`."""
        changes = self.steps or (self.n_trees if initial else 1)
        per_row = 4 + 0.8 * self.brood + self.n_trees / 25 + targets / 5  # The first part touches fresh memory.
        return changes * (rows * per_row + self.n_trees**2 / 4)
