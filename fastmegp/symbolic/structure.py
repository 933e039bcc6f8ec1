"""A formula as the search holds it: a sum of terms, each a coefficient times a monomial times some factors.

A factor is a shape of another such sum, raised to a power. So `3*s/(2 + s)` is the root, its term `3*s`, that term's
factor with the power -1, and the factor's terms `2` and `s`. Most laws take under ten nodes, and one move can change a
whole ratio. Moves append nodes and change parents; `normalise` then restores the order, each node before its children.
"""

import numpy as np

from .._runtime.jit import kernel
from .shapes import COS, COSTS, EXP, RISE, SIN, SUM

MAX_INPUTS = 24
MAX_NODES = 28  # in a finished formula
ROOM = 192  # nodes while it is being changed
TERM = -1  # the shape of a term
GONE = -1  # the parent of a deleted node
FORBIDDEN = 1000.0  # the cost of what no formula may hold
FREE_COST = 1.9  # of an exponent that is fitted
_NESTING_COST = 0.8  # of a factor inside another
_UNIT_COST = 2.5  # of a constant that needs a unit

NODE = np.dtype(
    [
        ("parent", np.int64),
        ("end", np.int64),  # one past its last descendant; the root's is the number of nodes
        ("shape", np.int64),
        ("value", np.float64),  # a term's coefficient, or a factor's power
        ("pinned", np.int64),  # whether a coefficient is held while the others are fitted
        ("free", np.int64),  # a bit for each exponent that is fitted; for a factor, whether its power is
        ("loss", np.float64),  # the root's: the weighted sum of squared errors
        ("size", np.float64),  # the root's
        ("unit", np.float64),  # see `INPUT`
        ("key", np.int64),  # a hash of the structure below, which ignores constants and order
        ("exponents", np.float64, (MAX_INPUTS,)),
    ],
    align=True,
)
# The rules for each variable. A last entry has the scale and unit of the target, and the rules for powers of factors.
INPUT = np.dtype(
    [
        ("lowest", np.float64),  # exponent
        ("highest", np.float64),
        ("step", np.float64),  # of exponents that are not fitted: 1 or 0.5
        ("fitted", np.int64),  # whether its exponents may be
        ("again", np.float64),  # the cost of each reading after the first
        ("cost", np.float64),  # beside that of its exponent
        ("log_scale", np.float64),  # The search reads the input divided by this scale.
        ("unit", np.float64),  # A random mix of the base units' exponents stands for them all.
    ],
    align=True,
)


@kernel(inner=True)
def append(nodes: np.ndarray, parent: int, shape: int, value: float) -> int:
    """Add a constant term or an empty factor, and return its index."""
    at = nodes[0].end
    nodes[0].end = at + 1
    node = nodes[at]
    node.parent, node.shape, node.value, node.pinned, node.free = parent, shape, value, 0, 0
    for j in range(MAX_INPUTS):
        node.exponents[j] = 0.0
    return at


@kernel(inner=True)
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(source[0].end):
        target[i] = source[i]


@kernel(inner=True)
def multiply(term: np.record, other: np.record, power: float) -> None:
    """Multiply a term's monomial by a power of another's."""
    for j in range(MAX_INPUTS):
        term.exponents[j] += power * other.exponents[j]


@kernel(inner=True)
def differ(term: np.record, other: np.record, power: float) -> bool:
    """Whether a term's monomial is other than a power of another's. With 0 that asks if it reads any input."""
    total = 0.0
    for j in range(MAX_INPUTS):
        total += abs(term.exponents[j] - power * other.exponents[j])
    return total > 0


@kernel(inner=True)
def adopt(nodes: np.ndarray, old: int, new: int, times: float) -> None:
    """Move a node's children to another, multiplying their coefficients or powers."""
    for k in range(1, nodes[0].end):
        if nodes[k].parent == old and k != new:
            nodes[k].parent = new
            nodes[k].value *= times


@kernel(inner=True)
def reorder(nodes: np.ndarray, spare: np.ndarray) -> None:
    """Put the nodes that hang from the root in depth-first order. `key` holds each one's old place meanwhile."""
    count, at, start, written = nodes[0].end, 0, 1, 1
    spare[0] = nodes[0]
    spare[0].key = 0
    while True:
        while start < count and nodes[start].parent != spare[at].key:
            start += 1
        if start < count:
            spare[written] = nodes[start]
            spare[written].key, spare[written].parent = start, at
            at, start, written = written, 1, written + 1
        else:
            spare[at].end = written
            if at == 0:
                break
            at, start = spare[at].parent, spare[at].key + 1
    copy(spare, nodes)


