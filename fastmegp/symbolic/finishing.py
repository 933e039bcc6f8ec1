"""From a formula as the search holds it to one fit to print: the user's units, all rows, and the simplest constants."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..expressions.expression import Expression, evaluate, is_indicator, leaves_of, number, substitute, walk
from . import proofs
from .epochs import price
from .fitting import ADJOINT, BASE, EXACT, RESIDUAL, VALUE, Rows, fit, make_rows
from .problem import Candidate, Problem
from .shapes import ABS, ASIN, ATAN, COS, HINGE, LOG, SIN, SUM, TANH
from .structure import TERM
from .variables import Variable
from .writing import SIMPLE, Writer

_FLOOR = 1e4 * EXACT
_PRIOR_WIDTH = 3.0  # of a constant, in multiples of its size
_PER_CONSTANT = 1.0  # nats, however vague it is
# A constant with a larger relative error is a measurement, even if it is near 1, or near another simple number.
_PRECISE, _VERY_PRECISE = 0.012, 0.001
_TAIL_NATS = 3.0
_ROUNDING_SAVES = 1.6  # in size, when an exponent becomes whole
_LEVERAGE = 0.9
_ANY_LAW = 1.5  # times the logarithm of their number: the nats for supposing that the variables matter at all
_WILD = 4.0  # widths of the target's range by which a mere approximation may leave it, within the inputs' ranges
_RATIO_NATS = 0.3  # In laws, a ratio such as v/c mostly stands without a coefficient.
_LAWFUL = 0.02  # A formula that leaves less of the variance than this may be a law, with poles where no rows are.
_UNPROVED = 0.35  # nats for each row that it must then gain: an error 30% smaller
_CHOICES = 0.55  # constants' worth of noise that each unit of size absorbs
_VALUES, _NATS = np.array(list(SIMPLE)), np.array([entry.nats for entry in SIMPLE.values()])


@dataclass(frozen=True, kw_only=True)
class Finished:
    candidate: Candidate
    loss: float
    evidence: float  # the description length in nats, without the price of being long to read
    nats: float


@dataclass(frozen=True, kw_only=True)
class _Fit:
    """A formula at its best constants."""

    nodes: np.ndarray
    loss: float
    places: list[tuple[int, int]]  # each constant's node, and the input whose exponent it is or -1
    values: np.ndarray
    covariance: np.ndarray
    nats: float  # of the errors and the fitted constants


class Finisher:
    """Finishes formulas on the rows of one problem. `whole` has every row, for the inputs' ranges."""

    def __init__(
        self, problem: Problem, variables: list[Variable], inputs: np.ndarray, relative: bool, whole: Problem
    ) -> None:
        self.problem, self.variables, self.scales, self.relative = problem, variables, inputs["log_scale"], relative
        self.weights = np.sqrt(problem.weights) / (abs(problem.y) if relative else 1.0)
        self.rows = make_rows(np.array([v.values for v in variables]), problem.y, self.weights)
        self.count, self.start = len(problem.y), self.rows.weights.copy()
        self.ranges, self.read = proofs.ranges_of(whole.table, whole.inputs), leaves_of(problem.table, problem.inputs)
        self.simple_nats = np.where((_VALUES % 1 == 0) | ("div" in problem.functions), _NATS, np.inf)
        self.box = leaves_of(_box(problem, whole), problem.inputs)
        self.positive = whole.y.min() >= 0
        centred = problem.y - np.average(problem.y, weights=self.weights**2)
        self.variance = float(np.sum((centred * self.start[: self.count]) ** 2))

    def constant(self, candidate: Candidate) -> Finished:
        loss = self._loss(predicted := np.full(self.count, candidate.values["c1"]))
        precision = self.count * (np.sum((candidate.values["c1"] * self.start) ** 2) / max(loss, _FLOOR))
        nats = self._error_nats(loss, 1) + 0.5 * math.log(1 + _PRIOR_WIDTH**2 * precision) + _PER_CONSTANT
        nats -= _ANY_LAW * math.log(len(self.variables)) + self._long_tail(predicted)
        return Finished(candidate=candidate, loss=loss, evidence=nats, nats=nats)

    def finish(self, formula: np.ndarray, law: bool = True) -> Finished | None:
        """Return the finished formula, or None if it is not finite, or not monotonic, where it must be.

        Unless it may be a `law`, it keeps all its terms and has no excuse for a pole.
        """
        nodes, size = formula[: formula[0]["end"]].copy(), float(formula[0]["size"])
        terms = nodes["shape"] == TERM
        powers = (nodes["parent"] == 0) * self.scales[-1] - nodes["exponents"][:, : len(self.variables)] @ self.scales[
            :-1
        ]
        nodes["value"][terms] *= np.exp(powers[terms])
        self.rows.weights[:] = self.start
        if len(nodes) == 2 and not nodes["exponents"].any() or not fit(nodes, self.rows, 40, 1e-6, np.inf) <= 1:
            return None
        lookups = [j for j, v in enumerate(self.variables) if v.levels is not None and nodes["exponents"][:, j].any()]
        if self.relative:  # Weights from the measurements would favour those that came out low.
            predicted, y = self.rows.work[VALUE, 0], self.rows.target
            self.rows.weights[:] = self.start / np.clip(predicted / y, 0.2, 5)
        _tidy(nodes, self.rows, self.count)
        if not np.isfinite(nodes["value"]).all():
            return None
        leaves = self._fit_lookups(nodes, lookups)
        fitted, rounded = self._round_exponents(self._fit(nodes, 200 if law else 20))
        (fitted, nats), size = self._snap(fitted, law), size - _ROUNDING_SAVES * rounded
        if self._rests_on_one_row(fitted):
            return None
        for j in lookups:
            nats += len(self.variables[j].leaf[2]) * (_PER_CONSTANT + 0.5 * math.log(self.count) / 2)
            self.rows.columns[0, j] = np.resize(self.variables[j].values, len(self.start))
        names, saved = self._tie(fitted)
        shape, values = Writer(fitted.nodes, leaves, names, self.rows.work[BASE, :, : self.count]).write()
        candidate = Candidate(shape=shape, values=values, relative=self.relative, choices=_CHOICES * size)
        if not (checked := self._check(candidate, law)):
            return None
        candidate, loss, extra = checked
        count = len(fitted.values)
        nats += fitted.nats + self._error_nats(loss, count) - self._error_nats(fitted.loss, count) + extra - saved
        evidence, total = (nats + float(price(size, rows, len(self.variables))) for rows in (0, self.count))
        return Finished(candidate=candidate, loss=loss, evidence=evidence, nats=total) if total < np.inf else None

    def _rests_on_one_row(self, fitted: _Fit) -> bool:
        """Whether a constant is there for one ordinary row, as when a spike is fitted to a slip."""
        count, y = len(fitted.values), abs(self.problem.y - np.median(self.problem.y))
        if self.count < 6 * count or fitted.loss < 1e-12:
            return False
        slopes = np.nan_to_num(self.rows.jacobian[:count, : self.count])
        noise = fitted.loss / (self.count - count)
        leverages = np.sum(slopes * (fitted.covariance @ slopes), axis=0) / noise
        return bool((y[leverages > _LEVERAGE] < 0.7 * y.max()).any())

    def _errors(self, predicted: np.ndarray) -> np.ndarray:
        """The weighted errors by which formulas are compared. Relative errors are compared as logarithms."""
        y, weights = self.problem.y, self.start[: self.count]
        return (np.log(np.maximum(predicted / y, 1e-3)) * y if self.relative else predicted - y) * weights

    def _loss(self, predicted: np.ndarray) -> float:
        return float(np.sum(self._errors(predicted) ** 2))

    def _long_tail(self, predicted: np.ndarray) -> float:
        """Return the nats saved by Laplace's law of errors over Gauss's. It pays little for chasing a few rows."""
        errors = abs(self._errors(predicted))
        if not _FLOOR < (loss := float(errors @ errors)) < np.inf:
            return 0.0
        ratio = loss * self.count / (2 * math.e / math.pi * errors.sum() ** 2)
        return max(self.count / 2 * math.log(ratio) - _TAIL_NATS, 0.0)

    def _error_nats(self, loss: float, constants: int) -> float:
        left = self.count - constants
        return self.count / 2 * math.log(max(loss, _FLOOR) / left) + left / 2 if left > 1 else np.inf

    def _fit(self, nodes: np.ndarray, iterations: int) -> _Fit:
        fit(nodes, self.rows, iterations, 1e-9, np.inf)
        loss, constants = fit(nodes, self.rows, 0, 0.0, np.inf), self.rows.constants
        count = int(np.argmin(np.append(constants["node"], 0) > 0)) if loss < np.inf else 0
        values, inputs = constants["start"][:count].copy(), constants["input"][:count]
        widths = _PRIOR_WIDTH * np.where(inputs < 0, abs(values), 0.5)
        gram = np.tril(constants["products"][:count, :count]) * widths * widths[:, None]
        noise = max(loss, _FLOOR) / max(self.count - count, 1)
        sizes, axes = np.linalg.eigh(np.nan_to_num(gram / noise, posinf=0, neginf=0))
        # What rounding leaves of an empty direction is not information.
        sizes = 1 + np.where(sizes > 1e-15 * sizes.max(initial=0), sizes, 0)
        axes = axes * widths[:, None]
        return _Fit(
            nodes=nodes,
            loss=loss,
            places=list(zip(constants["node"][:count].tolist(), inputs.tolist(), strict=True)),
            values=values,
            covariance=axes / sizes @ axes.T,
            nats=self._error_nats(loss, count) + np.log(sizes).sum() / 2 + _PER_CONSTANT * count,
        )

    def _round_exponents(self, fitted: _Fit) -> tuple[_Fit, int]:
        """Hold at a whole number each fitted exponent that the rows hardly tell from it. Also count those."""
        errors = np.sqrt(fitted.covariance.diagonal()) + 1e-11
        for (i, j), value, error in zip(fitted.places, fitted.values.tolist(), errors.tolist(), strict=True):
            whole, nodes = round(value), fitted.nodes.copy()
            if (j < 0 and nodes[i]["shape"] == TERM) or not whole or abs(value - whole) > min(4 * error, 0.1):
                continue
            (nodes["value"][i:] if j < 0 else nodes["exponents"][i, j:])[0] = whole
            nodes["free"][i] &= ~(1 << max(j, 0))
            if (trial := self._fit(nodes, 30)).nats < fitted.nats + _ROUNDING_SAVES:
                trial, more = self._round_exponents(trial)
                return trial, more + 1
        return self._fit(fitted.nodes, 0), 0

    def _snap(self, fitted: _Fit, law: bool) -> tuple[_Fit, float]:
        """Hold coefficients at simple numbers while that shortens the description. Also return those numbers' nats."""
        nats, refused = 0.0, set[int]()
        while True:
            options = []
            errors = np.sqrt(fitted.covariance.diagonal()) + 1e-11 * abs(fitted.values)
            for (i, j), value, error in zip(fitted.places, fitted.values.tolist(), errors.tolist(), strict=True):
                if j >= 0 or i in refused or fitted.nodes[i]["shape"] != TERM or not error:
                    continue
                if error > 0.4 * abs(value):  # It does nothing, or another constant can do its work.
                    options += [(-1.0, i, 0.0, 0.0)] * law + [(-0.5, i, math.copysign(1, value), 0.0)]
                elif not law:
                    continue
                elif _is_ratio(fitted.nodes, i) and abs(abs(value) - 1) < min(3 * error, 0.3):
                    options.append((((abs(value) - 1) / error) ** 2 / 2, i, math.copysign(1, value), _RATIO_NATS))
                elif error < _PRECISE * abs(value):
                    costs = self.simple_nats + ((_VALUES - abs(value)) / error) ** 2 / 2
                    costs[(_VALUES != 1) & (error > _VERY_PRECISE * abs(value))] = np.inf
                    best = int(costs.argmin())
                    if costs[best] < math.log(abs(value) / error) + 2 and abs(_VALUES[best] - abs(value)) < 3 * error:
                        options.append((costs[best], i, math.copysign(_VALUES[best], value), _NATS[best]))
            if not options:
                return self._fit(fitted.nodes, 0), nats
            i = min(options)[1]
            refused.add(i)
            for _, _, value, cost in (option for option in options if option[1] == i):
                nodes = fitted.nodes.copy()
                nodes["value"][i], nodes["pinned"][i] = value, 1
                trial = self._fit(nodes, 30)
                redundant = value and not cost
                if trial.loss < 1.001 * fitted.loss + _FLOOR if redundant else trial.nats + cost < fitted.nats:
                    fitted, nats = trial, nats + cost
                    break

    def _tie(self, fitted: _Fit) -> tuple[dict[int, int], float]:
        """Make coefficients equal where the rows cannot tell them apart. Return their twins, and the nats saved."""
        values, covariance, names, saved = fitted.values, fitted.covariance, dict[int, int](), 0.0
        nodes = fitted.nodes
        coefficients = [a for a, (i, j) in enumerate(fitted.places) if j < 0 and nodes[i]["shape"] == TERM]
        for a in coefficients:
            for b in coefficients[: coefficients.index(a)]:
                (i, _), (k, _) = fitted.places[a], fitted.places[b]
                if abs(abs(values[a] / values[b]) - 1) > 0.05 or i in names or k in names:
                    continue
                contrast = np.zeros(len(values))
                contrast[[a, b]] = np.sign(values[a]), -np.sign(values[b])
                variance = contrast @ covariance @ contrast + (1e-11 * values[a]) ** 2
                precise = variance < (_PRECISE * values[a]) ** 2 * (
                    4 if nodes[i]["parent"] == nodes[k]["parent"] else 0.1
                )
                if precise and (gap := contrast @ values) ** 2 < 6 * variance:
                    pull = covariance @ contrast / variance
                    values, covariance = values - pull * gap, covariance - np.outer(pull, pull) * variance
                    names[i], saved = k, saved + 0.5 * math.log(values[a] ** 2 / variance) - 2
        for (i, j), value in zip(fitted.places, values.tolist(), strict=True):
            (nodes["value"][i:] if j < 0 else nodes["exponents"][i, j:])[0] = value
        return names, saved

    def _fit_lookups(self, nodes: np.ndarray, lookups: list[int]) -> list[Expression]:
        """Fit each level's value beside the constants, and fold its coefficient in. Return the variables' leaves."""
        leaves, rows, count = [variable.leaf for variable in self.variables], self.rows, self.count
        terms = {j: int(nodes["exponents"][:, j].argmax()) for j in lookups}
        flags = {j: np.arange(len(leaves[j][2]))[:, None] == np.asarray(self.variables[j].levels) for j in lookups}
        tables = {j: np.array([value for _, value in leaves[j][2]]) for j in lookups}

        def install(j: int, table: np.ndarray) -> float:
            tables[j], default = table, float(table @ flags[j].sum(axis=1) / flags[j].sum())
            rows.columns[0, j] = np.resize(np.append(table, default)[self.variables[j].levels], len(self.start))
            return default

        for _ in range(6 if lookups else 0):
            fitted, before = self._fit(nodes, 10), dict(tables)
            slopes = [
                flags[j] * (rows.work[ADJOINT, i] * nodes[i]["value"] / rows.columns[0, j])[:count]
                for j, i in terms.items()
            ]
            design = np.nan_to_num(np.vstack([*slopes, rows.jacobian[: len(fitted.values), :count]]))
            norms = np.linalg.norm(design, axis=1) + 1e-300
            design /= norms[:, None]
            step = np.linalg.solve(
                design @ design.T + 1e-9 * np.eye(len(design)), design @ rows.jacobian[RESIDUAL, :count]
            )
            steps = dict(zip(terms, np.split(step / norms, np.cumsum(list(map(len, slopes)))), strict=False))
            for share in 1.0, 0.3, 0.0:
                for j in terms:
                    install(j, before[j] + share * steps[j])
                if (loss := fit(nodes.copy(), rows, 10, 1e-6, np.inf)) <= fitted.loss:
                    break
            if not loss < 0.9999 * fitted.loss:
                break
        for (j, i), part in zip(terms.items(), slopes if lookups else [], strict=True):
            loss = fit(nodes, rows, 10, 1e-6, np.inf)
            scale = 1.0 if nodes[i]["pinned"] else abs(nodes[i]["value"])
            table, error = (
                tables[j] * scale,
                scale * math.sqrt(max(loss, _FLOOR) / count / np.sum(part**2, axis=1).max()),
            )
            nodes["value"][i], nodes["pinned"][i] = np.sign(nodes[i]["value"]), 1
            plain = (nodes["end"] == np.arange(1, len(nodes) + 1)) & (nodes["parent"] == nodes[i]["parent"])
            offsets = np.flatnonzero(plain & ~nodes["exponents"].any(axis=1) & (nodes["pinned"] == 0))
            if len(offsets) and plain[i] and np.count_nonzero(nodes[i]["exponents"]) == 1:  # Effects add up to 0.
                nodes["value"][offsets[0]] += nodes[i]["value"] * (mean := install(j, table))
                table, nodes["value"][i] = (table - mean) * nodes[i]["value"], 1.0
            digits = -math.floor(math.log10(error / 2)) if 0 < error < np.inf else 12
            default = install(j, np.array([round(value, digits) + 0.0 for value in table.tolist()]))
            pairs = tuple(zip((level for level, _ in leaves[j][2]), tables[j].tolist(), strict=True))
            leaves[j] = "lookup", leaves[j][1], pairs, round(default, digits) + 0.0
        return leaves

    def _check(self, candidate: Candidate, law: bool) -> tuple[Candidate, float, float] | None:
        """Return the formula, held at 0 if it could be negative, with its loss and the nats that its flaws cost."""
        numbers = {("constant", name): number(value) for name, value in candidate.values.items()}
        expression, extra = substitute(candidate.shape, numbers), 0.0
        predicted = np.broadcast_to(evaluate(expression, self.read), self.count)
        if not np.isfinite(predicted).all() or _bends_a_flag(expression):
            return None
        lawful = law and self._loss(predicted) < _LAWFUL * self.variance
        y = self.problem.y
        if not lawful and not np.max(abs(evaluate(expression, self.box) - y.mean())) < (1 + _WILD) * np.ptp(y):
            if not law or self._loss(predicted) > 5 * _LAWFUL * self.variance:
                return None
            extra += 5.0
        if not (finite := proofs.finite(expression, self.ranges)):
            if not lawful:
                return None
            extra += _UNPROVED * self.count
        if not all(proofs.monotonic(expression, i, way, self.ranges) for i, way in self.problem.monotonic.items()):
            return None
        if self.positive and (
            predicted.min() < 0 or not (lawful or finite and proofs.nonnegative(expression, self.ranges))
        ):
            extra += 3.0 + (_UNPROVED * self.count if predicted.min() < 0 < self.problem.y.min() and lawful else 0.0)
            candidate, predicted = replace(candidate, shape=("max", candidate.shape, number(0))), predicted.clip(0)
        return candidate, self._loss(predicted), extra - (self._long_tail(predicted) if law else 0.0)


