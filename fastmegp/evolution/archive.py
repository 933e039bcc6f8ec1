"""MAP-Elites selection: the shortlist, the grid, and the seats and storage that follow from them."""

from typing import Any

import numpy as np

from .._runtime.jit import kernel
from ..trees.chance import below, start_stream
from ..trees.simd import LANES, fill, load, store, total
from .ridge import Heads, dot
from .state import BIRTH, HEAD, PARENT, People, Pool

_SAME = 1e-5  # Residuals that differ by less, relative to their length, differ only by rounding.


@kernel(inner=True)
def reserve(control: Any, pool: Pool, heads: Heads, people: People, workers: int) -> None:
    """Give each job a head and pool rows that no parent uses. The lowest go first, to spare memory."""
    trees, taken = len(pool.length), pool.taken
    for i in range(len(taken)):
        taken[i] = False
    for head in people.parents[: control.elites]:
        taken[trees + head] = True
        for tree in heads.members[head, : heads.used[head]]:
            taken[tree] = True
    changes = people.spare.shape[1] if control.steps or control.generation == 0 else 2
    head, tree = 1 + workers, 1 + workers * people.spare.shape[1]  # The first belong to the workers.
    for seat in people.jobs[: control.jobs]:
        while taken[trees + head]:
            head += 1
        people.links[seat, HEAD] = head
        head += 1
        for change in range(changes):
            while taken[tree]:
                tree += 1
            people.spare[seat, change] = tree
            tree += 1


@kernel(inner=True)
def choose_parents(control: Any, people: People, rng: np.ndarray) -> None:
    """Seat a generation of offspring, with parents drawn uniformly and siblings side by side."""
    seated, children = people.keys[0], people.keys[1]
    for i in range(len(seated)):
        seated[i] = children[i] = 0
    for i in range(control.elites):
        seated[people.elites[i]] = 1
        people.parents[i] = people.links[people.elites[i], HEAD]
    start_stream(rng, control.seed, control.generation, control.population)
    for _ in range(control.population):
        children[below(rng, control.elites)] += 1
    seat = family = 0
    for birth in range(control.population):
        while seated[seat]:
            seat += 1
        while not children[family]:
            family += 1
        children[family] -= 1
        people.links[seat, PARENT] = people.parents[family] if control.elites else 0  # Head 0 is empty.
        people.links[seat, HEAD], people.links[seat, BIRTH] = -1, birth
        people.jobs[birth] = seat
        seat += 1
    control.jobs = control.population


@kernel(inner=True)
def _sort(keys: np.ndarray, count: int, digits: int) -> None:
    """Sort the seats `keys[0, :count]` stably by the low bytes of `keys[3]`. Numba's sort allocates and is slower."""
    tally = keys[2]
    for digit in range(digits):
        source, out, shift = keys[digit % 2], keys[1 - digit % 2], 8 * digit
        for i in range(257):
            tally[i] = 0
        for i in range(count):
            tally[1 + (keys[3, source[i]] >> shift & 255)] += 1
        for i in range(256):
            tally[i + 1] += tally[i]
        for i in range(count):
            byte = keys[3, source[i]] >> shift & 255
            out[tally[byte]] = source[i]
            tally[byte] += 1


@kernel(inner=True)
def shortlist(control: Any, people: People) -> None:
    """Pool elites and offspring, drop those that repeat another's residuals, and list the better half."""
    keys, scores, errors = people.keys, people.scores, people.errors
    count = largest = 0
    for i in range(control.elites + control.jobs):
        seat = people.elites[i] if i < control.elites else people.jobs[i - control.elites]
        if scores[seat, 1] < np.inf:
            keys[0, count], keys[3, seat] = seat, int((scores[seat, 1] + 70) * 2**24)
            largest = max(largest, keys[3, seat])
            count += 1
    _sort(keys, count, 8 if largest >> 32 else 4)
    listed = 0
    for seat in keys[0, :count]:
        loss, repeats = scores[seat, 0], False
        for i in range(listed - 1, max(listed - 9, -1), -1):
            other = people.shortlist[i]
            if repeats or abs(scores[other, 0] - loss) > _SAME * loss:
                break
            gaps = fill(errors, 0.0)
            for j in range(0, min(errors.shape[1], 256), LANES):
                gap = load(errors, (seat, j)) - load(errors, (other, j))
                gaps += gap * gap
            repeats = total(gaps) <= _SAME**2 * 256 * (loss + 1e-2)
        if not repeats:
            people.shortlist[listed] = seat
            listed += 1
    control.listed = (listed + 1) // 2


@kernel(inner=True)
def place(points: np.ndarray, seats: np.ndarray, grid: int, filled: np.ndarray, elites: np.ndarray) -> int:
    """Lay a grid over the range of `points` and keep the first of `seats` in each cell; return how many."""
    left = right = points[0, 0]
    bottom = top = points[0, 1]
    for i in range(len(seats)):
        left, right = min(left, points[i, 0]), max(right, points[i, 0])
        bottom, top = min(bottom, points[i, 1]), max(top, points[i, 1])
    for cell in range(grid * grid):
        filled[cell] = -1
    count = 0
    for i in range(len(seats)):
        x = (points[i, 0] - left) / (right - left) * grid if right > left else 0.0
        y = (points[i, 1] - bottom) / (top - bottom) * grid if top > bottom else 0.0
        cell = min(max(int(x), 0), grid - 1) * grid + min(max(int(y), 0), grid - 1)
        if filled[cell] < 0:
            filled[cell] = elites[count] = seats[i]
            count += 1
    return count


@kernel(inner=True)
def record(control: Any, heads: Heads, people: People, sums: np.ndarray, history: np.ndarray) -> None:
    """Fill in one row of `state.HISTORY`."""
    width, count = sums.shape[1], control.elites
    for j in range(0, width, LANES):
        store(sums, (0, j), fill(sums, 0.0))
        store(sums, (1, j), fill(sums, 0.0))
    best = np.inf
    loss = size = squares = 0.0
    for seat in people.elites[:count]:
        errors = people.errors[seat]
        square = dot(errors, errors, width) + 1e-30
        for j in range(0, width, LANES):
            store(sums, (0, j), load(sums, (0, j)) + load(errors, j))
            store(sums, (1, j), load(sums, (1, j)) + load(errors, j) * (1 / np.sqrt(square)))
        best = min(best, people.scores[seat, 0])
        loss += people.scores[seat, 0] / count
        size += heads.size[people.links[seat, HEAD]] / count
        squares += square
    history[0], history[1] = best, loss
    history[2] = loss * dot(sums[0], sums[0], width) / (count * squares)
    history[3] = (count - dot(sums[1], sums[1], width)) / (count * (count - 1)) if count > 1 else -1.0
    history[4], history[5] = count, size
