"""A loss as the search sees it: on standardised sums, and as the least-squares problem that stands in for it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .losses import Expansion, Loss


@dataclass(frozen=True)
class Response:
    """Some rows' targets with their loss. Its methods take and give `(sums - centre) / scale`."""

    loss: Loss
    targets: np.ndarray  # (rows, outputs)
    weights: np.ndarray
    centre: np.ndarray | float = 0.0
    scale: float = 1.0
    limits: tuple[float, float] = (-np.inf, np.inf)  # of the sums, from `Loss.limits`

    def select(self, rows: np.ndarray) -> "Response":
        return replace(self, targets=self.targets[rows], weights=self.weights[rows])

    def of_mean(self, means: np.ndarray) -> np.ndarray:
        return self.clip((self.loss.of_mean(means) - self.centre) / self.scale)

    def clip(self, sums: np.ndarray) -> np.ndarray:
        """Keep sums within the range that matters to the loss."""
        low, high = ((limit - self.centre) / self.scale for limit in self.limits)
        return np.minimum(np.maximum(sums, low), high)

    def _expand(self, sums: np.ndarray) -> Expansion:
        deviance, descent, curvature = self.loss.expand(self.clip(sums) * self.scale + self.centre, self.targets)
        return Expansion(np.maximum(deviance, 0), descent, curvature)

    @cached_property
    def null(self) -> float:
        """The mean deviance of a constant."""
        constant = self.of_mean(np.average(self.targets, axis=0, weights=self.weights)[None])
        deviance = self._expand(np.repeat(constant, len(self.targets), axis=0)).deviance
        return float(np.average(deviance, weights=self.weights)) or 1.0

    def unexplained(self, sums: np.ndarray) -> float:
        """Return the mean deviance, as a share of a constant's."""
        return float(np.average(self._expand(sums).deviance, weights=self.weights)) / self.null

    def errors(self, sums: np.ndarray) -> np.ndarray:
        """Return deviance residuals, whose mean square is `unexplained`. Those of a blend are near their blend."""
        if self.loss.quadratic:
            return sums - self.targets
        deviance, descent, _ = self._expand(sums)
        return -descent * np.sqrt(deviance / self.null / (np.einsum("rt,rt->r", descent, descent) + 1e-300))[:, None]

    def working(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the working response and weights, whose least-squares fit is a step of Fisher scoring from `sums`."""
        deviance, descent, curvature = self._expand(sums)
        # On a row that is badly wrong, the plain quadratic would promise to save more than the row's whole deviance.
        steepest = np.einsum("rt,rt->r", descent, descent) / (deviance + 1e-13)
        curvature = np.maximum(curvature, steepest)
        least = self.loss.least_weight * np.average(curvature, weights=self.weights)
        curvature = np.maximum(curvature, least + 1e-300)
        return self.clip(sums) + descent / (self.scale * curvature[:, None]), self.weights * curvature

    def calibrated(self, sums: np.ndarray, steps: int) -> np.ndarray:
        """Return the sums with the slope and the intercepts that suit the loss."""
        sums = result = self.clip(sums)
        for _ in range(steps):
            targets, weights = self.working(result)
            weights = weights / weights.sum()
            centred = sums - weights @ sums
            slope = np.vdot(weights[:, None] * centred, targets) / (np.sum(weights @ centred**2) + 1e-12)
            result = weights @ targets + max(slope, 0) * centred
        return result
