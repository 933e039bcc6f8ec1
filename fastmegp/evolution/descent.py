"""Fitting a sum of Gaussian bumps by stochastic gradient descent, with Adam (Kingma and Ba, 2015).

Bump k is `height[k] * exp(-sum((slope[j, k] * (x[j] - centre[j, k]))**2))`, and a line lies under them all. A SIMD
vector holds one parameter of many bumps, so nothing is ever summed across threads or lanes but a row's prediction.
"""

from typing import NamedTuple

import numpy as np

from .._runtime.jit import kernel
from ..trees.chance import below
from ..trees.simd import LANES, exp, fill, load, maximum, minimum, sqrt, store, total

VALUE, MOMENTUM, VARIANCE = range(3)  # the planes of `Bumps.parameters` and `Bumps.line`
FARTHEST = 16.0  # A greater squared distance counts as this, which keeps products away from subnormal numbers.
MAX_SLOPE, MAX_CENTRE = 100.0, 20.0  # A tree's constant can hold their product.
_WARM_UP = 20.0  # steps

SCHEDULE = np.dtype(
    [
        ("step", np.int64),
        ("steps", np.int64),  # over which the rate falls to 0
        ("rate", np.float64),
        ("height_rate", np.float64),
        ("decay", np.float64),  # of the heights, as a share of the rate
    ]
)


class Bumps(NamedTuple):
    """For d columns, a plane of `parameters` has d rows of centres, d of slopes and one of heights."""

    parameters: np.ndarray  # (3, 2 d + 1, bumps) float32, in whole vectors
    line: np.ndarray  # (3, d + 1) float64, with the intercept last


class Batch(NamedTuple):
    """Room for an even number of rows."""

    x: np.ndarray  # (rows, d) float32
    errors: np.ndarray  # (rows,) float32
    moments: np.ndarray  # (d + 1, rows) float32: the errors times each column
    values: np.ndarray  # (bumps / LANES, rows, LANES) float32, before the heights
    offsets: np.ndarray  # (d, LANES) float32
    rows: np.ndarray  # (rows,) int64


@kernel(inner=True, strict=True)
def _forward(bumps: Bumps, batch: Batch) -> None:
    """Fill `batch.values`, and put the predictions in `batch.errors`."""
    parameters, x, offsets, d = bumps.parameters[VALUE], batch.x, batch.offsets, batch.x.shape[1]
    for r in range(len(x)):
        line = bumps.line[VALUE, d]
        for j in range(d):
            line += bumps.line[VALUE, j] * x[r, j]
        batch.errors[r] = line
    for block in range(len(batch.values)):
        k = block * LANES
        for j in range(d):
            store(offsets, (j, 0), load(parameters, (j, k)) * load(parameters, (d + j, k)) * -1.0)
        for r in range(0, len(x), 2):
            first = second = fill(x, 0.0)
            for j in range(d):
                slope, offset = load(parameters, (d + j, k)), load(offsets, (j, 0))
                one, other = slope * x[r, j] + offset, slope * x[r + 1, j] + offset
                first += one * one
                second += other * other
            store(batch.values, (block, r, 0), first)
            store(batch.values, (block, r + 1, 0), second)
        for r in range(len(x)):
            store(batch.values, (block, r, 0), exp(minimum(load(batch.values, (block, r, 0)), FARTHEST) * -1.0))
    for r in range(len(x)):
        sums = fill(x, 0.0)
        for block in range(len(batch.values)):
            sums += load(batch.values, (block, r, 0)) * load(parameters, (2 * d, block * LANES))
        batch.errors[r] += total(sums)


