"""Exact leave-one-out ridge, kept up to date as one tree at a time is replaced.

Every vector over the rows is multiplied by the root of the row's weight, so weighted ridge is plain
ridge, and padding rows, whose weight is 0, drop out. With Z (k x n) the standardised tree outputs,
a head holds A = (ZZ' + penalty I)^-1, the coefficients b = AZy, the residuals r and the slack
m = 1 - diag(hat). Its leave-one-out residuals are r / m. To put z in slot j, with w = Z'A[j]:

    c = AZz                                   s = z.z + penalty - Zz.c + c[j]^2 / A[j,j]
    u = c - A[j] c[j] / A[j,j], u[j] = -1     t = z.r + b[j] c[j] / A[j,j]
    v = z - Z'c + w c[j] / A[j,j]
    r += w b[j] / A[j,j] - v t / s            m += w^2 / A[j,j] - v^2 / s
    b -= A[j] b[j] / A[j,j] + u t / s         A += uu' / s - A[j] A[j]' / A[j,j]

That costs O(kn). An unused slot is a tree of zeros, so a head is built by filling an empty one.
"""

from typing import NamedTuple

import numpy as np

from .._runtime.jit import kernel
from ..trees.simd import LANES, SHORT_LANES, fill, load, load_short, maximum, store, total

FLAT = 1e-5  # A tree that varies less than this, relative to 1 + |mean|, holds only rounding noise.
_SPAN = 4096  # Sums move to float64 after this many rows.
_STREAMS = 12  # Trees read side by side; more would outrun the hardware's prefetcher.
PRODUCTS, SOLVED, DIRECTION, PIVOT = range(4)  # rows of the `small` scratch matrix: Zz, c, u and A[j]


class Heads(NamedTuple):
    """A table of ridge heads, with k slots and t targets each."""

    members: np.ndarray  # (heads, k) rows of the tree pool
    used: np.ndarray  # (heads,) slots in use
    inverse: np.ndarray  # (heads, k + t, k padded) float64: A, then b
    rows: np.ndarray  # (heads, t + 1, rows) float32: r, then m
    habits: np.ndarray  # (heads, 3, HABITS)
    loss: np.ndarray  # (heads,) mean squared leave-one-out residual
    size: np.ndarray  # (heads,) cost of the trees, in nodes


@kernel(inline=True)
def _two_dots(a: np.ndarray, b: np.ndarray, z: np.ndarray, n: int) -> tuple[float, float]:
    """Return a.z and b.z. Loads limit a dot product, and the pair shares those of z."""
    first = second = 0.0
    start = 0
    while start < n:
        stop = min(start + _SPAN, n)
        ones = twos = fill(z, 0.0)
        while start < stop:
            shared = load(z, start)
            ones += load(a, start) * shared
            twos += load(b, start) * shared
            start += LANES
        first += total(ones)
        second += total(twos)
    return first, second


@kernel(inline=True)
def dot(a: np.ndarray, b: np.ndarray, n: int) -> float:
    return _two_dots(a, a, b, n)[0]


@kernel(inline=True)
def copy(source: np.ndarray, out: np.ndarray, n: int) -> None:
    for i in range(0, n, LANES):
        store(out, i, load(source, i))


@kernel(inner=True)
def standardise(
    values: np.ndarray, root: np.ndarray, weight: float, damping: float, out: np.ndarray
) -> tuple[float, float, float]:
    """Write the centred, scaled, weighted `values` to `out`; return their mean, the scale and their deviation after it.

    `root` holds the roots of the row weights, which sum to `weight`. The deviation becomes
    kurtosis ** -damping, so that the ridge penalty falls harder on a tree that rests on a few rows.
    The scale is 0 for a flat tree and NaN for one that overflowed.
    """
    n = len(root)
    guess = total(load(values, 0)) / LANES  # Shifting first keeps the sums from cancelling.
    first = fill(values, 0.0)
    second = fourth = first
    for i in range(0, n, LANES):
        shifted = (load(values, i) - guess) * load(root, i)
        first += shifted * load(root, i)
        second += shifted * shifted
    offset = total(first) / weight
    variance = total(second) / weight - offset * offset
    mean = np.float32(guess) + offset
    if not variance < 1e24:
        return mean, np.nan, 1.0
    scale = 1 / np.sqrt(variance) if variance > (FLAT * (1 + abs(mean))) ** 2 else 0.0
    deviation = 1.0
    if damping and scale:
        for i in range(0, n, LANES):
            unit = (load(values, i) - guess - offset) * scale
            square = unit * unit * load(root, i)
            fourth += square * square
        deviation = (total(fourth) / weight) ** -damping
        scale *= deviation
    for i in range(0, n, LANES):
        store(out, i, (load(values, i) - guess - offset) * scale * load(root, i))
    return mean, scale, deviation


