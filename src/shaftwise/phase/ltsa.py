"""Local tangent space alignment (Zhang and Zha 2004), over the patches of any neighbourhood rule.

Patch r gives G_r: a constant column and its points' leading principal coordinates, orthonormal.
With G all of them side by side and C each point's count of patches, the coordinates t are the
lowest solutions of (C - GG') t = lambda C t. They follow exactly from the much smaller problem

    G' C^-1 G u = (1 - lambda) u,    t = C^-1 G u / sqrt(1 - lambda).

A point's coordinates are therefore the mean of one affine map per patch, also for a new point.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.errors import SignalError, UsageError
from shaftwise.phase.geometry import compute_principal_axes
from shaftwise.phase.neighborhoods import COVER_GENERATORS, MAX_NEIGHBOR_COUNT, Cover, CoverRequest
from shaftwise.phase.threads import limit_blas_threads

MAX_FITTED_POINTS = 10_000
"""Further points are mapped by the fitted patches, so the time is linear in their count."""
TRANSFORM_BLOCK_ROWS = 8192
MAX_DENSE_SIZE = 1500
MIN_TANGENT_SPREAD = 1e-6
"""As a fraction of the cloud's RMS radius. A thinner direction of a patch is rounding error."""
NULL_EIGENVALUE = 1e-11
MAX_KURTOSIS = 20
"""A coordinate with this kurtosis is concentrated on about a twentieth of the points."""
EIGENVALUE_SHIFT = 1e-10
EXTRA_VECTOR_COUNT = 8
MAX_ITERATIONS = 60
EIGENVALUE_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Alignment:
    """A map from a cloud to uncorrelated coordinates of unit variance, by increasing error.

    Attributes:
        center: The mean of the fitted points.
        scale: Their RMS distance from it.
        cover: The patches, in the normalised cloud.
        affine_maps: Of shape (patch_count, feature_count + 1, dimension), with the offset last.
        patch_sizes: The number of fitted points in each patch.
    """

    center: FloatArray
    scale: float
    cover: Cover
    affine_maps: FloatArray
    patch_sizes: IntArray

    def transform(self, points: FloatArray) -> FloatArray:
        """Return the coordinates of fitted or new points."""
        starts = range(0, len(points), TRANSFORM_BLOCK_ROWS)
        blocks = (points[start : start + TRANSFORM_BLOCK_ROWS] for start in starts)
        return np.concatenate(list(map(self._transform_block, blocks)))

    def _transform_block(self, points: FloatArray) -> FloatArray:
        normalized = (points - self.center) / self.scale
        membership = self.cover.assign_points(normalized)
        maps = membership @ self.affine_maps.reshape(len(self.affine_maps), -1)
        maps = maps.reshape(len(points), *self.affine_maps.shape[1:])
        sums = (normalized[:, None, :] @ maps[:, :-1])[:, 0] + maps[:, -1]
        return sums / membership.sum(axis=1)[:, None]


