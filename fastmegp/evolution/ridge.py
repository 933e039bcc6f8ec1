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


class Heads(NamedTuple):
    """A table of ridge heads, with k slots and t targets each."""

    members: np.ndarray  # (heads, k) rows of the tree pool
    used: np.ndarray  # (heads,) slots in use
    inverse: np.ndarray  # (heads, k + t, k padded) float64: A, then b
    rows: np.ndarray  # (heads, t + 1, rows) float32: r, then m
    memory: np.ndarray  # (heads, 3, MEMORY_SIZE) see `Grammar`
    loss: np.ndarray  # (heads,) mean squared leave-one-out residual
    size: np.ndarray  # (heads,) cost of the trees, in nodes
    in_use: np.ndarray  # (heads,) whether it is an elite's


class Update(NamedTuple):
    """The vectors of the replacement in hand. The first four are float64, over k padded slots."""

    products: np.ndarray  # Zz
    solved: np.ndarray  # c
    direction: np.ndarray  # u
    pivot: np.ndarray  # A[j]
    matches: np.ndarray  # (targets,) z.r, and after `replace_rows` t / s
    partial: np.ndarray  # (2, rows) float32 v and w, summed over the trees so far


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
def copy_rows(source: np.ndarray, out: np.ndarray, n: int) -> None:
    for t in range(len(source)):
        for i in range(0, n, LANES):
            store(out, (t, i), load(source, (t, i)))


@kernel(inner=True)
def standardise(
    values: np.ndarray, root_weights: np.ndarray, weight: float, damping: float, out: np.ndarray
) -> tuple[float, float, float]:
    """Write the centred, scaled, weighted `values` to `out`; return their mean, the scale and their deviation after it.

    The row weights sum to `weight`. The deviation becomes kurtosis ** -damping, so that the ridge penalty falls harder
    on a tree that rests on a few rows. The scale is 0 for a flat tree and NaN for one that overflowed.
    """
    n = len(root_weights)
    guess = total(load(values, 0)) / LANES  # Shifting first keeps the sums from cancelling.
    first = fill(values, 0.0)
    second = fourth = first
    for i in range(0, n, LANES):
        shifted = (load(values, i) - guess) * load(root_weights, i)
        first += shifted * load(root_weights, i)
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
            square = unit * unit * load(root_weights, i)
            fourth += square * square
        deviation = (total(fourth) / weight) ** -damping
        scale *= deviation
    for i in range(0, n, LANES):
        store(out, i, (load(values, i) - guess - offset) * scale * load(root_weights, i))
    return mean, scale, deviation


@kernel(inline=True)
def project(
    z: np.ndarray,
    n: int,
    outputs: np.ndarray,
    members: np.ndarray,
    count: int,
    inverse: np.ndarray,
    rows: np.ndarray,
    update: Update,
) -> float:
    """Fill in Zz, c and z.r; return what Z leaves of z.z."""
    products, solved, matches = update.products, update.solved, update.matches
    for j in range(0, count, 2):
        other = min(j + 1, count - 1)
        products[j], products[other] = _two_dots(outputs[members[j]], outputs[members[other]], z, n)
    left, matches[0] = _two_dots(z, rows[0], z, n)
    for t in range(1, len(matches)):
        matches[t] = dot(rows[t], z, n)
    for i in range(0, min(count + 1, len(members)), SHORT_LANES):
        lanes = fill(load_short(solved, i), 0.0)
        for j in range(count):
            lanes += load_short(inverse, (j, i)) * products[j]
        store(solved, i, lanes)
    for j in range(count):
        left -= products[j] * solved[j]
    return left


@kernel(inline=True)
def saving(slot: int, left: float, inverse: np.ndarray, update: Update) -> float:
    """How far the penalised squared error falls if z takes `slot`. `left` includes the penalty."""
    pivot, solved, matches = inverse[slot, slot], update.solved, update.matches
    ratio = solved[slot] / pivot
    s = left + solved[slot] * ratio
    result = 0.0
    for t in range(len(matches)):
        beta = inverse[len(inverse) - len(matches) + t, slot]
        result += (matches[t] + beta * ratio) ** 2 / s - beta * beta / pivot
    return result


@kernel(inline=True)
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
    update: Update,
    out: np.ndarray,
) -> float:
    """Write the new r and m to `out`, which may be `rows`. Fill in the rest of `update`, and return 1 / s."""
    _, solved, direction, pivot, matches, partial = update
    targets = len(matches)
    betas = len(inverse) - targets
    inverse_pivot = 1 / inverse[slot, slot]
    ratio = solved[slot] * inverse_pivot
    inverse_s = 1 / (left + solved[slot] * ratio)
    for i in range(0, min(count + 1, len(members)), SHORT_LANES):
        store(pivot, i, load_short(inverse, (slot, i)))
        store(direction, i, load_short(solved, i) - load_short(inverse, (slot, i)) * ratio)
    direction[slot] = 0.0
    for t in range(targets):
        matches[t] = (matches[t] + inverse[betas + t, slot] * ratio) * inverse_s
    for first in range(0, max(count, 1), _STREAMS):
        stop = min(first + _STREAMS, count)
        for i in range(0, n, LANES):
            v = load(partial, (0, i)) if first else load(z, i)
            w = load(partial, (1, i)) if first else fill(z, 0.0)
            for j in range(first, stop):
                tree = load(outputs, (members[j], i))
                v -= tree * direction[j]
                w += tree * pivot[j]
            if stop < count:
                store(partial, (0, i), v)
                store(partial, (1, i), w)
                continue
            w_scaled = w * inverse_pivot
            for t in range(targets):
                store(out, (t, i), load(rows, (t, i)) + w_scaled * inverse[betas + t, slot] - v * matches[t])
            store(out, (targets, i), load(rows, (targets, i)) + w * w_scaled - v * v * inverse_s)
    return inverse_s


@kernel(inline=True)
def replace_inverse(slot: int, count: int, inverse_s: float, inverse: np.ndarray, update: Update) -> None:
    """Bring A and b up to date after `replace_rows` has returned `inverse_s`. `count` includes `slot`."""
    direction, pivot, matches = update.direction, update.pivot, update.matches
    inverse_pivot = 1 / pivot[slot]
    direction[slot] = -1.0
    betas = len(inverse) - len(matches)
    for j in range(count + len(matches)):
        row = j if j < count else betas + j - count
        old = inverse[row, slot] * inverse_pivot
        new = direction[j] * inverse_s if j < count else -matches[j - count]
        for i in range(0, count, SHORT_LANES):
            change = load_short(direction, i) * new - load_short(pivot, i) * old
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
