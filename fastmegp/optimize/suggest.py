"""Choosing the next point. A suggestion depends on the history, strategy and seed, and on nothing else."""

import numpy as np

from .._runtime.threads import single_blas_thread
from .candidates import initial_point
from .history import History
from .multiple import MultipleSearch
from .search import Step
from .single import SingleSearch
from .strategy import Strategy
from .surrogate.model import varies


def _can_model(history: History) -> bool:
    """Say whether some output varies, and every limit whose output does not vary is met."""
    columns = [column[~np.isnan(column)] for column in history.readings.T]
    for column, (low, high) in zip(columns, history.goals.ranges, strict=True):
        if len(column) and not low <= column[0] <= high and not varies(column):
            return False
    return any(map(varies, columns))


def suggest(history: History, strategy: Strategy, seed: int) -> Step:
    """Return the next step."""
    rng = np.random.default_rng([seed, len(history)])
    with single_blas_thread():
        if len(history) < strategy.n_initial or not _can_model(history):
            return Step("initial", initial_point(history, seed, rng))
        return (SingleSearch if history.goals.simple else MultipleSearch)(history, strategy, rng).step()
