"""Rounds of epochs, until the effort is spent or the best formula has settled."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from .epochs import Epoch, Hall, Searcher
from .fitting import EXACT
from .problem import Budget

WORK = 5e9  # at an effort of 1; see `fitting.Rows.tally`
_EPOCH_WORK = 1.5e8
_ROUNDS = (2, 2, 2, 4)  # epochs that run at once; the last number repeats
_SETTLED = 0.3  # The search ends early once its best formula has stood for this share of the work.
_FEW, _CURVE_EFFORT = 4, 0.02  # the most variables, and the least effort, with which familiar curves are tried
_LOOK = 0.15  # the share of the work after which a search may be given up


def _leading(halls: list[Hall]) -> Hall:
    """Errors are taken to be relative only on clear evidence."""
    return min(halls, key=lambda hall: hall.nats.min(initial=np.inf) + 4.0 * hall.relative)


def run(searcher: Searcher, budget: Budget, hopeless: Callable[[float], bool] = lambda error: False) -> Hall:
    """Return the leading hall. Part of the way, `hopeless` is asked whether to stop, given the least error so far."""
    total, halls = max(WORK * budget.effort, 1e6), searcher.halls
    spent, improved, best, index, fits = 0.0, 0.0, np.inf, 0, 0
    for number in itertools.count():
        lead, count, left = _leading(halls), _ROUNDS[min(number, len(_ROUNDS) - 1)], total - spent
        work = min(_EPOCH_WORK / 4 ** max(2 - number, 0), left / count)
        epochs = []
        for i in range(index, index + count):
            # The other model of the noise gets a turn now and then, starting from the leader's formulas.
            hall = halls[i % len(halls)] if i < 4 else halls[halls[0] is lead] if i % 6 == 4 and halls[1:] else lead
            seeds = lead.formulas[: None if hall is not lead or i % 3 == 2 else 0]
            seeds = searcher.trends if i == 0 else seeds
            epochs.append(Epoch(index=i, hall=hall, work=work, seeds=seeds))
        results = budget.clock.spread(searcher.run, epochs, budget.threads)
        owners = [epoch.hall for epoch in epochs]
        if number == 0 and budget.effort >= _CURVE_EFFORT and len(searcher.values) <= _FEW and not searcher.taught:
            results += budget.clock.spread(partial(searcher.try_curves, work=work), halls, budget.threads)
            owners += halls
        for hall, (formulas, taken, fitted) in zip(owners, results, strict=True):
            hall.admit(formulas)
            spent, fits = spent + max(taken, work / 20), fits + fitted
        index += count
        lead = _leading(halls)
        if (nats := lead.nats.min(initial=np.inf)) < best - 1:
            best, improved = nats, spent
        budget.progress(min(spent / total, 1.0))
        loss = lead.formulas[:, 0]["loss"].min(initial=1.0)
        if spent > _LOOK * total and hopeless(loss / lead.variance):
            break
        exact = loss < 1e4 * EXACT
        patience = min(improved, _EPOCH_WORK) if exact else max(improved, _SETTLED * total)
        if spent > 0.9 * total or spent - improved >= patience or budget.clock.expired():
            break
    budget.count(fits)
    return _leading(halls)
