"""The moves that change a formula. Each leaves it in no order, with constants that are only a start for the fit."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .._runtime.jit import kernel
from ..trees.chance import below, uniform
from ..trees.simd import DOUBLE_LANES, load, store
from .fitting import (
    ADJOINT,
    BASE,
    LOGARITHM,
    MAX_CONSTANTS,
    PLAIN,
    RESIDUAL,
    SPARE,
    Rows,
    dot,
    factorise,
    monomial,
    substitute,
)
from .shapes import ANGLE, DIFFERENCE, EXP, ONE_PLUS, PEAK, SCALED, SUM, WAVE
from .structure import GONE, TERM, adopt, append, multiply


class Move(IntEnum):
    TIMES = 0  # multiply a term by a familiar factor
    PLUS = 1  # add such a factor as a term
    ADD = 2  # add the monomial that helps most
    ONE_MORE = 3  # multiply or divide by one plus it
    WIDEN = 4  # turn x**e into (x + it)**e
    UNDER = 5  # turn a sum s into (s**(1/p) + it)**p
    WRAP = 6  # put a sum inside a shape
    RESHAPE = 7
    DELETE = 8
    EXPONENT = 9
    GRAFT = 10  # copy in a part of another formula
    MIRROR = 11  # copy a term, with inputs swapped or inner signs turned
    RELAX = 12  # only fit and round the exponents
    JOLT = 13  # start the fit from another coefficient
    EXPAND = 14  # multiply out brackets


_ANGLES = np.array([1, 1, 1, 1, 1, 0.5, 0.5, 2, 2 * math.pi, math.pi, math.pi / 180])
_POWERS = np.array([-1, -1, -1, 0.5, 0.5, -0.5, 2, 2, -2, 1])
_DRAFTS = 24  # monomials that are screened for a new term


class Grammar(NamedTuple):
    """What moves draw from. Each table repeats its entries in proportion to their odds."""

    inputs: np.ndarray  # of `structure.INPUT`, with the target last
    monomials: np.ndarray  # terms
    singles: np.ndarray  # inputs
    recipes: np.ndarray  # of `shapes.RECIPE`
    wrappers: np.ndarray  # recipes again, with more even odds
    moves: np.ndarray


@kernel(inner=True)
def _pick(nodes: np.ndarray, term: bool, state: np.ndarray) -> int:
    """Return a term, or a sum: the root or a factor."""
    i = below(state, nodes[0].end)
    while (nodes[i].shape == TERM) != term:
        i = below(state, nodes[0].end)
    return i


@kernel(inner=True)
def _wrap(nodes: np.ndarray, i: int) -> int:
    """Put the sum at `i` in brackets, as the factor of its one new term. Return the factor."""
    term = append(nodes, GONE, TERM, 1.0)
    factor = append(nodes, term, SUM, 1.0)
    adopt(nodes, i, factor, 1.0)
    nodes[term].parent = i
    return factor


@kernel(inner=True)
def _sample(term: np.record, columns: np.ndarray, row: int) -> float:
    """Return a monomial's value on one row."""
    power, sign = 0.0, 1.0
    for j in range(columns.shape[1]):
        power += term.exponents[j] * columns[LOGARITHM, j, row]
        sign = -sign if columns[PLAIN, j, row] < 0 and int(term.exponents[j]) & 1 else sign
    return sign * math.exp(power)


