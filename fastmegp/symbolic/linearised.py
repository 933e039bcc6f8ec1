"""Least squares near a fit: the constants' covariance, and how leaving rows out would change their errors."""

import math
from dataclasses import dataclass

import numpy as np

RANK_TOLERANCE = 1e-12  # A direction whose singular value is a smaller share of the largest is not determined.
ALONE = 1e-9  # Rows whose leverage is this near to 1 determine a constant by themselves.


@dataclass(frozen=True)
class HeldOut:
    """What happens to each row's weighted residual when it, or its group, is left out of the fit."""

    change: np.ndarray
    room: np.ndarray  # one minus the leverage of the row, or the greatest of its group
    spread: np.ndarray  # (rank, rank): S, such that the fitted values' coordinates in `basis` have covariance SS'


@dataclass(frozen=True)
class Linearised:
    """A weighted Jacobian J, factored so that `J @ inverse` is `basis`."""

    basis: np.ndarray  # (rows, rank), orthonormal
    inverse: np.ndarray  # (constants, rank)
    lengths: np.ndarray  # (constants,) of J's columns
    determined: np.ndarray  # (constants,) whether the rows tell each from the others

    @classmethod
    def of(cls, jacobian: np.ndarray, n_named: int) -> "Linearised":
        """Factor the Jacobian. Columns past the first `n_named` are lookups' values.

        A lookup can often trade a shift or a scale with a named constant. The lookup's is then taken as
        fixed, so that the constant keeps a finite error.
        """
        rows, count = jacobian.shape
        peaks = np.abs(jacobian).max(axis=0, initial=0.0)
        scaled = jacobian / np.where(peaks > 0, peaks, 1.0)  # in two steps, since squares may overflow
        norms = np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
        scaled /= np.maximum(norms, 1.0)
        left, singular, right = np.linalg.svd(scaled, full_matrices=rows < count)
        rank = int((singular > RANK_TOLERANCE * singular.max(initial=0.0)).sum())
        inverse, null = right[:rank].T / singular[:rank], right[rank:].T
        if null[n_named:].size:
            to, share, of = np.linalg.svd(null[n_named:], full_matrices=False)
            moved = share > 1e-6
            trade = null @ (of[moved].T / share[moved]) @ to[:, moved].T
            inverse, null = inverse - trade @ inverse[n_named:], null - trade @ null[n_named:]
        lengths = peaks * norms
        inverse = inverse / np.where(lengths > 0, lengths, 1.0)[:, None]
        return cls(left[:, :rank], inverse, lengths, np.abs(null).max(axis=1, initial=0.0) < 1e-6)

    @property
    def errors(self) -> np.ndarray:
        """The constants' standard errors if the weighted noise were 1."""
        return np.hypot.reduce(self.inverse, axis=1, initial=0.0)

    def held_out(self, residuals: np.ndarray, groups: np.ndarray | None) -> HeldOut:
        """Leave out each row, or each group, given the weighted residuals at the optimum."""
        rows, rank = self.basis.shape
        if groups is None or not rank:
            room = np.maximum(1 - np.einsum("ij,ij->i", self.basis, self.basis), 0.0)
            noise = math.sqrt(residuals @ residuals / max(rows - rank, 1))
            return HeldOut(residuals * (1 - room) / np.maximum(room, ALONE), room, noise * np.eye(rank))
        sizes = np.bincount(groups)
        order = np.lexsort((groups, sizes[groups]))
        change, room, moves, start = np.empty(rows), np.empty(rows), [], 0
        for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):  # Groups of one size go together.
            members = order[start : start + size * count].reshape(count, size)
            start += members.size
            left, singular, right = np.linalg.svd(self.basis[members], full_matrices=False)
            free = np.maximum(1 - singular**2, 0.0)
            pull = np.einsum("gik,gi->gk", left, residuals[members]) * singular / np.where(free > ALONE, free, np.inf)
            change[members] = np.einsum("gik,gk->gi", left, pull * singular)
            room[members] = free[:, :1]
            moves.append(np.einsum("gk,gkj->gj", pull, right))
        # The jackknife over groups is blind in some directions if they are few, so the noise within them is a floor.
        move = np.concatenate(moves)
        variances, axes = np.linalg.eigh(move.T @ move * (1 - 1 / len(sizes)))
        within = residuals - (np.bincount(groups, residuals) / sizes)[groups]
        floor = within @ within / max(rows - len(sizes), 1)
        if len(sizes) <= rank:  # Then the groups' own effects cannot be told from the law's.
            floor = max(floor, residuals @ residuals / max(rows - rank, 1))
        return HeldOut(change, room, axes * np.sqrt(np.maximum(variances, floor)))
