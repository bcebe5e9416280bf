"""Overall levels, zones and limits, on sines whose levels follow from closed forms."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import constants, stats

import shaftwise as sw

GROUP_2 = {"group": 2, "support": "rigid"}


def get_codes(analysis):
    return {diagnostic.code for diagnostic in analysis.diagnostics}


def get_faults(analysis):
    return [finding.fault for finding in analysis.findings]


def test_levels_match_definitions():
    samples = 5 + np.random.default_rng(0).standard_normal(10_000) ** 3
    (levels,) = sw.analyze(sw.Recording(samples, 5120)).levels
    assert levels.rms == pytest.approx(samples.std())
    assert levels.peak_to_peak == pytest.approx(np.ptp(samples))
    assert levels.crest_factor == pytest.approx(abs(samples - samples.mean()).max() / samples.std())
    assert levels.kurtosis == pytest.approx(stats.kurtosis(samples, fisher=False))


@pytest.mark.parametrize(
    ("velocity", "zone", "status"),
    [(1.3, "A", "healthy"), (1.5, "B", "healthy"), (2.9, "C", "attention"), (4.6, "D", "danger")],
)
def test_zone_counts_10_to_1000_hz(synthesize_casing, velocity, zone, status):
    recording = synthesize_casing({24.7: velocity, 60 * 24.7: 0.5, 3.9: 3.0})
    analysis = sw.analyze(recording, **GROUP_2)
    assert analysis.levels[0].velocity_rms_mm_s == pytest.approx(velocity, rel=0.01)
    assert (analysis.zone, analysis.status) == (zone, status)


@given(st.floats(15, 900), st.floats(7.5, 60))
def test_level_over_every_limit_is_never_healthy(synthesize_casing, frequency_hz, velocity):
    analysis = sw.analyze(synthesize_casing({24.7: 0.5, frequency_hz: velocity + 0.5}))
    assert analysis.status in ("attention", "danger")
    assert analysis.findings


def test_unexplained_level_is_high_vibration(synthesize_casing):
    analysis = sw.analyze(synthesize_casing({24.7: 0.5, 333.3: 6.0}), **GROUP_2)
    (finding,) = analysis.findings
    assert (finding.fault, finding.threshold, finding.unit) == ("high_vibration", 2.8, "mm/s")
    assert finding.value == pytest.approx(math.hypot(0.5, 6.0), rel=0.01)
    assert finding.marks[0].hz == pytest.approx(333.3, abs=0.02)


def test_zone_and_velocity_come_from_worst_channel(synthesize_casing):
    high_acceleration, high_velocity = (
        synthesize_casing(lines).samples[0] for lines in ({24.7: 1, 1482: 3}, {24.7: 3})
    )
    recording = sw.Recording([high_acceleration, high_velocity], 8192, rpm=1482, units="g")
    levels = sw.analyze(recording, **GROUP_2).worst_levels
    assert (levels.channel, levels.zone) == ("1", "C")
    assert levels.velocity_rms_mm_s == pytest.approx(3, rel=0.01)


def test_shaft_line_below_band_is_judged_without_zone(synthesize_casing):
    analysis = sw.analyze(synthesize_casing({1.5: 20}, rpm=90, duration_s=8), **GROUP_2)
    assert (analysis.status, analysis.zone) == ("danger", None)
    assert analysis.levels[0].velocity_rms_mm_s == pytest.approx(20, rel=0.02)


def test_casing_displacement_decides_below_600_rpm(synthesize_casing):
    analysis = sw.analyze(synthesize_casing({3.0: 1.5}, rpm=180, duration_s=8), **GROUP_2)
    expected_um = 1.5e3 / (2 * math.pi * 3.0)
    assert analysis.levels[0].displacement_rms_um == pytest.approx(expected_um, rel=0.02)
    assert (analysis.zone, analysis.status) == ("D", "danger")


def test_sensor_noise_is_not_casing_displacement(synthesize_casing):
    recording = synthesize_casing({3.0: 0.3}, rpm=180, duration_s=8, noise_g=0.03)
    assert sw.analyze(recording, **GROUP_2).levels[0].displacement_rms_um < 22


@pytest.mark.parametrize(("peak_to_peak", "zone"), [(70, "A"), (140, "B"), (200, "C"), (230, "D")])
def test_shaft_displacement_zone_without_shaft_line(peak_to_peak, zone):
    times = np.arange(8192) / 4096
    samples = 900 + 30 * times + peak_to_peak / 2 * np.sin(2 * np.pi * 137.3 * times)
    analysis = sw.analyze(sw.Recording(samples, 4096, rpm=3600, units="um"))
    assert analysis.zone == zone
    assert bool(analysis.findings) == (zone in "CD")


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ({"alert": "4.5 mm/s"}, "healthy"),
        ({"alert": "1.9 mm/s"}, "attention"),
        ({"alert": "0.07 in/s"}, "attention"),
        ({"alert": "0.1 mm/s"}, "attention"),
        ({"alert": "1 mm/s", "danger": "1.9 mm/s"}, "danger"),
        ({"alert": "0.03 g"}, "attention"),
        ({"alert": 0.03}, "attention"),
        ({"alert": "0.4 m/s^2"}, "healthy"),
        ({"alert": "30 um"}, "attention"),
        ({"alert": "40 um"}, "healthy"),
    ],
)
def test_user_limit_in_its_own_quantity(synthesize_casing, limits, status):
    # 2 mm/s RMS at 24.7 Hz is 0.0317 g RMS and 36.4 um peak-to-peak.
    assert sw.analyze(synthesize_casing({24.7: 2.0}), **limits).status == status


def test_acceleration_limit_is_not_applied_to_velocity_channel(synthesize_casing):
    acceleration = synthesize_casing({24.7: 2.0})
    gain = constants.g * 1000 / (2 * math.pi * 24.7)
    velocity = acceleration.replace(samples=gain * acceleration.samples, units="mm/s")
    analysis = sw.analyze(velocity, alert="0.5 g")
    assert (analysis.status, analysis.findings) == ("incomplete", ())
    assert "limit_not_applicable" in get_codes(analysis)


def test_user_limit_never_removes_finding(synthesize_casing):
    recording = synthesize_casing({24.7: 9.0})
    assert get_faults(sw.analyze(recording, alert="50 mm/s")) == ["unbalance"]


def test_level_without_unit_is_incomplete_unless_referenced(synthesize_casing):
    recording = synthesize_casing({24.7: 1.0}).replace(units=None)
    analysis = sw.analyze(recording)
    assert analysis.status == "incomplete"
    assert "unit_required" in get_codes(analysis)
    assert sw.analyze(recording, baseline=recording).status == "healthy"


def test_low_zone_is_not_reassuring_beside_finding(synthesize_casing):
    recording = synthesize_casing({24.7: 1.0})
    assert "commissioned" in sw.analyze(recording, **GROUP_2).zone_description
    assert "commissioned" not in sw.analyze(recording, alert=0.001, **GROUP_2).zone_description


@pytest.mark.parametrize("start_s", [0, 4.3, 9])
def test_transient_is_not_averaged_away(synthesize_casing, start_s):
    steady, high = (synthesize_casing({24.7: level}, duration_s=10) for level in (1.0, 9.0))
    times = np.arange(steady.sample_count) / steady.fs
    is_high = (times >= start_s) & (times < start_s + 1)
    analysis = sw.analyze(steady.replace(samples=np.where(is_high, high.samples, steady.samples)))
    assert analysis.status == "attention"
    assert analysis.levels[0].velocity_rms_mm_s == pytest.approx(9, rel=0.05)
    assert "transient_level" in [detail.code for detail in analysis.findings[0].details]


def test_beat_is_no_transient(synthesize_casing):
    analysis = sw.analyze(synthesize_casing({24.7: 1.0, 24.9: 1.0}, duration_s=10))
    assert analysis.levels[0].velocity_rms_mm_s == pytest.approx(math.sqrt(2), rel=0.1)


@pytest.mark.parametrize("frequency_hz", [3.3, 6.0, 1517.0])
def test_high_line_outside_band_is_high_vibration(synthesize_casing, frequency_hz):
    analysis = sw.analyze(synthesize_casing({24.7: 1.0, frequency_hz: 20.0}, duration_s=4))
    (finding,) = analysis.findings
    assert (analysis.status, finding.fault) == ("danger", "high_vibration")
    assert finding.value == pytest.approx(20, rel=0.03)
    assert finding.marks[0].hz == pytest.approx(frequency_hz, abs=0.05)


@pytest.mark.parametrize(("baseline_velocity", "is_danger"), [(5.0, True), (24.0, False)])
def test_reciprocating_limit_holds_unless_baseline_nears_it(
    synthesize_casing, baseline_velocity, is_danger
):
    recording, baseline = (synthesize_casing({24.7: level}) for level in (25.0, baseline_velocity))
    analysis = sw.analyze(recording, baseline=baseline, machine_kind="reciprocating")
    assert (analysis.status == "danger") == is_danger
