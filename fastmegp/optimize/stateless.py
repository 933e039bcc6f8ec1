"""One suggestion, for callers that keep the trials themselves."""

from collections.abc import Iterable
from typing import Any

from . import changes
from .goals import Value
from .history import PENDING
from .optimizer import Optimizer
from .space import Point, SpaceLike


def next_point(
    space: SpaceLike, results: Iterable[tuple[Point, Value]], pending: Iterable[Point] = (), **settings: Any
) -> Point:
    """Return the point that an `Optimizer` with these trials would suggest.

    Parameters
    ----------
    space : list or dict
        As for `Optimizer`. It may differ from one call to the next.
    results : iterable of (point, value) pairs
        The finished trials in order, each as for `Optimizer.tell`. A dict may lack any dimension, which the
        model then takes to be switched off.
    pending : iterable of points, optional
        The trials that are under way.
    **settings
        Other arguments of `Optimizer`.

    Raises
    ------
    SpaceExhausted
        If a finite space has no point left.

    Examples
    --------
    >>> next_point([(0, 1)], [([0.2], 3.0), ([0.9], 1.0)], random_state=0).shape
    (1,)
    """
    optimizer = Optimizer(space, **settings)
    history = optimizer._history
    history, _ = changes.told(history, changes.checked(history, results, partial=True))
    waiting = [(history.space.check(x, partial=True), PENDING, history.goals.unread) for x in pending]
    optimizer._history = history.added(waiting)
    return optimizer.ask()
