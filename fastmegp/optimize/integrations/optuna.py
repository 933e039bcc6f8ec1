"""A sampler for Optuna. It keeps no state: a suggestion is made from the study's storage, so any worker can make it."""

import json
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from ..candidates import SpaceExhausted
from ..goals import MAX_OBJECTIVES, MAX_OUTPUTS
from ..optimizer import Seed, as_seed
from ..stateless import next_point
from ..strategy import Strategy, as_strategy
from . import optuna_space

_PLAN = "fastmegp:plan"  # a trial's suggestion, which tells other workers of it before the objective has asked for all
_ATTRIBUTE_LENGTH = 900  # Some storages hold 2,048 characters in one attribute, and escaping may double a text.
_TRIES = 3  # at a suggestion, while other workers keep announcing theirs


class OptunaSampler(BaseSampler):
    """Clustering-guided Bayesian optimisation as an Optuna sampler.

    It handles conditional parameters and changing ranges, up to six objectives, constraints set by
    ``trial.set_constraint``, pruned and failed trials, and any number of threads or processes on one storage.

    Parameters
    ----------
    seed : int, optional
        Makes a study with one worker repeatable. Several workers may share a seed.
    constraints_func : callable, optional
        As for Optuna's samplers: from a finished trial to numbers that must be at most 0.
    strategy : Strategy or str, optional
        As for `Optimizer`.

    Examples
    --------
    >>> study = optuna.create_study(sampler=OptunaSampler(seed=0))  # doctest: +SKIP
    """

    def __init__(
        self,
        seed: Seed = None,
        *,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        strategy: Strategy | str | None = None,
    ) -> None:
        self._seed, self._constraints_func, self._strategy = as_seed(seed), constraints_func, as_strategy(strategy)

    def _seed_for(self, trial: FrozenTrial, name: str = "") -> int:
        entropy = [self._seed, trial.number, zlib.crc32(name.encode(errors="replace"))]
        return int(np.random.SeedSequence(entropy).generate_state(1)[0])

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """Return every parameter that any trial has had, but for those whose range keeps moving."""
        if len(study.directions) > MAX_OBJECTIVES:
            raise ValueError(f"OptunaSampler takes at most {MAX_OBJECTIVES} objectives; use NSGAIIISampler for more")
        found = optuna_space.parameters(study.get_trials(deepcopy=False), {})
        return {name: parameter.distribution for name, parameter in found.items() if not parameter.moving}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Suggest the parameters together."""
        for _ in range(_TRIES):
            trials = [other for other in study.get_trials(deepcopy=False) if other.number != trial.number]
            found = optuna_space.parameters(trials, search_space)
            plan = self._suggest(study, trial, trials, found)
            _announce(study, trial, {name: (x, found[name].moving) for name, x in plan.items()})
            # Of two workers that suggest at once, at least one sees the other's plan now, and thinks again.
            known = {other.number: _plan(other) for other in trials if other.state == TrialState.RUNNING}
            running = study.get_trials(deepcopy=False, states=[TrialState.RUNNING])
            if all(_plan(other) == known.get(other.number, {}) for other in running if other.number != trial.number):
                break
        return {name: found[name].value(plan[name]) for name in search_space if name in plan}

    def _suggest(
        self, study: Study, trial: FrozenTrial, trials: list[FrozenTrial], found: Mapping[str, optuna_space.Parameter]
    ) -> dict[str, float]:
        """Return coordinates by parameter name. Those that it leaves out are sampled at random."""
        points = [optuna_space.point(found, other) for other in trials]
        if not (space := optuna_space.space(found, trials, points)):
            return {}
        objectives = {
            f"objective {index}": "max" if direction == StudyDirection.MAXIMIZE else "min"
            for index, direction in enumerate(study.directions)
        }
        readings, results, pending = _readings(trials, study.directions), [], []
        for other, point in zip(trials, points, strict=True):
            if other.state == TrialState.RUNNING:
                point = _planned(found, other) | point
            if not (point := {key: value for key, value in point.items() if key in space}):
                continue
            if other.state == TrialState.RUNNING:
                pending.append(point)
            elif other.state.is_finished():
                results.append((point, readings.get(other.number)))
        limits = {name: (None, 0.0) for each in readings.values() for name in each if name not in objectives}
        settings = {"objectives": objectives, "limits": limits, "strategy": self._strategy}
        try:
            x = next_point(space, results, pending, random_state=self._seed_for(trial), **settings)
        except SpaceExhausted:  # A study has no way to hear of it, so a point is repeated.
            x = next_point(space, [], random_state=self._seed_for(trial))
        return {name: x[parameter.key] for name, parameter in found.items() if parameter.key in x}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Place a parameter whose range moves, and draw at random one that the model has not met."""
        position, moving = _plan(study._storage.get_trial(trial._trial_id)).get(param_name, (0.0, False))
        if moving:
            return optuna_space.at_position(param_distribution, position)
        sampler = RandomSampler(seed=self._seed_for(trial, param_name))
        return sampler.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None) -> None:
        """Store what `constraints_func` gives where Optuna's own samplers do."""
        if self._constraints_func is not None and state in (TrialState.COMPLETE, TrialState.PRUNED):
            constraints = list(map(float, self._constraints_func(trial)))
            if any(map(math.isnan, constraints)):
                raise ValueError(f"constraints_func must not return NaN, got {constraints}")
            study._storage.set_trial_system_attr(trial._trial_id, "constraints", constraints)


