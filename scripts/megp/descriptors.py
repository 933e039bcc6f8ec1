"""Two descriptors that the package does not ship, as scikit-learn transformers."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin


class BetaVAE(TransformerMixin, BaseEstimator):
    """A β-VAE with one hidden layer each way and a two-dimensional code, trained afresh on each fit."""

    def __init__(self, beta: float = 4.0, hidden: int = 32, epochs: int = 40, random_state: int | None = None) -> None:
        self.beta, self.hidden, self.epochs, self.random_state = beta, hidden, epochs, random_state

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        import torch
        from torch import nn

        points, width = torch.as_tensor(X, dtype=torch.float32), X.shape[1]
        with torch.random.fork_rng():
            torch.manual_seed(self.random_state or 0)
            self.encoder_ = nn.Sequential(nn.Linear(width, self.hidden), nn.ReLU(), nn.Linear(self.hidden, 4))
            decoder = nn.Sequential(nn.Linear(2, self.hidden), nn.ReLU(), nn.Linear(self.hidden, width))
            optimizer = torch.optim.Adam([*self.encoder_.parameters(), *decoder.parameters()], lr=3e-3)
            for _ in range(self.epochs):
                mean, log_variance = self.encoder_(points).chunk(2, dim=1)
                log_variance = log_variance.clamp(-10, 10)
                code = mean + torch.randn_like(mean) * (log_variance / 2).exp()
                divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
                optimizer.zero_grad()
                (((decoder(code) - points) ** 2).sum() / 2 + self.beta * divergence).backward()
                optimizer.step()
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        import torch

        return self.encoder_(torch.as_tensor(X, dtype=torch.float32))[:, :2].detach().numpy()


class BestHundred(BaseEstimator):
    """No map at all. Individuals arrive best first, and the first hundred get a cell each of a 10 x 10 grid."""

    def fit_transform(self, X: np.ndarray, y: Any = None) -> np.ndarray:
        return np.column_stack(np.divmod(np.minimum(np.arange(len(X)), 99), 10))
