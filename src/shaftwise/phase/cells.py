"""Patches that follow a folded sheet: each node's Voronoi cell, with its points' neighbours."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.phase.geometry import (
    QUERY_BLOCK_ROWS,
    compute_principal_axes,
    compute_squared_distances,
    find_smallest,
    make_membership_matrix,
)
from shaftwise.phase.graph_repair import relink_unreliable_points
from shaftwise.phase.som import SelfOrganizingMap

CANDIDATE_NODE_COUNT = 6
"""A cell's neighbours are searched among the points that have its node among so many nearest."""
MIN_NEIGHBOR_COUNT = 3
"""These are kept even if they are not mutual, so that no point is isolated."""
CURVED_THICKNESS_RATIO = 4.0
"""A patch is curved if its variance off its tangent plane is this many times the median."""
MIN_THICKNESS = 1e-12
"""The variance of rounding error in a cloud of unit radius."""
MAX_TESTED_POINTS, MAX_TESTED_CELLS = 3000, 12
MAX_BISECTIONS = 3


def is_folded(
    points: FloatArray, som: SelfOrganizingMap, *, nodes_per_point: int, dimension: int
) -> bool:
    """Return whether patches that span several nodes are much thicker than their own cells."""
    points = points[:: len(points) // MAX_TESTED_POINTS + 1]
    distances = som.compute_distances(points)
    cells, nearest_nodes = distances.argmin(axis=1), find_smallest(distances, nodes_per_point)
    is_member = make_membership_matrix(nearest_nodes, len(som.weights)).toarray().T > 0
    nodes = np.flatnonzero(np.bincount(cells) >= dimension + 4)
    ratios = [
        _measure_shape(points[is_member[node]], dimension)[0]
        / (_measure_shape(points[cells == node], dimension)[0] + MIN_THICKNESS)
        for node in nodes[:: len(nodes) // MAX_TESTED_CELLS + 1]
    ]
    return not ratios or bool(np.median(ratios) > CURVED_THICKNESS_RATIO)


def build_cell_patches(
    points: FloatArray, som: SelfOrganizingMap, *, neighbor_count: int, dimension: int
) -> sparse.csr_array:
    """Return the membership of the points in the patches, of shape (point, patch).

    A cell is split into its connected components, and bisected while it is curved.
    """
    # A point's duplicates would otherwise be all of its neighbours.
    points, unique_indices = np.unique(points, axis=0, return_inverse=True)
    distances = som.compute_distances(points)
    cells, nearest_nodes = distances.argmin(axis=1), find_smallest(distances, CANDIDATE_NODE_COUNT)
    candidates = make_membership_matrix(nearest_nodes, len(som.weights)).tocsc()
    links = _link_mutual_neighbors(points, cells, candidates, neighbor_count, dimension)
    components, patches = _split_components(cells, links)
    bisected = _bisect_curved_cells(points, components, links, dimension)
    if bisected.max() > components.max():
        _, patches = _split_components(bisected, links)
    return patches[unique_indices.ravel()]


def _link_mutual_neighbors(
    points: FloatArray, cells: IntArray, candidates: sparse.csc_array, count: int, dimension: int
) -> IntArray:
    """Return each point's index and its neighbours', with its own for any that are not mutual.

    Where a sheet is sparse, a point's nearest include points of the next fold, but not vice versa.
    """
    own_indices = np.arange(len(points))[:, None]
    nearest = np.repeat(own_indices, count + 1, axis=1)
    lengths = np.zeros(nearest.shape)
    for node in np.unique(cells):
        members = np.flatnonzero(cells == node)
        indices = candidates.indices[candidates.indptr[node] : candidates.indptr[node + 1]]
        origin = points[members[0]]
        references = (points[indices] - origin).astype(np.float32)
        for start in range(0, len(members) if len(indices) else 0, QUERY_BLOCK_ROWS):
            rows = members[start : start + QUERY_BLOCK_ROWS]
            queries = (points[rows] - origin).astype(np.float32)
            distances = compute_squared_distances(queries, references)
            columns = find_smallest(distances, count + 1)
            nearest[rows, : columns.shape[1]] = indices[columns]
            lengths[rows, : columns.shape[1]] = np.take_along_axis(distances, columns, axis=1)
    sorted_lengths = np.sort(lengths, axis=1)
    is_mutual = lengths <= sorted_lengths[nearest, -1]
    is_kept = is_mutual | (lengths <= sorted_lengths[:, min(MIN_NEIGHBOR_COUNT, count), None])
    links = np.hstack([own_indices, np.where(is_kept, nearest, own_indices)])
    is_isolated = is_mutual.sum(axis=1) <= MIN_NEIGHBOR_COUNT
    return relink_unreliable_points(points, nearest, links, is_isolated, dimension)


def _split_components(cells: IntArray, links: IntArray) -> tuple[IntArray, sparse.csr_array]:
    """Return each point's connected component within its cell, and those with their neighbours."""
    point_count, link_count = links.shape
    # The graph has a vertex for each pair of a cell and a point in it or linked to it.
    pairs = cells[:, None].astype(np.int64) * point_count + links
    keys, vertices = np.unique(pairs, return_inverse=True)
    edges = np.repeat(vertices[:, 0], link_count), vertices.ravel()
    graph = sparse.coo_array((np.ones(vertices.size), edges), shape=(len(keys), len(keys)))
    _, components = connected_components(graph, directed=False)
    patches = sparse.csr_array((np.ones(len(keys)), (keys % point_count, components)))
    return components[vertices[:, 0]], patches


def _bisect_curved_cells(
    points: FloatArray, cells: IntArray, links: IntArray, dimension: int
) -> IntArray:
    """Return the cells after bisecting each curved one across its longest axis."""

    def measure_cell(members: IntArray) -> tuple[float, FloatArray]:
        return _measure_shape(points[np.unique(links[members])], dimension)

    cells = cells.copy()
    pending = [np.flatnonzero(cells == cell) for cell in range(cells.max() + 1)]
    shapes = list(map(measure_cell, pending))
    median_thickness = np.median([thickness for thickness, _ in shapes])
    max_thickness = max(CURVED_THICKNESS_RATIO * median_thickness, MIN_THICKNESS)
    for _ in range(MAX_BISECTIONS):
        halves = []
        for members, (thickness, axis) in zip(pending, shapes, strict=True):
            projections = points[members] @ axis
            is_upper = projections > projections.mean()
            if thickness > max_thickness and 0 < is_upper.sum() < len(members):
                cells[members[is_upper]] = cells.max() + 1
                halves += [members[is_upper], members[~is_upper]]
        pending, shapes = halves, list(map(measure_cell, halves))
    return cells


def _measure_shape(patch: FloatArray, dimension: int) -> tuple[float, FloatArray]:
    """Return a patch's variance off its tangent plane, and its longest axis."""
    powers, axes = compute_principal_axes(patch - patch.mean(axis=0), patch.shape[1])
    return float(powers[dimension:].sum()) / max(len(patch) - dimension - 1, 1), axes[:, 0]
