"""Cosine kernel PCA on mirrored reference points, as a rank-2 SVD.

The references' residuals are ±alpha times the individuals', so their unit vectors ±U have mean zero
and alpha cancels. The coordinates are U times its top two right singular vectors. Those come from
orthogonal iteration, started from the last generation's, which applies the cosine Gram matrix as
U(U'v) without forming it. Each row's residuals are first divided by their spread over the references.

Without reference points the same iteration fits the individuals themselves. Angles are still taken at
the target, but spreads and unit vectors are taken about the individuals' means.
"""

from typing import NamedTuple

import numpy as np

from .._runtime.jit import kernel
from ..trees.simd import LANES, fill, load, store, total
from .ridge import dot

PASSES = 6  # Two iterations: the scales, then project, turn, project, turn, project.
SCALES, FIRST, SECOND, CENTRE = range(4)


class Map(NamedTuple):
    axes: np.ndarray  # (4, width) float32: squared column scales, the two axes times the scales, column means
    sums: np.ndarray  # (2, width) float32 scratch
    points: np.ndarray  # (seats, 3) the shortlist's coordinates and inverse lengths


@kernel(inner=True)
def sweep(step: int, worker: int, workers: int, errors: np.ndarray, seats: np.ndarray, plane: Map) -> None:
    """Do one worker's share of pass `step`. No sum is split, so the number of workers cannot matter."""
    axes, sums, points = plane
    width = axes.shape[1]
    if step % 2:
        for i in range(worker * len(seats) // workers, (worker + 1) * len(seats) // workers):
            row = errors[seats[i]]
            length = fill(row, 0.0)
            first = second = length
            for j in range(0, width, LANES):
                error = load(row, j)
                first += error * load(axes, (FIRST, j))
                second += error * load(axes, (SECOND, j))
                if step == 1:
                    length += error * error * load(axes, (SCALES, j))
            if step == 1:
                points[i, 2] = 1 / np.sqrt(total(length) + 1e-30)
            points[i, 0], points[i, 1] = total(first) * points[i, 2], total(second) * points[i, 2]
        return
    start, stop = worker * (width // LANES) // workers * LANES, (worker + 1) * (width // LANES) // workers * LANES
    for j in range(start, stop, LANES):
        store(sums, (0, j), fill(sums, 0.0))
        store(sums, (1, j), fill(sums, 0.0))
    for group in range(0, len(seats), 8):
        for j in range(start, stop, LANES):
            first, second = load(sums, (0, j)), load(sums, (1, j))
            centre = load(axes, (CENTRE, j))
            for i in range(group, min(group + 8, len(seats))):
                error = load(errors, (seats[i], j))
                if step == 0:
                    first += (error - centre) * (error - centre)
                    second += error - centre
                else:
                    first += error * (points[i, 0] * points[i, 2])
                    second += error * (points[i, 1] * points[i, 2])
            store(sums, (0, j), first)
            store(sums, (1, j), second)


@kernel(inner=True)
def settle(step: int, count: int, mirrored: bool, plane: Map) -> None:
    """Finish a pass over `count` individuals: turn its sums into scales or orthonormal axes, or centre its points."""
    axes, sums, points = plane
    width = axes.shape[1]
    if step % 2:
        for axis in range(0 if mirrored else 2):
            mean = 0.0
            for i in range(count):
                mean += points[i, axis] / count
            for i in range(count):
                points[i, axis] -= mean
        return
    if step == 0:
        for j in range(width):
            shift = np.float32(0 if mirrored else sums[1, j] / count)  # from the last generation's mean
            squares = sums[0, j] - shift * sums[1, j]
            axes[SCALES, j] = np.float32(1) / squares if squares > 1e-24 + 1e-5 * sums[0, j] else np.float32(0)
            axes[CENTRE, j] += shift
        return
    # An axis a is stored as scale * a, and `sums` holds a / scale, so a.b is their plain product.
    for axis in range(2):
        overlap = dot(sums[1], axes[FIRST], width) if axis else 0.0
        lanes = fill(sums, 0.0)
        for j in range(0, width, LANES):
            turned = load(sums, (axis, j)) - load(sums, (0, j)) * overlap
            store(sums, (axis, j), turned)
            lanes += turned * load(axes, (SCALES, j)) * turned
        length = np.sqrt(total(lanes))
        if not 1e-15 < length < np.inf:
            return  # Too few distinct individuals to span a plane: the old axes stay.
        for j in range(0, width, LANES):
            unit = load(sums, (axis, j)) * (1 / length)
            store(sums, (axis, j), unit)
            store(axes, (FIRST + axis, j), unit * load(axes, (SCALES, j)))
