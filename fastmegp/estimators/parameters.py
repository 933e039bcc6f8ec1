"""Checking the estimators' parameters, and the limits on them."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._runtime import checks
from .._runtime.checks import bounded, whole
from .._runtime.clock import TIME
from .._runtime.threads import thread_count
from ..data.dataset import Dataset
from ..ensemble.options import Options
from ..ensemble.plan import TABLE_1
from ..evolution import descriptors
from ..model.columns import Input
from ..trees.layout import MAX_DEPTH
from ..trees.operators import FUNCTIONS

_OPTIONAL: dict[str, tuple[Callable[..., float], float, float]] = {
    "population_size": (whole, 1, 100_000),
    "generations": (whole, 0, 100_000),
    "n_trees": (whole, 1, 1000),
    "max_depth": (whole, 0, MAX_DEPTH),
    "init_depth": (whole, 0, MAX_DEPTH),
    "crossover_rate": (bounded, 0, 1),
    "mutation_rate": (bounded, 0, 1),
    "grid_size": (whole, 1, 100),
    "reference_alpha": (bounded, 1e-6, 1e6),
    "ridge_alpha": (bounded, 0, 1e12),
    "parsimony": (bounded, 0, 1000),
}


def threads(n_jobs: Any) -> int:
    """Check `n_jobs`, and return the threads that it allows."""
    if n_jobs is not None and not whole("n_jobs", n_jobs):
        raise ValueError("n_jobs must not be 0; None means all cores")
    return thread_count(None if n_jobs is None else int(n_jobs))


def seed(state: Any) -> int:
    """Draw a seed from `random_state`. None draws fresh entropy, and leaves NumPy's global state alone."""
    try:
        if state is None or isinstance(state, np.random.Generator):
            return int(np.random.default_rng(state).integers(2**31))
        return int(check_random_state(state).randint(2**31 - 1))
    except ValueError as error:
        raise ValueError(f"random_state is invalid: {error}") from None


def functions(given: Any, known: tuple[str, ...]) -> tuple[str, ...]:
    """Return `functions`, which are some of the `known` names."""
    if not isinstance(given, list | tuple) or not given or any(name not in known for name in given):
        raise ValueError(f"functions must be a list of names from {known}, not {given!r}")
    return tuple(given)


@dataclass(frozen=True, kw_only=True)
class Common:
    """The parameters that every estimator has, checked."""

    drop_outliers: bool
    min_level_rows: int | None
    deadline: float  # by `clock.TIME`
    threads: int
    seed: int
    verbose: bool


def common(parameters: dict[str, Any]) -> Common:
    """Check the parameters that every estimator has. The time limit starts now."""
    rows, seconds = parameters["min_level_rows"], parameters["max_time"]
    return Common(
        drop_outliers=checks.flag("drop_outliers", parameters["drop_outliers"]),
        min_level_rows=None if rows is None else whole("min_level_rows", rows, 1),
        deadline=TIME.now() + (np.inf if seconds is None else bounded("max_time", seconds, 1e-9)),
        threads=threads(parameters["n_jobs"]),
        seed=seed(parameters["random_state"]),
        verbose=bool(parameters["verbose"]),
    )


def directions(given: Any, inputs: Sequence[Input]) -> dict[int, int]:
    """Return `monotonic_cst` as 1 or -1 by the index of each input that it constrains."""
    names = [entry.name for entry in inputs if entry.source is None]
    if isinstance(given, list | tuple | np.ndarray) and np.shape(given) == (len(names),):
        given = dict(zip(names, given, strict=True))
    if not isinstance(given, dict | None):
        raise ValueError(f"monotonic_cst must be a dict by name or a list of {len(names)} values, not {given!r:.80}")
    result = {}
    for name, value in (given or {}).items():
        if str(name) not in names:
            raise ValueError(f"monotonic_cst names {name!r}, which is not one of the columns {reprlib.repr(names)}")
        if direction := whole(f"monotonic_cst of {name!r}", value, -1, 1):
            if inputs[index := names.index(str(name))].levels is not None:
                raise ValueError(f"monotonic_cst names {name!r}, which is a category and has no order")
            if inputs[index].is_date:
                raise ValueError(f"monotonic_cst names {name!r}, which is a date and has cycles; pass it as a number")
            result[index] = direction
    return result


def constrained(data: Dataset, monotonic_cst: Any) -> Dataset:
    """Return the data with its monotonic inputs marked."""
    if (monotonic := directions(monotonic_cst, data.inputs)) and data.targets.shape[1] > 1:
        raise ValueError(f"monotonic_cst needs a number or two classes, but y has {data.targets.shape[1]} classes")
    return replace(data, monotonic=monotonic)


def check(parameters: dict[str, Any]) -> Options:
    """Raise a ValueError that names the first bad parameter, or return an MEGP estimator's as options."""
    given = {name: value for name, value in parameters.items() if value is not None}
    given |= {name: read(name, given[name], *limits) for name, (read, *limits) in _OPTIONAL.items() if name in given}
    descriptor = parameters["descriptor"]
    if not (descriptor in descriptors.NAMES if isinstance(descriptor, str) else hasattr(descriptor, "fit_transform")):
        raise ValueError(f"descriptor must be a transformer or one of {descriptors.NAMES}, not {descriptor!r}")
    if "functions" in given:
        given["functions"] = functions(given["functions"], FUNCTIONS)
    return Options(
        settings={name: given[name] for name in TABLE_1 if name in given},
        variation=checks.option("variation", parameters["variation"], ("greedy", "blind")),
        descriptor=descriptor,
        reference_alpha=given.get("reference_alpha"),
        effort=bounded("effort", parameters["effort"], 0.01, 100),
        n_folds=whole("n_folds", parameters["n_folds"], 1, 100),
        **vars(common(parameters)),
    )
