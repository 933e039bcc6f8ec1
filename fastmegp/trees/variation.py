"""Random trees, crossover and mutation."""

from typing import NamedTuple

import numpy as np

from .._runtime.jit import kernel
from .chance import below, uniform
from .layout import MAX_NODES, column_node, column_of, constants, depth, make_node, opcode, subtree_start
from .operators import AFFINE, ARITY, COLUMN, CONSTANT, N_CONSTANTS, RAMP

# Crossover and regrowing a subtree are the paper's moves. The rest serve the greedy search.
CROSS, REGROW, GRAFT, HOIST, TUNE, FRESH, CLEAR = range(7)
COLUMNS, WRAPPERS, CALLS = range(3)  # the kinds of choice in `Grammar.tables` and in memory
MEMORY_SIZE = 32
DRAFT_NODES = 4 * MAX_NODES  # room for a tree that may yet be refused as too long
CONSTANT_RATE = 0.12
_NARROWEST_RAMP = 1e-3


class Grammar(NamedTuple):
    """What random trees are made of.

    Each row of `tables` lists choices, repeated in proportion to their odds: columns; what to wrap
    a column in (`AFFINE`, `RAMP`, or `COLUMN` for nothing); and operators. At `memory_rate` a choice
    comes instead from a lineage's memory, the parts of the trees that lately helped it.
    """

    tables: np.ndarray  # (3, any) int64
    sizes: np.ndarray  # (3,) entries in use in each row
    samples: np.ndarray  # (columns, any) float32 values of each column, for ramps to start and end at
    init_depth: int
    max_depth: int
    memory_rate: float
    affine: bool  # whether tuning may insert a scale and a shift


@kernel(inner=True)
def _choose(kind: int, grammar: Grammar, memory: np.ndarray, rng: np.ndarray) -> int:
    if grammar.memory_rate > 0 and uniform(rng) < grammar.memory_rate:
        remembered = memory[kind, below(rng, MEMORY_SIZE)]
        if remembered >= 0:
            return remembered
    return grammar.tables[kind, below(rng, grammar.sizes[kind])]


@kernel(inner=True)
def remember(nodes: np.ndarray, length: int, memory: np.ndarray, rng: np.ndarray) -> None:
    """Make the parts of a helpful tree likelier in later ones."""
    for i in range(length):
        code = opcode(nodes[i])
        if code == COLUMN:
            above = opcode(nodes[min(i + 1, length - 1)])
            memory[COLUMNS, below(rng, MEMORY_SIZE)] = column_of(nodes[i])
            memory[WRAPPERS, below(rng, MEMORY_SIZE)] = above if ARITY[above] and N_CONSTANTS[above] else COLUMN
        elif not N_CONSTANTS[code]:
            memory[CALLS, below(rng, MEMORY_SIZE)] = code


@kernel(inner=True)
def _with_constants(code: int, p: float, q: float) -> int:
    if code == RAMP and abs(q - p) < _NARROWEST_RAMP:
        p = min(max(p, -2000.0), 2000.0)
        q = p + _NARROWEST_RAMP
    return make_node(code, p, 0.0 if code == CONSTANT else q)


@kernel(inner=True)
def _operator(code: int, rng: np.ndarray) -> int:
    if not N_CONSTANTS[code]:
        return code
    return _with_constants(code, 4 * uniform(rng) - 2, 4 * uniform(rng) - 2)


