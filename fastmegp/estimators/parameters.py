"""Checking the estimators' parameters, and the limits on them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._runtime import checks
from .._runtime.checks import bounded, whole
from .._runtime.clock import TIME
from .._runtime.threads import thread_count
from ..ensemble.options import Options
from ..ensemble.plan import TABLE_1
from ..evolution import descriptors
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
    "min_level_rows": (whole, 1, np.inf),
    "max_time": (bounded, 1e-9, np.inf),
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


def check(parameters: dict[str, Any]) -> Options:
    """Raise a ValueError that names the first bad parameter, or return them as options. The time limit starts now."""
    given = {name: value for name, value in parameters.items() if value is not None}
    given |= {name: read(name, given[name], *limits) for name, (read, *limits) in _OPTIONAL.items() if name in given}
    descriptor = parameters["descriptor"]
    if not (descriptor in descriptors.NAMES if isinstance(descriptor, str) else hasattr(descriptor, "fit_transform")):
        raise ValueError(f"descriptor must be a transformer or one of {descriptors.NAMES}, not {descriptor!r}")
    if (functions := given.get("functions")) is not None:
        if not isinstance(functions, list | tuple) or not functions or any(f not in FUNCTIONS for f in functions):
            raise ValueError(f"functions must be a list of names from {FUNCTIONS}, not {functions!r}")
        given["functions"] = tuple(functions)
    return Options(
        settings={name: given[name] for name in TABLE_1 if name in given},
        variation=checks.option("variation", parameters["variation"], ("greedy", "blind")),
        descriptor=descriptor,
        reference_alpha=given.get("reference_alpha"),
        n_folds=whole("n_folds", parameters["n_folds"], 1, 100),
        drop_outliers=checks.flag("drop_outliers", parameters["drop_outliers"]),
        min_level_rows=given.get("min_level_rows"),
        deadline=TIME.now() + given.get("max_time", np.inf),
        threads=threads(parameters["n_jobs"]),
        seed=seed(parameters["random_state"]),
        verbose=bool(parameters["verbose"]),
    )
