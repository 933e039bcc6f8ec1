"""The user's own equation: checking its names, and fitting its constants with or without starting values."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Real

import numpy as np

from .._runtime import checks
from ..expressions.expression import Expression, evaluate, inputs_read, leaves_of, substitute, total, walk
from ..model.columns import Input
from . import proofs
from .equation import UNKNOWN, Reader
from .inference import Rows
from .nonlinear import (
    STEPS,
    TIE,
    Squares,
    degree,
    in_order_of,
    may_be_relative,
    oddness,
    optima,
    plainest,
    relative_is_overwhelming,
)
from .problem import Budget, Candidate, Problem
from .rounding import with_numbers
from .starts import draw_starts
from .unknown_part import FLAT, search_unknown_part

MAX_CONSTANTS = 60
MAX_NODES = 2000  # once functions such as tan, and constants for each level, are written out
# The log likelihood that an optimum must gain to be taken over one near the starting values, and over one with no pole.
LEAVING_INITIAL, HAVING_POLE = 1.0, 10.0
_DISTINCT = 6  # Fewer distinct rows may all recur equally often by design.


@dataclass(frozen=True)
class Template:
    """An equation with constants to fit, and perhaps a part `f(...)` to search for."""

    shape: Expression  # with the leaf `UNKNOWN` for f
    constants: Mapping[str, str]  # in order, each with the name that was typed for it: "K" for "K[treated]"
    pooled: Expression  # the shape with the typed names
    arguments: tuple[int, ...]  # the inputs of f, if there is one
    initial: Mapping[str, float]
    source: tuple[str, Mapping[str, float]]  # the text and the starting values, as they were given

    @classmethod
    def parse(cls, text: str, inputs: Sequence[Input], initial: Mapping[str, float] | None = None) -> "Template":
        """Read a template, or raise a ValueError that names what is wrong with it."""
        if not isinstance(text, str):
            raise ValueError(f'template must be text, such as "a * x / (b + x)", not {type(text).__name__}')
        if not isinstance(initial := {} if initial is None else initial, Mapping):
            raise ValueError(f"initial must map the names of constants to numbers, not be a {type(initial).__name__}")
        reader = Reader(inputs)
        shape, constants = reader.read(text), reader.constants
        if len(constants) > MAX_CONSTANTS:
            raise ValueError(f"the template has {len(constants)} constants; the limit is {MAX_CONSTANTS}")
        if len(nodes := list(islice(walk(shape), MAX_NODES + 1))) > MAX_NODES:
            raise ValueError(f"written out, the template has more than the limit of {MAX_NODES} nodes")
        read = {inputs[i].name for i in (*reader.arguments, *(n[1] for n in nodes if n[0] in ("input", "lookup")))}
        for name in constants.values():
            if name not in initial and (meant := _mistaken_for(name, inputs, read, text)):
                raise ValueError(
                    f"the template's {name!r} is not an input, but {meant!r} is; write "
                    f"{meant if meant.isidentifier() else f'`{meant}`'} for the input, or, if {name} is a constant, "
                    "rename it or give it a starting value in initial"
                )
        if reader.target in constants.values() or reader.target in read:
            raise ValueError(f"{reader.target} is on both sides of the template; solve the equation for it")
        if not read:
            names = ", ".join(entry.name for entry in inputs[:20])
            raise ValueError(f"the template {text!r} reads no input; the inputs are {names}")
        for name, value in initial.items():
            if name not in constants and name not in constants.values():
                raise ValueError(f"initial names {name!r}, but the template's constants are {list(constants)}")
            if not isinstance(value, Real) or not math.isfinite(value):
                raise ValueError(f"initial[{name!r}] must be a finite number, not {value!r}")
        starts = {name: initial.get(name, initial.get(typed)) for name, typed in constants.items()}
        given = {name: float(value) for name, value in starts.items() if value is not None}
        return cls(shape, constants, Reader(inputs, pooled=True).read(text), reader.arguments, given, (text, initial))


def _mistaken_for(name: str, inputs: Sequence[Input], read: set[str], text: str) -> str | None:
    """Return an input for which a constant's name may be a slip."""
    for other in (entry.name for entry in inputs):
        a, b = (re.sub(r"[\W_]", "", each).casefold() for each in (name, other))
        if a == b and not (len(a) == 1 and other in read):  # With both V and v in it, a template means both.
            return other
        if not other.isidentifier() and name in re.findall(r"\w+", other) and other in re.sub("`.*?`", "", text):
            return other  # flow-rate, without its backticks
        if re.fullmatch(r"x\d+", other) and re.fullmatch(r"x\d+", name):  # An array's columns are x0, x1 and so on.
            return other
        if len(b) >= 4 and a.rstrip("0123456789") != b and _one_slip_apart(a, b):  # conc0 is a fair name.
            return other
    return None


