"""The scikit-learn face: thin classes over the ensemble and the search for formulas."""

from .._runtime.files import StrPath
from . import persistence
from .classifier import MEGPClassifier
from .regressor import MEGPRegressor
from .symbolic import SymbolicRegressor
from .transformer import MEGPTransformer

__all__ = ["MEGPClassifier", "MEGPRegressor", "MEGPTransformer", "SymbolicRegressor", "load"]


def load(path: StrPath) -> MEGPRegressor | MEGPClassifier | MEGPTransformer | SymbolicRegressor:
    """Read an estimator that `save` wrote. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, edited or over 64 MiB, or comes from a newer format.
    """
    return persistence.read(path, (MEGPRegressor, MEGPClassifier, MEGPTransformer, SymbolicRegressor))
