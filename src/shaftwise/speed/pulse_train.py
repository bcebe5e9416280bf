"""Repair and counting of a tacho's pulse edges."""

import numpy as np

from shaftwise.arrays import FloatArray, make_read_only
from shaftwise.dsp.motion import ShaftMotion

MIN_PULSES = 3
HOLD_OFF = 0.2
"""An edge within this fraction of the period after another one is ringing or contact bounce."""
INTERVAL_TOLERANCE = 0.3
"""An interval within this fraction of the local period lies between consecutive pulses."""
PERIOD_WINDOW = 15
"""Intervals in the running median that estimates the local period."""
MAX_JITTER = 0.05
"""A shaft's inertia keeps most changes of the period below this fraction, unlike noise."""
MAX_CHANCE_DISCARDS = 0.1
"""Discarded edges per pulse that are allowed in a train that noise could imitate. Missed pulses do
not count, because a narrow pulse is often missed at a low sampling rate."""
SMOOTHING_WINDOW = 15
"""Pulses in the Savitzky-Golay filter that removes sampling jitter."""


def count_pulses(edges: FloatArray, *, fs: float, pulses_per_rev: int) -> ShaftMotion | None:
    """Assign a shaft angle to each edge that belongs to a regular pulse train.

    Args:
        edges: Increasing fractional sample indices.
        fs: Sampling rate in Hz.
        pulses_per_rev: Pulses in each revolution.

    Returns:
        The motion, or None if the edges form no regular train.
    """
    if len(edges) < MIN_PULSES:
        return None
    debounced, has_phase_reference = _remove_bounces(edges), pulses_per_rev == 1
    spurious_count = len(edges) - len(debounced)
    if _is_uneven_wheel(np.diff(debounced), pulses_per_rev):
        debounced, pulses_per_rev = debounced[::pulses_per_rev], 1
    pulses = _remove_spurious_pulses(debounced)
    spurious_count += len(debounced) - len(pulses)
    if len(pulses) < max(MIN_PULSES, 0.6 * len(debounced)):
        return None
    ratios = np.diff(pulses) / _estimate_local_periods(pulses)
    increments = np.maximum(np.rint(ratios), 1)
    regular_indices = np.flatnonzero(abs(ratios - 1) < INTERVAL_TOLERANCE)
    if len(regular_indices) < MIN_PULSES - 1 or not _is_regular(pulses, increments):
        return None
    if _could_be_chance(pulses) and len(debounced) > (1 + MAX_CHANCE_DISCARDS) * len(pulses):
        return None
    # An irregular interval at either end may be a start from rest, with an unknown pulse count.
    first, last = regular_indices[[0, -1]]
    pulses, counts = pulses[first : last + 2], np.append(0, np.cumsum(increments[first : last + 1]))
    if (missed_count := int(counts[-1]) + 1 - len(pulses)) == 0:
        pulses = _smooth_pulses(pulses)
    times_s, turns = make_read_only(pulses / fs), make_read_only(counts / pulses_per_rev)
    return ShaftMotion(times_s, turns, has_phase_reference, missed_count, spurious_count)


def _is_regular(pulses: FloatArray, increments: FloatArray) -> bool:
    """Return whether the period changes smoothly, allowing one sample for sharp edges."""
    periods = np.diff(pulses) / increments
    changes = np.maximum(abs(np.diff(periods)) - 1, 0) / periods[1:]
    is_too_dense = np.median(periods) < 4 or np.mean(increments > 1) > 0.4
    return bool(np.quantile(changes, 0.6) < MAX_JITTER and not is_too_dense)


def _could_be_chance(pulses: FloatArray) -> bool:
    """Return whether repairs could make random edges pass `_is_regular`.

    They can if the pulses are few, or so dense that one sample exceeds `MAX_JITTER` of the period.
    """
    return len(pulses) < PERIOD_WINDOW or bool(np.median(np.diff(pulses)) * MAX_JITTER < 1)


def _remove_bounces(edges: FloatArray) -> FloatArray:
    from scipy.ndimage import maximum_filter1d

    intervals = np.diff(edges)
    # Weighted by duration, the long intervals are the majority however many bounces there are.
    grid = np.linspace(edges[0], edges[-1], 2 * len(edges), endpoint=False)
    grid_intervals = intervals[np.searchsorted(edges, grid, side="right") - 1]
    periods = np.interp(edges[1:], grid, _filter_median(grid_intervals, 4 * PERIOD_WINDOW + 1))
    local_maxima = maximum_filter1d(intervals, PERIOD_WINDOW, mode="nearest")
    return edges[np.append(True, intervals > HOLD_OFF * np.minimum(periods, local_maxima))]


