"""Resampling from equal steps of time to equal steps of shaft angle."""

import math
from collections.abc import Iterator

import numpy as np

from shaftwise.arrays import FloatArray
from shaftwise.dsp.motion import ShaftMotion
from shaftwise.dsp.windows import taper_edges

PASSBAND_FRACTION = 0.4
"""Orders up to this fraction of the samples per revolution are exact and free of aliases."""
STOPBAND_FRACTION = 1 - PASSBAND_FRACTION
"""Orders below this fraction can alias only to above the passband."""
MAX_BLOCK_SPEED_RATIO = 1.2
"""One low-pass filter serves a block whose speed varies by this ratio. It is below the ratio of the
stopband to the passband, which leaves a transition band."""
MAX_BLOCK_SAMPLES = 1 << 16
"""A block of this length fits in the processor's cache."""
OVERSAMPLING = 3
"""At this oversampling, the images of cubic spline interpolation are attenuated by 65 dB."""
FILTER_MARGIN_SAMPLES = 96
"""The low-pass filter's impulse response decays within this many output samples."""


def choose_samples_per_rev(max_order: float) -> int:
    """Return the smallest multiple of 8 samples per revolution whose passband has `max_order`."""
    return 8 * math.ceil(max_order / PASSBAND_FRACTION / 8)


def resample_angular(
    samples: FloatArray, *, fs: float, motion: ShaftMotion, samples_per_rev: int
) -> FloatArray:
    """Resample the whole revolutions of a signal to equal steps of shaft angle.

    Orders up to 0.4 times `samples_per_rev` have no aliases. Their error is under 0.5% while the
    speed changes by under 2% a revolution, and a few percent for the highest at 20%.

    Args:
        samples: Signal of shape (..., sample_count).
        fs: Sampling rate in Hz.
        motion: The shaft's angle, on the time axis of `samples`.
        samples_per_rev: Output samples in each revolution.

    Returns:
        An array of shape (..., revolution_count, samples_per_rev).

    >>> samples = np.cos(20 * np.pi * np.arange(4000) / 4000)
    >>> motion = ShaftMotion.from_rpm(600, duration_s=1)
    >>> revolutions = resample_angular(samples, fs=4000, motion=motion, samples_per_rev=6)
    >>> revolutions.shape, revolutions[5].round(2)
    ((10, 6), array([ 1. ,  0.5, -0.5, -1. , -0.5,  0.5]))
    """
    turns = np.arange(motion.revolution_count * samples_per_rev) / samples_per_rev
    indices = (motion.interpolate_times(turns) * fs).reshape(-1, samples_per_rev)
    channels = samples.reshape(-1, samples.shape[-1])
    resampled = np.empty((len(channels), *indices.shape), dtype=samples.dtype)
    for block in _split_blocks(np.diff(motion.revolution_boundaries_s) * fs):
        steps = np.diff(indices[block])
        stopband = STOPBAND_FRACTION / steps.max()
        # If the speed jumps within a revolution, the highest orders are attenuated, not aliased.
        passband = min(PASSBAND_FRACTION / steps.min(), 0.9 * stopband)
        resampled[:, block] = _interpolate_lowpass(channels, indices[block], passband, stopband)
    return resampled.reshape(*samples.shape[:-1], *indices.shape)


def resample_to_mean_speed(
    samples: FloatArray, *, fs: float, motion: ShaftMotion
) -> tuple[FloatArray, float]:
    """Resample a signal so that its shaft orders are those of a constant speed, `motion.rpm`.

    Args:
        samples: Signal of shape (..., sample_count).
        fs: Sampling rate in Hz.
        motion: The shaft's angle, with at least one whole revolution.

    Returns:
        The whole revolutions end to end, and their sampling rate in Hz. It is the multiple of the
        shaft frequency that is nearest to `fs`.
    """
    samples_per_rev = max(round(fs * 60 / motion.rpm), 2)
    revolutions = resample_angular(samples, fs=fs, motion=motion, samples_per_rev=samples_per_rev)
    return revolutions.reshape(*samples.shape[:-1], -1), samples_per_rev * motion.rpm / 60


def _split_blocks(revolution_lengths: FloatArray) -> Iterator[slice]:
    """Yield blocks of consecutive revolutions whose lengths, in samples, are similar."""
    start = 0
    while start < len(revolution_lengths):
        max_count = math.ceil(MAX_BLOCK_SAMPLES / revolution_lengths[start])
        lengths = revolution_lengths[start : start + max_count]
        ratios = np.maximum.accumulate(lengths) / np.minimum.accumulate(lengths)
        stop = start + int(np.searchsorted(ratios, MAX_BLOCK_SPEED_RATIO))
        yield slice(start, stop)
        start = stop


def _interpolate_lowpass(
    channels: FloatArray, indices: FloatArray, passband: float, stopband: float
) -> FloatArray:
    """Low-pass filter, with edges in cycles per sample, and evaluate at fractional `indices`."""
    from scipy import fft, ndimage

    margin = math.ceil(FILTER_MARGIN_SAMPLES * max(PASSBAND_FRACTION / passband, 1))
    start = math.floor(indices[0, 0]) - margin
    length = fft.next_fast_len(math.ceil(indices[-1, -1]) + margin - start, True)
    segment, mean = _extract_padded_segment(channels, start, length)
    taper_edges(segment, margin // 2)

    bandwidth = min(passband / PASSBAND_FRACTION, 1.25)
    oversampled_length = fft.next_fast_len(math.ceil(length * OVERSAMPLING * bandwidth), True)
    bins = np.arange(math.ceil(min(stopband, 0.5) * length))
    transition = np.clip((bins / length - passband) / (stopband - passband), 0, 1)
    # Dividing by the frequency response of the cubic B-spline makes the passband flat.
    gain = (0.5 + 0.5 * np.cos(np.pi * transition)) / np.sinc(bins / oversampled_length) ** 4
    transform = fft.rfft(segment, norm="forward", overwrite_x=True)[:, : len(bins)]
    filtered = transform * gain.astype(segment.dtype)
    coordinates = ((indices - start) * (oversampled_length / length))[np.newaxis]
    values = [
        ndimage.map_coordinates(coefficients, coordinates, order=3, prefilter=False)
        for coefficients in fft.irfft(filtered, oversampled_length, norm="forward")
    ]
    return np.stack(values) + mean[..., np.newaxis]


def _extract_padded_segment(
    channels: FloatArray, start: int, length: int
) -> tuple[FloatArray, FloatArray]:
    """Return a zero-mean segment, extended past the signal's ends by reflection, and its mean."""
    overlap = channels[:, max(start, 0) : start + length]
    mean = overlap.mean(axis=1, keepdims=True)
    leading = max(-start, 0)
    pad_widths = ((0, 0), (leading, length - leading - overlap.shape[1]))
    return np.pad(overlap - mean, pad_widths, mode="reflect", reflect_type="odd"), mean
