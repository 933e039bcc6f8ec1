"""What is proved must hold on a grid, and familiar laws must be provable."""

import numpy as np
import pytest
from hypothesis import given, settings

from fastmegp.expressions.analysis import Interval
from fastmegp.model.columns import Input
from fastmegp.symbolic.proofs import finite, monotonic, nonnegative, ranges_of

from ..expressions.test_analysis import BOXES, A, B, on_grid, read
from ..oracles import mathematics

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@settings(max_examples=300)
@given(mathematics(), BOXES)
def test_what_is_proved_holds_at_every_point(expression, box):
    values = on_grid(expression, box)
    slack = 1e-9 * (1 + abs(values).max())
    assert not finite(expression, box.get) or np.isfinite(values).all()
    assert not nonnegative(expression, box.get) or values.min() >= -slack
    for direction in (1, -1) if np.isfinite(values).all() else ():
        assert not monotonic(expression, 0, direction, box.get) or (direction * np.diff(values, axis=0)).min() >= -slack


@pytest.mark.parametrize(
    ("text", "low", "high", "expected"),
    [
        ("212 * a / (0.06 + a)", 0, 50, (True, True, True)),
        ("1 - a**2 / (b + a**2)", 0, 50, (True, True, False)),
        ("1 / (a**2 - 2 * a + 1.5)", -3, 3, (True, True, False)),
        ("a * exp(-a / 5)", 0, 4, (True, True, True)),
        ("a * exp(-a / 5)", 0, 6, (True, True, False)),
        ("exp(a) / (1 + exp(a)) - 0.1", -3, 1, (True, False, True)),
        ("a / (0.7312 - a)", 0, 1, (False, False, False)),
        ("sqrt(a * a - 1e-6)", -1, 1, (False, False, False)),
        ("b", -1, 1, (True, True, True)),
    ],
)
def test_familiar_shapes_are_finite_nonnegative_and_rising(text, low, high, expected):
    expression, ranges = read(text), {A: Interval(low, high), B: Interval(1, 2)}.get
    found = finite(expression, ranges), nonnegative(expression, ranges), monotonic(expression, 0, 1, ranges)
    assert found == expected


def test_ranges_hold_fills_gaps_and_every_value_of_a_lookup():
    ranges = ranges_of(np.array([[1.0, 0], [np.nan, 1], [2, 0]]), (Input("a", fill=5.0), Input("b", ("p", "q"))))
    leaves = A, ("gap", 0), ("lookup", 1, ((0, 3.0), (1, 4.0)), -1.0)
    assert list(map(ranges, leaves)) == [Interval(1, 5), Interval(0, 1), Interval(-1, 4)]
