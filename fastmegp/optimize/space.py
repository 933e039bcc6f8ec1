"""A search space: the caller's points on one side, the unit cube on the other."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .dimensions import Categorical, Dimension, Integer, Real

MAX_DIMENSIONS = 200
ROUNDING = 0.005  # how far rounding by hand may move a point along a stepless axis, in range widths

SpaceLike = Mapping[str, Any] | Sequence[Any] | np.ndarray
Point = Any  # a dict in a named space, otherwise a float array
Coordinates = tuple[Any, ...]  # a point's checked values, in axis order


def _dimension(label: str, spec: Any, named: bool) -> Dimension:
    try:
        if isinstance(spec, Real | Integer) or named and isinstance(spec, Categorical):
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


class Space:
    """Checks points, and maps them to and from the unit cube.

    A categorical axis holds one coordinate per choice; the model only asks whether two are equal.
    """

    def __init__(self, spec: SpaceLike) -> None:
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
        self.size = math.prod(axis.size for axis in self.dimensions) if self.discrete.all() else math.inf

    @property
    def spec(self) -> dict[str, Dimension] | list[Dimension]:
        """The dimensions, by name if they have names."""
        return dict(zip(self.names, self.dimensions, strict=True)) if self.names else list(self.dimensions)

    def check(self, point: Point) -> Coordinates:
        """Return the values of a caller's point, which may lie off the step or outside the bounds."""
        if self.names:
            if not hasattr(point, "keys"):
                raise ValueError(f"a point must be a dict with the keys {self.names}, got {point!r:.80}")
            keys = list(point.keys())
            missing = [name for name in self.names if name not in keys]
            unknown = [key for key in keys if key not in self.names]
            if missing or unknown:
                raise ValueError(f"a point must have the keys {self.names}: missing {missing}, unknown {unknown}")
            values = [point[name] for name in self.names]
        else:
            array = np.array(point, dtype=object, ndmin=1)
            if array.shape != (self.n_dims,):
                raise ValueError(f"a point must be {self.n_dims} numbers, got {point!r:.80}")
            values = list(array)
        return tuple(
            axis._check(label, value) for axis, label, value in zip(self.dimensions, self.labels, values, strict=True)
        )

    def point(self, coordinates: Coordinates) -> Point:
        """Return a fresh point for the caller."""
        return dict(zip(self.names, coordinates, strict=True)) if self.names else np.array(coordinates, float)

    def contains(self, coordinates: Coordinates) -> bool:
        """Say whether a point lies within the bounds."""
        return all(
            isinstance(axis, Categorical) or axis.low <= value <= axis.high
            for axis, value in zip(self.dimensions, coordinates, strict=True)
        )

    def encode(self, coordinates: Coordinates) -> np.ndarray:
        """Map a point to the unit cube."""
        return np.array([axis._encode(value) for axis, value in zip(self.dimensions, coordinates, strict=True)])

    def decode(self, unit: np.ndarray) -> Coordinates:
        """Map a point of the unit cube to the nearest point of the space."""
        return tuple(axis._decode(value) for axis, value in zip(self.dimensions, unit.tolist(), strict=True))

    def snap(self, units: np.ndarray) -> np.ndarray:
        """Move rows of the unit cube onto the levels of the discrete axes, in place."""
        for index in np.flatnonzero(self.discrete):
            units[:, index] = self.dimensions[index]._snap(units[:, index])
        return units

    def grid(self) -> Iterator[np.ndarray]:
        """Yield every point of a finite space, encoded. Unlike a product of ranges, this stores nothing."""
        for number in range(int(self.size)):
            values = []
            for axis in self.dimensions:
                number, index = divmod(number, int(axis.size))
                values.append(axis._level(index))
            yield self.encode(tuple(values))
