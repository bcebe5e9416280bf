"""The spectra and envelopes of a recording's windows, and their means in frequency bands."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from shaftwise.arrays import ComplexArray, FloatArray, IntArray
from shaftwise.classification.template.feature_groups import PASSBAND
from shaftwise.dsp.windows import get_hann_window

ENVELOPE_BAND_COUNT = 8
"""Each band's envelope is normalised, so that a weak resonance counts as much as a strong one."""
TAPER_FRACTION = 0.05
"""Of the window, at each end. A Hann window would double the variance of the noise floor."""
TINY = np.float32(1e-36)


class WindowSpectra(NamedTuple):
    """The arrays that features are read from, each shaped (windows, channels, ...).

    Attributes:
        bins: The orthonormal FFT of each window.
        log_sums: The cumulative sum of the log magnitude. Narrow lines barely affect its means.
        envelopes: The envelope of each band, with a mean of 1.
        length: Samples in a window.
        fs: The sampling rate in Hz.
    """

    bins: ComplexArray
    log_sums: FloatArray
    envelopes: FloatArray
    length: int
    fs: float

    @classmethod
    def from_windows(cls, windows: FloatArray, fs: float) -> WindowSpectra:
        """Transform windows of shape (windows, channels, length)."""
        length = windows.shape[-1]
        means = windows.sum(axis=-1, keepdims=True) / length
        tapered = (windows - means).astype(np.float32, copy=False)
        ramp = _get_ramp(length)
        tapered[..., : len(ramp)] *= ramp
        tapered[..., -len(ramp) :] *= ramp[::-1]
        bins = scipy.fft.rfft(tapered, norm="ortho", overwrite_x=True)
        magnitudes = np.abs(bins)
        magnitudes += TINY
        width = scipy.fft.prev_fast_len(int(PASSBAND * bins.shape[-1]) // ENVELOPE_BAND_COUNT)
        bands = bins[..., : ENVELOPE_BAND_COUNT * width].reshape(*bins.shape[:2], -1, width)
        envelopes = np.abs(scipy.fft.ifft(bands))
        envelopes += TINY
        envelopes *= width / envelopes.sum(axis=-1, keepdims=True)
        return cls(bins, accumulate(np.log(magnitudes, out=magnitudes)), envelopes, length, fs)

    @property
    def bin_hz(self) -> float:
        """The width of a bin."""
        return self.fs / self.length

    def compute_hann_power(self, max_hz: float) -> FloatArray:
        """Return the power of the low bins under a Hann window, which separates their lines."""
        low_bins = self.bins[..., : int(max_hz / self.bin_hz) + 32]
        windowed = low_bins[..., :-1].copy()
        windowed[..., 1:] -= 0.5 * (low_bins[..., :-2] + low_bins[..., 2:])
        return np.square(np.abs(windowed))


class BandEdges(NamedTuple):
    """Band edges that may lie between bins, as an integer and a fractional part."""

    indices: IntArray
    fractions: FloatArray

    @classmethod
    def from_bins(cls, edges: FloatArray, bin_count: int | IntArray) -> BandEdges:
        """Locate edges that are given in bins, where bin k covers k - 1/2 to k + 1/2."""
        positions = np.minimum(edges + 0.5, bin_count - 1e-6)
        indices = positions.astype(np.intp)
        return cls(indices, positions - indices)

    def interpolate(self, sums: FloatArray, edges: slice = slice(None)) -> FloatArray:
        """Return the result of `accumulate` at these edges."""
        indices = self.indices[edges]
        below, values = sums.take(indices, axis=-1), sums[..., 1:].take(indices, axis=-1)
        values -= below
        values *= self.fractions[edges]
        values += below
        return values


def accumulate(values: FloatArray) -> FloatArray:
    """Return the cumulative sum along the last axis, in float64 and with a leading zero."""
    sums = np.empty((*values.shape[:-1], values.shape[-1] + 1))
    sums[..., 0] = 0
    sums[..., 1:] = values
    return np.add.accumulate(sums, axis=-1, out=sums)


@lru_cache(maxsize=16)
def _get_ramp(length: int) -> FloatArray:
    ramp_length = round(TAPER_FRACTION * length)
    return get_hann_window(2 * ramp_length, np.float32)[:ramp_length]