def _bends_a_flag(expression: Expression) -> bool:
    """Whether a power or a divisor reads only one level's flag.

    On the training rows that is a line in disguise. But a new level has the flag's average, which a curve distorts.
    """
    for node in walk(expression):
        if node[0] in ("/", "^"):
            operand = node[2 if node[0] == "/" else 1]
            leaves = {leaf for leaf in walk(operand) if leaf[0] in ("input", "gap", "lookup")}
            if len(leaves) == 1 and all(leaf[0] == "lookup" and is_indicator(*leaf[2:]) for leaf in leaves):
                return True
    return False


def _box(problem: Problem, whole: Problem) -> np.ndarray:
    """Return rows whose inputs come from different rows, and are often at the ends of their ranges."""
    rng, shape = np.random.default_rng(0), (256, len(problem.inputs))
    mixed = np.take_along_axis(problem.table, rng.integers(len(problem.table), size=shape), 0)
    ends = np.where(rng.random(shape) < 0.5, np.fmin.reduce(whole.table), np.fmax.reduce(whole.table))
    return np.where(rng.random(shape) < 0.25, ends, mixed)


def _is_ratio(nodes: np.ndarray, i: int) -> bool:
    """Whether a term inside a factor has inputs both above and below the line."""
    return bool(nodes[i]["parent"] and nodes[i]["exponents"].min() < 0 < nodes[i]["exponents"].max())


