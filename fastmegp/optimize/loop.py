"""Minimising a Python function in one call."""

import math
import numbers
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from .._runtime import checks
from .._runtime.files import StrPath
from .._runtime.progress import Bar
from . import campaign
from .candidates import SpaceExhausted
from .goals import Aim, Limit, Value
from .history import MAX_TRIALS
from .optimizer import Optimizer, Seed
from .space import Point, SpaceLike
from .strategy import Strategy
from .workers import Workers, open_workers


def _result(optimizer: Optimizer, message: str, success: bool = True) -> OptimizeResult:
    best = optimizer.best
    trials = [trial for trial in optimizer.trials if trial.status != "pending"]
    lack = "is feasible and has every objective" if optimizer._history.done.any() else "succeeded"
    named = {"outputs": best and best.outputs, "pareto": optimizer.pareto} if optimizer.objectives else {}
    return OptimizeResult(
        x=None if best is None else best.x,
        fun=math.nan if best is None else best.value,
        success=success and best is not None,
        message=message if best is not None else f"{message}; no trial {lack}",
        nfev=len(trials),
        x_iters=[trial.x for trial in trials],
        func_vals=np.array([trial.value for trial in trials]),
        trials=trials,
        optimizer=optimizer,
        **named,
    )


def _initial_points(optimizer: Optimizer, x0: Any, n_calls: int) -> list[Point]:
    """Return `x0` as a list of checked points, so that a bad one is refused before any evaluation."""
    if x0 is None:
        return []
    space = optimizer._space
    points = [x0] if isinstance(x0, Mapping) or not np.iterable(x0) else list(x0)
    if not space.names and space.n_dims > 1 and points and not np.iterable(points[0]):
        points = [points]
    if len(points) > n_calls:
        raise ValueError(f"x0 holds {len(points)} points, but n_calls, which counts them, is {n_calls}")
    checked = [space.check(point) for point in points]
    for coordinates in checked:
        if not space.within(space.encode(coordinates)[None])[0]:
            raise ValueError(f"x0 holds a point outside the bounds: {space.point(coordinates)}")
        if broken := space.broken(coordinates):
            raise ValueError(f"x0 holds a point that breaks {broken[0]!r}: {space.point(coordinates)}")
    return [space.point(coordinates) for coordinates in checked]


def _resume(checkpoint: StrPath, new: Optimizer, seeded: bool) -> Optimizer:
    """Return the optimiser in a checkpoint, which must have the settings of the new one."""
    old = Optimizer.load(checkpoint)
    saved, wanted = campaign.describe(old._campaign), campaign.describe(new._campaign)
    settings = {"space": "space", "maximize": "direction", "strategy": "strategy"}
    settings |= {key: f"set of {key}" for key in ("objectives", "limits", "constraints", "candidates")}
    for key, name in (settings | {"seed": "random_state"} if seeded else settings).items():
        if saved.get(key) != wanted.get(key):
            raise ValueError(
                f"{checkpoint} is a campaign with another {name}; "
                "pass its settings to resume it, or name another checkpoint to start afresh"
            )
    return old


def _points(optimizer: Optimizer, initial: list[Point]) -> Iterator[Point]:
    """Yield the points to evaluate, each pending by then: old ones, initial ones not yet tried, and suggestions."""
    tried = [record.coordinates for record in optimizer._history.records]
    yield from [trial.x for trial in optimizer.pending]
    for x in initial:
        if tried and (coordinates := optimizer._space.check(x)) in tried:
            tried.remove(coordinates)
        else:
            yield optimizer.reserve(x).x
    with suppress(SpaceExhausted):
        while True:
            yield optimizer.ask()


def _stops(callback: Callable[[OptimizeResult], Any], optimizer: Optimizer) -> bool:
    try:
        answer = callback(_result(optimizer, "running"))
    except StopIteration:
        return True
    return isinstance(answer, bool | np.bool_) and bool(answer)


def _run(
    workers: Workers, points: Iterator[Point], count: int, deadline: float, record: Callable[[Point, Value], bool]
) -> str:
    """Keep the workers busy until there is a reason to stop, and return it. What has started always finishes."""
    reason, started, running = None, 0, 0
    while True:
        while reason is None and running < workers.size:
            if started >= count:
                reason = "n_calls reached"
            elif started and time.monotonic() >= deadline:
                reason = "max_time reached"
            elif (x := next(points, None)) is None:
                reason = "the space is exhausted"
            else:
                workers.start(x)
                started, running = started + 1, running + 1
        if reason is not None and not running:
            return reason
        running -= 1
        if record(*workers.finish()):
            reason = "stopped by the callback"