@limit_blas_threads()
def fit_alignment(
    points: FloatArray,
    *,
    dimension: int,
    neighborhood: str,
    neighbor_count: int | None,
    rng: np.random.Generator,
    is_acceptable: Callable[[FloatArray, FloatArray], bool] | None = None,
    max_fitted_points: int = MAX_FITTED_POINTS,
) -> tuple[Alignment, FloatArray]:
    """Align the first cover of a neighbourhood rule that is connected and not degenerate.

    Args:
        points: The cloud, of shape (point_count, feature_count).
        dimension: The number of coordinates.
        neighborhood: A key of `COVER_GENERATORS`.
        neighbor_count: The rule's count of nodes or points, or None for its default.
        rng: For the subsets of points and the initial vectors.
        is_acceptable: A further test of the normalised points and their coordinates.
        max_fitted_points: The size of the random subset to which the patches are fitted.

    Returns:
        The alignment, and the coordinates of `points`.

    Raises:
        UsageError: An argument is invalid for these points.
        SignalError: The points are all equal, or no cover gives a valid embedding.
    """
    validate_neighborhood(neighborhood, neighbor_count, dimension)
    if not 1 <= dimension <= min(points.shape[1], len(points) - 2):
        raise UsageError(
            f"The dimension must be from 1 to n_features={points.shape[1]}, and at least 2 below "
            f"the {len(points)} points; got {dimension}."
        )
    fitted = points
    if len(points) > max_fitted_points:
        fitted = points[np.sort(rng.choice(len(points), max_fitted_points, replace=False))]
    center = fitted.mean(axis=0, dtype=float)
    scale = float(np.sqrt(fitted.var(axis=0, dtype=float).sum()))
    if not scale > 1e-14 * np.abs(center).max():
        raise SignalError("All points are equal, so there is no manifold to embed.")
    cloud = (fitted - center) / scale
    for cover in COVER_GENERATORS[neighborhood](
        CoverRequest(cloud, dimension, neighbor_count, rng)
    ):
        patches = cover.assign_points(cloud).tocsc()
        if (solution := _solve_alignment(cloud, patches, dimension, rng)) is None:
            continue
        affine_maps, coordinates = solution
        if is_acceptable is None or patches.shape[1] == 1 or is_acceptable(cloud, coordinates):
            alignment = Alignment(center, scale, cover, affine_maps, np.diff(patches.indptr))
            return alignment, coordinates if fitted is points else alignment.transform(points)
    raise SignalError(
        f"LTSA failed with `neighbourhood={neighborhood}` for up to {MAX_NEIGHBOR_COUNT} "
        "neighbours: the neighbour graph is disconnected or the embedding is degenerate. "
        "Use `neighbourhood=som`."
    )


def validate_neighborhood(neighborhood: str, neighbor_count: int | None, dimension: int) -> None:
    """Raise `UsageError` for an unknown rule, or a neighbour count that the rule cannot use."""
    if neighborhood not in COVER_GENERATORS:
        raise UsageError(
            f"`neighbourhood` must be one of {', '.join(COVER_GENERATORS)}; got {neighborhood}."
        )
    min_count = 1 if neighborhood.startswith("som") else dimension + 2
    if neighbor_count is not None and not (
        isinstance(neighbor_count, int | np.integer)
        and min_count <= neighbor_count <= MAX_NEIGHBOR_COUNT
    ):
        raise UsageError(
            f"`neighbourhood={neighborhood}` takes {min_count} to {MAX_NEIGHBOR_COUNT} neighbours "
            f"in {dimension} dimensions, got {neighbor_count}."
        )


def _solve_alignment(
    cloud: FloatArray, patches: sparse.csc_array, dimension: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray] | None:
    """Return the affine maps and the coordinates, or None if disconnected or degenerate."""
    nonempty = np.flatnonzero(np.diff(patches.indptr))
    if connected_components((patches.T @ patches)[nonempty][:, nonempty], directed=False)[0] > 1:
        return None
    frames, local_coordinates = _compute_tangent_frames(cloud, patches, dimension)
    patch_counts = np.bincount(patches.indices, minlength=len(cloud))
    weighted = local_coordinates / np.sqrt(patch_counts)[patches.indices, None]
    basis = sparse.bsr_array(
        (weighted[:, :, None], patches.indices, patches.indptr),
        shape=(len(frames) * (dimension + 1), len(cloud)),
    )
    eigenvalues, vectors = _find_lowest_modes(basis, dimension + 2, rng)
    is_pca = len(frames) == 1
    if eigenvalues[dimension + 1] < NULL_EIGENVALUE and not is_pca:
        return None
    # A cloud of lower dimension than requested has modes that are zero at every point.
    indices = np.flatnonzero(eigenvalues[: dimension + 1] < 1 - 1e-9)
    vectors = vectors[:, indices] / np.sqrt(1 - eigenvalues[indices])
    modes = basis.T @ vectors / np.sqrt(patch_counts)[:, None]
    mixing = _remove_constant_mode(modes, eigenvalues[indices], dimension)
    coordinates = modes @ mixing
    is_localized = np.mean(np.square(np.square(coordinates)), axis=0).max() > MAX_KURTOSIS
    if (is_localized or len(indices) <= dimension) and not is_pca:
        return None
    return frames @ (vectors @ mixing).reshape(len(frames), dimension + 1, dimension), coordinates


