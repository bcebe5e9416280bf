"""Kernel maximum mean discrepancy: the distance between the distributions of two samples."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import BoolArray, FloatArray
from shaftwise.errors import UsageError, require_positive

BLOCK_ROW_COUNT = 512  # A square block of the kernel matrix then fits in the processor's cache.
MAX_MEDIAN_ROW_COUNT = 1000  # Enough to estimate the median distance within a few percent.


@dataclass(frozen=True)
class Discrepancy:
    """The result of `kmmd`. It converts to a float as its `value`.

    Attributes:
        squared: The estimate of MMD^2. The unbiased estimate can be negative.
        bandwidth: The kernel's bandwidth, in the unit of the samples.
        unbiased: Whether the kernel's diagonal was excluded.
        p_value: The probability of so large a discrepancy between samples of one distribution.
    """

    squared: float
    bandwidth: float
    unbiased: bool
    p_value: float | None

    @property
    def value(self) -> float:
        """The square root of `squared`, or 0 where that is negative."""
        return math.sqrt(max(self.squared, 0.0))

    def __float__(self) -> float:
        return self.value


def kmmd(
    x: ArrayLike,
    y: ArrayLike,
    *,
    bandwidth: float | None = None,
    unbiased: bool = False,
    permutations: int = 0,
    seed: int = 0,
) -> Discrepancy:
    """Compare two samples under the kernel exp(-|a - b|^2 / (2 bandwidth^2)).

    Args:
        x: The first sample, shaped (row_count, feature_count) or (row_count,).
        y: The second sample, with any number of rows.
        bandwidth: By default, the median distance between distinct rows of both samples.
        unbiased: Exclude the kernel value of each row with itself.
        permutations: The number of permutations for the p-value, which assumes independent rows.
        seed: Seeds the permutations.

    Returns:
        The discrepancy, with a p-value if `permutations` is positive.

    Raises:
        UsageError: A sample is empty or not finite, or a parameter is out of range.

    >>> round(kmmd([0.0], [1.0], bandwidth=1).squared, 4)  # 2 - 2 exp(-1/2)
    0.7869
    """
    excluded = 1 if unbiased else 0
    x, y = _validate_sample(x, "x", 1 + excluded), _validate_sample(y, "y", 1 + excluded)
    if x.shape[1] != y.shape[1]:
        raise UsageError(f"x has {x.shape[1]} features and y has {y.shape[1]}.")
    if permutations < 0:
        raise UsageError(f"`permutations` must not be negative, got {permutations}.")
    pooled = np.concatenate([x, y], dtype=np.result_type(x, y, np.float32))
    if bandwidth is None:
        bandwidth = compute_median_distance(pooled)
    bandwidth = require_positive(bandwidth, "`bandwidth`")
    pooled -= pooled.mean(axis=0, dtype=np.float64)
    pooled /= bandwidth

    m, n = len(x), len(y)
    is_in_x = np.tile(np.arange(m + n) < m, (1 + permutations, 1))
    np.random.default_rng(seed).permuted(is_in_x[1:], axis=1, out=is_in_x[1:])
    xx_sums, row_sums = _sum_kernel(pooled, is_in_x)
    xy_sums = np.einsum("ij,j->i", is_in_x, row_sums) - xx_sums
    yy_sums = row_sums.sum() - xx_sums - 2 * xy_sums
    squared = (
        (xx_sums - excluded * m) / (m * (m - excluded))
        + (yy_sums - excluded * n) / (n * (n - excluded))
        - 2 * xy_sums / (m * n)
    )
    tolerance = 100 * np.finfo(pooled.dtype).eps / min(m, n)
    p_value = float(np.mean(squared >= squared[0] - tolerance)) if permutations else None
    return Discrepancy(float(squared[0]), bandwidth, unbiased, p_value)


def compute_median_distance(rows: FloatArray) -> float:
    """Return the median Euclidean distance between distinct rows, or 1 if all are equal."""
    step = math.ceil(len(rows) / MAX_MEDIAN_ROW_COUNT)
    distinct = np.unique(rows[::step], axis=0).astype(np.float64)
    if len(distinct) == 1:
        return 1.0
    distinct -= distinct.mean(axis=0)
    squares = -2 * _compute_exponents(distinct, distinct)[np.triu_indices(len(distinct), 1)]
    return float(np.median(np.sqrt(squares.clip(0)))) or 1.0


def _sum_kernel(rows: FloatArray, subsets: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return the kernel matrix's sum within each subset of the rows, and along each row.

    One pass over the upper triangle serves every permutation.
    """
    subset_sums, row_sums = np.zeros(len(subsets)), np.zeros(len(rows))
    starts = range(0, len(rows), BLOCK_ROW_COUNT)
    blocks = [slice(start, start + BLOCK_ROW_COUNT) for start in starts]
    for index, row_block in enumerate(blocks):
        indicators = subsets[:, row_block].astype(rows.dtype)
        for column_block in blocks[index:]:
            kernel = _compute_exponents(rows[row_block], rows[column_block])
            if column_block is row_block:
                np.fill_diagonal(kernel, 0)
            np.exp(kernel, out=kernel)
            sums = (indicators @ kernel * subsets[:, column_block]).sum(axis=1, dtype=np.float64)
            row_sums[column_block] += np.ones(len(kernel), rows.dtype) @ kernel
            subset_sums += sums
            if column_block is not row_block:
                row_sums[row_block] += kernel @ np.ones(kernel.shape[1], rows.dtype)
                subset_sums += sums
    return subset_sums, row_sums


def _compute_exponents(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return -|a - b|^2 / 2 = a.b - |a|^2 / 2 - |b|^2 / 2 for all pairs, as one matrix product.

    `scipy.spatial.distance.cdist` does not use BLAS, and takes 5 times as long on 64 features.
    """
    a_term, b_term = (np.einsum("ij,ij->i", rows, rows) / -2 for rows in (a, b))
    return np.c_[a, a_term, np.ones_like(a_term)] @ np.c_[b, np.ones_like(b_term), b_term].T


def _validate_sample(values: ArrayLike, name: str, min_row_count: int) -> FloatArray:
    rows = np.asarray(values)
    if rows.dtype.kind not in "fiub" or rows.ndim not in (1, 2) or not np.isfinite(rows).all():
        raise UsageError(f"{name} must be finite numbers, shaped (row_count, feature_count).")
    if len(rows) < min_row_count or not rows.size:
        raise UsageError(f"{name} has shape {rows.shape}, and needs {min_row_count} or more rows.")
    return rows.reshape(len(rows), -1)
