"""The search's kernels against a plain reading of the same formulas, in the operators of `expressions`."""

import math
from functools import cache, reduce

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastmegp._runtime.clock import Clock
from fastmegp._runtime.jit import kernel
from fastmegp.expressions.analysis import gradient
from fastmegp.expressions.expression import evaluate, number, total, walk
from fastmegp.expressions.parsing import parse
from fastmegp.model.columns import Input
from fastmegp.symbolic.epochs import Epoch, Searcher
from fastmegp.symbolic.finishing import _tidy
from fastmegp.symbolic.fitting import BASE, RESIDUAL, SLOPE, VALUE, fit, make_rows
from fastmegp.symbolic.problem import Problem
from fastmegp.symbolic.shapes import ATAN, EXP, QUICK_POWERS, SHAPES, SUM
from fastmegp.symbolic.structure import MAX_NODES, NODE, ROOM, TERM, measure, normalise
from fastmegp.symbolic.variables import variables
from fastmegp.symbolic.variation import Move, vary
from fastmegp.symbolic.writing import SIMPLE, Writer

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

N = 37  # rows, which do not fill whole vectors
_RNG = np.random.default_rng(0)
X = np.array([_RNG.uniform(0.5, 1.5, N), _RNG.uniform(0.2, 2, N), _RNG.uniform(0.3, 1, N) * _RNG.choice([-1, 1], N)])
Y, WEIGHTS = _RNG.uniform(1, 3, N), _RNG.uniform(0.5, 2, N)
LEAVES = [("input", j) for j in range(len(X))]

# A sum is a list of terms. A term is (coefficient, exponents, factors), and a factor is (shape, power, sum).
_COEFFICIENTS = st.sampled_from([1.0, 0.5, 0.3, 0.7, 1.3, 2.0, -1.0, -0.4, -1.7])
_ROOTS = st.sampled_from([0, 0, 0, 1, 1, -1, 2, 0.5, -0.5, 1.37])
_EXPONENTS = st.tuples(_ROOTS, _ROOTS, st.sampled_from([0, 0, 0, 1, -1, 2, 3]))  # The last input changes sign.
_SHAPES = st.just(SUM) | st.just(EXP) | st.integers(0, len(SHAPES) - 1)
_POWERS = st.sampled_from([1.0, 1.0, 1.0, -1.0, -1.0, *QUICK_POWERS, -2.0, 3.0, 0.8])


def sums(depth):
    factors = st.lists(st.tuples(_SHAPES, _POWERS, sums(depth - 1)), max_size=depth) if depth else st.just([])
    return st.lists(st.tuples(_COEFFICIENTS, _EXPONENTS, factors), min_size=1, max_size=2 + (depth == 2))


def laid_out(terms):
    """The nodes of a sum, in order. An exponent or a power that is no multiple of a half is a fitted one."""
    nodes, count = np.zeros(ROOM, NODE), 0

    def add(parent, shape, value, children, exponents=()):
        nonlocal count
        node, own, count = nodes[count], count, count + 1
        node["parent"], node["shape"], node["value"] = parent, shape, value
        node["exponents"][: len(exponents)] = exponents
        node["free"] = sum(bool(e % 0.5) << j for j, e in enumerate(exponents if shape == TERM else [value]))
        for child in children:
            add(own, *child) if shape == TERM else add(own, TERM, child[0], child[2], child[1])
        node["end"] = count

    add(0, SUM, 1.0, terms)
    return nodes


def children(nodes, i):
    return [k for k in range(1, nodes[0]["end"]) if nodes[k]["parent"] == i]


def plainly(nodes, i=0):
    """The oracle: an expression in which each coefficient, power and exponent is the constant (node, input or -1)."""
    node, parts = nodes[i], [plainly(nodes, k) for k in children(nodes, i)]
    if node["shape"] == TERM:
        powers = [("^", leaf, ("constant", (i, j))) for j, leaf in enumerate(LEAVES) if node["exponents"][j]]
        return reduce(lambda a, b: ("*", a, b), powers + parts, ("constant", (i, -1)))
    inside = total(parts or [number(0)])
    return ("^", parse(SHAPES[node["shape"]].formula, lambda _: inside), ("constant", (i, -1))) if i else inside


