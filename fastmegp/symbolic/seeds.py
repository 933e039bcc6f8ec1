"""Formulas that the search starts from: a constant, power laws, and sums that forward selection builds.

Evolution would find such sums too, but only a term at a time, by chance. `values` is always (variables, rows).
"""

from collections.abc import Collection
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..model.selection import forward
from .shapes import EXP, HINGE, LOGISTIC, SIN, SUM
from .structure import FORBIDDEN, MAX_NODES, NODE, TERM

_CURVED = 8  # variables that are tried in squares, hinges and products
_CROSSED, _LEVELS = 4, 7  # variables whose levels are tried in pairs, and the most levels that each may have
_TERMS, _CURVES = 9, 4  # in the longest sums
_ROWS, _CURVE_ROWS = 600, 256
_RATES = np.concatenate([-np.geomspace(0.5, 40, 10), np.geomspace(0.5, 10, 4)])  # over a variable's range


class _Term(NamedTuple):
    """A product of variables or, with a shape, a function of `slope * variable + offset`."""

    variables: tuple[int, ...]
    shape: int | None = None
    slope: float = 1.0
    offset: float = 0.0
    peak: bool = False  # whether the shape is of minus the square of that
    times: "_Term | None" = None  # a second such function


def constant_and_power_laws() -> np.ndarray:
    """Return a constant, and copies whose size of NaN asks for their exponents to be fitted."""
    formulas = np.zeros((7, MAX_NODES), NODE)
    formulas["value"], formulas["end"], formulas["shape"][:, 1], formulas["loss"] = 1, 2, TERM, np.nan
    formulas["size"][1:] = np.nan
    return formulas


