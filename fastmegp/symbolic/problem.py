"""What the search is given, and what it finds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from .._runtime.clock import Clock
from ..expressions.expression import Expression
from ..model.columns import Input

MAX_ROWS = 10_000
FUNCTIONS = (
    *("add", "sub", "mul", "div", "neg", "square", "sqrt", "pow", "exp", "log"),
    *("sin", "cos", "tanh", "asin", "acos", "atan", "abs", "max", "min"),
)


@dataclass(frozen=True, kw_only=True)
class Teacher:
    """A flexible model of the same rows. Where there is no law, its predictions are the target with less noise."""

    predict: Callable[[np.ndarray], np.ndarray]  # of an encoded table
    error: float  # on held-out rows, as a share of the target's variance
    importances: np.ndarray  # (inputs,)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """Rows in random order, and what is known of the law behind them."""

    table: np.ndarray  # encoded
    inputs: tuple[Input, ...]  # with their fills
    y: np.ndarray
    weights: np.ndarray  # positive
    groups: np.ndarray | None = None  # numbers from 0; rows with one number are held out together
    functions: frozenset[str] = frozenset(FUNCTIONS)
    monotonic: Mapping[int, int] = field(default_factory=dict)  # by input: 1 for never falling, -1 for never rising
    dimensions: np.ndarray | None = None  # (inputs + 1, base units) exponents, y's last; NaN where not known
    zeros: Mapping[int, float] = field(default_factory=dict)  # by input: the true zero of its scale, if not 0
    relevance: np.ndarray | None = None  # (inputs,) shares, such as another model's importances
    teacher: Callable[[], Teacher] | None = None  # called only if it is needed


@dataclass(frozen=True, kw_only=True)
class Budget:
    """How hard to search. Only `effort`, `rows` and `seed` change the result, unless the clock runs out."""

    effort: float = 1.0
    rows: int = MAX_ROWS  # that are read, beside those at the ends of the inputs' ranges
    seed: int = 0
    threads: int = 1
    clock: Clock = field(default_factory=Clock)
    progress: Callable[[float], None] = lambda share: None  # told the share of the work that is done
    count: Callable[[int], None] = lambda fits: None  # told how many candidates were fitted, for benchmarks


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A formula whose constants are fitted but not yet rounded."""

    shape: Expression  # A fitted constant is the leaf ("constant", name), which may recur. Numbers are exact.
    values: Mapping[str, float]  # in the order in which they are printed
    relative: bool = False  # whether errors grow in proportion to the value, and were weighed accordingly
    choices: float = 0.0  # Choosing the shape by these rows fits their noise like this many more constants.
