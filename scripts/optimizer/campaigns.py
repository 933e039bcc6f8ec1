"""Running a campaign with constraints, limits, several objectives or a table, by each method that can."""

import argparse
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fastmegp
from fastmegp import Categorical, Real
from scripts import runner

from .methods import OURS, Point, Space

Outputs = dict[str, float]
Evaluate = Callable[[Point], Outputs]
WARM_UP = 12  # evaluations left untimed: they are the initial design, and load modules


class Linear(NamedTuple):
    """A constraint on a sum of inputs, in a form that every peer can take."""

    names: tuple[str, ...]
    sign: str  # "==", "<=" or ">="
    bound: float

    def __str__(self) -> str:
        return f"{' + '.join(self.names)} {self.sign} {self.bound}"

    def holds(self, point: Point) -> bool:
        excess = sum(point[name] for name in self.names) - self.bound
        return bool({"==": abs(excess), "<=": excess, ">=": -excess}[self.sign] <= 1e-6 * self.bound)


@dataclass(frozen=True)
class Job:
    """A problem. Every objective is minimised, and every limited output must be at most zero.

    A dimension that is a list holds numeric levels.
    """

    space: Space
    evaluate: Evaluate
    objectives: Sequence[str] = ("f",)
    limited: Sequence[str] = ()
    constraints: Sequence[Linear] = ()
    table: list[Point] = field(default_factory=list)
    batch: int = 1