def reader(nodes, columns=X):
    def read(leaf):
        if leaf[0] == "input":
            return columns[leaf[1]]
        i, j = leaf[1]
        return nodes[i]["value"] if j < 0 else nodes[i]["exponents"][j]

    return read


def values_of(nodes, columns=X):
    return evaluate(plainly(nodes), reader(nodes, columns)) + np.zeros(columns.shape[1])


def tame(nodes):
    """Whether every part has a modest value on every row. Elsewhere a kernel may give anything."""
    parts = (evaluate(part, reader(nodes)) for part in walk(plainly(nodes)))
    return nodes[0]["end"] <= MAX_NODES and all(np.all(abs(values) < 1e3) for values in parts)


def reads_an_input_everywhere(nodes):
    """The search drops a function of a constant, and leaves it to the next fit to make up for it."""
    factors = (i for i in range(1, nodes[0]["end"]) if nodes[i]["shape"] != TERM)
    return all(np.ptp(evaluate(plainly(nodes, i), reader(nodes))) > 1e-6 for i in factors)


FORMULAS = sums(2).map(laid_out).filter(tame)


def assert_ordered(nodes):
    """Terms and sums alternate, no sum is empty, and each node's descendants follow it up to its `end`."""

    def last(i):
        at = i + 1
        assert nodes[i]["shape"] == TERM or (0 <= nodes[i]["shape"] < len(SHAPES) and children(nodes, i))
        for k in children(nodes, i):
            assert k == at
            assert (nodes[k]["shape"] == TERM) != (nodes[i]["shape"] == TERM)
            at = last(k)
        assert nodes[i]["end"] == at
        return at

    assert not nodes["exponents"][: last(0), len(X) :].any()


@cache
def searcher():
    inputs = tuple(Input(name) for name in "abc")
    problem = Problem(table=X.T, inputs=inputs, y=X[0] / (0.3 + X[1]) + np.exp(X[2]) + Y / 50, weights=WEIGHTS)
    return Searcher(problem, variables(problem), 0, Clock(), False)


@kernel
def _normalised(nodes, spare, inputs):
    normalise(nodes, spare, inputs)
    return measure(nodes, inputs)


@kernel
def _varied(nodes, donor, move, grammar, rows, state):
    return vary(nodes, donor, move, grammar, rows, state)


def normalised(nodes):
    nodes = nodes.copy()
    nodes[0]["size"] = _normalised(nodes, np.zeros(ROOM, NODE), searcher().inputs)
    return nodes


def on_rows(nodes, iterations=0, logarithmic=False, columns=X):
    count = columns.shape[1]
    rows = make_rows(columns, np.resize(Y, count), np.resize(WEIGHTS, count), logarithmic)
    return rows, fit(nodes, rows, iterations, 1e-12, np.inf)


@pytest.mark.parametrize("power", [1.0, *QUICK_POWERS, 3.0, -3.0, 4.0, 1.5, -0.8])
@pytest.mark.parametrize("shape", range(len(SHAPES)), ids=[shape.formula for shape in SHAPES])
def test_a_shape_and_its_slope_are_those_of_its_formula(shape, power):
    a = np.concatenate([np.linspace(-0.995, 0.995, 40), np.geomspace(1.1, 9, 12), -np.geomspace(1.1, 9, 12)])
    rows, _ = on_rows(laid_out([(1.0, (), [(shape, power, [(1.0, (1,), [])])])]), columns=a[None])
    formula = "^", parse(SHAPES[shape].formula, lambda _: LEAVES[0]), number(power)
    value, (slope,) = gradient(formula, LEAVES[:1], lambda _: a)
    defined = np.isfinite(value) & np.isfinite(slope)
    assert defined.sum() >= 12
    assert_allclose(rows.work[VALUE, 2, : len(a)][defined], value[defined], rtol=1e-11, atol=1e-14)
    assert_allclose(rows.work[SLOPE, 2, : len(a)][defined], (slope + 0 * a)[defined], rtol=1e-11, atol=1e-14)


def test_the_arctangent_has_full_precision_at_every_size():
    a = np.concatenate([[0.0], np.geomspace(1e-150, 1e150, 301), np.linspace(0, 20, 700)])
    a = np.concatenate([a, -a])
    rows, _ = on_rows(laid_out([(1.0, (), [(ATAN, 1.0, [(1.0, (1,), [])])])]), columns=a[None])
    assert_allclose(rows.work[VALUE, 2, : len(a)], list(map(math.atan, a)), rtol=2e-15)


