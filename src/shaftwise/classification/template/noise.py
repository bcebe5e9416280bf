"""The variance of features within a class, and distances measured against it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.classification.template.feature_groups import BLOCK_SIZE

# A squared difference counts as at least these fractions of the two variances.
NOISE_FLOOR_FRACTION, REPEAT_FLOOR_FRACTION = 0.1, 0.5
NOISE_DISTANCE = math.log1p(NOISE_FLOOR_FRACTION)
"""The distance of a window from the mean of its own recording."""


def compute_squared_differences(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the mean squared difference in each block, broadcasting the leading axes."""
    differences = first - second
    return np.vecdot(differences, differences) / BLOCK_SIZE


class NoiseModel(NamedTuple):
    """One value per block.

    Attributes:
        window_variance: The variance between the windows of a recording.
        recording_variance: The variance between recordings of one class and operating point, or 0
            if there are no such repeats.
        variance_floor: A squared difference that is insignificant.
        weights: The block's weight in a distance. They sum to 1.
    """

    window_variance: FloatArray
    recording_variance: FloatArray
    variance_floor: FloatArray
    weights: FloatArray

    @property
    def cost_floor(self) -> FloatArray:
        """What is added to a squared difference before classes are compared by its logarithm."""
        return (
            NOISE_FLOOR_FRACTION * self.window_variance
            + REPEAT_FLOOR_FRACTION * self.recording_variance
            + self.variance_floor
        )

    @property
    def within_class_variance(self) -> FloatArray:
        """The expected squared difference between a window and another recording of its class."""
        return self.window_variance + 2 * self.recording_variance

    def compute_block_distances(self, squared_differences: FloatArray) -> FloatArray:
        """Return the logarithm of each block's squared difference over its noise variance."""
        ratios = squared_differences + self.variance_floor
        ratios /= self.window_variance + self.variance_floor
        ratios += NOISE_FLOOR_FRACTION
        return np.log(ratios, out=ratios)

    def compute_distances(self, squared_differences: FloatArray) -> FloatArray:
        """Return the weighted mean of `compute_block_distances`."""
        return self.compute_block_distances(squared_differences) @ self.weights

    def compare_means(
        self, first: FloatArray, second: FloatArray, noise_ratio: ArrayLike
    ) -> FloatArray:
        """Return the distance between means as if one were a single window and the other exact.

        Args:
            first: Mean features, shaped (..., blocks, 16).
            second: The same, broadcastable with `first`.
            noise_ratio: The sum over both means of 1 / their number of windows.
        """
        ratio = np.asarray(noise_ratio, dtype=np.float32)[..., np.newaxis]
        squared = compute_squared_differences(first, second) / np.maximum(ratio, 1)
        return self.compute_distances(squared + self.window_variance * np.maximum(1 - ratio, 0))

    def cluster(
        self, means: FloatArray, window_counts: IntArray, *, radius: float, max_count: int
    ) -> IntArray:
        """Return each recording's cluster index, by farthest-point traversal from the medoid."""
        clusters = np.zeros(len(means), dtype=np.intp)
        if len(means) == 1:
            return clusters
        nearest_distances = np.full(len(means), np.inf)
        center = (compute_squared_differences(means, means.mean(axis=0)) @ self.weights).argmin()
        for cluster in range(max_count):
            noise_ratios = 1 / window_counts + 1 / window_counts[center]
            distances = self.compare_means(means, means[center], noise_ratios)
            distances[center] = -np.inf
            clusters[distances < nearest_distances] = cluster
            nearest_distances = np.minimum(nearest_distances, distances)
            center = nearest_distances.argmax()
            if nearest_distances[center] <= radius:
                break
        return np.unique(clusters, return_inverse=True)[1]