def _ours(job: Job, evaluate: Evaluate, n_calls: int, seed: int) -> None:
    optimizer = fastmegp.Optimizer(
        {name: fastmegp.Ordinal(axis) if isinstance(axis, list) else axis for name, axis in job.space.items()},
        objectives=dict.fromkeys(job.objectives, "min"),
        limits=dict.fromkeys(job.limited, (None, 0)),
        constraints=[str(constraint) for constraint in job.constraints],
        candidates=job.table or None,
        random_state=seed,
    )
    for _ in range(n_calls // job.batch):
        for point in optimizer.ask(job.batch):
            optimizer.tell(point, evaluate(point))


def _distribution(axis: Any) -> Any:
    from optuna import distributions

    if isinstance(axis, list):
        return distributions.IntDistribution(0, len(axis) - 1)
    if isinstance(axis, Categorical):
        return distributions.CategoricalDistribution(axis.choices)
    return distributions.FloatDistribution(axis.low, axis.high)


def _nearest(job: Job, rows: pd.DataFrame, params: Point, rng: np.random.Generator) -> Any:
    """Return the label of the row nearest a peer's suggestion, with ties broken at random."""
    gaps = sum(
        ((rows[name] - params[name]) / (len(axis) - 1)) ** 2 if isinstance(axis, list) else rows[name] != params[name]
        for name, axis in job.space.items()
    )
    return (gaps + 1e-9 * rng.random(len(rows))).idxmin()


def _optuna(kind: str) -> Callable[[Job, Evaluate, int, int], None]:
    def method(job: Job, evaluate: Evaluate, n_calls: int, seed: int) -> None:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        options: dict[str, Any] = {"constant_liar": True} if kind == "TPESampler" and job.batch > 1 else {}
        if job.limited and kind != "RandomSampler":
            options["constraints_func"] = lambda trial: trial.user_attrs["limited"]
        sampler = getattr(optuna.samplers, kind)(seed=seed, **options)
        study = optuna.create_study(sampler=sampler, directions=["minimize"] * len(job.objectives))
        axes = {name: _distribution(axis) for name, axis in job.space.items()}
        levels = {name: axis for name, axis in job.space.items() if isinstance(axis, list)}
        rows = pd.DataFrame([row | {name: levels[name].index(row[name]) for name in levels} for row in job.table])
        rng = np.random.default_rng(seed)
        for _ in range(n_calls // job.batch):
            for trial in [study.ask(axes) for _ in range(job.batch)]:
                if not job.table:
                    outputs = evaluate(trial.params)
                    trial.set_user_attr("limited", [outputs[name] for name in job.limited])
                    study.tell(trial, [outputs[name] for name in job.objectives])
                    continue
                # Optuna takes no table, so it runs the nearest untried row, and is told which that was.
                label = _nearest(job, rows, trial.params, rng)
                params, rows = rows.loc[[label]].to_dict("records")[0], rows.drop(label)
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
                value = evaluate(job.table[label])["f"]
                study.add_trial(optuna.create_trial(params=params, distributions=axes, value=value))

    return method


def _baybe(job: Job, evaluate: Evaluate, n_calls: int, seed: int) -> None:
    import torch
    from baybe import Campaign
    from baybe.constraints import ContinuousLinearConstraint
    from baybe.parameters import NumericalContinuousParameter
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    np.random.seed(seed)  # noqa: NPY002  BayBE draws from the global generators.
    torch.manual_seed(seed)
    parameters = [NumericalContinuousParameter(name, (axis.low, axis.high)) for name, axis in job.space.items()]
    constraints = [
        ContinuousLinearConstraint(list(names), sign.replace("==", "="), rhs=bound)
        for names, sign, bound in job.constraints
    ]
    target = NumericalTarget("f", minimize=True)
    campaign = Campaign(SearchSpace.from_product(parameters, constraints), target.to_objective())
    # Its first request is its random design, so that one is as large as ours.
    for size in [8] + [job.batch] * ((n_calls - 8) // job.batch):
        runs = campaign.recommend(size)
        campaign.add_measurements(runs.assign(f=[evaluate(point)["f"] for point in runs.to_dict("records")]))


METHODS = {
    OURS: _ours,
    "optuna-gp": _optuna("GPSampler"),
    "optuna-tpe": _optuna("TPESampler"),
    "random": _optuna("RandomSampler"),
    "baybe": _baybe,
}
SLOW = ("optuna-gp", "baybe")


def box(*bounds: tuple[float, float]) -> Space:
    """Return a space of reals named x0, x1 and so on."""
    return {f"x{index}": Real(low, high) for index, (low, high) in enumerate(bounds)}


def record(method: str, job: Job, n_calls: int, seed: int) -> tuple[pd.DataFrame, float]:
    """Run a campaign. Return a row of inputs and outputs for each run, and the CPU milliseconds per suggestion."""
    rows, clock = [], []

    def evaluate(point: Point) -> Outputs:
        outputs = job.evaluate(point)
        rows.append(point | outputs)
        clock.append(time.process_time())
        return outputs

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        METHODS[method](job, evaluate, n_calls, seed)
    assert len(rows) == n_calls
    untimed = -(-WARM_UP // job.batch) * job.batch
    return pd.DataFrame(rows), 1e3 * (clock[-1] - clock[untimed - 1]) / (n_calls - untimed)


def parser(description: str | None, methods: Sequence[str], slow_seeds: int = 5) -> argparse.ArgumentParser:
    """Return a parser with the options that these benchmarks share."""
    result = runner.parser(description)
    result.add_argument("--methods", nargs="+", choices=methods, default=list(methods))
    result.add_argument("--seeds", type=int, default=15)
    result.add_argument("--slow-seeds", type=int, default=slow_seeds, help=f"seeds for {' and '.join(SLOW)}")
    return result


def run(
    name: str, measure: Callable[..., runner.Task], held_out: Mapping[str, bool], args: argparse.Namespace, **task: Any
) -> pd.DataFrame:
    """Run each method on each problem, given with whether it was kept out of tuning. Return a row for each run."""
    problems, frames = list(held_out)[: 1 if args.quick else None], []
    for method in args.methods:
        n_seeds = 1 if args.quick else args.slow_seeds if method in SLOW else args.seeds
        tasks = [
            task | {"method": method, "problem": problem, "seed": seed} | ({"n_calls": 20} if args.quick else {})
            for seed in range(n_seeds)
            for problem in problems
        ]
        frames.append(runner.run(f"{name}-{method}", measure, tasks, args))
    runs = pd.concat(frames, ignore_index=True)
    return runs.assign(suite=["held out" if held_out[problem] else "development" for problem in runs.problem])


def report(title: str, runs: pd.DataFrame, score: str, floor: float, reference: str) -> pd.DataFrame:
    """Print and return each problem's median score. Print the geometric means relative to one method, and the times."""
    table = runs.pivot_table(score, ["suite", "problem"], "method", "median").clip(lower=floor)
    runner.show(title, table)
    if reference in table:
        logs = np.log(table.div(table[reference], axis=0))
        means = pd.concat([logs.groupby("suite").mean(), logs.mean().to_frame("all").T])
        runner.show(f"Geometric mean relative to {reference}", np.exp(means))
    show_times(runs)
    return table


def show_times(runs: pd.DataFrame) -> None:
    """Print the mean cost of a suggestion."""
    runner.show("CPU milliseconds per suggestion", runs.groupby("method").ms.mean())