@kernel(inner=True)
def _exponent_cost(exponent: float, fitted: int, entry: np.record) -> float:
    if exponent == 0:
        return 0.0
    if fitted:
        return entry.cost + FREE_COST if entry.fitted else FORBIDDEN
    if not entry.lowest <= exponent <= entry.highest or exponent / entry.step != np.rint(exponent / entry.step):
        return FORBIDDEN
    size = abs(exponent)
    cost = entry.cost + (0.05 if exponent < 0 else 0.0)
    cost += 0.0 if size == 1 else 0.3 if size == 2 else 0.8 if size == 0.5 else 0.55 + 0.15 * size
    return cost + (0.0 if size == np.rint(size) or size < 1 else 1.2 if size < 2 else 1.7)


@kernel(inner=True)
def _take_out(nodes: np.ndarray, i: int, inputs: np.ndarray) -> None:
    """Move the monomial that makes the formula shortest out of the sum at `i`, into the term that it multiplies."""
    factor, term = nodes[i], nodes[nodes[i].parent]
    for j in range(0 if factor.free else len(inputs) - 1):
        best, least, k = 0.0, np.inf, i
        while k < factor.end:
            shift = nodes[k].exponents[j] if k > i and not nodes[k].free >> j & 1 else 0.0
            if shift != 0 or k == i:
                cost = _exponent_cost(term.exponents[j] + shift * factor.value, term.free >> j & 1, inputs[j])
                m = i + 1
                while m < factor.end:
                    cost += _exponent_cost(nodes[m].exponents[j] - shift, nodes[m].free >> j & 1, inputs[j])
                    m = nodes[m].end
                if cost < least - 1e-9:
                    best, least = shift, cost
            k = nodes[k].end if k > i else i + 1
        term.exponents[j] += best * factor.value
        for k in range(i + 1, factor.end if best else 0):
            nodes[k].exponents[j] -= best if nodes[k].parent == i else 0.0


@kernel(inner=True)
def _simplify_factor(nodes: np.ndarray, i: int, inputs: np.ndarray) -> bool:
    """Apply one rule to the factor at `i`, and return whether the nodes need reordering."""
    factor, owner, first = nodes[i], nodes[i].parent, nodes[i + 1]
    term, power = nodes[owner], factor.value
    if factor.end == i + 1 or power == 0:
        factor.parent = GONE
    elif first.end == factor.end and factor.shape == SUM:  # a power of one term
        term.value *= abs(first.value) ** power * (-1.0 if first.value < 0 and power % 2 == 1 else 1.0)
        multiply(term, first, power)
        for j in range(MAX_INPUTS):
            term.free |= (first.free >> j & 1 or (factor.free and first.exponents[j] != 0)) << j
        adopt(nodes, i + 1, owner, power)
        factor.parent = GONE
    elif factor.end == i + 2 and not differ(first, first, 0.0):  # a shape of a constant
        factor.parent = GONE
    elif factor.shape == EXP:
        adopt(nodes, i, i, power)
        factor.value, factor.free = 1.0, 0
        for k in range(owner + 1, term.end):
            if k > i and nodes[k].parent == owner and nodes[k].shape == EXP:
                adopt(nodes, k, i, nodes[k].value)
                return True
            if nodes[k].parent == i and nodes[k].end == k + 1 and not differ(nodes[k], first, 0.0):
                term.value *= np.exp(nodes[k].value)
                nodes[k].parent = GONE
                return True
    elif factor.shape == SUM:
        _take_out(nodes, i, inputs)
        alone = i == owner + 1 and factor.end == term.end and not differ(term, term, 0.0)
        if alone and power == 1:
            adopt(nodes, i, term.parent, term.value)
            term.parent = GONE
            return True
    return factor.parent == GONE