@kernel(inner=True)
def _grow(out: np.ndarray, end: int, height: int, grammar: Grammar, memory: np.ndarray, rng: np.ndarray) -> int:
    """Append a random tree at `end`, full or ragged at even odds, and return the new end."""
    start = end
    ragged = uniform(rng) < 0.5
    level = waiting = 0
    while True:  # Written root first and then reversed; `waiting` is as in `layout.depth`.
        if level < height and end - start + level < MAX_NODES // 2 and not (ragged and level and uniform(rng) < 0.3):
            code = _choose(CALLS, grammar, memory, rng)
            out[end] = _operator(code, rng)
            end += 1
            level += 1
            waiting = 2 * waiting + ARITY[code] - 1
            continue
        if uniform(rng) < CONSTANT_RATE and height:
            out[end] = make_node(CONSTANT, 2 * uniform(rng) - 1, 0.0)
        else:
            column = _choose(COLUMNS, grammar, memory, rng)
            wrapper = _choose(WRAPPERS, grammar, memory, rng)
            first = grammar.samples[column, below(rng, grammar.samples.shape[1])]
            second = grammar.samples[column, below(rng, grammar.samples.shape[1])]
            if wrapper == RAMP and first != second:
                if uniform(rng) < 0.4:  # nearer a step
                    second = first + (second - first) / (2 << below(rng, 4))
                out[end] = _with_constants(RAMP, first, second)
                end += 1
            elif wrapper == AFFINE:
                slope = 0.3 + 2 * uniform(rng)
                out[end] = make_node(AFFINE, slope, -slope * first)
                end += 1
            out[end] = column_node(column)
        end += 1
        if not waiting:
            break
        while not waiting & 1:
            level -= 1
            waiting >>= 1
        waiting -= 1
    for i in range((end - start) // 2):
        out[start + i], out[end - 1 - i] = out[end - 1 - i], out[start + i]
    return end


@kernel(inline=True)
def append(out: np.ndarray, end: int, nodes: np.ndarray, start: int, stop: int) -> int:
    """Copy `nodes[start:stop]` to `end` and return the new end."""
    while start < stop:
        out[end] = nodes[start]
        end += 1
        start += 1
    return end


@kernel(inner=True)
def _tuned(node: int, rng: np.ndarray) -> int:
    """Nudge a node's constants, by a step of any size from fine to coarse."""
    p, q = constants(node)
    step = (uniform(rng) - 0.5) * 3.0 / (1 << below(rng, 5))
    which = 0 if opcode(node) == CONSTANT else below(rng, 3)
    if which != 1:
        p += step
    if which != 0:
        q += step if opcode(node) == RAMP or which == 1 else step * (4 * uniform(rng) - 2)
    return _with_constants(opcode(node), p, q)


@kernel(inner=True)
def vary(
    move: int,
    source: np.ndarray,
    donor: np.ndarray,
    out: np.ndarray,
    grammar: Grammar,
    memory: np.ndarray,
    rng: np.ndarray,
) -> int:
    """Write a variant of the tree `source` to `out` and return its length, or 0 if it breaks a limit."""
    length = len(source)
    root = below(rng, length)
    if move >= FRESH or (move == GRAFT and uniform(rng) < 0.75):
        root = length - 1
    elif move == TUNE and not (grammar.affine and root < length - 1 and uniform(rng) < 0.25):
        for _ in range(length):
            if N_CONSTANTS[opcode(source[root])]:
                break
            root = root + 1 if root + 1 < length else 0
    start = subtree_start(source, root)
    end = append(out, 0, source, 0, start)
    if move == CROSS:
        gift = below(rng, len(donor))
        end = append(out, end, donor, subtree_start(donor, gift), gift + 1)
    elif move == HOIST:
        kept = start + below(rng, max(root - start, 1))
        end = append(out, end, source, subtree_start(source, kept), kept + 1)
    elif move == CLEAR:
        out[0], end = CONSTANT, 1
    elif move == TUNE:
        end = append(out, end, source, start, root + 1)
        if N_CONSTANTS[opcode(source[root])]:
            out[end - 1] = _tuned(source[root], rng)
        elif grammar.affine and root < length - 1:
            out[end] = _tuned(make_node(AFFINE, 1.0, 0.0), rng)
            end += 1
        else:
            return 0
    elif move == GRAFT:
        code = _choose(CALLS, grammar, memory, rng)
        place = below(rng, ARITY[code])
        for operand in range(ARITY[code]):
            if operand == place:
                end = append(out, end, source, start, root + 1)
            elif uniform(rng) < 0.15:
                gift = below(rng, len(donor))
                end = append(out, end, donor, subtree_start(donor, gift), gift + 1)
            else:
                end = _grow(out, end, 0, grammar, memory, rng)
        out[end] = _operator(code, rng)
        end += 1
    else:
        end = _grow(out, end, below(rng, grammar.init_depth + 1), grammar, memory, rng)
    end = append(out, end, source, root + 1, length)
    if end > MAX_NODES or (end > grammar.max_depth + 1 and depth(out, end) > grammar.max_depth):
        return 0
    return end
