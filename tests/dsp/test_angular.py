import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaftwise.dsp.angular import choose_samples_per_rev, resample_angular, resample_to_mean_speed
from shaftwise.dsp.motion import ShaftMotion

FS = 8000
TIME = np.arange(10 * FS) / FS


def make_sweep(start_hz, stop_hz):
    turns = start_hz * TIME + (stop_hz - start_hz) * TIME**2 / 20
    return turns, ShaftMotion(TIME[::100], turns[::100])


@given(start_hz=st.floats(5, 60), stop_hz=st.floats(5, 60), order=st.integers(1, 50))
def test_resample_angular_preserves_amplitude_and_phase(start_hz, stop_hz, order):
    turns, motion = make_sweep(start_hz, stop_hz)
    samples_per_rev = choose_samples_per_rev(order)
    samples = 7 + np.cos(2 * np.pi * order * turns - 1)
    resampled = resample_angular(samples, fs=FS, motion=motion, samples_per_rev=samples_per_rev)
    expected = 7 + np.cos(2 * np.pi * order * np.arange(samples_per_rev) / samples_per_rev - 1)
    errors = abs(resampled - expected).max(axis=1)[4:-4]
    change_per_rev = abs(np.gradient(np.log(motion.rpm_by_revolution)))[4:-4]
    assert errors[change_per_rev < 0.02].max() < 0.005
    assert errors.max() < 0.05


@pytest.mark.parametrize("order", [19.5, 31, 33, 63.2])
def test_resample_angular_rejects_aliases(order):
    turns, motion = make_sweep(5, 60)
    samples = np.cos(2 * np.pi * order * turns)
    resampled = resample_angular(samples, fs=FS, motion=motion, samples_per_rev=32)
    assert abs(resampled[4:-4]).max() < 0.01


def test_resample_angular_preserves_channels_and_dtype():
    samples = np.ones((3, 1000), dtype=np.float32)
    motion = ShaftMotion.from_rpm(600, duration_s=1)
    resampled = resample_angular(samples, fs=1000, motion=motion, samples_per_rev=512)
    assert (resampled.shape, resampled.dtype) == ((3, 10, 512), np.float32)
    np.testing.assert_allclose(resampled, 1)


def test_resample_to_mean_speed_turns_a_chirp_into_a_tone():
    turns, motion = make_sweep(20, 40)
    samples, fs = resample_to_mean_speed(np.cos(6 * np.pi * turns), fs=FS, motion=motion)
    expected = np.cos(6 * np.pi * motion.rpm / 60 * np.arange(len(samples)) / fs)
    assert fs == pytest.approx(FS, rel=0.005)
    assert abs(samples - expected)[1000:-1000].max() < 0.005
