"""Rules that cover a point cloud with overlapping patches, for LTSA to align.

Each rule yields its default cover and then successively wider ones, for the clouds that the
narrower ones leave disconnected.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.phase.cells import build_cell_patches, is_folded
from shaftwise.phase.geometry import (
    QUERY_BLOCK_ROWS,
    compute_squared_distances,
    find_smallest,
    make_membership_matrix,
)
from shaftwise.phase.som import SelfOrganizingMap, train_map

type Neighborhood = Literal["som", "som-radius", "som-cells", "som-auto", "fixed", "contraction"]

NODES_PER_POINT = 8
RADIUS_NODES_PER_POINT = 3
CELL_NEIGHBOR_COUNT = 16
FIXED_NEIGHBOR_COUNT = 30
MAX_NEIGHBOR_COUNT = 256
"""With a patch for each point, the cost grows with the square of this count."""
MAX_THICKNESS = 0.1
"""The contraction rule's bound on a patch's thickness over its extent."""


class Cover(Protocol):
    """Overlapping patches of a point cloud."""

    def assign_points(self, points: FloatArray) -> sparse.csr_array:
        """Return the membership of `points` in the patches, of shape (point, patch)."""


class CoverRequest(NamedTuple):
    """A rule's input. `neighbor_count` counts nodes or points, and None selects the default."""

    points: FloatArray
    dimension: int
    neighbor_count: int | None
    rng: np.random.Generator


@dataclass(frozen=True, eq=False)
class NodeCover:
    """A patch for each node: the points that have it among their nearest, or in its radius."""

    som: SelfOrganizingMap
    nodes_per_point: int
    squared_radii: FloatArray | None = None

    def assign_points(self, points: FloatArray) -> sparse.csr_array:
        distances = self.som.compute_distances(points)
        nearest = find_smallest(distances, self.nodes_per_point)
        membership = make_membership_matrix(nearest, distances.shape[1])
        if self.squared_radii is None:
            return membership
        return membership.maximum(sparse.csr_array(distances <= self.squared_radii))


@dataclass(frozen=True, eq=False)
class ExplicitCover:
    """Patches with explicit members. A new point has the patches of its nearest fitted point."""

    points: FloatArray
    membership: sparse.csr_array

    def assign_points(self, points: FloatArray) -> sparse.csr_array:
        if points is self.points:
            return self.membership
        return self.membership[self._index.kneighbors(points, 1, return_distance=False)[:, 0]]

    @cached_property
    def _index(self) -> Any:
        return _build_neighbor_index(self.points)


def generate_nearest_node_covers(request: CoverRequest) -> Iterator[Cover]:
    """Assign each point to its nearest nodes. The large patches average the noise."""
    som = train_map(request.points, request.rng)
    return _widen_node_covers(som, request.neighbor_count or NODES_PER_POINT)


def generate_radius_covers(request: CoverRequest) -> Iterator[Cover]:
    """Apply the paper's rule: a node's radius is half the distance to its farthest neighbour.

    That leaves some points uncovered, so each is also assigned to its nearest nodes.
    """
    som = train_map(request.points, request.rng)
    is_adjacent = compute_squared_distances(som.lattice, som.lattice) <= 2
    squared_radii = (som.compute_distances(som.weights) * is_adjacent).max(axis=1) / 4
    return _widen_node_covers(som, request.neighbor_count or RADIUS_NODES_PER_POINT, squared_radii)


def generate_cell_covers(request: CoverRequest) -> Iterator[Cover]:
    """Use each node's Voronoi cell with its points' neighbours, which cannot bridge two folds."""
    return _widen_cell_covers(train_map(request.points, request.rng), request)


def generate_automatic_covers(request: CoverRequest) -> Iterator[Cover]:
    """Use cells for a thin, folded sheet, and nearest nodes for a flat or noisy cloud."""
    som = train_map(request.points, request.rng)
    if is_folded(request.points, som, nodes_per_point=NODES_PER_POINT, dimension=request.dimension):
        return _widen_cell_covers(som, request)
    return _widen_node_covers(som, request.neighbor_count or NODES_PER_POINT)


def generate_fixed_covers(request: CoverRequest) -> Iterator[Cover]:
    """Apply classical LTSA's rule: a patch of each point and its nearest points."""
    for neighbors in _iterate_nearest_points(request):
        yield ExplicitCover(
            request.points, make_membership_matrix(neighbors, len(neighbors)).T.tocsr()
        )