def _announce(study: Study, trial: FrozenTrial, plan: Mapping[str, tuple[float, bool]]) -> None:
    """Store each planned coordinate, and whether it is a position within a moving range."""
    text = json.dumps(plan)
    for part, start in enumerate(range(0, len(text), _ATTRIBUTE_LENGTH)):
        study._storage.set_trial_system_attr(trial._trial_id, f"{_PLAN}:{part}", text[start:][:_ATTRIBUTE_LENGTH])


def _plan(trial: FrozenTrial) -> dict[str, tuple[float, bool]]:
    parts = takewhile(bool, (trial.system_attrs.get(f"{_PLAN}:{part}", "") for part in count()))
    try:  # The end of an earlier and longer plan may follow it.
        return json.JSONDecoder().raw_decode("".join(parts))[0]
    except ValueError:  # There is none, or it is being written.
        return {}


def _planned(found: Mapping[str, optuna_space.Parameter], trial: FrozenTrial) -> dict[str, float]:
    """Return the coordinates that another worker has announced, where they still mean the same."""
    point = {}
    for name, (coordinate, moving) in _plan(trial).items():
        if (parameter := found.get(name)) and parameter.moving == moving:
            with suppress(ValueError):
                point[parameter.key] = parameter.dimension._check(name, coordinate)
    return point


def _readings(trials: Sequence[FrozenTrial], directions: Sequence[StudyDirection]) -> dict[int, dict[str, float]]:
    """Return the objectives and constraints of each complete or pruned trial, by its number."""
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    pruned = [trial for trial in trials if trial.state == TrialState.PRUNED]
    values = {trial.number: trial.values for trial in complete}
    if len(directions) == 1:
        values |= _forecasts(pruned, complete, -1 if directions[0] == StudyDirection.MAXIMIZE else 1)
    constraints = {trial.number: trial.constraints for trial in complete + pruned}
    if len({name for each in constraints.values() for name in each}) > MAX_OUTPUTS - len(directions):
        constraints = {number: {"worst": max(each.values(), default=0.0)} for number, each in constraints.items()}
    return {
        number: {f"objective {index}": value for index, value in enumerate(values.get(number, ()))}
        | {f"constraint {name}": value for name, value in each.items()}
        for number, each in constraints.items()
    }


def _forecasts(pruned: Sequence[FrozenTrial], complete: Sequence[FrozenTrial], sign: int) -> dict[int, list[float]]:
    """Guess where each pruned trial would have ended, from how far it lagged the complete ones when it stopped."""
    forecasts, medians = {}, dict[int, tuple[float, float]]()
    for trial in pruned:
        if (step := trial.last_step) is None:
            continue
        if step not in medians:
            pairs = np.reshape([(t.intermediate_values.get(step, np.nan), t.values[0]) for t in complete], (-1, 2))
            pairs = pairs[np.isfinite(pairs).all(axis=1)]
            medians[step] = tuple(np.median(pairs, axis=0)) if len(pairs) else (np.nan, np.nan)
        then, final = medians[step]
        forecasts[trial.number] = [final + sign * np.maximum(sign * (trial.intermediate_values[step] - then), 0)]
    return forecasts