@pytest.mark.parametrize("exponent", [1, 2, 7, 12, 0.5, 1.37, 13, -13])
def test_a_monomial_is_a_power_of_its_input(exponent):
    a = np.array([0.0, 0.01, 0.9, 1.0, 30.0][exponent < 0 :] + [-0.7, -3.0] * (exponent in range(13)))
    rows, _ = on_rows(laid_out([(1.0, (exponent,), [])]), columns=a[None])
    assert_allclose(rows.work[VALUE, 0, : len(a)], a**exponent, rtol=1e-13, atol=1e-20)


@settings(max_examples=100)
@given(FORMULAS, st.booleans())
def test_the_loss_and_the_jacobian_are_those_of_the_formula(nodes, logarithmic):
    rows, loss = on_rows(nodes, logarithmic=(logarithmic := logarithmic and values_of(nodes).min() > 1e-6))
    places = [(i, -1) for i in range(1, nodes[0]["end"]) if nodes[i]["shape"] == TERM or nodes[i]["free"]]
    places += [(i, j) for i, _ in places for j in range(len(X)) if nodes[i]["exponents"][j] % 0.5]
    places.sort()
    listed = rows.constants[: len(places)]
    assert listed[["node", "input"]].tolist() == places
    assert rows.constants[len(places)]["node"] == 0

    value, slopes = gradient(plainly(nodes), [("constant", place) for place in places], reader(nodes))
    weights = WEIGHTS / np.linalg.norm(WEIGHTS * Y)
    errors = weights * (Y * np.log(Y / value) if logarithmic else Y - value)
    slopes = np.array([slope * weights * (Y / value if logarithmic else 1) for slope in slopes])
    assert_allclose(rows.work[VALUE, 0, :N], value, rtol=1e-9, atol=1e-10)
    assert_allclose(rows.jacobian[RESIDUAL, :N], errors, rtol=1e-8, atol=1e-10)
    assert loss == pytest.approx(errors @ errors, rel=1e-8)
    assume(np.all(abs(slopes) < 1e3))
    assert_allclose(rows.jacobian[: len(places), :N], slopes, rtol=1e-7, atol=1e-9)
    assert_allclose(listed["gradient"], slopes @ errors, rtol=1e-6, atol=1e-8)
    assert_allclose(np.tril(listed["products"][:, : len(places)]), np.tril(slopes @ slopes.T), rtol=1e-6, atol=1e-8)


@given(FORMULAS, st.integers(1, 30))
def test_a_fit_reports_its_loss_and_never_raises_it(nodes, iterations):
    before = on_rows(nodes)[1]
    rows, loss = on_rows(nodes, iterations)
    assert loss <= before * (1 + 1e-12)
    assume(tame(nodes))
    assert_allclose(rows.work[VALUE, 0, :N], values_of(nodes), rtol=1e-6, atol=1e-8)
    assert loss == pytest.approx(np.sum(((Y - values_of(nodes)) * rows.weights[:N]) ** 2), rel=1e-6)


@given(st.lists(_EXPONENTS.filter(lambda exponents: 1.37 not in exponents), min_size=1, max_size=5))
def test_a_sum_of_monomials_is_fitted_by_least_squares_at_once(monomials):
    on_rows(nodes := laid_out([(1.0, exponents, []) for exponents in monomials]), 1)
    design = np.array([np.prod(X.T ** np.array(exponents), axis=1) for exponents in monomials]).T
    assert_allclose(values_of(nodes), design @ np.linalg.lstsq(design * WEIGHTS[:, None], Y * WEIGHTS)[0], atol=1e-6)


def test_a_fit_finds_inner_constants_exponents_and_powers():
    def law(a, b, c, exponent, power):
        return laid_out(
            [(a, (exponent,), [(SUM, power, [(b, (), []), (1.0, (0, 1), [])]), (EXP, 1, [(c, (0, 0, 1), [])])])]
        )

    truth, nodes = law(2.0, 0.6, -0.9, 1.37, -0.8), law(1.0, 1.0, -0.2, 1.1, -1.1)
    nodes[4]["pinned"] = 1
    assert fit(nodes, make_rows(X, values_of(truth), WEIGHTS), 60, 1e-12, np.inf) < 1e-20
    assert_allclose(nodes["value"], truth["value"], rtol=1e-7)
    assert_allclose(nodes["exponents"], truth["exponents"], rtol=1e-7)


