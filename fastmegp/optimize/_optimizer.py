"""The ask-and-tell optimiser."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, overload

import numpy as np
from scipy.special import stdtrit

from .._runtime.files import StrPath
from .._runtime.threads import single_blas_thread
from . import _campaign, _checks
from ._dimensions import Dimension
from ._space import Coordinates, Point, Space, SpaceLike
from ._strategy import Strategy, as_strategy
from ._suggest import SpaceExhausted, Step, suggest
from ._surrogate import Surrogate, varies
from ._trials import MAX_ID, MAX_TRIALS, Explanation, Prediction, Recommendation, Record, Trial

MAX_BATCH = 1_000
MATCH = 0.005  # a told point this close to a pending one, in range widths, is that one after rounding
_BLOCK = 4096  # points predicted at once
_KEEP: Any = object()

Seed = int | np.random.Generator | np.random.RandomState | None


class _State(NamedTuple):
    """The trials. A change builds a new state and assigns it once, so a refused call leaves no trace."""

    records: tuple[Record, ...]
    units: np.ndarray  # each record's point in the unit cube
    next_id: int


def _seed(random_state: Seed) -> int:
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    return _checks.whole("random_state", random_state, 0, _campaign.MAX_SEED)


def _reading(value: Any) -> float:
    reading = math.nan if value is None else _checks.number("value", value)
    return reading if math.isfinite(reading) else math.nan


class Optimizer:
    """Bayesian optimisation by ask and tell, for objectives that you evaluate yourself.

    A suggestion depends only on the arguments here and on the trials so far. A refused call changes
    nothing. Calls that change the trials must not overlap across threads.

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
        self._sign = -1.0 if _checks.flag("maximize", maximize) else 1.0
        self._strategy = as_strategy(strategy)
        self._seed = _seed(random_state)
        self._state = _State((), np.empty((0, self._space.n_dims)), 1)

    def __repr__(self) -> str:
        return f"<Optimizer of {self._space.n_dims} dimensions with {len(self._state.records)} trials>"

    @property
    def space(self) -> dict[str, Dimension] | list[Dimension]:
        """The dimensions, by name if they have names."""
        names, dimensions = self._space.names, self._space.dimensions
        return dict(zip(names, dimensions, strict=True)) if names else list(dimensions)

    @property
    def maximize(self) -> bool:
        """Whether higher values are better."""
        return self._sign < 0

    @property
    def strategy(self) -> Strategy:
        """How points are chosen."""
        return self._strategy

    @property
    def trials(self) -> list[Trial]:
        """Every trial, in the order in which it was asked for or first told."""
        return [self._trial(record) for record in self._state.records]

    @property
    def pending(self) -> list[Trial]:
        """The trials that await a reading."""
        return [self._trial(record) for record in self._state.records if record.value is None]

    @property
    def best(self) -> Trial | None:
        """The trial with the best single reading, or None before any succeeds. See also `recommend`."""
        values = self._losses(self._state)
        return None if np.isnan(values).all() else self._trial(self._state.records[np.nanargmin(values)])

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
        count = 1 if n is None else _checks.whole("n", n, 1, MAX_BATCH)
        state = self._state
        for found in range(count):
            try:
                state = self._with(state, self._space.decode(self._suggest(state).point), None)
            except SpaceExhausted:
                if not found:
                    raise
                raise SpaceExhausted(f"the space is nearly exhausted: asked for {count} points, {found} left") from None
        self._state = state
        points = [self._space.point(record.coordinates) for record in state.records[-count:]]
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
        coordinates, reading, state = self._space.check(x), _reading(value), self._state
        waiting = [index for index, record in enumerate(state.records) if record.value is None]
        gaps = np.abs(state.units[waiting] - self._space.encode(coordinates))
        gaps = (gaps / np.where(self._space.discrete, 1e-13, MATCH)).max(axis=1)
        if gaps.min(initial=np.inf) <= 1:
            return self._replace(waiting[gaps.argmin()], coordinates, reading)
        self._state = self._with(state, coordinates, reading)
        return self._trial(self._state.records[-1])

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
        index = self._index(trial_id)
        record = self._state.records[index]
        if value is _KEEP and x is None:
            raise ValueError("amend needs a value, a point or both")
        if self._space.names and isinstance(x, Mapping):
            x = self._space.point(record.coordinates) | dict(x)
        coordinates = record.coordinates if x is None else self._space.check(x)
        return self._replace(index, coordinates, record.value if value is _KEEP else _reading(value))

    def remove(self, trial_id: int) -> Trial:
        """Forget a trial, pending or finished, and return it. Other trials keep their ids.

        Parameters
        ----------
        trial_id : int
            The trial's `id`.
        """
        index = self._index(trial_id)
        records, units, next_id = self._state
        self._state = _State(records[:index] + records[index + 1 :], np.delete(units, index, axis=0), next_id)
        return self._trial(records[index])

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
        return self._predict(np.reshape(units, (-1, self._space.n_dims)), coverage)

    def recommend(self, coverage: float = 0.9) -> Recommendation | None:
        """Return the evaluated point with the best posterior mean, or None before any trial succeeds.

        With noisy readings it is a better choice than `best`. Points outside the bounds are passed
        over, unless there are no others.

        Parameters
        ----------
        coverage : float, default=0.9
            The probability within the interval.
        """
        records, units, _ = self._state
        done = [index for index, record in enumerate(records) if record.status == "done"]
        if not done:
            return None
        rows = np.array([index for index in done if self._space.contains(records[index].coordinates)] or done)
        rows = rows[np.sort(np.unique(units[rows], axis=0, return_index=True)[1])]
        value, low, high = self._predict(units[rows], coverage)
        best = (self._sign * value).argmin()
        trial = self._trial(records[rows[best]])
        return Recommendation(trial.id, trial.x, float(value[best]), (float(low[best]), float(high[best])))

    def explain(self) -> Explanation:
        """Show how the next `ask` would choose its point, without recording anything."""
        step = self._suggest(self._state)
        x = self._space.point(self._space.decode(step.point))
        return Explanation(x, step.kind, step.kappa, step.mean, step.std, *step.choice)

    def save(self, path: StrPath) -> None:
        """Write the campaign as JSON, atomically.

        Parameters
        ----------
        path : str or path
            The file to create or replace.

        Raises
        ------
        ValueError
            If JSON cannot bring back a choice or a κ function. The message names it.
        """
        records, _, next_id = self._state
        campaign = _campaign.Campaign(self._space, self.maximize, self._strategy, self._seed, next_id, list(records))
        _campaign.save(path, campaign)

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
        space, maximize, strategy, seed, next_id, records = _campaign.load(path)
        axes = dict(zip(space.names, space.dimensions, strict=True)) if space.names else space.dimensions
        optimizer = cls(axes, maximize=maximize, strategy=strategy, random_state=seed)
        units = np.reshape([space.encode(record.coordinates) for record in records], (-1, space.n_dims))
        optimizer._state = _State(tuple(records), units, next_id)
        return optimizer

    def _trial(self, record: Record) -> Trial:
        value = math.nan if record.value is None else record.value
        return Trial(record.id, self._space.point(record.coordinates), value, record.status)

    def _index(self, trial_id: int) -> int:
        wanted = _checks.whole("a trial's id", trial_id, 0, MAX_ID)
        for index, record in enumerate(self._state.records):
            if record.id == wanted:
                return index
        raise ValueError(f"there is no trial {wanted}")

    def _with(self, state: _State, coordinates: Coordinates, value: float | None) -> _State:
        if len(state.records) >= MAX_TRIALS or state.next_id >= MAX_ID:
            raise ValueError(f"a campaign holds at most {MAX_TRIALS:,} trials")
        units = np.concatenate([state.units, self._space.encode(coordinates)[None]])
        return _State((*state.records, Record(state.next_id, coordinates, value)), units, state.next_id + 1)

    def _replace(self, index: int, coordinates: Coordinates, value: float | None) -> Trial:
        records, units = list(self._state.records), self._state.units.copy()
        records[index] = Record(records[index].id, coordinates, value)
        units[index] = self._space.encode(coordinates)
        self._state = _State(tuple(records), units, self._state.next_id)
        return self._trial(records[index])

    def _losses(self, state: _State) -> np.ndarray:
        """Return each trial's value to minimise; NaN if it is pending or failed."""
        return self._sign * np.array([record.value for record in state.records], dtype=float)

    def _suggest(self, state: _State) -> Step:
        pending = np.array([record.value is None for record in state.records], dtype=bool)
        with single_blas_thread():
            return suggest(self._space, self._strategy, self._seed, state.units, self._losses(state), pending)

    def _predict(self, queries: np.ndarray, coverage: float) -> Prediction:
        if not 0 < _checks.number("coverage", coverage) < 1:
            raise ValueError(f"coverage must lie between 0 and 1, got {coverage}")
        losses = self._losses(self._state)
        done = ~np.isnan(losses)
        points, losses = self._state.units[done], losses[done]
        if not len(losses):
            raise ValueError("there is nothing to predict from: no trial has succeeded yet")
        if not varies(losses):
            return Prediction(*(np.full(len(queries), end) for end in (self._sign * losses[0], -np.inf, np.inf)))
        mean, std = np.empty((2, len(queries)))
        with single_blas_thread():
            model = Surrogate(points, losses, self._space.categorical, warp=self._strategy.warp)
            for start in range(0, len(queries), _BLOCK):
                block = slice(start, start + _BLOCK)
                mean[block], std[block] = model.process.predict(queries[block])
        # The variance is itself estimated, hence Student's t.
        margin = self._sign * stdtrit(len(losses) - 1, (1 + coverage) / 2) * std
        return Prediction(*(self._sign * model.restore(mean + shift) for shift in (0, -margin, margin)))
