"""Zero-phase filters."""

import math

from shaftwise.arrays import FloatArray

BUTTERWORTH_ORDER = 4
"""Applied forwards and backwards, this order falls by 48 dB an octave with little ringing."""
SETTLING_CYCLES = 6
"""The filter's transient decays within this many cycles of its lowest edge or its bandwidth."""


def apply_bandpass(samples: FloatArray, *, fs: float, band_hz: tuple[float, float]) -> FloatArray:
    """Apply a Butterworth band-pass filter forwards and backwards.

    Args:
        samples: Signal of shape (..., sample_count).
        fs: Sampling rate in Hz.
        band_hz: Lower and upper edge, at which the gain is 0.5. A lower edge of 0 gives a low-pass
            filter, and an upper edge at or above the Nyquist frequency a high-pass filter.

    Returns:
        The filtered signal, with the shape and precision of `samples`.

    Raises:
        ValueError: The band contains no frequency between 0 and the Nyquist frequency.
    """
    from scipy import signal

    low_hz, high_hz = band_hz
    if not 0 <= low_hz < min(high_hz, fs / 2):
        raise ValueError(f"band_hz={band_hz} is empty at fs={fs:g} Hz.")
    if low_hz == 0 and high_hz >= fs / 2:
        return samples.copy()
    if low_hz == 0:
        sections = signal.butter(BUTTERWORTH_ORDER, high_hz, "lowpass", fs=fs, output="sos")
    elif high_hz >= fs / 2:
        sections = signal.butter(BUTTERWORTH_ORDER, low_hz, "highpass", fs=fs, output="sos")
    else:
        sections = signal.butter(BUTTERWORTH_ORDER, band_hz, "bandpass", fs=fs, output="sos")
    slowest_hz = min(low_hz or math.inf, high_hz - low_hz)
    pad_length = min(math.ceil(SETTLING_CYCLES * fs / slowest_hz), samples.shape[-1] - 1)
    # Even padding has the signal's mean, whereas odd padding adds a step in the mean at each end.
    filtered = signal.sosfiltfilt(sections, samples, padtype="even", padlen=pad_length)
    return filtered.astype(samples.dtype, order="C")
