"""A dated regression: take out the trend and the cycles, let the ensemble fit the rest, and put them back."""

from dataclasses import dataclass, replace

import numpy as np

from ..data import trend
from ..data.dataset import Dataset
from ..data.features import with_fills
from ..data.trend import Trend
from ..model.columns import Ranked, given
from ..model.link import MAX_EXPONENT, Link
from ..model.model import Model
from ..objectives import Predictions
from ..objectives.regression import LOSSES, Regression
from ..trees.layout import column_node

_FEWEST_TIMES = 8
_HEADROOM = 1.5  # on the logarithm's scale, above the largest target and the trend's rise to come
_REACH = 1.0  # Another input's straight line goes on for this many of its widths beyond its range.


@dataclass(frozen=True)
class Baseline:
    """A trend, and its fit to every row as a model whose sums are on the link's scale."""

    trend: Trend
    model: Model
    loss: str  # by which to fit what it leaves

    @classmethod
    def of(cls, data: Dataset, objective: Regression) -> "Baseline | None":
        """Return the baseline, unless the rows have no time or it explains nothing. It reads no monotonic input."""
        y = data.targets[:, 0]
        if data.time_input is None or data.time_input in data.monotonic or data.targets.shape[1] > 1:
            return None
        time = data.table[:, data.time_input]
        if len(np.unique(time[time == time])) < _FEWEST_TIMES:
            return None
        if not np.ptp((design := trend.Design.of(data)).y):
            return None
        names = _losses(objective, data.targets)
        tried = {name: trend.fit(design, data.time_input, not LOSSES[name].identity) for name in names}
        best = tried[loss := min(names, key=lambda name: tried[name].error)]
        if (terms := best.terms(data.time_input)) is None:
            return None
        columns, weights, intercept = terms
        values = replace(design.features, columns=tuple(columns)).values(data.table)
        bounds = np.column_stack([values.min(axis=1), values.max(axis=1)])
        bounds += _REACH * np.diff(bounds) * [-1, 1]
        for i, column in enumerate(columns):
            if isinstance(column, Ranked):
                bounds[i] = min(column.values), max(column.values)
        trees = tuple(column_node(np.arange(len(columns)))[:, None])
        inputs = with_fills(data.table, data.inputs)
        link = Link("nonnegative" if y.min() >= 0 else "identity")
        if best.logarithmic:
            rise = weights[0] * (bounds[0, 1] - values[0].max())  # that the trend has yet to make
            link = Link("log", float(min(np.log(y.max()) + rise + _HEADROOM, MAX_EXPONENT)))
        return cls(
            best, Model(inputs, tuple(columns), trees, bounds, weights[:, None], np.array([intercept]), link), loss
        )

    def removed(self, data: Dataset) -> Dataset:
        """Return the data with targets less the baseline, or over it."""
        return self._moved(data, -self.model.sums(data.table))

    def restored(self, data: Dataset) -> Dataset:
        """Undo `removed`."""
        return self._moved(data, self.model.sums(data.table))

    def _moved(self, data: Dataset, sums: np.ndarray) -> Dataset:
        if not self.trend.logarithmic:
            return replace(data, targets=data.targets + sums)
        weights = data.weights * self._exposure(-sums)
        return replace(data, targets=data.targets * np.exp(sums), weights=weights / weights.max())

    def _exposure(self, sums: np.ndarray) -> np.ndarray | float:
        """A count over its baseline is a rate, whose weight is that baseline."""
        return np.exp(sums[:, 0] - sums.max()) if self.loss == "poisson" else 1.0

    def added(self, model: Model) -> Model:
        """Return the sum of the baseline and a model of what it left."""
        own, first = self.model, len(model.columns)
        return replace(
            model,
            columns=model.columns + own.columns,
            trees=(*column_node(first + np.arange(len(own.columns)))[:, None], *model.trees),
            bounds=np.vstack([own.bounds, model.bounds]),
            weights=np.vstack([own.weights, model.weights]),
            intercept=own.intercept + model.intercept,
            link=own.link,
        )

    def held_out(self, held_out: Predictions, rows: Dataset) -> Predictions:
        """Add to the predictions of what the baseline left its own of these held-out `rows`, each without its fold."""
        sums = self.model.sums(rows.table)
        weights = held_out.weights * self._exposure(-sums)
        for fold in () if held_out.folds is None else np.unique(held_out.folds):
            block = held_out.folds == fold
            table, column = rows.table[block], self.model.columns[0].input
            time = np.where(np.isnan(table[:, column]), self.model.inputs[column].fill, table[:, column])
            if rows.time is None:
                sums[block, 0] = self.trend.interpolate(table, time, rows.rows[block])
            else:
                sums[block, 0] = self.trend.forecast(table, time)
        sums += np.log(np.maximum(held_out.predicted, 1e-300)) if self.trend.logarithmic else held_out.predicted
        weights *= held_out.weights.sum() / weights.sum()
        return replace(held_out, predicted=self.model.link.mean(sums), targets=rows.targets, weights=weights)


def search_settings(data: Dataset) -> dict[str, int]:
    """Return a small search if the time is the only column: the baseline then leaves only the cycles' interactions."""
    if len(given(data.inputs)) > 1:
        return {}
    size = int(np.clip(len(data.rows) ** 0.5 / 2, 6, 40))
    return {"population_size": 1, "grid_size": 1, "n_trees": size, "generations": size}


def _losses(objective: Regression, targets: np.ndarray) -> list[str]:
    """Return the losses to try. Growth compounds however narrow its range, so a logarithm is tried if it can be."""
    names = [loss.name for loss in objective.losses(targets)]
    return [*names, "gamma"] if objective.loss == "auto" and len(names) == 1 and targets.min() > 0 else names
