"""Distances, nearest neighbours and principal axes of point clouds, whose rows are points."""

import numpy as np
from scipy import linalg, sparse

from shaftwise.arrays import BoolArray, FloatArray, IntArray

QUERY_BLOCK_ROWS = 512
"""The rows of a distance matrix that are held at once."""


def compute_squared_distances(points: FloatArray, references: FloatArray) -> FloatArray:
    """Compute the squared distance from each point to each reference.

    Equals `scipy.spatial.distance.cdist(metric="sqeuclidean")`, which takes three times as long
    as this matrix product.
    """
    distances = points @ (-2 * references.T)
    distances += np.einsum("ij,ij->i", references, references)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    return distances


def find_smallest(values: FloatArray, count: int) -> IntArray:
    """Return the column indices of each row's `count` smallest values, in no particular order."""
    count = min(count, values.shape[1])
    return np.argpartition(values, count - 1, axis=1)[:, :count]


def make_membership_matrix(
    columns: IntArray, column_count: int, mask: BoolArray | None = None
) -> sparse.csr_array:
    """Return a matrix with a 1 in row i at each of `columns[i]` for which `mask` is true."""
    values = np.ones(columns.size) if mask is None else mask.ravel().astype(float)
    row_starts = np.arange(len(columns) + 1) * columns.shape[1]
    shape = len(columns), column_count
    matrix = sparse.csr_array((values, columns.flatten(), row_starts), shape=shape)
    matrix.eliminate_zeros()
    return matrix


def compute_principal_axes(centered: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """Return the `count` largest sums of squares along principal axes, and the axes as columns."""
    if 2 * len(centered) < centered.shape[1]:
        _, singular_values, axes = np.linalg.svd(centered, full_matrices=False)
        return np.square(singular_values[:count]), axes[:count].T
    powers, axes = np.linalg.eigh(centered.T @ centered)
    return np.maximum(powers[::-1][:count], 0), axes[:, ::-1][:, :count]


def compute_axes_above(centered: FloatArray, min_power: float) -> tuple[FloatArray, FloatArray]:
    """Return the sums of squares above `min_power` along principal axes, and those axes."""
    scatter = centered.T @ centered
    return linalg.eigh(
        scatter, subset_by_value=(min_power, np.inf), overwrite_a=True, check_finite=False
    )
