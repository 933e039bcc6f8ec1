"""Searching for the part `f(...)` of a template, in turn with fitting the constants around it.

Given the outer constants, one Gauss-Newton step says what value f should have on each row and how much the row
counts. That is a problem for the ordinary search. Each formula that it finds is put back and refitted with the rest.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..expressions.analysis import gradient
from ..expressions.expression import Expression, evaluate, number, size, substitute, total, walk
from ..expressions.operators import OPERATORS
from ..model.entry import fitted_lookups
from . import proofs
from .equation import UNKNOWN
from .inference import Rows, magnitude
from .linearised import Linearised
from .nonlinear import Squares, may_be_relative, relative_is_overwhelming
from .problem import Budget, Candidate, Problem
from .rounding import tidied, unused_names, with_numbers, without_minus
from .search import search

FLAT = "f()"  # the name of f while it is taken for a constant; nobody can type it
MAX_BASIS, MAX_DEGREE = 45, 8  # of the polynomial that stands in for f at first
ROUNDS = 2
NODE_COST = 1.0  # the log likelihood that a node must gain, beyond what its constants must


@dataclass(frozen=True)
class _Fit:
    """The template with one choice of f, fitted."""

    part: Expression
    squares: Squares
    point: np.ndarray
    choices: float = 0.0

    @property
    def values(self) -> dict[str, float]:
        return dict(zip(self.squares.names, self.point.tolist(), strict=True))

    @cached_property
    def loss(self) -> float:
        return self.squares.loss(self.point)

    def fits_as_well_as(self, other: "_Fit") -> bool:
        return self.loss <= other.loss * (1 + 1e-6) + other.squares.floor


@dataclass(frozen=True)
class _Task:
    shape: Expression
    arguments: tuple[int, ...]
    outer: tuple[str, ...]  # the template's own constants
    problem: Problem
    rows: Rows
    budget: Budget
    scale: np.ndarray | None = None  # what errors are shares of, if they are relative

    def fit(self, part: Expression, starts: Sequence[Mapping[str, float]], choices: float = 0.0) -> _Fit:
        squares = Squares.of(substitute(self.shape, {UNKNOWN: part}), list(starts[0]), self.rows)
        if self.scale is not None:
            squares = squares.relative_to(self.scale, self.rows.weights)
        points = np.array([[start[name] for name in squares.names] for start in starts], np.float64)
        return _Fit(part, squares, squares.refit(points, self.budget.clock), choices)

    def cost(self, fit: _Fit) -> float:
        """The description length of the formula and of its errors."""
        count = len(self.rows.y)
        numbers = len(fit.point) + fit.choices
        errors = self.rows.effective * math.log(fit.loss)
        return (errors + numbers * math.log(count)) / 2 + NODE_COST * size(fit.part)


def search_unknown_part(
    shape: Expression,
    arguments: tuple[int, ...],
    starts: Sequence[Mapping[str, float]],
    problem: Problem,
    budget: Budget,
) -> tuple[list[Candidate], int]:
    """Return the front by size and the index of its best.

    `starts` are values for the template's constants and for FLAT. The first is the fit with f as that constant.
    """
    outer, rows = tuple(name for name in starts[0] if name != FLAT), Rows.of(problem)
    task, ranges = (
        _Task(shape, arguments, outer, problem, rows, budget),
        proofs.ranges_of(problem.table, problem.inputs),
    )
    flat = _without_redundancy(task, task.fit(("constant", FLAT), starts[:1]))
    task, current = _stand_in(task, starts, centred=flat.part == number(0))
    fits = [task.fit(flat.part, [flat.values])]
    for turn in range(ROUNDS):

        def progress(share: float, turn: int = turn) -> None:
            budget.progress((turn + share) / ROUNDS)

        own = replace(budget, effort=budget.effort / ROUNDS, seed=budget.seed + turn, progress=progress)
        for candidate in search(_working_problem(task, current), own)[0]:
            found = _name_constants(task, candidate)
            values = {name: current.values[name] for name in outer} | {**found.values}
            fit = _without_redundancy(task, task.fit(found.shape, [values], found.choices))
            # A pole that the template has in any case is the user's affair.
            if proofs.finite(with_numbers(fit.part, fit.values), ranges, max_boxes=200):
                fits.append(fit)
        current = min(fits, key=task.cost)
        if budget.clock.expired() or current.loss < 100 * current.squares.floor:
            break
    front: list[_Fit] = []
    for fit in sorted(fits, key=lambda fit: (size(fit.part), task.cost(fit))):
        last = front[-1] if front else None
        if not last or (size(fit.part) > size(last.part) and fit.loss < 0.999 * last.loss):
            front.append(fit)
    best = min(range(len(front)), key=lambda i: task.cost(front[i]))
    return [_candidate(task, fit) for fit in front], best


def _candidate(task: _Task, fit: _Fit) -> Candidate:
    if task.scale is not None:
        fit = replace(fit, point=fit.squares.reweighed(fit.point, task.rows.weights, task.budget.clock)[1])
    used = [node[1] for node in walk(fit.part) if node[0] == "constant"]
    names = dict(zip(dict.fromkeys(used), _free_names(task, len(used)), strict=False))
    part = substitute(fit.part, {("constant", old): ("constant", new) for old, new in names.items()})
    shape = _spliced(task.shape, part)
    values = {names.get(name, name): value for name, value in fit.values.items()}
    return Candidate(shape=shape, values=values, relative=task.scale is not None, choices=fit.choices)


def _spliced(node: Expression, part: Expression) -> Expression:
    """Put a part in for f, with no brackets round a factor and nothing left of a 0 or a 1."""
    if node[0] not in OPERATORS or UNKNOWN not in walk(node):
        return part if node == UNKNOWN else node
    if node[0] == "*" and node[2] == UNKNOWN and part[0] in ("*", "/"):
        return part[0], _spliced(("*", _spliced(node[1], part), UNKNOWN), part[1]), part[2]
    if node[0] == "*" and node[2] == UNKNOWN and node[1][0] == "input" and part[0] == "constant":
        return "*", part, node[1]
    joined = node[0], *(_spliced(operand, part) for operand in node[1:])
    lost = set(walk(joined)) - set(walk(short := tidied(joined)))
    return short if part[0] == "number" and all(each[0] != "constant" for each in lost) else joined


def _basis(task: _Task) -> list[np.ndarray]:
    """Return Chebyshev polynomials in f's arguments or their logarithms, and tests of levels, as the rows allow."""
    curves, steps, room = [], [], min(MAX_BASIS, len(task.rows.y) // 4)
    for index in task.arguments:
        if levels := task.problem.inputs[index].levels:
            steps += [task.rows.leaves(("lookup", index, ((i, 1.0),), 0.0)) for i in range(1, len(levels))]
        else:
            values = task.rows.leaves(("input", index))
            values = np.log(values) if 0 < 30 * values.min() < values.max() else values
            curves.append(np.interp(values, [values.min(), values.max()], [-1, 1]))
    columns = steps[:room]
    for degree in range(1, MAX_DEGREE + 1):
        products = list(itertools.combinations_with_replacement(range(len(curves)), degree))
        if len(columns) + len(products) > room:
            break
        for factors in products:
            columns.append(np.prod([np.cos(factors.count(i) * np.arccos(curves[i])) for i in set(factors)], axis=0))
    return columns


def _stand_in(task: _Task, starts: Sequence[Mapping[str, float]], centred: bool) -> tuple[_Task, _Fit]:
    """Fit the outer constants with a flexible f, and settle whether the errors are relative.

    It is `centred` near zero if the template can shift f. An arbitrary level would make a logarithm look like a power.
    """
    columns, rows = {("basis", i): column for i, column in enumerate(_basis(task))}, task.rows
    task = replace(
        task, rows=replace(rows, leaves=lambda leaf: columns[leaf] if leaf in columns else rows.leaves(leaf))
    )
    weights = {f"{FLAT}{i}": 0.0 for i in range(len(columns))}
    terms = [("*", ("constant", name), leaf) for name, leaf in zip(weights, columns, strict=True)]
    level, bend = ("constant", FLAT), total([number(0), *terms])
    # Constants that come first are the ones that are solved for.
    values = [{FLAT: start[FLAT]} | weights | {**start} for start in starts]

    def fitted(task: _Task) -> _Fit:
        parts = [bend] if centred else [("+", level, bend), ("*", level, ("exp", bend))]
        return min((task.fit(part, values) for part in parts), key=lambda fit: fit.loss)

    plain = fitted(task)
    if may_be_relative(rows):
        other = fitted(replace(task, scale=rows.y))
        prediction = other.squares.predict(other.point)
        if relative_is_overwhelming(rows, plain.squares.predict(plain.point), prediction):
            return replace(task, scale=magnitude(prediction)), other
    return task, plain


def _working_problem(task: _Task, fit: _Fit) -> Problem:
    """Return what f should be on each row, to first order, as a problem over f's arguments alone."""
    problem, arguments = task.problem, list(task.arguments)
    leaves = {("constant", name): np.float64(value) for name, value in fit.values.items()} | {**fit.squares.columns}
    leaves[UNKNOWN] = evaluate(fit.part, leaves.__getitem__) + np.zeros(len(task.rows.y))
    value, (slope,) = gradient(task.shape, [UNKNOWN], leaves.__getitem__)
    y, weights = leaves[UNKNOWN] + (task.rows.y - value) / slope, np.square(slope * fit.squares.root)
    if len(kept := np.flatnonzero(np.isfinite(y) & (weights > 1e-30 * weights.max()))) < 2:
        raise ValueError("f has no effect on the template's value, so it cannot be searched for")
    outside = {node[1] for node in walk(task.shape) if node[0] == "input"}
    side = int(np.min(slope) >= 0) - int(np.max(slope) <= 0)
    trends = {i: problem.monotonic.get(index, 0) * side for i, index in enumerate(arguments) if index not in outside}
    dimensions = problem.dimensions
    return Problem(
        table=problem.table[kept[:, None], arguments],
        inputs=tuple(problem.inputs[index] for index in arguments),
        y=y[kept],
        weights=weights[kept] / weights[kept].mean(),
        groups=None if problem.groups is None else np.unique(problem.groups[kept], return_inverse=True)[1],
        functions=problem.functions,
        monotonic={i: direction for i, direction in trends.items() if direction},
        dimensions=None if dimensions is None else np.vstack([dimensions[arguments], dimensions[-1] * np.nan]),
    )


def _free_names(task: _Task, count: int) -> list[str]:
    return unused_names({*task.outer, *(entry.name for entry in task.problem.inputs)}, count)


def _name_constants(task: _Task, candidate: Candidate) -> Candidate:
    """Return a formula for f over the whole table's inputs, with names that the template does not use."""
    names = dict(zip(candidate.values, _free_names(task, len(candidate.values)), strict=True))
    leaves: dict[Expression, Expression] = {("constant", old): ("constant", new) for old, new in names.items()}
    for node in walk(candidate.shape):
        if node[0] in ("input", "gap", "lookup"):
            leaves[node] = (node[0], task.arguments[node[1]], *node[2:])
    values = {names[name]: value for name, value in candidate.values.items()}
    return replace(candidate, shape=substitute(candidate.shape, leaves), values=values)


def _without_redundancy(task: _Task, fit: _Fit) -> _Fit:
    """Leave to the template's constants whatever they can do for f, as A does for c in `A * (c * x)`."""
    for name in fit.squares.names[len(task.outer) :]:
        if name in fit.values and math.isfinite(fit.loss):
            fit = _without_constant(task, fit, name)
    for leaf in fitted_lookups(fit.part):  # A table of factors is scaled so that a new level has the factor 1.
        _, index, pairs, default = leaf
        if default and _scale_is_free(task, fit, leaf):
            digits = 1 + max(len(f"{abs(value):.12e}".split("e")[0].rstrip("0")) - 1 for _, value in pairs)
            scaled = tuple((level, float(f"{value / default:.{digits}g}")) for level, value in pairs)
            fit = task.fit(substitute(fit.part, {leaf: ("lookup", index, scaled, 1.0)}), [fit.values], fit.choices)
    if positive := without_minus(fit.part):
        other = task.fit(positive, [fit.values], fit.choices)
        return other if other.fits_as_well_as(fit) else fit
    return fit


def _scale_is_free(task: _Task, fit: _Fit, leaf: Expression) -> bool:
    """Whether the other constants can make up for a factor on a lookup."""
    return task.fit(substitute(fit.part, {leaf: ("/", leaf, number(leaf[3]))}), [fit.values]).fits_as_well_as(fit)


def _without_constant(task: _Task, fit: _Fit, name: str) -> _Fit:
    """Set a constant of f to 0 or 1, if the fit is then as good."""
    values = fit.values
    slopes = fit.squares.at(fit.point[None], range(len(values)))[1][0].T
    determined = dict(zip(values, Linearised.of(slopes, len(values)).determined, strict=True))
    if determined[name]:
        return fit
    own = np.array([each == name for each in values])
    rest = Linearised.of(slopes * ~own, len(values))
    trade = rest.inverse @ (rest.basis.T @ slopes @ own)  # the change in the others that does what 1 more of it does
    for fixed in 0.0, 1.0:
        part = tidied(substitute(fit.part, {("constant", name): number(fixed)}))
        kept = [each for each in values if each in task.outer or ("constant", each) in walk(part)]
        shifted = dict(zip(values, fit.point + trade * (values[name] - fixed), strict=True))
        shared = [each for each in kept if each not in task.outer and not determined[each]]
        scaled = values | {each: values[each] / (values[name] or 1.0) for each in shared}
        other = task.fit(part, [{each: start[each] for each in kept} for start in (shifted, scaled)], fit.choices)
        if other.fits_as_well_as(fit):
            return other
    return fit