def _one_slip_apart(a: str, b: str) -> bool:
    """Whether a letter that is added, lost, changed or swapped with its neighbour turns one word into the other."""
    start = next((i for i, (p, q) in enumerate(zip(a, b, strict=False)) if p != q), min(len(a), len(b)))
    a, b = a[start:], b[start:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a[1::-1] + a[2:] == b


def on_complete_rows(template: Template, problem: Problem) -> Problem:
    """Leave out the rows with a gap in an input of the equation. A median in its place would bias the constants."""
    read = inputs_read(template.shape)
    gaps = np.isnan(problem.table[:, read])
    if not gaps.any():
        return problem
    kept, names = ~gaps.any(axis=1), ", ".join(problem.inputs[i].name for i in np.compress(gaps.any(axis=0), read))
    if kept.sum() < max(len(template.constants), 2):
        raise ValueError(f"only {kept.sum()} of {len(kept)} rows have no gap in {names}, too few to fit the template")
    checks.remark(f"the template was fitted to the {kept.sum():,} of {len(kept):,} rows that have no gap in {names}")
    return _selected(problem, kept)


def without_copies(problem: Problem) -> Problem:
    """Return one copy of a table that was pasted several times, which would otherwise shrink the standard errors."""
    rows = np.nan_to_num(np.column_stack([problem.table, problem.y]), nan=np.inf)
    _, first, counts = np.unique(rows, axis=0, return_index=True, return_counts=True)
    if (copies := np.gcd.reduce(counts)) == 1 or len(first) < _DISTINCT:
        return problem
    checks.remark(f"each row appears {copies} times over, so the template was fitted to one copy of the table")
    return _selected(problem, np.sort(np.repeat(first, counts // copies)))


def _selected(problem: Problem, kept: np.ndarray) -> Problem:
    groups = None if problem.groups is None else np.unique(problem.groups[kept], return_inverse=True)[1]
    return replace(problem, table=problem.table[kept], y=problem.y[kept], weights=problem.weights[kept], groups=groups)


def fit(template: Template, problem: Problem, budget: Budget) -> tuple[list[Candidate], int]:
    """Return the fitted template, or a front by size if it has a part to search for, and the index of the best."""
    # Levels are numbered by how many rows they have, which changes when rows are merged or set aside.
    template, rows = Template.parse(template.source[0], problem.inputs, template.source[1]), Rows.of(problem)
    if len(template.constants) > len(rows.y):
        raise ValueError(f"the template has {len(template.constants)} constants, but there are only {len(rows.y)} rows")
    with np.errstate(all="ignore"):
        if template.arguments:
            starts = _outer_starts(template, problem, rows, budget)
            front, best = search_unknown_part(template.shape, template.arguments, starts, problem, budget)
        else:
            front, best = [_fit_constants(template, problem, rows, budget)], 0
        broken = [_broken_trend(candidate, problem) for candidate in front]
    if (index := broken[best]) is not None:
        # The nearest smaller formula may stand in, but f must still read something.
        best = next((i for i in range(best - 1, 0, -1) if broken[i] is None), -1)
        if best < 0:
            name, way = problem.inputs[index].name, "falls" if problem.monotonic[index] > 0 else "rises"
            raise ValueError(
                f"the fitted template {way} as {name} rises, which monotonic_cst forbids; "
                f"change the template, or leave {name} out of monotonic_cst"
            )
    budget.progress(1.0)
    return [each for each, index in zip(front, broken, strict=True) if index is None], broken[:best].count(None)


def _outer_starts(template: Template, problem: Problem, rows: Rows, budget: Budget) -> list[dict[str, float]]:
    """Fit the template with f as a constant and, since an f that changes sign may average zero, as a plane."""

    def fitted(slopes: dict[str, Expression]) -> dict[str, float]:
        part = total([("constant", FLAT), *(("*", ("constant", name), leaf) for name, leaf in slopes.items())])
        shape, pooled = (substitute(each, {UNKNOWN: part}) for each in (template.shape, template.pooled))
        constants = {name: name for name in (FLAT, *slopes)} | {**template.constants}
        plain = replace(template, shape=shape, pooled=pooled, constants=constants)
        values = _fit_constants(plain, problem, rows, budget).values
        return {name: values[name] for name in (*template.constants, FLAT)}

    slopes = {f"{FLAT}{i}": ("input", i) for i in template.arguments[:10] if problem.inputs[i].levels is None}
    linear = degree(substitute(template.shape, {UNKNOWN: ("constant", FLAT)}), [FLAT]) == 1
    return [fitted({}), fitted({**slopes})] if slopes and linear else [fitted({})]


def _fit_constants(template: Template, problem: Problem, rows: Rows, budget: Budget) -> Candidate:
    squares = Squares.of(template.shape, list(template.constants), rows)
    point = _best_optimum(template, squares, problem, rows, budget)
    if (missing := int((~np.isfinite(squares.predict(point))).sum())) or not math.isfinite(squares.loss(point)):
        raise ValueError(
            f"the template has no finite value on {missing or 'some'} of {len(rows.y)} rows, for any constants that "
            "were tried; look for a logarithm, root or division that an input rules out, or give initial values"
        )
    relative = False
    if may_be_relative(rows):
        weighed = squares.relative_to(rows.y, rows.weights)
        other = _best_optimum(template, weighed, problem, rows, replace(budget, effort=budget.effort / 2), point)
        other = squares.reweighed(other, rows.weights, budget.clock)[1]
        if relative := relative_is_overwhelming(rows, squares.predict(point), squares.predict(other)):
            point = other
    values = dict(zip(squares.names, point.tolist(), strict=True))
    return Candidate(shape=template.shape, values=values, relative=relative)


def _best_optimum(
    template: Template, squares: Squares, problem: Problem, rows: Rows, budget: Budget, known: np.ndarray | None = None
) -> np.ndarray:
    """Fit from the starting values, or from a `known` point, and from random starts, and choose among the optima."""
    rng, clock, pooled = np.random.default_rng(budget.seed), budget.clock, Squares.of(template.pooled, (), rows)

    def draw(count: int) -> np.ndarray:
        values = draw_starts(template.pooled, pooled.columns, rows.y, count, rng)
        return np.column_stack([values[typed] for typed in template.constants.values()])

    def completed(count: int) -> np.ndarray:
        given = np.array([template.initial.get(name, math.nan) for name in squares.names])
        return np.where(np.isnan(given), draw(count), given)

    near = [] if known is None else [squares.refit(known[None], clock)]
    if all(name in template.initial for name in squares.names):
        start = np.array([template.initial[name] for name in squares.names])
        near += [
            squares.finish(start, clock),
            squares.finish(squares.descend(start[None], 5 * STEPS, clock)[0][0], clock),
        ]
    elif template.initial:
        near += optima(squares, completed, 0, rng, clock)[:1]
    points = near + optima(squares, draw, budget.effort, rng, clock)
    ranges = proofs.ranges_of(problem.table, problem.inputs)

    def cost(i: int) -> float:
        expression = with_numbers(squares.shape, dict(zip(squares.names, points[i].tolist(), strict=True)))
        pole = not proofs.finite(expression, ranges, max_boxes=200)
        strayed = bool(template.initial) and i >= len(near)
        return len(rows.y) / 2 * math.log(squares.loss(points[i])) + HAVING_POLE * pole + LEAVING_INITIAL * strayed

    costs = list(map(cost, range(len(points))))
    tied = [point for point, each in zip(points, costs, strict=True) if each <= min(costs) + TIE * len(rows.y)]
    if template.initial:
        return in_order_of(squares, tied[0], template.initial)
    return plainest(squares, min(tied, key=lambda point: oddness(squares, point)))


def _broken_trend(candidate: Candidate, problem: Problem) -> int | None:
    """Return an input in which the formula is seen to go the forbidden way.

    A right equation can be too tangled to prove, so one that is unproved is tried along lines through the rows.
    """
    expression, ranges = (
        with_numbers(candidate.shape, candidate.values),
        proofs.ranges_of(problem.table, problem.inputs),
    )
    leaves = leaves_of(problem.table[:256], problem.inputs)
    for index, direction in problem.monotonic.items():
        if not proofs.monotonic(expression, index, direction, ranges):
            variable = ("input", index)
            line = np.union1d(np.linspace(ranges(variable).low, ranges(variable).high, 512), leaves(variable))
            columns = {leaf: leaves(leaf) for leaf in walk(expression) if leaf[0] in ("input", "gap", "lookup")}
            values = evaluate(expression, (columns | {variable: line[:, None]}).__getitem__)
            if (direction * np.diff(values, axis=0) < -1e-9 * np.abs(problem.y).max()).any():
                return index
    return None
