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


class Embedding(NamedTuple):
    """The map from residuals to the plane. Vectors over the residuals are float32."""

    scales: np.ndarray  # (width,) squared
    centre: np.ndarray  # (width,)
    axes: np.ndarray  # (2, width) times the scales
    sums: np.ndarray  # (2, width) scratch
    points: np.ndarray  # (individuals, 2) the shortlist's coordinates
    inverse_norms: np.ndarray  # (individuals,) of its scaled residuals


@kernel(inner=True)
def sweep(step: int, part: int, parts: int, errors: np.ndarray, listed: np.ndarray, embedding: Embedding) -> None:
    """Do one part of pass `step`. No sum is split, so the number of parts cannot matter."""
    scales, centre, axes, sums, points, inverse_norms = embedding
    width = len(scales)
    if step % 2:
        for i in range(part * len(listed) // parts, (part + 1) * len(listed) // parts):
            row = errors[listed[i]]
            length = fill(row, 0.0)
            first = second = length
            for j in range(0, width, LANES):
                error = load(row, j)
                first += error * load(axes, (0, j))
                second += error * load(axes, (1, j))
                if step == 1:
                    length += error * error * load(scales, j)
            if step == 1:
                inverse_norms[i] = 1 / np.sqrt(total(length) + 1e-30)
            points[i, 0], points[i, 1] = total(first) * inverse_norms[i], total(second) * inverse_norms[i]
        return
    start, stop = part * (width // LANES) // parts * LANES, (part + 1) * (width // LANES) // parts * LANES
    for j in range(start, stop, LANES):
        store(sums, (0, j), fill(sums, 0.0))
        store(sums, (1, j), fill(sums, 0.0))
    for group in range(0, len(listed), 8):
        for j in range(start, stop, LANES):
            first, second = load(sums, (0, j)), load(sums, (1, j))
            mean = load(centre, j)
            for i in range(group, min(group + 8, len(listed))):
                error = load(errors, (listed[i], j))
                if step == 0:
                    first += (error - mean) * (error - mean)
                    second += error - mean
                else:
                    first += error * (points[i, 0] * inverse_norms[i])
                    second += error * (points[i, 1] * inverse_norms[i])
            store(sums, (0, j), first)
            store(sums, (1, j), second)


@kernel(inner=True)
def finish_pass(step: int, count: int, mirrored: bool, embedding: Embedding) -> None:
    """Finish a pass over `count` individuals: turn its sums into scales or orthonormal axes, or centre its points."""
    scales, centre, axes, sums, points, _ = embedding
    width = len(scales)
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
            scales[j] = np.float32(1) / squares if squares > 1e-24 + 1e-5 * sums[0, j] else np.float32(0)
            centre[j] += shift
        return
    # An axis a is stored as scale * a, and `sums` holds a / scale, so a.b is their plain product.
    for axis in range(2):
        overlap = dot(sums[1], axes[0], width) if axis else 0.0
        lanes = fill(sums, 0.0)
        for j in range(0, width, LANES):
            turned = load(sums, (axis, j)) - load(sums, (0, j)) * overlap
            store(sums, (axis, j), turned)
            lanes += turned * load(scales, j) * turned
        length = np.sqrt(total(lanes))
        if not 1e-15 < length < np.inf:
            return  # Too few distinct individuals to span a plane: the old axes stay.
        for j in range(0, width, LANES):
            unit = load(sums, (axis, j)) * (1 / length)
            store(sums, (axis, j), unit)
            store(axes, (axis, j), unit * load(scales, j))
