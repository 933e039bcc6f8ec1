"""One epoch of MAP-Elites over formulas, on a grid of their size and make-up."""

from typing import NamedTuple

import numpy as np

from .._runtime.jit import kernel
from ..trees.chance import below, uniform
from .fitting import BASE, EXACT, MAX_CONSTANTS, VALUE, Rows, fit
from .shapes import ACOS, ASIN, COS, EXP, LOG, LOGISTIC, RISE, SIN, SUM
from .structure import FORBIDDEN, MAX_NODES, NODE, ROOM, TERM, copy, measure, normalise, reorder
from .variation import Grammar, Move, relax, screen, settle, vary

MAX_SIZE = 48
MAX_ELITES = 512
_KINDS = 32  # cells for each size: by shapes, powers and whether there is a wave
_STEP_WORK = 1500.0  # beside that of fitting
_WORST = 100.0  # Logarithmic errors can make a loss of over 1.
_ROUNDING = 1e-10  # a loss that the rounding of a table's numbers can cause
_SENSITIVITY = 2000.0  # the most by which an approximation may magnify a constant's relative change
_KEYS = 1 << 14

CONTROL = np.dtype(
    [
        ("elites", np.int64),
        ("fits", np.int64),  # candidates fitted
        ("stalled", np.int64),  # steps since the best merit last improved
        ("best", np.float64),
        ("patience", np.int64),  # steps without improvement that end the epoch
        ("price", np.float64),  # Merit, the lower the better, is log(loss) + price * size.
        ("floor", np.float64),  # of the loss, below which formulas count as equally good
        ("max_size", np.float64),
        ("iterations", np.int64),
        ("tolerance", np.float64),
        ("relaxing", np.float64),  # the chance that a move also has its exponents fitted and rounded
        ("tournament", np.int64),
        ("low", np.float64),  # what a formula should stay within, on the probes
        ("high", np.float64),
        ("monotonic", np.int64),  # whether the probes' second half must be no lower than their first
        ("strict", np.int64),  # whether an approximation must be plausible
        ("max_factors", np.int64),  # in one of its terms
        ("support", np.float64),  # the fewest rows that one of its constants may rest on
    ],
    align=True,
)


class Archive(NamedTuple):
    """The best formula found in each cell."""

    control: np.ndarray  # one of `CONTROL`
    elites: np.ndarray  # (MAX_ELITES, MAX_NODES), in the order in which their cells were filled
    cells: np.ndarray  # the elite in each, counting from 1
    visits: np.ndarray  # to each structure, by its key
    drafts: np.ndarray  # (2, ROOM) nodes
    state: np.ndarray  # of the random numbers


def make_archive() -> Archive:
    return Archive(
        np.zeros(1, CONTROL),
        np.empty((MAX_ELITES, MAX_NODES), NODE),
        np.zeros((MAX_SIZE + 1) * _KINDS, np.int64),
        np.zeros(_KEYS, np.uint8),
        np.zeros((2, ROOM), NODE),
        np.zeros(1, np.uint64),
    )


@kernel(inner=True)
def _merit(root: np.record, control: np.record) -> float:
    return np.log(max(root.loss, control.floor)) + control.price * root.size


@kernel(inner=True)
def _cell(nodes: np.ndarray) -> int:
    shapes = powers = waves = 0
    for i in range(1, nodes[0].end):
        if nodes[i].shape != TERM:
            shapes += nodes[i].shape != SUM
            powers += nodes[i].value != 1
            waves |= nodes[i].shape == SIN or nodes[i].shape == COS
    return int(nodes[0].size) * _KINDS + min(shapes, 3) * 8 + min(powers, 3) * 2 + waves


@kernel(inner=True)
def _extent(work: np.ndarray, plane: int, i: int) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for r in range(work.shape[2]):
        low, high = min(low, work[plane, i, r]), max(high, work[plane, i, r])
    return low, high