@kernel(inner=True)
def _shaped(nodes: np.ndarray, term: int, grammar: Grammar, columns: np.ndarray, state: np.ndarray) -> None:
    """Multiply a term by a familiar factor."""
    recipe = grammar.recipes[below(state, len(grammar.recipes))]
    factor, start = append(nodes, term, recipe.shape, recipe.power), recipe.start
    if start == PEAK:
        factor = append(nodes, append(nodes, factor, TERM, -1.0), SUM, 2.0)
    inner, choice, sign = nodes[append(nodes, factor, TERM, 1.0)], uniform(state), 1.0 - 2 * below(state, 2)
    single = grammar.singles[below(state, len(grammar.singles))]
    if start == DIFFERENCE or choice < (0.2 if start in (SCALED, ONE_PLUS) else 0.6):
        inner.exponents[single] = 1.0
    elif choice < 0.8:
        multiply(inner, grammar.monomials[below(state, len(grammar.monomials))], 1.0)
    else:  # Laws often use one monomial twice.
        multiply(inner, nodes[_pick(nodes, True, state)], 1.0 - 2 * (below(state, 4) == 0))
    if below(state, 3) == 0:  # The factor takes over from the powers that stood in for it.
        for j in range(columns.shape[1]):
            nodes[term].exponents[j] *= inner.exponents[j] == 0
    here = _sample(inner, columns, below(state, columns.shape[2]))
    there = _sample(inner, columns, below(state, columns.shape[2]))
    size, unit = math.exp(3 * uniform(state) - 2), 0.0
    for j in range(columns.shape[1]):
        unit += inner.exponents[j] * grammar.inputs[j].log_scale
    if start in (SCALED, ONE_PLUS):
        inner.value = sign * size / (max(abs(here), abs(there)) + 1e-12)
        if start == ONE_PLUS:
            inner.value *= 3.0 if sign > 0 else 0.15
            append(nodes, factor, TERM, 1.0)
    elif start in (ANGLE, DIFFERENCE):
        angle = _ANGLES[below(state, len(_ANGLES))] if recipe.shape != SUM else 1.0
        inner.value = angle * math.exp(unit)
        if start == DIFFERENCE:
            single = grammar.singles[below(state, len(grammar.singles))]
            nodes[append(nodes, factor, TERM, -angle * math.exp(grammar.inputs[single].log_scale))].exponents[
                single
            ] = 1
    else:
        size = math.exp(5 * uniform(state)) if start == WAVE else 4 * size
        inner.value = sign * size / (abs(here - there) + 1e-12)
        append(nodes, factor, TERM, -inner.value * here)


@kernel(inner=True)
def screen(nodes: np.ndarray, spare: np.ndarray, grammar: Grammar, rows: Rows, state: np.ndarray) -> None:
    """Give the pinned term, whose coefficient is 0, the draft of a monomial that would help most, to first order.

    `rows` holds the formula's Jacobian.
    """
    term, count, row, work, jacobian, constants = 0, 0, MAX_CONSTANTS - 1, rows.work, rows.jacobian, rows.constants
    while count < row and constants[count].node:
        count += 1
    rows.tally[0] += _DRAFTS * (count + 6) * (8 + 0.08 * len(rows.target))
    while not nodes[term].pinned:
        term += 1
    factorise(constants, count, 1e-10)
    best, draft, most = spare[0], spare[1], 0.0
    multiply(best, best, -1.0)
    for attempt in range(min(_DRAFTS, 6 * rows.columns.shape[1])):
        climbing = attempt > _DRAFTS // 2
        if climbing or attempt == 0:
            spare[1] = best
        else:
            spare[1] = grammar.monomials[below(state, len(grammar.monomials))]
        if climbing:
            draft.exponents[grammar.singles[below(state, len(grammar.singles))]] += 1.0 - 2 * below(state, 2)
        allowed = True
        for j in range(rows.columns.shape[1]):
            allowed &= (
                grammar.inputs[j].lowest <= draft.exponents[j] + nodes[term].exponents[j] <= grammar.inputs[j].highest
            )
        if not allowed:
            continue
        monomial(draft, rows.columns, work, SPARE)
        for r in range(0, work.shape[2], DOUBLE_LANES):
            store(jacobian, (row, r), load(work, (BASE, SPARE, r)) * load(work, (ADJOINT, term, r)))
        for a in range(count):
            constants[a].step = dot(jacobian, row, a)
        whole, match = dot(jacobian, row, row), dot(jacobian, row, RESIDUAL)
        left = whole - substitute(constants, count)
        if left > 1e-9 * whole and most < match * match / left < np.inf:
            most, nodes[term].value = match * match / left, match / whole
            spare[0] = draft
    multiply(nodes[term], best, 1.0)
    nodes[term].pinned = 0


@kernel(inner=True)
def _graft(nodes: np.ndarray, parent: int, donor: np.ndarray, first: int) -> int:
    """Copy a donor's node and its descendants under `parent`, and return the copy of that node."""
    start = nodes[0].end
    for k in range(first, donor[first].end):
        nodes[start + k - first] = donor[k]
        nodes[start + k - first].parent = parent if k == first else donor[k].parent + start - first
    nodes[0].end = start + donor[first].end - first
    return start


