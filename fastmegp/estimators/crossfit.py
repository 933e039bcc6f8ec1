"""Running every style on every fold, in step, until the held-out rows say to stop."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from .. import _threads
from .._progress import Bar
from ..evolution.run import Archive, Run
from ..evolution.state import HISTORY
from .effects import Effects
from .parameters import check_archive
from .plan import Style

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]  # `map`, perhaps on threads

_CHECKPOINTS = (0.04, 0.12, 0.25, 0.45, 0.7, 1.0)  # shares of a style's generations
_MAX_LEAVES = 512  # A run reads at most this many columns: those most correlated with its target.
_WORK_PER_CALL = 1e8  # rows times trees scored, between looks at the clock; about a tenth of a second
_THREADED_WORK = 2e5  # rows times offspring in a generation; less is not worth sharing out


@dataclass(frozen=True)
class Problem:
    """The rows that the search sees, in random order."""

    columns: np.ndarray  # (columns, rows) float32, without the effects
    views: dict[str, list[int]]
    effects: Effects
    targets: np.ndarray  # (rows, targets), of total variance 1
    weights: np.ndarray
    folds: np.ndarray
    n_folds: int  # 1 for a single run on every row


@dataclass
class Track:
    """One style's runs, one per fold, and what they held at each checkpoint."""

    style: Style
    runs: list[Run]
    generations: list[int] = field(default_factory=list)
    archives: list[list[Archive]] = field(default_factory=list)  # by checkpoint, then fold
    predictions: list[np.ndarray] = field(default_factory=list)  # out of fold
    losses: list[float] = field(default_factory=list)
    history: dict[str, np.ndarray] = field(default_factory=dict)
    stop_reason: str = "generations"


@dataclass
class Clock:
    """Tells every thread when to stop."""

    deadline: float
    cancelled: threading.Event = field(default_factory=threading.Event)

    def expired(self) -> bool:
        return self.cancelled.is_set() or time.monotonic() > self.deadline

    def spread(self, threads: int) -> Spread:
        """Return a `map` over `threads` threads, which stop promptly if the caller is interrupted."""
        return partial(_threads.spread, threads=threads, cancel=self.cancelled.set)


def search(problem: Problem, styles: list[Style], seed: int, threads: int, clock: Clock, verbose: bool) -> list[Track]:
    """Run the styles and return their tracks."""
    single, spread = problem.n_folds == 1, clock.spread(threads)
    workers = threads if single and len(styles) == 1 else 1
    by_fold = spread(lambda fold: _start(problem, styles, fold, seed, workers), range(problem.n_folds))
    tracks = [Track(style, list(runs)) for style, runs in zip(styles, zip(*by_fold, strict=True), strict=True)]
    del by_fold
    clock.deadline += tracks[0].runs[0].compile()
    total = sum((track.style.settings.generations + 1) * problem.n_folds for track in tracks)
    with Bar(total=total, desc="evolving", unit="gen", disable=not verbose) as bar:

        def advance(job: tuple[Run, int]) -> Archive:
            run, goal = job
            settings = run.settings
            work = len(problem.targets) * settings.population_size * max(settings.steps * settings.brood, 1)
            stride = 1 if settings.describe else max(1, int(_WORK_PER_CALL / (work * (1 + settings.n_trees / 20))))
            while run.generation < goal and not (run.generation >= 0 and clock.expired()):
                before = run.generation
                run.advance(min(goal, before + stride))
                bar.update(run.generation - before)
            return run.archive()

        for share in _CHECKPOINTS[-1 if single else 0 :]:
            goals = [(track, int(share * track.style.settings.generations)) for track in tracks if track.runs]
            goals = [(track, goal) for track, goal in goals if goal > track.runs[0].generation]
            archives = iter(spread(advance, [(run, goal) for track, goal in goals for run in track.runs]))
            for track, _ in goals:
                _note(track, [next(archives) for _ in track.runs], problem)
            late = [track for track, goal in goals if min(run.generation for run in track.runs) < goal]
            for track in tracks:
                if track.runs and (late or share < 1 and _is_spent(track, tracks, len(problem.targets))):
                    _finish(track, "max_time" if late else "converged")
        for track in tracks:
            if track.runs:
                _finish(track, "generations")
        bar.update(total - bar.n)
    return tracks


def _start(problem: Problem, styles: list[Style], fold: int, seed: int, workers: int) -> list[Run]:
    without = fold if problem.n_folds > 1 else -1
    train, held_out = np.flatnonzero(problem.folds != without), np.flatnonzero(problem.folds == without)
    columns = problem.columns
    if problem.effects.count:
        columns = np.vstack([columns, problem.effects.fit(without)[0]], dtype=np.float32)
    views = problem.views | {"effects": list(range(len(problem.columns), len(columns))) * 2}
    runs = []
    for i, style in enumerate(styles):
        leaves = np.array([column for view in style.views for column in views.get(view, [])])
        if len(leaves) > _MAX_LEAVES and style.settings.steps:
            leaves = _most_related(leaves, columns, problem.targets, train)
        busy = len(train) * style.settings.population_size >= _THREADED_WORK
        arguments = columns, problem.targets, problem.weights, train, held_out, leaves
        runs.append(Run(style.settings, *arguments, seed + (fold << 32) + (i << 48), workers if busy else 1))
    return runs


def _most_related(leaves: np.ndarray, columns: np.ndarray, targets: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Keep the columns whose values or magnitudes correlate most with the target, the best many times."""
    rows = train[:4096]
    values, target = columns[np.ix_(leaves, rows)], (targets[rows] - targets[rows].mean(axis=0)).astype(np.float32)
    scores = np.zeros(len(leaves))
    for _ in range(2):
        values -= values.mean(axis=1, keepdims=True)
        scores = np.maximum(scores, np.sum((values @ target) ** 2, axis=1) / (np.sum(values**2, axis=1) + 1e-12))
        values = abs(values)
    best = leaves[np.argsort(-scores, kind="stable")[:_MAX_LEAVES]]
    return np.repeat(best, 1 + 64 // np.arange(1, len(best) + 1))


def _note(track: Track, archives: list[Archive], problem: Problem) -> None:
    check_archive(max(len(archive.trees) for archive in archives))
    track.generations.append(min(run.generation for run in track.runs))
    track.archives.append(archives)
    if problem.n_folds > 1:
        predictions = np.empty_like(problem.targets)
        for fold, archive in enumerate(archives):
            predictions[problem.folds == fold] = archive.held_out
        track.predictions.append(predictions)
        track.losses.append(problem.weights @ np.sum((predictions - problem.targets) ** 2, axis=1) / len(predictions))


def _is_spent(track: Track, tracks: list[Track], rows: int) -> bool:
    """Whether a style has stopped improving, or has fallen too far behind to catch up."""
    losses = track.losses
    if len(losses) < 3 or rows < 1000:
        return False
    best = min(min(other.losses) for other in tracks)
    gain = losses[-2] - losses[-1]
    return losses[-1] > 0.998 * losses[-3] or losses[-1] - 2 * gain > 1.05 * best


def _finish(track: Track, reason: str) -> None:
    """Keep the folds' mean history and free the runs' memory."""
    length = track.generations[-1] + 1
    mean = np.mean([run.history[:length] for run in track.runs], axis=0)
    track.history = {"generation": np.arange(length), **dict(zip(HISTORY, mean.T, strict=True))}
    track.history["validation_loss"] = np.full(length, np.nan)
    track.history["validation_loss"][track.generations[: len(track.losses)]] = track.losses
    track.stop_reason, track.runs = reason, []
