import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shaftwise as sw
from shaftwise.dsp.spectrum import compute_amplitude_spectrum
from shaftwise.speed import tacho
from shaftwise.speed.resolution import resample_to_constant_speed, resolve_speed

TIME = np.arange(16_000) / 4000
RPM = 1477.8
TURNS = RPM / 60 * TIME
PUMP = {1: 1, 2: 0.4, 3: 0.2, 6: 0.8}
HUM = sum(amplitude * np.sin(2 * np.pi * 50 * k * TIME) for k, amplitude in enumerate((2, 1, 1), 1))


def get_codes(speed):
    return [diagnostic.code for diagnostic in speed.diagnostics]


def get_impacts(speed):
    return {diagnostic.impact for diagnostic in speed.diagnostics} - {None}


@given(hz=st.floats(11, 45), error=st.floats(0.92, 1.08), scale=st.sampled_from([1e-9, 1, 1e6]))
def test_resolve_speed_refines_nameplate_speed(make_machine, hz, error, scale):
    recording = make_machine(hz * TIME, PUMP | {3.585: 2, 5.415: 1}, rpm=60 * hz * error)
    speed = resolve_speed(recording.replace(samples=scale * recording.samples))
    assert (speed.status, speed.is_variable, speed.diagnostics) == ("confirmed", False, ())
    assert abs(speed.rpm / (60 * hz) - 1) < min(speed.tolerance, 1e-3)


def test_resolve_speed_one_channel_with_lines_in_any_unit(make_machine):
    samples = [1e-3 * make_machine(TURNS).samples, 250 * make_machine(TURNS, {}, seed=1).samples]
    speed = resolve_speed(sw.Recording(np.vstack(samples), 4000, rpm=1400))
    assert speed.rpm == pytest.approx(RPM, rel=1e-3)


def test_resolve_speed_without_shaft_lines_is_usable(make_machine):
    for seed in range(20):
        speed = resolve_speed(make_machine(TURNS, {3.585: 2, 7.17: 1}, seed=seed, rpm=1500))
        assert (speed.status, speed.shaft_hz, speed.tolerance) == ("unconfirmed", 25, 0.035)
        assert not get_impacts(speed)


@pytest.mark.parametrize("extra", [{0.43: 3}, {0.5: 0.3}, {1.2: 0.3, 2.4: 0.3, 3.6: 0.3, 4.8: 0.3}])
def test_resolve_speed_ignores_whirl_half_order_and_cage(make_machine, extra):
    speed = resolve_speed(make_machine(TURNS, {1: 1, 2: 0.3} | extra, noise=0.3, rpm=1595))
    assert (speed.confident, speed.rpm) == (True, pytest.approx(RPM, rel=1e-3))


@pytest.mark.parametrize(
    ("stated_rpm", "amplitudes"),
    [
        (2960, {1: 1, 3: 0.4, 5: 0.2}),
        (740, PUMP),
        (740, {0.455: 2, 1: 1}),
        (985, PUMP | {3.585: 2}),
        (2200, PUMP),
        (1850, PUMP),
        (4440, {1: 1, 2: 0.25, 3: 0.1}),
    ],
    ids=["double", "half", "half with whirl", "six poles", "1.5 times", "outdated", "triple"],
)
def test_resolve_speed_contradicts_wrong_speed(make_machine, stated_rpm, amplitudes):
    recording = make_machine(TURNS, amplitudes, rpm=stated_rpm)
    speed = resolve_speed(recording)
    assert (speed.status, speed.rpm, speed.shaft_hz) == ("contradicted", stated_rpm, None)
    assert speed.alternative_rpm == pytest.approx(RPM, rel=2e-3)
    assert not speed.is_usable
    assert [item.impact for item in speed.diagnostics] == ["uncertain"]


