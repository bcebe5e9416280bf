"""Random signals that the simulators share."""

import numpy as np

from shaftwise.arrays import FloatArray


def generate_band_noise(
    rng: np.random.Generator, sample_count: int, *, fs: float, band_hz: tuple[float, float]
) -> FloatArray:
    """Return Gaussian noise of unit RMS whose power is uniform within a band."""
    # A signal shorter than the band's slowest cycles is cut from a longer one.
    padded_count = max(sample_count, round(4 * fs / (band_hz[1] - band_hz[0])))
    frequencies = np.fft.rfftfreq(padded_count, 1 / fs)
    is_in_band = (frequencies > band_hz[0]) & (frequencies <= band_hz[1])
    spectrum = np.zeros(len(frequencies), dtype=complex)
    spectrum[is_in_band] = rng.standard_normal((is_in_band.sum(), 2)) @ (1, 1j)
    noise = np.fft.irfft(spectrum, padded_count)
    return noise[:sample_count] / noise.std()


def add_white_noise(rng: np.random.Generator, clean: FloatArray, *, snr_db: float) -> FloatArray:
    """Add white noise at one level for all channels, relative to their mean variance."""
    noise_rms = np.sqrt(clean.var(axis=-1).mean()) * 10 ** (-snr_db / 20)
    return clean + noise_rms * rng.standard_normal(clean.shape)
