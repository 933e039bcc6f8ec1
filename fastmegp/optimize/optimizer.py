"""The ask-and-tell optimiser."""

import math
import threading
from collections.abc import Iterable, Mapping
from typing import Any, overload

import numpy as np

from .._runtime import checks
from .._runtime.files import StrPath
from .._runtime.threads import single_blas_thread
from . import campaign, estimates
from .candidates import SpaceExhausted
from .dimensions import Dimension
from .history import DONE, FAILED, MAX_ID, PENDING, History, Record
from .results import Explanation, Prediction, Recommendation, Trial
from .space import Point, Space, SpaceLike
from .strategy import Strategy, as_strategy
from .suggest import Step, suggest

MAX_BATCH = 1_000
_KEEP: Any = object()

Seed = int | np.random.Generator | np.random.RandomState | None


def _seed(random_state: Seed) -> int:
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    return checks.whole("random_state", random_state, 0, campaign.MAX_SEED)


def _outcome(value: Any) -> tuple[str, float]:
    """Return the status and value that a reading gives a trial."""
    reading = math.nan if value is None else checks.number("value", value)
    return (DONE, reading) if math.isfinite(reading) else (FAILED, math.nan)


def _coverage(coverage: float) -> float:
    if not 0 < checks.number("coverage", coverage) < 1:
        raise ValueError(f"coverage must lie between 0 and 1, got {coverage}")
    return float(coverage)