def trends(
    values: np.ndarray, y: np.ndarray, weights: np.ndarray, inputs: np.ndarray, functions: Collection[str]
) -> np.ndarray:
    """Return sums of lines, and of those with squares, hinges and products."""
    values, y, weights = values[:, :_ROWS], y[:_ROWS] - np.average(y[:_ROWS], weights=weights[:_ROWS]), weights[:_ROWS]
    centred = values - values.mean(axis=1, keepdims=True)
    both = np.array([centred, centred**2 - np.mean(centred**2, axis=1, keepdims=True)])
    strength = np.sum((both @ (weights * y)) ** 2 / (both**2 @ weights + 1e-300), axis=0)
    curved = [j for j in np.argsort(-strength, kind="stable")[:_CURVED].tolist() if inputs[j]["again"] < FORBIDDEN]
    lines = [_Term((j,)) for j in range(len(values))]
    terms = lines + [_Term(pair) for pair in combinations(curved, 2)]
    for j in (j for j in curved if inputs[j]["highest"] > 1):
        terms.append(_Term((j,), SUM, 1.0, -values[j].mean()))
        if {"max", "min"} & set(functions):
            knots = np.sort(values[j])[np.arange(1, 4) * len(y) // 4]
            terms += [_Term((j,), HINGE, slope, -slope * knot) for knot in knots for slope in (1.0, -1.0)]
    corners = [_levels(j, values[j], functions) for j in curved[:_CROSSED]]
    crossed = [a._replace(times=b) for first, second in combinations(corners, 2) for a in first for b in second]
    offers = lines, terms, *[lines + crossed] * bool(crossed)
    return np.concatenate([_sums(_chosen(offered, values, y, weights, _TERMS)) for offered in offers])


def _levels(j: int, x: np.ndarray, functions: Collection[str]) -> list[_Term]:
    """Return a term that singles out each level of a variable that has few, since such numbers are often codes."""
    levels = np.unique(x)
    if not (2 < len(levels) <= _LEVELS and {"exp", "max"} <= set(functions)):
        return []
    steep = 2 / np.diff(levels).min()
    ends = [_Term((j,), HINGE, -1.0, levels[1]), _Term((j,), HINGE, 1.0, -levels[-2])]
    return ends + [_Term((j,), EXP, steep, -steep * level, True) for level in levels[1:-1]]


def curves(
    values: np.ndarray, y: np.ndarray, weights: np.ndarray, inputs: np.ndarray, functions: Collection[str]
) -> np.ndarray:
    """Return sums of decays, of peaks or steps on a baseline, of hinges, and of a periodogram's highest waves."""
    values, y, weights = values[:, :_CURVE_ROWS], y[:_CURVE_ROWS], weights[:_CURVE_ROWS]
    lines = [_Term((j,)) for j in range(len(values))]
    decays, peaks, steps, hinges, waves = (list[_Term]() for _ in range(5))
    for j, x in enumerate(values):
        if inputs[j]["highest"] == 1 or len(places := np.unique(x)) < 5:
            continue
        width, centres = np.ptp(x), np.quantile(places, np.linspace(0.03, 0.97, 24))
        decays += [_Term((j,), EXP, rate / width, -rate * x.min() / width) for rate in _RATES]
        peaks += [_Term((j,), EXP, k, -k * at, True) for at in centres for k in np.array([4, 8, 16, 32]) / width]
        steps += [_Term((j,), LOGISTIC, k, -k * at) for at in centres[::2] for k in np.array([-20, -6, 6, 20]) / width]
        hinges += [_Term((j,), HINGE, k, -k * at) for at in centres for k in (1.0, -1.0)]
        speeds = np.arange(2, min(len(places) / 2, 80), 0.2) * 2 * np.pi / width
        power = np.exp(1j * np.outer(speeds, x)) @ (weights * (y - np.average(y, weights=weights)))
        rising = np.diff(abs(power), prepend=0, append=0) > 0
        tops = np.flatnonzero(rising[:-1] & ~rising[1:])
        tops = tops[np.argsort(-abs(power[tops]))[:8]]
        waves += [_Term((j,), SIN, speeds[k], np.pi / 2 - np.angle(power[k])) for k in tops]
    found = [np.empty((0, MAX_NODES), NODE)]
    if "exp" in functions and decays:
        for offered in decays, decays + peaks, lines + peaks, *[lines + steps] * ("div" in functions):
            chosen = _chosen(offered, values, y, weights, _CURVES)
            found += [_sums(chosen), _sums(chosen, constant=False)]
    for function, offered in ("max", hinges), ("sin", waves):
        if function in functions and offered:
            found.append(_sums(_chosen(lines + offered, values, y, weights, _CURVES)))
    return np.concatenate(found)


def _chosen(terms: list[_Term], values: np.ndarray, y: np.ndarray, weights: np.ndarray, count: int) -> list[_Term]:
    columns = np.array([_column(term, values) for term in terms])
    return [terms[i] for i in forward(columns, y[:, None] - np.average(y, weights=weights), weights, count)]


def _column(term: _Term, values: np.ndarray) -> np.ndarray:
    if term.times:
        return _column(term._replace(times=None), values) * _column(term.times, values)
    if term.shape is None:  # Centred, a product is not chosen merely to stand in for both its variables.
        return np.prod([values[j] - values[j].mean() for j in term.variables], axis=0)
    inside = term.slope * values[term.variables[0]] + term.offset
    if term.shape in (EXP, LOGISTIC):
        return np.exp(-(inside**2) if term.peak else inside) if term.shape == EXP else 1 / (1 + np.exp(inside))
    return inside**2 if term.shape == SUM else np.sin(inside) if term.shape == SIN else inside.clip(0)


def _append(nodes: list[tuple[int, int, float, tuple[int, ...]]], term: _Term) -> None:
    """Add the parent, shape, value and variables of each of a term's nodes."""
    first = len(nodes)
    nodes.append((0, TERM, 1.0, term.variables if term.shape is None else ()))
    for factor in filter(None, (term, term.times)):
        if factor.shape is None:
            continue
        if factor.peak:
            nodes += [(first, EXP, 1.0, ()), (len(nodes), TERM, -1.0, ())]
        at, owner = len(nodes), len(nodes) - 1 if factor.peak else first
        nodes.append((owner, SUM, 2.0, ()) if factor.peak or factor.shape == SUM else (owner, factor.shape, 1.0, ()))
        nodes += [(at, TERM, factor.slope, factor.variables), (at, TERM, factor.offset, ())]


def _sums(terms: list[_Term], constant: bool = True) -> np.ndarray:
    """Return the sums of the first one, two and so on of the terms."""
    nodes, ends = [(0, SUM, 1.0, tuple[int, ...]()), *[(0, TERM, 1.0, ())] * constant], []
    for term in terms:
        _append(nodes, term)
        ends += [len(nodes)] * (len(nodes) <= MAX_NODES)
    formulas = np.zeros((len(ends), MAX_NODES), NODE)
    for i, (parent, shape, value, variables) in enumerate(nodes[:MAX_NODES]):
        formulas["parent"][:, i], formulas["shape"][:, i], formulas["value"][:, i] = parent, shape, value
        formulas["exponents"][:, i, list(variables)] = 1
    formulas["end"][:, 0], formulas["loss"] = ends, np.nan
    return formulas
