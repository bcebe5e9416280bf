"""Cao's (1997) estimate of the embedding dimension, and his test for determinism.

With n the nearest neighbour of delay vector i in d dimensions, under the maximum norm:

    E(d)  = mean |y_i(d+1) - y_n(d+1)| / |y_i(d) - y_n(d)|      E1 = E(d+1) / E(d)
    E*(d) = mean |x[i + d tau] - x[n + d tau]|                  E2 = E*(d+1) / E*(d)

E1 saturates at the embedding dimension. E2 is 1 for noise, whose samples are independent.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray, IntArray, make_read_only
from shaftwise.phase.embedding import make_delay_vectors

MAX_DIMENSION = 10
QUERY_COUNT = 640
MAX_SAMPLES = 6000
BLOCK_QUERY_COUNT = 32
"""The distances of this many queries fit in the processor's cache."""
DUPLICATE_DISTANCE = 1e-6
"""In standard deviations. Quantised and periodic signals have exactly equal delay vectors."""
SATURATED_E1 = 0.85
MIN_E2_DEVIATION, MAX_PREDICTION_ERROR = 0.5, 0.15
"""The criteria of a deterministic signal. The prediction error of white noise is 1.13."""


class CaoStatistics(NamedTuple):
    """Cao's statistics for dimensions 1, 2 and so on.

    Attributes:
        e1: E1 for each dimension.
        e2: E2 for each dimension.
        delay: The delay in samples.
        prediction_error: The lowest E*, in standard deviations of the signal.
    """

    e1: FloatArray
    e2: FloatArray
    delay: int
    prediction_error: float

    @property
    def dimension(self) -> int | None:
        """The dimension at which E1 saturates, or None if it does not."""
        indices = np.flatnonzero((self.e1[:-1] >= SATURATED_E1) & (self.e1[1:] >= SATURATED_E1))
        return int(indices[0]) + 1 if len(indices) else None

    @property
    def is_deterministic(self) -> bool:
        """Whether the signal is so predictable that E1 reflects its dynamics, not its noise."""
        is_predictable = self.prediction_error < MAX_PREDICTION_ERROR
        return bool(is_predictable and np.abs(self.e2 - 1).max() > MIN_E2_DEVIATION)


def compute_cao_statistics(
    samples: FloatArray, *, delay: int, query_count: int = QUERY_COUNT
) -> CaoStatistics:
    """Compute Cao's statistics from the start of a signal.

    Args:
        samples: Signal of shape (sample_count,).
        delay: In samples. It is reduced if the signal is too short for it.
        query_count: The number of delay vectors whose neighbours are searched.

    >>> henon = [0.1, 0.1]
    >>> for _ in range(3000):
    ...     henon.append(1 - 1.4 * henon[-1] ** 2 + 0.3 * henon[-2])
    >>> compute_cao_statistics(np.array(henon), delay=1).dimension
    2
    """
    segment = samples[:MAX_SAMPLES]
    delay = max(min(delay, len(segment) // (2 * MAX_DIMENSION + 2)), 1)
    standardized = ((segment - segment.mean()) / (segment.std() or 1)).astype(np.float32)
    vectors = make_delay_vectors(standardized, MAX_DIMENSION + 2, delay)
    growth_sums, error_sums = np.zeros((2, MAX_DIMENSION + 1))
    for queries in select_query_blocks(len(vectors), query_count):
        distance_matrices = iterate_max_distances(vectors[:, :-1], queries, theiler_window=delay)
        for index, distances in enumerate(distance_matrices):
            neighbors, neighbor_distances = find_nearest_distinct(distances)
            errors = np.abs(vectors[queries, index + 1] - vectors[neighbors, index + 1])
            growth_sums[index] += np.maximum(errors / neighbor_distances, 1).sum()
            error_sums[index] += np.maximum(errors, DUPLICATE_DISTANCE).sum()
    e1, e2 = (make_read_only(sums[1:] / sums[:-1]) for sums in (growth_sums, error_sums))
    return CaoStatistics(e1, e2, delay, float(error_sums.min() / min(query_count, len(vectors))))


def select_query_blocks(vector_count: int, query_count: int) -> list[IntArray]:
    """Return a reproducible random subset of the row indices, in blocks."""
    queries = np.random.default_rng(0).permutation(vector_count)[:query_count]
    return np.array_split(queries, math.ceil(len(queries) / BLOCK_QUERY_COUNT))


def iterate_max_distances(
    vectors: FloatArray, queries: IntArray, *, theiler_window: int
) -> Iterator[FloatArray]:
    """Yield the maximum-norm distances from `queries` to all rows, over 1, 2, ... columns.

    The same array is yielded each time. Rows within `theiler_window` of a query are close only in
    time, so their distance is infinite.
    """
    distances = np.zeros((len(queries), len(vectors)), dtype=vectors.dtype)
    for row, query in zip(distances, queries, strict=True):
        row[max(query - theiler_window, 0) : query + theiler_window + 1] = np.inf
    differences = np.empty_like(distances)
    for column in vectors.T:
        np.abs(np.subtract(column[queries, None], column, out=differences), out=differences)
        yield np.maximum(distances, differences, out=distances)


def find_nearest_distinct(distances: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each row's nearest column that is not a duplicate, and its distance."""
    neighbors = distances.argmin(axis=1)
    minima = distances[np.arange(len(distances)), neighbors]
    if len(rows := np.flatnonzero(minima < DUPLICATE_DISTANCE)):
        distinct = np.where(distances[rows] < DUPLICATE_DISTANCE, np.inf, distances[rows])
        neighbors[rows], minima[rows] = distinct.argmin(axis=1), distinct.min(axis=1)
    return neighbors, minima