def _compute_tangent_frames(
    cloud: FloatArray, patches: sparse.csc_array, dimension: int
) -> tuple[FloatArray, FloatArray]:
    """Return each patch's affine map to the columns of its G_r, and the rows of every G_r."""
    frames = np.zeros((patches.shape[1], cloud.shape[1] + 1, dimension + 1))
    local_coordinates = np.empty((patches.nnz, dimension + 1))
    for frame, (start, stop) in zip(frames, pairwise(patches.indptr), strict=True):
        if start == stop:
            continue
        points = cloud.take(patches.indices[start:stop], axis=0)
        center = np.full(len(points), 1 / len(points)) @ points
        powers, axes = compute_principal_axes(points - center, dimension)
        rank = np.count_nonzero(powers > MIN_TANGENT_SPREAD**2 * len(points))
        frame[:-1, 1 : rank + 1] = axes[:, :rank] / np.sqrt(powers[:rank])
        frame[-1] = -center @ frame[:-1]
        frame[-1, 0] = len(points) ** -0.5
        local_coordinates[start:stop] = points @ frame[:-1] + frame[-1]
    return frames, local_coordinates


def _find_lowest_modes(
    basis: sparse.bsr_array, count: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return the lowest eigenvalues of I - basis basis', and their unit eigenvectors."""
    if basis.shape[0] <= max(MAX_DENSE_SIZE, basis.shape[1]):
        return _run_inverse_iteration(basis @ basis.T, count, rng)
    # With a patch for each point, the transposed product is the smaller one.
    rows = basis.tocsr()
    eigenvalues, vectors = _run_inverse_iteration(rows.T @ rows, count, rng)
    return eigenvalues, rows @ vectors / np.sqrt(np.maximum(1 - eigenvalues, EIGENVALUE_SHIFT))


def _run_inverse_iteration(
    gram: sparse.sparray, count: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return the lowest eigenpairs of I - gram, by block inverse iteration.

    The eigenvalues are tiny and often equal, so the Lanczos method misses some of them.
    """
    size = gram.shape[0]
    solve: Callable[[FloatArray], FloatArray]
    if size <= MAX_DENSE_SIZE:
        shifted = -gram.toarray()
        shifted.flat[:: size + 1] += 1 + EIGENVALUE_SHIFT
        factors = linalg.lu_factor(shifted.T, overwrite_a=True, check_finite=False)
        solve = partial(linalg.lu_solve, factors, check_finite=False)
    else:
        shifted = sparse.csc_array((1 + EIGENVALUE_SHIFT) * sparse.eye_array(size) - gram)
        solve = splu(shifted, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve
    vectors = np.linalg.qr(rng.standard_normal((size, min(size, count + EXTRA_VECTOR_COUNT)))).Q
    eigenvalues = np.full(vectors.shape[1], np.inf)
    for _ in range(MAX_ITERATIONS):
        # With solve(vectors) = QR, Q' (I - gram + shift) Q = Q' vectors R^-1.
        q, r = np.linalg.qr(solve(vectors))
        projected = np.linalg.solve(r.T, vectors.T @ q)
        previous = eigenvalues[: count - 1]
        eigenvalues, rotation = np.linalg.eigh((projected + projected.T) / 2)
        vectors = q @ rotation
        if np.allclose(eigenvalues[: count - 1], previous, rtol=EIGENVALUE_TOLERANCE, atol=1e-14):
            break
    return np.append(eigenvalues - EIGENVALUE_SHIFT, 1.0)[:count], vectors[:, :count]


def _remove_constant_mode(modes: FloatArray, eigenvalues: FloatArray, dimension: int) -> FloatArray:
    """Return the mixing of the modes that gives whitened, zero-mean coordinates.

    On flat data every eigenvalue is 0, so the constant is any combination of the modes.
    """
    mixing = np.zeros((modes.shape[1], dimension))
    basis = linalg.null_space(modes.mean(axis=0, keepdims=True))
    if basis.size:
        covariance = np.atleast_2d(np.cov(modes @ basis, rowvar=False, bias=True))
        whitening = basis @ linalg.eigh(basis.T * eigenvalues @ basis, covariance)[1]
        coordinates = modes @ whitening
        extremes = coordinates[np.abs(coordinates).argmax(axis=0), np.arange(basis.shape[1])]
        mixing[:, : basis.shape[1]] = whitening * np.sign(extremes)
    return mixing
