"""Running every style on every fold, in step, until the held-out rows say to stop."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._runtime.clock import Clock
from .._runtime.progress import Bar
from .._runtime.threads import AGAIN
from ..data.folds import training_rows
from ..evolution.run import Archive, Run
from ..evolution.state import HISTORY
from ..objectives.response import Response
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
    responses: list[Response]  # of each run's training rows
    generations: list[int] = field(default_factory=list)
    archives: list[list[Archive]] = field(default_factory=list)  # by checkpoint, then fold
    predictions: list[np.ndarray] = field(default_factory=list)  # out of fold, or leave-one-out for a single run
    losses: list[float] = field(default_factory=list)
    history: dict[str, np.ndarray] = field(default_factory=dict)
    stop_reason: str = "generations"


class _Job(NamedTuple):
    run: Run
    goal: int  # the generation to reach
    response: Response
    previous: int  # the generation of the last checkpoint, or -1


def search(
    problem: Problem,
    styles: list[Style],
    seed: int,
    threads: int,
    clock: Clock,
    verbose: bool,
    checkpoints: tuple[float, ...] = _CHECKPOINTS,
) -> list[Track]:
    """Run the styles and return their tracks."""
    single = problem.n_folds == 1
    workers = threads if single and len(styles) == 1 else 1
    by_fold = clock.spread(lambda i: _start(problem, styles, i, seed, workers, clock), range(problem.n_folds), threads)
    responses = [problem.response.select(runs[0].train) for runs in by_fold]
    tracks = [Track(style, [runs[i] for runs in by_fold], responses) for i, style in enumerate(styles)]
    del by_fold
    tracks[0].runs[0].compile()  # on this thread, which hears Ctrl-C
    total = sum((track.style.settings.generations + 1) * problem.n_folds for track in tracks)
    with Bar(total=total, desc="evolving", unit="gen", disable=not verbose) as bar:
        for share in checkpoints[-1 if single and problem.response.loss.quadratic else 0 :]:
            goals = [(track, int(share * track.style.settings.generations)) for track in tracks if track.runs]
            goals = [(track, goal) for track, goal in goals if goal > track.runs[0].generation]
            jobs = [
                _Job(run, goal, response, track.generations[-1] if track.generations else -1)
                for track, goal in goals
                for run, response in zip(track.runs, track.responses, strict=True)
            ]
            archives = _advance(jobs, threads, clock, bar)
            for track, _ in goals:
                _record_checkpoint(track, [archives[run] for run in track.runs], problem)
            late = any(job.run.late for job in jobs)
            for track in tracks:
                if track.runs and (late or share < 1 and _has_converged(track, tracks, len(problem.folds))):
                    _finish(track, "max_time" if late else "converged")
        for track in tracks:
            if track.runs:
                _finish(track, "generations")
        bar.update(total - bar.n)
    return tracks


def _advance(jobs: list[_Job], threads: int, clock: Clock, bar: Bar) -> dict[Run, Archive]:
    """Bring each run to its generation, and return their archives.

    The runs take short turns. So five folds keep two or four cores busy to the end, and a deadline finds them level.
    """

    def take_turn(job: _Job) -> Archive:
        run = job.run
        before, unfinished = run.generation, run.step(job.goal)
        bar.update(run.generation - before)
        if not (unfinished or job.response.loss.quadratic):
            _follow_loss(job)
        return AGAIN if unfinished else run.archive()

    jobs = sorted(jobs, key=lambda job: -job.run.work_until(job.goal))  # The short ones fill the gaps.
    return dict(zip((job.run for job in jobs), clock.spread(take_turn, jobs, threads), strict=True))


def _follow_loss(job: _Job) -> None:
    """Take a step of Fisher scoring. It starts from leave-one-out predictions, so overfitted rows keep their weight."""
    run, response = job.run, job.response
    sums = response.calibrated(run.leave_one_out(), 3) if job.previous < 0 else run.leave_one_out()
    run.reweight(*response.working(sums), response.loss.ridge)
    # The stretch since the last checkpoint was scored on another working response: put it in shares of the deviance.
    stretch = run.history[job.previous + 1 :]
    factor = response.unexplained(run.leave_one_out()) / (run.history["ensemble_loss"][-1] + 1e-30)
    for name in ("best_loss", "mean_loss", "ensemble_loss"):
        stretch[name] *= factor


def _start(problem: Problem, styles: list[Style], fold: int, seed: int, workers: int, clock: Clock) -> list[Run]:
    without = fold if problem.n_folds > 1 else -1
    train = np.flatnonzero(training_rows(problem.data, problem.folds, without))
    held_out = np.flatnonzero(problem.folds == without)
    (columns, views), data = problem.leaves(fold), problem.data
    runs, trends = [], problem.trends(len(columns))
    for i, style in enumerate(styles):
        leaves = np.array([column for view in style.views for column in views.get(view, [])])
        if len(leaves) > _MAX_LEAVES and style.settings.steps:
            leaves = _most_related(leaves, columns, data.targets, train)
        busy = len(train) * style.settings.population_size >= _THREADED_WORK
        arguments = columns, data.targets, data.weights, train, held_out, leaves
        runs.append(
            Run(style.settings, *arguments, seed + (fold << 32) + (i << 48), workers if busy else 1, clock, trends)
        )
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
    if problem.n_folds == 1:  # Only the last checkpoint counts.
        del track.generations[:-1], track.archives[:-1]
        track.predictions = [] if problem.response.loss.quadratic else [track.runs[0].leave_one_out()]
    else:
        predictions = np.empty_like(problem.data.targets)
        for fold, archive in enumerate(archives):
            predictions[problem.folds == fold] = problem.response.clip(archive.held_out)
        track.predictions.append(predictions)
        errors = np.sum(problem.response.errors(predictions) ** 2, axis=1)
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