@kernel(inner=True)
def _fragile(rows: Rows, support: float) -> bool:
    """After a fit, whether a constant rests on fewer rows than `support`, or needs many digits to mean anything."""
    for a in range(MAX_CONSTANTS):
        constant, fourth = rows.constants[a], 0.0
        if not constant.node:
            break
        for slope in rows.jacobian[a]:
            fourth += slope**4
        if constant.products[a] ** 2 < support * fourth or constant.products[a] * constant.start**2 > _SENSITIVITY**2:
            return True
    return False


@kernel(inner=True)
def _implausibility(nodes: np.ndarray, rows: Rows, control: np.record, inputs: np.ndarray) -> float:
    """Return what an approximation adds to its size for tricks that can follow any curve, or any one row."""
    extra, factors = FORBIDDEN * _fragile(rows, control.support), 0
    for i in range(1, nodes[0].end):
        node = nodes[i]
        factors = factors + (node.shape != TERM) if node.parent else 0
        if factors > control.max_factors:
            return FORBIDDEN
        for j in range(len(inputs) - 1 if node.free else 0):
            exponent = node.exponents[j] if node.shape == TERM else node.value * (j == 0)
            extra += 0.7 * max(abs(exponent) - 3, 0.0) * (node.free >> j & 1)
        if node.shape == EXP:  # So large an exponent needs an absurd coefficient.
            least, most = _extent(rows.work, BASE, i)
            extra += 6.0 * (most > 40 or most < -60)
        if node.shape in (SIN, COS):
            plain, nested = True, False
            for k in range(i + 1, node.end):  # Is it an angle that the inputs hold, or a half or a turn of one?
                unit, nested = np.log(abs(nodes[k].value)), nested or nodes[k].shape != TERM
                for j in range(len(inputs) - 1):
                    unit -= nodes[k].exponents[j] * inputs[j].log_scale
                off = min(abs(abs(unit) - 0.693), abs(unit), abs(abs(unit - 1.491) - 0.347), abs(unit + 4.048))
                plain = plain and off < 0.1 and not nested
            least, most = _extent(rows.work, BASE, i)
            turns = (most - least) / (2 * np.pi)  # If not, the rows must oscillate.
            extra += 0.0 if plain else (0.5 if turns > 2 else 4.0 if turns > 1 else 14.0) + 6.0 * nested
            extra += 0.0 if plain or not nodes[node.parent].parent else 8.0
    return extra


@kernel(inner=True)
def _flaws(nodes: np.ndarray, control: np.record, rows: Rows, probes: Rows) -> float:
    """Return what a fitted formula's behaviour adds to its size. The probes span every input's range."""
    low, high = _extent(probes.work, VALUE, 0)
    extra = 1.0 if low < control.low or high > control.high else 0.0
    half = len(probes.target) // 2
    for r in range(half if control.monotonic else 0):
        before = probes.work[VALUE, 0, r]
        if not probes.work[VALUE, 0, half + r] >= before - 1e-12 * abs(before):
            return FORBIDDEN
    for i in range(1, nodes[0].end):
        shape, power = nodes[i].shape, nodes[i].value
        if shape == TERM:
            continue
        (least, most), (low, high) = _extent(rows.work, BASE, i), _extent(probes.work, BASE, i)
        if shape == LOG or (shape == SUM and (power < 0 or power != np.rint(power))):
            extra += 5.0 if least * most < 0 else 2.5 if min(low, least) * max(high, most) < 0 else 0.0
        elif shape in (RISE, LOGISTIC):  # So far from 0, it is only an exponential or a constant.
            extra += 4.0 if least > 4 or most < -4 else 0.0
        elif shape in (ASIN, ACOS):
            extra += 5.0 if max(-least, most) > 1.02 else 2.5 if max(-low, high) > 1.02 else 0.0
    return extra


