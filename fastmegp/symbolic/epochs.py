"""Epochs of the search, each from a fresh start on a few rows, and the halls of fame in which all rows judge them."""

from dataclasses import dataclass, field

import numpy as np

from .._runtime.clock import Clock
from . import seeds
from .archive import MAX_SIZE, evolve, make_archive
from .fitting import EXACT, Rows, fresh_rows, make_rows
from .grammar import PRUNING, make_grammar, moves, with_shapes
from .problem import Problem
from .shapes import COS, EXP, HINGE, LOG, LOGISTIC, SHAPES, SIN, SUM
from .structure import MAX_NODES, NODE
from .variables import Variable, rules
from .variation import Grammar

JUDGED_ROWS = 1024
NATS, _NATS_ALONE = 2.0, 1.8  # that a unit of size costs, with four variables or more and with one
_WORK_PER_CALL = 5e7
_SHORT = 2e7  # An epoch with less work cannot afford to have runners-up judged.
_STILL = tuple(set(range(len(SHAPES))) - {SIN, COS})
_SIZES = (11.0, 15.0, 15.0, 20.0, 20.0, 28.0)
_EXPLORING = {"patience": 5000, "iterations": 16, "tolerance": 0.04, "relaxing": 0.15, "tournament": 3, "strict": 0}
_JUDGING = {"patience": 400, "iterations": 60, "tolerance": 3e-4, "relaxing": 0.1, "tournament": 12, "strict": 1}
_PROBES = 128
_SUPPORT = 4.0  # rows, unless the target itself stands out on few
_READABLE = 14.0  # Past this size, each further unit must also cut the loss by a share:
_READING_PRICE = 0.012


def price(size: np.ndarray | float, rows: int, variables: int) -> np.ndarray:
    """Return the nats that a formula must gain on the rows to be worth its size. Fewer variables give fewer rivals."""
    nats = min(_NATS_ALONE + (NATS - _NATS_ALONE) * np.log(variables) / np.log(4), NATS)
    return nats * size + rows / 2 * _READING_PRICE * np.maximum(np.subtract(size, _READABLE), 0)


@dataclass
class Hall:
    """The best formulas of each size under one model of the noise."""

    relative: bool
    weights: np.ndarray  # of the errors
    rows: Rows
    variance: float  # the loss of a constant
    support: float  # in effect, the number of rows that make up that loss
    formulas: np.ndarray = field(default_factory=lambda: np.empty((0, MAX_NODES), NODE))

    @property
    def nats(self) -> np.ndarray:
        """Roughly each formula's description length, in terms that do not depend on the weights."""
        roots, weights = self.formulas[:, 0], self.rows.weights[self.rows.weights > 0]
        errors = len(weights) / 2 * np.log(np.maximum(roots["loss"], 1e4 * EXACT)) - np.log(weights).sum()
        return errors + price(roots["size"], len(weights), self.rows.columns.shape[1])

    def admit(self, formulas: np.ndarray) -> None:
        self.formulas = front(np.concatenate([self.formulas, formulas]), 2)


def front(formulas: np.ndarray, layers: int) -> np.ndarray:
    """Return the formulas that fit better than any smaller one, and then the same of the rest, by size."""
    roots = formulas[:, 0]
    order = np.argsort(roots["loss"], kind="stable")
    order = order[np.unique(roots["key"][order], return_index=True)[1]]
    order = order[np.lexsort((roots["loss"][order], roots["size"][order]))]
    losses, kept = np.maximum(roots["loss"][order], 1e4 * EXACT), np.zeros(len(order), bool)
    for _ in range(layers):
        rest = np.where(kept, np.inf, losses)
        kept |= rest < 0.999 * np.minimum.accumulate(np.append(np.inf, rest))[:-1]
    return formulas[order[kept]]


@dataclass(frozen=True, kw_only=True)
class Epoch:
    """What one epoch is to do."""

    index: int
    hall: Hall
    work: float  # see `Rows.tally`
    seeds: np.ndarray  # formulas to start from, beside the constant and the power law


