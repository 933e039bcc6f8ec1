"""The front's kernels: gathering candidate terms from trees, and choosing the best few."""

import numpy as np

from ..._runtime.jit import kernel
from ...trees.layout import column_of, opcode, subtree_start
from ...trees.machine import STACK_SIZE, evaluate
from ...trees.operators import AFFINE, COLUMN, CONSTANT, OPCODES, RAMP

_ADD, _SUB, _MUL, _DIV, _NEG, _LOG, _AQ = (OPCODES[name] for name in ("add", "sub", "mul", "div", "neg", "log", "aq"))
_DISTINCT = 1e-7  # A candidate must have this share of its variance outside the terms already chosen.


@kernel(inner=True)
def _is_sum(nodes: np.ndarray, root: int) -> bool:
    """Whether a subtree only adds up or rescales its operands, and so is no term of its own."""
    code = opcode(nodes[root])
    if code == _MUL or code == _DIV or code == _AQ:  # noqa: SIM109
        left = subtree_start(nodes, root - 1) - 1
        return opcode(nodes[root - 1]) == CONSTANT or (code == _MUL and opcode(nodes[left]) == CONSTANT)
    return code == _ADD or code == _SUB or code == _NEG or code == AFFINE or code == CONSTANT  # noqa: SIM109


@kernel
def gather(
    nodes: np.ndarray,
    leaf_sizes: np.ndarray,
    max_size: int,
    arena: np.ndarray,
    stride: int,
    operands: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
) -> int:
    """Evaluate the distinct small subtrees of trees laid end to end, from the last backwards.

    A subtree is left out if it divides by, or takes the logarithm of, something that reaches or
    crosses zero. Writes each one's start, stop, size and digest to `spans`, and returns their count.
    """
    rows, stack, count = values.shape[1], len(arena) - STACK_SIZE - stride, 0
    for root in range(len(nodes) - 1, -1, -1):
        if count == len(spans):
            break
        if _is_sum(nodes, root):
            continue
        start = subtree_start(nodes, root)
        size = digest = 0
        for i in range(start, root + 1):
            code = opcode(nodes[i])
            size += leaf_sizes[column_of(nodes[i])] if code == COLUMN else 4 if code == AFFINE or code == RAMP else 1  # noqa: SIM109
            digest = (digest ^ nodes[i] ^ (nodes[i] >> 31)) * 0x2545F4914F6CDD1D + 1
        usable = size <= max_size or (start == root and size < 1000)
        for i in range(count if usable else 0):
            usable &= spans[i, 3] != digest
        for i in range(start, root + 1):
            if usable and (opcode(nodes[i]) == _DIV or opcode(nodes[i]) == _LOG):
                first = subtree_start(nodes, i - 1)
                operand = arena[evaluate(nodes[first:], i - first, arena, stride, stride, stack, operands) :]
                for row in range(rows):
                    usable &= operand[row] * operand[0] > 0
        if usable:
            result = arena[evaluate(nodes[start:], root + 1 - start, arena, stride, stride, stack, operands) :]
            for row in range(rows):
                values[count, row] = result[row]
            spans[count, 0], spans[count, 1], spans[count, 2], spans[count, 3] = start, root + 1, size, digest
            count += 1
    return count


@kernel
def clamped(
    nodes: np.ndarray, bounds: np.ndarray, arena: np.ndarray, stride: int, operands: np.ndarray, values: np.ndarray
) -> None:
    """Write the values of trees laid end to end, each within its `bounds`."""
    stack, root = len(arena) - STACK_SIZE - stride, len(nodes) - 1
    for tree in range(len(bounds) - 1, -1, -1):
        start = subtree_start(nodes, root)
        result = arena[evaluate(nodes[start:], root + 1 - start, arena, stride, stride, stack, operands) :]
        root, low, high, out = start - 1, bounds[tree, 0], bounds[tree, 1], values[tree]
        for i in range(len(out)):
            out[i] = min(result[i], high) if result[i] > low else low


