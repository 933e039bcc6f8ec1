"""The games of a model's trees, sorted into groups that one call of a kernel can play."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._runtime.threads import spread
from ...trees.layout import MAX_NODES, column_node, column_of, joined, opcode
from ...trees.operators import COLUMN, OPCODES
from ...trees.simd import aligned
from ..columns import given, owners
from ..model import Model
from ..program import Program
from .kernels import BLOCK, STRIDE, Games, play_bumps, play_trees
from .walks import walk

_ESCAPES = {name: f"\\x{code:02x}" for name, code in OPCODES.items()}
_BUMP = re.compile("{column}{affine}{square}(?:{column}{add_square})*{neg}{exp}".format_map(_ESCAPES).encode())


def of_model(model: Model, table: np.ndarray, reference: np.ndarray, threads: int = 1) -> np.ndarray:
    """Return (rows, the user's columns, outputs) for encoded tables."""
    values = np.zeros((len(table), len(given(model.inputs)), len(model.intercept)))
    model = model.subset(np.flatnonzero(model.weights.any(axis=1)))
    if not (count := len(model.columns)):
        return values
    leaves = list(column_node(np.arange(count))[:, None])
    program = Program(model.inputs, model.columns, leaves, np.tile([-np.inf, np.inf], (count, 1)))
    others, groups = program.terms(reference).T, list(_groups(model))

    def run(first: int) -> None:
        rows = min(BLOCK, len(table) - first)
        arena = aligned((2 * count + 2 * MAX_NODES, STRIDE), np.float64)
        out = aligned((*values.shape[1:], STRIDE), np.float64)
        arena[:count, :rows] = program.terms(table[first : first + rows])
        for other in others:
            arena[count : 2 * count] = other[:, None]
            for play in groups:
                play(arena.ravel(), count, rows, out)
        values[first : first + rows] = np.moveaxis(out[..., :rows], -1, 0) / len(others)

    spread(run, range(0, len(table), BLOCK), threads)
    return values


def _groups(model: Model) -> Iterator[Callable[..., None]]:
    """Yield a kernel, given its terms, for each kind of tree and number of players."""
    nodes, lengths = joined(model.trees), np.array([len(tree) for tree in model.trees])
    starts, leaves = np.append(0, np.cumsum(lengths)), np.flatnonzero(opcode(nodes) == COLUMN)
    owner = np.array(owners(model.inputs))[[column.input for column in model.columns]]
    term, width = np.repeat(np.arange(len(lengths)), lengths)[leaves], len(model.inputs)
    pairs, places = np.unique(term * width + owner[column_of(nodes[leaves])], return_inverse=True)
    firsts, seats = np.searchsorted(pairs, np.arange(len(lengths) + 1) * width), np.zeros_like(nodes)
    seats[leaves] = places - firsts[term]
    bounds, weights = (np.array(array, np.float64, order="C") for array in (model.bounds, model.weights))
    games = Games(nodes, starts, seats, pairs % width, firsts.astype(np.int64), bounds, weights)

    codes, sizes = opcode(nodes).astype(np.uint8).tobytes(), np.diff(firsts)
    bumps = np.array([bool(_BUMP.fullmatch(codes, *ends)) for ends in zip(starts, starts[1:], strict=False)])
    bumps &= (bounds[:, 0] <= 0) & (bounds[:, 1] >= 1)  # A clamped bump is no product.
    for size in np.unique(sizes[sizes > 0]).tolist():
        if len(terms := np.flatnonzero((sizes == size) & ~bumps)):
            yield partial(play_trees, games, terms, *walk(size))
        if len(terms := np.flatnonzero((sizes == size) & bumps)):
            points, shares = np.polynomial.legendre.leggauss((size + 1) // 2)
            yield partial(play_bumps, games, terms, (points + 1) / 2, shares / 2)
