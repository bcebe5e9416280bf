import numpy as np
import pytest

from shaftwise.errors import UsageError
from shaftwise.simulate import rotor
from shaftwise.simulate.jeffcott import MIN_BATCH_SIZE


def measure_radius(recording, order):
    """Return the radius of the forward component at an order, or the backward one if negative."""
    window = np.hanning(recording.sample_count)
    turns = np.arange(recording.sample_count) / recording.fs * recording.rpm / 60
    orbit = recording.samples[0] + 1j * recording.samples[1]
    return abs(np.sum(window * orbit * np.exp(-2j * np.pi * order * turns))) / window.sum()


def test_recordings_batch_equals_single_runs():
    labels = ["misalignment", "oil_whirl", "fluid_excitation", "unbalance"]
    runs = [
        rotor.Run(labels[i % 4], seed=i, duration_s=0.1 + i / 99) for i in range(MIN_BATCH_SIZE)
    ]
    for run, from_batch in zip(runs[:4], rotor.recordings(runs), strict=False):
        expected = next(rotor.recordings([run]))
        np.testing.assert_allclose(from_batch.samples, expected.samples, atol=1e-6)


def test_recording_faults_have_their_signatures():
    recordings = {label: rotor.recording(label, seed=3, wander=0) for label in rotor.LABELS}
    healthy_1x = measure_radius(recordings["normal"], 1)
    assert 7 < healthy_1x < 15
    assert measure_radius(recordings["unbalance"], 1) == pytest.approx(5.5 * healthy_1x, rel=0.01)
    assert measure_radius(recordings["misalignment"], 2) > 0.4 * healthy_1x
    assert measure_radius(recordings["rub"], -1) > 3 * measure_radius(recordings["normal"], -1)
    whirl_orders = np.arange(0.38, 0.48, 0.005)
    assert (
        max(measure_radius(recordings["oil_whirl"], order) for order in whirl_orders) > healthy_1x
    )


def test_recording_keyphasor_follows_speed_drift():
    recording = rotor.recording("unbalance", rpm=1234, wander=0.02, snr_db=80)
    tacho = recording.tacho
    indices = np.flatnonzero((tacho[:-1] < 2.5) & (tacho[1:] >= 2.5))
    edges = indices + (2.5 - tacho[indices]) / (tacho[indices + 1] - tacho[indices])
    periods = np.diff(edges)
    assert 60 * recording.fs / periods.mean() == pytest.approx(1234, rel=2e-3)
    assert 0.01 < periods.std() / periods.mean() < 0.03
    assert np.interp(edges, np.arange(recording.sample_count), recording.samples[0]).std() < 0.05


def test_dataset_is_determined_by_seed():
    (first, row), (repeated, _), (other, _) = (
        next(rotor.dataset(seed=seed, count=1, labels=["rub"], duration_s=0.2))
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first.samples, repeated.samples)
    assert first.rpm == row["rpm"] != other.rpm


@pytest.mark.parametrize(
    "arguments", [{"label": "crack"}, {"rpm": 0}, {"severity": 2}, {"fs": 10}, {"duration_s": 1e9}]
)
def test_recording_invalid_argument(arguments):
    with pytest.raises(UsageError):
        rotor.recording(**arguments)


def test_recordings_supercritical_rub_stays_bounded():
    # These machines run above their critical speed and have little damping.
    runs = [
        rotor.Run("rub", severity=severity, seed=seed)
        for seed in (43, 80, 120)
        for severity in (0.34, 0.76)
    ]
    assert all(abs(recording.samples).max() < 500 for recording in rotor.recordings(runs))
