"""Running every style on every fold, in step, until the held-out rows say to stop."""

from dataclasses import dataclass, field

import numpy as np

from .._runtime.clock import Clock
from .._runtime.progress import Bar
from .._runtime.threads import AGAIN
from ..data.folds import training_rows
from ..evolution.run import Archive, Run
from ..evolution.state import HISTORY
from .plan import Style
from .problem import Problem

_CHECKPOINTS = (0.04, 0.12, 0.25, 0.45, 0.7, 1.0)  # shares of a style's generations
_MAX_LEAVES = 512  # A run reads at most this many columns: those most correlated with its target.
_THREADED_WORK = 2e5  # rows times offspring in a generation; less is not worth sharing out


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


def search(problem: Problem, styles: list[Style], seed: int, threads: int, clock: Clock, verbose: bool) -> list[Track]:
    """Run the styles and return their tracks."""
    single = problem.n_folds == 1
    workers = threads if single and len(styles) == 1 else 1
    by_fold = clock.spread(lambda i: _start(problem, styles, i, seed, workers, clock), range(problem.n_folds), threads)
    tracks = [Track(style, list(runs)) for style, runs in zip(styles, zip(*by_fold, strict=True), strict=True)]
    del by_fold
    tracks[0].runs[0].compile()  # on this thread, which hears Ctrl-C
    total = sum((track.style.settings.generations + 1) * problem.n_folds for track in tracks)
    with Bar(total=total, desc="evolving", unit="gen", disable=not verbose) as bar:
        for share in _CHECKPOINTS[-1 if single else 0 :]:
            goals = [(track, int(share * track.style.settings.generations)) for track in tracks if track.runs]
            goals = [(track, goal) for track, goal in goals if goal > track.runs[0].generation]
            jobs = [(run, goal) for track, goal in goals for run in track.runs]
            archives = _advance(jobs, threads, clock, bar)
            for track, _ in goals:
                _record_checkpoint(track, [archives[run] for run in track.runs], problem)
            late = any(run.late for run, _ in jobs)
            for track in tracks:
                if track.runs and (late or share < 1 and _has_converged(track, tracks, len(problem.folds))):
                    _finish(track, "max_time" if late else "converged")
        for track in tracks:
            if track.runs:
                _finish(track, "generations")
        bar.update(total - bar.n)
    return tracks


def _advance(jobs: list[tuple[Run, int]], threads: int, clock: Clock, bar: Bar) -> dict[Run, Archive]:
    """Bring each run to its generation, and return their archives.

    The runs take short turns. So five folds keep two or four cores busy to the end, and a deadline finds them level.
    """

    def take_turn(job: tuple[Run, int]) -> Archive:
        run, goal = job
        before, unfinished = run.generation, run.step(goal)
        bar.update(run.generation - before)
        return AGAIN if unfinished else run.archive()

    jobs = sorted(jobs, key=lambda job: -job[0].work_until(job[1]))  # The short ones fill the gaps.
    return dict(zip((run for run, _ in jobs), clock.spread(take_turn, jobs, threads), strict=True))


def _start(problem: Problem, styles: list[Style], fold: int, seed: int, workers: int, clock: Clock) -> list[Run]:
    without = fold if problem.n_folds > 1 else -1
    train = np.flatnonzero(training_rows(problem.data, problem.folds, without))
    held_out = np.flatnonzero(problem.folds == without)
    (columns, views), data = problem.leaves(fold), problem.data
    runs = []
    for i, style in enumerate(styles):
        leaves = np.array([column for view in style.views for column in views.get(view, [])])
        if len(leaves) > _MAX_LEAVES and style.settings.steps:
            leaves = _most_related(leaves, columns, data.targets, train)
        busy = len(train) * style.settings.population_size >= _THREADED_WORK
        arguments = columns, data.targets, data.weights, train, held_out, leaves
        runs.append(Run(style.settings, *arguments, seed + (fold << 32) + (i << 48), workers if busy else 1, clock))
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


def _record_checkpoint(track: Track, archives: list[Archive], problem: Problem) -> None:
    track.generations.append(min(run.generation for run in track.runs))
    track.archives.append(archives)
    if problem.n_folds > 1:
        predictions = np.empty_like(problem.data.targets)
        for fold, archive in enumerate(archives):
            predictions[problem.folds == fold] = archive.held_out
        track.predictions.append(predictions)
        errors = np.sum((predictions - problem.data.targets) ** 2, axis=1)
        track.losses.append(problem.scoring @ errors / len(errors))


def _has_converged(track: Track, tracks: list[Track], rows: int) -> bool:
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
    means = {name: np.mean([run.history[name][:length] for run in track.runs], axis=0) for name in HISTORY}
    track.history = {"generation": np.arange(length), **means}
    track.history["validation_loss"] = np.full(length, np.nan)
    track.history["validation_loss"][track.generations[: len(track.losses)]] = track.losses
    track.stop_reason, track.runs = reason, []