@pytest.mark.parametrize(("stated_rpm", "orders"), [(2960, PUMP), (740, {1: 1, 2: 0.5, 3: 0.3})])
def test_resolve_speed_reciprocating_accepts_half_and_firing_orders(
    make_machine, stated_rpm, orders
):
    recording = make_machine(TURNS, orders, rpm=stated_rpm)
    assert get_impacts(resolve_speed(recording)) == {"uncertain"}
    assert resolve_speed(recording, is_reciprocating=True).confident


def test_resolve_speed_half_order_is_ambiguous(make_machine):
    speed = resolve_speed(make_machine(TURNS, PUMP, rpm=2960))
    assert (speed.has_half_order, speed.to_dict()["status"]) == (True, "ambiguous")
    assert speed.alternative_rpm == pytest.approx(RPM, rel=2e-3)


def test_resolve_speed_prefers_shaft_to_mains(make_machine):
    recording = make_machine(48.2 * TIME, {1: 0.3, 2: 0.1}, rpm=3000)
    speed = resolve_speed(recording.replace(samples=recording.samples + HUM))
    assert (speed.confident, speed.rpm) == (True, pytest.approx(2892, rel=1e-3))


def test_resolve_speed_mains_alone_is_not_established(make_machine):
    noise = make_machine(TURNS, {})
    hum = noise.replace(samples=noise.samples + HUM)
    assert get_codes(resolve_speed(hum.replace(rpm=2970))) == ["speed_on_mains"]
    assert resolve_speed(hum.replace(rpm=2970), line_hz=60).confident
    assert not resolve_speed(hum).is_usable


@given(ramp=st.floats(0.03, 0.35), sign=st.sampled_from([1, -1]))
def test_resample_to_constant_speed_restores_harmonics_of_ramp(make_machine, ramp, sign):
    turns = TURNS * (1 + sign * ramp / 2 * (TIME / 4 - 1))
    recording = make_machine(turns, {1: 1, 2: 0.5, 7: 0.4}, rpm=1480)
    speed = resolve_speed(recording)
    assert (speed.status, speed.is_variable) == ("confirmed", True)
    steady = resample_to_constant_speed(recording, speed)
    peaks = compute_amplitude_spectrum(steady.samples[0], fs=steady.fs).find_peaks()
    assert peaks.frequencies[:3] / speed.shaft_hz == pytest.approx([1, 2, 7], rel=1e-3)
    assert peaks.amplitudes[:3] == pytest.approx([1, 0.5, 0.4], rel=0.05)


def test_resample_to_constant_speed_keeps_sidebands_of_constant_speed(make_machine):
    recording = make_machine(TURNS, PUMP | {0.95: 0.1, 1.05: 0.1}, noise=0.02, rpm=1480)
    phase_modulated = make_machine(TURNS + 0.03 * np.sin(8 * TIME), {1: 1}, noise=0).samples
    harmonics = make_machine(TURNS, {2: 0.4, 3: 0.3, 5: 0.3}).samples
    for candidate in (recording, recording.replace(samples=phase_modulated + harmonics)):
        assert resample_to_constant_speed(candidate, resolve_speed(candidate)) is candidate


@pytest.mark.parametrize(
    ("stated_rpm", "codes", "is_usable"),
    [
        (1480, [], True),
        (1100, ["tacho_speed_mismatch"], True),
        (740, ["tacho_speed_multiple"], False),
    ],
)
def test_resolve_speed_tacho_against_stated_speed(make_machine, stated_rpm, codes, is_usable):
    speed = resolve_speed(make_machine(TURNS, rpm=stated_rpm, tacho=TURNS % 1 < 0.1))
    assert (speed.status, get_codes(speed), speed.is_usable) == ("tacho", codes, is_usable)
    assert speed.rpm == pytest.approx(RPM, rel=speed.tolerance)


def test_resolve_speed_decodes_tacho_once(make_machine):
    recording = make_machine(TURNS, tacho=TURNS % 1 < 0.1)
    motion = tacho.decode_recording_tacho(recording)
    assert resolve_speed(recording.pick(0).replace(rpm=1480)).motion is motion


