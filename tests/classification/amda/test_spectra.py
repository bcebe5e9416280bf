import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import periodogram
from sklearn.preprocessing import minmax_scale

from shaftwise.classification.amda.spectra import (
    SpectrumScaling,
    compute_window_spectra,
    extract_windows,
)


def compute_spectra(samples, **scaling):
    return compute_window_spectra(extract_windows(samples), SpectrumScaling(**scaling))


def test_compute_window_spectra_default_is_min_max_amplitude():
    samples = np.random.default_rng(0).normal(size=(1, 6500))
    windows = samples[0, :6000].reshape(3, 2000)
    power = periodogram(windows, window=np.hanning(2000), return_onesided=False)[1][:, 1:1001]
    actual = compute_spectra(1e-4 * samples + 2.5)
    assert actual.dtype == np.float32
    assert actual == pytest.approx(minmax_scale(np.sqrt(power), axis=1), abs=1e-4)


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ({}, [0, 0.0909, 1]),
        ({"log_amplitude": True}, [0, 0.4715, 1]),
        ({"log_amplitude": True, "fixed_scaling": True}, [0.2410, 0.4097, 0.5989]),
        ({"fixed_scaling": True}, [0.0001, 0.0008, 0.0081]),
    ],
)
def test_spectrum_scaling_worked_example(scaling, expected):
    # With the floor of 0.37, the amplitudes are 1.37, 10.37 and 100.37: a geometric mean of 11.26.
    actual = SpectrumScaling(**scaling).apply(np.array([[1.0, 10.0, 100.0]]))
    assert actual[0] == pytest.approx(expected, abs=5e-4)


@given(st.booleans(), st.booleans(), st.floats(-6, 6), st.integers(1, 3))
def test_compute_window_spectra_is_gain_invariant(log_amplitude, fixed, log_gain, channel_count):
    samples = np.random.default_rng(0).normal(size=(channel_count, 4000))
    scaling = {"log_amplitude": log_amplitude, "fixed_scaling": fixed}
    expected = compute_spectra(samples, **scaling)
    assert expected.shape == (2, 1000 * channel_count)
    assert 0 <= expected.min() < expected.max() <= 1
    np.testing.assert_allclose(
        compute_spectra(10**log_gain * samples, **scaling), expected, atol=1e-4
    )


@pytest.mark.parametrize("log_amplitude", [False, True])
def test_compute_window_spectra_silent_window_is_finite(log_amplitude):
    assert np.isfinite(compute_spectra(np.zeros((1, 2000)), log_amplitude=log_amplitude)).all()