def _is_uneven_wheel(intervals: FloatArray, pulses_per_rev: int) -> bool:
    """Return whether the marks are unevenly spaced, in a pattern that repeats every revolution."""
    if pulses_per_rev == 1 or len(intervals) < MIN_PULSES * pulses_per_rev:
        return False
    changes = abs(np.log(intervals[pulses_per_rev:] / intervals[:-pulses_per_rev]))
    whole_revolutions = intervals[: len(intervals) // pulses_per_rev * pulses_per_rev]
    pattern = whole_revolutions.reshape(-1, pulses_per_rev).mean(axis=0)
    unevenness = abs(np.diff(pattern)).max() / pattern.mean()
    return bool(changes.max() < INTERVAL_TOLERANCE and unevenness > MAX_JITTER)


def _remove_spurious_pulses(pulses: FloatArray) -> FloatArray:
    """From each pair that is too close, remove the pulse that fits its neighbours less."""
    for _ in range(PERIOD_WINDOW):
        if len(pulses) < MIN_PULSES:
            break
        periods = _estimate_local_periods(pulses)
        indices = np.flatnonzero(np.diff(pulses) < (1 - INTERVAL_TOLERANCE) * periods)
        if not len(indices):
            break
        pairs = np.stack([pulses[indices], pulses[indices + 1]])
        errors = np.zeros(pairs.shape)
        for neighbors in (indices - 2, indices - 1, indices + 2, indices + 3):
            distances = (pairs - pulses.take(neighbors, mode="clip")) / periods[indices]
            exists = (neighbors >= 0) & (neighbors < len(pulses))
            errors += abs(distances - np.rint(distances)) * exists
        pulses = np.delete(pulses, indices + (errors[1] >= errors[0]))
    return _remove_displaced_pulses(pulses) if len(pulses) > MIN_PULSES else pulses


def _remove_displaced_pulses(pulses: FloatArray) -> FloatArray:
    """Remove spurious pulses near a missed one: early for one neighbour and late for the other."""
    ratios = np.diff(pulses) / _estimate_local_periods(pulses)
    errors = ratios - np.rint(ratios)
    before, after = errors[:-1], errors[1:]
    # A sharp edge is timed only to the nearest sample.
    tolerance = MAX_JITTER + 2 * ratios[1:] / np.diff(pulses)[1:]
    errors_cancel = abs(before + after - np.rint(before + after)) < tolerance
    is_displaced = (np.minimum(abs(before), abs(after)) > tolerance) & errors_cancel
    return np.delete(pulses, np.flatnonzero(is_displaced) + 1)


def _estimate_local_periods(pulses: FloatArray) -> FloatArray:
    """Estimate the period at each interval, from the nearby ones that span no missed pulse."""
    intervals = np.diff(pulses)
    is_single = abs(intervals / _filter_median(intervals, PERIOD_WINDOW) - 1) < INTERVAL_TOLERANCE
    if not is_single.any():
        return _filter_median(intervals, PERIOD_WINDOW)
    centers = pulses[:-1] + intervals / 2
    return np.interp(centers, centers[is_single], _filter_median(intervals[is_single], 5))


def _filter_median(values: FloatArray, width: int) -> FloatArray:
    from scipy.ndimage import median_filter

    return median_filter(values, size=min(width, (len(values) - 1) | 1), mode="reflect")


def _smooth_pulses(pulses: FloatArray) -> FloatArray:
    """Move each pulse towards a local quadratic fit, by at most half a sample."""
    counts = np.linspace(-1, 1, len(pulses))
    linear_fit = pulses.mean() + counts * (counts @ pulses) / (counts @ counts)
    # Sharp edges all fall midway between samples. If that explains them, the speed is constant.
    if abs(pulses % 1 - 0.5).max() < 0.1 and np.ptp(pulses - linear_fit) < 1.1:
        return linear_fit
    # Equals `scipy.signal.savgol_filter(mode="interp")`, whose import adds 0.4 s to `diagnose`.
    width = min(SMOOTHING_WINDOW, (len(pulses) - 1) | 1)
    basis = np.vander(np.linspace(-1, 1, width), 3)
    projection, half_width = basis @ np.linalg.pinv(basis), width // 2
    smoothed = np.concatenate(
        [
            projection[:half_width] @ pulses[:width],
            np.correlate(pulses, projection[half_width]),
            projection[half_width + 1 :] @ pulses[-width:],
        ]
    )
    return pulses + np.clip(smoothed - pulses, -0.5, 0.5)
