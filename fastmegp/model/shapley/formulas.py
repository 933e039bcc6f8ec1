"""The games of a formula's terms."""

from collections.abc import Iterator

import numpy as np

from ...expressions.expression import Expression, evaluate, inputs_read, leaves_of
from ..columns import Input, given, owners
from .walks import walk


def of_formula(
    expression: Expression, inputs: tuple[Input, ...], table: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """Return (rows, the user's columns, 1) for encoded tables. A term without a value gives its inputs NaN."""
    owner, values = owners(inputs), np.zeros((len(table), len(given(inputs))))
    own = leaves_of(table, inputs)
    with np.errstate(all="ignore"):
        for row in reference:
            other = leaves_of(row[None], inputs)
            for term in _terms(expression):
                players, members = sorted({owner[i] for i in inputs_read(term)}), set[int]()
                found = np.zeros((len(players), len(table)))
                for flip, shares in zip(*walk(len(players)), strict=True):
                    members ^= {players[flip]} if flip >= 0 else set()
                    worth = evaluate(term, lambda leaf: (own if owner[leaf[1]] in members else other)(leaf))  # noqa: B023
                    found += shares[:, None] * worth
                values[:, players] += found.T
    return np.where(np.isfinite(values), values, np.nan)[..., None] / len(reference)


def _terms(expression: Expression) -> Iterator[Expression]:
    """Yield the parts of the outermost sum, with their signs."""
    match expression:
        case ("+", left, right):
            yield from (*_terms(left), *_terms(right))
        case ("-", left, right):
            yield from (*_terms(left), *(("neg", term) for term in _terms(right)))
        case _:
            yield expression
