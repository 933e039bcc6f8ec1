"""How a model's sum of trees becomes a prediction in the target's units."""

from dataclasses import dataclass

import numpy as np

from ..expressions.expression import Expression, number

KINDS = ("identity", "nonnegative", "log")
MAX_EXPONENT = 700.0  # The exponential of much more overflows.


@dataclass(frozen=True)
class Link:
    """The mean is the sum itself, the sum raised to 0 if it is below, or `exp(min(sum, ceiling))`."""

    kind: str = "identity"
    ceiling: float = MAX_EXPONENT

    def mean(self, sums: np.ndarray) -> np.ndarray:
        """Take values on the link's scale to the target's units."""
        if self.kind == "log":
            return np.exp(np.minimum(sums, self.ceiling))
        return np.maximum(sums, 0.0) if self.kind == "nonnegative" else sums

    def expression(self, total: Expression) -> Expression:
        """Return `mean` as an expression, for an export."""
        if self.kind == "log":
            return "exp", ("min", total, number(self.ceiling))
        return ("max", total, number(0.0)) if self.kind == "nonnegative" else total
