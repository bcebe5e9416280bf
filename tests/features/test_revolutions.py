import numpy as np
import pytest

from shaftwise.features.revolutions import compute_orbit_measures
from shaftwise.simulate import rotor

SAMPLES_PER_REV = 61.7
TURNS = np.arange(6000) / SAMPLES_PER_REV
ANGLE = 2 * np.pi * TURNS
NOISE = np.random.default_rng(0).standard_normal(len(TURNS))


def measure_with_speed_error(samples):
    return compute_orbit_measures(samples + 0.05 * NOISE, fs=SAMPLES_PER_REV, shaft_hz=1.02)


def test_compute_orbit_measures_power_shares():
    samples = np.sin(ANGLE) + 0.5 * np.sin(3 * ANGLE) + 0.5 * np.sin(0.43 * ANGLE)
    measures = measure_with_speed_error(samples)
    assert measures.harmonic_share == pytest.approx(1 / 6, abs=0.01)
    assert measures.subsynchronous_share == pytest.approx(1 / 6, abs=0.01)
    assert measures.orbit_stability == pytest.approx(5 / 6, abs=0.01)
    assert measures.sudden_changes_per_rev == 0


def test_compute_orbit_measures_amplitude_and_phase_modulation():
    modulation = np.sin(ANGLE / 32)
    amplitude_modulated = measure_with_speed_error((1 + 0.3 * modulation) * np.sin(ANGLE))
    assert amplitude_modulated.size_wander == pytest.approx(0.21, abs=0.015)
    assert measure_with_speed_error(np.sin(ANGLE + modulation)).orbit_stability > 0.99


@pytest.mark.parametrize("impacts_per_rev", [1, 2])
def test_compute_orbit_measures_counts_impacts(impacts_per_rev):
    elapsed = (TURNS % (1 / impacts_per_rev)) * SAMPLES_PER_REV
    samples = np.sin(ANGLE) + 0.6 * np.exp(-elapsed / 3) * np.sin(elapsed)
    measures = measure_with_speed_error(samples)
    assert measures.sudden_changes_per_rev == pytest.approx(impacts_per_rev, abs=0.1)


@pytest.mark.parametrize("label", ["normal", "misalignment", "oil_whirl", "fluid_excitation"])
def test_compute_orbit_measures_smooth_faults(label):
    recording = rotor.recording(label, seed=3)
    measures = compute_orbit_measures(recording.samples[0], fs=recording.fs, shaft_hz=50)
    assert measures.sudden_changes_per_rev < 0.1


def test_compute_orbit_measures_without_1x_or_revolutions():
    assert measure_with_speed_error(NOISE) is None
    assert compute_orbit_measures(np.sin(ANGLE[:200]), fs=SAMPLES_PER_REV, shaft_hz=1) is None
