"""The noise floor of a spectrum, and its peaks interpolated between bins."""

from typing import NamedTuple

import numpy as np

from shaftwise.arrays import FloatArray, IntArray

FLOOR_BLOCK_BINS = 32
"""Wide enough for a median to ignore a few peaks, and narrow enough to follow a resonance."""
MIN_PEAK_CONTRAST = 4.0
"""The Rayleigh amplitude of noise exceeds 4 times its median in one bin of 65,000."""


class Peaks(NamedTuple):
    """Spectral peaks, in order of decreasing amplitude.

    Attributes:
        frequencies: In the unit of the spectrum's axis, Hz or orders.
        amplitudes: In the unit of the spectrum.
        contrasts: Each amplitude divided by the noise floor.
    """

    frequencies: FloatArray
    amplitudes: FloatArray
    contrasts: FloatArray


def find_peaks(
    amplitudes: FloatArray,
    *,
    step: float = 1.0,
    min_contrast: float = MIN_PEAK_CONTRAST,
    floor: FloatArray | None = None,
    max_count: int | None = None,
) -> Peaks:
    """Find the peaks of a Hann amplitude spectrum that exceed its noise floor.

    Args:
        amplitudes: Spectrum of shape (bin_count,), starting at frequency 0.
        step: The bin width.
        min_contrast: The smallest ratio of a peak's bin to the floor.
        floor: The noise floor in each bin. The default is `estimate_noise_floor(amplitudes)`.
        max_count: Keep only this many of the largest peaks.
    """
    if floor is None:
        floor = estimate_noise_floor(amplitudes)
    bins = find_local_maxima(amplitudes, threshold=min_contrast * floor)
    fractional_bins, heights = interpolate_peaks(amplitudes, bins)
    ranking = np.argsort(-heights)[:max_count]
    contrasts = heights / floor[bins]
    return Peaks(fractional_bins[ranking] * step, heights[ranking], contrasts[ranking])


def estimate_noise_floor(
    levels: FloatArray, *, block_bins: int = FLOOR_BLOCK_BINS, center_offset: float = 0.0
) -> FloatArray:
    """Estimate the level between peaks, by linear interpolation between medians of blocks of bins.

    Args:
        levels: Amplitudes or powers of shape (..., bin_count).
        block_bins: Bins in each block.
        center_offset: Bins by which each median is placed above the centre of its block.

    Returns:
        A positive floor with the shape and unit of `levels`.
    """
    bin_count = levels.shape[-1]
    block_bins = min(block_bins, bin_count)
    block_count = bin_count // block_bins
    blocks = levels[..., : block_count * block_bins].reshape(-1, block_count, block_bins)
    medians = np.sort(blocks)[..., block_bins // 2]
    bins = np.arange(bin_count, dtype=float)
    centers = bins[:block_count] * block_bins + ((block_bins - 1) / 2 + center_offset)
    floor = np.array([np.interp(bins, centers, row) for row in medians]).reshape(levels.shape)
    return np.maximum(floor, np.finfo(np.float32).tiny, out=floor)


def find_local_maxima(levels: FloatArray, *, threshold: FloatArray | float) -> IntArray:
    """Return the indices at which `levels` exceeds both neighbours and `threshold`.

    Equals `scipy.signal.find_peaks(levels, height=threshold)` where there is no plateau. Importing
    `scipy.signal` would add 0.4 s to every command.
    """
    inner = levels[1:-1]
    exceeds_threshold = (levels > threshold)[1:-1]
    return np.flatnonzero((inner > levels[:-2]) & (inner >= levels[2:]) & exceeds_threshold) + 1


def interpolate_peaks(amplitudes: FloatArray, bins: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the fractional bins and the amplitudes of local maxima of a Hann spectrum."""
    offsets, heights = interpolate_hann_lobe(
        amplitudes[bins - 1], amplitudes[bins], amplitudes[bins + 1]
    )
    return bins + offsets, heights


def interpolate_hann_lobe(
    left: FloatArray, center: FloatArray, right: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Interpolate peaks from the amplitudes of three adjacent bins.

    The result is exact for one steady tone, whose Hann main lobe is sinc(d) / (1 - d^2).

    Returns:
        Each peak's offset from the centre bin, in bins, and its amplitude.
    """
    offsets = np.clip(2 * (right - left) / (left + 2 * center + right), -0.5, 0.5)
    return offsets, center * (1 - offsets**2) / np.sinc(offsets)
