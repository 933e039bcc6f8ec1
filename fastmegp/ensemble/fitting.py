"""One fit from end to end: sample, derive columns, search, blend, refit and merge."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from .._runtime.clock import TIME, Clock
from ..data import features
from ..data import folds as sampling
from ..data.effects import Effects
from ..evolution import descriptors
from ..model.columns import Input, Scaled
from ..model.model import Model
from ..model.program import Program
from ..trees.layout import column_node
from . import crossfit, plan
from . import refit as heads
from .blend import blend
from .crossfit import Problem, Track
from .options import Options, check_memory

SEARCH_ROWS = 40_000  # The greedy search sees a random sample of at most this many rows,
SEARCH_VALUES = 20_000_000  # and of at most this many cells.
_EFFECT_FOLDS = 5  # A single run has no folds of its own for the effects to use.


@dataclass(frozen=True)
class Fit:
    """What a fit found. All but `model` and `rows` concern the searched rows, `sample`."""

    model: Model  # predicts the targets in their own units
    sample: np.ndarray  # indices into the table
    out_of_fold: np.ndarray | None  # (sample, targets) predictions, in the targets' units; None for one fold
    problem: Problem
    rows: heads.Rows  # every row; its `recipes` are what the archives' leaves name
    tracks: list[Track]
    lead: Track  # the style with the largest share
    grid: np.ndarray
    stop_reason: str
    r2: float  # of `out_of_fold`, or NaN
    deadline: float  # when `max_time` runs out


def fit(
    table: np.ndarray,
    inputs: tuple[Input, ...],
    targets: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    strata: np.ndarray,
    options: Options,
) -> Fit:
    """Fit `targets` (rows, targets). Weights are positive; folds keep `groups` whole and balance `strata`."""
    started, rng = TIME.now(), np.random.default_rng(options.seed)
    weights = weights / weights.mean()
    centre = targets[0] + weights @ (targets - targets[0]) / len(targets)
    reach = float(abs(targets - centre).max()) or 1.0
    scale = reach * np.sqrt(np.sum(weights @ ((targets - centre) / reach) ** 2) / len(targets)) or 1.0
    targets = (targets - centre) / scale

    limit = min(SEARCH_ROWS, SEARCH_VALUES // len(inputs)) if options.variation == "greedy" else len(table)
    sample, sample_weights = sampling.draw(targets, weights, limit, rng)
    folds = sampling.deal(sample, groups, strata, options.n_folds if options.n_folds > 1 else _EFFECT_FOLDS, rng)
    n_folds = min(options.n_folds, int(folds[sample].max()) + 1)
    given = options.settings | {"mirrored": options.reference_alpha is not None}
    if options.descriptor != "kpca-cosine":
        given["describe"] = descriptors.Descriptor(options.descriptor, options.reference_alpha, options.seed)
    styles = plan.styles(options.variation, len(sample), len(inputs), targets.shape[1], n_folds, given)
    searched = table[sample]
    derived = features.derive(searched, inputs, {view for style in styles for view in style.views})
    check_memory(styles, len(sample), len(derived.columns), targets.shape[1], n_folds)
    effects = Effects(searched, derived.inputs, targets[sample], sample_weights, folds[sample])
    values = column_values(derived, searched).astype(np.float32)
    problem = Problem(values, derived.views, effects, targets[sample], sample_weights, folds[sample], n_folds)

    # The search leaves time for the final heads, which take longer when they see more rows than it did.
    budget = options.max_time or np.inf
    reserve = 0.0 if budget == np.inf else budget * (0.4 if len(sample) < len(table) else 0.15)
    clock = Clock(started + budget - reserve)
    with descriptors.quiet() if "describe" in given else nullcontext():
        tracks = crossfit.search(problem, styles, options.seed, options.threads, clock, options.verbose)
    clock.deadline += 0.7 * reserve
    shares, out_of_fold = _shares(tracks, problem)
    rows = _all_rows(table, derived, targets, weights, folds, effects)

    def refit(job: tuple[Track, np.ndarray, int]) -> list[heads.Terms]:
        track, share, fold = job
        chosen = [(s / n_folds, archives[fold]) for s, archives in zip(share, track.archives, strict=True) if s]
        threads = options.threads if len(jobs) == 1 else 1
        return list(heads.refit(chosen, track.style.settings.penalty(len(sample)), rows, threads, clock))

    pairs = zip(tracks, shares, strict=True)
    jobs = [(track, share, fold) for track, share in pairs if share.any() for fold in range(n_folds)]
    parts = [part for batch in clock.spread(refit, jobs, options.threads) for part in batch]
    model = heads.merge(parts, derived.inputs, rows.recipes).rescaled(np.eye(targets.shape[1]) * scale, centre)
    lead = int(np.argmax([share.sum() for share in shares]))
    late = any(track.stop_reason == "max_time" for track in tracks) or any(part.hurried for part in parts)
    return Fit(
        model,
        sample,
        None if out_of_fold is None else out_of_fold * scale + centre,
        problem,
        rows,
        tracks,
        tracks[lead],
        tracks[lead].archives[np.argmax(shares[lead])][0].grid,
        "max_time" if late else tracks[lead].stop_reason,
        np.nan if out_of_fold is None else _r2(problem, out_of_fold),
        clock.deadline + 0.3 * reserve,
    )


def _r2(problem: Problem, predicted: np.ndarray) -> float:
    centred = problem.targets - np.average(problem.targets, axis=0, weights=problem.weights)
    error, variance = (np.sum(problem.weights @ x**2) for x in (predicted - problem.targets, centred))
    return float(1 - error / variance) if variance else 1.0


def column_values(derived: features.Features, table: np.ndarray) -> np.ndarray:
    """Return every derived column on an encoded table: (columns, rows)."""
    leaves = list(column_node(np.arange(len(derived.columns)))[:, None])
    return Program(derived.inputs, derived.columns, leaves, np.tile([-np.inf, np.inf], (len(leaves), 1))).terms(table)


def _shares(tracks: list[Track], problem: Problem) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Return each track's shares by checkpoint, and the blend's out-of-fold predictions."""
    if problem.n_folds == 1:
        return [np.array([1 / len(tracks)])] * len(tracks), None
    candidates = np.array([predictions for track in tracks for predictions in track.predictions])
    fitted = np.concatenate([track.history["ensemble_loss"][track.generations] for track in tracks])
    shares, out_of_fold = blend(candidates, fitted, problem.targets, problem.weights, problem.folds)
    return np.split(shares, np.cumsum([len(track.predictions) for track in tracks])[:-1]), out_of_fold


def _all_rows(
    table: np.ndarray,
    derived: features.Features,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    effects: Effects,
) -> heads.Rows:
    """Return the rows for the final heads."""
    if not effects.count:
        return heads.Rows(table, derived.inputs, derived.columns, derived.columns, targets, weights)
    values, recipes = Effects(table, derived.inputs, targets, weights, folds).fit()
    inputs = derived.inputs + (Input("effect"),) * len(values)
    stand_ins = tuple(Scaled(table.shape[1] + i, 0.0, 1.0) for i in range(len(values)))
    columns = derived.columns + stand_ins, derived.columns + tuple(recipes)
    return heads.Rows(np.hstack([table, values.T]), inputs, *columns, targets, weights)
