"""Measurements of data quality: clipping, dropouts, flat channels and non-finite samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shaftwise.arrays import FloatArray

MIN_RAIL_COUNT_RATIO = 4
"""A sine has at most 1 / (sqrt(2) - 1) = 2.4 times as many samples on its highest quantisation
level as on the next, and noise has fewer. A larger ratio means that the level is a rail."""
MIN_CLIPPED_SAMPLES = 8
LEVEL_TOLERANCE = 1e-4
"""Values that differ by less than this fraction of the range are one quantisation level."""
MIN_DROPOUT_SAMPLES = 32
MIN_DROPOUT_RUN_RATIO = 20
"""A dropout repeats one value for this many times the mean run length, so that a slow, coarsely
quantised signal has none."""


@dataclass(frozen=True)
class ChannelQuality:
    """The levels of one channel's finite samples, and the counts of its invalid samples.

    Attributes:
        ac_rms: The RMS with the mean removed.
        non_finite_count: Samples that are NaN or infinite.
        clipped_count: Samples on either rail.
        dropout_count: Samples in long runs of one value that is not a rail.
    """

    sample_count: int
    minimum: float
    maximum: float
    mean: float
    ac_rms: float
    non_finite_count: int = 0
    clipped_count: int = 0
    dropout_count: int = 0

    @property
    def rms(self) -> float:
        """The RMS including the mean."""
        return math.hypot(self.mean, self.ac_rms)

    @property
    def is_flat(self) -> bool:
        """Whether all finite samples are equal."""
        return self.minimum == self.maximum

    @property
    def non_finite_fraction(self) -> float:
        """`non_finite_count` over `sample_count`."""
        return self.non_finite_count / self.sample_count

    @property
    def clipped_fraction(self) -> float:
        """`clipped_count` over `sample_count`."""
        return self.clipped_count / self.sample_count

    @property
    def dropout_fraction(self) -> float:
        """`dropout_count` over `sample_count`."""
        return self.dropout_count / self.sample_count


def measure_quality(samples: FloatArray) -> ChannelQuality:
    """Measure the levels and count the invalid samples of one channel.

    >>> sine = np.sin(np.arange(1000) / 7)
    >>> measure_quality(sine).clipped_count, measure_quality(sine.clip(-2, 0.9)).clipped_count
    (0, 147)
    """
    sample_count = len(samples)
    minimum, maximum = float(samples.min()), float(samples.max())
    if not math.isfinite(maximum - minimum):
        samples = samples[np.isfinite(samples)]
        if not len(samples):
            return _make_non_finite_quality(sample_count)
        minimum, maximum = float(samples.min()), float(samples.max())
    non_finite_count = sample_count - len(samples)
    if minimum == maximum:
        return ChannelQuality(sample_count, minimum, maximum, minimum, 0.0, non_finite_count)
    mean = float(samples.mean(dtype=np.float64))
    centered = np.subtract(samples, mean, dtype=np.float64)
    return ChannelQuality(
        sample_count,
        minimum,
        maximum,
        mean,
        ac_rms=math.sqrt(centered @ centered / len(samples)),
        non_finite_count=non_finite_count,
        clipped_count=_count_rail_samples(samples, minimum, maximum),
        dropout_count=count_dropout_samples(samples),
    )


def merge_quality(segments: Sequence[ChannelQuality]) -> ChannelQuality:
    """Combine the measurements of a channel's segments. A flat segment counts as a dropout."""
    sample_count = sum(segment.sample_count for segment in segments)
    statistics = [
        (s.sample_count - s.non_finite_count, s.minimum, s.maximum, s.mean, s.ac_rms)
        for s in segments
        if s.non_finite_count < s.sample_count
    ]
    if not statistics:
        return _make_non_finite_quality(sample_count)
    finite_counts, minima, maxima, means, deviations = np.array(statistics).T
    mean = float(np.average(means, weights=finite_counts))
    minimum, maximum = float(minima.min()), float(maxima.max())
    flat_count = int(finite_counts[minima == maxima].sum()) if minimum < maximum else 0
    return ChannelQuality(
        sample_count,
        minimum,
        maximum,
        mean,
        ac_rms=math.sqrt(np.average(deviations**2 + (means - mean) ** 2, weights=finite_counts)),
        non_finite_count=sum(segment.non_finite_count for segment in segments),
        clipped_count=sum(segment.clipped_count for segment in segments),
        dropout_count=sum(segment.dropout_count for segment in segments) + flat_count,
    )


def count_dropout_samples(samples: FloatArray) -> int:
    """Count the samples of a finite channel in long runs of one value that is not a rail."""
    is_repeated = samples[1:] == samples[:-1]
    repeat_count = int(np.count_nonzero(is_repeated))
    if repeat_count < MIN_DROPOUT_SAMPLES - 1:
        return 0
    edges = np.flatnonzero(np.diff(is_repeated, prepend=False, append=False))
    run_values, run_lengths = samples[edges[::2]], edges[1::2] - edges[::2] + 1
    # The mean excludes the longest run, which would otherwise raise its own threshold.
    mean_run_length = (len(samples) - run_lengths.max()) / max(1, len(is_repeated) - repeat_count)
    is_long = run_lengths >= max(MIN_DROPOUT_SAMPLES, MIN_DROPOUT_RUN_RATIO * mean_run_length)
    is_between_rails = (run_values > samples.min()) & (run_values < samples.max())
    # Zeros that fill a gap in a biased signal are its minimum, but are not a rail.
    return int(run_lengths[is_long & (is_between_rails | (run_values == 0))].sum())


def _count_rail_samples(samples: FloatArray, minimum: float, maximum: float) -> int:
    clipped_count, value_range = 0, maximum - minimum
    for rail in (minimum, maximum):
        rail_count = int(np.count_nonzero(samples == rail))
        if MIN_CLIPPED_SAMPLES <= rail_count < len(samples):
            distances = np.abs(samples[samples != rail] - rail)
            if rail == 0 and distances.min() > value_range / 2:
                continue  # Zeros far from a biased signal are a dropout.
            next_level = distances <= distances.min() + LEVEL_TOLERANCE * value_range
            if rail_count > MIN_RAIL_COUNT_RATIO * np.count_nonzero(next_level):
                clipped_count += rail_count
    return clipped_count


def _make_non_finite_quality(sample_count: int) -> ChannelQuality:
    return ChannelQuality(sample_count, math.nan, math.nan, math.nan, math.nan, sample_count)
