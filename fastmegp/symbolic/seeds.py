"""Formulas that epochs start from."""

from collections.abc import Collection
from itertools import combinations

import numpy as np

from ..model.selection import forward
from .shapes import HINGE, SUM
from .structure import MAX_NODES, NODE, TERM

_CURVED = 8  # variables that are tried in squares, hinges and products
_TERMS = 9
_ROWS = 600


def constant_and_power_laws() -> np.ndarray:
    """Return a constant, and copies whose size of NaN asks for their exponents to be fitted."""
    formulas = np.zeros((7, MAX_NODES), NODE)
    formulas["value"], formulas["end"], formulas["shape"][:, 1], formulas["loss"] = 1, 2, TERM, np.nan
    formulas["size"][1:] = np.nan
    return formulas


def stepwise(
    values: np.ndarray, y: np.ndarray, weights: np.ndarray, inputs: np.ndarray, functions: Collection[str]
) -> np.ndarray:
    """Return sums of one term more each, chosen by forward selection from lines, squares, hinges and products.

    `values` is (variables, rows). Evolution would find such sums too, but only a term at a time, by chance.
    """
    values, y, weights = values[:, :_ROWS], y[:_ROWS] - np.average(y[:_ROWS], weights=weights[:_ROWS]), weights[:_ROWS]
    centred = values - values.mean(axis=1, keepdims=True)
    both = np.array([centred, centred**2 - np.mean(centred**2, axis=1, keepdims=True)])
    strength = np.sum((both @ (weights * y)) ** 2 / (both**2 @ weights + 1e-300), axis=0)
    curved = [j for j in np.argsort(-strength, kind="stable")[:_CURVED].tolist() if not inputs[j]["once"]]
    # A term is its variables, and for a square or a hinge its shape, slope and offset.
    terms: list[tuple[tuple[int, ...], tuple[int, float, float] | None]] = [((j,), None) for j in range(len(values))]
    terms += [(pair, None) for pair in combinations(curved, 2)]
    for j in (j for j in curved if inputs[j]["highest"] > 1):
        terms.append(((j,), (SUM, 1.0, -values[j].mean())))
        if {"max", "min"} & set(functions):
            knots = np.sort(values[j])[np.arange(1, 4) * len(y) // 4]
            terms += [((j,), (HINGE, slope, -slope * knot)) for knot in knots for slope in (1.0, -1.0)]
    columns = np.array([values[list(read)].prod(axis=0) for read, _ in terms])
    for column, (_, bend) in zip(columns, terms, strict=True):
        if bend:
            inside = bend[1] * column + bend[2]
            column[:] = inside**2 if bend[0] == SUM else inside.clip(0)
    lines = forward(columns[: len(values)], y[:, None], weights, _TERMS)
    return np.concatenate(
        [_sums([terms[i] for i in chosen]) for chosen in (lines, forward(columns, y[:, None], weights, _TERMS))]
    )


def _sums(terms: list[tuple[tuple[int, ...], tuple[int, float, float] | None]]) -> np.ndarray:
    """Return the formulas of a constant and the first one, two and so on of the terms."""
    nodes, ends = np.zeros(2 + 4 * len(terms) + MAX_NODES, NODE), [2]
    nodes["shape"][1:], nodes["value"], nodes["loss"] = TERM, 1, np.nan
    for read, bend in terms:
        at = ends[-1]
        nodes["exponents"][at + 2 if bend else at, list(read)] = 1
        if bend:
            nodes["shape"][at + 1], nodes["parent"][at + 1 : at + 4] = bend[0], (at, at + 1, at + 1)
            nodes["value"][at + 1 : at + 4] = 2 if bend[0] == SUM else 1, *bend[1:]
        ends.append(at + (4 if bend else 1))
    ends = [end for end in ends[1:] if end <= MAX_NODES]
    formulas = np.tile(nodes[:MAX_NODES], (len(ends), 1))
    formulas["end"][:, 0] = ends
    return formulas
