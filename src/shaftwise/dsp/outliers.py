"""Removal of acquisition artefacts: isolated outliers and steps of the DC offset."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray, IntArray

MAX_OUTLIER_FRACTION = 0.005
OUTLIER_RATIO = 2.0
"""An outlier deviates from the median by this many times the largest other deviation."""
OUTLIER_GAP_SAMPLES = 8
"""Outlying samples that are at most this far apart are one event."""
MAX_PERIODIC_OUTLIERS, MAX_OUTLIERS = 3, 20
"""More events than the first are impacts if periodic, and more than the second are in any case."""
MAX_PERIOD_DEVIATION = 0.15
"""Periodic events deviate from their median interval by at most this fraction on average."""

MAX_STEPS = 4
MIN_EXPLAINED_VARIANCE = 0.001
"""The fraction of the variance that each further step must explain."""
BLOCK_COUNT = 20
"""The drift of the offset is measured between the means of this many blocks."""
LARGE_STEP_RATIO = 1.4
"""A large step is this many times the signal's peak."""
SMALL_STEP_RATIO, STEP_DRIFT_RATIO = 0.2, 8.0
"""A small step exceeds these multiples of the signal's and the block means' standard deviation."""
MIN_BLOCK_JUMP, MIN_LOCAL_JUMP = 0.8, 0.3
"""The fraction of a step between its adjacent blocks, and between a twentieth of each."""
STEP_SEARCH_SAMPLES = 1000


class RepairedSignal(NamedTuple):
    """A signal without its outliers and offset.

    Attributes:
        samples: The repaired, zero-mean signal.
        offset: The piecewise constant offset that was subtracted, for each sample.
        outlier_indices: The first sample of each interpolated outlier.
        step_indices: The first sample after each step.
    """

    samples: FloatArray
    offset: FloatArray
    outlier_indices: IntArray
    step_indices: list[int]


def remove_outliers_and_steps(samples: FloatArray) -> RepairedSignal:
    """Interpolate across isolated outliers, and subtract the offset with its abrupt steps.

    Args:
        samples: Finite signal of shape (sample_count,).

    >>> samples = np.sin(np.arange(1000.0)) + 9 * (np.arange(1000) >= 600)
    >>> samples[70] = 500
    >>> repaired = remove_outliers_and_steps(samples)
    >>> repaired.outlier_indices, repaired.step_indices, round(float(repaired.samples.max()), 1)
    (array([70]), [600], 1.0)
    """
    repaired = samples.astype(float)
    outlier_indices = _interpolate_outliers(repaired)
    step_indices = _find_steps(repaired - repaired.mean())
    offset = _fit_offset(repaired, step_indices)
    repaired -= offset
    if step_indices:
        # A step masks smaller outliers, and leaves one if a filter has smoothed it.
        outlier_indices = np.union1d(outlier_indices, _interpolate_outliers(repaired))
    return RepairedSignal(repaired, offset, outlier_indices, step_indices)


def _interpolate_outliers(samples: FloatArray) -> IntArray:
    """Interpolate across the outliers in place, and return the first index of each."""
    deviations = np.abs(samples - np.median(samples))
    max_count = max(int(MAX_OUTLIER_FRACTION * len(samples)), MAX_PERIODIC_OUTLIERS)
    # If impacts fill the first allowance, an outlier can still exceed all of them.
    for count in (max_count, MAX_PERIODIC_OUTLIERS):
        is_outlier = deviations > OUTLIER_RATIO * np.partition(deviations, -1 - count)[-1 - count]
        indices = np.flatnonzero(is_outlier)
        starts = indices[np.diff(indices, prepend=-np.inf) > OUTLIER_GAP_SAMPLES]
        if _are_isolated(starts):
            break
    if len(indices):
        samples[indices] = np.interp(indices, np.flatnonzero(~is_outlier), samples[~is_outlier])
    return starts


def _are_isolated(starts: IntArray) -> bool:
    if not MAX_PERIODIC_OUTLIERS < len(starts) <= MAX_OUTLIERS:
        return len(starts) <= MAX_PERIODIC_OUTLIERS
    intervals = np.diff(starts)
    return bool(np.abs(intervals / np.median(intervals) - 1).mean() > MAX_PERIOD_DEVIATION)


