from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastmegp.evolution.bumps import MAX_READ, Sum
from fastmegp.expressions.parsing import parse
from fastmegp.model import shapley
from fastmegp.model.columns import Input, Missing, Ranked, Scaled
from fastmegp.model.formula import values_on
from fastmegp.model.model import Model
from fastmegp.model.shapley import terms
from fastmegp.model.shapley.walks import MAX_EXACT, walk

from ..oracles import expressions, flatten

RNG = np.random.default_rng(0)


def brute_force(function, table, reference):
    """Shapley's own formula, over every coalition."""
    count = table.shape[1]

    def worth(members):
        return np.mean([function(np.where(np.isin(range(count), members), table, row)) for row in reference], axis=0)

    worths = {members: worth(members) for size in range(count + 1) for members in combinations(range(count), size)}
    values = np.zeros((len(table), count, worths[()].shape[1]))
    for members, without in worths.items():
        for i in set(range(count)) - set(members):
            values[:, i] += (worths[tuple(sorted((*members, i)))] - without) / (count * comb(count - 1, len(members)))
    return values


def model_of(trees, count, bounds=(-7.0, 9.0), extra=()):
    inputs = tuple(Input(f"x{i}") for i in range(count))
    columns = (*(Scaled(i, 0.1, 1.5) for i in range(count)), *extra)
    weights = np.random.default_rng(1).normal(size=(len(trees), 2))
    return Model(inputs, columns, tuple(trees), np.tile(bounds, (len(trees), 1)), weights, np.zeros(2))


def bumps(columns, count):
    return Sum(
        RNG.normal(size=(columns, count)), RNG.random((columns, count)) * 3 / columns**0.5, np.ones(count), None
    ).trees()


@given(st.lists(expressions(6), min_size=1, max_size=4))
def test_trees_match_brute_force(drawn):
    model = model_of(list(map(flatten, drawn)), 4, extra=(Missing(0), Ranked(1, (-1.0, 0.0, 2.0), (0.0, 0.8, 1.0))))
    table, reference = np.split(np.random.default_rng(2).normal(size=(7, 4)), [5])
    table[0, 0] = np.nan
    assert_allclose(shapley.of_model(model, table, reference), brute_force(model.sums, table, reference), atol=1e-11)


@pytest.mark.parametrize(("count", "bounds"), [(1, (0, 1)), (4, (0, 1)), (7, (0, 1)), (4, (0.0, 0.2))])
def test_bumps_match_brute_force(count, bounds):
    model = model_of(bumps(count + 1, 5), count, bounds, extra=(Ranked(0, (-1.0, 2.0), (0.0, 1.0)),))
    table, reference = RNG.normal(size=(300, count)), RNG.normal(size=(2, count))
    assert [group.func.__name__ for group in terms._groups(model)] == ["play_bumps" if bounds[1] == 1 else "play_trees"]
    values = shapley.of_model(model, table, reference, threads=2)
    assert_allclose(values, brute_force(model.sums, table, reference), atol=1e-12)


def test_the_widest_bumps_match_the_sum_over_coalitions_of_each_size():
    centres, slopes = RNG.normal(size=(MAX_READ, 1)), RNG.random((MAX_READ, 1)) * 0.5
    model, rows = (
        model_of(Sum(centres, slopes, np.ones(1), None).trees(), MAX_READ, (0, 1)),
        RNG.normal(size=(2, MAX_READ)),
    )
    rounded = [np.rint(x[:, 0] * 2**16) / 2**16 for x in (slopes, -slopes * centres)]
    own, other = np.exp(-(((rows - 0.1) / 1.5 * rounded[0] + rounded[1]) ** 2))
    expected = []
    for i in range(MAX_READ):
        by_size = np.ones(1)
        for j in set(range(MAX_READ)) - {i}:
            by_size = np.convolve(by_size, [other[j], own[j]])
        expected.append(
            (own[i] - other[i]) * sum(x / (MAX_READ * comb(MAX_READ - 1, size)) for size, x in enumerate(by_size))
        )
    assert_allclose(shapley.of_model(model, rows[:1], rows[1:])[0], np.outer(expected, model.weights), atol=1e-14)


def test_a_tree_of_many_inputs_adds_up_and_is_exact_for_pairs():
    count, tree = MAX_EXACT + 1, ("column", 0)
    for i in range(1, count, 2):
        tree = "add", tree, ("mul", ("column", i), ("column", i + 1))
    table, reference = RNG.normal(size=(3, count)), RNG.normal(size=(1, count))
    pairs, curved = model_of([flatten(tree)], count, (-99, 99)), model_of([flatten(("sin", tree))], count)
    assert len(walk(count).flips) < 2**count
    assert_allclose(shapley.of_model(pairs, table, reference), brute_force(pairs.sums, table, reference), atol=1e-12)
    change = curved.sums(table) - curved.sums(reference)
    assert_allclose(shapley.of_model(curved, table, reference).sum(axis=1), change, atol=1e-12)


def test_formulas_match_brute_force():
    inputs = tuple(map(Input, "abcd"))
    law = parse("3 - a * exp(b / c) - (sin(a) - b * b) + sqrt(c)", lambda name: ("input", "abcd".index(name)))
    table, reference = np.split(RNG.uniform(1, 2, (9, 4)), [6])
    expected = brute_force(lambda rows: values_on(law, rows, inputs)[:, None], table, reference)
    assert_allclose(shapley.of_formula(law, inputs, table, reference), expected, atol=1e-12)
