"""The scikit-learn face: validation, column encoding and cross-fitting."""

from .._runtime.files import StrPath
from . import persistence
from .classifier import MEGPClassifier
from .regressor import MEGPRegressor
from .transformer import MEGPTransformer

__all__ = ["MEGPClassifier", "MEGPRegressor", "MEGPTransformer", "load"]


def load(path: StrPath) -> MEGPRegressor | MEGPClassifier | MEGPTransformer:
    """Read an estimator that `save` wrote. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, edited or over 64 MiB, or comes from a newer format.
    """
    return persistence.read(path, (MEGPRegressor, MEGPClassifier, MEGPTransformer))