@kernel(inner=True)
def project(
    z: np.ndarray,
    n: int,
    outputs: np.ndarray,
    members: np.ndarray,
    count: int,
    inverse: np.ndarray,
    rows: np.ndarray,
    small: np.ndarray,
    matches: np.ndarray,
) -> float:
    """Fill in Zz, c and `matches`, which is z.r for each target; return what Z leaves of z.z."""
    for j in range(0, count, 2):
        twin = min(j + 1, count - 1)
        small[PRODUCTS, j], small[PRODUCTS, twin] = _two_dots(outputs[members[j]], outputs[members[twin]], z, n)
    left, matches[0] = _two_dots(z, rows[0], z, n)
    for t in range(1, len(matches)):
        matches[t] = dot(rows[t], z, n)
    for i in range(0, min(count + 1, len(members)), SHORT_LANES):
        lanes = fill(load_short(small, (SOLVED, i)), 0.0)
        for j in range(count):
            lanes += load_short(inverse, (j, i)) * small[PRODUCTS, j]
        store(small, (SOLVED, i), lanes)
    for j in range(count):
        left -= small[PRODUCTS, j] * small[SOLVED, j]
    return left


@kernel(inline=True)
def saving(slot: int, left: float, inverse: np.ndarray, small: np.ndarray, matches: np.ndarray) -> float:
    """How far the penalised squared error falls if z takes `slot`. `left` includes the penalty."""
    pivot = inverse[slot, slot]
    ratio = small[SOLVED, slot] / pivot
    s = left + small[SOLVED, slot] * ratio
    result = 0.0
    for t in range(len(matches)):
        beta = inverse[len(inverse) - len(matches) + t, slot]
        result += (matches[t] + beta * ratio) ** 2 / s - beta * beta / pivot
    return result


@kernel(inner=True)
def replace_rows(
    z: np.ndarray,
    n: int,
    slot: int,
    left: float,
    outputs: np.ndarray,
    members: np.ndarray,
    count: int,
    inverse: np.ndarray,
    rows: np.ndarray,
    small: np.ndarray,
    matches: np.ndarray,
    partial: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the new r and m to `out`, which may be `rows`. Leaves u in `small` and t / s in `matches`."""
    targets = len(matches)
    betas = len(inverse) - targets
    freed = 1 / inverse[slot, slot]
    ratio = small[SOLVED, slot] * freed
    taken = 1 / (left + small[SOLVED, slot] * ratio)
    for i in range(0, min(count + 1, len(members)), SHORT_LANES):
        store(small, (PIVOT, i), load_short(inverse, (slot, i)))
        store(small, (DIRECTION, i), load_short(small, (SOLVED, i)) - load_short(inverse, (slot, i)) * ratio)
    small[DIRECTION, slot] = 0.0
    small[PRODUCTS, 0] = taken
    for t in range(targets):
        matches[t] = (matches[t] + inverse[betas + t, slot] * ratio) * taken
    for first in range(0, max(count, 1), _STREAMS):
        stop = min(first + _STREAMS, count)
        for i in range(0, n, LANES):
            v = load(partial, (0, i)) if first else load(z, i)
            w = load(partial, (1, i)) if first else fill(z, 0.0)
            for j in range(first, stop):
                tree = load(outputs, (members[j], i))
                v -= tree * small[DIRECTION, j]
                w += tree * small[PIVOT, j]
            if stop < count:
                store(partial, (0, i), v)
                store(partial, (1, i), w)
                continue
            w_freed = w * freed
            for t in range(targets):
                store(out, (t, i), load(rows, (t, i)) + w_freed * inverse[betas + t, slot] - v * matches[t])
            store(out, (targets, i), load(rows, (targets, i)) + w * w_freed - v * v * taken)


@kernel(inner=True)
def replace_inverse(slot: int, count: int, inverse: np.ndarray, small: np.ndarray, matches: np.ndarray) -> None:
    """Bring A and b up to date after `replace_rows`. `count` includes `slot`."""
    freed, taken = 1 / small[PIVOT, slot], small[PRODUCTS, 0]
    small[DIRECTION, slot] = -1.0
    betas = len(inverse) - len(matches)
    for j in range(count + len(matches)):
        row = j if j < count else betas + j - count
        old = inverse[row, slot] * freed
        new = small[DIRECTION, j] * taken if j < count else -matches[j - count]
        for i in range(0, count, SHORT_LANES):
            change = load_short(small, (DIRECTION, i)) * new - load_short(small, (PIVOT, i)) * old
            store(inverse, (row, i), load_short(inverse, (row, i)) + change)


@kernel(inner=True)
def leave_one_out(rows: np.ndarray, n: int, errors: np.ndarray, kept: int) -> float:
    """Return the sum of squared leave-one-out residuals; write each target's first `kept` to `errors`."""
    targets = len(rows) - 1
    lanes = fill(rows, 0.0)
    for t in range(targets):
        for i in range(0, n, LANES):
            error = load(rows, (t, i)) / maximum(load(rows, (targets, i)), 1e-7)
            lanes += error * error
            if i < kept:
                store(errors, t * kept + i, error)
    return total(lanes)
