"""The rows that the search sees, and the columns that each fold derives from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data import effects, features
from ..data.dataset import Dataset
from ..data.features import Features
from ..data.folds import training_rows
from ..model.columns import Column, Ranked, Scaled
from ..objectives.losses import Loss, Poisson
from ..objectives.response import Response
from ..trees.trends import ZERO, sign_of


def standardised(data: Dataset, loss: Loss) -> tuple[Dataset, Response, np.ndarray, float]:
    """Return the data with rough targets on the link's scale, standardised; their loss; and their centre and scale."""
    scaled, centre, scale = replace(data, targets=loss.start(data.targets, data.weights)).standardised()
    if loss.identity:
        return scaled, Response(loss, scaled.targets, scaled.weights), centre, scale
    unit = data.targets.max() if isinstance(loss, Poisson) else 1.0  # keeps deviances from underflowing
    targets = data.targets / unit
    response = Response(loss, targets, scaled.weights, centre - np.log(unit), scale, loss.limits(targets))
    return scaled, response, centre, scale


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A sample in random order, whose targets have a total variance of about 1.

    Trees number their leaves in one sequence: each fold's `features` in turn, and then the category effects.
    """

    data: Dataset
    response: Response  # what the runs are to minimise, once they have started on `data.targets`
    folds: np.ndarray
    n_folds: int  # 1 for a single run on every row
    features: tuple[Features, ...]  # each learned without its fold

    @classmethod
    def of(
        cls, data: Dataset, folds: np.ndarray, n_folds: int, views: set[str], response: Response | None = None
    ) -> "Problem":
        training = [training_rows(data, folds, fold if n_folds > 1 else -1) for fold in range(n_folds)]
        derived = (features.derive(data, rows, views) for rows in training)
        response = response or Response(Loss(), data.targets, data.weights)
        return cls(data=data, response=response, folds=folds, n_folds=n_folds, features=tuple(derived))

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """Every fold's derived columns, without the effects."""
        return tuple(column for derived in self.features for column in derived.columns)

    @cached_property
    def scoring(self) -> np.ndarray:
        """Each row's weight in a held-out loss. In time order the first fold is not forecast, and has next to none."""
        if self.data.time is None:
            return self.data.weights
        weights = self.data.weights * np.where(self.folds > 0, 1, 1e-12)
        return weights / weights.mean()

    def trends(self, count: int) -> np.ndarray:
        """Return the way in which each of `count` leaves must move the target. A flag for gaps has no order."""
        trends = np.full(count, ZERO)
        for i, column in enumerate(self.columns if self.data.monotonic else ()):
            trends[i] = sign_of(self.data.monotonic.get(column.input, 0) * isinstance(column, Scaled | Ranked))
        return trends

    def leaves(self, fold: int) -> tuple[np.ndarray, dict[str, list[int]]]:
        """Return (leaves, rows) values and each view's leaves, as the runs that hold `fold` out see them.

        Other folds' leaves are zeros that nothing touches, and so take no memory.
        """
        derived, first = self.features[fold], sum(len(other.columns) for other in self.features[:fold])
        crossed = effects.cross_fit(self.data, self.folds, fold if self.n_folds > 1 else None)[0]
        values = np.zeros((len(self.columns) + len(crossed), len(self.folds)), np.float32)
        values[first : first + len(derived.columns)] = derived.values(self.data.table)
        values[len(self.columns) :] = crossed
        views = {name: [first + i for i in members] for name, members in derived.views.items()}
        return values, views | {"effects": list(range(len(self.columns), len(values))) * 2}