def _tidy(nodes: np.ndarray, rows: Rows, count: int) -> None:
    """Spend the freedom that a formula has in its signs, scales and phases on writing it the usual way."""
    values, parents = nodes["value"], nodes["parent"]
    powers = abs(nodes["exponents"]).sum(axis=1)
    for i in np.flatnonzero(nodes["shape"] != TERM)[:0:-1].tolist():
        shape, power, terms = nodes[i]["shape"], values[i], np.flatnonzero(parents == i)
        constants = [k for k in terms.tolist() if nodes[k]["end"] == k + 1 and not powers[k]]
        others = [k for k in terms.tolist() if k not in constants]
        inside, whole = rows.work[BASE, i, :count], power % 1 == 0
        scale = 1.0
        if shape in (SUM, HINGE, ABS):
            # x - 3 and K + s, but 1 - v**2/c**2.
            shifted = len(others) == 1 and nodes[others[0]]["exponents"].max() == powers[others[0]] == 1
            shifted = shifted and nodes[others[0]]["end"] == others[0] + 1
            pivot = constants[0] if constants and not shifted else min(others, key=lambda k: (powers[k], values[k] < 0))
            numerator = nodes[parents[i]]["exponents"]
            saturating = (k for k in others if power == -1 and powers[k] and (nodes[k]["exponents"] == numerator).all())
            pivot = next(saturating, pivot)
            turn = (
                np.sign(values[pivot]) if inside.min() < 0 < inside.max() or power % 2 == 0 else np.sign(inside.sum())
            )
            turn = 1.0 if shape == HINGE else turn if whole else np.sign(inside.sum())
            scale, nodes["pinned"][pivot] = abs(values[pivot]) * turn, 1
            values[parents[i]] *= scale**power if whole and shape == SUM else abs(scale) ** power
        elif shape == LOG:
            scale = np.sign(inside.sum())
            if whole and nodes[i]["end"] == i + 2 and nodes[i + 1]["exponents"].max() <= 0 < scale:  # log(1/x)
                values[i + 1], nodes["exponents"][i + 1] = 1 / values[i + 1], -nodes["exponents"][i + 1] + 0.0
                values[parents[i]] *= (-1.0) ** power
        elif shape in (SIN, COS, TANH, ASIN, ATAN) and whole:
            scale = np.sign(values[others[0]])
            values[parents[i]] *= 1.0 if shape == COS else scale**power
        values[terms] /= scale
        if shape in (SIN, COS) and whole and constants:
            quarters = round(values[constants[0]] / (math.pi / 2))
            if abs(values[constants[0]] - quarters * math.pi / 2) > 0.15:
                quarters = 2 * round(values[constants[0]] / math.pi)
            values[constants[0]] -= quarters * math.pi / 2
            quarters += shape == COS
            nodes["shape"][i] = COS if quarters % 2 else SIN
            values[parents[i]] *= (-1.0 if quarters % 4 > 1 else 1.0) ** power