class Searcher:
    """What all epochs share. They do not change it, so they can run at once. A `taught` target is a model's."""

    def __init__(self, problem: Problem, variables: list[Variable], seed: int, clock: Clock, taught: bool) -> None:
        self.seed, self.clock, self.inputs = seed, clock, rules(problem, variables)
        if taught:
            self.inputs["lowest"], self.inputs["highest"] = (
                self.inputs["lowest"].clip(-2),
                self.inputs["highest"].clip(0, 2),
            )
        scales, rng = np.exp(self.inputs["log_scale"]), np.random.default_rng(seed)
        self.values, self.y = np.array([v.values for v in variables]) / scales[:-1, None], problem.y / scales[-1]
        self.weights = np.sqrt(problem.weights)
        self.grammar = make_grammar(problem, variables, self.inputs, rng)
        if taught:  # A trend needs no waves, and is easier to read without nests of shapes.
            self.grammar = with_shapes(self.grammar, (SUM, EXP, LOG, LOGISTIC, HINGE))
        self.first, self.trends = seeds.constant_and_power_laws(), np.empty((0, MAX_NODES), NODE)
        self.functions, self.taught = problem.functions, taught
        if taught:
            self.trends = seeds.trends(self.values, self.y, problem.weights, self.inputs, problem.functions)
        directions = np.array([problem.monotonic.get(v.input, 0) * v.measured for v in variables])
        self.monotonic, self.probes = directions.any(), _probes(self.values, directions, rng)
        self.signed, sizes = self.y.min() > 0 or self.y.max() < 0, abs(self.y)
        self.halls = [self._hall(False, self.weights)]
        if self.signed and sizes.max() > 2 * sizes.min() and not taught:
            self.halls.append(self._hall(True, self.weights / sizes))

    def _hall(self, relative: bool, weights: np.ndarray) -> Hall:
        rows = self._rows(np.arange(min(len(weights), JUDGED_ROWS)), weights)
        mean = np.average(rows.target, weights=rows.weights**2)
        squares = ((rows.target - mean) * rows.weights) ** 2
        return Hall(relative, weights, rows, float(squares.sum()), float(squares.sum() ** 2 / (squares @ squares)))

    def _rows(self, chosen: np.ndarray, weights: np.ndarray) -> Rows:
        y, weights = self.y[chosen], weights[chosen]
        proportional = self.signed and np.log(abs(y) * weights).std() < np.log(abs(y)).std() / 3
        return make_rows(self.values[:, chosen], y, weights, proportional and np.ptp(np.log(abs(y))) > 2)

    def run(self, epoch: Epoch) -> tuple[np.ndarray, float, int]:
        """Return the formulas that the epoch puts forward for its hall, the work that it took and its fits."""
        rng, hall = np.random.default_rng([self.seed, epoch.index]), epoch.hall
        best = hall.formulas[hall.nats.argmin(), 0] if len(hall.formulas) else None
        noise = 0.0 if best is None else best["loss"]
        noisy = noise > 2e-3 * hall.variance
        chosen, weights = (
            rng.permutation(len(self.y))[: rng.choice([96, 192, 256] if noisy else [64, 96])],
            hall.weights,
        )
        if not hall.relative and rng.random() < (0.3 if noisy else 0.7):
            # Large values would otherwise hide the shape of the small ones.
            weights = weights / np.hypot(self.y, max(np.median(abs(self.y[chosen])), 3 * noise**0.5, 1e-3))
        rows = self._rows(chosen, weights)
        grammar = with_shapes(self.grammar, _STILL) if epoch.index % 4 == 3 else self.grammar
        # Short formulas are quick to fit and are the parts of long ones. Those far longer than the best fit the noise.
        longest = rng.choice(_SIZES) if epoch.index > 1 else _SIZES[0] + 2 * epoch.index
        if best is None and len(epoch.seeds):
            longest = _SIZES[-1]
        elif best is not None:
            longest = best["size"] + 8 if len(epoch.seeds) else min(longest, max(best["size"] + 10, _SIZES[1]))
        settings = _EXPLORING | {"price": rng.choice([0.1, 0.04, 0.015] if noisy else [0.15, 0.1]), "max_size": longest}
        given = np.concatenate([self.first, _unfitted(epoch.seeds)])
        elites, work, fits = self._evolve(grammar, rows, given, 0.75 * epoch.work, settings, rng)

        found = front(elites, 2 if epoch.work > _SHORT else 1)
        merits = np.log(np.maximum(found[:, 0]["loss"], 1e4 * EXACT)) + 0.02 * found[:, 0]["size"]
        if best is not None:  # Only those near the best could do more than the hall's.
            found = found[merits < merits.min(initial=np.inf) + 2]
        grammar = self.grammar if noisy and epoch.index % 2 else grammar._replace(moves=moves(PRUNING))
        formulas, more, refits = self._judge(hall, found, grammar, 0.25 * epoch.work, longest + 4, rng)
        return formulas, work + more, fits + refits

    def try_curves(self, hall: Hall, work: float) -> tuple[np.ndarray, float, int]:
        """Like `run`, for the sums of familiar curves that suit the hall's rows."""
        found = seeds.curves(self.values, self.y, hall.weights**2, self.inputs, self.functions)
        grammar = self.grammar._replace(moves=moves(PRUNING))
        return self._judge(hall, found, grammar, work, MAX_SIZE, np.random.default_rng(self.seed))

    def _judge(
        self, hall: Hall, found: np.ndarray, grammar: Grammar, work: float, longest: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, float, int]:
        """Fit formulas to all the hall's rows, and vary them beside its own."""
        settings = _JUDGING | {"price": 2 * NATS / np.count_nonzero(hall.rows.weights) + 0.003, "max_size": longest}
        settings["max_factors"] = 3 if self.taught else 2 * len(self.values)
        settings["support"] = min(_SUPPORT, hall.support / 2.5)
        given = np.concatenate([hall.formulas, _unfitted(found)])
        elites, work, fits = self._evolve(grammar, fresh_rows(hall.rows), given, work, settings, rng)
        return front(elites, 2), work, fits

    def _evolve(
        self, grammar: Grammar, rows: Rows, given: np.ndarray, work: float, settings: dict, rng: np.random.Generator
    ) -> tuple[np.ndarray, float, int]:
        archive, probes, low, high = make_archive(), fresh_rows(self.probes), self.y.min(), self.y.max()
        archive.state[0] = rng.integers(2**62)
        settings = settings | {"best": np.inf, "floor": 1e4 * EXACT, "monotonic": self.monotonic}
        settings |= {"low": 0.0 if low >= 0 else low - 3 * (high - low), "high": high + 3 * (high - low)}
        control = archive.control[0]
        for name, value in settings.items():
            control[name] = min(value, MAX_SIZE) if name == "max_size" else value
        for done in np.arange(0, work, _WORK_PER_CALL):
            evolve(archive, grammar, rows, probes, given[: 0 if done else None], min(done + _WORK_PER_CALL, work))
            if control["stalled"] >= control["patience"] or self.clock.expired():
                break
        return archive.elites[: control["elites"]], float(rows.tally[0]), int(control["fits"])


def _unfitted(formulas: np.ndarray) -> np.ndarray:
    formulas = formulas.copy()
    formulas["loss"][:, 0] = np.nan
    return formulas


def _probes(values: np.ndarray, directions: np.ndarray, rng: np.random.Generator) -> Rows:
    """Return points all over the box of the variables' ranges, many at its faces and corners.

    Each point of the second half is its twin in the first, with one monotonic variable moved the way that raises y.
    """
    shape = len(values), _PROBES
    ends = np.where(rng.random(shape) < 0.5, values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True))
    inside = np.take_along_axis(values, rng.integers(values.shape[1], size=shape), 1)
    points = np.where(rng.random(shape) < rng.choice([0.0, 0.5, 1.0], _PROBES), ends, inside)
    if directions.any():
        first, second = np.split(points, 2, axis=1)
        moved, twins = np.resize(np.flatnonzero(directions), _PROBES // 2), np.arange(_PROBES // 2)
        pairs = np.sort([first[moved, twins], second[moved, twins]] * directions[moved], axis=0) * directions[moved]
        second[:] = first
        first[moved, twins], second[moved, twins] = pairs
    return make_rows(points, np.ones(_PROBES), np.ones(_PROBES))
