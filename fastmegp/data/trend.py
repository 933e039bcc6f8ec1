"""The trend and the cycles of a series: a linear model whose level and slope may drift, averaged over how freely.

The trend is a broken line. Each piece's rise is the sum of a drift, a slope that fades from piece to piece, and a
step of its own, as in a local linear trend (Harvey, 1989). Each candidate is a Gaussian prior on those three, so its
forecast is the posterior mean of the pieces that have no rows. Candidates count by how well they forecast earlier rows.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ..model.calendar import WAVES
from ..model.columns import Column, Ranked
from .dataset import Dataset
from .features import Features, derive

_PIECES = 24
_ROWS = 20_000
_COVARIATES = 48
_ORIGINS, _HORIZON = np.linspace(0.3, 1, 11)[:-1], 0.125  # as shares of the rows
# Prior variances of a piece's rise, over the variance of the noise in its rows' mean.
_STEPS, _SLOPES = (0.0, 0.1, 1.0, 30.0), (0.0, 0.01, 1.0)
_FADING = 0.9
_ECHO, _KEPT = np.append(0, 2.0 ** np.arange(10)), 0.98  # steps past the last row; the most of an error that each keeps
_FREE = 1e4
_SHARPNESS = 3.0  # A candidate's weight falls as this power of its forecasts' mean squared error.
_NEGLIGIBLE = 0.02  # of the variance that is left unexplained


@dataclass(frozen=True, kw_only=True)
class Design:
    """A sample in time order. The columns of `values` are a constant, the pieces, and then the `features`."""

    rows: np.ndarray  # in the user's table
    time: np.ndarray
    knots: np.ndarray  # The pieces past the last row are as many again, and have no columns.
    features: Features
    values: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> "Design":
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(data.table[:, data.time_input])))[:_ROWS]
        data = data.select(rows[np.argsort(data.table[rows, data.time_input], kind="stable")])
        time, y = data.table[:, data.time_input], data.targets[:, 0]
        pieces = min(_PIECES, len(np.unique(time)) - 1)
        knots = time[0] + np.ptp(time) * np.arange(2 * pieces + 1) / pieces
        features = derive(data, np.ones(len(y), bool), {"centred"})
        columns, values = features.columns, features.values(data.table)
        values -= values.mean(axis=1, keepdims=True)
        strength = abs(values @ np.argsort(np.argsort(y))) / (values.std(axis=1) + 1e-300)
        usable = [i for i in np.argsort(-strength, kind="stable") if columns[i].input not in data.monotonic]
        usable = [i for i in usable if not (columns[i].input == data.time_input and isinstance(columns[i], Ranked))]
        cycles = [i for i in usable if data.inputs[columns[i].input].source == data.time_input]
        kept = sorted(cycles + [i for i in usable if i not in cycles][:_COVARIATES])
        features = replace(features, columns=tuple(columns[i] for i in kept))
        design = cls(
            rows=data.rows, time=time, knots=knots, features=features, values=values, y=y, weights=data.weights
        )
        return replace(design, values=design.read(data.table, time), weights=data.weights / data.weights.mean())

    @property
    def pieces(self) -> int:
        return len(self.knots) // 2

    def read(self, table: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Return the columns for other rows within the sample's times."""
        ramps = np.clip((time[:, None] - self.knots[: self.pieces]) / (self.knots[1] - self.knots[0]), 0, 1)
        others = self.features.values(table).T if self.features.columns else np.empty((len(time), 0))
        return np.column_stack([np.ones(len(time)), ramps, others])

    def moments(self, y: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        """Return the columns' weighted products with each other and, in a last column, with `y`."""
        weighted = self.values[rows].T * self.weights[rows]
        return np.column_stack([weighted @ self.values[rows], weighted @ y[rows]])


@dataclass(frozen=True, kw_only=True)
class Trend:
    """The candidates for a standardised target, or its logarithm, and their errors in forecasting the sample."""

    design: Design
    logarithmic: bool
    y: np.ndarray
    centre: float
    scale: float
    rises: np.ndarray  # (candidates, 2 * pieces, pieces) prior covariances
    variances: np.ndarray  # (candidates, features) prior variances
    windows: np.ndarray  # (origins, 2) the rows that were forecast
    losses: np.ndarray  # (origins, candidates)
    error: float = 0.0  # of the candidates' average, in the target's units

    def solve(self, moments: np.ndarray) -> np.ndarray:
        """Return each candidate's constant, the features' weights, and then the rise of every piece."""
        pieces, size = self.design.pieces, len(moments)
        gram, line = moments[:, :-1], slice(1, pieces + 1)
        systems = np.empty((len(self.rises), size, size))
        systems[:, :, 0] = gram[:, 0] * _FREE
        systems[:, :, line] = gram[:, line] @ self.rises[:, :pieces]
        systems[:, :, pieces + 1 :] = gram[:, pieces + 1 :] * self.variances[:, None]
        duals = np.linalg.solve(systems + np.eye(size), moments[None, :, -1:])
        rises = (self.rises @ duals[:, line])[:, :, 0]
        return np.hstack([duals[:, 0] * _FREE, duals[:, pieces + 1 :, 0] * self.variances, rises])

    def fitted(self, solution: np.ndarray) -> np.ndarray:
        """Put a solution's last axis in the order of the design's columns."""
        count = 1 + len(self.design.features.columns)
        return solution[..., np.r_[0, count : count + self.design.pieces, 1:count]]

    def shares(self, rows: tuple[int, int] = (0, 0)) -> np.ndarray:
        """Weigh the candidates by their forecasts of all but these `rows`."""
        apart = (self.windows[:, 1] <= rows[0]) | (self.windows[:, 0] >= rows[1])
        losses = self.losses[apart].sum(axis=0) + 1e-12
        odds = (losses / losses.min()) ** -_SHARPNESS
        return odds / odds.sum()

    def forecast(self, table: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Return the values on the link's scale for a block of rows, from the rows before them alone."""
        rows = self.design.time.searchsorted(time.min()), self.design.time.searchsorted(time.max(), "right")
        solution = self.shares(rows) @ self.solve(self.design.moments(self.y, slice(rows[0])))
        weights = self.fitted(solution)
        values = self.design.read(table, time) @ weights + np.interp(time, *self.echo(weights, rows[0]))
        return self.centre + self.scale * values

    def interpolate(self, table: np.ndarray, time: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the values on the link's scale for some `rows` of the user's table, from all the others."""
        solution = self.shares() @ self.solve(self.design.moments(self.y, ~np.isin(self.design.rows, rows)))
        return self.centre + self.scale * self.design.read(table, time) @ self.fitted(solution)

    def echo(self, weights: np.ndarray, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the knots and values of the last error before the row `stop`, fading as the errors before it did."""
        design = self.design
        times, index = np.unique(design.time[:stop], return_inverse=True)
        if len(times) < 3:
            return design.knots[:2], np.zeros(2)
        errors = np.bincount(index, self.y[:stop] - design.values[:stop] @ weights) / np.bincount(index)
        kept = np.clip(errors[1:] @ errors[:-1] / (errors @ errors + 1e-300), 0, _KEPT)
        values = errors[-1] * kept**_ECHO
        return np.append(times[-2], times[-1] + np.median(np.diff(times)) * _ECHO), np.append(0.0, values)

    def terms(self, time_input: int) -> tuple[list[Column], np.ndarray, float] | None:
        """Return columns, their weights and an intercept, fitted to all rows; or None if time explains nothing."""
        design, count = self.design, len(self.design.features.columns)
        solution = self.shares() @ self.solve(design.moments(self.y, slice(None)))
        weights = self.fitted(solution)
        timed = [True] * (1 + design.pieces) + list(_of_time(design.features, time_input))
        if np.var(design.values @ (weights * timed)) <= _NEGLIGIBLE * np.var(self.y - design.values @ weights):
            return None
        levels = np.cumsum([0, *solution[1 + count :]])
        line = Ranked(time_input, tuple(design.knots.tolist()), tuple(levels.tolist()))
        echo = Ranked(time_input, *(tuple(x.tolist()) for x in self.echo(weights, len(self.y))))
        weights = self.scale * np.append([1.0, 1.0], solution[1 : 1 + count])
        return [line, echo, *design.features.columns], weights, self.centre + self.scale * solution[0]


def _of_time(features: Features, time_input: int) -> np.ndarray:
    return np.array([features.inputs[column.input].source == time_input for column in features.columns], bool)


def fit(design: Design, time_input: int, logarithmic: bool) -> Trend:
    """Try the candidates on the target, or on its logarithm."""
    y, pieces, rows = design.y, design.pieces, len(design.y)
    if logarithmic:  # Counts may be 0.
        y = np.log(y if y.min() > 0 else y + min(y[y > 0].min(), y.mean()) / 2)
    unit = abs(y - y[0]).max() or 1.0
    centre, scale = y.mean(), unit * ((y - y[0]) / unit).std() or 1.0
    y, lags = (y - centre) / scale, abs(np.arange(2 * pieces)[:, None] - np.arange(pieces))
    kinds = product((0.0, _FREE), _STEPS, _SLOPES)
    rises = np.array(
        [drift + (step * (lags == 0) + slope * _FADING**lags) * pieces / rows for drift, step, slope in kinds]
    )
    variances = _relevances(design, y)[None]
    if not (cycles := _of_time(design.features, time_input)).all():  # Inputs that wander can seem to explain anything.
        variances = np.vstack([variances, variances * cycles])
    starts = np.unique(design.time.searchsorted(design.time[(_ORIGINS * rows).astype(np.intp)]))
    starts = starts[starts > 0]
    ends = design.time.searchsorted(design.time[np.minimum(starts + int(_HORIZON * rows), rows - 1)], "right")
    trend = Trend(
        design=design,
        logarithmic=logarithmic,
        y=y,
        centre=centre,
        scale=scale,
        rises=np.tile(rises, (len(variances), 1, 1)),
        variances=np.repeat(variances, len(rises), axis=0),
        windows=np.column_stack([starts, ends]),
        losses=np.zeros((len(starts), len(rises) * len(variances))),
    )
    return _tried(trend)


def _tried(trend: Trend) -> Trend:
    """Forecast each window from the rows before it, and record the errors."""
    design, moments, done, forecasts = trend.design, 0.0, 0, []
    for (start, end), losses in zip(trend.windows, trend.losses, strict=True):
        moments, done = moments + design.moments(trend.y, slice(done, start)), start
        forecasts.append(trend.fitted(trend.solve(moments)) @ design.values[start:end].T)
        losses[:] = (forecasts[-1] - trend.y[start:end]) ** 2 @ design.weights[start:end] / (end - start)
    error, shares = 0.0, trend.shares()
    for (start, end), values in zip(trend.windows, forecasts, strict=True):
        mean = trend.centre + trend.scale * shares @ values
        mean = np.exp(np.minimum(mean, 340)) if trend.logarithmic else mean
        error += abs(mean - design.y[start:end]) @ design.weights[start:end]
    return replace(trend, error=error)


def _relevances(design: Design, y: np.ndarray) -> np.ndarray:
    """Return each feature's prior variance over the noise's, by MacKay's evidence updates beside a supple trend.

    An input's columns share one, as do a wave's sine and cosine. That of a cycle which the rows do not show falls to 0.
    """
    entries = [design.features.inputs[column.input] for column in design.features.columns]
    waves = [WAVES.get(entry.part or "") for entry in entries]
    keys = [f"{x.source} {wave.speed}" if wave else x.name for x, wave in zip(entries, waves, strict=True)]
    groups, first, rows = np.unique(keys, return_inverse=True)[1], 1 + design.pieces, len(y)
    moments, variances = design.moments(y, slice(None)), np.ones(len(keys))
    line = np.append(_FREE, np.full(design.pieces, _STEPS[-1] * design.pieces / rows))
    for _ in range(8 * bool(keys)):
        prior = np.append(line, variances)
        covariance = np.linalg.inv(moments[:, :-1] + np.diag(1 / prior))
        mean, determined = covariance @ moments[:, -1], 1 - covariance.diagonal() / prior
        noise = design.weights @ (y - design.values @ mean) ** 2 / max(rows - determined.sum(), 1) + 1e-10
        squares, counts = (np.bincount(groups, x[first:])[groups] for x in (mean**2, determined))
        variances = np.clip(squares / noise / np.maximum(counts, 1e-9), 1e-9, _FREE)
    return variances
