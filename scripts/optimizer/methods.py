"""Each optimiser behind one call, ``method(objective, space, n_calls, seed)``, at its own defaults.

The objective takes a dict and is minimised. `earlier` holds (point, value) pairs to start from.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import fastmegp
from fastmegp import Categorical, Integer, Real

Point = dict[str, Any]
Space = dict[str, Any]
Objective = Callable[[Point], float]
Earlier = Sequence[tuple[Point, float]]


def cg_gpucb(
    objective: Objective, space: Space, n_calls: int, seed: int, earlier: Earlier = (), strategy: Any = None
) -> fastmegp.Optimizer:
    optimizer = fastmegp.Optimizer(space, strategy=strategy, random_state=seed)
    for point, value in earlier:
        optimizer.tell(point, value)
    for _ in range(n_calls):
        point = optimizer.ask()
        optimizer.tell(point, objective(point))
    return optimizer


def _optuna(sampler: str) -> Callable[..., None]:
    def method(objective: Objective, space: Space, n_calls: int, seed: int, earlier: Earlier = ()) -> None:
        import optuna
        from optuna import distributions

        def convert(axis: Any) -> Any:
            if isinstance(axis, Categorical):
                return distributions.CategoricalDistribution(axis.choices)
            kind = distributions.IntDistribution if isinstance(axis, Integer) else distributions.FloatDistribution
            return kind(axis.low, axis.high, log=axis.log)

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        axes = {name: convert(axis) for name, axis in space.items()}
        study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
        for point, value in earlier:
            study.add_trial(optuna.create_trial(params=point, distributions=axes, value=value))
        for _ in range(n_calls):
            trial = study.ask(axes)
            study.tell(trial, objective(trial.params))

    return method


def scikit_optimize(objective: Objective, space: Space, n_calls: int, seed: int, earlier: Earlier = ()) -> None:
    import skopt

    def convert(axis: Any) -> Any:
        if isinstance(axis, Categorical):
            return skopt.space.Categorical(axis.choices)
        kind = skopt.space.Integer if isinstance(axis, Integer) else skopt.space.Real
        return kind(axis.low, axis.high, prior="log-uniform" if axis.log else "uniform")

    skopt.gp_minimize(
        lambda x: objective(dict(zip(space, np.array(x, dtype=object), strict=True))),
        [convert(axis) for axis in space.values()],
        n_calls=n_calls,
        n_initial_points=0 if earlier else min(10, n_calls),
        x0=[list(point.values()) for point, _ in earlier] or None,
        y0=[value for _, value in earlier] or None,
        random_state=seed,
    )


def bayesian_optimization(objective: Objective, space: Space, n_calls: int, seed: int, earlier: Earlier = ()) -> None:
    from bayes_opt import BayesianOptimization

    # The package has no log scale, so it searches the logarithm. Integers are rounded.
    def bounds(axis: Any) -> Any:
        if isinstance(axis, Categorical):
            return [str(index) for index in range(axis.size)]
        return (math.log(axis.low), math.log(axis.high)) if axis.log else (float(axis.low), float(axis.high))

    def decode(axis: Any, value: Any) -> Any:
        if isinstance(axis, Categorical):
            return axis.choices[int(value)]
        value = math.exp(value) if axis.log else float(value)
        return round(value) if isinstance(axis, Integer) else value

    box = {name: bounds(axis) for name, axis in space.items()}
    search = BayesianOptimization(None, box, random_state=seed, verbose=0, allow_duplicate_points=True)
    for point, value in earlier:
        search.register(point, -value)
    for _ in range(n_calls):
        raw = search.suggest() if len(search.space) >= 5 else search.random_sample(1)[0]
        search.register(raw, -objective({name: decode(axis, raw[name]) for name, axis in space.items()}))


OURS = "fastmegp"
REFERENCE = "optuna-gp"
METHODS = {
    OURS: cg_gpucb,
    REFERENCE: _optuna("GPSampler"),
    "optuna-tpe": _optuna("TPESampler"),
    "random": _optuna("RandomSampler"),
    "bayesian-optimization": bayesian_optimization,
    "scikit-optimize": scikit_optimize,
}
SLOW = ("bayesian-optimization", "scikit-optimize")


def unit_cube(n_dims: int) -> Space:
    """Return the space that the test functions are defined on."""
    return {f"x{axis:02}": Real(0, 1) for axis in range(n_dims)}


def record(
    method: str, objective: Objective, space: Space, n_calls: int, seed: int, **options: Any
) -> tuple[list[Point], np.ndarray, Any]:
    """Run a method; return the points it evaluated, their values, and what it returned."""
    points, values = [], []

    def recorded(point: Point) -> float:
        points.append(point)
        values.append(objective(point))
        return values[-1]

    with warnings.catch_warnings(action="ignore"):
        outcome = METHODS[method](recorded, space, n_calls, seed, **options)
    assert len(values) == n_calls
    return points, np.array(values), outcome