@kernel
def standardise(values: np.ndarray, weights: np.ndarray, out: np.ndarray, tails: np.ndarray) -> None:
    """Centre and scale each row of `values` under `weights`, which sum to 1, and note its kurtosis.

    A flat or overflowing row becomes zeros. `out` gets the rows times the roots of the weights.
    """
    roots = np.sqrt(weights)
    for j in range(len(values)):
        row = values[j]
        mean = variance = fourth = 0.0
        for i in range(len(row)):
            mean += weights[i] * row[i]
        for i in range(len(row)):
            variance += weights[i] * (row[i] - mean) ** 2
        scale = 1 / np.sqrt(variance) if 1e-12 * mean**2 + 1e-300 < variance < 1e300 else 0.0
        for i in range(len(row)):
            row[i] = (row[i] - mean) * scale if scale else 0.0
            out[j, i] = row[i] * roots[i]
            fourth += weights[i] * row[i] ** 4
        tails[j] = fourth


@kernel(inner=True)
def _complete(gram: np.ndarray, prices: np.ndarray, floor: float, chosen: np.ndarray, work: np.ndarray) -> float:
    """Set the last of `chosen` to the candidate that best completes the others, and return the set's score."""
    m, last = len(prices), len(chosen) - 1
    left, matches = work[0], work[1]  # what the others leave of each variance, and of each covariance with the target
    for i in range(m + 1):
        left[i], matches[i] = gram[i, i], gram[m, i]
    price = 0.0
    for j in range(last):  # one row of the Cholesky factor at a time
        row, pick = work[2 + j], chosen[j]
        for i in range(m + 1):
            row[i] = gram[pick, i]
        for earlier in range(j):
            overlap = work[2 + earlier, pick]
            for i in range(m + 1):
                row[i] -= overlap * work[2 + earlier, i]
        scale = 1 / np.sqrt(max(left[pick], _DISTINCT**2))
        match = row[m] * scale
        for i in range(m + 1):
            row[i] *= scale
            left[i] -= row[i] ** 2
            matches[i] -= row[i] * match
        left[pick] = 0.0
        price += np.log(prices[pick])
    best = np.inf
    for i in range(m):
        if left[i] > _DISTINCT:
            score = (max(left[m] - matches[i] ** 2 / left[i], 0.0) + floor) * prices[i]
            if score < best:
                best, chosen[last] = score, i
    return np.log(best) + price


@kernel(inner=True)
def _improve(gram: np.ndarray, prices: np.ndarray, floor: float, chosen: np.ndarray, work: np.ndarray) -> float:
    """Complete `chosen`, then swap one member at a time for a better, until none can be. Return the score."""
    score = _complete(gram, prices, floor, chosen, work)
    settled = 1
    while settled < len(chosen) and score < np.inf:
        first = chosen[0]
        for j in range(len(chosen) - 1):
            chosen[j] = chosen[j + 1]
        after = _complete(gram, prices, floor, chosen, work)
        if after < score - 1e-6:
            score, settled = after, 1
        else:
            chosen[len(chosen) - 1] = first
            settled += 1
    return score


@kernel
def choose(
    gram: np.ndarray, prices: np.ndarray, floor: float, subsets: np.ndarray, scores: np.ndarray, work: np.ndarray
) -> None:
    """Find good subsets of each size, by adding, removing and swapping.

    `gram` holds the covariances of the standardised candidates and, last, the target. A subset's score is
    the logarithm of its least-squares error plus `floor`, times its members' `prices`. Row k of
    `subsets` gets k + 1 members, and its last row is scratch. `scores` comes in and stays infinite where
    there are too few candidates.
    """
    trial = subsets[len(scores)]
    for _ in range(2):
        for k in range(len(scores)):
            if k and scores[k - 1] == np.inf:
                break
            # Start from the next smaller subset, and from the next larger without each pair of neighbours.
            for skip in range(-1, k + 2 if k + 1 < min(len(scores), 6) and scores[k + 1] < np.inf else 0):
                for j in range(k):
                    trial[j] = subsets[k - 1, j] if skip < 0 else subsets[k + 1, (skip + j) % (k + 2)]
                score = _improve(gram, prices, floor, trial[: k + 1], work)
                if score < scores[k] - 1e-9:
                    scores[k] = score
                    for j in range(k + 1):
                        subsets[k, j] = trial[j]
