import numpy as np
import pytest
from scipy import signal

from shaftwise.dsp.envelope import compute_envelope, compute_envelope_spectrum
from shaftwise.errors import UsageError

FS = 12_000
TIMES = np.arange(24_011) / FS


def create_modulated_tone():
    envelope = 2 + 0.5 * np.cos(2 * np.pi * 37.5 * TIMES)
    return envelope * np.sin(2 * np.pi * 3000.3 * TIMES), envelope


def test_compute_envelope_amplitude_modulation():
    samples, expected = create_modulated_tone()
    envelope = compute_envelope(samples, fs=FS, band_hz=(2000, 4000))
    np.testing.assert_allclose(envelope[200:-200], expected[200:-200], atol=0.005)


def test_compute_envelope_matches_hilbert_transform():
    noise = np.random.default_rng(0).normal(size=(2, TIMES.size))
    samples = signal.sosfilt(signal.butter(8, (2500, 3500), "band", fs=FS, output="sos"), noise)
    envelope = compute_envelope(samples, fs=FS, band_hz=(1000, 5000))
    expected = np.abs(signal.hilbert(samples))
    np.testing.assert_allclose(envelope[:, 300:-300], expected[:, 300:-300], atol=0.005)


@pytest.mark.parametrize("tone_hz", [24.7, 913.9, 3000.3])
def test_compute_envelope_steady_tone_has_no_end_impact(tone_hz):
    noise = np.random.default_rng(0).normal(scale=0.001, size=TIMES.size)
    envelope = compute_envelope(
        np.cos(2 * np.pi * tone_hz * TIMES) + noise, fs=FS, band_hz=(2000, 4000)
    )
    assert envelope.max() < 5 * np.median(envelope)


def test_compute_envelope_decimation_keeps_power():
    samples = np.random.default_rng(0).normal(size=TIMES.size)
    envelope = compute_envelope(samples, fs=FS, band_hz=(1500, 9000), point_count=500)
    assert np.mean(envelope**2) / 2 == pytest.approx(0.75, rel=0.03)


def test_compute_envelope_band_above_nyquist():
    with pytest.raises(UsageError):
        compute_envelope(TIMES, fs=FS, band_hz=(7000, 8000))


def test_compute_envelope_spectrum_line_amplitude():
    samples, _ = create_modulated_tone()
    spectrum = compute_envelope_spectrum(samples, fs=FS, band_hz=(2000, 4000), max_hz=200)
    assert spectrum.frequencies[spectrum.amplitudes.argmax()] == pytest.approx(37.5, abs=0.1)
    assert spectrum.amplitudes.max() == pytest.approx(0.5, rel=0.01)
    assert spectrum.frequencies[-1] == pytest.approx(200, abs=0.5)