@kernel(allocates=False)
def evolve(archive: Archive, grammar: Grammar, rows: Rows, probes: Rows, given: np.ndarray, work: float) -> None:
    """Offer the `given` formulas to the archive, and then offspring of its elites until the rows' tally is `work`.

    A given formula with a loss is taken at its word, and one with NaN is fitted. If its size is NaN too, its
    exponents are first fitted and rounded.
    """
    control, elites, inputs, state = archive.control[0], archive.elites, grammar.inputs, archive.state
    nodes, spare = archive.drafts[0], archive.drafts[1]
    for step in range(-len(given), 1 << 40):
        if step < 0:
            copy(given[step], nodes)
            known, relaxing, move = nodes[0].loss >= 0, not nodes[0].size >= 0, 0
        else:
            if control.stalled >= control.patience or not control.elites or rows.tally[0] >= work:
                break
            control.stalled += 1
            rows.tally[0] += _STEP_WORK
            parent = below(state, control.elites)
            for _ in range(below(state, control.tournament + 1)):
                other = below(state, control.elites)
                parent = other if _merit(elites[other, 0], control) < _merit(elites[parent, 0], control) else parent
            copy(elites[parent], nodes)
            known, relaxing, move = False, uniform(state) < control.relaxing, 0
            for turn in range(2 if below(state, 4) == 0 else 1):
                if turn:
                    normalise(nodes, spare, inputs)
                if 1 < nodes[0].end <= MAX_NODES:
                    move = grammar.moves[below(state, len(grammar.moves))]
                    donor = elites[below(state, control.elites) if below(state, 3) else parent]
                    if vary(nodes, donor, move, grammar, rows, state):
                        reorder(nodes, spare)
                        if nodes[0].end <= MAX_NODES:
                            fit(nodes, rows, control.iterations * 0, 0.0, np.inf)
                            screen(nodes, spare, grammar, rows, state)
            relaxing = relaxing or move == Move.RELAX
        root, cell, rival = nodes[0], 0, np.inf
        if not known:
            normalise(nodes, spare, inputs)
            if relaxing and 1 < root.end <= MAX_NODES:
                relax(nodes, inputs, state)
                fit(nodes, rows, min(control.iterations, 14), 0.05, np.inf)
                settle(nodes, inputs, state)
                normalise(nodes, spare, inputs)
            if not 1 < root.end <= MAX_NODES:
                continue
            root.size = measure(nodes, inputs)
            if not root.size < control.max_size:
                continue
            visits = archive.visits[root.key & (_KEYS - 1)]
            if step >= 0 and visits and below(state, 2 + visits) and (move == Move.DELETE or not relaxing):
                continue  # Another start may find better constants, but ever less often.
            archive.visits[root.key & (_KEYS - 1)] = min(visits + 1, 30)
            cell = archive.cells[_cell(nodes)]
            if cell:
                rival = elites[cell - 1, 0].loss
            root.loss = fit(nodes, rows, control.iterations, control.tolerance, rival)
            control.fits += 1
            if not root.loss < _WORST or (
                cell and _merit(root, control) >= _merit(elites[cell - 1, 0], control) - 1e-6
            ):
                continue
            finite = fit(nodes, probes, -control.iterations, 0.0, np.inf) < np.inf
            root.size += _flaws(nodes, control, rows, probes) + (0.0 if finite else 4.0)
            if control.strict and root.loss > _ROUNDING:
                root.size += _implausibility(nodes, rows, control, inputs)
        if not root.size < control.max_size:
            continue
        cell, merit = _cell(nodes), _merit(root, control)
        if not archive.cells[cell] and control.elites < MAX_ELITES:
            control.elites += 1
            archive.cells[cell] = control.elites
        elif not archive.cells[cell] or merit >= _merit(elites[archive.cells[cell] - 1, 0], control):
            continue
        copy(nodes, elites[archive.cells[cell] - 1])
        if merit < control.best - control.price / 3:
            control.best, control.stalled = merit, 0
            control.patience = min(control.patience, 1200) if root.loss < 1e4 * EXACT else control.patience
