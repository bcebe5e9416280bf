"""The marginalised stacked denoising autoencoder, as a scikit-learn transformer."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.linalg import lapack
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from shaftwise.arrays import FloatArray
from shaftwise.errors import UsageError

RIDGE = 1e-5  # As in the reference code of Chen et al. (2012).
BLOCK_ROW_COUNT = 8192
# Above this many multiplications in a layer, products are float32 and their sums float64.
# Corruption adds to the diagonal of E[Q], so the mapping keeps about six digits.
MAX_FLOAT64_MULTIPLICATIONS = 1e9
FLOAT_DTYPES = [np.float64, np.float32]


class MSDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Reconstruct each feature from a corrupted row in closed form, and return tanh of the result.

    Fit it on source and target rows together. Features should have a magnitude of about 1 or less,
    or tanh saturates.

    Args:
        corruption: The probability p that a feature is set to zero.
        layers: The number of stacked layers.

    Attributes:
        mappings_: Each layer's W, shaped (feature_count, feature_count + 1), with the bias last.

    >>> MSDA(corruption=0.3).fit_transform(np.eye(4)).shape
    (4, 4)
    """

    __metadata_request__fit: ClassVar = {"sample_domain": True}

    def __init__(self, corruption: float = 0.5, layers: int = 1) -> None:
        self.corruption = corruption
        self.layers = layers

    def fit(self, X: ArrayLike, y: Any = None, *, sample_domain: Any = None) -> Self:
        """Learn the mappings from `X`, shaped (row_count, feature_count).

        `y` and `sample_domain` are ignored. The latter marks the step as one that `train` and
        `evaluate` fit on the unlabelled rows too.

        Raises:
            UsageError: A parameter is out of range, or `X` is not finite.
        """
        if not 0 <= self.corruption < 1:
            raise UsageError(f"`corruption` must be at least 0 and below 1, got {self.corruption}.")
        if not (isinstance(self.layers, Integral) and self.layers > 0):
            raise UsageError(f"`layers` must be a positive integer, got {self.layers}.")
        # NaN and infinity propagate to the scatter matrix, which saves a pass over the rows.
        rows = validate_data(self, X, dtype=FLOAT_DTYPES, ensure_all_finite=False)
        row_count, feature_count = rows.shape
        self._n_features_out = feature_count
        is_large = row_count * feature_count**2 > MAX_FLOAT64_MULTIPLICATIONS
        self._product_dtype: DTypeLike = np.float32 if is_large else np.float64
        self.mappings_: list[FloatArray] = []
        for _ in range(self.layers):
            with np.errstate(over="ignore", invalid="ignore"):
                scatter = _compute_scatter(self._transform_blocks(rows), feature_count)
            if not np.isfinite(scatter.diagonal()).all():
                raise UsageError("X contains NaN, infinity or values too large to square.")
            self.mappings_.append(_solve_mapping(scatter, self.corruption))
        return self

    def transform(self, X: ArrayLike) -> FloatArray:
        """Return the output of the last layer, in the shape of `X`."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=FLOAT_DTYPES, reset=False)
        hidden = np.empty(rows.shape, rows.dtype)
        for index, block in enumerate(self._transform_blocks(rows)):
            hidden[index * BLOCK_ROW_COUNT : (index + 1) * BLOCK_ROW_COUNT] = block
        return hidden

    def _transform_blocks(self, rows: FloatArray) -> Iterator[FloatArray]:
        """Yield the output of the layers fitted so far, one block of rows at a time."""
        mappings = [mapping.astype(self._product_dtype) for mapping in self.mappings_]
        for start in range(0, len(rows), BLOCK_ROW_COUNT):
            block = rows[start : start + BLOCK_ROW_COUNT].astype(self._product_dtype, copy=False)
            for mapping in mappings:
                block = block @ mapping[:, :-1].T
                block += mapping[:, -1]
                np.tanh(block, out=block)
            yield block

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _compute_scatter(blocks: Iterator[FloatArray], feature_count: int) -> FloatArray:
    """Return S = X X', with a constant feature last."""
    scatter = np.zeros((feature_count + 1, feature_count + 1))
    for block in blocks:
        scatter[:-1, :-1] += block.T @ block
        scatter[-1, :-1] += np.ones(len(block), block.dtype) @ block
        scatter[-1, -1] += len(block)
    scatter[:, -1] = scatter[-1]
    return scatter


def _solve_mapping(scatter: FloatArray, corruption: float) -> FloatArray:
    """Return W = E[P] E[Q]^-1, the paper's equation 5.

    With q the survival probabilities, E[P] = S q, and E[Q] = q (S + D) q for a diagonal D. So
    W = (I - D (S + D)^-1) / q, which one Cholesky inverse gives in a third of the work of a solve.
    """
    survival = 1 - corruption
    feature_count = len(scatter) - 1
    diagonal = np.diag_indices(feature_count)
    loading = scatter[diagonal] * corruption / survival + RIDGE / survival**2
    scatter[diagonal] += loading
    factor, error_code = lapack.dpotrf(scatter.T, overwrite_a=True)
    if error_code:
        raise UsageError(
            f"The columns of X are linearly dependent. Raise `corruption={corruption}`."
        )
    upper, _ = lapack.dpotri(factor, overwrite_c=True)
    mapping = (upper + upper.T)[:feature_count]
    mapping[diagonal] /= 2
    mapping *= -loading[:, None] / survival
    mapping[diagonal] += 1 / survival
    mapping[:, -1] *= survival
    return mapping
