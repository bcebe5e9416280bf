"""Repair of the neighbour graph where a folded sheet is sparsely sampled.

There the nearest points lie on the next fold, and one such link invalidates the whole alignment. So
the graph is grown outward from its reliable part, with a penalty on distance off the tangent plane.
Distances are relative to the point spacing at a link's far end, because a densely sampled region
does not continue across a wide gap.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.phase.geometry import make_membership_matrix

MAX_OFF_PLANE_FRACTION, MAX_OFF_PLANE_RATIO = 0.02, 4.0
"""A neighbourhood is not planar if its variance off its plane exceeds this fraction of its total
variance and this multiple of the median."""
MAX_UNRELIABLE_COUNT, MAX_UNRELIABLE_FRACTION = 500, 0.4
"""A cloud with more unreliable points is not a sheet."""
OFF_PLANE_COST = 2.0
LINKS_PER_DIMENSION = 2
MIN_COMPONENT_FRACTION = 0.2
"""A connected component below this fraction of the largest one is unreliable."""


def relink_unreliable_points(
    points: FloatArray, nearest: IntArray, links: IntArray, is_isolated: BoolArray, dimension: int
) -> IntArray:
    """Return `links` with new rows for the points that are isolated, weakly linked or non-planar.

    Args:
        points: The cloud.
        nearest: The indices of each point's nearest points.
        links: Each point's own index, followed by its neighbours' or its own again.
        is_isolated: Whether each point has too few mutual neighbours.
        dimension: The dimension of the sheet.
    """
    planes, thickness, extent = _fit_planes(points[nearest], dimension)
    limits = np.maximum(MAX_OFF_PLANE_FRACTION * extent, MAX_OFF_PLANE_RATIO * np.median(thickness))
    is_unreliable = is_isolated | (thickness > limits)
    # So few reliable neighbours do not constrain a point's coordinates.
    is_unreliable |= (~is_unreliable[links] & (links != links[:, :1])).sum(axis=1) <= dimension + 2
    unreliable = np.flatnonzero(is_unreliable | _is_in_small_component(links, is_unreliable))
    if not 0 < len(unreliable) <= min(MAX_UNRELIABLE_COUNT, MAX_UNRELIABLE_FRACTION * len(points)):
        return links
    spacing = np.sqrt(extent + 1e-12)
    costs = np.stack([_compute_costs(points[i] - points, planes) for i in unreliable]) / spacing
    costs[:, unreliable] = np.inf
    min_costs = costs.min(axis=1)
    links = links.copy()
    count = min(LINKS_PER_DIMENSION * dimension, links.shape[1] - 1)
    is_pending = np.ones(len(unreliable), dtype=bool)
    while is_pending.any():
        row = np.flatnonzero(is_pending)[min_costs[is_pending].argmin()]
        index, is_pending[row] = unreliable[row], False
        # The best match's plane substitutes for the point's own, so that both ends rate each link.
        reverse_costs = (
            _compute_costs(points - points[index], planes[costs[row].argmin()]) / spacing
        )
        links[index] = index
        links[index, 1 : count + 1] = np.argpartition(costs[row] + reverse_costs, count)[:count]
        planes[index] = _fit_planes(points[links[None, index, : count + 1]], dimension)[0][0]
        offsets = points[unreliable] - points[index]
        costs[:, index] = _compute_costs(offsets, planes[index]) / spacing[index]
        min_costs = np.minimum(min_costs, costs[:, index])
    return links


def _is_in_small_component(links: IntArray, is_unreliable: BoolArray) -> BoolArray:
    """Return which points are in a small component of the graph of reliable points."""
    is_reliable_link = ~is_unreliable[:, None] & ~is_unreliable[links]
    graph = make_membership_matrix(links, len(links), is_reliable_link)
    _, components = connected_components(graph, connection="strong")
    sizes = np.bincount(components)
    return sizes[components] < MIN_COMPONENT_FRACTION * sizes.max()


def _fit_planes(groups: FloatArray, dimension: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each group's tangent axes as rows, and its off-plane and total sums of squares."""
    centered = groups - groups.mean(axis=1, keepdims=True)
    _, singular_values, axes = np.linalg.svd(centered, full_matrices=False)
    powers = np.square(singular_values)
    return axes[:, :dimension].copy(), powers[:, dimension:].sum(axis=1), powers.sum(axis=1)


def _compute_costs(offsets: FloatArray, planes: FloatArray) -> FloatArray:
    tangential = np.square(np.einsum("...df,...f->...d", planes, offsets)).sum(axis=1)
    normal = np.maximum(np.square(offsets).sum(axis=1) - tangential, 0)
    return np.sqrt(tangential) + OFF_PLANE_COST * np.sqrt(normal)
