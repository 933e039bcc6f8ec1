"""Behaviour descriptors other than the built-in cosine map, through scikit-learn."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

NAMES = ("kpca-cosine", "pca", "kpca-rbf", "kpca-poly", "tsne", "tsne-cosine", "isomap", "spectral")
_FEWEST = 8  # Fewer individuals than this are not worth mapping, and break the neighbour methods.
_TSNE_STEPS = 500  # Half of scikit-learn's default: a grid needs only the coarse layout.


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the neighbour methods' warnings. Filters belong to the process, so enter this before starting threads."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Graph is not fully connected|The number of connected|Changing the spars")
        yield


def _named(name: str, points: int, seed: int) -> Any:
    from sklearn import decomposition, manifold

    if name == "pca":
        return decomposition.PCA(2, svd_solver="randomized", iterated_power=2, random_state=seed)
    if name.startswith("kpca"):
        return decomposition.KernelPCA(2, kernel=name.removeprefix("kpca-"), random_state=seed)
    if name.startswith("tsne"):
        metric = "cosine" if name == "tsne-cosine" else "euclidean"
        perplexity = min(30, (points - 1) / 3)
        return manifold.TSNE(2, perplexity=perplexity, metric=metric, max_iter=_TSNE_STEPS, random_state=seed)
    if name == "isomap":
        return manifold.Isomap(n_components=2, eigen_solver="dense")  # Its ARPACK start cannot be seeded.
    return manifold.SpectralEmbedding(2, n_neighbors=max(points // 10, 2), random_state=seed)


@dataclass(frozen=True)
class Descriptor:
    """Maps residuals to the plane with a named method or a scikit-learn transformer.

    The method is fitted to the reference points, `y ± reference_alpha * (prediction - y)`, or to the
    predictions themselves if there are none or it cannot map new points. Either way the origin is
    the target, and each row of the data is divided by its spread over what the method is fitted to.
    """

    method: Any
    reference_alpha: float | None
    seed: int

    def __call__(self, residuals: np.ndarray) -> np.ndarray:
        if len(residuals) < _FEWEST:
            return np.column_stack([np.arange(len(residuals))] * 2)
        errors = -residuals
        named = isinstance(self.method, str)
        method = _named(self.method, len(errors), self.seed) if named else clone(self.method)
        if getattr(method, "random_state", 0) is None:
            method.set_params(random_state=self.seed)
        alpha = self.reference_alpha if hasattr(method, "transform") else None
        fitted_to = np.vstack([errors, -errors]) * float(alpha) if alpha else errors
        spread = fitted_to.std(axis=0)
        spread[spread == 0] = 1
        if alpha:
            points = method.fit(fitted_to / spread).transform(errors / spread)
        else:
            points = method.fit_transform(errors / spread)
        points = np.asarray(points)
        if points.shape != (len(errors), 2):
            raise ValueError(f"descriptor must give 2 components, but {self.method!r} gave shape {points.shape}")
        return np.nan_to_num(points)
