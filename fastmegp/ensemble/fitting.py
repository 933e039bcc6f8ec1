"""One fit from end to end: set wild rows aside, merge repeats, sample, search, blend, refit and merge."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from .._runtime.clock import TIME, Clock
from ..data import outliers
from ..data.dataset import Dataset
from ..data.folds import assign_folds, forward_folds, priority_sample
from ..data.outliers import Outlier
from ..evolution import descriptors
from ..model import columns
from ..model.model import Model
from ..objectives import Objective, Predictions
from ..objectives.losses import Loss
from ..objectives.regression import Regression
from . import choice, crossfit, fisher, plan, refit, smoothing
from .blend import blend
from .crossfit import Track
from .options import Options, check_memory
from .problem import Problem, standardised
from .series import Baseline, search_settings
from .smoothing import Cycles, Whole

_EFFECT_FOLDS = 5  # A single run has no folds of its own for the effects to use.


@dataclass(frozen=True, kw_only=True)
class Search:
    """What the search saw and did."""

    problem: Problem
    tracks: list[Track]
    shares: list[np.ndarray]  # in the model, by track and then checkpoint
    cycles: Cycles
    out_of_fold: np.ndarray | None  # the blend's predictions of the problem's targets

    @property
    def lead(self) -> Track:
        """The style with the largest share."""
        return self.tracks[int(np.argmax([share.sum() for share in self.shares]))]

    @property
    def grid(self) -> np.ndarray:
        """The first fold's grid, at the leading style's chief checkpoint."""
        return self.lead.archives[int(np.argmax(max(self.shares, key=np.sum)))][0].grid


@dataclass(frozen=True, kw_only=True)
class Fit:
    """What a fit found."""

    model: Model  # predicts the targets in their own units
    loss: Loss
    data: Dataset  # without wild rows, and with one row for each specimen
    specimens: np.ndarray  # for each row of the user's table up to the last that has weight, its row in `data`, or -1
    sample: np.ndarray  # the rows of `data` that were searched
    held_out_rows: np.ndarray  # for each held-out reading, its row in `data`
    search: Search
    design: refit.Design
    stop_reason: str
    outliers: list[Outlier]


def fit(data: Dataset, objective: Objective, options: Options) -> tuple[Fit, Predictions]:
    """Return the fit of `data`, and its predictions of the rows that its folds held out."""
    started = TIME.now()
    if data.time is not None and options.n_folds == 2:  # The first fold is not scored, and the others judge each other.
        options = replace(options, n_folds=3)
    # The published algorithm takes the table as it comes.
    screened = options.drop_outliers and options.variation == "greedy"
    wild = outliers.before_fitting(data, objective.measured) if screened else []
    checked = screened and objective.measured and options.n_folds > 1
    # A fit that may have to be done again takes only a third of the time allowed.
    pilot = checked and options.deadline < np.inf and outliers.in_doubt(data, wild)
    deadline = started + (options.deadline - started) / 3 if pilot else options.deadline
    result, rows, held_out = _fit_around_baseline(data, objective, wild, replace(options, deadline=deadline))
    has_time = options.deadline - TIME.now() > TIME.now() - started
    if pilot or (checked and has_time):
        more = outliers.after_fitting(data, data.rows.searchsorted(rows), held_out.predicted[:, 0])
        if more or (has_time and pilot and result.stop_reason == "max_time"):
            result, _, held_out = _fit_around_baseline(data, objective, wild + more, options)
    return result, held_out


def _fit_around_baseline(
    data: Dataset, objective: Objective, wild: list[Outlier], options: Options
) -> tuple[Fit, np.ndarray, Predictions]:
    """Do as `_fit_without` does, but leave the trend and the cycles of a dated regression to a baseline."""
    if data.time_input is None or not isinstance(objective, Regression):
        return _fit_without(data, objective, wild, options)
    kept = data.without([cell.row for cell in wild])
    if (baseline := Baseline.of(kept, objective)) is None:
        return _fit_without(data, objective, wild, options)
    if options.variation == "greedy":
        options = replace(options, settings=search_settings(kept) | options.settings)
    result, rows, held_out = _fit_without(baseline.removed(kept), Regression(baseline.loss), [], options)
    specimens = np.pad(result.specimens, (0, data.rows[-1] - kept.rows[-1]), constant_values=-1)
    result = replace(result, specimens=specimens, outliers=sorted(wild, key=lambda cell: cell.row))
    held_out = baseline.held_out(held_out, kept.select(kept.rows.searchsorted(rows)))
    return replace(result, model=baseline.added(result.model), data=baseline.restored(result.data)), rows, held_out


def _fit_without(
    data: Dataset, objective: Objective, wild: list[Outlier], options: Options
) -> tuple[Fit, np.ndarray, Predictions]:
    """Also return the held-out rows' positions in the user's table."""
    specimens = np.full(data.rows[-1] + 1, -1)
    data = data.without([cell.row for cell in wild])
    merged, index = data.merge_repeats() if options.n_folds > 1 else (data, np.arange(len(data.rows)))
    specimens[data.rows] = index
    loss = choice.choose(objective.losses(data.targets), merged, options)
    scaled, response, centre, scale = standardised(merged, loss)

    rng = np.random.default_rng(options.seed)
    growth = plan.growth(len(merged.rows), options.effort) if _may_use_bumps(merged, options) else None
    limit = plan.sample_size(len(data.inputs), options.effort, growth is not None)
    limit = limit if options.variation == "greedy" else len(data.rows)
    sample, weights = priority_sample(scaled.targets, scaled.weights, limit, rng)
    strata = merged.targets @ np.arange(1, merged.targets.shape[1] + 1)  # a number, or the class
    folds = assign_folds(sample, merged.groups, strata, options.n_folds if options.n_folds > 1 else _EFFECT_FOLDS, rng)
    if forward := merged.time is not None and options.n_folds > 1:
        folds = forward_folds(merged.time, sample, options.n_folds)

    # The search leaves time for the final heads, which take longer when they see more rows than it did.
    left = options.deadline - TIME.now()
    reserve = 0.0 if left == np.inf else left * (0.4 if len(sample) < len(folds) else 0.15)
    clock = Clock(options.deadline - reserve)
    whole = Whole(data=scaled, response=response, folds=folds, sample=sample)
    search = _search(whole, weights, growth, options, clock)
    clock.deadline += 0.7 * reserve
    design = refit.Design.of(scaled, folds, search.problem)
    model, hurried = fisher.heads(search, design, response, sample, options.threads, clock)
    model = model.rescaled(np.eye(len(centre)) * scale, centre)
    out_of_fold = search.out_of_fold
    sums = model.sums(merged.table[sample]) if out_of_fold is None else out_of_fold * scale + centre
    model, predicted = fisher.linked(model, sums, (sums - centre) / scale, merged, sample, search.problem)
    late = hurried or search.cycles.late or any(track.stop_reason == "max_time" for track in search.tracks)
    place = np.full(len(folds), -1)
    place[sample] = np.arange(len(sample))
    rows = np.flatnonzero(place[index] >= 0)  # Scores and intervals are of the rows as they were measured.
    rows = rows[folds[index[rows]] > 0] if forward else rows
    at, share = place[index[rows]], data.weights[rows] / np.bincount(index, data.weights)[index[rows]]
    held_out = Predictions(
        predicted=predicted[at],
        targets=data.targets[rows],
        weights=weights[at] * share,
        folds=None if out_of_fold is None else folds[sample][at] - forward,
    )
    result = Fit(
        model=model,
        loss=loss,
        data=merged,
        specimens=specimens,
        sample=sample,
        held_out_rows=index[rows],
        search=search,
        design=design,
        stop_reason="max_time" if late else search.lead.stop_reason,
        outliers=sorted(wild, key=lambda cell: cell.row),
    )
    return result, data.rows[rows], held_out


def _may_use_bumps(data: Dataset, options: Options) -> bool:
    """Bumps keep no trend and forecast nothing, and settings that the user gives the trees would not bind them."""
    plain = options.bumps and options.variation == "greedy" and options.n_folds > 1 and not options.settings
    return plain and data.targets.shape[1] == 1 and data.time is None and not data.monotonic


def _search(whole: Whole, weights: np.ndarray, growth: plan.Growth | None, options: Options, clock: Clock) -> Search:
    """Evolve trees on the sample, whose rows have these `weights`. Then fit bumps to all the rows, and blend."""
    data, folds = replace(whole.data.select(whole.sample), weights=weights), whole.folds[whole.sample]
    response = replace(whole.response.select(whole.sample), weights=weights)
    (rows, outputs), n_folds = data.targets.shape, min(options.n_folds, int(folds.max()) + 1)
    given = options.settings | {"mirrored": options.reference_alpha is not None}
    if options.descriptor != "kpca-cosine":
        given["describe"] = descriptors.Descriptor(options.descriptor, options.reference_alpha, options.seed)
    styles = plan.styles(
        options.variation,
        rows,
        len(columns.given(data.inputs)),
        outputs,
        n_folds,
        given,
        options.effort,
        growth is not None,
    )
    problem = Problem.of(data, folds, n_folds, {view for style in styles for view in style.views}, response)
    check_memory(styles, rows, len(problem.features[0].columns), outputs, n_folds)
    with descriptors.quiet() if "describe" in given else nullcontext():
        tracks = crossfit.search(problem, styles, options.seed, options.threads, clock, options.verbose)
    if n_folds == 1:
        even = [np.array([1 / len(tracks)])] * len(tracks)
        return Search(problem=problem, tracks=tracks, shares=even, cycles=Cycles(), out_of_fold=None)
    bumps = (
        smoothing.search(whole, problem, tracks, growth, options.seed, options.threads, clock) if growth else Cycles()
    )
    candidates = np.array([predictions for track in tracks for predictions in track.predictions] + bumps.predictions)
    fitted = np.concatenate([*(track.history["ensemble_loss"][track.generations] for track in tracks), bumps.fitted])
    shares, out_of_fold = blend(candidates, fitted, replace(response, weights=problem.scoring), folds)
    *by_track, bumps.shares = np.split(shares, np.cumsum([len(track.predictions) for track in tracks]))
    if growth:
        bumps.refit(growth, options.threads, clock)
    return Search(problem=problem, tracks=tracks, shares=by_track, cycles=bumps, out_of_fold=out_of_fold)
