"""Users' own estimators and networks as methods."""

from typing import Any

from sklearn.base import BaseEstimator

from shaftwise.classification.amda.methods import WindowMethod
from shaftwise.classification.amda.torch_method import TorchMethod


def adapt_method(method: Any) -> WindowMethod | TorchMethod:
    """Wrap a scikit-learn or skada classifier, or a factory of torch modules.

    Raises:
        UsageError: `method` is neither.
    """
    is_estimator_class = isinstance(method, type) and issubclass(method, BaseEstimator)
    if callable(method) and not is_estimator_class:
        return TorchMethod(method)
    return WindowMethod(method)
