"""Each operator's rules against SymPy, against sampling and against a change of units."""

import itertools
import subprocess
import sys

import numba
import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastmegp.expressions.analysis import Interval, bounds, gradient, trend
from fastmegp.expressions.expression import evaluate, number
from fastmegp.expressions.notation import Text, to_sympy
from fastmegp.expressions.operators import OPERATORS
from fastmegp.expressions.parsing import parse
from fastmegp.model.columns import Input

from ..oracles import MATHS, mathematics, value_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INPUTS = (Input("a"), Input("b"))
A, B = ("input", 0), ("input", 1)
ENDS = st.integers(-12, 12).map(lambda i: i / 4)
INTERVALS = st.tuples(ENDS, ENDS).map(lambda ends: Interval(*sorted(ends)))
BOXES = st.fixed_dictionaries({A: INTERVALS, B: INTERVALS})


def read(text):
    return parse(text, {"a": A, "b": B}.__getitem__)


def derivative(expression, variable, leaf):
    return gradient(expression, [A, B], leaf)[1][variable[1]]


def dimension(expression, leaf):
    """Return the result's exponents of the base units, given each leaf's, or None if the units are inconsistent."""
    if (operator := OPERATORS.get(expression[0])) is None:
        return leaf(expression)
    operands = [dimension(operand, leaf) for operand in expression[1:]]
    if any(operand is None for operand in operands):
        return None
    if operator.symbol == "^" and expression[2][0] == "number":
        operands.append(expression[2][1])
    result, *zeros = operator.units(*operands)
    return result if np.allclose(zeros, 0, atol=1e-9) else None


def alone(symbol):
    return (symbol, A, B)[: 1 + OPERATORS[symbol].arity]


def on_grid(expression, box, steps=61):
    a, b = np.meshgrid(*(np.linspace(box[x].low, box[x].high, steps) for x in (A, B)), indexing="ij")
    return evaluate(expression, {A: a, B: b}.get) + 0 * a


def test_every_operator_has_an_oracle():
    assert {symbol: entry.arity for symbol, entry in OPERATORS.items()} == {s: n for s, (n, _) in MATHS.items()}


@pytest.mark.parametrize("symbol", OPERATORS)
def test_value_and_derivative_equal_the_oracle_and_sympy(symbol):
    expression, leaf = alone(symbol), {A: np.float64(0.3), B: np.float64(1.7)}.get
    assert evaluate(expression, leaf) == pytest.approx(value_of(expression, [0.3, 1.7]), rel=1e-14)
    real = {sympy.Symbol(name): sympy.Symbol(name, real=True) for name in "ab"}
    exact, point = to_sympy(expression, INPUTS).subs(real), dict(zip(real.values(), [0.3, 1.7], strict=True))
    for variable, name in zip((A, B), real.values(), strict=True):
        assert derivative(expression, variable, leaf) == pytest.approx(float(exact.diff(name).subs(point)), rel=1e-12)


@settings(max_examples=300)
@given(mathematics(), st.integers(0, 2**32))
def test_derivatives_equal_finite_differences(expression, seed):
    a, b = np.random.default_rng(seed).uniform(-2, 2, 2)
    low, middle, high = (value_of(expression, [a + step, b]) for step in (-1e-6, 0, 1e-6))
    slope = derivative(expression, A, {A: a, B: b}.get)
    # A kink or a steep bend gives no reference.
    if abs(middle) < 1e3 and abs(high + low - 2 * middle) < 1e-10:
        assert slope == pytest.approx((high - low) / 2e-6, rel=1e-4, abs=1e-4)


@settings(max_examples=300)
@given(mathematics(), BOXES)
def test_proved_ranges_and_trends_hold_at_every_point(expression, box):
    found, values = bounds(expression, box.get), on_grid(expression, box)
    slack = 1e-9 * (1 + abs(values).max())
    if found is not None:
        assert found.low - slack <= values.min() and values.max() <= found.high + slack
    if (direction := trend(expression, A, box.get)) is not None:
        steps = np.diff(values, axis=0)
        assert (direction < 0 or steps.min() >= -slack) and (direction > 0 or steps.max() <= slack)