@kernel(inline=True)
def _adam(
    parameters: np.ndarray, row: int, k: int, gradient: np.ndarray, rate: np.ndarray, kept: float, limit: float
) -> None:
    momentum = load(parameters, (MOMENTUM, row, k)) * 0.9 + gradient * 0.1
    variance = load(parameters, (VARIANCE, row, k)) * 0.99 + (gradient * gradient * 0.01 + 1e-18)
    store(parameters, (MOMENTUM, row, k), momentum)
    store(parameters, (VARIANCE, row, k), variance)
    value = load(parameters, (VALUE, row, k)) * kept - momentum * rate / sqrt(variance)
    store(parameters, (VALUE, row, k), minimum(maximum(value, -limit), limit))


@kernel(inner=True)
def _backward(bumps: Bumps, batch: Batch, schedule: np.record, pace: float) -> None:
    """Take a step against the gradient of half the squared `batch.errors`."""
    parameters, x, errors, moments, d = bumps.parameters, batch.x, batch.errors, batch.moments, batch.x.shape[1]
    rate = pace * schedule.rate
    for j in range(d + 1):
        gradient = 0.0
        for r in range(len(x)):
            moments[j, r] = errors[r] * x[r, j] if j < d else errors[r]
            gradient += moments[j, r]
        line = bumps.line
        line[MOMENTUM, j] = 0.9 * line[MOMENTUM, j] + 0.1 * gradient
        line[VARIANCE, j] = 0.99 * line[VARIANCE, j] + 0.01 * gradient * gradient + 1e-18
        line[VALUE, j] -= pace * schedule.height_rate * line[MOMENTUM, j] / np.sqrt(line[VARIANCE, j])
    for block in range(len(batch.values)):
        k, plain = block * LANES, fill(x, 0.0)
        for r in range(len(x)):
            plain += load(batch.values, (block, r, 0)) * errors[r]
        height = load(parameters, (VALUE, 2 * d, k))
        for j in range(d):
            linear = square = fill(x, 0.0)
            for r in range(len(x)):
                value = load(batch.values, (block, r, 0))
                linear += value * moments[j, r]
                square += value * (moments[j, r] * x[r, j])
            centre, slope = load(parameters, (VALUE, j, k)), load(parameters, (VALUE, d + j, k))
            linear -= centre * plain  # These two become sums over x - centre, and over its square.
            square -= centre * (linear + linear + centre * plain)
            steep = sqrt(slope * slope * 3.0 + 1.0)  # A narrow bump moves in small steps, and narrows by ratios.
            _adam(parameters, j, k, height * slope * slope * linear, fill(x, rate) / steep, 1.0, MAX_CENTRE)
            _adam(parameters, d + j, k, height * slope * square * -1.0, steep * rate, 1.0, MAX_SLOPE)
        _adam(parameters, 2 * d, k, plain, fill(x, pace * schedule.height_rate), 1 - rate * schedule.decay, np.inf)


@kernel(allocates=False)
def descend(
    bumps: Bumps,
    batch: Batch,
    table: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    schedules: np.ndarray,
    steps: int,
    rng: np.ndarray,
) -> None:
    """Take some of the schedule's steps, on batches drawn from these `rows` of `table`, (rows, d) float32.

    With no steps, put the predictions for all the `rows` in `targets` instead.
    """
    schedule, size = schedules[0], len(batch.x)
    for step in range(steps if steps else -(-len(rows) // size)):
        for r in range(size):
            batch.rows[r] = row = rows[below(rng, len(rows)) if steps else min(step * size + r, len(rows) - 1)]
            for j in range(table.shape[1]):
                batch.x[r, j] = table[row, j]
        _forward(bumps, batch)
        for r in range(size):
            row = batch.rows[r]
            if steps:
                batch.errors[r] = (batch.errors[r] - targets[row]) * weights[row] / size
            else:
                targets[row] = batch.errors[r]
        if steps:
            schedule.step += 1
            unbiased = np.sqrt(1 - 0.99**schedule.step)
            pace = unbiased * min(schedule.step / _WARM_UP, 1.0) * (1 - (schedule.step - 1) / schedule.steps)
            _backward(bumps, batch, schedule, pace)
