"""A Gaussian process fitted to rescaled, and perhaps log-warped, objective values."""

import math
from dataclasses import replace

import numpy as np

from . import likelihood
from .gp import GaussianProcess, squared_distances

MAX_FITTED = 100  # observations that choose the hyperparameters
MAX_MODELLED = 300  # observations in the posterior
MAX_PENDING = 200  # the latest pending points in the posterior
KNEES = (math.inf, 1.0, 0.3)  # z becomes knee · log(1 + z/knee); the first leaves it as it is
TAIL_KNEES = (1.0, 0.2, 0.03)  # of two-sided warps, in typical distances from the pivot
_MAX_RATIO = 1e12  # of the range of values to their unit, so that squares stay finite


def subset(points: np.ndarray, values: np.ndarray, categorical: np.ndarray, size: int) -> np.ndarray:
    """Return the indices of at most `size` rows: the best, those nearest it, and an even spread of ranks."""
    if len(values) <= size:
        return np.arange(len(values))
    order = values.argsort(kind="stable")
    distances = squared_distances(points[order], points[order[:1]], np.ones(len(categorical)), categorical)
    near = distances[:, 0].argsort(kind="stable")[: size // 3]
    rest = np.delete(order, near)
    return np.append(order[near], rest[np.linspace(0, len(rest) - 1, size - len(near)).astype(int)])


def varies(values: np.ndarray) -> bool:
    """Say whether there are two different values, which a model needs."""
    return len(values) > 1 and bool(values.min() < values.max())


def warped(z: np.ndarray, knee: float) -> np.ndarray:
    """Return knee · log(1 + z/knee), which is −∞ from −knee down."""
    if knee == math.inf:
        return z
    with np.errstate(divide="ignore"):
        return knee * np.log1p(np.maximum(z / knee, -1))


def unwarped(modelled: np.ndarray, knee: float) -> np.ndarray:
    """Invert `warped`."""
    with np.errstate(over="ignore"):
        return modelled if knee == math.inf else knee * np.expm1(modelled / knee)


class Targets:
    """Values rescaled to `z`, whose least is 0 and median about 1, and a row of `warped` for each knee."""

    def __init__(self, values: np.ndarray, warp: bool) -> None:
        # Scaling by a power of two is exact, and keeps differences of huge values finite.
        self._exponent = math.frexp(np.abs(values).max())[1]
        values = np.ldexp(values, -self._exponent)
        self._least = values.min()
        excess = np.sort(values) - self._least
        self._unit = max(excess[(len(values) - 1) // 2] or excess[-1], excess[-1] * 1e-300)
        self.z = np.minimum((values - self._least) / self._unit, _MAX_RATIO)
        self.knees = KNEES if warp else KNEES[:1]
        self.warped = np.array([warped(self.z, knee) for knee in self.knees])

    def log_jacobians(self, rows: np.ndarray) -> np.ndarray:
        """Return what makes the warps' likelihoods of these rows comparable."""
        return -np.log1p(self.z[rows] / np.array(self.knees)[:, None]).sum(axis=1)

    def restore(self, z: np.ndarray) -> np.ndarray:
        """Map `z` back to the values' scale."""
        with np.errstate(over="ignore"):
            return np.ldexp(self._least + self._unit * z, self._exponent)

    def to_model(self, values: np.ndarray, choice: int) -> np.ndarray:
        """Map values to the scale of one row of `warped`."""
        return warped((np.ldexp(values, -self._exponent) - self._least) / self._unit, self.knees[choice])

    def from_model(self, modelled: np.ndarray, choice: int) -> np.ndarray:
        """Invert `to_model`."""
        return self.restore(unwarped(modelled, self.knees[choice]))


class TwoSidedTargets(Targets):
    """For an output whose long tail may point either way, or both. Each warp is asinh((z − pivot) / knee).

    With its pivot at the least or greatest value, that is a logarithm which is defined everywhere.
    """

    def __init__(self, values: np.ndarray, warp: bool) -> None:
        super().__init__(values, warp=False)
        ordered = np.sort(self.z)
        self._warps = [(ordered[len(values) // 2], _MAX_RATIO**2)]  # as good as none
        for pivot, shares in ((ordered[0], TAIL_KNEES), (ordered[-1], TAIL_KNEES), (self._warps[0][0], (1.0,))):
            gaps = np.sort(np.abs(ordered - pivot))
            self._warps += [(pivot, share * (gaps[len(gaps) * 2 // 3] or gaps[-1])) for share in shares if warp]
        self._pivots, self._knees = np.transpose(self._warps)[:, :, None]
        self.warped = self._knees * np.arcsinh((self.z - self._pivots) / self._knees)

    def log_jacobians(self, rows: np.ndarray) -> np.ndarray:
        return -np.log1p(np.square((self.z[rows] - self._pivots) / self._knees)).sum(axis=1) / 2

    def to_model(self, values: np.ndarray, choice: int) -> np.ndarray:
        pivot, knee = self._warps[choice]
        return knee * np.arcsinh((super().to_model(values, 0) - pivot) / knee)

    def from_model(self, modelled: np.ndarray, choice: int) -> np.ndarray:
        pivot, knee = self._warps[choice]
        return self.restore(pivot + knee * np.sinh(np.clip(modelled / knee, -50, 50)))


class Surrogate:
    """The most probable process, on the scale of its most probable warp.

    The values are finite and not all equal. A `pessimistic` process expects the worst of them far from
    the data, which stops a search from spending its trials on the corners of the box.
    """

    def __init__(
        self,
        points: np.ndarray,
        values: np.ndarray,
        categorical: np.ndarray,
        *,
        pending: np.ndarray | None = None,
        warp: bool = False,
        pessimistic: bool = False,
        two_sided: bool = False,
        n_main: int = 0,
    ) -> None:
        self._targets = targets = (TwoSidedTargets if two_sided else Targets)(values, warp)
        rows = subset(points, targets.z, categorical, MAX_FITTED)
        prior, choice = likelihood.fit(
            points[rows], targets.warped[:, rows], targets.log_jacobians(rows), categorical, n_main
        )
        self._choice = choice
        if pessimistic:
            prior = replace(prior, mean=max(prior.mean, targets.warped[choice].max()))
        rows = subset(points, targets.z, categorical, MAX_MODELLED)
        modelled = points[rows] if pending is None else np.concatenate([points[rows], pending[-MAX_PENDING:]])
        self.process = GaussianProcess(modelled, targets.warped[choice, rows], categorical, prior)

    @property
    def unit(self) -> float:
        """A power of two near the size of the largest value."""
        return math.ldexp(1.0, self._targets._exponent - 1)

    def restore(self, modelled: np.ndarray) -> np.ndarray:
        """Map values from the model's scale back to the objective's."""
        return self._targets.from_model(modelled, self._choice)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Invert `restore`."""
        return self._targets.to_model(values, self._choice)
