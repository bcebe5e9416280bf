import numpy as np
import pytest

import shaftwise as sw
from shaftwise.dsp.spectrum import compute_amplitude_spectrum
from shaftwise.monitoring.history.indicators import compute_indicators
from shaftwise.monitoring.history.spectra import decode_spectrum, encode_spectrum

FS, SHAFT_HZ = 25_600, 25.0
TIME_S = np.arange(2 * FS) / FS


def create_sine(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * TIME_S)


def measure(samples, unit, **options):
    noise = np.random.default_rng(0).normal(0, 1e-3 * samples.std(), samples.size)
    recording = sw.Recording(samples + noise, FS, rpm=60 * SHAFT_HZ, units=unit)
    values = compute_indicators(sw.analyze(recording, **options).features)
    return {indicator.name: (indicator, value) for indicator, value in values.items()}


@pytest.mark.parametrize(("unit", "scale"), [("g", 1.0), ("m/s^2", 9.80665)])
def test_compute_indicators_closed_form(unit, scale):
    modulated = 0.3 * (1 + 0.5 * create_sine(3.6 * SHAFT_HZ)) * create_sine(5000)
    samples = 0.1 * create_sine(SHAFT_HZ) + 0.2 * create_sine(23 * SHAFT_HZ) + modulated
    options = {"bearing": "bpfo=3.6,bpfi=5.4", "teeth": 23, "alert": "0.2 in/s"}
    indicators = measure(scale * samples, unit, **options)
    (mesh_name,) = (name for name in indicators if name.startswith("gear_mesh"))
    expected = {
        "1x": 0.1 * 9806.65 / (2 * np.pi * SHAFT_HZ) / np.sqrt(2),
        mesh_name: 0.2,
        "band_10_250_hz": 0.1 / np.sqrt(2),
        "high_frequency_rms": modulated.std(),
        "envelope_rms": 0.15 / np.sqrt(2),
        "bpfo": 0.15,
        "rms": samples.std(),
    }
    assert {name: indicators[name][1] for name in expected} == pytest.approx(expected, rel=0.02)
    assert indicators["bpfi"][1] < 0.001
    assert indicators["velocity_rms"][0].alert == pytest.approx(5.08)


def test_compute_indicators_displacement_is_peak_to_peak():
    indicators = measure(create_sine(SHAFT_HZ) + 0.25 * create_sine(2 * SHAFT_HZ), "mil")
    assert indicators["1x"][0].unit == "um"
    assert (indicators["1x"][1], indicators["2x"][1]) == pytest.approx((50.8, 12.7), rel=0.01)
    assert "envelope_rms" not in indicators


def test_encode_spectrum_keeps_peaks():
    spectrum = compute_amplitude_spectrum(3 * create_sine(50) + create_sine(7001), fs=FS)
    levels = encode_spectrum(spectrum)
    frequencies_hz, amplitudes = decode_spectrum(levels)
    assert len(levels) < 900
    for frequency_hz, amplitude in ((50, 3), (7001, 1)):
        nearest_index = abs(np.log(frequencies_hz / frequency_hz)).argmin()
        assert amplitudes[nearest_index] == pytest.approx(amplitude, rel=0.01)
