"""Per cent. In a campaign 85% is 85, whether it is typed, written in a text file or shown by a workbook's format."""

import math
from collections.abc import Iterable

from ...optimize import Categorical
from .plan import Plan

_FAR = 20  # Beside 0.003, 0.3% may well be the same amount.


def largest_known(plan: Plan) -> dict[str, float]:
    """Return the size of each numeric setting by its range, and of each output by its readings or else its goals."""
    sizes = {
        n: _largest([axis.low, axis.high]) for n, axis in plan.settings.items() if not isinstance(axis, Categorical)
    }
    readings = [plan.readings(trial) for trial in plan.optimizer.trials]
    for name in plan.outputs:
        goals = [plan.aims.get(name), *plan.limits.get(name, ())]
        sizes[name] = _largest(found.get(name) for found in readings) or _largest(goals)
    return sizes


def _largest(values: Iterable[object]) -> float:
    return max((abs(value) for value in values if isinstance(value, int | float) and math.isfinite(value)), default=0)


def in_doubt(percentage: float, largest: float) -> bool:
    """Say whether a percentage might be meant as a fraction, beside plain numbers of which this is the largest."""
    return 0 < largest <= 1 and abs(percentage) > min(1, _FAR * largest)


def shifted(value: float, places: int) -> float:
    """Move the decimal point, so that 0.07 becomes 7 and not 7.000000000000001."""
    return float(f"{value * 10.0**places:.15g}")
