"""Envelopes of frequency bands, by inverse FFT of a slice of the signal's transform."""

import math

import numpy as np

from shaftwise.arrays import ComplexArray, FloatArray
from shaftwise.dsp.spectrum import Spectrum, compute_amplitude_spectrum
from shaftwise.dsp.windows import taper_edges
from shaftwise.errors import UsageError

# A taper over this many periods of a frequency keeps a tone's leakage from reaching that far.
TAPER_PERIOD_COUNT = 8
MAX_TAPER_FRACTION = 0.05


def compute_envelope(
    samples: FloatArray, *, fs: float, band_hz: tuple[float, float], point_count: int | None = None
) -> FloatArray:
    """Compute the magnitude of the analytic signal in one frequency band.

    The FFT joins the record's ends, and the step between them would appear as an impact. The ends
    are therefore tapered, and the envelope there is replaced by its median.

    Args:
        samples: Signal of shape (..., sample_count).
        fs: Sampling rate in Hz.
        band_hz: Lower and upper edge of the band. The upper one is limited to `fs / 2`.
        point_count: Number of points, spread evenly over the record. By default `sample_count`.

    Returns:
        Peak amplitudes in the unit of `samples`, of shape (..., point_count).

    Raises:
        UsageError: `band_hz` holds no frequency of the signal.
    """
    from scipy import fft

    sample_count = samples.shape[-1]
    low_hz, high_hz = band_hz[0], min(band_hz[1], fs / 2)
    start, stop = (round(edge_hz * sample_count / fs) for edge_hz in (low_hz, high_hz))
    if not 0 <= start < stop:
        raise UsageError(f"`band_hz={band_hz}` holds no frequency from 0 to {fs / 2:g} Hz.")
    taper_s = TAPER_PERIOD_COUNT / min(low_hz or math.inf, high_hz - low_hz)
    taper_fraction = min(taper_s * fs / sample_count, MAX_TAPER_FRACTION)
    tapered = samples - samples.mean(axis=-1, keepdims=True)
    taper_edges(tapered, round(taper_fraction * sample_count))
    bins = fft.rfft(tapered, overwrite_x=True)[..., start:stop] * (2 / sample_count)
    point_count = point_count or sample_count
    decimation = math.ceil(bins.shape[-1] / point_count)
    power = np.square(np.abs(demodulate_bins(bins, point_count * decimation)))
    envelope = np.sqrt(power.reshape(*power.shape[:-1], point_count, decimation).mean(axis=-1))
    if edge_count := math.ceil(taper_fraction * point_count):
        median = np.median(envelope, axis=-1, keepdims=True)
        envelope[..., :edge_count] = envelope[..., -edge_count:] = median
    return envelope


def compute_envelope_spectrum(
    samples: FloatArray,
    *,
    fs: float,
    band_hz: tuple[float, float],
    max_hz: float | None = None,
    resolution_hz: float | None = None,
) -> Spectrum:
    """Compute the amplitude spectrum of the signal's envelope in one frequency band.

    Args:
        samples: Signal of shape (..., sample_count).
        fs: Sampling rate in Hz.
        band_hz: Lower and upper edge of the demodulation band.
        max_hz: Highest modulation frequency. By default the width of the band.
        resolution_hz: Bin width. By default the narrowest that the record allows.

    Returns:
        Peak amplitudes in the unit of `samples`.

    Raises:
        UsageError: `band_hz` holds no frequency of the signal.
    """
    from scipy import fft

    duration_s = samples.shape[-1] / fs
    width_hz = max(min(band_hz[1], fs / 2) - band_hz[0], 0)
    point_count = fft.next_fast_len(math.ceil(2 * width_hz * duration_s) + 2, real=True)
    envelope = compute_envelope(samples, fs=fs, band_hz=band_hz, point_count=point_count)
    spectrum = compute_amplitude_spectrum(
        envelope, fs=point_count / duration_s, resolution_hz=resolution_hz
    )
    bin_count = math.floor((max_hz or width_hz) / spectrum.step) + 1
    return Spectrum(spectrum.amplitudes[..., :bin_count], spectrum.step)


def demodulate_bins(bins: ComplexArray, point_count: int) -> ComplexArray:
    """Return the complex envelope of a slice of a one-sided transform.

    Args:
        bins: Consecutive bins of shape (..., bin_count).
        point_count: Number of points, at least `bin_count`, spread evenly over the record.

    Returns:
        The sum of the bins' rotating phasors, of shape (..., point_count).
    """
    from scipy import fft

    return fft.ifft(bins, point_count, norm="forward")