def minimize(
    func: Callable[[Point], Value],
    space: SpaceLike,
    n_calls: int = 60,
    *,
    constraints: Sequence[str] | None = None,
    objectives: Mapping[str, Aim] | None = None,
    limits: Mapping[str, Limit] | None = None,
    candidates: Any = None,
    n_jobs: int | None = None,
    x0: Any = None,
    callback: Callable[[OptimizeResult], Any] | None = None,
    max_time: float | None = None,
    checkpoint: StrPath | None = None,
    strategy: Strategy | str | None = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> OptimizeResult:
    """Minimise an expensive function by clustering-guided Bayesian optimisation.

    Parameters
    ----------
    func : callable
        Takes a point and returns a number, or with `objectives` a dict of numbers. NaN, infinity and
        None are failed trials.
    space : list or dict
        A list of ``(low, high)`` pairs, whose points are arrays; or a dict from names to `Real`,
        `Integer`, `Ordinal` and `Categorical`, whose points are dicts.
    n_calls : int, default=60
        The number of evaluations, counting `x0` and failures.
    constraints, objectives, limits, candidates : optional
        As for `Optimizer`.
    n_jobs : int, optional
        Evaluations at once, in joblib's workers; −1 means one for each core. A worker gets a new point as soon
        as it is free, so the points depend on which evaluation ends first, whatever the `random_state`.
    x0 : point or list of points, optional
        Evaluated first.
    callback : callable, optional
        Called with the result so far after each evaluation. Return True or raise StopIteration to stop.
    max_time : float, optional
        Seconds after which no further evaluation starts. The first always does.
    checkpoint : str or path, optional
        A campaign file, saved after each evaluation. If it exists, the search resumes from it, and its
        finished trials count towards `n_calls`.
    strategy : Strategy or {"gp-ucb", "cg-gpucb-nn", "cg-gpucb2"}, optional
        How points are chosen. A name selects that rule as published; the default does better.
    random_state : int, Generator or RandomState, optional
        Seeds every suggestion.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    OptimizeResult
        `x` and `fun` (the best feasible reading, as in `Optimizer.best`), `success`,
        `message`, `nfev`, `x_iters`, `func_vals`, `trials`, and the `optimizer`, which can recommend, be saved
        or go on. With `objectives` it also has the `outputs` at `x`, and the `pareto` front.

    Notes
    -----
    Finished trials are never lost. Ctrl-C returns them, with `success` false. Any other exception
    propagates with them as its `partial_result` attribute.

    Examples
    --------
    >>> result = minimize(lambda x: (x[0] - 1) ** 2, [(-5, 5)], n_calls=25, random_state=0)
    >>> round(result.fun, 3)
    0.0
    """
    if not callable(func) or not (callback is None or callable(callback)):
        raise ValueError("func and callback must be callable")
    n_calls = checks.whole("n_calls", n_calls, 1, MAX_TRIALS)
    deadline = time.monotonic() + (math.inf if max_time is None else checks.bounded("max_time", max_time, 0))
    goals: dict[str, Any] = {"objectives": objectives, "limits": limits, "constraints": constraints}
    optimizer = Optimizer(space, **goals, candidates=candidates, strategy=strategy, random_state=random_state)
    initial = _initial_points(optimizer, x0, n_calls)
    if checkpoint is not None and campaign.has_content(checkpoint):
        optimizer = _resume(checkpoint, optimizer, isinstance(random_state, numbers.Real))
    n_finished = len(optimizer.trials) - len(optimizer.pending)
    if checkpoint is not None and n_finished < n_calls:
        optimizer.save(checkpoint)  # A file that cannot be written is found out before any evaluation.

    def record(x: Point, value: Value) -> bool:
        optimizer.tell(x, value)
        if checkpoint is not None:
            optimizer.save(checkpoint)
        if verbose and (best := optimizer.best):
            bar.set_postfix(best=best.value, refresh=False)
        bar.update()
        return callback is not None and _stops(callback, optimizer)

    n_jobs = None if n_jobs is None else checks.whole("n_jobs", n_jobs)
    try:
        bar = Bar(total=n_calls, initial=min(n_finished, n_calls), desc="minimize", disable=not verbose)
        with bar, open_workers(func, n_jobs) as workers:
            message = _run(workers, _points(optimizer, initial), n_calls - n_finished, deadline, record)
    except KeyboardInterrupt:
        return _result(optimizer, "interrupted", success=False)
    except BaseException as error:
        result = _result(optimizer, f"stopped by {type(error).__name__}", success=False)
        vars(error)["partial_result"] = result
        error.add_note(
            f"The {result.nfev} finished trials are in this exception's partial_result "
            "(at a prompt: sys.last_value.partial_result)."
        )
        raise
    return _result(optimizer, message)
