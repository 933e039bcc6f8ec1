"""A search space: the caller's points on one side, the unit cube on the other."""

import enum
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from .conditions import Condition, Junction, Rows
from .dimensions import Categorical, Dimension, Integer, Ordinal, Real
from .grammar import Reader, is_number

MAX_DIMENSIONS = 200
MAX_CONSTRAINTS = 1_000
MAX_LISTED = 100_000  # the most points in a table of candidates, and in a finite space that is ever listed
ROUNDING = 0.005  # how far rounding by hand may move a point along a stepless axis, in range widths
SLACK = 0.002  # how far rounding by hand may break a sum, as a share of the size of its terms
MIDDLE = 0.5  # where a dimension that is switched off lies, so that it adds no distance between such points


class Absent(enum.Enum):
    """The coordinate of a dimension that is switched off. None would not do, since it may be a choice."""

    OFF = enum.auto()


OFF = Absent.OFF
SpaceLike = Mapping[str, Any] | Sequence[Any] | np.ndarray
Point = Any  # a dict in a named space, otherwise a float array
Coordinates = tuple[Any, ...]  # a point's checked values, in axis order


def _dimension(label: str, spec: Any, named: bool) -> Dimension:
    try:
        if not named and getattr(spec, "when", None) is not None:
            raise ValueError("when= needs a space that is a dict from names to dimensions")
        if isinstance(spec, Real | Integer | Ordinal) or named and isinstance(spec, Categorical):
            return spec
        if named:
            # (1, 10) could mean reals, integers or two choices, so it is never guessed.
            raise ValueError(f"expected Real(low, high), Integer(low, high) or Categorical([...]), got {spec!r:.80}")
        if isinstance(spec, Categorical):
            raise ValueError("a Categorical needs a space that is a dict from names to dimensions")
        if not isinstance(spec, tuple | list | np.ndarray) or np.shape(spec) != (2,):
            raise ValueError(f"expected a (low, high) pair, got {spec!r:.80}")
        return Real(*spec)
    except ValueError as error:
        raise ValueError(f"dimension {label}: {error}") from None


def _table_rows(table: Any) -> Iterable[Any]:
    """Return the rows of a pandas or Polars frame, a dict of columns, or a list of points."""
    if hasattr(table, "columns"):
        table = {name: table[name].to_list() for name in table.columns}
    if isinstance(table, Mapping) and all(map(np.iterable, table.values())):
        if len({len(column) for column in table.values()}) > 1:
            raise ValueError("the columns of candidates must be equally long")
        return (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True))
    if isinstance(table, str | Mapping) or not np.iterable(table):
        raise ValueError(f"candidates must be a data frame, a dict of columns or a list of points, got {table!r:.80}")
    return table


