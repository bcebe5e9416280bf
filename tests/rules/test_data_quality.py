"""Measurements that must not be called healthy: stopped machines and faulty sensors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import shaftwise as sw

FS = 8192
TIMES = np.arange(4 * FS) / FS
NOISE = np.random.default_rng(0).standard_normal(len(TIMES))
HEALTHY_LINES = {24.7: 1.0, 49.4: 0.2}


def get_codes(analysis):
    return {diagnostic.code for diagnostic in analysis.diagnostics}


@pytest.mark.parametrize(("unit", "rms"), [("g", 0.002), ("m/s^2", 0.03), ("um", 0.5)])
@pytest.mark.parametrize("rpm", [None, 1482])
def test_sensor_noise_is_stopped(unit, rms, rpm):
    analysis = sw.analyze(sw.Recording(rms * NOISE, FS, rpm=rpm, units=unit))
    assert (analysis.status, analysis.findings, analysis.rpm) == ("stopped", (), None)
    assert analysis.zone is None


def test_white_noise_above_sensor_noise_is_not_healthy():
    analysis = sw.analyze(sw.Recording(0.03 * NOISE, FS, rpm=1482, units="g"))
    assert analysis.status == "uncertain"
    assert "featureless_noise" in get_codes(analysis)


@pytest.mark.parametrize(
    ("unit", "rms", "options"), [("g", 0.02, {}), ("um", 5.0, {}), (None, 0.002, {"alert": 0.1})]
)
def test_filtered_sensor_noise_is_not_healthy(unit, rms, options):
    noise = signal.lfilter(*signal.butter(2, 0.4), NOISE)
    recording = sw.Recording(rms * noise / noise.std(), FS, rpm=1482, units=unit)
    assert sw.analyze(recording, **options).status == "uncertain"


@pytest.mark.parametrize("rpm", [1482, 1500])
def test_hum_on_white_noise_is_not_healthy(rpm):
    hum = sum(np.sin(2 * np.pi * 50 * harmonic * TIMES) / harmonic for harmonic in (1, 2, 3))
    recording = sw.Recording(0.05 * (hum + 0.4 * NOISE), FS, rpm=rpm, units="g")
    assert sw.analyze(recording).status == "uncertain"


def test_one_channel_of_noise_is_not_healthy(synthesize_casing):
    recording = synthesize_casing(HEALTHY_LINES, duration_s=4)
    samples = [recording.samples[0], 0.02 * NOISE]
    analysis = sw.analyze(sw.Recording(samples, FS, rpm=1482, units="g"))
    assert analysis.status == "uncertain"
    assert "Channel 1" in analysis.reason


def test_reciprocating_machine_without_events_is_not_healthy():
    noise = signal.lfilter(*signal.butter(2, 0.4), 0.2 * NOISE)
    recording = sw.Recording(noise, FS, units="g", tacho=1.0 * (8.3 * TIMES % 1 < 0.05))
    analysis = sw.analyze(recording, machine_kind="reciprocating")
    assert (analysis.status, "no_cycle_events" in get_codes(analysis)) == ("uncertain", True)


@pytest.mark.parametrize("lines", [{50: 1, 100: 0.2, 150: 1}, {50: 1, 150: 1}])
def test_synchronous_fan_is_not_hum(synthesize_casing, lines):
    assert sw.analyze(synthesize_casing(lines, rpm=3000), vanes=3).status == "healthy"


def test_quiet_slow_machine_is_running(synthesize_casing):
    recording = synthesize_casing({5.0: 0.3}, rpm=300, duration_s=8, noise_g=0.0002)
    assert sw.analyze(recording).status == "healthy"


@pytest.mark.parametrize(("line_hz", "rpm"), [(50, 2970), (50, 3000), (60, 3560), (60, 1482)])
@pytest.mark.parametrize("peak_g", [0.004, 0.05])
def test_mains_hum_is_bad_data(line_hz, rpm, peak_g):
    phase = 2 * np.pi * line_hz * TIMES
    samples = peak_g * (np.sin(phase) + 0.3 * np.sin(3 * phase) + 0.02 * NOISE)
    analysis = sw.analyze(sw.Recording(samples, FS, rpm=rpm, units="g"))
    assert (analysis.status, analysis.findings) == ("bad_data", ())


@pytest.mark.parametrize(("velocity", "status"), [(1.0, "healthy"), (20.0, "danger")])
def test_synchronous_machine_is_not_hum(synthesize_casing, velocity, status):
    assert sw.analyze(synthesize_casing({50.0: velocity}, rpm=3000)).status == status


@given(st.floats(0.01, 20), st.floats(0.03, 3), st.sampled_from([0, 0.7, 2.1]))
def test_sensor_drift_never_raises_zone(synthesize_casing, amplitude_g, time_constant_s, onset_s):
    recording = synthesize_casing(HEALTHY_LINES, duration_s=4)
    drift = amplitude_g * np.exp(-abs(TIMES - onset_s) / time_constant_s) * (onset_s <= TIMES)
    analysis = sw.analyze(
        recording.replace(samples=recording.samples + drift), group=2, support="rigid"
    )
    assert analysis.status in ("healthy", "bad_data")
    assert analysis.zone in ("A", None)


def test_invalid_channels_are_named_and_make_no_finding():
    clean = 30 * np.sin(2 * np.pi * 24.7 * TIMES) + 0.3 * NOISE
    samples = [clean, 0 * clean, clean.clip(max=15), np.where(TIMES < 1, clean, np.nan)]
    analysis = sw.analyze(sw.Recording(samples, FS, rpm=1482, units="um"))
    assert (analysis.status, analysis.findings) == ("bad_data", ())
    assert [(item.channel, item.code) for item in analysis.observations if item.impact] == [
        ("1", "flat_channel"),
        ("2", "clipping"),
        ("3", "non_finite_channel"),
    ]


def test_clipped_level_over_limit_is_danger(synthesize_casing):
    recording = synthesize_casing({24.7: 30.0})
    analysis = sw.analyze(recording.replace(samples=recording.samples.clip(-0.5, 0.5)))
    assert (analysis.status, analysis.summary) == ("danger", "high vibration")


def test_disconnected_channel_beside_running_machine_is_bad_data(synthesize_casing):
    running = synthesize_casing(HEALTHY_LINES, duration_s=4).samples[0]
    analysis = sw.analyze(sw.Recording([running, 1e-4 * NOISE[::-1]], FS, rpm=1482, units="g"))
    assert analysis.status == "bad_data"
    assert "idle_channel" in get_codes(analysis)


def test_stopped_baseline_is_not_used(synthesize_casing):
    recording = synthesize_casing(HEALTHY_LINES)
    analysis = sw.analyze(recording, baseline=sw.Recording(1e-3 * NOISE, FS, units="g"))
    assert (analysis.status, analysis.changes) == ("incomplete", None)
    assert "baseline_invalid" in get_codes(analysis)


def test_ims_standstill_is_stopped(measured):
    *_, last = sw.read_manifest(measured / "histories/ims-2/manifest.csv")
    assert sw.analyze(last.read()).status == "stopped"


@pytest.mark.filterwarnings("ignore::shaftwise.ShaftwiseWarning")
def test_quiet_machine_with_wrong_speed_is_not_stopped(synthesize_casing):
    lines = {24.5 * order: 0.2 / order**2 for order in range(1, 6)}
    analysis = sw.analyze(synthesize_casing(lines, rpm=985, duration_s=4, noise_g=0.0005))
    assert analysis.status == "uncertain"
