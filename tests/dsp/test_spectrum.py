import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from shaftwise.dsp.phasors import compute_phasors
from shaftwise.dsp.spectrum import compute_amplitude_spectrum, compute_spectrogram

FS = 2000
TIME = np.arange(4001) / FS
NOISE = np.random.default_rng(0).normal(size=(2, 300_000))


@given(hz=st.floats(10, 900), amplitude=st.floats(1e-6, 1e6), phase=st.floats(-3, 3))
def test_find_peaks_and_compute_phasors_interpolate_between_bins(hz, amplitude, phase):
    samples = amplitude * (9 + np.cos(2 * np.pi * hz * TIME + phase))
    peaks = compute_amplitude_spectrum(samples, fs=FS).find_peaks()
    assert peaks.frequencies[0] == pytest.approx(hz, abs=1e-3)
    assert peaks.amplitudes[0] == pytest.approx(amplitude, rel=1e-3)
    measured = compute_phasors(samples, fs=FS, frequencies=[hz])[0]
    assert measured == pytest.approx(amplitude * np.exp(1j * phase), rel=1e-3)


def test_compute_amplitude_spectrum_matches_welch():
    spectrum = compute_amplitude_spectrum(NOISE, fs=FS, resolution_hz=2)
    frequencies, power = signal.welch(NOISE, FS, nperseg=1000, scaling="spectrum")
    np.testing.assert_allclose(spectrum.frequencies, frequencies)
    np.testing.assert_allclose(spectrum.amplitudes[:, 1:-1], np.sqrt(2 * power[:, 1:-1]))


def test_compute_rms_satisfies_parseval():
    spectrum = compute_amplitude_spectrum(NOISE, fs=FS, resolution_hz=1)
    assert spectrum.compute_rms(250, 500) == pytest.approx([0.5, 0.5], rel=0.02)


@pytest.mark.parametrize("samples", [NOISE[0, :2000], np.zeros(100), np.array([0.0, 1.0])])
def test_find_peaks_ignores_noise_and_zeros(samples):
    assert (
        len(compute_amplitude_spectrum(samples, fs=FS).find_peaks(min_contrast=5).frequencies) == 0
    )


def test_compute_spectrogram_matches_short_time_fft():
    spectrogram = compute_spectrogram(NOISE, fs=FS, frame_length=1000, hop=500, max_hz=200)
    transform = signal.ShortTimeFFT.from_window("hann", FS, 1000, 500, scale_to="magnitude")
    expected = 2 * abs(transform.stft_detrend(NOISE, "constant", p0=1, p1=600))[:, :100]
    assert spectrogram.step == 2
    np.testing.assert_allclose(spectrogram.amplitudes, expected.swapaxes(1, 2), atol=1e-12)