class Space:
    """Checks points, maps them to and from the unit cube, and says which are allowed.

    A categorical axis holds one coordinate per choice; the model only asks whether two are equal.
    """

    def __init__(self, spec: SpaceLike, constraints: Any = None, candidates: Any = None) -> None:
        if isinstance(spec, np.ndarray):
            spec = spec.tolist()
        if not isinstance(spec, Mapping | list | tuple) or not 1 <= len(spec) <= MAX_DIMENSIONS:
            raise ValueError(
                f"a space is a list of 1 to {MAX_DIMENSIONS} (low, high) pairs, or a dict of as many dimensions"
            )
        self.names = list(spec) if isinstance(spec, Mapping) else None
        if self.names and not all(isinstance(name, str) for name in self.names):
            raise ValueError(f"dimension names must be strings, got {self.names!r:.200}")
        self.labels = [repr(name) for name in self.names] if self.names else [f"x[{i}]" for i in range(len(spec))]
        items = spec.values() if isinstance(spec, Mapping) else spec
        self.dimensions = [
            _dimension(label, item, bool(self.names)) for label, item in zip(self.labels, items, strict=True)
        ]
        self.n_dims = len(self.dimensions)
        self.categorical = np.array([isinstance(axis, Categorical) for axis in self.dimensions])
        self.levels = np.array([axis.size for axis in self.dimensions], dtype=float)
        self.discrete = np.isfinite(self.levels)
        self.rounding = np.where(self.discrete, 1e-13, ROUNDING)
        self._read_conditions(() if constraints is None else constraints)
        self.table = None if candidates is None else self._read_table(candidates)
        self._described = [(i, axis) for i, axis in self._categories if axis.descriptors is not None]
        n_described = sum(axis._features.shape[1] for _, axis in self._described)
        self.categorical_features = np.append(self.categorical, np.zeros(n_described, dtype=bool))

    def _read_conditions(self, constraints: Any) -> None:
        texts = [constraints] if isinstance(constraints, str) else constraints
        if not isinstance(texts, list | tuple) or len(texts) > MAX_CONSTRAINTS:
            raise ValueError(f'constraints is a list of up to {MAX_CONSTRAINTS:,} texts, like ["a + b <= 1"]')
        read = Reader(self.names or self.labels, self.dimensions)
        self.constraints: tuple[str, ...] = tuple(texts)
        self.constraint = Junction(True, tuple(map(read, texts)))
        conditions = {i: read(axis.when) for i, axis in enumerate(self.dimensions) if axis.when is not None}
        try:
            order = list(TopologicalSorter({i: when.axes for i, when in conditions.items()}).static_order())
        except CycleError as error:
            raise ValueError(f"when= runs in a circle: {', '.join(self.labels[i] for i in error.args[1])}") from None
        self.conditions: dict[int, Condition] = {i: conditions[i] for i in order if i in conditions}
        self._tested = sorted(self.constraint.axes.union(*(when.axes for when in conditions.values())))

    def _read_table(self, candidates: Any) -> tuple[Coordinates, ...]:
        table = []
        for number, row in enumerate(_table_rows(candidates), 1):
            if number > MAX_LISTED:
                raise ValueError(f"there may be at most {MAX_LISTED:,} candidates")
            if self.names and isinstance(row, Mapping):
                row = {name: row[name] for name in self.names if name in row}
            try:
                table.append(self.check(list(row.values()) if isinstance(row, Mapping) and not self.names else row))
            except ValueError as error:
                raise ValueError(f"candidate {number}: {error}") from None
        return tuple(table)

    @property
    def _categories(self) -> list[tuple[int, Categorical]]:
        return [(i, axis) for i, axis in enumerate(self.dimensions) if isinstance(axis, Categorical)]

    @property
    def spec(self) -> dict[str, Dimension] | list[Dimension]:
        """The dimensions, by name if they have names."""
        return dict(zip(self.names, self.dimensions, strict=True)) if self.names else list(self.dimensions)

    @cached_property
    def _table_points(self) -> np.ndarray:
        return np.reshape([self.encode(coordinates) for coordinates in self.table or ()], (-1, self.n_dims))

    @cached_property
    def _table_lookup(self) -> dict[bytes, Coordinates]:
        return dict(zip((row.tobytes() for row in self._table_points), self.table or (), strict=True))

    @cached_property
    def listed(self) -> np.ndarray | None:
        """Every allowed point once, in the unit cube, or None if there are too many to list."""
        if self.table is not None:
            points = self._table_points[self.within(self._table_points)]
        elif math.prod(self.levels.tolist()) <= MAX_LISTED:
            points = np.zeros((1, 0))
            for levels in (axis._levels() for axis in self.dimensions):
                points = np.column_stack([np.tile(points, (len(levels), 1)), levels.repeat(len(points))])
            points = self.snap(points)
        else:
            return None
        points = points[self.meets(points)]
        return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]

    @property
    def size(self) -> float:
        """The number of allowed points. Where there are too many to list, the constraints are left out of it."""
        return math.prod(axis.size for axis in self.dimensions) if self.listed is None else len(self.listed)

    def check(self, point: Point, partial: bool = False) -> Coordinates:
        """Return the values of a caller's point, which may lie off the step or outside the bounds and constraints.

        Whatever it holds for a dimension that is switched off is dropped. If `partial`, it may lack any dimension.
        """
        values = self._entries(point, partial)
        coordinates: list[Any] = [OFF] * self.n_dims
        for index in [i for i in range(self.n_dims) if i not in self.conditions] + list(self.conditions):
            if index in self.conditions:
                rows = self.rows(self.encode(tuple(coordinates))[None])
                rows.active[0] &= [value is not OFF for value in coordinates]
                if not self.conditions[index].holds(rows, False)[0]:
                    continue
            if values[index] is not OFF:
                coordinates[index] = self.dimensions[index]._check(self.labels[index], values[index])
            elif not partial:
                raise ValueError(f"the point needs {self.labels[index]}, since {self.dimensions[index].when}")
        return tuple(coordinates)

    def _entries(self, point: Point, partial: bool) -> list[Any]:
        if not self.names:
            array = np.array(point, dtype=object, ndmin=1)
            if array.shape != (self.n_dims,):
                raise ValueError(f"a point must be {self.n_dims} numbers, got {point!r:.80}")
            return list(array)
        if not hasattr(point, "keys"):
            raise ValueError(f"a point must be a dict with the keys {self.names}, got {point!r:.80}")
        keys = list(point.keys())
        missing = [name for i, name in enumerate(self.names) if not (name in keys or partial or i in self.conditions)]
        unknown = [key for key in keys if key not in self.names]
        if missing or unknown:
            raise ValueError(f"a point must have the keys {self.names}: missing {missing}, unknown {unknown}")
        return [point[name] if name in keys else OFF for name in self.names]

    def point(self, coordinates: Coordinates) -> Point:
        """Return a fresh point for the caller."""
        if not self.names:
            return np.array(coordinates, float)
        return {name: value for name, value in zip(self.names, coordinates, strict=True) if value is not OFF}

    def encode(self, coordinates: Coordinates) -> np.ndarray:
        """Map a point to the unit cube."""
        pairs = zip(self.dimensions, coordinates, strict=True)
        return np.array([MIDDLE if value is OFF else axis._encode(value) for axis, value in pairs])

    def decode(self, unit: np.ndarray) -> Coordinates:
        """Map a point of the unit cube to the nearest point of the space. With a table, it is one of `listed`."""
        if self.table is not None:
            return self._table_lookup[unit.tobytes()]
        active = self.rows(unit[None]).active[0] if self.conditions else [True] * self.n_dims
        return tuple(axis._decode(x) if on else OFF for axis, x, on in zip(self.dimensions, unit, active, strict=True))

    def snap(self, units: np.ndarray) -> np.ndarray:
        """Move rows of the unit cube onto the levels of the discrete axes, and mask what is switched off, in place."""
        for index in np.flatnonzero(self.discrete):
            units[:, index] = self.dimensions[index]._snap(units[:, index])
        if self.conditions:
            units[~self.rows(units).active] = MIDDLE
        return units

    def rows(self, units: np.ndarray) -> Rows:
        """Return rows of the unit cube as conditions see them. Only the axes that some condition tests are filled."""
        rows = Rows(np.zeros(units.shape), np.zeros(units.shape, np.intp), np.ones(units.shape, bool))
        for index in self._tested:
            axis = self.dimensions[index]
            if isinstance(axis, Categorical):
                rows.choices[:, index] = chosen = axis._index(units[:, index])
                rows.values[:, index] = np.take([float(x) if is_number(x) else np.nan for x in axis.choices], chosen)
            else:
                rows.values[:, index] = axis._unscale(units[:, index])
        for index, condition in self.conditions.items():
            rows.active[:, index] = condition.holds(rows, False)
        return rows

    @cached_property
    def _ends(self) -> np.ndarray:
        """Where the bounds lie in the unit cube: a row of lower ones, and a row of upper ones."""
        ends = [(0, 1) if isinstance(a, Categorical) else a._scale(np.array([a.low, a.high])) for a in self.dimensions]
        return np.transpose(ends)

    def within(self, units: np.ndarray) -> np.ndarray:
        """Say which rows lie within the bounds."""
        inside = (units >= self._ends[0] - 1e-14) & (units <= self._ends[1] + 1e-14)
        return (inside | (units == MIDDLE)).all(axis=1)

    def meets(self, units: np.ndarray, slack: float = 0.0) -> np.ndarray:
        """Say which rows meet the constraints."""
        return self.constraint.holds(self.rows(units), True, slack) if self.constraints else np.ones(len(units), bool)

    def broken(self, coordinates: Coordinates) -> list[str]:
        """Return the constraints that a point breaks by more than rounding by hand would."""
        rows, parts = self.rows(self.encode(coordinates)[None]), self.constraint.parts
        return [
            text for text, part in zip(self.constraints, parts, strict=True) if not part.holds(rows, True, SLACK)[0]
        ]

    def features(self, units: np.ndarray) -> np.ndarray:
        """Return what the model sees of some rows: their coordinates, then the descriptors of their choices."""
        described = [axis._features[axis._index(units[:, index])] for index, axis in self._described]
        return np.hstack([units, *described]) if described else units
