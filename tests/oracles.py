"""Slow, obvious versions of the kernels. They share only the node layout with the product."""

import math
import operator

import numpy as np
from hypothesis import strategies as st

from fastmegp.trees.layout import column_node, column_of, constants, make_node, opcode
from fastmegp.trees.operators import INSTRUCTIONS, OPCODES

UNARY = {
    "sin": lambda a: np.sin(np.clip(a, -1e6, 1e6)),
    "cos": lambda a: np.cos(np.clip(a, -1e6, 1e6)),
    "abs": np.abs,
    "neg": np.negative,
    "square": np.square,
    "sqrt": lambda a: np.sqrt(abs(a)),
    "log": lambda a: np.log(np.maximum(abs(a), 1e-9)),
    "exp": lambda a: np.exp(np.clip(a, -30, 30)),
    "tanh": np.tanh,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "aq": lambda a, b: a / np.sqrt(1 + b * b),
    "max": np.maximum,
    "min": np.minimum,
    "div": lambda a, b: a * b / np.maximum(b * b, 1e-18),
}


def expressions(columns, max_leaves=8):
    """Trees as nested tuples."""
    number = st.integers(-16, 16).map(lambda i: i / 8)
    leaves = st.tuples(st.just("column"), st.integers(0, columns - 1)) | st.tuples(st.just("constant"), number)
    return st.recursive(
        leaves,
        lambda inner: (
            st.tuples(st.sampled_from(sorted(BINARY)), inner, inner)
            | st.tuples(st.sampled_from(sorted(UNARY)), inner)
            | st.tuples(st.sampled_from(["affine", "ramp"]), inner, number, number).filter(lambda e: e[2] != e[3])
            | st.tuples(st.just("add_square"), inner, inner, number, number)
        ),
        max_leaves=max_leaves,
    )


# The unguarded operators of expressions, each with its arity.
MATHS = {"+": (2, operator.add), "-": (2, operator.sub), "*": (2, operator.mul), "/": (2, operator.truediv)}
MATHS |= {"^": (2, math.pow), "max": (2, max), "min": (2, min), "neg": (1, operator.neg), "abs": (1, abs)}
MATHS |= {name: (1, getattr(math, name)) for name in ("sqrt", "exp", "log", "sin", "cos", "tanh")}
MATHS |= {name: (1, getattr(math, name)) for name in ("asin", "acos", "atan")}


def mathematics(max_leaves=6):
    """Expressions of two inputs."""
    leaves = st.tuples(st.just("input"), st.integers(0, 1)) | st.integers(-6, 6).map(lambda i: ("number", i / 2))
    return st.recursive(
        leaves,
        lambda inner: st.one_of([st.tuples(st.just(name), *[inner] * arity) for name, (arity, _) in MATHS.items()]),
        max_leaves=max_leaves,
    )


def value_of(expression, point):
    """An expression's value at one point, or NaN if any part has none."""
    name, *parts = expression
    if name in ("number", "input"):
        return parts[0] if name == "number" else float(point[parts[0]])
    operands = [value_of(part, point) for part in parts]
    try:
        return MATHS[name][1](*operands) if all(map(math.isfinite, operands)) else math.nan
    except (ArithmeticError, ValueError):
        return math.nan


def flatten(expression):
    name, *parts = expression
    if name == "column":
        return np.array([column_node(parts[0])])
    numbers = [part for part in parts if not isinstance(part, tuple)] + [0.0, 0.0]
    children = [flatten(part) for part in parts if isinstance(part, tuple)]
    return np.concatenate([*children, [make_node(OPCODES[name], *numbers[:2])]]).astype(np.int64)


def nest(nodes):
    """The inverse of `flatten`. Fails on an array that is not exactly one tree."""
    stack = []
    for node in map(int, nodes):
        name = INSTRUCTIONS[opcode(node)].name
        if name == "column":
            stack.append((name, column_of(node)))
        elif name == "constant":
            stack.append((name, constants(node)[0]))
        elif name in BINARY or name == "add_square":
            right = stack.pop()
            stack.append((name, stack.pop(), right, *(() if name in BINARY else constants(node))))
        else:
            stack.append((name, stack.pop(), *(() if name in UNARY else constants(node))))
    (tree,) = stack
    return tree


def depth(expression):
    return max((1 + depth(part) for part in expression[1:] if isinstance(part, tuple)), default=0)


def evaluate(expression, columns):
    name, *parts = expression
    if name == "column":
        return columns[parts[0]].astype(np.float64)
    if name == "constant":
        return np.full(columns.shape[1], parts[0])
    a = evaluate(parts[0], columns)
    if name == "affine":
        return parts[1] * a + parts[2]
    if name == "add_square":
        return a + (parts[2] * evaluate(parts[1], columns) + parts[3]) ** 2
    if name == "ramp":
        return np.clip((a - parts[1]) / (parts[2] - parts[1]), 0, 1)
    return UNARY[name](a) if name in UNARY else BINARY[name](a, evaluate(parts[1], columns))


def standardised(values, weights, damping=0.0):
    mean = np.average(values, weights=weights)
    deviation = np.sqrt(np.average((values - mean) ** 2, weights=weights))
    if deviation <= 1e-5 * (1 + abs(mean)):
        return np.zeros_like(values)
    unit = (values - mean) / deviation
    return unit * np.average(unit**4, weights=weights) ** -damping


def ridge(features, targets, weights, penalty):
    """Coefficients, the intercept's first, for features (k, n) and targets (n, t)."""
    design = np.vstack([np.ones(len(targets)), *features])
    gram = design * weights @ design.T + np.diag([0] + [penalty] * len(features))
    return np.linalg.solve(gram, design * weights @ targets)


def leave_one_out(features, targets, weights, penalty):
    """Residuals (n, t) from n separate fits."""
    design = np.vstack([np.ones(len(targets)), *features])
    others = weights * (1 - np.eye(len(targets)))
    return np.array(
        [y - x @ ridge(features, targets, w, penalty) for x, y, w in zip(design.T, targets, others, strict=True)]
    )


def grid_elites(points, size):
    """Indices of the first point in each cell."""
    low, high = points.min(axis=0), points.max(axis=0)
    cells = {}
    for i, point in enumerate(points):
        cell = [
            min(int((x - a) / (b - a) * size), size - 1) if b > a else 0
            for x, a, b in zip(point, low, high, strict=True)
        ]
        cells.setdefault(tuple(cell), i)
    return sorted(cells.values())
