import numpy as np
import pytest

from shaftwise.dsp.rate import decimate_signal, resample_signal


def make_tone(hz, fs, count):
    return np.sin(2 * np.pi * hz * np.arange(count) / fs + 1)


@pytest.mark.parametrize("fs", [48_000, 44_100, 5_000, 12_345.678, 12_001])
def test_resample_signal_preserves_tone_near_band_edge(fs):
    hz = 0.45 * min(fs, 12_000)
    resampled = resample_signal(3 + make_tone(hz, fs, round(fs)), fs, 12_000)
    assert len(resampled) == pytest.approx(12_000, abs=1)
    assert abs(resampled - 3 - make_tone(hz, 12_000, len(resampled)))[500:-500].max() < 0.1
    assert resampled[500:-500].std() == pytest.approx(0.5**0.5, rel=1e-3)


def test_resample_signal_rejects_aliases():
    assert resample_signal(make_tone(6_300, 48_000, 48_000), 48_000, 12_000)[500:-500].std() < 1e-3


def test_resample_signal_preserves_channels_and_dtype():
    resampled = resample_signal(np.ones((3, 1000), dtype=np.float32), 1000, 2560)
    assert (resampled.shape, resampled.dtype) == ((3, 2560), np.float32)
    np.testing.assert_allclose(resampled, 1, rtol=1e-5)


@pytest.mark.parametrize("factor", [2, 7, 40])
def test_decimate_signal_preserves_passband_and_rejects_aliases(factor):
    fs = 1000 * factor
    samples = 5 + make_tone(280, fs, fs + 3) + 10 * make_tone(730, fs, fs + 3)
    (decimated,) = decimate_signal(samples[np.newaxis], factor)
    assert len(decimated) == -(-len(samples) // factor)
    assert np.ptp((decimated - make_tone(280, 1000, len(decimated)))[10:-10]) < 0.005
