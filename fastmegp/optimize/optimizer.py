"""The ask-and-tell optimiser."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, overload

import numpy as np

from .._runtime import checks
from .._runtime.files import StrPath
from .._runtime.threads import single_blas_thread
from . import campaign, changes, estimates
from .candidates import SpaceExhausted, check_possible
from .changes import KEEP
from .dimensions import Dimension
from .goals import Aim, Goals, Limit, Value
from .history import MAX_ID, History, status_of
from .results import Explanation, Prediction, Recommendation, Trial
from .space import Point, Space, SpaceLike
from .strategy import Strategy, as_strategy
from .suggest import suggest

MAX_BATCH = 1_000

Seed = int | np.random.Generator | np.random.RandomState | None


def as_seed(random_state: Seed) -> int:
    """Resolve the `random_state` argument of the public functions."""
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(4), "little")
    return checks.whole("random_state", random_state, 0, campaign.MAX_SEED)


def _trials(history: History, rows: Iterable[int]) -> list[Trial]:
    found = []
    for row in rows:
        record = history.records[row]
        x, outputs = history.space.point(record.coordinates), history.goals.named(record.readings)
        found.append(Trial(record.id, x, record.readings[0], record.status, outputs, bool(history.feasible[row])))
    return found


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
        `Integer`, `Ordinal` and `Categorical`, whose points are dicts.
    maximize : bool, default=False
        Seek the highest value, not the lowest.
    constraints : list of str, optional
        Conditions that every suggestion meets, such as ``"a + b + c == 100"`` or
        ``"T <= 78 or solvent != 'ethanol'"``. They are parsed, and never run as Python.
    objectives : dict, optional
        From the name of each output to ``"min"``, ``"max"`` or a number to hit. Readings are then dicts.
    limits : dict, optional
        From the name of an output to ``(low, high)``, with None for no end. It need not be an objective.
    candidates : DataFrame, dict of columns or list of points, optional
        The only points that may be suggested.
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
        constraints: Sequence[str] | None = None,
        objectives: Mapping[str, Aim] | None = None,
        limits: Mapping[str, Limit] | None = None,
        candidates: Any = None,
        strategy: Strategy | str | None = None,
        random_state: Seed = None,
    ) -> None:
        self._history = History.of(Space(space, constraints, candidates), Goals.of(objectives, limits, maximize))
        check_possible(self._space)
        self._strategy = as_strategy(strategy)
        self._seed = as_seed(random_state)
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
        """Whether higher values are better, of the first objective if there are several."""
        return self._history.goals.aims[0] == "max"

    @property
    def constraints(self) -> list[str]:
        """The conditions that every suggestion meets."""
        return list(self._space.constraints)

    @property
    def objectives(self) -> dict[str, Aim] | None:
        """What is wanted of each objective, or None if readings are plain numbers."""
        return self._history.goals.objectives

    @property
    def limits(self) -> dict[str, Limit]:
        """The limits on outputs."""
        return self._history.goals.limits

    @property
    def candidates(self) -> list[Point] | None:
        """The table of candidates, if there is one."""
        space = self._space
        return None if space.table is None else [space.point(coordinates) for coordinates in space.table]

    @property
    def strategy(self) -> Strategy:
        """How points are chosen."""
        return self._strategy

    @property
    def trials(self) -> list[Trial]:
        """Every trial, in the order in which it was asked for or first told."""
        history = self._history
        return _trials(history, range(len(history)))

    @property
    def pending(self) -> list[Trial]:
        """The trials that await a reading."""
        history = self._history
        return _trials(history, np.flatnonzero(history.pending))

    @property
    def best(self) -> Trial | None:
        """The feasible trial with the best single reading, or None if there is none. See also `recommend`.

        With several objectives it is the trial in `pareto` that comes nearest the best of them all.
        """
        history = self._history
        return None if (row := estimates.best(history)) is None else _trials(history, [row])[0]

    @property
    def pareto(self) -> list[Trial]:
        """The feasible trials that no other matches or beats in every objective, in order of the first objective."""
        history = self._history
        return _trials(history, estimates.front(history))

    @overload
    def ask(self, n: None = None) -> Point: ...
    @overload
    def ask(self, n: int) -> list[Point]: ...
    def ask(self, n: int | None = None) -> Point | list[Point]:
        """Suggest a point, and record it as pending. It is a new one, unless noise makes a replicate worth more.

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
                    history = history.awaiting(history.space.decode(suggest(history, self._strategy, self._seed).point))
                except SpaceExhausted:
                    if not found:
                        raise
                    raise SpaceExhausted(
                        f"the space is nearly exhausted: asked for {count} points, {found} left"
                    ) from None
            self._history = history
        points = [history.space.point(record.coordinates) for record in history.records[-count:]]
        return points[0] if n is None else points

    def tell(self, x: Point, value: Value) -> Trial:
        """Record a reading: of a pending point, a replicate, or data from elsewhere.

        Parameters
        ----------
        x : point
            It may lie off the step, or outside the bounds or constraints. It finishes the pending trial that it
            equals, to within 0.5% of the range on stepless axes, and otherwise makes a new trial.
        value : float, dict or None
            With named objectives, a dict of readings, from which any may be missing. None, NaN and
            infinity stand for no reading, and a trial with none has failed.

        Returns
        -------
        Trial
        """
        with self._lock:
            self._history, rows = changes.told(self._history, [(self._space.check(x), self._history.goals.read(value))])
            return _trials(self._history, rows)[0]

    def tell_many(self, results: Iterable[tuple[Point, Value]]) -> list[Trial]:
        """Record many readings as `tell` would, or none of them if any is refused.

        Parameters
        ----------
        results : iterable of (point, value) pairs
            For example ``zip(points, values)``.

        Returns
        -------
        list of Trial
        """
        with self._lock:
            self._history, rows = changes.told(self._history, changes.checked(self._history, results))
            return _trials(self._history, rows)

    def reserve(self, x: Point) -> Trial:
        """Record a point of your own choosing as pending, so that suggestions keep away from it.

        Parameters
        ----------
        x : point
            As for `tell`.
        """
        with self._lock:
            self._history = self._history.awaiting(self._space.check(x))
            return _trials(self._history, [-1])[0]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Undo every change made in a ``with`` block if it raises. Other threads wait to make theirs."""
        with self._lock:
            before = self._history
            try:
                yield
            except BaseException:
                self._history = before
                raise

    def revise(
        self,
        space: SpaceLike | None = None,
        *,
        constraints: Sequence[str] | None = KEEP,
        objectives: Mapping[str, Aim] = KEEP,
        limits: Mapping[str, Limit] | None = KEEP,
        candidates: Any = KEEP,
    ) -> None:
        """Change bounds or goals in mid-campaign. Every trial stays, and what is not given stays as it is.

        Parameters
        ----------
        space : dict or list, optional
            The new dimensions. A dict need only hold those that change. A choice that has been tried
            cannot be dropped; rule it out with a constraint.
        constraints, objectives, limits, candidates
            As for `Optimizer`; each replaces the old one whole. An output that has readings cannot be dropped.
        """
        with self._lock:
            self._history = changes.revised(self._history, space, constraints, objectives, limits, candidates)

    def amend(self, trial_id: int, value: Value = KEEP, *, x: Point = None) -> Trial:
        """Correct a trial, or finish a pending one by its id.

        Parameters
        ----------
        trial_id : int
            The trial's `id`.
        value : float, dict or None, optional
            The new reading; None, NaN and infinity record a failure. A dict need only hold the outputs that
            change, so one that comes late can be added. If omitted, the readings stay as they are.
        x : point, optional
            The point that was really evaluated. A dict need only hold the entries that change.

        Returns
        -------
        Trial
        """
        with self._lock:
            row = self._row(trial_id)
            record = self._history.records[row]
            if value is KEEP and x is None:
                raise ValueError("amend needs a value, a point or both")
            if self._space.names and isinstance(x, Mapping):
                x = self._space.point(record.coordinates) | dict(x)
            coordinates = record.coordinates if x is None else self._space.check(x)
            goals = self._history.goals
            if goals.names and hasattr(value, "keys"):
                value = goals.named(record.readings) | dict(value)  # type: ignore[arg-type]
            readings = record.readings if value is KEEP else goals.read(value)
            status = record.status if value is KEEP else status_of(readings)
            self._history = self._history.changed(row, coordinates, status, readings)
            return _trials(self._history, [row])[0]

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
        return _trials(history, [row])[0]

    def predict(self, points: Iterable[Point], coverage: float = 0.9, *, output: str | None = None) -> Prediction:
        """Estimate the noiseless objective, or another output, from the successful trials.

        Parameters
        ----------
        points : iterable of points
            Where to estimate it.
        coverage : float, default=0.9
            The probability within the interval.
        output : str, optional
            The name of an output. By default it is the first objective.

        Returns
        -------
        Prediction
            ``(value, low, high)``. The interval is unbounded while all readings are equal.
        """
        if isinstance(points, Mapping) or not isinstance(points, Iterable):
            raise ValueError("predict takes a list of points; put a single point in a list")
        history, coverage = self._history, _coverage(coverage)
        space, names = history.space, history.goals.names
        column = 0 if output is None else names.index(checks.option("output", output, names))
        queries = np.reshape([space.encode(space.check(point)) for point in points], (-1, space.n_dims))
        with single_blas_thread():
            return estimates.Estimator(history, column, self._strategy.warp).predict(queries, coverage)

    def recommend(self, coverage: float = 0.9) -> Recommendation | None:
        """Return the evaluated point with the best estimate, or None if no point has proved to work.

        With noisy readings it is a better choice than `best`. Only feasible points count, and not one that
        mostly fails or breaks a limit. Points outside the bounds are passed over, unless there are no others.
        With several objectives it is the compromise that `best` is, but among the estimates.

        Parameters
        ----------
        coverage : float, default=0.9
            The probability within the interval.
        """
        with single_blas_thread():
            return estimates.recommend(self._history, _coverage(coverage), self._strategy.warp)

    def explain(self) -> Explanation:
        """Show how the next `ask` would choose its point, without recording anything."""
        history = self._history
        step = suggest(history, self._strategy, self._seed)
        x = history.space.point(history.space.decode(step.point))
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

    @property
    def _space(self) -> Space:
        return self._history.space

    def _row(self, trial_id: int) -> int:
        return self._history.row(checks.whole("a trial's id", trial_id, 0, MAX_ID))