@pytest.mark.parametrize("symbol", OPERATORS)
def test_one_operator_has_its_exact_range_and_trend(symbol):
    sides = [Interval(*ends) for ends in [(0.25, 0.75), (-0.75, -0.25), (-1, 1), (0, 4), (-4, 0), (2, 2), (-1, -1)]]
    for box in (dict(zip((A, B), pair, strict=True)) for pair in itertools.product(sides, sides)):
        found, values = bounds(alone(symbol), box.get), on_grid(alone(symbol), box, 201)
        assert (found is not None) == np.isfinite(values).all(), box
        if found is not None:
            assert_allclose([found.low, found.high], [values.min(), values.max()], atol=1e-3)
            if box[A].low * box[A].high > 0 and np.diff(values, axis=0).all():
                (sign,) = np.unique(np.sign(np.diff(values, axis=0)))
                assert trend(alone(symbol), A, box.get) == sign, box


@pytest.mark.parametrize(
    ("text", "low", "high", "direction"),
    [
        ("sqrt(a)", 0, 4, 1),
        ("b * exp(-300 / a)", 250, 400, 1),
        ("b / (1 + exp(2 * a))", -9, 9, -1),
        ("a**3 + min(max(a, 0), 1)", -2, 2, 1),
        ("b * a / (0.001 + a)", 0, 900, 1),
        ("7 - a**2.5 / (b + a**2.5)", 0, 900, -1),
        ("a / (1 + a**2)", 0, 900, None),
        ("log(b)", -1, 1, 0),
        ("a**2", -1, 1, None),
        ("1 / a", -1, 1, None),  # Its derivative is negative on both sides of the pole.
        ("tanh(a / a)", 0, 1, None),
    ],
)
def test_trends_of_familiar_shapes(text, low, high, direction):
    assert trend(read(text), A, {A: Interval(low, high), B: Interval(1, 2)}.get) == direction


@settings(max_examples=500)
@given(mathematics(max_leaves=4), st.lists(st.integers(-1, 1), min_size=4, max_size=4))
def test_consistent_units_mean_that_the_choice_of_unit_does_not_matter(expression, exponents):
    units = dict(zip((A, B), np.reshape(exponents, (2, 2)), strict=True))
    if (result := dimension(expression, lambda leaf: units.get(leaf, np.zeros(2)))) is not None:
        change, point = np.array([4.0, 0.25**3]), {A: 0.3, B: 0.7}
        before = value_of(expression, list(point.values()))
        after = value_of(expression, [x * np.prod(change ** units[leaf]) for leaf, x in point.items()])
        assert_allclose(after, before * np.prod(change**result), rtol=1e-9)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("sqrt(a / b) * b**2", [0.5, 1.5]), ("abs(-a) - max(a, a) + min(a, a)", [1, 0]), ("2 ** atan(a / a)", [0, 0])]
    + [(text, None) for text in ("a + b", "a - 1", "exp(a)", "2**a", "a ** (b / b)", "b * log(a)")],
)
def test_units_of_metres_and_seconds(text, expected):
    result = dimension(read(text), lambda leaf: np.array([leaf == A, leaf == B], float))
    assert (result if result is None else result.tolist()) == expected


def test_values_and_slopes_compile_in_a_kernel():
    for symbol in "^", "asin":
        entry, operands = OPERATORS[symbol], (0.3, 1.7)[: OPERATORS[symbol].arity]
        y = entry.value(*operands)
        assert_allclose(numba.njit(entry.slopes)(*operands, y), entry.slopes(*operands, y))


@given(mathematics())
def test_printed_text_parses_back(expression):
    assert_allclose(value_of(read(Text(INPUTS)(expression)), [0.3, 0.7]), value_of(expression, [0.3, 0.7]), rtol=1e-12)
    assert read("-2 * a") == ("*", number(-2), A)


@pytest.mark.parametrize("text", ["a ^ 2", "open('f')", "a.real", "sin(a, b)", "'a'", "a +", "", "(" * 500, "9" * 400])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="cannot read"):
        read(text)


def test_the_package_needs_only_numpy():
    code = "import sys, fastmegp.expressions.analysis, fastmegp.expressions.notation\n"
    code += "import fastmegp.expressions.parsing; assert not {'numba', 'sklearn', 'scipy', 'sympy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
