"""A formula's values, their derivatives in its constants, and the fit of those by Levenberg–Marquardt."""

from typing import NamedTuple

import numpy as np

from .._runtime.jit import kernel
from ..trees.simd import DOUBLE_LANES, aligned, fill, load, maximum, padded, store, total
from .shapes import EXP, LOG, POWER, QUICK_POWERS, SUM, TINY, apply
from .structure import MAX_NODES, TERM

MAX_CONSTANTS = 40
EXACT = 1e-26  # A loss, as a share of the target's sum of squares, that is rounding error.

PLAIN, INVERSE, LOGARITHM = range(3)  # the planes of `Rows.columns`
# The planes of `Rows.work`, with a row for each node.
VALUE = 0
BASE = 1  # a term's monomial, or a factor's sum
SLOPE = 2  # of a factor in its sum
ADJOINT = 3  # the weighted slope of the formula in a factor's sum
SPARE = MAX_NODES  # a row of each plane that belongs to no node
RESIDUAL = MAX_CONSTANTS  # the row of `Rows.jacobian` that holds the weighted errors

CONSTANT = np.dtype(
    [
        ("node", np.int64),
        ("input", np.int64),  # whose exponent it is, or -1 for the node's value
        ("start", np.float64),
        ("gradient", np.float64),
        ("step", np.float64),
        ("products", np.float64, (MAX_CONSTANTS,)),  # its row of the Jacobian's Gram matrix, up to the diagonal
        ("root", np.float64, (MAX_CONSTANTS,)),  # and of the Cholesky factor, with the diagonal inverted
    ],
    align=True,
)


class Rows(NamedTuple):
    """Some rows, padded to whole vectors with copies of weight 0, and the room to fit a formula to them."""

    columns: np.ndarray  # (planes, inputs, rows)
    target: np.ndarray
    weights: np.ndarray  # of the errors, not of their squares
    # Whether an error is y*log(y/f). That is y - f when it is small, but keeps a slope where f is far too low.
    logarithmic: bool
    work: np.ndarray
    jacobian: np.ndarray
    constants: np.ndarray
    tally: np.ndarray  # of the work done on them, in about nanoseconds


def make_rows(values: np.ndarray, target: np.ndarray, weights: np.ndarray, logarithmic: bool = False) -> Rows:
    """Lay out `values` (inputs, rows). The weights are scaled so that predicting 0 has a loss of 1."""
    count, length = len(target), padded(len(target), DOUBLE_LANES)
    index = np.arange(length) % count
    columns, pair = aligned((3, len(values), length), np.float64), aligned((2, length), np.float64)
    columns[PLAIN] = values[:, index]
    columns[INVERSE] = 1 / np.where(columns[PLAIN] == 0, 1.0, columns[PLAIN])
    columns[LOGARITHM] = np.where(columns[PLAIN] == 0, -100.0, np.log(abs(columns[PLAIN]) + TINY))
    pair[0], pair[1, :count] = target[index], weights / (abs(weights * target).max() or 1.0)
    pair[1] /= np.linalg.norm(pair[0] * pair[1]) or 1.0
    return fresh_rows(Rows(columns, pair[0], pair[1], bool(logarithmic), columns, pair, pair, pair))


def fresh_rows(rows: Rows) -> Rows:
    """Return the same rows with room of their own, for another thread."""
    work, jacobian = (aligned((*shape, len(rows.target)), np.float64) for shape in ((4, SPARE + 1), (RESIDUAL + 1,)))
    constants = np.zeros(MAX_CONSTANTS + 1, CONSTANT)
    return rows._replace(work=work, jacobian=jacobian, constants=constants, tally=np.zeros(1))


@kernel(inner=True, strict=True)
def transform(work: np.ndarray, code: int, exponent: float, plane: int, i: int) -> None:
    apply(code, exponent, work[plane, i], work[VALUE, i], work[SLOPE, i])


@kernel(inner=True)
def dot(matrix: np.ndarray, a: int, b: int) -> float:
    result = load(matrix, (a, 0)) * load(matrix, (b, 0))
    for r in range(DOUBLE_LANES, matrix.shape[1], DOUBLE_LANES):
        result += load(matrix, (a, r)) * load(matrix, (b, r))
    return total(result)


