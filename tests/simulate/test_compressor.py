import numpy as np
import pytest
from scipy import signal

from shaftwise.errors import UsageError
from shaftwise.simulate.compressor import CRANK_M, ROD_M, compressor, compute_cycle_state, dataset

ANGLE_RAD = np.linspace(0, 2 * np.pi, 7200, endpoint=False) + 1e-4


def test_compute_cycle_state_velocity_matches_exact_linkage():
    position = -CRANK_M * np.cos(ANGLE_RAD) - np.sqrt(ROD_M**2 - (CRANK_M * np.sin(ANGLE_RAD)) ** 2)
    expected = np.gradient(position, ANGLE_RAD / (100 * np.pi / 30))
    assert compute_cycle_state(ANGLE_RAD, rpm=100).piston_m_s == pytest.approx(expected, abs=1e-3)


def test_compute_cycle_state_valves_open_once_and_load_reverses_twice():
    state = compute_cycle_state(ANGLE_RAD, rpm=100)
    openings = state.valves_open & ~np.roll(state.valves_open, 1, axis=1)
    assert openings.sum(axis=1).tolist() == [1, 1, 1, 1]
    is_compressed = state.rod_load_n > 0
    assert (is_compressed != np.roll(is_compressed, 1)).sum() == 2


@pytest.mark.parametrize("rpm", [80, 120])
def test_compressor_knocks_twice_per_revolution(rpm):
    def rectify_low_band(fault):
        recording = compressor(rpm=rpm, fault=fault, duration_s=6, seed=1)
        bandpass = signal.butter(4, [200, 900], "bandpass", fs=recording.fs, output="sos")
        return np.abs(signal.sosfilt(bandpass, recording.samples[0]))

    threshold = 1.5 * rectify_low_band("normal").max()
    knocks, _ = signal.find_peaks(rectify_low_band("knock"), threshold, distance=2000)
    assert len(knocks) == pytest.approx(2 * rpm / 10, abs=1)


@pytest.mark.parametrize("rpm", [80, 120])
def test_compressor_resonance_is_independent_of_speed(rpm):
    recording = compressor(rpm=rpm, duration_s=4)
    hz, power = signal.welch(recording.samples[0], recording.fs, nperseg=1024)
    is_near = (hz > 3000) & (hz < 4800)
    assert hz[is_near][power[is_near].argmax()] == pytest.approx(3900, rel=0.03)


def test_dataset_is_seeded_and_recordings_differ():
    first, repeated = (list(dataset(seed=3, duration_s=0.5)) for _ in range(2))
    assert {(row["label"], row["rpm"]) for _, row in first} == {
        (label, rpm) for label in ("normal", "knock") for rpm in (80, 100, 120)
    }
    assert np.array_equal(first[5][0].samples, repeated[5][0].samples)
    assert not np.allclose(first[0][0].samples, first[1][0].samples, atol=0.02)


@pytest.mark.parametrize("arguments", [{"fault": "rub"}, {"rpm": 0}, {"duration_s": -1}])
def test_compressor_invalid_argument(arguments):
    with pytest.raises(UsageError):
        compressor(**{"rpm": 100, **arguments})
