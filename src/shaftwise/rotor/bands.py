"""Band-pass filtering with a band that the user chose."""

from shaftwise.arrays import FloatArray
from shaftwise.diagnostics import Message
from shaftwise.dsp.filters import apply_bandpass
from shaftwise.errors import UsageError

BAND_INVALID = Message(
    "filter_band_invalid",
    "`band_hz={low_hz:g},{high_hz:g}` must be increasing and start below the Nyquist frequency, "
    "{nyquist_hz:g} Hz.",
)


def filter_band(samples: FloatArray, *, fs: float, band_hz: tuple[float, float]) -> FloatArray:
    """Apply a zero-phase band-pass filter along the last axis.

    Raises:
        UsageError: `band_hz` is empty at this sampling rate.
    """
    low_hz, high_hz = band_hz
    if not 0 <= low_hz < min(high_hz, fs / 2):
        raise UsageError(BAND_INVALID(low_hz=low_hz, high_hz=high_hz, nyquist_hz=fs / 2))
    return apply_bandpass(samples, fs=fs, band_hz=band_hz)