@kernel(inner=True)
def monomial(term: np.record, columns: np.ndarray, work: np.ndarray, i: int) -> None:
    """Set `work[BASE, i]`. Whole powers are products, which keep their signs; the rest share one exponential."""
    rows, fractional = work.shape[2], False
    for r in range(0, rows, DOUBLE_LANES):
        store(work, (BASE, i, r), fill(work, 1.0))
    for j in range(columns.shape[1]):
        exponent = term.exponents[j]
        if exponent != np.rint(exponent) or abs(exponent) > 12:
            for r in range(0, rows, DOUBLE_LANES):
                part = load(columns, (LOGARITHM, j, r)) * exponent
                store(work, (VALUE, i, r), load(work, (VALUE, i, r)) + part if fractional else part)
            fractional = True
        elif exponent != 0:
            for _ in range(int(abs(exponent))):
                for r in range(0, rows, DOUBLE_LANES):
                    store(work, (BASE, i, r), load(work, (BASE, i, r)) * load(columns, (int(exponent < 0), j, r)))
    if fractional:
        transform(work, EXP, 0.0, VALUE, i)
        for r in range(0, rows, DOUBLE_LANES):
            store(work, (BASE, i, r), load(work, (BASE, i, r)) * load(work, (VALUE, i, r)))


@kernel(inner=True)
def evaluate(nodes: np.ndarray, rows: Rows, fresh: bool, logarithmic: bool) -> float:
    """Fill the nodes' values and return the loss. Unless `fresh`, only constants have changed since the last call."""
    work, length = rows.work, len(rows.target)
    rows.tally[0] += nodes[0].end * (12 + 0.45 * length)
    for i in range(nodes[0].end - 1, -1, -1):
        node = nodes[i]
        term, end, value = node.shape == TERM, node.end, node.value
        if term and (fresh or node.free):
            monomial(node, rows.columns, work, i)
        for r in range(0, length, DOUBLE_LANES):
            result, k = load(work, (BASE, i, r)) * value if term else fill(work, 0.0), i + 1
            while k < end:
                result = result * load(work, (VALUE, k, r)) if term else result + load(work, (VALUE, k, r))
                k = nodes[k].end
            store(work, (VALUE, i, r), result)
            if not term:
                store(work, (BASE, i, r), result)
                store(work, (SLOPE, i, r), fill(work, 1.0))
        if not term and node.shape != SUM:
            transform(work, node.shape, 0.0, BASE, i)
        if not term and value != 1:
            code = POWER
            for k in range(len(QUICK_POWERS)):
                code = POWER + 1 + k if value == QUICK_POWERS[k] else code
            transform(work, code, value, VALUE, i)
    for r in range(0, length, DOUBLE_LANES):
        weight = load(rows.weights, r)
        store(rows.jacobian, (RESIDUAL, r), (load(rows.target, r) - load(work, (VALUE, 0, r))) * weight)
        store(work, (ADJOINT, 0, r), weight)
    if logarithmic:
        for r in range(0, length, DOUBLE_LANES):
            store(work, (BASE, SPARE, r), maximum(load(work, (VALUE, 0, r)) / load(rows.target, r), 1e-30))
        transform(work, LOG, 0.0, BASE, SPARE)
        for r in range(0, length, DOUBLE_LANES):
            weight = load(rows.weights, r)
            store(rows.jacobian, (RESIDUAL, r), load(work, (VALUE, SPARE, r)) * load(rows.target, r) * weight * -1.0)
            store(work, (ADJOINT, 0, r), weight / load(work, (BASE, SPARE, r)))
    loss = dot(rows.jacobian, RESIDUAL, RESIDUAL)
    return loss if loss < np.inf else np.inf


@kernel(inner=True)
def differentiate(nodes: np.ndarray, rows: Rows, linear: bool) -> int:
    """After `evaluate`, list the constants and fill their Jacobian and its products. Return how many there are.

    If `linear`, the constants are only the root's coefficients.
    """
    work, jacobian, constants, length, count = rows.work, rows.jacobian, rows.constants, len(rows.target), 0
    for i in range(1, nodes[0].end):
        node = nodes[i]
        term = i if node.shape == TERM else node.parent
        owner, end, coefficient = nodes[term].parent, nodes[term].end, nodes[term].value
        if linear and node.parent:
            continue
        for r in range(0, length, DOUBLE_LANES):
            result, k = load(work, (ADJOINT, owner, r)) * load(work, (BASE, term, r)), term + 1
            while k < end:
                result = result * (load(work, (SLOPE, k, r)) * coefficient if k == i else load(work, (VALUE, k, r)))
                k = nodes[k].end
            store(work, (ADJOINT, i, r), result)
        free = 0 if linear else node.free
        if free and i != term:
            for r in range(0, length, DOUBLE_LANES):
                store(work, (BASE, SPARE, r), load(work, (VALUE, i, r)))
            transform(work, LOG, 0.0, BASE, SPARE)
        for j in range(-1, rows.columns.shape[1] if free and i == term else 0):
            if count < MAX_CONSTANTS and (free >> j & 1 if j >= 0 else free if i != term else 1 - node.pinned):
                for r in range(0, length, DOUBLE_LANES):
                    result = load(work, (ADJOINT, term, r))
                    if j >= 0:
                        result = result * load(rows.columns, (LOGARITHM, j, r)) * coefficient
                    elif i != term:
                        result = result * load(work, (VALUE, SPARE, r)) * (coefficient / node.value)
                    store(jacobian, (count, r), result)
                constant = constants[count]
                constant.node, constant.input, constant.start = i, j, node.exponents[j] if j >= 0 else node.value
                constant.gradient = dot(jacobian, count, RESIDUAL)
                for other in range(count + 1):
                    constant.products[other] = dot(jacobian, count, other)
                count += 1
    constants[count].node = 0
    rows.tally[0] += nodes[0].end * 0.3 * length + count * (count + 3) * (5 + 0.03 * length + 0.2 * count)
    return count