class Optimizer:
    """Bayesian optimisation by ask and tell, for objectives that you evaluate yourself.

    A suggestion depends only on the arguments here and on the trials so far. A refused call changes
    nothing. Any number of threads may share one optimiser.

    Parameters
    ----------
    space : list or dict
        A list of ``(low, high)`` pairs, whose points are arrays; or a dict from names to `Real`,
        `Integer` and `Categorical`, whose points are dicts.
    maximize : bool, default=False
        Seek the highest value, not the lowest.
    strategy : Strategy or {"gp-ucb", "cg-gpucb-nn", "cg-gpucb2"}, optional
        How points are chosen. A name selects that rule as published; the default does better.
    random_state : int, Generator or RandomState, optional
        Seeds every suggestion.

    Examples
    --------
    >>> optimizer = Optimizer({"T": Real(20, 80, step=0.5)}, maximize=True, random_state=0)
    >>> x = optimizer.ask()
    >>> optimizer.tell(x, 93.0).status
    'done'
    """

    def __init__(
        self,
        space: SpaceLike,
        *,
        maximize: bool = False,
        strategy: Strategy | str | None = None,
        random_state: Seed = None,
    ) -> None:
        self._space = Space(space)
        self._history = History.of(self._space, checks.flag("maximize", maximize))
        self._strategy = as_strategy(strategy)
        self._seed = _seed(random_state)
        self._files: set[bytes] = set()  # digests of the campaign files that it has read or written
        self._lock = threading.RLock()  # held from reading `_history` to replacing it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None, "_files": self._files.copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __repr__(self) -> str:
        return f"<Optimizer of {self._space.n_dims} dimensions with {len(self._history)} trials>"

    @property
    def space(self) -> dict[str, Dimension] | list[Dimension]:
        """The dimensions, by name if they have names."""
        return self._space.spec

    @property
    def maximize(self) -> bool:
        """Whether higher values are better."""
        return self._history.maximize

    @property
    def strategy(self) -> Strategy:
        """How points are chosen."""
        return self._strategy

    @property
    def trials(self) -> list[Trial]:
        """Every trial, in the order in which it was asked for or first told."""
        return [self._trial(record) for record in self._history.records]

    @property
    def pending(self) -> list[Trial]:
        """The trials that await a reading."""
        return [self._trial(record) for record in self._history.records if record.status == PENDING]

    @property
    def best(self) -> Trial | None:
        """The trial with the best single reading, or None before any succeeds. See also `recommend`."""
        history = self._history
        rows = np.flatnonzero(history.done)
        return self._trial(history.records[rows[history.losses[rows].argmin()]]) if len(rows) else None

    @overload
    def ask(self, n: None = None) -> Point: ...
    @overload
    def ask(self, n: int) -> list[Point]: ...
    def ask(self, n: int | None = None) -> Point | list[Point]:
        """Suggest a point that is neither tried nor pending, and record it as pending.

        Parameters
        ----------
        n : int, optional
            Return a list of this many points, at most 1,000, to be evaluated side by side.

        Returns
        -------
        point or list of points
            Their ids are those of the last entries of `pending`.

        Raises
        ------
        SpaceExhausted
            If a finite space has too few points left.
        """
        count = 1 if n is None else checks.whole("n", n, 1, MAX_BATCH)
        with self._lock:
            history = self._history
            for found in range(count):
                try:
                    history = history.added(self._space.decode(self._suggest(history).point), PENDING)
                except SpaceExhausted:
                    if not found:
                        raise
                    raise SpaceExhausted(
                        f"the space is nearly exhausted: asked for {count} points, {found} left"
                    ) from None
            self._history = history
        points = [self._space.point(record.coordinates) for record in history.records[-count:]]
        return points[0] if n is None else points

    def tell(self, x: Point, value: float | None) -> Trial:
        """Record a reading: of a pending point, a replicate, or data from elsewhere.

        Parameters
        ----------
        x : point
            It may lie off the step or outside the bounds. It finishes the pending trial that it
            equals, to within 0.5% of the range on stepless axes, and otherwise makes a new trial.
        value : float or None
            None, NaN and infinity record a failure.

        Returns
        -------
        Trial
        """
        coordinates, outcome = self._space.check(x), _outcome(value)
        with self._lock:
            history = self._history
            waiting = np.flatnonzero(history.pending)
            gaps = (np.abs(history.points[waiting] - self._space.encode(coordinates)) / self._space.rounding).max(
                axis=1
            )
            if gaps.min(initial=np.inf) <= 1:
                row = int(waiting[gaps.argmin()])
                self._history = history.changed(row, coordinates, *outcome)
            else:
                row, self._history = len(history), history.added(coordinates, *outcome)
            return self._trial(self._history.records[row])

    def amend(self, trial_id: int, value: float | None = _KEEP, *, x: Point = None) -> Trial:
        """Correct a trial, or finish a pending one by its id.

        Parameters
        ----------
        trial_id : int
            The trial's `id`.
        value : float or None, optional
            The new reading; None, NaN and infinity record a failure. If omitted, it stays as it is.
        x : point, optional
            The point that was really evaluated. A dict need only hold the entries that change.

        Returns
        -------
        Trial
        """
        with self._lock:
            row = self._row(trial_id)
            record = self._history.records[row]
            if value is _KEEP and x is None:
                raise ValueError("amend needs a value, a point or both")
            if self._space.names and isinstance(x, Mapping):
                x = self._space.point(record.coordinates) | dict(x)
            coordinates = record.coordinates if x is None else self._space.check(x)
            outcome = (record.status, record.value) if value is _KEEP else _outcome(value)
            self._history = self._history.changed(row, coordinates, *outcome)
            return self._trial(self._history.records[row])

    def remove(self, trial_id: int) -> Trial:
        """Forget a trial, pending or finished, and return it. Other trials keep their ids.

        Parameters
        ----------
        trial_id : int
            The trial's `id`.
        """
        with self._lock:
            row, history = self._row(trial_id), self._history
            self._history = history.without(row)
        return self._trial(history.records[row])

    def predict(self, points: Iterable[Point], coverage: float = 0.9) -> Prediction:
        """Estimate the noiseless objective from the successful trials.

        Parameters
        ----------
        points : iterable of points
            Where to estimate it.
        coverage : float, default=0.9
            The probability within the interval.

        Returns
        -------
        Prediction
            ``(value, low, high)``. The interval is unbounded while all readings are equal.
        """
        if isinstance(points, Mapping) or not isinstance(points, Iterable):
            raise ValueError("predict takes a list of points; put a single point in a list")
        units = [self._space.encode(self._space.check(point)) for point in points]
        queries = np.reshape(units, (-1, self._space.n_dims))
        with single_blas_thread():
            return estimates.predict(self._history, queries, _coverage(coverage), self._strategy.warp)

    def recommend(self, coverage: float = 0.9) -> Recommendation | None:
        """Return the evaluated point with the best estimate, or None if no point has proved to work.

        With noisy readings it is a better choice than `best`. A point with more failures than readings
        is passed over. So are points outside the bounds, unless there are no others.

        Parameters
        ----------
        coverage : float, default=0.9
            The probability within the interval.
        """
        with single_blas_thread():
            return estimates.recommend(self._history, _coverage(coverage), self._strategy.warp)

    def explain(self) -> Explanation:
        """Show how the next `ask` would choose its point, without recording anything."""
        step = self._suggest(self._history)
        x = self._space.point(self._space.decode(step.point))
        return Explanation(x, step.kind, step.kappa, step.mean, step.std, *step.choice)

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the campaign as JSON, atomically.

        Parameters
        ----------
        path : str or path
            The file to create or bring up to date.
        overwrite : bool, default=False
            Replace the file whatever it holds.

        Raises
        ------
        FileExistsError
            If the file holds trials that this optimiser has never had, or is not a campaign.
        ValueError
            If JSON cannot bring back a choice or a κ function. The message names it.
        """
        overwrite = checks.flag("overwrite", overwrite)
        with self._lock:
            self._files.add(campaign.save(path, self._campaign, self._files, overwrite))

    @classmethod
    def load(cls, path: StrPath) -> "Optimizer":
        """Read a campaign that `save` wrote. It continues exactly as the saved optimiser would have.

        Parameters
        ----------
        path : str or path
            The file.

        Raises
        ------
        ValueError
            If the file is not a valid campaign. The message says what is wrong.
        """
        (history, strategy, seed), digest = campaign.load(path)
        optimizer = cls(history.space.spec, strategy=strategy, random_state=seed)
        optimizer._history, optimizer._files = history, {digest}
        return optimizer

    @property
    def _campaign(self) -> campaign.Campaign:
        return campaign.Campaign(self._history, self._strategy, self._seed)

    def _trial(self, record: Record) -> Trial:
        return Trial(record.id, self._space.point(record.coordinates), record.value, record.status)

    def _row(self, trial_id: int) -> int:
        return self._history.row(checks.whole("a trial's id", trial_id, 0, MAX_ID))

    def _suggest(self, history: History) -> Step:
        with single_blas_thread():
            return suggest(history, self._strategy, self._seed)
