"""Reasons to pass over a candidate. They give way, the mildest first, when no candidate is free of them."""

from typing import NamedTuple

import numpy as np

from . import restarts
from .candidates import is_near
from .history import History
from .surrogate.model import Surrogate

MAX_RISK = 0.4  # the highest modelled chance of failure worth a trial
PENDING_GAP = 0.05  # the distance kept from pending points, in the unit cube


class Objections(NamedTuple):
    """Which candidates each objection applies to. The gravest comes first."""

    likely_to_fail: np.ndarray
    near_pending: np.ndarray
    near_stalled: np.ndarray

    def mildest(self) -> tuple[bool, ...]:
        """Return which objections apply to the candidate that is least objectionable."""
        row = np.lexsort(self[::-1])[0]
        return tuple(applies[row] for applies in self)

    def no_graver_than(self, tolerated: tuple[bool, ...]) -> np.ndarray:
        """Return which candidates are no more objectionable than one to which `tolerated` apply."""
        passes = np.ones(len(self.near_pending), dtype=bool)
        for applies, allowed in zip(self[::-1], tolerated[::-1], strict=True):
            passes = passes | ~applies if allowed else passes & ~applies
        return passes


class Screen:
    """Raises the objections that follow from a history and its stalled points."""

    def __init__(self, history: History, stalled: np.ndarray) -> None:
        self.stalled = stalled
        self._space, self._pending = history.space, history.points[history.pending]
        self._risk = None
        if history.failed.any():
            # A second process learns where trials fail, so that failures need no invented values.
            finished = ~history.pending
            failures = history.failed[finished].astype(float)
            self._risk = Surrogate(
                self._space.features(history.points[finished]), failures, self._space.categorical_features
            )

    def crowded(self, points: np.ndarray) -> np.ndarray:
        """Say which points are all but copies of a pending one."""
        return is_near(points, self._pending, np.where(self._space.categorical, 0, PENDING_GAP))

    def __call__(self, candidates: np.ndarray) -> Objections:
        risky = stalled = np.zeros(len(candidates), dtype=bool)
        if self._risk is not None:
            risky = self._risk.restore(self._risk.process.predict(self._space.features(candidates))[0]) > MAX_RISK
        if len(self.stalled):
            stalled = is_near(candidates, self.stalled, restarts.neighbourhood(self._space))
        return Objections(risky, self.crowded(candidates), stalled)