def test_resolve_speed_unknown(make_machine):
    for speed, code in (
        (resolve_speed(make_machine(TURNS), estimate=False), "speed_unknown"),
        (resolve_speed(make_machine(TURNS, tacho=0 * TIME)), "no_tacho_pulses"),
    ):
        assert (speed.status, speed.rpm, get_codes(speed)) == ("unknown", None, [code])
        assert (get_impacts(speed), speed.rows()[0]["rpm"]) == ({"incomplete"}, None)


@given(hz=st.floats(13, 45))
def test_resolve_speed_estimate_below_larger_vane_pass(make_machine, hz):
    speed = resolve_speed(make_machine(hz * TIME, PUMP | {6: 3}))
    assert (speed.rpm, get_impacts(speed)) == (pytest.approx(60 * hz, rel=1e-3), {"incomplete"})


def test_resolve_speed_noise_gives_no_estimate(make_machine):
    assert not any(resolve_speed(make_machine(TURNS, {}, seed=s)).is_usable for s in range(10))


@pytest.mark.parametrize("sample_count", [2, 40, 400, 3000])
@pytest.mark.parametrize("rpm", [None, 1, 1500, 1e12])
def test_resolve_speed_short_or_flat_recording(make_machine, sample_count, rpm):
    recording = make_machine(TURNS[:sample_count], {}, rpm=rpm)
    for candidate in (recording, recording.replace(samples=0 * recording.samples)):
        assert not resolve_speed(candidate).is_measured


def test_resolve_speed_measured_pump_contradicts_its_file(measured):
    recording = sw.read(measured / "formats" / "tdms" / "cooling_tower_pump.tdms", rpm=3600)
    speed = resolve_speed(recording)
    assert (speed.status, speed.alternative_rpm) == ("contradicted", pytest.approx(1781, abs=2))


def test_resolve_speed_measured_run_ups(measured):
    with (measured / "run-ups" / "manifest.csv").open() as manifest:
        for row in csv.DictReader(manifest):
            recording, final_rpm = (
                sw.read(measured / "run-ups" / row["file"]),
                float(row["final_rpm"]),
            )
            for speed in map(resolve_speed, (recording, recording.replace(rpm=final_rpm))):
                assert (speed.is_usable, speed.is_transient) == (True, True)
                assert np.median(speed.rpm_profile[-30:]) == pytest.approx(final_rpm, rel=0.005)


def test_resolve_speed_ignores_harmonics_of_described_belt(make_machine):
    belt = {0.545 * k: amplitude for k, amplitude in enumerate((3, 4, 2, 2, 1, 1), 1)}
    recording = make_machine(TURNS, {1: 0.1} | belt, rpm=1480)
    assert not resolve_speed(recording).confident
    speed = resolve_speed(recording, other_orders=[0.55])
    assert (speed.confident, speed.rpm) == (True, pytest.approx(RPM, rel=2e-3))


def test_resolve_speed_channels_outnumber_decimated_samples():
    recording = sw.Recording(np.random.default_rng(0).normal(size=(3, 256)), 683, rpm=5)
    assert resolve_speed(recording).status == "unconfirmed"


def test_resolve_speed_measured_faint_shaft_line(measured):
    for path in sorted((measured / "histories" / "ims-2" / "bearing2").glob("*.flac")):
        assert resolve_speed(sw.read(path, rpm=2000)).rpm == pytest.approx(2000, rel=0.035)


@pytest.mark.parametrize(
    ("order", "status"), [(0.454, "contradicted"), (0.48, "contradicted"), (0.487, "confirmed")]
)
def test_resolve_speed_whirl_of_synchronous_shaft_against_slip(make_machine, order, status):
    assert resolve_speed(make_machine(50 * TIME, {order: 15, 1: 20}, rpm=1500)).status == status
