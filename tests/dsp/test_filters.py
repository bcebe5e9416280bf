import numpy as np
import pytest

from shaftwise.dsp.filters import apply_bandpass

TIME = np.arange(8000) / 4000
LOW, MIDDLE, HIGH = (np.sin(2 * np.pi * hz * TIME + 1) for hz in (5, 50, 500))


@pytest.mark.parametrize(
    ("band_hz", "expected"),
    [
        ((25, 100), MIDDLE),
        ((0, 150), LOW + MIDDLE),
        ((150, 2000), HIGH),
        ((0, 9e9), LOW + MIDDLE + HIGH),
    ],
)
def test_apply_bandpass_has_zero_phase(band_hz, expected):
    filtered = apply_bandpass(LOW + MIDDLE + HIGH, fs=4000, band_hz=band_hz)
    assert abs(filtered - expected)[1000:-1000].max() < 0.002


@pytest.mark.parametrize("band_hz", [(100, 50), (-1, 50), (2000, 3000), (np.nan, 5)])
def test_apply_bandpass_rejects_empty_band(band_hz):
    with pytest.raises(ValueError, match="band_hz"):
        apply_bandpass(LOW, fs=4000, band_hz=band_hz)


def test_apply_bandpass_offset_causes_no_edge_transient():
    filtered = apply_bandpass((100 + MIDDLE).astype(np.float32), fs=4000, band_hz=(25, 100))
    assert filtered.dtype == np.float32
    assert abs(filtered).max() < 1.3
