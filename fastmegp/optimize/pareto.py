"""Pareto fronts of losses, which have a row per point and a column per objective."""

import numpy as np

from .._runtime.jit import kernel


def front(losses: np.ndarray) -> np.ndarray:
    """Return the rows that no other beats, in order of the first objective. Of equal rows, the first stands for all."""
    rows, kept = np.lexsort(losses.T[::-1]), []
    while len(rows):
        kept.append(rows[0])
        rows = rows[(losses[rows] < losses[rows[0]]).any(axis=1)]
    return np.array(kept, dtype=np.intp)


def compromise(losses: np.ndarray) -> int:
    """Return the row on the front that is nearest the best of every objective, each scaled by its range there."""
    rows = front(losses)
    shortfalls = losses[rows] / 2 - losses[rows].min(axis=0) / 2
    shortfalls /= np.where(shortfalls.any(axis=0), shortfalls.max(axis=0), 1)
    return int(rows[np.square(shortfalls).sum(axis=1).argmin()])


@kernel
def _split(ranks: np.ndarray, boxes: np.ndarray) -> int:
    """Cut what each point dominates out of the boxes, starting from the first alone. Return how many remain.

    `boxes` is (room, 2, objectives), with lower and upper corners. The result is −1 if they do not fit.
    """
    count, n_objectives = 1, ranks.shape[1]
    for point in ranks:
        for box in range(count - 1, -1, -1):
            axis = 0
            while axis < n_objectives and point[axis] < boxes[box, 1, axis]:
                axis += 1
            if axis < n_objectives:
                continue
            if count + n_objectives > len(boxes):
                return -1
            for axis in range(n_objectives):
                if boxes[box, 0, axis] < point[axis]:
                    for other in range(n_objectives):
                        boxes[count, 0, other], boxes[count, 1, other] = boxes[box, 0, other], boxes[box, 1, other]
                    boxes[count, 1, axis] = boxes[box, 0, axis] = point[axis]
                    count += 1
            count -= 1
            for other in range(n_objectives):
                boxes[box, 0, other], boxes[box, 1, other] = boxes[count, 0, other], boxes[count, 1, other]
    return count


def open_boxes(losses: np.ndarray, reference: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Divide what lies below the reference point, and is dominated by no row, into boxes that do not overlap.

    Return the edges, (objectives, n + 2), which run from −∞ to the reference, and each box's corners as indices into
    them, (boxes, 2, objectives). If that takes more than `most` boxes, rows are left out evenly until it does not.
    """
    losses = losses[(losses < reference).all(axis=1)]
    losses = losses[front(losses)]
    while True:
        edges = np.vstack([np.full(len(reference), -np.inf), np.sort(losses, axis=0), reference]).T
        boxes = np.zeros((most, 2, len(reference)), dtype=np.int64)
        boxes[0, 1] = len(losses) + 1
        ranks = np.ascontiguousarray(losses.argsort(axis=0).argsort(axis=0) + 1, dtype=np.int64)
        if (count := _split(ranks, boxes)) >= 0:
            return np.ascontiguousarray(edges), boxes[:count]
        losses = np.delete(losses, np.s_[1::3], axis=0)