@kernel(inner=True)
def _expand(nodes: np.ndarray, i: int) -> None:
    """If `i` is a plain sum in brackets, give each of its terms the rest of the term that it multiplies."""
    owner, k = nodes[i].parent, i + 1
    if i == 0 or nodes[i].shape != SUM or nodes[i].value != 1 or nodes[owner].end - nodes[i].end + i - owner > 6:
        return
    while k < nodes[i].end:
        multiply(nodes[k], nodes[owner], 1.0)
        nodes[k].free |= nodes[owner].free
        for other in range(owner + 1, nodes[owner].end):
            if nodes[other].parent == owner and other != i:
                _graft(nodes, k, nodes, other)
        k = nodes[k].end
    adopt(nodes, i, nodes[owner].parent, nodes[owner].value)
    nodes[owner].parent = GONE


@kernel(inner=True)
def _grow(nodes: np.ndarray, move: int, grammar: Grammar, columns: np.ndarray, state: np.ndarray) -> bool:
    """Make one of the moves that add something new. Return whether it left a term for `screen`."""
    term, where = _pick(nodes, True, state), _pick(nodes, False, state) if below(state, 3) else 0
    if (move == Move.TIMES or move == Move.ONE_MORE) and below(state, 3) == 0:
        term = nodes[_wrap(nodes, where)].parent
    if move == Move.TIMES:
        _shaped(nodes, term, grammar, columns, state)
        return False
    like = 0  # a term whose monomial the new one starts from
    if move == Move.ONE_MORE:
        recipe = grammar.recipes[below(state, len(grammar.recipes))]
        power = recipe.power if recipe.shape == SUM else 1.0
        where = append(nodes, term, EXP if recipe.shape == EXP else SUM, power)
        append(nodes, where, TERM, 1.0)
    elif move == Move.WIDEN:
        j = grammar.singles[below(state, len(grammar.singles))]
        for _ in range(8):
            j = j if nodes[term].exponents[j] else below(state, columns.shape[1])
        power, degree = nodes[term].exponents[j], 2.0 if below(state, 4) == 0 else 1.0
        where = append(nodes, term, SUM, power / degree if power else 1.0)
        nodes[where].free, nodes[term].exponents[j] = nodes[term].free >> j & 1, 0.0
        nodes[term].free &= ~(1 << j)
        like = append(nodes, where, TERM, 1.0)
        nodes[like].exponents[j] = degree if power else 0.0
    elif move == Move.UNDER:
        where, power = _wrap(nodes, where), _POWERS[below(state, len(_POWERS) - 1)]
        nodes[where].value, nodes[_wrap(nodes, where)].value = power, 1 / power
    elif nodes[term].parent == where or below(state, 2):
        like, where = term, nodes[term].parent
    new = append(nodes, where, TERM, 0.0)
    if like and below(state, 2):
        multiply(nodes[new], nodes[like], 1.0)
    if move == Move.PLUS or below(state, 5) == 0:
        _shaped(nodes, new, grammar, columns, state)
    nodes[new].pinned = move != Move.PLUS or below(state, 2)
    return nodes[new].pinned > 0


