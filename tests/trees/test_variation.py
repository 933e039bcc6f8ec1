import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastmegp._runtime.jit import kernel
from fastmegp.trees import layout, variation
from fastmegp.trees.operators import AFFINE, COLUMN, OPCODES, RAMP
from tests import oracles

vary = kernel(variation.vary)


def grammar(max_depth, init_depth):
    calls = [OPCODES[name] for name in oracles.UNARY | oracles.BINARY]
    tables = np.array([np.arange(len(calls)) % 3, np.resize([COLUMN, AFFINE, RAMP], len(calls)), calls])
    samples = np.random.default_rng(0).normal(size=(3, 20)).round(1).astype(np.float32)
    return variation.Grammar(tables, np.full(3, len(calls)), samples, init_depth, max_depth, 0.0, True)


def parts(expression):
    return {expression}.union(*(parts(part) for part in expression[1:] if isinstance(part, tuple)))


def offspring(move, source, donor, rules, rng):
    out = np.zeros(variation.DRAFT_NODES, np.int64)
    return out[: vary(move, source, donor, out, rules, np.full((3, variation.MEMORY_SIZE), -1), rng)]


@given(st.integers(0, 2**62), st.integers(0, layout.MAX_DEPTH), st.integers(0, layout.MAX_DEPTH))
def test_variation_always_gives_valid_trees_within_the_limits(seed, max_depth, init_depth):
    rules, rng = grammar(max_depth, min(init_depth, max_depth)), np.array([seed], np.uint64)
    trees = [oracles.flatten(("column", 0))] * 2
    for move in np.random.default_rng(seed).choice([0, 0, 1, 2, 2, 2, 2, 3, 4, 4, 5], 100):
        child = offspring(move, trees[-1], trees[len(trees) // 2], rules, rng)
        if len(child):
            tree = oracles.nest(child)
            assert oracles.depth(tree) <= max_depth and len(child) <= layout.MAX_NODES
            assert all(0 <= part[1] < 3 for part in parts(tree) if part[0] == "column")
            assert all(part[2] != part[3] for part in parts(tree) if part[0] == "ramp")
            trees.append(child)
    assert len(trees) > 2


@given(oracles.expressions(3), oracles.expressions(3), st.integers(0, 2**62))
def test_crossover_puts_a_donor_subtree_in_one_place(source, donor, seed):
    def is_graft(old, new):
        if new in parts(donor):
            return True
        pairs = list(zip(old[1:], new[1:], strict=False))
        return old[0] == new[0] and any(
            isinstance(a, tuple) and is_graft(a, b) and all(c == d for c, d in pairs[:i] + pairs[i + 1 :])
            for i, (a, b) in enumerate(pairs)
        )

    trees = oracles.flatten(source), oracles.flatten(donor)
    child = offspring(variation.CROSS, *trees, grammar(layout.MAX_DEPTH, 2), np.array([seed], np.uint64))
    assert is_graft(source, oracles.nest(child))


@given(oracles.expressions(3, max_leaves=20))
def test_layout_round_trips_and_measures_depth(expression):
    nodes = oracles.flatten(expression)
    assert oracles.nest(nodes) == expression
    assert layout.depth(nodes, len(nodes)) == oracles.depth(expression)
    assert layout.subtree_start(nodes, len(nodes) - 1) == 0
