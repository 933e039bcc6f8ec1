import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmegp._runtime.jit import kernel
from fastmegp.model.columns import Input, Scaled
from fastmegp.model.program import Program
from fastmegp.trees import machine
from fastmegp.trees.operators import INSTRUCTIONS
from fastmegp.trees.simd import padded
from tests import oracles

evaluate = kernel(machine.evaluate, strict=True)


def in_float32(expression, columns):
    rows, nodes = padded(columns.shape[1]), oracles.flatten(expression)
    arena = np.zeros((len(columns) + 1) * rows + machine.STACK_SIZE, np.float32)
    arena[: len(columns) * rows].reshape(-1, rows)[:, : columns.shape[1]] = columns
    start = evaluate(nodes, len(nodes), arena, rows, rows, len(columns) * rows, np.zeros(machine.STACK_SLOTS, np.int64))
    return arena[start:][: columns.shape[1]]


def in_float64(expressions, columns):
    inputs, recipes = [Input("x")] * len(columns), [Scaled(i, 0.0, 1.0) for i in range(len(columns))]
    bounds = np.tile([-np.inf, np.inf], (len(expressions), 1))
    return Program(inputs, recipes, list(map(oracles.flatten, expressions)), bounds).terms(columns.T)


def wobble(expression, columns, size):
    """How far the result moves when every value on the way is off by `size`: rounding cannot be held to less."""
    rng = np.random.default_rng(0)

    def noisy(part):
        children = [noisy(child) for child in part[1:] if isinstance(child, tuple)]
        if not children:
            return oracles.evaluate(part, columns)
        flat = (part[0], *[("column", i) for i in range(len(children))], *part[1 + len(children) :])
        exact = oracles.evaluate(flat, np.array(children))
        return exact + size * (1 + abs(exact)) * rng.choice([-1, 1], len(exact))

    return np.max([abs(noisy(expression) - oracles.evaluate(expression, columns)) for _ in range(6)], axis=0)


@given(oracles.expressions(3), st.sampled_from([1, 63, 64, 65, 1025, 2100]))
def test_stack_machine_equals_recursion(expression, rows):
    columns = np.random.default_rng(rows).uniform(-2, 2, (3, rows)).astype(np.float32)
    expected = oracles.evaluate(expression, columns)
    error = abs(in_float32(expression, columns) - expected)
    assert np.all((error <= 1e-6 * (1 + abs(expected)) + wobble(expression, columns, 5e-6)) | (abs(expected) > 1e18))


@given(st.lists(oracles.expressions(3), min_size=1, max_size=5), st.sampled_from([1, 255, 257, 700]))
def test_register_program_equals_recursion(expressions, rows):
    expressions += [("mul", a, b) for a in expressions for b in expressions]  # shared subtrees
    columns = np.random.default_rng(rows).uniform(-2, 2, (3, rows))
    for expression, values in zip(expressions, in_float64(expressions, columns), strict=True):
        expected = oracles.evaluate(expression, columns)
        assert np.all(abs(values - expected) <= 1e-13 * (1 + abs(expected)) + wobble(expression, columns, 1e-12))


def test_every_operator_has_an_oracle():
    special = {"column", "constant", "affine", "ramp", "add_square"}
    assert {entry.name for entry in INSTRUCTIONS} == special | set(oracles.UNARY) | set(oracles.BINARY)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "exp", "log"])
@pytest.mark.parametrize("limit", [1e-3, 4, 100, 1e6])
def test_vector_maths_stay_within_their_stated_error(name, limit):
    columns = np.random.default_rng(0).uniform(-limit, limit, (1, 20_000)).astype(np.float32)
    expression = (name, ("column", 0))
    exact = oracles.evaluate(expression, columns)
    scale = exact if name == "exp" else np.maximum(1, abs(exact))
    assert np.max(abs(in_float32(expression, columns) - exact) / scale) < 5e-7
    assert np.max(abs(in_float64([expression], columns.astype(np.float64))[0] - exact) / scale) < 2e-15


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "exp"])
def test_guarded_functions_are_finite_for_any_argument(name):
    columns = np.array([[np.inf, -np.inf, np.nan, 3e38, -3e38, 0]], np.float32)
    assert np.isfinite(in_float32((name, ("column", 0)), columns)).all()