@kernel(inner=True)
def vary(nodes: np.ndarray, donor: np.ndarray, move: int, grammar: Grammar, rows: Rows, state: np.ndarray) -> bool:
    """Make a move on an ordered formula. Return whether it left a term for `screen`."""
    if move <= Move.UNDER:
        return _grow(nodes, move, grammar, rows.columns, state)
    term, where = _pick(nodes, True, state), _pick(nodes, False, state)
    a, b = grammar.singles[below(state, len(grammar.singles))], below(state, rows.columns.shape[1])
    recipe, node = grammar.wrappers[below(state, len(grammar.wrappers))], nodes[term]
    if move == Move.WRAP or (move == Move.RESHAPE and where == 0):
        factor = _wrap(nodes, where)
        nodes[factor].shape, nodes[factor].value = recipe.shape, recipe.power
        # Most shapes are about the identity near 0, or on the target's own scale.
        own = math.exp(grammar.inputs[len(grammar.inputs) - 1].log_scale) if where == 0 else 1.0
        scale = 1.0 if recipe.shape == SUM else own if below(state, 2) else 0.2
        adopt(nodes, factor, factor, scale)
        nodes[nodes[factor].parent].value = 1 / scale
    elif move == Move.RESHAPE:
        choice = below(state, 3)
        nodes[where].shape = recipe.shape if choice else nodes[where].shape
        if choice < 2:
            nodes[where].value, nodes[where].free = recipe.power, 0
    elif move == Move.DELETE:
        if where and below(state, 4) == 0:
            nodes[where].shape, nodes[where].value, nodes[where].free = SUM, 1.0, 0
        else:
            nodes[where if where and below(state, 2) else term].parent = GONE
    elif move == Move.EXPONENT:
        choice, exponents = below(state, 5), node.exponents
        for _ in range(8):
            b = b if exponents[b] else below(state, rows.columns.shape[1])
        if choice == 0:
            exponents[a], exponents[b] = exponents[b], exponents[a]
        elif choice == 1:
            exponents[b] = 0.0
        elif choice == 2:
            multiply(node, grammar.monomials[below(state, len(grammar.monomials))], 1.0)
        else:
            exponents[a if choice == 3 else b] += (1.0 - 2 * below(state, 2)) * (1.0 if below(state, 4) else 0.5)
    elif move == Move.GRAFT:
        first = 1 + below(state, donor[0].end - 1)
        _graft(nodes, where if donor[first].shape == TERM else term, donor, first)
        if donor[first].shape == TERM and node.parent == where and below(state, 2):
            node.parent = GONE
    elif move == Move.MIRROR:
        first = _graft(nodes, node.parent, nodes, term)
        for k in range(first, nodes[0].end):
            nodes[k].value *= -1.0 if a == b and k > first and nodes[k].shape == TERM else 1.0
        for _ in range(1 + below(state, 2)):
            for k in range(first, nodes[0].end):
                exponents = nodes[k].exponents
                exponents[a], exponents[b] = exponents[b], exponents[a]
            a, b = below(state, rows.columns.shape[1]), below(state, rows.columns.shape[1])
    elif move == Move.EXPAND:
        _expand(nodes, where)
    elif move == Move.JOLT:
        node.value *= math.exp(2 * uniform(state) - 1) * (1.0 if below(state, 6) else -1.0)
    return False


@kernel(inner=True)
def relax(nodes: np.ndarray, inputs: np.ndarray, state: np.ndarray) -> None:
    """Let some exponents and powers be fitted: those of every input, or only those that are there."""
    only_present = below(state, 3) == 0 or len(inputs) > 12
    share = 1.0 if below(state, 2) and nodes[0].end * len(inputs) < 50 else 3.0 / nodes[0].end
    for i in range(1, nodes[0].end):
        node = nodes[i]
        if uniform(state) > share:
            continue
        if node.shape != TERM:
            node.free |= abs(node.value) != 1 if below(state, 4) else 1
        for j in range(len(inputs) - 1 if node.shape == TERM else 0):
            node.free |= (inputs[j].step < 1 and (node.exponents[j] != 0 or not only_present)) << j


@kernel(inner=True)
def settle(nodes: np.ndarray, inputs: np.ndarray, state: np.ndarray) -> None:
    """Round fitted exponents and powers to whole numbers or halves, or else only those that are all but whole."""
    choice = below(state, 3)
    for i in range(1, nodes[0].end):
        node = nodes[i]
        for j in range((len(inputs) - 1 if node.shape == TERM else 1) if node.free else 0):
            exponent = node.exponents[j] if node.shape == TERM else node.value
            off = abs(exponent - np.rint(exponent))
            if choice == 2 and off > 0.06 and inputs[j if node.shape == TERM else len(inputs) - 1].fitted:
                continue
            rounded = np.rint(2 * exponent) / 2 if choice == 1 or off > 0.42 else np.rint(exponent)
            node.free &= ~(1 << j)
            if node.shape == TERM:
                node.exponents[j] = rounded
            else:
                node.value = rounded
