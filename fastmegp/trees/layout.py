"""The flat layout of a tree: int64 nodes in postfix order, the root last.

A node holds its opcode in bits 0-7 and two signed 28-bit fields. A column leaf has its index in the
first field. `constant`, `affine` and `ramp` have fixed-point constants p and q there, so equal
trees are equal arrays. A leaf has depth 0.
"""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from .._runtime.jit import kernel
from .operators import ARITY, COLUMN

MAX_NODES = 128
MAX_DEPTH = 24
RESOLUTION = 2.0**-16
MAX_CONSTANT = 2047.0
_FIELD = (1 << 28) - 1
_SIGN = 1 << 27

Nodes = TypeVar("Nodes", int, np.ndarray)


@kernel(inline=True)
def opcode(node: Nodes) -> Nodes:
    return node & 0xFF


@kernel(inline=True)
def column_node(column: Nodes) -> Nodes:
    return COLUMN | (column << 8)


@kernel(inline=True)
def column_of(node: Nodes) -> Nodes:
    return node >> 8


@kernel(inner=True)
def make_node(code: int, p: float, q: float) -> int:
    """Pack an operator with its constants, rounded to `RESOLUTION`."""
    first = int(min(max(p, -MAX_CONSTANT), MAX_CONSTANT) / RESOLUTION + _SIGN + 0.5) - _SIGN
    second = int(min(max(q, -MAX_CONSTANT), MAX_CONSTANT) / RESOLUTION + _SIGN + 0.5) - _SIGN
    return code | ((first & _FIELD) << 8) | (second << 36)


def make_nodes(code: int, p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Like `make_node`, for arrays of constants."""
    first, second = (np.rint(x.clip(-MAX_CONSTANT, MAX_CONSTANT) / RESOLUTION).astype(np.int64) for x in (p, q))
    return code | ((first & _FIELD) << 8) | (second << 36)


@kernel(inline=True)
def constants(node: int) -> tuple[float, float]:
    return ((((node >> 8) & _FIELD) ^ _SIGN) - _SIGN) * RESOLUTION, (node >> 36) * RESOLUTION


@kernel(inline=True)
def subtree_start(nodes: np.ndarray, root: int) -> int:
    """Return where the subtree that ends at `root` begins."""
    missing = ARITY[nodes[root] & 0xFF]
    while missing:
        root -= 1
        missing += ARITY[nodes[root] & 0xFF] - 1
    return root


@kernel(inner=True)
def depth(nodes: np.ndarray, length: int) -> int:
    level = deepest = 0
    waiting = 0  # Bit i says that a left operand is still to come, i levels above this one.
    for i in range(length - 1, 0, -1):
        arity = ARITY[nodes[i] & 0xFF]
        if arity:
            level += 1
            deepest = max(deepest, level)
            waiting = 2 * waiting + arity - 1
        else:
            while not waiting & 1:
                level -= 1
                waiting >>= 1
            waiting -= 1
    return deepest


def renumbered(nodes: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Return a copy of `nodes` that reads column `new[j]` wherever they read column j."""
    result, leaves = nodes.copy(), opcode(nodes) == COLUMN
    result[leaves] = column_node(new[column_of(nodes[leaves])])
    return result


def compacted(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes renumbered to read only the columns that they use, and those columns."""
    used = np.bincount(column_of(nodes[opcode(nodes) == COLUMN])) > 0
    return renumbered(nodes, np.cumsum(used) - 1), np.flatnonzero(used)


def joined(trees: Iterable[np.ndarray]) -> np.ndarray:
    """Lay trees end to end."""
    return np.concatenate([np.empty(0, np.int64), *trees])


def split(nodes: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """Cut trees laid end to end apart."""
    ends = np.cumsum(lengths).tolist()
    return [nodes[start:end] for start, end in zip([0, *ends], ends, strict=False)]