def generate_contraction_covers(request: CoverRequest) -> Iterator[Cover]:
    """Contract each fixed patch until it is flat, then expand it along its tangent plane."""
    points = request.points
    for neighbors in _iterate_nearest_points(request):
        blocks = np.array_split(neighbors, len(neighbors) // QUERY_BLOCK_ROWS + 1)
        mask = np.concatenate(
            [_contract_patches(points[rows], request.dimension) for rows in blocks]
        )
        yield ExplicitCover(points, make_membership_matrix(neighbors, len(points), mask).T.tocsr())


COVER_GENERATORS: dict[str, Callable[[CoverRequest], Iterator[Cover]]] = {
    "som": generate_nearest_node_covers,
    "som-radius": generate_radius_covers,
    "som-cells": generate_cell_covers,
    "som-auto": generate_automatic_covers,
    "fixed": generate_fixed_covers,
    "contraction": generate_contraction_covers,
}


def _widen_node_covers(
    som: SelfOrganizingMap, nodes_per_point: int, squared_radii: FloatArray | None = None
) -> Iterator[Cover]:
    """Double the patch size repeatedly by dropping every other node.

    The last cover is one patch of the whole cloud, for which LTSA is PCA.
    """
    stride = 1
    while nodes_per_point * stride < len(som.weights):
        radii = None if squared_radii is None else squared_radii[::stride]
        yield NodeCover(som.select_nodes(slice(None, None, stride)), nodes_per_point, radii)
        stride *= 2
    yield NodeCover(som.select_nodes(slice(1)), 1)


def _widen_cell_covers(som: SelfOrganizingMap, request: CoverRequest) -> Iterator[Cover]:
    points, initial_count = request.points, request.neighbor_count or CELL_NEIGHBOR_COUNT
    for count in (initial_count, 2 * initial_count):
        patches = build_cell_patches(points, som, neighbor_count=count, dimension=request.dimension)
        yield ExplicitCover(points, patches)
    yield from _widen_node_covers(som, NODES_PER_POINT)


def _build_neighbor_index(points: FloatArray) -> Any:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors().fit(points)


def _iterate_nearest_points(request: CoverRequest) -> Iterator[IntArray]:
    """Yield each point's index and its neighbours' by distance, for a doubling count."""
    index, point_count = _build_neighbor_index(request.points), len(request.points)
    patch_size = request.neighbor_count or FIXED_NEIGHBOR_COUNT
    while patch_size <= MAX_NEIGHBOR_COUNT:
        neighbors = index.kneighbors(None, min(patch_size, point_count) - 1, return_distance=False)
        yield np.column_stack([np.arange(point_count), neighbors])
        patch_size *= 2


def _contract_patches(patches: FloatArray, dimension: int) -> BoolArray:
    """Select each patch's points by Zhang, Wang and Zha's contraction and expansion.

    A patch that is flat at no size, as in noise, takes the size at which it is flattest.
    """
    patch_count, max_size, _ = patches.shape
    # The minimum grows with the maximum, or a wider cover would contract to the same patches.
    min_size = min(max(2 * (dimension + 1), max_size // 3), max_size)
    best_thickness, mask = np.full(patch_count, np.inf), np.ones((patch_count, max_size), bool)
    for size in np.unique(np.linspace(min_size, max_size, 6).astype(int))[::-1]:
        centered = patches - patches[:, :size].mean(axis=1, keepdims=True)
        _, singular_values, axes = np.linalg.svd(centered[:, :size], full_matrices=False)
        tangential, normal = np.split(np.square(singular_values), [dimension], axis=1)
        thickness = np.sqrt(normal.sum(axis=1) / np.maximum(tangential.sum(axis=1), 1e-300))
        projections = np.square(centered @ axes[:, :dimension].transpose(0, 2, 1)).sum(axis=2)
        is_on_plane = np.square(centered).sum(axis=2) <= (1 + MAX_THICKNESS**2) * projections
        is_better = (thickness < best_thickness) & (best_thickness >= MAX_THICKNESS)
        best_thickness[is_better] = thickness[is_better]
        mask[is_better] = (is_on_plane | (np.arange(max_size) < size))[is_better]
    return mask
