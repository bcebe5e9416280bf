import numpy as np
import pytest

import shaftwise as sw
from shaftwise.errors import SignalError, UsageError, collect_warnings

FS = 4000
TIME = np.arange(10 * FS) / FS
TURNS = 24.63 * TIME


def compute_angle_error_deg(speed, turns):
    return 360 * (speed.motion.interpolate_turns(TIME) - turns)[FS:-FS].std()


def get_error_code(recording, **options):
    with pytest.raises(SignalError) as error_info:
        sw.shaft_speed(recording, **options)
    return error_info.value.code


@pytest.mark.parametrize("rpm", [1400, None])
def test_shaft_speed_tracks_drift(make_machine, rpm):
    turns = TURNS + 0.4 * np.sin(1.3 * TIME)
    speed = sw.shaft_speed(make_machine(turns, rpm=rpm))
    assert (speed.source, speed.confident) == ("refined" if rpm else "vibration", True)
    assert compute_angle_error_deg(speed, turns) < 1


def test_shaft_speed_noise_is_not_drift(make_machine):
    assert compute_angle_error_deg(sw.shaft_speed(make_machine(TURNS, rpm=1500)), TURNS) < 0.15


@pytest.mark.parametrize("rpm", [2900, None])
@pytest.mark.parametrize(
    "turns",
    [15 * TIME + 1.7 * TIME**2, -400 * np.exp(-TIME / 8), 35 * TIME + 20 * np.sin(0.6 * TIME)],
    ids=["run-up", "coast-down", "both"],
)
def test_shaft_speed_tracks_sweep_across_fixed_tone(make_machine, turns, rpm):
    recording = make_machine(turns, rpm=rpm)
    tone = 2 * np.sin(2 * np.pi * 100 * TIME)
    speed = sw.shaft_speed(recording.replace(samples=recording.samples + tone))
    assert (speed.is_transient, speed.confident) == (True, True)
    times_s = np.arange(1.0, 10)
    expected = np.diff(np.interp(times_s, TIME, turns))
    np.testing.assert_allclose(
        np.diff(speed.motion.interpolate_turns(times_s)), expected, rtol=0.005
    )


def test_shaft_speed_splice_is_not_transient(make_machine):
    assert not sw.shaft_speed(make_machine(TURNS + 0.3 * (TIME > 4), rpm=1500)).is_transient


def test_shaft_speed_contradiction_raises_unless_trusted(make_machine):
    recording = make_machine(TURNS, {1: 1, 3: 0.5, 5: 0.3}, rpm=2960)
    assert get_error_code(recording) == "speed_contradicted"
    trusted = sw.shaft_speed(recording, trust_rpm=True)
    assert (trusted.rpm, trusted.source) == (2960, "stated")


def test_shaft_speed_error_codes(make_machine):
    assert get_error_code(make_machine(15 * TIME + TIME**2, rpm=3000)) == "sweep_excludes_speed"
    assert get_error_code(make_machine(TURNS, {}), rpm_range=(1400, 1500)) == "speed_unknown"
    assert get_error_code(make_machine(TURNS, {}, rpm=10)) == "too_few_revolutions"
    assert get_error_code(make_machine(TURNS, {}, rpm=1e5)) == "too_few_samples_per_rev"


def test_shaft_speed_synchronous_machine(make_machine):
    speed = sw.shaft_speed(make_machine(50.01 * TIME, rpm=3000))
    assert (speed.confident, speed.rpm) == (True, pytest.approx(3000.6, abs=0.05))


@pytest.mark.parametrize(
    ("hz", "amplitudes", "options", "code"),
    [
        (50, None, {"rpm": 2900}, "speed_on_mains"),
        (25, {}, {"rpm": 1500}, "speed_unconfirmed"),
        (24.63, None, {"rpm": 1478, "tacho": 2 * TURNS % 1 < 0.1}, "tacho_speed_multiple"),
        (12.315, {1: 0.4, 2: 1}, {}, "speed_estimate_uncertain"),
    ],
)
def test_shaft_speed_warns_of_doubt(make_machine, hz, amplitudes, options, code):
    with collect_warnings() as warnings:
        speed = sw.shaft_speed(make_machine(hz * TIME, amplitudes, **options))
    assert ([warning.code for warning in warnings], speed.confident) == ([code], False)


def test_shaft_speed_large_2x_with_odd_harmonic_is_confident(make_machine):
    assert sw.shaft_speed(make_machine(TURNS, {1: 0.7, 2: 1, 3: 0.3})).confident


def test_shaft_speed_rpm_range_selects_fundamental(make_machine):
    recording = make_machine(12.3 * TIME, {1: 1, 2: 1, 4: 1})
    assert sw.shaft_speed(recording, rpm_range=(1200, 1800)).rpm == pytest.approx(1476, rel=1e-4)


@pytest.mark.parametrize("options", [{"rpm_range": (1800, 1200)}, {"trust_rpm": True}])
def test_shaft_speed_invalid_option(make_machine, options):
    with pytest.raises(UsageError, match=next(iter(options))):
        sw.shaft_speed(make_machine(TURNS), **options)


def test_shaft_speed_rejects_array():
    with pytest.raises(UsageError, match="ndarray"):
        sw.shaft_speed(TIME)


def test_shaft_speed_table_and_figure(make_machine):
    turns = 15 * TIME + TIME**2
    speed = sw.shaft_speed(make_machine(turns, tacho=turns % 1 < 0.1))
    (row,), (trace,) = speed.rows(), speed.plot().data
    assert (row["source"], row["highest_rpm"]) == ("tacho", pytest.approx(2100, rel=0.02))
    np.testing.assert_allclose(trace.y[3:-3], 60 * (15 + 2 * trace.x[3:-3]), rtol=0.005)
