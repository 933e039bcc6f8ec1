"""Checking the estimators' parameters, and the limits on them."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._runtime.threads import thread_count
from ..ensemble.options import Options
from ..ensemble.plan import TABLE_1
from ..evolution import descriptors
from ..trees.layout import MAX_DEPTH
from ..trees.operators import FUNCTIONS

_RANGES: dict[str, tuple[type, float, float]] = {
    "population_size": (Integral, 1, 100_000),
    "generations": (Integral, 0, 100_000),
    "n_trees": (Integral, 1, 1000),
    "max_depth": (Integral, 0, MAX_DEPTH),
    "init_depth": (Integral, 0, MAX_DEPTH),
    "crossover_rate": (Real, 0, 1),
    "mutation_rate": (Real, 0, 1),
    "grid_size": (Integral, 1, 100),
    "reference_alpha": (Real, 1e-6, 1e6),
    "ridge_alpha": (Real, 0, 1e12),
    "parsimony": (Real, 0, 1000),
    "n_folds": (Integral, 1, 100),
    "max_time": (Real, 1e-9, np.inf),
    "n_jobs": (Integral, -np.inf, np.inf),
}


def check_number(name: str, value: Any, kind: type, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:  # type: ignore[operator]
        noun = "an integer" if kind is Integral else "a number"
        raise ValueError(f"{name} must be {noun} from {low:g} to {high:g}, not {value!r}")


def check(parameters: dict[str, Any]) -> Options:
    """Raise a ValueError that names the first bad parameter, or return them as options."""
    for name, limits in _RANGES.items():
        if parameters[name] is not None or name == "n_folds":
            check_number(name, parameters[name], *limits)
    if parameters["n_jobs"] == 0:
        raise ValueError("n_jobs must not be 0; None means all cores")
    if parameters["variation"] not in ("greedy", "blind"):
        raise ValueError(f"variation must be 'greedy' or 'blind', not {parameters['variation']!r}")
    descriptor = parameters["descriptor"]
    if not (descriptor in descriptors.NAMES if isinstance(descriptor, str) else hasattr(descriptor, "fit_transform")):
        raise ValueError(f"descriptor must be a transformer or one of {descriptors.NAMES}, not {descriptor!r}")
    settings = {name: parameters[name] for name in TABLE_1 if parameters[name] is not None}
    if "functions" in settings:
        functions = settings["functions"]
        if not isinstance(functions, list | tuple) or not functions or any(f not in FUNCTIONS for f in functions):
            raise ValueError(f"functions must be a list of names from {FUNCTIONS}, not {functions!r}")
        settings["functions"] = tuple(functions)
    state = parameters["random_state"]
    try:  # None draws fresh entropy, and leaves NumPy's global state alone.
        fresh = state is None or isinstance(state, np.random.Generator)
        seed = np.random.default_rng(state).integers(2**31) if fresh else check_random_state(state).randint(2**31 - 1)
    except ValueError as error:
        raise ValueError(f"random_state is invalid: {error}") from None
    return Options(
        settings,
        parameters["variation"],
        descriptor,
        parameters["reference_alpha"],
        int(parameters["n_folds"]),
        parameters["max_time"],
        int(thread_count(parameters["n_jobs"])),
        int(seed),
        bool(parameters["verbose"]),
    )
