"""Epochs of the search, each from a fresh start on a few rows, and the halls of fame in which all rows judge them."""

from dataclasses import dataclass, field

import numpy as np

from .._runtime.clock import Clock
from .archive import MAX_SIZE, evolve, make_archive
from .fitting import EXACT, Rows, fresh_rows, make_rows
from .grammar import PRUNING, make_grammar, moves, without_waves
from .problem import Problem
from .structure import MAX_NODES, NODE, TERM
from .variables import Variable, rules

JUDGED_ROWS = 1024
NATS = 2.0  # that a unit of size costs
_STEPS_PER_CALL = 4000
_PROBES = 128
_READABLE = 14.0  # Past this size, each further unit must also cut the loss by a share:
_READING_PRICE = 0.012


def price(size: np.ndarray | float, rows: int) -> np.ndarray:
    """Return the nats that a formula must gain on the rows to be worth its size."""
    return NATS * size + rows / 2 * _READING_PRICE * np.maximum(np.subtract(size, _READABLE), 0)


@dataclass
class Hall:
    """The best formulas of each size under one model of the noise."""

    relative: bool
    weights: np.ndarray  # of the errors
    rows: Rows
    formulas: np.ndarray = field(default_factory=lambda: np.empty((0, MAX_NODES), NODE))

    @property
    def nats(self) -> np.ndarray:
        """Roughly each formula's description length, in terms that do not depend on the weights."""
        roots, weights = self.formulas[:, 0], self.rows.weights[self.rows.weights > 0]
        loss = np.maximum(roots["loss"], 1e4 * EXACT)
        if self.relative:  # Relative errors level off at 1 where a formula is too low, though their logarithms do not.
            loss = loss / np.maximum(1 - 2 * loss, 1e-3)
        return len(weights) / 2 * np.log(loss) - np.log(weights).sum() + price(roots["size"], len(weights))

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
    steps: int
    seeds: np.ndarray  # formulas to start from, beside the constant and the power law


class Searcher:
    """What all epochs share. They do not change it, so they can run at once."""

    def __init__(self, problem: Problem, variables: list[Variable], seed: int, clock: Clock) -> None:
        self.seed, self.clock, self.inputs = seed, clock, rules(problem, variables)
        scales, rng = np.exp(self.inputs["log_scale"]), np.random.default_rng(seed)
        self.values, self.y = np.array([v.values for v in variables]) / scales[:-1, None], problem.y / scales[-1]
        self.weights = np.sqrt(problem.weights)
        self.grammar = make_grammar(problem, variables, self.inputs, rng)
        directions = np.array([problem.monotonic.get(v.input, 0) * (v.leaf[0] == "input") for v in variables])
        self.monotonic, self.probes = directions.any(), _probes(self.values, directions, rng)
        self.halls, sizes = [self._hall(False, self.weights)], abs(self.y)
        if (self.y.min() > 0 or self.y.max() < 0) and sizes.max() > 2 * sizes.min():
            self.halls.append(self._hall(True, self.weights / sizes))

    def _hall(self, relative: bool, weights: np.ndarray) -> Hall:
        part = slice(JUDGED_ROWS)
        return Hall(relative, weights, make_rows(self.values[:, part], self.y[part], weights[part]))

    def run(self, epoch: Epoch) -> tuple[np.ndarray, int, int]:
        """Return the formulas that the epoch puts forward for its hall, the steps that it took and its fits."""
        rng, hall = np.random.default_rng([self.seed, epoch.index]), epoch.hall
        noise = hall.formulas[:, 0]["loss"].min(initial=1.0) if epoch.index > 2 else 0.0
        count = rng.choice([64, 96] if noise < 1e-3 else [96, 192, 256])
        chosen, weights = rng.permutation(len(self.y))[:count], hall.weights
        if not hall.relative and rng.random() < (0.7 if noise < 1e-3 else 0.3):
            # Large values would otherwise hide the shape of the small ones.
            weights = weights / np.hypot(self.y, max(np.median(abs(self.y[chosen])), 3 * noise**0.5, 1e-3))
        rows = make_rows(self.values[:, chosen], self.y[chosen], weights[chosen])
        grammar = without_waves(self.grammar) if epoch.index % 4 == 1 else self.grammar
        settings = {"price": rng.choice([0.15, 0.1] if noise < 1e-3 else [0.1, 0.04, 0.015]), "relaxing": 0.2}
        settings |= {"patience": 4000, "iterations": 25, "tolerance": 0.02, "tournament": 3, "strict": 0}
        given = np.concatenate([_FIRST, _unfitted(epoch.seeds)])
        elites, steps, fits = self._evolve(grammar, rows, given, epoch.steps, settings, rng)

        found = front(elites, 2)
        merits = np.log(np.maximum(found[:, 0]["loss"], 1e4 * EXACT)) + 0.02 * found[:, 0]["size"]
        if len(hall.formulas):  # Only those near the best could do more than the hall's.
            found = found[merits < merits.min() + 2]
        judged = np.count_nonzero(hall.rows.weights)
        settings = {"price": 2 * NATS / judged + 0.003, "relaxing": 0.1, "patience": min(60, epoch.steps // 30)}
        settings |= {"iterations": 60, "tolerance": 1e-4 if judged > 300 else 1e-5, "tournament": 12, "strict": 1}
        given, pruning = np.concatenate([hall.formulas, _unfitted(found)]), grammar._replace(moves=moves(PRUNING))
        elites, _, more = self._evolve(pruning, fresh_rows(hall.rows), given, epoch.steps // 10, settings, rng)
        return front(elites, 2), steps + int(more * judged / count), fits + more

    def _evolve(
        self, grammar: tuple, rows: Rows, given: np.ndarray, steps: int, settings: dict, rng: np.random.Generator
    ) -> tuple[np.ndarray, int, int]:
        archive, probes, width = make_archive(), fresh_rows(self.probes), np.ptp(self.y)
        archive.state[0] = rng.integers(2**62)
        low, high = self.y.min(), self.y.max()
        settings = settings | {"best": np.inf, "floor": 1e4 * EXACT, "max_size": MAX_SIZE, "monotonic": self.monotonic}
        settings |= {"low": 0.0 if low >= 0 else low - 3 * width, "high": high + 3 * width}
        control = archive.control[0]
        for name, value in settings.items():
            control[name] = value
        for done in range(0, max(steps, 1), _STEPS_PER_CALL):
            evolve(archive, grammar, rows, probes, given[: 0 if done else None], min(_STEPS_PER_CALL, steps - done))
            if control["stalled"] >= control["patience"] or self.clock.expired():
                break
        return archive.elites[: control["elites"]], int(control["steps"]), int(control["fits"])


def _unfitted(formulas: np.ndarray) -> np.ndarray:
    formulas = formulas.copy()
    formulas["loss"][:, 0] = np.nan
    return formulas


# A constant, and a few more whose exponents are to be fitted, which makes them power laws.
_FIRST = np.zeros((7, MAX_NODES), NODE)
_FIRST["value"], _FIRST["end"], _FIRST["shape"][:, 1], _FIRST["loss"], _FIRST["size"][1:] = 1, 2, TERM, np.nan, np.nan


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
