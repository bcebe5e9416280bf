"""The paper's input: the min-max scaled amplitude spectrum of each 2000-sample window."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from shaftwise.arrays import FloatArray, IntArray
from shaftwise.dsp.framing import frame_signal

# Stored models depend on every constant in this module.
WINDOW_LENGTH = 2000
BIN_COUNT = WINDOW_LENGTH // 2
# The taper keeps a strong line from leaking over the noise floor, which carries the resonances.
TAPER = np.hanning(WINDOW_LENGTH).astype(np.float32)
# Amplitudes below this fraction of the mean are random nulls, whose logarithm would dominate.
RELATIVE_AMPLITUDE_FLOOR = 0.01
# The limits of fixed scaling, in nepers relative to the geometric mean amplitude of the window.
MIN_LEVEL_NP, MAX_LEVEL_NP = -5, 7

_TINY = np.finfo(np.float32).tiny


class SpectrumScaling(NamedTuple):
    """How amplitude spectra are mapped to [0, 1]. The defaults are the paper's.

    Attributes:
        log_amplitude: Take the logarithm first. A change of speed or sensor then adds to a
            spectrum instead of multiplying it, and one shaft line does not flatten the rest.
        fixed_scaling: Scale between `MIN_LEVEL_NP` and `MAX_LEVEL_NP`, instead of between each
            window's own extremes, which depend on the class and the speed.
    """

    log_amplitude: bool = False
    fixed_scaling: bool = False

    def apply(self, amplitudes: FloatArray) -> FloatArray:
        """Scale each row of non-negative amplitudes. The channels in a row share one scale."""
        if not (self.log_amplitude or self.fixed_scaling):
            return _scale_min_max(amplitudes)
        floor = RELATIVE_AMPLITUDE_FLOOR * amplitudes.mean(axis=1, keepdims=True) + _TINY
        levels = amplitudes + floor
        np.log(levels, out=levels)
        if not self.fixed_scaling:
            return _scale_min_max(levels)
        levels -= levels.mean(axis=1, keepdims=True) + MIN_LEVEL_NP
        level_range = MAX_LEVEL_NP - MIN_LEVEL_NP
        if self.log_amplitude:
            levels /= level_range
        else:
            levels = np.expm1(levels) / math.expm1(level_range)
        return levels.clip(0, 1, out=levels)


def extract_windows(samples: FloatArray, *, max_count: int | None = None) -> FloatArray:
    """Cut a signal into consecutive windows, and remove the mean of each.

    Args:
        samples: Signal of shape (channel_count, sample_count).
        max_count: Keep at most this many windows, evenly spaced.

    Returns:
        float32 windows of shape (window_count, channel_count, `WINDOW_LENGTH`).
    """
    windows = frame_signal(samples, WINDOW_LENGTH, hop=WINDOW_LENGTH).swapaxes(0, 1)
    if max_count is not None:
        windows = windows[select_evenly(len(windows), max_count)]
    return (windows - windows.mean(axis=2, keepdims=True)).astype(np.float32, copy=False)


def compute_window_spectra(windows: FloatArray, scaling: SpectrumScaling) -> FloatArray:
    """Compute the scaled single-sided amplitude spectrum of each window, without its DC bin.

    Returns:
        Shape (window_count, `BIN_COUNT` * channel_count), with the channels adjacent in each bin.
    """
    amplitudes = np.abs(fft.rfft(windows * TAPER)[..., 1:])
    return scaling.apply(amplitudes.swapaxes(1, 2).reshape(len(windows), -1))


def average_bands(spectra: FloatArray, *, channel_count: int, band_bins: int) -> FloatArray:
    """Average each row over bands of `band_bins` bins, keeping the channels apart."""
    bands = spectra.reshape(len(spectra), -1, band_bins, channel_count)
    return bands.mean(axis=2).reshape(len(spectra), -1)


def compute_band_levels(spectra: FloatArray, *, channel_count: int, band_bins: int) -> FloatArray:
    """Average spectra over windows and over bands of `band_bins` bins, and remove the mean."""
    mean = spectra.mean(axis=0, keepdims=True)
    levels = average_bands(mean, channel_count=channel_count, band_bins=band_bins)[0]
    return levels - levels.mean()


def select_evenly(count: int, max_count: int) -> IntArray:
    """Return at most `max_count` evenly spaced indices below `count`.

    >>> select_evenly(10, 4).tolist(), select_evenly(2, 4).tolist()
    ([0, 2, 5, 7], [0, 1])
    """
    selected_count = min(count, max_count)
    return np.arange(selected_count) * count // max(selected_count, 1)


def _scale_min_max(rows: FloatArray) -> FloatArray:
    rows = rows - rows.min(axis=1, keepdims=True)
    rows /= rows.max(axis=1, keepdims=True) + _TINY
    return rows