@settings(max_examples=150)
@given(FORMULAS.filter(reads_an_input_everywhere))
def test_normalising_keeps_the_values_and_is_done_in_one_go(nodes):
    assert_ordered(after := normalised(nodes))
    assert after[0]["end"] <= nodes[0]["end"]
    assume(tame(after))
    # The root of a square becomes the thing itself, which is the same only where that is positive.
    rows = X[2] > 0 if (nodes["value"][nodes["shape"] == SUM] % 1).any() else slice(None)
    assert_allclose(values_of(after)[rows], values_of(nodes)[rows], rtol=1e-8, atol=1e-9)
    assert normalised(after)[0][["end", "size", "key"]].tolist() == after[0][["end", "size", "key"]].tolist()


@given(st.lists(st.tuples(_COEFFICIENTS, _EXPONENTS), min_size=2, max_size=4, unique_by=lambda term: term[1]))
def test_a_key_tells_structures_apart_whatever_their_order_and_constants(terms):
    def key(terms, shape=ATAN):
        return normalised(laid_out([(1.0, (), [(shape, 1.0, [(*term, []) for term in terms])])]))[0]["key"]

    assert key(terms) == key([(3 * coefficient, exponents) for coefficient, exponents in reversed(terms)])
    assert len({key(terms), key(terms[1:]), key(terms, ATAN + 1)}) == 3


@pytest.mark.parametrize("move", list(Move), ids=lambda move: move.name)
@settings(max_examples=10)
@given(FORMULAS.map(normalised).filter(lambda nodes: nodes[0]["end"] > 1), FORMULAS)
def test_every_move_leaves_a_formula(move, parent, donor):
    rows = make_rows(X, Y, WEIGHTS)
    for seed in range(8):
        nodes = parent.copy()
        screened = _varied(nodes, donor, int(move), searcher().grammar, rows, np.array([seed], np.uint64))
        assert nodes[0]["end"] <= ROOM
        assert np.count_nonzero(nodes["pinned"][: nodes[0]["end"]]) == screened
        if (after := normalised(nodes))[0]["end"] > 1:
            assert_ordered(after)
        if move == Move.EXPAND and tame(after) and reads_an_input_everywhere(parent):
            assert_allclose(values_of(after), values_of(parent), rtol=1e-8, atol=1e-9)


def test_an_epoch_puts_forward_formulas_with_their_true_losses():
    search = searcher()
    hall, checked = search.halls[0], 0
    for nodes in search.run(Epoch(index=2, hall=hall, work=3e7, seeds=hall.formulas))[0]:
        assert_ordered(nodes)
        errors = (search.y - values_of(nodes, search.values)) * hall.rows.weights[:N]
        if np.isfinite(errors).all():
            assert nodes[0]["loss"] == pytest.approx(errors @ errors, rel=1e-5)
            checked += 1
    assert checked > 5


@settings(max_examples=150)
@given(FORMULAS.filter(reads_an_input_everywhere).map(normalised).filter(tame), st.booleans(), st.booleans())
def test_the_written_formula_is_the_one_that_was_fitted(nodes, tidied, snapped):
    nodes, expected = nodes[: nodes[0]["end"]], values_of(nodes)
    assume(nodes["value"].all() and reads_an_input_everywhere(nodes))
    if tidied:
        _tidy(nodes, on_rows(nodes)[0], N)
        assert_allclose(values_of(nodes), expected, rtol=1e-8, atol=1e-9)
    terms = np.flatnonzero(nodes["shape"] == TERM).tolist()
    sizes, twins = abs(nodes["value"]).tolist(), {}
    for i in terms if snapped else ():
        nodes[i]["pinned"] |= sizes[i] in SIMPLE
        if (first := next(k for k in terms if sizes[k] == sizes[i])) < i:
            twins[i] = first
    shape, constants = Writer(nodes, LEAVES, twins, on_rows(nodes)[0].work[BASE, :, :N]).write()
    written = evaluate(shape, lambda leaf: constants[leaf[1]] if leaf[0] == "constant" else X[leaf[1]])
    assert_allclose(written + 0 * expected, expected, rtol=1e-8, atol=1e-9)
    assert all(value >= 0 for value in constants.values())
