"""The scikit-learn face: validation, column encoding and cross-fitting."""

from .classifier import MEGPClassifier
from .regressor import MEGPRegressor
from .transformer import MEGPTransformer

__all__ = ["MEGPClassifier", "MEGPRegressor", "MEGPTransformer"]
