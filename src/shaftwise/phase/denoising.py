"""Removal of white noise by local projection of a signal's delay vectors.

Within a patch the clean signal spans few directions and the noise spans all, so each local
principal component is scaled by its Wiener gain. A sample is the mean of its estimates, weighted by
their precision. A second pass assigns the patches from the first pass's result.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.phase.embedding import make_delay_vectors
from shaftwise.phase.geometry import (
    compute_axes_above,
    compute_squared_distances,
    make_membership_matrix,
)

VECTORS_PER_PATCH, PILOT_VECTORS_PER_PATCH = 100, 250
"""The first pass only assigns the patches of the second, so it can be coarser."""
CLUSTERED_VECTORS_PER_PATCH = 40
MAX_PATCH_COUNT = 128
MAX_FITTED_VECTORS = 24_000
BLOCK_ROWS = 8192
EMPTY_PATCH_WEIGHT = 1e-6
NOISE_EDGE_FACTOR = 1.4
"""Overlapping windows are dependent, so noise exceeds the Marchenko-Pastur edge by this factor."""
MIN_NOISE_POWER = 1e-9
"""Below this, the components of a float32 signal of unit variance are rounding error."""


class _PatchFilter(NamedTuple):
    """A patch's estimate of a vector, times `weights`: vector @ analysis @ synthesis + offset."""

    analysis: FloatArray
    synthesis: FloatArray
    offset: FloatArray
    weights: FloatArray


def denoise_signal(
    samples: FloatArray, *, window: int, noise_power: float, rng: np.random.Generator
) -> FloatArray:
    """Remove white noise of variance `noise_power` from a signal of about unit variance."""
    noisy, noise_power = samples.astype(np.float32), max(noise_power, MIN_NOISE_POWER)
    pilot = _run_pass(noisy, noisy, window, noise_power, PILOT_VECTORS_PER_PATCH, rng)
    return _run_pass(noisy, pilot.astype(np.float32), window, noise_power, VECTORS_PER_PATCH, rng)


def _run_pass(
    noisy: FloatArray,
    pilot: FloatArray,
    window: int,
    noise_power: float,
    vectors_per_patch: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Filter `noisy` in the patches of the delay vectors of `pilot`."""
    vectors, pilots = make_delay_vectors(noisy, window), make_delay_vectors(pilot, window)
    fitted_rows = rng.permutation(len(vectors))[:MAX_FITTED_VECTORS]
    fitted_pilots = pilots[fitted_rows]
    patch_count = min(math.ceil(len(fitted_rows) / vectors_per_patch), MAX_PATCH_COUNT)
    centers = _compute_centers(
        fitted_pilots[: CLUSTERED_VECTORS_PER_PATCH * patch_count], patch_count
    )
    filters = [
        _fit_filter(vectors[fitted_rows[members]], noise_power)
        for members in _list_members(_assign_patches(fitted_pilots, centers))
    ]
    patch_weights = np.array([patch_filter.weights for patch_filter in filters])
    sums, totals = np.zeros((2, len(noisy)))
    for start in range(0, len(vectors), BLOCK_ROWS):
        block = np.ascontiguousarray(vectors[start : start + BLOCK_ROWS])
        patches = _assign_patches(np.ascontiguousarray(pilots[start : start + BLOCK_ROWS]), centers)
        estimates, weights = np.zeros_like(block), patches @ patch_weights
        for (analysis, synthesis, offset, _), members in zip(
            filters, _list_members(patches), strict=True
        ):
            estimates[members] += block[members] @ analysis @ synthesis + offset
        samples = slice(start, start + len(block) + window - 1)
        sums[samples] += _sum_antidiagonals(estimates)
        totals[samples] += _sum_antidiagonals(weights)
    return sums / totals


def _sum_antidiagonals(matrix: FloatArray) -> FloatArray:
    """Sum the entries of a Hankel-shaped matrix that belong to the same sample."""
    row_count, window = matrix.shape
    # Read with a row length one shorter, each padded row is shifted by one more sample.
    padded = np.zeros((window, row_count + window), dtype=matrix.dtype)
    padded[:, :row_count] = matrix.T
    return padded.ravel()[:-window].reshape(window, -1).sum(axis=0)


def _compute_centers(points: FloatArray, count: int) -> FloatArray:
    """Run two k-means steps from the first of the shuffled points.

    Equals `scipy.cluster.vq.kmeans2(iter=2)`, whose import takes ten times as long as this.
    """
    centers = points[:count]
    for _ in range(2):
        nearest = compute_squared_distances(points, centers).argmin(axis=1)
        cells = make_membership_matrix(nearest[:, None], len(centers)).astype(np.float32)
        counts = cells.sum(axis=0)
        centers = (cells.T @ points)[counts > 0] / counts[counts > 0, None]
    return centers


def _assign_patches(points: FloatArray, centers: FloatArray) -> sparse.csr_array:
    """Return the membership of each point in the patches of its two nearest centres."""
    distances = compute_squared_distances(points, centers)
    nearest = distances.argmin(axis=1)
    distances[np.arange(len(points)), nearest] = np.inf
    columns = np.column_stack([nearest, distances.argmin(axis=1)])[:, : len(centers)]
    return make_membership_matrix(columns, len(centers)).astype(np.float32)


def _list_members(patches: sparse.csr_array) -> list[IntArray]:
    columns = patches.tocsc()
    return np.split(columns.indices, columns.indptr[1:-1])


def _fit_filter(points: FloatArray, noise_power: float) -> _PatchFilter:
    count, window = points.shape
    if not count:
        # The identity, at a weight that is negligible beside any other estimate.
        identity = np.eye(window, dtype=np.float32)
        weights = np.full(window, EMPTY_PATCH_WEIGHT, dtype=np.float32)
        return _PatchFilter(identity, identity * weights, 0 * weights, weights)
    center = points.mean(axis=0)
    noise_edge = count * noise_power * (1 + NOISE_EDGE_FACTOR * math.sqrt(window / count)) ** 2
    powers, axes = compute_axes_above(points - center, noise_edge)
    gains = 1 - count * noise_power / powers
    weights = 1 / (np.square(axes) @ gains + 1 / count)
    analysis, synthesis = axes * gains, axes.T * weights
    offset = center * weights - center @ analysis @ synthesis
    return _PatchFilter(analysis, synthesis, offset, weights)