@kernel(inner=True)
def factorise(constants: np.ndarray, count: int, damping: float) -> None:
    """Take the Cholesky factor of the damped Gram matrix. A constant that the others can stand in for is left out."""
    for a in range(count):
        products, root = constants[a].products, constants[a].root
        for b in range(a + 1):
            other = constants[b].root
            rest = products[b] * (1 + damping if a == b else 1.0)
            for k in range(b):
                rest -= root[k] * other[k]
            root[b] = rest * other[b] if b < a else 1 / np.sqrt(rest) if rest > 1e-15 * products[a] else 0.0


@kernel(inner=True)
def substitute(constants: np.ndarray, count: int) -> float:
    """Solve the lower triangle for `step` in place. Return its squared length, the fall in loss that it promises."""
    length = 0.0
    for a in range(count):
        rest, root = constants[a].step, constants[a].root
        for k in range(a):
            rest -= root[k] * constants[k].step
        rest *= root[a]
        constants[a].step = rest
        length += rest * rest
    return length


@kernel(inner=True)
def _move(nodes: np.ndarray, constants: np.ndarray, count: int, share: float, curved: bool) -> None:
    """Take a share of the step. If `curved`, a coefficient of an exponential moves as its exponent does, by a ratio."""
    for a in range(count):
        constant = constants[a]
        value = constant.start + share * constant.step if share else constant.start
        if constant.input < 0:
            for k in range(constant.node + 1, nodes[constant.node].end if curved and constant.start else 0):
                if nodes[k].parent == constant.node and nodes[k].shape == EXP:
                    value = constant.start * np.exp(constant.step / constant.start)
            nodes[constant.node].value = value
        else:
            nodes[constant.node].exponents[constant.input] = value


@kernel(allocates=False)
def fit(nodes: np.ndarray, rows: Rows, iterations: int, tolerance: float, rival: float) -> float:
    """Fit an ordered formula's constants in place, and return its loss. Its values are left in `rows.work`.

    The first step solves for the root's coefficients alone. The fit ends when a step gains less than the share
    `tolerance` of the loss, or when at its present pace it would not get below `rival`. With no `iterations` it only
    leaves the Jacobian, and the constants listed up to one whose node is 0. With fewer it only evaluates.
    """
    constants, damping = rows.constants, 1e-3
    loss = evaluate(nodes, rows, True, rows.logarithmic and iterations < 1)
    if not iterations:
        differentiate(nodes, rows, iterations < 0)
    for iteration in range(iterations):
        if not EXACT < loss < np.inf:
            break
        count, before, promised = differentiate(nodes, rows, iteration == 0), loss, 0.0
        for _ in range(5 if iteration else 1):
            factorise(constants, count, damping if iteration else 0.0)
            for a in range(count):
                constants[a].step = constants[a].gradient
            promised = substitute(constants, count)
            if not promised > 0.01 * tolerance * loss * min(1.0, 1e-9 / damping) + 1e-13 * loss:
                break
            for a in range(count - 1, -1, -1):
                for k in range(a + 1, count):
                    constants[a].step -= constants[k].root[a] * constants[k].step
                constants[a].step *= constants[a].root[a]
            _move(nodes, constants, count, 1.0, iteration > 0)
            loss = evaluate(nodes, rows, False, rows.logarithmic and iteration > 0)
            if loss < before:
                damping = max(damping / 12, 1e-16) if iteration else damping
                break
            damping = max(damping * 10, 1e-9) if iteration else damping
        if not loss <= before:
            _move(nodes, constants, count, 0.0, iteration < 0)
        if not loss <= before or (rows.logarithmic and iteration == 0):
            loss = evaluate(nodes, rows, False, rows.logarithmic)
        linear = not rows.logarithmic
        for i in range(1, nodes[0].end):
            linear = linear and nodes[i].parent == 0 and not nodes[i].free
        if linear and loss > 1e-9:
            break
        gain = loss / before
        if iteration and (gain == 1 or (iteration > 1 and (gain > 1 - tolerance or loss * gain**12 > rival))):
            break
    return loss