@kernel(inner=True)
def normalise(nodes: np.ndarray, spare: np.ndarray, inputs: np.ndarray) -> None:
    """Restore the order, and merge whatever says the same in fewer nodes."""
    changed = True
    while changed:
        reorder(nodes, spare)
        changed, i = False, nodes[0].end - 1
        while i > 0 and not changed:
            node = nodes[i]
            if node.shape != TERM:
                changed = _simplify_factor(nodes, i, inputs)
            elif node.end == i + 1:
                for k in range(node.parent + 1, i):
                    other = nodes[k]
                    like = other.parent == node.parent and other.end == k + 1
                    if like and not differ(node, other, 1.0):
                        other.value += node.value
                        node.parent, changed = GONE, True
            i -= 1


@kernel(inner=True)
def _familiarity(nodes: np.ndarray, i: int) -> float:
    """Return what a factor costs beyond its parts, or saves, for its power and its place."""
    shape, power, outer = nodes[i].shape, nodes[i].value, nodes[nodes[i].parent].parent
    nesting = _NESTING_COST if outer else 0.0
    if shape != SUM:
        usual = power == 1 or (shape == RISE and power == -1) or (SIN <= shape <= COS and abs(power) == 2)
        return (0.0 if usual else 1.2) + nesting * (2.5 if nodes[outer].shape != SUM else 0.3)
    degree, read, squares = 0.0, 0, False
    for k in range(i + 1, nodes[i].end):
        squares |= nodes[k].shape != TERM and nodes[k].value == 2
        for j in range(MAX_INPUTS):
            degree, read = degree + abs(nodes[k].exponents[j]), read + (nodes[k].exponents[j] != 0)
            squares |= abs(nodes[k].exponents[j]) == 2
    if abs(power) == 0.5:  # Roots are mostly of sums of squares.
        return nesting + (0.0 if squares else 0.9)
    if read == 1 and nodes[i].end == i + 3 and power == -1:  # saturation
        return nesting - (0.8 if degree == 1 else 0.4)
    if degree == 1 and nodes[i].end == i + 3 and power == 2 and nodes[outer].shape == EXP:  # a peak
        return -1.5
    return nesting * (power != 2) + (0.5 if power == 1 else 0.0)


@kernel(inner=True)
def _reads_one(nodes: np.ndarray, i: int) -> bool:
    read = 0
    for k in range(i + 1, nodes[i].end):
        for j in range(MAX_INPUTS):
            read += nodes[k].exponents[j] != 0
    return read == 1


@kernel(inner=True)
def measure(nodes: np.ndarray, inputs: np.ndarray) -> float:
    """Return the size of an ordered formula, or how unlikely people are to write it. Set its `key`s, and no pins."""
    size, read, last = 0.0, 0, 0
    for i in range(nodes[0].end - 1, -1, -1):
        node, k = nodes[i], i + 1
        for j in range(len(inputs) - 1 if node.free and node.shape == TERM else 0):
            node.free &= ~((node.exponents[j] == 0) << j)  # The fit would bring in an input that was not paid for.
        key, unit, node.pinned = node.shape + 7919 * node.free, 0.0, 0
        if node.shape == TERM:
            for j in range(len(inputs) - 1):
                exponent = node.exponents[j]
                if exponent != 0:
                    fitted = node.free >> j & 1
                    size += _exponent_cost(exponent, fitted, inputs[j]) + inputs[j].again * (read >> j & 1) * (
                        1 + 3 * fitted
                    )
                    key = key * 1000003 + 64 * j + (0 if fitted else int(4 * exponent))
                    unit, read = unit + exponent * inputs[j].unit, read | 1 << j
                    last = j
        elif i:
            key += 0 if node.free else 104729 * int(4 * node.value)
            size += COSTS[node.shape] + _exponent_cost(node.value, node.free, inputs[len(inputs) - 1])
            size += _familiarity(nodes, i)
            if node.shape > EXP and node.end <= i + 3 and inputs[last].highest == 1 and _reads_one(nodes, i):
                size += FORBIDDEN  # Any function of a lone flag is only a line.
            unit = nodes[k].unit if node.shape == SUM else 0.0
        else:
            unit = inputs[len(inputs) - 1].unit
        key = key * 0x2545F4914F6CDD1D
        while k < node.end:
            key += nodes[k].key
            if node.shape == TERM:
                unit += nodes[k].unit * nodes[k].value
            else:
                size += (2.0 if k > i + 1 else 0.0) + (_UNIT_COST if abs(nodes[k].unit - unit) > 1e-9 else 0.0)
            k = nodes[k].end
        node.key, node.unit = (key ^ key >> 31) * 0x2545F4914F6CDD1D >> 1, unit
    return size