def _find_steps(centered: FloatArray) -> list[int]:
    """Find change points of the mean by binary segmentation, and keep the abrupt ones."""
    indices: list[int] = []
    min_explained = MIN_EXPLAINED_VARIANCE * float(centered @ centered)
    for _ in range(MAX_STEPS):
        segments = pairwise([0, *indices, len(centered)])
        explained, index = max(_find_change_point(centered, *bounds) for bounds in segments)
        if explained <= min_explained:
            break
        indices = sorted([*indices, index])
    if not indices:
        return []
    offset = _fit_offset(centered, indices)
    indices = sorted({_refine_step_index(centered, i, offset[i] - offset[i - 1]) for i in indices})
    while indices:
        scores = _score_steps(centered, indices)
        if min(scores)[0]:
            break
        del indices[scores.index(min(scores))]
    return indices


def _score_steps(centered: FloatArray, indices: list[int]) -> list[tuple[bool, float]]:
    """Return for each change point whether it is a step, and its height times its support."""
    offset = _fit_offset(centered, indices)
    residual = centered - offset
    block_length = max(len(residual) // BLOCK_COUNT, 8)
    blocks = residual[: len(residual) // block_length * block_length].reshape(-1, block_length)
    large_step = LARGE_STEP_RATIO * np.quantile(np.abs(residual), 0.999)
    small_step = max(SMALL_STEP_RATIO * residual.std(), STEP_DRIFT_RATIO * blocks.mean(1).std())
    segment_lengths = np.diff([0, *indices, len(residual)]).clip(max=block_length)
    scores = []
    for index, support in zip(indices, map(min, pairwise(segment_lengths)), strict=True):
        height = offset[index] - offset[index - 1]
        is_significant = support == block_length and abs(height) > small_step
        if support >= 4 and abs(height) > large_step:
            local_jump = _measure_jump(centered, index, max(support // BLOCK_COUNT, 2))
            is_significant |= local_jump / height > MIN_LOCAL_JUMP
        # A ramp or a slow oscillation also has change points, but no jump at them.
        is_step = (
            is_significant and _measure_jump(centered, index, support) / height > MIN_BLOCK_JUMP
        )
        scores.append((is_step, abs(height) * support))
    return scores


def _find_change_point(samples: FloatArray, start: int, stop: int) -> tuple[float, int]:
    """Return the largest sum of squares that two means explain, and where the second starts."""
    segment = samples[start:stop]
    if len(segment) < 2:
        return -1.0, start
    counts = np.arange(1.0, len(segment))
    sums = np.cumsum(segment - segment.mean())[:-1]
    explained = np.square(sums) / (counts * (1 - counts / len(segment)))
    return float(explained.max()), start + int(explained.argmax()) + 1


def _refine_step_index(samples: FloatArray, index: int, height: float) -> int:
    """Move a change point to the largest jump of the mean over whole periods of the vibration.

    For a step that is smaller than the vibration, the change point is up to half a period off.
    """
    half_width = min(index, len(samples) - index, STEP_SEARCH_SAMPLES)
    segment = samples[index - half_width : index + half_width]
    residual = segment - height * (np.arange(len(segment)) >= half_width)
    if half_width < 32 or abs(height) > 4 * residual.std():
        return index
    # The period minimises the mean squared difference between the residual and its delayed copy.
    lags = np.arange(8, half_width // 2)
    residual = residual - residual.mean()
    correlation = np.correlate(np.append(residual, np.zeros(lags[-1])), residual)[lags]
    energy = np.cumsum(np.square(residual))
    differences = energy[-1 - lags] + energy[-1] - energy[lags - 1] - 2 * correlation
    period = int(lags[(differences / (len(residual) - lags)).argmin()])
    jumps = np.convolve(segment[period:] - segment[:-period], np.full(period, height), "valid")
    return index - half_width + period + int(jumps.argmax())


def _measure_jump(samples: FloatArray, index: int, width: int) -> float:
    return float(samples[index : index + width].mean() - samples[index - width : index].mean())


def _fit_offset(samples: FloatArray, step_indices: list[int]) -> FloatArray:
    segments = np.split(samples, step_indices)
    return np.repeat([segment.mean() for segment in segments], list(map(len, segments)))
