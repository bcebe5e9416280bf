"""The intervals of a recording that remain between runs of missing or frozen samples."""

import math
from collections.abc import Iterator

import numpy as np

from shaftwise.arrays import BoolArray, FloatArray, IntArray
from shaftwise.features.parameters import QUALITY_THRESHOLDS
from shaftwise.recording import Recording

MIN_SAMPLE_COUNT = 256
# A channel that lacks more than this fraction while others are valid is rejected by itself.
MAX_CHANNEL_GAP_FRACTION = 0.1
MIN_FROZEN_SAMPLE_COUNT = 32

type Interval = tuple[float, float]


def find_valid_intervals(recording: Recording) -> list[Interval]:
    """Return the start and stop, in seconds, of each interval without a gap.

    A gap is a run of NaN or infinite samples, or a long run of one value, such as zero padding.
    Intervals of fewer than `MIN_SAMPLE_COUNT` samples count as part of the adjoining gap.
    """
    min_frozen_count = max(QUALITY_THRESHOLDS.min_gap_s * recording.fs, MIN_FROZEN_SAMPLE_COUNT)
    masks = [_find_invalid_samples(row, math.ceil(min_frozen_count)) for row in recording.samples]
    if all(mask is None for mask in masks):
        return [(0.0, recording.duration_s)]
    is_invalid = np.array(
        [np.zeros(recording.sample_count, bool) if mask is None else mask for mask in masks]
    )
    is_gap = is_invalid.all(axis=0)
    is_minor = (is_invalid & ~is_gap).mean(axis=1) <= MAX_CHANNEL_GAP_FRACTION
    is_gap |= is_invalid[is_minor].any(axis=0)
    return [
        (start / recording.fs, stop / recording.fs)
        for start, stop in _find_runs(~is_gap).tolist()
        if stop - start >= MIN_SAMPLE_COUNT
    ]


def iterate_intervals(recording: Recording) -> Iterator[tuple[Interval, Recording | None]]:
    """Yield the valid intervals with their samples, and the gaps between them with None."""
    previous_stop_s = 0.0
    for start_s, stop_s in find_valid_intervals(recording):
        if start_s > previous_stop_s:
            yield (previous_stop_s, start_s), None
        yield (start_s, stop_s), recording.crop(start_s, stop_s)
        previous_stop_s = stop_s
    if previous_stop_s < recording.duration_s:
        yield (previous_stop_s, recording.duration_s), None


def append_interval(intervals: list[Interval], interval: Interval) -> None:
    """Append an interval, or extend the last one if the two are adjacent."""
    start_s, stop_s = interval
    if intervals and math.isclose(intervals[-1][1], start_s):
        start_s = intervals.pop()[0]
    intervals.append((start_s, stop_s))


def _find_invalid_samples(samples: FloatArray, min_frozen_count: int) -> BoolArray | None:
    """Return the mask of one channel's invalid samples, or None if it has none."""
    is_repeated = samples[1:] == samples[:-1]
    repeat_count = int(np.count_nonzero(is_repeated))
    is_invalid = ~np.isfinite(samples)
    if repeat_count >= min(min_frozen_count, len(is_repeated)):
        for start, stop in _find_runs(is_repeated, min(min_frozen_count, repeat_count)).tolist():
            is_invalid[start : stop + 1] = True
    return is_invalid if is_invalid.any() else None


def _find_runs(mask: BoolArray, min_length: int = 1) -> IntArray:
    """Return the start and stop index of each run of true values, shaped (runs, 2)."""
    runs = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] >= min_length]
